"""Building the search index, and keeping it in shape. docs/search-index.md explains the design."""

from binsim_db.index.holders import Holders
from binsim_db.index.maintenance import optimize, reweigh, rows_per_chunk

__all__ = ["Holders", "optimize", "reweigh", "rows_per_chunk"]
