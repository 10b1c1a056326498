"""From what the views showed to the row: its fruit, track, posts, plants and gaps."""

import numpy as np

from cropload.core.columns import Bools, Floats, Ints
from cropload.core.footage import PositionLog
from cropload.row.bars import Bars
from cropload.row.coverage import find_gaps, seen_stretches
from cropload.row.film import Film
from cropload.row.ledger import Sightings
from cropload.row.mosaic import Strip
from cropload.row.motion import Pose
from cropload.row.placing import Evidence, Placing, place_row
from cropload.row.plants import find_misfit, plant_edges, plant_of, tally_plants
from cropload.row.posts import triangulate
from cropload.row.result import Posts, RowFruit, RowResult, Tile, Track
from cropload.row.ruler import Ruler, depth_ruler, logged_places, steady_ruler
from cropload.row.selection import best_strips, in_row, this_side
from cropload.row.settings import RowSettings

_ENOUGH_FRUIT = 30
_FRONT_FRUIT = 65  # the percentile of nearness that is the fruit's depth: its face towards the camera
_INTO_A_PLANT_M = 0.2
_FALLEN_M = 0.2


def assemble(film: Film, settings: RowSettings, log: PositionLog | None) -> RowResult:
    """Put a pass's views in order from the row's start, and everything that they showed in its place."""
    width, sign = film.size[0], _direction(film, settings, log)
    views = sorted(film.views, key=lambda view: sign * view.pose.x)
    frames = np.array([view.frame for view in views])
    ruler, pixel_m = _ruler([view.pose for view in views], sign, film.focal_px)
    bars = [Bars(sign * view.bars.x, view.bars.width, view.bars.score) for view in views]

    view_of = np.zeros(len(film.x), np.int32)
    view_of[frames] = np.arange(len(views))
    view = view_of[film.sightings["middle"]["frame"]]
    nearness = _nearness(film.sightings, np.array([v.pose.depth_m for v in views], np.float32)[view])
    offset = sign * film.sightings["middle"]["x"] / nearness
    front = float(np.percentile(nearness, _FRONT_FRUIT)) if len(nearness) >= _ENOUGH_FRUIT else 1.0
    kept = np.ones(len(view), bool)
    if settings.overlap == "strips":
        kept = best_strips(ruler.x, view, ruler.x[view] + offset)

    near = kept & _own_row(film, nearness, front, np.empty(0), settings)
    uprights = triangulate(ruler.at, bars, width)
    evidence = Evidence(film.time_s[frames], width, front, uprights, (view[near], offset[near]), pixel_m)
    placing = place_row(ruler, evidence, settings, log)
    kept &= _own_row(film, nearness, front, placing.posts.nearness, settings)
    if settings.both_sides:
        kept &= this_side(nearness, placing.posts.nearness)
    if settings.camera_height_m and placing.source:
        above_m = _above_camera(film.sightings, nearness, placing, film.size[1])
        kept &= settings.camera_height_m + above_m > _FALLEN_M

    along = placing.ruler.place(view, offset).astype(np.float32)
    order = np.flatnonzero(kept)[np.argsort(along[kept])]
    along, seen = along[order], seen_stretches(placing)
    posts = _posts(placing, frames, sign, width)
    reach_m = _reach_m(along, posts.along_m, seen[-1, 1] - max(placing.frame / 2, 1))
    edges = plant_edges(settings, reach_m) if placing.source else np.empty(0)
    fruit = _fruit(film.sightings[order], nearness[order], along, edges, placing, film.size[1])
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
        capture="video" if all(np.isnan(v.pose.depth_m) for v in views) else "video with depth",
        notes=placing.notes,
    )


def _ruler(poses: list[Pose], sign: int, focal_px: float) -> tuple[Ruler, float | None]:
    """The views' places in even pixels, and the length of such a pixel if depth frames give it."""
    x, gauge, stretch, sweep, depth_m = np.array(
        [(sign * pose.x, pose.gauge, pose.stretch, sign * pose.sweep, pose.depth_m) for pose in poses]
    ).T
    if np.isnan(depth_m).all():
        return steady_ruler(x, gauge, np.diff(stretch) != 0), None
    ruler, usual_m = depth_ruler(x, sweep, depth_m, np.diff(stretch) != 0)
    return ruler, usual_m / focal_px


def _nearness(sightings: Sightings, row_m: Floats) -> Floats:
    """By depth frames where they measured both the fruit and the row, and else by parallax."""
    by_depth = 1000 * row_m / sightings["by depth"][:, 0]
    return np.where(np.isnan(by_depth), sightings["nearness"], by_depth)


def _own_row(film: Film, nearness: Floats, front: float, posts: Floats, settings: RowSettings) -> Bools:
    depth_mm = film.sightings["by depth"][:, 0]
    limit_mm = 1000 * settings.max_depth_m if settings.max_depth_m else film.row_limit_mm
    return np.where(np.isnan(depth_mm), in_row(nearness, front, posts), depth_mm < limit_mm)


def _above_camera(sightings: Sightings, nearness: Floats, placing: Placing, height: int) -> Floats:
    above: Floats = (height / 2 - sightings["xy"][:, 1]) * np.float32(placing.ruler.unit) / nearness
    return above


def _direction(film: Film, settings: RowSettings, log: PositionLog | None) -> int:
    """1 if the row runs to the right in the pictures, and -1 if to the left."""
    x = np.array([view.pose.x for view in film.views])
    if log and log.on_row:
        covered, places = logged_places(log, film.time_s[[view.frame for view in film.views]])
        if len(covered) > 1 and np.ptp(places):
            return 1 if np.cov(x[covered], places)[0, 1] >= 0 else -1
    return 1 if (x.max() + x.min() >= 0) != settings.from_end else -1


def _reach_m(fruit_m: Floats, posts_m: Floats, filmed_m: float) -> float:
    """How far a row of unstated length goes: to its last post or fruit, or as far as was filmed."""
    last_fruit = fruit_m[-1 - len(fruit_m) // 200] if len(fruit_m) else 0
    last_sign = posts_m[-1] if len(posts_m) else filmed_m
    return float(np.maximum(last_fruit, last_sign)) - _INTO_A_PLANT_M


def _fruit(
    sightings: Sightings, nearness: Floats, along: Floats, edges: Floats, placing: Placing, height: int
) -> RowFruit:
    up = _above_camera(sightings, nearness, placing, height) + height / 2 / placing.pixels
    diameter_px, by_depth_mm = sightings["middle"]["diameter"], sightings["by depth"][:, 1]
    by_track_mm = diameter_px * np.float32(1000 * placing.ruler.unit * placing.metres) / nearness
    numbered = np.unique(sightings["bunch"][sightings["bunch"] >= 0])
    return RowFruit(
        along_m=along * placing.metres,
        height_m=up * placing.metres,
        along_px=along * placing.pixels,
        height_px=up * placing.pixels,
        frame=sightings["frame"],
        x_px=sightings["xy"][:, 0],
        y_px=sightings["xy"][:, 1],
        diameter_px=diameter_px,
        diameter_mm=np.where(np.isnan(by_depth_mm), by_track_mm, by_depth_mm),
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
