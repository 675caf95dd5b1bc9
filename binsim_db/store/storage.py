"""Reading and writing objects in bulk."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from binsim_db.bits.batch import Batch, Indices, PackedBits, bytes_for, concatenate
from binsim_db.bits.matrix import ones_per_row
from binsim_db.bits.sparse import BitRows, as_packed
from binsim_db.core.search_options import SearchOptions
from binsim_db.postgres.session import Connection
from binsim_db.store import catalog, search
from binsim_db.store.binary_copy import (
    NULL_FIELD,
    bit_fields,
    copy_into,
    copy_rows,
    fixed_fields,
    shortened_bit_fields,
    text_fields,
)
from binsim_db.store.catalog import StoredCollection, one_row
from binsim_db.store.holes import with_holes, without_holes

BYTES_AT_ONCE = 8 << 20
_COLUMNS = "bucket, ordinal, collection_id, ones, bits, metadata, unknown, key"

_cursor_numbers = count()


def is_empty(conn: Connection, collection_id: int) -> bool:
    query = "SELECT key FROM binsim._object WHERE collection_id = %s ORDER BY key LIMIT 1"
    return not conn.execute(query, [collection_id]).fetchone()


def highest_number_if_taken(conn: Connection, collection_id: int, keys: Sequence[str]) -> int | None:
    """If any of the keys is in use, the highest key that is a number."""
    highest: int | None = one_row(
        conn,
        """SELECT CASE WHEN EXISTS (SELECT FROM binsim._object WHERE collection_id = %s AND key = ANY (%b))
        THEN (SELECT max(key::bigint) FROM binsim._object WHERE collection_id = %s AND key ~ '^[0-9]{1,18}$') END""",
        [collection_id, list(keys), collection_id],
    )[0]
    return highest


def read_objects(
    conn: Connection, collection: StoredCollection, *, keys: Sequence[str] | None = None, lock: bool = False
) -> Iterator[Batch]:
    """In order of arrival."""
    condition = "true" if keys is None else "key = ANY (%(keys)b)"
    params = {"keys": None if keys is None else list(keys)}
    ending = "ORDER BY ordinal FOR NO KEY UPDATE" if lock else "ORDER BY ordinal"
    for batch, _ in read_batches(conn, collection, f"{condition} {ending}", params):
        yield batch


def read_snapshot(
    conn: Connection, name: str, options: SearchOptions, *, metadata: bool = False
) -> tuple[StoredCollection, Batch]:
    """The whole collection in order of arrival, and the attributes as they were for just those objects."""
    condition, params = search.passing(conn, name, options)
    collection = catalog.require(conn, name)
    while True:
        parts = list(read_batches(conn, collection, condition, params, metadata=metadata))
        # In a caller's READ COMMITTED transaction each statement has a snapshot of its own.
        earlier, collection = collection, catalog.require(conn, name)
        if earlier == collection:
            break
    if not parts:
        if options.filter is not None:
            search.check_fields(conn, name, options.filter)
        nothing = np.zeros((0, bytes_for(collection.width)), np.uint8)
        return collection, Batch(pa.array([], pa.large_string()), collection.width, nothing)
    order = np.argsort(np.concatenate([np.array(ordinals) for _, ordinals in parts]))
    whole = concatenate([batch for batch, _ in parts])
    del parts
    return collection, whole.take(order)


def count_objects(conn: Connection, name: str, options: SearchOptions) -> int:
    """How many objects `read_snapshot` would give."""
    condition, params = search.passing(conn, name, options)
    query = f"SELECT count(*) FROM binsim._object WHERE collection_id = %(id)s AND {condition}"
    return int(conn.execute(query, params | {"id": catalog.require(conn, name).id}).fetchall()[0][0])


def read_batches(
    conn: Connection,
    collection: StoredCollection,
    condition: str,
    params: dict[str, Any],
    *,
    metadata: bool = True,
    extra: str = "ordinal",
) -> Iterator[tuple[Batch, Sequence[Any]]]:
    """The objects that meet a condition, each batch with the values of one more column."""
    width = collection.width + len(collection.holes)
    size = bytes_for(width)
    query = f"""
        SELECT key, varbit_send(binsim._known_bits(bits, unknown, {width})),
            varbit_send(binsim._fit(unknown, {width})), {"metadata" if metadata else "NULL"}::text, {extra}
        FROM binsim._object WHERE collection_id = {collection.id} AND {condition}"""

    def packed(values: Iterable[bytes]) -> PackedBits:
        return np.frombuffer(b"".join(values), np.uint8).reshape(-1, size + 4)[:, 4:].copy()

    with conn.cursor(f"binsim_objects_{next(_cursor_numbers)}", binary=True) as cursor:
        cursor.execute(query, params)
        while rows := cursor.fetchmany(max(1, BYTES_AT_ONCE // (size + 400))):
            keys, present, unknown, texts, extras = ([row[i] for row in rows] for i in range(5))
            all_known = bytes(size + 4)
            unknown_bits = packed(value or all_known for value in unknown) if any(unknown) else None
            stored = pa.array(texts, pa.large_string()) if any(texts) else None
            batch = Batch(pa.array(keys, pa.large_string()), width, packed(present), unknown_bits, stored)
            yield without_holes(batch, collection.holes), extras


class Placement(NamedTuple):
    """Some rows of a batch in their order on disk, and the bucket of each."""

    order: Indices
    buckets: NDArray[np.int64]


def copy_objects(conn: Connection, collection_id: int, batch: Batch, placements: Iterable[Placement]) -> None:
    """Write new objects, whose bits already have the collection's holes."""
    least_width = _least_width(conn, collection_id)
    width = max(1, batch.width, least_width)
    may_end_early = batch.width > least_width and batch.unknown is None
    bits_of = shortened_bit_fields if may_end_early else bit_fields
    first_ordinal = one_row(conn, "SELECT binsim._next_ordinal()", [])[0]
    step = max(1, BYTES_AT_ONCE // 8 // (bytes_for(width) + 60))

    def encode(rows: Indices, buckets: NDArray[np.int64]) -> pa.Buffer:
        part = batch.take(rows)
        head = np.empty(len(rows), ">i2,>i4,>i8,>i4,>i8,>i4,>i4,>i4,>i4")
        ones = ones_per_row(part.present)
        values = (8, 8, buckets, 8, first_ordinal + rows, 4, collection_id, 4, ones)
        for name, value in zip(head.dtype.names or (), values, strict=True):
            head[name] = value
        unknown = NULL_FIELD
        if part.unknown is not None:
            unknown = pc.if_else(
                part.unknown.any(axis=1), bit_fields(as_packed(part.unknown, width), width), NULL_FIELD
            )
        return copy_rows(
            fixed_fields(head),
            bits_of(as_packed(part.possible, width), width),
            NULL_FIELD if part.metadata is None else text_fields(part.metadata, version=b"\x01"),
            unknown,
            text_fields(part.keys),
        )

    for order, buckets in placements:
        cuts = range(step, len(order), step)
        copy_into(conn, "binsim._object", _COLUMNS, map(encode, np.split(order, cuts), np.split(buckets, cuts)))


def replace_objects(conn: Connection, collection_id: int, batch: Batch) -> None:
    """Overwrite the objects that have these keys. One that was deleted meanwhile is written anew."""
    batch = with_holes(batch, catalog.holes(conn, collection_id))
    width = max(1, batch.width, _least_width(conn, collection_id))

    def as_hex(bits: BitRows) -> list[str | None]:
        return [row.tobytes().hex() for row in as_packed(bits, width)]

    step = max(1, BYTES_AT_ONCE // (bytes_for(width) + 200))
    for part in batch.parts(step):
        conn.execute(
            """SELECT binsim._write_all(%(id)s, array_agg(key),
                array_agg((possible, nullif(unknown_bits, binsim._zeros(%(width)s)), NULL, NULL)::binsim._parts),
                array_agg(metadata::jsonb))
            FROM unnest(%(keys)b::text[], %(bits)b::text[], %(unknown)b::text[], %(metadata)b::text[])
                    given (key, bits, unknown, metadata),
                binsim._fit(('x' || bits)::varbit, %(width)s) possible,
                binsim._fit(('x' || unknown)::varbit, %(width)s) unknown_bits""",
            {
                "id": collection_id,
                "width": width,
                "keys": part.keys.to_pylist(),
                "bits": as_hex(part.possible),
                "unknown": None if part.unknown is None else as_hex(part.unknown),
                "metadata": None if part.metadata is None else part.metadata.to_pylist(),
            },
        )


def _least_width(conn: Connection, collection_id: int) -> int:
    """Only the objects of an open collection may be narrower than it."""
    query = "SELECT CASE WHEN is_open THEN 0 ELSE binsim._width(id) END FROM binsim._collection WHERE id = %s"
    return int(one_row(conn, query, [collection_id])[0])
