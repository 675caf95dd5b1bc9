"""A sheet of a workbook: xlsx, xlsb, xls or ods."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import cast
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from binsim_db.core.column_words import TOTAL_WORDS
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import listed, option, quoted
from binsim_db.core.words import OUTER_SPACE, fold
from binsim_db.formats.common.header import SAMPLE_ROWS, filled, find_header
from binsim_db.formats.common.unsaved_formulas import unsaved_formulas
from binsim_db.formats.common.values import blocks_of_rows, is_named, text_of
from binsim_db.formats.common.workbook_size import check_size
from binsim_db.formats.files import File
from binsim_db.formats.table import TEXT_TABLE_OPTIONS, Expected, TextTable, check_options

type Rows = Iterator[tuple[int, list[str]]]
NOT_AVAILABLE = "#N/A"
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, ExpatError, ValueError, NotImplementedError, RuntimeError)


class _Failure(str):
    """What a formula that failed shows, such as #REF!."""


@contextmanager
def read(file: File, options: IngestOptions, expected: Expected) -> Iterator[TextTable]:
    check_options(options, {*TEXT_TABLE_OPTIONS, "sheet", "no_header", "header_rows"}, "a workbook")
    with file.open_seekable() as stream:
        try:
            check_size(stream, file.name)
            stream.seek(0)
            sheet, notes = _chosen_sheet(CalamineWorkbook.from_filelike(stream), file.name, options.sheet)
            unsaved = unsaved_formulas(stream, sheet.name)
        except _DAMAGE as error:
            raise InputError(
                f"{file.name} cannot be read as a workbook: {error}. If it is text, give {option('format', 'csv')}."
            ) from error
    source = f"{file.name}, sheet {quoted(sheet.name)}"
    rows = _filled_rows(sheet)
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{source} is empty.")
    locations = [f"{source}, row {number}" for number, _ in sample]
    header = find_header([row for _, row in sample], locations, options, expected)
    body = _without_failures(chain(sample[header.first_data_row :], rows), header.names, source, options)
    body = _without_unsaved(body, unsaved, sheet, header.names, source, options) if unsaved else body
    blocks = blocks_of_rows(body, len(header.names), source, "row")
    yield TextTable(source, header.names, blocks, notes=[*notes, *header.notes])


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
    for number, values in enumerate(sheet.iter_rows(preserve_errors=True), 1):
        row = list(map(_text, cast(list[object], values)))
        if filled(row):
            yield number, row


def _text(value: object) -> str:
    return _Failure(value.value) if isinstance(value, CellError) else (text_of(value) or "").strip(OUTER_SPACE)


def _without_unsaved(
    rows: Rows,
    unsaved: dict[int, set[int]],
    sheet: CalamineSheet,
    names: Sequence[str],
    source: str,
    options: IngestOptions,
) -> Rows:
    """A row of totals may lack its values, as it is left out anyway."""
    first_column = 1 + (sheet.start or (0, 0))[1]
    headers = {column: name for column, name in enumerate(names, first_column) if not is_named(name, options.ignore)}
    for number, row in rows:
        columns = headers.keys() & unsaved.get(number, ())
        if columns and fold(next(filter(None, row))).rstrip(":") not in TOTAL_WORDS:
            name = headers[min(columns)]
            raise InputError(
                f"{source}, row {number}, column {quoted(name)}: the formula was saved without its value. "
                f"Open the workbook in a spreadsheet program and save it, or give {option('ignore', [name])}."
            )
        yield number, row


def _without_failures(rows: Rows, names: Sequence[str], source: str, options: IngestOptions) -> Rows:
    """#N/A is how a sheet says that a value is not known. Any other failure hides a value."""
    allowed = {fold(word) for word in (NOT_AVAILABLE, *options.missing)}
    for number, row in rows:
        for name, cell in zip(names, row, strict=False) if _Failure in map(type, row) else ():
            if type(cell) is _Failure and fold(cell) not in allowed and not is_named(name, options.ignore):
                raise InputError(
                    f"{source}, row {number}, column {quoted(name)}: the formula gives {cell}. Mend it, or give "
                    f"{option('missing', [cell])} to read that as unknown, or {option('ignore', [name])}."
                )
        yield number, row
