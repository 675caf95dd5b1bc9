"""Operations on rows of packed bits that never unpack more than a small part."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from binsim_db.bits.arrays import row_slices
from binsim_db.bits.batch import Indices, PackedBits
from binsim_db.bits.sparse import ONES_AT_ONCE, BitRows, SparseBits

BYTES_AT_ONCE = 1 << 19  # This much stays in the processor's cache.

# These swaps mirror an 8x8 block of bits about its anti-diagonal. In `packbits` order, that transposes it.
_BLOCK_SWAPS = ((9, 0x0055005500550055), (18, 0x0000333300003333), (36, 0x000000000F0F0F0F))


def parts(count: int, bytes_each: int) -> Iterator[slice]:
    return row_slices(count, bytes_each, BYTES_AT_ONCE)


def as_words(bits: PackedBits) -> NDArray[np.uint64]:
    if bits.shape[1] % 8:
        bits = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8)))
    return np.ascontiguousarray(bits).view(np.uint64)


def ones_per_row(bits: BitRows) -> NDArray[np.int32]:
    if isinstance(bits, SparseBits):
        return bits.counts()
    ones = np.zeros(len(bits), np.int32)
    for part in parts(*bits.shape) if bits.size else ():
        ones[part] = np.bitwise_count(as_words(bits[part])).sum(axis=1, dtype=np.int32)
    return ones


def listed_signatures(bits: SparseBits, members: Indices) -> SparseBits:
    """As `signatures`, for lists."""
    unions, size = [], members.shape[1]
    for part in row_slices(len(members), size * (1 + len(bits.positions) // len(bits)), ONES_AT_ONCE):
        rows, positions = bits[members[part].ravel()].cells()
        unions.append(SparseBits.of_cells(rows // size, positions, part.stop - part.start))
    return SparseBits.joining(unions)


def signatures(bits: PackedBits, members: Indices) -> PackedBits:
    """The OR of the rows that each row of `members` names."""
    union = bits.take(members[:, 0], axis=0)
    for part in parts(len(members), bits.shape[1]):
        for column in members[part, 1:].T:
            union[part] |= bits.take(column, axis=0)
    return union


def transposed(bits: PackedBits) -> PackedBits:
    """The matrix with its rows and columns of bits swapped."""
    rows, size = bits.shape
    columns = np.zeros((size, rows + -rows % 8), np.uint8)
    for part in parts(rows, size * 16):
        columns[:, :rows][:, part] = bits[part].T
    blocks = columns.view("<u8")
    for shift, mask in _BLOCK_SWAPS:
        swap = (blocks ^ (blocks >> np.uint64(shift))) & np.uint64(mask)
        blocks ^= swap ^ (swap << np.uint64(shift))
    return columns.reshape(size, -1, 8).transpose(0, 2, 1).reshape(size * 8, -1)


def column_sums(bits: BitRows, rows: Indices) -> NDArray[np.int64]:
    """For each bit, how many of these rows have it. For lists it ends with the last bit that one of them has."""
    if isinstance(bits, SparseBits):
        return np.bincount(bits[rows].positions)
    sums = np.zeros((bits.shape[1] + -bits.shape[1] % 8, 8), np.int64)
    lowest_bits = np.uint64(0x0101010101010101)
    for part in parts(len(rows), bits.shape[1]):
        words = as_words(bits.take(rows[part], axis=0))
        starts = np.arange(0, len(words), 255)  # Each byte of a word serves as a counter, which holds up to 255.
        for bit in range(8):
            counters = np.add.reduceat((words >> np.uint64(7 - bit)) & lowest_bits, starts)
            sums[:, bit] += counters.view(np.uint8).sum(axis=0, dtype=np.int64)
    return sums.ravel()[: bits.shape[1] * 8]
