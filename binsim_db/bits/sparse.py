"""Rows of bits as lists of their ones, for a long tail of items, and what can be done to rows in either form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from binsim_db.bits.packed import Indices, PackedBits, bit_of, bytes_for, packed, packed_row
from binsim_db.core.buckets import BITS_PER_LISTED, HEAD_BITS

ONES_AT_ONCE = 1 << 20  # Work on lists needs several times their size, so it is done in parts.


@dataclass(frozen=True, eq=False)
class SparseBits:
    """Row i has its ones at `positions[starts[i] : starts[i + 1]]`, which ascend. It has no width.

    It takes `&`, `|` and `^` with either form, on either side. `&` gives lists, and the others give packed rows if
    one side is packed. For `&`, a single packed row stands for all the rows.
    """

    starts: NDArray[np.int64]  # from 0 to len(positions)
    positions: NDArray[np.int32]

    __array_ufunc__ = None  # NumPy then leaves `packed & sparse` to this class.

    @classmethod
    def zeros(cls, count: int) -> Self:
        return cls(np.zeros(count + 1, np.int64), np.zeros(0, np.int32))

    @classmethod
    def of_counts(cls, counts: Indices, positions: Indices) -> Self:
        """The positions are in order already."""
        return cls(np.append(0, np.cumsum(counts, dtype=np.int64)), positions.astype(np.int32, copy=False))

    @classmethod
    def repeating(cls, positions: Indices, count: int) -> Self:
        """So many rows that all have the same ones."""
        return cls.of_counts(np.full(count, len(positions)), np.tile(positions, count))

    @classmethod
    def of_cells(cls, rows: Indices, positions: Indices, count: int) -> Self:
        """The cells may come in any order, and more than once."""
        numbers = np.sort(rows.astype(np.int64) << 32 | positions)
        return cls._of_numbers(numbers[np.diff(numbers, prepend=-1) != 0], count)

    @classmethod
    def of_packed(cls, bits: PackedBits) -> Self:
        rows, columns = np.nonzero(bits)
        filled, places = np.nonzero(np.unpackbits(bits[rows, columns][:, None], axis=1))
        return cls.of_counts(np.bincount(rows[filled], minlength=len(bits)), 8 * columns[filled] + places)

    @classmethod
    def joining(cls, parts: Sequence[SparseBits]) -> Self:
        counts = np.concatenate([part.counts() for part in parts])
        return cls.of_counts(counts, np.concatenate([part.positions for part in parts]))

    @classmethod
    def _of_numbers(cls, numbers: NDArray[np.int64], count: int) -> Self:
        return cls.of_counts(np.bincount(numbers >> 32, minlength=count), numbers.astype(np.int32))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: Indices | NDArray[np.bool_] | slice) -> SparseBits:
        if isinstance(rows, slice) and rows.step in (None, 1):
            first, end, _ = rows.indices(len(self))
            starts = self.starts[first : max(first, end) + 1]
            return SparseBits(starts - starts[0], self.positions[starts[0] : starts[-1]])
        firsts = self.starts[:-1][rows]
        counts = self.starts[1:][rows] - firsts
        taken = SparseBits.of_counts(counts, np.empty(counts.sum(), np.int32))
        for part in taken.parts():
            first, end = taken.starts[part.start], taken.starts[part.stop]
            sources = np.repeat(firsts[part] - taken.starts[part], counts[part]) + np.arange(first, end)
            taken.positions[first:end] = self.positions[sources]
        return taken

    @property
    def nbytes(self) -> int:
        return self.starts.nbytes + self.positions.nbytes

    def counts(self) -> NDArray[np.int32]:
        """The number of ones in each row."""
        return np.diff(self.starts).astype(np.int32)

    def any(self, axis: Literal[1] | None = None) -> NDArray[np.bool_]:
        return np.asarray(len(self.positions) > 0) if axis is None else self.starts[1:] > self.starts[:-1]

    def cells(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """The row and the position of each one, in order."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts)), self.positions

    def parts(self, ones: int | None = None) -> Iterator[slice]:
        """Runs of rows that have about so many ones each, or are one row."""
        step = ones or ONES_AT_ONCE
        cuts = np.unique([0, *np.searchsorted(self.starts, np.arange(step, len(self.positions), step)), len(self)])
        return map(slice, cuts[:-1].tolist(), cuts[1:].tolist(), strict=True)

    def keeping(self, kept: NDArray[np.bool_]) -> SparseBits:
        """`kept` has a value for each one."""
        indices = np.flatnonzero(kept)
        return SparseBits(np.searchsorted(indices, self.starts), self.positions[indices])

    def packed(self, width: int) -> PackedBits:
        """Ones from `width` on are left out."""
        bits = np.empty((len(self), bytes_for(width)), np.uint8)
        for part in self.parts():
            rows, positions = self[part].cells()
            kept = positions < width
            bits[part] = packed(rows[kept], positions[kept], part.stop - part.start, width)
        return bits

    def columns(self, chosen: Indices) -> PackedBits:
        """Packed rows in which bit i is that of position `chosen[i]`. No position may be chosen twice."""
        places = np.full(max(self.positions.max(initial=0), chosen.max(initial=0)) + 1, len(chosen), np.int32)
        places[chosen] = np.arange(len(chosen))
        return SparseBits(self.starts, places[self.positions]).packed(len(chosen))

    def transposed(self) -> tuple[Indices, SparseBits]:
        """The positions that are in use, and for each the rows that have it."""
        rows, positions = self.cells()
        counts = np.bincount(positions)
        numbers = positions.astype(np.int64)
        numbers <<= 32
        numbers |= rows
        numbers.sort()
        return np.flatnonzero(counts), SparseBits.of_counts(counts[counts > 0], numbers)

    def __and__(self, other: BitRows) -> SparseBits:
        if isinstance(other, SparseBits):
            numbers = self._merged(other)
            return self._of_numbers(numbers[np.diff(numbers, prepend=-1) == 0], len(self))
        within = self.keeping(self.positions < 8 * other.shape[1])
        rows, positions = within.cells()
        return within.keeping(other[0 if len(other) == 1 else rows, positions >> 3] & bit_of(positions) != 0)

    def __or__(self, other: BitRows) -> BitRows:
        if not isinstance(other, SparseBits):
            return self.packed(8 * other.shape[1]) | other
        if not other.any() or not self.any():
            return self if self.any() else other
        numbers = self._merged(other)
        return self._of_numbers(numbers[np.diff(numbers, prepend=-1) != 0], len(self))

    def __xor__(self, other: BitRows) -> BitRows:
        if not isinstance(other, SparseBits):
            return self.packed(8 * other.shape[1]) ^ other
        numbers = self._merged(other)
        differs = np.diff(numbers, prepend=-1, append=-1) != 0
        return self._of_numbers(numbers[differs[:-1] & differs[1:]], len(self))

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def _merged(self, other: SparseBits) -> NDArray[np.int64]:
        """A number for each cell of both, in order. A stable sort only has to merge the two runs."""
        numbers = [rows.astype(np.int64) << 32 | positions for rows, positions in (self.cells(), other.cells())]
        return np.sort(np.concatenate(numbers), kind="stable")


type BitRows = PackedBits | SparseBits


def is_thin(ones: float, count: int, width: int) -> bool:
    """Whether so many rows, with so many ones in all, are cheaper as lists."""
    return width > HEAD_BITS and ones * BITS_PER_LISTED < count * width


def cheaper(bits: BitRows, width: int) -> BitRows:
    """The rows in the form that suits them."""
    if width > HEAD_BITS and is_thin(ones_in_all(bits), len(bits), width):
        return as_sparse(bits)
    return as_packed(bits, width)


def most_bytes(ones: Indices, width: int) -> NDArray[np.int64]:
    """For rows with so many ones each, the most that each adds to a batch or a table, in the form that suits it."""
    return np.minimum(bytes_for(width), (HEAD_BITS + BITS_PER_LISTED * ones.astype(np.int64)) // 8)


def with_ones_at(rows: Indices, positions: Indices, count: int, width: int) -> BitRows:
    """So many rows with a one at each (row, position), in the form that suits them."""
    if is_thin(len(rows), count, width):
        return SparseBits.of_cells(rows, positions, count)
    return packed(rows, positions, count, width)


def repeated(positions: Indices, count: int, width: int) -> BitRows:
    """So many rows that all have these ones, which ascend, in the form that suits them."""
    if is_thin(len(positions), 1, width):
        return SparseBits.repeating(positions, count)
    return np.repeat(packed_row(positions, width), count, axis=0)


def as_sparse(bits: BitRows) -> SparseBits:
    return bits if isinstance(bits, SparseBits) else SparseBits.of_packed(bits)


def as_packed(bits: BitRows, width: int) -> PackedBits:
    """Packed rows that are too narrow are padded."""
    if isinstance(bits, SparseBits):
        return bits.packed(width)
    return bits if bits.shape[1] >= bytes_for(width) else np.pad(bits, ((0, 0), (0, bytes_for(width) - bits.shape[1])))


def ones_in_all(bits: BitRows) -> int:
    if isinstance(bits, SparseBits):
        return len(bits.positions)
    words, rest = np.split(bits.ravel(), [bits.size // 8 * 8])
    return int(np.bitwise_count(words.view(np.uint64)).sum() + np.bitwise_count(rest).sum())


def zeros_like(bits: BitRows) -> BitRows:
    return SparseBits.zeros(len(bits)) if isinstance(bits, SparseBits) else np.zeros_like(bits)


def without(bits: BitRows, others: BitRows) -> BitRows:
    """`bits & ~others`, which lists cannot spell so."""
    return bits ^ (bits & others)


def stacked(parts: Sequence[BitRows], width: int) -> BitRows:
    """All the rows, in the form that suits them together."""
    count = sum(map(len, parts))
    if width > HEAD_BITS and is_thin(sum(map(ones_in_all, parts)), count, width):
        return SparseBits.joining([as_sparse(part) for part in parts])
    whole, end = np.zeros((count, bytes_for(width)), np.uint8), 0
    for part in parts:
        end += len(part)
        if not isinstance(part, SparseBits):
            whole[end - len(part) : end, : part.shape[1]] = part
        elif part.any():
            whole[end - len(part) : end] = part.packed(width)
    return whole
