"""Routes for counting and reviewing sets of photos."""

import io
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from starlette.responses import JSONResponse, Response

from cropload.core.errors import InputError
from cropload.io.csv_writer import CsvWriter
from cropload.jobs.app import pictures
from cropload.jobs.app.folder import checked_name, checked_path
from cropload.jobs.app.sets import LOOSE, PhotoSet, summarise
from cropload.jobs.corrections import Correction, Marks
from cropload.web.requests import PHOTO, TABLE, Body, Folder, Json, Running, receive, result_file, soon

router = APIRouter(prefix="/api/sets")
_SHEET_TAGS = ("block", "row", "plant", "side", "genotype")
# A picture's address holds its photo's key, so what it shows never changes.
_FOR_GOOD = {"Cache-Control": "private, max-age=31536000, immutable"}


def _named(name: str, app: Folder) -> PhotoSet:
    return PhotoSet.named(app, name)


Set = Annotated[PhotoSet, Depends(_named)]
Index = Annotated[int, Query(ge=0, le=1000)]


def _subject(photo_set: PhotoSet) -> str:
    return f"set {photo_set.name}"


@router.get("")
def list_sets(app: Folder) -> list[Json]:
    def describe(each: PhotoSet) -> Json:
        try:
            return {"name": each.name, "photos": len(each.photos), "model": each.settings.model}
        except InputError as error:
            return {"name": each.name, "problem": str(error)}

    return [describe(each) for each in PhotoSet.all_in(app)]


@router.post("")
def create_set(app: Folder, body: Body) -> Json:
    return {
        "name": PhotoSet.create(app, str(body.get("name", "")), str(body.get("model", "grape"))).name
    }


@router.get("/{name}")
def show_set(photo_set: Set, tasks: Running) -> Response:
    task = tasks.status(_subject(photo_set))  # first, so that an ended task's photos are all listed
    lines: list[dict[str, Any]] = [{"name": p.name, "status": "waiting"} for p in photo_set.photos]
    problem = ""
    try:
        lines, tags = photo_set.lines(), photo_set.tags()
        for line, photo in zip(lines, photo_set.photos, strict=True):
            line["tags"] = tags.of_photo.get(photo.path.as_posix(), {}) if tags.columns else None
    except InputError as error:
        problem = str(error)
    settings, is_loose = photo_set.settings.model_dump(), photo_set.name == LOOSE
    return JSONResponse(
        {"settings": settings, "photos": lines, "problem": problem, "task": task, "loose": is_loose}
    )


@router.patch("/{name}")
def change_set(photo_set: Set, body: Body) -> None:
    photo_set.change(body)


@router.delete("/{name}")
def discard_set(photo_set: Set, tasks: Running) -> None:
    tasks.refuse_while_running(_subject(photo_set))
    if photo_set.name == LOOSE:
        raise InputError("These photos were here before the app, so it leaves them alone.")
    photo_set.app.discard(photo_set.folder)


@router.put("/{name}/photo")
async def add_photo(photo_set: Set, photo: str, request: Request) -> Json:
    path, is_new = await receive(request, photo_set.app, PHOTO, photo_set.folder / checked_path(photo))
    return {"name": path.relative_to(photo_set.folder).as_posix(), "new": is_new}


@router.delete("/{name}/photo")
def discard_photo(photo_set: Set, photo: str) -> None:
    photo_set.app.discard(photo_set.photo(photo).path)


@router.put("/{name}/table")
async def add_table(photo_set: Set, file: str, request: Request) -> Json:
    path, _ = await receive(request, photo_set.app, TABLE, photo_set.folder / checked_name(file))
    return {"name": path.name}


@router.get("/{name}/sheet")
def sheet_to_fill_in(photo_set: Set) -> Response:
    text, names = io.StringIO(), [photo.name for photo in photo_set.photos]
    CsvWriter(text, ["image", *_SHEET_TAGS], {}).write({"image": names} | dict.fromkeys(_SHEET_TAGS, ""))
    headers = {"Content-Disposition": 'attachment; filename="photos.csv"'}
    return Response(text.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=headers)


@router.post("/{name}/count")
def count(photo_set: Set, tasks: Running) -> Json:
    return soon(tasks.start(_subject(photo_set), "count", lambda task: photo_set.count(task.progress)))


@router.post("/{name}/results")
def write_results(photo_set: Set, tasks: Running, overlays: bool = False) -> Json:
    tasks.refuse_while_running(subject := _subject(photo_set))
    return soon(tasks.start(subject, "results", lambda t: photo_set.write_results(overlays, t.progress)))


@router.get("/{name}/results/{file}")
def download(photo_set: Set, file: str) -> Response:
    return result_file(photo_set.app, photo_set.results, file, f"{photo_set.name} {file}")


@router.get("/{name}/thumbnail")
def thumbnail(photo_set: Set, photo: str, key: str) -> Response:
    content = pictures.thumbnail(photo_set.app, photo_set.photo_with_key(photo, key).path, key)
    return Response(content, media_type="image/jpeg", headers=_FOR_GOOD)


@router.get("/{name}/tile")
def tile(
    photo_set: Set, photo: str, key: str, level: Annotated[int, Query(ge=0, le=20)], x: Index, y: Index
) -> Response:
    content = pictures.tile(photo_set.photo_with_key(photo, key).path, key, level, x, y)
    return Response(content, media_type="image/jpeg", headers=_FOR_GOOD)


@router.get("/{name}/review")
def review(photo_set: Set, photo: str) -> Response:
    file = photo_set.photo(photo)
    key, result = photo_set.key_of(file), photo_set.measure(file)
    if result.found is None:
        raise InputError(" ".join(result.notes))
    stored, model_id = photo_set.app.corrections.read(key), photo_set.measure.measurer.detector.model_id
    shown = replace(stored, fruit=stored.marks(result.found, model_id), model_id=model_id, photo=photo)
    facts = {"key": key, "size": result.size, "tile_px": pictures.TILE_PX, "line": summarise(result)}
    facts["model"] = photo_set.settings.model
    return JSONResponse(facts | {"correction": shown.to_json(), "found": Marks.of(result.found).rows()})


@router.put("/{name}/review")
def save_review(photo_set: Set, photo: str, key: str, body: Body) -> Json:
    photo_set.photo_with_key(photo, key)
    return {"revision": photo_set.app.corrections.save(key, Correction.from_json(body)).revision}
