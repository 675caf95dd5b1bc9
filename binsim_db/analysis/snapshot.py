"""A collection as it was at one moment, ready to be compared under one measure."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from binsim_db.analysis.arithmetic import Rule, make_rule
from binsim_db.analysis.finder import Finder
from binsim_db.analysis.marks import Integers
from binsim_db.analysis.operands import Operands, prepare, prepare_queries
from binsim_db.analysis.translation import translated
from binsim_db.bits.batch import concatenate
from binsim_db.core.measures import ChosenMeasure
from binsim_db.core.search_options import SearchOptions
from binsim_db.postgres.session import Connection
from binsim_db.store import weights
from binsim_db.store.catalog import choose_measure
from binsim_db.store.storage import read_objects, read_snapshot


class Side(NamedTuple):
    """The objects on one side of a comparison, in order of arrival."""

    name: str
    keys: pa.Array
    metadata: pa.Array | None
    operands: Operands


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
    visitors: Side | None = None  # the objects of another collection, if those are the queries

    @property
    def searched(self) -> Side:
        return Side(self.name, self.keys, self.metadata, self.objects)

    @property
    def asking(self) -> Side:
        return self.visitors or self.searched

    def finder(self) -> Finder:
        return Finder(self.rule, self.objects, None if self.visitors is None else self.visitors.operands)

    def __len__(self) -> int:
        return len(self.keys)

    def rows(self) -> Integers:
        return np.arange(len(self))


def take_snapshot(
    conn: Connection,
    name: str,
    options: SearchOptions,
    *,
    metadata: bool = False,
    also: Collection[str] = (),
    asking: str | None = None,
) -> Snapshot:
    """`also` are keys to take whatever the filters say. `asking` names a collection whose objects are the queries."""
    chosen = choose_measure(conn, name, options)
    collection, batch = read_snapshot(conn, name, options, metadata=metadata)
    if also and (left_out := set(also).difference(batch.keys.to_pylist())):
        batch = concatenate([batch, *read_objects(conn, collection, keys=sorted(left_out))])
    objects = prepare(batch, collection.symmetric_mask, chosen.measure, weights.read(conn, collection.id))
    visitors = None
    if asking is not None:
        home, queries = read_snapshot(conn, asking, SearchOptions(), metadata=metadata)
        operands = prepare_queries(translated(conn, queries, home, collection), objects.columns)
        visitors = Side(asking, queries.keys, queries.metadata, operands)
    return Snapshot(
        name,
        chosen,
        make_rule(chosen, options.min_similarity, options.max_distance, options.min_known),
        options.most_matches,
        collection.symmetric_mask,
        batch.keys,
        batch.metadata,
        objects,
        visitors,
    )
