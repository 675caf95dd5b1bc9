"""Some segments' objects in memory, which propose the best keys for one query at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from binsim_db.analysis.arithmetic import Rule, rank_in
from binsim_db.analysis.compiled_search import EMPTY, scope_for, workspace
from binsim_db.analysis.operands import Operands, inverse, prepare, prepare_queries
from binsim_db.analysis.search_kernel import GAVE_UP, search_blocks
from binsim_db.analysis.slices import build_slices, offsets_needed
from binsim_db.bits.batch import Batch
from binsim_db.bits.sparse import cheaper
from binsim_db.bits.weights import Weights
from binsim_db.core.measures import MEASURES, TIE_SCALE
from binsim_db.store.proposals import Boundary, QueryOutline, Segment

MOST_PROPOSED = 20_000
ANY_UNKNOWN = 2**31 - 1
NO_BOUNDARY = Boundary(np.inf, ANY_UNKNOWN, "")

# One copy serves every measure. It holds all attributes, and a query is taken not to know those that don't count.
_TELLS_ALL_APART = next(measure for measure in MEASURES if measure.reads("t_symmetric"))
_ONE_KEY = pa.array([""], pa.large_string())
_ONE_ROW = np.zeros(1, np.int64)
_NO_GROUPS = np.zeros(0, np.int64)
_NEVER_STOP = np.zeros(1, bool)


class CopiedPart:
    """It never changes, so any number of threads can search it at once."""

    def __init__(self, segments: Sequence[Segment], batch: Batch, symmetric_mask: str, weights: Weights | None) -> None:
        self.segments = segments
        self._objects = prepare(batch, symmetric_mask, _TELLS_ALL_APART, weights)
        self._slices = build_slices(self._objects, for_single_queries=True)
        keys = batch.keys.to_pylist()
        self._keys = np.array(keys, np.dtypes.StringDType())[inverse(self._objects.rank)]  # by rank
        hashes = np.fromiter(map(hash, keys), np.int64, len(keys))
        self._by_hash = np.argsort(hashes)
        self._hashes = hashes[self._by_hash]
        arrays = {id(array): array for array in _arrays_in(tuple(vars(self).values()))}
        self.bytes: int = batch.keys.nbytes + sum(array.nbytes for array in arrays.values())

    def __len__(self) -> int:
        return len(self._keys)

    def ones_of(self, key: str) -> bytes | None:
        """The bits that an object had when it was copied, if it knew them all and they are held as they are stored."""
        row = self._by_hash[min(int(self._hashes.searchsorted(hash(key))), len(self) - 1)]
        objects = self._objects
        if self._keys[objects.rank[row]] != key or objects.counts.unknowns[row] or not objects.columns.in_order:
            return None
        return bytes(objects.present.words[row])

    def propose(
        self, rule: Rule, outline: QueryOutline, k: int | None, with_ties: bool
    ) -> tuple[list[str], Boundary] | None:
        """The best keys, and a boundary after which every other match comes. None if they would be too many."""
        query = self._as_query(outline)
        scope = scope_for(rule, self._objects, _NO_GROUPS, False, _NEVER_STOP)
        last = NO_BOUNDARY
        if k is not None:
            work = workspace(np.full((1, k), np.inf), offsets_needed(query), room=0)
            search_blocks(rule, query, _ONE_ROW, self._objects, self._slices, scope, work)
            ties = work.ties[0]
            if ties[0] == EMPTY:
                return self._keys[rank_in(ties[ties != EMPTY])].tolist(), last
            if not with_ties:
                # The database would have to sort the keys, to look them up.
                keys = self._keys[np.sort(rank_in(ties))].tolist()
                unknown = outline.counted - int(query.counts.counted[0]) + (int(ties[0]) >> 32)
                return keys, Boundary(float(work.distances[0, 0]), unknown, self._keys[rank_in(ties[0])])
            # The database looks for ties with a little tolerance.
            last = Boundary(float(work.distances[0, 0]) + 2, ANY_UNKNOWN, "")
        work = workspace(np.full((1, 1), last.distance), offsets_needed(query), room=MOST_PROPOSED)
        count = search_blocks(rule, query, _ONE_ROW, self._objects, self._slices, scope, work)
        return None if count == GAVE_UP else (self._keys[self._objects.rank[work.matches[:count, 1]]].tolist(), last)

    def _as_query(self, outline: QueryOutline) -> Operands:
        columns = self._objects.columns
        ones = outline.ones() if columns.in_order else cheaper(outline.ones(), outline.width)
        query = prepare_queries(Batch(_ONE_KEY, outline.width, ones, outline.left_out()), columns)
        # The collection may have gained attributes since it was copied, and the outline counts those too.
        query.counts.counted[0] = outline.known + query.counts.unknowns[0]
        if columns.weighted:
            query.weights.counted[0] = outline.known_units + query.weights.unknowns[0]
        return query


def propose(
    parts: Sequence[CopiedPart], rule: Rule, outline: QueryOutline, k: int | None, with_ties: bool
) -> tuple[list[str], Boundary] | None:
    """The same for several parts. Each need only propose what can beat the boundary of those before it."""
    keys, last = [], NO_BOUNDARY
    for part in parts:
        if (found := part.propose(rule, outline, k, with_ties)) is None:
            return None
        keys += found[0]
        last = min(last, found[1])
        if len(parts) > 1:
            rule = rule._replace(max_distance=min(rule.max_distance, (last.distance + 1) / TIE_SCALE * (1 + 1e-15)))
    return keys, last


def _arrays_in(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return [array for part in value for array in _arrays_in(part)]
    return [value] if isinstance(value, np.ndarray) else []
