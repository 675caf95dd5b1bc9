"""The compiled search. It bounds the scores of a whole block, and compares only the objects that could match.

Throughout, `i` is a row of `queries`, `j` is a row of `objects`, and `n` is the query's row in the workspace.
The overlap of a pair is how many of the query's ones are present or unknown in the object.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from binsim_db.analysis import scalar_forms  # noqa: F401
from binsim_db.analysis.arithmetic import Rule, compare, rounded, score, tie_break, within
from binsim_db.analysis.operands import Floats, Integers, Operands, Words
from binsim_db.analysis.slices import MARKS, Slices, add_slices, list_slices, mark_at_least
from binsim_db.bits.compiler import inlined, kernel
from binsim_db.bits.vectors import BLOCK, WORDS, lowest_one

GAVE_UP = -1
ROUNDING_ROOM = 1e-14  # Equal scores that come from different counts can differ in their last bits.


class Scope(NamedTuple):
    """Which pairs are looked at."""

    groups: Integers  # Objects of one group are not paired. This is empty if the queries are not the objects.
    later_keys_only: bool
    bound_without_t: bool  # This is so when the measure falls as t rises, and unknowns could lower an object's t.
    stop: NDArray[np.bool_]  # Another thread sets this to end the search.


class Workspace(NamedTuple):
    """The memory that a search works in. All but the last two arrays have a row for each query."""

    # Together these two are a heap of the best matches so far. Column 0 holds the worst, which a new match must beat.
    distances: Floats
    ties: Integers
    offsets: NDArray[np.uint32]  # Where the slices of the query's ones lie within a block.
    slice_counts: Integers  # How many such slices there are.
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
    for n in range(len(rows)):
        work.slice_counts[n] = list_slices(queries.present[rows[n]], slices, work.offsets[n])
    listed = 0
    # Blocks are the outer loop, so that one block stays in the cache for all the queries.
    for block in slices.search_order:
        bits = slices.bits[block * slices.stride :]
        members = slices.members[block * BLOCK : (block + 1) * BLOCK]
        fewest_ones = slices.fewest_ones[block]
        if scope.stop[0]:
            return GAVE_UP
        for n in range(len(rows)):
            i = rows[n]
            if scope.later_keys_only and slices.last_rank[block] <= queries.rank[i]:
                continue
            fewest_unknown = max(queries.unknowns[i], slices.fewest_unknown[block])
            if queries.counted[i] - fewest_unknown < rule.min_known:
                continue
            best_tie = tie_break(fewest_unknown, slices.first_rank[block])
            if work.least_overlap_basis[n] != _basis(fewest_ones, best_tie, work, n):
                _update_least_overlap(rule, queries, i, scope, fewest_ones, best_tie, work, n)
            if work.least_overlap[n] > min(work.slice_counts[n], slices.most_possible[block]):
                continue
            plane_count = add_slices(bits, work.offsets[n], work.slice_counts[n], work.least_overlap[n], work.planes)
            if plane_count == 0 or not mark_at_least(work.planes, plane_count, work.least_overlap[n]):
                continue

            for word in range(WORDS):
                marks = work.planes[MARKS + word]
                while marks:
                    member = 64 * word + lowest_one(marks)
                    marks &= marks - np.uint64(1)
                    if member >= len(members) or not _in_scope(scope, objects, i, members[member]):
                        continue
                    j = members[member]
                    similarity, exact_distance, _, _, _, _, unknown = compare(rule, queries, i, objects, j)
                    distance, tie = rounded(exact_distance), tie_break(unknown, objects.rank[j])
                    if not (within(rule, similarity, exact_distance) and _beats(distance, tie, work, n, 0)):
                        continue
                    if len(work.matches) == 0:
                        # A better heap asks for more overlap, which may unmark the rest of this block.
                        _replace_worst(distance, tie, work, n)
                        _update_least_overlap(rule, queries, i, scope, fewest_ones, best_tie, work, n)
                        mark_at_least(work.planes, plane_count, min(work.least_overlap[n], work.slice_counts[n]))
                        marks &= work.planes[MARKS + word]
                    elif listed < len(work.matches):
                        work.matches[listed, 0], work.matches[listed, 1] = n, j
                        listed += 1
                    else:
                        return GAVE_UP
    return listed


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
def _basis(fewest_ones: int, best_tie: int, work: Workspace, n: int) -> int:
    """The two facts of a block that the least overlap depends on: its fewest ones, and whether it could win a tie."""
    return 2 * fewest_ones + (1 if best_tie < work.ties[n, 0] else 0)


@inlined
def _update_least_overlap(
    rule: Rule, queries: Operands, i: int, scope: Scope, fewest_ones: int, best_tie: int, work: Workspace, n: int
) -> None:
    """Steps up or down from the previous value, because the new one is seldom more than a step away."""
    least = work.least_overlap[n]
    while least > 0 and _could_match(rule, queries, i, scope, fewest_ones, best_tie, work, n, least - 1):
        least -= 1
    most = work.slice_counts[n]
    while least <= most and not _could_match(rule, queries, i, scope, fewest_ones, best_tie, work, n, least):
        least += 1
    work.least_overlap[n] = least
    work.least_overlap_basis[n] = _basis(fewest_ones, best_tie, work, n)


@inlined
def _could_match(
    rule: Rule,
    queries: Operands,
    i: int,
    scope: Scope,
    fewest_ones: int,
    best_tie: int,
    work: Workspace,
    n: int,
    overlap: int,
) -> bool:
    """Whether the most favourable counts would match, for an object with this overlap and `fewest_ones` or more."""
    zeros = queries.counted[i] - queries.ones[i] - queries.unknowns[i]
    s = min(zeros, max(0, fewest_ones - overlap - queries.unknowns[i]))
    t = 0 if scope.bound_without_t else zeros - s
    t_symmetric = min(t, queries.symmetric_zeros[i])
    similarity, distance = score(rule, overlap, queries.ones[i] - overlap, s, t, t_symmetric)
    similarity, distance = similarity + ROUNDING_ROOM, distance - ROUNDING_ROOM
    return bool(within(rule, similarity, distance)) and _beats(rounded(distance), best_tie, work, n, 0)
