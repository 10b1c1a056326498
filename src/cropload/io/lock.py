"""Keeping a second run out of a folder."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cropload.core.errors import InputError

LOCK = ".cropload-lock"
_held: set[tuple[int, Path]] = set()


class FolderBusyError(InputError):
    """Another run is writing to the folder."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make `folder` and hold it for this thread. The system lets go if the process dies.

    A folder made here is removed again if nothing was put in it.
    """
    holder, is_new = (threading.get_ident(), folder.resolve()), not folder.exists()
    if holder in _held:
        yield
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise PermissionError(0, "it is read-only")
        # SQLite's file lock works on every system, and loads far sooner than the libraries for locks.
        lock = sqlite3.connect(folder / LOCK, timeout=0, check_same_thread=False)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"Cannot write to {folder}: {getattr(error, 'strerror', error)}.") from error
    with closing(lock):
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                message = f"Another run is writing to {folder}. Wait for it, or choose another --out."
                raise FolderBusyError(message) from None
            raise InputError(f"Cannot lock {folder / LOCK}: {error}.") from error
        _held.add(holder)
        try:
            yield
        finally:
            _held.discard(holder)
            with suppress(OSError):
                if is_new and [path.name for path in folder.iterdir()] == [LOCK]:
                    (folder / LOCK).unlink()
                    folder.rmdir()
