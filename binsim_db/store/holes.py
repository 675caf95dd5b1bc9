"""Between the client's bits, which have a column for each attribute, and stored ones, which may have holes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from binsim_db.bits.arrays import row_slices
from binsim_db.bits.batch import Batch, PackedBits, bytes_for
from binsim_db.bits.sparse import BitRows, SparseBits


def without_holes(batch: Batch, holes: Sequence[int]) -> Batch:
    def of_lists(bits: SparseBits) -> SparseBits:
        kept = bits.keeping(~np.isin(bits.positions, holes))
        return SparseBits.of_counts(kept.counts(), kept.positions - np.searchsorted(holes, kept.positions))

    return _reshaped(batch, batch.width - len(holes), lambda cells: np.delete(cells, holes, axis=1), of_lists)


def with_holes(batch: Batch, holes: Sequence[int]) -> Batch:
    before = [hole - earlier for earlier, hole in enumerate(holes) if hole - earlier <= batch.width]

    def of_lists(bits: SparseBits) -> SparseBits:
        return SparseBits.of_counts(bits.counts(), bits.positions + np.searchsorted(before, bits.positions, "right"))

    return _reshaped(batch, batch.width + len(before), lambda cells: np.insert(cells, before, 0, axis=1), of_lists)


def _reshaped(
    batch: Batch,
    width: int,
    of_cells: Callable[[PackedBits], PackedBits],
    of_lists: Callable[[SparseBits], SparseBits],
) -> Batch:
    def changed(bits: BitRows) -> BitRows:
        if isinstance(bits, SparseBits):
            return of_lists(bits)
        result = np.empty((len(bits), bytes_for(width)), np.uint8)
        for rows in row_slices(len(bits), batch.width):
            result[rows] = np.packbits(of_cells(np.unpackbits(bits[rows], axis=1, count=batch.width)), axis=1)
        return result

    if width == batch.width:
        return batch
    unknown = None if batch.unknown is None else changed(batch.unknown)
    return replace(batch, width=width, present=changed(batch.present), unknown=unknown)
