"""Export, then ingest, gives back the same collection."""

import csv
import json
import os
import pty
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from binsim_db.core.errors import ConflictError, InputError
from tests.trials import TEXTBOOK, TEXTBOOK_BITS


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.parquet"])
def test_the_textbook_table_with_no_options(trial, name):
    trial.load(TEXTBOOK)
    copy = trial.another()
    copy.ingest(trial.export(name))
    assert copy.contents() == trial.contents()


@pytest.mark.parametrize("through", ["a.fps", "a.parquet"])
def test_fingerprints_come_back_byte_for_byte(trial, through):
    text = "#FPS1\n#num_bits=10\n#type=A/1\n0102\tz\nff03\ta b\n"
    trial.load(text, "first.fps")
    copy = trial.another()
    copy.ingest(trial.export(through))
    assert copy.export("last.fps").read_text() == text


def test_formulas_stay_text(trial):
    trial.ingest({"=1+1": ["@a"]})
    trial.load("id,note,n\n=1+1,-x,-5\n", on_conflict="merge")
    with trial.export("a.csv").open(newline="") as stream:
        assert [row[:4] for row in csv.reader(stream)] == [["key", "'@a", "n", "note"], ["'=1+1", "1", "-5", "'-x"]]


def test_a_file_is_overwritten_only_by_force_and_by_a_whole_export(trial):
    trial.load("id,a\nk,?\n")
    path = trial.file("precious", "a.fps")
    with pytest.raises(ConflictError, match="force"):
        trial.export("a.fps")
    with pytest.raises(InputError, match="unknown values"):
        trial.export("a.fps", force=True)
    assert path.read_text() == "precious"
    assert sorted(file.name for file in trial.folder.iterdir()) == ["a.fps", "data.csv"]


def test_the_commands_with_standard_streams(cli, sql):
    loaded = cli("ingest", "patients", "-", "--symmetric", "gender", "--on-conflict", "skip", input=TEXTBOOK)
    assert "3 objects added" in loaded.stdout
    assert dict(sql.execute("SELECT key, bits FROM binsim.objects").fetchall()) == TEXTBOOK_BITS
    first = json.loads(cli("export", "patients", "-", "--format", "jsonl").stdout.splitlines()[0])
    assert json.loads(first.pop("binsim"))["attributes"][:2] == [["gender", "symmetric", "M", "F"], "fever"]
    assert first == {"key": "Jack", "present": ["gender=M", "fever", "test-1"], "unknown": [], "metadata": {}}
    assert cli("ingest", "patients").exit_code == 2


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,a,site,paid,sex\nk,1,Oslo,1,M\nm,0,Rome,0,M\nn,1,Oslo,1,M\n", {"metadata": "site,paid,sex"}),
        ("id,a,vote,hand\nk,1,Y,L\nm,?,N,L\n", {"symmetric": "vote,hand"}),
        ("id,a,class,label\nk,1,1,u\nm,0,0,v\n", {"asymmetric": "class", "symmetric": "label"}),
        ("id,a,metadata:a,key,asymmetric:metadata:b\nk,1,5,7,1\nm,0,6,8,0\n", {}),
    ],
)
def test_csv_says_what_inference_would_get_wrong(trial, text, options):
    trial.load(text, **options)
    copy, path = trial.another(), trial.export("a.csv")
    copy.ingest(path)
    assert copy.contents() == trial.contents()
    assert trial.ingest(path).unchanged == len(trial.bits())


def test_parquet_in_pandas(trial):
    trial.load("id,a,b,age\nk,1,1,40\nm,?,1,\n")
    objects = pd.read_parquet(trial.export("a.parquet")).set_index("key")
    assert list(objects["present"].explode().items()) == [("k", "a"), ("k", "b"), ("m", "b")]
    assert objects["metadata"].dropna().map(json.loads).apply(pd.Series).to_dict() == {"age": {"k": 40}}


@pytest.mark.parametrize("attributes", [None, ["a", "b"]])
def test_parquet_of_no_objects(trial, attributes):
    trial.sql.execute("SELECT binsim.create_collection(%s, %s::text[], measure => 'dice')", [trial.name, attributes])
    copy = trial.another()
    copy.ingest(trial.export("a.parquet"))
    assert copy.contents() == trial.contents()


def test_an_unknown_extension_is_not_taken_for_csv(patients, tmp_path):
    with pytest.raises(InputError, match="format"):
        patients.export(tmp_path / "out.sdf")
    assert patients.export(tmp_path / "out.sdf", format="csv") == 3


DIGITS = "0.12345678901234567890123"


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet"])
def test_a_long_decimal_keeps_its_digits_through_every_way_in_and_out(trial, name):
    trial.load(f'{{"id": "flat", "a": 1, "b": 0, "n": {DIGITS}}}', "flat.jsonl")
    trial.load(f'{{"key": "record", "present": ["a"], "metadata": {{"n": {DIGITS}}}}}', "record.jsonl")
    trial.ingest(query=f"SELECT 'query' AS id, 1 AS a, 0 AS b, '{DIGITS}'::jsonb AS n")
    trial.db.collection(trial.name).put("put", ["b"], metadata={"n": Decimal(DIGITS)})
    trial.load("id,site\nflat,north\n", on_conflict="merge")
    copy = trial.another()
    copy.ingest(trial.export(name))
    query = "SELECT metadata ->> 'n' FROM binsim.objects WHERE collection = %s"
    assert trial.sql.execute(query, [copy.name]).fetchall() == [(DIGITS,)] * 4


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet"])
def test_a_state_without_a_label_is_written_as_the_view_spells_it(trial, name):
    collection = trial.db.create_collection(trial.name, ["site", "fever"], "site")
    collection.put("a", ["site=north", "fever"])
    collection.put("b", bits="00")
    copy = trial.another()
    copy.ingest(trial.export(name))
    assert copy.items() == trial.items() == {"a": {"site=north", "fever"}, "b": {"site=not north"}}


def test_a_plain_collection_makes_a_bare_csv(trial):
    trial.load("id,sex,a,b,age,seen\nk,M,1,0,40,2024-01-31\nm,F,?,1,,\n")
    assert trial.export("a.csv").read_text() == "key,sex,a,b,age,seen\nk,M,1,0,40,2024-01-31\nm,F,NA,1,,\n"


def test_other_tools_read_a_described_export(trial):
    trial.load("id,hash,zip\nk,f0,007\nm,0f,012\n", hex="hash")
    frame = pd.read_csv(trial.export("a.csv"), index_col="key", dtype={"metadata:zip": str}).dropna(
        axis="columns", how="all"
    )
    assert frame.loc["k"].tolist() == [1, 1, 1, 1, 0, 0, 0, 0, "007"]
    assert list(pd.read_json(trial.export("a.jsonl"), lines=True)["present"]) == [list("0123"), list("4567")]
    copy = trial.another()
    copy.ingest(pl.read_ndjson(trial.folder / "a.jsonl"))
    assert copy.contents() == trial.contents()


def test_jack_and_mary_keep_their_score_through_json_lines(trial):
    trial.load(TEXTBOOK)
    copy = trial.another()
    copy.ingest(trial.export("a.jsonl"))
    assert trial.db.collection(copy.name).search("Jack", 1)[0].similarity == pytest.approx(2 / 3)
    lines = (trial.folder / "a.jsonl").read_text().splitlines(keepends=True)
    with pytest.raises(InputError, match=r"line 3: .* must be the first"):
        trial.another().load("".join(reversed(lines)), "b.jsonl")


@pytest.mark.parametrize("change", ["a new column", "an option", "a cell"])
def test_an_edited_csv_export_keeps_its_measure(trial, change):
    trial.load("id,a,b\nk,1,0\nm,1,1\n", measure="hamming")
    frame, copy = pd.read_csv(trial.export("a.csv"), dtype=str), trial.another()
    edited = {"a new column": frame.assign(age=[40, 50]), "a cell": frame.assign(a="yes")}.get(change, frame)
    copy.load(edited.to_csv(index=False), **({"where": "a=1"} if change == "an option" else {}))
    assert (copy.names(), copy.bits(), copy.measure()) == (["a", "b"], {"k": "10", "m": "11"}, "hamming")
    with pytest.raises(InputError, match='line 2, column "a": "maybe" is neither'):
        copy.load(frame.assign(a="maybe").to_csv(index=False))


@pytest.mark.parametrize("edit", [{"M,": "m,"}, {",": ";", "1.5": "1,5"}, {",": ", "}])
def test_a_csv_export_as_another_program_saves_it(trial, edit):
    trial.load("id,sex,a,n,town\nk,M,1,1.5,Oslo\nm,F,0,3,Oslo\n", measure="mixed")
    header, _, rows = trial.export("a.csv").read_text().partition("\n")
    names, _, description = header.partition('"')
    for old, new in edit.items():
        names, rows = names.replace(old, new), rows.replace(old, new)
    copy = trial.another()
    copy.load(f'{names}"{description}\n{rows}')
    assert copy.contents() == trial.contents()


def test_a_state_that_is_spelt_like_another_attribute_is_refused(trial):
    trial.load("id,sex,sex=M\nk,M,0\nm,F,1\n")
    with pytest.raises(InputError, match=r"asymmetric=\['sex'\]"):
        trial.export("a.parquet")
    trial.db.collection(trial.name).alter(asymmetric="sex")
    copy = trial.another()
    copy.ingest(trial.export("a.parquet"))
    assert copy.contents() == trial.contents()


def test_memory_follows_the_data_when_each_object_has_its_own_field(trial, monkeypatch):
    monkeypatch.setattr("binsim_db.formats.table.BLOCK_CELLS", 100_000)
    records = ({"key": n, "present": ["a"], "metadata": {f"field {n}": n}} for n in range(3_000))
    trial.load("\n".join(map(json.dumps, records)), "a.jsonl")
    tracemalloc.start()
    path = trial.export("a.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3_000 * 3_000  # less than a byte for each cell
    copy = trial.another()
    copy.ingest(path)
    assert copy.metadata() == trial.metadata()


@pytest.mark.parametrize("format", ["csv", "jsonl", "fps", "parquet"])
def test_a_terminal_gets_no_control_characters(trial, module_database_url, format):
    trial.ingest({"red\x1b[31m\x9b\u202e": ["a\x07"]})
    ours, terminal = pty.openpty()
    command = ["-m", "binsim_db", "export", trial.name, "-", "--format", format, "--database", module_database_url]
    subprocess.run([sys.executable, *command], stdout=terminal, stderr=terminal, check=False)
    shown = os.read(ours, 4000).decode()
    os.close(ours)
    os.close(terminal)
    assert ("cannot be shown in a terminal" if format == "parquet" else "[31m\\x9b\\u202e") in shown
    assert "".join(shown.split()).isprintable()
