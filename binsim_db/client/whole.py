"""The work behind the methods that compare every object with every other."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from binsim_db.analysis.clusters import cluster
from binsim_db.analysis.matrix import DistanceMatrix, distance_matrix
from binsim_db.analysis.neighbors import neighbor_columns, neighbor_graph
from binsim_db.analysis.pairs import pair_columns
from binsim_db.analysis.picking import pick
from binsim_db.analysis.results import (
    ClusterMethod,
    Membership,
    Neighbor,
    NeighborGraph,
    Pair,
    Pick,
    Progress,
    Stream,
    no_progress,
)
from binsim_db.analysis.snapshot import Side, Snapshot, take_snapshot
from binsim_db.bits.arrays import texts_of
from binsim_db.core import limits
from binsim_db.core.errors import BinsimError, InputError, LimitError, NotFoundError
from binsim_db.core.exact_json import json_text, json_value
from binsim_db.core.messages import option, quoted
from binsim_db.core.options import choices_of
from binsim_db.core.results import NOTHING_BESIDE, Beside, Rows, field_reader
from binsim_db.core.search_options import COMPARING_OPTIONS, RANKING_OPTIONS, THRESHOLD_OPTIONS, SearchOptions
from binsim_db.formats.destination import destination
from binsim_db.postgres.session import Session
from binsim_db.store import contents
from binsim_db.store.storage import count_objects
lazy from binsim_db.analysis.plot import heat_map


@dataclass(frozen=True)
class WholeCollection:
    session: Session
    name: str
    options: SearchOptions
    fields: list[str | None]  # the metadata fields to show beside the keys
    against: str | None = None  # the collection to search, if it is another

    def neighbors(self, progress: Progress) -> Stream[Neighbor]:
        snapshot = self._snapshot("neighbors", RANKING_OPTIONS)
        beside = self._beside(snapshot, key_=0, neighbor_=2)
        return Stream(Neighbor, lambda: neighbor_columns(snapshot, self.options.with_ties, progress), beside)

    def neighbor_graph(self, include_self: bool, progress: Progress) -> NeighborGraph:
        snapshot = self._snapshot("neighbor_graph", RANKING_OPTIONS)
        return neighbor_graph(snapshot, self.options.with_ties, include_self, progress)

    def pairs(self, progress: Progress) -> Stream[Pair]:
        snapshot = self._within_threshold("pairs")
        return Stream(Pair, lambda: pair_columns(snapshot, progress), self._beside(snapshot, a_=0, b_=1))

    def cluster(self, method: ClusterMethod, progress: Progress) -> Rows[Membership]:
        if method not in choices_of(ClusterMethod):
            raise InputError(f"There is no method {method!r}. Use {' or '.join(choices_of(ClusterMethod))}.")
        snapshot = self._within_threshold("cluster")
        beside = self._beside(snapshot, key_=0)
        return Rows(Membership, cluster(snapshot, method, progress), beside)

    def pick(self, count: int, beyond: list[str | None], progress: Progress) -> Rows[Pick]:
        if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"{option('n')} must be a whole number of 1 or more, not {count!r}.")
        keys = list(dict.fromkeys(key or "" for key in beyond))
        snapshot = self._snapshot("pick", COMPARING_OPTIONS, also=keys)
        rows = pc.index_in(texts_of(keys), snapshot.keys).to_pylist()
        if None in rows:
            missing = keys[rows.index(None)]
            contents.show(self.session.query, self.name, missing)  # The database's own error suggests near keys.
            raise NotFoundError(f"The collection {quoted(self.name)} had no key {quoted(missing)} when it was read.")
        picks = pick(snapshot, int(count), np.array(rows, np.int64), progress)
        return Rows(Pick, picks, self._beside(snapshot, key_=1))

    def matrix(self, progress: Progress) -> DistanceMatrix:
        return distance_matrix(self._at_most(limits.MAX_MATRIX_OBJECTS, "matrix", "neighbors or pairs"), progress)

    def plot(self, path: Path, force: bool) -> Path:
        file_format = path.suffix.lower().removeprefix(".")
        if file_format not in ("png", "svg"):
            raise InputError(f'Cannot tell what kind of picture "{path}" is. End its name in .png or .svg.')
        if find_spec("matplotlib") is None:
            raise BinsimError("Plotting needs matplotlib: pip install matplotlib")
        with destination(str(path), force) as stream:
            snapshot = self._at_most(limits.MAX_PLOT_OBJECTS, "plot", "cluster")
            if len(snapshot) < 2:
                raise InputError(
                    f"A plot needs at least 2 objects, not {len(snapshot)}. Load more, or widen {option('where')}."
                )
            title = f"{self.name}: {snapshot.measure.label} distance"
            stream.write(heat_map(distance_matrix(snapshot, no_progress), title, file_format))
        return path

    def _snapshot(self, what: str, allowed: Collection[str], also: Collection[str] = ()) -> Snapshot:
        self.options.allow_only(allowed, what)
        searched, asking = (self.name, None) if self.against is None else (self.against, self.name)
        return self.session.read(
            lambda conn: take_snapshot(
                conn, searched, self.options, metadata=bool(self.fields), also=also, asking=asking
            )
        )

    def _beside(self, snapshot: Snapshot, **key_columns: int) -> Beside:
        """`key_columns` gives the prefix for the fields of the key in each such column. The query's comes first."""
        if not self.fields:
            return NOTHING_BESIDE
        names = dict.fromkeys([snapshot.asking.name, snapshot.name])
        known = list(dict.fromkeys(field for name in names for field in contents.fields(self.session.query, name)))
        readers = [field_reader(field or "", known, "object") for field in self.fields]
        of_objects = _fields_by_key(snapshot.searched, readers)
        of_queries = of_objects if snapshot.visitors is None else _fields_by_key(snapshot.visitors, readers)
        headers = [f"{prefix}{field}" for prefix in key_columns for field in self.fields]
        return Beside(headers, dict(zip(key_columns.values(), (of_queries, of_objects), strict=False)))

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


def _fields_by_key(side: Side, readers: list[Callable[[dict[str, Any]], Any]]) -> dict[str, tuple[Any, ...]]:
    texts = [None] * len(side.keys) if side.metadata is None else side.metadata.to_pylist()
    objects = [json_value(text or "{}") for text in texts]
    columns = [_of_one_type([read(metadata) for metadata in objects]) for read in readers]
    return dict(zip(side.keys.to_pylist(), zip(*columns, strict=True), strict=True))


def _of_one_type(values: list[Any]) -> list[Any]:
    """A column of a table has one type. Values of mixed types, and those that Arrow cannot hold, become text."""
    stated = [value for value in values if value is not None]
    is_number = (type(value) is float or (type(value) is int and abs(value) < 2**53) for value in stated)
    if all(is_number) or {type(value) for value in stated} == {bool}:
        return values
    return [value if value is None or isinstance(value, str) else json_text(value) for value in values]
