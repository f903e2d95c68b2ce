"""A table as it stands in a file or a DataFrame, before its columns have a meaning."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetgraph.base.errors import HetgraphError


@dataclass(frozen=True)
class Table:
    """Columns of cells, with the line that each row came from. An empty cell is null."""

    name: str
    columns: list[pa.Array]
    lines: np.ndarray
    header: list[str] | None = None
    """The columns' names, if the format keeps them apart from the rows."""
    unit: str = "line"

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, chosen: np.ndarray | slice) -> Self:
        """The rows that a mask or a slice chooses."""
        columns = [column[chosen] if isinstance(chosen, slice) else column.filter(chosen) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[chosen])

    def top(self, count: int) -> list[list[str]]:
        """The first rows, as text."""
        columns = (column[:count].to_pylist() for column in self.columns)
        return [["" if cell is None else str(cell) for cell in row] for row in zip(*columns, strict=True)]

    def without_empty_rows(self) -> Self:
        """The rows that have something in them."""
        kept = np.zeros(len(self), bool)
        for column in self.columns:
            kept |= filled(column)
        return self if kept.all() else self.take(kept)


def filled(column: pa.Array) -> np.ndarray:
    """Which cells are not empty."""
    return column.is_valid().to_numpy(zero_copy_only=False)


def matching(column: pa.Array, pattern: str) -> np.ndarray:
    """Which cells of text hold a regular expression."""
    return pc.match_substring_regex(column, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def is_text(column: pa.Array) -> bool:
    """Whether a column of a `Table` holds text."""
    return pa.types.is_large_string(column.type)


def plain(column: Any) -> pa.Array:
    """An Arrow column in one piece and of a simple type. Lists become ``a|b``, and ``""`` and NaN become null."""
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
        column = as_text(column.to_pylist())
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type) or pa.types.is_temporal(column.type):
        return column
    try:
        column = column.cast(pa.large_string())
    except pa.ArrowInvalid:  # Bytes that are not text.
        column = as_text([cell and cell.hex() for cell in column.to_pylist()])
    empty = pc.equal(pc.binary_length(column), 0)
    if empty.true_count == len(column):
        return pa.nulls(len(column), column.type)
    return pc.if_else(empty, None, column) if empty.true_count else column


def tidy(column: pa.Array) -> pa.Array:
    """Text that people typed, without blanks around it, and with each accent and space spelled one way."""
    column = pc.utf8_trim_whitespace(column)
    if pc.string_is_ascii(column).false_count:
        column = pa.array(column.to_pandas().str.normalize("NFC").str.replace("\xa0", " "), pa.large_string())
    return plain(column)


def as_text(cells: Any, exact_below: float = 2**53) -> pa.Array:
    """Python values as text. A float too large to be exact keeps its exponent, so it is refused as an id."""

    def text(cell: Any) -> str | None:
        if isinstance(cell, str):
            return cell
        if isinstance(cell, list | tuple | set | np.ndarray):
            return "|".join(filter(None, map(text, cell)))
        if isinstance(cell, float | np.floating) and float(cell).is_integer():
            return str(int(cell)) if abs(float(cell)) < exact_below else f"{cell:.12E}"
        return None if pd.isna(cell) else str(cell)

    return pa.array([text(cell) for cell in cells], pa.large_string())


def from_frame(name: str, frame: Any) -> Table:
    """A pandas DataFrame, or anything that Arrow takes as a table. A named index counts as columns."""
    if isinstance(frame, pd.DataFrame):
        named = [level for level in frame.index.names if level is not None and level not in frame.columns]
        frame = frame.reset_index(named) if named else frame
        header, columns = list(frame.columns), [_from_series(series) for _, series in frame.items()]
    else:
        try:
            arrow = pa.table(frame)
        except (TypeError, ValueError, pa.ArrowException) as error:
            raise HetgraphError(f"{name} should be a DataFrame, not {type(frame).__name__}: {error}") from error
        header, columns = arrow.column_names, arrow.columns
    unnamed = header == list(range(len(header)))
    lines = np.arange(len(columns[0]) if columns else 0) + 1
    titles = [""] * len(header) if unnamed else list(map(str, header))
    return Table(name, list(map(plain, columns)), lines, titles, "row")


def _from_series(series: pd.Series) -> pa.Array:
    if isinstance(series.dtype, pd.CategoricalDtype) and series.cat.categories.dtype == object:
        series = series.astype(object)
    foreign = series.dtype.kind == "c" or series.dtype == object or isinstance(series.dtype, pd.SparseDtype)
    return as_text(series) if foreign else pa.array(series, from_pandas=True)
