"""Which objects are indexed when. All of it happens inside the caller's transaction."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from binsim_db.bits.batch import Batch, bytes_for, concatenate
from binsim_db.index import segments
from binsim_db.postgres.session import Connection
from binsim_db.store import catalog, storage
from binsim_db.store.catalog import StoredCollection, one_row
from binsim_db.store.storage import Placement

CHUNK_BYTES = 330_000_000
CHUNK_ROWS = 1_024_000  # less than one step of binsim._ordinal
MOST_UNINDEXED = 500  # after an ingest; scanning this many adds a fraction of a millisecond
DIRECT_ROWS = 2_000  # a batch this large gets segments of its own as it is copied
STALE_SHARE = 0.25  # a segment that has lost this much is rebuilt
EDITED_SHARE = 0.004  # a segment whose metadata was edited this often has it indexed anew
ANALYZED_ROWS = 20_000
MOVED_AT_ONCE = 20_000


@dataclass(frozen=True)
class _Segment:
    first_bucket: int
    buckets: int
    objects: int


def rows_per_chunk(width: int) -> int:
    """How many objects are laid out together. This bounds the client's memory."""
    return max(1, min(CHUNK_ROWS, CHUNK_BYTES // max(1, bytes_for(width))))


def add_objects(conn: Connection, collection_id: int, batch: Batch) -> None:
    """Store objects whose keys are new. The caller holds the index lock."""
    step = rows_per_chunk(batch.width)
    if len(batch) > step:
        for part in batch.parts(step):
            add_objects(conn, collection_id, part)
    elif len(batch) >= DIRECT_ROWS:
        placements = _new_segments(conn, collection_id, batch, has_metadata=batch.metadata is not None)
        storage.copy_objects(conn, collection_id, batch, placements)
        _analyze(conn, len(batch))
    elif len(batch):
        buckets = np.full(len(batch), storage.unindexed_bucket(collection_id))
        storage.copy_objects(conn, collection_id, batch, [Placement(np.arange(len(batch)), buckets)])


def settle(conn: Connection, collection: StoredCollection) -> None:
    """After an ingest: index what is unindexed if it is worth it, and merge segments of like size."""
    existing = _segments(conn, collection.id)
    unindexed = _count(conn, storage.unindexed_bucket(collection.id))
    worth_indexing = max(1, min(MOST_UNINDEXED, sum(segment.objects for segment in existing) / 10))
    if unindexed >= worth_indexing or _to_merge(existing, 0):
        optimize(conn, collection.name)
    else:
        _index_edits(conn, collection.id)


def optimize(conn: Connection, name: str, *, full: bool = False) -> int:
    """Index every unindexed object and rebuild worn segments, or all of them. Returns the objects moved."""
    collection_id = catalog.lock_index(conn, name)
    moving = _count(conn, storage.unindexed_bucket(collection_id))
    worn, sound = [], []
    for segment in _segments(conn, collection_id):
        live = _count(conn, segment.first_bucket)
        if full or live <= segment.objects * (1 - STALE_SHARE):
            worn.append(segment)
            moving += live
        else:
            sound.append(segment)
    moved = _rebuild(conn, name, worn + _to_merge(sound, moving))
    _index_edits(conn, collection_id)
    return moved


def _to_merge(existing: list[_Segment], new_objects: int) -> list[_Segment]:
    """The smallest segments, while each is at most twice all that are smaller.

    So a stream of small ingests leaves few segments, and moves each object only a few times.
    """
    merged: list[_Segment] = []
    total = new_objects
    for segment in sorted(existing, key=lambda segment: segment.objects):
        is_large = segment.buckets >= segments.MOST_BUCKETS // 2 or segment.objects >= CHUNK_ROWS // 4
        if is_large or 0 < total * 2 < segment.objects:
            break
        merged.append(segment)
        total += segment.objects
    return merged if new_objects or len(merged) > 1 else []


def _rebuild(conn: Connection, name: str, old: list[_Segment]) -> int:
    """Move the unindexed objects, and those of the old segments, into new segments."""
    collection = catalog.require(conn, name)
    firsts = [storage.unindexed_bucket(collection.id), *(segment.first_bucket for segment in old)]
    moved = 0
    for batch, rows in _locked_chunks(conn, collection, firsts):
        for order, buckets in _new_segments(conn, collection.id, batch, has_metadata=True):
            for start in range(0, len(order), MOVED_AT_ONCE):
                part = slice(start, start + MOVED_AT_ONCE)
                addresses = '{"' + '","'.join([rows[i] for i in order[part].tolist()]) + '"}'
                conn.execute(
                    "SELECT binsim._move(%s::tid[], %s::bigint[])", [addresses, storage.array_text(buckets[part])]
                )
        moved += len(batch)
    for segment in old:
        # An object that a writer has locked was left where it is, and still needs its signature.
        if not _count(conn, segment.first_bucket):
            conn.execute("SELECT binsim._drop_segments(%(first)s, %(first)s)", {"first": segment.first_bucket})
    _analyze(conn, moved)
    return moved


def _locked_chunks(
    conn: Connection, collection: StoredCollection, first_buckets: list[int]
) -> Iterator[tuple[Batch, list[str]]]:
    """Objects with their row addresses, which the locks keep fixed. It never waits for a writer."""
    ranges = " OR ".join(f"bucket BETWEEN {first} AND {first + segments.LAST_PLACE}" for first in first_buckets)
    # An object with items newer than `collection` could not be given a signature that covers it.
    condition = f"({ranges}) AND length(bits) <= {max(1, collection.width)} FOR NO KEY UPDATE SKIP LOCKED"
    batches: list[Batch] = []
    rows: list[str] = []
    for batch, addresses in storage.read_batches(conn, collection, condition, {}, metadata=False, extra="ctid::text"):
        batches.append(batch)
        rows += addresses
        if len(rows) + len(batch) > rows_per_chunk(collection.width):
            yield concatenate(batches), rows
            batches, rows = [], []
    if rows:
        yield concatenate(batches), rows


def _new_segments(conn: Connection, collection_id: int, batch: Batch, *, has_metadata: bool) -> Iterator[Placement]:
    """The caller puts each segment's objects in place before it asks for the next."""
    for placement in segments.write(conn, collection_id, batch):
        yield placement
        if has_metadata:
            conn.execute("SELECT binsim._index_fields(%s)", [int(placement.buckets[0])])


def _index_edits(conn: Connection, collection_id: int) -> None:
    query = """SELECT binsim._index_fields(s.first_bucket) FROM binsim._segment s
        WHERE s.first_bucket BETWEEN binsim._base(%(id)s) AND binsim._top(%(id)s) AND s.objects * %(share)s < (
            SELECT count(*) FROM binsim._edit e
            WHERE e.bucket BETWEEN s.first_bucket AND binsim._segment_top(s.first_bucket))"""
    conn.execute(query, {"id": collection_id, "share": EDITED_SHARE})


def _segments(conn: Connection, collection_id: int) -> list[_Segment]:
    query = """SELECT first_bucket, buckets, objects FROM binsim._segment
        WHERE first_bucket BETWEEN binsim._base(%(id)s) AND binsim._top(%(id)s)"""
    return [_Segment(*row) for row in conn.execute(query, {"id": collection_id})]


def _count(conn: Connection, first_bucket: int) -> int:
    return int(one_row(conn, "SELECT binsim._segment_size(%s)", [first_bucket])[0])


def _analyze(conn: Connection, changed: int) -> None:
    """A scan is planned from these statistics, and autovacuum would bring them only a minute later."""
    if changed >= ANALYZED_ROWS:
        conn.execute("ANALYZE (SKIP_LOCKED) binsim._object (bucket, collection_id)")
