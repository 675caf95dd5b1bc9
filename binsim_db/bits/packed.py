"""Rows of bits in their usual form, with eight to a byte."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# One row per object, as `numpy.packbits` gives them: attribute 0 is the highest bit of byte 0.
type PackedBits = NDArray[np.uint8]
type Indices = NDArray[np.integer[Any]]


def bytes_for(width: int) -> int:
    return (width + 7) // 8


def bit_of(positions: Indices) -> NDArray[np.uint8]:
    """Each position's bit within its byte."""
    return np.uint8(128) >> (positions.astype(np.uint8) & np.uint8(7))


def packed(rows: Indices, positions: Indices, count: int, width: int) -> PackedBits:
    """`count` bit strings with a one at each (row, position)."""
    size = bytes_for(width)
    bits = np.zeros(count * size, np.uint8)
    np.bitwise_or.at(bits, rows.astype(np.int64) * size + (positions >> 3), bit_of(positions))
    return bits.reshape(count, size)


def packed_row(positions: Indices | list[int], width: int) -> PackedBits:
    """A single row, which serves as a mask for any number of others."""
    return packed(np.zeros(len(positions), np.int64), np.asarray(positions, np.int64), 1, width)
