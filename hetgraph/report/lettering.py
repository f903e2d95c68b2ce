"""Users' text in pictures: never read as TeX, cut to size, and in a font that has its characters."""

import re
import textwrap
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import font_manager, ft2font, get_data_path, rc_context

from hetgraph.base.context import holding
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
    settings = rc_context({"svg.fonttype": "none", "svg.hashsalt": "hetgraph"})
    with holding(_in_browser, True), settings, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        yield


def fitted(text: object, width: int = 28, lines: int = 1) -> str:
    """Text on at most so many lines of about `width` letters. A character that no installed font has becomes a box."""
    plain = " ".join(_NOT_XML.sub(MISSING, printable(str(text)[: 4 * width * lines])).split())
    width = round(width * len(plain) / sum(map(_breadth, plain))) if plain else width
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


def _breadth(character: str) -> float:
    """Roughly how many ordinary letters wide it is."""
    if character in "MWmw@%" or unicodedata.east_asian_width(character) in ("W", "F"):
        return 1.8
    return 1.25 if character.isupper() else 1


def _family(character: str) -> str | None:
    return FONT if character.isascii() or _in_browser.get() else _installed_family(character)


@cache
def _installed_family(character: str) -> str | None:
    """The first family whose regular face has the character."""
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name != FONT, font.name)):
        # Matplotlib's other fonts hold maths symbols and placeholders where the letters would be.
        usable = font.name == FONT or not font.fname.startswith(get_data_path())
        regular = (font.style, font.weight, font.stretch) == ("normal", 400, "normal")
        if usable and regular and Path(font.fname).exists() and ord(character) in _characters(font.fname):
            return font.name
    return None


@cache
def _characters(file: str) -> frozenset[int]:
    return frozenset(ft2font.FT2Font(file).get_charmap())
