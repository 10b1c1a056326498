"""Checking the inputs of `cropload adapt`, and running a recipe in its folder."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cropload.core.columns import Ints, Pixels
from cropload.core.errors import InputError
from cropload.io.atomic import write_bytes
from cropload.io.output import PictureNames, output_folder
from cropload.io.photos import SKIP_FILE, PhotoFile, find_photos, read_photo, write_image
from cropload.jobs.adapt.photos import AdaptPhotos, copy_field, field_files
from cropload.jobs.adapt.settings import AdaptSettings, OnStep
from cropload.jobs.train import require_training_extra
from cropload.jobs.train_card import OWN_DATA
from cropload.jobs.train_settings import Folder
from cropload.report.masks import draw_regions
from cropload.report.overlay import shrink
from cropload.runtime.card import CARD_FILE, FILES, Card, write_card
from cropload.train.picked import label_picked

MOST_PICKED_PHOTOS = 500
PICKED_PICTURES = 24
PICKED_SIDE_PX = 2048
_RESULTS = [CARD_FILE, *FILES["scout-counter"].values(), *FILES["deeplab"].values()]


@dataclass(frozen=True)
class Adaptation:
    """The new model's card, and why each photo or clip that could not be used was left out."""

    card: Card
    left_out: list[str]


def adapt_model(
    picked: Folder,
    field: Folder | Sequence[Folder],
    out: Folder,
    settings: AdaptSettings = AdaptSettings(),
    *,
    sunlit: Folder | None = None,
    negatives: Folder | None = None,
    on_step: OnStep = lambda doing, spent_s: None,
) -> Adaptation:
    """Teach a new crop from photos with no labels, and write the model into the folder `out`.

    Called again after an interruption, it goes on from its last checkpoint.

    Args:
        picked: photos of picked fruit on a plain ground.
        field: photos, clips or folders of them, from the orchard.
        sunlit: photos of picked fruit in sun and shadow.
        negatives: photos with no fruit.
    """
    require_training_extra()
    out, work = Path(out), Path(out) / "stages"
    field = [Path(field)] if isinstance(field, str | os.PathLike) else [Path(path) for path in field]
    if not field and settings.recipe != "tna":
        raise InputError("Give --field: photos or clips of the orchard.")
    folders = [Path(folder) for folder in (picked, sunlit, negatives) if folder] + field
    if inside := [folder for folder in folders if out.resolve().is_relative_to(folder.resolve())]:
        raise InputError(f"{out} lies inside {inside[0]}, whose photos are read. Choose another --out.")
    given = [find_photos([folder]) if folder else [] for folder in (picked, sunlit, negatives)]
    orchard = field_files(field)
    card = Card(
        name=out.resolve().name,
        licence=settings.licence or OWN_DATA,
        commercial_use=not settings.non_commercial,
        data=list(settings.credits) or [folder.resolve().name for folder in folders],
        command=settings.command,
        sizes="outline",
        bunches=False,
        crop=settings.crop,
    )
    left_out: list[str] = []
    with output_folder(out, "adapt", _RESULTS) as draft:
        _claim(work, [photo.path for photos in given for photo in photos] + orchard, settings)
        on_step("Reading the photos", 0)
        photos = AdaptPhotos(given[0], given[1], given[2], copy_field(orchard, work / "field", left_out))
        if settings.recipe == "default":
            from cropload.jobs.adapt.default import default_recipe as recipe
        else:
            from cropload.jobs.adapt.paper import paper_recipe as recipe
        on_tables = photos.picked + (photos.sunlit if settings.recipe == "default" else [])
        card = recipe(
            photos,
            labelled_tables(on_tables, work / "picked", left_out),
            work,
            draft,
            card,
            settings,
            on_step,
        )
        write_card(draft, card)
    return Adaptation(card, left_out)


def labelled_tables(
    files: Sequence[PhotoFile], pictures: Path, left_out: list[str]
) -> Iterator[tuple[Pixels, Ints]]:
    """Each photo of picked fruit with its label image. One that has none is named in `left_out`."""
    names, labelled = PictureNames(), 0
    for index in np.linspace(0, len(files) - 1, min(len(files), MOST_PICKED_PHOTOS)).astype(int):
        try:
            pixels = shrink(read_photo(files[index].path).pixels, PICKED_SIDE_PX)
            numbers = label_picked(pixels)
        except InputError as error:
            left_out.append(f"{files[index].name}: {error}")
            continue
        if (labelled := labelled + 1) <= PICKED_PICTURES:
            write_image(pictures / names.take(files[index].name), draw_regions(pixels, numbers))
        yield pixels, numbers
    if not labelled:
        raise InputError(f"No photo of picked fruit could be labelled. {left_out[-1]}")


def _claim(work: Path, files: Sequence[Path], settings: AdaptSettings) -> None:
    """Another run's stages are neither taken up nor overwritten."""
    described = [(os.fsencode(path.name), path.stat().st_size) for path in files]
    digest = hashlib.sha256(repr((described, settings.recipe, settings.minutes, settings.seed)).encode())
    record = work / "run.sha256"
    has_learnt = any(work.rglob("*.safetensors")) or any(work.glob("*.npz"))
    if has_learnt and not (record.exists() and record.read_text() == digest.hexdigest()):
        raise InputError(
            f"{work.parent} holds a run on other photos, or with another recipe, seed or time. "
            "Choose another --out."
        )
    write_bytes(work / SKIP_FILE, b"")
    write_bytes(record, digest.hexdigest().encode())
