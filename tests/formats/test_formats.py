"""Every format and kind of source gives the same objects."""

import datetime
import json

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import psycopg
import pyarrow as pa
import pytest
import scipy.sparse

import binsim_db
from binsim_db.core.errors import InputError

COLUMNS = {
    "name": ["Ann", "Bob", "007"],
    "sex": ["F", "M", None],
    "fever": [True, False, None],
    "cough": [0.0, 1.0, 1.0],
    "age": [30, 41, 52],
    "seen": [datetime.date(2024, 1, day) for day in (1, 2, 3)],
}
ROWS = [dict(zip(COLUMNS, values, strict=True)) for values in zip(*COLUMNS.values(), strict=True)]


def workbook(trial):
    book = openpyxl.Workbook()
    book.active.append(["Exported for the ward"])
    sheet = book.create_sheet("Patients")
    for row in (["Patients in March"], [], list(COLUMNS), *(list(row.values()) for row in ROWS)):
        sheet.append([None, *row])
    book.save(trial.folder / "data.xlsx")
    return trial.folder / "data.xlsx"


def parquet(trial):
    pd.DataFrame(COLUMNS).set_index("name").to_parquet(trial.folder / "data.parquet")
    return trial.folder / "data.parquet"


SOURCES = {
    "pandas": lambda _: pd.DataFrame(COLUMNS),
    "pandas with old row numbers": lambda _: pd.DataFrame(COLUMNS, index=[5, 3, 9]),
    "pandas with an index": lambda _: pd.DataFrame(COLUMNS).set_index("name").rename_axis(None),
    "pandas' own types": lambda _: pd.DataFrame(COLUMNS).astype(
        {"sex": "category", "fever": "boolean", "cough": "Sparse[float]", "seen": "datetime64[ns]"}
    ),
    "pandas with mixed cells": lambda _: pd.DataFrame(COLUMNS | {"fever": ["yes", 0, np.nan]}),
    "polars": lambda _: pl.DataFrame(COLUMNS),
    "arrow": lambda _: pa.table(COLUMNS),
    "parquet": parquet,
    "xlsx": workbook,
    "jsonl": lambda trial: trial.file("".join(json.dumps(r, default=str) + "\n" for r in ROWS), "data.jsonl"),
}


def check_patients(trial):
    assert trial.bits() == {"Ann": "010", "Bob": "101", "007": "??1"}
    assert trial.names() == ["sex", "fever", "cough"]
    assert trial.metadata()["Bob"] == {"age": 41, "seen": "2024-01-02"}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_typed_tables(trial, source):
    trial.ingest(source(trial))
    check_patients(trial)


def test_a_first_record_may_have_only_unknowns(trial):
    trial.load('{"key": "k", "unknown": ["a"]}\n{"key": "m", "present": ["a"]}\n', "a.jsonl")
    assert trial.bits() == {"k": "?", "m": "1"}


def test_a_query_in_the_callers_transaction(trial, module_database_url):
    with psycopg.connect(module_database_url) as connection:
        connection.execute("CREATE TABLE ward (name text, sex text, fever bool, cough numeric, age int, seen date)")
        connection.cursor().executemany(
            "INSERT INTO ward VALUES (%s, %s, %s, %s, %s, %s)", [list(r.values()) for r in ROWS]
        )
        db = binsim_db.connect(connection)
        with pytest.raises(InputError, match=r'query failed: .*"wards"'):
            db.ingest(trial.name, None, query="SELECT * FROM wards")
        db.ingest(trial.name, None, query="SELECT * FROM ward WHERE name LIKE '%';")
        assert not trial.exists()
    check_patients(trial)


def test_a_workbook_names_its_sheets_and_rows(trial):
    path = workbook(trial)
    with pytest.raises(InputError, match="It has Sheet, Patients"):
        trial.ingest(path, sheet="Staff")
    with pytest.raises(InputError, match='sheet "Patients", row 4, column "age": "30"'):
        trial.ingest(path, sheet="patients", asymmetric="age")


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.npy", "a.jsonl", "a.fps"])
def test_a_file_of_another_format(trial, name):
    with pytest.raises(InputError, match=name):
        trial.load("id,a\nk,1\n", name)


@pytest.mark.parametrize("form", ["pandas", "polars", "jsonl", "query", "mapping"])
def test_lists_of_items(trial, form):
    tags = {"a": ["red", "x, y"], "b": [], "c": ["NA"]}
    columns = {"id": list(tags), "tags": list(tags.values())}
    if form == "mapping":
        trial.ingest(tags)
    elif form == "query":
        values = "('a', ARRAY['red', 'x, y']), ('b', '{}'), ('c', '{NA}')"
        trial.ingest(query=f"SELECT * FROM (VALUES {values}) t (id, tags)", items="tags")
    elif form == "jsonl":
        trial.load("".join(json.dumps({"id": k, "tags": v}) + "\n" for k, v in tags.items()), "a.jsonl", items="tags")
    else:
        trial.ingest((pd if form == "pandas" else pl).DataFrame(columns), items="tags")
    assert trial.items() == {key: set(items) for key, items in tags.items()}


def test_a_text_is_no_list_of_items(trial):
    with pytest.raises(InputError, match='items of "a" must be a list'):
        trial.ingest({"a": "milk"})


def test_json_records(trial):
    lines = [
        {"key": 1, "present": ["fever"], "unknown": ["rash"], "metadata": {"ward": {"floor": 2}}},
        {"key": "b", "present": ["Rash", "cough"]},
    ]
    trial.load("\n".join(map(json.dumps, lines)), "a.jsonl")
    assert trial.names() == ["fever", "Rash", "cough"]
    assert trial.bits() == {"1": "1?0", "b": "011"}
    assert trial.metadata() == {"1": {"ward": {"floor": 2}}, "b": {}}
    with pytest.raises(InputError, match='line 1: "fever" is given two different values'):
        trial.load('{"key": "c", "present": ["fever"], "unknown": ["fever"]}', "a.jsonl")


def test_a_json_field_may_first_come_late(trial):
    trial.load('{"id": 1, "a": true}\n\n{"id": 2, "A": false, "b": true}\n', "a.jsonl")
    assert trial.bits() == {"1": "1?", "2": "01"}


CELLS = np.array([[1, 0, 0, 0, 0, 0, 0, 0, 0, 1], [0, 1, 1, 0, 0, 0, 0, 0, 0, 0]])
MATRICES = {
    "integers": (CELLS, {}),
    "booleans": (np.asfortranarray(CELLS == 1), {}),
    "counts": (CELLS * 2.5, {"presence": True}),
    "packed": (np.packbits(CELLS, axis=1), {"packed": True, "width": 10}),
    "transposed": (CELLS.T, {"transpose": True}),
    "sparse": (scipy.sparse.coo_array(CELLS), {}),
    "sparse matrix": (scipy.sparse.csc_matrix(CELLS == 1), {}),
}


@pytest.mark.parametrize(("matrix", "options"), MATRICES.values(), ids=MATRICES)
def test_matrices(trial, matrix, options):
    trial.ingest(matrix, **options)
    assert trial.bits() == {"1": "1000000001", "2": "0110000000"}
    assert trial.names() == list("0123456789")
    if isinstance(matrix, np.ndarray):
        np.save(trial.folder / "a.npy", matrix)
        assert trial.ingest(trial.folder / "a.npy", keys=[1, 2], **options).unchanged == 2


def test_a_matrix_with_names(trial):
    trial.ingest(np.array([[1, np.nan]]), keys=["k"], attributes=["a", "b"])
    trial.ingest(scipy.sparse.csr_array([[1, 0]]), keys=["m"], attributes=["c", "A"])
    assert trial.bits() == {"k": "1??", "m": "0?1"}


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
def test_a_count_in_a_matrix_is_an_error(trial, form):
    with pytest.raises(InputError, match=r'row 2, column 1: "3".*presence'):
        trial.ingest(form([[0, 1], [1, 3]]))


@pytest.mark.parametrize(
    "text",
    [
        "milk,brown bread,milk\ntea\n\nTea , milk,,\n",
        '"milk,brown bread"\r\ntea\r\n"tea,milk"',
        '# receipts\n"milk";"brown bread"\ntea;\ntea;milk\n',
        "milk\tbrown bread\ntea\ntea\tmilk\n",
    ],
)
def test_baskets(trial, text):
    trial.load(text, format="baskets")
    trial.load("brown bread\n", format="baskets", append=True)
    assert trial.names() == ["milk", "brown bread", "tea"]
    assert trial.bits() == {"1": "110", "2": "001", "3": "101", "4": "010"}


@pytest.mark.usefixtures("small_pieces")
def test_spaces_separate_items_only_in_a_file_with_no_comma(trial):
    trial.load("10  2 \n" * 60, format="baskets")
    assert trial.items()["60"] == {"10", "2"}
    trial.load("brown bread\n" + "tea,milk\n" * 60, format="baskets", replace_all=True)
    assert trial.items()["1"] == {"brown bread"}


@pytest.mark.parametrize(
    ("text", "delimiter", "last"),
    [
        ("1 2 3\n1 2 4\n2 3 4\n1 2 3,5\n", "space", {"1", "2", "3,5"}),
        ("a b c\na b d\nb c|d\n", "space", {"b", "c|d"}),
        ("1 2,\n2 3,\n", "space", {"2", "3,"}),
        ("tea;milk\ntea;jam\nnuts, raw, salted, large, red;tea\n", ";", {"nuts, raw, salted, large, red", "tea"}),
    ],
)
def test_a_stray_mark_does_not_decide_the_separator(trial, text, delimiter, last):
    with pytest.raises(InputError, match=f"could be separated by .* Give delimiter='{delimiter}' or"):
        trial.load(text, format="baskets")
    trial.load(text, format="baskets", delimiter=delimiter)
    assert trial.items()[str(text.count("\n"))] == last


def test_fingerprints(trial):
    trial.load("#FPS1\n#num_bits=10\n#type=A/1 radius=2\n0102\tmol one\tCCO\n\nFF03\tb\n", "a.fps")
    assert trial.bits() == {"mol one": "1000000001", "b": "1" * 10}
    assert trial.metadata() == {"mol one": {"field_3": "CCO"}, "b": {}}
    trial.load("0200\tc\n", "a.fps")
    assert trial.bits()["c"] == "0100000000"
    with pytest.raises(InputError, match=r'type "B/1", and .* "A/1 radius=2"'):
        trial.load("#num_bits=10\n#type=B/1\n0000\td\n", "a.fps")
    with pytest.raises(InputError, match=r"has 16 bits, and .* has 10"):
        trial.load("#num_bits=16\n0000\td\n", "a.fps")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0104\tb", "a bit is set beyond the 10"),
        ("010200\tb", "has 24 bits, and the others have 10"),
        ("01zz\tb", "is not hex"),
        ("0102 b", "a tab and an id"),
    ],
)
def test_bad_fingerprints(trial, line, message):
    with pytest.raises(InputError, match=f"a.fps, line 3: .*{message}"):
        trial.load(f"#num_bits=10\n0102\ta\n{line}\n", "a.fps")


def test_an_annotation_that_no_patient_had_is_denied(trial):
    frequencies = {"a": "0/44", "b": "10/44", "c": "", "d": "HP:0040285", "e": "0%", "f": "0.5%"}
    rows = "".join(f"D1\t\t{term}\t{frequency}\n" for term, frequency in frequencies.items())
    text = f"#version: 1\ndatabase_id\tqualifier\thpo_id\tfrequency\n{rows}D1\tNOT\tg\t\n"
    trial.load(text, "phenotype.hpoa", items="hpo_id", where="qualifier!=NOT")
    assert trial.db.collection(trial.name).show("D1").present == ["b", "c", "f"]
