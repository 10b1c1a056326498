"""Which topics of a ROS recording hold the film, its depth, its camera and its positions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from cropload.core.errors import InputError
from cropload.io.ros_images import encoding_of, is_colour, is_depth

IMAGES = ("Image", "CompressedImage")
POSES = ("Odometry", "PoseStamped", "PoseWithCovarianceStamped")
KINDS = (*IMAGES, *POSES, "NavSatFix", "CameraInfo")
NONE = "none"
_ALIGNED = ("aligned", "registered", "to_rgb", "to_color")
_LISTED = 12


@dataclass(frozen=True)
class Topics:
    """The topics to read from a recording. An empty one is found by itself, and `"none"` is not used."""

    colour: str = ""
    depth: str = ""
    info: str = ""
    position: str = ""


@dataclass(frozen=True)
class Topic:
    """A topic's type of message, without its package, and its first message."""

    name: str
    kind: str
    first: Any

    @property
    def frame(self) -> str:
        return str(self.first.header.frame_id).lstrip("/")


def choose_topics(topics: Mapping[str, Topic], asked: Topics) -> tuple[Topics, list[str]]:
    """The topics to read, empty where there is none; and what a user should know of that choice."""

    def of_kind(*kinds: str, test: Callable[[Any], bool] = bool) -> list[Topic]:
        return [topic for topic in topics.values() if topic.kind in kinds and test(topic.first)]

    colours = of_kind(*IMAGES, test=is_colour)
    # Depth cameras also record grey pictures, in infrared.
    coloured = [topic for topic in colours if encoding_of(topic.first) != "mono8"]
    colour = _one("colour", asked.colour, colours, coloured or colours)
    if not colour:
        found = ", ".join(f"{topic.name} ({encoding_of(topic.first)})" for topic in of_kind(*IMAGES))
        raise InputError(f"it has no colour images in a supported encoding. {found[:500]}".strip())
    frame, notes = topics[colour].frame, []

    depths = of_kind(*IMAGES, test=is_depth)
    named = [topic for topic in depths if any(word in topic.name for word in _ALIGNED)]
    aligned = [topic for topic in depths if topic.frame == frame]
    depth = _one("depth", asked.depth, depths, [t for t in aligned if t in named] or aligned or named)
    if depths and not (depth or asked.depth):
        notes.append(
            f"{depths[0].name} is not in the colour camera's frame, so depth is not used. "
            "If it is aligned, name it as the depth topic."
        )

    infos = of_kind("CameraInfo", test=lambda info: matrix_of(info)[0] > 0)
    fitting = [topic for topic in infos if topic.frame == frame] or (infos if len(infos) == 1 else [])
    closest = sorted(
        fitting, key=lambda topic: len(set(topic.name.split("/")) ^ set(colour.split("/")))
    )[:1]
    info = _one("info", asked.info, infos, closest)

    # Stamped poses are often a planner's goals, so they are read only if asked for.
    usual = of_kind("Odometry") or of_kind("NavSatFix")
    position = _one("position", asked.position, of_kind(*POSES, "NavSatFix"), usual)
    return Topics(colour, depth, info, position), notes


def matrix_of(info: Any, rectified: bool = False) -> list[float]:
    """The nine numbers of a CameraInfo's camera matrix, which ROS 1 names in capitals."""
    plain, projection = (getattr(info, name if hasattr(info, "k") else name.upper()) for name in "kp")
    matrix = projection.reshape(3, 4)[:, :3] if rectified and projection[0] > 0 else plain
    return [*matrix.ravel().tolist()]


def _one(role: str, asked: str, possible: list[Topic], likely: list[Topic]) -> str:
    """The topic that was asked for, or else the only likely one, or else nothing."""
    if asked.lower() == NONE and role != "colour":
        return ""
    if asked:
        for topic in possible:
            if topic.name.lstrip("/") == asked.lstrip("/"):
                return topic.name
        raise InputError(f"{asked} is not one of its {role} topics, which are: {_listed(possible)}.")
    names = {topic.name for topic in likely}
    # A compressed copy is published below the topic that it copies.
    likely = [topic for topic in likely if topic.name.rpartition("/")[0] not in names]
    if len(likely) > 1:
        raise InputError(
            f"its {role} topic could be {_listed(likely)}. "
            f"Choose one with --{role}-topic, or {role}_topic in survey.toml."
        )
    return likely[0].name if likely else ""


def _listed(topics: list[Topic]) -> str:
    return " or ".join(sorted(topic.name for topic in topics)[:_LISTED]) or "none"
