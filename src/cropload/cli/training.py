"""The progress of training: a bar on a terminal, and a line a minute in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress


@contextmanager
def training_progress(minutes: float) -> Iterator[Callable[[str, float], None]]:
    """Yield `show(state, spent_s)`."""
    console = Console(stderr=True)
    logged_minutes: set[int] = set()
    with Progress(console=console, transient=True) as progress:
        bar = progress.add_task("Reading the photos", total=60 * minutes)

        def show(state: str, spent_s: float) -> None:
            progress.update(bar, description=state, completed=spent_s)
            if not console.is_terminal and (minute := int(spent_s // 60)) not in logged_minutes:
                logged_minutes.add(minute)
                console.print(f"{minute} of {minutes:g} minutes. {state}")

        yield show
