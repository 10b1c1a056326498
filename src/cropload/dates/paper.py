"""The estimator of Bar-Shira et al. 2023: the bunch's smallest box, and 27 Gaussian kernels over it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import cv2
import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import f_oneway, ttest_rel

from cropload.core.columns import Bools, Floats, Pixels
from cropload.core.errors import InputError
from cropload.core.medjool import Variables

FEATURES = ("length_cm", "width_cm", "angle_deg", "fruitlets", "cut_cm")
_GRID = np.array(list(product((0.0, 0.5, 1.0), repeat=3)))
_LEAST_CONTRAST = 20  # of 255
_RIDGE = 1e-3


def colour_mask(pixels: Pixels) -> Bools:
    """What differs in colour from the plain ground at the picture's sides."""
    ground = np.median(pixels[:, [0, -1]].reshape(-1, 3), 0)
    least, most = ((ground + side * _LEAST_CONTRAST).tolist() for side in (-1, 1))
    return np.asarray(cv2.inRange(pixels, tuple(least), tuple(most)) == 0)


def without_rachis(mask: Bools, variables: Variables, mm_per_px: float) -> Bools:
    """Clear the rows from the bottom up, until the mask is wider than any rachis of the group."""
    widest_cm = max(variables["rachis_width_cm"]) * np.hypot(1, max(variables["rachis_depth_share"]))
    limit_px = 10 * widest_cm / np.cos(np.radians(min(max(variables["lean_deg"]), 75))) / mm_per_px
    widths = mask.any(1) * (mask.shape[1] - mask.argmax(1) - mask[:, ::-1].argmax(1))
    if widths.max() <= limit_px:
        raise InputError("The picture shows nothing wider than a rachis.")
    return np.asarray(mask & (np.arange(len(mask)) <= np.flatnonzero(widths > limit_px)[-1])[:, None])


def smallest_box(mask: Bools) -> Floats:
    """The (4, 2) corners of the oriented box of least area around the mask."""
    outlines = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return np.asarray(cv2.boxPoints(cv2.minAreaRect(np.vstack(outlines))) + 0.5, float)


def box_features(corners: Floats, mm_per_px: float) -> Floats:
    """The box's length and width in cm, and the angle of its length from the x axis, from 0 to 180°.

    >>> box_features(np.array([[0, 0], [10, 0], [10, 40], [0, 40]]), 5).tolist()
    [20.0, 5.0, 90.0]
    """
    short, long = sorted(np.diff(corners[:3], axis=0), key=lambda side: np.hypot(*side))
    sides_cm = np.linalg.norm([long, short], axis=1) * mm_per_px / 10
    return np.append(sides_cm, np.degrees(np.arctan2(-long[1], long[0])) % 180)


def principal_components(features: Floats) -> tuple[Floats, Floats]:
    """Of standardised (N, F) features: each component's share of variance, and its (F, F) weights."""
    variances, vectors = np.linalg.eigh(np.corrcoef(features.T))
    weights = vectors.T[::-1]
    signs = np.sign(weights[np.arange(len(weights)), np.abs(weights).argmax(1)])
    return variances[::-1] / variances.sum(), weights * signs[:, None]


@dataclass(frozen=True, eq=False)
class Kernels:
    """27 normalised Gaussians, on a grid from `least` to `least + span` in each of three features."""

    least: Floats
    span: Floats
    widths: Floats
    weights: Floats

    def __call__(self, features: Floats) -> Floats:
        return _activations((features - self.least) / self.span, self.widths) @ self.weights


def _activations(scaled: Floats, widths: Floats) -> Floats:
    return np.asarray(softmax(-0.5 * np.square((scaled[:, None] - _GRID) / widths).sum(2), axis=1))


def fit_kernels(features: Floats, cuts_cm: Floats) -> Kernels:
    """The weights and widths with the least squared error on (N, 3) features."""
    least, span, mean_cm = features.min(0), np.ptp(features, axis=0) + 1e-9, cuts_cm.mean()

    def fitted(log_widths: Floats) -> Kernels:
        active = _activations((features - least) / span, np.exp(log_widths))
        # The ridge keeps a kernel with no bunch near it at the mean.
        gram = active.T @ active + _RIDGE * np.eye(len(_GRID))
        weights = mean_cm + np.linalg.solve(gram, active.T @ (cuts_cm - mean_cm))
        return Kernels(least, span, np.exp(log_widths), weights)

    def squared_error(log_widths: Floats) -> float:
        return float(np.mean(np.square(fitted(log_widths)(features) - cuts_cm)))

    return fitted(minimize(squared_error, np.full(3, -1.2), bounds=[(-2, 1)] * 3).x)


def scaled_error_pct(true: Floats, estimated: Floats | float) -> Floats:
    """The paper's scaled absolute error."""
    return np.asarray(100 * np.abs(true - estimated) / true)


@dataclass(frozen=True, eq=False)
class Trial:
    """One group's principal components, and the test bunches' errors by the kernels and by the mean."""

    bare_per: str
    group: str
    variance_shares: Floats
    component_weights: Floats
    kernels_pct: Floats
    baseline_pct: Floats

    def summary(self) -> dict[str, Any]:
        """`paired_p` tests whether the two differ."""
        return {
            "bare_per": self.bare_per,
            "group": self.group,
            "tested": len(self.kernels_pct),
            "kernels_pct": float(self.kernels_pct.mean()),
            "kernels_sd_pct": float(self.kernels_pct.std(ddof=1)),
            "baseline_pct": float(self.baseline_pct.mean()),
            "baseline_sd_pct": float(self.baseline_pct.std(ddof=1)),
            "paired_p": float(ttest_rel(self.kernels_pct, self.baseline_pct).pvalue),
        }


def run_trial(bare_per: str, group: str, features: Floats) -> Trial:
    """Fit on four fifths of (N, 5) `FEATURES`, and test on the rest. Uncut bunches are left out."""
    features = features[np.isfinite(features[:, -1])]
    fit, test = np.split(features, [4 * len(features) // 5])
    estimates = fit_kernels(fit[:, :3], fit[:, -1])(test[:, :3]), float(fit[:, -1].mean())
    errors = [scaled_error_pct(test[:, -1], estimate) for estimate in estimates]
    return Trial(bare_per, group, *principal_components(features), *errors)


def compare_groups(trials: Sequence[Trial]) -> dict[str, tuple[float, float]]:
    """For each way to draw the bare length, the F and p of the kernels' errors by group."""
    tests = {
        way: f_oneway(*(trial.kernels_pct for trial in trials if trial.bare_per == way))
        for way in dict.fromkeys(trial.bare_per for trial in trials)
    }
    return {way: (float(test.statistic), float(test.pvalue)) for way, test in tests.items()}
