"""A pair's counts, score and order, exactly as `binsim.nearest` has them.

Each function runs in two ways: in NumPy over arrays of pairs, and compiled into the kernels over one pair.
Only `overlap` and `choose` have a second, scalar form, in `scalar_forms`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from binsim_db.analysis.operands import Operands, Words
from binsim_db.core.measures import MEASURES, TIE_SCALE, TOLERANCE, ChosenMeasure

Value: TypeAlias = Any  # This is one number, or an array with a number for each pair.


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


def overlap(left: Words, i: Value, right: Words, j: Value) -> Value:
    """How many ones row i of `left` shares with row j of `right`."""
    if not (left.shape[1] and right.shape[1]):
        return np.zeros(len(i), np.int64)
    return np.bitwise_count(left[i] & right[j]).sum(axis=1, dtype=np.int64)


def choose(condition: Value, if_true: Value, if_false: Value) -> Value:
    return np.where(condition, if_true, if_false)


def score(rule: Rule, q: Value, r: Value, s: Value, t: Value, t_symmetric: Value) -> tuple[Value, Value]:
    """The similarity and the distance."""
    similarity, distance = formulas(rule.measure, 1.0 * q, 1.0 * r, 1.0 * s, 1.0 * t, 1.0 * t_symmetric, rule.a, rule.b)
    defined = np.isfinite(similarity)  # Otherwise the formula divided by zero.
    alike = 1.0 * (r + s == 0)
    return choose(defined, similarity, alike), choose(defined, distance, 1.0 - alike)


def compare(rule: Rule, queries: Operands, i: Value, objects: Operands, j: Value) -> tuple[Value, ...]:
    """The similarity, distance, q, r, s, t and unknown of a pair. Both scores are NaN where too little is known."""
    q = overlap(queries.present, i, objects.present, j)
    r = queries.ones[i] - q - overlap(queries.present, i, objects.unknown, j)
    s = objects.ones[j] - q - overlap(queries.unknown, i, objects.present, j)
    unknown = queries.unknowns[i] + objects.unknowns[j] - overlap(queries.unknown, i, objects.unknown, j)
    p = queries.counted[i] - unknown
    t = p - q - r - s
    t_symmetric = overlap(queries.symmetric_absent, i, objects.symmetric_absent, j)
    similarity, distance = score(rule, q, r, s, t, t_symmetric)
    comparable = p >= rule.min_known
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
