"""Reading segments for a copy in memory, and the search in which that copy proposes keys."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from binsim_db.bits.batch import Batch, PackedBits, bytes_for
from binsim_db.bits.weights import Weights
from binsim_db.core.results import Match
from binsim_db.core.search_options import SearchOptions
from binsim_db.postgres.session import Connection
from binsim_db.store import catalog, search, storage, weights
from binsim_db.store.catalog import StoredCollection, one_row

_HEADER = struct.Struct(">iqiddiiqi")  # It ends with the width, with which a bit string starts.
_PROPOSAL = """ROW(%(outline)b, %(segments)s, %(server_start)b, %(next_transaction)s, %(keys)s,
    %(last_distance)b, %(last_unknown)s, %(last_key)s)::binsim._proposal"""


class QueryOutline(NamedTuple):
    """A question as binsim._outline writes it. Its bits are by stored position."""

    written: bytes
    collection_id: int
    generation: int
    measure: int  # from 1
    a: float
    b: float
    counted: int
    known: int
    known_units: int  # 0 without weights
    width: int

    @classmethod
    def read(cls, written: bytes) -> Self:
        return cls(written, *_HEADER.unpack_from(written))

    @property
    def knows_all(self) -> bool:
        return len(self.written) == _HEADER.size + bytes_for(self.width)

    def ones(self) -> PackedBits:
        return np.frombuffer(self.written, np.uint8, bytes_for(self.width), _HEADER.size)[None]

    def left_out(self) -> PackedBits | None:
        """The attributes that the query does not know, or that the measure does not count."""
        if self.knows_all:
            return None
        known = np.frombuffer(self.written[-bytes_for(self.width) :], np.uint8)
        return np.packbits(np.unpackbits(~known, count=self.width))[None]

    def with_ones(self, ones: bytes) -> QueryOutline:
        """The outline of another query that knows all."""
        size = bytes_for(self.width)
        return QueryOutline(self.written[: _HEADER.size] + ones[:size].ljust(size, b"\0"), *self[1:])


class Segment(NamedTuple):
    identity: str
    first_bucket: int
    last_bucket: int
    objects: int


class Origin(NamedTuple):
    """While this stays the same, a copy of a segment holds all that is indexed in it."""

    collection_id: int
    generation: int
    server_start: bytes


class Boundary(NamedTuple):
    """A place in the order of matches."""

    distance: float  # rounded
    unknown: int
    key: str  # Python orders texts as their UTF-8 bytes are ordered.


def origin_and_segments(conn: Connection, name: str) -> tuple[Origin, list[Segment]] | None:
    """None in a transaction that has written, since a rollback would bring back what the copy saw deleted.

    It is None for a collection on shards too.
    """
    *origin, cannot_be_copied = one_row(
        conn,
        """SELECT c.id, c.generation, timestamptz_send(pg_postmaster_start_time()),
            pg_current_xact_id_if_assigned() IS NOT NULL OR c.is_spread FROM binsim._find(%s) c""",
        [name],
    )
    rows = conn.execute(
        """SELECT s.identity::text, s.first_bucket, binsim._last_bucket(s), s.objects FROM binsim._segment s
        WHERE s.first_bucket BETWEEN binsim._base(%(id)s) AND binsim._top(%(id)s) ORDER BY s.objects DESC, 2""",
        {"id": origin[0]},
    )
    return None if cannot_be_copied else (Origin(*origin), [Segment(*row) for row in rows])


def as_stored(conn: Connection, name: str) -> tuple[StoredCollection, Weights | None]:
    """The collection and its weights, with each hole as an attribute, which it will be once an item fills it."""
    found = catalog.require(conn, name)
    before = [hole - earlier for earlier, hole in enumerate(found.holes)]
    mask = np.insert(np.frombuffer(found.symmetric_mask.encode(), np.uint8), before, ord("0")).tobytes().decode()
    return replace(found, width=len(mask), symmetric_mask=mask, holes=()), weights.read_as_stored(conn, found.id)


def objects_of(
    conn: Connection, collection: StoredCollection, segments: Sequence[Segment], most: int | None = None
) -> Iterator[Batch]:
    ranges = " OR ".join(f"bucket BETWEEN {each.first_bucket} AND {each.last_bucket}" for each in segments)
    condition = f"({ranges}) LIMIT {most or 'ALL'}"
    return (batch for batch, _ in storage.read_batches(conn, collection, condition, {}, metadata=False, extra="NULL"))


def next_transaction(conn: Connection) -> int:
    """Every transaction whose writes have been read so far has a lower number."""
    return int(one_row(conn, "SELECT pg_snapshot_xmax(pg_current_snapshot())::text", [])[0])


def outline(query: search.Query, name: str, options: SearchOptions) -> QueryOutline | None:
    """None for a collection that has no attributes."""
    ((written,),) = search.about_the_query(query, "binsim._outline_of", name, options)
    return None if written is None else QueryOutline.read(written)


def copy_values(origin: Origin, segments: Sequence[Segment], transaction: int) -> dict[str, Any]:
    """What every proposal of one copy says about it."""
    identities = "{" + ",".join(each.identity for each in segments) + "}"
    return {"segments": identities, "server_start": origin.server_start, "next_transaction": str(transaction)}


def nearest(
    query: search.Query,
    name: str,
    options: SearchOptions,
    about_copy: dict[str, Any],
    question: QueryOutline,
    keys: list[str],
    last: Boundary,
) -> tuple[list[Match], str | None]:
    """The matches, and what the proposal fell short in, if anything."""
    # One call for all the keys is many times quicker than psycopg's own way to write a list.
    listed = "\0".join(keys).replace("\\", "\\\\").replace('"', '\\"').replace("\0", '","')
    values = {
        **about_copy,
        "outline": question.written,
        "keys": f'{{"{listed}"}}' if keys else "{}",
        "last_distance": last.distance,
        "last_unknown": last.unknown,
        "last_key": last.key,
    }
    sql, given = search.arguments(query, name, options)
    in_order = ", ".join([sql.get(option, "NULL") for option in search.PARAMETER_TYPES if option != "among"])
    rows = query(f"SELECT * FROM binsim._nearest_proposed(%(collection)s, {_PROPOSAL}, {in_order})", given | values)
    shortfall = rows.pop()[1] if rows and rows[-1][0] == 0 else None
    return [Match(*row) for row in rows], shortfall
