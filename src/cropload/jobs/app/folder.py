"""The one folder in which the app reads and writes."""

import filecmp
import itertools
import json
import os
import shutil
import threading
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from cropload.core.errors import InputError
from cropload.core.ids import natural_order
from cropload.io.atomic import write_bytes
from cropload.io.photos import SKIP_FILE
from cropload.jobs.corrections import APP_FILE, Corrections
from cropload.jobs.detectors import NamedDetector, named_detector
from cropload.runtime.card import CARD_FILE, Card, model_folder, read_card, shipped_names

OWN_FOLDERS = ("photos", "corrections", "results", "models", "blocks", "dates", "trash")
_VERSION = 1
_LONGEST_NAME_BYTES, _DEEPEST = 200, 8
_MOVING = threading.Lock()


class MissingError(InputError):
    """What was asked for is not in the folder."""


@dataclass(frozen=True)
class AppFolder:
    """An app's folder. `root` has no links in it."""

    root: Path

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        """Make the folder an app's, if it is not one yet. Nothing in it is changed."""
        root = Path(folder).resolve()
        if root.is_file():
            raise InputError(f"{folder} is a file. The app needs a folder.")
        if not (root / APP_FILE).exists():
            write_json(root / APP_FILE, {})
        read_json(root / APP_FILE)
        return cls(root)

    @property
    def corrections(self) -> Corrections:
        return Corrections(self.path("corrections").parent)

    def holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def path(self, *parts: str | Path) -> Path:
        """A place below the root. One that leads out of it, also by a link, is refused."""
        path = self.root.joinpath(*parts)
        if "\0" in str(path) or not self.holds(path):
            raise InputError(f"{Path(*parts)} is outside the app's folder. Copy it into {self.root}.")
        return path

    def cache(self, *parts: str) -> Path:
        """A place for what can be made again."""
        return self.path(".cache", *parts)

    def names_in(self, *parts: str | Path) -> list[str]:
        """What a folder holds, less hidden files and links that lead out."""
        folder = self.path(*parts)
        found = [p for p in folder.glob("[!.]*") if self.holds(p) and p.name.isprintable()]
        return sorted((path.name for path in found), key=natural_order)

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Where an upload goes until it is whole."""
        path = self.cache("incoming", uuid.uuid4().hex)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def drop_drafts(self) -> None:
        """Delete the uploads that a killed server left unfinished."""
        shutil.rmtree(self.cache("incoming"), ignore_errors=True)

    def keep(self, draft: Path, wanted: Path) -> tuple[Path, bool]:
        """Move an upload to `wanted`, or to `name (2)` if another file has that name.

        Returns its place, and whether it is new: the same file is not kept twice.
        """
        self.path(wanted).parent.mkdir(parents=True, exist_ok=True)
        with _MOVING:
            for number in itertools.count(1):
                path = self.path(
                    wanted if number == 1 else wanted.with_stem(f"{wanted.stem} ({number})")
                )
                if not path.exists():
                    return draft.replace(path), True
                if filecmp.cmp(draft, path, shallow=False):
                    break
        return path, False

    def discard(self, path: Path) -> None:
        """Move a file or folder into `trash`. The app deletes nothing that a person gave it."""
        moment = datetime.now().strftime("%Y-%m-%d %H.%M.%S.%f")
        target = self.path(self.set_apart("trash"), moment, path.relative_to(self.root))
        target.parent.mkdir(parents=True)
        path.replace(target)

    def set_apart(self, name: str) -> Path:
        """One of the app's folders, marked so that a count of the whole passes over it."""
        write_bytes(self.path(name, SKIP_FILE), b"")
        return self.path(name)

    def model_folder(self, model: str) -> Path:
        """A shipped model by its name, or one of the app's as `models/NAME`."""
        return model_folder(model if model in shipped_names() else self.path(model))

    def card(self, model: str) -> Card:
        return read_card(self.model_folder(model))

    def detector(self, model: str) -> NamedDetector:
        folder = self.model_folder(model)
        return _loaded(folder, stamp(folder / CARD_FILE))

    def models(self) -> dict[str, Card]:
        """The cards of the models that count fruit."""
        cards = {}
        for model in [*shipped_names(), *(f"models/{name}" for name in self.names_in("models"))]:
            with suppress(InputError):
                cards[model] = self.card(model)
        return {model: card for model, card in cards.items() if card.kind != "thinning"}


@lru_cache(maxsize=3)
def _loaded(folder: Path, _: str) -> NamedDetector:
    return named_detector(folder)


def checked_name(name: str) -> str:
    """`name` as the name of one file or folder.

    >>> checked_name(" North, 2 May ")
    'North, 2 May'
    """
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if not name:
        raise InputError("Give it a name.")
    if name.startswith(".") or not name.isprintable() or set(name) & set("/\\"):
        raise InputError(f"A name cannot start with a dot, or hold / or \\. Change {name!r}.")
    if len(name.encode()) > _LONGEST_NAME_BYTES:
        raise InputError(f"The name {name[:30]!r}… is too long.")
    return name


def checked_path(name: str) -> Path:
    """`name` as a file's place below some folder, such as `row 3/12.jpg`."""
    if name.count("/") > _DEEPEST:
        raise InputError(f"Folders may be nested {_DEEPEST} deep.")
    return Path(*map(checked_name, name.split("/")))


def stamp(path: Path) -> str:
    """Changes whenever the file does. Empty if there is none."""
    try:
        facts = path.stat()
    except FileNotFoundError:
        return ""
    return f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ino}"


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_bytes(path, json.dumps({"version": _VERSION, **content}).encode())


def read_json(path: Path) -> dict[str, Any]:
    """What `write_json` wrote; empty if there is no file."""
    try:
        content = dict(json.loads(path.read_bytes()))
        if content.pop("version", None) != _VERSION:
            raise ValueError("it is from another version of cropload")
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} cannot be read: {error}. Restore or delete it.") from error
    return content


def read_cached(path: Path) -> dict[str, Any]:
    """The same for a file that can be made again, so that damage to it costs only time."""
    try:
        return read_json(path)
    except InputError:
        return {}
