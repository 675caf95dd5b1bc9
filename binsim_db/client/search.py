"""A collection's methods that search and compare."""

from collections.abc import Callable
from itertools import starmap
from typing import Any, Unpack

from binsim_db.client.explanation import Explanation, remarks
from binsim_db.client.handle import Handle
from binsim_db.client.query import QUERY_PARAMETERS, Bounds, SearchOptions, arguments, nearest_statement
from binsim_db.core.results import Comparison, ExplainedMatch, Match, Matches, QueryMatch, Relation, Rows, Vote
from binsim_db.store import catalog

_QUERY = "%s, %s, %s, %s::text[], %s::text[], %s::text[], %s"
_EXPLAIN = f"SELECT * FROM binsim._explain({_QUERY}, %s::text[], %s)"
_COMPARE = "SELECT * FROM binsim.compare(%s, %s, %s, %s)"


class Searching(Handle):
    def search(
        self,
        key: str | int | None = None,
        k: int | None = None,
        measure: str | None = None,
        **options: Unpack[SearchOptions],
    ) -> Matches[Match]:
        """The exact k nearest objects (10, or all within a threshold) to a key, names, bits, hex or int64."""
        given = arguments(self._session, self.name, {"key": key, "k": k, "measure": measure, **options})
        return Matches(Match, [Match(*row) for row in self._session.query(nearest_statement(given), given)])

    def explain(
        self,
        key: str | int | None = None,
        k: int | None = None,
        measure: str | None = None,
        **options: Unpack[SearchOptions],
    ) -> Matches[ExplainedMatch]:
        """`search`, with the attributes that each match shares with the query and those in which it differs."""
        given = arguments(self._session, self.name, {"key": key, "k": k, "measure": measure, **options})
        with self._session.transaction(snapshot=True) as conn:
            rows = conn.execute(nearest_statement(given), given).fetchall()
            names = conn.execute(_EXPLAIN, [*_query(given), [row[1] for row in rows], False]).fetchall()
        return Matches(ExplainedMatch, (ExplainedMatch(*(r + n[:3])) for r, n in zip(rows, names, strict=True)))

    def vote(
        self,
        field: str,
        key: str | int | None = None,
        k: int | None = None,
        measure: str | None = None,
        **options: Unpack[SearchOptions],
    ) -> Rows[Vote]:
        """Tally a metadata field over the matches, and over all that tie with the last: keys must not cast votes."""
        options["with_ties"] = True
        return self.search(key, k, measure, **options).tally(field)

    def remarks(
        self,
        matches: list[Any],
        key: str | int | None = None,
        measure: str | None = None,
        **options: Unpack[SearchOptions],
    ) -> list[str]:
        """What a reader of these matches should know about the query that found them."""
        given = arguments(self._session, self.name, {"key": key, "measure": measure, **options})
        (facts,) = self._session.query(f"SELECT * FROM binsim._describe_query({_QUERY})", _query(given))
        return remarks(matches, *facts)

    def search_many(
        self,
        queries: Any,
        k: int | None = None,
        measure: str | None = None,
        *,
        reading: dict[str, Any] | None = None,
        progress: Callable[[int], None] | None = None,
        **bounds: Unpack[Bounds],
    ) -> Rows[QueryMatch]:
        """`search` for each row of anything that `ingest` reads; `reading` takes the options of `ingest`."""
        from binsim_db.client.many import search_many

        found = Rows(QueryMatch)
        for query, matches in search_many(self._session, self.name, queries, reading or {}, k, measure, bounds):
            found += starmap(QueryMatch, ((*values, query) for values in Rows(Match, matches).tuples()))
            if progress:
                progress(1)
        return found

    def compare(self, a: str | int, b: str | int, measure: str | None = None) -> Rows[Comparison]:
        """One row for the measure, or one for each that applies, the collection's own first."""
        rows = self._session.query(_COMPARE, [self.name, str(a), str(b), measure])
        return Rows(Comparison, (Comparison(*row) for row in rows))

    def contingency(self, a: str | int, b: str | int, measure: str | None = None) -> Explanation:
        """Two objects' 2x2 table with the attributes in each cell. Its text shows the arithmetic."""
        a, b = str(a), str(b)
        with self._session.transaction(snapshot=True) as conn:
            chosen = catalog.choose_measure(conn, self.name, measure)
            scores = Comparison(*catalog.one_row(conn, _COMPARE, [self.name, a, b, chosen.label]))
            given = {"collection": self.name, "measure": measure, "key": a}
            names = catalog.one_row(conn, _EXPLAIN, [*_query(given), [b], True])
        return Explanation(a, b, chosen, scores, *names)

    def related(self, attribute: str, k: int | None = None, measure: str | None = None) -> Rows[Relation]:
        """The attributes that occur with this one across objects, by `coherence` unless told otherwise."""
        query = "SELECT * FROM binsim.related(%s, %s, %s::bigint, %s)"
        rows = self._session.query(query, [self.name, str(attribute), k, measure])
        return Rows(Relation, (Relation(*row) for row in rows))


def _query(given: dict[str, Any]) -> list[Any]:
    return [given.get(name) for name in ("collection", "measure", *QUERY_PARAMETERS)]
