"""Whole-collection work: the bits are read once and counted in this process, on all cores.

`arithmetic` says what a pair's counts, score and order are. `finder` applies it to many pairs, with NumPy
or through the compiled `sieve`. `neighbors`, `pairs`, `clusters`, `matrix` and `plot` shape the answers.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from binsim_db.analysis.queries import search_many

__all__ = ["search_many"]


def __getattr__(name: str) -> Any:
    # Lazy, so that importing the result types does not import NumPy.
    if name == "search_many":
        from binsim_db.analysis.queries import search_many

        return search_many
    raise AttributeError(name)
