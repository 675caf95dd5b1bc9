"""Between rows of bits and the four columns that hold an object's: bits, unknown, later_ones and later_unknown.

SQL's writers choose between bits and lists by the same rule, in sql/core/lists.sql. Readers take either.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from psycopg.postgres import types

from binsim_db.bits.batch import Batch
from binsim_db.bits.matrix import ones_per_row
from binsim_db.bits.packed import Indices, bit_of, bytes_for
from binsim_db.bits.sparse import BitRows, SparseBits, as_packed, as_sparse, is_thin, ones_in_all
from binsim_db.core.buckets import BITS_PER_LISTED, HEAD_BITS
from binsim_db.store import binary_copy
from binsim_db.store.binary_copy import NULL_FIELD

OIDS = [types["varbit"].oid] * 2 + [types["int4"].array_oid] * 2  # of the four columns


class BitFields(NamedTuple):
    """Each has a field of COPY for each object, or one for them all."""

    bits: pa.Array
    unknown: pa.Array | pa.Scalar = NULL_FIELD
    later_ones: pa.Array | pa.Scalar = NULL_FIELD
    later_unknown: pa.Array | pa.Scalar = NULL_FIELD


def fields_of(batch: Batch, least_width: int) -> BitFields:
    """An object that has many ones is given at least `least_width` bits, so that a search need not pad it."""
    width = max(1, batch.width, least_width)
    if width <= HEAD_BITS:
        return _as_bits(batch, least_width)
    possible = batch.possible
    later = (
        possible.keeping(possible.positions >= HEAD_BITS)
        if isinstance(possible, SparseBits)
        else possible[:, HEAD_BITS // 8 :]
    )
    has_few = ones_per_row(later) * BITS_PER_LISTED < width - HEAD_BITS
    if has_few.all() or not has_few.any():
        return _as_lists(batch, width) if has_few.all() else _as_bits(batch, least_width)
    few, many = np.flatnonzero(has_few), np.flatnonzero(~has_few)
    order = np.argsort(np.concatenate([few, many]))

    def united(of_few: pa.Array, of_many: pa.Array) -> pa.Array:
        parts = ((of_few, len(few)), (of_many, len(many)))
        return pa.concat_arrays([pa.repeat(f, n) if isinstance(f, pa.Scalar) else f for f, n in parts]).take(order)

    return BitFields(
        *map(united, _as_lists(batch.take(few), width), _as_bits(batch.take(many), least_width), strict=True)
    )


def _as_bits(batch: Batch, least_width: int) -> BitFields:
    width = max(1, batch.width, least_width)
    possible = as_packed(batch.possible, width)
    if batch.unknown is not None:
        unknown = binary_copy.bit_fields(as_packed(batch.unknown, width), width)
        return BitFields(binary_copy.bit_fields(possible, width), _where(batch.unknown.any(axis=1), unknown))
    may_end_early = batch.width > least_width
    return BitFields((binary_copy.shortened_bit_fields if may_end_early else binary_copy.bit_fields)(possible, width))


def _as_lists(batch: Batch, width: int) -> BitFields:
    """An object whose later ones lie close behind its head still keeps them as bits."""
    possible = as_sparse(batch.possible)
    later = possible.keeping(possible.positions >= HEAD_BITS)
    is_listed = later.counts().astype(np.int64) * BITS_PER_LISTED < _ends(later) - HEAD_BITS
    first_listed = np.where(is_listed, HEAD_BITS, width).astype(np.int32)

    def parts(bits: SparseBits) -> tuple[SparseBits, pa.Array]:
        in_head = bits.positions < np.repeat(first_listed, bits.counts())
        listed = bits.keeping(~in_head)
        return bits.keeping(in_head), _where(
            listed.any(axis=1), binary_copy.array_fields(listed.starts, listed.positions)
        )

    head, later_ones = parts(possible)
    sizes = np.maximum(1, (_ends(head) + 7) // 8)
    starts = np.append(0, np.cumsum(sizes, dtype=np.int64))

    def strings(bits: SparseBits) -> pa.Array:
        (rows, positions), data = bits.cells(), np.zeros(starts[-1], np.uint8)
        np.bitwise_or.at(data, starts[rows] + (positions >> 3), bit_of(positions))
        return binary_copy.uneven_bit_fields(binary_copy.cut(data, starts), width)

    if batch.unknown is None:
        return BitFields(strings(head), later_ones=later_ones)
    unknown, later_unknown = parts(as_sparse(batch.unknown))
    return BitFields(strings(head), _where(batch.unknown.any(axis=1), strings(unknown)), later_ones, later_unknown)


def _ends(bits: SparseBits) -> Indices:
    """The position after each row's last one, or 0."""
    return np.where(bits.any(axis=1), np.append(0, bits.positions)[bits.starts[1:]] + 1, 0)


def _where(condition: ArrayLike, fields: pa.Array) -> pa.Array:
    return pc.if_else(condition, fields, NULL_FIELD)


def selected(width: int) -> str:
    """The SQL for the four columns, as `rows_of` takes them: what is present, and then what is unknown."""
    if width <= HEAD_BITS:
        return f"""varbit_send(binsim._known_bits(bits, unknown, {width})), NULL::bytea,
            varbit_send(binsim._fit(unknown, {width})), NULL::bytea"""
    return f"""varbit_send(substring(coalesce(bits # unknown, bits) FOR {width})), array_send(later_ones),
        varbit_send(substring(unknown FOR {width})), array_send(later_unknown)"""


def rows_of(columns: Sequence[Sequence[bytes | None]], width: int) -> tuple[BitRows, BitRows | None]:
    """What is present and what is unknown, each in the form that suits it."""
    known, later_ones, unknown, later_unknown = columns
    later = _lists(later_ones, width)
    if not any(unknown):
        return _joined(known, later, width), None
    doubted = _lists(later_unknown, width)
    return _joined(known, as_sparse(later ^ doubted), width), _joined(unknown, doubted, width)


def _lists(arrays: Sequence[bytes | None], width: int) -> SparseBits:
    """An array is sent as five numbers about it, and then the size and the value of each element."""
    if not any(arrays):
        return SparseBits.zeros(len(arrays))
    data, sizes = _end_to_end(arrays, 20)
    lists = SparseBits.of_counts(sizes // 8, data.view(">i4")[1::2])
    return lists.keeping(lists.positions < width)


def _joined(strings: Sequence[bytes | None], later: SparseBits, width: int) -> BitRows:
    """A bit string is sent as four bytes of length, and then its own."""
    size = bytes_for(width)
    if width > HEAD_BITS:
        data, sizes = _end_to_end(strings, 4)
        if is_thin(ones_in_all(data[None]) + len(later.positions), len(strings), width):
            starts = np.append(0, np.cumsum(sizes))
            filled = np.flatnonzero(data)
            nth, places = np.nonzero(np.unpackbits(data[filled, None], axis=1))
            rows = np.searchsorted(starts, filled, "right") - 1
            positions = (8 * (filled - starts[rows]))[nth] + places
            return SparseBits.of_counts(np.bincount(rows[nth], minlength=len(strings)), positions) | later
    padded = b"".join([(string or b"").ljust(size + 4, b"\0") for string in strings])
    bits = np.frombuffer(padded, np.uint8).reshape(-1, size + 4)[:, 4:].copy()
    return bits | later if later.any() else bits


def _end_to_end(values: Sequence[bytes | None], skipped: int) -> tuple[np.ndarray, Indices]:
    """The values without their first bytes, and the size of each."""
    kept = [value[skipped:] if value else b"" for value in values]
    return np.frombuffer(b"".join(kept), np.uint8), np.fromiter(map(len, kept), np.int64, len(kept))
