import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import shapefile
from typer.testing import CliRunner

from cropload import InputError, survey_block
from cropload.cli.app import app
from cropload.jobs import demo
from cropload.jobs.row import StereoPair
from cropload.jobs.survey import passes
from cropload.row.result import Gaps
from cropload.synth.options import FilmOptions, RowOptions

BLOCK = """block = "<b>North</b>"
[layout]
rows = 4
plants_per_row = 12
plant_spacing_m = 1.0
row_spacing_m = 2.5
latitude = 45.0
longitude = 8.0
bearing_deg = 90
"""
PASS = '[[pass]]\nrow = "0{0}"\nfrom = "Start"\nclips = "{0}.txt"\n'
WEIGHTS = """[weights]
samples = "samples.csv"
growth_factor = 2
[thinning]
target_t_ha = 20
zone_plants = 6
"""


def no_detector(frame):
    raise AssertionError("the passes of these tests are lists of counts")


no_detector.model_id = "none"


@pytest.fixture
def block(tmp_path, monkeypatch):
    """Three of four rows are filmed, in clips that list their counts. `.measured` logs the rows."""
    measured = []

    def read_counts(clips, **_):
        measured.append(clips[0].stem)
        count = np.loadtxt(clips[0])
        plants = pd.DataFrame({"count": count, "seen_share": 1.0, "status": "ok"})
        return SimpleNamespace(
            plants=type("Plants", (), {**plants, "__len__": lambda _: len(count)})(),
            fruit=SimpleNamespace(diameter_mm=np.array([12.0, 12.0, np.nan]), plant=np.array([1, 2, 3])),
            track=SimpleNamespace(time_s=np.arange(10.0)),
            gaps=Gaps.concatenate([]),
            capture="video",
            misfit="",
            problems=(),
            notes=(),
        )

    monkeypatch.setattr(passes, "measure_row", read_counts)
    monkeypatch.setattr(passes, "write_row", lambda out, *_: (out / "fruit.csv").touch())
    for row in (1, 2, 3):
        np.savetxt(tmp_path / f"{row}.txt", 400 * row + 20 * np.arange(12))
    samples = [f"{r},{p},{(400 * r + 20 * (p - 1)) / 250},{8 * r}" for r in (1, 2, 3) for p in (1, 7)]
    (tmp_path / "samples.csv").write_text("\n".join(["row,vine,weight_kg,bunches", *samples]))

    def run(more=WEIGHTS, rows=(1, 2, 3)):
        (tmp_path / "survey.toml").write_text(BLOCK + "".join(map(PASS.format, rows)) + more)
        measured.clear()
        return survey_block(tmp_path, model=no_detector)

    return SimpleNamespace(folder=tmp_path, run=run, measured=measured)


def test_forecast_map_files_and_thinning_agree(block):
    survey = block.run()
    total_kg = survey.forecast.blocks[0].total.kg[0]
    assert total_kg == pytest.approx(48 * 910 / 250 * 2, rel=0.01)
    assert survey.refilm[["row", "reason"]].to_numpy().tolist() == [["4", "not filmed"]]

    thinning = pd.read_csv(survey.out / "thinning.csv").groupby("level")
    assert thinning["remove_kg"].sum().tolist() == pytest.approx(
        [total_kg - 20_000 * 0.012] * 3, abs=0.01
    )
    rows = thinning.get_group("row")
    assert rows["remove_kg"].iloc[0] == 0 and rows["remove_kg"].idxmax() == rows.index[2]
    bunch_kg = 2 * 860 / 250 / 16
    assert rows["remove_bunches"].tolist() == pytest.approx(
        (rows["remove_kg"] / bunch_kg).tolist(), abs=1
    )

    points = json.loads((survey.out / "map/plants.geojson").read_text())["features"]
    assert sum(point["properties"]["yield_kg"] for point in points) == pytest.approx(total_kg, abs=0.1)
    assert points[-1]["properties"]["count"] is None
    assert points[0]["geometry"]["coordinates"] == pytest.approx([8 + 0.5 / 78847, 45], abs=1e-7)
    with shapefile.Reader(survey.out / "map/rows.shp") as reader:
        assert sum(record["yield_kg"] for record in reader.records()) == pytest.approx(total_kg, abs=0.1)
    page = (survey.out / "report.html").read_text()
    assert "&lt;b&gt;North" in page and "<b>North" not in page


def test_only_what_a_change_affects_is_measured_again(block):
    first = block.run(more="")
    assert first.forecast is None and len(pd.read_csv(first.out / "sample_plan.csv")) == 20
    assert block.measured == ["1", "2", "3"]
    np.savetxt(block.folder / "2.txt", np.full(12, 7), "%d")
    second = block.run(more="", rows=(3, 2, 1))
    assert block.measured == ["2"] and second.plants["count"][12] == 7
    block.run(more="[camera]\nmm_per_px = 1")
    assert block.measured == ["1", "2", "3"]


def test_two_sides_are_summed_and_a_lost_side_is_estimated(block):
    listed = [(1, "east", "1.txt"), (1, "west", "2.txt"), (2, "east", "3.txt"), (2, "west", "lost.txt")]
    both = [f'[[pass]]\nrow = {r}\nside = "{s}"\nfrom = "end"\nclips = "{c}"\n' for r, s, c in listed]
    survey = block.run("".join(both), rows=())
    count = survey.plants.groupby("row")["count"].mean()
    assert count["1"] == 510 + 910 and count["2"] == pytest.approx(1310 * (510 + 910) / 510, abs=1)
    assert survey.refilm[["row", "side"]].to_numpy().tolist() == [["2", "west"], ["3", ""], ["4", ""]]


def test_the_settings_file_stands_for_its_folder(block):
    out = block.run().out
    assert survey_block(block.folder / "survey.toml", model=no_detector).out == out


def test_counts_outlive_a_run_while_the_clips_are_away(block):
    block.run()
    (block.folder / "2.txt").rename(block.folder / "away")
    assert block.run().problems
    (block.folder / "away").rename(block.folder / "2.txt")
    assert not block.run().problems and not block.measured


def test_the_plan_stays_while_weights_come_in_and_may_be_filled_in_where_it_lies(block):
    sheet = block.run(more="").out / "sample_plan.csv"
    plan = pd.read_csv(sheet)
    block.run()
    pd.testing.assert_frame_equal(pd.read_csv(sheet), plan)

    plan.assign(weight_kg=plan["count"] / 250).to_csv(sheet, index=False)
    filled = sheet.read_bytes()
    assert any("name it as samples" in note for note in block.run(more="").notes)
    survey = block.run(WEIGHTS.replace("samples.csv", "results/sample_plan.csv"))
    assert survey.forecast.blocks[0].samples.sum() == 20 and sheet.read_bytes() == filled


def test_a_log_beside_another_row_and_a_missing_growth_are_named(block):
    (block.folder / "log.csv").write_text("time,lat,lon\n0,45.00002,8.0\n9,45.00002,8.00015\n")
    survey = block.run(more='[camera]\ngps = "log.csv"\n[weights]\nsamples = "samples.csv"')
    assert "Row 03: The GPS log runs 7 m from this row" in survey.problems[0]
    assert "growth_factor" in survey.problems[1] and survey.forecast is None
    assert survey.plants["count"].count() == 24


def test_a_stereo_pair_gives_a_pass_its_positions(block, monkeypatch):
    given, count = [], passes.measure_row
    monkeypatch.setattr(
        passes, "measure_row", lambda *a, **k: given.append(k["positions"]) or count(*a, **k)
    )
    block.run('stereo = ["1.txt", "right.mp4"]\n[camera]\nbaseline_m = 0.1\nfocal_px = 900', rows=(1,))
    assert given == [StereoPair(block.folder / "1.txt", block.folder / "right.mp4", 0.1, 900)]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (PASS.format(9), "row 09, but the layout has rows 1 to 4"),
        (PASS.format(1), "listed twice"),
        ('[[pass]]\nrow = 4\nclips = "4.mp4"', "pass.4.from: Field required"),
        ('stereo = ["a.mp4", "b.mp4"]', "needs baseline_m and focal_px"),
        ("[weights]\ntarget_kg = 5", "belongs in another section"),
        ("[thinning]\ntarget_kg = 5\ntarget_t_ha = 5", "one target"),
        ("[weights]\nharvest_kg = 0.4", "survey.toml: .* tonnes"),
        ("[thinning]\ntarget_kg = 5,5", "not TOML"),
    ],
)
def test_bad_settings_stop_before_any_work(block, more, message):
    with pytest.raises(InputError, match=message):
        block.run(more)
    assert not block.measured and not (block.folder / "results").exists()


def test_rows_filmed_up_and_down_keep_their_plants_and_outlive_bad_clips(tmp_path):
    vines = RowOptions(
        plants=6, plant_spacing_m=0.8, plants_per_post=2, bunches=8, yield_cv=0.6, leafiness=0.2
    )
    truth = demo.render_block(
        tmp_path, 6, 2, vines, [FilmOptions(fps=6, width=800, height=400, distance_m=0.9)]
    )
    (tmp_path / "broken.mp4").write_bytes((tmp_path / "clips/row1-a.mp4").read_bytes()[:5000])
    settings = (tmp_path / "survey.toml").read_text().replace("rows = 2", "rows = 4")
    for row, clip in ((3, "broken.mp4"), (4, "lost.mp4")):
        settings += f'[[pass]]\nrow = {row}\nside = "a"\nfrom = "end"\nclips = ["{clip}"]\n'
    (tmp_path / "survey.toml").write_text(settings)

    run = CliRunner().invoke(app, ["survey", str(tmp_path)], catch_exceptions=False)
    assert run.exit_code == 1 and "broken.mp4" in run.output and "lost.mp4" in run.output
    counts = pd.read_csv(tmp_path / "results/plants.csv")
    assert counts.query("row > 2")["count"].isna().all()
    for _, row in counts.merge(truth).groupby("row"):
        assert row["count"].corr(row["weight_kg"]) > 0.7


def test_the_demo_shows_its_forecast_beside_the_truth(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "_ROWS", 2)
    monkeypatch.setattr(demo, "_SAMPLES", 5)
    monkeypatch.setattr(demo, "_VINES", RowOptions(plants=4, plant_spacing_m=0.8, plants_per_post=2))
    monkeypatch.setattr(demo, "_CAMERA", FilmOptions(fps=5, width=640, height=360, distance_m=0.8))
    result = demo.run_demo(tmp_path)
    assert result.survey.forecast.blocks[0].total.kg[0] == pytest.approx(result.true_kg, rel=0.25)
    assert all(each.reused for each in result.survey.passes)
    assert "rendered, not real" in (tmp_path / "results/report.html").read_text()
    (tmp_path / "samples.csv").write_text("row,plant,weight_kg\n1,1,2.5\n")
    with pytest.raises(InputError, match="has been edited"):
        demo.run_demo(tmp_path)
