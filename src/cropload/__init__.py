"""Count and size fruit in photos, and forecast the harvest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cropload.core.cutting import Policy as Policy
    from cropload.core.errors import InputError as InputError
    from cropload.core.types import Detections as Detections
    from cropload.core.types import Frame as Frame
    from cropload.dates.advice import Advice as Advice
    from cropload.detect.detector import Model as Model
    from cropload.geometry.depth import Intrinsics as Intrinsics
    from cropload.geometry.depth import range_fruit as range_fruit
    from cropload.geometry.scale import Scale as Scale
    from cropload.io.labels import read_dataset as read_dataset
    from cropload.io.photos import read_photo as read_photo
    from cropload.io.positions import read_positions as read_positions
    from cropload.io.ros_topics import Topics as Topics
    from cropload.jobs.adapt.run import Adaptation as Adaptation
    from cropload.jobs.adapt.run import adapt_model as adapt_model
    from cropload.jobs.adapt.settings import AdaptSettings as AdaptSettings
    from cropload.jobs.count import count_photos as count_photos
    from cropload.jobs.count_result import CountResult as CountResult
    from cropload.jobs.demo import run_demo as run_demo
    from cropload.jobs.evaluate import Evaluation as Evaluation
    from cropload.jobs.evaluate import evaluate_model as evaluate_model
    from cropload.jobs.forecast import Forecast as Forecast
    from cropload.jobs.forecast import forecast_yield as forecast_yield
    from cropload.jobs.forecast import plan_samples as plan_samples
    from cropload.jobs.improve import Improvement as Improvement
    from cropload.jobs.improve import improve_model as improve_model
    from cropload.jobs.marker import write_marker_sheet as write_marker_sheet
    from cropload.jobs.measure import PhotoResult as PhotoResult
    from cropload.jobs.measure import measure_photos as measure_photos
    from cropload.jobs.models import list_models as list_models
    from cropload.jobs.models import load_model as load_model
    from cropload.jobs.row import StereoPair as StereoPair
    from cropload.jobs.row import measure_row as measure_row
    from cropload.jobs.sources import Depth as Depth
    from cropload.jobs.survey.layout import read_layout as read_layout
    from cropload.jobs.survey.run import Survey as Survey
    from cropload.jobs.survey.run import survey_block as survey_block
    from cropload.jobs.survey.settings import init_survey as init_survey
    from cropload.jobs.survey.views import plant_views as plant_views
    from cropload.jobs.synth_dates import synth_dates as synth_dates
    from cropload.jobs.synth_row import synth_row as synth_row
    from cropload.jobs.synth_vines import synth_vines as synth_vines
    from cropload.jobs.thin import advise_cut as advise_cut
    from cropload.jobs.thin import thin_photos as thin_photos
    from cropload.jobs.thin_refit import refit_dates as refit_dates
    from cropload.jobs.thin_study import run_date_study as run_date_study
    from cropload.jobs.thin_tape import advise_from_tape as advise_from_tape
    from cropload.jobs.thin_tape import thin_from_tape as thin_from_tape
    from cropload.jobs.train import train_model as train_model
    from cropload.jobs.train_settings import TrainSettings as TrainSettings
    from cropload.row.counter import RowCounter as RowCounter
    from cropload.row.result import RowResult as RowResult
    from cropload.row.settings import RowSettings as RowSettings
    from cropload.runtime.card import Card as Card
    from cropload.synth.date_options import DateOptions as DateOptions
    from cropload.synth.date_scene import render_dates as render_dates
    from cropload.synth.options import FilmOptions as FilmOptions
    from cropload.synth.options import RowOptions as RowOptions
    from cropload.synth.options import VineOptions as VineOptions
    from cropload.synth.vines import render_vines as render_vines
    from cropload.web.server import serve_app as serve_app

__version__ = "0.1.0"

# Names load on first use, so that `import cropload` and `cropload --help` stay quick.
_HOMES = {
    "Detections": "core.types",
    "Frame": "core.types",
    "InputError": "core.errors",
    "Forecast": "jobs.forecast",
    "forecast_yield": "jobs.forecast",
    "plan_samples": "jobs.forecast",
    "Scale": "geometry.scale",
    "read_photo": "io.photos",
    "read_dataset": "io.labels",
    "CountResult": "jobs.count_result",
    "count_photos": "jobs.count",
    "PhotoResult": "jobs.measure",
    "measure_photos": "jobs.measure",
    "Evaluation": "jobs.evaluate",
    "evaluate_model": "jobs.evaluate",
    "write_marker_sheet": "jobs.marker",
    "VineOptions": "synth.options",
    "RowOptions": "synth.options",
    "FilmOptions": "synth.options",
    "render_vines": "synth.vines",
    "synth_vines": "jobs.synth_vines",
    "synth_row": "jobs.synth_row",
    "read_positions": "io.positions",
    "measure_row": "jobs.row",
    "StereoPair": "jobs.row",
    "RowCounter": "row.counter",
    "RowResult": "row.result",
    "RowSettings": "row.settings",
    "load_model": "jobs.models",
    "list_models": "jobs.models",
    "train_model": "jobs.train",
    "TrainSettings": "jobs.train_settings",
    "Model": "detect.detector",
    "Card": "runtime.card",
    "Survey": "jobs.survey.run",
    "survey_block": "jobs.survey.run",
    "init_survey": "jobs.survey.settings",
    "read_layout": "jobs.survey.layout",
    "run_demo": "jobs.demo",
    "adapt_model": "jobs.adapt.run",
    "Adaptation": "jobs.adapt.run",
    "AdaptSettings": "jobs.adapt.settings",
    "Depth": "jobs.sources",
    "Intrinsics": "geometry.depth",
    "range_fruit": "geometry.depth",
    "improve_model": "jobs.improve",
    "Improvement": "jobs.improve",
    "serve_app": "web.server",
    "DateOptions": "synth.date_options",
    "render_dates": "synth.date_scene",
    "synth_dates": "jobs.synth_dates",
    "Policy": "core.cutting",
    "Advice": "dates.advice",
    "advise_cut": "jobs.thin",
    "thin_photos": "jobs.thin",
    "advise_from_tape": "jobs.thin_tape",
    "thin_from_tape": "jobs.thin_tape",
    "refit_dates": "jobs.thin_refit",
    "run_date_study": "jobs.thin_study",
    "Topics": "io.ros_topics",
    "plant_views": "jobs.survey.views",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cropload' has no attribute {name!r}")
    return getattr(import_module(f"cropload.{_HOMES[name]}"), name)
