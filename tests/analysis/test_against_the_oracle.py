"""Weights and listed attributes, checked against brute force in exact fractions."""

import numpy as np
import pytest

from binsim_db import SearchOptions
from binsim_db.analysis.arithmetic import make_rule
from binsim_db.analysis.finder import Finder
from binsim_db.analysis.operands import prepare, prepare_queries
from binsim_db.bits.weights import Weights
from binsim_db.store.catalog import choose_measure
from tests import oracle
from tests.analysis.tables import as_batch, load, random_cells, random_keys, random_weights

pytestmark = pytest.mark.usefixtures("either_way")


@pytest.fixture(scope="module")
def any_name(shared_sql):
    return load(shared_sql, [[1]])


@pytest.mark.parametrize("measure", oracle.SIMILARITIES)
@pytest.mark.parametrize("variant", ["weighted", "listed", "weighted and listed"])
def test_queries_with_new_items(shared_sql, any_name, request, measure, variant):
    if "listed" in variant:
        request.getfixturevalue("listing")
    random = np.random.default_rng([len(variant), list(oracle.SIMILARITIES).index(measure)])
    width, new = random.choice([17, 64, 150]), 3
    cells = random_cells(random, 45, width + new, random.choice([0.05, 0.4]), random.choice([0, 0.1, 0.5]))
    cells[:40, width:], cells[40:, width:] = 0, 1
    keys, symmetric = random_keys(random, 40), np.append(random.random(width) < 0.1, [False] * new)
    weights = exact = None
    if "weighted" in variant:
        weights = Weights.of(random_weights(random, cells[:, :width]), other=2.5, most_others=new)
        exact = np.append(weights.units, [weights.other_units] * new) * weights.unit
    chosen = choose_measure(shared_sql, any_name, SearchOptions(measure=measure))
    mask = oracle.as_text(symmetric[:width].astype(int))

    listed = random.random(2) < 0.5
    objects = prepare(as_batch(keys, cells[:40, :width], listed[0]), mask, chosen.measure, weights)
    queries = prepare_queries(as_batch(list("vwxyz"), cells[40:], listed[1]), objects.columns)
    parts = Finder(make_rule(chosen, min_known=5), objects, queries).find(np.arange(5), k=7)
    found = [row for _, part in parts for row in zip(*part, strict=True)]

    assert len(objects.present.listed) > 0 or "listed" not in variant
    table = dict(zip(keys, cells, strict=False))
    for number, query in enumerate(cells[40:]):
        expected = oracle.nearest(table, query, symmetric, measure, k=7, min_known=5, weights=exact)
        ours = [row for row in found if row[0] == number]
        assert [(keys[row[1]], *row[4:]) for row in ours] == [(row[0], *row[3:]) for row in expected]
        np.testing.assert_allclose([row[2:4] for row in ours], [row[1:3] for row in expected], rtol=1e-14, atol=1e-12)


def test_a_snapshot_has_the_weights_of_its_collection(shared_db, shared_sql):
    name = load(shared_sql, [[1, 1, 0], [1, 0, 1], [0, 1, 0]])
    shared_sql.execute("""SELECT binsim.set_weights(%s, '{"x0": 6, "x2": 0.5}')""", [name])
    collection = shared_db.collection(name)
    assert list(collection.matrix().condensed) == [1.5 / 7.5, 6 / 7, 1]
    assert [(pair.a, pair.b) for pair in collection.pairs(min_similarity=0.8)] == [("0", "1")]
    assert [member.cluster for member in collection.cluster(min_similarity=0.8)] == [1, 1, 2]


def test_objects_that_differ_only_in_their_lists_are_no_copies(shared_db, shared_sql, listing):
    cells = np.c_[np.ones((6, 3)), np.eye(10)[[0, 0, 1, 2, 2, 2]]]
    members = shared_db.collection(load(shared_sql, cells)).cluster(max_distance=0)
    assert [(int(m.key), m.cluster) for m in members] == [(3, 1), (4, 1), (5, 1), (0, 2), (1, 2), (2, 3)]
