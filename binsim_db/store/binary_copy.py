"""Rows in the binary form of COPY, made a column at a time, and other literals for bulk writes."""

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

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


def fixed_fields(rows: NDArray[Any]) -> pa.Array:
    """The bytes of each row of a contiguous array."""
    offsets = np.arange(len(rows) + 1, dtype=np.int64) * (rows.nbytes // len(rows))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(rows.view(np.uint8))]
    return pa.Array.from_buffers(pa.large_binary(), len(rows), buffers)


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
    sizes = pc.binary_length(kept).to_numpy()
    return _joined(fixed_fields(np.column_stack([4 + sizes, np.minimum(8 * sizes, width)]).astype(">i4")), kept)


def text_fields(texts: pa.Array, version: bytes = b"") -> pa.Array:
    lengths = pc.binary_length(texts).fill_null(0).to_numpy() + len(version)
    prefix = pa.scalar(version, pa.large_binary())
    return _joined(fixed_fields(lengths.astype(">i4")), prefix, texts.cast(pa.large_binary())).fill_null(NULL_FIELD)


def _joined(*fields: pa.Array | pa.Scalar) -> pa.Array:
    return pc.binary_join_element_wise(*fields, pa.scalar(b"", pa.large_binary()))
