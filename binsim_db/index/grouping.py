"""Puts objects in buckets so that each bucket's signature has few ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from binsim_db.bits.batch import Indices, PackedBits
from binsim_db.bits.compiler import kernel
from binsim_db.bits.matrix import as_words, column_sums
from binsim_db.bits.vectors import ones_in
from binsim_db.bits.workers import mapped

SAMPLED_ROWS = 20_000
POOL_BYTES = 700_000  # the pool is read once for each object placed, so it must stay in cache
MOST_POOLED = 2_560
SLOT_BITS = 12
STRETCH_BYTES = 16 << 20


def sort(bits: PackedBits) -> Indices:
    """Orders objects by their most evenly split attributes, which brings similar ones near each other."""
    sample = np.arange(0, len(bits), 1 + len(bits) // SAMPLED_ROWS)
    evenness = np.abs(2 * column_sums(bits, sample) - len(sample))
    attributes = np.argsort(evenness, kind="stable")
    # Sorting one word is far quicker than `lexsort`, so the first word's rank makes room for more attributes.
    keys = np.zeros(len(bits), np.int64)
    _append_bits(bits, attributes[:63], keys)
    keys = np.unique(keys, return_inverse=True)[1]
    _append_bits(bits, attributes[63 : 126 - len(bits).bit_length()], keys)
    return np.argsort(keys)


def group(bits: PackedBits, ones: NDArray[np.int32], order: Indices, size: int) -> Indices:
    """A row of `size` objects for each bucket."""

    def arranged(stretch: Indices) -> Indices:
        words = as_words(bits.take(stretch, axis=0))
        pooled = min(len(stretch), max(2 * size, min(MOST_POOLED, 32 * words[0].nbytes, POOL_BYTES // words[0].nbytes)))
        counts, placed = ones[stretch].astype(np.int64), np.empty(len(stretch), np.int64)
        pool = words[:pooled].T.copy(), np.arange(pooled), counts[:pooled].copy(), np.empty(pooled, np.int64)
        _fill_buckets(words, counts, size, *pool, np.empty_like(words[0]), placed)
        return stretch[placed]

    if size > 1:
        step = size * (1 + min(64_000, STRETCH_BYTES // bits.shape[1]) // size)
        order = np.concatenate(list(mapped(arranged, np.split(order, range(step, len(order), step)))))
    return np.pad(order, (0, -len(order) % size), "edge").reshape(-1, size)


@kernel
def _append_bits(bits: PackedBits, attributes: Indices, keys: NDArray[np.int64]) -> None:
    for row in range(len(bits)):
        key = keys[row]
        for attribute in attributes:
            key = key << 1 | bits[row, np.uint64(attribute >> 3)] >> (7 - (attribute & 7)) & 1
        keys[row] = key


@kernel
def _fill_buckets(
    words: Any,
    ones: Any,
    size: int,
    columns: Any,
    rows: Any,
    counts: Any,
    shared: Any,
    signature: Any,
    placed: Any,
) -> None:
    """Starts each bucket with the earliest object left, then adds whichever of the next few widens it least.

    Those few are the pool. For each of its slots, `columns` holds the words, `rows` the object, `counts` its ones
    and `shared` how many of them the signature has. Every loop over the slots is a vector loop: the best slot is
    found as a minimum, with the slot in the lowest bits.
    """
    pooled = unread = len(rows)
    floor = 0
    for count in range(len(words)):
        lowest = 1 << 62
        if count % size == 0:
            for slot in range(pooled):
                lowest = min(lowest, rows[slot] << SLOT_BITS | slot)
                shared[slot] = 0
            signature[:] = 0
            floor = 1 << 30
        else:
            for slot in range(pooled):
                # New ones loosen the bucket's bound, and so does a member with fewer ones than the rest.
                cost = 3 * counts[slot] - 4 * shared[slot] + 10 * max(0, floor - counts[slot])
                lowest = min(lowest, cost << SLOT_BITS | slot)
        best = lowest & (1 << SLOT_BITS) - 1
        chosen = rows[best]
        placed[count] = chosen
        floor = min(floor, counts[best])

        if unread < len(words):
            refill = unread
            unread += 1
        else:
            pooled -= 1
            refill = rows[pooled]
        rows[best], counts[best], shared[best] = refill, ones[refill], 0
        for word in range(len(signature)):
            columns[word, best] = words[refill, word]
            shared[best] += ones_in(words[refill, word] & signature[word])

        for word in range(len(signature) if (count + 1) % size else 0):
            new = words[chosen, word] & ~signature[word]
            if new:
                signature[word] |= new
                for slot in range(pooled):
                    shared[slot] += ones_in(columns[word, slot] & new)
