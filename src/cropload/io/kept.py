"""The finished pieces of a long job, kept so that a later run need not make them again."""

import hashlib
import json
import os
import shutil
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from cropload import __version__
from cropload.io.atomic import DRAFT, link_or_copy, write_bytes

Item = TypeVar("Item")
KEPT = ".kept"
_VERSION = 1


@dataclass(frozen=True, eq=False)
class Piece:
    """What one item of a job gives.

    Attributes:
        facts: anything that JSON holds.
        tables: named sets of named arrays.
        files: contents by a short name of their kind; once kept, their paths.
    """

    facts: dict[str, Any]
    tables: Mapping[str, Mapping[str, NDArray[Any]]] = field(default_factory=dict)
    files: Mapping[str, bytes | Path] = field(default_factory=dict)
    worth_keeping: bool = True

    def place(self, kind: str, path: Path) -> None:
        """Put one of `files` at `path`, in a draft folder. A kept one takes no more disk space."""
        content = self.files[kind]
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            link_or_copy(content, path)


class Key(NamedTuple):
    """Which item a piece is of, a `fingerprint` of all that it depends on, and the files it needs."""

    item: str
    fingerprint: str
    kinds: tuple[str, ...] = ()


def fingerprint(*facts: object) -> str:
    """A hash of the facts' `repr`, and of this installation of the program."""
    return hashlib.sha256(ascii((_installation(), facts)).encode()).hexdigest()


def file_stamp(path: Path) -> tuple[int, int]:
    """What changes when a file does."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@cache
def _installation() -> tuple[str, int]:
    # Two checkouts may share a version number.
    return __version__, max(file.stat().st_mtime_ns for file in Path(__file__).parents[1].rglob("*.py"))


class Kept:
    """The pieces in a hidden folder below `out`. Any that is damaged or out of date is made again."""

    def __init__(self, out: Path) -> None:
        self._folder = out / KEPT

    def resume(
        self,
        run: Callable[[Iterable[Item]], Generator[Piece, None, None]],
        items: Iterable[Item],
        key_of: Callable[[Item], Key | None],
    ) -> Generator[tuple[Item, Piece], None, None]:
        """Yield each item and its piece in order. `run` gets only the items that have no kept piece."""
        waiting: deque[tuple[Item, Key | None, bool]] = deque()

        def missing() -> Iterator[Item]:
            for item in items:
                key = key_of(item)
                waiting.append((item, key, is_kept := key is not None and self._has(key)))
                if not is_kept:
                    yield item

        def kept_ones() -> Iterator[tuple[Item, Piece]]:
            while waiting and (key := waiting[0][1]) and waiting[0][2]:
                files = {kind: self._path(key.item, kind) for kind in key.kinds}
                yield waiting.popleft()[0], replace(self._read(key.item), files=files)

        with closing(run(missing())) as pieces:
            for piece in pieces:
                yield from kept_ones()
                item, key, _ = waiting.popleft()
                yield item, self._keep(key, piece) if key and piece.worth_keeping else piece
        yield from kept_ones()

    def latest(self, item: str, prefix: str) -> Piece | None:
        """The facts and tables last kept for an item, if its fingerprint starts with `prefix`."""
        header = self._header(item)
        return self._read(item) if header and header["fingerprint"].startswith(prefix) else None

    def keep_only(self, items: Iterable[str]) -> None:
        """Remove the pieces of all other items, and what a killed run left half written."""
        wanted = {self._path(item).stem for item in items}
        for path in self._folder.glob("*"):
            with suppress(FileNotFoundError):
                # Single photos may be kept meanwhile, by threads that hold no lock.
                being_written = path.name.startswith(DRAFT) and time.time() - path.stat().st_mtime < 60
                if path.stem not in wanted and not being_written:
                    path.unlink()

    def drop_all(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, item: str, kind: str = "piece") -> Path:
        return self._folder / f"{hashlib.sha256(os.fsencode(item)).hexdigest()[:24]}.{kind}"

    def _header(self, item: str) -> Any:
        try:
            with safetensors.safe_open(self._path(item), "np") as stored:
                header = json.loads(stored.metadata()["header"])
            return header if header["version"] == _VERSION else None
        except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError):
            return None

    def _has(self, key: Key) -> bool:
        header = self._header(key.item)
        if not header or header["fingerprint"] != key.fingerprint:
            return False
        try:
            stamps = {kind: list(file_stamp(self._path(key.item, kind))) for kind in key.kinds}
        except OSError:
            return False
        return all(header["files"].get(kind) == stamp for kind, stamp in stamps.items())

    def _read(self, item: str) -> Piece:
        tables: dict[str, dict[str, NDArray[Any]]] = {}
        with safetensors.safe_open(self._path(item), "np") as stored:
            header = json.loads(stored.metadata()["header"])
            for name in stored.keys():  # noqa: SIM118 (it is no dictionary)
                table, column = name.split("/")
                tables.setdefault(table, {})[column] = stored.get_tensor(name)
        return Piece(header["facts"], tables)

    def _keep(self, key: Key, piece: Piece) -> Piece:
        paths = {kind: self._path(key.item, kind) for kind in piece.files}
        for kind, content in piece.files.items():
            assert isinstance(content, bytes)
            write_bytes(paths[kind], content)
        stamps = {kind: file_stamp(path) for kind, path in paths.items()}
        header = {
            "version": _VERSION,
            "fingerprint": key.fingerprint,
            "facts": piece.facts,
            "files": stamps,
        }
        arrays = {
            f"{table}/{name}": np.ascontiguousarray(values)
            for table, columns in piece.tables.items()
            for name, values in columns.items()
        }
        write_bytes(self._path(key.item), safetensors.numpy.save(arrays, {"header": json.dumps(header)}))
        return replace(piece, files=paths)
