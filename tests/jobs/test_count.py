import gc
import subprocess
import sys
import weakref

import cv2
import numpy as np
import pandas as pd
import pytest
from discs import disc_photo, find_discs, save_discs

import cropload
from cropload import Detections, Frame, InputError, Scale
from cropload.io.photos import write_image


def count(inputs, out=None, **options):
    return cropload.count_photos(inputs, out, **{"model": find_discs, **options})


def test_a_bad_photo_fails_alone_and_is_never_zero(tmp_path):
    photos = save_discs(tmp_path / "in", {"a.jpg": 7, "a.png": 3, "deep/none.png": 0, "cut.jpg": 5})
    (photos / "cut.jpg").write_bytes((photos / "cut.jpg").read_bytes()[:900])
    result = count(photos, tmp_path / "out", workers=2)
    table = pd.read_csv(tmp_path / "out/counts.csv", dtype=str, keep_default_na=False)
    assert table[["image", "count", "status"]].values.tolist() == [
        ["a.jpg", "7", "ok"],
        ["a.png", "3", "ok"],
        ["cut.jpg", "", "failed"],
        ["deep/none.png", "0", "warning"],
    ]
    assert (result.total, result.counted, len(result.fruit)) == (10, 3, 10)
    assert result.bunches["count"].tolist() == [6, 1, 3]
    assert len(list((tmp_path / "out/overlays").rglob("*.jpg"))) == 3
    assert not [name for name in [*result.fruit, *result.bunches, *result.counts] if "mm" in name]


def test_a_rerun_inside_the_input_counts_no_overlays_and_leaves_none_stale(tmp_path):
    save_discs(tmp_path, {"a.png": 2, "b.png": 3})
    count(tmp_path, tmp_path / "out", export=["yolo"])
    (tmp_path / "b.png").unlink()
    assert count(tmp_path, tmp_path / "out").total == 2
    assert [path.name for path in (tmp_path / "out").rglob("*.jpg")] == ["a.jpg"]


def test_an_earlier_result_never_shows_a_later_runs_tables(tmp_path):
    earlier = count(disc_photo(1), tmp_path)
    count(disc_photo(2), tmp_path)
    with pytest.raises(InputError, match="written again"):
        len(earlier.fruit)


def test_arrays_give_the_same_tables_as_files(tmp_path):
    from_files = count(save_discs(tmp_path, {"a.png": 4, "b.png": 9}))
    from_arrays = count([Frame(disc_photo(4), "a.png"), Frame(disc_photo(9), "b.png")])
    pd.testing.assert_frame_equal(from_files.fruit, from_arrays.fruit)
    assert count(disc_photo(4)).counts["image"].tolist() == ["frame-000001"]


def test_a_stream_is_read_a_little_ahead_and_let_go():
    seen, buffer = [], disc_photo(0)

    def camera():
        for number in range(40):
            buffer[:] = disc_photo(number % 7)
            gc.collect(0)
            assert sum(frame() is not None for frame in seen) <= 8
            yield buffer

    def detector(frame):
        seen.append(weakref.ref(frame))
        return find_discs(frame)

    result = count(camera(), model=detector, workers=2)
    assert result.counts["count"].tolist() == [number % 7 for number in range(40)]


def test_a_detector_of_dots_alone_gives_no_sizes(tmp_path):
    result = count(
        disc_photo(3),
        tmp_path,
        model=lambda frame: Detections(find_discs(frame).xy),
        scale=Scale(mm_per_px=1),
        export=["coco", "yolo", "labelme"],
    )
    assert result.total == 3
    assert result.fruit[["diameter_px", "diameter_mm", "bunch"]].isna().all(axis=None)
    assert result.summary["fruit_diameter_mm"].isna().all()


def test_sizes_and_groups(tmp_path):
    for name, diameter in {"p1_syrah.png": 20, "p2_Syrah.png": 20, "p3_flame.png": 30}.items():
        write_image(tmp_path / name, disc_photo(6, diameter))
    result = count(tmp_path, pattern="p{plot}_{genotype}", scale=Scale(mm_per_px=0.5))
    genotypes = result.summary.query("by == 'genotype'").set_index("group")
    assert genotypes["photos"].to_dict() == {"flame": 1, "syrah": 2}
    assert genotypes["fruit_diameter_mm"].tolist() == pytest.approx([15, 10], rel=0.01)
    assert genotypes.loc["syrah", "fruit_weight_g"] == pytest.approx(np.pi / 6, rel=0.03)
    assert genotypes.loc["syrah", "bunch_length_mm"] == pytest.approx(110, abs=0.2)
    assert result.sizes.query("group == 'syrah'")[["from_mm", "well_seen"]].values.tolist() == [[10, 12]]
    assert result.bunches["genotype"].tolist() == ["syrah", "Syrah", "flame"]


def test_plants_average_repeats_and_leave_out_what_cannot_be_counted(tmp_path):
    save_discs(tmp_path, {"1.png": 4, "2.png": 6, "3.png": 8, "stray.png": 1})
    write_image(tmp_path / "4.png", disc_photo(9) // 10)
    table = pd.DataFrame(
        {"Photo": [1, 2, 3, 4, 5], "Row": 1, "Vine": ["01", "1", "1", "2", "3"], "Side": list("aabaa")}
    )
    result = count(tmp_path, photo_table=table)
    assert result.plants[["plant", "side", "count", "status"]].fillna(-1).values.tolist() == [
        ["01", "a", 5, "ok"],
        ["1", "b", 8, "ok"],
        ["2", "a", -1, "failed"],
        ["3", "a", -1, "failed"],
    ]
    assert result.absent == ["5"]
    assert result.counts["note"].tolist()[-2:] == [
        "too dark to count",
        "not covered by the table or pattern of photos",
    ]


def test_plants_feed_the_forecast(tmp_path):
    counts = {(row, vine): 2 + row + 3 * vine for row in (1, 2, 3) for vine in range(1, 6)}
    save_discs(tmp_path / "in", {f"North_{row}_{vine}.png": n for (row, vine), n in counts.items()})
    count(tmp_path / "in", tmp_path / "count", pattern="{block}_{row}_{plant}", overlays=False)
    weighed = [("North", row, vine, n / 4) for (row, vine), n in counts.items() if vine % 2]
    samples = pd.DataFrame(weighed, columns=["block", "row", "plant", "weight_kg"])
    cropload.forecast_yield(
        tmp_path / "count/plants.csv", out=tmp_path / "yield", samples=samples, at_harvest=True
    )
    block = pd.read_csv(tmp_path / "yield/forecast.csv").query("level == 'block'")
    assert block["yield_kg"].item() == pytest.approx(sum(counts.values()) / 4, rel=0.01)


def test_names_stay_text(tmp_path):
    name = "=1+<b>ü,#%.png"
    result = count(save_discs(tmp_path / "in", {name: 2}), tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "+<b>" not in page
    assert 'href="overlays/%3D1%2B%3Cb%3E%C3%BC%2C%23%25.jpg"' in page
    assert "\n\"'=1+" in (tmp_path / "out/fruit.csv").read_text("utf-8")
    assert result.counts["image"].item() == name


def test_the_report_embeds_few_pictures_and_the_doubtful_first(tmp_path):
    count([disc_photo(2)[:64, :96]] * 50 + [disc_photo(0)], tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("<img") == 36
    assert page.split("Overlay of ")[1].startswith("frame-000051")


@pytest.mark.parametrize("form", ["coco", "yolo", "labelme"])
def test_an_export_is_a_dataset_that_its_detector_scores_fully_on(tmp_path, form):
    count(
        save_discs(tmp_path / "in", {"a.png": 8, "deep/a.png": 3, "none.png": 0}),
        tmp_path / "out",
        export=[form],
    )
    scores = cropload.evaluate_model(tmp_path / "out/export" / form, model=find_discs).scores
    assert (scores.photos, scores.labelled, scores.f1, scores.bunch_f1) == (3, 11, 1, 1)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"export": ["voc"]}, "formats are"),
        ({"group_by": ["plot"]}, "Cannot group by"),
        ({"pattern": "{row}_{plant}"}, "No photo's name fits"),
        ({"density_g_ml": 1080}, "density"),
    ],
)
def test_bad_options_write_nothing(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        count(save_discs(tmp_path, {"a.png": 1}), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_command_names_failures_and_imports_nothing_heavy(tmp_path):
    save_discs(tmp_path, {"a.jpg": 3})
    (tmp_path / "broken.jpg").write_text("not a photo")
    command = [sys.executable, "-X", "importtime", "-m", "cropload", "count", ".", "--out", "out"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip().split(".")[0] for line in run.stderr.splitlines()}
    assert run.returncode == 1
    assert "Failed: broken.jpg" in run.stderr
    assert "openvino" in imported
    assert not imported & {"pandas", "scipy", "matplotlib", "numba", "torch", "av", "dask"}
    assert "non-commercial" in (tmp_path / "out/report.html").read_text("utf-8")


def test_real_photos_warn_only_when_spoilt(real_data):
    pixels = cropload.read_photo(real_data / "wgisd/val/CDY_2025.jpg").pixels
    sound = [pixels, cv2.resize(pixels, None, fx=2, fy=2), real_data / "closeups/2.jpg"]
    spoilt = [pixels // 12, cv2.GaussianBlur(pixels, (0, 0), 5), cv2.blur(pixels, (25, 1))]
    distant = cv2.resize(pixels, None, fx=0.35, fy=0.35, interpolation=cv2.INTER_AREA)
    notes = [" ".join(photo.notes) for photo in cropload.measure_photos([*sound, *spoilt, distant])]
    assert [note[:8] for note in notes] == ["", "", "", "too dark", "too blur", "too blur", "distant:"]


def test_photos_beside_folders_of_photos_feed_the_forecast(tmp_path):
    result = count(save_discs(tmp_path, {"a.png": 4, "b.png": 9, "more/c.png": 6}))
    samples = pd.DataFrame({"plant": ["a", "b", "c"], "weight_kg": [0.4, 0.9, 0.6]})
    table = cropload.forecast_yield(result.plants, samples, at_harvest=True).table
    assert table["yield_kg"][:3].tolist() == pytest.approx([1.9, 1.3, 0.6])


def test_a_missing_file_among_others_fails_alone(tmp_path):
    save_discs(tmp_path, {"a.png": 4})
    counts = count([tmp_path / "a.png", tmp_path / "gone.jpg"], tmp_path / "out").counts
    assert counts["status"].tolist() == ["ok", "failed"] and "No such file" in counts["note"][1]


def test_a_block_named_na_keeps_its_name(tmp_path):
    photos = save_discs(tmp_path, {"NA_1.png": 2, "null_1.png": 3})
    plants = cropload.count_photos(photos, model=find_discs, pattern="{block}_{plant}").plants
    assert plants["block"].tolist() == ["NA", "null"]
