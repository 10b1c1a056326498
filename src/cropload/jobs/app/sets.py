"""A set of photos that share a model, a scale and their tags."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from cropload.core.errors import InputError
from cropload.geometry.scale import Scale
from cropload.io.kept import fingerprint
from cropload.io.photo_tags import PhotoTags, tags_from_names, tags_from_table
from cropload.io.photos import PHOTO_SUFFIXES, PhotoFile, find_photos, printable
from cropload.io.settings import validated
from cropload.jobs.app.folder import (
    OWN_FOLDERS,
    AppFolder,
    MissingError,
    checked_name,
    read_cached,
    read_json,
    stamp,
    write_json,
)
from cropload.jobs.corrections import ConflictError, Corrections, photo_key
from cropload.jobs.count import count_photos
from cropload.jobs.count_kept import Keeper
from cropload.jobs.measure import Measurer, PhotoResult
from cropload.jobs.parallel import map_in_order

LOOSE = "Photos already in this folder"
"""The set of the photos that lie in the app's folder, but not in a set's."""
_SETTINGS_FILE = "cropload-set.json"
_INDEX_EVERY_S = 1.5
_SAVING = threading.Lock()

Progress = Callable[[int, int | None], None]
Line = dict[str, Any]


class SetSettings(BaseModel):
    """What a person chose for a set.

    Attributes:
        scale: the fields of `Scale` that are given.
        pattern, table: where the photos' tags come from; `table` is a file in the set's folder.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    revision: int = 0
    model: str = "grape"
    scale: dict[str, float] = {}
    pattern: str = ""
    table: str = ""


@dataclass(frozen=True)
class PhotoSet:
    """A set as it is now. What it has read stays as read, so make a new one for each piece of work."""

    app: AppFolder
    name: str

    @classmethod
    def all_in(cls, app: AppFolder) -> list[Self]:
        sets = [cls(app, name) for name in app.names_in("photos") if app.path("photos", name).is_dir()]
        return [*sets, loose] if (loose := cls(app, LOOSE)).photos else sets

    @classmethod
    def named(cls, app: AppFolder, name: str) -> Self:
        if name.startswith(".") or Path(name).name != name or not cls(app, name).folder.is_dir():
            raise MissingError(f"There is no set of photos named {name!r}.")
        return cls(app, name)

    @classmethod
    def create(cls, app: AppFolder, name: str, model: str) -> Self:
        new = cls(app, checked_name(name))
        app.card(model)
        if new.folder.exists():
            raise InputError(f"There is a set named {new.name!r} already. Choose another name.")
        write_json(new.folder / _SETTINGS_FILE, SetSettings(model=model).model_dump())
        return new

    @cached_property
    def folder(self) -> Path:
        return self.app.root if self.name == LOOSE else self.app.path("photos", self.name)

    @cached_property
    def settings(self) -> SetSettings:
        path = self.app.path(self.folder, _SETTINGS_FILE)
        return validated(SetSettings, read_json(path), str(path))

    def change(self, changes: dict[str, Any]) -> None:
        """Store new settings if they can be used. A `revision` among them must be the stored one."""
        with _SAVING:
            old = PhotoSet(self.app, self.name).settings
            if changes.get("revision", old.revision) != old.revision:
                raise ConflictError("These settings have been changed in another tab. Reload the page.")
            stated = old.model_dump() | changes | {"revision": old.revision + 1}
            new = validated(SetSettings, stated, "The settings")
            self.app.card(new.model)
            _scale(new)
            if (new.pattern, new.table) != (old.pattern, old.table):
                self.tags(new)
            write_json(self.folder / _SETTINGS_FILE, new.model_dump())

    @cached_property
    def photos(self) -> list[PhotoFile]:
        """In order of name."""
        with suppress(InputError):  # there are none
            found = find_photos(self._loose_places() if self.name == LOOSE else [self.folder])
            if self.name == LOOSE:
                found = [
                    PhotoFile(path, printable(path.relative_to(self.folder).as_posix()))
                    for path, _ in found
                ]
            return [photo for photo in found if photo.path.is_file() and self.app.holds(photo.path)]
        return []

    def _loose_places(self) -> list[Path]:
        app = self.app
        places = [app.path(name) for name in app.names_in() if name not in OWN_FOLDERS]
        folders = [place for place in places if place.is_dir()]
        places += [app.path("photos", name) for name in app.names_in("photos")]
        return folders + [p for p in places if p.suffix.lower() in PHOTO_SUFFIXES and p.is_file()]

    def photo(self, name: str) -> PhotoFile:
        path = self.app.path(self.folder, name)
        if ".." not in Path(name).parts and path.is_relative_to(self.folder) and path.is_file():
            return PhotoFile(path, name)
        raise MissingError(f"There is no photo named {name!r} in this set.")

    def photo_with_key(self, name: str, key: str) -> PhotoFile:
        """The photo, if it is still the one that a page was shown."""
        if self.key_of(photo := self.photo(name)) != key:
            raise MissingError(f"{name} has been replaced by another photo. Reload the page.")
        return photo

    def key_of(self, photo: PhotoFile) -> str:
        return _key(photo.path, stamp(photo.path))

    def keys(self) -> dict[PhotoFile, str]:
        """The key of each photo that can be read."""
        keys = {}
        for photo in self.photos:
            line = self._index.get(photo.name, {})
            with suppress(OSError):
                keys[photo] = (
                    line["key"] if line.get("stamp") == stamp(photo.path) else self.key_of(photo)
                )
        return keys

    def tags(self, settings: SetSettings | None = None) -> PhotoTags:
        settings, paths = settings or self.settings, [photo.path.as_posix() for photo in self.photos]
        if settings.pattern and paths:
            return tags_from_names(paths, settings.pattern)
        if settings.table and paths:
            return tags_from_table(paths, self.app.path(self.folder, settings.table))
        return PhotoTags()

    @cached_property
    def measure(self) -> Keeper:
        """Gives a photo's result, and finds its fruit only if that has not been done."""
        return Keeper(
            self.results, Measurer(self.app.detector(self.settings.model), _scale(self.settings))
        )

    def lines(self) -> list[Line]:
        """A line for each photo. One whose result is out of date has only a name and a status."""
        waiting = {"status": "waiting"}
        return [(self._fresh_line(photo) or waiting) | {"name": photo.name} for photo in self.photos]

    def count(self, progress: Progress) -> None:
        """Count the photos that are new, or whose settings or corrections have changed."""
        index = {photo.name: line for photo in self.photos if (line := self._fresh_line(photo))}
        waiting = [photo for photo in self.photos if photo.name not in index]
        progress(0, len(waiting))
        workers, written_at = min(self.measure.measurer.detector.workers, len(waiting)), time.monotonic()
        try:
            with closing(map_in_order(self._new_line, waiting, max(workers, 1))) as lines:
                for done, (photo, line) in enumerate(zip(waiting, lines, strict=True), 1):
                    index[photo.name] = line
                    if time.monotonic() > written_at + _INDEX_EVERY_S:
                        write_json(self._index_file, {"photos": self._index | index})
                        written_at = time.monotonic()
                    progress(done, len(waiting))
        finally:
            lines_now = self._index | index
            kept = {
                photo.name: lines_now[photo.name] for photo in self.photos if photo.name in lines_now
            }
            write_json(self._index_file, {"photos": kept})

    def write_results(self, overlays: bool, progress: Progress) -> None:
        """Bring `results` up to date, as `cropload count` writes it."""
        settings, record = self.settings, self._index_file.with_name("results.json")
        table = self.app.path(self.folder, settings.table) if settings.table else None
        bases = [(photo.name, self._basis(key)) for photo, key in self.keys().items()]
        basis, made = fingerprint(bases, settings.pattern, table and stamp(table)), read_cached(record)
        is_whole = made.get("stamp") == stamp(self.results / "counts.csv")
        if is_whole and made.get("basis") == basis and made["overlays"] >= overlays:
            return
        paths = [photo.path for photo in self.photos]
        # Given the folder, the tables name photos as the list does. But a link in it may lead out.
        is_plain = self.name != LOOSE and len(find_photos([self.folder])) == len(paths)
        count_photos(
            self.folder if is_plain else paths,
            self.results,
            model=self.measure.measurer.detector,
            scale=self.measure.measurer.scale,
            photo_table=table,
            pattern=settings.pattern or None,
            overlays=overlays,
            progress=progress,
        )
        written = stamp(self.results / "counts.csv")
        write_json(record, {"basis": basis, "overlays": overlays, "stamp": written})

    @property
    def results(self) -> Path:
        return self.app.path("results", self.name)

    @cached_property
    def _index_file(self) -> Path:
        return self.app.cache("sets", self.name, "index.json")

    @cached_property
    def _index(self) -> dict[str, Line]:
        return dict(read_cached(self._index_file).get("photos", {}))

    @cached_property
    def _settings_basis(self) -> str:
        measurer = self.measure.measurer
        return fingerprint(measurer.detector.model_id, measurer.detector.card, measurer.scale)[:12]

    @cached_property
    def _corrections(self) -> Corrections:
        return self.app.corrections

    def _basis(self, key: str) -> str:
        """All that the result of the photo with that key depends on."""
        return f"{self._settings_basis} {key} {stamp(self._corrections.path(key))}"

    def _fresh_line(self, photo: PhotoFile) -> Line | None:
        line = self._index.get(photo.name)
        is_fresh = (
            line and line["stamp"] == stamp(photo.path) and line["basis"] == self._basis(line["key"])
        )
        return line if is_fresh else None

    def _new_line(self, photo: PhotoFile) -> Line:
        now, key = stamp(photo.path), ""
        with suppress(OSError):  # measuring it then fails, and says why
            key = self.key_of(photo)
        return {"stamp": now, "key": key, "basis": self._basis(key)} | summarise(self.measure(photo))


@lru_cache(maxsize=256)
def _key(path: Path, _: str) -> str:
    return photo_key(path)


def summarise(result: PhotoResult) -> Line:
    """What the list shows of a photo. `doubt` is 0 for a checked one, and above 1 with a warning."""
    fruit, traits = result.fruit, result.traits.photo
    unsure = 1 - float(fruit.score.mean()) if fruit else 0.0
    line = {name: getattr(result, name) for name in ("count", "status", "review", "countable")}
    line["note"] = "; ".join(result.notes)
    line["doubt"] = (
        0 if result.review == "checked" else unsure + bool(result.notes) + (not result.countable)
    )
    for name in ("fruit_diameter_mm", "fruit_diameter_px", "well_seen", "bunches"):
        line[name] = round(float(traits[name]), 2) if np.isfinite(traits.get(name, np.nan)) else None
    return line


def _scale(settings: SetSettings) -> Scale:
    if unknown := settings.scale.keys() - Scale.__dataclass_fields__.keys():
        raise InputError(f"A scale has no {min(unknown)!r}.")
    return Scale(**settings.scale)
