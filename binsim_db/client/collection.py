"""One collection of a database. A method imports NumPy and the rest when it needs them, to keep start-up quick."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from binsim_db.analysis.evaluation.results import Evaluation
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
from binsim_db.client import browsing, explanation, searching, voting, writing
from binsim_db.core.errors import BinsimError, InputError
from binsim_db.core.ingest_options import OnConflict
from binsim_db.core.messages import Message, option
from binsim_db.core.options import Names
from binsim_db.core.results import (
    AttributeInfo,
    CollectionInfo,
    Comparison,
    ExplainedMatch,
    ListedObject,
    Match,
    Matches,
    Outline,
    Preloaded,
    QueryMatch,
    QueryVote,
    Recommendation,
    Relation,
    Rows,
    StoredObject,
    Suggestion,
    Vote,
    values_of,
)
from binsim_db.core.search_options import DELETING_OPTIONS, SearchOptions, text_list
from binsim_db.postgres import spanning
from binsim_db.postgres.session import Session
from binsim_db.store import contents, meanings, recommending, search
lazy from binsim_db.analysis.matrix import DistanceMatrix
lazy from binsim_db.client.evaluating import Evaluator, Wishes, as_list
lazy from binsim_db.client.many import ManyQueries
lazy from binsim_db.client.meanings import alter_meanings, alter_weights
lazy from binsim_db.client.preloading import IndexCopy
lazy from binsim_db.client.whole import WholeCollection
lazy from binsim_db.export import export
lazy from binsim_db.index import Holders

type Key = str | int


class Collection:
    """Get one from `Database.collection`. It holds only a name, so it always shows the current data.

    Wherever a method takes `**options`, they are the fields of `SearchOptions`.
    """

    def __init__(self, session: Session, name: str) -> None:
        self._session = session
        self.name = name

    def __repr__(self) -> str:
        return f"<Collection {self.name!r}>"

    # Searching

    def search(
        self, key: Key | None = None, k: int | None = None, measure: str | None = None, **options: Any
    ) -> Matches[Match]:
        """The exact k nearest objects (10, or all within a threshold) to a key, names, bits or a molecule."""
        asked = _options(options, key=key, k=k, measure=measure)
        return Matches(Match, searching.nearest(self._session, self.name, asked))

    def preload(self, max_bytes: int | None = None) -> Preloaded:
        """Keep a copy of the index in this process, which makes every later search of this `Database` quicker.

        The answers stay exactly those of the database. The copy takes at most `max_bytes`, or a quarter of the memory.
        Nothing is copied of a collection on shards.
        """
        self.unload()
        copy = IndexCopy(self._session, self.name, max_bytes)
        copy.refresh()
        if self._session.has_shards:
            logging.getLogger(__name__).warning(
                "preload copies nothing of a collection on shards, which search it themselves."
            )
            return copy.size()
        # A first search may have to compile the kernel, and other threads must not be left to wait for that.
        for first in self.objects(1):
            with suppress(BinsimError):
                copy.nearest(SearchOptions(key=first.key))
        self._session.preloaded[self.name] = copy
        return copy.size()

    def unload(self) -> None:
        """Free the copy that `preload` made."""
        self._session.preloaded.pop(self.name, None)

    def explain(
        self, key: Key | None = None, k: int | None = None, measure: str | None = None, **options: Any
    ) -> Matches[ExplainedMatch]:
        """`search`, with the attributes that each match shares with the query and those in which it differs."""
        asked = _options(options, key=key, k=k, measure=measure)
        return self._session.read(lambda conn: explanation.explained_matches(search.within(conn), self.name, asked))

    def remarks(
        self, matches: list[Any], key: Key | None = None, measure: str | None = None, **options: Any
    ) -> list[Message]:
        """What a reader of these matches should know about the query that found them."""
        facts = search.query_facts(self._session.query, self.name, _options(options, key=key, measure=measure))
        return explanation.remarks_on_query(facts) + explanation.thin_evidence(matches)

    def vote(
        self, field: str, key: Key | None = None, k: int | None = None, measure: str | None = None, **options: Any
    ) -> Rows[Vote]:
        """Tally a metadata field or an attribute over the matches, and over all that tie with the last."""
        return voting.vote(self._session, self.name, field, _options(options, key=key, k=k, measure=measure))

    def search_many(
        self,
        queries: Any,
        k: int | None = None,
        measure: str | None = None,
        *,
        reading: Mapping[str, Any] | None = None,
        progress: Callable[[int], None] | None = None,
        **options: Any,
    ) -> Rows[QueryMatch]:
        """`search` for each row of anything that `ingest` reads. `reading` takes the options of `ingest`."""
        many = ManyQueries(self._session, self.name, queries, reading, progress)
        answers = many.answers(_options(options, k=k, measure=measure))
        found = Rows(
            QueryMatch, (QueryMatch(*values_of(match, query)) for query, matches in answers for match in matches)
        )
        found.remarks = explanation.thin_evidence(found)
        return found

    def vote_many(
        self,
        field: str,
        queries: Any,
        k: int | None = None,
        measure: str | None = None,
        *,
        reading: Mapping[str, Any] | None = None,
        progress: Callable[[int], None] | None = None,
        **options: Any,
    ) -> Rows[QueryVote]:
        """`vote` for each query of `search_many`. A query that is a stored object does not vote for itself."""
        many = ManyQueries(self._session, self.name, queries, reading, progress)
        return voting.vote_many(many, field, _options(options, k=k, measure=measure))

    def recommend(
        self, like: Names, unlike: Names = (), k: int | None = None, measure: str | None = None, **options: Any
    ) -> Matches[Recommendation]:
        """The objects nearest to one of the keys in `like`, without the examples and what is as near to an `unlike`."""
        examples = text_list(like), text_list(() if unlike is None else unlike)
        asked = _options(options, k=k, measure=measure)
        return Matches(Recommendation, recommending.recommend(self._session.query, self.name, *examples, asked))

    def suggest(
        self,
        key: Key | None = None,
        k: int | None = None,
        measure: str | None = None,
        *,
        n: int | None = None,
        only_unknown: bool = False,
        **options: Any,
    ) -> Rows[Suggestion]:
        """The n attributes (10) that most of a query's matches have, and that it lacks or does not know."""
        asked = _options(options, key=key, k=k, measure=measure)
        return Rows(Suggestion, recommending.suggest(self._session.query, self.name, n, only_unknown, asked))

    def compare(self, a: Key, b: Key, measure: str | None = None) -> Rows[Comparison]:
        """One row for the measure, or one for each that applies, the collection's own first."""
        return Rows(Comparison, search.compare(self._session.query, self.name, str(a), str(b), measure))

    def contingency(self, a: Key, b: Key, measure: str | None = None) -> explanation.Explanation:
        """Two objects' 2x2 table with the attributes in each cell. Its text shows the arithmetic."""
        return self._session.read(lambda conn: explanation.explained_pair(conn, self.name, str(a), str(b), measure))

    def related(self, attribute: str, k: int | None = None, measure: str | None = None) -> Rows[Relation]:
        """The attributes that occur with this one across objects, by `coherence` unless told otherwise."""
        return Rows(Relation, search.related(self._session.query, self.name, str(attribute), k, measure))

    # Comparing every object with every other. Each of these reads one snapshot when it is called.
    # `fields` names metadata fields to show beside the keys, in further columns.

    def neighbors(
        self,
        k: int | None = None,
        *,
        against: Collection | str | None = None,
        fields: Names = (),
        progress: Progress = no_progress,
        **options: Any,
    ) -> Stream[Neighbor]:
        """What `search` finds for each object, here or in the collection `against`, in order of arrival."""
        return self._whole(options, fields, against, k=k).neighbors(progress)

    def neighbor_graph(
        self, k: int | None = None, *, include_self: bool = True, progress: Progress = no_progress, **options: Any
    ) -> NeighborGraph:
        """The keys, and the distances of `neighbors` as a SciPy sparse matrix in which zeros are stored.

        Besides its k neighbours each row holds the object itself, as `metric="precomputed"` in scikit-learn expects.
        """
        return self._whole(options, k=k).neighbor_graph(include_self, progress)

    def pairs(
        self,
        *,
        against: Collection | str | None = None,
        fields: Names = (),
        progress: Progress = no_progress,
        **options: Any,
    ) -> Stream[Pair]:
        """Each pair within the threshold, once, with `a` the earlier key.

        Under a measure with a direction, `a` is the query of the closer direction.
        With `against`, `a` is of this collection and is the query, and `b` is of that one.
        """
        return self._whole(options, fields, against).pairs(progress)

    def cluster(
        self,
        *,
        method: ClusterMethod = "components",
        fields: Names = (),
        progress: Progress = no_progress,
        **options: Any,
    ) -> Rows[Membership]:
        """Every object's cluster, numbered from 1 by falling size. A Butina cluster's centre comes first."""
        return self._whole(options, fields).cluster(method, progress)

    def pick(
        self, n: int, *, beyond: Names = (), fields: Names = (), progress: Progress = no_progress, **options: Any
    ) -> Rows[Pick]:
        """n diverse objects: each is the farthest from the earlier ones, and from those whose keys are `beyond`."""
        return self._whole(options, fields).pick(n, text_list(beyond), progress)

    def matrix(self, *, progress: Progress = no_progress, **options: Any) -> DistanceMatrix:
        """The distance between every two objects. It can be passed to SciPy's `linkage` as it is."""
        return self._whole(options).matrix(progress)

    def plot(self, file: str | os.PathLike[str], *, force: bool = False, **options: Any) -> Path:
        """Write a clustered heat map of the distances, with its dendrogram, as PNG or SVG."""
        return self._whole(options).plot(Path(file), force)

    def evaluate(
        self,
        label: str | None = None,
        queries: Any = None,
        *,
        measure: Names | None = None,
        weights: Names | None = None,
        k: int | Iterable[Any] | None = None,
        by: str | None = None,
        sample: int | None = None,
        reading: Mapping[str, Any] | None = None,
        progress: Progress = no_progress,
        **options: Any,
    ) -> Evaluation:
        """Compare ways to search by how well neighbours predict `label`, or by how well `queries` find their keys.

        `measure`, `weights` and `k` each take one value or several, to try only those. It changes nothing.
        """
        wishes = Wishes(as_list(measure), as_list(weights), as_list(k), by, sample)
        label = None if label is None else str(label)
        many = None if queries is None else ManyQueries(self._session, self.name, queries, reading, None, label)
        return Evaluator(self._session, self.name, label, many, wishes, _options(options), progress).evaluation()

    def _whole(
        self, options: dict[str, Any], fields: Names = (), against: Collection | str | None = None, **more: Any
    ) -> WholeCollection:
        if isinstance(against, Collection):
            if against._session is not self._session:
                raise InputError(f"{option('against')} takes a name, or a collection of the same `Database`.")
            against = against.name
        return WholeCollection(self._session, self.name, _options(options, **more), text_list(fields), against)

    # Looking at it and changing it

    def info(self) -> CollectionInfo:
        """The row of `binsim.collections`, and the bytes that the objects and the index hold."""
        return contents.info(self._session.query, self.name)

    def attributes(self) -> Rows[AttributeInfo]:
        """Names, kinds, labels, and how many objects have each."""
        return Rows(AttributeInfo, contents.attributes(self._session.query, self.name))

    def outline(self) -> Outline:
        """What kind of collection it is, and its metadata fields. It is quick at any size."""
        return browsing.outline(self._session, self.name)

    def objects(
        self,
        limit: int = 100,
        *,
        after: Key | None = None,
        prefix: str | None = None,
        containing: str | None = None,
        **filters: Any,
    ) -> Rows[ListedObject]:
        """A page of objects in the order of their keys. For the next page, give this one's last key as `after`."""
        return browsing.objects(self._session, self.name, limit, after, prefix, containing, _options(filters))

    def titles(self, names: Iterable[str] | None = None) -> dict[str, str]:
        """The title of each of these names or states that has one, or else of each attribute that does."""
        return meanings.titles(self._session.query, self.name, [names] if isinstance(names, str) else names)

    def show(self, key: Key) -> StoredObject:
        return contents.show(self._session.query, self.name, str(key))

    def put(
        self,
        key: Key,
        present: Names | None = None,
        *,
        absent: Names | None = None,
        unknown: Names | None = None,
        bits: str | Iterable[Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        on_conflict: OnConflict = "replace",
    ) -> str:
        """Write one object. Attributes or metadata that are not given stay as they are.

        Returns "added", "replaced", "merged", "skipped" or "unchanged".
        """
        stated = {"present": present, "absent": absent, "unknown": unknown, "bits": bits, "metadata": metadata}
        return self.put_many([{"key": key, **stated}], on_conflict=on_conflict)[0]

    def put_many(self, objects: Iterable[Mapping[str, Any]], *, on_conflict: OnConflict = "replace") -> list[str]:
        """`put` for each mapping of its arguments. All are written, or none. `ingest` is quicker for thousands."""
        return browsing.put_many(self._session, self.name, objects, on_conflict)

    def delete(self, *keys: Key | Iterable[Key], **filters: Any) -> int:
        """Delete all these objects, or none if a key is missing; or else those that pass filters. Returns how many."""
        options = _options(filters)
        options.allow_only(() if keys else DELETING_OPTIONS, "deleting by key" if keys else "deleting")
        with writing.changing(self._session, self.name, is_large=not keys) as conn:
            if filters and not keys:
                return contents.delete_passing(conn, self.name, options)
            return contents.delete(conn, self.name, {text or "" for key in keys for text in text_list(key)})

    def alter(
        self,
        *,
        symmetric: Names = (),
        asymmetric: Names = (),
        measure: str | None = None,
        hierarchy: Any = None,
        titles: Any = None,
        bins: Any = None,
        count_once: Names | None = None,
        weights: Any = None,
    ) -> None:
        """Change the kinds of attributes ("*" is all of them), the default measure, or what `ingest` can set too.

        `weights` is a mapping, a table, "rarity" or "none".
        """
        with writing.reshaping(self._session, self.name) as conn:
            alter_meanings(conn, self.name, hierarchy, titles, bins, count_once)
            contents.alter(conn, self.name, text_list(symmetric), text_list(asymmetric), measure)
            if weights is not None:
                alter_weights(conn, self.name, weights)

    def rename(self, new_name: str) -> None:
        """Give the collection another name, by which this handle then knows it."""
        with writing.changing(self._session, new_name) as conn:
            contents.rename(conn, self.name, new_name)
        if copy := self._session.preloaded.pop(self.name, None):
            copy.name, self._session.preloaded[new_name] = new_name, copy
        self.name = new_name

    def rename_attribute(self, attribute: str, new_name: str) -> None:
        with writing.changing(self._session, self.name) as conn:
            contents.rename_attribute(conn, self.name, str(attribute), new_name)

    def drop_attribute(self, attribute: str) -> None:
        """Take an attribute out of the collection. That rewrites its objects and its index."""
        with writing.reshaping(self._session, self.name) as conn:
            contents.drop_attribute(conn, self.name, str(attribute))

    def optimize(self, *, full: bool = False) -> int:
        """Regroup what was written through SQL, or with `full` all objects. Returns how many it moved."""
        writing.deliver(self._session, self.name, patiently=True)
        with spanning.with_shards(self._session) as span:
            return Holders(span).optimize(self.name, full=full)

    def export(self, file: str | os.PathLike[str], *, format: str | None = None, force: bool = False) -> int:
        """Write the collection as csv, jsonl, parquet or fps. Returns how many objects."""
        return export(self._session, self.name, file, format=format, force=force)

    def drop(self) -> None:
        with writing.changing(self._session, self.name, is_large=True) as conn:
            contents.drop(conn, self.name)
        self.unload()


def _options(keywords: dict[str, Any], **positional: Any) -> SearchOptions:
    return SearchOptions.of(keywords | positional)
