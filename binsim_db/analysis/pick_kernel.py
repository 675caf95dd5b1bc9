"""The compiled loop of `picking`. A candidate's distance to the picks can only fall, so an old one is a bound."""

from typing import NamedTuple

import numpy as np

from binsim_db.analysis import scalar_forms  # noqa: F401
from binsim_db.analysis.arithmetic import Rule, compare, rank_in, rounded
from binsim_db.analysis.marks import Floats, Integers
from binsim_db.analysis.operands import Operands
from binsim_db.bits.compiler import inlined, kernel


class Candidates(NamedTuple):
    # These two start with a heap of the active candidates, the farthest first. Then come those that wait, because
    # they cannot be compared with any pick so far.
    distances: Floats  # to the nearest of the picks that it has met
    ties: Integers  # a `tie_break` of its place in line and its row
    # These two are by row.
    met: Integers  # It has been compared with so many of the first picks.
    nearest: Integers


@kernel
def pick_some(
    rule: Rule, objects: Operands, heap: Candidates, active: int, left: int, picks: Integers, done: int, budget: int
) -> tuple[int, int]:
    """Picks among `left` candidates, for about `budget` comparisons. Returns the new `done` and `active`."""
    while done < len(picks) and budget > 0:
        only_waiting = active == 0
        if only_waiting:
            active = _wake(heap, active, left)
        distance, tie = heap.distances[0], heap.ties[0]
        row = rank_in(tie)
        met = heap.met[row]
        if met < done:
            # Its first closer pick usually puts it behind another candidate, so the rest can wait.
            while met < done and distance == heap.distances[0]:
                found = rounded(compare(rule, objects, row, objects, picks[met])[1])
                if found < distance:
                    distance, heap.nearest[row] = found, picks[met]
                met += 1
            budget -= int(met - heap.met[row])
            heap.met[row] = met
            _sink(heap, distance, tie, active)
            continue

        active -= 1
        _sink(heap, heap.distances[active], heap.ties[active], active)
        if distance == np.inf and done > 0 and not only_waiting:
            heap.distances[active], heap.ties[active] = distance, tie
            continue
        picks[done] = row
        done, left = done + 1, left - 1
        heap.distances[active], heap.ties[active] = heap.distances[left], heap.ties[left]
        active = _wake(heap, active, left)
    return done, active


@inlined
def _precedes(distance: float, tie: int, heap: Candidates, node: int) -> bool:
    rival = heap.distances[node]
    return bool((distance > rival) | ((distance == rival) & (tie < heap.ties[node])))


@inlined
def _sink(heap: Candidates, distance: float, tie: int, size: int) -> None:
    """Puts a candidate in place of the top of the heap."""
    node = 0
    while 2 * node + 1 < size:
        child = 2 * node + 1
        if child + 1 < size:
            child += _precedes(heap.distances[child + 1], heap.ties[child + 1], heap, child)
        if _precedes(distance, tie, heap, child):
            break
        heap.distances[node], heap.ties[node] = heap.distances[child], heap.ties[child]
        node = child
    heap.distances[node], heap.ties[node] = distance, tie


@inlined
def _wake(heap: Candidates, active: int, left: int) -> int:
    """Brings the waiting candidates back into the heap, and returns its size."""
    for node in range(active, left):
        distance, tie = heap.distances[node], heap.ties[node]
        while node > 0 and _precedes(distance, tie, heap, (node - 1) // 2):
            parent = (node - 1) // 2
            heap.distances[node], heap.ties[node] = heap.distances[parent], heap.ties[parent]
            node = parent
        heap.distances[node], heap.ties[node] = distance, tie
    return left
