"""Recommendations and suggestions, against brute force."""

from collections import Counter

import numpy as np
import psycopg
import pytest
from psycopg.types.json import Jsonb

from binsim_db import InputError, LimitError, NotFoundError
from tests import oracle

WIDTH = 12
SYMMETRIC = np.arange(WIDTH) < 2
BOUNDS = [{}, {"k": 1}, {"k": 4, "with_ties": True}, {"min_similarity": 0.5}, {"k": 7, "min_known": 9}, {"k": 500}]


@pytest.fixture
def table(make):
    """Most objects are in the index, and some were written since. Few attributes make many ties."""
    rows = np.random.default_rng(5).choice(3, (130, WIDTH), p=[0.55, 0.37, 0.08])
    objects = {f"{'kK'[number % 2]}{number}": row for number, row in enumerate(rows)}
    texts = [(key, oracle.as_text(row)) for key, row in objects.items()]
    collection = make(["a0", "a1"], **dict(texts[:120]))
    for key, bits in texts[120:]:
        collection.put(key, bits=bits)
    return collection, objects


def recommended(objects, eligible, like, unlike, measure, k=None, with_ties=False, min_similarity=None, **rules):
    def scored(example):
        found = oracle.nearest(objects, objects[example], SYMMETRIC, measure, len(objects), **rules)
        return {row[0]: (round(row[2], 12), row[7], row[0], example, row[1]) for row in found}

    liked, unliked = list(map(scored, like)), list(map(scored, unlike))
    rows = []
    for key in eligible - {*like, *unlike}:
        best = min((scores[key] for scores in liked if key in scores), default=None)
        if best and all(best[0] < scores[key][0] for scores in unliked if key in scores):
            rows += [best] if min_similarity is None or best[4] >= min_similarity - 1e-12 else []
    rows.sort()
    k = k or (10 if min_similarity is None else len(rows))
    rows = [row for place, row in enumerate(rows) if place < k or (with_ties and row[0] == rows[k - 1][0])]
    return [(rank, row[2], row[3], pytest.approx(row[4])) for rank, row in enumerate(rows, 1)]


def test_recommendations_equal_brute_force(table, sql):
    collection, objects = table
    random = np.random.default_rng(1)
    weights = None
    for trial, measure in enumerate([*oracle.SIMILARITIES] * 3):
        if trial == 2 * len(oracle.SIMILARITIES):
            weights = np.arange(WIDTH) % 4 / 2
            sql.execute("SELECT binsim.set_weights('c', %s)", [Jsonb({f"a{at}": w for at, w in enumerate(weights)})])
        examples = random.permutation(list(objects))[: random.integers(1, 12)].tolist()
        liked = random.integers(1, 4)
        like, unlike, bounds = examples[:liked], examples[liked:], BOUNDS[trial % len(BOUNDS)]
        filters = {"require": "a5"} if trial % 4 == 0 else {}
        eligible = {key for key, row in objects.items() if not filters or row[5] == 1}
        found = collection.recommend(like, unlike, measure=measure, **bounds, **filters)
        expected = recommended(objects, eligible, like, unlike, measure, weights=weights, **bounds)
        assert [(m.rank, m.key, m.example, m.similarity) for m in found] == expected, (measure, bounds)


def suggested(objects, query, measure, n, only_unknown, **bounds):
    neighbors = [row for row in oracle.nearest(objects, query, SYMMETRIC, measure, **bounds) if row[1] > 1e-12]
    votes, best = Counter(), {}
    for key, similarity, *_ in neighbors:
        for at, (ours, theirs) in enumerate(zip(query, objects[key], strict=True)):
            is_open = ours == oracle.UNKNOWN or (ours == 0 and not SYMMETRIC[at] and not only_unknown)
            if is_open and (theirs == 1 or (theirs == 0 and SYMMETRIC[at])):
                term = f"a{at}={['no', 'yes'][theirs]}" if SYMMETRIC[at] else f"a{at}"
                votes[term, at] += 1
                best[term] = max(best.get(term, 0), round(similarity, 12))
    order = sorted(votes, key=lambda held: (-votes[held], -best[held[0]], held[0]))[:n]
    voters = [sum(objects[row[0]][at] != oracle.UNKNOWN for row in neighbors) for at in range(WIDTH)]
    return [
        (term, "unknown" if query[at] else "absent", votes[term, at], voters[at], pytest.approx(best[term]))
        for term, at in order
    ]


def test_suggestions_equal_brute_force(table):
    collection, objects = table
    random = np.random.default_rng(2)
    for trial, measure in enumerate([*oracle.SIMILARITIES] * 2):
        own = {"n": [3, 50][trial % 2], "only_unknown": trial % 5 == 0} | BOUNDS[trial % len(BOUNDS)]
        if trial % 3:
            key, query = None, random.choice(3, WIDTH, p=[0.5, 0.3, 0.2])
            found = collection.suggest(bits=oracle.as_text(query), measure=measure, **own)
        else:
            key, query = list(objects.items())[trial]
            found = collection.suggest(key, measure=measure, **own)
        others = {other: row for other, row in objects.items() if other != key}
        rows = [(s.attribute, s.state, s.votes, s.voters, s.best_similarity) for s in found]
        assert rows == suggested(others, query, measure, **own)
        assert [(s.rank, s.share) for s in found] == [(rank, s.votes / s.voters) for rank, s in enumerate(found, 1)]


def test_items_far_down_a_long_tail_are_suggested(db, sql):
    baskets = {"all": [f"item{number}" for number in range(9000)], 1: ["item0", "item8999"]}
    db.ingest("shop", baskets | {2: ["item0", "item8999", "item8000"], 3: ["item7"]})
    found = db.collection("shop").suggest(present=["item8999", "new"], k=2)
    assert [(s.attribute, s.votes) for s in found] == [("item0", 2), ("item8000", 1)]
    assert sql.execute("SELECT attribute FROM binsim.suggest('shop', 1, 1)").fetchall() == [("item8000",)]
    # Baskets that share nothing with this one have no say.
    assert db.collection("shop").suggest(3, among=[1, 2]) == []


def test_a_term_is_not_suggested_beside_a_child_with_the_same_votes(db):
    hierarchy = {"whole": "milk", "skimmed": "milk", "milk": "dairy", "rye": {"parents": ["bread"], "title": "Rye"}}
    db.ingest("c", {"a": ["tea", "whole", "rye"], "b": ["tea", "skimmed", "rye"]}, hierarchy=hierarchy)
    found = db.collection("c").suggest(present="tea")
    expected = [("milk", 2, None), ("rye", 2, "Rye"), ("skimmed", 1, None), ("whole", 1, None)]
    assert [(s.attribute, s.votes, s.title) for s in found] == expected
    assert [s.attribute for s in db.collection("c").suggest(present=["tea", "whole", "rye"])] == ["skimmed"]


def test_a_binned_number_is_suggested_once(db, tmp_path):
    (tmp_path / "c.csv").write_text("id,fever,age,dose\na,1,25,1\nb,1,45,2\nc,1,50,1\nd,1,70,9\ne,0,,\n")
    db.ingest("c", tmp_path / "c.csv", bins=["age=20/40/60", "dose=3/6"])
    found = db.collection("c").suggest(present="fever")
    assert [(s.attribute, s.votes, s.voters) for s in found] == [("age>=40=yes", 3, 4), ("dose>=3=no", 3, 4)]


def test_objects_with_no_attribute_get_nothing(db):
    db.create_collection("c").put("a", [])
    assert db.collection("c").suggest("a") == db.collection("c").recommend("a") == []


def test_bad_examples_are_refused(patients, sql):
    for error, words, like, unlike in [
        (InputError, "at least one", [], ["Jim"]),
        (InputError, '"Jim" is both', ["Jack", "Jim"], "Jim"),
        (InputError, "not NULL", ["Jack", None], []),
        (NotFoundError, 'no key "Jak"', "Jak", []),
        (NotFoundError, 'no key "Jym"', ["Jack", "Mary", "Jim"], "Jym"),
        (LimitError, "at most 1000", range(1001), []),
    ]:
        with pytest.raises(error, match=words):
            patients.recommend(like, unlike)
    with pytest.raises(InputError, match="present does not apply"):
        patients.recommend("Jack", present="fever")
    with pytest.raises(InputError, match="n must be at least 1"):
        patients.suggest("Jack", n=0)
    with pytest.raises(psycopg.Error, match="at least one"):
        sql.execute("SELECT binsim.recommend('patients', like => NULL)")
    assert [match.key for match in patients.recommend("Jack", k=10_000_000)] == ["Mary", "Jim"]
