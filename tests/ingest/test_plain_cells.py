"""The quick way to read a large CSV gives what the standard library gives, or leaves the passage alone."""

import csv
import io

import numpy as np
import pytest

from binsim_db.core.errors import InputError
from binsim_db.ingest.readers.plain_cells import plain_block
from binsim_db.ingest.streams import Passage

USUAL = ["", "no", "yes", "1", " yes", "not detected", "not detecteD", "négatif", "阴性", '"no"', '""', '"a b"']
AWKWARD = ['"a;b"', '"a\nb"', '"a ""b"""', 'a"b', '"', ' "yes"', '"a"b', "a;b", "\n"]


def cells(text, columns):
    block = plain_block(Passage(text, 1), ";", columns, "file")
    if block is None:
        return None
    assert len(set(block.texts.to_pylist())) == len(block.texts)
    return [[block.cell(column, row) for column in range(columns)] for row in range(len(block))]


def test_it_splits_as_the_csv_module_does():
    random = np.random.default_rng(0)
    for _ in range(600):
        table = random.choice(USUAL, (random.integers(1, 6), random.integers(2, 6))).astype(object)
        awkward = random.random(table.shape) < 0.05
        table[awkward] = random.choice(AWKWARD, awkward.sum())
        text = "".join(";".join(row) + "\n" for row in table)
        found = cells(text, table.shape[1])
        if found is not None or not awkward.any():
            assert found == list(csv.reader(io.StringIO(text), delimiter=";"))


def test_long_texts_with_the_same_number_stay_apart():
    # The Thue-Morse word and its opposite have the same polynomial hash to any odd base.
    one, other = ("".join(letters[n.bit_count() % 2] for n in range(2048)) for letters in ("ab", "ba"))
    assert cells(f"{one};{other}\n{other};{one}\n", 2) == [[one, other], [other, one]]


@pytest.mark.parametrize(("count", "is_read"), [(65_535, True), (65_536, False)])
def test_it_gives_up_on_too_many_texts(count, is_read):
    rows = [[str(number)] for number in range(count)]
    assert cells("".join(f"{number}\n" for (number,) in rows), 1) == (rows if is_read else None)


def test_a_long_file_is_read_alike_throughout_and_its_errors_name_their_line(trial, small_pieces):
    spellings = [("yes", "no"), ('"yes"', '"no"'), (" Yes", "No ")]
    lines = [f"k{n},{spellings[n // 30][n % 2]},{spellings[n // 30][n % 3 > 0]}" for n in range(90)]
    lines[50:50] = ["", '"with, comma",no,no']
    trial.load("id,a,b\n" + "\n".join(lines))
    assert trial.bits() == {f"k{n}": f"{1 - n % 2}{int(n % 3 == 0)}" for n in range(90)} | {"with, comma": "00"}
    for last, complaint in (("z,yes,perhaps", 'line 94, column "b"'), ("z,yes", "line 94: the row has 2 cells")):
        with pytest.raises(InputError, match=complaint):
            trial.another().load("id,a,b\n" + "\n".join([*lines, last]))
