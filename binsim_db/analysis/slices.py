"""Bit slices in memory: a query's overlap with a block of objects is added up at once, one lane each."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from binsim_db.analysis.operands import WORDS_AT_ONCE, Integers, Operands, Words
from binsim_db.bits.compiler import inlined, kernel
from binsim_db.bits.vectors import BLOCK, WORDS, add, any_set, load, lowest_one, spread, store

SAMPLE_WORDS = 1 << 16
GROUP = 16  # slices added in one step
GROUP_PLANES = 4
PLANES = 21  # enough to count to MAX_WIDTH
MASK = PLANES * WORDS  # where `mark_at_least` leaves its answer, after the planes


class Slices(NamedTuple):
    """Objects in blocks, by their number of ones, then of unknowns, then by key."""

    bits: Words  # for each block, a slice per attribute and one of zeros; an unknown counts as present
    stride: int  # words per block
    rare: Words  # a mask of the rarest attributes that together hold half of all ones
    members: Integers
    visits: Integers  # the blocks, in the order to search them
    fewest_ones: Integers  # this and the rest: one for each block
    most_possible: Integers
    fewest_unknown: Integers
    first_rank: Integers
    last_rank: Integers


def build_slices(objects: Operands) -> Slices:
    members = np.lexsort((objects.rank, objects.unknowns, objects.ones))
    starts = np.arange(0, len(members), BLOCK)
    stride = (64 * objects.present.shape[1] + 1) * WORDS
    bits = aligned_words(len(starts) * stride)
    step = BLOCK * max(1, WORDS_AT_ONCE // stride)
    for words in (objects.present, objects.unknown):
        for start in range(0, len(members), step):
            _transpose(words, members[start : start + step], bits[start // BLOCK * stride :], stride)

    def per_block(reduction: np.ufunc, values: Integers) -> Integers:
        return reduction.reduceat(values[members], starts)

    fewest_ones = per_block(np.minimum, objects.ones)
    # Typical objects first, as they soon give most queries good matches. Blocks that share a number of ones
    # stay in key order, so that the first of many tied objects win and the rest are skipped.
    visits = np.argsort(-np.bincount(fewest_ones)[fewest_ones], kind="stable")
    return Slices(
        bits,
        stride,
        _rare_attributes(objects.present),
        members,
        visits,
        fewest_ones,
        most_possible=per_block(np.maximum, objects.ones + objects.unknowns),
        fewest_unknown=per_block(np.minimum, objects.unknowns),
        first_rank=per_block(np.minimum, objects.rank),
        last_rank=per_block(np.maximum, objects.rank),
    )


def _rare_attributes(present: Words) -> Words:
    sample = present[:: 1 + present.size // SAMPLE_WORDS]
    frequency = np.unpackbits(sample.view(np.uint8), axis=1).sum(axis=0, dtype=np.int64)
    order = np.argsort(frequency)
    rare = np.zeros(len(order), bool)
    rare[order] = 2 * frequency[order].cumsum() <= frequency.sum()
    return np.packbits(rare).view(np.uint64)


def aligned_words(count: int) -> Words:
    """Zeros that start on a cache line, so that no slice straddles two."""
    words = np.zeros(count + WORDS, np.uint64)
    start = -words.ctypes.data // 8 % WORDS
    return words[start : start + count]


@kernel
def _transpose(words: Words, members: Integers, bits: Words, stride: int) -> None:
    for place in range(len(members)):
        base = place // BLOCK * stride + place % BLOCK // 64
        lane = np.uint64(1) << np.uint64(place % 64)
        for column in range(words.shape[1]):
            word = words[members[place], column]
            while word:
                bits[base + (64 * column + lowest_one(word)) * WORDS] |= lane
                word &= word - np.uint64(1)


@inlined
def list_slices(row: Words, slices: Slices, offsets: NDArray[np.uint32]) -> int:
    """Writes where a block holds the slices of the row's ones, rare ones first. Returns how many ones."""
    count = 0
    for flip in (np.uint64(0), ~np.uint64(0)):
        for column in range(len(row)):
            word = row[column] & (slices.rare[column] ^ flip)
            while word:
                offsets[count] = (64 * column + lowest_one(word)) * WORDS
                count += 1
                word &= word - np.uint64(1)
    for spare in range(count, count + -count % GROUP):
        offsets[spare] = slices.stride - WORDS
    return count


@inlined
def _slice(bits: Words, offsets: NDArray[np.uint32], place: int) -> Any:
    return load(bits, offsets[np.uint64(place)])  # unsigned, so Numba does not look for a negative index


@inlined
def _add_four(bits: Words, offsets: NDArray[np.uint32], at: int, ones: Any, twos: Any) -> tuple[Any, Any, Any]:
    first, ones = add(ones, _slice(bits, offsets, at), _slice(bits, offsets, at + 1))
    second, ones = add(ones, _slice(bits, offsets, at + 2), _slice(bits, offsets, at + 3))
    carry, twos = add(twos, first, second)
    return carry, twos, ones


@inlined
def add_slices(bits: Words, offsets: NDArray[np.uint32], count: int, least: int, planes: Words) -> int:
    """Sums slices with carry-save adders. Plane n gets bit n of each lane's sum.

    Returns how many planes it used, or 0 if it saw early that no lane can reach `least`.
    """
    zero = ones = twos = fours = eights = spread(0)
    used = GROUP_PLANES
    while count >> used:
        store(planes, used * WORDS, zero)
        used += 1
    needed = least - max(0, count - GROUP)  # from the first group, even if all the rest are shared
    for start in range(0, count, GROUP):
        first, twos, ones = _add_four(bits, offsets, start, ones, twos)
        second, twos, ones = _add_four(bits, offsets, start + 4, ones, twos)
        low, fours = add(fours, first, second)
        first, twos, ones = _add_four(bits, offsets, start + 8, ones, twos)
        second, twos, ones = _add_four(bits, offsets, start + 12, ones, twos)
        high, fours = add(fours, first, second)
        carry, eights = add(eights, low, high)
        # Under a tight threshold, the first group's rare attributes rule out most blocks.
        if start == 0 and needed > 0:
            reached = _at_least(twos, needed, 1, _at_least(ones, needed, 0, spread(-1)))
            reached = _at_least(eights, needed, 3, _at_least(fours, needed, 2, reached))
            if not any_set(_at_least(carry, needed, 4, reached)):
                return 0
        for plane in range(GROUP_PLANES, used):
            carry, total = add(load(planes, plane * WORDS), carry, zero)
            store(planes, plane * WORDS, total)
    store(planes, 0, ones)
    store(planes, WORDS, twos)
    store(planes, 2 * WORDS, fours)
    store(planes, 3 * WORDS, eights)
    return used


@inlined
def _at_least(plane: Any, least: int, bit: int, in_lower_bits: Any) -> Any:
    """One bit of subtracting `least`: the lanes that do not borrow."""
    return add(plane, spread((least >> bit & 1) - 1), in_lower_bits)[0]


@inlined
def mark_at_least(planes: Words, used: int, least: int) -> bool:
    """Marks, at MASK, the lanes whose sum is `least` or more."""
    reached = spread(-1)
    for bit in range(used):
        reached = _at_least(load(planes, bit * WORDS), least, bit, reached)
    store(planes, MASK, reached)
    return any_set(reached)
