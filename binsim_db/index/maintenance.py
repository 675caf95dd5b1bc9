"""Which objects are indexed when. All of it happens inside the caller's transaction."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np

from binsim_db.bits.batch import Batch, Indices, bytes_for, concatenate
from binsim_db.bits.sparse import is_thin
from binsim_db.core.buckets import CHUNK_ROWS, FEWEST_GROUPED
from binsim_db.index import building
from binsim_db.postgres.session import Connection
from binsim_db.store import catalog, segments, shares, storage, weights
from binsim_db.store.catalog import StoredCollection
from binsim_db.store.holes import with_holes
from binsim_db.store.storage import Placement

CHUNK_BYTES = 330_000_000
BYTES_PER_LISTED = 16  # for a one in a list, with the copies that laying it out takes
MOST_PENDING = 500  # after an ingest; visiting this many adds a fraction of a millisecond to a search
DIRECT_ROWS = 2_000  # A batch this large gets segments of its own as it is copied.


def rows_per_chunk(width: int, ones_each: float) -> int:
    """How many objects are laid out together. This bounds the client's memory."""
    size = BYTES_PER_LISTED * (ones_each + 1) if is_thin(ones_each, 1, width) else bytes_for(width)
    return max(1, min(CHUNK_ROWS, int(CHUNK_BYTES / max(1, size))))


def add_objects(conn: Connection, collection_id: int, batch: Batch, ordinals: Indices) -> None:
    """Store objects whose keys are new, in this database. The caller holds the index lock."""
    shares.claim(conn, collection_id, batch.keys)
    batch = with_holes(batch, catalog.holes(conn, collection_id))
    step = rows_per_chunk(batch.width, batch.ones / max(1, len(batch)))
    for start, part in zip(count(0, step), batch.parts(step) if len(batch) > step else [batch]):
        _add_chunk(conn, collection_id, part, ordinals[start : start + step])


def _add_chunk(conn: Connection, collection_id: int, batch: Batch, ordinals: Indices) -> None:
    if len(batch) >= DIRECT_ROWS:
        others = segments.backlog(conn, collection_id).laid_out
        placements = _new_segments(conn, collection_id, batch, others, has_metadata=batch.metadata is not None)
        storage.copy_objects(conn, collection_id, batch, ordinals, placements)
        segments.analyze(conn, len(batch))
    elif len(batch):
        buckets = segments.pending_buckets(conn, collection_id, len(batch))
        storage.copy_objects(conn, collection_id, batch, ordinals, [Placement(np.arange(len(batch)), buckets)])


def settle(conn: Connection, collection: StoredCollection) -> None:
    """After an ingest: index what is pending if that is worth it, and merge segments of like size."""
    behind = segments.backlog(conn, collection.id)
    is_worth_it = behind.pending >= max(1, min(MOST_PENDING, behind.laid_out / 10))
    # A large tail is left to `optimize`, so that a small ingest stays quick.
    if behind.in_tail < FEWEST_GROUPED and (is_worth_it or behind.has_like_sizes):
        optimize(conn, collection.name)
    else:
        segments.keep_up(conn, collection.id)


def optimize(conn: Connection, name: str, *, full: bool = False, reweighs: bool = False) -> int:
    """Lay out anew the tail and the worn segments, or everything. Returns how many objects it moved."""
    collection_id = catalog.lock_index(conn, name)
    stretches = segments.stretches_to_lay_out(conn, collection_id, full=full)
    behind, moved = segments.backlog(conn, collection_id), 0
    for batch, addresses in in_chunks(segments.lock_objects(conn, catalog.require(conn, name), stretches)):
        sizes = weights.sizes(conn, collection_id, batch.present) if reweighs else (None, None)
        others = max(0, behind.laid_out + behind.in_tail - len(batch))
        for placement in _new_segments(conn, collection_id, batch, others, has_metadata=True):
            segments.move(conn, addresses, placement, sizes)
        moved += len(batch)
    segments.finish_optimize(conn, collection_id, moved)
    return moved


def reweigh(conn: Connection, name: str) -> None:
    """After new weights. An object that someone has locked cannot be left for later, so SQL then waits for it."""
    weights.reweigh_unless(conn, name, done=optimize(conn, name, full=True, reweighs=True))


def in_chunks[Value](parts: Iterable[tuple[Batch, Sequence[Value]]]) -> Iterator[tuple[Batch, list[Value]]]:
    """Objects with a value for each, as many at a time as are laid out together."""
    batches: list[Batch] = []
    values: list[Value] = []
    ones = 0
    for batch, its_values in parts:
        batches.append(batch)
        values += its_values
        ones += batch.ones
        if len(values) + len(batch) > rows_per_chunk(batch.width, ones / len(values)):
            yield concatenate(batches), values
            batches, values, ones = [], [], 0
    if values:
        yield concatenate(batches), values


def _new_segments(
    conn: Connection, collection_id: int, batch: Batch, others: int, *, has_metadata: bool
) -> Iterator[Placement]:
    """The caller puts each segment's objects in place before it asks for the next."""
    for placement in building.write(conn, collection_id, batch, others):
        yield placement
        if has_metadata:
            segments.index_metadata(conn, placement)
