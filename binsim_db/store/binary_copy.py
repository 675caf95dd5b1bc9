"""Rows in the binary form of COPY, made a column at a time, and other literals for bulk writes."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from psycopg.adapt import Dumper
from psycopg.postgres import types
from psycopg.pq import Format

from binsim_db.bits.batch import Indices, PackedBits, bytes_for
from binsim_db.postgres.session import Connection

COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
COPY_TRAILER = b"\xff\xff"
NULL_FIELD = pa.scalar(b"\xff\xff\xff\xff", pa.large_binary())


def array_text(numbers: Indices) -> str:
    """A PostgreSQL array literal."""
    return "{" + str(numbers.tolist())[1:-1] + "}"


def copy_into(conn: Connection, table: str, columns: str, buffers: Iterable[pa.Buffer]) -> None:
    if conn.execute("SELECT row_security_active(%s)", [table]).fetchone() != (True,):
        _copy(conn, f"{table} ({columns})", buffers)
        return
    # PostgreSQL refuses COPY under row-level security, so the rows go by way of a table that has none.
    conn.execute(f"CREATE TEMPORARY TABLE binsim_inlet AS SELECT {columns} FROM {table} WITH NO DATA")
    _copy(conn, "pg_temp.binsim_inlet", buffers)
    conn.execute(f"INSERT INTO {table} ({columns}) TABLE pg_temp.binsim_inlet")
    conn.execute("DROP TABLE pg_temp.binsim_inlet")


def _copy(conn: Connection, target: str, buffers: Iterable[pa.Buffer]) -> None:
    with conn.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN (FORMAT binary)") as copy:
        copy.write(COPY_HEADER)
        for buffer in buffers:
            copy.write(memoryview(buffer).cast("B"))
        copy.write(COPY_TRAILER)


def copy_rows(*fields: pa.Array | pa.Scalar) -> pa.Buffer:
    """The rows' bytes, end to end."""
    rows = _joined(*fields)
    return rows.buffers()[2][: rows.total_values_length]


def cut(data: NDArray[Any], offsets: Indices) -> pa.Array:
    """The bytes of a contiguous array, from each offset to the next."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int64, copy=False)), pa.py_buffer(data.view(np.uint8))]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def fixed_fields(rows: NDArray[Any]) -> pa.Array:
    """The bytes of each row of a contiguous array."""
    return cut(rows, np.arange(len(rows) + 1) * (rows.nbytes // len(rows)))


def bigint_fields(numbers: Indices) -> pa.Array:
    fields = np.empty(len(numbers), ">i4,>i8")
    fields["f0"], fields["f1"] = 8, numbers
    return fixed_fields(fields)


def array_fields(starts: Indices, values: Indices) -> pa.Array:
    """An `integer[]` of the values from each start to the next."""
    counts = np.diff(starts)
    heads = np.tile(np.array([0, 1, 0, types["int4"].oid, 0, 1], ">i4"), (len(counts), 1))
    heads[:, 0], heads[:, 4] = 20 + 8 * counts, counts  # Between them: one dimension, no NULLs, and the type.
    elements = np.full((len(values), 2), 4, ">i4")
    elements[:, 1] = values
    return _joined(fixed_fields(heads), cut(elements, 8 * starts))


def bit_fields(bits: PackedBits, width: int) -> pa.Array:
    size = bytes_for(width)
    fields = np.zeros((len(bits), 8 + size), np.uint8)
    fields[:, :8] = np.frombuffer(struct.pack(">ii", 4 + size, width), np.uint8)
    fields[:, 8 : 8 + bits.shape[1]] = bits
    return fixed_fields(fields)


def shortened_bit_fields(bits: PackedBits, width: int) -> pa.Array:
    """Each ends with its last byte that holds a one, or else its first."""
    kept = pc.ascii_rtrim(fixed_fields(bits).view(pa.large_string()), "\0").view(pa.large_binary())
    kept = pc.if_else(pc.equal(pc.binary_length(kept), 0), pa.scalar(b"\0", pa.large_binary()), kept)
    return uneven_bit_fields(kept, width)


def uneven_bit_fields(strings: pa.Array, width: int) -> pa.Array:
    """Each has all the bits of its bytes, but no more than `width`."""
    sizes = pc.binary_length(strings).to_numpy()
    return _joined(fixed_fields(np.column_stack([4 + sizes, np.minimum(8 * sizes, width)]).astype(">i4")), strings)


def text_fields(texts: pa.Array, version: bytes = b"") -> pa.Array:
    lengths = pc.binary_length(texts).fill_null(0).to_numpy() + len(version)
    prefix = pa.scalar(version, pa.large_binary())
    return _joined(fixed_fields(lengths.astype(">i4")), prefix, texts.cast(pa.large_binary())).fill_null(NULL_FIELD)


class Encoded(NamedTuple):
    """A parameter that is in PostgreSQL's binary form already. The statement must cast it to its type."""

    data: bytes


class EncodedDumper(Dumper):
    format = Format.BINARY

    def dump(self, obj: Encoded) -> bytes:
        return obj.data


def array_of_records(oid: int, field_oids: Sequence[int], fields: Sequence[pa.Array | pa.Scalar]) -> Encoded:
    """An array of a composite type. A record has its number of fields, and then each one's type before it."""

    def number(value: int) -> pa.Scalar:
        return pa.scalar(struct.pack(">I", value), pa.large_binary())

    typed = (piece for pair in zip(map(number, field_oids), fields, strict=True) for piece in pair)
    records = _joined(number(len(fields)), *typed)
    return Encoded(struct.pack(">5I", 1, 0, oid, len(records), 1) + copy_rows(text_fields(records)).to_pybytes())


def _joined(*fields: pa.Array | pa.Scalar) -> pa.Array:
    return pc.binary_join_element_wise(*fields, pa.scalar(b"", pa.large_binary()))
