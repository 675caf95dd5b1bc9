"""Search under rarity weights, beside the same search without them."""

import statistics

import numpy as np

from benchmarks import datasets
from benchmarks.contest import OUR_QUERIES, Contest
from benchmarks.harness import duration, race, timed
from benchmarks.molecules import LABEL

CHECKED_QUERIES = 3


def run(bench):
    for label, (rows, queries), width in (
        (LABEL, datasets.molecules(), 2048),
        ("baskets, 1M x 5,000", datasets.baskets(), 5000),
    ):
        plain, weighted = (
            Contest(bench, label, f"{kind}{width}", rows, width, bench.queries(queries, OUR_QUERIES))
            for kind in ("plain", "weighted")
        )
        bench.load(plain.name, rows, width)
        if not bench.has(weighted.name):
            collection = bench.load(weighted.name, rows, width)
            seconds, _ = timed(lambda: collection.alter(weights="rarity"))  # noqa: B023
            bench.note(label, "`alter --weights rarity`", duration(seconds))
            bench.rest()
        (ours, answers), (usual, _) = race(weighted.ours("asymmetric", 10), plain.ours("asymmetric", 10))
        check(rows, width, weighted.queries[:CHECKED_QUERIES], answers)
        ours, usual = statistics.median(ours), statistics.median(usual)
        bench.report(label, "k = 10 under rarity weights", ours, "without weights", usual, 1 / 3)


def check(rows, width, queries, answers):
    def tables():
        return (np.unpackbits(part, axis=1, count=width) for part in np.array_split(rows, 500))

    weights = np.log(len(rows) / np.maximum(sum(table.sum(axis=0, dtype=np.int32) for table in tables()), 1))
    asked = np.unpackbits(queries, axis=1, count=width) * weights
    sums = np.concatenate([table @ np.vstack([weights, asked]).T for table in tables()])
    for query, shared, answer in zip(asked, sums.T[1:], answers, strict=False):
        distances = 1 - shared / (sums[:, 0] + query.sum() - shared)
        np.testing.assert_allclose([row[1] for row in answer], np.sort(distances)[:10], rtol=0, atol=1e-9)
