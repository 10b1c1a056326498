import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from discs import find_discs
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

from cropload import VineOptions, render_vines
from cropload.io.photos import write_image
from cropload.jobs.app.folder import AppFolder
from cropload.jobs.detectors import named_detector
from cropload.web.server import create_app

PATIENCE_MS = 180_000  # only a failure waits this long
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def looked_at(monkeypatch):
    """Every model finds red discs. The list holds the name of each photo that one has looked at."""
    names = []

    def detector(self, model):
        def find(frame):
            names.append(frame.name)
            return find_discs(frame)

        find.model_id = model
        return named_detector(find)

    monkeypatch.setattr(AppFolder, "detector", detector)
    return names


@pytest.fixture
def client(tmp_path, looked_at):
    """Talks to an app in `tmp_path`/app, which has an empty set named `a`."""
    with TestClient(create_app(tmp_path / "app"), "http://localhost") as client:
        client.post("/api/sets", json={"name": "a"})
        yield client


@pytest.fixture(scope="session")
def vines(tmp_path_factory):
    """Three rendered photos, each with its `path` and `labels`."""
    folder, photos = tmp_path_factory.mktemp("vines"), []
    options = VineOptions(640, 480, 28, "trellis", "full", "green", leafiness=0.2, faults=False)
    for number in (1, 2, 3):
        photo = render_vines(number, options)
        write_image(path := folder / f"North_R1_V{number}.jpg", photo.pixels)
        photos.append(SimpleNamespace(path=path, labels=photo.labels))
    return photos


class Server:
    """`cropload serve` in a process of its own, which can be killed and started again."""

    def __init__(self, folder):
        self.folder, self.port = folder, "0"
        self.start()

    def start(self):
        command = [sys.executable, "-m", "cropload", "serve", self.folder, "--port", self.port]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().split()[-1].rstrip("/")
        self.port = self.url.rpartition(":")[2]

    def kill(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    running = Server(tmp_path_factory.mktemp("app"))
    yield running
    running.kill()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        assert not os.environ.get("CI"), "CI needs Chromium on PATH"
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def open_page(browser, server):
    """Opens pages. A script error, a broken policy or a request to elsewhere fails the test."""
    faults, contexts = [], []

    def open_at(place="", **device):
        contexts.append(browser.new_context(**{"viewport": {"width": 1000, "height": 700}} | device))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda asked: asked.url.startswith(server.url) or faults.append(asked.url))
        page.goto(f"{server.url}/{place}")
        return page

    yield open_at
    for context in contexts:
        context.close()
    assert not faults
