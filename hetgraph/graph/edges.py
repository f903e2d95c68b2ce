"""The edges of one type."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

COLUMNS = ("rows", "columns", "weight", "time", "item")


@dataclass(frozen=True, eq=False)
class Edges:
    """Parallel arrays with an entry per edge, ordered by row, column and item, without repeats."""

    source: str
    target: str
    rows: np.ndarray
    """int32 positions among the source nodes."""
    columns: np.ndarray
    """int32 positions among the target nodes."""
    weight: np.ndarray
    """float64: a rating, a count, a weight, or 1."""
    time: np.ndarray | None = None
    """float64 seconds since 1970 in UTC, NaN where unknown; None if no edge is dated."""
    item: np.ndarray | None = None
    """For TAGGED, the int32 position of the item that was tagged."""

    def __post_init__(self) -> None:
        if self.time is not None and np.isnan(self.time).all():
            object.__setattr__(self, "time", None)

    def __len__(self) -> int:
        return len(self.rows)

    def arrays(self) -> dict[str, np.ndarray]:
        """The arrays that are present, by name."""
        return {name: array for name in COLUMNS if (array := getattr(self, name)) is not None}

    def take(self, chosen: np.ndarray) -> Self:
        """The edges that a mask or ascending positions choose."""
        return replace(self, **{name: array[chosen] for name, array in self.arrays().items()})


def pair_keys(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """One integer for each pair of positions, which sorts as the pairs do."""
    return (rows.astype(np.int64) << 32) | columns
