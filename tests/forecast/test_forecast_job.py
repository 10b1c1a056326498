import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cropload import InputError, forecast_yield, plan_samples
from cropload.cli.app import app


@pytest.fixture
def plants():
    row, plant = np.divmod(np.arange(120), 30)
    count = np.random.default_rng(0).integers(400, 1400, 120)
    return pd.DataFrame(
        {"block": "North", "row": row + 1, "plant": plant + 1, "count": count, "model_id": "m1"}
    )


@pytest.fixture
def samples(plants):
    chosen = plants.iloc[::8]
    noise = np.random.default_rng(1).normal(1, 0.1, len(chosen))
    return chosen[["block", "row", "plant"]].assign(weight_kg=(chosen["count"] * 0.005 * noise).round(2))


def totals(*tables, **options):
    table = forecast_yield(*tables, **({"at_harvest": True} | options)).table
    return table.query("level == 'block'").set_index("block")


def total(*tables, **options):
    return totals(*tables, **options)["yield_kg"].item()


def test_names_and_units_as_typed_give_the_same_total(plants, samples, tmp_path):
    lines = [
        f" north ;{r:02};{p}.0;{kg / 0.45359237:.6f}".replace(".", ",")
        for _, r, p, kg in samples.to_numpy()
    ]
    (tmp_path / "s.csv").write_text(
        "\n".join(["Our samples", "Block;Row;Vine;Weight (lb)", *lines, lines[0]])
    )
    expected = total(plants, samples)
    assert expected == pytest.approx(0.005 * plants["count"].sum(), rel=0.05)
    assert total(plants, tmp_path / "s.csv") == pytest.approx(expected)
    assert total(pd.concat([plants, plants[::-1]]), samples.drop(columns="block")) == pytest.approx(
        expected
    )


def test_failed_photos_and_missing_sides_are_estimated(plants, samples):
    views = pd.concat([plants.assign(side="Left"), plants.assign(side="R")], ignore_index=True).assign(
        status="ok"
    )
    views.loc[[1, 2, 122], ["count", "status"]] = 0, "failed"
    made = forecast_yield(views, samples, at_harvest=True).table.query("level == 'plant'")
    whole = forecast_yield(plants, samples, at_harvest=True).table.query("level == 'plant'")
    assert made["yield_kg"].iloc[1] == pytest.approx(whole["yield_kg"].iloc[1], rel=0.01)
    assert made["basis"].iloc[:3].tolist() == ["weighed", "counted", "estimated"]
    assert made["yield_kg"].iloc[2] == pytest.approx(whole["yield_kg"].mean(), rel=0.1)


def test_berry_sizes_count_as_far_as_the_samples_bear_them_out(plants, samples):
    sized = plants.assign(diameter_mm=np.random.default_rng(2).normal(14, 0.7, len(plants)))
    by_count = 0.005 * plants["count"].to_numpy()

    def error(table, true_kg):
        made = forecast_yield(table, samples.assign(weight_kg=true_kg[::8]), at_harvest=True)
        return np.abs(made.blocks[0].plants.kg / true_kg - 1).mean()

    by_volume = by_count * (sized["diameter_mm"].to_numpy() / 14) ** 3
    assert error(sized, by_volume) < 0.02 < 0.08 < error(plants, by_volume)
    assert error(sized, by_count) < 0.01


def test_the_whole_block_needs_its_plants(plants, samples):
    listed = totals(plants, samples, area_ha=1).iloc[0]
    assert listed["basis"] == "listed plants" and np.isnan(listed["yield_t_ha"])
    blocks = pd.DataFrame({"Block": ["NORTH"], "Vines": [1200], "Area (acres)": [1.0]})
    whole = totals(plants, samples, blocks=blocks).iloc[0]
    assert whole["yield_kg"] == pytest.approx(10 * listed["yield_kg"], rel=0.01)
    assert whole["yield_us_tons_acre"] == pytest.approx(whole["yield_lb"] / 2000)
    assert whole["yield_t_ha"] == pytest.approx(whole["yield_kg"] / 404.686, rel=1e-4)


def test_a_block_without_samples_has_no_kilograms_unless_it_is_like_another(plants, samples):
    both = pd.concat([plants, plants.assign(block="South")])
    made = forecast_yield(both, samples, at_harvest=True)
    assert made.table.query("block == 'South'")["yield_kg"].isna().all()
    assert "South: No calibration" in made.problems[0]
    like = totals(both, samples, blocks=pd.DataFrame({"block": ["south"], "like": ["north"]}))
    assert like["yield_kg"]["South"] == pytest.approx(like["yield_kg"]["North"], rel=0.005)
    assert like["high_kg"]["South"] > like["high_kg"]["North"]


def test_a_harvest_total_calibrates_the_next_season(plants):
    last = forecast_yield(plants, harvest_kg=6000, block_plants=1200, harvest_berry_weight_g=1.5)
    heavier = plants.assign(count=plants["count"] * 1.5)
    options = {"block_plants": 1200, "harvest_berry_weight_g": 1.2, "at_harvest": False}
    assert total(heavier, calibration=last.calibration, **options) == pytest.approx(6000 * 1.5 * 0.8)


@pytest.mark.parametrize(
    "change", [{"model_id": "m2"}, {"capture": "video"}, {"trellis": "split-v"}, {"sides": 2}]
)
def test_a_stored_calibration_is_refused_for_other_counts(plants, samples, change):
    stored = forecast_yield(plants, samples, at_harvest=True).calibration
    other = plants.assign(**change)
    if "sides" in change:
        other = pd.concat([plants.assign(side="e"), plants.assign(side="w")])
    with pytest.raises(InputError, match=f"calibration has {next(iter(change))}"):
        total(other, calibration=stored, trellis=change.get("trellis"))


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (lambda s: s, {"at_harvest": False}, "will still grow"),
        (lambda s: s, {"growth_factor": 2}, "not two of them"),
        (
            lambda s: s,
            {"at_harvest": False, "berry_weight_g": 1.5, "harvest_berry_weight_g": 0.5},
            "swapped",
        ),
        (lambda s: s, {"block_plants": 100}, "only 100"),
        (lambda s: s, {"trelis": "vsp"}, r"unknown key trelis \(trellis\?\)"),
        (lambda s: s[:2], {}, "at least 3"),
        (lambda s: s.assign(block="East"), {}, "block east, but the plants are in North"),
        (lambda s: s.assign(row=9), {}, "no such plant"),
        (lambda s: s.assign(weight_kg=s["weight_kg"] * 1000), {}, "weight_g"),
        (lambda s: s.assign(weight_kg=-1), {}, "line 2: the weight is negative"),
        (lambda s: pd.concat([s, s[:1].assign(weight_kg=9)]), {}, "row 1 plant 1 has two weights"),
        (lambda s: s.drop(columns="row"), {}, "Add a row column"),
    ],
)
def test_bad_input_names_its_cause(plants, samples, edit, options, message):
    with pytest.raises(InputError, match=message):
        total(plants, edit(samples), **options)


def test_plan_weigh_forecast_and_reuse(plants, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "=<b>$x_$"
    plants.assign(block=name, row=name + plants["row"].astype(str)).to_csv("plants.csv", index=False)

    def run(line):
        return CliRunner().invoke(app, f"forecast plants.csv {line}", catch_exceptions=False)

    assert run("--plan 12").exit_code == 0
    plan = pd.read_csv("results/plan/sample_plan.csv")
    plan.assign(weight_kg=plan["count"] * 0.002).to_csv("results/plan/sample_plan.csv", index=False)
    with pytest.raises(InputError, match="edited"):
        plan_samples("plants.csv", out="results/plan")

    assert (
        run(
            "--samples results/plan/sample_plan.csv --berry-weight-g 0.6 --harvest-berry-weight-g 1.5"
        ).exit_code
        == 0
    )
    assert (
        run(
            "--calibration results/forecast/calibration.json --harvest-berry-weight-g 1.5 --out again"
        ).exit_code
        == 0
    )
    for folder in ("results/forecast", "again"):
        first = pd.read_csv(f"{folder}/forecast.csv").iloc[0]
        assert first["yield_kg"] == pytest.approx(0.005 * plants["count"].sum(), rel=1e-3)
        assert first["block"] == "'" + name
    page = (tmp_path / "results/forecast/report.html").read_text()
    assert name not in page and "=&lt;b&gt;$x_$" in page and page.count("<img") == 4


def test_subtotals_are_not_plants(plants, samples):
    subtotals = plants.groupby(["block", "row"], as_index=False)["count"].sum().assign(plant="Total")
    assert total(pd.concat([plants, subtotals]), samples) == total(plants, samples)


def test_counts_without_rows_take_only_samples_that_can_be_theirs(plants, samples):
    one_pass = plants.query("row == 1").drop(columns="row")
    own = samples.query("row == 1")
    assert total(one_pass, own) == total(one_pass, own.drop(columns="row"))
    with pytest.raises(InputError, match="no such plant"):
        total(one_pass, samples)

    def as_photos(table):
        return table.assign(plant=[f"IMG_{number}" for number in table.index])

    by_name = total(as_photos(plants).drop(columns="row"), as_photos(samples))
    assert by_name == pytest.approx(total(plants, samples), rel=0.01)


def test_a_blocks_table_that_misses_its_block_is_named(plants, samples):
    blocks = pd.DataFrame({"block": ["Nort", "South"], "plants": [2400, 900]})
    assert "misspelt" in forecast_yield(plants, samples, blocks=blocks, at_harvest=True).problems[0]
    with pytest.raises(InputError, match="Add a block column"):
        total(plants.drop(columns="block"), samples, blocks=blocks)


def test_a_plan_filled_in_where_it_lies_shares_a_folder_with_its_forecast(plants, tmp_path):
    plan = plan_samples(plants, 8, out=tmp_path)
    plan.assign(weight_kg=plan["count"] / 200).to_csv(sheet := tmp_path / "sample_plan.csv", index=False)
    filled = sheet.read_bytes()
    forecast_yield(plants, sheet, at_harvest=True, out=tmp_path)
    with pytest.raises(InputError, match="has been edited"):
        plan_samples(plants, 8, out=tmp_path)
    assert sheet.read_bytes() == filled
    sheet.unlink()
    plan_samples(plants, 8, out=tmp_path)
    assert (tmp_path / "calibration.json").exists()


@pytest.mark.parametrize(
    ("setting", "message"), [({"harvest_kg": 12}, "tonnes"), ({"area_ha": 8500}, "m²")]
)
def test_tonnes_and_square_metres_do_not_pass_as_kg_and_ha(plants, samples, setting, message):
    with pytest.raises(InputError, match=message):
        total(plants, samples, block_plants=2400, **setting)


def test_a_folder_in_place_of_a_table_is_named(samples, tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        total(tmp_path, samples)


def test_the_weight_of_one_fruit_is_not_taken_for_a_plants(plants, samples):
    sheet = samples.rename(columns={"weight_kg": "Yield (kg)"}).assign(**{"Fruit weight (g)": 180})
    assert total(plants, sheet) == total(plants, samples)
    with pytest.raises(InputError, match="no column weight"):
        total(plants, sheet.drop(columns="Yield (kg)"))


def test_a_dark_photo_in_counts_csv_is_not_an_empty_plant(plants, samples):
    photos = plants.assign(note="")
    photos.loc[1, ["count", "note"]] = 0, "too dark to count; no fruit found"
    assert total(photos, samples) == total(plants.assign(count=plants["count"].drop(1)), samples)
