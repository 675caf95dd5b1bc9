"""Counts a query's overlap with a whole block of objects at once.

A slice holds one attribute's bit for every member of a block. Adding the slices of a query's ones, bit by bit, gives
each member's overlap. The sums are kept as planes: plane n holds bit n of every member's sum.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from binsim_db.analysis.operands import WORDS_AT_ONCE, Integers, Operands, Words
from binsim_db.bits.compiler import inlined, kernel
from binsim_db.bits.vectors import BLOCK, WORDS, add, any_set, load, lowest_one, repeated, store

SAMPLE_WORDS = 1 << 16
SLICES_PER_STEP = 16
LOW_PLANES = 4  # The lowest planes stay in variables while the slices are added.
PLANES = 21  # These are enough to count to MAX_WIDTH.
MARKS = PLANES * WORDS  # `mark_at_least` leaves its answer at this offset, just after the planes.


class Slices(NamedTuple):
    """The objects, sorted by their number of ones, their number of unknowns and their key, and cut into blocks."""

    bits: Words  # Each block has a slice for each attribute, and one of zeros. An unknown counts as present.
    stride: int  # A block takes this many words.
    rare: Words  # This marks the rarest attributes, which together hold half of all the ones.
    members: Integers  # These are the rows of the objects, in sorted order.
    search_order: Integers
    # The rest have a value for each block.
    fewest_ones: Integers
    most_possible: Integers  # No member has more attributes that are present or unknown.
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
    # Typical objects are searched first, because they soon give most queries good matches. Blocks with the same
    # number of ones stay in key order, so that the first of many tied objects win and the rest are skipped.
    search_order = np.argsort(-np.bincount(fewest_ones)[fewest_ones], kind="stable")
    return Slices(
        bits,
        stride,
        _rare_attributes(objects.present),
        members,
        search_order,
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
    for member in range(len(members)):
        base = member // BLOCK * stride + member % BLOCK // 64
        member_bit = np.uint64(1) << np.uint64(member % 64)
        for column in range(words.shape[1]):
            word = words[members[member], column]
            while word:
                bits[base + (64 * column + lowest_one(word)) * WORDS] |= member_bit
                word &= word - np.uint64(1)


@inlined
def list_slices(row: Words, slices: Slices, offsets: NDArray[np.uint32]) -> int:
    """Writes the offsets, within a block, of the slices of the row's ones. Returns how many there are.

    Rare attributes come first. The list is filled up to a whole step with the slice of zeros.
    """
    count = 0
    for flip in (np.uint64(0), ~np.uint64(0)):
        for column in range(len(row)):
            word = row[column] & (slices.rare[column] ^ flip)
            while word:
                offsets[count] = (64 * column + lowest_one(word)) * WORDS
                count += 1
                word &= word - np.uint64(1)
    for spare in range(count, count + -count % SLICES_PER_STEP):
        offsets[spare] = slices.stride - WORDS
    return count


@inlined
def _slice(bits: Words, offsets: NDArray[np.uint32], at: int) -> Any:
    return load(bits, offsets[np.uint64(at)])  # Numba need not check an unsigned index for a sign.


@inlined
def _add_four(bits: Words, offsets: NDArray[np.uint32], at: int, ones: Any, twos: Any) -> tuple[Any, Any, Any]:
    first, ones = add(ones, _slice(bits, offsets, at), _slice(bits, offsets, at + 1))
    second, ones = add(ones, _slice(bits, offsets, at + 2), _slice(bits, offsets, at + 3))
    carry, twos = add(twos, first, second)
    return carry, twos, ones


@inlined
def add_slices(bits: Words, offsets: NDArray[np.uint32], count: int, least: int, planes: Words) -> int:
    """Adds up the slices with carry-save adders, and writes the sums to `planes`.

    Returns how many planes it used, or 0 if it saw early that no member's sum can reach `least`.
    """
    zero = ones = twos = fours = eights = repeated(0)
    used = LOW_PLANES
    while count >> used:
        store(planes, used * WORDS, zero)
        used += 1
    # The first step must give this much, even if every later slice adds one.
    needed = least - max(0, count - SLICES_PER_STEP)
    for start in range(0, count, SLICES_PER_STEP):
        first, twos, ones = _add_four(bits, offsets, start, ones, twos)
        second, twos, ones = _add_four(bits, offsets, start + 4, ones, twos)
        low, fours = add(fours, first, second)
        first, twos, ones = _add_four(bits, offsets, start + 8, ones, twos)
        second, twos, ones = _add_four(bits, offsets, start + 12, ones, twos)
        high, fours = add(fours, first, second)
        carry, eights = add(eights, low, high)
        # Under a tight threshold, the first step's rare attributes rule out most blocks.
        if start == 0 and needed > 0:
            reached = _at_least(twos, needed, 1, _at_least(ones, needed, 0, repeated(-1)))
            reached = _at_least(eights, needed, 3, _at_least(fours, needed, 2, reached))
            if not any_set(_at_least(carry, needed, 4, reached)):
                return 0
        for plane in range(LOW_PLANES, used):
            carry, total = add(load(planes, plane * WORDS), carry, zero)
            store(planes, plane * WORDS, total)
    store(planes, 0, ones)
    store(planes, WORDS, twos)
    store(planes, 2 * WORDS, fours)
    store(planes, 3 * WORDS, eights)
    return used


@inlined
def _at_least(plane: Any, least: int, bit: int, in_lower_bits: Any) -> Any:
    """Marks the members whose sum, up to and including this bit, is at least that part of `least`.

    This is one step of a subtraction: the marked members are those that need not borrow.
    """
    return add(plane, repeated((least >> bit & 1) - 1), in_lower_bits)[0]


@inlined
def mark_at_least(planes: Words, used: int, least: int) -> bool:
    """Marks the members whose sum is `least` or more, at offset MARKS. Returns whether there are any."""
    reached = repeated(-1)
    for bit in range(used):
        reached = _at_least(load(planes, bit * WORDS), least, bit, reached)
    store(planes, MARKS, reached)
    return any_set(reached)
