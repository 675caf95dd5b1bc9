"""The command line: its output, its errors and its manners."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from binsim_db.core.safe_text import for_spreadsheet, from_spreadsheet
from tests.servers import finish, start_binsim

HOSTILE = [
    "=1+1",
    "@x",
    "'; DROP TABLE x; --",
    "100%s",
    "[red]x[/red]",
    "\x1b]0;x\x07",
    "$x$",
    'a,"b"',
    "a\rb",
    "\x9b1m",
]


def records(result):
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_the_demo_can_be_run_twice_and_its_advice_works(cli):
    first, second = cli("demo"), cli("demo")
    assert first.stdout == second.stdout
    assert "(0+1)/(2+0+1) = 0.333" in first.stdout
    for line in first.stdout.partition("Try next:\n")[2].splitlines()[:3]:
        assert cli(*line.split()[1:]).exit_code == 0


def test_the_demo_leaves_a_users_collection_alone(cli, make):
    collection = make(name="demo", a="1")
    assert cli("demo").exit_code == 1
    assert collection.info().objects == 1


def test_every_output_format_holds_the_same_rows(cli, patients):
    def search(output):
        return cli("search", "patients", "Jack", "--output", output)

    rows = records(search("json"))
    assert list(rows[0]) == [
        "rank",
        "key",
        "similarity",
        "distance",
        "q",
        "r",
        "s",
        "t",
        "unknown",
        "metadata",
    ]
    assert [json.loads(line) for line in search("jsonl").stdout.splitlines()] == rows
    assert list(csv.DictReader(io.StringIO(search("csv").stdout))) == [
        {k: str(v) for k, v in row.items() if k != "metadata"} for row in rows
    ]
    assert search("table").stdout.splitlines()[2].split() == [
        "1",
        "Mary",
        "0.667",
        "0.333",
        "2",
        "0",
        "1",
        "3",
    ]


@pytest.mark.parametrize(
    ("options", "remark"),
    [
        (["Jack"], "ignores symmetric attributes (gender)"),
        (["--bits", "?000000"], "The query is empty"),
        (["--present", "fever", "--absent", "cough"], "rest on few known attributes"),
        (["Jack", "--min-similarity", "1"], "No object matches"),
    ],
)
def test_remarks_go_to_stderr(cli, patients, options, remark):
    result = cli("search", "patients", *options, "--output", "json")
    assert isinstance(records(result), list)
    assert remark in result.stderr


def test_explain_vote_and_many_queries(cli, patients, tmp_path):
    for key, diagnosis in (("Jack", "flu"), ("Mary", "flu"), ("Jim", "cold")):
        patients.put(key, metadata={"class": diagnosis}, on_conflict="merge")
    search = ["search", "patients", "--present", "fever, test-1"]
    assert records(cli(*search, "--explain", "-o", "json"))[1]["only_match"] == ["test-3"]
    assert "only match: test-3" in cli(*search, "--explain").stdout
    assert [(row["value"], row["votes"]) for row in records(cli(*search, "--vote", "class", "-o", "json"))] == [
        ("flu", 2),
        ("cold", 1),
    ]
    (tmp_path / "q.csv").write_text("id,cough,test-1\nx,yes,no\ny,no,yes\n")
    many = ["search", "patients", "--queries", tmp_path / "q.csv", "-k", 1, "-o", "json"]
    assert [(row["query"], row["key"]) for row in records(cli(*many))] == [("x", "Jim"), ("y", "Jack")]
    assert [(row["query"], row["value"]) for row in records(cli(*many, "--vote", "class"))] == [
        ("x", "cold"),
        ("y", "flu"),
    ]


def test_looking_around(cli, patients):
    summary = {
        "name": "patients",
        "measure": "asymmetric",
        "objects": 3,
        "attributes": 7,
        "unindexed": 0,
        "edits": 0,
        "ungrouped": 0,
        "departed": 0,
    }
    assert records(cli("list", "-o", "json")) == [summary]
    assert records(cli("info", "patients", "-o", "json"))[0].items() > summary.items()
    gender, fever, *_ = records(cli("attributes", "patients", "-o", "json"))
    assert (gender["kind"], gender["present_label"], gender["present"], fever["frequency"]) == (
        "symmetric",
        "M",
        2,
        1,
    )
    assert records(cli("show", "patients", "Mary", "-o", "json"))[0]["present"] == [
        "gender=F",
        "fever",
        "test-1",
        "test-3",
    ]
    assert len(records(cli("measures", "-o", "json"))) == 16
    assert records(cli("related", "patients", "fever", "-k", 1, "-o", "json"))[0]["attribute"] == "test-1"


def test_delete_is_all_or_nothing_and_drop_asks(cli, patients, db):
    assert cli("delete", "patients", "Jack", "Jmi").exit_code == 1
    assert cli("drop", "patients", input="n\n").exit_code == 1
    assert cli("alter", "patients", "--measure", "mixed").exit_code == 0
    assert cli("delete", "patients", "Jack").stderr == "Deleted 1 object.\n"
    assert (patients.info().objects, patients.info().measure) == (2, "mixed")
    assert cli("drop", "patients", "--yes").exit_code == 0
    assert db.collections() == []


def test_errors_and_wrong_calls(cli, patients):
    error = cli("search", "patients", "Jakc")
    assert (error.exit_code, error.stdout) == (1, "")
    assert error.stderr == 'Error: The collection "patients" has no key "Jakc". Did you mean "Jack"?\n'
    for wrong in (
        ["search", "patients"],
        ["search", "patients", "Jack", "--bits", "1"],
        ["alter", "patients"],
    ):
        assert cli(*wrong).exit_code == 2


def test_the_database_may_be_named_before_the_command(cli, patients, empty_database_url):
    assert records(cli("--database", empty_database_url, "list", "-o", "json")) == []


def test_hostile_text_stays_text(cli, db):
    name = "[bold]\x1b[2J%s'"
    collection = db.create_collection(name)
    for text in HOSTILE:
        collection.put(text, [text, "common"], metadata={text: text})
    search = ["search", name, "--present", "common", "-k", 99]
    for arguments in (
        [*search, "--explain"],
        ["attributes", name],
        ["list"],
        ["compare", name, *HOSTILE[4:6]],
        ["show", name, "\x1b?"],
    ):
        assert all(line.isprintable() for line in cli(*arguments).output.split("\n"))
    assert "[red]x[/red]" in cli(*search).stdout
    as_json = cli(*search, "-o", "json")
    assert {row["key"] for row in records(as_json)} == set(HOSTILE)
    assert all(line.isprintable() for line in as_json.stdout.split("\n"))
    cells = [row[1] for row in csv.reader(io.StringIO(cli(*search, "-o", "csv").stdout, newline=""))][1:]
    assert not any(cell.startswith(("=", "@")) for cell in cells)
    assert set(map(from_spreadsheet, cells)) == set(HOSTILE)


@given(st.text("'=+-@ 1.a\t"))
def test_the_guard_for_spreadsheets_can_be_undone(text):
    assert from_spreadsheet(for_spreadsheet(text)) == text


def test_a_closed_pipe_is_quiet(db, database_url):
    db.ingest("many", np.random.default_rng(0).random((3000, 8)) < 0.5)
    process = start_binsim("search", "many", "1", "-k", 3000, "-o", "json", BINSIM_DATABASE_URL=database_url)
    process.stdout.readline()
    process.stdout.close()
    process.stdout = None
    result = finish(process)
    assert (result.returncode, result.stderr) == (0, "")


def test_search_imports_nothing_heavy(patients, database_url):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "binsim_db",
        "search",
        "patients",
        "Jack",
        "--database",
        database_url,
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "psycopg" in imported
    assert not imported & {"numpy", "pyarrow", "sqlalchemy", "alembic", "numba", "rich"}
