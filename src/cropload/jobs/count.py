"""`cropload count`: from photos to tables, overlays and a report."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cropload.core.errors import InputError
from cropload.core.types import Detections, Detector
from cropload.geometry.scale import Scale
from cropload.io.kept import Kept
from cropload.io.output import PictureNames, output_folder, owning
from cropload.io.photo_tags import PhotoTags, tags_from_names, tags_from_table
from cropload.io.photos import PhotoFile
from cropload.jobs.count_kept import Keeper
from cropload.jobs.count_result import CountResult
from cropload.jobs.count_tables import TABLES, Ledger, TableStore
from cropload.jobs.detectors import named_detector
from cropload.jobs.export import checked_formats, export_photo_paths, label_exporter
from cropload.jobs.measure import Measurer
from cropload.jobs.sources import Depth, Photo, Task, gather_tasks
from cropload.report.count import prepare_count_report, scale_sentence, write_count_report

if TYPE_CHECKING:
    from cropload.io.tables import TableSource

_EDITABLE = (*(f"{table}.csv" for table in TABLES), "masks", "export")
_RESULTS = (*_EDITABLE, "overlays", "report.html")


def count_photos(
    inputs: Photo | Iterable[Photo],
    out: str | Path | None = None,
    *,
    model: str | Path | Detector = "grape",
    device: str = "cpu",
    scale: Scale | None = None,
    depth: Depth | None = None,
    photo_table: "TableSource | None" = None,
    pattern: str | None = None,
    group_by: Sequence[str] = (),
    density_g_ml: float | None = None,
    overlays: bool = True,
    masks: bool = False,
    export: Collection[str] = (),
    reuse: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int | None], None] | None = None,
) -> CountResult:
    """Count and measure the fruit in files, folders or RGB arrays. A bad photo fails alone.

    Args:
        out: the folder for tables, overlays and the report. Without it, tables stay in memory.
        model: a shipped model's name, a model's folder, or any callable from `Frame` to `Detections`.
        device: `cpu` or `cuda`.
        scale: where millimetres come from. Without it or `depth` there are none.
        depth: aligned depth images, which give millimetres and leave out the far row.
        photo_table: a table of `image` and its tags, such as block, row, plant, side or genotype.
        pattern: where those tags stand in file names instead, such as `{block}_R{row}_V{plant}_*`.
        group_by: the tags to summarise by. By default plot, genotype and the like.
        density_g_ml: for weight from volume. By default the crop's.
        masks: also write a 16-bit image of each photo, in which a fruit has its `instance` number.
        export: any of `coco`, `yolo` and `labelme`.
        reuse: take unchanged photos' results from an earlier count into `out`, finished or not. A
            plug-in's are kept only if it has a `model_id`.
        workers: threads. By default enough to fill the cores, or one for a plug-in detector.
        scheduler: the address of a Dask scheduler, whose workers then measure the photos.
        progress: is told the number of photos done, and of all photos if that is known.
    """
    tasks, formats = gather_tasks(inputs, depth), checked_formats(export)
    if (formats or masks) and out is None:
        raise InputError(
            "An export or masks need an output folder. `measure_photos` gives masks as arrays."
        )
    listed = tasks if isinstance(tasks, list) else []
    files = [task.photo.path for task in listed if isinstance(task.photo, PhotoFile)]
    tags, camera = _read_tags(files, photo_table, pattern), depth.camera() if depth else None
    meanwhile = None if out is None else prepare_count_report
    detector = named_detector(model, meanwhile, device=device, load=not scheduler)
    measurer = Measurer(detector, scale or Scale(), density_g_ml, camera, masks)
    ledger = Ledger(tags, group_by, measurer)
    workers = detector.workers if workers is None else workers
    count = partial(_count, tasks, ledger, formats, workers, scheduler, progress)
    if out is None:
        count(Keeper(None, measurer), store := TableStore(None))
        return CountResult(ledger, store)

    out, wanted = Path(out).absolute(), {"overlay": overlays, "mask": masks, "upright": formats}
    others = [photo_table, *(task.depth for task in listed)]
    read = files + [Path(source) for source in others if isinstance(source, str | Path)]
    with owning(out, "count"):
        with output_folder(out, "count", _RESULTS, read, _EDITABLE) as draft:
            if not reuse:
                Kept(out).drop_all()
            keeper = Keeper(out, measurer, tuple(kind for kind in wanted if wanted[kind]))
            drawn = count(keeper, TableStore(draft))
            write_count_report(
                draft / "report.html",
                photos=ledger.photos,
                pictures=drawn,
                overall=ledger.overall,
                groups=ledger.groups(),
                plants=ledger.plants() if "plant" in tags.columns else [],
                absent=list(tags.absent),
                scale=scale_sentence(measurer.scale, camera),
                model=detector.description,
                crop=detector.crop,
            )
        Kept(out).keep_only(map(str, files))
    return CountResult(ledger, TableStore(out))


def _count(
    tasks: list[Task] | Iterator[Task],
    ledger: Ledger,
    formats: Collection[str],
    workers: int,
    scheduler: str | None,
    progress: Callable[[int, int | None], None] | None,
    keeper: Keeper,
    store: TableStore,
) -> list[str | None]:
    """Workers measure and draw; this thread writes in order. Returns each photo's overlay."""
    folder, names, drawn = store.folder or Path(), PictureNames(), list[str | None]()
    with (
        label_exporter(folder / "export", formats) as export_labels,
        ledger.recording(store) as record,
        closing(keeper.results(tasks, workers, scheduler)) as results,
    ):
        for task, result, piece in results:
            name = names.take(result.name)
            path = task.photo.path.as_posix() if isinstance(task.photo, PhotoFile) else ""
            record(result, ledger.tags.of_photo.get(path))
            if result.fruit is not None:
                places = {
                    "overlay": [folder / "overlays" / name],
                    "mask": [(folder / "masks" / name).with_suffix(".png")],
                    "upright": export_photo_paths(folder / "export", formats, name),
                }
                for kind in keeper.pictures:
                    for place in places[kind]:
                        piece.place(kind, place)
                # Labels are of all fruit that shows, or they would teach a model to miss some.
                shown = [result.fruit] if result.far is None else [result.fruit, result.far]
                if formats:
                    export_labels(name, result.size, Detections.concatenate(shown))
            has_overlay = "overlay" in keeper.pictures and result.fruit is not None
            drawn.append(f"overlays/{name}" if has_overlay else None)
            if progress:
                progress(len(drawn), len(tasks) if isinstance(tasks, list) else None)
    return drawn


def _read_tags(files: list[Path], table: "TableSource | None", pattern: str | None) -> PhotoTags:
    if table is None and pattern is None:
        return PhotoTags()
    if table is not None and pattern is not None:
        raise InputError("Give either a table of photos or a pattern, not both.")
    if not files:
        raise InputError("A table of photos or a pattern applies to files, not to arrays.")
    paths = [file.as_posix() for file in files]
    return tags_from_names(paths, pattern or "") if table is None else tags_from_table(paths, table)
