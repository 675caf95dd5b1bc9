"""Every kind of workbook gives the same objects, and keeps to the same limits."""

import struct
import zipfile
from pathlib import Path

import openpyxl
import pytest

from binsim_db.core.errors import InputError, LimitError

XLS = Path(__file__).parents[1] / "ingest" / "messy" / "plots.xls"
ERRORS = {"#N/A": 0x2A, "#REF!": 0x17, "#DIV/0!": 0x07}


def xlsx(path, cells):
    book = openpyxl.Workbook()
    for (row, column), value in cells.items():
        book.active.cell(row + 1, column + 1, value)
    book.save(path)


def ods(path, cells):
    def gap(tag, what, count):
        inner = "<table:table-cell/>" if tag == "row" else ""
        return f'<table:table-{tag} table:number-{what}-repeated="{count}">{inner}</table:table-{tag}>' * (count > 0)

    body, next_row = "", 0
    for row in sorted({row for row, _ in cells}):
        body, next_column = body + gap("row", "rows", row - next_row) + "<table:table-row>", 0
        for column, value in sorted((column, value) for (r, column), value in cells.items() if r == row):
            failure = ' office:string-value="" calcext:value-type="error"' * (value in ERRORS)
            body += gap("cell", "columns", column - next_column)
            body += f'<table:table-cell office:value-type="string"{failure}><text:p>{value}</text:p></table:table-cell>'
            next_column = column + 1
        body, next_row = body + gap("cell", "columns", 16_384 - next_column) + "</table:table-row>", row + 1
    body += gap("row", "rows", 1_048_576 - next_row)  # LibreOffice pads a sheet to its full size.
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        sheet = f'<office:spreadsheet><table:table table:name="Sheet">{body}</table:table></office:spreadsheet>'
        archive.writestr("content.xml", f"<office:document-content>{sheet}</office:document-content>")


def xlsb(path, cells):
    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(body)]) + body

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    sheet = record(129) + record(148, bytes(16)) + record(145)
    for (row, column), value in sorted(cells.items()):
        cell = struct.pack("<II", column, 0)
        sheet += record(0, struct.pack("<I", row) + bytes(13))
        sheet += record(3, cell + bytes([ERRORS[value]])) if value in ERRORS else record(6, cell + text(value))
    book = record(131) + record(143) + record(156, struct.pack("<II", 0, 1) + text("rId1") + text("Sheet"))
    relation = '<Relationships><Relationship Id="rId1" Type="{}" Target="{}"/></Relationships>'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("_rels/.rels", relation.format(kinds + "officeDocument", "xl/workbook.bin"))
        archive.writestr("xl/workbook.bin", book + record(144) + record(157, bytes(26)) + record(132))
        archive.writestr("xl/_rels/workbook.bin.rels", relation.format(kinds + "worksheet", "worksheets/sheet1.bin"))
        archive.writestr("xl/worksheets/sheet1.bin", sheet + record(146) + record(130))


@pytest.fixture(params=[xlsx, xlsb, ods])
def workbook(request, tmp_path):
    def write(text, more=()):
        rows = [line.split(",") for line in text.split()]
        cells = {(r, c): value for r, row in enumerate(rows) for c, value in enumerate(row) if value}
        path = tmp_path / f"book.{request.param.__name__}"
        request.param(path, cells | dict(more))
        return path

    return write


def test_not_available_is_unknown_in_a_sheet_of_crosses(trial, workbook):
    trial.ingest(workbook("id,oak,elm,site A,x,#N/A,#N/A B,,x,north"), metadata="site")
    assert trial.bits() == {"A": "1?", "B": "01"}
    assert trial.metadata() == {"A": {}, "B": {"site": "north"}}


@pytest.mark.parametrize("failure", ["#REF!", "#DIV/0!"])
def test_a_failed_formula_names_its_cell(trial, workbook, failure):
    path = workbook(f"id,oak,elm A,x, B,x,{failure} C,,x")
    with pytest.raises(InputError, match=f'row 3, column "elm": the formula gives {failure}'):
        trial.ingest(path)
    trial.ingest(path, missing=[failure])
    assert trial.bits() == {"A": "10", "B": "1?", "C": "01"}
    trial.ingest(path, ignore="elm", replace_all=True)
    assert trial.bits() == {"A": "1", "B": "1", "C": "0"}


def test_a_formula_that_was_never_worked_out_is_not_absent(trial):
    cells = {(0, 1): "id", (0, 2): "oak", (0, 3): "elm", (1, 1): "A", (1, 2): "x", (2, 1): "B", (2, 3): "x"}
    path = trial.folder / "a.xlsx"
    xlsx(path, cells | {(2, 2): '=IF(1>0,"x","")'})
    with pytest.raises(InputError, match='row 3, column "oak": the formula was saved without its value'):
        trial.ingest(path)
    xlsx(path, cells | {(3, 1): "Total", (3, 2): "=COUNTA(C2:C3)"})
    trial.ingest(path)
    assert trial.bits() == {"A": "10", "B": "01"}


def test_a_far_off_cell_is_refused_before_room_is_made_for_it(trial, workbook):
    with pytest.raises(LimitError, match="900,001 rows by 16,001 columns"):
        trial.ingest(workbook("id,a k,1", {(900_000, 16_000): "stray"}))


def test_the_limit_on_bytes(trial, workbook, monkeypatch):
    monkeypatch.setattr("binsim_db.formats.common.workbook_size.MAX_WORKBOOK_BYTES", 100)
    for path in (workbook("id,a k,1"), XLS):
        with pytest.raises(LimitError, match="more than 100 bytes"):
            trial.ingest(path)


def test_an_old_workbook_under_any_name(trial):
    trial.load(XLS.read_bytes(), "download", format="xls")
    (scores,) = trial.db.collection(trial.name).compare("A", "B", "jaccard")
    assert (scores.q, scores.r, scores.s, scores.t) == (1, 1, 0, 1)
