"""Searches with one setting, and says for each query what its neighbours vote for, or where the right key comes."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from binsim_db.analysis.arithmetic import rounded
from binsim_db.analysis.finder import Finder
from binsim_db.analysis.marks import Floats, Integers

NOTHING = -1
DEEPEST_RANK = 100
# A search first looks this far past the largest k. Ties that go further are followed up to a number of matches in all.
ROOM_FOR_TIES = 30
MOST_TIED_MATCHES = 3_000_000


class Standings(NamedTuple):
    """Some queries' matches in the order of a search. Matches tie if only their keys put them in that order."""

    query: Integers
    object: Integers
    ahead: Integers  # how many matches come before it and do not tie with it
    tied: Integers  # how many tie, itself included
    may_tie_further: NDArray[np.bool_]  # It ties with the last match that was fetched.


@dataclass(frozen=True)
class Searcher:
    """The finder has the objects in a random order, so that a tie which is cut short is a fair sample of the whole."""

    finder: Finder
    key_ranks: Integers  # the objects' true order
    selves: Integers  # the object that each query is, and must not find, or NOTHING

    def standings(self, rows: Integers, depth: int) -> Iterator[Standings]:
        with closing(self.finder.find(rows, k=depth + 1)) as parts:
            for _, found in parts:
                if not len(found.query):
                    continue
                changes = np.diff(found.query) | np.diff(found.unknown) | (np.diff(rounded(found.distance)) != 0)
                tie = np.append(0, np.cumsum(changes != 0))
                is_cut = np.isin(tie, tie[found.ranks() > depth])
                others = np.flatnonzero(found.object != self.selves[found.query])
                others = others[np.argsort(tie[others] << 32 | self.key_ranks[found.object[others]])]
                if len(others):
                    found, tie = found.take(others), tie[others]
                    ahead = np.searchsorted(tie, tie) - found.starts()
                    yield Standings(found.query, found.object, ahead, np.bincount(tie)[tie], is_cut[others])

    def predictions(self, values: Integers, ks: Sequence[int]) -> Integers:
        """For each k and query, the value that `vote` puts first, or NOTHING. `values` has each object's."""
        predicted = np.full((len(ks), len(self.selves)), NOTHING)

        def vote(rows: Integers, depth: int) -> Integers:
            """Gives the queries whose voters may not all have been fetched."""
            unfinished = [rows[:0]]
            for part in self.standings(rows, depth):
                _elect(part, values, ks, predicted)
                unfinished.append(np.unique(part.query[part.may_tie_further & (part.ahead < max(ks))]))
            return np.concatenate(unfinished)

        depth = max(ks) + ROOM_FOR_TIES
        if len(rest := vote(np.arange(len(self.selves)), depth)) and MOST_TIED_MATCHES // len(rest) > depth:
            vote(rest, MOST_TIED_MATCHES // len(rest))
        return predicted

    def credits(self, targets: Integers) -> Floats:
        """Top-1, top-10 and reciprocal rank for each query, as their means over all the orders of a tie."""
        places = np.arange(1, DEEPEST_RANK + 1)
        by_place = np.array([places <= 1, places <= 10, 1 / places])
        sums = np.pad(by_place.cumsum(axis=1), ((0, 0), (1, 0)))
        credits = np.zeros((len(by_place), len(targets)))
        for part in self.standings(np.arange(len(targets)), DEEPEST_RANK):
            hits = np.flatnonzero((part.object == targets[part.query]) & ~part.may_tie_further)
            ahead, tied = part.ahead[hits], part.tied[hits]
            credits[:, part.query[hits]] = (sums[:, ahead + tied] - sums[:, ahead]) / tied
        return credits


def _elect(part: Standings, values: Integers, ks: Sequence[int], predicted: Integers) -> None:
    """Of two values with as many votes, that of the earlier match wins."""
    voters = np.flatnonzero(part.ahead < max(ks))
    query, value, ahead = part.query[voters], values[part.object[voters]], part.ahead[voters]
    _, first_voter, candidate = np.unique(query << 32 | value, return_index=True, return_inverse=True)
    starts = np.flatnonzero(np.diff(query[first_voter], prepend=NOTHING))
    for row, k in enumerate(ks):
        votes = np.bincount(candidate[ahead < k], minlength=len(first_voter))
        winners = np.minimum.reduceat(first_voter - votes * len(voters), starts) % len(voters)
        predicted[row, query[winners]] = value[winners]
