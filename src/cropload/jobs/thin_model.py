"""A date model's folder: two networks, and the read-out that is fitted to measured bunches."""

import json
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

from cropload.core.columns import Pixels
from cropload.core.cutting import VALIDATION
from cropload.core.errors import InputError
from cropload.dates.cuts import Readout
from cropload.dates.reading import Reading, read_bunches
from cropload.io.atomic import write_bytes
from cropload.runtime.card import Card, model_folder, read_card
from cropload.runtime.network import Network

SHIPPED_MODEL = "medjool"


@dataclass(frozen=True)
class DateModel:
    folder: Path
    card: Card
    readout: Readout
    locator: Network
    reader: Network

    def __call__(self, pixels: Pixels, mm_per_px: float) -> list[Reading]:
        return read_bunches(self.locator, self.reader, pixels, mm_per_px)

    @property
    def validation(self) -> str:
        """What the model's lengths have been checked against."""
        own = self.readout.own_bunches
        return (
            f"Trained on rendered bunches, and refitted to {own} measured ones." if own else VALIDATION
        )


def load_date_model(model: str | Path = SHIPPED_MODEL) -> DateModel:
    """Load the shipped model by name, or a refitted one by its folder."""
    folder = model_folder(model)
    card = read_card(folder)
    if card.kind != "thinning":
        raise InputError(
            f"{card.name} counts fruit, and cannot find a cut. Use --model {SHIPPED_MODEL}."
        )
    paths = [folder / card.files[name] for name in ("locator", "reader")]
    networks = [_network(path.resolve(), path.stat().st_mtime_ns) for path in paths]
    return DateModel(folder, card, _read_readout(folder / card.files["readout"]), *networks)


@lru_cache(4)
def _network(path: Path, _changed_ns: int) -> Network:
    """Compiling takes longer than reading a photo, and callers may bring one photo at a time."""
    return Network(path)


def _read_readout(path: Path) -> Readout:
    try:
        return Readout(**json.loads(path.read_bytes()))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def write_readout(folder: Path, card: Card, readout: Readout) -> None:
    write_bytes(folder / card.files["readout"], (json.dumps(asdict(readout), indent=2) + "\n").encode())
