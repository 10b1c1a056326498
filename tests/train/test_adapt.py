import json
import shutil

import cv2
import numpy as np
import pytest
import timm
import torch
from cutouts import GREEN, RED, ball
from hypothesis import given
from hypothesis import strategies as st
from orchard import foliage, tree
from safetensors.torch import save_file

import cropload
from cropload import AdaptSettings, Detections, Frame, InputError, adapt_model
from cropload.core.masks import paint_outlines
from cropload.core.types import FruitLabels, Labels
from cropload.io.photos import PhotoFile, write_image
from cropload.io.video import video_writer
from cropload.jobs.adapt import default, lessons, photos
from cropload.jobs.adapt.beliefs import agreed_fruit, first_beliefs, revise
from cropload.synth.pasting import Cutout, paste_fruit
from cropload.synth.tabletop import draw_table
from cropload.train import likeness
from cropload.train.counter_task import CounterTask
from cropload.train.crops import Crop
from cropload.train.examples import Example
from cropload.train.likeness import CELL_PX, Likeness, Teacher
from cropload.train.scout_task import ScoutTask

BALL = Cutout.of(*ball(RED))


class ColourTeacher(Teacher):
    """It describes a cell by its colour, and so needs no download."""

    def __init__(self, weights=None, device="cpu"):
        pass

    def describe(self, pixels):
        cells = cv2.resize(pixels, None, fx=1 / CELL_PX, fy=1 / CELL_PX, interpolation=cv2.INTER_AREA)
        return torch.from_numpy(cv2.cvtColor(cells, cv2.COLOR_RGB2LAB)[..., 1:]).half()


@given(st.integers(0, 999), st.floats(12, 70), st.floats(0, 0.8))
def test_a_pasted_fruit_is_where_and_as_hidden_as_its_label_says(seed, diameter, hidden):
    photo, place = foliage(0)[:160, :160], np.array([[80, 70, diameter, hidden]])
    rng, nothing = np.random.default_rng(seed), np.zeros((160, 160), bool)
    pixels, fruit, shown = paste_fruit(photo, [BALL], place, nothing, rng)
    outline = paint_outlines(fruit.ellipse + np.array([0, 0, 3, 3, 0]), np.ones(1), shown.shape) > 0
    assert outline[shown].all()
    assert fruit.visible_share[0] == pytest.approx(1 - hidden, abs=0.12)
    assert fruit.xy[0] == pytest.approx(np.argwhere(shown).mean(0)[::-1] + 0.5, abs=0.01)
    assert (pixels == photo)[cv2.dilate(outline.astype(np.uint8), np.ones((7, 7))) == 0].all()


def test_fruit_is_pasted_behind_what_is_in_front_and_cut_by_the_frame():
    photo, in_front = foliage(0)[:100, :200], np.zeros((100, 200), bool)
    in_front[:, 100:150] = True
    places = np.array([[100, 50, 40, 0], [200, 50, 40, 0], [-30, 50, 40, 0]])
    fruit = paste_fruit(photo, [BALL], places, in_front, np.random.default_rng(0))[1]
    assert fruit.visible_share == pytest.approx([0.5, 0.5, 0], abs=0.05)


def test_a_fruit_that_a_neighbour_cuts_is_not_pasted():
    pixels, mask = ball(RED)
    bitten = mask & (np.arange(64) < 40) | mask & (np.arange(64)[:, None] < 20)
    assert len(default.cut_out([(pixels, m.astype(np.int32)) for m in (mask, mask, bitten)])) == 2


@pytest.mark.parametrize("task", [CounterTask(), ScoutTask()])
def test_a_doubtful_place_teaches_nothing(task):
    example = Example.of(foliage(0)[:128, :128], Labels(FruitLabels.concatenate([])))
    doubted = Example(**vars(example) | {"doubtful": np.array([[0, 1], [0, 0]], np.uint8)})
    mirrored = Crop(example.photo.pixels, doubted, np.diag([-1.0, 1.0]), np.array([128.0, 0]))
    unknown = np.isnan(task.target(mirrored)[..., 0])
    half = len(unknown) // 2
    assert unknown[:half, :half].all()
    assert unknown.sum() == half**2


def test_the_teacher_finds_the_fruit_and_only_a_ground_that_is_there():
    field = [tree(seed) for seed in range(3)]
    pasted = [(pixels, shown) for pixels, _, shown in [tree(9)]]
    close_ups = ColourTeacher().study([pixels for pixels, *_ in field], pasted)
    for (_, fruit, _), like in zip(field, close_ups, strict=True):
        assert np.median(like.fruit[*(fruit.xy // CELL_PX).astype(int).T[::-1]]) > 0.5
        assert np.median(like.fruit) < 0.1
        assert not like.ground.any()
    soil = np.full((400, 480, 3), (90, 90, 140), np.uint8)
    whole = ColourTeacher().study([np.vstack([pixels, soil]) for pixels, *_ in field], pasted)
    assert whole[0].ground[-15:].min() > 0.8 > 0.3 > np.median(whole[0].ground[:25])


def test_the_real_teacher_reads_a_file_and_describes_each_cell(tmp_path):
    with pytest.raises(InputError, match="--teacher"):
        Teacher(str(tmp_path / "missing.safetensors"), "cpu")
    save_file(timm.create_model(likeness.TEACHER).state_dict(), tmp_path / "model.safetensors")
    cells = Teacher(str(tmp_path / "model.safetensors"), "cpu").describe(foliage(0)[:30, :400])
    assert cells.shape == (2, 29, 384)
    assert cells.isfinite().all()


def red_spots(frame):
    """A stand-in model. It also sees a fruit in the top left corner, which no mirrored view confirms."""
    red = frame.pixels[..., 0] > frame.pixels[..., 1].astype(int) + 60
    xy = np.vstack([cv2.connectedComponentsWithStats(red.astype(np.uint8))[3][1:] + 0.5, [[9, 9]]])
    return Detections(
        xy, np.full(len(xy), 0.4), np.c_[xy, np.tile([30, 28, 0.3], (len(xy), 1))], np.ones(len(xy))
    )


def test_only_hanging_fruit_that_views_and_teacher_agree_on_is_believed():
    pixels = np.full((140, 280, 3), GREEN, np.uint8)
    like = Likeness(*np.zeros((2, 10, 20), np.float32))
    for x, y in ((49, 49), (133, 49), (217, 119)):
        cv2.circle(pixels, (x, y), 15, RED, -1)
    like.fruit[2:5, 2:5] = like.fruit[7:, 14:17] = like.fruit[1:4, 16:19] = 1
    like.ground[6:] = 1
    assert sorted(agreed_fruit(pixels, red_spots).score.round(2)) == pytest.approx(
        [0.2, 0.2, 0.4, 0.4, 0.4]
    )

    beliefs = revise(first_beliefs([PhotoFile(None, "")], [like])[0], pixels, red_spots)
    assert beliefs.fruit.xy[beliefs.fruit.visible_share > 0] == pytest.approx(
        np.array([[49.5, 49.5]]), abs=1
    )
    doubtful = cv2.resize(beliefs.doubtful, (280, 140), interpolation=cv2.INTER_NEAREST)
    assert [doubtful[y, x] for x, y in ((49, 49), (217, 119), (245, 35))] == [0, 0, 1]


def test_fruit_pasted_on_the_ground_is_no_crop(tmp_path):
    write_image(tmp_path / "a.png", foliage(0))
    like = Likeness(*np.zeros((2, 28, 34), np.float32))
    like.ground[14:] = 1
    beliefs = first_beliefs([PhotoFile(tmp_path / "a.png", "a")], [like])[0]
    scenes = [lessons.pasted_scene(beliefs, [BALL], [seed]) for seed in range(20)]
    low = np.concatenate([s.labels.fruit.xy[:, 1] / s.photo.height > 0.75 for s in scenes])
    share = np.concatenate([scene.labels.fruit.visible_share for scene in scenes])
    assert low.any()
    assert (share[low] > 0).mean() < 0.3 < 0.7 < (share[~low] > 0).mean()


def test_a_long_clip_is_sampled_evenly(tmp_path, monkeypatch):
    monkeypatch.setattr(photos, "MOST_FIELD_PHOTOS", 5)
    with video_writer(tmp_path / "walk.MP4", 4) as write:
        for number in range(40):
            write(np.full((64, 64, 3), 6 * number, np.uint8))
    left_out = []
    for broken in ("broken.mov", "torn.jpg"):
        (tmp_path / broken).write_text("not a picture")
    copies = photos.copy_field(photos.field_files([tmp_path]), tmp_path / "out", left_out)
    assert "broken.mov" in left_out[0] and "torn.jpg" in left_out[1]
    assert [round(cropload.read_photo(copy.path).pixels.mean() / 6) for copy in copies] == [
        0,
        8,
        16,
        24,
        32,
    ]


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """Small photos, and a start that knows red fruit already, so that seconds of training suffice."""
    monkeypatch.setattr(default, "Teacher", ColourTeacher)
    monkeypatch.setattr(default, "START", "apple")
    monkeypatch.setattr(lessons, "SCENES", 4)
    table = draw_table([ball(RED)], "wood", np.random.default_rng(0), fruit_px=50, size=(320, 240))[0]
    write_image(tmp_path / "picked" / "table.jpg", table)
    write_image(tmp_path / "picked" / "bare.jpg", np.full((200, 200, 3), 200, np.uint8))
    for seed in range(2):
        write_image(tmp_path / "field" / f"{seed}.jpg", tree(seed)[0])
        (tmp_path / "field" / f"{seed}.txt").write_text("labels that no reader could parse")
    return tmp_path / "picked", tmp_path / "field", tmp_path / "model"


def test_an_interrupted_run_resumes_to_a_model_that_counts(folders):
    settings, out, told = AdaptSettings(crop="plum", minutes=0.02), folders[2], []

    def interrupt(doing, spent_s):
        if "2-field" in doing:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        adapt_model(*folders, settings, on_step=interrupt)
    assert not (out / "card.json").exists()
    made = adapt_model(*folders, settings, on_step=lambda doing, spent_s: told.append(doing))
    assert not any("1-pasted" in doing for doing in told)
    assert [reason.split(":")[0] for reason in made.left_out] == ["bare.jpg"]
    assert json.loads((out / "card.json").read_text())["crop"] == "plum"
    assert {"0001-0.jpg", "pasted-1.jpg"} <= {
        p.name for p in (out / "stages/2-field/pictures").iterdir()
    }
    assert len(cropload.load_model(out)(Frame(tree(5)[0]))) == pytest.approx(12, abs=2)

    shutil.copy(folders[1] / "0.jpg", folders[1] / "more.jpg")
    with pytest.raises(InputError, match="other photos"):
        adapt_model(*folders, settings)


def test_bad_input_is_named(folders):
    picked, field, out = folders
    with pytest.raises(InputError, match="--field"):
        adapt_model(picked, [], out)
    with pytest.raises(InputError, match="does not exist"):
        adapt_model(picked, field / "typo", out)
    with pytest.raises(InputError, match="inside"):
        adapt_model(picked, field, field / "model")
    (picked / "table.jpg").unlink()
    with pytest.raises(InputError, match=r"could be labelled\. bare\.jpg"):
        adapt_model(picked, field, out)
