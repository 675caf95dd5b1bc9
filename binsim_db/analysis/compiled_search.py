"""Prepares the memory that the compiled search works in, and reads its answers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from binsim_db.analysis.arithmetic import Rule, any_marked, rank_in
from binsim_db.analysis.marks import Floats, Integers
from binsim_db.analysis.operands import Operands, inverse
from binsim_db.analysis.pair_kernels import compare_pairs
from binsim_db.analysis.search_kernel import GAVE_UP, Scope, Workspace, search_blocks
from binsim_db.analysis.slices import MARKS, Addends, aligned_words, build_slices, offsets_needed
from binsim_db.bits.vectors import WORDS
from binsim_db.core.measures import MEASURES

QUERIES_AT_ONCE = 2048  # This many make it worth bringing a block into the cache.
OFFSETS_AT_ONCE = 1 << 22
MATCHES_AT_ONCE = 1 << 18
EMPTY = np.iinfo(np.int64).max  # This tie-break marks an empty node of a heap.


class CompiledSearch:
    def __init__(self, rule: Rule, queries: Operands, objects: Operands, groups: Integers) -> None:
        self._rule, self._queries, self._objects, self._groups = rule, queries, objects, groups
        self._slices = build_slices(objects)
        self._by_rank = inverse(objects.rank)
        self._offsets_per_query = offsets_needed(queries)
        # Compile now, in the thread that Ctrl-C reaches.
        no_rows = np.zeros(0, np.int64)
        self.matches(no_rows, 1, False, False, np.zeros(1, bool))
        self.compare(no_rows, no_rows)

    def largest_part(self, k: int | None) -> int:
        return max(1, min(QUERIES_AT_ONCE, OFFSETS_AT_ONCE // self._offsets_per_query, MATCHES_AT_ONCE // (k or 1)))

    def matches(
        self, rows: Integers, k: int | None, with_ties: bool, later_keys_only: bool, stop: NDArray[np.bool_]
    ) -> tuple[Integers, Integers] | None:
        """The matches in no order, as indices into `rows` and rows of the objects.

        It returns None if there are too many to hold, or if it was stopped.
        """
        scope = scope_for(self._rule, self._objects, self._groups, later_keys_only, stop)
        worst = np.full((len(rows), k or 1), np.inf)
        if k is not None:
            work = workspace(worst, self._offsets_per_query, room=0)
            if self._search(rows, scope, work) == GAVE_UP:
                return None
            if not with_ties:
                in_rows, columns = np.nonzero(work.ties != EMPTY)
                return in_rows, self._by_rank[rank_in(work.ties[in_rows, columns])]
            worst = work.distances[:, :1].copy()  # A second search lists all that are as near as the k-th.

        # There is always room for all the matches of one query.
        work = workspace(worst, self._offsets_per_query, room=max(MATCHES_AT_ONCE, len(self._by_rank)))
        count = self._search(rows, scope, work)
        return None if count == GAVE_UP else (work.matches[:count, 0].copy(), work.matches[:count, 1].copy())

    def compare(self, i: Integers, j: Integers) -> tuple[Any, ...]:
        scores, counts = np.empty((2, len(i))), np.empty((5, len(i)), np.int64)
        compare_pairs(self._rule, self._queries, i, self._objects, j, scores, counts)
        return (*scores, *counts)

    def _search(self, rows: Integers, scope: Scope, work: Workspace) -> int:
        return search_blocks(self._rule, self._queries, rows, self._objects, self._slices, scope, work)


def scope_for(rule: Rule, objects: Operands, groups: Integers, later_keys_only: bool, stop: NDArray[np.bool_]) -> Scope:
    has_unknown = any_marked(objects.unknown)
    return Scope(groups, later_keys_only, MEASURES[rule.measure].falls_with_t and has_unknown, stop)


def workspace(distances: Floats, offsets_per_query: int, room: int) -> Workspace:
    count = len(distances)
    return Workspace(
        distances,
        ties=np.full(distances.shape, EMPTY),
        addends=Addends.empty(count, offsets_per_query),
        least_overlap=np.zeros(count, np.int64),
        least_overlap_basis=np.full(count, -1),
        planes=aligned_words(MARKS + WORDS),
        matches=np.empty((room, 2), np.int64),
    )
