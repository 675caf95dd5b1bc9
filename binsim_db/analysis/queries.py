"""Many searches at once, answered in this process."""

import json
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np

from binsim_db.analysis.finder import Finder, Found
from binsim_db.analysis.operands import prepare_queries
from binsim_db.analysis.snapshot import Snapshot
from binsim_db.bits.batch import Batch
from binsim_db.core.results import Match


def answers(snapshot: Snapshot, queries: Batch, with_ties: bool) -> Iterator[tuple[str, list[Match]]]:
    """Each query's key, and what `binsim.nearest` gives for it."""
    operands = prepare_queries(queries, snapshot.objects.columns)
    finder = Finder(snapshot.rule, snapshot.objects, operands)
    with closing(finder.find(np.arange(len(queries)), k=snapshot.k, with_ties=with_ties)) as parts:
        for rows, found in parts:
            matches = _matches(snapshot, found)
            sizes = np.bincount(found.query - rows[0], minlength=len(rows))
            for key, size in zip(queries.keys.take(rows).to_pylist(), sizes.tolist(), strict=True):
                yield key, list(islice(matches, size))


def _matches(snapshot: Snapshot, found: Found) -> Iterator[Match]:
    keys = snapshot.keys.take(found.object).to_pylist()
    texts = [None] * len(keys) if snapshot.metadata is None else snapshot.metadata.take(found.object).to_pylist()
    numbers = (found.similarity, found.distance, found.q, found.r, found.s, found.t, found.unknown)
    metadata: Iterator[Any] = (json.loads(text) if text else {} for text in texts)
    return map(Match, found.ranks().tolist(), keys, *(column.tolist() for column in numbers), metadata, strict=True)
