"""An output folder, which belongs to one command and holds the results of one run."""

import errno
import itertools
import json
import re
import shutil
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from cropload.core.errors import InputError
from cropload.io.atomic import DRAFT, remove_drafts, write_bytes
from cropload.io.lock import locked

RECORD = ".cropload-output"
_VERSION = 1

_Files = dict[str, int | None]  # each result's path in the folder, and its checksum if it is editable


@contextmanager
def owning(out: Path, command: str) -> Iterator[None]:
    """Keep other runs out of `out`, which must not belong to another command."""
    _own_files(out, command)
    with locked(out):
        yield


def claim_folder(out: Path, command: str) -> None:
    """Mark `out` as the folder of `command`, for a job that writes in place."""
    with owning(out, command):
        _write_record(out, command, _own_files(out, command))


@contextmanager
def output_folder(
    out: Path,
    command: str,
    results: Collection[str],
    inputs: Iterable[Path | None] = (),
    editable: Collection[str] = (),
) -> Iterator[Path]:
    """Yield an empty draft folder, whose files replace the last run's if the block succeeds.

    Files that the command did not write, or that are not among `results`, are never replaced or removed.

    Args:
        results: every file or folder name that the command may write.
        inputs: files that the run reads, none of which may be a result.
        editable: those of `results` that users correct by hand. A run refuses to replace their edits.
    """
    with owning(out, command):
        recorded = _own_files(out, command)
        earlier = {name: mark for name, mark in recorded.items() if name.split("/")[0] in results}
        others = {name: mark for name, mark in recorded.items() if name not in earlier}
        _refuse_losses(out, command, results, inputs, earlier)
        draft = out / f"{DRAFT}run"
        remove_drafts(out)
        try:
            draft.mkdir()
            yield draft
            _publish(draft, out, command, earlier, others, editable)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise InputError(
                f"Cannot write to {out}: {error.strerror}. Make room and run again."
            ) from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def result_files(folder: Path) -> list[str]:
    """The files below `folder` that a command wrote there, as relative paths."""
    return list(_read_record(folder)[1])


def is_edited(out: Path, name: str) -> bool:
    """Whether the editable result `name` has changed since a command wrote it."""
    return _has_changed(out / name, _read_record(out)[1].get(name))


def _read_record(out: Path) -> tuple[str | None, _Files]:
    if not (out / RECORD).is_file():
        return None, {}
    try:
        record = json.loads((out / RECORD).read_bytes())
        if record["version"] != _VERSION:
            raise ValueError("unknown version")
        files = dict(record["files"])
        if not all(_stays_inside(name) for name in files):
            raise ValueError("a path leaves the folder")
        return record["command"], files
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{out / RECORD} cannot be read ({error}). Delete it and run again.") from error


def _stays_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts


def _write_record(out: Path, command: str, files: _Files) -> None:
    write_bytes(
        out / RECORD, json.dumps({"version": _VERSION, "command": command, "files": files}).encode()
    )


def _own_files(out: Path, command: str) -> _Files:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. --out takes a folder.")
    owner, files = _read_record(out)
    if owner not in (None, command):
        raise InputError(f"{out} holds the results of `cropload {owner}`. Choose another --out.")
    return files


def _refuse_losses(
    out: Path, command: str, results: Collection[str], inputs: Iterable[Path | None], earlier: _Files
) -> None:
    targets = [out.resolve() / name for name in results if (out / name).exists()]
    for path in filter(None, inputs if targets else ()):
        if any(map(path.resolve().is_relative_to, targets)):
            raise InputError(
                f"{path} is an input, and the results would replace it. Choose another --out."
            )
    ours = {PurePosixPath(name).parts[0] for name in earlier}
    for target in targets:
        if target.name not in ours and (target.is_file() or any(target.iterdir())):
            raise _foreign(out / target.name, command)
    for name, checksum in earlier.items():
        if _has_changed(out / name, checksum):
            raise InputError(
                f"{out / name} has been edited, and a new run would lose the edits. "
                "Move it or choose another --out."
            )


def _foreign(path: Path, command: str) -> InputError:
    return InputError(
        f"{path} was not written by `cropload {command}`, and would be replaced. "
        "Move it or choose another --out."
    )


def _has_changed(path: Path, checksum: int | None) -> bool:
    return checksum is not None and path.exists() and _checksum(path) != checksum


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while piece := file.read(2**16):
            checksum = zlib.crc32(piece, checksum)
    return checksum


def _publish(
    draft: Path, out: Path, command: str, earlier: _Files, others: _Files, editable: Collection[str]
) -> None:
    written = [path.relative_to(draft) for path in sorted(draft.rglob("*")) if path.is_file()]
    files = {p.as_posix(): _checksum(draft / p) if p.parts[0] in editable else None for p in written}
    ours = {name.casefold() for name in earlier}  # some disks ignore letter case
    for name in files:
        if name.casefold() not in ours and (out / name).exists():
            raise _foreign(out / name, command)
    # Recorded first, so that the next run can clear up after an interruption here.
    _write_record(out, command, others | dict.fromkeys(earlier | files))
    for name in earlier.keys() - files.keys():
        (out / name).unlink(missing_ok=True)
        for parent in PurePosixPath(name).parents[:-1]:
            with suppress(OSError):
                (out / parent).rmdir()
    for name in files:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(out / name)
    _write_record(out, command, others | files)


class PictureNames:
    """Gives each photo a JPEG name of its own below a results folder, even where case is ignored.

    >>> names = PictureNames()
    >>> [names.take(photo) for photo in ("row/a.png", "row/A.JPG", "../a")]
    ['row/a.jpg', 'row/A-2.jpg', 'a.jpg']
    """

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def take(self, photo: str) -> str:
        *folders, file = [part for part in re.split(r"[/\\:]", photo) if part.strip(".")] or ["photo"]
        # File systems allow 255 bytes, and a number and a suffix are still to come.
        stem = "/".join([*folders, PurePosixPath(file).stem.encode()[:240].decode(errors="ignore")])
        choices = (
            f"{stem}-{number}.jpg" if number > 1 else f"{stem}.jpg" for number in itertools.count(1)
        )
        name = next(choice for choice in choices if choice.casefold() not in self._taken)
        self._taken.add(name.casefold())
        return name
