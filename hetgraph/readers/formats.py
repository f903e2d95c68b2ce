"""A file of any supported format to a table. The name's suffix says which format it is."""

import json
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pyarrow as pa

from hetgraph.base.errors import HetgraphError
from hetgraph.base.files import read_table, reading
from hetgraph.base.progress import note
from hetgraph.readers.files import File, check_size
from hetgraph.readers.options import Sources
from hetgraph.readers.roles import squeezed
from hetgraph.readers.table import Table, as_text, from_frame, tidy
from hetgraph.readers.text import SEPARATORS, decode, parse, sniff

PARQUET = (".parquet", ".pq")
SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
JSON = (".jsonl", ".ndjson", ".json")
SUFFIXES = (*PARQUET, *SHEETS, *JSON, ".csv", ".tsv", ".txt", ".dat")


def read_file(file: File, options: Sources, sheet: str = "", separators: tuple[str, ...] = SEPARATORS) -> Table:
    """The cells of a file. Of a workbook, the sheet called `sheet`, or else the largest."""
    content, suffix = file.read(options.max_unpacked_gb), Path(file.name).suffix
    if not content:
        raise HetgraphError(f"{file.path} is empty.")
    with reading(file.path):
        if suffix in PARQUET:
            return from_frame(file.path, read_table(pa.BufferReader(content)))
        if suffix in SHEETS:
            return _sheet(file.path, content, sheet, options.max_unpacked_gb)
    text = decode(file.path, content, options.encoding)
    del content
    if suffix in JSON:
        return _json(file.path, text)
    return parse(file.path, text, options.separator or sniff(file.path, text, separators))


def _sheet(name: str, content: bytes, wanted: str, limit_gb: float) -> Table:
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(BytesIO(content)):
        check_size(name, sum(member.file_size for member in zipfile.ZipFile(BytesIO(content)).infolist()), limit_gb)
    book = CalamineWorkbook.from_filelike(BytesIO(content))
    named = [title for title in book.sheet_names if squeezed(title) == squeezed(wanted)]
    sheets = (book.get_sheet_by_name(title, load_merged_cells=False) for title in named or book.sheet_names)
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if len(book.sheet_names) > 1 and not named:
        note(f"Read {sheet.name!r}, the largest sheet of {name}. To read another, call it {wanted!r}.")
    rows = sheet.to_python(skip_empty_area=False)
    # A spreadsheet keeps 15 digits of a number.
    columns = [tidy(as_text(cells, exact_below=1e15)) for cells in zip(*rows, strict=True)]
    return Table(name, columns, np.arange(len(rows)) + 1, unit="row").without_empty_rows()


def _json(name: str, text: str) -> Table:
    """JSON Lines, or one array of objects. Numbers stay text, so that no id loses a digit."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    array = text.lstrip().startswith("[")
    records = {}
    for number, line in enumerate([text] if array else text.split("\n"), 1):
        try:
            if line.strip():
                records[number] = decoder.decode(line)
        except json.JSONDecodeError as error:
            raise HetgraphError(
                f"{name}, line {number + error.lineno - 1:,}: not valid JSON ({error.msg}). "
                "Give one object a line, or one array of objects."
            ) from error
    records, unit = (dict(enumerate(records[1], 1)), "record") if array else (records, "line")
    for number, record in records.items():
        if not isinstance(record, dict):
            raise HetgraphError(f"{name}, {unit} {number:,}: not a JSON object.")
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    columns = [tidy(as_text(record.get(key) for record in records.values())) for key in header]
    return Table(name, columns, np.array(list(records), np.int64), header, unit)
