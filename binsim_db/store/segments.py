"""The index as it is stored: segments, their slices, and moving objects between them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from binsim_db.bits.batch import Batch, Indices, PackedBits
from binsim_db.postgres.session import Connection
from binsim_db.store import binary_copy, storage
from binsim_db.store.catalog import StoredCollection, one_row

MOVED_AT_ONCE = 20_000


@dataclass(frozen=True)
class NewSegment:
    first_bucket: int
    floors: Indices  # for each bucket, the fewest ones that a member has
    objects: int
    has_unknown: bool
    common_share: float
    frequencies: Indices  # for each attribute, how many objects may have it


class Backlog(NamedTuple):
    laid_out: int  # objects in the segments of ingests and of `optimize`
    in_tail: int  # objects that the tail's segments cover
    pending: int  # writes that no segment covers
    has_like_sizes: bool  # whether the two smallest segments are worth merging


def backlog(conn: Connection, collection_id: int) -> Backlog:
    query = """SELECT coalesce(sum(objects) FILTER (WHERE first_bucket < binsim._tail(%(id)s)), 0),
            coalesce(sum(objects) FILTER (WHERE first_bucket >= binsim._tail(%(id)s)), 0),
            cardinality(binsim._pending_buckets(%(id)s)),
            (SELECT count(*) = 2 AND max(objects) <= 2 * min(objects) FROM (
                SELECT s.objects FROM binsim._segment s WHERE NOT binsim._is_large(s)
                    AND s.first_bucket BETWEEN binsim._base(%(id)s) AND binsim._tail(%(id)s) - 1
                ORDER BY 1 LIMIT 2) smallest)
        FROM binsim._segment WHERE first_bucket BETWEEN binsim._base(%(id)s) AND binsim._top(%(id)s)"""
    return Backlog(*conn.execute(query, {"id": collection_id}).fetchall()[0])


def free_segments(conn: Connection, collection_id: int, wanted: int) -> list[int]:
    return list(one_row(conn, "SELECT binsim._free_segments(%s, %s)", [collection_id, wanted])[0])


def stretches_to_lay_out(conn: Connection, collection_id: int, *, full: bool) -> list[tuple[int, int]]:
    """The first and last bucket of each. The tail is always one."""
    return conn.execute("SELECT * FROM binsim._stretches_to_lay_out(%s, %s)", [collection_id, full]).fetchall()


def pending_buckets(conn: Connection, collection_id: int, objects: int) -> NDArray[np.int64]:
    """Buckets in the tail for so many new objects, which it notes as pending."""
    query = """INSERT INTO binsim._pending SELECT binsim._bucket_in(open_block)
        FROM binsim._open_block(%s) open_block, generate_series(1, %s::integer) RETURNING bucket"""
    return np.array([bucket for (bucket,) in conn.execute(query, [collection_id, objects])], np.int64)


def write(conn: Connection, segment: NewSegment, slices: Iterable[tuple[Indices, PackedBits]]) -> None:
    """`slices` gives some attributes at a time, with a row of bits for each."""
    floors, frequencies = map(binary_copy.array_text, (segment.floors, segment.frequencies))
    conn.execute(
        "SELECT binsim._add_segment(%s, %s::integer[], %s, %s, %s::real, %s::bigint[])",
        [segment.first_bucket, floors, segment.objects, segment.has_unknown, segment.common_share, frequencies],
    )

    def rows(attributes: Indices, bits: PackedBits) -> pa.Buffer:
        head = np.empty(len(attributes), ">i2,>i4,>i8,>i4,>i4")  # the number of columns, and two sizes and values
        head["f0"], head["f1"], head["f2"], head["f3"], head["f4"] = 3, 8, segment.first_bucket, 4, attributes
        return binary_copy.copy_rows(binary_copy.fixed_fields(head), binary_copy.bit_fields(bits, len(segment.floors)))

    binary_copy.copy_into(conn, "binsim._slice", "first_bucket, attribute, bits", (rows(*part) for part in slices))


def lock_objects(
    conn: Connection, collection: StoredCollection, stretches: list[tuple[int, int]]
) -> Iterator[tuple[Batch, list[str]]]:
    """The objects in some buckets with their row addresses, which the locks keep fixed. It waits for no writer."""
    ranges = " OR ".join(f"bucket BETWEEN {first} AND {last}" for first, last in stretches)
    # Segments are made of the bits as they are stored.
    collection = replace(collection, width=collection.width + len(collection.holes), holes=())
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


def index_metadata(conn: Connection, placement: storage.Placement) -> None:
    conn.execute("SELECT binsim._index_fields(%s, %s)", [int(placement.buckets[0]), int(placement.buckets[-1])])


def keep_up(conn: Connection, collection_id: int) -> None:
    conn.execute("SELECT binsim._keep_up(%(id)s), binsim._index_hashes(%(id)s)", {"id": collection_id})


def finish_optimize(conn: Connection, collection_id: int, moved: int) -> None:
    conn.execute("SELECT binsim._finish_optimize(%s, %s)", [collection_id, moved])


def analyze(conn: Connection, changed: int) -> None:
    conn.execute("SELECT binsim._analyze(objects => %s)", [changed])
