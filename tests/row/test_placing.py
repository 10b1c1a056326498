from dataclasses import replace

import pytest
from row_scene import LEAD_PX, grow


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
