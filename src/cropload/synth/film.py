"""A camera's pass along a row. Frames are drawn only when asked for, in any order, on any thread."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from cropload.core.columns import Floats, Ints, Pixels
from cropload.core.errors import InputError
from cropload.synth.backdrop import draw_landscape, landscape_view
from cropload.synth.camera import Camera
from cropload.synth.faults import Faults
from cropload.synth.light import draw_light
from cropload.synth.options import FilmOptions
from cropload.synth.render import Rendering, render
from cropload.synth.shapes import Shapes, join
from cropload.synth.vine_row import FRUIT_HEIGHT_M, VineRow

_RUN_UP_M = 0.5
_SHUTTER_S = 1 / 1000
_OVERHANG_M = 0.35  # no shape reaches farther than this from its origin
# A steady hand: sway in x, y and z of the camera (metres) and of its aim (radians), then roll.
_SWAY = np.array([0.0, 0.012, 0.012, 0.012, 0.006, 0.0, 0.008])


@dataclass(frozen=True, eq=False)
class RowFrame:
    """One frame. `fruit_id` gives each label's row in `VineRow.fruit`, or -1 for the far row's fruit.

    `along_m` is the camera's place, and `right` is the second picture of a stereo pair.
    """

    time_s: float
    along_m: float
    photo: Rendering
    fruit_id: Ints
    right: Pixels | None


class Film:
    """The frames of one pass. The camera's path depends on time alone, not on the frame rate.

    >>> from cropload.synth.vine_row import RowOptions, grow_row
    >>> film = Film(grow_row(0, RowOptions(plants=1)), FilmOptions(fps=2, width=96, height=64))
    >>> [frame.time_s for frame in film]
    [0.0, 0.5, 1.0, 1.5, 2.0]
    """

    def __init__(self, row: VineRow, options: FilmOptions | None = None) -> None:
        self.row, self.options = row, options or FilmOptions()
        options = self.options
        self.focal_px = float(
            max(options.width, options.height) / 2 / np.tan(np.radians(options.fov_deg / 2))
        )
        self._facing = 1 if options.side == "a" else -1
        self._times_s, self._places_m = _walk(row.length_m, options)

        day = np.random.default_rng([row.seed, 2])
        self._land = replace(draw_landscape(day), tile_m=3.0, softness_px=1.2)
        light = draw_light(day, options.light, options.distance_m)
        turn = np.array([1, 1, self._facing])
        self._light = replace(
            light, sky_direction=light.sky_direction * turn, key_offset_m=light.key_offset_m * turn
        )
        walker = np.random.default_rng([row.seed, 3, row.number, options.side == "b"])
        self._sway_hz, self._sway_phase = (
            walker.uniform([0.2, 1.4], [0.7, 2.2], (7, 2)),
            walker.uniform(0, 7, (7, 2)),
        )

    @property
    def duration_s(self) -> float:
        """From the first frame to the end of the walk."""
        return float(self._times_s[-1])

    @property
    def mm_per_px(self) -> float:
        """The scale at the nearer wall of fruit."""
        return 1000 * self.options.distance_m / self.focal_px

    def __len__(self) -> int:
        return int(self.duration_s * self.options.fps) + 1

    def __getitem__(self, frame: int) -> RowFrame:
        return self.at(range(len(self))[frame] / self.options.fps)

    def __iter__(self) -> Iterator[RowFrame]:
        return map(self.__getitem__, range(len(self)))

    def along_m(self, time_s: ArrayLike) -> Floats:
        """Where along the row the camera is at each time."""
        steady_m = np.interp(np.asarray(time_s, float), self._times_s, self._places_m)
        return _surging(np.asarray(steady_m), self.row.length_m, self.options.speed_change)

    def camera_at(self, time_s: float) -> Camera:
        """The camera, or the left one of a pair."""
        options, along = self.options, float(self.along_m(time_s))
        sway = (
            options.shake
            * _SWAY
            * (np.sin(2 * np.pi * self._sway_hz * time_s + self._sway_phase) @ [1, 0.5])
        )
        target = np.array([along, -FRUIT_HEIGHT_M, -self._facing * self.row.wall_m]) + sway[:3]
        position = target - [0, 0, self._facing * options.distance_m]
        return Camera(options.width, options.height, self.focal_px).aimed(
            position, target + options.distance_m * sway[3:6], sway[6]
        )

    def in_view(self, camera: Camera) -> tuple[Shapes, Ints]:
        """The shapes that `camera` may see, and each one's fruit id or -1."""
        row, along = self.row, camera.position_m[0]

        def stretch(middle_m: float, behind_m: float) -> slice:
            depth_m = abs(camera.position_m[2]) + row.wall_m + behind_m + _OVERHANG_M
            reach_m = (
                depth_m * (camera.width / 2 / camera.focal_px + 0.03 * self.options.shake) + _OVERHANG_M
            )
            ends = np.array([middle_m - reach_m, middle_m + reach_m], np.float32)
            return slice(*np.searchsorted(row.shape_along_m, ends))

        near = stretch(along, 0)
        if not self.options.far_row:
            return row.shapes[near], row.fruit_id[near]
        # The far row is this row turned end for end, which costs nothing to grow.
        end_m = row.length_m + 0.4 * row.options.plant_spacing_m
        shapes = join(row.shapes[near], row.shapes[stretch(end_m - along, row.options.row_spacing_m)])
        far = shapes[near.stop - near.start :]
        for name in ("origin", "axis", "side"):
            far[name][:, ::2] *= -1
        far["origin"] = far["origin"] + np.array([end_m, 0, self._facing * row.options.row_spacing_m])
        far["bunch"] += int(row.plants.bunches.sum())
        return shapes, np.append(row.fruit_id[near], np.full(len(far), -1))

    def at(self, time_s: float) -> RowFrame:
        """Draw the frame at any moment."""
        camera, baseline_m = self.camera_at(time_s), self.options.baseline_m
        photo, fruit_id = self._photograph(camera, time_s, 0)
        right = None
        if baseline_m:
            beside = replace(camera, position_m=camera.position_m + baseline_m * camera.rotation[0])
            right = self._photograph(beside, time_s, 1)[0].pixels
        return RowFrame(time_s, float(camera.position_m[0]), photo, fruit_id, right)

    def _photograph(self, camera: Camera, time_s: float, eye: int) -> tuple[Rendering, Ints]:
        shapes, fruit_id = self.in_view(camera)
        moved_px = (
            1000 / self.mm_per_px * float(self.along_m(time_s + _SHUTTER_S) - self.along_m(time_s))
        )
        faults = Faults(
            contrast=0.25,
            blur_px=0.4,
            motion_px=(moved_px, 0),
            noise=1.5,
            sharpening=0.3,
            seed=2 * round(1000 * abs(time_s)) + eye,
        )
        land = landscape_view(self._land, camera.resized(1 / 3), self._light.open_air)
        backdrop = np.asarray(cv2.resize(land, (camera.width, camera.height)), np.float32)
        photo = render(shapes, camera, self._light, self.options.distance_m, backdrop, faults)
        return photo, fruit_id[photo.shape_index]


def _surging(steady_m: Floats, length_m: float, change: float) -> Floats:
    """Where a walker is whose pace swells and ebbs about every 6 m, given where a steady one is."""
    whole_m = length_m + 2 * _RUN_UP_M
    rate = 2 * np.pi * max(round(whole_m / 6), 1) / whole_m
    places: Floats = steady_m + change / rate * np.sin(rate * (steady_m + _RUN_UP_M))
    return places


def _walk(length_m: float, options: FilmOptions) -> tuple[Floats, Floats]:
    """The times and places between which a steady walker moves at an even pace."""
    heading = -1 if options.from_end else 1
    first, last = (-_RUN_UP_M, length_m + _RUN_UP_M)[::heading]
    events = [(place, seconds, 0.0) for place, seconds in options.stops]
    events += [(place, 0.0, metres) for place, metres in options.reversals]
    places, waits = [first], [0.0]
    for place, seconds, back_m in sorted(events)[::heading]:
        if not 0 <= place <= length_m:
            raise InputError(
                f"A stop or reversal at {place:g} m is outside the row, which is {length_m:g} m long."
            )
        places += [place, max(min(place - heading * back_m, length_m + _RUN_UP_M), -_RUN_UP_M)]
        waits += [0.0, seconds]
    steady = np.arange(-_RUN_UP_M, length_m + _RUN_UP_M + 0.01, 0.01)
    path = np.interp([*places, last], _surging(steady, length_m, options.speed_change), steady)
    return np.cumsum(np.abs(np.diff(path, prepend=first)) / options.speed_m_s + [*waits, 0.0]), path
