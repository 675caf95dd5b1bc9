"""A collection as it was at one moment, ready to be compared under one measure."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from binsim_db.analysis.arithmetic import Rule, make_rule
from binsim_db.analysis.marks import Integers
from binsim_db.analysis.operands import Operands, prepare
from binsim_db.core.measures import ChosenMeasure
from binsim_db.core.search_options import SearchOptions
from binsim_db.postgres.session import Connection
from binsim_db.store import weights
from binsim_db.store.catalog import choose_measure
from binsim_db.store.storage import read_snapshot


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


def take_snapshot(conn: Connection, name: str, options: SearchOptions, *, metadata: bool = False) -> Snapshot:
    chosen = choose_measure(conn, name, options)
    collection, batch = read_snapshot(conn, name, options, metadata=metadata)
    return Snapshot(
        name,
        chosen,
        make_rule(chosen, options.min_similarity, options.max_distance, options.min_known),
        options.most_matches,
        collection.symmetric_mask,
        batch.keys,
        batch.metadata,
        prepare(batch, collection.symmetric_mask, chosen.measure, weights.read(conn, collection.id)),
    )
