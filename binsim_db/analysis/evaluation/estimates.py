"""Scores with 95% intervals. A score is a mean of the queries' credits, each from 0 to 1, in which groups count alike.

One group gives a plain mean, and a group for each true value gives a balanced one.
"""

import numpy as np

from binsim_db.analysis.evaluation.results import Estimate
from binsim_db.analysis.marks import Floats, Integers

Z = 1.959963984540054  # 95% of a normal distribution lies within so many standard deviations.
RESAMPLES = 1000


def shares(groups: Integers, times: Integers | None = None) -> Floats:
    """Each query's part in a score, if it is drawn so many times."""
    drawn = np.ones(len(groups)) if times is None else times
    parts = drawn / np.maximum(np.bincount(groups, drawn), 1)[groups]
    return np.asarray(parts / parts.sum())


def interval(score: float, groups: Integers) -> Estimate:
    """Wilson's interval. Unequal shares make the queries worth as much as a smaller number of equal ones."""
    spread = Z**2 * float((shares(groups) ** 2).sum())
    middle = (score + spread / 2) / (1 + spread)
    reach = float(np.sqrt(spread * max(score * (1 - score), 0) + spread**2 / 4)) / (1 + spread)
    return Estimate(score, max(middle - reach, 0.0), min(middle + reach, 1.0))


def of_the_winner(credits: Floats, groups: Integers, rival: int | None) -> tuple[Estimate, Estimate | None]:
    """What to expect of the best of the trials, which are the rows of `credits`, and its gain over a rival trial.

    The best score is too high, because it was picked for being high. So each resample of the queries picks a winner
    of its own, which is then scored on the queries that the resample left out.
    """
    scores = credits @ shares(groups)
    best, count = float(scores.max()), len(groups)
    if len(credits) == 1:
        return interval(best, groups), None
    random = np.random.default_rng(0)
    held_out: list[float] = []
    gains = []
    while len(held_out) < RESAMPLES:
        times = np.bincount(random.integers(0, count, count), minlength=count)
        if times.all():
            continue
        winner, left_out = np.argmax(credits @ shares(groups, times)), shares(groups, times == 0)
        held_out.append(credits[winner] @ left_out)
        gains.append(held_out[-1] - credits[rival or 0] @ left_out)
    # If nearly every query is right, the resamples agree more closely than so few queries warrant.
    plain = interval(min(float(np.mean(held_out)), best), groups)
    low, high = np.quantile(held_out, [0.025, 0.975]).tolist()
    expected = Estimate(plain.value, min(low, plain.low), max(high, plain.high))
    gain = Estimate(float(np.mean(gains)), *np.quantile(gains, [0.025, 0.975]).tolist())
    return expected, None if rival is None else gain
