"""The compiled search. Slices bound every object's score, and only those that could match are compared."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from binsim_db.analysis import scalars  # noqa: F401
from binsim_db.analysis.arithmetic import Rule, compare, rounded, score, tie_break, within
from binsim_db.analysis.operands import Floats, Integers, Operands, Words
from binsim_db.analysis.slices import MASK, Slices, add_slices, list_slices, mark_at_least
from binsim_db.bits.compiler import inlined, kernel
from binsim_db.bits.vectors import BLOCK, WORDS, lowest_one

GAVE_UP = -1
ROUNDING_ROOM = 1e-14  # equal scores from different counts can differ in their last bits


class Scope(NamedTuple):
    """Which pairs are looked at."""

    groups: Integers  # rows of one group are not paired; empty if the queries are not the objects
    later_keys_only: bool
    unknowns_hide_t: bool  # the measure falls with t, and some object has unknowns
    stop: NDArray[np.bool_]  # set from another thread to give up


class Workspace(NamedTuple):
    """Everything but `planes` and `found` has a row for each query."""

    orders: Floats  # with `ties`, a heap of the best so far; column 0 is the one that a match must beat
    ties: Integers
    offsets: NDArray[np.uint32]
    listed: Integers
    least: Integers  # the least overlap that could give a match
    least_for: Integers  # the kind of block for which that was worked out
    planes: Words
    found: Integers  # if it has room, matches are listed here, and the heaps stay as they are


@kernel
def sift(
    rule: Rule,
    queries: Operands,
    rows: Integers,
    objects: Operands,
    slices: Slices,
    scope: Scope,
    work: Workspace,
) -> int:
    """Returns how many matches were listed, or GAVE_UP if they did not fit or it was stopped."""
    for n in range(len(rows)):
        work.listed[n] = list_slices(queries.present[rows[n]], slices, work.offsets[n])
    found = 0
    # Blocks are the outer loop, so that one block stays in the cache for all the queries.
    for block in slices.visits:
        bits = slices.bits[block * slices.stride :]
        members = slices.members[block * BLOCK : (block + 1) * BLOCK]
        floor = slices.fewest_ones[block]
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
            if work.least_for[n] != _kind_of_block(floor, best_tie, work, n):
                _settle_least(rule, queries, i, scope, floor, best_tie, work, n)
            if work.least[n] > min(work.listed[n], slices.most_possible[block]):
                continue
            used = add_slices(bits, work.offsets[n], work.listed[n], work.least[n], work.planes)
            if used == 0 or not mark_at_least(work.planes, used, work.least[n]):
                continue

            for word in range(WORDS):
                marks = work.planes[MASK + word]
                while marks:
                    lane = 64 * word + lowest_one(marks)
                    marks &= marks - np.uint64(1)
                    if lane >= len(members) or not _in_scope(scope, objects, i, members[lane]):
                        continue
                    j = members[lane]
                    similarity, distance, _, _, _, _, unknown = compare(rule, queries, i, objects, j)
                    order, tie = rounded(distance), tie_break(unknown, objects.rank[j])
                    if not (within(rule, similarity, distance) and _beats(order, tie, work, n, 0)):
                        continue
                    if len(work.found) == 0:
                        _replace_worst(order, tie, work, n)
                        _settle_least(rule, queries, i, scope, floor, best_tie, work, n)
                        mark_at_least(work.planes, used, min(work.least[n], work.listed[n]))
                        marks &= work.planes[MASK + word]
                    elif found < len(work.found):
                        work.found[found, 0], work.found[found, 1] = n, j
                        found += 1
                    else:
                        return GAVE_UP
    return found


@inlined
def _in_scope(scope: Scope, objects: Operands, i: int, j: int) -> bool:
    if scope.later_keys_only and objects.rank[j] <= objects.rank[i]:
        return False
    return len(scope.groups) == 0 or bool(scope.groups[i] != scope.groups[j])


@inlined
def _beats(order: float, tie: int, work: Workspace, n: int, place: int) -> bool:
    rival = work.orders[n, place]
    return bool(order < rival or (order == rival and tie < work.ties[n, place]))


@inlined
def _replace_worst(order: float, tie: int, work: Workspace, n: int) -> None:
    place, size = 0, work.orders.shape[1]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _beats(work.orders[n, child], work.ties[n, child], work, n, child + 1):
            child += 1
        if not _beats(order, tie, work, n, child):
            break
        work.orders[n, place], work.ties[n, place] = work.orders[n, child], work.ties[n, child]
        place = child
    work.orders[n, place], work.ties[n, place] = order, tie


@inlined
def _kind_of_block(floor: int, best_tie: int, work: Workspace, n: int) -> int:
    return 2 * floor + (1 if best_tie < work.ties[n, 0] else 0)


@inlined
def _settle_least(
    rule: Rule, queries: Operands, i: int, scope: Scope, floor: int, best_tie: int, work: Workspace, n: int
) -> None:
    """Walks from the last answer, which is seldom more than a step away."""
    least = work.least[n]
    while least > 0 and _could_match(rule, queries, i, scope, floor, best_tie, work, n, least - 1):
        least -= 1
    while least <= work.listed[n] and not _could_match(rule, queries, i, scope, floor, best_tie, work, n, least):
        least += 1
    work.least[n] = least
    work.least_for[n] = _kind_of_block(floor, best_tie, work, n)


@inlined
def _could_match(
    rule: Rule,
    queries: Operands,
    i: int,
    scope: Scope,
    floor: int,
    best_tie: int,
    work: Workspace,
    n: int,
    shared: int,
) -> bool:
    """Scores the best counts open to an object with `floor` or more ones that may share `shared` of them."""
    zeros = queries.counted[i] - queries.ones[i] - queries.unknowns[i]
    s = min(zeros, max(0, floor - shared - queries.unknowns[i]))
    t = 0 if scope.unknowns_hide_t else zeros - s
    t_symmetric = min(t, queries.symmetric_zeros[i])
    similarity, distance = score(rule, shared, queries.ones[i] - shared, s, t, t_symmetric)
    similarity, distance = similarity + ROUNDING_ROOM, distance - ROUNDING_ROOM
    return bool(within(rule, similarity, distance)) and _beats(rounded(distance), best_tie, work, n, 0)
