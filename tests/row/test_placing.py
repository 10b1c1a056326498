from dataclasses import replace

import pytest
from row_scene import LEAD_PX, MM_PER_PX, grow


def with_end_post(scene):
    near, x = scene.near.copy(), LEAD_PX + scene.end_px
    near[:, x - 7 : x + 7] = 150
    return replace(scene, near=near)


def test_a_run_up_before_the_end_posts_does_not_shrink_the_row():
    scene = grow()
    result = scene.count(scene.walk(-0.017, 1.017), plants=9, plant_spacing_m=1)
    assert result.scale_source == "length"
    assert result.posts.along_m == pytest.approx([0, 3, 6, 9], abs=0.03)
    assert result.plants.count == pytest.approx(scene.counts, abs=1)


@pytest.mark.parametrize("plants", [4, 5, 7, 8])
def test_a_short_last_panel_shifts_no_plant(plants):
    scene = with_end_post(grow(plants))
    result = scene.count(plants=plants, plant_spacing_m=1, post_spacing_m=3)
    assert result.plants.count == pytest.approx(scene.counts, abs=1)


SCALES = {"length": {"plants": 9}, "mm_per_px": {"mm_per_px": MM_PER_PX}}


@pytest.mark.parametrize("from_end", [False, True])
@pytest.mark.parametrize("hidden", [(0, 3), (0, 1, 2, 3)])
@pytest.mark.parametrize("scale", SCALES)
def test_missed_end_posts_shift_no_plant(scale, hidden, from_end):
    scene = grow(hidden_posts=hidden)
    places = scene.walk(-0.017, 1.017, step_px=80)[:: -1 if from_end else 1]
    result = scene.count(places, plant_spacing_m=1, from_end=from_end, **SCALES[scale])
    assert result.plants.count[:9] == pytest.approx(scene.counts, rel=0.1)
    assert set(result.plants.status[:9]) == {"ok"}


def test_a_bare_first_plant_without_its_post_is_found_from_the_other_end_or_flagged():
    scene = grow(hidden_posts=(0,), bare=(1,))
    places, known = scene.walk(step_px=80), {"plant_spacing_m": 1, "mm_per_px": MM_PER_PX}
    assert scene.count(places, plants=9, **known).plants.count == pytest.approx(scene.counts, abs=2)
    for result in scene.count(places, **known), scene.count(places, plants=9, plant_spacing_m=1):
        assert "ok" not in result.plants.status and "misnumbered" in " ".join(result.notes)


def test_the_length_between_end_posts_mends_a_rough_pixel_size():
    scene = grow()
    result = scene.count(scene.walk(step_px=80), plants=9, plant_spacing_m=1, mm_per_px=1.08 * MM_PER_PX)
    assert result.plants.count == pytest.approx(scene.counts, abs=1)
