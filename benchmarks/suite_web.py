"""The requests that the web app's pages make for a job, from the first upload to its results."""

import json
import tomllib
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit


class App:
    """One connection to a running `cropload serve`."""

    def __init__(self, address: str) -> None:
        self._connection = HTTPConnection(urlsplit(address).netloc)

    def call(self, method: str, route: str, body: object = None, **query: str) -> Any:
        content = body.read_bytes() if isinstance(body, Path) else json.dumps(body).encode()
        self._connection.request(method, f"/api/{route}?{urlencode(query)}", content if body else None)
        with self._connection.getresponse() as response:
            answer = json.load(response)
        if response.status != 200:
            raise SystemExit(f"{route}: {answer}")
        return answer

    def run(self, route: str, subject: str, **query: str) -> None:
        """Start a task and wait for its end. The server holds each answer back for a moment."""
        task = self.call("POST", route, **query)
        while task["state"] == "running":
            task = self.call("GET", "task", subject=subject)
        if task["state"] != "done":
            raise SystemExit(f"{route}: {task}")


def count(app: App, inputs: Path) -> None:
    app.call("POST", "sets", {"name": "suite"})
    for photo in inputs.iterdir():
        app.call("PUT", "sets/suite/photo", photo, photo=photo.name)
    app.run("sets/suite/count", "set suite")
    app.run("sets/suite/results", "set suite")


def survey(app: App, inputs: Path) -> None:
    settings = tomllib.loads((inputs / "survey.toml").read_text())
    app.call("POST", "blocks", {"values": {"layout": settings["layout"]}}, name="suite")
    for clip in (inputs / "clips").iterdir():
        app.call("PUT", "blocks/suite/clip", clip, clip=clip.name)
    passes = [each | {"row": str(each["row"])} for each in settings["pass"]]
    app.call(
        "PATCH",
        "blocks/suite",
        {"passes": passes, "revision": app.call("GET", "blocks/suite")["revision"]},
    )
    app.run("blocks/suite/run", "block suite")


def thin(app: App, inputs: Path, mm_per_px: float) -> None:
    """The page takes one photo at a time."""
    for photo in inputs.iterdir():
        name = app.call("PUT", "dates/photo", photo, photo=photo.name)["name"]
        app.call(
            "POST",
            "dates/cut",
            {"photo": name, "whorl": "top", "period": "early", "mm_per_px": mm_per_px},
        )
