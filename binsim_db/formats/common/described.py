"""Rows of bits whose attributes an export has described, as the lists of items in which a state has its label."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from binsim_db.bits.arrays import sized_slices, texts_of
from binsim_db.bits.matrix import ones_per_row
from binsim_db.bits.sparse import SparseBits, as_packed, as_sparse, without
from binsim_db.core.errors import InputError
from binsim_db.core.limits import MAX_LINE_CHARACTERS
from binsim_db.core.messages import option
from binsim_db.core.remembered import DescribedAttribute
from binsim_db.formats.table import BitBlock, ItemBlock

DESCRIPTION_NAME = "binsim"  # of the column, field or header line that holds a description
BYTES_PER_TERM = 32  # what a term in a list is reckoned to take


def as_items(blocks: Iterator[BitBlock], attributes: Sequence[DescribedAttribute]) -> Iterator[ItemBlock]:
    """A symmetric attribute is listed with its state, as in `gender=F`."""
    names = texts_of([attribute.name for attribute in attributes])
    terms = texts_of([attribute.term(state) for attribute in attributes for state in (0, 1)])
    symmetric = np.flatnonzero([attribute.kind == "symmetric" for attribute in attributes])
    for block in blocks:
        counts = ones_per_row(block.present) + len(symmetric)
        if block.unknown is not None:
            counts += ones_per_row(block.unknown)
        for rows in sized_slices(BYTES_PER_TERM * counts.astype(np.int64)):
            present = as_sparse(block.present[rows])
            unknown = SparseBits.zeros(len(present)) if block.unknown is None else as_sparse(block.unknown[rows])
            states = SparseBits(present.starts, 2 * present.positions + 1)  # as the terms are numbered
            if len(symmetric):
                absent = as_sparse(without(SparseBits.repeating(symmetric, len(present)), present | unknown))
                states = as_sparse(states | SparseBits(absent.starts, 2 * absent.positions))
            keys, metadata = (None if column is None else column[rows] for column in (block.keys, block.metadata))
            lists = lists_of(states, terms.take(states.positions)), lists_of(unknown, names.take(unknown.positions))
            yield ItemBlock(block.locations.take(rows), keys, *lists, metadata, block.fields)


def unpacked(block: BitBlock, rows: slice, width: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """What is present, and what is unknown."""
    present = np.unpackbits(as_packed(block.present[rows], width), axis=1, count=width).view(np.bool_)
    if block.unknown is None:
        return present, np.zeros_like(present)
    return present, np.unpackbits(as_packed(block.unknown[rows], width), axis=1, count=width).view(np.bool_)


def lists_of(cells: SparseBits, values: pa.Array) -> pa.Array:
    """A list for each row, from one value for each cell."""
    return pa.LargeListArray.from_arrays(cells.starts, values)


def cannot_hold(format: str, what: str) -> InputError:
    return InputError(f"{format} cannot hold {what}. Export with {option('format', 'parquet')}.")


def check_line(length: int, format: str) -> None:
    """What is written must be short enough to be read again."""
    if length > MAX_LINE_CHARACTERS:
        raise cannot_hold(format, f"a line of more than {MAX_LINE_CHARACTERS:,} characters")
