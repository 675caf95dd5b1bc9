"""A pair's counts, score and order, exactly as `binsim.nearest` has them.

Each function runs in two ways: in NumPy over arrays of pairs, and compiled into the kernels over one pair.
Only `overlap` and `choose` have a second, scalar form, in `scalar_forms`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from binsim_db.analysis.marks import Marks, Units, shared, sizes
from binsim_db.analysis.operands import Operands, Totals
from binsim_db.core.measures import MEASURES, TIE_SCALE, TOLERANCE, ChosenMeasure

type Value = Any  # This is one number, or an array with a number for each pair.


class Rule(NamedTuple):
    """The measure, and what a pair must reach to be a match."""

    measure: int  # This is an index into MEASURES.
    a: float  # `a` and `b` are the weights of Tversky's measure.
    b: float
    min_similarity: float
    max_distance: float
    min_known: int

    @property
    def directed(self) -> bool:
        """Whether it matters which object of a pair is the query."""
        return MEASURES[self.measure].weighted and self.a != self.b


def make_rule(
    chosen: ChosenMeasure,
    min_similarity: float | None = None,
    max_distance: float | None = None,
    min_known: int | None = None,
) -> Rule:
    return Rule(
        MEASURES.index(chosen.measure),
        float(chosen.a),
        float(chosen.b),
        -np.inf if min_similarity is None else float(min_similarity) - TOLERANCE,
        np.inf if max_distance is None else float(max_distance) + TOLERANCE,
        max(1, int(min_known or 1)),
    )


def _formulas() -> Callable[..., tuple[Value, Value]]:
    """Builds, from the text of the formulas, one function that gives any measure's similarity and distance."""
    lines = ["def formulas(measure, q, r, s, t, t_symmetric, A, B):", "    p = q + r + s + t"]
    for number, measure in enumerate(MEASURES):
        similarity = measure.similarity or f"1 - ({measure.distance})"
        distance = measure.distance or f"1 - ({measure.similarity})"
        lines.append(f"    if measure == {number}: return {similarity}, {distance}")
    lines.append("    return nan, nan")
    names: dict[str, Any] = {"sqrt": np.sqrt, "min": np.minimum, "max": np.maximum, "nan": np.nan}
    names["__name__"] = __name__
    exec("\n".join(lines), names)
    function: Callable[..., tuple[Value, Value]] = names["formulas"]
    return function


formulas = _formulas()


def overlap(left: Marks, i: Value, right: Marks, j: Value, units: Units | None) -> Value:
    """How many attributes row i of `left` shares with row j of `right` or, with `units`, what they weigh."""
    return sizes(shared(left, i, right, j), units)


def any_marked(marks: Marks) -> bool:
    """If not, every row is empty."""
    return bool(marks.words.shape[1] + len(marks.listed))


def choose(condition: Value, if_true: Value, if_false: Value) -> Value:
    return np.where(condition, if_true, if_false)


def score(rule: Rule, unit: float, q: Value, r: Value, s: Value, t: Value, t_symmetric: Value) -> tuple[Value, Value]:
    """The similarity and the distance, from whole numbers of the `unit` of weight."""
    similarity, distance = formulas(
        rule.measure, unit * q, unit * r, unit * s, unit * t, unit * t_symmetric, rule.a, rule.b
    )
    defined = np.isfinite(similarity)  # Otherwise the formula divided by zero.
    alike = 1.0 * (r + s == 0)
    return choose(defined, similarity, alike), choose(defined, distance, 1.0 - alike)


def contingency(
    queries: Operands,
    i: Value,
    objects: Operands,
    j: Value,
    of_queries: Totals,
    of_objects: Totals,
    units: Units | None,
    symmetric_units: Units | None,
) -> tuple[Value, ...]:
    """A pair's q, r, s, t, t_symmetric and unknown: as counts, or with `units` as weights."""
    q = overlap(queries.present, i, objects.present, j, units)
    r, s = of_queries.ones[i] - q, of_objects.ones[j] - q
    unknown = t_symmetric = 0 * q
    if any_marked(queries.unknown) or any_marked(objects.unknown):
        r -= overlap(queries.present, i, objects.unknown, j, units)
        s -= overlap(queries.unknown, i, objects.present, j, units)
        both = overlap(queries.unknown, i, objects.unknown, j, units)
        unknown = of_queries.unknowns[i] + of_objects.unknowns[j] - both
    if any_marked(objects.symmetric_absent):
        t_symmetric = overlap(queries.symmetric_absent, i, objects.symmetric_absent, j, symmetric_units)
    return q, r, s, of_queries.counted[i] - unknown - q - r - s, t_symmetric, unknown


def compare(rule: Rule, queries: Operands, i: Value, objects: Operands, j: Value) -> tuple[Value, ...]:
    """The similarity, distance, q, r, s, t and unknown of a pair. Both scores are NaN where too little is known."""
    columns = objects.columns
    sums = contingency(queries, i, objects, j, queries.counts, objects.counts, None, None)
    q, r, s, t, _, unknown = sums
    if columns.weighted:
        sums = contingency(
            queries, i, objects, j, queries.weights, objects.weights, columns.units, columns.symmetric_units
        )
    similarity, distance = score(rule, columns.unit, sums[0], sums[1], sums[2], sums[3], sums[4])
    comparable = q + r + s + t >= rule.min_known
    return choose(comparable, similarity, np.nan), choose(comparable, distance, np.nan), q, r, s, t, unknown


def within(rule: Rule, similarity: Value, distance: Value) -> Value:
    return (similarity >= rule.min_similarity) & (distance <= rule.max_distance)


def rounded(distance: Value) -> Value:
    """The distance by which matches are ordered. It is rounded, so that its last bits cannot break a tie."""
    return np.rint(distance * TIE_SCALE)


def tie_break(unknown: Value, rank: Value) -> Value:
    """One number that orders matches at the same distance: fewer unknown come first, and then the earlier key."""
    return (unknown << 32) | rank


def rank_in(tie: Value) -> Value:
    """The rank of the key that went into a `tie_break`."""
    return tie & 0xFFFFFFFF
