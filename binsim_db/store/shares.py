"""The calls by which a collection's objects and catalog get from a coordinator to its shards."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from binsim_db.bits.batch import Indices
from binsim_db.postgres.session import Connection
from binsim_db.store.catalog import one_row

KEYS_AT_ONCE = 200_000


class Delivery(NamedTuple):
    """Both are records in PostgreSQL's text form."""

    expected: str
    contents: str


def shards_of(conn: Connection, keys: pa.Array, shards: int) -> Indices:
    """The number of the shard that holds each key."""
    query = """SELECT string_agg(int2send(binsim._shard_of(key, %s)::smallint), '')
        FROM (SELECT unnest(%b::text[])) given (key)"""
    parts = (keys[start : start + KEYS_AT_ONCE].to_pylist() for start in range(0, len(keys), KEYS_AT_ONCE))
    packed = (conn.execute(query, [shards, part], binary=True).fetchall()[0][0] for part in parts)
    return np.frombuffer(b"".join(packed), ">i2").astype(np.int32)


def belonging_on(shard: int, shards: int) -> str:
    """A condition on binsim._object."""
    return f"binsim._shard_of(key, {shards:d}) = {shard:d}"


def claim(conn: Connection, collection_id: int, keys: pa.Array) -> None:
    """On a coordinator, brings the objects of these keys here, to be written. Elsewhere it does nothing."""
    if is_spread(conn, collection_id):
        conn.execute("SELECT binsim._claim_keys(binsim._spread(%s), %b::text[])", [collection_id, keys.to_pylist()])


def is_spread(conn: Connection, collection_id: int) -> bool:
    return bool(one_row(conn, "SELECT (binsim._spread(%s)).id IS NOT NULL", [collection_id])[0])


def name_of(conn: Connection, collection_id: int) -> str | None:
    name: str | None = one_row(conn, "SELECT max(name) FROM binsim._collection WHERE id = %s", [collection_id])[0]
    return name


def claimed_keys(conn: Connection, collection_id: int) -> list[str]:
    return list(one_row(conn, "SELECT binsim._claimed_keys(%s)", [collection_id])[0])


def delete_keys(conn: Connection, collection_id: int, keys: Sequence[str]) -> None:
    conn.execute(
        "DELETE FROM binsim._object WHERE collection_id = %s AND key = ANY (%b::text[])", [collection_id, keys]
    )


def delete_unless(conn: Connection, collection_id: int, condition: str) -> None:
    conn.execute(f"DELETE FROM binsim._object WHERE collection_id = %s AND NOT {condition}", [collection_id])


def clear_objects(conn: Connection, collection_id: int) -> None:
    conn.execute("SELECT binsim._clear_objects(%s)", [collection_id])


def exclude_writers(conn: Connection, collection_id: int) -> None:
    conn.execute("SELECT binsim._lock_for_reshaping(%s)", [collection_id])


def note_load(conn: Connection, collection_id: int) -> None:
    """Makes a new edition, so that no snapshot takes the objects that were written for those that it expects."""
    conn.execute("SELECT binsim._note_step(%s, 'load')", [collection_id])


def wait_for_long_reads(conn: Connection, collection_id: int) -> None:
    conn.execute("SELECT binsim._wait_for_long_reads(%s)", [collection_id])


def dispatch(conn: Connection, collection_id: int, *, whole: bool = False) -> Delivery:
    query = "SELECT * FROM binsim._dispatch(%s, with_own => true, is_whole => %s)"
    return Delivery(*one_row(conn, query, [collection_id, whole]))


def try_lock(conn: Connection, collection_id: int) -> bool:
    return bool(one_row(conn, "SELECT binsim._try_lock_share(%s)", [collection_id])[0])


def receive(conn: Connection, delivery: Delivery, *, is_new: bool = False) -> bool:
    """Gives whether the caller must now weigh the shard's objects anew."""
    query = "SELECT must_weigh FROM binsim._receive(NULL, %s::binsim._expectation, %s::binsim._delivery, %s)"
    return bool(one_row(conn, query, [*delivery, is_new])[0])


def numbers_in(conn: Connection, collection_id: int, field: str) -> str:
    """The values of a field, as the text of an array."""
    return str(one_row(conn, "SELECT binsim._numbers_in(%s, %s)::text", [collection_id, field])[0])


def quantile_cuts(conn: Connection, field: str, numbers: list[str], groups: int) -> tuple[Decimal, ...]:
    """`numbers` are such texts."""
    query = "SELECT binsim._cuts_for(%s, ARRAY(SELECT unnest(unnest(%s::text[])::numeric[])), %s)"
    return tuple(one_row(conn, query, [field, numbers, groups])[0])


def optimize(conn: Connection, name: str, *, full: bool) -> int:
    return int(one_row(conn, "SELECT binsim.optimize(%s, %s)", [name, full])[0])
