"""Self-contained HTML pages from the templates beside this file. All text is escaped."""

import base64
import math
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cropload import __version__
from cropload.io.atomic import replacing


def number(value: float | None, decimals: int = 0) -> str:
    """A number with grouped thousands, or a dash for one that was not measured.

    >>> number(12345.678, 1), number(float("nan"))
    ('12,345.7', '–')
    """
    return "–" if value is None or not math.isfinite(value) else f"{value:z,.{decimals}f}"


def percent(share: float | None, decimals: int = 0) -> str:
    """A share from 0 to 1 as a percentage, or a dash."""
    return "–" if share is None or not math.isfinite(share) else f"{100 * share:z.{decimals}f}%"


def data_uri(content: bytes, media_type: str = "image/jpeg") -> str:
    """An address that holds `content` itself, for an `<img>`."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("cropload.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, percent=percent, data_uri=data_uri)
    environment.globals["version"] = __version__
    return environment


def load_templates(*templates: str) -> None:
    """Compile templates ahead of their use."""
    for template in templates:
        _environment().get_template(template)


def write_page(path: Path, template: str, **context: Any) -> None:
    """Fill `template` and stream it to `path`; generators in `context` are never held whole."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(_environment().get_template(template).generate(context))
