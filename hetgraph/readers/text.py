"""Delimited text to fields. chardet decodes, CleverCSV sniffs, and Arrow or the csv module splits."""

import csv
import re
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO, StringIO, TextIOWrapper
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from hetgraph.base.csv import unguarded
from hetgraph.base.errors import HetgraphError
from hetgraph.base.progress import note
from hetgraph.base.spelling import option
from hetgraph.readers.table import TEXT, Table, as_lists, filled, lengths, tidy

SEPARATORS = ("::", "\t", ";", ",", "|", " ")

# No rare encoding, nor the Baltic or Thai one: they often fit a few accented names better than Windows-1252 does.
# Without iso8859-9, chardet turns most Turkish files into Windows-1252.
_WESTERN = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be cp1252 iso8859-1"
_OTHERS = "cp1250 iso8859-2 cp1251 cp866 koi8-r cp1253 cp1254 iso8859-9 cp1255 cp1256 gb18030 big5 cp932 euc-jp cp949"
_COLONS = "\x1f"  # Stands in for "::", since parsers take one character.
_SAMPLE_LINES = 60
_BATCH_LINES = 500


@dataclass(frozen=True)
class Lines:
    """The lines of a file that are not empty, titles and header included."""

    name: str
    fields: pa.Array
    """For each line a list of text, with null for an empty field."""
    numbers: np.ndarray

    def table(self) -> Table:
        """The fields in columns. Of those far beyond the usual end of a line, one is kept, so that it is noticed."""
        counts, values = lengths(self.fields), self.fields.flatten()
        starts = np.cumsum(counts) - counts
        generous = max(counts[:_SAMPLE_LINES].max(initial=0), 4 * len(values) // max(len(counts), 1))
        width = min(counts.max(initial=0), generous)
        shortest = counts.min(initial=width)
        columns = [
            values.take(pa.array(starts + at, mask=None if at < shortest else counts <= at)) for at in range(width)
        ]
        if (counts > width).any():
            beyond = np.flatnonzero(filled(values) & (np.arange(len(values)) >= np.repeat(starts + width, counts)))
            places = np.full(len(counts), -1)
            places[np.searchsorted(starts, beyond, "right") - 1] = beyond
            columns.append(values.take(pa.array(places, mask=places < 0)))
        return Table(self.name, columns, self.numbers)


def decode(name: str, content: bytes, encoding: str | None = None, published: bool = False) -> str:
    """Text with ``\\n`` line ends. A `published` file is not the user's to mend, so a stray byte in a name passes."""
    if encoding is None:
        import chardet

        usual = (_WESTERN if published else f"{_WESTERN} {_OTHERS}").split()
        found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=usual, prefer_superset=True)
        encoding = found["encoding"]
        if encoding and not published and not content.isascii() and not encoding.lower().startswith("utf"):
            note(f"Read {name} as {encoding}. If its letters look wrong, give {option('encoding', 'NAME')}.")
    try:
        text = content.decode(encoding or "utf-8", "replace" if published else "strict").removeprefix("\ufeff")
    except LookupError as error:
        raise HetgraphError(f"Unknown encoding {encoding!r}.") from error
    except UnicodeError as error:
        raise HetgraphError(
            f"{name} is not text in {encoding or 'a usual encoding'}. "
            f"Save it as UTF-8, or give {option('encoding', 'NAME')}."
        ) from error
    if (nul := text.find("\0")) >= 0:
        raise HetgraphError(f"{name}, line {_line(text, nul):,}: a NUL character. The file is damaged or is not text.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def sniff(name: str, text: str, separators: tuple[str, ...] = SEPARATORS) -> str:
    """The separator, or a tab if there is one column only."""
    import clevercsv

    lines = re.sub(
        r'(?<![^\s,;|])"(?:\\"(?![,;\t\n])|[^"]|"")*+"(?![^\s,;|])', "quoted", "\n".join(_sample(text))
    ).split("\n")
    lines = [line.strip(" ") for line in lines if line.strip() and not line.startswith(("# ", "% ", "```"))]
    sample = "\n".join(line[:2000] for line in lines).replace("::", _COLONS)
    candidates = [separator.replace("::", _COLONS) for separator in separators]
    if not any(candidate in sample for candidate in candidates):
        return "\t"
    dialect = clevercsv.Detector().detect(sample, delimiters=candidates, method="consistency")
    if dialect is None:
        raise HetgraphError(
            f"Cannot tell what separates the columns of {name}. Name it, like {option('separator', ';')}."
        )
    return str(dialect.delimiter or "\t").replace(_COLONS, "::")


def parse(name: str, text: str, separator: str, quotes: bool = True) -> Lines:
    """Split every line into fields. A space stands for any blanks."""
    text = _without_comments(text, separator)
    quoted = _with_plain_quotes(name, text, separator) if quotes and '"' in text and separator != "::" else None
    if quoted is None:
        lines = pc.split_pattern(pa.array([text.removesuffix("\n")], TEXT), "\n").flatten()
        if separator == " ":
            fields = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        else:
            fields = pc.split_pattern(lines, separator)
        counts, values, numbers = lengths(fields), fields.flatten(), np.arange(len(lines)) + 1
    else:
        counts, values = _split_quoted(quoted, separator)
        numbers = np.arange(len(counts)) + 1
        if len(counts) <= quoted.count("\n", 0, -1):  # Some fields run over several lines.
            breaks = np.append(0, np.cumsum(pc.count_substring(values, "\n").to_numpy()))
            numbers += breaks[np.cumsum(counts) - counts]
    values = unguarded(tidy(values)) if "'" in text else tidy(values)
    gaps = np.searchsorted(np.cumsum(counts), np.flatnonzero(~filled(values)), "right")
    kept = np.bincount(gaps, minlength=len(counts)) < counts
    fields = as_lists(counts, values)
    return Lines(name, fields, numbers) if kept.all() else Lines(name, fields.filter(kept), numbers[kept])


def _split_quoted(text: str, separator: str) -> tuple[np.ndarray, pa.Array]:
    """The number of fields in each row, and all fields."""
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    content = text.encode()
    # Arrow is far faster, but takes neither lines of differing length nor blanks before a quote.
    if separator != " " and not re.search(rf' "(?<![^{re.escape(separator)} \n] ")', text):
        with suppress(pa.ArrowInvalid):
            return _split_even(content, separator, len(next(csv.reader(StringIO(text[:100_000]), delimiter=separator))))
    reader = csv.reader(TextIOWrapper(BytesIO(content), "utf-8"), delimiter=separator, skipinitialspace=True)
    counts: list[int] = []
    batches = []
    while rows := list(islice(reader, _BATCH_LINES)):
        counts += map(len, rows)
        batches.append(pa.array(list(chain.from_iterable(rows)), TEXT))
    return np.array(counts), pa.concat_arrays(batches)


def _split_even(content: bytes, separator: str, width: int) -> tuple[np.ndarray, pa.Array]:
    names = list(map(str, range(max(width, 1))))
    table = arrow_csv.read_csv(
        pa.BufferReader(content),
        arrow_csv.ReadOptions(column_names=names, use_threads=False),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
    )
    by_column = pa.concat_arrays([chunk for column in table.columns for chunk in column.chunks])
    by_row = np.arange(len(by_column)).reshape(len(names), -1).T.ravel()
    return np.full(len(table), len(names)), by_column.take(by_row)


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


def _with_plain_quotes(name: str, text: str, separator: str) -> str | None:
    """The text with the quotes inside quoted fields doubled, or None if quotes do not enclose its fields.

    A lenient parser would let a stray quote swallow the lines after it.
    """
    if (end := _well_quoted(text, separator)) == len(text):
        return text
    if '\\"' in text:  # As MySQL and Spark write them.
        doubled = re.sub(r"""\\(["\\'])""", lambda match: match[1].replace('"', '""'), text)
        if (further := _well_quoted(doubled, separator)) == len(doubled):
            return doubled
        text, end = (doubled, further) if further > end else (text, end)
    if separator in ",;":
        raise HetgraphError(
            f"{name}, line {_line(text, end):,}: a quote is not closed at the end of its field. "
            'Put the whole field in quotes and double those inside it, like "12"" vinyl".'
        )
    return None


def _well_quoted(text: str, separator: str) -> int:
    """How far every field that starts with a quote also ends with one."""
    ends = re.escape(separator) + r"\n"
    blanks = "" if separator == " " else " *+"
    field = rf'{blanks}(?:"(?:[^"]++|"")*+"{blanks}|[^"{ends}][^{ends}]*+)?+'
    match = re.match(rf"(?:{field}(?:[{ends}]|\Z))*+", text)
    return match.end() if match else 0
