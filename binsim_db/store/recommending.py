"""Recommendations, as calls of the SQL functions."""

from dataclasses import replace

from binsim_db.core.results import Recommendation, Suggestion
from binsim_db.core.search_options import RANKING_OPTIONS, SearchOptions
from binsim_db.store.meanings import titles
from binsim_db.store.search import Query, call


def recommend(
    query: Query, name: str, like: list[str | None], unlike: list[str | None], options: SearchOptions
) -> list[Recommendation]:
    options.allow_only(RANKING_OPTIONS, "a recommendation")
    examples = ", %(like)s::text[], %(unlike)s::text[]"
    rows = call(query, "recommend", name, options, examples, like=like, unlike=unlike)
    return [Recommendation(*row) for row in rows]


def suggest(query: Query, name: str, n: int | None, only_unknown: bool, options: SearchOptions) -> list[Suggestion]:
    own = ", n => %(n)s::bigint, only_unknown => %(only_unknown)s"
    rows = call(query, "suggest", name, options, own, n=n, only_unknown=only_unknown)
    titled = titles(query, name, [attribute for _, attribute, *_ in rows])
    return [replace(Suggestion(*row), title=titled.get(row[1])) for row in rows]
