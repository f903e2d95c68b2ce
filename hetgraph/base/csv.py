"""Writes CSV in which ids stay exact and text stays text."""

from collections.abc import Collection
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

ID_COLUMNS = ("id", "user", "item", "source", "target")


def write_csv(file: BinaryIO, frame: pd.DataFrame, exact: Collection[str] = ID_COLUMNS) -> None:
    """Write UTF-8 CSV. Outside the `exact` columns, text that a spreadsheet would run gets a leading apostrophe."""
    names = [str(name) for name in frame.columns]
    columns = [_column(frame.iloc[:, at], name in exact) for at, name in enumerate(names)]
    for table in [_column(pd.Series([name]), False) for name in names], columns:
        special = (pc.match_substring_regex(column, '[",\r\n]') for column in table if column.type == pa.large_string())
        # In a lone column, an unquoted empty value would read as a blank line.
        quote = any(pc.any(found).as_py() for found in special) or (len(table) == 1 and table[0].null_count)
        options = csv.WriteOptions(include_header=False, quoting_style="needed" if quote else "none")
        csv.write_csv(pa.table(table, names), file, options)


def _column(values: pd.Series, exact: bool) -> pa.Array:
    if pd.api.types.is_numeric_dtype(values):
        return pa.array(values, from_pandas=True)
    text = pa.array(values.astype("str"), pa.large_string())
    return text if exact else pc.replace_substring_regex(text, r"^(\s*[=+\-@]|[\t\r])", r"'\1", max_replacements=1)
