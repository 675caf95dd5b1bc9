"""The distance between every two objects."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
lazy from scipy.cluster.hierarchy import leaves_list, linkage

from binsim_db.analysis.finder import compare_in_numpy, cost_of_a_pair, is_small
from binsim_db.analysis.marks import Floats, Integers
from binsim_db.analysis.operands import WORDS_AT_ONCE
from binsim_db.analysis.results import Progress
from binsim_db.analysis.snapshot import Snapshot
from binsim_db.bits.workers import in_parts
from binsim_db.core.errors import InputError
from binsim_db.core.results import require_pandas
lazy from binsim_db.analysis.pair_kernels import fill_triangle

if TYPE_CHECKING:
    import pandas as pd

COMPILED_WORDS_AT_ONCE = 16 * WORDS_AT_ONCE
MOST_OPTIMALLY_ORDERED = 500  # Finding the best order of leaves takes cubic time.


@dataclass(frozen=True, eq=False, repr=False)
class DistanceMatrix:
    """A distance is NaN where the pair cannot be compared. NumPy and SciPy's `linkage` see this as `condensed`."""

    keys: list[str]
    measure: str
    forward: Floats  # These lead from each object to every later one, in the order of SciPy's `pdist`.
    backward: Floats  # These lead the other way. It is the same array, unless the measure has a direction.

    def __repr__(self) -> str:
        return f"<DistanceMatrix of {len(self.keys):,} objects by {self.measure}: see square() and to_pandas()>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.condensed, dtype, copy=copy)

    @property
    def directed(self) -> bool:
        return self.backward is not self.forward

    @property
    def farthest(self) -> float:
        """The greatest distance, or 1 if none is above 0."""
        return float(np.fmax.reduce(np.r_[self.forward, self.backward], initial=0)) or 1.0

    @property
    def condensed(self) -> Floats:
        if self.directed:
            raise InputError(
                f"{self.measure} gives each pair two distances, and a condensed matrix holds one. "
                "Use square(), or equal weights."
            )
        return self.forward

    def tree(self) -> Floats:
        """SciPy's average linkage. It takes a pair that cannot be compared to be as far apart as any."""
        both_ways = (self.forward + self.backward) / 2
        distances = np.where(np.isnan(both_ways), self.farthest, both_ways).clip(0)
        tree: Floats = linkage(distances, "average", optimal_ordering=len(self.keys) <= MOST_OPTIMALLY_ORDERED)
        return tree

    def clustered_order(self) -> list[int]:
        """The rows in the order of a heat map, in which similar objects stand together."""
        return list(range(len(self.keys))) if len(self.keys) < 2 else leaves_list(self.tree()).tolist()

    def rows(self) -> Iterator[Floats]:
        """The rows of `square()`, one at a time."""
        count = len(self.keys)
        starts = _row_starts(count)
        before_start = starts[:-1] - np.arange(count) - 1
        for row in range(count):
            earlier = self.backward[before_start[:row] + row]
            yield np.concatenate([earlier, [0.0], self.forward[starts[row] : starts[row + 1]]])

    def square(self) -> Floats:
        """The row's object is the query. The diagonal is 0."""
        square = np.empty((len(self.keys), len(self.keys)))
        for number, row in enumerate(self.rows()):
            square[number] = row
        return square

    def to_pandas(self) -> "pd.DataFrame":  # noqa: UP037 (The signature can be read without pandas.)
        return require_pandas().DataFrame(self.square(), index=self.keys, columns=self.keys, copy=False)


def distance_matrix(snapshot: Snapshot, progress: Progress) -> DistanceMatrix:
    total = len(snapshot) * (1 + snapshot.rule.directed)
    forward = _triangle(snapshot, False, progress, total)
    backward = _triangle(snapshot, True, progress, total) if snapshot.rule.directed else forward
    return DistanceMatrix(snapshot.keys.to_pylist(), snapshot.measure.label, forward, backward)


def _row_starts(count: int) -> Integers:
    """Where each object's distances begin in the condensed form, and then where the last ones end."""
    return np.append(0, np.arange(count - 1, -1, -1).cumsum())


def _triangle(snapshot: Snapshot, backward: bool, progress: Progress, total: int) -> Floats:
    rule, objects, rows = snapshot.rule, snapshot.objects, snapshot.rows()
    starts = _row_starts(len(rows))
    distances = np.empty(starts[-1])
    small = is_small(len(distances), objects)
    if not small:
        fill_triangle(rule, objects, rows[:0], backward, distances)  # Compile now, in the thread that Ctrl-C reaches.

    def fill(part: slice) -> int:
        target = distances[starts[part.start] : starts[part.stop]]
        if small:
            in_part, later = np.nonzero(rows[part, None] < rows)
            i, j = (later, rows[part][in_part]) if backward else (rows[part][in_part], later)
            target[:] = compare_in_numpy(rule, objects, i, objects, j).distance
        else:
            fill_triangle(rule, objects, rows[part], backward, target)
        return len(rows[part])

    words = WORDS_AT_ONCE if small else COMPILED_WORDS_AT_ONCE
    largest = max(1, words // max(1, len(rows) * cost_of_a_pair(objects)))
    with closing(in_parts(fill, len(rows), largest)) as parts:
        for _, filled in parts:
            progress(filled, total)
    return distances
