"""Every object's nearest, as rows or as a sparse graph."""

from collections.abc import Generator
from contextlib import closing
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_matrix

from binsim_db.analysis.results import NeighborGraph, Progress
from binsim_db.analysis.snapshot import Snapshot


def neighbor_columns(snapshot: Snapshot, with_ties: bool, progress: Progress) -> Generator[list[Any]]:
    asking = snapshot.asking.keys
    with closing(snapshot.finder().find(np.arange(len(asking)), k=snapshot.k, with_ties=with_ties)) as parts:
        for rows, found in parts:
            progress(len(rows), len(asking))
            keys, neighbors = asking.take(found.query), snapshot.keys.take(found.object)
            yield [keys, found.ranks(), neighbors, found.similarity, found.distance]


def neighbor_graph(snapshot: Snapshot, with_ties: bool, include_self: bool, progress: Progress) -> NeighborGraph:
    count = len(snapshot)
    sizes = np.zeros(count + 1, np.int64)
    columns, distances = [np.zeros(0, np.int64)], [np.zeros(0)]
    with closing(snapshot.finder().find(snapshot.rows(), k=snapshot.k, with_ties=with_ties)) as parts:
        for rows, found in parts:
            selves = rows if include_self else rows[:0]
            row, column = np.r_[selves, found.query], np.r_[selves, found.object]
            # scikit-learn wants each row ascending to the last bit, and nothing below zero.
            distance = np.r_[np.zeros(len(selves)), found.distance.clip(0)]
            order = np.lexsort((distance, row))
            columns.append(column[order])
            distances.append(distance[order])
            sizes[rows + 1] = np.bincount(row - rows[0], minlength=len(rows))
            progress(len(rows), count)
    # A CSR matrix keeps stored zeros, and the order within rows, only if it is built from its own three arrays.
    graph = csr_matrix((np.concatenate(distances), np.concatenate(columns), sizes.cumsum()), (count, count))
    return NeighborGraph(snapshot.keys.to_pylist(), graph)
