"""Counts a query's overlap with a whole block of objects at once.

A slice holds one attribute's bit for every member of a block. Adding the slices of a query's ones, bit by bit, gives
each member's overlap. The sums are kept as planes: plane n holds bit n of every member's sum.

Under weights, each of a query's weights is rounded up to a whole number of steps, its level. A slice is added once for
each one in its level's binary form, at the plane of that one. The sums are then in steps, and never too small.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from binsim_db.analysis.marks import Integers, Words
from binsim_db.analysis.operands import WORDS_AT_ONCE, Operands
from binsim_db.bits.compiler import inlined, kernel
from binsim_db.bits.vectors import BLOCK, WORDS, add, any_set, bit_length, load, lowest_one, prefetch, repeated, store

SAMPLE_WORDS = 1 << 16
SLICES_PER_STEP = 16
LOW_PLANES = 4  # The lowest planes stay in variables while the slices are added.
USUAL_LEVEL_BITS = 4  # The step is chosen so that a query's usual weight has a level of so many bits.
LEVEL_BITS = 13  # No level has more.
PLANES = 21 + LEVEL_BITS  # These are enough to add up MAX_WIDTH levels.
GRADE_BITS = 7  # Objects whose weights agree in so many leading bits are sorted as equals.
MARKS = PLANES * WORDS  # `mark_at_least` leaves its answer at this offset, just after the planes.


class Slices(NamedTuple):
    """The objects, sorted by the weight of their ones, their number of unknowns and their key, and cut into blocks."""

    bits: Words  # Each block has a slice for each column, and one of zeros. An unknown counts as present.
    block_stride: int  # From a block's slice, the same slice of the next block is this many words on.
    slice_stride: int  # And the next slice of the same block is this many.
    ahead: int  # While a slice is added, what lies this many words on is fetched into the cache. 0 is nothing.
    rare: Words  # This marks the rarest attributes, which together hold half of all the ones.
    members: Integers  # These are the rows of the objects, in sorted order.
    search_order: Integers
    # The objects that list attribute a, as present or unknown, are holders[holder_starts[a] : holder_starts[a + 1]].
    holder_starts: Integers
    holders: NDArray[np.int32]
    # The rest have a value for each block.
    lightest: Integers  # No member's ones weigh less.
    heaviest: Integers  # No member's ones and unknowns weigh more.
    fewest_unknown: Integers
    first_rank: Integers
    last_rank: Integers


class Addends(NamedTuple):
    """The slices to add up. Each array has a row for each query."""

    offsets: NDArray[np.uint32]  # Where the slices lie within a block, those of the highest plane first.
    counts: Integers  # How many slices are added at each plane.
    top: Integers  # The highest plane at which any are added.
    shift: Integers  # A step is 2 ** shift units of weight.
    most: Integers  # The sum of all the levels.

    @classmethod
    def empty(cls, count: int, offsets_each: int) -> Addends:
        numbers = (np.zeros(count, np.int64) for _ in range(3))
        return cls(np.empty((count, offsets_each), np.uint32), np.zeros((count, LEVEL_BITS), np.int64), *numbers)


def offsets_needed(queries: Operands) -> int:
    """Enough for the `Addends` of any one of these queries."""
    ones = min(int(queries.counts.ones.max(initial=0)), 64 * queries.present.words.shape[1])
    return int(ones + SLICES_PER_STEP) * (LEVEL_BITS if queries.columns.weighted else 1)


def build_slices(objects: Operands, *, for_single_queries: bool = False) -> Slices:
    """Many queries share a block while it is in the cache, so its slices lie together. A single query reads each of
    its slices once, and memory is quickest when those run on from block to block.
    """
    grades = _leading_bits(objects.weights.ones) if objects.columns.weighted else objects.counts.ones
    members = np.lexsort((objects.rank, objects.counts.unknowns, grades))
    starts = np.arange(0, len(members), BLOCK)
    block_words = (64 * objects.present.words.shape[1] + 1) * WORDS
    bits = aligned_words(len(starts) * block_words)
    runs_on = for_single_queries and len(bits) <= np.iinfo(np.uint32).max
    block_stride, slice_stride = (WORDS, len(starts) * WORDS) if runs_on else (block_words, WORDS)
    step = BLOCK * max(1, WORDS_AT_ONCE // block_words)
    for words in (objects.present.words, objects.unknown.words):
        for start in range(0, len(members), step):
            later_bits = bits[start // BLOCK * block_stride :]
            _transpose(words, members[start : start + step], later_bits, block_stride, slice_stride)

    def per_block(reduction: np.ufunc, values: Integers) -> Integers:
        return reduction.reduceat(values[members], starts)

    grades = grades[members]
    lightest = grades[starts]
    # Typical objects are searched first, because they soon give most queries good matches. Blocks of the same
    # weight stay in key order, so that the first of many tied objects win and the rest are skipped.
    equals = np.searchsorted(grades, lightest, "right") - np.searchsorted(grades, lightest)
    return Slices(
        bits,
        block_stride,
        slice_stride,
        block_stride if for_single_queries else 0,
        _rare_attributes(objects.present.words),
        members,
        np.argsort(-equals, kind="stable"),
        *_holders(objects),
        lightest,
        heaviest=per_block(np.maximum, objects.weights.ones + objects.weights.unknowns),
        fewest_unknown=per_block(np.minimum, objects.counts.unknowns),
        first_rank=per_block(np.minimum, objects.rank),
        last_rank=per_block(np.maximum, objects.rank),
    )


def _leading_bits(weights: Integers) -> Integers:
    dropped = np.maximum(0, np.frexp(weights)[1] - GRADE_BITS)
    return weights >> dropped << dropped  # type: ignore[no-any-return]


def _holders(objects: Operands) -> tuple[Integers, NDArray[np.int32]]:
    entries = (marks.lists().cells() for marks in (objects.present, objects.unknown))
    pairs = np.concatenate([attributes.astype(np.int64) << 32 | rows for rows, attributes in entries])
    pairs.sort()
    width = 0 if objects.columns.in_order else len(objects.columns.places)
    return np.searchsorted(pairs, np.arange(width + 1) << 32), pairs.astype(np.int32)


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
def _transpose(words: Words, members: Integers, bits: Words, block_stride: int, slice_stride: int) -> None:
    for member in range(len(members)):
        base = member // BLOCK * block_stride + member % BLOCK // 64
        member_bit = np.uint64(1) << np.uint64(member % 64)
        for column in range(words.shape[1]):
            word = words[members[member], column]
            while word:
                bits[base + (64 * column + lowest_one(word)) * slice_stride] |= member_bit
                word &= word - np.uint64(1)


@inlined
def in_steps(weight: int, shift: int) -> int:
    """The weight as a number of steps, rounded up."""
    return -(-weight >> shift)


@inlined
def _weight_of_lowest(queries: Operands, column: int, word: np.uint64) -> int:
    if not queries.columns.weighted:
        return 1
    bit = lowest_one(word)
    return int(queries.columns.units.of_bytes[8 * column + (bit >> 3), 1 << (bit & 7)])


@inlined
def _choose_step(queries: Operands, i: int) -> tuple[int, int]:
    """The shift, and the highest plane that a level can then reach."""
    count = lengths = together = heaviest = 0
    for column in range(queries.present.words.shape[1] if queries.columns.weighted else 0):
        word = queries.present.words[i, column]
        while word:
            weight = _weight_of_lowest(queries, column, word)
            count += weight > 0
            lengths += bit_length(weight)
            together |= weight
            heaviest = max(heaviest, weight)
            word &= word - np.uint64(1)
    if count == 0:
        return 0, 0
    # A step that divides every weight loses nothing, so no finer one is needed.
    shift = max(lengths // count - USUAL_LEVEL_BITS, bit_length(heaviest) - LEVEL_BITS + 1, lowest_one(together))
    return shift, bit_length(in_steps(heaviest, shift)) - 1


@inlined
def list_slices(queries: Operands, i: int, slices: Slices, addends: Addends, n: int) -> None:
    """Fills row n of the addends for query i.

    At each plane the rare attributes come first, and the list is filled up to a whole step with the slice of zeros.
    """
    shift, top = _choose_step(queries, i)
    written = most = 0
    for plane in range(top, -1, -1):
        first = written
        for flip in (np.uint64(0), ~np.uint64(0)):
            for column in range(queries.present.words.shape[1]):
                word = queries.present.words[i, column] & (slices.rare[column] ^ flip)
                while word:
                    if in_steps(_weight_of_lowest(queries, column, word), shift) >> plane & 1:
                        addends.offsets[n, written] = (64 * column + lowest_one(word)) * slices.slice_stride
                        written += 1
                    word &= word - np.uint64(1)
        addends.counts[n, plane] = written - first
        most += (written - first) << plane
        while written % SLICES_PER_STEP:
            addends.offsets[n, written] = 64 * len(slices.rare) * slices.slice_stride
            written += 1
    addends.top[n], addends.shift[n], addends.most[n] = top, shift, most


@inlined
def _slice(bits: Words, ahead: int, offsets: NDArray[np.uint32], at: int) -> Any:
    offset = offsets[np.uint64(at)]  # Numba need not check an unsigned index for a sign.
    if ahead:
        prefetch(bits, offset + ahead)
    return load(bits, offset)


@inlined
def _add_four(
    bits: Words, ahead: int, offsets: NDArray[np.uint32], at: int, ones: Any, twos: Any
) -> tuple[Any, Any, Any]:
    first, ones = add(ones, _slice(bits, ahead, offsets, at), _slice(bits, ahead, offsets, at + 1))
    second, ones = add(ones, _slice(bits, ahead, offsets, at + 2), _slice(bits, ahead, offsets, at + 3))
    carry, twos = add(twos, first, second)
    return carry, twos, ones


@inlined
def add_slices(bits: Words, ahead: int, addends: Addends, n: int, least: int, planes: Words) -> int:
    """Adds up the slices with carry-save adders, and writes the sums to `planes`.

    Returns how many planes it used, or 0 if it saw early that no member's sum can reach `least`.
    """
    zero = ones = twos = fours = eights = repeated(0)
    offsets, lowest, to_come = addends.offsets[n], addends.top[n], addends.most[n]
    used = lowest + LOW_PLANES
    while to_come >> used:
        store(planes, used * WORDS, zero)
        used += 1
    # The first step must give this much, even if every later slice is a one.
    needed = in_steps(least - to_come, lowest) + min(addends.counts[n, lowest], SLICES_PER_STEP)
    start = 0
    while True:
        end = start + addends.counts[n, lowest]
        while start < end:
            first, twos, ones = _add_four(bits, ahead, offsets, start, ones, twos)
            second, twos, ones = _add_four(bits, ahead, offsets, start + 4, ones, twos)
            low, fours = add(fours, first, second)
            first, twos, ones = _add_four(bits, ahead, offsets, start + 8, ones, twos)
            second, twos, ones = _add_four(bits, ahead, offsets, start + 12, ones, twos)
            high, fours = add(fours, first, second)
            carry, eights = add(eights, low, high)
            # Under a tight threshold, the first step's rare attributes rule out most blocks.
            if start == 0 and needed > 0:
                reached = _at_least(twos, needed, 1, _at_least(ones, needed, 0, repeated(-1)))
                reached = _at_least(eights, needed, 3, _at_least(fours, needed, 2, reached))
                if not any_set(_at_least(carry, needed, 4, reached)):
                    return 0
            for plane in range(lowest + LOW_PLANES, used):
                carry, total = add(load(planes, plane * WORDS), carry, zero)
                store(planes, plane * WORDS, total)
            start += SLICES_PER_STEP
        store(planes, lowest * WORDS, ones)
        store(planes, (lowest + 1) * WORDS, twos)
        store(planes, (lowest + 2) * WORDS, fours)
        store(planes, (lowest + 3) * WORDS, eights)
        if lowest == 0:
            return int(used)
        # The high planes hold most of the weight, so they rule out most blocks before the low ones are added.
        to_come -= addends.counts[n, lowest] << lowest
        if least > to_come and not mark_at_least(planes, lowest, used, in_steps(least - to_come, lowest) << lowest):
            return 0
        lowest -= 1
        ones, twos, fours, eights = zero, ones, twos, fours


@inlined
def _at_least(plane: Any, least: int, bit: int, in_lower_bits: Any) -> Any:
    """Marks the members whose sum, up to and including this bit, is at least that part of `least`.

    This is one step of a subtraction: the marked members are those that need not borrow.
    """
    return add(plane, repeated((least >> bit & 1) - 1), in_lower_bits)[0]


@inlined
def mark_at_least(planes: Words, lowest: int, used: int, least: int) -> bool:
    """Marks the members whose sum is `least` or more, at offset MARKS. Returns whether there are any."""
    reached = repeated(-1)
    for bit in range(lowest, used):
        reached = _at_least(load(planes, bit * WORDS), least, bit, reached)
    store(planes, MARKS, reached)
    return any_set(reached)
