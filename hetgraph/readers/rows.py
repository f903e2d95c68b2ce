"""Reads the cells of a table as ids, numbers and times, and refuses or skips the rows where that fails."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from hetgraph.base.errors import HetgraphError
from hetgraph.base.progress import note
from hetgraph.readers.options import Sources
from hetgraph.readers.table import Table, filled, is_text
from hetgraph.readers.times import read_times
from hetgraph.readers.values import Faults, read_ids, read_numbers


@dataclass(frozen=True)
class Rows:
    """A table whose columns have roles."""

    table: Table
    places: dict[str, int]
    """The column of each role."""
    left_out: tuple[str, ...] = ()
    """The roles that the user wants no column for."""

    def __contains__(self, role: str) -> bool:
        return role in self.places

    def __getitem__(self, role: str) -> pa.Array:
        return self.table.columns[self.places[role]]

    def title(self, role: str) -> str:
        """The name of a role's column, if it has one."""
        return self.table.header[self.places[role]] if self.table.header and role in self else ""

    def others(self) -> dict[str, pa.Array]:
        """The named columns that have no role."""
        named = enumerate(self.table.header or [])
        return {title: self.table.columns[at] for at, title in named if title and at not in self.places.values()}

    def where(self, row: int) -> str:
        """The file and line of a row."""
        return f"{self.table.name}, {self.table.unit} {self.table.lines[row]:,}"

    def take(self, chosen: np.ndarray) -> "Rows":
        """The rows that a mask chooses."""
        return self if chosen.all() else replace(self, table=self.table.take(chosen))

    def read(
        self, options: Sources, check: Callable[[np.ndarray], Faults] | None = None, loose: tuple[str, ...] = ()
    ) -> tuple["Rows", dict[str, Any]]:
        """The good rows, and their values by role. `check` judges the ratings; roles in `loose` are not read."""
        values: dict[str, Any] = {}
        faults: list[tuple[np.ndarray, str | None, str]] = [(self._too_long(), None, "more fields than the header has")]
        for role in (role for role in self.places if role not in loose):
            column = self[role]
            if role == "time":
                values[role], found = read_times(column, options.date_order, self.where)
            elif role in ("rating", "weight"):
                values[role], found = read_numbers(column)
                found += check(values[role]) if check else []
            else:
                values[role], found = read_ids(column)
            if role != "time" and column.null_count:
                faults.append((~filled(column), None, f"the {role} is missing"))
            faults += [(mask, role, reason) for mask, reason in found]
        bad = np.any([mask for mask, _, _ in faults], axis=0)
        if not bad.any():
            return self, values
        first, count = int(bad.argmax()), int(bad.sum())
        culprit, reason = next((role, reason) for mask, role, reason in faults if mask[first])
        subject = f"the {culprit} {str(self[culprit][first].as_py())[:60]!r} " if culprit else ""
        problem = f"{self.where(first)}: {subject}{reason}."
        if count == len(bad):
            raise HetgraphError(f"{problem} No row of it can be read. Are its columns the right ones (--columns)?")
        if not options.skip_bad_rows:
            rest = f"it and {count - 1:,} more" if count > 1 else "it"
            raise HetgraphError(f"{problem} Correct {rest}, or load with --skip-bad-rows.")
        note(f"Skipped {count:,} bad row{'s' * (count > 1)} of {len(bad):,}. The first: {problem}")
        return self.take(~bad), only(values, ~bad)

    def _too_long(self) -> np.ndarray:
        """Lines that run past the header, as when a decimal comma or a comma in a name is not in quotes."""
        long = np.zeros(len(self.table), bool)
        header = self.table.header or []
        if any(header) and self.table.unit == "line":
            named = max(at for at, title in enumerate(header) if title or at in self.places.values())
            for column in filter(is_text, self.table.columns[named + 1 :]):
                long |= filled(column)
        return long


def only(values: dict[str, Any], chosen: np.ndarray) -> dict[str, Any]:
    """The entries that a mask chooses, of Arrow and NumPy columns."""
    return {
        role: column.filter(chosen) if isinstance(column, pa.Array) else column[chosen]
        for role, column in values.items()
    }
