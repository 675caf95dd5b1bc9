"""A diverse subset by MaxMin: each pick is the object that lies farthest from its nearest earlier pick.

A candidate is the query, and the earlier picks are what it searches. Of equally far candidates, the one with fewer
unknowns is picked, and then the one with the earlier key. A candidate that cannot be compared with any pick is not
known to differ from them, so it waits until no other is left.
"""

import numpy as np

from binsim_db.analysis.arithmetic import Rule, rounded, tie_break
from binsim_db.analysis.finder import compare_in_numpy, cost_of_a_pair, is_small
from binsim_db.analysis.marks import Integers
from binsim_db.analysis.operands import WORDS_AT_ONCE, Operands
from binsim_db.analysis.results import Pick, Progress
from binsim_db.analysis.snapshot import Snapshot
lazy from binsim_db.analysis.pick_kernel import Candidates, pick_some

COMPILED_WORDS_AT_ONCE = 64 * WORDS_AT_ONCE  # Between two such runs, progress is shown and Ctrl-C is heard.
NOBODY = -1


def pick(snapshot: Snapshot, count: int, chosen: Integers, progress: Progress) -> list[Pick]:
    """Up to `count` further objects, beyond the rows that are `chosen`."""
    rule, objects = snapshot.rule, snapshot.objects
    queue = np.argsort(tie_break(objects.counts.unknowns, objects.rank))
    queue = queue[~np.isin(queue, chosen)]
    picks = np.append(chosen, np.zeros(min(count, len(queue)), np.int64))
    nearest = np.full(len(snapshot), NOBODY)
    method = _pick_eagerly if is_small(len(picks) * len(queue), objects) else _pick_lazily
    if len(picks) > len(chosen):
        method(rule, objects, queue, picks, len(chosen), nearest, progress)

    new = picks[len(chosen) :]
    compared = np.flatnonzero(nearest[new] != NOBODY)
    rivals = nearest[new[compared]]
    found = compare_in_numpy(rule, objects, new[compared], objects, rivals)
    names = snapshot.keys.take(rivals).to_pylist()
    scores = zip(names, found.similarity.tolist(), found.distance.tolist(), strict=True)
    by_index = dict(zip(compared.tolist(), scores, strict=True))
    keys = snapshot.keys.take(new).to_pylist()
    return [Pick(index + 1, key, *by_index.get(index, (None, None, None))) for index, key in enumerate(keys)]


def _pick_eagerly(
    rule: Rule, objects: Operands, queue: Integers, picks: Integers, given: int, nearest: Integers, progress: Progress
) -> None:
    """Fills `picks` from `given` on, and notes each one's nearest earlier pick. Every candidate meets every pick."""
    distances = np.full(len(queue), np.inf)
    for index in range(len(picks)):
        if index >= given:
            farthest = np.argmax(np.where(np.isinf(distances), -np.inf, distances))
            picks[index] = queue[farthest]
            queue, distances = np.delete(queue, farthest), np.delete(distances, farthest)
            progress(1, len(picks) - given)
        found = rounded(compare_in_numpy(rule, objects, queue, objects, np.full(len(queue), picks[index])).distance)
        closer = found < distances
        distances[closer], nearest[queue[closer]] = found[closer], picks[index]


def _pick_lazily(
    rule: Rule, objects: Operands, queue: Integers, picks: Integers, given: int, nearest: Integers, progress: Progress
) -> None:
    """The same, but a candidate meets further picks only while it might be the farthest."""
    # The candidates are in order and all equally far, so they form a heap already.
    ties = tie_break(np.arange(len(queue)), queue)
    candidates = Candidates(np.full(len(queue), np.inf), ties, np.zeros(len(nearest), np.int64), nearest)
    pairs_at_once = max(1, COMPILED_WORDS_AT_ONCE // cost_of_a_pair(objects))
    done, active = given, len(queue)
    while done < len(picks):
        before, left = done, len(queue) + given - done
        done, active = pick_some(rule, objects, candidates, active, left, picks, done, pairs_at_once)
        progress(done - before, len(picks) - given)
