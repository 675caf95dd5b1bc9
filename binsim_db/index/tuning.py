"""Chooses how to index objects, by working out what a few of their own searches would cost.

The estimate is for Jaccard. It only steers speed: every plan gives exact answers under every measure.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binsim_db.bits.batch import Batch, Indices, PackedBits
from binsim_db.bits.compiler import kernel
from binsim_db.bits.matrix import as_words, parts, signatures, transposed
from binsim_db.bits.sparse import SparseBits, as_packed, as_sparse
from binsim_db.bits.vectors import ones_in
from binsim_db.bits.workers import cores, mapped
from binsim_db.core.buckets import HEAD_BITS
from binsim_db.index.grouping import group
from binsim_db.index.plan import Plan

LARGEST_BUCKET = 32
LARGEST_BUCKET_OF_LISTS = 8
COMMON_SHARES = (1.0, 0.6, 0.35, 0.2)
QUERIES = 48
NEIGHBORS = 18  # more than a usual k, because a stored object has closer neighbours than a new query
STRETCHES = 5
STRETCH_ROWS = 12_800  # a multiple of every bucket size
LONGEST_QUERY = 256  # counting more attributes than this costs more than a scan

# In nanoseconds, with the rows out of cache.
BIT_OPERATION = 0.06
FETCH = 2_000
ROW = 200
LISTED_ONE_BYTES = 32  # Scoring a one in a list takes as long as scoring so many bytes of bits.


@dataclass(frozen=True)
class _Query:
    attributes: Indices  # present or unknown
    ones: int
    last_similarity: float


def choose(batch: Batch, grouped_by: PackedBits, ones: NDArray[np.int32], order: Indices, others: int) -> Plan:
    if np.median(ones) > LONGEST_QUERY:
        return Plan(1, 1.0)
    rows = np.random.default_rng(0).choice(len(batch), QUERIES)
    present, bits = _as_queries_see(batch, rows)
    # The rest of the collection holds its share of a query's matches, which leaves only closer ones to find here.
    queries = _sample_queries(present, bits, ones, rows, 2 + NEIGHBORS * len(batch) // (len(batch) + others))
    are_lists = isinstance(batch.possible, SparseBits)
    row_bytes = HEAD_BITS // 8 + LISTED_ONE_BYTES * ones.mean() if are_lists else bits.shape[1]
    starts = np.linspace(0, len(order) - STRETCH_ROWS, STRETCHES).astype(int)

    @cache
    def sample_index(size: int) -> tuple[PackedBits, NDArray[np.int32]]:
        members = np.concatenate(
            list(mapped(lambda at: group(grouped_by, ones, order[at : at + STRETCH_ROWS], size), starts))
        )
        return transposed(signatures(bits, members)), ones[members].min(axis=1)

    @cache
    def cost(size: int, share: float = 1.0) -> float:
        visit = FETCH + size * (ROW + 8 * BIT_OPERATION * row_bytes)
        return sum(_cost(query, *sample_index(size), share, visit) for query in queries)

    size = 1
    while size < (LARGEST_BUCKET_OF_LISTS if are_lists else LARGEST_BUCKET) and cost(2 * size) < cost(size):
        size *= 2
    return Plan(size, min(COMMON_SHARES, key=lambda share: cost(size, share)))


def _as_queries_see(batch: Batch, rows: Indices) -> tuple[PackedBits, PackedBits]:
    """What is present, and what is possible. Of lists, only the attributes of these rows bear on their searches."""
    if not isinstance(batch.possible, SparseBits):
        return as_packed(batch.present, batch.width), batch.possible
    asked = (batch.possible[row : row + 1].positions[:LONGEST_QUERY] for row in rows)
    attributes = np.unique(np.concatenate([[0], *asked]))
    possible = batch.possible.columns(attributes)
    return possible if batch.unknown is None else as_sparse(batch.present).columns(attributes), possible


def _sample_queries(
    bits: PackedBits, possible: PackedBits, ones: NDArray[np.int32], rows: Indices, neighbors: int
) -> list[_Query]:
    def last_similarities(asked: Indices) -> NDArray[np.float64]:
        words, best = as_words(bits[asked]), np.zeros((len(asked), neighbors))
        for part in parts(*bits.shape):
            _keep_best(words, ones[asked], as_words(bits[part]), ones[part], best)
        return best[:, -1]

    lasts = np.concatenate(list(mapped(last_similarities, np.array_split(rows, min(cores(), 4)))))
    return [
        _Query(np.flatnonzero(np.unpackbits(possible[row])), ones[row], last)
        for row, last in zip(rows, lasts, strict=True)
    ]


def _cost(query: _Query, slices: PackedBits, floors: NDArray[np.int32], share: float, visit: float) -> float:
    """Counts as a search does, then pays for each bucket whose bound reaches the last match."""
    common: list[PackedBits] = []
    added: list[PackedBits] = []
    for bits in slices[query.attributes]:
        if common and np.bitwise_count(bits).sum() > share * len(floors):
            bits = bits & common.pop()
        (common if np.bitwise_count(bits).sum() > share * len(floors) else added).append(bits)
    added += common
    merged = len(query.attributes) - len(added)
    counts = np.full(len(floors), merged, np.int32)
    if added:
        counts += np.unpackbits(np.array(added), axis=1, count=len(floors)).sum(axis=0, dtype=np.int16)
    either = query.ones + np.maximum(0, floors - counts)
    visited = np.count_nonzero(np.minimum(counts, query.ones) >= query.last_similarity * either - 1e-6)
    return float((5 * len(added) + merged + 20) * len(floors) * BIT_OPERATION + visited * visit)


@kernel
def _keep_best(queries: Any, query_ones: Any, words: Any, ones: Any, best: Any) -> None:
    """Updates each query's row of `best`, its highest similarities in falling order."""
    for query in range(len(queries)):
        for row in range(len(words)):
            shared = 0
            for word in range(words.shape[1]):
                shared += ones_in(words[row, word] & queries[query, word])
            either = max(1, query_ones[query] + ones[row] - shared)
            place = best.shape[1] - 1
            if shared > best[query, place] * either:
                while place and best[query, place - 1] < shared / either:
                    best[query, place] = best[query, place - 1]
                    place -= 1
                best[query, place] = shared / either
