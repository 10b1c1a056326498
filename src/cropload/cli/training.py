"""What `train` and `adapt` share: their options for the card, and their progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

from typer import Option

Minutes = Annotated[float, Option(help="The time budget for training.")]
Licence = Annotated[str | None, Option(help="The licence to state on the card.")]
NonCommercial = Annotated[
    bool, Option("--non-commercial", help="The data's licence bars commercial use.")
]
Credit = Annotated[
    list[str] | None, Option(help="A line for the card that names the data; may be repeated.")
]


@contextmanager
def training_progress(minutes: float) -> Iterator[Callable[[str, float], None]]:
    """Yield `show(state, spent_s)`: a bar on a terminal, and a line a minute in a log."""
    from rich.console import Console
    from rich.progress import Progress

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
