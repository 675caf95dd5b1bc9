"""Delimited text gives the rows that the standard library reads, wherever its chunks end."""

import csv
import io
import random

import pytest

from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.formats import sources_of
from binsim_db.formats.common.splitting import split
from binsim_db.formats.files import Chunk
from binsim_db.formats.table import Expected

SPLINTERS = ["no", "yes", "阴性", " ", '"', '"', '""', ";", ";", ";", "\n", '"a;b"', '"a\nb"', '; "', '5" nail']


def rows_of(path, **options):
    (source,) = sources_of(path)
    with source(IngestOptions(**options), Expected()) as table:
        blocks = list(table.blocks)
    columns = range(len(table.names))
    rows = [(b.locations.numbers[row], [b.cell(c, row) for c in columns]) for b in blocks for row in range(len(b))]
    return rows, len(blocks)


def library_rows(text, delimiter):
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1
    for row in reader:
        yield line, [cell.lstrip(" ") for cell in row]
        line = reader.line_num + 1


def test_any_text_is_split_as_the_csv_module_splits_it():
    rng = random.Random(0)
    for _ in range(2000):
        text = "".join(rng.choices(SPLINTERS, k=rng.randrange(25))) + "\n"
        *expected, (_, last) = library_rows(text + "end\n", ";")
        rows = split(Chunk(text, 1), ";")
        assert rows.is_unfinished == (last != ["end"]), text
        assert list(rows.filled_rows()) == [(line, row) for line, row in expected if "".join(row).strip()], text


@pytest.mark.parametrize("size", [1, 17, 40, 64, 100])
def test_a_stray_quote_does_not_cut_a_later_cell_of_two_lines(tmp_path, monkeypatch, size):
    monkeypatch.setattr("binsim_db.formats.files.CHUNK_CHARACTERS", size)
    notes = ['5" nail' if number % 9 == 0 else '"first,1,x\nsecond,0,y"' for number in range(200)]
    text = "id,a,note\n" + "".join(f"k{number},1,{note}\n" for number, note in enumerate(notes))
    (tmp_path / "a.csv").write_text(text)
    rows, blocks = rows_of(tmp_path / "a.csv")
    assert blocks > 40
    assert rows == list(library_rows(text, ","))[1:]


def test_spaces_that_align_columns_count_as_one(tmp_path):
    (tmp_path / "a.txt").write_text('id   a  b\nk    1  0\n"m n" 0 1\n')
    rows, _ = rows_of(tmp_path / "a.txt", delimiter="space")
    assert rows == [(2, ["k", "1", "0"]), (3, ["m n", "0", "1"])]


def test_a_long_file_is_read_alike_throughout_and_its_errors_name_their_line(trial, small_pieces):
    spellings = [("yes", "no"), ('"yes"', '"no"'), (" Yes", "No ")]
    lines = [f"k{n},{spellings[n // 30][n % 2]},{spellings[n // 30][n % 3 > 0]}" for n in range(90)]
    lines[50:50] = ["", '"with, comma",no,no']
    trial.load("id,a,b\n" + "\n".join(lines))
    assert trial.bits() == {f"k{n}": f"{1 - n % 2}{int(n % 3 == 0)}" for n in range(90)} | {"with, comma": "00"}
    for last, complaint in (("z,yes,perhaps", 'line 94, column "b"'), ("z,yes", "line 94: the row has 2 cells")):
        with pytest.raises(InputError, match=complaint):
            trial.another().load("id,a,b\n" + "\n".join([*lines, last]))
