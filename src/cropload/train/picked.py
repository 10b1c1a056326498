"""Labelling picked fruit on a table by its colour.

No one threshold suits green and red fruit, in sun and shade, on wood and on cloth. So the picture is
cut at several, and each fruit takes the cut that gives it a round outline along a visible edge.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from cropload.core.columns import Bools, Floats, Ints, Pixels
from cropload.core.errors import InputError
from cropload.geometry.blobs import Blob, connected, depth, enlarge, label_image
from cropload.report.overlay import shrink
from cropload.train.mask_cleaning import clean_mask

WORKING_PX, SMALLEST_SIDE_PX = 512, 24
HUE_GAPS = (3.0, 4.5, 7.0, 11.0, 17.0)  # in spreads of the ground's own colour
LIGHT_GAPS = (0.3, 0.65, 1.0, 1.4, np.inf)  # in log brightness
ROUGHEST_OUTLINE = 0.055  # its mean distance from an ellipse, in radii
FAINTEST_EDGE = 1.5  # along three quarters of an outline, as a multiple of the picture's grain
BUSIEST_GROUND = 0.09  # the spread of its hue
# In log RGB, light moves a colour along the first of these, and sky light in a shadow along the second.
_AXES = np.array([[1, 1, 1], [-1, 0, 1], [-1, 2, -1]], np.float32) / [[3], [2**0.5], [6**0.5]]
_BLUEST_SHADOW = 0.3
_HUE_NOISE = 0.014


class _Find(NamedTuple):
    blob: Blob
    merit: float
    coloured: bool


def label_picked(pixels: Pixels) -> Ints:
    """The label image of the fruit in a photo: 0 for the ground, and 1 to N from the largest fruit.

    The ground must be of one material, and fill most of the photo's border or of its middle.

    Raises:
        InputError: with the reason, if the photo cannot be labelled. The caller adds the photo's name.
    """
    small = shrink(pixels, WORKING_PX)
    if min(small.shape[:2]) < SMALLEST_SIDE_PX:
        raise InputError("it is too small")
    inward = depth(np.ones(small.shape[:2], bool))
    fruit, refusal = [], None
    try:
        fruit = _find_fruit(small, inward <= max(inward.shape) / 100 + 0.5)
    except InputError as error:
        refusal = error
    if refusal or fruit[0].area > inward.size / 8:
        # Several fruit may lie on a plate or a sheet, which is then their ground.
        with suppress(InputError):
            served = _find_fruit(small, inward > inward.max() / 3)
            if len(served) > 1 and (refusal or sum(_holds(fruit[0], one, 0.03) for one in served) > 1):
                fruit, refusal = served, None
    if refusal:
        raise refusal
    return enlarge(label_image(fruit, inward.shape), pixels.shape[:2])


def _find_fruit(pixels: Pixels, mostly_ground: Bools) -> list[Blob]:
    hue_gap, light_gap = _gaps_from_ground(pixels, mostly_ground)
    edges = _edge_strength(pixels)
    finds = [
        _Find(blob, merit, bool(np.median(hue_gap[blob.box][blob.mask]) > HUE_GAPS[1]))
        for mask in _cuts(hue_gap, light_gap)
        for blob in clean_mask(mask)
        if (merit := _merit(blob, edges))
    ]
    fruit = _choose(finds)
    if not fruit:
        raise InputError("no round fruit stands out from the ground")
    numbers = label_image(fruit, hue_gap.shape)
    if _holds_more_fruit((hue_gap > HUE_GAPS[1]) & (numbers == 0), fruit):
        raise InputError("some fruit has no clear outline; lay the fruit apart on a plain ground")
    return fruit


def _gaps_from_ground(pixels: Pixels, mostly_ground: Bools) -> tuple[Floats, Floats]:
    """How far each pixel's hue, and its log brightness, lie from those of the ground beneath it."""
    colours = np.log(cv2.GaussianBlur(pixels, (3, 3), 0) + np.float32(12)) @ _AXES.T.astype(np.float32)
    y, x = np.meshgrid(
        *(np.linspace(-1, 1, side, dtype=np.float32) for side in colours.shape[:2]), indexing="ij"
    )
    terms = np.stack([np.ones_like(x), x, y, x * y, x * x, y * y], 2)
    step = max(max(colours.shape) // 128, 1)
    some, places = colours[::step, ::step], terms[::step, ::step]
    is_ground = mostly_ground[::step, ::step]
    apart = some - np.median(some[is_ground], 0)
    spread = np.diag((1.5 * np.median(np.abs(apart[is_ground, 1:]), 0)) ** 2)
    shading = 1.5 * np.median(np.abs(apart[is_ground, 0]))
    for _ in range(4):
        is_ground = (_hue_gap(apart, spread) < 2.5) & (np.abs(apart[..., 0]) < 2.5 * shading + 0.05)
        if is_ground.mean() < 0.05:
            raise InputError("too little of a plain ground shows around the fruit")
        # A smooth surface takes up uneven light.
        surface = np.linalg.lstsq(places[is_ground], some[is_ground], 0.01)[0]
        apart = some - places @ surface
        spread, shading = np.cov(apart[is_ground, 1:].T), apart[is_ground, 0].std()
    if np.trace(spread) > BUSIEST_GROUND**2:
        raise InputError("the ground is not of one colour")
    apart = colours - terms @ surface
    return _hue_gap(apart, spread), np.abs(apart[..., 0])


def _hue_gap(apart: Floats, spread: Floats) -> Floats:
    """The Mahalanobis distance of (..., 3) colour differences, less what a shadow would explain."""
    light, blue, green = np.moveaxis(apart, -1, 0)
    blue = blue - np.clip(blue, 0, _BLUEST_SHADOW * np.maximum(-light, 0))
    (a, b), (_, c) = np.linalg.inv(spread + _HUE_NOISE**2 * np.eye(2)).astype(np.float32)
    # Hue is less sure in the dark, and a fruit tints its own shadow.
    gap: Floats = np.sqrt(a * blue**2 + 2 * b * blue * green + c * green**2) / (
        1 + np.maximum(-light, 0) / 2
    )
    return gap


def _cuts(hue_gap: Floats, light_gap: Floats) -> Iterator[Bools]:
    for hue in HUE_GAPS:
        for light in LIGHT_GAPS:
            yield (hue_gap > hue) | (light_gap > light)


def _edge_strength(pixels: Pixels) -> Floats:
    """The slope of colour over its median. Brightness counts for little: shadows have such edges too."""
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab) * np.array([0.25, 1, 1], np.float32)
    slopes = (cv2.Sobel(lab, cv2.CV_32F, *way, scale=1 / 8) for way in ((1, 0), (0, 1)))
    strength = np.sqrt(sum((slope**2).sum(2) for slope in slopes))
    strength = np.asarray(cv2.dilate(strength, np.ones((2, 2), np.uint8)), np.float32)
    edges: Floats = strength / max(np.median(strength), 1)
    return edges


def _merit(blob: Blob, edges: Floats) -> float:
    """How much a blob looks like one fruit; 0 if it cannot be one. It may be cut by the border."""
    mask, corner = blob.mask.astype(np.uint8), blob.corner.tolist()
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=corner)[0]
    points = max(outlines, key=len)[:, 0]
    free = points[((points > 0) & (points < np.array(edges.shape[::-1]) - 1)).all(1)]
    if len(free) < max(0.5 * len(points), 12):
        return 0
    middle, axes, degrees = cv2.fitEllipse(free)
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    on_circle = (free - middle) @ np.array([[cos, -sin], [sin, cos]]) / np.maximum(np.array(axes) / 2, 1)
    roughness = np.abs(np.hypot(*on_circle.T) - 1).mean() - 0.5 / max(min(axes), 1)
    edge = edges[free[:, 1], free[:, 0]]
    if not roughness < ROUGHEST_OUTLINE or min(axes) < 0.4 * max(axes):
        return 0
    if np.quantile(edge, 0.25) < FAINTEST_EDGE:
        return 0
    return float(np.exp(np.log(edge + 1).mean() - 12 * roughness) * (min(axes) / max(axes)) ** 0.5)


def _choose(finds: list[_Find]) -> list[Blob]:
    """One blob for each fruit, the largest first."""
    best: list[_Find] = []
    for find in sorted(finds, key=lambda find: -find.merit):
        if all(
            _shared(find.blob, other.blob) < 0.25 * max(find.blob.area, other.blob.area)
            for other in best
        ):
            best.append(find)
    # What lies within a fruit is a sticker or a blemish.
    best = [find for find in best if not any(_holds(other.blob, find.blob) for other in best)]
    coloured = [find.blob for find in best if find.coloured]
    # Beside a coloured fruit, a grey disc is its shadow.
    kept = [f.blob for f in best if f.coloured or not any(_touches(f.blob, other) for other in coloured)]
    kept.sort(key=lambda blob: -blob.area)
    return [blob for blob in kept if blob.area > kept[0].area / 12]


def _shared(first: Blob, second: Blob) -> int:
    """The number of pixels that lie in both."""
    near = np.maximum(first.corner, second.corner)
    far = np.minimum(*(blob.corner + blob.mask.shape[::-1] for blob in (first, second)))
    if (far <= near).any():
        return 0
    one, other = (
        b.mask[*map(slice, (near - b.corner)[::-1], (far - b.corner)[::-1])] for b in (first, second)
    )
    return int(np.count_nonzero(one & other))


def _holds(outer: Blob, inner: Blob, least_share: float = 0) -> bool:
    return least_share * outer.area < inner.area < outer.area and _shared(outer, inner) > inner.area / 2


def _touches(first: Blob, second: Blob) -> bool:
    middles = [blob.corner + np.array(blob.mask.shape[::-1]) / 2 for blob in (first, second)]
    return bool(
        np.hypot(*(middles[0] - middles[1])) < 0.55 * (max(first.mask.shape) + max(second.mask.shape))
    )


def _holds_more_fruit(rest: Bools, fruit: list[Blob]) -> bool:
    """Whether something coloured and as stout as a fruit is left. At the border it may be the floor."""
    reach = 0.6 * np.sqrt(np.median([blob.area for blob in fruit]) / np.pi)
    is_inner = depth(np.ones_like(rest)) > reach + 2
    return any(is_inner[core.box][core.mask].all() for core in connected(depth(rest) > reach))
