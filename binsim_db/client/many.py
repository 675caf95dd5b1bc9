"""Many searches at once: on several connections, or in this process when that is quicker."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from binsim_db.bits.batch import Batch, concatenate
from binsim_db.bits.sparse import BitRows, as_packed, as_sparse
from binsim_db.client import searching
from binsim_db.core.buckets import HEAD_BITS
from binsim_db.core.errors import NotFoundError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import quoted
from binsim_db.core.results import Match
from binsim_db.core.search_options import RANKING_OPTIONS, SearchOptions
from binsim_db.ingest import read_queries
from binsim_db.postgres.session import Session
from binsim_db.store import catalog, contents, storage
lazy from binsim_db.analysis.queries import answers
lazy from binsim_db.analysis.snapshot import take_snapshot

CONNECTIONS = 4
QUERIES_AT_ONCE = 64
# Loading the kernel costs about as much as this many searches in SQL, and reading a thousand objects as one more.
KERNEL_QUERIES = 300
KERNEL_BYTES = 1 << 30

type Answer = tuple[str, list[Match]]


class ManyQueries:
    """The queries of a file or another source, read and ready to be asked."""

    def __init__(
        self,
        session: Session,
        name: str,
        source: Any,
        reading: Mapping[str, Any] | None,
        progress: Callable[[int], None] | None,
        label: str | None = None,
    ) -> None:
        self.session, self.name, self._progress = session, name, progress
        queries = read_queries(session, name, source, IngestOptions.of(reading or {}), label)
        self._batches, self._new_items, self._collection, self._items = queries

    def answers(self, options: SearchOptions) -> Iterator[Answer]:
        """Each query's key and its matches, in the order of the source."""
        options.allow_only(RANKING_OPTIONS, "many queries")
        for answer in self._by_kernel(options) if self._suits_kernel() else self._by_sql(self._batches, options):
            yield answer
            if self._progress:
                self._progress(1)

    def are_stored(self) -> Iterator[bool]:
        """For each query, whether the collection has an object of the same key and the same attributes."""
        for batch in self._batches:
            with self.session.transaction(snapshot=True) as conn:
                as_wide = replace(self._collection, width=batch.width)
                namesakes = storage.read_objects(conn, as_wide, keys=batch.keys.to_pylist())
                stored = {identity for part in namesakes for identity in _identities(part)}
            yield from (identity in stored for identity in _identities(batch))

    def fit(self, now: catalog.StoredCollection) -> bool:
        """Whether their bits still fit the collection, which they do not once it has gained items."""
        return (now.width, now.holes) == (self._collection.width, self._collection.holes)

    def joined(self) -> Batch | None:
        """All of them in one batch, if there are any."""
        return concatenate(self._batches) if self._batches else None

    def _suits_kernel(self) -> bool:
        spare = sum(map(len, self._batches)) - KERNEL_QUERIES
        if spare < 0:
            return False
        (size,) = contents.summaries(self.session.query, self.name)
        if size.objects > 1000 * spare:
            return False
        if size.objects * (size.attributes // 8 + 64) <= KERNEL_BYTES:
            return True
        # A long tail of items takes about as much memory as its lists take in the database.
        return (
            size.attributes > HEAD_BITS and 2 * contents.info(self.session.query, self.name).data_bytes <= KERNEL_BYTES
        )

    def _by_kernel(self, options: SearchOptions) -> Iterator[Answer]:
        queries = concatenate(self._batches)
        # The database decides whether to refuse a query that has nothing but new items.
        stored_attributes = np.packbits(np.arange(queries.width) < self._collection.width)[None]
        only_new = queries.present.any(axis=1) & ~(queries.present & stored_attributes).any(axis=1)
        if not options.has_threshold:
            list(self._by_sql([queries.take(np.flatnonzero(only_new))], options))
        with self.session.transaction(snapshot=True) as conn:
            if not self.fit(catalog.require(conn, self.name)):
                return self._by_sql(self._batches, options)
            snapshot = take_snapshot(conn, self.name, options, metadata=True)
        return answers(snapshot, queries, options.with_ties)

    def _by_sql(self, batches: list[Batch], options: SearchOptions) -> Iterator[Answer]:
        new_items, items = set(self._new_items.values()), self._items
        symmetric = {at for at, item in (items or {}).items() if item.kind == "symmetric"}

        def queries(part: Batch) -> Iterator[dict[str, Any]]:
            return _as_bits(part) if items is None else _as_names(part, items, symmetric, self._new_items)

        def answer(key: str, query: dict[str, Any]) -> Answer:
            try:
                return key, searching.nearest(self.session, self.name, replace(options, **query))
            except NotFoundError as error:
                if query.get("present") and new_items.issuperset(query["present"]):
                    raise NotFoundError(f"The query {quoted(key)}: {error.message.marked}") from None
                raise

        with ThreadPoolExecutor(CONNECTIONS) as pool:
            run = pool.map if self.session.concurrent else map
            for batch in batches:
                for part in batch.parts(QUERIES_AT_ONCE):
                    yield from run(answer, part.keys.to_pylist(), queries(part))


def _lists(bits: BitRows) -> list[list[int]]:
    rows = as_sparse(bits)
    return [part.tolist() for part in np.split(rows.positions, rows.starts[1:-1])][: len(rows)]


def _identities(batch: Batch) -> Iterator[tuple[str, tuple[int, ...], tuple[int, ...]]]:
    rows = zip(batch.keys.to_pylist(), _lists(batch.present), _lists(batch.unknown_or_zeros()), strict=True)
    return ((key, tuple(present), tuple(unknown)) for key, present, unknown in rows)


def _as_bits(batch: Batch) -> Iterator[dict[str, Any]]:
    states = np.unpackbits(as_packed(batch.present, batch.width), axis=1, count=batch.width)
    if batch.unknown is not None:
        states += 2 * np.unpackbits(as_packed(batch.unknown, batch.width), axis=1, count=batch.width)
    return ({"bits": row.tobytes().translate(b"01?" + bytes(253)).decode()} for row in states)


def _as_names(
    batch: Batch, items: Mapping[int, catalog.Attribute], symmetric: set[int], new_items: Mapping[int, str]
) -> Iterator[dict[str, Any]]:
    for ones, unknown in zip(_lists(batch.present), _lists(batch.unknown_or_zeros()), strict=True):
        states = dict.fromkeys(symmetric.difference(unknown), 0) | dict.fromkeys(ones, 1)
        yield {
            "present": [new_items.get(at) or items[at].term(state) for at, state in states.items()],
            "unknown": [items[at].name for at in unknown if at not in new_items],
        }
