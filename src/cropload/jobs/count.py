"""`cropload count`: from photos to tables, overlays and a report."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cropload.core.errors import InputError
from cropload.core.types import Detector, Frame
from cropload.core.units import GRAPE_DENSITY_G_ML
from cropload.geometry.scale import Scale
from cropload.io.output import PictureNames, output_folder
from cropload.io.photo_tags import PhotoTags, Tags, tags_from_names, tags_from_table
from cropload.io.photos import PhotoFile, write_image
from cropload.jobs.count_result import CountResult
from cropload.jobs.count_tables import TABLES, Ledger, TableStore
from cropload.jobs.detectors import named_detector
from cropload.jobs.export import label_exporter, write_export_photo
from cropload.jobs.measure import Measurer, Photo, PhotoResult, Source, gather_sources
from cropload.jobs.parallel import map_in_order
from cropload.report.count import prepare_count_report, write_count_report
from cropload.report.overlay import draw_overlay

if TYPE_CHECKING:
    from cropload.io.tables import TableSource

_RESULTS = (*(f"{table}.csv" for table in TABLES), "overlays", "export", "report.html")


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
        workers: threads. By default enough to fill the cores, or one for a plug-in detector.
        progress: is told the number of photos done, and of all photos if that is known.
    """
    sources, scale = gather_sources(inputs), scale or Scale()
    if export and out is None:
        raise InputError("An export needs an output folder.")
    files = sources if isinstance(sources, list) else []
    tags = _read_tags(files, photo_table, pattern)
    detector = named_detector(model, meanwhile=None if out is None else prepare_count_report)
    ledger = Ledger(tags, group_by, scale.given, detector.model_id)
    workers = detector.workers if workers is None else workers
    run = _Run(sources, Measurer(detector, scale, density_g_ml), ledger, workers, progress)
    if out is None:
        run.count_into(store := TableStore(None), overlays=False, formats=())
        return CountResult(ledger, store)

    read = [file.path for file in files]
    if isinstance(photo_table, str | Path):
        read.append(Path(photo_table))
    with output_folder(Path(out), "count", _RESULTS, read, editable=["export"]) as draft:
        pictures = run.count_into(TableStore(draft), overlays, [form.lower() for form in export])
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
    return CountResult(ledger, TableStore(Path(out).absolute()))


@dataclass(frozen=True)
class _Run:
    sources: list[PhotoFile] | Iterator[Source]
    measure: Measurer
    ledger: Ledger
    workers: int
    progress: Callable[[int, int | None], None] | None

    def count_into(
        self, store: TableStore, overlays: bool, formats: Collection[str]
    ) -> list[str | None]:
        """Workers measure and draw; this thread writes rows in order. Returns each photo's overlay."""
        folder, names, drawn = store.folder or Path(), PictureNames(), []
        total = len(self.sources) if isinstance(self.sources, list) else None

        def work(task: tuple[Source, str]) -> tuple[PhotoResult, str, Tags | None]:
            source, picture = task
            result = self.measure(source, partial(_write_pictures, folder, picture, overlays, formats))
            path = source.path.as_posix() if isinstance(source, PhotoFile) else ""
            return result, picture, self.ledger.tags.of_photo.get(path)

        tasks = ((source, names.take(source.name)) for source in self.sources)
        with (
            label_exporter(folder / "export", formats) as export_labels,
            self.ledger.recording(store) as record,
            closing(map_in_order(work, tasks, self.workers)) as results,
        ):
            for result, picture, tags in results:
                record(result, tags)
                drawn.append(f"overlays/{picture}" if overlays and result.fruit is not None else None)
                if formats and result.fruit is not None:
                    export_labels(picture, result.size, result.fruit)
                if self.progress:
                    self.progress(len(drawn), total)
        return drawn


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
