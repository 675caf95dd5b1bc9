"""Lets the functions of `arithmetic` run inside kernels, on one pair. Importing this module tells Numba how."""

from typing import Any

from numba.extending import overload, register_jitable

from binsim_db.analysis import arithmetic
from binsim_db.bits.compiler import INLINED, OPTIONS, inlined
from binsim_db.bits.vectors import ones_in


def _scalar_overlap(left: Any, i: Any, right: Any, j: Any) -> Any:
    def overlap(left: Any, i: Any, right: Any, j: Any) -> int:
        shared = 0
        for word in range(min(left.shape[1], right.shape[1])):
            shared += ones_in(left[i, word] & right[j, word])
        return shared

    return overlap


def _scalar_choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    return lambda condition, if_true, if_false: if_true if condition else if_false


overload(arithmetic.overlap, jit_options=INLINED, strict=False)(_scalar_overlap)
overload(arithmetic.choose, jit_options=INLINED, strict=False)(_scalar_choose)
register_jitable(**OPTIONS)(arithmetic.formulas)
for shared in ("score", "compare", "within", "rounded", "tie_break"):
    inlined(getattr(arithmetic, shared))
