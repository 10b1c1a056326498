import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropload import RowSettings
from cropload.row.plants import plant_edges, plant_of, tally_plants
from cropload.row.ruler import Ruler
from cropload.row.selection import best_strips, this_side

EVERYWHERE = np.array([-np.inf, np.inf])


@pytest.mark.parametrize(
    ("known", "edges"),
    [
        ({"plant_spacing_m": 2}, [0, 2, 4, 6]),
        ({"plant_spacing_m": 2, "plants": 2, "first_plant_m": 1.5}, [0.5, 2.5, 4.5]),
        ({"length_m": 3, "plants": 2}, [0, 1.5, 3]),
        ({"post_spacing_m": 4}, [0, 4, 8]),
        ({"plant_positions_m": (1, 2, 5)}, [0.5, 1.5, 3.5, 6.5]),
        ({}, []),
    ],
)
def test_plant_edges(known, edges):
    assert plant_edges(RowSettings(**known), reach_m=5).tolist() == edges


def test_end_plants_own_their_overhang():
    assert plant_of(np.array([-1, -0.2, 0.9, 1.1, 2.2, 3]), np.arange(3.0)).tolist() == [
        0,
        1,
        1,
        2,
        2,
        0,
    ]


@given(st.lists(st.floats(0, 10), min_size=2, max_size=12, unique=True))
def test_seen_shares_add_up_and_an_unseen_plant_has_no_count(bounds):
    seen = np.sort(bounds)[: len(bounds) // 2 * 2].reshape(-1, 2)
    plants = tally_plants(np.arange(11.0), np.empty(0), np.empty(0, int), seen, EVERYWHERE)
    assert plants.seen_share.sum() == pytest.approx(np.diff(seen).sum(), abs=1e-4)
    assert np.isnan(plants.count[plants.seen_share == 0]).all()
    assert (plants.count[plants.seen_share > 0.1] == 0).all()


@given(st.lists(st.floats(-0.4, 0.4), min_size=4, max_size=4))
def test_a_pinned_ruler_meets_every_pin_and_keeps_its_order(errors):
    x = np.arange(0, 15.5, 0.5)
    pins = np.arange(0, 31, 10)
    ruler = Ruler(x, x, 1.0, np.zeros(30, bool)).pinned(pins, x[pins] + errors, 0.001)
    assert ruler.at[pins] == pytest.approx(x[pins] + errors, abs=0.01)
    assert (np.diff(ruler.at) > 0).all()


def test_a_correction_goes_into_the_guessed_step():
    x = np.arange(5.0)
    ruler = Ruler(x, x, 1.0, np.arange(4) == 1).pinned(np.array([0, 4]), np.array([0, 7]), 0.001)
    assert ruler.at == pytest.approx([0, 1, 5, 6, 7], abs=0.01)


def test_each_strip_comes_from_the_view_with_most_fruit():
    view, along = np.array([0, 1, 1, 0, 0, 1]), np.array([1, 1, 2, 6, 7, 6])
    assert best_strips(np.array([0, 10]), view, along).tolist() == [0, 1, 1, 1, 1, 0]


@pytest.mark.parametrize("posts", [[0.8], []])
def test_only_a_divided_canopy_is_shared_between_the_sides(posts):
    rng = np.random.default_rng(0)
    divided = np.append(rng.normal(1, 0.03, 200), rng.normal(0.62, 0.02, 100))
    assert this_side(divided, np.array(posts)).tolist() == [True] * 200 + [False] * 100
    assert this_side(rng.normal(0.8, 0.03, 200), np.array(posts)).all()
