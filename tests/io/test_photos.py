import os
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from cropload import InputError
from cropload.io.output import output_folder
from cropload.io.photos import find_photos, focal_length_px, photo_size, read_photo, write_image


@pytest.fixture
def pixels():
    coarse = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
    return cv2.resize(coarse, (96, 300))


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_upright(tmp_path, pixels, suffix, orientation):
    image, path = Image.fromarray(pixels), tmp_path / f"photo.{suffix}"
    image.getexif()[ExifTags.Base.Orientation] = orientation
    image.save(path, exif=image.getexif(), quality=95)
    expected = ImageOps.exif_transpose(image)
    assert difference(read_photo(path).pixels, np.asarray(expected)) < 4
    assert photo_size(path) == expected.size


@pytest.mark.parametrize(
    "mode, suffix",
    [("L", "jpg"), ("CMYK", "jpg"), ("CMYK", "tif"), ("P", "png"), ("RGBA", "png"), ("LA", "png")],
)
def test_colour_modes_become_rgb(tmp_path, pixels, mode, suffix):
    image = Image.fromarray(pixels).convert(mode)
    image.save(tmp_path / f"a.{suffix}")
    assert difference(read_photo(tmp_path / f"a.{suffix}").pixels, np.asarray(image.convert("RGB"))) < 3


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("grey", [False, True])
def test_sixteen_bits_are_scaled(tmp_path, pixels, suffix, grey):
    if grey:
        pixels = pixels[..., [0, 0, 0]]
    deep = pixels.astype(np.uint16) * 257
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), deep[..., 0] if grey else deep[..., ::-1])
    assert difference(read_photo(tmp_path / f"a.{suffix}").pixels, pixels) == 0


def test_what_transparency_hides_stays_hidden(tmp_path):
    Image.fromarray(np.array([[[9, 9, 9, 0], [9, 9, 9, 200]]], np.uint8)).save(tmp_path / "a.png")
    assert read_photo(tmp_path / "a.png").pixels[0, :, 0].tolist() == [128, 9]


def test_heic_is_read_upright_whatever_its_name(tmp_path):
    """The sample is 64 x 32 as stored, red then blue, and turned a quarter clockwise."""
    (tmp_path / "a.jpg").write_bytes((Path(__file__).parent / "red-over-blue.heic").read_bytes())
    pixels = read_photo(tmp_path / "a.jpg").pixels
    assert pixels.shape == (64, 32, 3)
    assert photo_size(tmp_path / "a.jpg") == (32, 64)
    assert (pixels[5, 5].argmax(), pixels[-5, 5].argmax()) == (0, 2)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.6, 0.9])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_cut_file_fails_by_name(tmp_path, pixels, suffix, kept):
    path = tmp_path / f"cut.{suffix}"
    write_image(path, pixels)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match=f"cut.{suffix}"):
        read_photo(path)


def test_a_cut_jpeg_with_an_end_marker_fails(tmp_path, pixels):
    write_image(path := tmp_path / "a.jpg", pixels)
    path.write_bytes(path.read_bytes()[:-500] + b"\xff\xd9")
    with pytest.raises(InputError, match="cut short"):
        read_photo(path)


def test_phone_jpegs_with_extra_data_are_read(tmp_path, pixels):
    write_image(path := tmp_path / "a.jpg", pixels)
    plain, expected = path.read_bytes(), read_photo(path).pixels
    for content in (plain + b"\0\0\0\x18ftypmp42" * 99, plain[:-2] + b"\1" * 40 + plain[-2:]):
        path.write_bytes(content)
        assert difference(read_photo(path).pixels, expected) == 0
    Image.fromarray(pixels).save(path, "MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))])
    assert difference(read_photo(path).pixels, pixels) < 3


@pytest.mark.parametrize("side, allowed", [(14_200, True), (16_000, False), (60_000, False)])
def test_the_pixel_limit_is_checked_on_the_header(tmp_path, pixels, side, allowed):
    Image.fromarray(pixels).save(path := tmp_path / "a.jpg")
    path.write_bytes(
        path.read_bytes().replace(struct.pack(">HH", 300, 96), struct.pack(">HH", side, side))
    )
    if allowed:
        assert photo_size(path) == (side, side)
    else:
        with pytest.raises(InputError, match="250 megapixels"):
            read_photo(path)


def test_focal_length_follows_a_resized_photo(tmp_path):
    exif, tag = Image.Exif(), ExifTags.Base
    exif.get_ifd(ExifTags.IFD.Exif).update(
        {
            tag.FocalLength: 20.0,
            tag.FocalPlaneXResolution: 2540.0,
            tag.ExifImageWidth: 720,
            tag.ExifImageHeight: 480,
        }
    )
    Image.new("RGB", (360, 240)).save(tmp_path / "sensor.jpg", exif=exif)
    exif.get_ifd(ExifTags.IFD.Exif)[tag.FocalLengthIn35mmFilm] = 26
    Image.new("RGB", (360, 240)).save(tmp_path / "film.jpg", exif=exif)
    Image.new("RGB", (360, 240)).save(tmp_path / "none.jpg")
    found = [focal_length_px(tmp_path / f"{name}.jpg") for name in ("sensor", "film", "none")]
    assert found == [pytest.approx(1000), pytest.approx(260), None]


def test_photos_are_named_below_the_common_folder(tmp_path):
    names = [
        "a/Rebe ü 葡萄 [1].JPG",
        "a/deep/x.png",
        "a/deep/x.dng",
        "a/._x.jpg",
        "a/notes.txt",
        "b/y.nef",
    ]
    for name in [*names, os.fsdecode(b"b/caf\xe9.jpg")]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/deep/up").symlink_to(tmp_path / "a")
    found = find_photos([tmp_path / "b", tmp_path / "a", tmp_path / "a/deep/x.png"])
    assert [p.name for p in found] == [
        "a/deep/x.png",
        "a/Rebe ü 葡萄 [1].JPG",
        "b/caf\\xe9.jpg",
        "b/y.nef",
    ]
    with pytest.raises(InputError, match="raw camera file"):
        read_photo(found[-1].path)


def test_drawn_results_are_not_photos_but_rendered_scenes_are(tmp_path, pixels):
    with output_folder(tmp_path / "out", "any", ["overlays", "images"]) as draft:
        write_image(draft / "overlays/a.jpg", pixels)
        write_image(draft / "images/b.jpg", pixels)
    assert [photo.name for photo in find_photos([tmp_path])] == ["out/images/b.jpg"]


def test_no_photos_is_an_error(tmp_path):
    for path, message in ((tmp_path, "No photos"), (tmp_path / "gone", "does not exist")):
        with pytest.raises(InputError, match=message):
            find_photos([path])


def test_video_is_sent_to_its_own_command(tmp_path):
    (clip := tmp_path / "walk.MP4").write_bytes(b"\0\0\0\x18ftypmp42" + bytes(99))
    for read in (lambda: find_photos([tmp_path]), lambda: read_photo(clip)):
        with pytest.raises(InputError, match="cropload row"):
            read()


def test_a_marked_folder_is_searched_only_if_named(tmp_path):
    for name in ("a.png", "trash/b.png"):
        write_image(tmp_path / name, np.zeros((2, 2, 3), np.uint8))
    (tmp_path / "trash/.cropload-skip").touch()
    found = [find_photos([folder]) for folder in (tmp_path, tmp_path / "trash")]
    assert [[photo.name for photo in photos] for photos in found] == [["a.png"], ["b.png"]]
