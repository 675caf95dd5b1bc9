"""Building the search index, and keeping it in shape. docs/search-index.md explains the design."""

from binsim_db.index.maintenance import add_objects, optimize, reweigh, rows_per_chunk, settle

__all__ = ["add_objects", "optimize", "reweigh", "rows_per_chunk", "settle"]
