"""Lets the functions of `arithmetic` run inside kernels, on one pair. Importing this module tells Numba how."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from binsim_db.analysis import arithmetic
from binsim_db.analysis.marks import Marks, Units
from binsim_db.bits.compiler import INLINED, OPTIONS, inlined
from binsim_db.bits.vectors import lowest_one, ones_in

LONGEST_WALK = 16  # A list that has more left than this is searched by halves.


@inlined
def list_bounds(marks: Marks, row: int) -> tuple[int, int]:
    return (marks.starts[row], marks.starts[row + 1]) if len(marks.starts) else (0, 0)


@register_jitable(**OPTIONS)  # type: ignore[untyped-decorator]
def next_shared(
    left: NDArray[np.int32], x: int, x_end: int, right: NDArray[np.int32], y: int, y_end: int
) -> tuple[int, int]:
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
def _skip(listed: NDArray[np.int32], at: int, end: int, wanted: int) -> int:
    """The next index, or a later one if all before it are below `wanted`."""
    while end - at > LONGEST_WALK and listed[at + LONGEST_WALK] < wanted:
        middle = (at + end) // 2
        at, end = (middle, end) if listed[middle] < wanted else (at, middle)
    return at + 1


def _count_shared(left: Marks, i: int, right: Marks, j: int, units: None) -> int:
    count = 0
    for word in range(min(left.words.shape[1], right.words.shape[1])):
        count += ones_in(left.words[i, word] & right.words[j, word])
    return count + _listed_overlap(left, i, right, j, None) if len(left.listed) and len(right.listed) else count


def _weigh_shared(left: Marks, i: int, right: Marks, j: int, units: Units) -> int:
    weight = 0
    for word in range(min(left.words.shape[1], right.words.shape[1])):
        both = left.words[i, word] & right.words[j, word]
        while both:
            byte = lowest_one(both) >> 3
            value = both >> np.uint64(8 * byte) & np.uint64(255)
            weight += units.of_bytes[8 * word + byte, value]
            both ^= value << np.uint64(8 * byte)
    if len(left.listed) and len(right.listed):
        weight += _listed_overlap(left, i, right, j, units.of_listed)
    return weight


@inlined
def _listed_overlap(left: Marks, i: int, right: Marks, j: int, units: NDArray[np.int64] | None) -> int:
    total, x, x_end, y, y_end = 0, left.starts[i], left.starts[i + 1], right.starts[j], right.starts[j + 1]
    while True:
        x, y = next_shared(left.listed, x, x_end, right.listed, y, y_end)
        if x == x_end:
            return total
        total += 1 if units is None else units[left.listed[x]]
        x += 1


def _scalar_overlap(left: Any, i: Any, right: Any, j: Any, units: Any) -> Any:
    return _count_shared if isinstance(units, types.NoneType) else _weigh_shared


def _scalar_choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    return lambda condition, if_true, if_false: if_true if condition else if_false


overload(arithmetic.overlap, jit_options=INLINED, strict=False)(_scalar_overlap)
overload(arithmetic.choose, jit_options=INLINED, strict=False)(_scalar_choose)
register_jitable(**OPTIONS)(arithmetic.formulas)
for name in ("score", "contingency", "compare", "within", "rounded", "tie_break"):
    inlined(getattr(arithmetic, name))
