"""The index as it is stored: segments, their slices, and moving objects between them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from binsim_db.bits.batch import Batch, Indices, PackedBits
from binsim_db.core.buckets import BUCKETS_PER_SEGMENT, first_slice
from binsim_db.postgres.session import Connection
from binsim_db.store import binary_copy, storage
from binsim_db.store.catalog import StoredCollection, one_row

MOVED_AT_ONCE = 20_000


@dataclass(frozen=True)
class Segment:
    first_bucket: int
    buckets: int
    objects: int  # when it was built


@dataclass(frozen=True)
class NewSegment(Segment):
    has_unknown: bool
    common_share: float
    floors: Indices  # for each bucket, the fewest ones that a member has, ascending
    frequencies: Indices  # for each attribute, how many objects may have it


def existing(conn: Connection, collection_id: int) -> list[Segment]:
    query = """SELECT first_bucket, buckets, objects FROM binsim._segment
        WHERE first_bucket BETWEEN binsim._base(%(id)s) AND binsim._top(%(id)s)"""
    return [Segment(*row) for row in conn.execute(query, {"id": collection_id})]


def size(conn: Connection, first_bucket: int) -> int:
    """How many objects a segment has now."""
    return int(one_row(conn, "SELECT binsim._segment_size(%s)", [first_bucket])[0])


def write(conn: Connection, segment: NewSegment, slices: Iterable[tuple[Indices, PackedBits]]) -> None:
    """`slices` gives some attributes at a time, with a row of bits for each."""
    floors, sizes = np.unique(segment.floors, return_counts=True)
    facts = [segment.first_bucket, segment.buckets, segment.objects, segment.has_unknown, segment.common_share]
    conn.execute(
        "INSERT INTO binsim._segment VALUES (%s, %s, %s, %s, %s, %s::integer[], %s::integer[], %s::integer[]) "
        "ON CONFLICT DO NOTHING",  # Only a stale snapshot can clash, and this makes that a failure to retry.
        [*facts, *map(binary_copy.array_text, (floors, sizes.cumsum(), segment.frequencies))],
    )

    def rows(attributes: Indices, bits: PackedBits) -> pa.Buffer:
        head = np.empty(len(attributes), ">i2,>i4,>i8")  # the number of columns, and the id's size and value
        head["f0"], head["f1"], head["f2"] = 2, 8, first_slice(segment.first_bucket) + attributes
        return binary_copy.copy_rows(binary_copy.fixed_fields(head), binary_copy.bit_fields(bits, segment.buckets))

    binary_copy.copy_into(conn, "binsim._slice", (rows(*part) for part in slices))


def drop(conn: Connection, first_bucket: int) -> None:
    conn.execute("SELECT binsim._drop_segments(%(first)s, %(first)s)", {"first": first_bucket})


def lock_objects(
    conn: Connection, collection: StoredCollection, first_buckets: list[int]
) -> Iterator[tuple[Batch, list[str]]]:
    """The objects of some segments with their row addresses, which the locks keep fixed. It waits for no writer."""
    ranges = " OR ".join(f"bucket BETWEEN {first} AND {first + BUCKETS_PER_SEGMENT - 1}" for first in first_buckets)
    # An object with items newer than `collection` could not be given a signature that covers it.
    condition = f"({ranges}) AND length(bits) <= {max(1, collection.width)} FOR NO KEY UPDATE SKIP LOCKED"
    for batch, addresses in storage.read_batches(conn, collection, condition, {}, metadata=False, extra="ctid::text"):
        yield batch, list(addresses)


def move(conn: Connection, addresses: list[str], placement: storage.Placement) -> None:
    for start in range(0, len(placement.order), MOVED_AT_ONCE):
        part = slice(start, start + MOVED_AT_ONCE)
        rows = '{"' + '","'.join([addresses[row] for row in placement.order[part].tolist()]) + '"}'
        conn.execute(
            "SELECT binsim._move(%s::tid[], %s::bigint[])", [rows, binary_copy.array_text(placement.buckets[part])]
        )


def index_metadata(conn: Connection, first_bucket: int) -> None:
    conn.execute("SELECT binsim._index_fields(%s)", [first_bucket])


def index_edited_metadata(conn: Connection, collection_id: int, least_share: float) -> None:
    """Indexes anew the metadata of each segment that has more than so many edits for each object."""
    query = """SELECT binsim._index_fields(s.first_bucket) FROM binsim._segment s
        WHERE s.first_bucket BETWEEN binsim._base(%(id)s) AND binsim._top(%(id)s) AND s.objects * %(share)s < (
            SELECT count(*) FROM binsim._edit e
            WHERE e.bucket BETWEEN s.first_bucket AND binsim._segment_top(s.first_bucket))"""
    conn.execute(query, {"id": collection_id, "share": least_share})


def analyze(conn: Connection) -> None:
    conn.execute("SELECT binsim._analyze(of_attributes => false)")
