import cv2
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cropload.cli.app import app
from cropload.core.cutting import Policy
from cropload.core.errors import InputError
from cropload.geometry.marker import marker_cells
from cropload.io.photos import write_image
from cropload.jobs.models import load_model
from cropload.jobs.synth_dates import synth_dates
from cropload.jobs.thin import advise_cut, thin_photos
from cropload.jobs.thin_refit import refit_dates
from cropload.synth.date_options import DateOptions
from cropload.synth.date_scene import render_dates
from cropload.synth.options import VineOptions
from cropload.synth.palm import render_fronds
from cropload.synth.vines import render_vines

GROUP = ("middle", "middle")


def bunch(seed, overrides=None, **options):
    options = DateOptions(*GROUP, overrides or {}, **options)
    photo = render_dates(seed, options)
    return photo, Policy().cut_cm(photo.bunch.load, options.variables)


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dates")
    synth_dates(folder, 14, 3, DateOptions(*GROUP, {"p14": [5, 45]}), models=0, reviews=0)
    return folder, pd.read_csv(folder / "truth.csv")


def test_the_command_measures_cuts_and_fails_only_the_bad_photos(rendered, tmp_path):
    folder, truth = rendered
    (tmp_path / "broken.jpg").write_text("not a photo")
    write_image(tmp_path / "fronds.jpg", render_fronds(0))
    photos = [folder / "images", tmp_path / "broken.jpg", tmp_path / "fronds.jpg"]
    options = ["--whorl", "middle", "--period", "middle", "--mm-per-px", truth.mm_per_px[0]]
    result = CliRunner().invoke(
        app, list(map(str, ["thin", *photos, *options, "--out", tmp_path / "out"]))
    )
    assert result.exit_code == 1 and "rendered bunches only" in result.stdout
    cuts = pd.read_csv(tmp_path / "out" / "cuts.csv")
    failed, good = cuts[cuts.status == "failed"], cuts[cuts.status != "failed"].reset_index()
    assert len(failed) == 2 and failed[["cut_cm", "low_cm", "high_cm"]].isna().all(axis=None)
    assert (good.cut_cm - truth.cut_cm).abs().mean() < 1.6 < 0.3 * truth.cut_cm.std()
    assert truth.cut_cm.between(good.low_cm, good.high_cm).sum() >= 11
    assert len(list((tmp_path / "out" / "overlays").rglob("*.jpg"))) == 14


@pytest.mark.parametrize(("turns", "zoom"), [(1, 1), (2, 3), (3, 0.75)])
def test_the_cut_does_not_depend_on_how_the_photo_is_turned_or_sized(turns, zoom):
    photo, true_cm = bunch(1)
    pixels = cv2.resize(
        np.rot90(photo.pixels, turns), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC
    )
    advice = advise_cut(pixels, *GROUP, mm_per_px=photo.mm_per_px / zoom)
    assert advice.cut_cm == pytest.approx(true_cm, rel=0.06) and advice.overlay.shape == pixels.shape


def test_it_sees_how_densely_the_fruit_sits():
    photos = [bunch(2, {"p14": 15, "p16": rate})[0] for rate in (0.5, 1.3, 2.2)]
    sparse, usual, dense = (advise_cut(p.pixels, *GROUP, mm_per_px=p.mm_per_px).cut_cm for p in photos)
    assert sparse - 7 > usual > dense + 2


def test_a_sparse_bunch_is_not_cut():
    photo, true_cm = bunch(3, {"p13": 6})
    advice = advise_cut(photo.pixels, *GROUP, mm_per_px=photo.mm_per_px)
    assert true_cm is advice.cut_cm is advice.low_cm is None and advice.row()["advice"] == "no cut"


def test_a_marker_gives_the_scale():
    photo, true_cm = bunch(4, width=960, height=720, mm_per_px=2, centred=True)
    pixels, cells = photo.pixels.copy(), np.pad(marker_cells(), 2, constant_values=255)
    pixels[-140:-40, 40:140] = np.kron(cells, np.ones((10, 10)))[..., None]
    assert advise_cut(pixels, *GROUP, marker_mm=120).cut_cm == pytest.approx(true_cm, rel=0.06)
    assert "No marker" in advise_cut(photo.pixels, *GROUP, marker_mm=120).note


def test_a_mask_chooses_between_two_bunches(tmp_path):
    pair = [bunch(5, {"p14": bare_cm}, mm_per_px=3, centred=True) for bare_cm in (10, 35)]
    write_image(tmp_path / "photos" / "two.jpg", np.hstack([photo.pixels for photo, _ in pair]))
    assert "several bunches" in advise_cut(tmp_path / "photos" / "two.jpg", *GROUP, mm_per_px=3).note
    for side, (_, true_cm) in enumerate(pair):
        mask = np.hstack([photo.parts * (index == side) for index, (photo, _) in enumerate(pair)])
        write_image(tmp_path / "masks" / "two.png", mask[::2, ::2].astype(np.uint8))
        result = thin_photos(
            tmp_path / "photos", whorl="middle", period="middle", mm_per_px=3, masks=tmp_path / "masks"
        )
        assert result.advice[0].cut_cm == pytest.approx(true_cm, abs=2.5)


def test_photos_without_a_bunch_are_refused():
    vines = [render_vines(seed, VineOptions(400, 300, berry_px=8)).pixels for seed in range(2)]
    noise = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    for pixels in (*vines, *map(render_fronds, range(1, 4)), noise, 0 * noise, 0 * noise + 255):
        advice = advise_cut(pixels, *GROUP, mm_per_px=3)
        assert advice.status == "failed" and "No date bunch" in advice.note


def test_real_vines_and_orchards_are_refused(real_data):
    result = thin_photos(real_data / "other-varieties", whorl="top", period="late", mm_per_px=1)
    assert {advice.status for advice in result.advice} == {"failed"}


def test_wrong_scales_models_and_groups_are_named():
    pixels = bunch(6)[0].pixels
    assert all("Check the scale" in advise_cut(pixels, *GROUP, mm_per_px=x).note for x in (0.26, 26))
    for group, options, message in [
        (GROUP, {}, "needs a scale"),
        (GROUP, {"mm_per_px": 3, "marker_mm": 80}, "only one"),
        (GROUP, {"mm_per_px": 3, "model": "grape"}, "counts fruit"),
        (GROUP, {"mm_per_px": 3, "confidence": 90}, "confidence"),
        (("high", "early"), {"mm_per_px": 3}, "top, middle, bottom"),
    ]:
        with pytest.raises(InputError, match=message):
            advise_cut(pixels, *group, **options)
    with pytest.raises(InputError, match="cropload thin"):
        load_model("medjool")


def test_a_refit_learns_how_a_grower_measures(rendered, tmp_path):
    folder, truth = rendered
    theirs = truth.assign(cut_cm=1.1 * truth.cut_cm + 4)[
        ["image", "cut_cm", "mm_per_px", "whorl", "period"]
    ]
    theirs[:11].to_csv(tmp_path / "measured.csv", sep=";", decimal=",", index=False)
    refit = refit_dates(folder / "images", tmp_path / "measured.csv", tmp_path / "mine")
    assert refit.bunches == 11 and refit.after_cm < 2 < 6 < refit.before_cm
    unseen = [folder / "images" / name for name in theirs.image[11:]]
    result = thin_photos(unseen, photo_table=theirs, model=tmp_path / "mine")
    assert [advice.cut_cm for advice in result.advice] == pytest.approx(
        theirs.cut_cm[11:].tolist(), abs=3.5
    )
    assert "11 measured" in result.validation
