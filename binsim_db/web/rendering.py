"""Answers as JSON, and tables as CSV or a workbook in which users' text stays text."""

import csv
import io
import json
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal
from urllib.parse import quote

from pydantic_core import to_json
from starlette.responses import Response
lazy from xlsxwriter import Workbook

from binsim_db.core.errors import LimitError
from binsim_db.core.safe_text import for_spreadsheet

type Format = Literal["json", "csv", "xlsx"]

MEDIA_TYPES = {"csv": "text/csv", "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"}
EXACT_IN_A_WORKBOOK = 10**15  # Excel keeps 15 digits.


def json_response(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), status, headers, "application/json")


def attachment(title: str, extension: str) -> dict[str, str]:
    """The header that makes a browser save the answer under a harmless form of this name."""
    name = re.sub(r"[^\w-]+", "_", title[:100])
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}.{extension}"}


def download(title: str, format: Format, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Response:
    content = (_csv if format == "csv" else _workbook)(columns, ([_flat(cell) for cell in row] for row in rows))
    return Response(content, headers=attachment(title, format), media_type=MEDIA_TYPES[format])


def _flat(cell: Any) -> Any:
    if isinstance(cell, list) and all(isinstance(member, str) and ";" not in member for member in cell):
        return "; ".join(cell)
    return json.dumps(cell, ensure_ascii=False) if isinstance(cell, dict | list) else cell


def _csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(for_spreadsheet, columns))
    writer.writerows([for_spreadsheet(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel takes it for the machine's old encoding.


def _workbook(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    content = io.BytesIO()
    with (
        tempfile.TemporaryDirectory() as folder,
        Workbook(content, {"constant_memory": True, "tmpdir": folder}) as book,
    ):
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, 16)
        bold = book.add_format({"bold": True})
        for column, name in enumerate(columns):
            _write_cell(sheet, 0, column, name, bold)
        for line, row in enumerate(rows, 1):
            for column, cell in enumerate(row):
                if cell is not None:
                    _write_cell(sheet, line, column, cell)
    return content.getvalue()


def _write_cell(sheet: Any, line: int, column: int, cell: Any, style: Any = None) -> None:
    if isinstance(cell, bool):
        failure = sheet.write_boolean(line, column, cell)
    elif isinstance(cell, int | float) and abs(cell) < EXACT_IN_A_WORKBOOK:
        failure = sheet.write_number(line, column, cell)
    elif re.fullmatch("<r>.*</r>", text := str(cell), re.DOTALL):
        # XlsxWriter would copy such a text into the file as markup. As a run of plain pieces it is escaped.
        failure = sheet.write_rich_string(line, column, text[:1], text[1:2], text[2:])
    else:
        failure = sheet.write_string(line, column, text, style)
    if failure:
        raise LimitError(
            "A workbook holds 1,048,576 rows, 16,384 columns and 32,767 characters in a cell. Download this as CSV."
        )
