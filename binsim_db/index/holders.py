"""The databases in which a transaction writes a collection's objects: its own, or else every shard."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from binsim_db.bits.batch import Batch, Indices
from binsim_db.core.bins import USUAL_BINS, Wish
from binsim_db.core.errors import ServerError
from binsim_db.core.words import fold
from binsim_db.index import maintenance
from binsim_db.postgres.session import Connection
from binsim_db.postgres.shards.direct import Shard
from binsim_db.postgres.shards.two_phase import Span
from binsim_db.store import catalog, contents, search, shares, storage
from binsim_db.store.catalog import StoredCollection

SECONDS_BETWEEN_TRIES = 0.1
MOST_CHUNKS_AT_ONCE = 2  # Each shard is best indexed from whole chunks, but the client must hold them all.


class Holders:
    """Without shards of its own, a transaction on a coordinator writes there, and a later delivery sends that on."""

    def __init__(self, span: Span) -> None:
        self._span, self.connection = span, span.connection
        self.chunks_at_once = min(MOST_CHUNKS_AT_ONCE, len(span.shards)) or 1

    def open(self, name: str) -> None:
        """Readies the shards for objects, and gives them the claimed ones. The caller keeps other writers out."""
        if self._span.shards:
            collection = catalog.require(self.connection, name)
            shares.note_load(self.connection, collection.id)
            self.share_catalog(name)
            if claimed := shares.claimed_keys(self.connection, collection.id):
                self._by_shard(
                    pa.array(claimed),
                    lambda conn, rows: shares.delete_keys(conn, collection.id, [claimed[r] for r in rows]),
                )
                for number, shard in enumerate(self._span.shards):
                    copy_share(None, self.connection, shard, collection, number, len(self._span.shards))
                shares.clear_objects(self.connection, collection.id)

    def share_catalog(self, name: str) -> None:
        """Gives the shards the attributes as they are now, and has them make the steps that led there."""
        if self._span.shards:
            deliver_catalog(self._span, name)

    def close(self, name: str) -> None:
        """Call it last."""
        if self._span.shards:
            self.share_catalog(name)
            shares.wait_for_long_reads(self.connection, catalog.require(self.connection, name).id)

    def is_empty(self, collection_id: int) -> bool:
        return all(self._on_each(lambda conn: storage.is_empty(conn, collection_id)))

    def highest_number_if_taken(self, collection_id: int, keys: Sequence[str]) -> int | None:
        """If any of the keys is in use, the highest key that is a number."""
        if not any(self._on_each(lambda conn: storage.has_any(conn, collection_id, keys))):
            return None
        return max(self._on_each(lambda conn: storage.highest_number(conn, collection_id)))

    def read_all(self, collection: StoredCollection) -> Iterator[Batch]:
        for shard in self._span.shards:
            with shard.blamed():
                yield from storage.read_objects(shard.connection, collection)
        if not self._span.shards:
            yield from storage.read_objects(self.connection, collection)

    def read(self, collection: StoredCollection, keys: pa.Array, *, lock: bool) -> list[Batch]:
        def read_on(conn: Connection, rows: Indices) -> list[Batch]:
            return list(storage.read_objects(conn, collection, keys=keys.take(rows).to_pylist(), lock=lock))

        return [batch for batches in self._by_shard(keys, read_on) for batch in batches]

    def add(self, collection_id: int, batch: Batch) -> None:
        """Store objects whose keys are new. The caller holds the index's lock."""
        first = storage.next_ordinal(self.connection)
        self._by_shard(
            batch.keys,
            lambda conn, rows: maintenance.add_objects(conn, collection_id, _part(batch, rows), first + rows),
        )

    def replace(self, collection_id: int, batch: Batch) -> None:
        self._by_shard(batch.keys, lambda conn, rows: storage.replace_objects(conn, collection_id, _part(batch, rows)))

    def settle(self, collection: StoredCollection) -> None:
        self._on_each(lambda conn: maintenance.settle(conn, collection))

    def optimize(self, name: str, *, full: bool) -> int:
        collection_id = catalog.lock_index(self.connection, name)
        if not self._span.shards and shares.is_spread(self.connection, collection_id):
            return shares.optimize(self.connection, name, full=full)

        def optimize_on(conn: Connection) -> int:
            own_name = shares.name_of(conn, collection_id)  # A shard may not have heard of a new name, or of any.
            return 0 if own_name is None else maintenance.optimize(conn, own_name, full=full)

        if self._span.shards:
            _lock_shares(self._span, collection_id)
        return sum(self._span.on_each(lambda shard: optimize_on(shard.connection))) + optimize_on(self.connection)

    def with_cuts(self, collection: StoredCollection, wish: Wish) -> Wish:
        """The coordinator cannot see what this transaction wrote to the shards, so it is given their quantiles."""
        fields = contents.fields(search.within(self.connection), collection.name)
        field = min((each for each in fields if fold(each) == fold(wish.field)), default=None)
        if not self._span.shards or field is None or wish.cuts or wish.ranks:
            return wish
        numbers = self._on_each(lambda conn: shares.numbers_in(conn, collection.id, field))
        cuts = shares.quantile_cuts(self.connection, field, numbers, wish.groups or USUAL_BINS)
        return replace(wish, groups=None, cuts=cuts)

    def _on_each[Result](self, work: Callable[[Connection], Result]) -> list[Result]:
        return (
            self._span.on_each(lambda shard: work(shard.connection)) if self._span.shards else [work(self.connection)]
        )

    def _by_shard[Result](self, keys: pa.Array, work: Callable[[Connection, Indices], Result]) -> list[Result]:
        """`work` is given a holder, and the places of its keys."""
        if not self._span.shards:
            return [work(self.connection, np.arange(len(keys)))]
        numbers = shares.shards_of(self.connection, keys, len(self._span.shards))
        places = {shard: np.flatnonzero(numbers == shard.address.number) for shard in self._span.shards}
        busy = Span(self.connection, [shard for shard, rows in places.items() if len(rows)])
        return busy.on_each(lambda shard: work(shard.connection, places[shard]))


def _part(batch: Batch, rows: Indices) -> Batch:
    return batch if len(rows) == len(batch) else batch.take(rows)


def _lock_shares(span: Span, collection_id: int) -> None:
    """It does not simply wait, because the holder may be a prepared transaction that only this command can finish."""
    deadline = time.monotonic() + (span.seconds or 0)
    while True:
        span.finish_earlier()
        are_locked = span.on_each(lambda shard: shares.try_lock(shard.connection, collection_id))
        if all(are_locked):
            return
        if time.monotonic() > deadline:
            raise ServerError(f"{span.shards[are_locked.index(False)].address} is busy with another change. Try again.")
        time.sleep(SECONDS_BETWEEN_TRIES)


def deliver_catalog(span: Span, name: str, newcomers: Sequence[Shard] = (), *, whole: bool = False) -> None:
    """`newcomers` are those of the shards that have no share of the collection yet, and so need the `whole` of it."""
    collection_id = catalog.lock_index(span.connection, name)
    _lock_shares(span, collection_id)
    delivery = shares.dispatch(span.connection, collection_id, whole=whole)

    def receive(shard: Shard) -> None:
        if shares.receive(shard.connection, delivery, is_new=shard in newcomers):
            maintenance.reweigh(shard.connection, name)

    span.on_each(receive)


def copy_share(
    sources: Sequence[Shard] | None,
    coordinator: Connection,
    target: Shard,
    collection: StoredCollection,
    number: int,
    shards: int,
) -> None:
    """Copies to `target` those objects of the sources that belong on the shard of this number.

    With no sources, it copies the coordinator's own.
    """
    condition = shares.belonging_on(number, shards)

    def batches() -> Iterator[tuple[Batch, Sequence[int]]]:
        if sources is None:
            yield from storage.read_batches(coordinator, collection, condition, {})
        for source in sources or ():
            with source.blamed():
                yield from storage.read_batches(source.connection, collection, condition, {})

    for batch, ordinals in maintenance.in_chunks(batches()):
        with target.blamed():
            maintenance.add_objects(target.connection, collection.id, batch, np.array(ordinals))
