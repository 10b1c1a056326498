"""Reading and writing video, a frame at a time."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from cropload.core.columns import Pixels
from cropload.core.errors import InputError
from cropload.core.footage import Shot
from cropload.core.ids import natural_order
from cropload.io.atomic import replacing
from cropload.io.photos import find_photos, read_photo

VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".mkv", ".avi", ".mts", ".webm"}
MAX_FRAME_PIXELS = 8192 * 8192
FOLDER_FPS = 5.0
# Playlists and scripts, which FFmpeg would follow to other files or hosts, are not among these.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpegts", "protocol_whitelist": "file"}
_LUMA_FIRST = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12"}
_TICKS_PER_S = 90_000
_MISSING_END_S = 0.5


class Footage:
    """Clips or folders of frames, played one after another as a single film.

    Iterating yields every frame once. A part that cannot be read is skipped and named in `problems`.
    Frames in a folder are taken in the order of their numbers, at `fps` a second.

    Raises:
        InputError: while iterating, if no frame at all can be read.
    """

    def __init__(self, sources: Sequence[str | os.PathLike[str]], fps: float = FOLDER_FPS) -> None:
        self.parts = [part for source in sources for part in _parts_of(Path(source))]
        self.fps = fps
        self.problems: list[str] = []

    def __iter__(self) -> Iterator[Shot]:
        self.problems = []
        start_s, any_read = 0.0, False
        for part in self.parts:
            last_s, interval_s = None, 1 / self.fps
            try:
                for shot in (
                    self._read_folder(part, start_s) if part.is_dir() else _read_clip(part, start_s)
                ):
                    interval_s = interval_s if last_s is None else shot.time_s - last_s
                    last_s, any_read = shot.time_s, True
                    yield shot
            except InputError as error:
                self.problems.append(str(error))
            start_s = start_s if last_s is None else last_s + interval_s
        if not any_read:
            raise InputError(" ".join(self.problems[:3]) or "There are no frames to read.")

    def _read_folder(self, folder: Path, start_s: float) -> Iterator[Shot]:
        for number, path in enumerate(frame_files(folder)):
            try:
                pixels = read_photo(path).pixels
            except InputError as error:
                self.problems.append(str(error))
            else:
                yield Shot(start_s + number / self.fps, pixels.view)

    def started_at(self) -> float | None:
        """When the first clip says it was made, in seconds since 1970 (UTC), if it says so."""
        try:
            with _opened(self.parts[0]) as clip:
                return datetime.fromisoformat(clip.metadata["creation_time"]).timestamp()
        except (KeyError, ValueError):
            return None


def frame_files(folder: Path) -> list[Path]:
    """The photos below `folder`, with frame 9 before frame 10."""
    photos = sorted(find_photos([folder]), key=lambda photo: natural_order(photo.name))
    return [photo.path for photo in photos]


def _parts_of(source: Path) -> list[Path]:
    """A folder that holds clips stands for them; the stills beside them are the camera's previews."""
    inside = source.iterdir() if source.is_dir() else ()
    clips = [p for p in inside if p.suffix.lower() in VIDEO_SUFFIXES and not p.name.startswith(".")]
    return sorted(clips, key=lambda clip: natural_order(clip.name)) or [source]


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    if not path.is_file():
        raise InputError(f"{path} does not exist." if not path.exists() else f"{path} is not a clip.")
    try:
        clip = av.open(str(path.absolute()), container_options=_CONTAINERS)
    except av.FFmpegError as error:
        raise InputError(f"{path.name} is not an MP4 or MOV video, or is damaged.") from error
    with clip:
        if not clip.streams.video or clip.streams.video[0].codec_context is None:
            raise InputError(f"{path.name} holds no video that can be decoded.")
        yield clip


def _read_clip(path: Path, start_s: float) -> Iterator[Shot]:
    """Yield all that can be decoded, and only then raise if some of the clip could not."""
    with _opened(path) as clip:
        stream = clip.streams.video[0]
        if stream.codec_context.width * stream.codec_context.height > MAX_FRAME_PIXELS:
            raise InputError(f"{path.name} has frames larger than the limit of 8192 x 8192 pixels.")
        stream.codec_context.thread_type = "AUTO"
        interval_s = 1 / float(stream.average_rate or 30)
        converter = VideoReformatter()
        first_s: float | None = None
        time_s, damaged_s = -interval_s, None
        for frame in _decode(clip):
            if frame is None or frame.is_corrupt:
                damaged_s = max(time_s, 0) if damaged_s is None else damaged_s
                continue
            stamp_s = time_s + interval_s if frame.time is None else frame.time
            first_s = stamp_s if first_s is None else first_s
            time_s = stamp_s - first_s if stamp_s - first_s > time_s else time_s + interval_s
            yield Shot(start_s + time_s, partial(_rgb, converter, frame), partial(_grey, frame))
        stated_s = float((stream.duration or 0) * (stream.time_base or 0))
        frames_missing = stream.frames > 0 and time_s + 2 * interval_s + _MISSING_END_S < stated_s
        if damaged_s is not None or first_s is None or frames_missing:
            place = max(time_s, 0) if damaged_s is None else damaged_s
            raise InputError(f"{path.name} is damaged or cut short at {place:.1f} s.")


def _decode(clip: InputContainer) -> Iterator[av.VideoFrame | None]:
    """The clip's frames, with None where there is damage."""
    try:
        for packet in clip.demux(clip.streams.video[0]):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                yield None
            if packet.is_corrupt:
                yield None
    except av.FFmpegError:
        yield None


def _upright(pixels: Pixels, frame: av.VideoFrame) -> Pixels:
    turns = round(frame.rotation / 90) % 4
    if not turns:
        return pixels
    how = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)[turns - 1]
    return np.asarray(cv2.rotate(pixels, how), np.uint8)


def _rgb(converter: VideoReformatter, frame: av.VideoFrame) -> Pixels:
    pixels = converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
    return _upright(np.ascontiguousarray(pixels, np.uint8), frame)


def _grey(frame: av.VideoFrame) -> Pixels:
    luma = (frame if frame.format.name in _LUMA_FIRST else frame.reformat(format="gray")).planes[0]
    rows = np.frombuffer(memoryview(luma), np.uint8, luma.height * luma.line_size).reshape(
        luma.height, -1
    )
    return _upright(rows[:, : luma.width], frame)


@contextmanager
def video_writer(
    path: Path,
    fps: float = 30,
    *,
    codec: str = "libx264",
    crf: int = 20,
    preset: str = "veryfast",
    rotation: int = 0,
    started_at: float | None = None,
) -> Iterator[Callable[..., None]]:
    """Yield `write(pixels, time_s=None)`, which appends one RGB frame of even height and width.

    Args:
        crf: the quality, from 0 (lossless) to 51.
        rotation: the degrees, anticlockwise, by which a player should turn the stored frames.
        started_at: the time of the first frame, in whole seconds since 1970 (UTC).
    """
    with replacing(path) as draft, av.open(str(draft.absolute()), "w") as clip:
        quiet = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        options = {"crf": str(crf), "preset": preset, **quiet}
        stream = clip.add_stream(codec, Fraction(fps).limit_denominator(1001), options)
        assert isinstance(stream, av.VideoStream)
        tick = stream.codec_context.time_base = Fraction(1, _TICKS_PER_S)
        if rotation:
            stream.set_display_rotation(rotation)
        if started_at is not None:
            clip.metadata["creation_time"] = datetime.fromtimestamp(started_at, UTC).isoformat()
        written = 0

        def write(pixels: Pixels, time_s: float | None = None) -> None:
            nonlocal written
            if not written:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts = round((written / fps if time_s is None else time_s) * _TICKS_PER_S)
            frame.time_base = tick
            clip.mux(stream.encode(frame))
            written += 1

        yield write
        clip.mux(stream.encode())
