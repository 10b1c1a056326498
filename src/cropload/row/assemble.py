"""From what the views showed to the row: its direction, scale and start, its fruit, plants and gaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.core.footage import PositionLog
from cropload.row.bars import Bars
from cropload.row.ledger import FAR_ROW, Sightings
from cropload.row.mosaic import Strip
from cropload.row.motion import Pose
from cropload.row.placing import Placing, place_row
from cropload.row.plants import plant_edges, plant_of, stated_length_m, tally_plants
from cropload.row.posts import triangulate
from cropload.row.result import Gaps, Plants, Posts, RowFruit, RowResult, Tile, Track
from cropload.row.ruler import logged_places, steady_ruler
from cropload.row.selection import best_strips, this_side
from cropload.row.settings import RowSettings

_ENOUGH_FRUIT = 30
_FRONT_FRUIT = 70  # the percentile of nearness that is the fruit's depth: its face towards the camera
_SHORTEST_GAP = 0.15  # frame widths


@dataclass(frozen=True, eq=False)
class SearchedView:
    """What is kept of a view besides its fruit."""

    frame: int
    pose: Pose
    bars: Bars


@dataclass(frozen=True, eq=False)
class Film:
    """All that is kept of a pass. `time_s` and `x` (NaN if lost) are of every frame."""

    size: tuple[int, int]
    time_s: Floats
    x: Floats
    unusable: Ints
    views: Sequence[SearchedView]
    sightings: Sightings
    strips: Sequence[Strip]


def assemble(film: Film, settings: RowSettings, log: PositionLog | None) -> RowResult:
    """Put a pass's views in order from the row's start, and everything that they showed in its place."""
    width, height = film.size
    sign = _direction(film, settings, log)
    views = sorted(film.views, key=lambda view: sign * view.pose.x)
    frames, x, gauge, stretch = np.array(
        [(view.frame, sign * view.pose.x, view.pose.gauge, view.pose.stretch) for view in views]
    ).T
    frames = frames.astype(int)
    ruler = steady_ruler(x, gauge, np.diff(stretch) != 0)
    uprights = triangulate(
        ruler.at, [Bars(sign * v.bars.x, v.bars.width, v.bars.score) for v in views], width
    )

    view_of = np.zeros(len(film.x), np.int32)
    view_of[frames] = np.arange(len(views))
    fruit = film.sightings[film.sightings["nearness"] > FAR_ROW]
    view, offset = view_of[fruit["middle"]["frame"]], sign * fruit["middle"]["x"] / fruit["nearness"]
    if settings.overlap == "strips":
        kept = best_strips(x, view, x[view] + offset)
        fruit, view, offset = fruit[kept], view[kept], offset[kept]
    depth = float(np.percentile(fruit["nearness"], _FRONT_FRUIT)) if len(fruit) >= _ENOUGH_FRUIT else 1.0
    placing = place_row(
        ruler, width, depth, uprights, (view, offset), film.time_s[frames], settings, log
    )
    if settings.both_sides:
        kept = this_side(fruit["nearness"], placing.posts.nearness)
        fruit, view, offset = fruit[kept], view[kept], offset[kept]

    along = placing.ruler.place(view, offset)
    order = np.argsort(along)
    fruit, along = fruit[order], along[order]
    half = placing.ruler.unit * width / 2 / depth
    seen = _merged(placing.ruler.at - half, placing.ruler.at + half)
    posts = placing.ruler.place(placing.posts.view, placing.posts.x / placing.posts.nearness)
    edges = plant_edges(settings, _reach(along, posts, seen)) if placing.source else np.empty(0)
    bunch = _renumbered(fruit["bunch"])
    misfit = _misfit(along, settings) if placing.source else ""
    plants = tally_plants(edges, along, bunch, seen[: 0 if misfit else None], placing.certain)
    size = placing.ruler.unit / fruit["nearness"]
    up = ((height / 2 - fruit["xy"][:, 1]) * size + height / 2 * placing.ruler.unit / depth).astype(
        np.float32
    )
    track = placing.ruler.along_track(sign * film.x)
    status = np.array(["ok", "lost", "unusable"], object)[
        np.where(np.isin(np.arange(len(track)), film.unusable), 2, np.isnan(track))
    ]
    metres, pixels = placing.metres, placing.pixels
    return RowResult(
        RowFruit(
            along_m=along * metres,
            height_m=up * metres,
            along_px=along * pixels,
            height_px=up * pixels,
            frame=fruit["frame"],
            x_px=fruit["xy"][:, 0],
            y_px=fruit["xy"][:, 1],
            diameter_px=fruit["middle"]["diameter"],
            diameter_mm=fruit["middle"]["diameter"] * size * (1000 * metres),
            score=fruit["score"],
            bunch=bunch,
            plant=plant_of(along, edges),
        ),
        Track(
            np.arange(len(track)),
            film.time_s,
            track * metres,
            track * pixels,
            status,
            np.isin(np.arange(len(track)), frames),
        ),
        Posts(
            posts * metres,
            posts * pixels,
            frames[placing.posts.view],
            sign * placing.posts.x + width / 2,
            placing.posts.score,
        ),
        plants,
        _gaps(film, frames, placing, half, plants),
        length_m=float(np.ptp(placing.ruler.at) * metres),
        scale_source=placing.source,
        model_id="",
        frame_size=film.size,
        rightwards=sign > 0,
        tiles=tuple(_tile(strip, sign, x, placing) for strip in film.strips),
        problems=placing.problems,
        misfit=misfit,
        notes=placing.notes,
    )


def _direction(film: Film, settings: RowSettings, log: PositionLog | None) -> int:
    """1 if the row runs to the right in the pictures, and -1 if to the left."""
    x = np.array([view.pose.x for view in film.views])
    if log and log.on_row:
        covered, places = logged_places(log, film.time_s[[view.frame for view in film.views]])
        if len(covered) > 1:
            return 1 if np.cov(x[covered], places)[0, 1] >= 0 else -1
    return 1 if (x.max() + x.min() >= 0) != settings.from_end else -1


def _merged(starts: Floats, ends: Floats) -> Floats:
    """The (K, 2) union of stretches that come in order."""
    breaks = np.flatnonzero(starts[1:] > ends[:-1])
    return np.column_stack([starts[np.append(0, breaks + 1)], ends[np.append(breaks, -1)]])


def _reach(along: Floats, posts: Floats, seen: Floats) -> float:
    """How far plants go in a row of unstated length: to the last post or fruit, or else as far as seen."""
    last_fruit = along[-1 - len(along) // 200] if len(along) else 0
    return float(max(last_fruit - 0.2, posts[-1] - 0.2 if len(posts) else seen[-1, 1] - 1))


def _renumbered(bunch: Ints) -> Ints:
    """Number bunches from 1 in order of appearance, with 0 for none."""
    _, first, index = np.unique(np.append(-1, bunch), return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first)).astype(np.int32)[index[1:]]


def _misfit(along_m: Floats, settings: RowSettings) -> str:
    length = stated_length_m(settings)
    if not length or len(along_m) < _ENOUGH_FRUIT:
        return ""
    extent = np.ptp(np.quantile(along_m, [0.01, 0.99]))
    if extent <= 1.1 * length + 0.5:
        return ""
    return f"The fruit runs for {extent:.1f} m, but the row is {length:.1f} m long. Check its spacings."


def _gaps(film: Film, frames: Ints, placing: Placing, half: float, plants: Plants) -> Gaps:
    """Every stretch that no view covers, and every break in the track, however short."""
    at, least = placing.ruler.at, _SHORTEST_GAP * 2 * half
    first, last = (plants.start_m[0], plants.end_m[-1]) if len(plants) else (np.nan, np.nan)
    starts, ends = np.append(first, at + half), np.append(at - half, last)
    film_ends = [0, len(film.x) - 1][:: 1 if frames[0] <= frames[-1] else -1]
    bounds = np.concatenate([film_ends[:1], frames, film_ends[1:]])
    lows, highs = np.minimum(bounds[:-1], bounds[1:]), np.maximum(bounds[:-1], bounds[1:])
    faults = np.zeros((2, len(film.x) + 1))
    faults[0, 1:], faults[1, film.unusable + 1] = np.isnan(film.x), 1
    lost, unusable = np.cumsum(faults, axis=1)[:, highs + 1] > np.cumsum(faults, axis=1)[:, lows]
    listed = ends - starts > least
    listed[1:-1] |= placing.ruler.guessed | (ends > starts)[1:-1]
    for end in (0, -1):  # with no plants to say where the row ends, a fault may have hidden some of it
        if np.isnan(first) or not placing.length_known:
            spoilt = (lost[end] or unusable[end]) and np.ptp(film.time_s[[lows[end], highs[end]]]) > 0.5
            if spoilt and not listed[end]:
                listed[end], (starts, ends)[end][end] = True, np.nan
    starts, ends = (
        np.minimum(starts, ends, where=~np.isnan(ends), out=starts.copy()),
        np.maximum(starts, ends, where=~np.isnan(starts), out=ends.copy()),
    )
    reason = np.where(lost, "tracking lost", np.where(unusable, "unusable image", "not filmed"))
    metres, pixels = placing.metres, placing.pixels
    return Gaps(
        starts * metres,
        ends * metres,
        starts * pixels,
        ends * pixels,
        film.time_s[lows],
        film.time_s[highs],
        reason,
    )[listed]


def _tile(strip: Strip, sign: int, x: Floats, placing: Placing) -> Tile:
    view = np.searchsorted(x, [sign * strip.x])
    start, end = np.sort(placing.ruler.place(view, sign * np.array([strip.left, strip.right])))
    return Tile(float(start * placing.pixels), float(end * placing.pixels), strip.pixels)
