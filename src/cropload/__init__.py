"""Count and size fruit in photos, and forecast the harvest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cropload.core.errors import InputError as InputError
    from cropload.core.types import Detections as Detections
    from cropload.core.types import Frame as Frame
    from cropload.geometry.scale import Scale as Scale
    from cropload.io.labels import read_dataset as read_dataset
    from cropload.io.photos import read_photo as read_photo
    from cropload.jobs.count import CountResult as CountResult
    from cropload.jobs.count import count_photos as count_photos
    from cropload.jobs.evaluate import Evaluation as Evaluation
    from cropload.jobs.evaluate import evaluate_model as evaluate_model
    from cropload.jobs.forecast import Forecast as Forecast
    from cropload.jobs.forecast import forecast_yield as forecast_yield
    from cropload.jobs.forecast import plan_samples as plan_samples
    from cropload.jobs.marker import write_marker_sheet as write_marker_sheet
    from cropload.jobs.measure import PhotoResult as PhotoResult
    from cropload.jobs.measure import measure_photos as measure_photos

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
    "CountResult": "jobs.count",
    "count_photos": "jobs.count",
    "PhotoResult": "jobs.measure",
    "measure_photos": "jobs.measure",
    "Evaluation": "jobs.evaluate",
    "evaluate_model": "jobs.evaluate",
    "write_marker_sheet": "jobs.marker",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cropload' has no attribute {name!r}")
    return getattr(import_module(f"cropload.{_HOMES[name]}"), name)
