"""What an evaluation returns, and how it reads. Importing this imports nothing heavy."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from binsim_db.core.messages import Message, quoted
from binsim_db.core.results import Rows
from binsim_db.core.text_table import table_lines

type Weighting = Literal["none", "rarity", "stored"]
type Criterion = Literal["accuracy", "balanced_accuracy", "top_1", "top_10", "mrr"]

TRIALS_SHOWN = 8
VALUES_IN_A_SQUARE = 10  # With more values than this, only the commonest mistakes are shown.


@dataclass(frozen=True, slots=True)
class VotingTrial:
    """How often the k nearest vote for the right value. `low` and `high` bound the score that trials are ranked by."""

    rank: int
    measure: str
    weights: Weighting
    k: int
    accuracy: float
    balanced_accuracy: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class RankingTrial:
    """How near the top the right key comes. `low` and `high` bound the score that trials are ranked by."""

    rank: int
    measure: str
    weights: Weighting
    top_1: float
    top_10: float
    mrr: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Confusion:
    actual: str
    predicted: str | None  # None if no object could be compared with the query
    count: int


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


class Baseline(NamedTuple):
    """The scores of always answering with the commonest value."""

    value: str
    accuracy: float
    balanced_accuracy: float


@dataclass(frozen=True, repr=False)
class Evaluation:
    """`baseline` and `confusion`, which is that of the best trial, are None if keys were to be found."""

    label: str | None
    tested: int
    available: int  # the queries that `tested` were drawn from
    by: Criterion
    trials: Rows[Any]  # the best first
    current: Any  # the trial of the collection's own setting, or None if that was not tried
    expected: Estimate  # the best trial's score on new queries, allowing for its having been picked as the best
    gain: Estimate | None  # how much higher that is than the score of `current`
    adopt: dict[str, str]  # the arguments of `alter` that give the best setting; empty if it is in place
    baseline: Baseline | None
    confusion: Rows[Confusion] | None
    remarks: list[Message]

    @property
    def best(self) -> Any:
        return self.trials[0]

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.adopt.items())
        adoption = [f"To adopt it: alter({arguments})"] if self.adopt else []
        return "\n".join([self.heading(), "", *self.table(), "", *self.findings(), *adoption, *self.remarks])

    def heading(self) -> str:
        count = f"{self.tested:,}" + (f" of {self.available:,}" if self.tested < self.available else "")
        task = "Finding the right key" if self.baseline is None else f"Predicting {quoted(self.label)} by a vote"
        return f"{task}, for {count} queries. low and high are the 95% interval of {self.by}."

    def table(self) -> list[str]:
        """The best few pairs of a measure and weights, each at its best k, and the collection's own setting."""
        leaders = {(trial.measure, trial.weights): trial for trial in reversed(self.trials)}
        shown = sorted(leaders.values(), key=lambda trial: trial.rank)[:TRIALS_SHOWN]
        shown += [self.current] if self.current and self.current not in shown else []
        rows = (
            [*(getattr(trial, name) for name in self.trials.columns), "current" if trial == self.current else ""]
            for trial in sorted(shown, key=lambda trial: trial.rank)
        )
        return list(table_lines([*self.trials.columns, ""], rows))

    def findings(self) -> list[str]:
        lines = []
        if self.baseline and self.confusion is not None:
            lines += [*_confusion_lines(self.confusion), ""]
            lines.append(
                f"Always answering {quoted(self.baseline.value)} has an accuracy of {self.baseline.accuracy:.3f}, "
                f"and a balanced accuracy of {self.baseline.balanced_accuracy:.3f}."
            )
        score = "{:.3f} ({:.3f} to {:.3f})".format(*self.expected)
        if len(self.trials) == 1:
            return [*lines, f"On new queries, expect {self.by} of {score}."]
        lines.append(f"The best of {len(self.trials):,} was partly lucky. On new queries, expect {self.by} of {score}.")
        if self.current == self.best:
            lines.append("The current setting is the best.")
        elif self.gain:
            gain = "{:+.3f} ({:+.3f} to {:+.3f})".format(*self.gain)
            verdict = "clearly" if self.gain.low > 0 else "not clearly"
            lines.append(f"That is {verdict} better than the current setting: {gain}.")
        return lines


def _confusion_lines(confusion: Rows[Confusion]) -> list[str]:
    actual = sorted({cell.actual for cell in confusion})
    predicted = [*actual, *sorted({cell.predicted for cell in confusion} - {*actual}, key=str)]
    if len(predicted) > VALUES_IN_A_SQUARE:
        mistakes = [(c.actual, c.predicted or "(none)", c.count) for c in confusion if c.actual != c.predicted]
        return list(table_lines(["actual", "mistaken for", "count"], mistakes[:VALUES_IN_A_SQUARE]))
    counts = {(cell.actual, cell.predicted): cell.count for cell in confusion}
    rows = ([value, *(counts.get((value, answer), 0) for answer in predicted)] for value in actual)
    return list(table_lines(["actual \\ predicted", *(answer or "(none)" for answer in predicted)], rows))
