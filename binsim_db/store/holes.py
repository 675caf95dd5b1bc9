"""Between the client's bits, which have a column for each attribute, and stored ones, which may have holes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from binsim_db.bits.arrays import row_slices
from binsim_db.bits.batch import Batch, PackedBits, bytes_for


def without_holes(batch: Batch, holes: Sequence[int]) -> Batch:
    return _reshaped(batch, batch.width - len(holes), lambda cells: np.delete(cells, holes, axis=1))


def with_holes(batch: Batch, holes: Sequence[int]) -> Batch:
    before = [hole - earlier for earlier, hole in enumerate(holes) if hole - earlier <= batch.width]
    return _reshaped(batch, batch.width + len(before), lambda cells: np.insert(cells, before, 0, axis=1))


def _reshaped(batch: Batch, width: int, change: Callable[[PackedBits], PackedBits]) -> Batch:
    def changed(bits: PackedBits) -> PackedBits:
        result = np.empty((len(bits), bytes_for(width)), np.uint8)
        for rows in row_slices(len(bits), batch.width):
            result[rows] = np.packbits(change(np.unpackbits(bits[rows], axis=1, count=batch.width)), axis=1)
        return result

    if width == batch.width:
        return batch
    unknown = None if batch.unknown is None else changed(batch.unknown)
    return replace(batch, width=width, present=changed(batch.present), unknown=unknown)
