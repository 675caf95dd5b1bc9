"""Many searches at once: on several connections, or in this process when that is quicker."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from binsim_db.bits.batch import Batch, concatenate
from binsim_db.client.query import arguments, nearest_statement
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.results import Match
from binsim_db.ingest import read_queries
from binsim_db.postgres.session import Session
from binsim_db.store import catalog

CONNECTIONS = 4
QUERIES_AT_ONCE = 64
# Loading the kernel costs about as much as this many searches in SQL, and reading a thousand objects one more.
KERNEL_QUERIES = 300
KERNEL_BYTES = 1 << 30
_SQL_ONLY = ("filter", "require", "exclude", "among")


def search_many(
    session: Session,
    name: str,
    source: Any,
    reading: Mapping[str, Any],
    k: int | None,
    measure: str | None,
    bounds: Mapping[str, Any],
) -> Iterator[tuple[str, list[Match]]]:
    given = arguments(session, name, {"k": k, "measure": measure, **bounds})
    batches = list(read_queries(session, name, source, IngestOptions.of(reading)))
    if not any(bounds.get(option) is not None for option in _SQL_ONLY) and _suits_kernel(session, name, batches):
        from binsim_db import analysis

        kernel_bounds = {option: value for option, value in bounds.items() if option not in _SQL_ONLY}
        with session.transaction(snapshot=True) as conn:
            answers = analysis.search_many(conn, name, concatenate(batches), k=k, measure=measure, **kernel_bounds)
        yield from answers
        return

    with session.transaction(snapshot=True) as conn:
        collection = catalog.require(conn, name)
        attributes = catalog.attributes(conn, collection.id) if collection.is_open else None

    def answer(query: dict[str, Any]) -> list[Match]:
        return [Match(*row) for row in session.query(nearest_statement(given | query), given | query)]

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        run = pool.map if session.concurrent else map
        for batch in batches:
            for part in batch.parts(QUERIES_AT_ONCE):
                yield from zip(part.keys.to_pylist(), run(answer, _queries(part, attributes)), strict=True)


def _suits_kernel(session: Session, name: str, batches: list[Batch]) -> bool:
    spare = sum(map(len, batches)) - KERNEL_QUERIES
    if spare < 0:
        return False
    ((objects, width),) = session.query("SELECT objects, attributes FROM binsim.collections WHERE name = %s", [name])
    return bool(objects <= 1000 * spare and objects * (width // 8 + 64) <= KERNEL_BYTES)


def _queries(batch: Batch, items: list[catalog.Attribute] | None) -> Iterator[dict[str, Any]]:
    """By bits; but by names for an open collection, which may grow meanwhile and may lack some of the items."""
    states = np.unpackbits(batch.present, axis=1, count=batch.width)
    if batch.unknown is not None:
        states += 2 * np.unpackbits(batch.unknown, axis=1, count=batch.width)
    if items is None:
        yield from ({"bits": row.tobytes().translate(b"01?" + bytes(253)).decode()} for row in states)
        return
    symmetric = {item.position for item in items if item.kind == "symmetric"}
    for row in states:
        present = [
            items[place].term(row[place]) if place < len(items) else f"\x01new item {place}"
            for place in symmetric.union(np.flatnonzero(row).tolist())
            if row[place] != 2
        ]
        yield {
            "present": present,
            "unknown": [items[place].name for place in np.flatnonzero(row[: len(items)] == 2)],
        }
