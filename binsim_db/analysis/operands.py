"""Objects in the form that is counted, which holds only the attributes that a measure counts."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.analysis.columns import Columns, choose_columns, place
from binsim_db.analysis.marks import Integers, Marks, sizes
from binsim_db.bits.batch import Batch
from binsim_db.bits.weights import Weights
from binsim_db.core.measures import Measure

WORDS_AT_ONCE = 1 << 21


class Totals(NamedTuple):
    """For each object, either how many attributes it has of each sort, or what they weigh."""

    ones: Integers
    unknowns: Integers
    symmetric_zeros: Integers
    counted: Integers  # A comparison with this object as the query spans these attributes.

    def take(self, rows: Integers) -> Totals:
        return Totals._make(part[rows] for part in self)


class Operands(NamedTuple):
    """All but `columns` have a row for each object."""

    present: Marks
    unknown: Marks
    symmetric_absent: Marks
    counts: Totals
    weights: Totals  # Without weights, these are the counts.
    rank: Integers  # This is the position of the key in bytewise order.
    columns: Columns

    def take(self, rows: Integers) -> Operands:
        """The given rows, with their ranks numbered again from 0."""
        marks = (part.take(rows) for part in (self.present, self.unknown, self.symmetric_absent))
        counts = self.counts.take(rows)
        weights = self.weights.take(rows) if self.columns.weighted else counts
        return Operands._make((*marks, counts, weights, inverse(np.argsort(self.rank[rows])), self.columns))


def prepare(batch: Batch, symmetric_mask: str, measure: Measure, weights: Weights | None = None) -> Operands:
    """Objects to be searched. `symmetric_mask` is as wide as the collection."""
    operands = prepare_queries(batch, choose_columns(batch, symmetric_mask, measure, weights))
    return operands._replace(rank=inverse(in_key_order(batch.keys)))


def prepare_queries(batch: Batch, columns: Columns) -> Operands:
    """Queries, put into the `columns` of the objects that they will be compared with. They rank in their own order.

    The batch may be wider than the collection: its further attributes are new items, which no stored object has.
    """
    nothing = np.zeros((len(batch), 0), np.uint64)
    present, new_items = place(columns, batch.present)
    unknown = Marks.of(nothing) if batch.unknown is None else place(columns, batch.unknown)[0]
    if unknown.words.size and not unknown.words.any():
        unknown = unknown._replace(words=nothing)

    symmetric_absent = Marks.of(nothing)
    if len(used := columns.symmetric[0].nonzero()[0]):
        possible = present.words[:, used] | unknown.words[:, used] if unknown.words.size else present.words[:, used]
        symmetric_absent = Marks.of(np.ascontiguousarray(~possible & columns.symmetric[:, used]))

    counts = weights = Totals(
        sizes(present, None) + new_items,
        sizes(unknown, None),
        sizes(symmetric_absent, None),
        columns.counted + new_items,
    )
    if columns.weighted:
        weights = Totals(
            sizes(present, columns.units) + new_items * columns.other_units,
            sizes(unknown, columns.units),
            sizes(symmetric_absent, columns.symmetric_units),
            columns.counted_units + new_items * columns.other_units,
        )
    return Operands(present, unknown, symmetric_absent, counts, weights, np.arange(len(batch)), columns)


def in_key_order(keys: pa.Array) -> Integers:
    """The rows, sorted by the bytes of their keys."""
    return np.array(pc.sort_indices(keys), np.int64)


def inverse(permutation: Integers) -> Integers:
    """For each number, the index at which the permutation holds it."""
    indices = np.empty(len(permutation), np.int64)
    indices[permutation] = np.arange(len(permutation))
    return indices
