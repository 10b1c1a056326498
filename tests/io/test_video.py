import contextlib

import av
import numpy as np
import pytest

from cropload.core.errors import InputError
from cropload.io.clips import Clip
from cropload.io.photos import write_image
from cropload.io.video import Footage, video_writer


def corner_frame(level=200):
    pixels = np.zeros((48, 64, 3), np.uint8)
    pixels[:16, :16, 0] = level
    return pixels


def write_clip(path, times, **options):
    with video_writer(path, 10, **options) as write:
        for time_s in times:
            write(corner_frame(), time_s)
    return path


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.MOV", "libx265")])
def test_pixels_and_uneven_times_come_back(tmp_path, name, codec):
    times = [0, 0.1, 0.15, 0.5, 0.52]
    footage = Footage([write_clip(tmp_path / name, times, codec=codec, started_at=1_700_000_000)])
    shots = list(footage)
    assert [shot.time_s for shot in shots] == pytest.approx(times, abs=1e-3)
    assert np.abs(shots[2].rgb().astype(int) - corner_frame()).mean() < 4
    assert footage.started_at() == 1_700_000_000
    assert footage.problems == []


@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_rotated_clips_are_upright(tmp_path, rotation):
    (shot,) = Footage([write_clip(tmp_path / "a.mp4", [0], rotation=rotation)])
    upright = np.rot90(corner_frame(), rotation // 90)
    assert np.abs(shot.rgb().astype(int) - upright).mean() < 4
    assert ((shot.grey() > 40) == (upright[..., 0] > 0)).mean() > 0.98


def test_clips_join_and_a_missing_one_is_named(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", [0, 0.1])
    footage = Footage([clip, tmp_path / "gone.mp4", clip])
    assert [shot.time_s for shot in footage] == pytest.approx([0, 0.1, 0.2, 0.3], abs=1e-3)
    assert "gone.mp4 does not exist" in footage.problems[0]


@pytest.mark.parametrize("name", ["a.mp4", "a.mts", "a.mkv"])
def test_a_clip_can_be_entered_midway(tmp_path, name):
    with video_writer(tmp_path / name, 60) as write:
        for number in range(400):
            write(corner_frame(number // 2 + 20))
    shots = list(Clip(tmp_path / name).shots(100, from_s=6))
    shot = next(shot for shot in shots if shot.time_s > 105.99)
    assert shot.time_s == pytest.approx(106, abs=0.002)
    assert shot.rgb()[8, 8, 0] == pytest.approx(200, abs=4)


@pytest.mark.parametrize("name", ["a.mp4", "a.mts", "a.mkv"])
def test_a_spoilt_clip_gives_frames_or_a_message(tmp_path, name):
    whole, rng = write_clip(tmp_path / name, np.arange(8) / 10).read_bytes(), np.random.default_rng(0)
    for _ in range(40):
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.integers(len(content), size=6)] = rng.integers(256, size=6)
        (tmp_path / name).write_bytes(content.tobytes())
        with contextlib.suppress(InputError):
            times = [shot.time_s for shot in Footage([tmp_path / name]) if shot.rgb().size]
            assert (np.diff(times) > 0).all()


def test_a_folder_plays_in_number_order_past_a_damaged_frame(tmp_path):
    for number in (2, 10):
        write_image(tmp_path / f"f{number}.png", corner_frame(number))
    (tmp_path / "f9.png").write_bytes(b"torn")
    footage = Footage([tmp_path], fps=2)
    assert [(shot.time_s, shot.rgb().max()) for shot in footage] == [(0, 2), (1, 10)]
    assert "f9.png" in footage.problems[0]


def test_a_clip_cut_short_gives_its_start_and_says_so(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (40, 48, 64, 3), np.uint8)
    with video_writer(tmp_path / "whole.mp4", 10) as write:
        for pixels in noise:
            write(pixels)
    cut = tmp_path / "cut.mp4"
    with (
        av.open(tmp_path / "whole.mp4") as source,
        av.open(cut, "w", options={"movflags": "faststart"}) as copy,
    ):
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                copy.mux(packet)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    footage = Footage([cut])
    assert 10 < len(list(footage)) < 30
    assert "cut.mp4 is damaged or cut short" in footage.problems[0]


@pytest.mark.parametrize("content", [b"", b"not a film" * 99, b"ffconcat version 1.0\nfile a.mp4\n"])
def test_what_is_no_clip_is_refused(tmp_path, content):
    write_clip(tmp_path / "a.mp4", [0])
    (tmp_path / "b.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"b\.mp4 is not an MP4"):
        list(Footage([tmp_path / "b.mp4"]))
