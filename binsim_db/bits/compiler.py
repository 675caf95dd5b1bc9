"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without reference counts, which cost more than a comparison.
OPTIONS = {"_nrt": False, "error_model": "numpy"}
INLINED = {**OPTIONS, "forceinline": True}

# Numba's cache notices a change only in a kernel's own file, so the name carries the rest.
_PACKAGE = Path(__file__).parents[1]
_SOURCES = sorted(path for part in ("core/measures.py", "analysis/*.py", "bits/*.py") for path in _PACKAGE.glob(part))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """Called from Python. It releases the GIL."""
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return cast(Function, njit(function, nogil=True, cache=True, **OPTIONS))
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        return cast(Function, njit(function, nogil=True, **OPTIONS))


def inlined(function: Function) -> Function:
    """Called from kernels."""
    return cast(Function, register_jitable(**INLINED)(function))
