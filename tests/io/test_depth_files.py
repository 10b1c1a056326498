import json

import numpy as np
import pytest
from PIL import Image

from cropload import InputError
from cropload.geometry.depth import Intrinsics
from cropload.io.depth import pair_depths, read_depth, read_intrinsics
from cropload.io.photos import find_photos, write_image

K = [600.0, 0.0, 319.5, 0.0, 610.0, 239.5, 0.0, 0.0, 1.0]
SIZE = {"width": 640, "height": 480}


def save(folder, *names):
    """Names that end in ! are 16-bit."""
    for name in names:
        pixels = np.ones((4, 4), np.uint16) if name.endswith("!") else np.ones((4, 4, 3), np.uint8)
        write_image(folder / name.rstrip("!"), pixels)


@pytest.mark.parametrize(
    "text",
    [
        f"image_width: 640\nimage_height: 480\ncamera_matrix:\n  rows: 3\n  data: {K}\n",
        f"%YAML:1.0\n---\ncamera_matrix: !!opencv-matrix\n   dt: d\n   data: {K}\n",
        "header:\n  frame_id: a\nheight: 480\nwidth: 640\nk:\n"
        + "".join(f"- {n}\n" for n in K)
        + "---\n",
        json.dumps({"fx": 600, "fy": 610, "ppx": 319.5, "ppy": 239.5, **SIZE}),
        json.dumps({"intrinsic_matrix": np.reshape(K, (3, 3)).T.ravel().tolist(), **SIZE}, indent="\t"),
        json.dumps({"K": np.reshape(K, (3, 3)).tolist()}),
        "\ufeff6e2 0 319.5\r\n0 610 239.5\r\n0 0 1\r\n",
    ],
)
def test_intrinsics_as_tools_write_them(tmp_path, text):
    (tmp_path / "camera").write_text(text, "utf-8")
    expected = Intrinsics((640, 480), (600, 610), (320, 240))
    assert read_intrinsics(tmp_path / "camera").resized((640, 480)) == expected
    assert read_intrinsics("600, 610, 319.5, 239.5").resized((640, 480)) == expected


def test_intrinsics_follow_the_photos_size_only_if_they_state_their_own(tmp_path):
    (tmp_path / "camera").write_text(json.dumps({"K": K, **SIZE}))
    assert read_intrinsics(tmp_path / "camera").resized((1280, 960)).focal_px == (1200, 1220)
    with pytest.raises(InputError, match="another resolution"):
        read_intrinsics("600,610,319.5,239.5").resized((1280, 960))
    with pytest.raises(InputError, match="8 numbers"):
        read_intrinsics("600,5;610,5;319,5;239,5")


def test_depth_in_each_format(tmp_path):
    mm = np.array([[0, 1500], [40000, 7]], np.uint16)
    write_image(tmp_path / "a.png", mm)
    Image.fromarray(mm.astype(">u2")).save(tmp_path / "a.tif")
    Image.fromarray(mm.astype(np.float32) / 1000).save(tmp_path / "metres.tiff")
    np.save(tmp_path / "a.npy", mm[..., None])
    for name in ("a.png", "a.tif", "a.npy"):
        assert read_depth(tmp_path / name).tolist() == mm.tolist()
    assert read_depth(tmp_path / "metres.tiff")[0, 1] == 1.5
    np.save(tmp_path / "mm.npy", np.full((2, 2), 1500.0))
    np.save(tmp_path / "objects.npy", np.array([[{}]]))
    save(tmp_path, "preview.png")
    for name, message in {
        "mm.npy": "metres",
        "objects.npy": "cannot be read",
        "preview.png": "preview",
    }.items():
        with pytest.raises(InputError, match=message):
            read_depth(tmp_path / name)


@pytest.mark.parametrize(
    "photos, depths, source",
    [
        (["1.jpg", "2.jpg"], ["1.png!", "2.png!"], ""),
        (["1_Color.png", "2_Color.png"], ["1_Depth.png!", "2_Depth.png!"], ""),
        (["a/rgb/1.png", "b/rgb/1.png"], ["a/depth/1.png!", "b/depth/1.png!"], ""),
        (["color/1.png", "color/2.png"], ["depth/1.png!", "depth/2.png!"], "depth"),
        (["color/1.png", "color/2.png"], ["depth/1.png!", "depth/2.png!"], "../depth/{stem}.png"),
    ],
)
def test_depth_images_are_paired_and_are_never_photos(tmp_path, photos, depths, source):
    save(tmp_path, *photos, *depths)
    found = find_photos([tmp_path])
    assert [photo.name for photo in found] == photos
    paired = pair_depths(found, source if "{" in source else tmp_path / source)
    assert [path.resolve() for path in paired] == [tmp_path / name[:-1] for name in depths]


def test_a_photo_never_gets_its_namesakes_depth(tmp_path):
    save(tmp_path, "a/1.jpg", "b/1.jpg", "a/1-depth.png!")
    assert pair_depths(find_photos([tmp_path]), tmp_path) == [tmp_path / "a/1-depth.png", None]


def test_grey_photos_and_photos_named_for_depth_stay_photos(tmp_path):
    save(tmp_path, "depth trial.png", "mono.png!", "x.jpg", "x_depth.png")
    assert [photo.name for photo in find_photos([tmp_path])] == ["depth trial.png", "mono.png", "x.jpg"]
