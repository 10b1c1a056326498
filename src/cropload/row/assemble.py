"""From what the views showed to the row: its fruit, track, posts, plants and gaps."""

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.core.footage import PositionLog
from cropload.row.bars import Bars
from cropload.row.coverage import find_gaps, seen_stretches
from cropload.row.film import Film
from cropload.row.ledger import Sightings
from cropload.row.mosaic import Strip
from cropload.row.placing import Evidence, Placing, place_row
from cropload.row.plants import find_misfit, plant_edges, plant_of, tally_plants
from cropload.row.posts import triangulate
from cropload.row.result import Posts, RowFruit, RowResult, Tile, Track
from cropload.row.ruler import logged_places, steady_ruler
from cropload.row.selection import best_strips, in_row, this_side
from cropload.row.settings import RowSettings

_ENOUGH_FRUIT = 30
_FRONT_FRUIT = 65  # the percentile of nearness that is the fruit's depth: its face towards the camera
_INTO_A_PLANT_M = 0.2


def assemble(film: Film, settings: RowSettings, log: PositionLog | None) -> RowResult:
    """Put a pass's views in order from the row's start, and everything that they showed in its place."""
    width, sign = film.size[0], _direction(film, settings, log)
    views = sorted(film.views, key=lambda view: sign * view.pose.x)
    frames = np.array([view.frame for view in views])
    x, gauge, stretch = np.array([(sign * v.pose.x, v.pose.gauge, v.pose.stretch) for v in views]).T
    ruler = steady_ruler(x, gauge, np.diff(stretch) != 0)
    bars = [Bars(sign * view.bars.x, view.bars.width, view.bars.score) for view in views]
    uprights = triangulate(ruler.at, bars, width)

    view_of = np.zeros(len(film.x), np.int32)
    view_of[frames] = np.arange(len(views))
    middle, nearness = film.sightings["middle"], film.sightings["nearness"]
    view, offset = view_of[middle["frame"]], sign * middle["x"] / nearness
    kept = best_strips(x, view, x[view] + offset) if settings.overlap == "strips" else nearness > 0
    depth = float(np.percentile(nearness, _FRONT_FRUIT)) if len(nearness) >= _ENOUGH_FRUIT else 1.0
    own = kept & in_row(nearness, depth, np.empty(0))
    evidence = Evidence(film.time_s[frames], width, depth, uprights, (view[own], offset[own]))
    placing = place_row(ruler, evidence, settings, log)
    kept &= in_row(nearness, depth, placing.posts.nearness)
    if settings.both_sides:
        kept &= this_side(nearness, placing.posts.nearness)

    along = placing.ruler.place(view, offset).astype(np.float32)
    order = np.flatnonzero(kept)[np.argsort(along[kept])]
    along, seen = along[order], seen_stretches(placing)
    posts = _posts(placing, frames, sign, width)
    edges = (
        plant_edges(settings, _reach_m(along, posts.along_m, seen)) if placing.source else np.empty(0)
    )
    fruit = _fruit(film.sightings[order], along, edges, placing, film.size[1])
    misfit = find_misfit(along, settings) if placing.source else ""
    return RowResult(
        fruit,
        _track(film, frames, sign, placing),
        posts,
        tally_plants(edges, along, fruit.bunch, seen[:0] if misfit else seen, placing.certain),
        find_gaps(film, frames, placing, edges),
        length_m=float(np.ptp(placing.ruler.at) * placing.metres),
        px_per_m=placing.pixels / placing.metres,
        scale_source=placing.source,
        frame_size=film.size,
        rightwards=sign > 0,
        tiles=tuple(_tile(strip, sign, placing) for strip in film.strips),
        problems=placing.problems,
        misfit=misfit,
        notes=placing.notes,
    )


def _direction(film: Film, settings: RowSettings, log: PositionLog | None) -> int:
    """1 if the row runs to the right in the pictures, and -1 if to the left."""
    x = np.array([view.pose.x for view in film.views])
    if log and log.on_row:
        covered, places = logged_places(log, film.time_s[[view.frame for view in film.views]])
        if len(covered) > 1 and np.ptp(places):
            return 1 if np.cov(x[covered], places)[0, 1] >= 0 else -1
    return 1 if (x.max() + x.min() >= 0) != settings.from_end else -1


def _reach_m(fruit_m: Floats, posts_m: Floats, seen: Floats) -> float:
    """How far a row of unstated length goes: to its last post or fruit, or nearly as far as was seen."""
    last_fruit = fruit_m[-1 - len(fruit_m) // 200] if len(fruit_m) else 0
    last_sign = posts_m[-1] if len(posts_m) else seen[-1, 1] - 1
    return float(np.maximum(last_fruit, last_sign)) - _INTO_A_PLANT_M


def _fruit(
    sightings: Sightings, along: Floats, edges: Floats, placing: Placing, height: int
) -> RowFruit:
    pixel = np.float32(placing.ruler.unit) / sightings["nearness"]
    up = (height / 2 - sightings["xy"][:, 1]) * pixel + height / 2 / placing.pixels
    numbered = np.unique(sightings["bunch"][sightings["bunch"] >= 0])
    return RowFruit(
        along_m=along * placing.metres,
        height_m=up * placing.metres,
        along_px=along * placing.pixels,
        height_px=up * placing.pixels,
        frame=sightings["frame"],
        x_px=sightings["xy"][:, 0],
        y_px=sightings["xy"][:, 1],
        diameter_px=sightings["middle"]["diameter"],
        diameter_mm=sightings["middle"]["diameter"] * pixel * (1000 * placing.metres),
        score=sightings["score"],
        bunch=np.searchsorted(numbered, sightings["bunch"], "right").astype(np.int32),
        plant=plant_of(along, edges),
    )


def _track(film: Film, frames: Ints, sign: int, placing: Placing) -> Track:
    along = placing.ruler.along_track(sign * film.x)
    fault, searched = np.isnan(along).astype(int), np.zeros(len(along), int)
    fault[film.unusable], searched[frames] = 2, 1
    status = np.array(["ok", "lost", "unusable"], object)[fault]
    return Track(
        np.arange(len(along)),
        film.time_s,
        along * placing.metres,
        along * placing.pixels,
        status,
        searched,
    )


def _posts(placing: Placing, frames: Ints, sign: int, width: int) -> Posts:
    posts = placing.posts
    along = placing.ruler.place(posts.view, posts.x / posts.nearness)
    return Posts(
        along * placing.metres,
        along * placing.pixels,
        frames[posts.view],
        sign * posts.x + width / 2,
        posts.score,
    )


def _tile(strip: Strip, sign: int, placing: Placing) -> Tile:
    view = np.searchsorted(placing.ruler.x, [sign * strip.x])
    start, end = np.sort(placing.ruler.place(view, sign * np.array([strip.left, strip.right])))
    return Tile(float(start * placing.pixels), float(end * placing.pixels), strip.pixels)
