"""Objects in the form that is counted: 64-bit words that hold only the attributes a measure counts."""

from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from binsim_db.bits.batch import Batch, PackedBits, bytes_for
from binsim_db.core.measures import Measure

Words: TypeAlias = NDArray[np.uint64]
Integers: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]

WORDS_AT_ONCE = 1 << 21


class Operands(NamedTuple):
    """One row per object. A matrix that would hold only zeros has no columns."""

    present: Words
    unknown: Words
    symmetric_absent: Words
    ones: Integers
    unknowns: Integers
    symmetric_zeros: Integers
    counted: Integers  # how many attributes a comparison with this query spans
    rank: Integers  # the key's place in bytewise order

    def take(self, rows: Integers) -> "Operands":
        """The given rows, with their ranks closed up."""
        taken = Operands._make(part[rows] for part in self)
        return taken._replace(rank=inverse(np.argsort(taken.rank)))


def prepare(batch: Batch, symmetric_mask: str, measure: Measure) -> Operands:
    """A batch wider than the mask holds queries whose further attributes are items that no object has."""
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

    foreign = np.zeros(len(batch), np.int64)
    if batch.width > width:
        foreign = count_ones(_masked(batch.present, batch.width, np.arange(batch.width) >= width))

    return Operands(
        present,
        unknown,
        symmetric_absent,
        ones=count_ones(present) + foreign,
        unknowns=count_ones(unknown),
        symmetric_zeros=count_ones(symmetric_absent),
        counted=int(counted.sum()) + foreign,
        rank=inverse(pc.sort_indices(batch.keys).to_numpy().astype(np.int64)),
    )


def count_ones(words: Words) -> Integers:
    ones = np.zeros(len(words), np.int64)
    step = max(1, WORDS_AT_ONCE // max(1, words.shape[1]))
    for start in range(0, len(words), step):
        ones[start : start + step] = np.bitwise_count(words[start : start + step]).sum(axis=1)
    return ones


def inverse(permutation: Integers) -> Integers:
    places = np.empty(len(permutation), np.int64)
    places[permutation] = np.arange(len(permutation))
    return places


def _masked(bits: PackedBits, width: int, wanted: NDArray[np.bool_]) -> Words:
    words = _as_words(bits, len(wanted))
    if width <= len(wanted) and wanted.all():
        return words
    return words & _as_words(np.packbits(wanted)[None], len(wanted))


def _as_words(bits: PackedBits, width: int) -> Words:
    """Cut or padded to whole words. Not copied if it already fits."""
    size = 8 * bytes_for(bytes_for(width))
    if bits.shape[1] == size and bits.size:
        # Numba would compile everything again for a read-only or unaligned array.
        return np.require(np.ascontiguousarray(bits).view(np.uint64), requirements=["ALIGNED", "WRITEABLE"])
    words = np.zeros((len(bits), size // 8), np.uint64)
    words.view(np.uint8)[:, : bits.shape[1]] = bits[:, :size]
    return words
