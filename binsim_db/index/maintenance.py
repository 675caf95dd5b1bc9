"""Which objects are indexed when. All of it happens inside the caller's transaction."""

from collections.abc import Iterator

import numpy as np

from binsim_db.bits.batch import Batch, bytes_for, concatenate
from binsim_db.core.buckets import unindexed_bucket
from binsim_db.index import building
from binsim_db.postgres.session import Connection
from binsim_db.store import catalog, segments, storage
from binsim_db.store.catalog import StoredCollection
from binsim_db.store.segments import Segment
from binsim_db.store.storage import Placement

CHUNK_BYTES = 330_000_000
CHUNK_ROWS = 1_024_000
MOST_UNINDEXED = 500  # after an ingest; scanning this many adds a fraction of a millisecond
DIRECT_ROWS = 2_000  # a batch this large gets segments of its own as it is copied
STALE_SHARE = 0.25  # a segment that has lost this much is rebuilt
EDITED_SHARE = 0.004  # a segment whose metadata was edited this often has it indexed anew
ANALYZED_ROWS = 20_000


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
        buckets = np.full(len(batch), unindexed_bucket(collection_id))
        storage.copy_objects(conn, collection_id, batch, [Placement(np.arange(len(batch)), buckets)])


def settle(conn: Connection, collection: StoredCollection) -> None:
    """After an ingest: index what is unindexed if it is worth it, and merge segments of like size."""
    existing = segments.existing(conn, collection.id)
    unindexed = segments.size(conn, unindexed_bucket(collection.id))
    worth_indexing = max(1, min(MOST_UNINDEXED, sum(segment.objects for segment in existing) / 10))
    if unindexed >= worth_indexing or _to_merge(existing, 0):
        optimize(conn, collection.name)
    else:
        segments.index_edited_metadata(conn, collection.id, EDITED_SHARE)


def optimize(conn: Connection, name: str, *, full: bool = False) -> int:
    """Index every unindexed object and rebuild worn segments, or all of them. Returns the objects moved."""
    collection_id = catalog.lock_index(conn, name)
    moving = segments.size(conn, unindexed_bucket(collection_id))
    worn, sound = [], []
    for segment in segments.existing(conn, collection_id):
        live = segments.size(conn, segment.first_bucket)
        if full or live <= segment.objects * (1 - STALE_SHARE):
            worn.append(segment)
            moving += live
        else:
            sound.append(segment)
    moved = _rebuild(conn, name, worn + _to_merge(sound, moving))
    segments.index_edited_metadata(conn, collection_id, EDITED_SHARE)
    return moved


def _to_merge(existing: list[Segment], new_objects: int) -> list[Segment]:
    """The smallest segments, while each is at most twice all that are smaller.

    So a stream of small ingests leaves few segments, and moves each object only a few times.
    """
    merged: list[Segment] = []
    total = new_objects
    for segment in sorted(existing, key=lambda segment: segment.objects):
        is_large = segment.buckets >= building.MOST_BUCKETS // 2 or segment.objects >= CHUNK_ROWS // 4
        if is_large or 0 < total * 2 < segment.objects:
            break
        merged.append(segment)
        total += segment.objects
    return merged if new_objects or len(merged) > 1 else []


def _rebuild(conn: Connection, name: str, old: list[Segment]) -> int:
    """Move the unindexed objects, and those of the old segments, into new segments."""
    collection = catalog.require(conn, name)
    firsts = [unindexed_bucket(collection.id), *(segment.first_bucket for segment in old)]
    moved = 0
    for batch, rows in _locked_chunks(conn, collection, firsts):
        for placement in _new_segments(conn, collection.id, batch, has_metadata=True):
            segments.move(conn, rows, placement)
        moved += len(batch)
    for segment in old:
        # An object that a writer has locked was left where it is, and still needs its signature.
        if not segments.size(conn, segment.first_bucket):
            segments.drop(conn, segment.first_bucket)
    _analyze(conn, moved)
    return moved


def _locked_chunks(
    conn: Connection, collection: StoredCollection, first_buckets: list[int]
) -> Iterator[tuple[Batch, list[str]]]:
    """Objects with their row addresses, as many at a time as are laid out together."""
    batches: list[Batch] = []
    rows: list[str] = []
    for batch, addresses in segments.lock_objects(conn, collection, first_buckets):
        batches.append(batch)
        rows += addresses
        if len(rows) + len(batch) > rows_per_chunk(collection.width):
            yield concatenate(batches), rows
            batches, rows = [], []
    if rows:
        yield concatenate(batches), rows


def _new_segments(conn: Connection, collection_id: int, batch: Batch, *, has_metadata: bool) -> Iterator[Placement]:
    """The caller puts each segment's objects in place before it asks for the next."""
    for placement in building.write(conn, collection_id, batch):
        yield placement
        if has_metadata:
            segments.index_metadata(conn, int(placement.buckets[0]))


def _analyze(conn: Connection, changed: int) -> None:
    """A scan is planned from these statistics, and autovacuum would bring them only a minute later."""
    if changed >= ANALYZED_ROWS:
        segments.analyze(conn)
