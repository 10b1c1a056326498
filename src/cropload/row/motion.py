"""How far the camera has moved, in pixels at the depth of the row that it faces.

A point's *nearness* is its shift between two frames over the row's own: 1 in the row, about 0.3 in the
next one, 0 on the horizon. Corners keep their nearness from one step to the next, so they tell which
layer is the row, and stand in for it across a gap in the canopy.
"""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from cropload.core.columns import Floats
from cropload.row.features import Features, Matches, match_features
from cropload.row.fitting import robust_fit, weighted_median

_KEY_STEP = 0.07  # frame widths; a shorter shift says more about shake than about depth
_LONGEST_STEP = 0.6  # frame widths
_LONGEST_TURN = 0.15  # frame widths; only a turn moves one layer against the others
_MIN_MATCHES = 12
_MIN_LAYER = 4  # corners
_SAME_LAYER = 1.5  # the ratio of nearness within which a layer is still the row
_USUAL_KEPT = 0.8  # of the row's usual nearness, from one step to the next
_FIRM_EVIDENCE = 5  # corners in the row
_FIRM_TRUST = 6  # steps, as are the next two
_MEMORY_STEPS = 60
_NEARER_WEIGHT = 8
_SPEED_MEMORY_S = 0.4
_KEYS_KEPT = 40
_LEAP = 0.36  # frame widths
_BAND = 0.06  # frame widths
_NOISE = 0.003  # frame widths


@dataclass(frozen=True)
class Pose:
    """Where the middle of a frame falls on the row.

    Attributes:
        x: pixels to the right of where the first frame's fell.
        y: pixels below it.
        roll: radians by which the picture has turned clockwise.
        gauge: the logarithm of a pixel's length on the row, less the first frame's. It follows the
            canopy's distance well from step to step, but drifts.
        stretch: goes up by one each time the track is lost, and `x` is carried over the gap by guess.
        depth_m: how far away the row is, once depth frames have shown it.
        sweep: the sum of each step of `x` times its `depth_m`: the travel times the focal length.
    """

    x: float = 0.0
    y: float = 0.0
    roll: float = 0.0
    gauge: float = 0.0
    stretch: int = 0
    depth_m: float = math.nan
    sweep: float = 0.0


@dataclass(frozen=True, eq=False)
class _Key:
    """A frame that others are measured against, with each corner's nearness, or NaN."""

    features: Features
    nearness: Floats
    pose: Pose
    time_s: float


class Tracker:
    """Follows the camera through frames of `width` pixels. `speed` is in pixels a second."""

    def __init__(self, width: int) -> None:
        self.speed = 0.0
        self._width = width
        self._keys: deque[_Key] = deque(maxlen=_KEYS_KEPT)
        self._stray: _Key | None = None
        self._last = Pose(), 0.0
        self._trust = 0  # for how many steps the row has been the nearest layer
        self._usual = 1.0  # the nearness at which it has lately lain

    def locate(self, features: Features, time_s: float) -> Pose | None:
        """The pose of the next frame, or None if it shares too little with those before it."""
        if len(features.corners) < 2 * _MIN_MATCHES:
            return None
        fresh = _Key(features, np.full(len(features.corners), np.nan), Pose(), time_s)
        if not self._keys:
            self._keys.append(fresh)
            self._last = fresh.pose, time_s
            return fresh.pose
        # After a long break the background may still match, but only the row itself gives the place.
        after_break = abs(self.speed) * (time_s - self._last[1]) > _LONGEST_STEP * self._width
        # Older keys find the place again when a new clip begins a few steps back.
        for key in list(self._keys)[::-4]:
            matches, roll = self._compare(key, fresh)
            in_row = np.count_nonzero(key.nearness[matches.first] > 1 / _SAME_LAYER)
            enough = len(matches) >= _MIN_MATCHES * (1 if key is self._keys[-1] else 3)
            if enough and (in_row >= _FIRM_EVIDENCE or not after_break):
                return self._step(key, fresh, matches, roll)
        return self._start_stretch(fresh)

    def _compare(self, key: _Key, fresh: _Key) -> tuple[Matches, float]:
        """The matches that one motion of the camera explains, with its roll taken out; and that roll."""
        matches = match_features(key.features, fresh.features)
        matches = matches[np.abs(matches.shift[:, 0]) < _LONGEST_STEP * self._width]
        if len(matches) < _MIN_MATCHES:
            return matches, 0.0
        (x, y), (dx, dy) = matches.xy.T / self._width, matches.shift.T / self._width
        terms = np.column_stack([np.ones_like(x), x, y, dx - np.median(dx), y * dx])
        fit = robust_fit(terms, dy, _NOISE, np.array([1, 0.02, 0.02, 0.1, 0.1]))
        level = replace(matches, shift=np.column_stack([dx + fit[1] * y, dy - fit[1] * x]) * self._width)
        against = dx * np.sign(np.median(dx)) < -_LONGEST_TURN
        return level[(np.abs(dy - terms @ fit) < 4 * _NOISE) & ~against], float(fit[1])

    def _start_stretch(self, fresh: _Key) -> Pose | None:
        """Go on from a guessed place, once the lost frames show travel among themselves."""
        stray = self._stray or fresh
        matches, roll = self._compare(stray, fresh)
        if stray is fresh or len(matches) < _MIN_MATCHES:
            self._stray = fresh
            return None
        shift = _near_layer(matches, self._width)
        if abs(shift) < _KEY_STEP * self._width:
            return None
        pose, time_s = self._last
        # Frames less than the longest step apart would have matched.
        jump = max(abs(self.speed) * (stray.time_s - time_s), _LONGEST_STEP * self._width)
        pose = replace(pose, x=pose.x - math.copysign(jump, shift), stretch=pose.stretch + 1)
        self._last = pose, stray.time_s
        self._keys.clear()
        self._keys.append(replace(stray, pose=pose))
        return self._step(self._keys[-1], fresh, matches, roll)

    def _step(self, key: _Key, fresh: _Key, matches: Matches, roll: float) -> Pose:
        shifts, nearness = matches.shift[:, 0], key.nearness[matches.first]
        last, last_s = self._last
        elapsed = fresh.time_s - last_s
        nearest, expected = _near_layer(matches, self._width), key.pose.x - last.x - self.speed * elapsed
        shift, evidence = _carried_shift(shifts, nearness, expected, nearest)
        rise, zoom = self._rise_and_zoom(matches, shift)
        gauge, arrears = -zoom, 0.0
        # Until the row is known, a short shift may be the far row's, and the near one's already long.
        is_step = abs(shift) >= _KEY_STEP * self._width * (1 if self._trust >= _FIRM_TRUST else 0.35)
        if is_step:
            layer = self._row_layer(shifts / shift, nearest / shift)
            shift, nearness = shift * layer, shifts / (shift * layer)
            same_layer = 1 / _SAME_LAYER < layer < _SAME_LAYER
            gauge = (gauge - math.log(layer)) * evidence / (evidence + _FIRM_EVIDENCE) * same_layer
            self.speed *= 1 if same_layer else layer
            if layer > _SAME_LAYER and abs(key.pose.x) < self._width:
                # The film began on the headland, where only far things showed how far the camera went.
                most = _LONGEST_STEP * self._width
                arrears = min(max(key.pose.x * (layer - 1), -most), most)
        at = key.pose
        pose = Pose(at.x + arrears - shift, at.y - rise, at.roll + roll, at.gauge + gauge, at.stretch)
        depth_m = (
            _row_depth_m(shifts, fresh.features.depth_m[matches.second], shift) if is_step else None
        )
        depth_m = depth_m or at.depth_m
        pose = replace(pose, depth_m=depth_m, sweep=at.sweep - shift * float(np.nan_to_num(depth_m)))
        # Wind and changing light wear a key out, even while the camera stands.
        if is_step or len(matches) < 0.08 * len(key.nearness) or key is not self._keys[-1]:
            fresh.nearness[matches.second] = nearness
            self._keys.append(replace(fresh, pose=pose))
        if elapsed > 0:
            weight = 1 - math.exp(-elapsed / _SPEED_MEMORY_S) if self.speed else 1
            self.speed += weight * ((pose.x - arrears - last.x) / elapsed - self.speed)
        self._last, self._stray = (pose, fresh.time_s), None
        return pose

    def _rise_and_zoom(self, matches: Matches, shift: float) -> tuple[float, float]:
        """How far down the row's picture moved, in pixels, and by what share it grew."""
        in_row = np.abs(matches.shift[:, 0] - shift) < 0.3 * abs(shift) + _NOISE * self._width
        if in_row.sum() < _MIN_MATCHES:
            return float(np.median(matches.shift[:, 1])), 0.0
        y, dy = matches.xy[in_row, 1] / self._width, matches.shift[in_row, 1] / self._width
        rise, zoom = robust_fit(np.column_stack([np.ones_like(y), y]), dy, _NOISE, np.array([1, 0.02]))
        return float(rise * self._width), float(zoom)

    def _row_layer(self, nearness: Floats, nearest: float) -> float:
        """Where the row now lies among this step's corners, whose `nearness` is carried from the last.

        Another layer has to persist before it is taken for the row: a farther one, seen through a gap,
        for as long as the row was followed; a nearer one, which may be a stray shoot, less long.
        """
        if 1 / _SAME_LAYER < nearest / self._usual < _SAME_LAYER:
            self._trust = min(self._trust + 1, _MEMORY_STEPS)
        else:
            self._trust -= _NEARER_WEIGHT if nearest > self._usual else 1
        if self._trust <= 0 and nearest > 0.1:
            self._trust, self._usual = _FIRM_TRUST - 1 if nearest > _SAME_LAYER else 0, nearest
        layer = _layer_at(nearness, self._usual, _MIN_LAYER)
        if layer is None or layer * _SAME_LAYER < self._usual:  # the row does not show
            layer = 1.0
        self._usual = (self._usual / layer) ** _USUAL_KEPT
        return layer


def _row_depth_m(shifts: Floats, depths_m: Floats, shift: float) -> float | None:
    """The depth that moves by `shift`, from corners' shifts and depths (or NaN), if enough are near."""
    near = np.isfinite(depths_m) & (shifts / shift > 0.5)
    return float(np.median((shifts * depths_m)[near]) / shift) if near.sum() > _MIN_LAYER else None


def _near_layer(matches: Matches, width: int) -> float:
    """The shift of the nearest sizeable layer, though farther ones may have many more corners."""
    shifts, y = matches.shift[:, 0], matches.xy[:, 1]
    size = np.abs(shifts) + 1e-9
    layer = (3 * np.log(size.max() / size)).astype(int)
    band = ((y - y.min()) / (_BAND * width)).astype(int)
    bands = np.zeros((layer.max() + 1, band.max() + 1), bool)
    bands[layer, band] = True
    # A canopy is tall. False matches lie along a wire or a skyline, which looks the same all the way.
    sizeable = (bands.sum(axis=1) >= 3) & (np.bincount(layer) > _MIN_LAYER)
    corners = np.bincount(layer)[layer]
    # A few corners that leap are a pattern that repeats.
    leaping = (size > _LEAP * width) & (corners < len(size) / 4)
    weights = size**2 / np.sqrt(corners) * (sizeable[layer] & ~leaping) + 1e-9
    return _layer_at(shifts, weighted_median(shifts, weights), 0) or 0.0


def _layer_at(shifts: Floats, guess: float, least: float) -> float | None:
    """The middle of the layer of shifts around `guess`, if it holds more than `least` corners."""
    for _ in range(3):
        weights = np.maximum(1 - ((shifts - guess) / (0.4 * abs(guess) + 1e-9)) ** 2, 0)
        if weights.sum() <= least:
            return None
        weights *= shifts**2 + 1e-9  # far things show more corners to the metre
        guess = float(shifts @ weights / weights.sum())
    return guess


def _carried_shift(
    shifts: Floats, nearness: Floats, expected: float, nearest: float
) -> tuple[float, float]:
    """The row's shift, from N corners' shifts and nearness (or NaN), and how many corners that is worth.

    Without enough corners of known nearness it is the near layer's, unless that is much slower than
    `expected`, and so lies behind the row.
    """
    known = (nearness > 0.1) & (nearness < 2)
    shift, evidence = expected, 0.0
    if known.sum() >= 4:
        moved, near = shifts[known], nearness[known]
        shift = weighted_median(moved / near, np.minimum(near, 1) ** 2)
        misses = np.abs(moved - shift * near)
        agree = misses <= max(0.15 * abs(shift), float(misses.min()))
        moved, near = moved[agree], near[agree]
        shift, evidence = float(moved @ near / (near @ near)), float((near > 1 / _SAME_LAYER).sum())
    if evidence < _FIRM_EVIDENCE:
        shift = (shift + 2 * expected) / 3  # far corners alone make much of every turn of the camera
        if abs(nearest) > 0.6 * abs(shift) or (known.sum() < 4 and len(shifts) > 100):
            return nearest, 0.0
    return shift, evidence
