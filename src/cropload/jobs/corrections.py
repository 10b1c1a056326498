"""A person's corrections to the fruit of a photo, kept apart from what any model finds.

They are filed under a hash of the photo's file, so they follow a photo that is renamed, and never
reach another of the same name.
"""

import hashlib
import json
import os
import threading
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from cropload.core.columns import Bools, Columns, Floats, Ints, column
from cropload.core.errors import InputError
from cropload.core.shapes import pairs_within
from cropload.core.types import Detections
from cropload.io.atomic import replacing

APP_FILE = "cropload-app.json"
"""Marks the folder of the web app. Its corrections hold for every photo below it."""
MOST_MARKS = 100_000
_VERSION = 1
_SAVING = threading.Lock()

Review = Literal["", "corrected", "checked"]


class ConflictError(InputError):
    """What is being saved was changed elsewhere since it was read."""


class Origin(IntEnum):
    """Who drew a fruit. An added one has its neighbours' size, which is no measurement."""

    MODEL = 0
    ADDED = 1
    SIZED = 2


@dataclass(frozen=True, eq=False)
class Marks(Columns):
    """Fruit as a person sees it: the columns of `Detections`, and each fruit's `Origin`."""

    xy: Floats = column(2)
    score: Floats = column(missing=1.0)
    ellipse: Floats = column(5, missing=np.nan)
    visible_share: Floats = column(missing=np.nan)
    bunch: Ints = column(dtype=np.int32, missing=-1)
    origin: Ints = column(dtype=np.int32, missing=Origin.MODEL)

    @classmethod
    def of(cls, found: Detections) -> Self:
        return cls(found.xy, found.score, found.ellipse, found.visible_share, found.bunch)

    def detections(self) -> Detections:
        ellipse = np.where(self.origin[:, None] == Origin.ADDED, np.nan, self.ellipse)
        return Detections(self.xy, self.score, ellipse, self.visible_share, self.bunch)

    def rows(self) -> list[list[float | None]]:
        """For JSON: x, y, score, the ellipse's five, visible share, bunch and origin. NaN is None."""
        table = np.column_stack([getattr(self, spec.name) for spec in fields(self)]).round(3)
        return list(np.where(np.isnan(table), None, table.astype(object)).tolist())  # type: ignore[call-overload]

    @classmethod
    def from_rows(cls, rows: Any) -> Self:
        table = _table(rows, 11, needed=[0, 1, 9, 10])
        if (table[:, 5:7] <= 0).any() or not np.isin(table[:, 10], list(Origin)).all():
            raise ValueError("a fruit has no size or no origin")
        bunch, origin = table[:, 9:].T.astype(int)
        return cls(table[:, :2], table[:, 2], table[:, 3:8], table[:, 8], bunch, origin)

    def radius_px(self) -> Floats:
        """(N,) NaN for fruit with no outline."""
        return np.sqrt(self.ellipse[:, 2] * self.ellipse[:, 3]) / 2


def _no_marks() -> Marks:
    return Marks.concatenate([])


@dataclass(frozen=True, eq=False)
class Correction:
    """One photo as a person left it.

    Attributes:
        model_id: of the model whose fruit was on the screen.
        fruit: all that was shown, the model's fruit included.
        removed: the model's fruit that was taken away.
        cleared: (N, 4) boxes in which no model's fruit counts.
        checked: whether `fruit` was declared right. It then stands whatever the model.
        revision: how often it has been saved.
        photo: the photo's name at the time, for a person who reads the file.
        editor: names the page that saved it, which may save again without having heard the answer.
    """

    model_id: str = ""
    fruit: Marks = field(default_factory=_no_marks)
    removed: Marks = field(default_factory=_no_marks)
    cleared: Floats = field(default_factory=lambda: np.empty((0, 4)))
    checked: bool = False
    revision: int = 0
    photo: str = ""
    editor: str = ""

    @property
    def review(self) -> Review:
        edited = len(self.removed) or len(self.cleared) or self.fruit.origin.any()
        return "checked" if self.checked else "corrected" if edited else ""

    def apply(self, found: Detections, model_id: str) -> Detections:
        """The fruit that counts, given what that model found."""
        return self.marks(found, model_id).detections() if self.review else found

    def marks(self, found: Detections, model_id: str) -> Marks:
        """The same, with who drew each fruit."""
        if not self.review:
            return Marks.of(found)
        if self.checked or model_id == self.model_id:
            return self.fruit
        new, own = Marks.of(found), self.fruit[self.fruit.origin != Origin.MODEL]
        # Untouched fruit competes for the new detections, so that an edit never takes its neighbour's.
        known = Marks.concatenate([own, self.removed, self.fruit[self.fruit.origin == Origin.MODEL]])
        twin = _twins(new, known)
        edited = (twin >= 0) & (twin < len(own) + len(self.removed))
        kept = new[~edited & ~_inside(new.xy, self.cleared)]
        return Marks.concatenate([kept, replace(own, bunch=_nearest_bunch(own, new))])

    def to_json(self) -> dict[str, Any]:
        tables = {"fruit": self.fruit.rows(), "removed": self.removed.rows()}
        return {"version": _VERSION, **vars(self), **tables, "cleared": self.cleared.tolist()}

    @classmethod
    def from_json(cls, content: Any) -> Self:
        """Raises InputError if `content` is not what `to_json` gives."""
        try:
            if content["version"] != _VERSION:
                raise ValueError("they need a newer cropload")
            return cls(
                str(content["model_id"]),
                Marks.from_rows(content["fruit"]),
                Marks.from_rows(content["removed"]),
                _table(content["cleared"], 4, needed=[0, 1, 2, 3]),
                content["checked"] is True,
                int(content["revision"]),
                str(content.get("photo", "")),
                str(content.get("editor", "")),
            )
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"The corrections cannot be read: {error}.") from error


@dataclass(frozen=True)
class Corrections:
    """The corrections in an app's folder: a file for each photo, by its `photo_key`."""

    app: Path

    def path(self, key: str) -> Path:
        return self.app / "corrections" / f"{key}.json"

    def read(self, key: str) -> Correction:
        """Empty, with revision 0, for a photo that has none."""
        try:
            return Correction.from_json(json.loads(self.path(key).read_bytes()))
        except FileNotFoundError:
            return Correction()
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.path(key)} is damaged. Restore or delete it. ({error})") from error

    def save(self, key: str, correction: Correction) -> Correction:
        """Put `correction` on the disk, and return it with its new revision.

        Raises:
            ConflictError: if another editor has saved since the revision that `correction` began from.
        """
        with _SAVING:
            stored = self.read(key)
            is_own = correction.editor and correction.editor == stored.editor
            if stored.revision != correction.revision and not is_own:
                raise ConflictError("This photo has been changed in another tab or on another device.")
            saved = replace(correction, revision=stored.revision + 1)
            with replacing(self.path(key)) as draft, draft.open("w") as file:
                file.write(json.dumps(saved.to_json(), separators=(",", ":")))
                file.flush()
                os.fsync(file.fileno())  # a person's work must outlast a power cut too
        return saved


def photo_key(path: Path) -> str:
    """What identifies a photo, whatever its name."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def app_folder(path: Path) -> Path | None:
    """The app's folder that is or holds `path`, if there is one."""
    path = path.resolve()
    return next((folder for folder in (path, *path.parents) if os.path.isfile(folder / APP_FILE)), None)  # noqa: PTH113 (never raises)


def correction_of(photo: Path) -> Correction:
    """The photo's corrections. They are empty unless it lies in an app's folder."""
    app = app_folder(photo.parent)
    return Corrections(app).read(photo_key(photo)) if app else Correction()


def _table(rows: Any, width: int, needed: list[int]) -> Floats:
    if len(rows) > MOST_MARKS:
        raise ValueError(f"a photo may have {MOST_MARKS:,} marks")
    table = np.array(rows, float).reshape(len(rows), width)
    if np.isnan(table[:, needed]).any() or (np.abs(table) > 1e6).any():
        raise ValueError("a number is missing or too large")
    return table


def _inside(xy: Floats, boxes: Floats) -> Bools:
    inside = np.zeros(len(xy), bool)
    for box in boxes:
        inside |= ((xy >= box[:2]) & (xy <= box[2:])).all(1)
    return inside


def _near_pairs(first: Marks, second: Marks, radii: float) -> list[tuple[int, int]]:
    """The pairs that are less than `radii` of the first one's radius apart, nearest first."""
    order, reach = np.argsort(second.xy[:, 0]), radii * np.nan_to_num(first.radius_px(), nan=12)
    one, other = pairs_within(second.xy[order, 0], first.xy[:, 0] - reach, first.xy[:, 0] + reach)
    other = order[other]
    apart = np.hypot(*(first.xy[one] - second.xy[other]).T)
    near = np.flatnonzero(apart < reach[one])
    near = near[np.argsort(apart[near], kind="stable")]
    return list(zip(one[near].tolist(), other[near].tolist(), strict=True))


def _twins(new: Marks, known: Marks) -> Ints:
    """For each new fruit, the row of `known` that is the same fruit, or -1."""
    twin, taken = np.full(len(new), -1), set()
    for old, fresh in _near_pairs(known, new, radii=1):
        if twin[fresh] < 0 and old not in taken:
            twin[fresh] = old
            taken.add(old)
    return twin


def _nearest_bunch(own: Marks, new: Marks) -> Ints:
    """Another model numbers the bunches anew, so a person's fruit joins the one that it touches."""
    bunch = np.full(len(own), -1)
    for mine, neighbour in reversed(_near_pairs(own, new, radii=4)):
        bunch[mine] = new.bunch[neighbour]
    return bunch
