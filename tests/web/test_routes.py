import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from discs import disc_photo, find_discs, save_discs
from fastapi.testclient import TestClient
from PIL import Image

from cropload import InputError, count_photos, forecast_yield
from cropload.io.photos import encode_jpeg, find_photos
from cropload.jobs.survey.settings import read_settings
from cropload.runtime.card import model_folder
from cropload.web import requests, sets
from cropload.web.server import create_app

TOKEN = "a-token-of-twenty-letters"
LAYOUT = {"rows": 2, "plants_per_row": 4, "plant_spacing_m": 1, "row_spacing_m": 2}


def add(client, name, discs=3, content=None):
    content = encode_jpeg(disc_photo(discs)) if content is None else content
    return client.put("/api/sets/a/photo", params={"photo": name}, content=content)


def finish(client, action):
    task = client.post(f"/api/sets/a/{action}").json()
    while task["state"] == "running":
        task = client.get("/api/task", params={"subject": "set a"}).json()
    assert task["state"] == "done", task


def counts(client):
    finish(client, "count")
    return {photo["name"]: photo["count"] for photo in client.get("/api/sets/a").json()["photos"]}


def remove_one_fruit(client, name, **more):
    photo = client.get("/api/sets/a/review", params={"photo": name}).json()
    edit = photo["correction"] | {"fruit": photo["found"][1:], "removed": photo["found"][:1]} | more
    return client.put("/api/sets/a/review", params={"photo": name, "key": photo["key"]}, json=edit)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8642", "Origin": "http://127.0.0.1:8642"}, 200),
        ({"Host": "[::1]:8642"}, 200),
        ({"Host": "other.example"}, 421),
        ({"Host": "localhost.other.example"}, 421),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_other_hosts_and_origins_are_refused(client, headers, status):
    answer = client.post("/api/sets", json={"name": "b"}, headers=headers)
    assert answer.status_code == status
    assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
    assert len(client.get("/api/sets").json()) == (2 if status == 200 else 1)


def test_beyond_loopback_everything_needs_the_token(tmp_path):
    with pytest.raises(InputError, match="needs a token"):
        create_app(tmp_path, host="0.0.0.0")
    client = TestClient(create_app(tmp_path, host="0.0.0.0", token=TOKEN), "http://localhost")
    for path in ("/", "/api/sets", "/static/main.js", "/?token=wrong", "/?token=é"):
        assert client.get(path).status_code == 401
    assert client.get("/api/sets", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert client.get(f"/?token={TOKEN}").url == "http://localhost/"
    assert client.get("/api/sets").status_code == 200
    assert client.get("/api/sets", headers={"Host": "other.example"}).status_code == 421


@pytest.mark.parametrize(
    "name", ["../x.jpg", "/x.jpg", "b/../../x.jpg", "..\\x.jpg", ".x.jpg", "x\0.jpg", "x.html", ""]
)
def test_an_upload_cannot_leave_its_set(client, tmp_path, name):
    assert add(client, name).status_code == 400
    assert not list(tmp_path.rglob("*x.*"))


def test_nothing_outside_the_folder_is_read(client, tmp_path):
    outside = save_discs(tmp_path / "outside", {"secret.jpg": 2})
    (tmp_path / "app/photos/a/link").symlink_to(outside)
    add(client, "own.jpg")
    assert counts(client) == {"own.jpg": 3}
    finish(client, "results")
    assert "secret" not in client.get("/api/sets/a/results/counts.csv").text
    for name in ("link/secret.jpg", "../../../outside/secret.jpg", str(outside / "secret.jpg")):
        assert client.get("/api/sets/a/review", params={"photo": name}).status_code == 400
    for change in ({"model": str(outside)}, {"table": "../../../outside/secret.jpg"}):
        assert "outside the app's folder" in client.patch("/api/sets/a", json=change).json()["error"]
    block = {
        "values": {"layout": LAYOUT},
        "passes": [{"row": "1", "from": "end", "clips": [str(outside)]}],
    }
    assert "outside the app's" in client.post("/api/blocks?name=b", json=block).json()["error"]


def test_an_upload_past_the_limit_leaves_nothing(client, tmp_path, monkeypatch):
    monkeypatch.setattr(sets, "PHOTO", replace(requests.PHOTO, most_mb=1))
    for content in (bytes(10**6 + 1), iter([bytes(10**6), b"!"])):  # with and without a stated length
        answer = add(client, "large.jpg", content=content)
        assert (answer.status_code, answer.json()["error"]) == (413, "A photo may be up to 1 MB.")
    assert not counts(client)
    assert not list((tmp_path / "app/.cache/incoming").iterdir())


def test_a_namesake_is_kept_beside_the_first_and_a_repeat_is_not(client):
    assert [add(client, "p.jpg", discs).json()["new"] for discs in (3, 4, 3, 4)] == [
        True,
        True,
        False,
        False,
    ]
    assert counts(client) == {"p.jpg": 3, "p (2).jpg": 4}


def test_no_photo_is_looked_at_twice_and_corrections_reach_the_tables(client, looked_at):
    add(client, "one.jpg", 3)
    add(client, "broken.jpg", content=b"no photo")
    assert counts(client) == {"one.jpg": 3, "broken.jpg": None}
    finish(client, "results")
    add(client, "two.jpg", 5)
    remove_one_fruit(client, "one.jpg")
    client.patch("/api/sets/a", json={"scale": {"mm_per_px": 0.5}})
    assert counts(client) == {"one.jpg": 2, "two.jpg": 5, "broken.jpg": None}
    finish(client, "results?overlays=true")

    fruit = pd.read_csv(io.StringIO(client.get("/api/sets/a/results/fruit.csv").text))
    assert len(fruit) == 7
    assert np.allclose(fruit["diameter_mm"], 10, atol=0.5)
    assert looked_at == ["one.jpg", "two.jpg"]

    client.patch("/api/sets/a", json={"model": "grape-open"})
    assert counts(client)["one.jpg"] == 2
    assert len(looked_at) == 4


def test_corrections_reach_a_forecast_only_when_all_plants_are_checked(client, tmp_path):
    discs, out = {f"{plant}.jpg": 2 * plant for plant in range(1, 7)}, tmp_path / "counted"
    samples = pd.DataFrame({"plant": [2, 4, 6], "weight_kg": [3, 7, 11]})

    def forecast(checked):
        for name in checked:
            remove_one_fruit(client, name, checked=True)
        count_photos(tmp_path / "app", out, model=find_discs, pattern="{plant}")
        return forecast_yield(out / "plants.csv", samples, at_harvest=True, method="ratio")

    for name, number in discs.items():
        add(client, name, number)
    plain, partly, wholly = forecast([]), forecast(list(discs)[1::2]), forecast(list(discs)[::2])

    assert partly.table.equals(plain.table) and "Corrections are not used" in partly.notes[0]
    assert wholly.table["yield_kg"][0] == pytest.approx(sum(discs.values()) - 6)
    with pytest.raises(InputError, match="capture photos, but these counts have checked photos"):
        forecast_yield(out / "plants.csv", calibration=plain.calibration, at_harvest=True)


def test_a_page_cannot_save_onto_a_photo_that_has_replaced_its_own(client, tmp_path):
    add(client, "p.jpg")
    photo = client.get("/api/sets/a/review?photo=p.jpg").json()
    save_discs(tmp_path / "app/photos/a", {"p.jpg": 7})
    answer = client.put(f"/api/sets/a/review?photo=p.jpg&key={photo['key']}", json=photo["correction"])
    assert "replaced" in answer.json()["error"]


def test_rotated_and_heic_photos_are_shown_upright(client):
    exif, sideways = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(disc_photo(1))).save(sideways, "JPEG", exif=exif)
    add(client, "turned.jpg", content=sideways.getvalue())
    add(client, "phone.HEIC", content=(Path(__file__).parents[1] / "io/red-over-blue.heic").read_bytes())
    for name, red_at in (("turned.jpg", (40, 40)), ("phone.HEIC", (2, 2))):
        photo = client.get("/api/sets/a/review", params={"photo": name}).json()
        place = {"photo": name, "key": photo["key"], "level": 0, "x": 0, "y": 0}
        tile = Image.open(io.BytesIO(client.get("/api/sets/a/tile", params=place).content))
        assert list(tile.size) == photo["size"]
        assert tile.getpixel(red_at)[0] > 180


def test_the_sheet_that_is_handed_out_gives_the_tags(client):
    add(client, "=p.jpg")
    sheet = client.get("/api/sets/a/sheet").text
    assert "\n'=p.jpg," in sheet
    name = client.put("/api/sets/a/table?file=t.csv", content=sheet.rstrip() + "Merlot").json()["name"]
    assert client.patch("/api/sets/a", json={"table": name}).status_code == 200
    assert client.get("/api/sets/a").json()["photos"][0]["tags"] == {"genotype": "Merlot"}
    assert client.patch("/api/sets/a", json={"revision": 0, "table": ""}).status_code == 409


def test_photos_that_were_there_before_are_a_set_and_removed_ones_go_to_the_trash(client, tmp_path):
    save_discs(tmp_path / "app", {"old/p.jpg": 1})
    add(client, "q.jpg")
    client.delete("/api/sets/a/photo?photo=q.jpg")
    listed = {each["name"]: each["photos"] for each in client.get("/api/sets").json()}
    assert listed == {"a": 0, "Photos already in this folder": 1}
    assert len(list(tmp_path.glob("app/trash/*/photos/a/q.jpg"))) == 1
    assert [photo.name for photo in find_photos([tmp_path / "app"])] == ["old/p.jpg"]


def test_editing_a_block_keeps_its_comments_and_refuses_a_stale_or_bad_form(client, tmp_path):
    client.post("/api/blocks?name=b", json={"values": {"layout": LAYOUT}})
    settings = tmp_path / "app/blocks/b/survey.toml"
    settings.write_text("# by hand\n" + settings.read_text())
    revision = client.get("/api/blocks/b").json()["revision"]

    def change(**edit):
        return client.patch("/api/blocks/b", json={"revision": revision, **edit}).status_code

    sample = {"row": "1", "plant": "2", "weight_kg": 1.5, "bunches": None}
    assert change(values={"layout": {"plant_spacing_m": 120}}) == 400
    shutil.copytree(model_folder("grape-open"), tmp_path / "app/models/own")
    assert change(samples=[sample], values={"": {"model": "models/own"}}) == 200
    assert (settings.parent / read_settings(settings.parent).model / "card.json").exists()
    assert change(samples=[]) == 409
    assert client.get("/api/blocks/b").json()["samples"] == [sample]
    assert settings.read_text().startswith("# by hand\n")
