"""`cropload count`: from photos to tables, overlays and a report."""

import io
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cropload.core.errors import InputError
from cropload.core.types import Detector, Frame
from cropload.core.units import GRAPE_DENSITY_G_ML
from cropload.geometry.scale import Scale
from cropload.io.csv_writer import unguard
from cropload.io.output import PictureNames, output_folder
from cropload.io.photo_tags import PhotoTags, tags_from_names, tags_from_table
from cropload.io.photos import PhotoFile, write_image
from cropload.jobs.count_tables import TABLES, Ledger, TableStore
from cropload.jobs.detectors import named_detector
from cropload.jobs.export import label_exporter, write_export_photo
from cropload.jobs.measure import Measurer, Photo, PhotoResult, Source, gather_sources
from cropload.jobs.parallel import map_in_order
from cropload.measure.plants import PLACE_COLUMNS
from cropload.report.count import prepare_count_report, write_count_report
from cropload.report.overlay import draw_overlay

if TYPE_CHECKING:
    from pandas import DataFrame

    from cropload.io.tables import TableSource

_RESULTS = (*(f"{table}.csv" for table in TABLES), "overlays", "export", "report.html")


@dataclass(frozen=True, eq=False)
class CountResult:
    """The outcome of a count. Each table is read into a DataFrame on first use.

    Attributes:
        photos: the rows of `counts`, as dictionaries.
        absent: photos that the table of photos lists but that were not among the inputs.
    """

    photos: list[dict[str, Any]] = field(repr=False)
    absent: list[str]
    model_id: str
    _tables: dict[str, Path | io.StringIO] = field(repr=False)
    _tag_columns: Sequence[str] = field(repr=False)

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
        """A row for each bunch."""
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

        if isinstance(source := self._tables[table], io.StringIO):
            source.seek(0)
        text = ("image", "note", "group", "model_id", *PLACE_COLUMNS, *self._tag_columns)
        return pd.read_csv(source, converters=dict.fromkeys(text, unguard))


def count_photos(
    inputs: Photo | Iterable[Photo],
    out: str | Path | None = None,
    *,
    model: str | Path | Detector = "grape",
    scale: Scale | None = None,
    photo_table: "TableSource | None" = None,
    pattern: str | None = None,
    group_by: Sequence[str] = (),
    density_g_ml: float = GRAPE_DENSITY_G_ML,
    overlays: bool = True,
    export: Collection[str] = (),
    workers: int | None = None,
    progress: Callable[[int, int | None], None] | None = None,
) -> CountResult:
    """Count and measure the fruit in files, folders or RGB arrays. A bad photo fails alone.

    Args:
        out: the folder for tables, overlays and the report. Without it, tables stay in memory.
        model: a shipped model's name, a model's folder, or any callable from `Frame` to `Detections`.
        scale: where millimetres come from. Without it there are none.
        photo_table: a table of `image` and its tags, such as block, row, plant, side or genotype.
        pattern: where those tags stand in file names instead, such as `{block}_R{row}_V{plant}_*`.
        group_by: the tags to summarise by. By default plot, genotype and the like.
        export: any of `coco`, `yolo` and `labelme`.
        workers: threads. By default one for each core, or one in all for a plug-in detector.
        progress: is told the number of photos done, and of all photos if that is known.
    """
    sources, scale = gather_sources(inputs), scale or Scale()
    if export and out is None:
        raise InputError("An export needs an output folder.")
    files = sources if isinstance(sources, list) else []
    tags = _read_tags(files, photo_table, pattern)
    detector = named_detector(model, meanwhile=None if out is None else prepare_count_report)
    measure = Measurer(detector, scale, density_g_ml)
    ledger, names, pictures = Ledger(tags, group_by, scale.given, detector.model_id), PictureNames(), []

    with ExitStack() as stack:
        draft, formats = None, [form.lower() for form in export]
        if out is not None:
            read = [file.path for file in files] + [
                Path(p) for p in [photo_table] if isinstance(p, str | Path)
            ]
            draft = stack.enter_context(
                output_folder(Path(out), "count", _RESULTS, read, editable=["export"])
            )
        store = TableStore(draft)

        def work(task: tuple[Source, str]) -> tuple[str, str, PhotoResult]:
            source, picture = task
            draw = partial(_write_pictures, draft, picture, overlays, formats) if draft else None
            return (
                source.path.as_posix() if isinstance(source, PhotoFile) else "",
                picture,
                measure(source, draw),
            )

        tasks = ((source, names.take(source.name)) for source in sources)
        with (
            label_exporter((draft or Path()) / "export", formats) as export_labels,
            ledger.recording(store) as record,
            closing(
                map_in_order(work, tasks, detector.workers if workers is None else workers)
            ) as results,
        ):
            for path, picture, result in results:
                record(result, tags.of_photo.get(path))
                pictures.append(f"overlays/{picture}" if overlays and result.fruit is not None else None)
                if formats and result.fruit is not None:
                    export_labels(picture, result.size, result.fruit)
                if progress:
                    progress(len(pictures), len(files) or None)
        if draft:
            write_count_report(
                draft / "report.html",
                photos=ledger.photos,
                pictures=pictures,
                overall=ledger.overall,
                groups=ledger.groups(),
                plants=ledger.plants() if "plant" in tags.columns else [],
                absent=list(tags.absent),
                scale=scale,
                model=detector.description,
            )
    tables = {
        name: store.texts[name] if out is None else Path(out, f"{name}.csv").absolute()
        for name in TABLES
    }
    return CountResult(ledger.photos, list(tags.absent), detector.model_id, tables, tags.columns)


def _read_tags(files: list[PhotoFile], table: "TableSource | None", pattern: str | None) -> PhotoTags:
    if table is None and pattern is None:
        return PhotoTags()
    if table is not None and pattern is not None:
        raise InputError("Give either a table of photos or a pattern, not both.")
    if not files:
        raise InputError("A table of photos or a pattern applies to files, not to arrays.")
    paths = [file.path.as_posix() for file in files]
    return tags_from_names(paths, pattern or "") if table is None else tags_from_table(paths, table)


def _write_pictures(
    out: Path, name: str, overlays: bool, formats: Collection[str], frame: Frame, result: PhotoResult
) -> None:
    if overlays and result.fruit is not None:
        write_image(
            out / "overlays" / name, draw_overlay(frame.pixels, result.fruit, result.sizing.marker), 85
        )
    write_export_photo(out / "export", formats, name, frame.pixels)
