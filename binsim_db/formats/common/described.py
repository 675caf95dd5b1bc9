"""Rows of bits whose attributes an export has described, as the lists of items in which a state has its label."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from binsim_db.bits.arrays import row_slices, texts_of
from binsim_db.core.errors import InputError
from binsim_db.core.limits import MAX_LINE_CHARACTERS
from binsim_db.core.messages import option
from binsim_db.core.remembered import DescribedAttribute
from binsim_db.formats.table import BitBlock, ItemBlock

DESCRIPTION_NAME = "binsim"  # of the column, field or header line that holds a description


def as_items(blocks: Iterator[BitBlock], attributes: Sequence[DescribedAttribute]) -> Iterator[ItemBlock]:
    """A symmetric attribute is listed with its state, as in `gender=F`."""
    names = texts_of([attribute.name for attribute in attributes])
    terms = texts_of([attribute.term(state) for attribute in attributes for state in (0, 1)])
    is_symmetric = np.array([attribute.kind == "symmetric" for attribute in attributes], np.bool_)
    for block in blocks:
        for rows in row_slices(len(block.locations), 4 * len(attributes)):
            present, unknown = unpacked(block, rows, len(attributes))
            listed = present | (is_symmetric & ~unknown)
            present_lists = lists_of(listed, terms.take(2 * np.nonzero(listed)[1] + present[listed]))
            unknown_lists = lists_of(unknown, names.take(np.nonzero(unknown)[1]))
            keys, metadata = (None if column is None else column[rows] for column in (block.keys, block.metadata))
            yield ItemBlock(block.locations.take(rows), keys, present_lists, unknown_lists, metadata, block.fields)


def unpacked(block: BitBlock, rows: slice, width: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """What is present, and what is unknown."""
    present = np.unpackbits(block.present[rows], axis=1, count=width).view(np.bool_)
    if block.unknown is None:
        return present, np.zeros_like(present)
    return present, np.unpackbits(block.unknown[rows], axis=1, count=width).view(np.bool_)


def lists_of(chosen: NDArray[np.bool_], values: pa.Array) -> pa.Array:
    """A list for each row, from one value for each chosen cell."""
    return pa.LargeListArray.from_arrays(np.append(0, np.cumsum(chosen.sum(axis=1))), values)


def cannot_hold(format: str, what: str) -> InputError:
    return InputError(f"{format} cannot hold {what}. Export with {option('format', 'parquet')}.")


def check_line(length: int, format: str) -> None:
    """What is written must be short enough to be read again."""
    if length > MAX_LINE_CHARACTERS:
        raise cannot_hold(format, f"a line of more than {MAX_LINE_CHARACTERS:,} characters")
