"""A diverse subset of molecules, beside RDKit's MaxMinPicker.

Our time includes reading from the database. RDKit starts with its fingerprints in memory.
"""

import numpy as np

from benchmarks import datasets
from benchmarks.harness import timed
from benchmarks.whole_collections import jaccard_to_all, row_numbers

OBJECTS = 200_000
PICKS = 1_000
RUNS = 3


def first_tie(rows, picks):
    """Checks by brute force that each pick was a farthest one. Returns how many came before the first tie."""
    closeness, untied = np.zeros(len(rows)), len(picks)
    for count, row in enumerate(picks[:-1], 1):
        np.maximum(closeness, jaccard_to_all(rows, row), out=closeness)
        closeness[row] = np.inf
        farthest = np.flatnonzero(closeness <= closeness.min() + 1e-12)
        assert picks[count] in farthest
        if len(farthest) > 1:
            untied = min(untied, count)
    return untied


def run(bench, scale=1.0):
    from rdkit.DataStructs import CreateFromBinaryText
    from rdkit.SimDivFilters import MaxMinPicker

    rows, count = np.array(datasets.molecules()[0][: int(scale * OBJECTS)]), int(scale * PICKS)
    collection = bench.load("molecules", rows, 2048)
    vectors = [CreateFromBinaryText(row.tobytes()) for row in rows]
    first = int(row_numbers([collection.pick(count)[0].key])[0])  # This also compiles the kernel.

    def by_rdkit():
        return list(MaxMinPicker().LazyBitVectorPick(vectors, len(vectors), count, firstPicks=[first]))

    turns = [(timed(lambda: collection.pick(count)), timed(by_rdkit)) for _ in range(RUNS)]
    ours, peer = np.median([[seconds for seconds, _ in turn] for turn in turns], axis=0).tolist()
    (_, picks), (_, theirs) = turns[0]
    picks = row_numbers([pick.key for pick in picks]).tolist()
    untied = first_tie(rows, picks)
    first_tie(rows, theirs)
    assert picks[:untied] == theirs[:untied]
    bench.report(f"molecules, {len(rows):,}", f"pick {count:,} diverse ones", ours, "RDKit MaxMinPicker", peer, 5)
