"""The tables of a count. Fruit and bunch rows are written as photos finish, and never held."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from cropload.core.errors import InputError
from cropload.core.ids import id_key, natural_order
from cropload.io.csv_writer import CsvWriter, csv_writer
from cropload.io.photo_tags import PhotoTags, Tags
from cropload.jobs.measure import Measurer, PhotoResult
from cropload.measure.plants import PLACE_COLUMNS, PLANT_COLUMNS, View, plant_rows
from cropload.measure.summary import BIN_WIDTH, Group, Summary
from cropload.measure.traits import BUNCH_WORDS, trait_columns

TABLES = ("counts", "fruit", "bunches", "plants", "summary", "sizes")
Row = dict[str, Any]

_USUAL_GROUPS = ("plot", "genotype", "variety", "cultivar", "clone", "treatment", "block")
_DECIMALS = {
    "_per_px": 5,
    "_px": 1,
    "bunch_count": 1,
    "_mm": 2,
    "_ml": 3,
    "_g": 3,
    "_share": 3,
    "score": 3,
    "compactness": 3,
}
_FIRST, _LAST = ("image", "count", "status", "note"), ("model_id", "model_count", "review")
_TOP_FOLDER = "(top)"  # the row of photos that lie beside folders of others
_UNTAGGED = "not covered by the table or pattern of photos"


class TableStore:
    """CSV tables in a folder, or in memory if there is none."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.texts: dict[str, io.StringIO] = {}

    @contextmanager
    def open(self, table: str, names: Sequence[str]) -> Iterator[CsvWriter]:
        decimals = {
            name: digits
            for ending, digits in reversed(_DECIMALS.items())
            for name in names
            if name.endswith(ending)
        }
        if self.folder is None:
            yield CsvWriter(self.texts.setdefault(table, io.StringIO()), names, decimals)
        else:
            with csv_writer(self.folder / f"{table}.csv", names, decimals) as writer:
                yield writer

    def write(self, table: str, names: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> None:
        with self.open(table, names) as writer:
            writer.write({name: [row.get(name) for row in rows] for name in names})


class Ledger:
    """Gathers a row for each photo, and statistics for all photos and for each group.

    Attributes:
        photos: the rows of counts.csv.
    """

    def __init__(self, tags: PhotoTags, group_by: Sequence[str], measurer: Measurer) -> None:
        detector, ranged = measurer.detector, measurer.depth is not None
        self.tags, self.model_id, self.crop = tags, detector.model_id, detector.crop
        self.scaled, self._masks = measurer.scale.given or ranged, measurer.masks
        # Depth leaves out the far row, so a calibration made without it would not hold.
        self._capture = "photos with depth" if ranged else "photos"
        # A plug-in that names no crop may still number bunches.
        numbers_bunches = detector.card.bunches if detector.card else not self.crop.name
        self.has_bunches = self.crop.in_bunches or numbers_bunches
        self._columns = trait_columns(self.scaled, ranged)
        self.group_by = [name.lower() for name in group_by] or [
            n for n in _USUAL_GROUPS if n in tags.columns
        ]
        if unknown := set(self.group_by) - set(tags.columns):
            known = ", ".join(tags.columns) or "none; give --photos or --pattern"
            raise InputError(f"Cannot group by {min(unknown)!r}. The photos' tags are: {known}.")
        self.photos: list[Row] = []
        self.overall = Summary(self.scaled)
        self._groups: dict[tuple[str, str], Group] = {}
        self._views = [
            View(self._place(name, listed))
            for name, listed in tags.absent.items()
            if listed.get("plant")
        ]
        taken = {name for columns in self._columns.values() for name in columns} | {*_FIRST, *_LAST}
        self.tag_headings = {name: f"{name}_tag" if name in taken else name for name in tags.columns}

    @contextmanager
    def recording(self, store: TableStore) -> Iterator[Callable[[PhotoResult, Tags | None], None]]:
        """Yield a function that takes each photo, and write the remaining tables at the end."""
        tag_headings, fruit_columns = self.tag_headings.values(), self._suitable(self._columns["fruit"])
        bunch_store = store if self.has_bunches else TableStore(None)
        with (
            store.open("fruit", ["image", *fruit_columns, *["instance"] * self._masks]) as fruit,
            bunch_store.open("bunches", ["image", *self._columns["bunches"], *tag_headings]) as bunches,
        ):

            def record(result: PhotoResult, tags: Tags | None) -> None:
                headed = {self.tag_headings[name]: value for name, value in (tags or {}).items()}
                if result.fruit is not None:
                    columns = {name: result.traits.fruit.get(name) for name in fruit_columns}
                    numbers = {"instance": np.arange(1, len(result.fruit) + 1)} if self._masks else {}
                    fruit.write({"image": result.name, **columns, **numbers})
                    bunches.write({"image": result.name, **result.traits.bunches, **headed})
                self.photos.append(self._photo_row(result, tags) | headed)
                self._tally(result, tags)

            yield record
        photo_columns = [*_FIRST, *self._suitable(self._columns["photo"]), *tag_headings, *_LAST]
        store.write("counts", photo_columns, self.photos)
        store.write("plants", self._suitable(PLANT_COLUMNS), self.plants())
        self._write_groups(store)

    def plants(self) -> list[Row]:
        """The rows of plants.csv."""
        rows = plant_rows(self._views, self.model_id, self._capture, self.crop.name)
        if "row" not in self.tags.columns and any(row["row"] for row in rows):
            return [row | {"row": row["row"] or _TOP_FOLDER} for row in rows]
        return rows

    def groups(self) -> list[Group]:
        """The groups, in the order of `group_by` and then of their names."""
        return sorted(
            self._groups.values(), key=lambda g: (self.group_by.index(g.by), natural_order(g.name))
        )

    def _suitable(self, columns: Iterable[str]) -> list[str]:
        return [name for name in columns if self.has_bunches or not name.startswith(BUNCH_WORDS)]

    def _photo_row(self, result: PhotoResult, tags: Tags | None) -> Row:
        notes, status = list(result.notes), result.status
        if self.tags.columns and (tags is None or not tags.get("plant", "unused")):
            notes, status = [*notes, _UNTAGGED], "warning" if status == "ok" else status
        row = {"image": result.name, "count": None, "status": status, "note": "; ".join(notes)}
        how = {"model_id": self.model_id, "model_count": result.model_count, "review": result.review}
        far = {} if result.far is None else {"far_count": len(result.far)}
        return row | result.traits.photo | how | far

    def _tally(self, result: PhotoResult, tags: Tags | None) -> None:
        summaries = [self.overall]
        for by in self.group_by:
            if name := (tags or {}).get(by):
                group = self._groups.setdefault(
                    (by, id_key(name)), Group(by, name, Summary(self.scaled))
                )
                summaries.append(group.summary)
        for summary in summaries if result.countable else ():
            summary.add(result.traits)
        if "plant" not in self.tags.columns or (tags or {}).get("plant"):
            self._views.append(
                View(
                    self._place(result.name, tags or {}),
                    result.count if result.countable else None,
                    result.traits.photo.get("bunches", np.nan),
                    result.count_in_doubt,
                    result.model_count,
                    result.review,
                )
            )

    def _place(self, photo: str, tags: Tags) -> tuple[str, ...]:
        """Without a plant tag, each photo is a plant, named like it, and each folder a row."""
        path = PurePosixPath(photo)
        own = {} if "plant" in tags else {"row": "/".join(path.parts[:-1]), "plant": path.stem}
        return tuple((own | tags).get(name, "") for name in PLACE_COLUMNS)

    def _write_groups(self, store: TableStore) -> None:
        groups, unit = [Group("all", "all", self.overall), *self.groups()], self.overall.unit
        rows = [{"by": group.by, "group": group.name, **group.summary.row()} for group in groups]
        store.write("summary", self._suitable(rows[0]), rows)
        with store.open("sizes", ["by", "group", f"from_{unit}", f"to_{unit}", "well_seen"]) as sizes:
            for group in groups:
                bins = sorted(group.summary.histogram.items())
                sizes.write(
                    {
                        "by": group.by,
                        "group": group.name,
                        f"from_{unit}": [step * BIN_WIDTH[unit] for step, _ in bins],
                        f"to_{unit}": [(step + 1) * BIN_WIDTH[unit] for step, _ in bins],
                        "well_seen": [number for _, number in bins],
                    }
                )
