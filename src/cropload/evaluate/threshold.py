"""Choosing the score above which a detection counts as a fruit."""

from collections.abc import Sequence

from cropload.core.types import Detections, Labels
from cropload.evaluate.scores import pool_scores, score_photo

CANDIDATES = [percent / 100 for percent in range(10, 61)]
# F1 is flat around its best, while the count moves: among near equals, prefer the unbiased.
BIAS_PENALTY = 0.15


def choose_threshold(photos: Sequence[tuple[Detections, Labels, tuple[int, int]]]) -> float:
    """The best of `CANDIDATES` for photos given as detections, labels and (width, height)."""

    def merit(threshold: float) -> float:
        scores = pool_scores(
            [
                score_photo(found[found.score >= threshold], labels, size)
                for found, labels, size in photos
            ]
        )
        return scores.f1 - BIAS_PENALTY * abs(scores.count_bias)

    return max(CANDIDATES, key=merit)
