import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropload import Detections
from cropload.detect.appearance import FEATURES, Appearance, describe
from cropload.detect.radial import in_groups
from cropload.detect.symmetry import DOWNHILL_VOTE, cast_votes, find_round_places


def disc(x, y, radius, level):
    rows, columns = np.indices((64, 64)) + 0.5
    cover = (radius + 0.5 - np.hypot(columns - x, rows - y)).clip(0, 1)
    return np.dstack(3 * [120 + (level - 120) * cover]).round().astype(np.uint8)


def test_a_strong_gradient_votes_a_radius_away_on_both_sides():
    gradient = np.zeros((2, 12, 12), np.float32)
    gradient[:, 6, 5], gradient[:, 2, 2] = (1.2, 1.6), (0.1, 0.1)
    expected = np.zeros((2, 12, 12))
    expected[0, 10, 8], expected[0, 2, 2] = 1, DOWNHILL_VOTE
    np.testing.assert_array_equal(cast_votes(gradient, np.array([5.0, 50.0])), expected)


@given(
    st.integers(20, 43), st.integers(20, 43), st.sampled_from([10, 12]), st.sampled_from([30, 140, 250])
)
def test_a_disc_of_any_contrast_peaks_at_its_centre(x, y, radius, level):
    places = find_round_places(disc(x + 0.5, y + 0.5, radius, level))
    assert places.xy.tolist() == [[x + 0.5, y + 0.5]]
    assert places.diameter_px[0] == pytest.approx(2 * radius, abs=1.5)


def test_a_straight_edge_is_not_round():
    pixels = np.zeros((64, 64, 3), np.uint8)
    pixels[:, 32:] = 200
    assert len(find_round_places(pixels)) == 0


def test_a_plain_patch_has_its_colour_and_no_texture():
    pixels = np.full((40, 40, 3), (255, 0, 0), np.uint8)
    (features,) = describe(pixels, Detections([[20, 20]], ellipse=[[20, 20, 20, 20, 0]]))
    np.testing.assert_allclose(features[:6], [1, 0, 0, 53.2, 80.1, 67.2], atol=0.1)
    np.testing.assert_allclose(features[6:-3], 0, atol=0.01)


def test_mean_distances_decide_and_not_a_majority():
    examples = np.zeros((7, FEATURES + 1))
    examples[:, 0], examples[:3, -1] = [1, 1, 10, 2, 2, 2, 50], 1
    # Two of the three nearest are berries, but berries lie 4 away on average and the others 2.
    assert Appearance(examples).score(np.zeros((1, FEATURES))) == pytest.approx([2 / 6], abs=1e-3)


@pytest.mark.parametrize(
    ("xs", "kept"), [([0, 1, 2, 3, 4], 0), ([0, 1, 2, 3, 4, 39], 6), ([0, 2, 3, 4, 5, 41], 4)]
)
def test_a_berry_needs_five_others_within_eight_radii(xs, kept):
    berries = Detections([[x, 0] for x in xs], ellipse=[[x, 0, 10, 10, 0] for x in xs])
    assert len(in_groups(berries)) == kept
