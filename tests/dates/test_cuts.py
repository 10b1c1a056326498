import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cropload.core.cutting import Policy
from cropload.core.errors import InputError
from cropload.core.medjool import GROUPS, group_variables
from cropload.dates import paper
from cropload.dates.cuts import Readout, cut_from_reading, fit_readout, levels_for
from cropload.dates.reading import Reading
from cropload.dates.views import Axis, Reader
from cropload.jobs.thin_tape import advise_from_tape, thin_from_tape
from cropload.synth.date_bunch import grow_bunch

EARLY = group_variables("top", "early")


def reading(start_cm, gap_cm, fruitlets=60.0):
    levels = start_cm + gap_cm * np.array(Reader.FRUITLETS)
    return Reading(Axis(np.zeros(2), 0, 1), levels, np.ones(6), fruitlets, 0.1, 80, 0.1, 5)


@settings(max_examples=25, deadline=None)
@given(st.sampled_from(GROUPS), st.integers(0, 10**6), st.integers(1, 45), st.booleans())
def test_the_cut_leaves_what_was_asked(group, seed, wanted, remove_inner):
    variables, policy = group_variables(*group), Policy(wanted, remove_inner=remove_inner)
    bunch = grow_bunch(np.random.default_rng(seed), variables)
    cut_cm = policy.cut_cm(bunch.load, variables)
    assert (cut_cm is None) == (bunch.per_outer_spikelet <= wanted)
    if cut_cm is not None:
        thinned = bunch.thinned(cut_cm + 1e-9, remove_inner)
        assert np.sum(bunch.cluster[thinned.spikelet] == 0) == wanted * np.sum(bunch.cluster == 0)
        assert len(thinned.centres) == round(policy.fruitlets_after(bunch.load, cut_cm))
        assert (2 in thinned.cluster) != remove_inner and thinned.curves[..., 1].max() <= cut_cm + 1e-6


def test_a_harvest_target_allows_for_shedding_and_for_the_inner_cluster():
    load = grow_bunch(np.random.default_rng(0), EARLY).load
    policies = [
        Policy(per_bunch=450),
        Policy(per_bunch=450, remove_inner=False),
        Policy(per_bunch=450, shedding_pct=10),
    ]
    cuts = [policy.cut_cm(load, EARLY) for policy in policies]
    left = [policy.fruitlets_after(load, cut) for policy, cut in zip(policies, cuts, strict=True)]
    assert left == pytest.approx([450 * 0.84 / 0.4, 450 * 0.84 / 0.4, 500], abs=1)
    assert cuts[1] < cuts[0]
    assert Policy(per_bunch=3000).cut_cm(load, EARLY) is None


@pytest.mark.parametrize(
    "values", [{"per_spikelet": 0}, {"per_spikelet": 9, "per_bunch": 400}, {"shedding_pct": np.nan}]
)
def test_senseless_policies_are_refused(values):
    with pytest.raises(InputError):
        Policy(**values)


@given(st.floats(0, 50), st.floats(0.3, 3), st.floats(0, 90), st.floats(1, 45))
@settings(deadline=None, max_examples=60)
def test_an_even_bunch_is_cut_by_its_gaps(start_cm, gap_cm, fruitlets, wanted):
    cut = cut_from_reading(reading(start_cm, gap_cm, fruitlets), Readout(), Policy(wanted), EARLY)
    if fruitlets > wanted + 0.01:
        assert cut.cut_cm == pytest.approx(start_cm + wanted * gap_cm, abs=0.01)
        assert 0 <= cut.low_cm < cut.cut_cm < cut.high_cm
    elif fruitlets < wanted - 0.01:
        assert cut.cut_cm is cut.low_cm is cut.high_cm is None


def test_counting_the_spikelets_narrows_a_harvest_targets_interval():
    cuts = [
        cut_from_reading(reading(25, 1), Readout(), Policy(per_bunch=450, spikelets=n), EARLY)
        for n in (None, 80)
    ]
    assert cuts[0].at_harvest == pytest.approx(450) and cuts[0].cut_cm == cuts[1].cut_cm
    assert cuts[0].low_cm < cuts[1].low_cm < cuts[1].high_cm < cuts[0].high_cm


def test_a_density_is_drawn_to_its_groups_only_if_it_could_be_of_it():
    readout = Readout(typical={"top-early": [0, 0, np.log(11), 0.03]})

    def gap_cm(read_cm, variables=EARLY):
        return (
            cut_from_reading(reading(20, read_cm), readout, Policy(), variables).cut_cm - 20 - read_cm
        ) / 11

    assert gap_cm(1.08) == pytest.approx(1, abs=0.02) and gap_cm(2) == pytest.approx(2)
    assert gap_cm(1.08, group_variables("top", "early", {"p17": 30})) == pytest.approx(1.08)


def test_a_refit_removes_a_bias_and_its_intervals_hold():
    rng = np.random.default_rng(0)
    readings = [reading(rng.uniform(5, 40), rng.uniform(0.8, 2)) for _ in range(700)]
    true_cm = 1.15 * levels_for(readings, 12, Readout()) + 3 + rng.normal(0, 2, 700)
    readout, left_out = fit_readout(readings[:200], true_cm[:200], 12)
    cuts = [cut_from_reading(r, readout, Policy(), EARLY) for r in readings[200:]]
    assert np.abs(left_out).mean() == pytest.approx(1.6, abs=0.25)
    assert (
        0.85
        < np.mean([c.low_cm < t < c.high_cm for c, t in zip(cuts, true_cm[200:], strict=True)])
        < 0.95
    )
    with pytest.raises(InputError, match="needs 10"):
        fit_readout(readings[:9], true_cm[:9], 12)


@pytest.mark.parametrize("measured", [1, 5])
def test_tape_intervals_hold_on_narrow_bunches(measured):
    held = []
    for seed in range(150):
        bunch = grow_bunch(np.random.default_rng(seed), EARLY)
        lengths = np.linalg.norm(np.diff(bunch.curves[:measured], axis=1), axis=2).sum(1)
        counts, bare = np.bincount(bunch.spikelet)[:measured], [bunch.drawn["bare_cm"]] * measured
        advice = advise_from_tape("top", "early", bare_cm=bare, spikelet_cm=lengths, fruitlets=counts)
        held.append(advice.low_cm < Policy().cut_cm(bunch.load, EARLY) < advice.high_cm)
    assert np.mean(held) >= 0.88


def test_a_tape_table_as_a_grower_keeps_it(tmp_path):
    (tmp_path / "tape.csv").write_text(
        "Spring thinning\n\nBunch;Spikelet;Bare (mm);Spikelet length (cm);Fruitlets\n"
        "=A;1;195,0;80;58\n;2;205,0;80;62\nB;1;300;50;8\nC;1;900;50;20\n"
    )
    first, sparse, wrong = thin_from_tape(
        tmp_path / "tape.csv", tmp_path / "out", whorl="top", period="early"
    )
    assert first.cut_cm == pytest.approx(32) and sparse.headline.startswith("No cut")
    assert wrong.status == "failed" and "line 7" in wrong.note
    with (tmp_path / "out" / "cuts.csv").open() as file:
        rows = [(row["bunch"], row["cut_cm"], row["advice"]) for row in csv.DictReader(file)]
    assert rows == [("'=A", "32.00", "cut"), ("B", "", "no cut"), ("C", "", "")]


def test_the_papers_box_leaves_out_the_rachis():
    pixels = np.full((200, 200, 3), 230, np.uint8)
    pixels[120:190, 95:105] = pixels[20:120, 70:130] = (150, 180, 80)
    corners = paper.smallest_box(paper.without_rachis(paper.colour_mask(pixels), EARLY, 3))
    assert paper.box_features(corners, 3) == pytest.approx([30, 18, 90], abs=0.4)


def test_the_kernels_learn_a_cut_that_the_box_does_tell():
    rng = np.random.default_rng(0)
    box = rng.uniform([70, 20, 60], [120, 40, 120], (400, 3))
    cut_cm = 10 + 0.3 * box[:, 0] + 3 * np.sin(box[:, 1] / 8) + rng.normal(0, 0.1, 400)
    trial = paper.run_trial("bunch", "made up", np.column_stack([box, rng.random(400), cut_cm]))
    assert trial.kernels_pct.mean() < 1 and trial.baseline_pct.mean() > 8
    assert trial.variance_shares.sum() == pytest.approx(1) and trial.variance_shares[0] > 0.35
    assert set(np.argsort(np.abs(trial.component_weights[0]))[-2:]) == {0, 4}
