"""Compiled loops that compare given pairs."""

from binsim_db.analysis import scalar_forms  # noqa: F401
from binsim_db.analysis.arithmetic import Rule, compare
from binsim_db.analysis.marks import Floats, Integers
from binsim_db.analysis.operands import Operands
from binsim_db.bits.compiler import kernel


@kernel
def compare_pairs(
    rule: Rule,
    queries: Operands,
    i: Integers,
    objects: Operands,
    j: Integers,
    scores: Floats,
    counts: Integers,
) -> None:
    for n in range(len(i)):
        similarity, distance, q, r, s, t, unknown = compare(rule, queries, i[n], objects, j[n])
        scores[0, n], scores[1, n] = similarity, distance
        counts[0, n], counts[1, n], counts[2, n], counts[3, n], counts[4, n] = q, r, s, t, unknown


@kernel
def fill_triangle(rule: Rule, objects: Operands, rows: Integers, backward: bool, distances: Floats) -> None:
    """Writes the distance from each of `rows` to every later object, in SciPy's condensed order.

    With `backward`, the later object is the query.
    """
    written = 0
    for row in rows:
        for later in range(row + 1, len(objects.rank)):
            i, j = (later, row) if backward else (row, later)
            distances[written] = compare(rule, objects, i, objects, j)[1]
            written += 1
