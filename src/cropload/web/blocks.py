"""Routes for surveying blocks."""

from pathlib import PurePosixPath
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from starlette.responses import JSONResponse, Response

from cropload.core.errors import InputError
from cropload.io.settings import validated
from cropload.jobs.app.blocks import BlockEdit, SurveyBlock
from cropload.jobs.app.folder import MissingError, checked_name
from cropload.jobs.app.pictures import PlantPicture, plant_pictures
from cropload.web.requests import CLIP, Body, Folder, Json, Running, receive, result_file, soon

router = APIRouter(prefix="/api/blocks")


def _named(name: str, app: Folder) -> SurveyBlock:
    return SurveyBlock.named(app, name)


Block = Annotated[SurveyBlock, Depends(_named)]


def _pictures(block: Block, row: str, plant: str) -> list[PlantPicture]:
    return plant_pictures(block.folder, row, plant, block.revision(block.settings()), block.finished())


Pictures = Annotated[list[PlantPicture], Depends(_pictures)]


def _subject(block: SurveyBlock) -> str:
    return f"block {block.name}"


@router.get("")
def list_blocks(app: Folder) -> list[Json]:
    return [{"name": block.name, "clips": len(block.clips())} for block in SurveyBlock.all_in(app)]


@router.post("")
def create_block(app: Folder, name: str, body: Body) -> Json:
    return {"name": SurveyBlock.create(app, name, validated(BlockEdit, body, "The block")).name}


@router.get("/{name}")
def show_block(block: Block, tasks: Running) -> Response:
    settings = block.settings()
    facts: Json = {"task": tasks.status(_subject(block)), "revision": block.revision(settings)}
    facts["settings"] = settings.model_dump(by_alias=True) | {"model": block.model(settings)}
    try:
        facts["samples"] = block.samples(settings)
    except InputError as error:
        facts |= {"samples": [], "problem": str(error)}
    return JSONResponse(facts | {"clips": block.clips(), "outcome": block.outcome()})


@router.patch("/{name}")
def change_block(block: Block, body: Body) -> Json:
    return {"revision": block.change(validated(BlockEdit, body, "The changes"))}


@router.delete("/{name}")
def discard_block(block: Block, tasks: Running) -> None:
    tasks.refuse_while_running(_subject(block))
    block.app.discard(block.folder)


@router.put("/{name}/clip")
async def add_clip(block: Block, clip: str, request: Request) -> Json:
    path, is_new = await receive(request, block.app, CLIP, block.folder / "clips" / checked_name(clip))
    return {"name": f"clips/{path.name}", "new": is_new}


@router.delete("/{name}/clip")
def discard_clip(block: Block, clip: str) -> None:
    if clip not in block.clips():
        raise MissingError(f"{clip} is not among this block's clips.")
    block.app.discard(block.folder / clip)


@router.post("/{name}/run")
def run(block: Block, tasks: Running) -> Json:
    return soon(tasks.start(_subject(block), "survey", lambda task: block.run(task.progress)))


@router.get("/{name}/result")
def result(block: Block, file: str) -> Response:
    save_as = None if file == "report.html" else f"{block.name} {PurePosixPath(file).name}"
    return result_file(block.app, block.results, file, save_as)


@router.get("/{name}/views")
def views(pictures: Pictures) -> list[Json]:
    return [{"side": each.side, "time_s": each.time_s, "fruit": each.fruit} for each in pictures]


@router.get("/{name}/view")
def view(pictures: Pictures, index: Annotated[int, Query(ge=0)]) -> Response:
    if index >= len(pictures):
        raise MissingError("The survey has changed. Reload the page.")
    return Response(pictures[index].jpeg, media_type="image/jpeg")
