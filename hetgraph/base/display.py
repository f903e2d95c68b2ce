"""Values and tables as people read them."""

from collections.abc import Iterable
from html import escape
from numbers import Integral, Real
from typing import Any

import pandas as pd


def cell(value: Any) -> str:
    """One value of a table, as text."""
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if not isinstance(value, dict) and pd.isna(value):
        return ""
    if isinstance(value, Real):
        number = float(value)
        return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4f}" if abs(number) >= 0.01 else f"{number:.3g}"
    return str(value)


def html_table(caption: str, frame: pd.DataFrame) -> str:
    """A sentence and a table for Jupyter. All text is escaped, and none is read as a formula between two $ signs."""
    sides = ["right" if pd.api.types.is_numeric_dtype(kind) else "left" for kind in frame.dtypes]

    def row(tag: str, values: Iterable[Any]) -> str:
        texts = zip(sides, (escape(cell(value)) for value in values), strict=True)
        return "<tr>" + "".join(f'<{tag} style="text-align: {side}">{text}</{tag}>' for side, text in texts) + "</tr>"

    body = "".join(row("td", values) for values in frame.astype(object).itertuples(index=False))
    table = f"<table><thead>{row('th', frame.columns)}</thead><tbody>{body}</tbody></table>"
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(caption)}</p>{table}</div>'
