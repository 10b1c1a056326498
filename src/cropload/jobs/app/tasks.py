"""Long work in the background, one piece at a time for each subject."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from cropload.core.errors import InputError

_LAST_WORDS_S = 5


class _StoppedError(Exception):
    pass


@dataclass(eq=False)
class Task:
    """One piece of work. It learns that it should stop when it next reports its progress."""

    kind: str
    state: Literal["running", "done", "failed", "stopped"] = "running"
    done: float = 0
    total: float | None = None
    error: str = ""
    stopping: bool = False
    _ended: threading.Event = field(default_factory=threading.Event)

    def progress(self, done: float, total: float | None) -> None:
        if self.stopping:
            raise _StoppedError
        self.done, self.total = done, total

    def wait(self, seconds: float) -> None:
        self._ended.wait(seconds)

    def status(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def run(self, work: Callable[["Task"], object]) -> None:
        try:
            work(self)
            self.state = "done"
        except _StoppedError:
            self.state = "stopped"
        except (InputError, OSError) as error:
            self.error, self.state = str(error), "failed"
        except Exception as error:
            logging.getLogger(__name__).exception("The work failed")
            self.error = f"cropload met a fault of its own ({error!r}). Your work is safe."
            self.state = "failed"
        finally:
            self._ended.set()


class Tasks:
    """The latest task of each subject, such as one set of photos."""

    def __init__(self) -> None:
        self._latest: dict[str, Task] = {}
        self._starting = threading.Lock()

    def latest(self, subject: str) -> Task | None:
        return self._latest.get(subject)

    def status(self, subject: str) -> dict[str, Any] | None:
        return task.status() if (task := self.latest(subject)) else None

    def start(self, subject: str, kind: str, work: Callable[[Task], object]) -> Task:
        """Begin `work`, unless a task of that subject is running. Returns the one that runs."""
        with self._starting:
            task = self.latest(subject)
            if task is None or task.state != "running":
                task = self._latest[subject] = Task(kind)
                threading.Thread(target=task.run, args=[work], daemon=True).start()
            return task

    def refuse_while_running(self, subject: str) -> None:
        if (task := self.latest(subject)) and task.state == "running":
            raise InputError("cropload is still working on this. Wait for it, or press Stop first.")

    def stop_all(self) -> None:
        running = [task for task in self._latest.values() if task.state == "running"]
        for task in running:
            task.stopping = True
        for task in running:
            task.wait(_LAST_WORDS_S)
