"""Where each attribute is held while objects are compared, and what it weighs.

An attribute gets a column of bits if many objects have it. The rest are listed, so that a long tail of items costs
memory and time only where an object has one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from binsim_db.analysis.marks import Integers, Marks, Units, Words
from binsim_db.bits.arrays import row_slices
from binsim_db.bits.batch import Batch, PackedBits, bytes_for
from binsim_db.bits.matrix import column_sums, ones_per_row
from binsim_db.bits.sparse import BitRows, SparseBits, as_packed, as_sparse
from binsim_db.bits.weights import Weights
from binsim_db.core.measures import Measure

FEWEST_COLUMNS = 2_048
OBJECTS_PER_LISTED = 512  # A query meets each object that lists one of its attributes, so those must be few.
LISTED, LEFT_OUT = -1, -2

_BITS_OF_BYTES = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0).astype(np.int64)


class Columns(NamedTuple):
    places: NDArray[np.int32]  # For each attribute of the collection: its column, LISTED or LEFT_OUT.
    in_order: bool  # Whether each attribute's column is its own position.
    counted: int  # The measure counts so many attributes.
    mask: Words  # This is one row, which marks the columns that the measure counts.
    symmetric: Words  # This one marks the symmetric columns, if the measure tells them apart.
    # Without weights, the tables are empty and every attribute weighs one unit of 1.
    weighted: bool
    unit: float
    counted_units: int
    other_units: int  # of a query's item that the collection lacks
    units: Units
    symmetric_units: Units  # This is for just the words that hold a symmetric column.


def choose_columns(objects: Batch, symmetric_mask: str, measure: Measure, weights: Weights | None) -> Columns:
    width = len(symmetric_mask)
    symmetric = np.frombuffer(symmetric_mask.encode(), np.uint8) == ord("1")
    counted = ~symmetric if measure.counted == "asymmetric" else np.ones(width, bool)
    attributes = _in_columns(objects, counted, symmetric)
    places = np.full(width, LISTED, np.int32)
    places[attributes] = np.arange(len(attributes))
    places[~counted] = LEFT_OUT

    def as_row(marked: NDArray[np.bool_]) -> Words:
        return _as_words(np.packbits(marked[attributes])[None], bytes_for(bytes_for(len(attributes))))

    symmetric_row = as_row(symmetric & ("t_symmetric" in measure.formula))
    of_bytes = of_symmetric_bytes = np.zeros((0, 256), np.int64)
    of_listed = np.zeros(0, np.int64)
    if weights is not None:
        of_listed = np.array(weights.units[:width], np.int64)
        of_bytes = np.pad(of_listed[attributes], (0, -len(attributes) % 64)).reshape(-1, 8) @ _BITS_OF_BYTES
        of_symmetric_bytes = of_bytes[np.repeat(symmetric_row[0] != 0, 8)]
    return Columns(
        places,
        in_order=len(attributes) == width,
        counted=int(counted.sum()),
        mask=as_row(counted),
        symmetric=symmetric_row,
        weighted=weights is not None,
        unit=1.0 if weights is None else float(weights.unit),
        counted_units=int(counted.sum() if weights is None else of_listed[counted].sum()),
        other_units=1 if weights is None else int(weights.other_units),
        units=Units(of_bytes, of_listed),
        symmetric_units=Units(of_symmetric_bytes, of_listed),
    )


def _in_columns(objects: Batch, counted: NDArray[np.bool_], symmetric: NDArray[np.bool_]) -> Integers:
    """The attributes that get a column. All do, where lists would not halve the width."""
    width = len(counted)
    if width <= 2 * FEWEST_COLUMNS:
        return np.arange(width)
    frequency = np.zeros(width, np.int64)
    for bits in (objects.present, objects.unknown):
        if isinstance(bits, SparseBits):
            frequency += np.bincount(bits.positions, minlength=width)[:width]
        elif bits is not None:
            sums = column_sums(bits, np.arange(len(objects)))[:width]
            frequency[: len(sums)] += sums
    frequency[~counted] = 0
    # Symmetric attributes need a column because their absence is counted too.
    chosen = (symmetric & counted) | (frequency * OBJECTS_PER_LISTED > len(objects))
    chosen[np.argsort(-frequency, kind="stable")[: min(FEWEST_COLUMNS, np.count_nonzero(frequency))]] = True
    return np.arange(width) if 2 * chosen.sum() >= width else np.flatnonzero(chosen)


def place(columns: Columns, bits: BitRows) -> tuple[Marks, Integers]:
    """The counted attributes of each row, and how many further ones it has that lie past the collection's width."""
    width, size = len(columns.places), columns.mask.shape[1]
    if isinstance(bits, SparseBits):
        further = bits.keeping(bits.positions >= width).counts().astype(np.int64)
    elif 8 * bits.shape[1] <= width:
        further = np.zeros(len(bits), np.int64)
    else:
        past = bits[:, width // 8 :]
        further = ones_per_row(past & np.packbits(np.arange(8 * past.shape[1]) >= width % 8)).astype(np.int64)
    if columns.in_order:
        words = _as_words(as_packed(bits, width), size)
        return Marks.of(words & columns.mask if columns.counted < width or further.any() else words), further

    words = np.zeros((len(bits), size), np.uint64)
    counts, listed = np.zeros(len(bits), np.int64), [np.zeros(0, np.int32)]
    for part in bits.parts() if isinstance(bits, SparseBits) else row_slices(len(bits), 8 * bits.shape[1]):
        ones = as_sparse(bits[part])
        places = np.where(ones.positions < width, columns.places.take(ones.positions, mode="clip"), LEFT_OUT)
        words[part] = _as_words(SparseBits(ones.starts, places).keeping(places >= 0).packed(64 * size), size)
        rare = ones.keeping(places == LISTED)
        counts[part] = rare.counts()
        listed.append(rare.positions)
    return Marks.of(words, SparseBits.of_counts(counts, np.concatenate(listed))), further


def _as_words(bits: PackedBits, size: int) -> Words:
    """The bits, cut or padded to so many words. They are not copied if they fit."""
    if bits.shape[1] == 8 * size and bits.size:
        # Numba would compile everything again for a read-only or unaligned array.
        return np.require(np.ascontiguousarray(bits).view(np.uint64), requirements=["ALIGNED", "WRITEABLE"])
    words = np.zeros((len(bits), size), np.uint64)
    words.view(np.uint8)[:, : bits.shape[1]] = bits[:, : 8 * size]
    return words
