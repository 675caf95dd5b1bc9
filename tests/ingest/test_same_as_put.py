"""Labels and merging are written in Python for an ingest, and in SQL for `put`. Both give the same collection."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from binsim_db.core.errors import InputError

LABELS = ["1", "2", "0", "yes", "No", "y", "F", "f", "M", "p", "not M", "not 0", ""]
TERMS = st.sampled_from(["g", "a", "a=no", "a=P", *(f"g={label}" for label in LABELS)])
POLICIES = st.sampled_from(["merge", "merge", "replace", "skip"])
METADATA = st.dictionaries(st.sampled_from("xy"), st.sampled_from([1, True, "u", None, [1], {"z": 2}]), max_size=2)


def twins(shared, attributes, symmetric):
    trials = shared.another(), shared.another()
    for trial in trials:
        shared.db.create_collection(trial.name, attributes, symmetric)
    return trials[0], trials[1], shared.db.collection(trials[1].name)


def is_taken(write, *arguments, **options):
    try:
        write(*arguments, **options)
    except InputError:
        return False
    return True


@settings(max_examples=100)
@given(st.lists(TERMS, min_size=1, max_size=4))
@example(["g=1", "g=2"])
@example(["g=0", "g=1"])
@example(["g=M", "g=not M", "g", "g=F"])
def test_labels(shared, terms):
    ingested, written, collection = twins(shared, ["a", "g"], ["g"])
    for key, term in enumerate(terms):
        assert is_taken(ingested.ingest, {key: [term]}) == is_taken(collection.put, key, [term]), term
    assert ingested.contents() == written.contents()


ITEMS = st.sampled_from(["milk", "Milk=yes", "milk=no", "milk= N", "milk=1", "milk=whole", "milk=1=no", "tea=no"])


@settings(max_examples=60)
@given(st.lists(ITEMS, min_size=1, max_size=4))
@example(["milk", "milk=no", "Milk=yes"])
@example(["milk=no", "milk", "milk=no"])
def test_states_of_items(shared, terms):
    ingested, written, collection = twins(shared, [], [])
    for key, term in enumerate(terms):
        assert is_taken(ingested.ingest, {key: [term]}) == is_taken(collection.put, key, [term]), term
    assert ingested.contents() == written.contents()


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize(
    "layout", [{"format": "baskets", "delimiter": ","}, {"items": "1", "no_header": True, "no_id": True}]
)
@pytest.mark.parametrize("order", [1, -1])
def test_the_order_within_an_input_does_not_decide_what_is_a_state(trial, layout, order):
    terms = ["milk=no", "milk=yes", "jam=yes", *["tea"] * 40, "milk"][::order]
    trial.load("\n".join(terms), **layout)
    expected = {"milk=no": set(), "milk=yes": {"milk"}}
    assert trial.items() == {str(key): expected.get(term, {term}) for key, term in enumerate(terms, 1)}


def ingest_in_two_files(trial, lines, cut, name, header, policy):
    """So that a key is met both in the same file and in the collection."""
    for part in filter(None, (lines[:cut], lines[cut:])):
        trial.load(header + "\n".join(part), name, on_conflict=policy)


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from("km"), st.text("01?", min_size=3, max_size=3)), min_size=2, max_size=6),
    st.integers(0, 3),
    POLICIES,
)
def test_merging_rows_of_a_table(shared, rows, cut, policy):
    ingested, written, collection = twins(shared, ["a", "b", "c"], [])
    ingest_in_two_files(ingested, [",".join([key, *bits]) for key, bits in rows], cut, "a.csv", "id,a,b,c\n", policy)
    for key, bits in rows:
        collection.put(key, bits=bits, on_conflict=policy)
    assert ingested.contents() == written.contents()


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.sampled_from("km"),
            st.text("-1?", min_size=2, max_size=2),
            st.sampled_from([[], ["g=y"], ["g=n"]]),
            METADATA,
        ),
        min_size=2,
        max_size=6,
    ),
    st.integers(0, 3),
    POLICIES,
)
def test_merging_lists_of_items_and_metadata(shared, rows, cut, policy):
    ingested, written, collection = twins(shared, ["a", "b", "g"], ["g"])
    for trial in (ingested, written):
        shared.db.collection(trial.name).put("first", ["g=yes"])
    lines = []
    for key, states, labelled, metadata in rows:
        present, unknown = ([name for name, state in zip("ab", states, strict=True) if state == s] for s in "1?")
        collection.put(key, present + labelled, unknown=unknown, metadata=metadata, on_conflict=policy)
        lines.append(json.dumps({"key": key, "present": present + labelled, "unknown": unknown, "metadata": metadata}))
    ingest_in_two_files(ingested, lines, cut, "a.jsonl", "", policy)
    assert ingested.contents() == written.contents()
