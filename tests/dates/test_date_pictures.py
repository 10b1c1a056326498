from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cropload.cli.app import app
from cropload.core.errors import InputError
from cropload.io.photos import read_label_image
from cropload.jobs.synth_dates import synth_dates
from cropload.jobs.thin_study import run_date_study
from cropload.synth.date_options import DateOptions
from cropload.synth.date_scene import Part, render_dates
from cropload.synth.matching import matched_blur_px

SMALL = DateOptions("bottom", "late", width=240, height=180)


def test_the_labels_agree_with_each_other(tmp_path):
    arguments = (
        "synth dates --whorl Middle --period late --count 2 --models 1 --reviews 1 --set p14=[5,8]"
    )
    assert CliRunner().invoke(app, [*arguments.split(), "--out", str(tmp_path)]).exit_code == 0
    assert [len(list((tmp_path / name).iterdir())) for name in ("images", "models", "review")] == [
        2,
        1,
        1,
    ]
    for row in pd.read_csv(tmp_path / "truth.csv").itertuples():
        stem = row.image.removesuffix(".jpg")
        parts, depth_mm = (
            read_label_image(tmp_path / kind / f"{stem}.png") for kind in ("parts", "depth")
        )
        fruit = pd.read_csv(tmp_path / "fruitlets" / f"{stem}.csv")
        outer, clear = (
            fruit[fruit.cluster == 0],
            fruit[fruit.seen_px > 0.9 * fruit.seen_px.quantile(0.95)],
        )
        assert 5 <= row.p14_bare_cm <= 8 and len(fruit) == row.fruitlets
        assert (outer.y_cm <= row.cut_cm).sum() == pytest.approx(12 * row.outer_spikelets, abs=2)
        assert fruit.seen_px.sum() == (parts == Part.FRUITLET).sum()
        assert (parts[clear.y_px.astype(int), clear.x_px.astype(int)] == Part.FRUITLET).mean() > 0.9
        assert ((depth_mm > 0) == (parts > 0)).all()
        at_base = depth_mm[int(row.base_y_px), int(row.base_x_px)]
        assert at_base / row.focal_px == pytest.approx(row.mm_per_px, rel=0.03)


def test_the_scale_is_true_and_the_bunch_can_hang():
    photo = render_dates(0, DateOptions(overrides={"p3": 30}, angle_deg=180, tilt_deg=0, mm_per_px=4))
    assert np.cos(photo.angle) == pytest.approx(-1)
    assert photo.base_px[1] - np.nonzero(photo.parts == Part.RACHIS)[0].min() == pytest.approx(78, abs=3)


def test_a_seed_gives_the_same_files_on_any_number_of_threads(tmp_path):
    for workers in (1, 2):
        synth_dates(tmp_path / str(workers), 3, 5, SMALL, models=0, reviews=0, workers=workers)
    files = [
        {p.name + p.parent.name[1:]: p.read_bytes() for p in (tmp_path / n).rglob("*.*")} for n in "12"
    ]
    assert files[0] == files[1] and len(files[0]) > 12


def test_a_bunch_with_too_few_fruitlets_has_no_true_cut(tmp_path):
    synth_dates(tmp_path, 1, 0, replace(SMALL, overrides={"p17": 100}))
    assert pd.read_csv(tmp_path / "truth.csv").cut_cm.isna().all()


def test_fronds_hide_part_of_the_same_bunch():
    plain, leafy = (render_dates(3, replace(SMALL, setting=s, leafiness=2)) for s in ("plain", "fronds"))
    assert np.array_equal(plain.bunch.centres, leafy.bunch.centres)
    assert 0 < leafy.seen_px.sum() < plain.seen_px.sum() and (leafy.parts == Part.OTHER).mean() > 0.2


def test_a_bunch_takes_the_light_and_leaves_of_the_photo_it_is_set_into():
    def colour(ground):
        photo = render_dates(1, SMALL, np.full((300, 300, 3), ground, np.uint8))
        return photo.pixels[photo.parts == Part.FRUITLET].mean(0), (photo.parts == Part.OTHER).any()

    (dusk, _), (warm, bare), (cool, _), (_, leafy) = map(
        colour, [50, (200, 150, 110), (110, 150, 200), (70, 130, 60)]
    )
    assert dusk.sum() < 0.6 * warm.sum() and warm[0] / warm[2] > 1.3 * cool[0] / cool[2]
    assert leafy and not bare


@pytest.mark.parametrize("blur_px", [1, 2.5])
def test_a_photos_blur_is_read_from_its_edges(blur_px):
    squares = np.kron(np.indices((6, 6)).sum(0) % 2, np.ones((40, 40))).astype(np.float32)
    view = cv2.GaussianBlur(0.1 + 0.8 * squares, (0, 0), blur_px)[..., None].repeat(3, 2) ** 2
    assert matched_blur_px(view) == pytest.approx(blur_px, rel=0.25)


@pytest.mark.parametrize(
    "values", [{"whorl": "high"}, {"mm_per_px": 0}, {"width": 10**6}, {"setting": "hedge"}]
)
def test_bad_options_are_refused(values):
    with pytest.raises(InputError):
        DateOptions(**values)


def test_the_study_shows_that_a_fixed_bare_length_makes_any_answer_good(tmp_path):
    study = run_date_study(tmp_path, 20, workers=1)
    errors = pd.read_csv(tmp_path / "errors.csv").groupby("bare_per").baseline_pct.mean()
    assert errors.fixed < 2.5 < errors.bunch and len(study.trials) == 6
    assert len(pd.read_csv(tmp_path / "features.csv")) == 120
    assert (tmp_path / "report.html").read_text().count("ANOVA") == 3
