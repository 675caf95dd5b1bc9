"""Export, then ingest, gives back the same collection."""

import csv
import json
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from binsim_db.core.errors import ConflictError, InputError
from binsim_db.core.words import fold
from tests.trials import TEXTBOOK, TEXTBOOK_BITS

AWKWARD = st.text(st.sampled_from("ab1 ,;\"'=+-@#%$\\\n\té李\x1b"), min_size=1, max_size=5)
TRIMMED = AWKWARD.map(str.strip).filter(bool)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | AWKWARD,
    lambda values: st.lists(values, max_size=2) | st.dictionaries(AWKWARD, values, max_size=2),
    max_leaves=3,
)


def fill(trial, data, keys, metadata):
    """A collection made in SQL, so that export is not tested against ingest's own habits."""
    names = ["n" + name for name in data.draw(st.lists(TRIMMED, min_size=1, max_size=10, unique_by=fold))]
    names = list(dict.fromkeys(name.replace("=", ":") for name in names))
    symmetric = names[: data.draw(st.integers(0, len(names)))]
    is_open = not symmetric and data.draw(st.booleans())
    measure = data.draw(st.sampled_from([None, "hamming"]))
    arguments = [trial.name, None if is_open else names[len(symmetric) :], symmetric or None, measure]
    trial.sql.execute("SELECT binsim.create_collection(%s, %s::text[], %s::text[], %s)", arguments)
    for key in data.draw(st.lists(keys, min_size=1, max_size=6, unique=True)):
        states = {name: data.draw(st.sampled_from("01?")) for name in names}
        present = [f"{n}={'LR'[int(states[n])]}" for n in symmetric if states[n] != "?"]
        present += [n for n in names[len(symmetric) :] if states[n] == "1"]
        unknown = [name for name in names if states[name] == "?"]
        trial.sql.execute(
            "SELECT binsim.put(%s, %s, present => %s::text[], unknown => %s::text[], metadata => %s::jsonb)",
            [trial.name, key, present, unknown, json.dumps(data.draw(metadata))],
        )


@settings(max_examples=25)
@given(st.data())
def test_parquet_gives_an_identical_collection(shared, data):
    original, copy = shared.another(), shared.another()
    fill(original, data, AWKWARD, st.dictionaries(AWKWARD, JSON_VALUES, max_size=2))
    copy.ingest(original.export("a.parquet", force=True))
    assert copy.contents() == original.contents()
    report = original.ingest(original.export("a.jsonl", force=True))
    assert (report.added, report.unchanged) == (0, len(original.bits()))


@settings(max_examples=25)
@given(st.data())
def test_csv_gives_the_same_objects(shared, data):
    original, copy = shared.another(), shared.another()
    values = st.integers(2, 99) | TRIMMED.map(lambda text: text + "z")
    fill(original, data, TRIMMED, st.fixed_dictionaries({"note": values}))
    if original.names():
        copy.ingest(original.export("a.csv", force=True))
        assert (copy.names(), copy.items()) == (original.names(), original.items())
        assert copy.metadata() == original.metadata()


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
        assert list(csv.reader(stream)) == [["key", "'@a", "n", "note"], ["'=1+1", "1", "-5", "'-x"]]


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
