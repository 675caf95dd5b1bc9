"""Whole-collection answers are those of `binsim.nearest`, to the last bit."""

import json
from dataclasses import astuple

import numpy as np
import pytest

from binsim_db import SearchOptions
from binsim_db.analysis.queries import answers
from binsim_db.analysis.snapshot import take_snapshot
from tests.analysis.tables import MEASURE_NAMES, as_batch, as_text, load, random_cells, random_keys, random_weights

pytestmark = pytest.mark.usefixtures("either_way")

CASTS = {"k": "::bigint", "min_known": "::bigint", "filter": "::jsonpath", "bits": "::text"}
CASTS |= {"present": "::text[]"}


def search_many(conn, name, queries, **given):
    options = SearchOptions.of(given)
    return answers(take_snapshot(conn, name, options, metadata=True), queries, options.with_ties)


def nearest(sql, name, **arguments):
    given = {word: value for word, value in arguments.items() if value is not None}
    named = "".join(f", {word} => %({word})s{CASTS.get(word, '')}" for word in given)
    return sql.execute(f"SELECT * FROM binsim.nearest(%(name)s{named})", {"name": name, **given}).fetchall()


def pick(random, *values):
    return values[random.integers(len(values))]


def random_collection(random, sql):
    count, width = pick(random, 1, 2, 9, 14), pick(random, 1, 5, 12, 64, 70)
    cells = random_cells(random, count + 4, width, pick(random, 0.1, 0.5), pick(random, 0, 0.1, 0.6), 0.3)
    keys = random_keys(random, count)
    symmetric = [column for column in range(1, width) if random.random() < 0.2]
    metadata = [{"age": 30 + 10 * (row % 3)} if row % 4 != 3 else {} for row in range(count)]
    return load(sql, cells[:count], keys, symmetric, metadata), keys, cells[count:]


@pytest.mark.parametrize("measure", MEASURE_NAMES)
@pytest.mark.parametrize("seed", range(4))
def test_random_collections(shared_db, shared_sql, request, measure, seed):
    random = np.random.default_rng([seed, MEASURE_NAMES.index(measure)])
    name, keys, queries = random_collection(random, shared_sql)
    if seed >= 2:
        weights = {f"x{column}": weight for column, weight in enumerate(random_weights(random, queries))}
        shared_sql.execute("SELECT binsim.set_weights(%s, %s::jsonb)", [name, json.dumps(weights)])
    if seed % 2:
        request.getfixturevalue("listing")
    collection = shared_db.collection(name)
    common = {"measure": measure, "min_known": pick(random, None, None, 4)}
    threshold = pick(random, {}, {}, {"min_similarity": pick(random, 0.0, 1 / 3, 1.0)}, {"max_distance": 0.5})
    options = {**common, **threshold, "k": pick(random, None, 1, 3), "with_ties": pick(random, False, True)}

    assert [astuple(row) for row in collection.neighbors(**options)] == [
        (key, *match[:4]) for key in keys for match in nearest(shared_sql, name, key=key, **options)
    ]

    where, jsonpath = pick(random, (None, None), ("age>=40", "$.age >= 40"))
    if len(keys) == 1:
        where = jsonpath = None
    with shared_sql.transaction():
        answers = search_many(shared_sql, name, as_batch(list("wxyz"), queries), where=where, **options)
    assert [(key, [astuple(match) for match in matches]) for key, matches in answers] == [
        (key, nearest(shared_sql, name, bits=as_text(row), filter=jsonpath, **options))
        for key, row in zip("wxyz", queries, strict=True)
    ]

    scores = {
        (key, match[1]): match[2:4] for key in keys for match in nearest(shared_sql, name, key=key, k=99, **common)
    }
    square = collection.matrix(**common).square()
    expected = [[0 if a == b else scores.get((a, b), (0, np.nan))[1] for b in keys] for a in keys]
    # A matrix works each pair out once, and under weights the other direction may round differently.
    np.testing.assert_array_equal(np.triu(square), np.triu(expected))
    np.testing.assert_allclose(square, expected, rtol=0, atol=1e-14 if seed >= 2 else 0)

    close = {frozenset(pair) for pair, (similarity, _) in scores.items() if similarity >= 0.4 - 1e-12}
    pairs = list(collection.pairs(min_similarity=0.4, **common))
    assert len(pairs) == len(close)
    assert {frozenset((pair.a, pair.b)) for pair in pairs} == close
    for pair in pairs:
        assert (pair.similarity, pair.distance) == scores[pair.a, pair.b]
        lead = scores[pair.b, pair.a][1] - pair.distance
        assert lead > 1e-12 or (abs(lead) < 1e-12 and pair.a.encode() < pair.b.encode())


@pytest.mark.parametrize("measure", ["asymmetric", "hamming", "phi"])
def test_items_that_no_object_has_count_only_for_their_query(db, sql, measure):
    sql.execute("SELECT binsim.create_collection('baskets')")
    for key, items in {"one": ["a"], "two": ["a", "b"], "three": ["c"]}.items():
        sql.execute("SELECT binsim.put('baskets', %s, present => %s::text[])", [key, items])
    if measure != "asymmetric":
        sql.execute("SELECT binsim.set_weights('baskets', '\"rarity\"')")
    items = ["a", "b", "c", *(f"new{number}" for number in range(70))]
    wanted = {"p": ["a", "new0"], "q": ["b"], "r": ["c", "new1", "new69"]}
    cells = np.array([[item in present for item in items] for present in wanted.values()], np.int8)

    with sql.transaction():
        answers = search_many(sql, "baskets", as_batch(list(wanted), cells), measure=measure)

    assert {key: [astuple(match) for match in matches] for key, matches in answers} == {
        key: nearest(sql, "baskets", present=present, measure=measure) for key, present in wanted.items()
    }


def test_thresholds_are_inclusive_despite_floating_point(shared_db, shared_sql):
    name = load(shared_sql, [[1] * 25, [1] * 7 + [0] * 18])
    assert [(pair.a, pair.b) for pair in shared_db.collection(name).pairs(min_similarity=0.28)] == [("0", "1")]
