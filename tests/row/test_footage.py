"""Film with true parallax: rendered, and real."""

import numpy as np
import pytest

from cropload import Detections, RowCounter, RowSettings, measure_row, read_photo
from cropload.core.footage import Shot
from cropload.io.frames import frame_files
from cropload.row.bars import find_bars
from cropload.row.stereo import stereo_positions
from cropload.synth.film import Film
from cropload.synth.options import FilmOptions, RowOptions
from cropload.synth.vine_row import grow_row


def no_fruit(frame):
    return Detections([])


@pytest.fixture(scope="module")
def split_v():
    row = grow_row(
        7,
        RowOptions(
            plants=2, plants_per_post=2, trellis="split-v", bunches=10, berry_mm=24, leafiness=0.2
        ),
    )
    film = Film(row, FilmOptions(fps=6, width=480, height=270, baseline_m=0.12))
    return film, list(film)


@pytest.mark.parametrize("both_sides", [False, True])
def test_a_rendered_split_v(split_v, both_sides):
    film, frames = split_v
    shown = [frame.photo.labels.fruit.visible_share > 0.5 for frame in frames]

    def detector(frame):
        labels = frames[int(frame.name)].photo.labels.fruit[shown[int(frame.name)]]
        return Detections(labels.xy, ellipse=labels.ellipse, bunch=labels.bunch)

    counter = RowCounter(
        detector, RowSettings(post_spacing_m=2.4, plant_spacing_m=1.2, both_sides=both_sides)
    )
    for frame in frames:
        counter.push(frame.photo.pixels, frame.time_s)
    result = counter.finish()
    fruit = result.fruit
    ids = np.array(
        [
            frames[n].fruit_id[np.hypot(*(frames[n].photo.labels.fruit.xy - (x, y)).T).argmin()]
            for n, x, y in zip(fruit.frame, fruit.x_px, fruit.y_px, strict=True)
        ]
    )
    truth = film.row.fruit[ids[ids >= 0]]
    assert np.mean(ids < 0) < 0.02
    assert len(np.unique(ids)) > 0.9 * len(ids)
    assert np.mean(fruit.plant[ids >= 0] == truth.plant) > 0.97
    assert (np.mean(truth.across_m > 0) < 0.1) == both_sides
    assert result.plants.bunches.sum() == pytest.approx(len(np.unique(truth.bunch)), rel=0.35)


def test_a_stereo_pair_measures_the_walk(split_v):
    film, frames = split_v
    pairs = ((Shot(f.time_s, f.photo.pixels.view), Shot(f.time_s, f.right.view)) for f in frames)
    log = stereo_positions(pairs, 0.12, film.focal_px)
    walked = np.linalg.norm(log.position_m[-1] - log.position_m[0])
    assert walked == pytest.approx(frames[-1].along_m - frames[0].along_m, rel=0.02)


def test_row_day_has_seven_posts_and_one_length_in_both_directions(real_data):
    forwards = measure_row(real_data / "row-day", model=no_fruit)
    counter = RowCounter(no_fruit, RowSettings(from_end=True))
    for number, photo in enumerate(frame_files(real_data / "row-day")[::-1]):
        counter.push(read_photo(photo.path).pixels, number / 5)
    backwards = counter.finish()
    posts = [48, 67, 86, 107, 127, 142, 158]
    assert forwards.posts.frame + 47 == pytest.approx(posts, abs=2)
    assert 158 - backwards.posts.frame == pytest.approx(posts, abs=2)
    assert np.diff(forwards.track.along_px).min() > 90  # the far row moves at most 70
    assert np.ptp(backwards.track.along_px) == pytest.approx(np.ptp(forwards.track.along_px), rel=0.03)


def test_row_night_is_tracked_from_end_to_end(real_data):
    result = measure_row(real_data / "row-night", model=no_fruit)
    assert set(result.track.status) == {"ok"}
    assert np.median(np.diff(result.track.along_px)) == pytest.approx(130, rel=0.15)
    assert not len(result.posts)  # its trunks are none


def test_the_clearest_bar_lies_on_the_masked_post(real_data):
    for name in ("74", "75", "219", "220"):
        bars = find_bars(read_photo(real_data / "posts" / f"{name}.jpg").pixels, 640)
        mask = read_photo(real_data / "posts" / f"{name}.png").pixels.any(axis=2)
        assert mask[200:280, round(bars.x[0] + 320)].any()
