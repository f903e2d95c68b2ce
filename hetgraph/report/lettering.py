"""Users' text in pictures: never read as TeX, cut to size, and in a font that has its characters."""

import re
import textwrap
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from matplotlib import font_manager, ft2font, rc_context

from hetgraph.base.progress import printable
from hetgraph.graph import HeteroGraph
from hetgraph.models import wording

FONT = "DejaVu Sans"
MISSING = "□"

_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
_in_browser = ContextVar("in_browser", default=False)


@contextmanager
def browser_fonts() -> Iterator[None]:
    """Inside the block, pictures are for SVG whose text a browser sets, with whatever fonts the reader has."""
    token = _in_browser.set(True)
    try:
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": "hetgraph"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
            yield
    finally:
        _in_browser.reset(token)


def fitted(text: object, width: int = 28, lines: int = 1) -> str:
    """Text on at most so many lines of about `width` letters. A character that no installed font has becomes a box."""
    plain = " ".join(_NOT_XML.sub(MISSING, printable(str(text)[: 4 * width * lines])).split())
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in plain)
    width = round(width * len(plain) / (len(plain) + wide)) if wide else width
    rows = textwrap.wrap(plain, width) if lines > 1 else [plain]
    if len(last := " ".join(rows[lines - 1 :])) > width:
        last = last[: width - 1].rstrip() + "…"
    return "\n".join(
        "".join(character if _family(character) else MISSING for character in row)
        for row in [*rows[: lines - 1], last]
        if row
    )


def caption(graph: HeteroGraph, label: str, row: int, width: int = 28, lines: int = 1) -> str:
    """A node's name, or its label and id if it has no name that can be drawn."""
    name = fitted(wording.name(graph, label, row), width, lines)
    if 2 * name.count(MISSING) < len(name):
        return name
    return fitted(f"{label.lower()} {graph.nodes[label].id_of([row])[0]}", width, lines)


def literally(*texts: str) -> dict[str, Any]:
    """The Matplotlib properties under which `fitted` texts are drawn as they are."""
    others = {family for character in set("".join(texts)) if (family := _family(character))} - {FONT}
    return {"parse_math": False, "usetex": False, "fontfamily": [FONT, *sorted(others), "sans-serif"]}


def _family(character: str) -> str | None:
    return FONT if character.isascii() or _in_browser.get() else _installed_family(character)


@cache
def _installed_family(character: str) -> str | None:
    """The first family that has the character. Matplotlib's own maths fonts put other shapes in its place."""
    families = sorted({font.name for font in font_manager.fontManager.ttflist if "mpl-data" not in font.fname})
    return next((family for family in [FONT, *families] if ord(character) in _characters(family)), None)


@cache
def _characters(family: str) -> frozenset[int]:
    font = ft2font.FT2Font(font_manager.findfont(font_manager.FontProperties(family=[family])))
    return frozenset(font.get_charmap() if font.scalable else ())
