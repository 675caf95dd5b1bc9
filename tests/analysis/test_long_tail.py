"""Baskets with a long tail of items cost memory only for the items that they hold."""

import tracemalloc

import numpy as np
from scipy.sparse import csr_matrix, triu

from binsim_db.analysis.finder import SMALL_JOB

BASKETS, SIZE, ITEMS = 8_000, 12, 900_000


def test_pairs_and_picks_of_baskets_with_a_long_tail(db):
    random = np.random.default_rng(0)
    items = (ITEMS ** random.random((BASKETS, SIZE))).astype(int)
    items[::40, 3:] = items[1::40, 3:]
    db.ingest("baskets", {str(row): [f"item{item}" for item in basket] for row, basket in enumerate(items)})
    baskets = db.collection("baskets")
    assert SMALL_JOB < BASKETS**2
    found = [(pair.a, pair.b, pair.similarity) for pair in baskets.pairs(min_similarity=0.4)]

    table = csr_matrix((np.ones(items.size), (np.repeat(np.arange(BASKETS), SIZE), items.ravel()))).sign()
    ones, shared = table.getnnz(axis=1), triu(table @ table.T, 1)
    similarity = shared.data / (ones[shared.row] + ones[shared.col] - shared.data)
    close = np.c_[shared.row, shared.col, similarity][similarity >= 0.4 - 1e-12]
    assert len(close) >= BASKETS // 40
    assert {(*sorted([int(a), int(b)]), round(value, 9)) for a, b, value in found} == {
        (a, b, round(value, 9)) for a, b, value in close.tolist()
    }
    assert len(found) == len(close)

    baskets.pick(20)  # Compiling takes memory of its own.
    one_copy_as_bits = BASKETS * len(np.unique(items)) // 8
    for work in (
        lambda: baskets.pairs(min_similarity=0.4).to_arrow(),
        lambda: baskets.cluster(min_similarity=0.4),
        lambda: baskets.pick(20),
    ):
        tracemalloc.start()
        try:
            work()
            assert tracemalloc.get_traced_memory()[1] < one_copy_as_bits
        finally:
            tracemalloc.stop()
