"""Routes for improving a model from checked photos."""

from dataclasses import asdict
from importlib.util import find_spec

from fastapi import APIRouter

from cropload.jobs.app.folder import read_cached, write_json
from cropload.jobs.app.sets import PhotoSet
from cropload.jobs.app.tasks import Task
from cropload.jobs.improve import FEWEST_PHOTOS, checked_photos, improve_model
from cropload.jobs.train_settings import TrainSettings
from cropload.web.requests import Folder, Json, Running, soon

router = APIRouter(prefix="/api/improve")
_SUBJECT, _LAST = "improve", "last-improvement.json"


@router.get("")
def show(app: Folder, tasks: Running) -> Json:
    task, cards = tasks.status(_SUBJECT), app.models()
    in_use: dict[str, list[str]] = {}
    for each in PhotoSet.all_in(app):
        if (model := each.settings.model) in cards and cards[model].kind == "scout-counter":
            in_use.setdefault(model, []).append(each.name)
    crops = {cards[model].crop for model in in_use}
    checked = {crop: sum(bool(photo.fruit) for photo in checked_photos(app, crop)) for crop in crops}
    return {
        "models": [
            {"id": model, "sets": sets, "checked": checked[cards[model].crop]}
            for model, sets in in_use.items()
        ],
        "fewest": FEWEST_PHOTOS,
        "can_train": find_spec("torch") is not None,
        "task": task,
        "last": read_cached(app.cache(_LAST)) or None,
    }


@router.post("")
def start(app: Folder, tasks: Running, model: str, minutes: float = 5) -> Json:
    settings = TrainSettings(minutes, app.model_folder(model), command="cropload serve, Improve")

    def work(task: Task) -> None:
        task.progress(0, seconds := 60 * minutes)
        result = improve_model(
            app.root, None, settings, lambda _, spent_s, __: task.progress(spent_s, seconds)
        )
        shown = ("photos", "found", "labelled", "f1", "mae", "recall")
        scores = {
            when: {name: asdict(result)[when][name] for name in shown} for when in ("before", "after")
        }
        new = result.model and f"models/{result.model.name}"
        facts = {"old": model, "new": new, "taught": result.taught, "switched": result.switched}
        write_json(app.cache(_LAST), facts | scores)

    tasks.refuse_while_running(_SUBJECT)
    return soon(tasks.start(_SUBJECT, "improve", work))
