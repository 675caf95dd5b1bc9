"""Objects in bulk, as they travel between files, the database and the kernels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# One row per object, as `numpy.packbits` gives them: attribute 0 is the highest bit of byte 0.
PackedBits: TypeAlias = NDArray[np.uint8]
Indices: TypeAlias = NDArray[np.integer[Any]]


def bytes_for(width: int) -> int:
    return (width + 7) // 8


@dataclass(frozen=True)
class Batch:
    """Attributes from `width` on are absent, and spare bits are zero."""

    keys: pa.Array  # large_string
    width: int
    present: PackedBits  # 0 where unknown
    unknown: PackedBits | None = None
    metadata: pa.Array | None = None  # large_string: a JSON object, or null for none

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: Indices) -> "Batch":
        return Batch(
            self.keys.take(rows),
            self.width,
            self.present[rows],
            None if self.unknown is None else self.unknown[rows],
            None if self.metadata is None else self.metadata.take(rows),
        )

    def parts(self, size: int) -> Iterator["Batch"]:
        for start in range(0, len(self), size):
            yield self.take(np.arange(start, min(start + size, len(self))))

    def unknown_or_zeros(self) -> PackedBits:
        return np.zeros_like(self.present) if self.unknown is None else self.unknown

    def metadata_or_nulls(self) -> pa.Array:
        return pa.nulls(len(self), pa.large_string()) if self.metadata is None else self.metadata

    @cached_property
    def possible(self) -> PackedBits:
        """Present or unknown: the form that is stored and indexed."""
        return self.present if self.unknown is None else self.present | self.unknown


def concatenate(batches: Sequence[Batch]) -> Batch:
    """One batch as wide as the widest."""
    if len(batches) == 1:
        return batches[0]
    width = max(batch.width for batch in batches)
    ends = np.cumsum([len(batch) for batch in batches])

    def stack(parts: Sequence[PackedBits | None]) -> PackedBits:
        whole = np.zeros((ends[-1], bytes_for(width)), np.uint8)
        for part, end in zip(parts, ends, strict=True):
            if part is not None:
                whole[end - len(part) : end, : part.shape[1]] = part
        return whole

    unknown = [batch.unknown for batch in batches]
    metadata = [batch.metadata_or_nulls() for batch in batches]
    return Batch(
        pa.concat_arrays([batch.keys for batch in batches]),
        width,
        stack([batch.present for batch in batches]),
        stack(unknown) if any(part is not None for part in unknown) else None,
        pa.concat_arrays(metadata) if any(batch.metadata is not None for batch in batches) else None,
    )
