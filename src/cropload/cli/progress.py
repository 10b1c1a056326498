"""A progress bar that appears only on a terminal, and only for more than one step."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yield `show(done, total)`. `total` is None if it is not known."""
    with ExitStack() as stack:

        @cache
        def start() -> tuple[Any, Any]:
            from rich.console import Console
            from rich.progress import MofNCompleteColumn, Progress

            columns = (*Progress.get_default_columns(), MofNCompleteColumn())
            bar = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
            return bar, bar.add_task(title)

        def show(done: int, total: int | None) -> None:
            if total != 1 and sys.stderr.isatty():
                bar, task = start()
                bar.update(task, completed=done, total=total)

        yield show
