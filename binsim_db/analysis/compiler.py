"""How the kernels are compiled and cached, and the scalar forms that let `arithmetic` run inside them."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import overload, register_jitable

from binsim_db import measures
from binsim_db.analysis import arithmetic
from binsim_db.analysis.lanes import ones_in

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without reference counts, which cost more than a comparison.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_INLINED = {**_OPTIONS, "forceinline": True}

# Numba's cache notices a change only in a kernel's own file, so the name carries the rest.
_SOURCES = [Path(measures.__file__), *sorted(Path(__file__).parent.glob("*.py"))]
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """Called from Python. It releases the GIL."""
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return cast(Function, njit(function, nogil=True, cache=True, **_OPTIONS))
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        return cast(Function, njit(function, nogil=True, **_OPTIONS))


def inlined(function: Function) -> Function:
    """Called from kernels."""
    return cast(Function, register_jitable(**_INLINED)(function))


def _scalar_overlap(left: Any, i: Any, right: Any, j: Any) -> Any:
    def overlap(left: Any, i: Any, right: Any, j: Any) -> int:
        shared = 0
        for word in range(min(left.shape[1], right.shape[1])):
            shared += ones_in(left[i, word] & right[j, word])
        return shared

    return overlap


def _scalar_choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    return lambda condition, if_true, if_false: if_true if condition else if_false


overload(arithmetic.overlap, jit_options=_INLINED, strict=False)(_scalar_overlap)
overload(arithmetic.choose, jit_options=_INLINED, strict=False)(_scalar_choose)
register_jitable(**_OPTIONS)(arithmetic.formulas)
for shared in ("score", "compare", "within", "rounded", "tie_break"):
    inlined(getattr(arithmetic, shared))
