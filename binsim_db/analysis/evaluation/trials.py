"""Tries each setting on queries whose answers are known, and ranks the settings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.analysis.arithmetic import make_rule
from binsim_db.analysis.evaluation import estimates
from binsim_db.analysis.evaluation.outcomes import NOTHING, Searcher
from binsim_db.analysis.evaluation.results import (
    Baseline,
    Confusion,
    Criterion,
    Estimate,
    RankingTrial,
    VotingTrial,
    Weighting,
)
from binsim_db.analysis.finder import Finder
from binsim_db.analysis.marks import Floats, Integers
from binsim_db.analysis.operands import inverse, prepare, prepare_queries
from binsim_db.analysis.results import Progress
from binsim_db.bits.batch import Batch
from binsim_db.bits.weights import Weights
from binsim_db.core.measures import ChosenMeasure
from binsim_db.core.results import Rows


class Ranked(NamedTuple):
    trials: Rows[Any]
    current: Any
    expected: Estimate
    gain: Estimate | None
    baseline: Baseline | None = None
    confusion: Rows[Confusion] | None = None


@dataclass(frozen=True)
class Experiment:
    objects: Batch
    symmetric_mask: str
    queries: Batch
    selves: Integers  # the object that each query is, or NOTHING
    measures: Sequence[ChosenMeasure]
    weightings: dict[Weighting, Weights | None]
    min_known: int | None
    current: tuple[str, Weighting, int]  # the collection's own measure and weights, and the default k
    progress: Progress

    def by_voting(
        self, values: Integers, actual: Integers, spellings: Sequence[str], ks: Sequence[int], by: Criterion
    ) -> Ranked:
        """`values` has the number of each object's value, and `actual` that of each query's."""
        predicted = np.concatenate([searcher.predictions(values, ks) for searcher in self._searchers()])
        right = (predicted == actual).astype(np.float64)
        scores = {"accuracy": (right, np.zeros_like(actual)), "balanced_accuracy": (right, actual)}
        settings = [(*pair, k) for pair in self._settings() for k in ks]
        ranked, best = _ranked(VotingTrial, settings, self.current, scores, by)
        commonest = int(np.bincount(values).argmax())
        plain = (float((actual == commonest) @ estimates.shares(groups)) for _, groups in scores.values())
        cells = Counter(zip(actual.tolist(), predicted[best].tolist(), strict=True)).most_common()
        confusion = (Confusion(spellings[a], None if p == NOTHING else spellings[p], n) for (a, p), n in cells)
        return ranked._replace(baseline=Baseline(spellings[commonest], *plain), confusion=Rows(Confusion, confusion))

    def by_ranking(self, targets: Integers, by: Criterion) -> Ranked:
        credits = np.stack([searcher.credits(targets) for searcher in self._searchers()], axis=1)
        one_group = np.zeros_like(targets)
        scores = {name: (own, one_group) for name, own in zip(("top_1", "top_10", "mrr"), credits, strict=True)}
        return _ranked(RankingTrial, self._settings(), self.current[:2], scores, by)[0]

    def _settings(self) -> list[tuple[str, Weighting]]:
        return [(chosen.label, name) for name, chosen in product(self.weightings, self.measures)]

    def _searchers(self) -> Iterator[Searcher]:
        key_ranks = inverse(pc.sort_indices(self.objects.keys).to_numpy().astype(np.int64))
        shuffled = replace(self.objects, keys=pa.array(np.random.default_rng(0).permutation(len(self.objects))))
        for weights, chosen in product(self.weightings.values(), self.measures):
            objects = prepare(shuffled, self.symmetric_mask, chosen.measure, weights)
            queries = prepare_queries(self.queries, objects.columns)
            yield Searcher(
                Finder(make_rule(chosen, min_known=self.min_known), objects, queries), key_ranks, self.selves
            )
            self.progress(1, len(self.weightings) * len(self.measures))


def _ranked(
    trial: type[Any],
    settings: Sequence[tuple[Any, ...]],
    current: tuple[Any, ...],
    scores: dict[str, tuple[Floats, Integers]],
    by: Criterion,
) -> tuple[Ranked, int]:
    """Also gives the number of the best setting. Each score comes as every setting's credits, and the groups."""
    means = {name: credits @ estimates.shares(groups) for name, (credits, groups) in scores.items()}
    credits, groups = scores[by]
    # Nothing is gained by changing to a setting that is only as good, so the current one wins a tie.
    is_other = np.array([setting != current for setting in settings])
    order = np.lexsort((is_other, -means[by].round(12))).tolist()
    rows = Rows(trial)
    for rank, number in enumerate(order, 1):
        own = {name: float(values[number]) for name, values in means.items()}
        rows.append(trial(rank, *settings[number], *own.values(), *estimates.interval(own[by], groups)[1:]))
    # A resample must not break its ties by the scores of all the queries, so the settings keep their first order.
    rival = settings.index(current) if current in settings else None
    own_trial = None if rival is None else rows[order.index(rival)]
    return Ranked(rows, own_trial, *estimates.of_the_winner(credits, groups, rival)), order[0]
