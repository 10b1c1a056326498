"""What `count_photos` returns."""

import io
from functools import cached_property
from typing import TYPE_CHECKING

from cropload.core.errors import InputError
from cropload.io.csv_writer import unguard
from cropload.jobs.count_tables import Ledger, TableStore
from cropload.measure.plants import PLACE_COLUMNS

if TYPE_CHECKING:
    from pandas import DataFrame


class CountResult:
    """The outcome of a count. Each table is read into a DataFrame on first use.

    Attributes:
        photos: the rows of `counts`, as dictionaries.
        absent: photos that the table of photos lists but that were not among the inputs.
    """

    def __init__(self, ledger: Ledger, store: TableStore) -> None:
        self.photos, self.absent = ledger.photos, list(ledger.tags.absent)
        self.model_id, self.crop, self._has_bunches = ledger.model_id, ledger.crop, ledger.has_bunches
        words = ("image", "note", "group", "model_id", "review", "crop")
        self._text_columns = (*words, *PLACE_COLUMNS, *ledger.tag_headings.values())
        self._store, self._written_ns = store, _written_ns(store)

    @property
    def total(self) -> int | None:
        """The fruit in all photos that could be read, or None if none could."""
        return sum(photo["count"] or 0 for photo in self.photos) if self.counted else None

    @property
    def counted(self) -> int:
        """The number of photos that could be read."""
        return sum(photo["count"] is not None for photo in self.photos)

    @cached_property
    def counts(self) -> "DataFrame":
        """A row for each photo."""
        return self._read("counts")

    @cached_property
    def fruit(self) -> "DataFrame":
        """A row for each fruit."""
        return self._read("fruit")

    @cached_property
    def bunches(self) -> "DataFrame":
        """A row for each bunch. Trees have none."""
        return self._read("bunches")

    @cached_property
    def plants(self) -> "DataFrame":
        """A row for each side of each plant, as `forecast` takes it."""
        return self._read("plants")

    @cached_property
    def summary(self) -> "DataFrame":
        """A row for all photos, and one for each group."""
        return self._read("summary")

    @cached_property
    def sizes(self) -> "DataFrame":
        """The histogram of diameters, for all photos and for each group."""
        return self._read("sizes")

    def _read(self, table: str) -> "DataFrame":
        import pandas as pd

        if table == "bunches" and not self._has_bunches:
            return pd.DataFrame(columns=["image", "bunch", "count"])
        folder = self._store.folder
        if _written_ns(self._store) != self._written_ns:
            raise InputError(f"{folder} has been written again since this count.")
        source = folder / f"{table}.csv" if folder else io.StringIO(self._store.texts[table].getvalue())
        as_text = dict.fromkeys(self._text_columns, unguard)
        # By default a genotype or block named NA would be read as missing.
        return pd.read_csv(source, converters=as_text, keep_default_na=False, na_values=[""])


def _written_ns(store: TableStore) -> int | None:
    return (store.folder / "counts.csv").stat().st_mtime_ns if store.folder else None
