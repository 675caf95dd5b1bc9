"""The work behind the methods that compare every object with every other."""

from collections.abc import Collection
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from binsim_db.analysis.clusters import cluster
from binsim_db.analysis.matrix import DistanceMatrix, distance_matrix
from binsim_db.analysis.neighbors import neighbor_columns, neighbor_graph
from binsim_db.analysis.pairs import pair_columns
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
from binsim_db.analysis.snapshot import Snapshot, take_snapshot
from binsim_db.core import limits
from binsim_db.core.errors import BinsimError, InputError, LimitError
from binsim_db.core.messages import option
from binsim_db.core.results import Rows
from binsim_db.core.search_options import COMPARING_OPTIONS, RANKING_OPTIONS, THRESHOLD_OPTIONS, SearchOptions
from binsim_db.formats.destination import destination
from binsim_db.postgres.session import Session
from binsim_db.store.storage import count_objects


@dataclass(frozen=True)
class WholeCollection:
    session: Session
    name: str
    options: SearchOptions

    def neighbors(self, progress: Progress) -> Stream[Neighbor]:
        snapshot = self._snapshot("neighbors", RANKING_OPTIONS)
        return Stream(Neighbor, lambda: neighbor_columns(snapshot, self.options.with_ties, progress))

    def neighbor_graph(self, include_self: bool, progress: Progress) -> NeighborGraph:
        snapshot = self._snapshot("neighbor_graph", RANKING_OPTIONS)
        return neighbor_graph(snapshot, self.options.with_ties, include_self, progress)

    def pairs(self, progress: Progress) -> Stream[Pair]:
        snapshot = self._within_threshold("pairs")
        return Stream(Pair, lambda: pair_columns(snapshot, progress))

    def cluster(self, method: ClusterMethod, progress: Progress) -> Rows[Membership]:
        if method not in get_args(ClusterMethod):
            raise InputError(f"There is no method {method!r}. Use {' or '.join(get_args(ClusterMethod))}.")
        return Rows(Membership, cluster(self._within_threshold("cluster"), method, progress))

    def matrix(self, progress: Progress) -> DistanceMatrix:
        return distance_matrix(self._at_most(limits.MAX_MATRIX_OBJECTS, "matrix", "neighbors or pairs"), progress)

    def plot(self, path: Path, force: bool) -> Path:
        file_format = path.suffix.lower().removeprefix(".")
        if file_format not in ("png", "svg"):
            raise InputError(f'Cannot tell what kind of picture "{path}" is. End its name in .png or .svg.')
        if find_spec("matplotlib") is None:
            raise BinsimError("Plotting needs matplotlib: pip install matplotlib")
        from binsim_db.analysis.plot import heat_map

        with destination(str(path), force) as stream:
            snapshot = self._at_most(limits.MAX_PLOT_OBJECTS, "plot", "cluster")
            if len(snapshot) < 2:
                raise InputError(
                    f"A plot needs at least 2 objects, not {len(snapshot)}. Load more, or widen {option('where')}."
                )
            title = f"{self.name}: {snapshot.measure.label} distance"
            stream.write(heat_map(distance_matrix(snapshot, no_progress), title, file_format))
        return path

    def _snapshot(self, what: str, allowed: Collection[str]) -> Snapshot:
        self.options.allow_only(allowed, what)
        with self.session.transaction(snapshot=True) as conn:
            return take_snapshot(conn, self.name, self.options)

    def _within_threshold(self, what: str) -> Snapshot:
        if not self.options.has_threshold:
            raise InputError(f"{what} needs a threshold: give {option('min_similarity')} or {option('max_distance')}.")
        return self._snapshot(what, THRESHOLD_OPTIONS)

    def _at_most(self, most: int, what: str, instead: str) -> Snapshot:
        with self.session.transaction(snapshot=True) as conn:
            count = count_objects(conn, self.name, self.options)
        if count > most:
            raise LimitError(
                f"A {what} of {count:,} objects has {count * count:,} cells; the limit is {most:,} objects. "
                f"Narrow the collection with {option('where')}, or use {instead}."
            )
        return self._snapshot(what, COMPARING_OPTIONS)
