"""Values and tables as people read them."""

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
    """A sentence and a table for Jupyter, with all text escaped."""
    return f"<p>{escape(caption)}</p>{frame.astype(object).map(cell).to_html(index=False, border=0)}"
