"""Whatever `export` writes, `ingest` reads back as the same collection, with the same scores."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from binsim_db.core.errors import InputError, NotFoundError
from binsim_db.core.words import fold

TRAPS = ["NA", "?", "yes", "no", "f", "x", "0", "1", "007", "12", "true", "null", "Total", "#1", "id", "sex", "class"]
TRAPS += ["key", "1,200", "01/02/2024", "Jan 3 2024", "[1]", '"a"', "metadata:a", "a=b", "ja", "nein", 'binsim:{"']
AWKWARD = st.text(st.sampled_from("ab1 ,;|\"'=+-@#%\\\n\té李\x1b\u00a0"), min_size=1, max_size=5) | st.sampled_from(
    TRAPS
)
ORDINARY = st.sampled_from(["oak", "elm", "Ash", "brown bread", "sex", "class", "test-1", "name", "q_1", "q_2", "q_3"])
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | AWKWARD | st.sampled_from(["", " ", "a\r\nb"]),
    lambda values: st.lists(values, max_size=2) | st.dictionaries(AWKWARD, values, max_size=2),
    max_leaves=3,
)
MEASURES = [None, "hamming", "dice", "tversky(1,0)"]


def fill(trial, data, texts, values, *, shapes, measures, states):
    """A collection made in SQL, so that export is not tested against ingest's own habits."""
    trimmed = texts.map(str.strip).filter(bool)
    names = data.draw(st.lists(trimmed, min_size=1, max_size=9, unique_by=fold))
    shape, measure = data.draw(st.sampled_from(shapes)), data.draw(st.sampled_from(measures))
    symmetric = names[1 : data.draw(st.integers(1, 4))] if shape != "bits" else []
    if shape == "bits":
        collection = trial.db.create_collection(trial.name, width=len(names), measure=measure)
    elif shape == "open":
        collection = trial.db.create_collection(trial.name, measure=measure)
        collection.put("first", names)
        collection.delete("first")
    else:
        collection = trial.db.create_collection(trial.name, names, measure=measure)
    symmetric = [name for name in symmetric if name in trial.names()]
    collection.alter(symmetric=symmetric)
    for name in symmetric:
        labels = data.draw(st.lists(trimmed | st.none(), min_size=2, max_size=2, unique_by=lambda x: x and fold(x)))
        trial.sql.execute(
            """UPDATE binsim._attribute a SET present_label = %s, absent_label = %s FROM binsim._collection c
            WHERE c.id = a.collection_id AND c.name = %s AND a.name = %s AND %s""",
            [*labels, trial.name, name, data.draw(st.integers(0, 3)) > 0],
        )
    if symmetric and data.draw(st.integers(0, 3)) == 3:
        collection.alter(asymmetric=symmetric[0])  # It keeps its labels.
    width = len(trial.names())
    for key in data.draw(st.lists(texts.filter(str.strip), min_size=2, max_size=6, unique=True)):
        bits = data.draw(st.text(states, min_size=width, max_size=width))
        metadata = json.dumps(data.draw(st.dictionaries(texts, values, max_size=2)))
        trial.sql.execute(
            "SELECT binsim.put(%s, %s, bits => %s, metadata => %s::jsonb)", [trial.name, key, bits, metadata]
        )


def scores(trial):
    query = "SELECT a.key, n.key, n.distance, n.q, n.r, n.s, n.t, n.unknown FROM binsim.objects a, "
    query += "binsim.nearest(a.collection, a.key, 10) n WHERE a.collection = %s"
    return sorted(trial.sql.execute(query, [trial.name]).fetchall())


def takes_new_items(trial):
    try:
        return bool(trial.db.collection(trial.name).put("one more", ["never seen before"]))
    except NotFoundError:
        return False


def check(original, extension):
    copy, before = original.another(), original.contents()
    if extension == "fps" and any(key != key.strip() or {*key} & {"\t", "\n"} for key in original.bits()):
        with pytest.raises(InputError, match="format='parquet'"):
            original.export("a.fps", force=True)
        return
    path = original.export(f"a.{extension}", force=True)
    copy.ingest(path)
    assert scores(copy) == scores(original)
    assert (copy.bits(), copy.items(), copy.measure()) == (original.bits(), original.items(), original.measure())
    assert [row[:2] for row in copy.attributes()] == [row[:2] for row in original.attributes()]
    if extension != "fps":
        assert json.dumps(sorted(copy.metadata().items())) == json.dumps(sorted(original.metadata().items()))
        assert original.ingest(path).unchanged == len(before[1])
    assert takes_new_items(copy) == takes_new_items(original)


@pytest.mark.parametrize("extension", ["csv", "tsv.gz", "jsonl", "parquet", "fps"])
@settings(max_examples=30)
@given(data=st.data())
def test_any_collection(shared, extension, data):
    original, states = shared.another(), "01" if extension == "fps" else "01?"
    texts = data.draw(st.sampled_from([AWKWARD, AWKWARD | ORDINARY]))
    fill(original, data, texts, JSON_VALUES, shapes=["closed", "open", "bits"], measures=MEASURES, states=states)
    check(original, extension)


@settings(max_examples=120)
@given(data=st.data())
def test_a_collection_that_may_need_no_description(shared, data):
    original, texts = shared.another(), st.one_of(ORDINARY, ORDINARY.map(str.upper), st.sampled_from(TRAPS))
    texts = data.draw(st.sampled_from([ORDINARY, texts]))
    fill(original, data, texts, st.integers(0, 3) | texts, shapes=["closed"], measures=[None], states="01?")
    check(original, "csv")


@pytest.mark.parametrize(
    "values",
    [
        ["selected", None, "selected", None],
        ["note", None, None, "note"],
        ["ja", "nein", "vielleicht", "ja"],
        ["Checked", "Unchecked", "Later", "Never"],
        ["a;b", "b;c", "a;c", "c"],
        ["CCO", "CCN", "CCC", "CO"],
        ["Na", "K", "Cl", "Fe"],
        ["3 kg", "31/01/24", "Jan 3, 24", "1,200"],
        ["x", "y", "z", "w"],
        ["Response", 4, 5, 6],
        [0, 1, 2, 1],
    ],
)
@pytest.mark.parametrize("fields", [["note"], ["smiles"], ["count", "note"]])
def test_fields_that_look_like_the_columns_of_a_form(trial, values, fields):
    collection = trial.db.create_collection(trial.name, ["oak", "elm"][: len(fields)])
    for key, bits, value in zip("kmno", ["10", "01", "11", "?0"], values, strict=True):
        collection.put(key, bits=bits[: len(fields)], metadata={} if value is None else dict.fromkeys(fields, value))
    check(trial, "csv")


def test_json_lines_of_no_objects_is_refused(trial):
    trial.db.create_collection(trial.name, ["a"], measure="dice")
    with pytest.raises(InputError, match=r"no objects.*parquet"):
        trial.export("a.jsonl")
    for name in ("a.csv", "a.fps"):
        copy = trial.another()
        copy.ingest(trial.export(name))
        assert copy.contents() == trial.contents()


def test_csv_refuses_a_key_that_would_change(trial):
    trial.ingest({"a\rb": ["milk"]})
    with pytest.raises(InputError, match=r"carriage return.*parquet"):
        trial.export("a.csv")
