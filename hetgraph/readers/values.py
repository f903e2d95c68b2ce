"""Columns of cells to ids, numbers, lists of tags and properties."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetgraph.graph.ids import as_ids
from hetgraph.readers.roles import squeezed
from hetgraph.readers.table import filled, is_text, matching

Faults = list[tuple[np.ndarray, str]]
"""Masks of the cells that cannot be read, each with the reason."""

_LISTS = ("tags", "genres", "genre", "keywords", "categories", "topics", "labels", "friends")
_NO_TAG = pa.array(["", "(no genres listed)"], pa.large_string())
_LOST = "was stored as a float and has lost digits; save the column as text"


def read_ids(column: pa.Array) -> tuple[pa.Array, Faults]:
    """Ids as text. In a column of whole numbers, ``7.0`` is ``7``."""
    if pa.types.is_floating(column.type):
        numbers = column.fill_null(0).to_numpy()
        with np.errstate(invalid="ignore"):
            lost = ~(np.abs(np.spacing(numbers)) <= 1)
        return as_ids(np.where(lost, 0, numbers)), [(lost, _LOST)]
    ids = column.cast(pa.large_string())
    if not is_text(column) or not pc.ascii_is_alnum(ids).false_count:
        return ids, []
    codes = pc.dictionary_encode(ids, null_encoding="encode")
    distinct, at = codes.dictionary, codes.indices.to_numpy()
    errors = matching(distinct, r"^#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)$")
    floats = matching(distinct, r"^\d([.,]\d+)?[Ee]\+\d\d$")
    if (matching(distinct, r"^-?(0|[1-9]\d*)(\.0)?$") | floats | errors | ~filled(distinct)).all():
        floats = floats | matching(distinct, r"\.0$")
    lost = np.zeros(len(distinct), bool)
    if floats.any():
        whole = pa.array(map(_whole, distinct.filter(floats).to_pylist()), pa.large_string())
        lost[floats] = ~filled(whole)
        ids = pc.replace_with_mask(distinct, pa.array(floats), whole).take(at)
    return ids, [(lost[at], _LOST), (errors[at], "is a spreadsheet's error")]


def _whole(text: str) -> str | None:
    """The whole number that a float was, as in NumPy's ``1.20e+01`` and R's ``1e+05``. None if digits are gone."""
    number = Decimal(text.replace(",", "."))
    _, digits, exponent = number.as_tuple()
    complete = int(exponent) <= 0 or (len(digits) <= 2 and number < 10**11)
    return str(int(number)) if complete and number == int(number) and abs(number) < 2**53 else None


def read_numbers(column: pa.Array) -> tuple[np.ndarray, Faults]:
    """Finite numbers, with a decimal point or comma, and NaN for the rest."""
    faults: Faults = []
    if is_text(column):
        codes = pc.dictionary_encode(column, null_encoding="encode")
        distinct, at = codes.dictionary, codes.indices.to_numpy()
        text = distinct.to_pandas().str.normalize("NFKC").str.lower().str.replace("−", "-").str.replace(",", ".")
        numbers = pd.to_numeric(text.replace({"true": "1", "false": "0"}), errors="coerce").to_numpy(np.float64)[at]
        # 1,234 is a decimal only if another cell shows that the comma is the decimal sign, and then 1.234 is not.
        grouped = matching(distinct, r"^-?[1-9]\d{0,2}[,.]\d{3}$")
        comma = matching(distinct, ",")
        unclear = grouped & (~comma if (comma & ~grouped).any() else comma)
        # Nor would a program that writes the decimal 1.500 write 2 beside it.
        if (grouped | matching(distinct, r"^-?\d+$")).all() and not grouped.all():
            unclear |= grouped & matching(distinct, "0$")
        faults.append((unclear[at], "could have a decimal sign or a thousands separator; write it without the latter"))
    elif pa.types.is_temporal(column.type):
        numbers = np.full(len(column), np.nan)
    else:
        # Through text, a 32-bit 4.1 stays 4.1.
        column = column.cast(pa.large_string()) if pa.types.is_float32(column.type) else column
        numbers = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    finite = np.isfinite(numbers)
    return np.where(finite, numbers, np.nan), [*faults, (~finite & filled(column), "is not a finite number")]


def split_tags(column: pa.Array, title: str, bars: bool = True) -> tuple[np.ndarray, pa.Array]:
    """The row and the text of each tag in cells that may list several.

    Bars separate tags. So do commas and semicolons, in a column without bars whose name suggests a list.
    """
    column = read_ids(column)[0] if not column.null_count or is_text(column) else column.cast(pa.large_string())
    listed = squeezed(title) in _LISTS
    if title.endswith(":token_seq"):
        pattern = " "
    elif (bars or listed) and matching(column, r"\|").any():
        pattern = r"\|"
    elif listed:
        # As Python and JSON write a list: ['a', 'b'].
        column = pc.replace_substring_regex(column, r"""^\[(?:['"](.*)['"])?\]$""", r"\1")
        pattern = r"""['"], ?['"]|[,;]"""
    else:
        kept = filled(column)
        return np.flatnonzero(kept), column.filter(kept)
    lists = pc.split_pattern_regex(column, pattern)
    tags = pc.utf8_trim_whitespace(lists.flatten())
    kept = ~pc.is_in(tags, _NO_TAG).to_numpy(zero_copy_only=False)
    return pc.list_parent_indices(lists).to_numpy()[kept], tags.filter(kept)


def read_property(column: pa.Array) -> pa.Array:
    """Text as numbers if all of it is, and no digit or leading zero would be lost."""
    if is_text(column):
        for pattern, kind in (
            (r"(0|-?[1-9]\d{0,17})", pa.int64()),
            (r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d\d)?", pa.float64()),
        ):
            if matching(column, f"^{pattern}$").sum() == len(column) - column.null_count:
                return column.cast(kind)
    return column
