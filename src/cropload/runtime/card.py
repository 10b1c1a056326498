"""A model folder's card: what the model is, what it was made from, and who may use it."""

import hashlib
import json
from dataclasses import asdict, astuple, dataclass, field
from pathlib import Path
from typing import Literal, get_args

from cropload.core.errors import InputError
from cropload.io.atomic import write_bytes

CARD_FILE = "card.json"
FORMAT = 1
Kind = Literal["scout-counter", "edge", "radial", "deeplab", "thinning"]
# Each kind's files. The weights are for fine-tuning; the others are run.
_SCOUT, _WEIGHTS = {"scout": "scout.onnx"}, {"weights": "weights.safetensors"}
FILES: dict[Kind, dict[str, str]] = {
    "scout-counter": _SCOUT | {"counter": "counter.onnx"} | _WEIGHTS,
    "edge": _SCOUT | {"segmenter": "segmenter.onnx"} | _WEIGHTS,
    "radial": _SCOUT | {"examples": "examples.npy"},
    "deeplab": {"segmenter": "segmenter.onnx"},
    "thinning": {"locator": "locator.onnx", "reader": "reader.onnx", "readout": "readout.json"}
    | _WEIGHTS,
}
EDGE_WIDTHS_PX = (1, 2, 3, 4)
Sizes = Literal["outline", "box", "none"]
SHIPPED = Path(__file__).parents[1] / "models"


@dataclass(frozen=True)
class Thresholds:
    """Levels from 0 to 1: of the scout for looking closer, and of a fruit's score.

    Attributes:
        far: fruit under this share of the near fruit's diameter is on a far row; 0 keeps all.
    """

    region: float = 0.2
    fruit: float = 0.3
    far: float = 0.0

    def __post_init__(self) -> None:
        if not (0 < self.region < 1 and 0 < self.fruit < 1 and 0 <= self.far < 1):
            raise ValueError("thresholds lie between 0 and 1")


@dataclass(frozen=True)
class Card:
    """See docs/models.md for each field."""

    name: str
    licence: str
    commercial_use: bool
    data: list[str]
    command: str
    sizes: Sizes
    bunches: bool
    crop: str = "grape"
    thresholds: Thresholds = Thresholds()
    scores: dict[str, float] = field(default_factory=dict)
    kind: Kind = "scout-counter"
    fruit_px: list[int] = field(default_factory=lambda: [8, 400])
    files: dict[str, str] = field(default_factory=FILES["scout-counter"].copy)
    edge_px: int | None = None
    format: int = FORMAT

    def __post_init__(self) -> None:
        # Checked by hand: importing a validation library would slow the count of one photo.
        choices = {"sizes": get_args(Sizes), "commercial_use": (True, False), "bunches": (True, False)}
        choices |= {"kind": tuple(FILES), "edge_px": EDGE_WIDTHS_PX if self.kind == "edge" else (None,)}
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {json.dumps(allowed)}")
        if missing := set(FILES[self.kind]) - set(self.files):
            raise ValueError(f"it names no file for {', '.join(sorted(missing))}")


def shipped_names() -> list[str]:
    return sorted(card.parent.name for card in SHIPPED.glob(f"*/{CARD_FILE}"))


def detector_names() -> list[str]:
    """The shipped models that find fruit."""
    return [name for name in shipped_names() if read_card(SHIPPED / name).kind != "thinning"]


def model_folder(model: str | Path) -> Path:
    """The folder of a shipped model's name, or the folder given."""
    folder = SHIPPED / model if model in shipped_names() else Path(model)
    if not (folder / CARD_FILE).is_file():
        raise InputError(
            f"'{model}' is neither a shipped model ({', '.join(detector_names())}) "
            f"nor a folder with a {CARD_FILE}."
        )
    return folder


def read_card(folder: Path) -> Card:
    path = folder / CARD_FILE
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > FORMAT:
            raise ValueError("it needs a newer cropload")
        return Card(**fields | {"thresholds": Thresholds(**fields["thresholds"])})
    except KeyError as error:
        raise InputError(f"Cannot read the model card {path}: it has no {error}.") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"Cannot read the model card {path}: {error}.") from error


def model_id(folder: Path, card: Card) -> str:
    """A hash of the networks and thresholds: counts with the same id can share a calibration."""
    digest = hashlib.sha256(" ".join(str(level) for level in astuple(card.thresholds) if level).encode())
    for name in FILES[card.kind]:
        if name not in _WEIGHTS:
            digest.update((folder / card.files[name]).read_bytes())
    return digest.hexdigest()[:12]


def write_card(folder: Path, card: Card) -> None:
    stated = {name: value for name, value in asdict(card).items() if value is not None}
    write_bytes(folder / CARD_FILE, (json.dumps(stated, indent=2) + "\n").encode())
