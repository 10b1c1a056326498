"""Checking users' settings against a model, with messages that name the key."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cropload.core.errors import InputError

_Model = TypeVar("_Model", bound=BaseModel)
MAX_SETTINGS_MB = 5


def read_toml(path: Path) -> dict[str, Any]:
    """The content of a user's TOML file."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MAX_SETTINGS_MB * 2**20:
        raise InputError(f"{path} is over {MAX_SETTINGS_MB} MB.")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not TOML: {error}. Save it as UTF-8, with text in straight quotes, "
            "decimal points in numbers and / in paths."
        ) from None


def validated(model: type[_Model], values: Any, where: str) -> _Model:
    """`values` as a `model`, or an InputError that starts with `where`."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = [_describe(fault, model) for fault in error.errors()[:5]]
        raise InputError(f"{where}: {'; '.join(faults)}.") from None


def _describe(fault: Mapping[str, Any], model: type[BaseModel]) -> str:
    key = ".".join(str(part + 1) if isinstance(part, int) else part for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        known = [
            name for part in (schema, *schema.get("$defs", {}).values()) for name in part["properties"]
        ]
        written = str(fault["loc"][-1])
        near = get_close_matches(written.lower(), known, 1)
        hint = (
            " (it belongs in another section)" if written in known else "".join(f" ({n}?)" for n in near)
        )
        return f"unknown key {key}{hint}"
    message = fault["msg"].removeprefix("Value error, ").removesuffix(".")
    return f"{key}: {message}" if key else str(message)
