import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropload.runtime.pyramid import Pyramid
from cropload.runtime.tiling import PAGE_HEIGHT, PAGE_WIDTH, pack, run_tiled


def blurring_network(pixels):
    return cv2.blur(pixels.astype(np.float32), (33, 33), borderType=cv2.BORDER_CONSTANT)[
        ::8, ::8
    ].transpose(2, 0, 1)


@given(st.integers(1, 300), st.integers(1, 300))
def test_tiled_maps_equal_whole_maps(height, width):
    photo = Pyramid(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))
    whole = run_tiled(blurring_network, photo, 1.0, 8)
    assert whole.shape == (3, -(-height // 8), -(-width // 8))
    np.testing.assert_allclose(
        run_tiled(blurring_network, photo, 1.0, 8, tile_px=64, halo_px=32), whole, atol=1e-3
    )


@given(st.lists(st.tuples(st.integers(1, 64), st.integers(1, 64)), max_size=60))
def test_every_patch_is_packed_once_without_overlap(steps):
    sizes = [(8 * width, 8 * height) for width, height in steps]
    placed = []
    for page in pack(sizes):
        used = np.zeros((PAGE_HEIGHT, PAGE_WIDTH), np.uint8)
        for index, left, top in page:
            used[top : top + sizes[index][1], left : left + sizes[index][0]] += 1
            placed.append(index)
        assert used.max() == 1
        assert used.sum() == sum(np.prod(sizes[index]) for index, _, _ in page)
    assert sorted(placed) == list(range(len(sizes)))


@pytest.mark.parametrize("scale", [0.1, 0.25, 0.37, 0.8, 1, 2.5])
def test_a_view_keeps_positions_at_every_scale(scale):
    pixels = np.zeros((401, 603, 3), np.uint8)
    pixels[160:240, 280:360] = 255
    view = np.empty((round(400 * scale), round(600 * scale), 3), np.uint8)
    Pyramid(pixels).draw(view, scale * np.eye(2), np.array([3.0, -2.0]))
    moments = cv2.moments(view[..., 0])
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    np.testing.assert_allclose(centre, [320 * scale + 3, 200 * scale - 2], atol=0.1)
