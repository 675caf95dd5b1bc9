"""Lets the functions of `arithmetic` run inside kernels, on one pair. Importing this module tells Numba how."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from binsim_db.analysis import arithmetic
from binsim_db.analysis.marks import Integers, Listed, Marks, Units, Words
from binsim_db.bits.compiler import INLINED, called, inlined
from binsim_db.bits.vectors import lowest_one, ones_in

LONGEST_WALK = 16  # A list that has more left than this is searched by halves.


@inlined
def list_bounds(marks: Marks, row: int) -> tuple[int, int]:
    return (marks.starts[row], marks.starts[row + 1]) if len(marks.starts) else (0, 0)


@called
def next_shared(left: Listed, x: int, x_end: int, right: Listed, y: int, y_end: int) -> tuple[int, int]:
    """Moves on along two ascending lists until both hold the same attribute. If they never do, x ends at `x_end`."""
    while x < x_end and y < y_end:
        if left[x] == right[y]:
            return x, y
        if left[x] < right[y]:
            x = _skip(left, x, x_end, right[y])
        else:
            y = _skip(right, y, y_end, left[x])
    return x_end, y


@inlined
def _skip(listed: Listed, at: int, end: int, wanted: int) -> int:
    """The next index, or a later one if all before it are below `wanted`."""
    while end - at > LONGEST_WALK and listed[at + LONGEST_WALK] < wanted:
        middle = (at + end) // 2
        at, end = (middle, end) if listed[middle] < wanted else (at, middle)
    return at + 1


def _count_shared(left: Marks, i: int, right: Marks, j: int, units: None) -> int:
    count = 0
    for word in range(min(left.words.shape[1], right.words.shape[1])):
        count += ones_in(left.words[i, word] & right.words[j, word])
    if len(left.listed) and len(right.listed):
        count += _in_lists(left.starts, left.listed, i, right.starts, right.listed, j, None)
    return count


def _weigh_shared(left: Marks, i: int, right: Marks, j: int, units: Units) -> int:
    weight = 0
    if left.words.shape[1] and right.words.shape[1]:
        weight += _weigh_words(left.words[i], right.words[j], units.of_bytes)
    if len(left.listed) and len(right.listed):
        weight += _in_lists(left.starts, left.listed, i, right.starts, right.listed, j, units.of_listed)
    return weight


@called
def _weigh_words(left: Words, right: Words, of_bytes: Integers) -> int:
    weight = 0
    for word in range(len(left)):
        both = left[word] & right[word]
        while both:
            byte = lowest_one(both) >> 3
            value = both >> np.uint64(8 * byte) & np.uint64(255)
            weight += of_bytes[8 * word + byte, value]
            both ^= value << np.uint64(8 * byte)
    return weight


@called
def _in_lists(
    left_starts: Integers, left: Listed, i: int, right_starts: Integers, right: Listed, j: int, units: Integers | None
) -> int:
    total, x, x_end, y, y_end = 0, left_starts[i], left_starts[i + 1], right_starts[j], right_starts[j + 1]
    while True:
        x, y = next_shared(left, x, x_end, right, y, y_end)
        if x == x_end:
            return total
        total += 1 if units is None else units[left[x]]
        x += 1


def _scalar_overlap(left: Any, i: Any, right: Any, j: Any, units: Any) -> Any:
    return _count_shared if isinstance(units, types.NoneType) else _weigh_shared


def _scalar_choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    return lambda condition, if_true, if_false: if_true if condition else if_false


overload(arithmetic.overlap, jit_options=INLINED, strict=False)(_scalar_overlap)
overload(arithmetic.choose, jit_options=INLINED, strict=False)(_scalar_choose)
called(arithmetic.formulas)
for name in ("any_marked", "score", "contingency", "compare", "within", "rounded", "tie_break", "rank_in"):
    inlined(getattr(arithmetic, name))
