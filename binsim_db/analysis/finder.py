"""Finds the matches of many queries among a set of objects."""

from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from binsim_db.analysis.arithmetic import Rule, compare, rounded, tie_break, within
from binsim_db.analysis.operands import WORDS_AT_ONCE, Floats, Integers, Operands
from binsim_db.bits.workers import in_parts

if TYPE_CHECKING:
    from binsim_db.analysis.sifter import Sifter

# Up to this many words compared, NumPy is done before Numba would have been loaded.
SMALL_JOB = 20_000_000
WORDS_OF_OVERHEAD = 30  # scoring and sorting a pair, in the same unit


class Found(NamedTuple):
    """Pairs of rows, and how they compare."""

    query: Integers
    object: Integers
    similarity: Floats
    distance: Floats
    q: Integers
    r: Integers
    s: Integers
    t: Integers
    unknown: Integers

    def take(self, which: Integers | NDArray[np.bool_]) -> "Found":
        return Found._make(column[which] for column in self)

    def starts(self) -> Integers:
        """For each pair, where its query's pairs begin."""
        first = np.diff(self.query, prepend=-1) != 0
        return np.maximum.accumulate(np.where(first, np.arange(len(first)), 0))

    def ranks(self) -> Integers:
        return np.arange(1, len(self.query) + 1) - self.starts()


def is_small(pairs: int, objects: Operands) -> bool:
    return pairs * cost_of_a_pair(objects) <= SMALL_JOB


def cost_of_a_pair(objects: Operands) -> int:
    return int(objects.present.shape[1]) + WORDS_OF_OVERHEAD


def compare_in_numpy(rule: Rule, queries: Operands, i: Integers, objects: Operands, j: Integers) -> Found:
    with np.errstate(all="ignore"):
        return Found(i, j, *compare(rule, queries, i, objects, j))


class Finder:
    """With no separate queries, each object is a query and is left out of its own matches."""

    def __init__(self, rule: Rule, objects: Operands, queries: Operands | None = None) -> None:
        self.rule = rule
        self.objects = objects
        self.queries = objects if queries is None else queries
        # Rows with one number are not paired. A caller may unite groups while a search runs.
        self.groups = np.arange(len(objects.ones) if queries is None else 0)
        self._sifter: Sifter | None = None
        if not is_small(len(self.queries.ones) * len(objects.ones), objects):
            from binsim_db.analysis import sifter

            self._sifter = sifter.Sifter(rule, self.queries, objects, self.groups)

    def find(
        self,
        rows: Integers,
        *,
        k: int | None = None,
        with_ties: bool = False,
        later_keys_only: bool = False,
        ordered: bool = True,
    ) -> Generator[tuple[Integers, Found], None, None]:
        """Yields parts of `rows` with their matches: query by query and best first, if `ordered`."""
        if k is not None and k >= len(self.objects.ones):
            k = None
        stop = np.zeros(1, bool)

        def job(part: slice) -> Found | None:
            if self._sifter is None:
                candidates = self._every_pair(rows[part], later_keys_only)
            elif sifted := self._sifter.candidates(rows[part], k, with_ties, later_keys_only, stop):
                candidates = sifted
            else:
                return None
            places, j = candidates
            found = self.compare(rows[part][places], j)
            matches = np.flatnonzero(within(self.rule, found.similarity, found.distance))
            if not ordered:
                return found.take(matches)
            tie = tie_break(found.unknown[matches], self.objects.rank[j[matches]])
            order = np.lexsort((tie, rounded(found.distance[matches]), places[matches]))
            return _first(found.take(matches[order]), k, with_ties)

        if self._sifter is None:
            largest = max(1, WORDS_AT_ONCE // max(1, len(self.objects.ones) * cost_of_a_pair(self.objects)))
        else:
            largest = self._sifter.largest_part(k)
        with closing(in_parts(job, len(rows), largest, stop)) as parts:
            for part, found in parts:
                yield rows[part], found

    def compare(self, i: Integers, j: Integers) -> Found:
        if self._sifter is None:
            return compare_in_numpy(self.rule, self.queries, i, self.objects, j)
        return Found(i, j, *self._sifter.compare(i, j))

    def _every_pair(self, rows: Integers, later_keys_only: bool) -> tuple[Integers, Integers]:
        wanted = np.ones((len(rows), len(self.objects.ones)), bool)
        if len(self.groups):
            wanted &= self.groups[rows, None] != self.groups
        if later_keys_only:
            wanted &= self.objects.rank[rows, None] < self.objects.rank
        places, j = np.nonzero(wanted)
        return places, j


def _first(found: Found, k: int | None, with_ties: bool) -> Found:
    if k is None:
        return found
    kept = found.ranks() <= k
    if with_ties:
        order = rounded(found.distance)
        kept |= order == order[np.minimum(found.starts() + k - 1, len(order) - 1)]
    return found.take(kept)
