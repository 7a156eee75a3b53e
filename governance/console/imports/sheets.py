"""Reading a CSV file as spreadsheets save it: any separator, a title above the header, empty rows and columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from tenants.errors import Problem

MAX_BYTES = 4 * 2**20
MAX_ROWS = 25_000
MAX_COLUMNS = 200
HEADER_WITHIN = 50
SEPARATORS = ",;\t|"
SAVE_AS = "In your spreadsheet, save it as “CSV UTF-8”."


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # By field. Empty cells are left out.
    spills: bool  # It has something under no heading, as when a comma was left unquoted.


class Sheet(NamedTuple):
    separator: str
    rows: list[Row]
    ignored: list[str]  # Headings that name no field.


def heading_key(heading: str) -> str:
    """So that "Daily limit (USD)" is daily_limit_usd."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def read(data: bytes, fields: Mapping[str, str], key: str) -> Sheet:
    """`fields` maps each accepted heading to its field. The header is the first row that has the field `key`."""
    if len(data) > MAX_BYTES:
        raise Problem("too_large", f"The file is over {MAX_BYTES // 2**20} MB. Split it, and import each part.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Problem("invalid", f"The file is not UTF-8 text: see line {line}. {SAVE_AS}") from None
    if "\0" in text:
        raise Problem("invalid", f"The file is not UTF-8 text: it has NUL bytes. {SAVE_AS}")
    known = {heading_key(heading): field for heading, field in fields.items()}
    lines = io.StringIO(text, newline="").readlines()
    start, separator, headings = _find_header(lines, known, key)
    names = [known.get(heading_key(heading)) for heading in headings]
    if twice := [name for name, times in Counter(names).items() if name and times > 1]:
        raise Problem("invalid", f"Line {start + 1} has two columns for {twice[0]}. Remove one.")
    ignored = [heading for heading, name in zip(headings, names, strict=True) if heading and not name]
    rows: list[Row] = []
    reader, line = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True, strict=True), start + 2
    try:
        for raw in reader:
            cells = _tidy(raw)
            if any(cells) and cells != headings:
                named = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
                spills = any(cell for at, cell in enumerate(cells) if at >= len(headings) or not headings[at])
                rows.append(Row(line, named, spills))
            if len(rows) > MAX_ROWS:
                raise Problem("too_large", f"The file has over {MAX_ROWS:,} rows. Split it, and import each part.")
            line = start + 2 + reader.line_num
    except csv.Error:
        raise Problem("invalid", f"Line {line} has a quotation mark that is never closed, or a huge cell.") from None
    if not rows:
        raise Problem("invalid", "The file has a header but no rows under it.")
    return Sheet(separator, rows, ignored)


def _tidy(cells: list[str]) -> list[str]:
    return [" ".join(cell.split()) for cell in cells]


def _find_header(lines: list[str], known: Mapping[str, str], key: str) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, HEADER_WITHIN)):
        for separator in SEPARATORS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
            names = {known.get(heading_key(cell)) for cell in cells[:MAX_COLUMNS]} - {None}
            if key in names and len(names) > 1:
                return number, separator, _tidy(cells)
    raise Problem("invalid", f"No header was found. One row must name the column {key} and at least one other.")
