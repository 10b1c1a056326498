"""Reading a video file, a frame at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from cropload.core.columns import Pixels
from cropload.core.errors import InputError
from cropload.core.footage import MAX_FRAME_PIXELS, Shot

# Playlists and scripts, which FFmpeg would follow to other files or hosts, are not among these.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpegts", "protocol_whitelist": "file"}
_LUMA_FIRST = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12"}
_MISSING_END_S = 0.5


class Clip:
    """A video file.

    Attributes:
        frames: how many it says it has, or 0.
        started_at: when it says it was made, in seconds since 1970 (UTC), if it says so.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self.started_at: float | None = None
        with _opened(path) as clip:
            self.frames, codec = clip.streams.video[0].frames, clip.streams.video[0].codec_context
            if codec.width * codec.height > MAX_FRAME_PIXELS:
                raise InputError(f"{path.name} has frames larger than the limit of 8192 x 8192 pixels.")
            with suppress(KeyError, ValueError):
                self.started_at = datetime.fromisoformat(clip.metadata["creation_time"]).timestamp()

    def shots(self, start_s: float, from_s: float = 0) -> Iterator[Shot]:
        """Yield all that can be decoded from about `from_s` on; only then raise if some could not."""
        with _opened(self._path) as clip:
            stream = clip.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            interval_s = 1 / float(stream.average_rate or 30)
            converter = VideoReformatter()
            # A transport stream has no index of its key frames.
            first_s = _seek(clip, from_s) if from_s and clip.format.name != "mpegts" else None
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
            frames_missing = self.frames > 0 and time_s + 2 * interval_s + _MISSING_END_S < stated_s
            if damaged_s is not None or first_s is None or frames_missing:
                place = max(time_s, 0) if damaged_s is None else damaged_s
                raise InputError(f"{self._path.name} is damaged or cut short at {place:.1f} s.")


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


def _seek(clip: InputContainer, time_s: float) -> float:
    """Go to a key frame before a time from the first frame, and return the first frame's own time."""
    first_s = next((frame.time or 0 for frame in _decode(clip) if frame), 0)
    with suppress(av.FFmpegError):  # the frames are then decoded from here
        clip.seek(int((first_s + time_s) * av.time_base))
    return first_s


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
