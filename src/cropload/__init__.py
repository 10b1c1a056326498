"""Count and size fruit in photos, and forecast the harvest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cropload.core.errors import InputError as InputError
    from cropload.core.types import Detections as Detections
    from cropload.core.types import Frame as Frame

__version__ = "0.1.0"

# Names load on first use, so that `import cropload` and `cropload --help` stay quick.
_HOMES = {
    "Detections": "core.types",
    "Frame": "core.types",
    "InputError": "core.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cropload' has no attribute {name!r}")
    return getattr(import_module(f"cropload.{_HOMES[name]}"), name)
