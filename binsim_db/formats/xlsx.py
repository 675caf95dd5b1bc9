"""A sheet of an Excel workbook."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import BinaryIO

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from binsim_db.bits.arrays import encoded, texts_of, trimmed
from binsim_db.core.errors import InputError, LimitError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS
from binsim_db.core.messages import listed, option, quoted
from binsim_db.core.words import fold
from binsim_db.formats.common.header import SAMPLE_ROWS, filled, find_header
from binsim_db.formats.common.values import text_of
from binsim_db.formats.files import File
from binsim_db.formats.table import (
    TEXT_TABLE_OPTIONS,
    Expected,
    Locations,
    TextBlock,
    TextTable,
    check_options,
    rows_per_block,
)

Rows = Iterator[tuple[int, list[str]]]
# This finds a cell with content. One that only has a style closes at once, and takes no room.
_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]{1,3})(\d{1,10})["'][^>]*(?<!/)>""")


@contextmanager
def read(file: File, options: IngestOptions, expected: Expected) -> Iterator[TextTable]:
    check_options(options, {*TEXT_TABLE_OPTIONS, "sheet", "no_header"}, "the xlsx format")
    with file.open_seekable() as stream:
        try:
            _check_size(stream, file.name)
            stream.seek(0)
            sheet, notes = _chosen_sheet(CalamineWorkbook.from_filelike(stream), file.name, options.sheet)
        except (CalamineError, zipfile.BadZipFile, NotImplementedError, RuntimeError) as error:
            raise InputError(f"{file.name} cannot be read as an .xlsx workbook: {error}.") from error
    source = f"{file.name}, sheet {quoted(sheet.name)}"
    rows = _filled_rows(sheet)
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{source} is empty.")
    locations = [f"{source}, row {number}" for number, _ in sample]
    header = find_header([row for _, row in sample], options.no_header, locations)
    body = chain(sample[header.first_data_row :], rows)
    yield TextTable(source, header.names, _blocks(body, len(header.names), source), notes=[*notes, *header.notes])


def _check_size(stream: BinaryIO, source: str) -> None:
    """The reader makes room for the whole rectangle around a sheet's cells, however few they are."""
    with zipfile.ZipFile(stream) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise LimitError(f"{source} unpacks to more than {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV.")
        for member in archive.infolist():
            columns, rows, rest = 0, 0, b""
            with archive.open(member) as content:
                while piece := content.read(1 << 22):
                    if cells := _CELL.findall(rest + piece):
                        letters, numbers = map(set, zip(*cells, strict=True))
                        columns = max(columns, *map(_column_number, letters))
                        rows = max(rows, *map(int, numbers))
                    rest = piece[-500:]
            if columns * rows > MAX_WORKBOOK_CELLS:
                raise LimitError(
                    f"{source} has a sheet of {rows:,} rows by {columns:,} columns; the limit is "
                    f"{MAX_WORKBOOK_CELLS:,} cells. Clear any far-off stray cell, or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _chosen_sheet(workbook: CalamineWorkbook, source: str, wanted: str | None) -> tuple[CalamineSheet, list[str]]:
    """Also gives a note, if the choice was ours and there are other sheets."""
    names = workbook.sheet_names
    if wanted is not None:
        by_name = {str(number): name for number, name in enumerate(names, 1)} | {fold(n): n for n in names}
        if fold(wanted) not in by_name:
            raise InputError(f"{option('sheet')}: {source} has no sheet {quoted(wanted)}. It has {listed(names)}.")
        return workbook.get_sheet_by_name(by_name[fold(wanted)], load_merged_cells=False), []
    visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in visible)
    # A cover sheet has a title or some notes, and no table.
    filled_sheets = [sheet for sheet in sheets if sheet.height]
    if not filled_sheets:
        raise InputError(f"{source} is empty.")
    chosen = next((sheet for sheet in filled_sheets if sheet.height > 1 and sheet.width > 1), filled_sheets[0])
    others = [sheet.name for sheet in filled_sheets if sheet is not chosen]
    note = f"Read sheet {quoted(chosen.name)}; {option('sheet')} reads another: {listed(others)}."
    return chosen, [note] if others else []


def _filled_rows(sheet: CalamineSheet) -> Rows:
    if not sheet.height:
        return
    for number, values in enumerate(sheet.iter_rows(), 1):
        row = [text_of(value) or "" for value in values]
        if filled(row):
            yield number, row


def _blocks(rows: Rows, columns: int, source: str) -> Iterator[TextBlock]:
    while some := list(islice(rows, rows_per_block(4 * columns))):
        numbers, cells = zip(*some, strict=True)
        codes, texts = encoded(texts_of(list(chain.from_iterable(cells))))
        locations = Locations(source, "row", np.array(numbers))
        yield TextBlock.of_rows(codes.reshape(len(some), -1), trimmed(texts), locations)
