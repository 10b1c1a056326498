"""Reading clips, folders of frames and ROS recordings as a single film, and writing video."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from cropload.core.columns import Pixels
from cropload.core.errors import InputError
from cropload.core.footage import Shot
from cropload.core.ids import natural_order
from cropload.io.atomic import replacing
from cropload.io.clips import Clip
from cropload.io.frames import FOLDER_FPS, FrameFolder
from cropload.io.ros import Recording
from cropload.io.ros_topics import Topics

VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".mkv", ".avi", ".mts", ".webm"}
RECORDING_SUFFIXES = {".bag", ".db3", ".mcap"}
_TICKS_PER_S = 90_000
# Without its option, x264 on some processors gives other bytes for the same frames from run to run.
_CODEC_OPTIONS = {
    "libx264": {"x264-params": "cpu-independent=1"},
    "libx265": {"x265-params": "log-level=none"},
}


class Footage:
    """Iterating yields every frame once. A part that cannot be read is skipped and named in `problems`.

    Attributes:
        starts_s: the film's time at the start of each part that was reached.
        opened: the parts that could be opened so far.

    Raises:
        InputError: while iterating, if no frame at all can be read.
    """

    def __init__(
        self,
        sources: Sequence[str | os.PathLike[str]],
        fps: float = FOLDER_FPS,
        depth: str | os.PathLike[str] | None = None,
        topics: Topics | None = None,
    ) -> None:
        if not 0 < fps < 10_000:
            raise InputError(f"fps is {fps:g}; it must be between 0 and 10000.")
        self.parts = [part for source in sources for part in _parts_of(Path(source))]
        self._fps, self._depth, self._topics = fps, depth, topics or Topics()
        self.problems: list[str] = []
        self.starts_s: list[float] = []
        self.opened: list[Clip | FrameFolder | Recording] = []
        if depth and not all(part.is_dir() and not _is_recording(part) for part in self.parts):
            raise InputError("Depth images go with a folder of frames. A recording brings its own.")

    def __iter__(self) -> Iterator[Shot]:
        self.problems, self.starts_s, self.opened = [], [], []
        last_s, interval_s = None, 1 / self._fps
        for path in self.parts:
            self.starts_s.append(0.0 if last_s is None else last_s + interval_s)
            try:
                self.opened.append(part := self.open(path))
                for number, shot in enumerate(part.shots(self.starts_s[-1])):
                    interval_s = shot.time_s - last_s if number and last_s is not None else interval_s
                    last_s = shot.time_s
                    yield shot
            except InputError as error:
                self.problems.append(str(error))
        if last_s is None:
            raise InputError(" ".join(self.problems[:3]) or "There are no frames to read.")

    def open(self, part: Path) -> Clip | FrameFolder | Recording:
        """One of `parts`."""
        if _is_recording(part):
            return Recording(part, self._topics, self.problems)
        return FrameFolder(part, self._fps, self._depth, self.problems) if part.is_dir() else Clip(part)

    @property
    def recordings(self) -> list[Recording]:
        return [part for part in self.opened if isinstance(part, Recording)]

    def frames_expected(self) -> int | None:
        """About how many frames the film has, if the parts so far are typical and say so."""
        known = [part.frames for part in self.opened]
        return round(sum(known) * len(self.parts) / len(known)) if known and all(known) else None

    def started_at(self) -> float | None:
        """When the first part says it was made, in seconds since 1970 (UTC), if it says so."""
        return self.open(self.parts[0]).started_at


def _is_recording(path: Path) -> bool:
    return (path / "metadata.yaml").is_file() or path.suffix.lower() in RECORDING_SUFFIXES


def _parts_of(source: Path) -> list[Path]:
    """A folder that holds clips stands for them; the stills beside them are the camera's previews."""
    inside = source.iterdir() if source.is_dir() and not _is_recording(source) else ()
    clips = [p for p in inside if p.suffix.lower() in VIDEO_SUFFIXES or _is_recording(p)]
    clips = [clip for clip in clips if not clip.name.startswith(".")]
    return sorted(clips, key=lambda clip: natural_order(clip.name)) or [source]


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
        own = _CODEC_OPTIONS.get(codec, {})
        options = {"crf": str(crf), "preset": preset, **own}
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
