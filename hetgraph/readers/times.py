"""Columns of dates and timestamps to seconds since 1970, in UTC."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetgraph.base.errors import HetgraphError
from hetgraph.readers.table import filled, is_text, matching
from hetgraph.readers.values import Faults, read_numbers

_DAY = 86_400
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")
_SHEET_DAYS = 25_569  # From a spreadsheet's day 0 to 1970.
_EITHER_WAY = r"^(?P<first>\d{1,2})[-/.] ?(?P<second>\d{1,2})[-/.] ?(?P<year>\d{4}|\d{2})\b,?(?P<rest>.*)$"
_NO_TIME = r"(?i)^(na|n/a|nan|nat|null|none|\\N|-)$"


def read_times(column: pa.Array, order: str | None, where: Callable[[int], str]) -> tuple[np.ndarray, Faults]:
    """Seconds, with NaN where the time is not given. `where` names the file and line of a row."""
    given = filled(column)
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        seconds = _seconds(pd.to_datetime(column.to_pandas(), utc=True))
    elif not is_text(column):
        seconds = _from_numbers(read_numbers(column)[0])
    elif not pc.ascii_is_decimal(column).false_count:
        seconds = _from_numbers(column.cast(pa.float64()).to_numpy(zero_copy_only=False))
    else:
        codes = pc.dictionary_encode(column, null_encoding="encode")
        distinct, at = codes.dictionary, codes.indices.to_numpy()
        numeric = matching(distinct, r"^-?\d+([.,]\d+)?([eE]\+?\d+)?$")
        seconds = np.full(len(distinct), np.nan)
        seconds[numeric] = _from_numbers(read_numbers(distinct.filter(numeric))[0])
        text = pc.if_else(numeric, None, distinct).to_pandas()
        written = _from_text(_year_first(text, order, lambda code: where(int((at == code).argmax()))))
        seconds = np.where(numeric, seconds, written)[at]
        given = given & ~matching(distinct, _NO_TIME)[at]
    return seconds, [(given & np.isnan(seconds), "is not a date or a timestamp")]


def looks_like_time(column: pa.Array) -> bool:
    """Whether a column without a name holds dates or timestamps."""
    cells = column.drop_null()[:100].cast(pa.large_string())
    pattern = r"^-?\d{9,19}(\.\d+)?$|^\d\.\d+e\+(09|1\d)$|^\d+[-/.]\d+[-/.]\d+|^(\w+,? +){2,}\d{4}\b"
    return bool(len(cells) and matching(cells, pattern).mean() > 0.5)


def from_parts(**parts: np.ndarray) -> np.ndarray:
    """Seconds from columns called year, month, day and perhaps hour, minute and second."""
    return _seconds(pd.to_datetime(pd.DataFrame(parts), errors="coerce", utc=True))


def _seconds(dates: pd.Series) -> np.ndarray:
    return (dates.dt.as_unit("us") - _EPOCH).dt.total_seconds().to_numpy(np.float64, copy=True)


def _from_numbers(numbers: np.ndarray) -> np.ndarray:
    """The size of the numbers tells their unit."""
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return numbers
    low, high = known.min(), known.max()
    if low >= 20_000 and high < 80_000:
        return np.round((numbers - _SHEET_DAYS) * _DAY)
    for smallest, largest, form in (1900, 2100, "%Y"), (1900e4, 2100e4, "%Y%m%d"), (1900e10, 2100e10, "%Y%m%d%H%M%S"):
        if smallest <= low and high < largest:
            digits = pd.Series(numbers).round().astype("Int64").astype("str")
            return _seconds(pd.to_datetime(digits, format=form, errors="coerce", utc=True))
    return numbers / 1000.0 ** np.digitize(np.abs(numbers), [1e11, 1e14, 1e17])


def _year_first(text: pd.Series, order: str | None, where: Callable[[int], str]) -> pd.Series:
    """Rewrite dates like 31/01/2024 as 2024-01-31, if `order` or a number over 12 says which is the day."""
    found = text[text.str.match(_EITHER_WAY)]
    if found.empty:
        return text
    parts = pa.Table.from_struct_array(pc.extract_regex(pa.array(found), _EITHER_WAY)).to_pandas().set_axis(found.index)
    first, second = parts["first"].astype(int), parts["second"].astype(int)
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if order is None and day_first == month_first and (first != second).any():
        row = (first != second).idxmax()
        doubt = "other rows have them both ways round" if day_first else "no row shows which"
        raise HetgraphError(
            f"{where(int(row))}: the date {text[row]!r} could have the day or the month first, and {doubt}. "
            "Give --date-order dmy or --date-order mdy."
        )
    day, month = ("first", "second") if order == "dmy" or (order is None and day_first) else ("second", "first")
    year = parts["year"].astype(int)
    year = year.where(year > 99, year + np.where(year < 69, 2000, 1900)).astype("str")
    dates = year + "-" + parts[month].str.zfill(2) + "-" + parts[day].str.zfill(2) + parts["rest"]
    return dates.reindex(text.index).fillna(text)


def _from_text(text: pd.Series) -> np.ndarray:
    seconds = np.full(len(text), np.nan)
    # Left to itself, the parser reads "May" as a date, and swaps a month over 12 with the day.
    dated = text.str.contains(r"\d{4}|\d-[A-Za-z]{3}-\d\d") & ~text.str.match(r"\d{4}[-/.](1[3-9]|[2-9]\d)")
    for form in None, "mixed":  # The form of the first date is fast, and "mixed" takes the others one by one.
        left = dated.to_numpy() & np.isnan(seconds)
        with warnings.catch_warnings(action="ignore"):
            seconds[left] = _seconds(pd.to_datetime(text[left], format=form, errors="coerce", utc=True))
    return seconds
