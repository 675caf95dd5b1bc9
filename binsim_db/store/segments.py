"""The index as it is stored: segments, their slices, and moving objects between them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from binsim_db.bits.arrays import row_slices
from binsim_db.bits.batch import Batch, Indices
from binsim_db.bits.matrix import ones_per_row
from binsim_db.bits.packed import bytes_for
from binsim_db.bits.sparse import BitRows, SparseBits, as_packed, as_sparse
from binsim_db.core.buckets import BITS_PER_LISTED, HEAD_BITS
from binsim_db.postgres.session import Connection
from binsim_db.store import binary_copy, storage
from binsim_db.store.binary_copy import array_text
from binsim_db.store.catalog import StoredCollection, one_row
from binsim_db.store.weights import Sizes

MOVED_AT_ONCE = 20_000
SLICE_BYTES_AT_ONCE = 1 << 21
ALWAYS_LISTED = 4
PAIRS_LISTED_TOGETHER = 250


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


def write(conn: Connection, segment: NewSegment, slices: Iterable[tuple[Indices, BitRows]]) -> None:
    """`slices` gives some attributes at a time, in ascending order, with a row of bits for each."""
    frequencies, tallied, buckets = segment.frequencies, None, len(segment.floors)
    if len(frequencies) > HEAD_BITS:
        used = np.flatnonzero(frequencies)
        frequencies, tallied = frequencies[used], array_text(used)
    facts = (segment.objects, segment.has_unknown, segment.common_share)
    conn.execute(
        "SELECT binsim._add_segment(%s, %s::integer[], %s, %s, %s::real, %s::bigint[], %s::integer[])",
        [segment.first_bucket, array_text(segment.floors), *facts, array_text(frequencies), tallied],
    )
    listed: list[tuple[Indices, SparseBits]] = []

    def strings() -> Iterator[pa.Buffer]:
        for attributes, bits in slices:
            is_listed = attributes >= HEAD_BITS
            if is_listed.any():
                is_listed &= ones_per_row(bits) <= max(ALWAYS_LISTED, buckets // BITS_PER_LISTED)
                listed.append((attributes[is_listed], as_sparse(bits[is_listed])))
            kept = np.flatnonzero(~is_listed)
            for part in row_slices(len(kept), bytes_for(buckets), SLICE_BYTES_AT_ONCE):
                fields = binary_copy.bit_fields(as_packed(bits[kept[part]], buckets), buckets)
                yield _rows(segment, attributes[kept[part]], fields)

    binary_copy.copy_into(conn, "binsim._slice", "first_bucket, attribute, bits", strings())
    if any(len(attributes) for attributes, _ in listed):
        attributes, slots = zip(*listed, strict=True)
        pages = _pages(segment, np.concatenate(attributes), SparseBits.joining(slots))
        binary_copy.copy_into(conn, "binsim._listing", "first_bucket, last_attribute, attributes, slots", pages)


def _pages(segment: NewSegment, attributes: Indices, slots: SparseBits) -> Iterator[pa.Buffer]:
    """The rows of `_listing`. One takes every attribute that starts within its first PAIRS_LISTED_TOGETHER pairs."""
    for part in slots.parts(SLICE_BYTES_AT_ONCE // 16):
        some = slots[part]
        firsts = np.flatnonzero(np.diff(some.starts[:-1] // PAIRS_LISTED_TOGETHER, prepend=-1))
        starts = np.append(some.starts[firsts], len(some.positions))
        owners = np.repeat(attributes[part], some.counts())
        arrays = (binary_copy.array_fields(starts, values) for values in (owners, some.positions))
        yield _rows(segment, owners[starts[1:] - 1], *arrays)


def _rows(segment: NewSegment, attributes: Indices, *fields: pa.Array) -> pa.Buffer:
    head = np.empty(len(attributes), ">i2,>i4,>i8,>i4,>i4")  # the number of columns, and two sizes and values
    head["f0"], head["f1"], head["f2"], head["f3"], head["f4"] = 2 + len(fields), 8, segment.first_bucket, 4, attributes
    return binary_copy.copy_rows(binary_copy.fixed_fields(head), *fields)


def lock_objects(
    conn: Connection, collection: StoredCollection, stretches: list[tuple[int, int]]
) -> Iterator[tuple[Batch, list[str]]]:
    """The objects in some buckets with their row addresses, which the locks keep fixed. It waits for no writer."""
    ranges = " OR ".join(f"bucket BETWEEN {first} AND {last}" for first, last in stretches)
    # Segments are made of the bits as they are stored.
    collection = replace(collection, width=collection.width + len(collection.holes), holes=())
    # An object with items newer than `collection` could not be given a signature that covers it.
    end = "greatest(length(bits), later_ones[cardinality(later_ones)] + 1)"
    condition = f"({ranges}) AND {end} <= {max(1, collection.width)} FOR NO KEY UPDATE SKIP LOCKED"
    for batch, addresses in storage.read_batches(conn, collection, condition, {}, metadata=False, extra="ctid::text"):
        yield batch, list(addresses)


def move(
    conn: Connection, addresses: list[str], placement: storage.Placement, sizes: Sizes | tuple[None, None]
) -> None:
    """`sizes` are new values for the columns `ones` and `weighed`, in the order of the addresses."""
    for start in range(0, len(placement.order), MOVED_AT_ONCE):
        part = slice(start, start + MOVED_AT_ONCE)
        rows = '{"' + '","'.join([addresses[row] for row in placement.order[part].tolist()]) + '"}'
        conn.execute(
            "SELECT binsim._move(%s::tid[], %s::bigint[], %s::integer[], %s::bigint[])",
            [rows, array_text(placement.buckets[part])]
            + [None if column is None else array_text(column[placement.order[part]]) for column in sizes],
        )


def index_metadata(conn: Connection, placement: storage.Placement) -> None:
    conn.execute("SELECT binsim._index_fields(%s, %s)", [int(placement.buckets[0]), int(placement.buckets[-1])])


def keep_up(conn: Connection, collection_id: int) -> None:
    conn.execute("SELECT binsim._keep_up(%(id)s), binsim._index_hashes(%(id)s)", {"id": collection_id})


def finish_optimize(conn: Connection, collection_id: int, moved: int) -> None:
    conn.execute("SELECT binsim._finish_optimize(%s, %s)", [collection_id, moved])


def analyze(conn: Connection, changed: int) -> None:
    conn.execute("SELECT binsim._analyze(objects => %s)", [changed])
