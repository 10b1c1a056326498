"""The web app's speed: against the Python API, on a huge photo, and with a long list.

Times are on the clock and in CPU time, which counts the server and all of Chromium's processes.

Usage: CROPLOAD_DATA=... python benchmarks/web.py [api] [review] [list]
"""

import json
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from queue import SimpleQueue
from typing import Any
from urllib.parse import urlsplit

import cv2
import numpy as np
from playwright.sync_api import Page, sync_playwright

from cropload import VineOptions, count_photos, load_model, render_vines
from cropload.io.photos import write_image
from cropload.jobs.app.folder import AppFolder
from cropload.jobs.app.sets import PhotoSet
from cropload.jobs.corrections import Correction, Marks, photo_key
from cropload.web.server import serve_app

BERRIES, HUGE_SIZE, LISTED, FRAMES = 5000, (8000, 6000), 2000, 60
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
WHEEL = """async ([deltaY, frames]) => {
  for (let frame = 0; frame < frames; frame++) {
    const turn = new WheelEvent("wheel", { deltaY, clientX: 640, clientY: 400 });
    document.querySelector("canvas").dispatchEvent(turn);
    await new Promise(requestAnimationFrame);
  }
}"""
SCROLL = """async (frames) => {
  for (let frame = 0; frame < frames; frame++) {
    scrollBy(0, 40);
    await new Promise(requestAnimationFrame);
  }
}"""


def timed(work: Callable[[], object], cpu: Callable[[], float] = time.process_time) -> np.ndarray:
    """Milliseconds on the clock, and of CPU."""
    began = time.perf_counter(), cpu()
    work()
    return 1000 * np.subtract((time.perf_counter(), cpu()), began)


def against_the_api(app: AppFolder, url: str) -> None:
    """From sending the files to having their counts, against `count_photos` writing nothing."""
    photos = sorted(Path(os.environ["CROPLOAD_DATA"], "wgisd/test").glob("*.jpg"))
    server, model = HTTPConnection(urlsplit(url).netloc), load_model()

    def ask(method: str, path: str, body: bytes | None = None) -> Any:
        server.request(method, f"/api/{path}", body)
        return json.loads(server.getresponse().read())

    def through_the_web(name: str, paths: list[Path]) -> None:
        for path in paths:
            ask("PUT", f"sets/{name}/photo?photo={path.name}", path.read_bytes())
        task = ask("POST", f"sets/{name}/count")
        while task["state"] == "running":
            task = ask("GET", f"task?subject=set+{name}")
        assert all(photo["count"] for photo in ask("GET", f"sets/{name}")["photos"])

    def both(name: str, paths: list[Path]) -> list[np.ndarray]:
        PhotoSet.create(app, name, "grape")
        return [
            timed(lambda: through_the_web(name, paths)),
            timed(lambda: count_photos(paths, model=model)),
        ]

    both("warm-up", photos[:6])
    singly = np.mean([both(f"one-{number}", [photo]) for number, photo in enumerate(photos[6:26])], 0)
    for title, (web, api) in {
        "One photo": singly,
        "All at once": np.divide(both("all", photos), len(photos)),
    }.items():
        for clock, web_ms, api_ms in zip(("clock", "CPU"), web, api, strict=True):
            print(f"{title}, {clock}: {web_ms:.0f} ms a photo, API {api_ms:.0f}: {web_ms / api_ms:.2f}x")


@contextmanager
def stopwatch() -> Iterator[tuple[Page, Callable[..., None]]]:
    """A page, and `report(title, work, steps=1)`."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page, system = (
            browser.new_page(viewport={"width": 1280, "height": 800}),
            browser.new_browser_cdp_session(),
        )
        page.set_default_timeout(120_000)

        def cpu() -> float:
            processes = system.send("SystemInfo.getProcessInfo")["processInfo"]
            return time.process_time() + float(sum(process["cpuTime"] for process in processes))

        def report(title: str, work: Callable[[], object], steps: int = 1) -> None:
            clock_ms, cpu_ms = timed(work, cpu) / steps
            print(f"{title}: {clock_ms:.0f} ms, CPU {cpu_ms:.0f} ms")

        yield page, report


def review(app: AppFolder, url: str) -> None:
    scene = render_vines(0, VineOptions(2000, 1500, 20, "trellis", "full")).pixels
    photo_set = PhotoSet.create(app, "huge", "grape")
    write_image(path := photo_set.folder / "a.jpg", np.asarray(cv2.resize(scene, HUGE_SIZE), np.uint8))
    xy = np.random.default_rng(0).uniform(0, HUGE_SIZE, (BERRIES, 2))
    fruit = Marks(xy, ellipse=np.column_stack([xy, np.tile([90, 80, 1], (BERRIES, 1))]))
    app.corrections.save(photo_key(path), Correction("", fruit, checked=True))
    photo_set.count(lambda done, total: None)
    with stopwatch() as (page, report):

        def show() -> None:
            with page.expect_response("**/tile?*"):
                page.goto(f"{url}#/count/huge/a.jpg")

        def add() -> None:
            for step in range(10):
                page.mouse.click(400 + 37 * step, 300)
                page.get_by_text("Saved", exact=True).wait_for()

        def pan() -> None:
            page.mouse.move(300, 200)
            page.mouse.down()
            page.mouse.move(900, 600, steps=FRAMES)
            page.mouse.up()

        page.goto(url)
        report(f"{BERRIES:,} berries on 48 MP, opening", show)
        page.wait_for_timeout(2000)
        report("Adding a berry, until it is saved", add, 10)
        report("A frame of zooming in", lambda: page.evaluate(WHEEL, [-12, FRAMES]), FRAMES)
        report("A frame of panning", pan, FRAMES)


def long_list(app: AppFolder, url: str) -> None:
    photo_set = PhotoSet.create(app, "many", "grape")
    scene = render_vines(0, VineOptions(800, 600, 20, "trellis", "full")).pixels
    for number in range(LISTED):
        top, left = (10 * part for part in divmod(number, 50))
        write_image(photo_set.folder / f"IMG_{number}.jpg", scene[top : top + 96, left : left + 128])
    photo_set.count(lambda done, total: None)
    with stopwatch() as (page, report):

        def show() -> None:
            page.goto(f"{url}#/count/many")
            page.locator(".photo").first.wait_for()

        page.goto(url)
        page.locator(".entry").first.wait_for()
        report(f"{LISTED:,} photos, opening the list", show)
        report("A frame of scrolling", lambda: page.evaluate(SCROLL, 5 * FRAMES), 5 * FRAMES)
        report(
            "A letter of a search", lambda: page.get_by_label("Find").press_sequentially("IMG_1999"), 8
        )


def main(parts: list[str]) -> None:
    benchmarks = {"api": against_the_api, "review": review, "list": long_list}
    with tempfile.TemporaryDirectory() as folder:
        address: SimpleQueue[str] = SimpleQueue()
        threading.Thread(target=lambda: serve_app(folder, 0, on_ready=address.put), daemon=True).start()
        url = address.get()
        for part in parts or benchmarks:
            benchmarks[part](AppFolder.open(folder), url)


if __name__ == "__main__":
    main(sys.argv[1:])
