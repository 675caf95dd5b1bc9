"""A collection's methods that compare every object with every other.

Each reads one snapshot when it is called. NumPy and the rest are imported only then, to keep start-up quick.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from binsim_db.analysis.results import (
    ClusterMethod,
    Membership,
    Neighbor,
    NeighborGraph,
    Pair,
    Progress,
    Stream,
    no_progress,
)
from binsim_db.client.handle import Handle
from binsim_db.core.errors import BinsimError, InputError, LimitError
from binsim_db.core.limits import MAX_MATRIX_OBJECTS, MAX_PLOT_OBJECTS
from binsim_db.core.results import Rows

if TYPE_CHECKING:
    from binsim_db.analysis.matrix import DistanceMatrix
    from binsim_db.analysis.snapshot import Snapshot


class Analysis(Handle):
    def neighbors(
        self,
        k: int | None = None,
        *,
        measure: str | None = None,
        min_similarity: float | None = None,
        max_distance: float | None = None,
        min_known: int | None = None,
        with_ties: bool = False,
        where: str | Sequence[str] | None = None,
        progress: Progress = no_progress,
    ) -> Stream[Neighbor]:
        """What `search` finds for each object, in the order in which the objects arrived."""
        from binsim_db.analysis.neighbors import neighbor_columns

        snapshot = self._snapshot(measure, min_known, where, min_similarity, max_distance, k)
        return Stream(Neighbor, lambda: neighbor_columns(snapshot, with_ties, progress))

    def neighbor_graph(
        self,
        k: int | None = None,
        *,
        measure: str | None = None,
        min_similarity: float | None = None,
        max_distance: float | None = None,
        min_known: int | None = None,
        with_ties: bool = False,
        where: str | Sequence[str] | None = None,
        include_self: bool = True,
        progress: Progress = no_progress,
    ) -> NeighborGraph:
        """The keys, and the distances of `neighbors` as a SciPy sparse matrix in which zeros are stored.

        Besides its k neighbours each row holds the object itself, as `metric="precomputed"` in scikit-learn
        expects.
        """
        from binsim_db.analysis.neighbors import neighbor_graph

        snapshot = self._snapshot(measure, min_known, where, min_similarity, max_distance, k)
        return neighbor_graph(snapshot, with_ties, include_self, progress)

    def pairs(
        self,
        *,
        min_similarity: float | None = None,
        max_distance: float | None = None,
        measure: str | None = None,
        min_known: int | None = None,
        where: str | Sequence[str] | None = None,
        progress: Progress = no_progress,
    ) -> Stream[Pair]:
        """Each pair within the threshold, once, with `a` the earlier key.

        Under a measure with a direction, `a` is the query of the closer direction.
        """
        from binsim_db.analysis.pairs import pair_columns

        _require_threshold("pairs", min_similarity, max_distance)
        snapshot = self._snapshot(measure, min_known, where, min_similarity, max_distance)
        return Stream(Pair, lambda: pair_columns(snapshot, progress))

    def cluster(
        self,
        *,
        min_similarity: float | None = None,
        max_distance: float | None = None,
        method: ClusterMethod = "components",
        measure: str | None = None,
        min_known: int | None = None,
        where: str | Sequence[str] | None = None,
        progress: Progress = no_progress,
    ) -> Rows[Membership]:
        """Every object's cluster, numbered from 1 by falling size. A Butina cluster's centre comes first."""
        from binsim_db.analysis.clusters import cluster

        if method not in get_args(ClusterMethod):
            raise InputError(f"There is no method {method!r}. Use {' or '.join(get_args(ClusterMethod))}.")
        _require_threshold("cluster", min_similarity, max_distance)
        snapshot = self._snapshot(measure, min_known, where, min_similarity, max_distance)
        return Rows(Membership, cluster(snapshot, method, progress))

    def matrix(
        self,
        *,
        measure: str | None = None,
        min_known: int | None = None,
        where: str | Sequence[str] | None = None,
        progress: Progress = no_progress,
    ) -> DistanceMatrix:
        """The distance between every two objects. It can be passed to SciPy's `linkage` as it is."""
        from binsim_db.analysis.matrix import distance_matrix

        self._refuse_more_than(MAX_MATRIX_OBJECTS, "matrix", where, "neighbors or pairs")
        return distance_matrix(self._snapshot(measure, min_known, where), progress)

    def plot(
        self,
        file: str | os.PathLike[str],
        *,
        measure: str | None = None,
        min_known: int | None = None,
        where: str | Sequence[str] | None = None,
        force: bool = False,
    ) -> Path:
        """Write a clustered heat map of the distances, with its dendrogram, as PNG or SVG."""
        path = Path(file)
        file_format = path.suffix.lower().removeprefix(".")
        if file_format not in ("png", "svg"):
            raise InputError(f'Cannot tell what kind of picture "{path}" is. End its name in .png or .svg.')
        if not force and os.path.lexists(path):
            raise InputError(f'"{path}" already exists. Use --force to overwrite it.')
        if find_spec("matplotlib") is None:
            raise BinsimError("Plotting needs matplotlib: pip install matplotlib")

        from binsim_db.analysis.matrix import distance_matrix
        from binsim_db.analysis.plot import heat_map

        self._refuse_more_than(MAX_PLOT_OBJECTS, "plot", where, "cluster")
        snapshot = self._snapshot(measure, min_known, where)
        if len(snapshot) < 2:
            raise InputError(f"A plot needs at least 2 objects, not {len(snapshot)}. Load more, or widen --where.")
        title = f"{self.name}: {snapshot.measure.label} distance"
        picture = heat_map(distance_matrix(snapshot, no_progress), title, file_format)
        try:
            with path.open("wb" if force else "xb") as output:
                output.write(picture)
        except OSError as error:
            raise InputError(f'Cannot write "{path}": {error.strerror}. Choose another place.') from error
        return path

    def _snapshot(
        self,
        measure: str | None,
        min_known: int | None,
        where: str | Sequence[str] | None,
        min_similarity: float | None = None,
        max_distance: float | None = None,
        k: int | None = None,
    ) -> Snapshot:
        from binsim_db.analysis.snapshot import take_snapshot

        with self._session.transaction(snapshot=True) as conn:
            return take_snapshot(
                conn,
                self.name,
                measure=measure,
                min_known=min_known,
                where=where,
                k=k,
                min_similarity=min_similarity,
                max_distance=max_distance,
            )

    def _refuse_more_than(self, most: int, what: str, where: str | Sequence[str] | None, instead: str) -> None:
        from binsim_db.store.storage import count_objects

        with self._session.transaction(snapshot=True) as conn:
            count = count_objects(conn, self.name, where)
        if count > most:
            raise LimitError(
                f"A {what} of {count:,} objects has {count * count:,} cells; the limit is {most:,} objects. "
                f"Narrow the collection with --where, or use {instead}."
            )


def _require_threshold(what: str, min_similarity: float | None, max_distance: float | None) -> None:
    if min_similarity is None and max_distance is None:
        raise InputError(f"{what} needs a threshold: give --min-similarity or --max-distance.")
