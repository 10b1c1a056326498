import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropload import InputError
from cropload.forecast.block import Block, from_calibration, from_samples
from cropload.forecast.calibration import Setup
from cropload.forecast.counts import PlantCounts, combine_views
from cropload.forecast.plan import choose_plants
from cropload.forecast.settings import BlockSettings

ROW = np.arange(300) // 50


def vines(seed):
    random = np.random.default_rng(seed)
    kg = random.gamma(8, 0.75, len(ROW))
    return kg, 150 * kg * random.gamma(17, 1 / 17, len(ROW)), random


def block_of(count, kg, chosen, row=ROW, **settings):
    weighed = np.full(len(count), np.nan)
    weighed[chosen] = kg[chosen]
    settings = BlockSettings(**(settings or {"at_harvest": True}))
    return Block("", [], [], PlantCounts(row, count), weighed, Setup(), settings, np.empty(0))


def width(yields):
    return float(yields.high_kg[0] - yields.low_kg[0]) / yields.kg[0]


@pytest.mark.parametrize(("samples", "counted"), [(20, 300), (5, 300), (20, 40)])
def test_intervals_hold_the_truth_nine_times_in_ten(samples, counted):
    held = []
    for seed in range(250):
        kg, count, random = vines(seed)
        order = random.permutation(len(kg))
        count[order[counted:]] = np.nan
        made = from_samples(block_of(count, kg, order[:samples]))
        pairs = (made.total, kg.sum()), (made.rows, np.bincount(ROW, kg)), (made.plants, kg)
        held.append([np.mean((got.low_kg <= true) & (true <= got.high_kg)) for got, true in pairs])
    assert np.mean(held, 0) == pytest.approx([0.9] * 3, abs=0.05)


def test_ratio_is_total_weight_over_total_count():
    kg, count, _ = vines(0)
    made = from_samples(block_of(count, kg, slice(0, None, 15)), "ratio")
    assert made.total.kg[0] == pytest.approx(count.sum() * kg[::15].sum() / count[::15].sum())


def test_an_exact_line_is_recovered():
    count = np.linspace(400, 1400, 300)
    kg = 1 + 0.004 * count
    assert from_samples(block_of(count, kg, slice(0, None, 29))).plants.kg == pytest.approx(kg, rel=1e-3)


def test_gaps_bear_nothing_and_uncounted_plants_bear_the_mean():
    kg, count, _ = vines(1)
    count[1], count[2] = 0, np.nan
    plants = from_samples(block_of(count, kg, slice(0, None, 15))).plants
    assert plants.kg[1] == 0
    assert plants.kg[2] == pytest.approx(kg.mean(), rel=0.15)


@pytest.mark.parametrize("slip", [0.1, 10, 1000])
def test_a_slipped_decimal_is_left_out(slip):
    kg, count, _ = vines(2)
    typed = kg * np.where(np.arange(300) == 30, slip, 1)
    clean, made = (from_samples(block_of(count, each, slice(0, None, 15))) for each in (kg, typed))
    assert np.flatnonzero(made.slips).tolist() == [30]
    assert made.total.kg == pytest.approx(clean.total.kg, rel=0.03)


def test_one_row_of_samples_and_assumed_growth_widen_the_interval():
    kg, count, _ = vines(3)
    chosen = slice(0, 40, 2)
    spread = from_samples(block_of(count, kg, chosen, row=np.arange(300) % 7))
    assert width(from_samples(block_of(count, kg, chosen)).total) > 1.5 * width(spread.total)
    grown = from_samples(block_of(count, kg, chosen, row=np.arange(300) % 7, growth_factor=2))
    assert grown.total.kg == pytest.approx(2 * spread.total.kg)
    assert width(grown.total) > 2 * 1.645 * 0.1


def test_a_borrowed_calibration_follows_the_counts_and_the_berry_weight():
    kg, count, _ = vines(4)
    made = from_samples(block_of(count, kg, slice(0, None, 15), at_harvest=True, berry_weight_g=1.5))
    later = from_calibration(block_of(2 * count, kg, [], harvest_berry_weight_g=1.8), made.calibration)
    assert later.total.kg == pytest.approx(made.total.kg * 2 * 1.2, rel=0.005)
    with pytest.raises(InputError, match="fruit weight at harvest"):
        from_calibration(block_of(count, kg, [], growth_factor=3), made.calibration)


@given(
    st.lists(
        st.tuples(
            st.integers(0, 3), st.none() | st.integers(0, 5000), st.integers(0, 4000), st.booleans()
        ),
        min_size=1,
        max_size=30,
    )
)
def test_any_block_gives_ordered_sums_that_add_up_or_a_message(plants):
    row, count, kg, weighed = np.array(
        [*plants, (0, 900, 500, 1), (0, 700, 400, 1), (0, 800, 480, 1)], float
    ).T
    try:
        made = from_samples(
            block_of(count, kg / 100, weighed > 0, np.unique(row, return_inverse=True)[1])
        )
    except InputError as error:
        assert "at least 3" in str(error)
        return
    for level in (made.plants, made.rows, made.total):
        assert np.all((level.low_kg >= 0) & (level.low_kg <= level.kg) & (level.kg <= level.high_kg))
        assert level.kg.sum() == pytest.approx(made.total.kg[0])


def test_a_missing_side_follows_the_other_plants_and_a_glimpse_is_no_count():
    plant, side = np.r_[np.repeat(range(5), 2), 5, 6], np.r_[[0, 1] * 5, 1, 0]
    count, seen = np.r_[[300, 100] * 5, 40, 10.0], np.r_[np.ones(10), 0.8, 0.2]
    plants, sides = combine_views(np.zeros(7, int), plant, side, count, seen)
    assert sides == 2
    assert plants.count == pytest.approx([400] * 5 + [200, np.nan], nan_ok=True)


@given(st.integers(0, 1000))
def test_the_plan_covers_every_count_stratum_and_row(seed):
    count = vines(5)[1]
    chosen = choose_plants(PlantCounts(ROW, count), 12, seed=seed)
    assert sorted(count.argsort().argsort()[chosen] // 25) == list(range(12))
    assert np.bincount(ROW[chosen], minlength=6).min() >= 1
