"""A collection as it was at one moment, ready to be compared under one measure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from binsim_db.analysis.arithmetic import Rule, make_rule
from binsim_db.analysis.operands import Integers, Operands, prepare
from binsim_db.core.measures import ChosenMeasure
from binsim_db.postgres.session import Connection
from binsim_db.store.catalog import choose_measure
from binsim_db.store.storage import read_snapshot

DEFAULT_K = 10


@dataclass(frozen=True)
class Snapshot:
    name: str
    measure: ChosenMeasure
    rule: Rule
    k: int | None  # None: all that meet the threshold
    symmetric_mask: str
    keys: pa.Array  # in order of arrival, like the rest
    metadata: pa.Array | None
    objects: Operands

    def __len__(self) -> int:
        return len(self.keys)

    def rows(self) -> Integers:
        return np.arange(len(self))


def take_snapshot(
    conn: Connection,
    name: str,
    *,
    measure: str | None,
    min_known: int | None,
    where: str | Sequence[str] | None,
    k: int | None = None,
    min_similarity: float | None = None,
    max_distance: float | None = None,
    metadata: bool = False,
) -> Snapshot:
    chosen = choose_measure(
        conn,
        name,
        measure,
        k=k,
        min_similarity=min_similarity,
        max_distance=max_distance,
        min_known=min_known,
    )
    collection, batch = read_snapshot(conn, name, where=where, metadata=metadata)
    if k is None and min_similarity is None and max_distance is None:
        k = DEFAULT_K
    return Snapshot(
        name,
        chosen,
        make_rule(chosen, min_similarity, max_distance, min_known),
        None if k is None else int(k),
        collection.symmetric_mask,
        batch.keys,
        batch.metadata,
        prepare(batch, collection.symmetric_mask, chosen.measure),
    )
