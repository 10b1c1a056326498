"""Frozen tables of NumPy columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


def column(*shape: int, dtype: type = np.float32, missing: float | None = None) -> Any:
    """Declare a column whose rows have `shape`. With `missing`, the column may be left out."""
    metadata = {"shape": shape, "dtype": dtype, "missing": missing}
    return field(metadata=metadata) if missing is None else field(default=None, metadata=metadata)


@dataclass(frozen=True, eq=False)
class Columns:
    """Read-only columns of equal length. Index with a mask, indices or a slice to pick rows."""

    def __post_init__(self) -> None:
        rows = len(self)
        for spec in fields(self):
            shape, dtype = (rows, *spec.metadata["shape"]), spec.metadata["dtype"]
            given = getattr(self, spec.name)
            if given is None:
                given = np.full(shape, spec.metadata["missing"], dtype)
            values = np.array(given, dtype)
            if values.shape != shape and (rows or values.size):
                raise ValueError(f"{spec.name} has shape {values.shape}, expected {shape}")
            values = values.reshape(shape)
            values.flags.writeable = False
            object.__setattr__(self, spec.name, values)

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: Bools | Ints | slice) -> Self:
        return type(self)(**{spec.name: getattr(self, spec.name)[rows] for spec in fields(self)})

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Stack the rows of `parts`, of which there may be none."""
        return cls(
            **{
                spec.name: np.concatenate([getattr(p, spec.name) for p in parts]) if parts else []
                for spec in fields(cls)
            }
        )
