"""Settings for the whole process that shorten a short run. The Python API never makes them."""

import atexit
import gc
import sys
from typing import Any


def trim_startup() -> None:
    # Imports make many objects and no garbage, and nothing is worth collecting at exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # OpenVINO treats its model converter as optional. That part also holds its usage reporting.
    modules: dict[str, Any] = sys.modules
    modules.setdefault("openvino.tools.ovc", None)
