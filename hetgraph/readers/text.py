"""Delimited text to a table of cells. chardet decodes, CleverCSV sniffs and pandas parses."""

import csv
import re
from io import BytesIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetgraph.base.errors import HetgraphError
from hetgraph.base.progress import note
from hetgraph.readers.table import Table, plain, tidy

SEPARATORS = ("::", "\t", ";", ",", "|", " ")

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_COLONS = "\x1f"  # Stands in for "::", since parsers take one character.
_SAMPLE_LINES = 60


def decode(name: str, content: bytes, encoding: str | None = None, published: bool = False) -> str:
    """Text with ``\\n`` line ends. A `published` file is not the user's to mend, so a stray byte in a name passes."""
    if encoding is None:
        import chardet

        encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
        if not published and encoding == "Windows-1252":
            note(f"Read {name} as Windows-1252. If its accents look wrong, give --encoding.")
    try:
        text = content.decode(encoding or "utf-8", "replace" if published else "strict").removeprefix("\ufeff")
    except LookupError as error:
        raise HetgraphError(f"Unknown encoding {encoding!r}.") from error
    except UnicodeError as error:
        raise HetgraphError(
            f"{name} is not text in {encoding or 'a usual encoding'}. Save it as UTF-8, or give --encoding."
        ) from error
    if (nul := text.find("\0")) >= 0:
        raise HetgraphError(f"{name}, line {_line(text, nul):,}: a NUL character. The file is damaged or is not text.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def sniff(name: str, text: str, separators: tuple[str, ...] = SEPARATORS) -> str:
    """The separator, or a tab if there is one column only."""
    import clevercsv

    lines = re.sub(r'(?<![^\s,;|])"(?:[^"]|"")*+"(?![^\s,;|])', "quoted", "\n".join(_sample(text))).split("\n")
    lines = [line.strip(" ") for line in lines if line.strip() and not line.startswith(("# ", "% ", "```"))]
    sample = "\n".join(line[:2000] for line in lines).replace("::", _COLONS)
    candidates = [separator.replace("::", _COLONS) for separator in separators]
    if not any(candidate in sample for candidate in candidates):
        return "\t"
    dialect = clevercsv.Detector().detect(sample, delimiters=candidates, method="consistency")
    if dialect is None:
        raise HetgraphError(
            f"Cannot tell what separates the columns of {name}. Give --separator, like --separator ','."
        )
    return str(dialect.delimiter or "\t").replace(_COLONS, "::")


def parse(name: str, text: str, separator: str, quotes: bool = True) -> Table:
    """Every line that is not empty as a row of text, titles and header included. A space stands for any blanks."""
    text = _without_comments(text, separator)
    quoted = quotes and '"' in text and separator != "::" and _is_quoted(name, text, separator)
    if separator == "::":
        text, separator = text.replace("::", _COLONS), _COLONS
    # One column more than the first lines have, to catch a later line that has too many.
    width = 1 + max(len(_fields(line, separator)) for line in _sample(text))
    frame = pd.read_csv(
        BytesIO(f"{separator.join(f'c{place}' for place in range(width))}\n{text}".encode()),
        sep=r"\s+" if separator == " " else separator,
        usecols=range(width),
        index_col=False,
        dtype=pd.ArrowDtype(pa.large_string()),
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    columns = [plain(pa.array(series)) for _, series in frame.items()]
    lines = np.arange(len(frame)) + 1
    for column in columns if quoted else ():
        breaks = pc.count_substring(column, "\n").fill_null(0).to_numpy()
        lines[1:] += np.cumsum(breaks)[:-1]
    return Table(name, list(map(tidy, columns)), lines).without_empty_rows()


def _sample(text: str) -> list[str]:
    return text[:1_000_000].lstrip("\n").split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]


def _fields(line: str, separator: str) -> list[str]:
    return line.split(None if separator == " " else separator)


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _without_comments(text: str, separator: str) -> str:
    """Empty a code fence and the comments at the top. The last comment stays if it has the shape of a header."""
    if text.startswith("```"):
        text = re.sub(r"(?m)^```\w*$", "", text)
    if not (match := re.match(r"(?:[#%](?: (.*))?\n)+(?=(.*))", text)):
        return text
    last = match[1] or ""
    header = last if len(_fields(last, separator)) == len(_fields(match[2], separator)) else ""
    return "\n" * (match[0].count("\n") - 1) + header + text[match.end() - 1 :]


def _is_quoted(name: str, text: str, separator: str) -> bool:
    """Whether quotes enclose fields. A lenient parser would let a stray one swallow the lines after it."""
    ends = re.escape(" \t" if separator == " " else separator) + r"\n"
    closed = "" if separator == " " else " *+"
    field = rf'{closed}(?:"(?:[^"]++|"")*+"{closed}|[^"{ends}][^{ends}]*+)?+'
    match = re.match(rf"(?:{field}(?:[{ends}]|\Z))*+", text)
    end = match.end() if match else 0
    if end < len(text) and separator in ",;":
        raise HetgraphError(
            f"{name}, line {_line(text, end):,}: a quote is not closed at the end of its field. "
            'Put the whole field in quotes and double those inside it, like "12"" vinyl".'
        )
    return end == len(text)
