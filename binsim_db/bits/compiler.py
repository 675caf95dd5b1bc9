"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from numba import njit
from numba.extending import register_jitable

# Kernels allocate nothing, so they can do without reference counts, which cost more than a comparison.
OPTIONS = {"_nrt": False, "error_model": "numpy"}
INLINED = {**OPTIONS, "forceinline": True}
KERNEL = {**OPTIONS, "nogil": True, "no_cfunc_wrapper": True}

# Numba's cache notices a change only in a kernel's own file. So each kernel's name includes a digest of the other
# files that it may draw on.
_PACKAGE = Path(__file__).parents[1]
_SOURCES = sorted(path for part in ("core/measures.py", "analysis/*.py", "bits/*.py") for path in _PACKAGE.glob(part))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a function that Python calls. It runs without the GIL, so threads can run it at once."""
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return cast(Function, njit(function, cache=True, **KERNEL))
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return cast(Function, njit(function, **KERNEL))


def called[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a function that kernels call. This suits a long one that few searches need, as it compiles only once."""
    return cast(Function, register_jitable(**OPTIONS)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a function into each kernel that calls it."""
    return cast(Function, register_jitable(**INLINED)(function))
