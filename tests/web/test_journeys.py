"""The app as a person uses it: a real server, the shipped models, rendered photos, and Chromium."""

import json
import re
import shutil
import threading
from dataclasses import replace

import httpx2
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from cropload import count_photos, survey_block
from cropload.io.photos import write_image
from cropload.jobs.app.folder import AppFolder
from cropload.jobs.app.sets import PhotoSet
from cropload.jobs.corrections import Correction, Marks, Origin, photo_key
from cropload.jobs.demo import render_block
from cropload.jobs.thin import advise_cut
from cropload.runtime.card import model_folder, read_card, write_card
from cropload.synth.date_options import DateOptions
from cropload.synth.date_scene import render_dates
from cropload.synth.options import FilmOptions, RowOptions

PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose_files(page, paths):
    page.locator(".drop input[accept]").set_input_files(paths)


class Photo:
    """A copy of a rendered photo in a set of its own, with corrections of its own."""

    def __init__(self, server, name, source, model="grape"):
        self.app = AppFolder.open(server.folder)
        self.path = PhotoSet.create(self.app, name, model).folder / "vine.jpg"
        self.path.write_bytes(source.path.read_bytes() + name.encode())
        self.place = f"#/count/{name}/vine.jpg"

    def stored(self, page):
        expect(page.locator(".saving")).to_have_text("Saved")
        return self.app.corrections.read(photo_key(self.path))


def tally(page):
    return int(page.locator(".tally").inner_text().split()[0])


def on_screen(page, point):
    """Where a point of a 640 x 480 photo is while all of it is shown."""
    box = page.locator("canvas").bounding_box()
    scale = min(box["width"] / 640, box["height"] / 480)
    middle = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
    return (middle + scale * (np.array(point) - (320, 240))).tolist()


def drag(page, start, end):
    page.mouse.move(*on_screen(page, start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, end), steps=3)
    page.mouse.up()


def test_count(open_page, vines, tmp_path):
    write_image(dark := tmp_path / "North_R1_V9.jpg", np.full((90, 120, 3), 5, np.uint8))
    (broken := tmp_path / "<img src=x>#?.jpg").write_text("no photo")
    page = open_page()
    page.get_by_label("Crop").select_option("grape-open")
    page.get_by_label("Name").fill("<b>Trial & co")
    choose_files(page, [vines[0].path, dark, broken])
    expect(page.locator(".card.lead")).to_contain_text("2 of 3 photos")
    dropped = {"items": [], "files": [str(vines[1].path)], "dragOperationsMask": 1}
    device = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        device.send("Input.dispatchDragEvent", {"type": kind, "x": 500, "y": 100, "data": dropped})

    total = count_photos([vines[0].path, vines[1].path], model="grape-open").total
    expect(page.locator(".card.lead")).to_have_text(f"{total}berries in 3 of 4 photos")
    expect(page.locator("h1")).to_have_text("<b>Trial & co")
    expect(page.locator(".photo").nth(0)).to_contain_text("<img src=x>#?.jpg is not a JPEG")
    expect(page.locator(".photo").nth(1)).to_contain_text("Too dark to count")

    page.get_by_text("Crop, millimetres and plant tags").click()
    page.get_by_label("Scale", exact=True).select_option("mm_per_px")
    page.get_by_role("textbox", name="Millimetres per pixel").fill("half")
    page.get_by_label("Plant tags").select_option("pattern")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("“half” is not a plain number")
    page.get_by_role("textbox", name="Millimetres per pixel").fill("0,5")
    press(page, "Save")
    expect(page.locator(".photo").nth(2)).to_contain_text(re.compile(r"1\d\.\d mm.*block North · row 1"))

    page.get_by_text("Download tables").click()
    with page.expect_download() as download:
        press(page, "Each vine")
    plants = pd.read_csv(download.value.path())
    assert (plants["plant"].tolist(), plants["count"].sum()) == ([1, 2, 9], total)


def test_review_by_mouse(open_page, server, vines):
    photo = Photo(server, "mouse", vines[0])
    found, page = count_photos(photo.path).fruit[["x_px", "y_px"]].to_numpy(), open_page(photo.place)
    assert tally(page) == len(found)
    page.mouse.click(*on_screen(page, (6, 6)))
    press(page, "Remove")
    page.mouse.click(*on_screen(page, found[0]))
    press(page, "Resize")
    drag(page, (6, 6), (46, 6))
    press(page, "Clear area")
    drag(page, (320, 1), (639, 479))
    left = (found[1:, 0] < 320).sum() + 1
    assert tally(page) == left < len(found)
    press(page, "Undo")
    assert tally(page) == len(found)
    press(page, "Redo")
    press(page, "Mark as checked")

    stored = photo.stored(page)
    assert stored.fruit.ellipse[-1, :4] == pytest.approx([6, 6, 80, 80], abs=3)
    assert stored.removed.xy[0] == pytest.approx(found[0], abs=0.1)
    assert count_photos(photo.path, model="grape-open").total == left
    page.get_by_role("link", name="mouse").click()
    expect(page.locator(".photo")).to_contain_text(f"Checked{left} berries")


def test_review_by_keyboard_alone(open_page, server, vines):
    photo = Photo(server, "keys", vines[0])
    page = open_page("#/count/keys")
    expect(page.locator(".photo")).to_contain_text("berries")
    while not page.evaluate("document.activeElement.matches('.photo a')"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    found = tally(page)
    to_corner = ["Shift+ArrowUp"] * 9 + ["Shift+ArrowLeft"] * 12
    for key in ["f", "Delete", "f", "l", *to_corner, "Enter", "+", "Delete", "Control+z", "h"]:
        page.keyboard.press(key)
    stored = photo.stored(page)
    assert (len(stored.fruit), len(stored.removed)) == (found, 1)
    assert np.bincount(stored.fruit.origin).tolist() == [found - 2, 1, 1]
    for key in ["4", "Enter", "ArrowRight", "ArrowDown", "Enter", "c"]:
        page.keyboard.press(key)
    stored = photo.stored(page)
    assert (len(stored.fruit), len(stored.cleared), stored.checked) == (found - 1, 1, True)


def test_review_by_touch(open_page, server, vines):
    photo = Photo(server, "touch", vines[0])
    page = open_page(photo.place, **PHONE)
    found, (x, y), device = tally(page), on_screen(page, (320, 240)), page.context.new_cdp_session(page)
    for kind, reach in (("touchStart", 30), ("touchMove", 60), ("touchMove", 120), ("touchEnd", 0)):
        fingers = [{"x": x + side * reach, "y": y} for side in (-1, 1) if reach]
        device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert tally(page) == found
    page.touchscreen.tap(*on_screen(page, (600, 240)))
    assert photo.stored(page).fruit.xy[-1] == pytest.approx([320 + 280 / 4, 240], abs=3)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_two_tabs_do_not_overwrite_each_other_silently(open_page, server, vines):
    photo = Photo(server, "tabs", vines[0])
    first, second = open_page(photo.place), open_page(photo.place)
    found = tally(second)
    first.mouse.click(*on_screen(first, (6, 6)))
    photo.stored(first)
    press(second, "Mark as checked")
    expect(second.get_by_role("alert")).to_contain_text("changed in another tab")
    assert not photo.stored(first).checked
    press(second, "The other one")
    expect(second.locator(".tally")).to_have_text(f"{found + 1} berries")
    press(second, "Mark as checked")
    assert photo.stored(second).checked
    press(first, "Undo")
    press(first, "This one")
    assert len(photo.stored(first).fruit) == found


def test_killing_the_server_in_a_save_and_a_job_loses_nothing(open_page, server, vines):
    photo = Photo(server, "killed", vines[0])
    page = open_page(photo.place)
    found = tally(page)
    page.mouse.click(*on_screen(page, (6, 6)))
    photo.stored(page)
    for number in range(60):
        shutil.copy(vines[1].path, photo.path.with_name(f"{number}.jpg"))

    def kill_before_the_answer(route):
        route.fetch()  # it is on the disk, but the page never hears so
        assert page.request.post(f"{server.url}/api/sets/killed/count").ok
        server.kill()
        route.abort()

    page.route("**/review?*", kill_before_the_answer, times=1)
    page.mouse.click(*on_screen(page, (630, 6)))
    expect(page.locator(".saving")).to_have_text("Not saved")
    page.mouse.click(*on_screen(page, (630, 470)))
    page.goto("about:blank")  # so only the browser's storage has the last click
    server.start()
    page.goto(f"{server.url}/{photo.place}")

    assert len(photo.stored(page).fruit) == found + 3
    page.get_by_role("link", name="killed").click()
    total = found + 3 + 60 * count_photos(vines[1].path).total
    expect(page.locator(".card.lead")).to_have_text(f"{total:,}berries in 61 photos")


def test_a_kill_amid_a_stream_of_saves_keeps_the_last_that_was_answered(server, vines):
    photo, answered = Photo(server, "stream", vines[0]), 0
    url = f"{server.url}/api/sets/stream/review?photo=vine.jpg&key={photo_key(photo.path)}"
    with httpx2.Client(trust_env=False, timeout=None) as client, pytest.raises(httpx2.TransportError):
        while True:
            fruit = Marks(np.ones((5000 + answered, 2)))
            edit = Correction("", fruit, checked=True, revision=answered).to_json()
            if answered == 2:
                (killer := threading.Timer(0.05, server.kill)).start()
            answered = client.put(url, json=edit).json()["revision"]
    killer.join()
    server.start()
    stored = photo.app.corrections.read(photo_key(photo.path))
    assert stored.revision in (answered, answered + 1)
    assert len(stored.fruit) == 4999 + stored.revision


def test_improve(open_page, server, vines):
    # A model that is far too choosy, so that seconds of training are enough to beat it.
    timid = shutil.copytree(model_folder("grape"), server.folder / "models/timid")
    card = read_card(timid)
    thresholds = replace(card.thresholds, fruit=0.95)
    write_card(timid, replace(card, name="timid", crop="currant", thresholds=thresholds))
    app = AppFolder.open(server.folder)
    folder = PhotoSet.create(app, "lessons", "models/timid").folder
    for vine in vines:
        (path := folder / vine.path.name).write_bytes(vine.path.read_bytes() + b"lesson")
        truth = vine.labels.fruit[vine.labels.fruit.visible_share > 0.2]
        fruit = Marks(truth.xy, ellipse=truth.ellipse, origin=np.full(len(truth), Origin.SIZED))
        app.corrections.save(photo_key(path), Correction("", fruit, checked=True))

    page = open_page("#/improve")
    offer = page.locator("section", has_text="timid")
    expect(offer).to_contain_text("3 checked photos")
    offer.locator("option:checked").evaluate("option => option.value = 0.02")
    offer.get_by_role("button", name="Improve the model").click()

    expect(page.locator(".panel h2, .notice.problem")).to_have_text("The new model is better")
    expect(page.get_by_role("row", name="Agreement")).to_contain_text("%")
    assert PhotoSet(app, "lessons").settings.model == "models/timid-improved-1"
    tuned = json.loads((server.folder / "models/timid-improved-1/card.json").read_text())
    assert (tuned["commercial_use"], tuned["crop"], tuned["data"][:-1]) == (False, "currant", card.data)


def test_survey(open_page, tmp_path):
    vines = RowOptions(plants=4, plant_spacing_m=1.0, plants_per_post=2, row_spacing_m=2.0)
    truth = render_block(
        tmp_path, 0, 1, vines, [FilmOptions(fps=4, width=800, height=450, distance_m=0.8)]
    )
    page = open_page("#/survey")
    form = {"Name": "North", "Rows": "2", "Plants in a row": "4", "Plant spacing (m)": "100 cm"}
    for label, text in (form | {"Row spacing (m)": "2", "Post spacing (m)": "2"}).items():
        page.get_by_role("textbox", name=label).fill(text)
    press(page, "Set up the block")
    choose_files(page, list(tmp_path.glob("clips/*")))
    page.get_by_label("Row of row1").fill("1")
    press(page, "Run the survey")
    expect(page.locator(".notice.problem")).to_contain_text("where filming began")
    page.get_by_label("Where row1").select_option("start")
    press(page, "Run the survey")
    expect(page.locator(".cards")).to_contain_text("4 of 8vines counted")

    for vine in truth.itertuples():
        page.get_by_label(f"Weight of row 1, vine {vine.plant}").fill(f"{vine.weight_kg:.2f}")
    page.get_by_label("Growth until harvest").select_option("ripe")
    press(page, "Make the forecast")
    expect(page.locator(".card.lead")).to_contain_text("90% likely")
    kg = float(page.locator(".card.lead b").inner_text().split()[0])
    assert kg == pytest.approx(2 * truth["weight_kg"].sum(), rel=0.1)

    page.locator(".map").click(position={"x": 400, "y": 15})
    expect(page.locator("h3")).to_have_text("Row 1, vine 2")
    expect(page.locator(".views img").first).to_have_js_property("naturalWidth", 800)
    shown = sum(int(text.split()[0]) for text in page.locator(".views figcaption").all_inner_texts())
    expect(page.locator("h3 + p")).to_contain_text(f"{shown:,} berries counted")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Not measured. Estimated from the others")).to_be_visible()
    with page.expect_popup() as report:
        page.get_by_text("Open the report").click()
    expect(report.value.locator("h1")).to_have_text("Harvest forecast: North")


def test_a_survey_goes_on_after_the_server_is_killed(server):
    block, url = server.folder / "blocks/Côte <1>", f"{server.url}/api/blocks/Côte <1>"
    vines = RowOptions(plants=2, plant_spacing_m=1.0, plants_per_post=1, row_spacing_m=2.0)
    render_block(block, 0, 2, vines, [FilmOptions(fps=4, width=480, height=270, distance_m=0.8)])

    def run_until(passes):
        with httpx2.Client(trust_env=False, timeout=None) as client:
            task = client.post(f"{url}/run").json()
            while task["state"] == "running" and task["done"] < passes:
                task = client.get(f"{server.url}/api/task?subject=block {block.name}").json()
        return task["state"]

    run_until(passes=1)
    server.kill()
    finished = {path: path.stat().st_mtime_ns for path in block.glob("results/passes/*/pass.json")}
    server.start()

    assert run_until(passes=3) == "done"
    assert finished and all(path.stat().st_mtime_ns == then for path, then in finished.items())
    fresh = survey_block(block, block / "fresh").out / "plants.csv"
    assert (block / "results/plants.csv").read_text() == fresh.read_text()


def test_dates(open_page, tmp_path):
    bunch = render_dates(5, DateOptions("middle", "late"))
    write_image(photo := tmp_path / "bunch.jpg", bunch.pixels)
    write_image(bare := tmp_path / "wall.jpg", np.full((480, 640, 3), 200, np.uint8))
    page = open_page("#/dates", **PHONE)
    page.get_by_label("Whorl").select_option("middle")
    page.get_by_label("Thinning period").select_option("late")
    page.get_by_label("Scale", exact=True).select_option("mm_per_px")
    page.get_by_role("textbox", name="Millimetres per pixel").fill(str(bunch.mm_per_px))
    choose_files(page, photo)

    advice = advise_cut(photo, "middle", "late", mm_per_px=bunch.mm_per_px)
    expect(page.locator(".card.lead")).to_contain_text(f"Cut at {advice.cut_cm:.1f} cm90% likely")
    expect(page.get_by_text("rendered bunches only")).to_be_visible()
    expect(page.locator(".cut img")).to_have_js_property("naturalWidth", advice.overlay.shape[1])
    choose_files(page, bare)
    expect(page.locator(".notice.problem")).to_contain_text("bunch")
    expect(page.locator(".card.lead")).to_have_count(0)
