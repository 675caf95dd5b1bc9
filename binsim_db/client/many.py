"""Many searches at once: on several connections, or in this process when that is quicker."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from binsim_db.bits.batch import Batch, concatenate
from binsim_db.core.errors import NotFoundError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import quoted
from binsim_db.core.results import Match
from binsim_db.core.search_options import RANKING_OPTIONS, SearchOptions
from binsim_db.ingest import read_queries
from binsim_db.postgres.session import Session
from binsim_db.store import catalog, contents, search, storage

CONNECTIONS = 4
QUERIES_AT_ONCE = 64
# Loading the kernel costs about as much as this many searches in SQL, and reading a thousand objects as one more.
KERNEL_QUERIES = 300
KERNEL_BYTES = 1 << 30

Answer = tuple[str, list[Match]]


class ManyQueries:
    """The queries of a file or another source, read and ready to be asked."""

    def __init__(
        self,
        session: Session,
        name: str,
        source: Any,
        reading: Mapping[str, Any] | None,
        progress: Callable[[int], None] | None,
    ) -> None:
        self.session, self.name, self._progress = session, name, progress
        queries = read_queries(session, name, source, IngestOptions.of(reading or {}))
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

    def _suits_kernel(self) -> bool:
        spare = sum(map(len, self._batches)) - KERNEL_QUERIES
        if spare < 0:
            return False
        (size,) = contents.summaries(self.session.query, self.name)
        return size.objects <= 1000 * spare and size.objects * (size.attributes // 8 + 64) <= KERNEL_BYTES

    def _by_kernel(self, options: SearchOptions) -> Iterator[Answer]:
        from binsim_db.analysis.queries import answers
        from binsim_db.analysis.snapshot import take_snapshot

        queries = concatenate(self._batches)
        # The database decides whether to refuse a query that has nothing but new items.
        stored_attributes = np.packbits(np.arange(queries.width) < self._collection.width)
        only_new = queries.present.any(axis=1) & ~(queries.present & stored_attributes).any(axis=1)
        if not options.has_threshold:
            list(self._by_sql([queries.take(np.flatnonzero(only_new))], options))
        with self.session.transaction(snapshot=True) as conn:
            now = catalog.require(conn, self.name)
            if (now.width, now.holes) != (self._collection.width, self._collection.holes):
                return self._by_sql(self._batches, options)  # Items have come since, so the bits no longer fit.
            snapshot = take_snapshot(conn, self.name, options, metadata=True)
        return answers(snapshot, queries, options.with_ties)

    def _by_sql(self, batches: list[Batch], options: SearchOptions) -> Iterator[Answer]:
        new_items = set(self._new_items.values())

        def answer(key: str, query: dict[str, Any]) -> Answer:
            try:
                return key, search.nearest(self.session.query, self.name, replace(options, **query))
            except NotFoundError as error:
                if query.get("present") and new_items.issuperset(query["present"]):
                    raise NotFoundError(f"The query {quoted(key)}: {error.message.marked}") from None
                raise

        with ThreadPoolExecutor(CONNECTIONS) as pool:
            run = pool.map if self.session.concurrent else map
            for batch in batches:
                for part in batch.parts(QUERIES_AT_ONCE):
                    yield from run(answer, part.keys.to_pylist(), _queries(part, self._items, self._new_items))


def _identities(batch: Batch) -> Iterator[tuple[str, bytes, bytes]]:
    rows = zip(batch.keys.to_pylist(), batch.present, batch.unknown_or_zeros(), strict=True)
    return ((key, present.tobytes(), unknown.tobytes()) for key, present, unknown in rows)


def _queries(
    batch: Batch, items: list[catalog.Attribute] | None, new_items: Mapping[int, str]
) -> Iterator[dict[str, Any]]:
    """Queries are given by bits. An open collection's are given by names, because it may grow meanwhile."""
    states = np.unpackbits(batch.present, axis=1, count=batch.width)
    if batch.unknown is not None:
        states += 2 * np.unpackbits(batch.unknown, axis=1, count=batch.width)
    if items is None:
        yield from ({"bits": row.tobytes().translate(b"01?" + bytes(253)).decode()} for row in states)
        return
    symmetric = {item.position for item in items[: batch.width] if item.kind == "symmetric"} - new_items.keys()
    for row in states:
        present = [
            new_items.get(position) or items[position].term(row[position])
            for position in symmetric.union(np.flatnonzero(row).tolist())
            if row[position] != 2
        ]
        unknown = [items[at].name for at in np.flatnonzero(row == 2).tolist() if at not in new_items]
        yield {"present": present, "unknown": unknown}
