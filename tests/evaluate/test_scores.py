import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from cropload import Detections
from cropload.core.types import FruitLabels, Labels
from cropload.evaluate.matching import match_fruit
from cropload.evaluate.scores import pool_scores, score_photo

points = st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)), max_size=14)


@given(points, points)
def test_matching_is_one_to_one_and_as_large_as_can_be(found, labelled):
    found, labelled = np.reshape(found, (-1, 2)), np.reshape(labelled, (-1, 2))
    allowed = np.linalg.norm(found[:, None] - labelled, axis=2) <= 12
    pairs = match_fruit(Detections(found), FruitLabels(labelled), 2048)
    assert len(pairs) == allowed[linear_sum_assignment(allowed, maximize=True)].sum()
    assert allowed[tuple(pairs.T)].all()
    assert len(set(pairs[:, 0])) == len(set(pairs[:, 1])) == len(pairs)


def test_a_dots_reach_scales_with_the_photo():
    found, dot = Detections([[20, 0]]), FruitLabels([[0, 0]])
    assert [len(match_fruit(found, dot, width)) for width in (2048, 4096)] == [0, 1]


def test_a_box_takes_only_a_centre_inside_it():
    box = FruitLabels([[50, 5]], box=[[0, 0, 100, 10]])
    assert match_fruit(Detections([[50, 11], [100, 10]]), box, 2048).tolist() == [[1, 0]]


def test_scores_are_pooled_and_sizes_use_well_seen_fruit():
    xy = np.array([[20.0, 20], [60, 20], [300, 300]])

    def circles(*diameters):
        return np.column_stack([xy, diameters, diameters, [0, 0, 0]])

    truth = FruitLabels(xy, ellipse=circles(20, 20, 20), visible_share=[1, 0.8, 0.5])
    found = Detections(xy, ellipse=circles(22, 19, 40), bunch=[0, 0, 2])
    labelled_bunch = np.array([[10.0, 10, 70, 30]])
    scores = pool_scores(
        [
            score_photo(found, Labels(truth, labelled_bunch), (400, 400)),
            score_photo(found[:0], Labels(truth[:1]), (400, 400)),
        ]
    )
    assert (scores.precision, scores.recall, scores.mae) == (1, 0.75, 0.5)
    assert (scores.diameter_error, scores.diameter_bias) == pytest.approx((0.075, 0.025))
    assert (scores.bunch_precision, scores.bunch_recall) == (0.5, 1)


def test_a_sliver_is_neither_hit_nor_missed_nor_makes_a_detection_false():
    truth = FruitLabels([[0, 0], [5, 0], [100, 0], [200, 0]], visible_share=[0.1, 0.9, 0.1, 0.1])
    score = score_photo(Detections([[0, 0], [100, 0]]), Labels(truth), (2048, 100))
    assert (score.pairs.tolist(), score.fruit.found, score.fruit.labelled) == ([[0, 1]], 1, 1)
