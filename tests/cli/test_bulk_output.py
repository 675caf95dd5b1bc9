"""Printing a column at a time gives the very bytes that printing a row at a time does."""

import math
import sys

import numpy as np
import pyarrow as pa
import pytest

from binsim_db.cli import bulk_output
from binsim_db.cli.options import Output
from binsim_db.cli.output import print_rows

TEXTS = [
    "k1",
    "a b ",
    "=1+1",
    "-5",
    "'@x",
    'a,"b"',
    "a\rb",
    "a\n",
    "\x1b[2J",
    "\x7f",
    "é",
    "漢字",
    "e\u0301",
    "x\u00a0",
]
TEXTS += ["\u202e", "a\\b", " ", "", "1-2", "🙂", "a rather longer key than any of the others, by far"]
NUMBERS = [0.0, -0.0, 1.0, 1 / 3, 1e-5, 1e-7, 1e16, 123456789012345.0, -2.5, math.inf]


@pytest.fixture(params=[False, True], ids=["pipe", "terminal"])
def printed(request, capsys, monkeypatch):
    monkeypatch.setattr(bulk_output, "CELLS_AT_ONCE", 40)
    monkeypatch.setattr("binsim_db.core.text_table.ROWS_MEASURED", 7)

    def printed(function, *arguments):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: request.param)
        function(*arguments)
        return capsys.readouterr().out

    return printed


@pytest.mark.parametrize("output", Output)
@pytest.mark.parametrize("count", [0, 1, 90])
@pytest.mark.parametrize("last_name", ["=é", "\x1b", "key"])
def test_columns(printed, output, count, last_name):
    random = np.random.default_rng(count)
    pools = [TEXTS, [1, 20, -300], NUMBERS, [None, *NUMBERS], [None, 7], [True, False, None], [None], [None, *TEXTS]]
    columns = [[pool[at] for at in random.integers(len(pool), size=count)] for pool in pools]
    names = ["key", "rank", "similarity", "dose", "age", "ill", "none", last_name]
    arrays = [pa.array(column, pa.array(pool).type) for column, pool in zip(columns, pools, strict=True)]
    expected = printed(print_rows, names, zip(*columns, strict=True), output)
    for given in (arrays, columns):
        parts = [[column[rows] for column in given] for rows in (slice(0), slice(3), slice(3, None))]
        assert printed(bulk_output.print_columns, names, parts, output) == expected


@pytest.mark.parametrize("output", Output)
def test_whole_numbers_stay_whole_beside_fractions(printed, output):
    rows = [("a", 1), ("b", 1.5)]
    expected = printed(print_rows, ["key", "dose"], rows, output)
    assert printed(bulk_output.print_columns, ["key", "dose"], [list(zip(*rows, strict=True))], output) == expected


@pytest.mark.parametrize("output", Output)
@pytest.mark.parametrize("count", [0, 1, 3, 17])
def test_a_square(printed, output, count):
    keys, missing = TEXTS[:count], None if output in (Output.json, Output.jsonl) else "NA"
    square = np.random.default_rng(count).choice([math.nan, *NUMBERS], (count, count))
    square[:9, 2:3] = math.nan
    cells = [[missing if math.isnan(cell) else cell for cell in row] for row in square.tolist()]
    expected = printed(print_rows, ["key", *keys], [[key, *row] for key, row in zip(keys, cells, strict=True)], output)
    assert printed(bulk_output.print_square, "key", keys, iter(square), output, missing) == expected
