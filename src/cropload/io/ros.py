"""ROS 1 and ROS 2 recordings as film, a message at a time."""

from array import array
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from cropload.core.columns import Pixels
from cropload.core.errors import InputError
from cropload.core.footage import Shot
from cropload.geometry.depth import DepthImage, Intrinsics, zoom
from cropload.io.ros_images import colour_pixels, depth_pixels
from cropload.io.ros_topics import KINDS, Topic, Topics, choose_topics, matrix_of

_SAME_MOMENT_S = 0.02  # between a frame and its depth
_MOST_WAITING = 16  # frames whose depth may still come, and the other way round


class Recording:
    """A `.bag`, `.db3` or `.mcap` file, or the folder of a ROS 2 recording. Times are the headers'.

    Attributes:
        frames: how many colour images it has.
        started_at: the first one's time, in seconds since 1970.
        camera: from its camera info, if there is depth to use it on.
        fixes: filled as the shots are read: the film's time, then x, y, z or longitude, latitude, error.
        is_gps: whether the fixes are of the second kind.
    """

    def __init__(self, path: Path, asked: Topics, problems: list[str]) -> None:
        self.path, self._problems = path, problems
        self.fixes = array("d")
        with self._opened() as reader:
            found = _first_messages(reader)
            self.topics, self.notes = choose_topics(found, asked)
            colour = found[self.topics.colour].first
            self.frames: int = reader.topics[self.topics.colour].msgcount
            _, self.started_at, _ = next(_messages(reader, [self.topics.colour]))
            self._shape = colour_pixels(colour).shape
            self.camera: Intrinsics | None = None
            if self.topics.depth and self.topics.info:
                info = found[self.topics.info].first
                size = (info.width, info.height) if info.width * info.height else self._size
                matrix = matrix_of(info, rectified="rect" in self.topics.colour)
                self.camera = Intrinsics.from_matrix(size, matrix).resized(self._size)
            self.is_gps = bool(self.topics.position) and found[self.topics.position].kind == "NavSatFix"

    def shots(self, start_s: float, from_s: float = 0) -> Iterator[Shot]:
        """Each colour image from about `from_s` on, with the depth image of that moment."""
        topics = self.topics
        waiting: deque[tuple[float, Any]] = deque()
        depths: deque[tuple[float, Any]] = deque(maxlen=_MOST_WAITING)

        def release(every: bool = False) -> Iterator[Shot]:
            while waiting and (
                every or len(waiting) > _MOST_WAITING or (depths and depths[-1][0] >= waiting[0][0])
            ):
                time_s, colour = waiting.popleft()
                apart_s, depth = min(
                    ((abs(at - time_s), d) for at, d in depths),
                    key=lambda pair: pair[0],
                    default=(1, None),
                )
                read_depth = partial(self._depth, depth) if apart_s <= _SAME_MOMENT_S else None
                yield Shot(start_s + time_s, partial(self._colour, colour), depth=read_depth)

        last_s = -np.inf
        with self._opened() as reader:
            # Messages are logged after they are stamped, by about as long as the first one was.
            logged_s = next(reader.messages(reader.topics[topics.colour].connections))[1] / 1e9
            since_s = logged_s + from_s - 2 if from_s else None
            for name, stamp_s, message in _messages(
                reader, [topics.colour, topics.depth, topics.position], since_s
            ):
                time_s = stamp_s - self.started_at
                if name == topics.position:
                    self.fixes.extend((start_s + time_s, *_place(message)))
                elif name == topics.depth:
                    depths.append((time_s, message))
                elif time_s > last_s:
                    waiting.append((last_s := time_s, message))
                elif time_s < last_s - 1:
                    self._note(f"its clock jumps back at {last_s:.1f} s, and those frames are left out")
                yield from release(every=not topics.depth)
        yield from release(every=True)

    @property
    def _size(self) -> tuple[int, int]:
        return self._shape[1], self._shape[0]

    def _colour(self, message: Any) -> Pixels:
        """A damaged image is black, so that its stretch counts as unmeasured."""
        try:
            return colour_pixels(message)
        except InputError as error:
            self._note(f"in {self.topics.colour}, {error}")
            return np.zeros(self._shape, np.uint8)

    def _depth(self, message: Any) -> DepthImage | None:
        try:
            depth = depth_pixels(message)
            zoom(self._size, depth.shape[::-1], "colour")
        except InputError as error:
            self._note(f"in {self.topics.depth}, {str(error).rstrip('.')}")
            return None
        return depth

    def _note(self, problem: str) -> None:
        if (text := f"{self.path.name}: {problem}.") not in self._problems:
            self._problems.append(text)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            from rosbags.highlevel import AnyReader
            from rosbags.typesys import Stores, get_typestore
        except ImportError as error:
            raise InputError(
                f'{self.path.name} needs the ros extra: pip install ".[ros]" in the checkout.'
            ) from error
        if not self.path.exists():
            raise InputError(f"{self.path} does not exist.")
        try:
            # Recordings from before ROS 2 Iron do not define their own messages.
            with AnyReader([self.path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
                yield reader
        except InputError as error:
            raise InputError(f"{self.path.name}: {str(error).rstrip('.')}.") from error
        except Exception as error:  # rosbags lets the errors of its stores and parsers through
            raise InputError(
                f"{self.path.name} is not a ROS recording, or is damaged or cut short ({error!s:.200})."
            ) from error


def _first_messages(reader: Any) -> dict[str, Topic]:
    found = {}
    for name, topic in reader.topics.items():
        if (kind := (topic.msgtype or "").rpartition("/")[2]) in KINDS and topic.msgcount:
            with closing(_messages(reader, [name])) as messages:
                for _, _, first in islice(messages, 1):
                    found[name] = Topic(name, kind, first)
    return found


def _messages(
    reader: Any, topics: list[str], since_s: float | None = None
) -> Generator[tuple[str, float, Any], None, None]:
    """Each message's topic, time and content. One without a stamp has the time when it was logged."""
    connections = [connection for connection in reader.connections if connection.topic in topics]
    for connection, logged_ns, data in reader.messages(connections, since_s and int(1e9 * since_s)):
        message = reader.deserialize(data, connection.msgtype)
        stamp = message.header.stamp
        yield connection.topic, stamp.sec + stamp.nanosec / 1e9 or logged_ns / 1e9, message


def _place(message: Any) -> tuple[float, float, float]:
    if hasattr(message, "latitude"):
        has_fix, variance = message.status.status >= 0, message.position_covariance[0]
        error_m = variance**0.5 if message.position_covariance_type and variance > 0 else 0
        return message.longitude if has_fix else np.nan, message.latitude, error_m
    point = getattr(message.pose, "pose", message.pose).position
    return point.x, point.y, point.z
