"""Finds the matches of many queries among a set of objects."""

from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from binsim_db.analysis.arithmetic import Rule, compare, rounded, tie_break, within
from binsim_db.analysis.marks import Floats, Integers
from binsim_db.analysis.operands import WORDS_AT_ONCE, Operands
from binsim_db.bits.workers import in_parts
lazy from binsim_db.analysis.compiled_search import CompiledSearch

# NumPy compares this many words in less time than Numba takes to load.
SMALL_JOB = 20_000_000
WORDS_OF_OVERHEAD = 30  # Scoring and sorting a pair takes as long as comparing this many words.
WORDS_PER_LISTED = 8
WORDS_PER_WEIGHED = 4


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

    def take(self, which: Integers | NDArray[np.bool_]) -> Found:
        return Found._make(column[which] for column in self)

    def starts(self) -> Integers:
        """For each pair, the index of the first pair that has the same query."""
        first = np.diff(self.query, prepend=-1) != 0
        return np.maximum.accumulate(np.where(first, np.arange(len(first)), 0))

    def ranks(self) -> Integers:
        return np.arange(1, len(self.query) + 1) - self.starts()


def is_small(pairs: int, objects: Operands) -> bool:
    return pairs * cost_of_a_pair(objects) <= SMALL_JOB


def cost_of_a_pair(objects: Operands) -> int:
    listed = (len(objects.present.listed) + len(objects.unknown.listed)) // max(1, len(objects.rank))
    words = int(objects.present.words.shape[1]) + WORDS_PER_LISTED * listed
    return words * (WORDS_PER_WEIGHED if objects.columns.weighted else 1) + WORDS_OF_OVERHEAD


def compare_in_numpy(rule: Rule, queries: Operands, i: Integers, objects: Operands, j: Integers) -> Found:
    with np.errstate(all="ignore"):
        return Found(i, j, *compare(rule, queries, i, objects, j))


class Finder:
    """Searches the objects. If no queries are given, each object is a query and is left out of its own matches."""

    def __init__(self, rule: Rule, objects: Operands, queries: Operands | None = None) -> None:
        self.rule = rule
        self.objects = objects
        self.queries = objects if queries is None else queries
        # Objects with the same group number are not paired. A caller may unite groups while a search runs.
        self.groups = np.arange(len(objects.rank) if queries is None else 0)
        self._compiled: CompiledSearch | None = None
        if not is_small(len(self.queries.rank) * len(objects.rank), objects):
            self._compiled = CompiledSearch(rule, self.queries, objects, self.groups)

    def find(
        self,
        rows: Integers,
        *,
        k: int | None = None,
        with_ties: bool = False,
        later_keys_only: bool = False,
        ordered: bool = True,
    ) -> Generator[tuple[Integers, Found]]:
        """Yields the queries in `rows`, a part at a time, each part with its matches.

        If `ordered`, the matches come query by query and best first. With `later_keys_only`, a query is paired only
        with objects whose keys come after its own, which gives each pair once.
        """
        if k is not None and k >= len(self.objects.rank):
            k = None
        stop = np.zeros(1, bool)

        def job(part: slice) -> Found | None:
            if self._compiled is None:
                candidates = self._every_pair(rows[part], later_keys_only)
            elif listed := self._compiled.matches(rows[part], k, with_ties, later_keys_only, stop):
                candidates = listed
            else:
                return None
            in_part, j = candidates
            found = self.compare(rows[part][in_part], j)
            matches = np.flatnonzero(within(self.rule, found.similarity, found.distance))
            if not ordered:
                return found.take(matches)
            tie = tie_break(found.unknown[matches], self.objects.rank[j[matches]])
            order = np.lexsort((tie, rounded(found.distance[matches]), in_part[matches]))
            return _first_k(found.take(matches[order]), k, with_ties)

        if self._compiled is None:
            largest = max(1, WORDS_AT_ONCE // max(1, len(self.objects.rank) * cost_of_a_pair(self.objects)))
        else:
            largest = self._compiled.largest_part(k)
        with closing(in_parts(job, len(rows), largest, stop)) as parts:
            for part, found in parts:
                yield rows[part], found

    def compare(self, i: Integers, j: Integers) -> Found:
        if self._compiled is None:
            return compare_in_numpy(self.rule, self.queries, i, self.objects, j)
        return Found(i, j, *self._compiled.compare(i, j))

    def _every_pair(self, rows: Integers, later_keys_only: bool) -> tuple[Integers, Integers]:
        wanted = np.ones((len(rows), len(self.objects.rank)), bool)
        if len(self.groups):
            wanted &= self.groups[rows, None] != self.groups
        if later_keys_only:
            wanted &= self.objects.rank[rows, None] < self.objects.rank
        in_part, j = np.nonzero(wanted)
        return in_part, j


def _first_k(found: Found, k: int | None, with_ties: bool) -> Found:
    if k is None:
        return found
    kept = found.ranks() <= k
    if with_ties:
        order = rounded(found.distance)
        kept |= order == order[np.minimum(found.starts() + k - 1, len(order) - 1)]
    return found.take(kept)
