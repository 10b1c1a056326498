"""What the routes share: the folder, the tasks, and bodies of bounded size."""

import json
import shutil
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import FileResponse

from cropload.core.errors import InputError
from cropload.io.photos import PHOTO_SUFFIXES
from cropload.io.video import VIDEO_SUFFIXES
from cropload.jobs.app.folder import AppFolder, MissingError
from cropload.jobs.app.tasks import Task, Tasks

Json = dict[str, Any]
_MOST_JSON_MB, _SPARE_DISK_MB = 16, 200
_BRIEF_WAIT_S = 0.5
# A report holds its own styles and pictures, and runs nothing.
_REPORT_POLICY = "sandbox allow-modals; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@dataclass(frozen=True)
class Upload:
    """A kind of file that the app takes."""

    kind: str
    formats: str
    suffixes: Collection[str]
    most_mb: int


PHOTO = Upload("photo", "JPEG, PNG, TIFF, WebP or HEIC", sorted(PHOTO_SUFFIXES), 300)
CLIP = Upload("clip", "MP4, MOV, MKV, AVI, MTS or WebM", sorted(VIDEO_SUFFIXES), 50_000)
TABLE = Upload(
    "table", "CSV, Excel or OpenDocument", [".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods"], 20
)


async def _folder(request: Request) -> AppFolder:
    folder: AppFolder = request.app.state.folder
    return folder


async def _tasks(request: Request) -> Tasks:
    tasks: Tasks = request.app.state.tasks
    return tasks


async def _body(request: Request) -> Json:
    content = b"".join([chunk async for chunk in _bounded(request, _MOST_JSON_MB, "A request")])
    try:
        body = json.loads(content or b"{}")
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise InputError("The request is not a JSON object.")
    return body


Folder = Annotated[AppFolder, Depends(_folder)]
Running = Annotated[Tasks, Depends(_tasks)]
Body = Annotated[Json, Depends(_body)]


async def _bounded(request: Request, most_mb: int, what: str) -> AsyncIterator[bytes]:
    too_large, left = HTTPException(413, f"{what} may be up to {most_mb:,} MB."), most_mb * 10**6
    if _stated_size(request) > left:
        raise too_large
    async for chunk in request.stream():
        if (left := left - len(chunk)) < 0:
            raise too_large
        yield chunk


def _stated_size(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


async def receive(request: Request, app: AppFolder, upload: Upload, wanted: Path) -> tuple[Path, bool]:
    """Stream the body to the disk, and keep it as `AppFolder.keep` does once it is whole."""
    if wanted.suffix.lower() not in upload.suffixes:
        raise InputError(f"{wanted.name} is not a {upload.kind}. Use {upload.formats}.")
    needed = min(_stated_size(request), upload.most_mb * 10**6) + _SPARE_DISK_MB * 10**6
    with app.draft() as draft:
        with draft.open("wb") as file:
            async for chunk in _bounded(request, upload.most_mb, f"A {upload.kind}"):
                if not file.tell() and shutil.disk_usage(app.root).free < needed:
                    raise HTTPException(507, f"The disk has no room for {wanted.name}. Free some space.")
                file.write(chunk)
        return await run_in_threadpool(app.keep, draft, wanted)


def soon(task: Task) -> Json:
    """The task's status once it has ended or a moment has passed, so that pages need no timer."""
    task.wait(_BRIEF_WAIT_S)
    return task.status()


def result_file(app: AppFolder, folder: Path, name: str, save_as: str | None) -> FileResponse:
    """One of a job's results, as a download or, with no `save_as`, to be shown."""
    path = app.path(folder, name)
    if not (path.resolve().is_relative_to(folder.resolve()) and path.is_file()):
        raise MissingError(f"There is no {name} among these results.")
    return FileResponse(path, filename=save_as, headers={"Content-Security-Policy": _REPORT_POLICY})
