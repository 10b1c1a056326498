from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from cropload.evaluate.pixels import pool_pixels, tally_pixels


def tally(found, labelled):
    return tally_pixels(*(np.array([mark == "#" for mark in row]) for row in (found, labelled)))


def test_each_measure_on_two_small_photos():
    scores = pool_pixels([tally("###.......", ".####....."), tally("#.........", "#.........")])
    assert asdict(scores) == pytest.approx(
        {
            "photos": 2,
            "fruit_iou": 3 / 6,
            "precision": (2 / 3 + 1) / 2,
            "recall": (2 / 4 + 1) / 2,
            "f1": (4 / 7 + 1) / 2,
            "global_accuracy": 17 / 20,
            "fruit_accuracy": 3 / 5,
            "background_accuracy": 14 / 15,
            "mean_accuracy": (3 / 5 + 14 / 15) / 2,
            "mean_iou": (3 / 6 + 14 / 17) / 2,
            "weighted_iou": (5 * 3 / 6 + 15 * 14 / 17) / 20,
        }
    )


def test_finding_nothing_has_a_high_weighted_iou_and_no_precision():
    scores = pool_pixels([tally(25 * ".", "#" + 24 * ".")])
    assert (scores.fruit_iou, scores.f1, round(scores.weighted_iou, 2)) == (0, 0, 0.92)
    assert np.isnan(scores.precision)


@given(arrays(bool, (2, 12)))
def test_the_background_is_the_fruit_of_the_inverted_masks(masks):
    assert tally_pixels(*masks).background == tally_pixels(*~masks).fruit
