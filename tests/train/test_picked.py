import cv2
import numpy as np
import pytest
from cutouts import GREEN, PLUM, RED, YELLOW, ball
from hypothesis import given
from hypothesis import strategies as st

from cropload import InputError, VineOptions, read_photo, render_vines
from cropload.geometry.blobs import connected, split_touching
from cropload.synth.tabletop import GROUNDS, draw_table
from cropload.train.mask_cleaning import clean_mask
from cropload.train.picked import label_picked


def iou(first, second):
    return ((first > 0) & (second > 0)).sum() / ((first > 0) | (second > 0)).sum()


def discs(*circles):
    mask = np.zeros((200, 240), np.uint8)
    for x, y, radius in circles:
        cv2.circle(mask, (round(x), round(y)), radius, 1, -1)
    return mask


@pytest.mark.parametrize("sunlit", [False, True])
@pytest.mark.parametrize("ground", GROUNDS)
def test_fruit_of_any_colour_is_labelled_without_stems_and_shadows(ground, sunlit):
    cutouts = [ball(colour) for colour in (RED, GREEN, YELLOW, PLUM)]
    pixels, truth = draw_table(cutouts, ground, np.random.default_rng(1), sunlit=sunlit)
    numbers = label_picked(pixels)
    assert numbers.max() == truth.max()
    assert iou(numbers, truth) > 0.92


def test_real_fruit_alone_and_on_tables(real_data):
    photos = [read_photo(path).pixels for path in sorted(real_data.glob("plain-fruit/*/*"))[::12]]
    cutouts = [(pixels, label_picked(pixels) == 1) for pixels in photos]
    assert min(iou(mask, pixels.min(2) < 225) for pixels, mask in cutouts) > 0.9
    rng = np.random.default_rng(2)
    tables = [
        draw_table(cutouts, ground, rng, sunlit=sun) for ground in GROUNDS for sun in (False, True)
    ]
    assert np.mean([iou(label_picked(pixels), truth) for pixels, truth in tables]) > 0.93


def test_a_large_photo_gets_labels_of_its_own_size():
    pixels, truth = draw_table(
        [ball(RED)], "wood", np.random.default_rng(0), fruit_px=150, size=(900, 1200)
    )
    assert iou(label_picked(pixels), truth) > 0.95


def test_a_plate_is_not_a_fruit():
    pixels = np.full((200, 240, 3), (150, 110, 70), np.uint8)
    pixels[discs((120, 100, 90)) > 0] = 235
    fruit = discs((85, 100, 25), (150, 80, 25), (140, 140, 22))
    pixels[fruit > 0] = RED
    assert iou(label_picked(cv2.blur(pixels, (2, 2))), fruit) > 0.85


def test_what_is_no_table_is_refused():
    vines = render_vines(3, VineOptions(width=320, height=256)).pixels
    noise = np.random.default_rng(0).integers(256, size=(90, 120, 3), dtype=np.uint8)
    for pixels in (vines, noise, np.full_like(noise, 200), noise[:1, :1], noise[:2]):
        with pytest.raises(InputError):
            label_picked(pixels)


def test_specks_stems_and_holes_are_cleaned_away():
    fruit = discs((100, 100, 40))
    mask = fruit - discs((110, 90, 9)) + discs((20, 20, 2))
    mask[98:103, 130:190] = mask[170:182, 20:200] = 1
    [body] = clean_mask(mask > 0)
    assert abs(body.area / fruit.sum() - 1) < 0.02


def test_fruit_packed_in_rows_stays_single():
    packed = discs(*[(50 + 49 * x, 50 + 49 * y, 25) for x in range(3) for y in range(3)])
    assert [round(body.area / (np.pi * 25**2), 1) for body in clean_mask(packed > 0)] == 9 * [1]


@given(st.integers(15, 30), st.integers(15, 30), st.floats(0.75, 0.95), st.floats(0, 6.3))
def test_two_touching_discs_are_two(first, second, closeness, turn):
    gap = closeness * (first + second)
    mask = discs((120, 100, first), (120 + gap * np.cos(turn), 100 + gap * np.sin(turn), second))
    [blob] = connected(mask > 0)
    areas = sorted(part.area for part in split_touching(blob))
    assert areas == pytest.approx(np.pi * np.sort([first, second]) ** 2, rel=0.25)


@given(st.integers(10, 40), st.floats(1, 2.4), st.floats(0, 180))
def test_a_long_fruit_is_one(width, stretch, degrees):
    mask = cv2.ellipse(discs(), (120, 100), (round(stretch * width), width), degrees, 0, 360, 1, -1)
    assert [len(split_touching(blob)) for blob in connected(mask > 0, 9)] == [1]
