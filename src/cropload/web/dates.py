"""Routes for the cut of a date bunch."""

import uuid

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict
from starlette.responses import Response

from cropload.core.cutting import VALIDATION, Policy
from cropload.core.medjool import Period, Whorl
from cropload.io.photos import write_image
from cropload.io.settings import validated
from cropload.jobs.app.folder import checked_name
from cropload.jobs.thin import advise_cut
from cropload.web.requests import PHOTO, Body, Folder, Json, receive, result_file

router = APIRouter(prefix="/api/dates")


class _Question(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    photo: str
    whorl: Whorl
    period: Period
    mm_per_px: float | None = None
    marker_mm: float | None = None
    per_spikelet: float | None = None
    per_bunch: float | None = None
    remove_inner: bool = True


@router.get("")
def about() -> Json:
    return {"validation": VALIDATION}


@router.put("/photo")
async def add_photo(app: Folder, photo: str, request: Request) -> Json:
    path, _ = await receive(request, app, PHOTO, app.set_apart("dates") / checked_name(photo))
    return {"name": path.name}


@router.post("/cut")
def cut(app: Folder, body: Body) -> Json:
    asked = validated(_Question, body, "The question")
    advice = advise_cut(
        app.path("dates", checked_name(asked.photo)),
        asked.whorl,
        asked.period,
        mm_per_px=asked.mm_per_px,
        marker_mm=asked.marker_mm,
        policy=Policy(asked.per_spikelet, asked.per_bunch, asked.remove_inner),
    )
    answer = {
        name: getattr(advice, name)
        for name in ("status", "note", "headline", "cut_cm", "low_cm", "high_cm")
    }
    if advice.overlay is not None:
        answer["picture"] = f"{uuid.uuid4().hex}.jpg"
        write_image(app.cache("cuts", answer["picture"]), advice.overlay)
    return answer


@router.get("/picture")
def picture(app: Folder, name: str) -> Response:
    return result_file(app, app.cache("cuts"), name, None)
