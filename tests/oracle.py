"""Brute force in exact fractions where it can, written from the definitions and sharing no code with the product."""

from fractions import Fraction
from math import lcm, sqrt

import numpy as np

UNKNOWN = 2
COUNT_ALL = {"symmetric", "mixed", "hamming", "rogers_tanimoto", "hamann"}


def _tversky(a, b):
    return lambda q, r, s, t, ts: Fraction(q) / (q + Fraction(a) * r + Fraction(b) * s)


SIMILARITIES = {
    "asymmetric": lambda q, r, s, t, ts: Fraction(q, q + r + s),
    "symmetric": lambda q, r, s, t, ts: Fraction(q + t, q + r + s + t),
    "mixed": lambda q, r, s, t, ts: Fraction(q + ts, q + r + s + ts),
    "hamming": lambda q, r, s, t, ts: Fraction(q + t, q + r + s + t),
    "rogers_tanimoto": lambda q, r, s, t, ts: Fraction(q + t, q + t + 2 * (r + s)),
    "hamann": lambda q, r, s, t, ts: Fraction(q + t - r - s, q + r + s + t),
    "dice": lambda q, r, s, t, ts: Fraction(2 * q, 2 * q + r + s),
    "cosine": lambda q, r, s, t, ts: q / sqrt((q + r) * (q + s)),
    "tversky(0.7,0.3)": _tversky("0.7", "0.3"),
    "tversky(1,0)": _tversky(1, 0),
    "tversky(0,2)": _tversky(0, 2),
    "tversky(0,0)": _tversky(0, 0),
    "overlap": lambda q, r, s, t, ts: Fraction(q, q + min(r, s)),
    "braun_blanquet": lambda q, r, s, t, ts: Fraction(q, q + max(r, s)),
    "kulczynski": lambda q, r, s, t, ts: (Fraction(q, q + r) + Fraction(q, q + s)) / 2,
    "sokal_sneath": lambda q, r, s, t, ts: Fraction(q, q + 2 * (r + s)),
    "russell_rao": lambda q, r, s, t, ts: Fraction(q, q + r + s + t),
    "phi": lambda q, r, s, t, ts: (q * t - r * s) / sqrt((q + r) * (q + s) * (r + t) * (s + t)),
    "yule": lambda q, r, s, t, ts: Fraction(q * t - r * s, q * t + r * s),
}


def scores(measure, q, r, s, t, t_symmetric=0):
    try:
        similarity = SIMILARITIES[measure](q, r, s, t, t_symmetric)
    except ZeroDivisionError:
        similarity = int(r + s == 0)
    return float(similarity), float(r + s if measure == "hamming" else 1 - similarity)


def sums_of(weights, chosen):
    """For each row of `chosen`, the exact sum of the weights that it marks."""
    fractions = [Fraction(weight) for weight in np.asarray(weights).tolist()]
    denominator = lcm(*(fraction.denominator for fraction in fractions))
    numerators = np.array([int(fraction * denominator) for fraction in fractions], object)
    return [Fraction(numerators[row].sum(), denominator) for row in chosen]


def as_text(row):
    return "".join("01?"[cell] for cell in row)


def as_row(text):
    return np.array(["01?".index(character) for character in text])


def nearest(
    objects,
    query,
    symmetric,
    measure,
    k=None,
    min_similarity=None,
    max_distance=None,
    min_known=1,
    with_ties=False,
    weights=None,
):
    """`objects` maps keys to rows of 0, 1 and UNKNOWN. Gives (key, similarity, distance, q, r, s, t, unknown).

    `weights` has a number for each attribute. The scores then come from sums of weights, and the rest stay counts.
    """
    if not objects:
        return []
    table = np.array(list(objects.values()))
    counted = np.ones(len(query), bool) if measure in COUNT_ALL else ~symmetric
    cells = [
        (query == ours) & (table == theirs) & mask
        for ours, theirs, mask in (
            (1, 1, counted),
            (1, 0, counted),
            (0, 1, counted),
            (0, 0, counted),
            (0, 0, symmetric),
        )
    ]
    all_counts = list(zip(*(cell.sum(axis=1).tolist() for cell in cells), strict=True))
    all_sums = all_counts if weights is None else zip(*(sums_of(weights, cell) for cell in cells), strict=True)
    found, known_scores = [], {}
    for key, counts, sums in zip(objects, all_counts, all_sums, strict=True):
        known = sum(counts[:4])
        if known < min_known:
            continue
        if sums not in known_scores:
            known_scores[sums] = scores(measure, *sums)
        similarity, distance = known_scores[sums]
        if min_similarity is not None and similarity < min_similarity - 1e-12:
            continue
        if max_distance is None or distance <= max_distance + 1e-12:
            found.append((key, similarity, distance, *counts[:4], int(counted.sum()) - known))
    found.sort(key=lambda row: (round(row[2], 12), row[7], row[0].encode()))
    if k is None:
        if min_similarity is not None or max_distance is not None:
            return found
        k = 10
    if with_ties and len(found) > k:
        return [row for row in found if round(row[2], 12) <= round(found[k - 1][2], 12)]
    return found[:k]


def assert_same(rows, expected):
    """`rows` are those of `binsim.nearest`."""
    assert [(row[0], row[1], *row[4:9]) for row in rows] == [
        (rank, row[0], *row[3:]) for rank, row in enumerate(expected, 1)
    ]
    np.testing.assert_allclose([row[2:4] for row in rows], [row[1:3] for row in expected], rtol=0, atol=1e-12)
