"""Naming a query, filtering, explaining, and what happens when any of that is wrong."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from binsim_db import BinsimError, InputError, LimitError, NotFoundError, connect
from binsim_db.client import many
from binsim_db.core.conditions import conditions_of
from tests import oracle


def counts(match):
    return match.q, match.r, match.s, match.t, match.unknown


def keys(matches):
    return [match.key for match in matches]


@pytest.mark.parametrize(
    ("named", "bits"),
    [
        ({"present": ["fever", " TEST-1 "]}, "?101000"),
        ({"present": ["gender=f", "fever=Y", "cough=no"]}, "0100000"),
        ({"present": "fever", "absent": ["cough", "gender=M"]}, "010????"),
        ({"present": "fever", "unknown": ["cough", "gender"]}, "?1?0000"),
        ({"present": []}, "?000000"),
        ({"bits": np.array([1, 1, 0, 1, 0, 0, 0], bool), "unknown": "fever"}, "1?01000"),
        ({"bits": [1, None, 0, float("nan"), True, 0.0, 0]}, "1?0?100"),
    ],
)
def test_ways_to_write_a_query(patients, named, bits):
    assert patients.search(measure="mixed", **named) == patients.search(measure="mixed", bits=bits)


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"key": "Jakc"}, NotFoundError, 'Did you mean "Jack"'),
        ({"key": "jack"}, NotFoundError, 'Did you mean "Jack"'),
        ({"present": "fevr"}, NotFoundError, 'Did you mean "fever"'),
        ({"key": "Jack", "require": "couhg"}, NotFoundError, 'Did you mean "cough"'),
        ({"key": "Jack", "measure": "jacard"}, NotFoundError, 'Did you mean "jaccard"'),
        ({"key": "Jack", "measure": "tversky"}, InputError, "two weights"),
        ({"key": "Jack", "measure": "tversky(-1,1)"}, InputError, "two weights"),
        ({"key": "Jack", "measure": "dice(1,1)"}, InputError, "no weights"),
        ({"present": "gender"}, InputError, "gender=M or gender=F"),
        ({"present": "gender=X"}, InputError, "gender=M or gender=F"),
        ({"present": ["gender=M", "gender=F"]}, InputError, "contradicts"),
        ({"present": "fever", "absent": "fever"}, InputError, "two different states"),
        ({"present": "fever", "unknown": "fever"}, InputError, "two different states"),
        ({"bits": "1010"}, InputError, "4 bits.* has 7"),
        ({"bits": "10x0000"}, InputError, '"x"'),
        ({"bits": [0, 3, 0, 0, 0, 0, 0]}, InputError, "one row of 0, 1"),
        ({}, InputError, "one query"),
        ({"key": "Jack", "bits": "0000000"}, InputError, "one query"),
        ({"key": "Jack", "k": 0}, InputError, "at least 1"),
        ({"key": "Jack", "k": 1.5}, InputError, "whole number"),
        ({"key": "Jack", "k": 10**9}, LimitError, "at most"),
        ({"key": "Jack", "min_similarity": 70}, InputError, "from 0 to 1"),
        ({"key": "Jack", "min_similarity": float("nan")}, InputError, "from 0 to 1"),
        ({"key": "Jack", "max_distance": 2.5, "measure": "phi"}, InputError, "from 0 to 2"),
        ({"key": "Jack", "max_distance": -1, "measure": "hamming"}, InputError, "0 or more"),
        ({"key": "Jack", "max_distance": float("nan"), "measure": "hamming"}, InputError, "0 or more"),
        ({"key": "Jack", "filter": "$.age"}, InputError, "not a predicate"),
        ({"key": "Jack", "filter": "$ ? (@.age > 1)"}, InputError, "not a predicate"),
        ({"key": "Jack", "where": "age>1"}, NotFoundError, "no metadata"),
    ],
)
def test_a_wrong_question_names_the_cause(patients, arguments, kind, message):
    with pytest.raises(kind, match=message):
        patients.search(**arguments)


def test_a_misspelt_collection(db, patients):
    with pytest.raises(NotFoundError, match='Did you mean "patients"'):
        db.collection("Pateints")


def test_a_measure_that_counts_nothing_names_those_that_work(make):
    collection = make(symmetric="*", a="10", b="11")
    assert collection.search("a")[0].similarity == 1 / 2
    with pytest.raises(InputError, match="symmetric, mixed, hamming"):
        collection.search("a", measure="cosine")


def test_an_item_that_no_one_has_counts_against_every_match(db):
    db.ingest("shop", {"a": ["milk", "tea"], "b": ["jam"]})
    shop = db.collection("shop")
    query = {"present": ["milk", "tee", "TEE"]}
    found = shop.explain(**query)
    assert (counts(found[0]), found[0].only_query) == ((1, 1, 1, 1, 0), ["tee"])
    assert shop.remarks(found, **query) == ['No object has the item "tee". Did you mean "tea"?']
    assert shop.search("a", require="caviar") == []
    assert keys(shop.search("a", exclude="caviar")) == ["b"]
    assert shop.search("a", among=[]) == []
    assert shop.info().attributes == 3


def test_names_match_in_any_script_and_case(db):
    collection = db.create_collection("c", ["Übelkeit", "ΠΥΡΕΤΌΣ", "кашель", "咳"])
    collection.put("a", ["u\u0308belkeit", "πυρετός", "\u00a0КАШЕЛЬ", "咳"])
    assert collection.show("a").bits == "1111"


@pytest.fixture
def people(db):
    collection = db.create_collection("people", ["x"])
    for key, metadata in {
        "a": {"Age": 39, "class": "Positive", "test-1": True, "seen": "2020-01-05", "town": "Évry"},
        "b": {"Age": 40.5, "class": "negative", "test-1": False, "seen": "2021-03-01", "town": 'a"b\\.*'},
        "c": {"age": "41", "class": "positive"},
        "d": {},
    }.items():
        collection.put(key, "x", metadata=metadata)
    return collection


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("AGE >= 40", "bc"),
        ("age<4e1", "a"),
        ("age==39.0", "a"),
        ("class=POSITIVE", "ac"),
        ("class != 'positive'", "bd"),
        ("test-1=true", "a"),
        ("seen>2020-12-31", "b"),
        ("town=éVRY", "a"),
        ('town=a"b\\.*', "b"),
        ("town=.*", ""),
        ("town=", "cd"),
        (["age>39", "class=positive"], "c"),
        (["X=yes", "age<40"], "a"),
        ("x!=yes", ""),
    ],
)
def test_where(people, condition, expected):
    assert "".join(keys(people.search(present="x", where=condition))) == expected


@pytest.mark.parametrize("condition", ["seen>01/12/2020", "seen>31/12/20", "age>1,200", "age<40y"])
def test_a_value_that_would_be_ordered_as_text_is_refused(people, condition):
    with pytest.raises(InputError, match="2024-01-31"):
        people.search("a", where=condition)


def test_where_on_an_attribute_narrows_whole_collection_work_too(patients):
    assert patients.matrix(where="Gender=m").keys == ["Jack", "Jim"]
    assert patients.matrix(where=["gender!=F", "cough=no"]).keys == ["Jack"]


def test_a_collection_without_attributes(db):
    empty = db.create_collection("empty")
    empty.put("a", [])
    assert empty.search("a") == []
    assert [(match.key, match.only_query) for match in empty.explain(present="x")] == [("a", ["x"])]


def test_a_misspelt_field(people):
    for wrong in ({"where": "clas=x"}, {"filter": '$.clas == "x"'}):
        with pytest.raises(NotFoundError, match='Did you mean "class"'):
            people.search("a", **wrong)
    assert keys(people.search("a", filter="!exists($.retired)")) == list("bcd")
    assert people.search("a", filter='$.class == "$.\\"nope\\""') == []


@pytest.mark.parametrize(
    "condition", ["age", "age=>40", "age>40 and class=x", "age>40,class=x", ">4", "age>", "age>forty"]
)
def test_a_condition_that_could_be_misread_is_refused(condition):
    with pytest.raises(InputError):
        conditions_of(condition)


@pytest.fixture(scope="module")
def fuzzed(module_database_url):
    with connect(module_database_url) as db:
        collection = db.create_collection("fuzzed", ["x"])
        collection.put("a", "x", metadata={"f": 1, "g": "text"})
        yield collection


@given(
    st.sampled_from(["", "f", "g=", "f>", "g!="]),
    st.text("fg<>=!\"'\\$@.*()[]| -+e019\0ßİ\n\ud800") | st.text(),
)
def test_fuzzed_conditions_work_or_get_our_own_error(fuzzed, start, rest):
    try:
        found = fuzzed.search(present="x", where=start + rest)
    except (InputError, NotFoundError) as error:
        message = str(error)
    else:
        message = ""
        assert keys(found) in ([], ["a"])
    assert "syntax" not in message
    assert "regular expression" not in message


@given(st.sampled_from(["", "tversky(", "dice"]), st.text("0123456789.,e-+() \0a") | st.text())
def test_fuzzed_measure_names_work_or_get_our_own_error(fuzzed, start, rest):
    try:
        assert fuzzed.search(present="x", measure=start + rest)[0].similarity == 1
    except BinsimError as error:
        assert isinstance(error, InputError | NotFoundError)  # noqa: PT017


def test_explain_names_states_and_not_their_coding(patients):
    (match,) = patients.explain("Mary", 1, "mixed")
    assert (match.key, match.shared) == ("Jack", ["fever", "test-1"])
    assert (match.only_query, match.only_match) == (["gender=F", "test-3"], ["gender=M"])


def test_the_contingency_table_shows_its_arithmetic(patients):
    table = patients.contingency("Jack", "Mary")
    assert (table.both, table.only_a, table.only_b) == (["fever", "test-1"], [], ["test-3"])
    assert (table.neither, table.left_out) == (["cough", "test-2", "test-4"], ["gender"])
    assert "(0+1)/(2+0+1) = 0.333" in str(table)


def test_a_vote_includes_whatever_ties_with_the_last_match(people):
    tally = people.vote("CLASS", present="x", k=1)
    assert [(vote.value, vote.votes, vote.share) for vote in tally] == [
        ("Positive", 2, 2 / 3),
        ("negative", 1, 1 / 3),
    ]


def test_results_print_and_become_a_frame(people):
    people.put("<b>\x1b[31m", "x")
    found = people.search("a")
    assert found.to_pandas()["key"].tolist() == keys(found)
    assert "<b>\\x1b[31m" in str(found)
    assert "&lt;b&gt;" in found._repr_html_()
    assert list(people.search("a", among=[]).to_pandas()) == found.columns


@pytest.mark.parametrize("in_process", [False, True])
def test_many_queries_equal_single_ones(db, patients, monkeypatch, in_process):
    monkeypatch.setattr(many, "KERNEL_QUERIES", 0 if in_process else 10**9)
    frame = pd.DataFrame({"id": ["x", "y"], "Cough": ["yes", "no"], "gender": ["F", None], "fever": [1, 1]})
    steps = []
    found = patients.search_many(frame, 2, "mixed", progress=steps.append)
    singles = [patients.search(bits=bits, k=2, measure="mixed") for bits in ("011????", "?10????")]
    assert [row[1:] for row in found.tuples()] == [row for rows in singles for row in rows.tuples()]
    assert ([match.query for match in found], sum(steps)) == (list("xxyy"), 2)

    db.ingest("shop", {"a": ["milk", "tea"], "b": ["jam"]})
    shop, baskets = db.collection("shop"), {"x": ["milk", "new"], "y": ["jam", "other", "more"]}
    singles = [shop.search(present=items, measure="symmetric") for items in baskets.values()]
    found = shop.search_many(baskets, measure="symmetric")
    assert [row[1:] for row in found.tuples()] == [row for rows in singles for row in rows.tuples()]


@pytest.mark.parametrize("in_process", [False, True])
def test_many_queries_while_a_writer_brings_an_item(db, monkeypatch, in_process):
    def read_and_then_write(*arguments):
        queries = read_queries(*arguments)
        shop.put("c", present=["milk", "late"])
        return queries

    db.ingest("shop", {"a": ["milk", "tea"], "b": ["jam"]})
    shop, read_queries = db.collection("shop"), many.read_queries
    monkeypatch.setattr(many, "KERNEL_QUERIES", 0 if in_process else 10**9)
    monkeypatch.setattr(many, "read_queries", read_and_then_write)
    found = shop.search_many({"x": ["milk", "new"], "y": ["jam"]}, k=2)
    assert [(match.key, match.q) for match in found if match.query == "x"] == [("a", 1), ("c", 1)]


def test_coherence_in_the_textbook(patients):
    first = patients.related("fever")[0]
    assert (first.attribute, first.similarity) == ("test-1", pytest.approx(2 / 3))
    assert patients.related("gender=F", 1)[0].attribute == "test-3"


@pytest.mark.parametrize("measure", ["asymmetric", "phi", "symmetric", "tversky(0.7,0.3)"])
def test_related_is_search_on_the_transposed_table(make, measure):
    table = np.random.default_rng(0).choice(3, (300, 21), p=[0.6, 0.3, 0.1])
    collection = make(**{f"o{i}": oracle.as_text(row) for i, row in enumerate(table[:200])})

    def check(rows):
        columns = {f"a{i}": column for i, column in enumerate(rows.T)}
        query = columns.pop("a3")
        expected = oracle.nearest(columns, query, np.zeros(len(rows), bool), measure, k=7)
        oracle.assert_same(list(collection.related("a3", 7, measure).tuples()), expected)
        stored = [(attribute.present, attribute.unknown) for attribute in collection.attributes()]
        assert stored == [((column == 1).sum(), (column == 2).sum()) for column in rows.T]

    check(table[:200])
    for i in range(200, 300):
        collection.put(f"o{i}", bits=oracle.as_text(table[i]))
    collection.delete("o0")
    check(table[1:])
