"""A Medjool bunch in 3D, after Bar-Shira et al. 2023.

Lengths are in cm. The rachis runs up the y axis, and the outer cluster's base is the origin.
"""

from dataclasses import dataclass, replace

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.core.cutting import Load
from cropload.core.medjool import PER_CLUSTER, Spread, Variables, mean
from cropload.synth.camera import unit
from cropload.synth.date_options import BarePer

SLOTS = 120  # around the rachis, in each cluster
CURVE_POINTS = 17
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


@dataclass(frozen=True, eq=False)
class DateBunch:
    """One bunch, with S spikelets and N fruitlets.

    Attributes:
        drawn: the value that each variable took.
        curves: (S, CURVE_POINTS, 3) each spikelet, from its base to its tip.
        cluster: (S,) each spikelet's cluster; 0 is the outer one.
        centres, stalks: (N, 3) each fruitlet's centre, and the direction from its spikelet to it.
        diameters: (N,) each fruitlet's width.
        spikelet: (N,) the row in `curves` that bears each fruitlet.
    """

    drawn: dict[str, float]
    curves: Floats
    cluster: Ints
    centres: Floats
    stalks: Floats
    diameters: Floats
    spikelet: Ints

    @property
    def load(self) -> Load:
        order, clusters = np.argsort(self.centres[:, 1]), np.arange(int(self.drawn["clusters"]))[:, None]
        below = np.cumsum(self.cluster[self.spikelet[order]] == clusters, axis=1, dtype=float)
        return Load(self.centres[order, 1], below, (self.cluster == clusters).sum(1, float))

    @property
    def per_outer_spikelet(self) -> float:
        """The mean number of fruitlets on an outer spikelet."""
        return float(np.mean(np.bincount(self.spikelet, minlength=len(self.cluster))[self.cluster == 0]))

    @property
    def rachis(self) -> Floats:
        """(3, 3) its foot, the outer cluster's base and its tip, as half width, height, half depth."""
        half = self.drawn["rachis_width_cm"] / 2 * np.array([1, 0, self.drawn["rachis_depth_share"]])
        heights = [-self.drawn["rachis_shown_cm"], 0, self.drawn["rachis_hidden_cm"]]
        return np.asarray(np.outer([1, 1, 0.05], half) + np.outer(heights, [0, 1, 0]))

    def thinned(self, cut_cm: float, remove_inner: bool) -> "DateBunch":
        """What is left after the cut."""
        stays = self.cluster < max(int(self.drawn["clusters"]) - remove_inner, 1)
        curves = self.curves[stays]
        for curve in curves:
            rising = np.maximum.accumulate(curve[:, 1])
            curve[rising > cut_cm] = [np.interp(cut_cm, rising, values) for values in curve.T]
        kept = stays[self.spikelet] & (self.centres[:, 1] <= cut_cm)
        fruitlets = {
            name: getattr(self, name)[kept] for name in ("centres", "stalks", "diameters", "spikelet")
        }
        return replace(self, curves=curves, cluster=self.cluster[stays], **fruitlets)


def draw(rng: np.random.Generator, spread: Spread, count: int = 1) -> Floats:
    """`count` values of a constant, uniform or triangular variable."""
    if len(spread) == 3 and spread[0] < spread[2]:
        return rng.triangular(spread[0], spread[1], spread[2], count)
    return rng.uniform(spread[0], spread[-1], count)


def grow_bunch(rng: np.random.Generator, variables: Variables, bare_per: BarePer = "bunch") -> DateBunch:
    """Draw a bunch. Its bare length is drawn once, for each spikelet, or is `fixed` at its mean."""
    drawn = {
        name: float(draw(rng, spread)[0])
        for name, spread in variables.items()
        if name not in PER_CLUSTER
    }
    chances = drawn["spikelets"] * np.array(variables["cluster_shares"])[:, None] / SLOTS
    taken = rng.random((len(chances), SLOTS)) < chances
    taken[0, 0] |= not taken[0].any()  # the cut is measured on the outer cluster
    cluster, slot = np.nonzero(taken)
    curves = _spikelets(rng, drawn, variables, cluster, 2 * np.pi * slot / SLOTS)

    bare_cm = {
        "bunch": np.full(len(curves), drawn["bare_cm"]),
        "spikelet": draw(rng, variables["bare_cm"], len(curves)),
        "fixed": np.full(len(curves), mean(variables["bare_cm"])),
    }[bare_per]
    drawn["bare_cm"] = float(bare_cm[cluster == 0].mean())
    along_cm = _arc_lengths(curves)
    bearing_cm = np.maximum(along_cm[:, -1] - bare_cm, 0)
    if "flowers_per_cm" not in drawn:
        wanted = drawn["fruitlets"] / max(bearing_cm[cluster == 0].mean(), 10)
        drawn["flowers_per_cm"] = wanted / max(1 - drawn["shed_pct"] / 100, 0.05)
    return DateBunch(drawn, curves, cluster, *_fruitlets(rng, drawn, curves, along_cm, bearing_cm))


def bezier(controls: Floats, t: Floats) -> Floats:
    """The (..., T, 3) points of cubic curves with (..., 4, 3) control points."""
    weights = np.stack([(1 - t) ** 3, 3 * (1 - t) ** 2 * t, 3 * (1 - t) * t**2, t**3], 1)
    return np.asarray(weights @ controls)


def across(axes: Floats, turns: Floats) -> Floats:
    """Unit vectors square to (..., 3) axes, at (..., 1) angles around them."""
    aside = unit(np.cross(axes, [0.0, 0.0, 1.0]))
    return np.asarray(np.cos(turns) * aside + np.sin(turns) * np.cross(unit(axes), aside))


def _arc_lengths(curves: Floats) -> Floats:
    steps = np.linalg.norm(np.diff(curves, axis=1, prepend=curves[:, :1]), axis=2)
    return np.asarray(steps.cumsum(1))


def _spikelets(
    rng: np.random.Generator, drawn: dict[str, float], variables: Variables, cluster: Ints, angle: Floats
) -> Floats:
    lift = np.array(variables["cluster_heights"])[cluster, None]
    reach = drawn["reach_cm"] * np.array(variables["cluster_reach"])[cluster, None]
    on_rachis = (1 - lift) * drawn["rachis_width_cm"] / 2 * np.array([1, drawn["rachis_depth_share"]])
    base, tip = lift * drawn["rachis_hidden_cm"], drawn["spikelet_cm"] * (1 - drawn["bending"])

    controls = np.empty((len(cluster), 4, 3))
    controls[..., 1] = base + (tip - base) * np.array([0, 1 / 3, 3 / 4, 1])
    controls[:, :2, ::2] = on_rachis[:, None]
    controls[:, 2:, ::2] = (reach * np.array([2 / 3 * drawn["arc"], 1]))[..., None]
    controls[..., ::2] *= np.stack([np.cos(angle), np.sin(angle)], 1)[:, None]

    # Late bunches reach farther out than their spikelets are long, so the curves stop at that length.
    t = np.linspace(0, 1, CURVE_POINTS)
    end = np.interp(drawn["spikelet_cm"], _arc_lengths(bezier(controls[:1], t))[0], t)

    most = np.where(rng.random((len(cluster), 1, 1)) < 0.7, 0.1, 0.6) * drawn["disorder"]
    shape = (len(cluster), 3, 3)
    from_foot = controls[:, 1:] + np.array([0, drawn["rachis_shown_cm"], 0])
    controls[:, 1:] += from_foot * most * rng.random(shape) * (rng.random(shape) < 0.5)
    return bezier(controls, end * t)


def _fruitlets(
    rng: np.random.Generator,
    drawn: dict[str, float],
    curves: Floats,
    along_cm: Floats,
    bearing_cm: Floats,
) -> tuple[Floats, Floats, Floats, Ints]:
    # Points strewn evenly at random have exponential gaps.
    flowers = rng.poisson(drawn["flowers_per_cm"] * bearing_cm)
    spikelet = np.repeat(np.arange(len(curves)), flowers)
    # One number for spikelet and distance, so that one sort and one look-up serve all spikelets.
    joined = along_cm + (along_cm.max() + 1) * np.arange(len(curves))[:, None]
    places = np.sort(joined[spikelet, -1] - bearing_cm[spikelet] * rng.random(len(spikelet)))
    stays = np.flatnonzero(rng.random(len(places)) >= drawn["shed_pct"] / 100)
    index = np.interp(places[stays], joined.ravel(), np.arange(joined.size))
    spikelet, points = spikelet[stays], curves.reshape(-1, 3)
    piece = np.minimum(index.astype(int), (spikelet + 1) * CURVE_POINTS - 2)
    step = points[piece + 1] - points[piece]

    stalks = across(step, _GOLDEN_ANGLE * stays[:, None])
    diameters = drawn["fruitlet_cm"] * rng.normal(1, 0.05, len(stays))
    out_cm = 0.45 * drawn["fruitlet_aspect"] * diameters + 0.05 * drawn["spikelet_radius_mm"]
    centres = points[piece] + (index - piece)[:, None] * step + out_cm[:, None] * stalks
    return centres, stalks, diameters, spikelet
