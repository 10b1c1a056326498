"""A block's `survey.toml`."""

import json
import os
from collections import defaultdict
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, Self

from jinja2 import Template
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from cropload.core.crops import Crop, crop_named
from cropload.core.errors import InputError
from cropload.core.ids import id_key
from cropload.core.units import HA_PER_ACRE, KG_PER_US_TON
from cropload.forecast.fit import Method
from cropload.forecast.settings import Positive, Season
from cropload.io.atomic import write_bytes
from cropload.io.ros_topics import Topics
from cropload.io.settings import read_toml, validated
from cropload.runtime.card import model_folder, read_card, shipped_names

SETTINGS_FILE = "survey.toml"
MAX_ROWS, MAX_PLANTS = 5_000, 500_000
# Usual metres from tree to tree and from row to row, to start a new survey.toml with.
_TREE_SPACINGS_M = {"apple": (1.0, 3.5), "pomegranate": (3.0, 5.0)}

_Word = BeforeValidator(lambda value: id_key(value) if isinstance(value, str) else value)
_Listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
_Numbered = BeforeValidator(
    lambda value: list(range(1, min(int(value), MAX_ROWS + 1) + 1)) if str(value).isdecimal() else value
)
_Spacing = Annotated[float, Field(ge=0.3, le=30)]


class _Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
    )


class LayoutSettings(_Section):
    """Rows from spacings or from files. The template explains each key."""

    rows: Annotated[list[str], _Numbered, Field(max_length=MAX_ROWS)] = []
    plants_per_row: Annotated[list[Annotated[int, Field(gt=0, le=MAX_PLANTS)]], _Listed] = []
    plant_spacing_m: _Spacing | None = None
    row_spacing_m: _Spacing | None = None
    post_spacing_m: _Spacing | None = None
    first_plant_m: float | None = Field(default=None, ge=0, le=30)
    latitude: float | None = Field(default=None, ge=-90, le=90)
    longitude: float | None = Field(default=None, ge=-180, le=180)
    bearing_deg: float | None = None
    next_row: Annotated[Literal["left", "right"], _Word] = "right"
    rows_file: str = ""
    plants_file: str = ""
    crs: str = ""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        place = [self.latitude, self.longitude, self.bearing_deg]
        if self.rows_file or self.plants_file:
            if self.rows or any(value is not None for value in place):
                raise ValueError(
                    "with a rows_file or plants_file, leave out rows, latitude and longitude"
                )
            if self.plants_file and self.plants_per_row:
                raise ValueError("with a plants_file, leave out plants_per_row")
            if not (self.plants_file or self.plants_per_row or self.plant_spacing_m):
                raise ValueError("a rows_file needs plant_spacing_m, plants_per_row or a plants_file")
        elif not (self.rows and self.plants_per_row and self.plant_spacing_m and self.row_spacing_m):
            raise ValueError(
                "give rows, plants_per_row, plant_spacing_m and row_spacing_m, or a rows_file"
            )
        elif 0 < place.count(None) < 3:
            raise ValueError("latitude, longitude and bearing_deg go together")
        return self


class Camera(_Section):
    """What holds for every pass."""

    mm_per_px: float | None = Field(default=None, ge=0.01, le=100)
    gps: str = ""
    clock_offset_s: float = 0.0
    frames_per_s: Positive = 5.0
    height_m: float | None = Field(default=None, ge=0.1, le=20)
    baseline_m: float | None = Field(default=None, gt=0, lt=10)
    focal_px: float | None = Field(default=None, gt=20, lt=1e6)
    intrinsics: str = ""
    max_depth_m: float | None = Field(default=None, ge=0.1, le=100)
    colour_topic: str = ""
    depth_topic: str = ""
    info_topic: str = ""
    position_topic: str = ""

    @property
    def topics(self) -> Topics:
        return Topics(self.colour_topic, self.depth_topic, self.info_topic, self.position_topic)


class Pass(_Section):
    """One walk or drive along one side of a row."""

    row: str
    side: str = ""
    begins: Annotated[Literal["start", "end"], _Word] = Field(alias="from")
    clips: Annotated[list[str], _Listed, Field(min_length=1)]
    gps: str = ""
    stereo: tuple[str, str] | None = None
    depth: str = ""

    @property
    def files(self) -> list[str]:
        return [name for name in (*self.clips, self.gps, *(self.stereo or ()), self.depth) if name]

    @property
    def label(self) -> str:
        return f"Row {self.row}" + (f", side {self.side}" if self.side else "")


class Weights(Season):
    """Where the kilograms come from."""

    samples: str = ""
    calibration: str = ""
    harvest_kg: Positive | None = None
    method: Annotated[Method, _Word] = "regression"
    confidence: float = Field(default=0.9, ge=0.5, le=0.999)


class Thinning(_Section):
    """The yield to thin to."""

    target_kg: Positive | None = None
    target_kg_per_plant: Positive | None = None
    target_t_ha: Positive | None = None
    target_us_tons_acre: Positive | None = None
    bunch_weight_g: float | None = Field(default=None, ge=5, le=50_000)
    zone_plants: int = Field(default=10, gt=0, le=MAX_PLANTS)

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if sum(name.startswith("target") for name in self.model_fields_set) > 1:
            raise ValueError("give one target")
        return self

    def total_kg(self, plants: int, area_ha: float | None) -> float | None:
        """The target for the whole block, if there is one."""
        kg_ha = 1000 * (self.target_t_ha or 0) + KG_PER_US_TON / HA_PER_ACRE * (
            self.target_us_tons_acre or 0
        )
        if kg_ha and not area_ha:
            raise InputError(f"{SETTINGS_FILE}: a target per area needs area_ha or row_spacing_m.")
        return (
            self.target_kg or plants * (self.target_kg_per_plant or 0) or kg_ha * (area_ha or 0) or None
        )


class SurveySettings(_Section):
    """The whole file."""

    version: Literal[1] = 1
    block: str = ""
    trellis: str = ""
    area_ha: Positive | None = None
    model: str = "grape"
    layout: LayoutSettings
    camera: Camera = Camera()
    passes: Annotated[list[Pass], _Listed] = Field(default=[], alias="pass")
    weights: Weights = Weights()
    thinning: Thinning = Thinning()

    @model_validator(mode="after")
    def _distinct_passes(self) -> Self:
        if len({bool(each.side) for each in self.passes}) > 1:
            raise ValueError("name the side of every pass, or of none")
        if crowded := [row for row, sides in self._sides().items() if len(sides) > 2]:
            raise ValueError(f"the passes of row {crowded[0]} name more than two sides")
        seen: dict[str, Pass] = {}
        for each in self.passes:
            for clip in map(os.path.normpath, each.clips):
                if clip in seen:
                    raise ValueError(f"{clip} is listed twice, for rows {seen[clip].row} and {each.row}")
                seen[clip] = each
        return self

    @model_validator(mode="after")
    def _known_camera(self) -> Self:
        camera = self.camera
        if any(each.stereo for each in self.passes) and not (camera.baseline_m and camera.focal_px):
            raise ValueError("a stereo pair needs baseline_m and focal_px under [camera]")
        if any(each.depth for each in self.passes) and not (camera.intrinsics or camera.focal_px):
            raise ValueError("depth needs intrinsics or focal_px under [camera]")
        return self

    def _sides(self) -> dict[str, set[str]]:
        sides = defaultdict(set)
        for each in self.passes:
            sides[id_key(each.row)].add(id_key(each.side))
        return sides

    @property
    def files(self) -> list[str]:
        """Every file and folder that the settings name."""
        named = [self.layout.rows_file, self.layout.plants_file, self.camera.gps, self.camera.intrinsics]
        named += [self.weights.samples, self.weights.calibration]
        return [*filter(None, named), *(name for each in self.passes for name in each.files)]

    @property
    def both_sides(self) -> bool:
        """Whether any row is filmed from both sides. Every pass then counts only its own side."""
        return any(len(sides) > 1 for sides in self._sides().values())


def read_settings(folder: Path) -> SurveySettings:
    """Load and check the folder's `survey.toml`."""
    path = folder / SETTINGS_FILE
    if not path.is_file():
        raise InputError(f"There is no {path}. `cropload init` makes one.")
    return validated(SurveySettings, read_toml(path), SETTINGS_FILE)


def init_survey(folder: str | os.PathLike[str], model: str = "grape") -> Path:
    """Make a block's folder, and return the path of its `survey.toml`. Nothing is replaced."""
    path = Path(folder, SETTINGS_FILE)
    if path.exists():
        raise InputError(f"{path} exists already, and is left as it is.")
    crop = crop_named(read_card(model_folder(model)).crop)
    Path(folder, "clips").mkdir(parents=True, exist_ok=True)
    if not (samples := Path(folder, "samples.csv")).exists():
        write_bytes(samples, b"row,plant,weight_kg" + b",bunches" * crop.in_bunches + b"\n")
    write_bytes(path, _template(model, crop).encode())
    return path


def _template(model: str, crop: Crop) -> str:
    plant_m, row_m = (1.2, 2.5) if crop.in_bunches else _TREE_SPACINGS_M.get(crop.name, (3.0, 5.0))
    named = model if model in shipped_names() else Path(model).absolute().as_posix()
    text = files(__package__).joinpath("template.toml.jinja").read_text("utf-8")
    template: Template = Template(text, trim_blocks=True, keep_trailing_newline=True)
    return template.render(
        model=json.dumps(named, ensure_ascii=False), crop=crop, plant_m=plant_m, row_m=row_m
    )
