"""Each pair within a threshold, once."""

from collections.abc import Generator
from contextlib import closing
from typing import Any

from binsim_db.analysis.arithmetic import rounded, within
from binsim_db.analysis.finder import Finder, Found
from binsim_db.analysis.operands import in_key_order
from binsim_db.analysis.results import Progress
from binsim_db.analysis.snapshot import Snapshot


def pair_columns(snapshot: Snapshot, progress: Progress) -> Generator[list[Any]]:
    finder, asking = snapshot.finder(), snapshot.asking.keys
    # Within one collection each pair could be found from both its ends.
    twice, directed = snapshot.visitors is None, snapshot.rule.directed
    with closing(finder.find(in_key_order(asking), later_keys_only=twice and not directed)) as parts:
        for rows, found in parts:
            progress(len(rows), len(asking))
            if twice and directed:
                found = _in_the_closer_direction(finder, found)
            a, b = asking.take(found.query), snapshot.keys.take(found.object)
            yield [a, b, found.similarity, found.distance]


def _in_the_closer_direction(finder: Finder, found: Found) -> Found:
    """Keeps one direction of each pair: the closer one, or in a tie the one that starts at the earlier key."""
    back = finder.compare(found.object, found.query)
    forward, backward = rounded(found.distance), rounded(back.distance)
    rank = finder.objects.rank
    other_wins_a_tie = (rank[found.query] > rank[found.object]) & within(finder.rule, back.similarity, back.distance)
    return found.take((forward < backward) | ((forward == backward) & ~other_wins_a_tie))
