"""Prepares the memory that the compiled search works in, and reads its answers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from binsim_db.analysis.arithmetic import Rule, rank_in
from binsim_db.analysis.kernels import compare_pairs
from binsim_db.analysis.operands import Floats, Integers, Operands, inverse
from binsim_db.analysis.sieve import GAVE_UP, Scope, Workspace, sift
from binsim_db.analysis.slices import GROUP, MASK, aligned_words, build_slices
from binsim_db.bits.vectors import WORDS
from binsim_db.core.measures import MEASURES

QUERIES_AT_ONCE = 2048  # enough to pay for bringing a block into the cache
OFFSETS_AT_ONCE = 1 << 20
MATCHES_AT_ONCE = 1 << 18
NOBODY = np.iinfo(np.int64).max  # the tie-break of an empty place in a heap


class Sifter:
    def __init__(self, rule: Rule, queries: Operands, objects: Operands, groups: Integers) -> None:
        self._rule, self._queries, self._objects, self._groups = rule, queries, objects, groups
        self._slices = build_slices(objects)
        self._by_rank = inverse(objects.rank)
        self._offsets_per_query = int(queries.ones.max(initial=0)) + GROUP
        # Compile now, in the thread that Ctrl-C reaches.
        no_rows = np.zeros(0, np.int64)
        self.candidates(no_rows, 1, False, False, np.zeros(1, bool))
        self.compare(no_rows, no_rows)

    def largest_part(self, k: int | None) -> int:
        return max(1, min(QUERIES_AT_ONCE, OFFSETS_AT_ONCE // self._offsets_per_query, MATCHES_AT_ONCE // (k or 1)))

    def candidates(
        self, rows: Integers, k: int | None, with_ties: bool, later_keys_only: bool, stop: NDArray[np.bool_]
    ) -> tuple[Integers, Integers] | None:
        """The matches, unordered, as places in `rows` and objects. None if too many, or if stopped."""
        hide_t = MEASURES[self._rule.measure].falls_with_t and self._objects.unknown.size > 0
        scope = Scope(self._groups, later_keys_only, hide_t, stop)
        worst = np.full((len(rows), k or 1), np.inf)
        if k is not None:
            work = self._workspace(worst, room=0)
            if self._sift(rows, scope, work) == GAVE_UP:
                return None
            if not with_ties:
                places, columns = np.nonzero(work.ties != NOBODY)
                return places, self._by_rank[rank_in(work.ties[places, columns])]
            worst = work.orders[:, :1].copy()

        # One query's matches always fit.
        work = self._workspace(worst, room=max(MATCHES_AT_ONCE, len(self._by_rank)))
        count = self._sift(rows, scope, work)
        return None if count == GAVE_UP else (work.found[:count, 0].copy(), work.found[:count, 1].copy())

    def compare(self, i: Integers, j: Integers) -> tuple[Any, ...]:
        scores, counts = np.empty((2, len(i))), np.empty((5, len(i)), np.int64)
        compare_pairs(self._rule, self._queries, i, self._objects, j, scores, counts)
        return (*scores, *counts)

    def _sift(self, rows: Integers, scope: Scope, work: Workspace) -> int:
        return sift(self._rule, self._queries, rows, self._objects, self._slices, scope, work)

    def _workspace(self, orders: Floats, room: int) -> Workspace:
        count = len(orders)
        return Workspace(
            orders,
            ties=np.full(orders.shape, NOBODY),
            offsets=np.empty((count, self._offsets_per_query), np.uint32),
            listed=np.zeros(count, np.int64),
            least=np.zeros(count, np.int64),
            least_for=np.full(count, -1),
            planes=aligned_words(MASK + WORDS),
            found=np.empty((room, 2), np.int64),
        )
