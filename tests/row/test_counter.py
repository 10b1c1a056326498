import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from row_scene import METRES, MM_PER_PX, WIDTH, grow

from cropload import Detections, InputError, RowCounter, RowSettings
from cropload.core.footage import PositionLog


def assert_counts(result, scene):
    assert result.plants.count == pytest.approx(scene.counts, abs=1)


@pytest.mark.parametrize("overlap", ["matching", "strips"])
def test_each_fruit_is_counted_once_on_its_plant_and_the_far_row_is_not(overlap):
    scene = grow()
    result = scene.count(overlap=overlap, **METRES)
    assert_counts(result, scene)
    assert result.posts.along_m == pytest.approx([0, 3, 6, 9], abs=0.01)
    assert np.median(result.fruit.diameter_mm) == pytest.approx(32, rel=0.03)
    assert (set(result.plants.status), len(result.gaps), result.scale_source) == ({"ok"}, 0, "posts")


@settings(max_examples=6, phases=[Phase.generate])
@given(st.integers(15, 90), st.floats(0.3, 0.9), st.floats(0, 0.3), st.booleans())
def test_speed_reversals_and_direction_leave_the_count_alone(step_px, turn, back, from_end):
    scene = grow(6)
    shares = np.array([0, turn, turn - back, 1])
    places = scene.walk(*(1 - shares if from_end else shares), step_px=step_px)
    assert_counts(scene.count(places, from_end=from_end, **METRES), scene)


def test_a_stop_adds_no_views():
    scene = grow(3)
    places = scene.walk()
    stopped = np.insert(places, 8, places[8] + np.random.default_rng(0).normal(0, 2, 100))
    walking, standing = scene.count(places, **METRES), scene.count(stopped, **METRES)
    assert standing.track.view.sum() == walking.track.view.sum()
    assert_counts(standing, scene)


def test_a_film_that_begins_by_stepping_back():
    scene = grow(6)
    assert_counts(scene.count(scene.walk(0.2, 0, 1), **METRES), scene)


def test_the_track_crosses_bare_plants_without_slipping_to_the_far_row():
    scene = grow(bare=(4, 5))
    result = scene.count(mm_per_px=MM_PER_PX, plant_spacing_m=1)
    assert result.length_m == pytest.approx(9, rel=0.02)
    assert result.plants.count[3:5].tolist() == [0, 0]


@pytest.mark.parametrize("changes", [{"hidden_posts": (2,)}, {"hidden_posts": (0,)}, {"stakes": True}])
def test_posts_give_the_scale_though_one_is_hidden_or_stakes_look_like_them(changes):
    scene = grow(12, **changes)
    result = scene.count(**METRES)
    assert len(result.posts) == 5 - len(changes.get("hidden_posts", ()))
    assert_counts(result, scene)


def test_posts_correct_a_wrong_scale():
    scene = grow()
    assert_counts(scene.count(mm_per_px=1.15 * MM_PER_PX, **METRES), scene)


def test_a_stated_length_tells_that_the_middle_post_was_missed():
    scene = grow(6, hidden_posts=(1,))
    assert_counts(scene.count(plants=6, **METRES), scene)


def test_without_a_scale_there_are_pixels_and_no_plants():
    scene = grow(3)
    result = scene.count(plant_spacing_m=1)
    assert np.isnan(result.fruit.along_m).all() and not len(result.plants)
    assert np.ptp(result.track.along_px) == pytest.approx(scene.end_px, rel=0.02)


def test_a_dark_stretch_is_unmeasured_and_the_plants_beyond_keep_their_numbers():
    scene = grow(12)
    result = scene.count(spoil=lambda x, pixels: pixels * (not 900 < x < 1850), **METRES)
    assert np.isnan(result.plants.count[5]) and result.plants.status[5] == "failed"
    assert result.plants.count[8:] == pytest.approx(scene.counts[8:], abs=1)
    assert result.gaps.reason.tolist() == ["tracking lost"]
    assert (result.gaps.start_m[0], result.gaps.end_m[0]) == pytest.approx((4.2, 7), abs=0.3)
    assert np.isnan(result.track.along_m[result.track.status == "lost"]).all()


def test_plants_beyond_a_guessed_gap_are_flagged_unless_a_log_bridges_it():
    scene = grow()
    places = scene.walk()
    known = {
        "mm_per_px": MM_PER_PX,
        "plant_spacing_m": 1,
        "spoil": lambda x, p: p * (not 700 < x < 1200),
    }
    log = PositionLog(np.arange(len(places)) / 5, places[:, None] * MM_PER_PX / 1000, on_row=True)
    assert set(scene.count(**known).plants.status[6:]) == {"warning"}
    assert set(scene.count(log=log, **known).plants.status[6:]) == {"ok"}


@pytest.mark.parametrize("from_end", [False, True])
def test_plants_beyond_a_cut_in_the_film_are_flagged(from_end):
    scene = grow(18)
    places = scene.walk(*((1, 0) if from_end else (0, 1)))
    result = scene.count(np.delete(places, slice(45, 70)), plants=18, from_end=from_end, **METRES)
    status = result.plants.status[:: -1 if from_end else 1]
    assert set(status[:7]) == {"ok"} and "ok" not in status[8:]


def test_a_blurred_stretch_is_unmeasured_rather_than_empty():
    scene = grow()
    places = scene.walk()

    def blurred(x):
        return 800 < x < 1500

    def detector(frame):
        x = places[int(frame.name)]
        return Detections([]) if blurred(x) else scene.fruit(x)

    result = scene.count(
        spoil=lambda x, p: cv2.blur(p, (15, 1)) if blurred(x) else p, detector=detector, **METRES
    )
    assert result.gaps.reason.tolist() == ["unusable image"]
    assert np.isnan(result.plants.count[4])


def test_a_film_that_ends_in_the_dark_says_so():
    result = grow(6).count(spoil=lambda x, pixels: pixels * (x < 1000))
    assert result.gaps.reason.tolist() == ["tracking lost"] and np.isnan(result.gaps.end_px[0])


@pytest.mark.parametrize("from_end", [False, True])
def test_plants_that_were_not_filmed_have_no_count(from_end):
    scene = grow(12)
    places = scene.walk(*((1, 0.45) if from_end else (0, 0.55)))
    result = scene.count(places, plants=12, from_end=from_end, **METRES)
    filmed, unfilmed = (slice(6, 12), slice(0, 4)) if from_end else (slice(0, 6), slice(8, 12))
    assert result.plants.count[filmed] == pytest.approx(scene.counts[filmed], abs=1)
    assert np.isnan(result.plants.count[unfilmed]).all()
    assert result.gaps.reason.tolist() == ["not filmed"]


def test_a_film_longer_than_its_row_is_a_misfit():
    result = grow().count(plants=5, **METRES)
    assert "row is 5.0 m long" in result.misfit and np.isnan(result.plants.count).all()


def test_a_flickering_detector_gains_nothing_from_more_views():
    scene, rng = grow(), np.random.default_rng(0)
    places = scene.walk()

    def flickering(frame):
        fruit = scene.fruit(places[int(frame.name)])
        return fruit[rng.random(len(fruit)) < 0.7]

    assert len(scene.count(detector=flickering).fruit) == pytest.approx(
        0.7 * len(scene.berries), rel=0.12
    )


@pytest.mark.parametrize("position", [lambda m: m, lambda m: (5 - 0.6 * m, 2 + 0.8 * m)])
def test_poses_give_the_scale(position):
    scene = grow(6)
    places = scene.walk()
    counter = RowCounter(scene.detector(places), RowSettings(plant_spacing_m=1))
    buffer = scene.frame(0)
    for number, x in enumerate(places):
        buffer[:] = scene.frame(x)
        progress = counter.push(buffer, number / 5, position(x * MM_PER_PX / 1000))
    result = counter.finish()
    assert progress.tracking and 0 < progress.count <= len(result.fruit)
    assert result.scale_source == "positions"
    assert_counts(result, scene)


def test_an_executor_and_asking_early_change_nothing():
    scene = grow(6)
    places = scene.walk()
    with ThreadPoolExecutor(1) as executor:
        counter = RowCounter(scene.detector(places), RowSettings(**METRES), executor)
        for number, x in enumerate(places):
            counter.push(scene.frame(x), number / 5)
        early, result = counter.finish(), counter.finish()
    plain = scene.count(**METRES)
    assert result.fruit.along_m.tolist() == early.fruit.along_m.tolist() == plain.fruit.along_m.tolist()


def test_frames_are_not_kept():
    scene = grow(3)
    counter = RowCounter(lambda frame: Detections([]))
    places = scene.walk(*[0, 1] * 6, step_px=60)
    tracemalloc.start()
    used = []
    for number, x in enumerate(places):
        counter.push(scene.frame(x), number / 5)
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[-1] - used[len(used) // 2] < 5 * scene.frame(0).nbytes


def test_one_frame_gives_its_fruit():
    scene = grow(3)
    result = scene.count([400], mm_per_px=MM_PER_PX)
    assert len(result.fruit) == (np.abs(scene.berries[:, 0] - 600) < WIDTH / 2).sum()


def test_bad_input_is_refused():
    counter = RowCounter(lambda frame: Detections([]))
    counter.push(np.zeros((40, 60, 3), np.uint8), 1.0, (0, 0))
    with pytest.raises(InputError, match="order of time"):
        counter.push(np.zeros((40, 60, 3), np.uint8), 1.0)
    with pytest.raises(InputError, match="Positions must all"):
        counter.push(np.zeros((40, 60, 3), np.uint8), 2.0, 3.0)
    with pytest.raises(InputError, match="No frame shows enough"):
        counter.finish()
    with pytest.raises(InputError, match="post_spacing_m is nan"):
        RowSettings(post_spacing_m=np.nan)
