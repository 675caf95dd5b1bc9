"""Lists, mappings, and the types of pandas and Arrow."""

import datetime
import subprocess
import sys
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from rdkit import DataStructs

from binsim_db.core.errors import InputError

ROWS = {"a": [1, 0, 1, 0], "b": [0, 1, 0, 1]}
FORMS = {
    "list": list,
    "array": np.array,
    "booleans": lambda row: tuple(map(bool, row)),
    "floats": lambda row: pd.Series(row, dtype=float),
    "digits": lambda row: list(map(str, row)),
    "sparse": lambda row: scipy.sparse.csr_matrix([row]),
    "rdkit": lambda row: DataStructs.CreateFromBitString("".join(map(str, row))),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_rows_of_bits_are_not_items(trial, form):
    trial.ingest({key: form(row) for key, row in ROWS.items()})
    assert trial.bits() == {"a": "1010", "b": "0101"}
    assert trial.ingest([form(row) for row in ROWS.values()], keys=ROWS).unchanged == 2


def test_rows_with_unknowns_and_names(trial):
    trial.ingest({"a": [1, None, 1], "b": [np.nan, pd.NA, 0]}, attributes="xyz")
    assert (trial.names(), trial.bits()) == (["x", "y", "z"], {"a": "1?1", "b": "??0"})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"a": [0, 1], "b": [1, 0]}, "rows of bits, or items called 0 and 1.*format='baskets'"),
        ({"a": [0, 1, 1], "b": [1, 0]}, "from 2 to 3 cells"),
        ({"a": [0, 3, 0], "b": [1, 0, 2]}, "presence"),
        ([FORMS["rdkit"]([1, 0]), None], "entry 2: a NoneType is not a fingerprint"),
        ([FORMS["rdkit"]([1, 0]), FORMS["rdkit"]([1])], "entry 2: it has 1 bits"),
        ([["milk"], "tea"], "entry 2 must be a list"),
    ],
)
def test_doubtful_values(trial, source, message):
    with pytest.raises(InputError, match=message):
        trial.ingest(source)


def test_numbered_items_stay_items(trial):
    trial.ingest({"a": [0, 1, 2], "b": [3, 1, 0]})
    trial.ingest({"c": [1, 0]})
    trial.ingest({"d": [1, 1, 0]}, format="baskets")
    assert trial.items() == {"a": set("012"), "b": set("013"), "c": set("01"), "d": set("01")}


BASKETS = [["milk", "brown bread"], ["tea", None], ["tea", "milk"]]


@pytest.mark.parametrize(
    ("source", "format"),
    [
        (BASKETS, None),
        (pd.DataFrame(BASKETS), "baskets"),
        (pd.DataFrame({"items": BASKETS}), "baskets"),
        (pl.DataFrame(BASKETS, orient="row"), "baskets"),
        (np.array(BASKETS), "baskets"),
    ],
)
def test_baskets(trial, source, format):
    trial.ingest(source, format=format)
    assert trial.items() == {"1": {"milk", "brown bread"}, "2": {"tea"}, "3": {"tea", "milk"}}


def test_a_frame_of_baskets_with_keys(trial):
    frame = pd.DataFrame({"receipt": [7, 8], "first": ["tea", "milk"], "second": [None, "tea"]})
    trial.ingest(frame, format="baskets", id="receipt")
    assert trial.items() == {"7": {"tea"}, "8": {"milk", "tea"}}
    assert trial.ingest(frame.set_index("receipt"), format="baskets").unchanged == 2
    with pytest.raises(InputError, match="applies to files"):
        trial.ingest(frame, format="fps")


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("ids", [range(101, 141), range(80, 0, -2)])
def test_a_named_range_index_holds_the_keys(trial, ids):
    frame = pd.DataFrame({"a": [n % 4 == 0 for n in ids]}, pd.RangeIndex(ids, name="patient"))
    frame.to_parquet(trial.folder / "a.parquet")
    trial.ingest(trial.folder / "a.parquet")
    assert trial.bits() == {str(n): str(int(n % 4 == 0)) for n in ids}
    assert trial.ingest(pa.table(frame)).unchanged == 40
    with pytest.raises(InputError, match='5 rows, and its index "patient" was saved for 40'):
        trial.ingest(pa.table(frame)[3:8])


MOMENT = datetime.datetime(2024, 1, 31, 9, 30)
PANDAS_TYPES = {
    "month": (pd.period_range("2024-01", periods=2, freq="M"), "2024-01-01"),
    "category of days": (pd.Categorical(pd.period_range("2024-01-31", periods=2)), "2024-01-31"),
    "interval": (pd.interval_range(0, 2), {"left": 0, "right": 1}),
    "zoned": (pd.to_datetime([MOMENT] * 2, utc=True), "2024-01-31T09:30:00+00:00"),
    "single": (np.float32([0.1, 3]), 0.1),
    "decimal": ([Decimal("2.50"), None], 2.5),
    "nullable": (pd.array([2**60 + 1, None]), 2**60 + 1),
}
OBJECTS = {
    "a time among dates": ([MOMENT, MOMENT.date()][::-1], "2024-01-31T09:30:00"),
    "dicts": ([{"x": 1}, {"y": 2}], {"y": 2}),
    "nanoseconds": (["soon", np.datetime64(MOMENT, "ns")], "2024-01-31T09:30:00"),
    "a period": (["soon", pd.Period("2024Q2")], "2024-04-01"),
}
ARROW_TYPES = {
    "uuid": (pa.array([uuid.UUID(int=5).bytes] * 2, pa.uuid()), str(uuid.UUID(int=5))),
    "json": (pa.array(['{"x": 1}', "2"], pa.json_()), {"x": 1}),
    "runs": (pa.RunEndEncodedArray.from_arrays([2], [7]), 7),
    "half": (pa.array(np.float16([2.5, 3])), 2.5),
}


@pytest.mark.parametrize(("values", "first"), PANDAS_TYPES.values(), ids=PANDAS_TYPES)
def test_the_types_of_pandas(trial, values, first):
    trial.ingest(pd.DataFrame({"id": ["k", "m"], "a": [1, 0], "v": values}), metadata="v")
    assert trial.metadata()["k"] == {"v": first}


@pytest.mark.parametrize(("values", "second"), OBJECTS.values(), ids=OBJECTS)
def test_python_objects_in_a_column(trial, values, second):
    trial.ingest(pd.DataFrame({"id": ["k", "m"], "a": [1, 0], "v": pd.Series(values, dtype=object)}), metadata="v")
    assert trial.metadata()["m"] == {"v": second}


@pytest.mark.parametrize(("values", "first"), ARROW_TYPES.values(), ids=ARROW_TYPES)
def test_the_types_of_arrow(trial, values, first):
    trial.ingest(pa.table({"id": ["k", "m"], "a": [1, 0], "v": values}), metadata="v")
    assert trial.metadata()["k"] == {"v": first}


def test_a_period_in_parquet_is_a_date_in_a_process_that_has_not_used_pandas(trial, module_database_url):
    path = trial.folder / "a.parquet"
    pd.DataFrame({"id": ["k", "m"], "a": [1, 0], "v": PANDAS_TYPES["month"][0]}).to_parquet(path)
    command = [sys.executable, "-m", "binsim_db", "ingest", trial.name, path, "--database", module_database_url]
    subprocess.run(command, check=True)
    assert trial.metadata() == {"k": {"v": "2024-01-01"}, "m": {"v": "2024-02-01"}}


@pytest.mark.parametrize(
    "dates", [pa.array([0, 0, -719_500], pa.date32()), pa.array([0, 0, 2**60], pa.timestamp("us"))]
)
def test_a_date_out_of_range_names_its_cell(trial, dates):
    pq.write_table(pa.table({"id": ["k", "m", "n"], "a": [1, 0, 1], "born": dates}), trial.folder / "a.parquet")
    with pytest.raises(InputError, match='row 3, column "born"'):
        trial.ingest(trial.folder / "a.parquet")
    assert trial.ingest(trial.folder / "a.parquet", ignore="born").added == 3
