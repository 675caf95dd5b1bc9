"""The compiled search. It bounds the scores of a whole block, and compares only the objects that could match.

Throughout, `i` is a row of `queries`, `j` is a row of `objects`, and `n` is the query's row in the workspace.
The overlap of a pair is the weight of the query's ones that are present or unknown in the object, in the steps that
`slices` explains. Without weights it is their number.

Slices know nothing of listed attributes. So a query first meets each object with which it shares one, and the blocks
then answer only for the other objects.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from binsim_db.analysis.arithmetic import Rule, compare, rounded, score, tie_break, within
from binsim_db.analysis.marks import Floats, Integers, Marks, Words
from binsim_db.analysis.operands import Operands
from binsim_db.analysis.scalar_forms import list_bounds, next_shared
from binsim_db.analysis.slices import MARKS, Addends, Slices, add_slices, in_steps, list_slices, mark_at_least
from binsim_db.bits.compiler import inlined, kernel
from binsim_db.bits.vectors import BLOCK, WORDS, lowest_one

GAVE_UP = -1
NONE_LISTED = 1 << 31  # This comes after every attribute.
ROUNDING_ROOM = 1e-14  # Equal scores that come from different counts can differ in their last bits.


class Scope(NamedTuple):
    """Which pairs are looked at."""

    groups: Integers  # Objects of one group are not paired. This is empty if the queries are not the objects.
    later_keys_only: bool
    bound_without_t: bool  # This is so when the measure falls as t rises, and unknowns could lower an object's t.
    stop: NDArray[np.bool_]  # Another thread sets this to end the search.


class Workspace(NamedTuple):
    """The memory that a search works in. All but the last two fields have a row for each query."""

    # Together these two are a heap of the best matches so far. Column 0 holds the worst, which a new match must beat.
    distances: Floats
    ties: Integers
    addends: Addends
    least_overlap: Integers  # An object with less overlap cannot match.
    least_overlap_basis: Integers  # What `_basis` gave when `least_overlap` was last worked out.
    planes: Words  # The overlaps with the current block. See `add_slices`.
    matches: Integers  # If this has any rows, every match is listed here and the heaps stay as they are.


@kernel
def search_blocks(
    rule: Rule,
    queries: Operands,
    rows: Integers,
    objects: Operands,
    slices: Slices,
    scope: Scope,
    work: Workspace,
) -> int:
    """Returns how many matches it listed, or GAVE_UP if they did not fit or it was stopped."""
    listed = 0
    for n in range(len(rows)):
        i = rows[n]
        list_slices(queries, i, slices, work.addends, n)
        first, end = list_bounds(queries.present, i)
        for attribute in queries.present.listed[first:end]:
            if scope.stop[0]:
                return GAVE_UP
            for holder in slices.holders[slices.holder_starts[attribute] : slices.holder_starts[attribute + 1]]:
                j = np.int64(holder)
                if _offer(rule, queries, i, objects, j, np.int64(attribute), scope, work, n) and len(work.matches):
                    if listed == len(work.matches):
                        return GAVE_UP
                    work.matches[listed, 0], work.matches[listed, 1] = n, j
                    listed += 1

    # Blocks are the outer loop, so that one block stays in the cache for all the queries.
    for block in slices.search_order:
        bits = slices.bits[block * slices.block_stride :]
        members = slices.members[block * BLOCK : (block + 1) * BLOCK]
        lightest = slices.lightest[block]
        if scope.stop[0]:
            return GAVE_UP
        for n in range(len(rows)):
            i = rows[n]
            if scope.later_keys_only and slices.last_rank[block] <= queries.rank[i]:
                continue
            fewest_unknown = max(queries.counts.unknowns[i], slices.fewest_unknown[block])
            if queries.counts.counted[i] - fewest_unknown < rule.min_known:
                continue
            best_tie = tie_break(fewest_unknown, slices.first_rank[block])
            if work.least_overlap_basis[n] != _basis(lightest, best_tie, work, n):
                _update_least_overlap(rule, queries, i, scope, lightest, best_tie, work, n)
            most = work.addends.most[n]
            if work.least_overlap[n] > min(most, in_steps(slices.heaviest[block], work.addends.shift[n])):
                continue
            plane_count = add_slices(bits, slices.ahead, work.addends, n, work.least_overlap[n], work.planes)
            if plane_count == 0 or not mark_at_least(work.planes, 0, plane_count, work.least_overlap[n]):
                continue

            for word in range(WORDS):
                marks = work.planes[MARKS + word]
                while marks:
                    member = 64 * word + lowest_one(marks)
                    marks &= marks - np.uint64(1)
                    if member >= len(members):
                        break
                    j = members[member]
                    if not _offer(rule, queries, i, objects, j, np.int64(NONE_LISTED), scope, work, n):
                        continue
                    if len(work.matches) == 0:
                        # A better heap asks for more overlap, which may unmark the rest of this block.
                        _update_least_overlap(rule, queries, i, scope, lightest, best_tie, work, n)
                        mark_at_least(work.planes, 0, plane_count, min(work.least_overlap[n], most))
                        marks &= work.planes[MARKS + word]
                    elif listed < len(work.matches):
                        work.matches[listed, 0], work.matches[listed, 1] = n, j
                        listed += 1
                    else:
                        return GAVE_UP
    return listed


@inlined
def _offer(
    rule: Rule, queries: Operands, i: int, objects: Operands, j: Any, met_at: Any, scope: Scope, work: Workspace, n: int
) -> bool:
    """Whether the object is a match. It then enters the query's heap, unless matches are being listed.

    A pair may be met several times, and counts only when `met_at` is the first listed attribute that it shares.
    """
    if not _in_scope(scope, objects, i, j):
        return False
    similarity, exact_distance, _, _, _, _, unknown = compare(rule, queries, i, objects, j)
    distance, tie = rounded(exact_distance), tie_break(unknown, objects.rank[j])
    if not (within(rule, similarity, exact_distance) and _beats(distance, tie, work, n, 0)):
        return False
    ours = queries.present
    if met_at != min(_first_shared(ours, i, objects.present, j), _first_shared(ours, i, objects.unknown, j)):
        return False
    if len(work.matches) == 0:
        _replace_worst(distance, tie, work, n)
    return True


@inlined
def _first_shared(left: Marks, i: int, right: Marks, j: int) -> int:
    if not (len(left.listed) and len(right.listed)):
        return NONE_LISTED
    end = left.starts[i + 1]
    at, _ = next_shared(left.listed, left.starts[i], end, right.listed, right.starts[j], right.starts[j + 1])
    return int(left.listed[at]) if at < end else NONE_LISTED


@inlined
def _in_scope(scope: Scope, objects: Operands, i: int, j: int) -> bool:
    if scope.later_keys_only and objects.rank[j] <= objects.rank[i]:
        return False
    return len(scope.groups) == 0 or bool(scope.groups[i] != scope.groups[j])


@inlined
def _beats(distance: float, tie: int, work: Workspace, n: int, node: int) -> bool:
    """Whether a match comes before the one at this node of the heap."""
    rival = work.distances[n, node]
    return bool(distance < rival or (distance == rival and tie < work.ties[n, node]))


@inlined
def _replace_worst(distance: float, tie: int, work: Workspace, n: int) -> None:
    node, size = 0, work.distances.shape[1]
    while 2 * node + 1 < size:
        child = 2 * node + 1
        if child + 1 < size and _beats(work.distances[n, child], work.ties[n, child], work, n, child + 1):
            child += 1
        if not _beats(distance, tie, work, n, child):
            break
        work.distances[n, node], work.ties[n, node] = work.distances[n, child], work.ties[n, child]
        node = child
    work.distances[n, node], work.ties[n, node] = distance, tie


@inlined
def _basis(lightest: int, best_tie: int, work: Workspace, n: int) -> int:
    """The two facts of a block that the least overlap depends on: `lightest`, and whether it could win a tie."""
    return 2 * lightest + (1 if best_tie < work.ties[n, 0] else 0)


@inlined
def _update_least_overlap(
    rule: Rule, queries: Operands, i: int, scope: Scope, lightest: int, best_tie: int, work: Workspace, n: int
) -> None:
    """Searches outwards from the previous value, because the new one is seldom far away."""
    low, high = 0, work.addends.most[n] + 1
    tried, reach = min(work.least_overlap[n], high - 1), 1
    while low < high:
        if _could_match(rule, queries, i, scope, lightest, best_tie, work, n, tried):
            high, tried = tried, tried - reach
        else:
            low, tried = tried + 1, tried + reach
        reach = min(2 * reach, high)
        if not low <= tried < high:
            tried = (low + high) // 2
    work.least_overlap[n] = low
    work.least_overlap_basis[n] = _basis(lightest, best_tie, work, n)


@inlined
def _could_match(
    rule: Rule,
    queries: Operands,
    i: int,
    scope: Scope,
    lightest: int,
    best_tie: int,
    work: Workspace,
    n: int,
    overlap: int,
) -> bool:
    """Whether the most favourable sums would match, for an object with this overlap that weighs `lightest` or more."""
    own, shift = queries.weights, work.addends.shift[n]
    q = own.ones[i] if overlap > own.ones[i] >> shift else overlap << shift
    zeros = own.counted[i] - own.ones[i] - own.unknowns[i]
    s = min(zeros, max(0, lightest - q - own.unknowns[i]))
    t = 0 if scope.bound_without_t else zeros - s
    similarity, distance = score(rule, queries.columns.unit, q, own.ones[i] - q, s, t, min(t, own.symmetric_zeros[i]))
    similarity, distance = similarity + ROUNDING_ROOM, distance - ROUNDING_ROOM
    return bool(within(rule, similarity, distance)) and _beats(rounded(distance), best_tie, work, n, 0)
