"""Refuses a workbook before it is opened, as the reader makes room for the whole rectangle around a sheet's cells."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO, BinaryIO
from xml.parsers import expat

from binsim_db.core.errors import LimitError
from binsim_db.core.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS

type Extent = tuple[int, int]  # rows and columns

# This finds a cell with content. One that only has a style closes at once, and takes no room.
_XLSX_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]{1,3})(\d{1,10})["'][^>]*(?<!/)>""")
_XLSB_ROW, _XLSB_FILLED_CELLS = 0, range(2, 12)  # the types of these records


def check_size(stream: BinaryIO, source: str) -> None:
    """Only an xls file is no archive. Its sheets end at 65,536 rows by 256 columns, which is within the limit."""
    if not zipfile.is_zipfile(stream):
        _check_bytes(stream.seek(0, io.SEEK_END), source)
        return
    with zipfile.ZipFile(stream) as archive:
        _check_bytes(sum(member.file_size for member in archive.infolist()), source)
        for member in archive.infolist():
            name = member.filename.lower()
            is_binary = name.endswith(".bin") and "sheets/" in name
            measure = _ods_extents if name == "content.xml" else _xlsb_extents if is_binary else _xlsx_extents
            with archive.open(member) as content:
                for rows, columns in measure(content):
                    if rows * columns > MAX_WORKBOOK_CELLS:
                        raise LimitError(
                            f"{source} has a sheet of {rows:,} rows by {columns:,} columns; the limit is "
                            f"{MAX_WORKBOOK_CELLS:,} cells. Clear any far-off stray cell, or save it as CSV."
                        )


def _check_bytes(size: int, source: str) -> None:
    if size > MAX_WORKBOOK_BYTES:
        raise LimitError(f"{source} unpacks to more than {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV.")


def _xlsx_extents(content: IO[bytes]) -> Iterator[Extent]:
    rows = columns = 0
    for piece in pieces_of(content):
        if cells := _XLSX_CELL.findall(piece):
            letters, numbers = map(set, zip(*cells, strict=True))
            columns, rows = max(columns, *map(column_number, letters)), max(rows, *map(int, numbers))
            yield rows, columns


def pieces_of(content: IO[bytes]) -> Iterator[bytes]:
    """They overlap by more than the longest formula, so each cell is whole in one of them."""
    rest = b""
    while piece := content.read(1 << 22):
        yield rest + piece
        rest = piece[-50_000:]


def column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _xlsb_extents(content: IO[bytes]) -> Iterator[Extent]:
    """A record is a type, a length and a body. A row's body starts with its number, and a cell's with its column."""
    stream = io.BufferedReader(content)  # type: ignore[type-var]

    def number(most_bytes: int) -> int:
        """Each byte gives seven bits, and its highest bit says whether another follows."""
        value = 0
        for shift in range(0, 7 * most_bytes, 7):
            byte = int.from_bytes(stream.read(1))
            value |= (byte & 127) << shift
            if byte < 128:
                break
        return value

    row = rows = columns = 0
    while stream.peek(1):
        kind = number(2)
        place = int.from_bytes(stream.read(number(4))[:4], "little") + 1
        if kind == _XLSB_ROW:
            row = place
        elif kind in _XLSB_FILLED_CELLS and (row > rows or place > columns):
            rows, columns = max(rows, row), max(columns, place)
            yield rows, columns


def _ods_extents(content: IO[bytes]) -> Iterator[Extent]:
    """One document holds all the sheets, and a row or a cell may stand for a run of like ones."""
    row = column = rows = columns = 0
    grown: list[Extent] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, rows, columns
        if tag == "table:table":
            row = rows = columns = 0
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if (row > rows or column > columns) and any(name.endswith(("value", "value-type")) for name in attributes):
                rows, columns = max(rows, row), max(columns, column)
                grown.append((rows, columns))

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    while piece := content.read(1 << 20):
        parser.Parse(piece)
        yield from grown
        grown.clear()
