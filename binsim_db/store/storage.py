"""Reading and writing objects in bulk."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from binsim_db.bits.arrays import sized_slices
from binsim_db.bits.batch import Batch, Indices, bytes_for, concatenate
from binsim_db.bits.matrix import ones_per_row
from binsim_db.bits.sparse import is_thin, most_bytes
from binsim_db.core.buckets import HEAD_BITS
from binsim_db.core.search_options import SearchOptions
from binsim_db.postgres.session import Connection
from binsim_db.store import bit_columns, catalog, search, shares, weights
from binsim_db.store.binary_copy import (
    NULL_FIELD,
    Encoded,
    EncodedDumper,
    array_of_records,
    bigint_fields,
    copy_into,
    copy_rows,
    fixed_fields,
    text_fields,
)
from binsim_db.store.catalog import StoredCollection, one_row
from binsim_db.store.holes import with_holes, without_holes

BYTES_AT_ONCE = 8 << 20
WIDE_ROWS_AT_ONCE = 4_000
_COLUMNS = "bucket, ordinal, collection_id, ones, bits, unknown, later_ones, later_unknown, metadata, key, weighed"

_cursor_numbers = count()


def is_empty(conn: Connection, collection_id: int) -> bool:
    query = f"SELECT key FROM {search.objects_of(collection_id, {'most': 1})} ORDER BY key LIMIT 1"
    return not conn.execute(query, {"most": 1}).fetchone()


def has_any(conn: Connection, collection_id: int, keys: Sequence[str]) -> bool:
    values = {"among": list(keys)}
    query = f"SELECT FROM {search.objects_of(collection_id, values)} WHERE key = ANY (%(among)s::text[]) LIMIT 1"
    return conn.execute(query, values).rowcount > 0


def highest_number(conn: Connection, collection_id: int) -> int:
    """The highest key that is a number, or 0."""
    query = "SELECT coalesce(max(key::bigint), 0) FROM binsim._objects_of(%s, NULL) WHERE key ~ '^[0-9]{1,18}$'"
    return int(one_row(conn, query, [collection_id])[0])


def next_ordinal(conn: Connection) -> int:
    """A batch of objects counts up from this, in their order of arrival."""
    return int(one_row(conn, "SELECT binsim._next_ordinal()", [])[0])


def read_objects(
    conn: Connection, collection: StoredCollection, *, keys: Sequence[str] | None = None, lock: bool = False
) -> Iterator[Batch]:
    """In order of arrival."""
    condition = "true" if keys is None else "key = ANY (%(among)s::text[])"
    params = {"among": None if keys is None else list(keys)}
    if lock:
        shares.claim(conn, collection.id, pa.array(keys))
    ending = "ORDER BY ordinal FOR NO KEY UPDATE" if lock else "ORDER BY ordinal"
    for batch, _ in read_batches(conn, collection, f"{condition} {ending}", params, everywhere=not lock):
        yield batch


def read_snapshot(
    conn: Connection, name: str, options: SearchOptions, *, metadata: bool = False
) -> tuple[StoredCollection, Batch]:
    """The whole collection in order of arrival, and the attributes as they were for just those objects."""
    condition, params = search.passing(conn, name, options)
    collection = catalog.require(conn, name)
    while True:
        parts = list(read_batches(conn, collection, condition, params, metadata=metadata, everywhere=True))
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
    if condition == "true":
        return int(one_row(conn, "SELECT binsim._total(id, is_spread, 'objects') FROM binsim._find(%s)", [name])[0])
    query = f"SELECT count(*) FROM {search.objects_of(catalog.require(conn, name).id, params)} WHERE {condition}"
    return int(conn.execute(query, params).fetchall()[0][0])


def read_batches(
    conn: Connection,
    collection: StoredCollection,
    condition: str,
    params: dict[str, Any],
    *,
    metadata: bool = True,
    extra: str = "ordinal",
    everywhere: bool = False,
) -> Iterator[tuple[Batch, Sequence[Any]]]:
    """The objects that meet a condition, each batch with the values of one more column.

    Those on the shards of a coordinator are read only with `everywhere`.
    """
    width = collection.width + len(collection.holes)
    if everywhere and params.get("among") is None:
        conn.execute("SELECT binsim._begin_long_read(%s)", [collection.id])
    source = search.objects_of(collection.id, params) if everywhere else "binsim._object"
    query = f"""
        SELECT key, {"metadata" if metadata else "NULL"}::text, {extra}, {bit_columns.selected(width)}
        FROM {source} WHERE collection_id = {collection.id} AND {condition}"""
    wanted = max(1, BYTES_AT_ONCE // (bytes_for(width) + 400))
    with conn.cursor(f"binsim_objects_{next(_cursor_numbers)}", binary=True) as cursor:
        cursor.execute(query, params)
        step = wanted
        while rows := cursor.fetchmany(step):
            keys, texts, extras, *columns = ([row[i] for row in rows] for i in range(7))
            present, unknown = bit_columns.rows_of(columns, width)
            stored = pa.array(texts, pa.large_string()) if any(texts) else None
            batch = Batch(pa.array(keys, pa.large_string()), width, present, unknown, stored)
            # While objects turn out to be short lists, more of them are fetched at a time.
            are_lists = width > HEAD_BITS and is_thin(batch.ones, len(batch), width)
            fitting = BYTES_AT_ONCE // (400 + 16 * batch.ones // len(batch)) if are_lists else 0
            step = max(wanted, min(fitting, 2 * step, WIDE_ROWS_AT_ONCE))
            yield without_holes(batch, collection.holes), extras


class Placement(NamedTuple):
    """Some rows of a batch in their order on disk, and the bucket of each."""

    order: Indices
    buckets: NDArray[np.int64]


def copy_objects(
    conn: Connection, collection_id: int, batch: Batch, ordinals: Indices, placements: Iterable[Placement]
) -> None:
    """Write new objects, whose bits already have the collection's holes."""
    least_width = _least_width(conn, collection_id)
    ones, weighed = weights.sizes(conn, collection_id, batch.present)
    sizes = 60 + _stored_bytes(batch, least_width)

    def encode(rows: Indices, buckets: NDArray[np.int64]) -> pa.Buffer:
        part = batch.take(rows)
        head = np.empty(len(rows), ">i2,>i4,>i8,>i4,>i8,>i4,>i4,>i4,>i4")
        values = (11, 8, buckets, 8, ordinals[rows], 4, collection_id, 4, ones[rows])
        for name, value in zip(head.dtype.names or (), values, strict=True):
            head[name] = value
        return copy_rows(
            fixed_fields(head),
            *bit_columns.fields_of(part, least_width),
            NULL_FIELD if part.metadata is None else text_fields(part.metadata, version=b"\x01"),
            text_fields(part.keys),
            NULL_FIELD if weighed is None else bigint_fields(weighed[rows]),
        )

    for order, buckets in placements:
        parts = sized_slices(sizes[order], BYTES_AT_ONCE // 8)
        copy_into(conn, "binsim._object", _COLUMNS, (encode(order[part], buckets[part]) for part in parts))


def replace_objects(conn: Connection, collection_id: int, batch: Batch) -> None:
    """Overwrite the objects that have these keys. One that was deleted meanwhile is written anew."""
    shares.claim(conn, collection_id, batch.keys)
    batch = with_holes(batch, catalog.holes(conn, collection_id))
    least_width = _least_width(conn, collection_id)
    (parts_oid,) = one_row(conn, "SELECT 'binsim._parts'::regtype::oid", [])
    with conn.cursor() as cursor:
        cursor.adapters.register_dumper(Encoded, EncodedDumper)
        for rows in sized_slices(200 + _stored_bytes(batch, least_width), BYTES_AT_ONCE):
            part = batch.take(np.arange(rows.start, rows.stop))
            objects = array_of_records(parts_oid, bit_columns.OIDS, bit_columns.fields_of(part, least_width))
            cursor.execute(
                "SELECT binsim._write_all(%s, %b::text[], %b::binsim._parts[], %b::text[]::jsonb[])",
                [collection_id, part.keys.to_pylist(), objects, part.metadata_or_nulls().to_pylist()],
            )


def _stored_bytes(batch: Batch, least_width: int) -> NDArray[np.int64]:
    """About the most that each object's bits take."""
    return most_bytes(ones_per_row(batch.possible), max(batch.width, least_width))


def _least_width(conn: Connection, collection_id: int) -> int:
    """Only the objects of an open collection may be narrower than it."""
    query = "SELECT CASE WHEN is_open THEN 0 ELSE binsim._width(id) END FROM binsim._collection WHERE id = %s"
    return int(one_row(conn, query, [collection_id])[0])
