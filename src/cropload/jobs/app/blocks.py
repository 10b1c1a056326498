"""A block in the app: an ordinary survey's folder, edited through forms."""

import hashlib
import json
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
import tomlkit
from pydantic import BaseModel, ConfigDict, Field

from cropload.core.errors import InputError
from cropload.core.units import TO_KG
from cropload.io.atomic import write_bytes
from cropload.io.csv_writer import write_csv
from cropload.io.settings import validated
from cropload.io.tables import read_table
from cropload.jobs.app.folder import (
    AppFolder,
    MissingError,
    checked_name,
    read_cached,
    stamp,
    write_json,
)
from cropload.jobs.corrections import ConflictError
from cropload.jobs.forecast import PLAN_FILE
from cropload.jobs.forecast_inputs import SAMPLE_ALIASES
from cropload.jobs.survey.layout import build_layout
from cropload.jobs.survey.passes import Progress
from cropload.jobs.survey.run import Survey, survey_block
from cropload.jobs.survey.settings import SETTINGS_FILE, SurveySettings, read_settings
from cropload.runtime.card import shipped_names

_WEIGHTS_FILE = "weighed-in-app.csv"  # not samples.csv, which a person may have written
_SAVING = threading.Lock()


class Sample(BaseModel):
    """One weighed plant."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)

    row: str = Field(min_length=1)
    plant: str = Field(min_length=1)
    weight_kg: float = Field(ge=0)
    bunches: float | None = Field(default=None, ge=0)


class BlockEdit(BaseModel):
    """Changes to a block. What is left out stays as it is.

    Attributes:
        revision: the block's revision when the form was opened.
        values: keys of `survey.toml`, by section; "" is the top. None removes a key.
    """

    model_config = ConfigDict(extra="forbid")

    revision: str = ""
    values: dict[Literal["", "layout", "camera", "weights", "thinning"], dict[str, Any]] = {}
    passes: list[dict[str, Any]] | None = None
    samples: list[Sample] | None = None


@dataclass(frozen=True)
class SurveyBlock:
    """The folder `blocks/NAME`, which `cropload survey` can run as well."""

    app: AppFolder
    name: str

    @classmethod
    def all_in(cls, app: AppFolder) -> list[Self]:
        blocks = [cls(app, name) for name in app.names_in("blocks")]
        return [block for block in blocks if (block.folder / SETTINGS_FILE).is_file()]

    @classmethod
    def named(cls, app: AppFolder, name: str) -> Self:
        if (block := cls(app, name)) not in cls.all_in(app):
            raise MissingError(f"There is no block named {name!r}.")
        return block

    @classmethod
    def create(cls, app: AppFolder, name: str, edit: BlockEdit) -> Self:
        block = cls(app, checked_name(name))
        with _SAVING:
            if block.folder.exists():
                raise InputError(f"There is a block named {block.name!r} already. Choose another name.")
            block._write(tomlkit.parse("version = 1\n"), edit)
        return block

    @cached_property
    def folder(self) -> Path:
        return self.app.path("blocks", self.name)

    @property
    def results(self) -> Path:
        return self.app.path(self.folder, "results")

    def settings(self) -> SurveySettings:
        self.app.path(self.folder, SETTINGS_FILE)
        return self._confined(read_settings(self.folder))

    def model(self, settings: SurveySettings) -> str:
        """The block's model as the app names it."""
        if settings.model in shipped_names():
            return settings.model
        return self.app.path(self.folder, settings.model).resolve().relative_to(self.app.root).as_posix()

    def revision(self, settings: SurveySettings) -> str:
        """Changes whenever anything does that the results rest on."""
        paths = [self.folder / name for name in settings.files]
        # By content, since saving the same weights again changes nothing.
        weights = self.folder / _WEIGHTS_FILE
        files = [
            path.read_bytes() if path == weights and path.exists() else stamp(path) for path in paths
        ]
        return hashlib.sha256(ascii((settings, files)).encode()).hexdigest()[:16]

    def clips(self) -> list[str]:
        return [f"clips/{name}" for name in self.app.names_in(self.folder, "clips")]

    def samples(self, settings: SurveySettings) -> list[dict[str, Any]]:
        name = settings.weights.samples
        return _samples(self.folder / name) if name else []

    def change(self, edit: BlockEdit) -> str:
        """Store usable changes, and return the new revision. Comments and other keys stay."""
        with _SAVING:
            if edit.revision != self.revision(self.settings()):
                raise ConflictError("This block has been changed in another tab. Reload the page.")
            self._write(tomlkit.parse((self.folder / SETTINGS_FILE).read_text("utf-8-sig")), edit)
            return self.revision(self.settings())

    def run(self, progress: Progress) -> None:
        settings = self.settings()
        revision, model = self.revision(settings), self.app.detector(self.model(settings))
        survey = survey_block(self.folder, self.results, model=model, progress=progress)
        write_json(self._outcome_file, {"revision": revision, **_outcome(survey)})

    def outcome(self) -> dict[str, Any] | None:
        """What the last run gave, and the `revision` on which it ran."""
        return read_cached(self._outcome_file) or None

    def finished(self) -> str:
        """Changes with each run."""
        return stamp(self._outcome_file)

    @property
    def _outcome_file(self) -> Path:
        return self.app.path(self.results, ".app-summary.json")

    def _write(self, document: tomlkit.TOMLDocument, edit: BlockEdit) -> None:
        values = {section: dict(keys) for section, keys in edit.values.items()}
        if str(model := values.get("", {}).get("model")).startswith("models/"):
            values[""]["model"] = f"../../{model}"
        if edit.samples is not None:
            values.setdefault("weights", {})["samples"] = _WEIGHTS_FILE if edit.samples else None
        if edit.passes is not None:
            given = [{key: value for key, value in each.items() if value} for each in edit.passes]
            values.setdefault("", {})["pass"] = given or None
        for section, keys in values.items():
            table = document.setdefault(section, tomlkit.table()) if section else document
            for key, value in keys.items():
                if value is None:
                    table.pop(key, None)
                else:
                    table[key] = value
        settings = self._confined(validated(SurveySettings, document.unwrap(), SETTINGS_FILE))
        self.app.card(self.model(settings))
        build_layout(settings.layout, self.folder)
        if edit.samples is not None:
            columns = {
                name: [getattr(each, name) for each in edit.samples] for name in Sample.model_fields
            }
            write_csv(self.folder / _WEIGHTS_FILE, columns)
        write_bytes(self.folder / SETTINGS_FILE, tomlkit.dumps(document).encode())

    def _confined(self, settings: SurveySettings) -> SurveySettings:
        """The settings, if all that they name is inside the app's folder."""
        for name in settings.files:
            for below in self.app.path(self.folder, name).rglob("*"):
                self.app.path(below)
        return settings


def _outcome(survey: Survey) -> dict[str, Any]:
    forecast, plan = survey.forecast, survey.out / PLAN_FILE
    return {
        "plants": json.loads(survey.plants.round(3).to_json(orient="split", index=False)),
        "total": forecast and _records(forecast.table.head(1))[0] | {"confidence": forecast.confidence},
        "thinning": None if survey.thinning is None else _records(survey.thinning.head(1))[0],
        "plan": _samples(plan) if plan.exists() else [],
        "refilm": _records(survey.refilm),
        "problems": survey.problems,
        "notes": survey.notes,
    }


def _samples(path: Path) -> list[dict[str, Any]]:
    table = read_table(path, ["plant", "weight"], SAMPLE_ALIASES)
    names = {name: table.text(name) for name in ("row", "plant")}
    amounts = {"weight_kg": table.numbers("weight", TO_KG), "bunches": table.numbers("bunches")}
    return _records(pd.DataFrame(names | amounts))


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """A table's rows for JSON, with None for NaN."""
    return list(json.loads(table.to_json(orient="records")))
