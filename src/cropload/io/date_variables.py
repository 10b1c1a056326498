"""Users' own values for the variables of a date bunch, in TOML."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cropload.core.errors import InputError
from cropload.core.medjool import GROUPS, TABLE, Spread, Variables, checked_overrides
from cropload.io.settings import read_toml

_SECTIONS = [f"{whorl}-{period}" for whorl, period in GROUPS]


def read_overrides(
    whorl: str, period: str, path: Path | None, lines: Iterable[str] = ()
) -> dict[str, Spread]:
    """A group's overrides: the file's, then its section such as `[top-early]`, then `NAME=VALUE` lines.

    >>> read_overrides("top", "early", None, ["p14=[5, 8]"])
    {'bare_cm': (5.0, 8.0)}
    """
    overrides = _from_file(path, f"{whorl}-{period}") if path else {}
    for line in lines:
        try:
            values = tomllib.loads(line)
        except (ValueError, RecursionError):
            raise InputError(
                f"--set takes such as bare_cm=6.5 or bare_cm=[5,8], not {line[:40]}."
            ) from None
        overrides |= checked_overrides(values)
    return overrides


def _from_file(path: Path, section: str) -> dict[str, Spread]:
    content = read_toml(path)
    sections: dict[str, Any] = {k.lower(): v for k, v in content.items() if isinstance(v, dict)}
    try:
        if unknown := [name for name in sections if name not in _SECTIONS]:
            raise InputError(f"[{unknown[0][:40]}] is not one of {', '.join(_SECTIONS)}.")
        checked = {name: checked_overrides(values) for name, values in sections.items()}
        shared = checked_overrides({k: v for k, v in content.items() if not isinstance(v, dict)})
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    return shared | checked.get(section, {})


def variables_text(variables: Variables) -> str:
    """A file that `read_overrides` reads back as these variables."""
    lines = ["# One number is a constant, [a, b] is uniform, and [a, b, c] is triangular with mode b."]
    for name, spread in variables.items():
        numbers = ", ".join(f"{number:g}" for number in spread)
        line = f"{name} = {numbers if len(spread) == 1 else f'[{numbers}]'}".ljust(38)
        if name == "fruitlets" and "flowers_per_cm" in variables:
            lines.append(f"# {line[:-2]}# p13; may be given in place of flowers_per_cm")
        else:
            lines.append(f"{line}# {TABLE[name].symbol or 'not in the paper'}")
    return "\n".join(lines) + "\n"
