"""What all label formats have in common: marks on a photo, each with a class name."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from cropload.core.columns import Floats
from cropload.core.errors import InputError
from cropload.core.shapes import ellipse_boxes
from cropload.core.types import FruitLabels, Labels
from cropload.io.labels.regions import Region

Size = tuple[int, int]
"""A photo's (width, height) in pixels."""

FRUIT, BUNCH = "fruit", "bunch"
_BUNCH_NAME = re.compile("bunch|cluster", re.IGNORECASE)
_FRUIT_NAME = re.compile("berr(y|ies)|fruit", re.IGNORECASE)


class Mark(NamedTuple):
    """One labelled thing. A fruit lies in the bunch mark that has the same `group`."""

    kind: str
    xy: Sequence[float]
    box: Sequence[float] = (math.nan,) * 4
    ellipse: Sequence[float] = (math.nan,) * 5
    visible_share: float = math.nan
    group: int | None = None
    region: Region | None = None


def outline_mark(kind: str, points: ArrayLike) -> Mark:
    """The mark of a dot, of a box's two corners, or of a polygon."""
    corners = np.asarray(points, float).reshape(-1, 2)
    near, far = corners.min(0), corners.max(0)
    xy = (near + far) / 2
    if (near == far).all():
        return Mark(kind, xy.tolist())
    if len(corners) > 2 and (moments := cv2.moments(corners.astype(np.float32)))["m00"]:
        xy = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    # Tools write a box as a polygon of its corners too.
    is_box = ((corners == near) | (corners == far)).all()
    return Mark(kind, xy.tolist(), [*near, *far], region=None if is_box else [corners])


def fitted_to(size: Size, marks: list[Mark], stated: tuple[float, float]) -> list[Mark]:
    """Scale marks that were drawn on a copy of the `stated` size. Tools write 0 for an unknown size."""
    if not all(stated) or stated == size:
        return marks
    scale = size[0] / stated[0]
    if abs(stated[1] * scale - size[1]) > 1 + scale:
        raise ValueError(
            f"it is for a photo of {stated[0]:g} x {stated[1]:g} px, and the upright photo has "
            f"{size[0]} x {size[1]}"
        )
    return [
        mark._replace(
            xy=[value * scale for value in mark.xy],
            box=[value * scale for value in mark.box],
            ellipse=[*(value * scale for value in mark.ellipse[:4]), mark.ellipse[4]],
            region=[piece * scale for piece in mark.region]
            if isinstance(mark.region, list)
            else mark.region,
        )
        for mark in marks
    ]


def fruit_kinds(used: set[str], chosen: Collection[str], bunches_suffice: bool = False) -> set[str]:
    """Which of a set's class names mean fruit: those `chosen`, or else all if that is beyond doubt."""
    listed = ", ".join(sorted(used)[:20])
    if unknown := set(chosen) - used:
        raise InputError(f"No label has the class {min(unknown)!r}. The classes are: {listed}.")
    if chosen:
        return set(chosen)
    kinds = {kind for kind in used if not is_bunch(kind)}
    unnumbered = {re.sub(r"(?<=\D)\d+$", "", kind).strip("-_ ").lower() for kind in kinds}
    if len(unnumbered) > 1 and not all(map(_FRUIT_NAME.search, kinds)):
        raise InputError(
            f"The labels have several classes: {listed}. Name those that are fruit with --class."
        )
    if used and not kinds and not bunches_suffice:
        raise InputError(f"The labels mark only bunches ({listed}), and no single fruit.")
    return kinds


def is_bunch(kind: str) -> bool:
    return bool(_BUNCH_NAME.search(kind))


def labels_of(marks: list[Mark], kinds: set[str]) -> Labels:
    """Sort a photo's marks into fruit, of the given `kinds`, and bunches."""
    fruit = [mark for mark in marks if mark.kind in kinds]
    bunches = [m for m in marks if m.kind not in kinds and is_bunch(m.kind) and not math.isnan(m.box[0])]
    rows = {mark.group: row for row, mark in enumerate(bunches) if mark.group is not None}
    return Labels(
        FruitLabels(
            xy=np.array([mark.xy for mark in fruit]),
            box=np.array([mark.box for mark in fruit]),
            ellipse=np.array([mark.ellipse for mark in fruit]),
            visible_share=np.array([mark.visible_share for mark in fruit]),
            bunch=np.array([-1 if mark.group is None else rows.get(mark.group, -1) for mark in fruit]),
        ),
        np.array([mark.box for mark in bunches], np.float32).reshape(-1, 4),
    )


def boxes_of(fruit: FruitLabels, size: Size) -> Floats:
    """(N, 4) each fruit's box, or else its outline's box within the photo. NaN for dots."""
    around_outline = ellipse_boxes(fruit.ellipse).clip(0, np.tile(size, 2)).astype(np.float32)
    return np.where(np.isnan(fruit.box), around_outline, fruit.box)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever its content makes a reader raise."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path} cannot be used as labels: {error} is missing.") from error
    except (ValueError, TypeError, IndexError, AttributeError, SyntaxError, RecursionError) as error:
        raise InputError(f"{path} cannot be used as labels: {error}.") from error
