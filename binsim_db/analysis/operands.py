"""Objects in the form that is counted: 64-bit words that hold only the attributes a measure counts."""

from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from binsim_db.bits.batch import Batch, PackedBits, bytes_for
from binsim_db.bits.matrix import ones_per_row
from binsim_db.bits.sparse import BitRows, as_packed
from binsim_db.core.measures import Measure

Words: TypeAlias = NDArray[np.uint64]
Integers: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]

WORDS_AT_ONCE = 1 << 21


class Operands(NamedTuple):
    """Each array has a row for each object. A matrix that would hold only zeros has no columns, to save time."""

    present: Words
    unknown: Words
    symmetric_absent: Words
    ones: Integers
    unknowns: Integers
    symmetric_zeros: Integers
    counted: Integers  # A comparison with this object as the query spans so many attributes.
    rank: Integers  # This is the position of the key in bytewise order.

    def take(self, rows: Integers) -> "Operands":
        """The given rows, with their ranks numbered again from 0."""
        taken = Operands._make(part[rows] for part in self)
        return taken._replace(rank=inverse(np.argsort(taken.rank)))


def prepare(batch: Batch, symmetric_mask: str, measure: Measure) -> Operands:
    """Keeps the attributes that the measure counts, and counts each object's ones.

    `symmetric_mask` is as wide as the collection. A batch of queries may be wider: its further attributes are new
    items, which no stored object has.
    """
    width = len(symmetric_mask)
    symmetric = np.frombuffer(symmetric_mask.encode(), np.uint8) == ord("1")
    counted = ~symmetric if measure.counted == "asymmetric" else np.ones(width, bool)
    nothing = np.zeros((len(batch), 0), np.uint64)

    present = _masked(batch.present, batch.width, counted)
    unknown = nothing if batch.unknown is None else _masked(batch.unknown, batch.width, counted)
    if not unknown.any():
        unknown = nothing

    symmetric_absent = nothing
    if "t_symmetric" in measure.formula and symmetric.any():
        mask = _as_words(np.packbits(symmetric)[None], width)[0]
        used = np.flatnonzero(mask)
        possible = present[:, used] | unknown[:, used] if unknown.size else present[:, used]
        symmetric_absent = np.ascontiguousarray(~possible & mask[used])

    new_items = np.zeros(len(batch), np.int64)
    if batch.width > width:
        new_items = _ones(_masked(batch.present, batch.width, np.arange(batch.width) >= width))

    return Operands(
        present,
        unknown,
        symmetric_absent,
        ones=_ones(present) + new_items,
        unknowns=_ones(unknown),
        symmetric_zeros=_ones(symmetric_absent),
        counted=int(counted.sum()) + new_items,
        rank=inverse(pc.sort_indices(batch.keys).to_numpy().astype(np.int64)),
    )


def _ones(words: Words) -> Integers:
    return ones_per_row(words.view(np.uint8)).astype(np.int64)


def inverse(permutation: Integers) -> Integers:
    """For each number, the index at which the permutation holds it."""
    indices = np.empty(len(permutation), np.int64)
    indices[permutation] = np.arange(len(permutation))
    return indices


def _masked(bits: BitRows, width: int, wanted: NDArray[np.bool_]) -> Words:
    words = _as_words(as_packed(bits, width), len(wanted))
    if width <= len(wanted) and wanted.all():
        return words
    return words & _as_words(np.packbits(wanted)[None], len(wanted))


def _as_words(bits: PackedBits, width: int) -> Words:
    """The bits, cut or padded to the whole words that hold `width` of them. They are not copied if they fit."""
    size = 8 * bytes_for(bytes_for(width))
    if bits.shape[1] == size and bits.size:
        # Numba would compile everything again for a read-only or unaligned array.
        return np.require(np.ascontiguousarray(bits).view(np.uint64), requirements=["ALIGNED", "WRITEABLE"])
    words = np.zeros((len(bits), size // 8), np.uint64)
    words.view(np.uint8)[:, : bits.shape[1]] = bits[:, :size]
    return words
