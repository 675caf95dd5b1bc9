"""Objects in bulk, as they travel between files, the database and the kernels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from binsim_db.bits.packed import Indices, PackedBits, bytes_for
from binsim_db.bits.sparse import BitRows, SparseBits, ones_in_all, stacked, zeros_like

__all__ = ["Batch", "Indices", "PackedBits", "bytes_for", "concatenate"]


@dataclass(frozen=True)
class Batch:
    """Attributes from `width` on are absent, and spare bits are zero. Each set of rows may have either form."""

    keys: pa.Array  # large_string
    width: int
    present: BitRows  # 0 where unknown
    unknown: BitRows | None = None
    metadata: pa.Array | None = None  # large_string: a JSON object, or null for none

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def ones(self) -> int:
        """How many cells are present or unknown."""
        return ones_in_all(self.present) + (0 if self.unknown is None else ones_in_all(self.unknown))

    def widened(self, width: int) -> Batch:
        unknown = None if self.unknown is None else stacked([self.unknown], width)
        return Batch(self.keys, width, stacked([self.present], width), unknown, self.metadata)

    def take(self, rows: Indices) -> Batch:
        return Batch(
            self.keys.take(rows),
            self.width,
            self.present[rows],
            None if self.unknown is None else self.unknown[rows],
            None if self.metadata is None else self.metadata.take(rows),
        )

    def parts(self, size: int) -> Iterator[Batch]:
        for start in range(0, len(self), size):
            yield self.take(np.arange(start, min(start + size, len(self))))

    def unknown_or_zeros(self) -> BitRows:
        return zeros_like(self.present) if self.unknown is None else self.unknown

    def metadata_or_nulls(self) -> pa.Array:
        return pa.nulls(len(self), pa.large_string()) if self.metadata is None else self.metadata

    @cached_property
    def possible(self) -> BitRows:
        """Present or unknown: the form that is stored and indexed."""
        return self.present if self.unknown is None else self.present | self.unknown


def concatenate(batches: Sequence[Batch]) -> Batch:
    """One batch as wide as the widest."""
    if len(batches) == 1:
        return batches[0]
    width = max(batch.width for batch in batches)
    unknown = [SparseBits.zeros(len(batch)) if batch.unknown is None else batch.unknown for batch in batches]
    metadata = [batch.metadata_or_nulls() for batch in batches]
    return Batch(
        pa.concat_arrays([batch.keys for batch in batches]),
        width,
        stacked([batch.present for batch in batches], width),
        stacked(unknown, width) if any(batch.unknown is not None for batch in batches) else None,
        pa.concat_arrays(metadata) if any(batch.metadata is not None for batch in batches) else None,
    )
