"""Puts objects in buckets so that each bucket's signature has few ones."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binsim_db.analysis.compiler import kernel
from binsim_db.analysis.lanes import ones_in
from binsim_db.analysis.workers import cores
from binsim_db.batch import Indices, PackedBits
from binsim_db.index.bit_matrix import as_words, column_sums

SORT_WORDS = 2
SAMPLED_ROWS = 20_000
POOL_BYTES = 400_000  # the pool is read once for each object placed, so it must stay in cache
MOST_POOLED = 1_536
STRETCH_BYTES = 8 << 20


def sort(bits: PackedBits) -> Indices:
    """Orders objects by their most evenly split attributes, which brings similar ones near each other."""
    sample = np.arange(0, len(bits), 1 + len(bits) // SAMPLED_ROWS)
    evenness = np.abs(2 * column_sums(bits, sample) - len(sample))
    attributes = np.argsort(evenness, kind="stable")[: 64 * SORT_WORDS]
    keys = np.zeros((SORT_WORDS, len(bits)), np.int64)
    _gather(bits, attributes, keys)
    return np.lexsort(keys[::-1])


def group(bits: PackedBits, ones: NDArray[np.int32], order: Indices, size: int) -> Indices:
    """A row of `size` objects for each bucket."""

    def arranged(stretch: Indices) -> Indices:
        words = as_words(bits[stretch])
        pooled = min(len(stretch), max(2 * size, min(MOST_POOLED, POOL_BYTES // words[0].nbytes)))
        placed = np.empty(len(stretch), np.int64)
        _fill_buckets(words, ones[stretch], size, np.arange(pooled), np.empty_like(words[0]), placed)
        return stretch[placed]

    if size > 1:
        step = size * (1 + min(32_000, STRETCH_BYTES // bits.shape[1]) // size)
        with ThreadPoolExecutor(cores()) as pool:
            order = np.concatenate(list(pool.map(arranged, np.split(order, range(step, len(order), step)))))
    return np.pad(order, (0, -len(order) % size), "edge").reshape(-1, size)


@kernel
def _gather(bits: PackedBits, attributes: Indices, keys: NDArray[np.int64]) -> None:
    for row in range(len(bits)):
        for word in range(len(keys)):
            key = 0
            for attribute in attributes[64 * word : 64 * word + 64]:
                key = key << 1 | bits[row, attribute >> 3] >> (7 - (attribute & 7)) & 1
            keys[word, row] = key


@kernel
def _fill_buckets(words: Any, ones: Any, size: int, pool: Any, signature: Any, placed: Any) -> None:
    """Starts each bucket with the earliest object left, then adds whichever of the next few widens it least.

    The rows of the pool are kept at the front of `words` and `ones`, which are overwritten.
    """
    pooled = len(pool)
    unread = pooled
    floor = 0
    for count in range(len(words)):
        best = 0
        if count % size == 0:
            for slot in range(pooled):
                if pool[slot] < pool[best]:
                    best = slot
            signature[:] = 0
            floor = ones[best]
        else:
            lowest_cost = 1 << 60
            for slot in range(pooled):
                shared = 0
                for word in range(len(signature)):
                    shared += ones_in(words[slot, word] & signature[word])
                # New ones loosen the bucket's bound, and so does a member with fewer ones than the rest.
                cost = 4 * (ones[slot] - shared) - ones[slot] + 10 * max(0, floor - ones[slot])
                if cost < lowest_cost:
                    lowest_cost, best = cost, slot
        placed[count] = pool[best]
        floor = min(floor, ones[best])
        if unread < len(words):
            source, pool[best] = unread, unread
            unread += 1
        else:
            pooled -= 1
            source, pool[best] = pooled, pool[pooled]
        ones[best] = ones[source]
        for word in range(len(signature)):
            signature[word] |= words[best, word]
            words[best, word] = words[source, word]
