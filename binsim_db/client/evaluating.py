"""The work behind `Collection.evaluate`: it reads the objects and the queries, and decides what is to be tried."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.analysis.evaluation import labels, settings
from binsim_db.analysis.evaluation.labels import Labels
from binsim_db.analysis.evaluation.outcomes import NOTHING
from binsim_db.analysis.evaluation.results import Criterion, Evaluation, Weighting
from binsim_db.analysis.evaluation.trials import Experiment, Ranked
from binsim_db.analysis.marks import Integers
from binsim_db.analysis.results import Progress
from binsim_db.bits.batch import Batch
from binsim_db.client.many import ManyQueries
from binsim_db.core.errors import ConflictError, InputError, LimitError
from binsim_db.core.limits import MAX_EVALUATED_K
from binsim_db.core.messages import Message, counted, listed, option, quoted
from binsim_db.core.options import choices_of
from binsim_db.core.results import field_reader
from binsim_db.core.search_options import COMPARING_OPTIONS, DEFAULT_K, SearchOptions
from binsim_db.core.words import fold
from binsim_db.postgres.session import Session
from binsim_db.store import catalog, contents, search, storage, weights

# Each query is searched for among all the objects, so a larger collection gets fewer of them by default.
FEWEST_QUERIES, MOST_QUERIES, USUAL_PAIRS = 500, 3_000, 200_000_000


@dataclass(frozen=True)
class Wishes:
    """What the caller asked to have tried. An empty list leaves the choice to us."""

    measures: list[Any]
    weightings: list[Any]
    ks: list[Any]
    by: Any
    sample: int | None

    def __post_init__(self) -> None:
        for name in self.weightings:
            _check_choice("weights", name, choices_of(Weighting))
        for k in self.ks:
            _check_number("k", k, least=1)
            if k > MAX_EVALUATED_K:
                raise LimitError(f"An evaluation tries a k of at most {MAX_EVALUATED_K:,}, not {k:,}.")
        if self.sample is not None:
            _check_number("sample", self.sample, least=2)


def as_list(values: Any) -> list[Any]:
    """One value, several, or None for none, without repeats."""
    is_several = isinstance(values, Iterable) and not isinstance(values, str)
    return list(dict.fromkeys(values)) if is_several else [] if values is None else [values]


def _check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{option(name)} is one of {', '.join(choices)} here, not {quoted(value)}.")


def _check_number(name: str, value: Any, least: int) -> None:
    if not hasattr(value, "__index__") or value < least:
        raise InputError(f"{option(name)} must be a whole number of at least {least}, not {value!r}.")


@dataclass
class Evaluator:
    session: Session
    name: str
    label: str | None
    many: ManyQueries | None
    wishes: Wishes
    options: SearchOptions
    progress: Progress
    remarks: list[str] = field(default_factory=list)

    def evaluation(self) -> Evaluation:
        self.options.allow_only(COMPARING_OPTIONS, "an evaluation")
        if self.label is None and self.many is None:
            raise InputError(f"Give {option('label')}, the field to predict, or {option('queries')}.")
        self._read_collection()
        if self.many is None:
            return self._by_voting(self.objects, self._own_labels, np.arange(len(self.objects)))
        if (queries := self.many.joined()) is None:
            raise InputError(f"{option('queries')} holds no query.")
        if not self.many.fit(self.collection):
            raise ConflictError(f"{quoted(self.name)} gained or lost attributes meanwhile. Evaluate it again.")
        if self.label is None:
            return self._by_ranking(queries, queries.keys.to_pylist())
        answers = self._labels_of(queries)
        if not any(answers):
            raise InputError(
                f"No query has a value for {quoted(self.label)}. "
                f"Without {option('label')}, each query's own key is the one to find."
            )
        values = _folded(self._own_labels)
        # Labels are keys, unless they are values of the collection's own field or attribute, which objects share.
        if values.isdisjoint(_folded(answers)) or len(values) == len(self.objects):
            return self._by_ranking(queries, answers)
        is_stored = np.fromiter(self.many.are_stored(), bool, len(queries))
        return self._by_voting(queries, answers, np.where(is_stored, self._rows_of(queries.keys), NOTHING))

    def _read_collection(self) -> None:
        with self.session.transaction(snapshot=True) as conn:
            self.own_measure = catalog.choose_measure(conn, self.name, self.options)
            usual = settings.usual_measures(catalog.require(conn, self.name).symmetric_mask)
            names = self.wishes.measures or [self.own_measure.label, *usual]
            chosen = [catalog.choose_measure(conn, self.name, SearchOptions(measure=name)) for name in names]
            self.measures = list({measure.label: measure for measure in chosen}.values())
            fields = contents.fields(search.within(conn), self.name)
            self.is_field = self.label is not None and fold(self.label) in map(fold, fields)
            self.collection, self.objects = storage.read_snapshot(conn, self.name, self.options, metadata=self.is_field)
            attributes = catalog.attributes(conn, self.collection.id)
            self.weightings = weights.alternatives(conn, self.collection.id)
        self.own_weights = settings.name_of_stored(self.weightings, self.collection.width)
        self.telltales = [] if self.label is None else labels.giving_away(self.label, attributes)
        namesakes = (each for each in self.telltales if fold(each.name) == fold(self.label or ""))
        self.attribute = None if self.is_field else next(namesakes, None)
        if self.many is None and self.attribute is None:
            field_reader(self.label or "", fields, "object")  # It refuses a field that no object has.

    def _labels_of(self, batch: Batch) -> Labels:
        if self.attribute is None:
            return labels.field_values(batch, self.label or "")
        return labels.attribute_values(batch, self.attribute)

    @cached_property
    def _own_labels(self) -> Labels:
        return self._labels_of(self.objects)

    def _rows_of(self, keys: pa.Array) -> Integers:
        return np.asarray(pc.index_in(keys, self.objects.keys).fill_null(NOTHING).to_numpy(), np.int64)

    def _by_voting(self, queries: Batch, answers: Labels, selves: Integers) -> Evaluation:
        by: Criterion = self.wishes.by or "accuracy"
        _check_choice("by", by, ("accuracy", "balanced_accuracy"))
        # Values that differ only in case are one, as in a vote. Each is shown as it was first spelt.
        spelt = [text for text in dict.fromkeys([*self._own_labels, *answers]) if text]
        spellings = {fold(text): text for text in reversed(spelt)}
        numbers = {folded: number for number, folded in enumerate(spellings)}
        codes = {None: NOTHING} | {text: numbers[fold(text)] for text in spelt}
        values, actual = (np.array([codes[text] for text in texts], np.int64) for texts in (self._own_labels, answers))
        voters = np.flatnonzero(values != NOTHING)
        distinct = len(np.unique(values[voters]))
        if distinct < 2:
            raise InputError(f"{quoted(self.label)} has {counted(distinct, 'value')}, so there is nothing to predict.")
        if 2 * distinct > len(voters):
            self.remarks.append(f"Few objects share a value of {quoted(self.label)}, and only equal values are right.")
        if left_out := len(values) - len(voters):
            self.remarks.append(f"Left out {counted(left_out, 'object')} with no value for {quoted(self.label)}.")
        if self.telltales:
            self.remarks.append(f"Taken as unknown in each query: {listed([each.name for each in self.telltales])}.")

        rows, available = self._sample(actual != NOTHING, "with no label" if self.many else None)
        among_voters = np.full(len(values) + 1, NOTHING)  # NOTHING, as an index, finds the spare last element.
        among_voters[voters] = np.arange(len(voters))
        experiment = replace(
            self._experiment(labels.not_knowing(queries.take(rows), self.telltales), among_voters[selves[rows]]),
            objects=self.objects.take(voters) if left_out else self.objects,
        )
        ks = [int(k) for k in self.wishes.ks] or settings.usual_ks(len(voters))
        ranked = experiment.by_voting(values[voters], actual[rows], list(spellings.values()), ks, by)
        return self._result(ranked, by, len(rows), available)

    def _by_ranking(self, queries: Batch, answers: Labels) -> Evaluation:
        by: Criterion = self.wishes.by or "mrr"
        _check_choice("by", by, ("top_1", "top_10", "mrr"))
        if self.wishes.ks:
            raise InputError(f"{option('k')} applies to a vote, but these queries are to find keys.")
        targets = self._rows_of(pa.array(answers, pa.large_string()))
        strays = [answer for answer, target in zip(answers, targets, strict=True) if answer and target == NOTHING]
        if strays and (targets == NOTHING).all():
            raise InputError(
                f"None of the keys to find is among those searched in {quoted(self.name)}: {listed(strays, 3)}. "
                f"{option('label')} names the column that holds them."
            )
        such_as = f", such as {quoted(strays[0])}" if strays else ""
        rows, available = self._sample(targets != NOTHING, f"with no key that can be found{such_as}")
        experiment = self._experiment(queries.take(rows), np.full(len(rows), NOTHING))
        return self._result(experiment.by_ranking(targets[rows], by), by, len(rows), available)

    def _sample(self, is_usable: Any, why_not: str | None) -> tuple[Integers, int]:
        """The queries to ask, which are the same on every run, and how many there were to draw from."""
        usable = np.flatnonzero(is_usable)
        if len(usable) < 2:
            raise InputError(f"An evaluation needs at least 2 queries with known answers, not {len(usable)}.")
        if why_not and len(usable) < len(is_usable):
            self.remarks.append(f"Left out {len(is_usable) - len(usable):,} of the queries, {why_not}.")
        size = self.wishes.sample or min(max(USUAL_PAIRS // len(self.objects), FEWEST_QUERIES), MOST_QUERIES)
        return np.sort(np.random.default_rng(0).permutation(usable)[:size]), len(usable)

    def _experiment(self, queries: Batch, selves: Integers) -> Experiment:
        wanted = self.wishes.weightings or ["stored", "none", "rarity"]
        names = (self.own_weights if name == "stored" else name for name in wanted)
        return Experiment(
            self.objects,
            self.collection.symmetric_mask,
            queries,
            selves,
            self.measures,
            {name: self.weightings[name] for name in names},
            self.options.min_known,
            (self.own_measure.label, self.own_weights, DEFAULT_K),
            self.progress,
        )

    def _result(self, ranked: Ranked, by: Criterion, tested: int, available: int) -> Evaluation:
        best = ranked.trials[0]
        adopt = {} if best.measure == self.own_measure.label else {"measure": best.measure}
        if best.weights != self.own_weights:
            adopt["weights"] = best.weights
            if self.own_weights == "stored":
                self.remarks.append("Adopting it replaces the weights that the collection has now.")
        remarks = list(map(Message, self.remarks))
        return Evaluation(self.label, tested, available, by, adopt=adopt, remarks=remarks, **ranked._asdict())


def _folded(texts: Labels) -> set[str]:
    return {fold(text) for text in set(texts) if text}
