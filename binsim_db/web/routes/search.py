"""Questions about one object or attribute, and many such questions at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field
from starlette.responses import Response

from binsim_db import BinsimError, Collection, Comparison, LimitError, Match, Matches, Relation, Rows
from binsim_db.client.explanation import thin_evidence
from binsim_db.core import limits
from binsim_db.core.concepts import with_title
from binsim_db.core.messages import Message, option
from binsim_db.core.results import ExplainedMatch, QueryMatch, Vote, values_of
from binsim_db.web.bodies import QUERY, RANKING, Body, Key, QueryBody, RankingBody, SearchBody
from binsim_db.web.rendering import Format, download
from binsim_db.web.routing import COLLECTION, route
from binsim_db.web.service import Call

OUTLINE_SECONDS = 1
Explain = Annotated[bool, Field(description="Name the shared and differing attributes of each match.")]
VoteOn = Annotated[str | None, Field(description="A field or attribute to tally over the matches and their ties.")]
Measure = Annotated[str | None, Field(description="One of /api/measures.")]


class Search(SearchBody):
    explain: Explain = False
    vote: VoteOn = None


class SearchMany(RankingBody):
    queries: list[QueryBody] = Field(max_length=limits.MAX_SERVED_QUERIES)
    explain: Explain = False
    vote: VoteOn = None


class Compare(Body):
    a: Key
    b: Key
    measure: Measure = None


class Related(Body):
    attribute: Key
    k: int | None = Field(None, le=limits.MAX_SERVED_MATCHES)
    measure: Measure = None


@dataclass(frozen=True)
class Found:
    matches: list[ExplainedMatch] | list[Match]
    remarks: list[str]


@dataclass(frozen=True)
class FoundAndVoted(Found):
    votes: list[Vote]


@dataclass(frozen=True)
class FoundForEach:
    results: list[FoundAndVoted | Found]


@dataclass(frozen=True)
class Compared:
    """`scores` and the cells are under the chosen measure. `comparisons` is what Python's `compare` gives."""

    a: str
    b: str
    scores: Comparison
    both: list[str]
    only_a: list[str]
    only_b: list[str]
    neither: list[str]
    unknown: list[str]
    left_out: list[str]
    arithmetic: list[str]
    comparisons: list[Comparison]


@dataclass(frozen=True)
class Relations:
    related: list[Relation]


@route("POST", COLLECTION + "/search")
def search(call: Call, name: str, body: Search, format: Format = "json") -> FoundAndVoted | Found | Response:
    """The exact nearest objects to a key, to names of attributes, to bits or to a molecule."""
    collection = call.collection(name)
    found = _answer(call, collection, body.given((*QUERY, *RANKING)), body.explain, body.vote)
    if format == "json":
        return found
    rows = _with_titles(collection, _rows(found)) if body.explain else _rows(found)
    return download(f"{name}-matches", format, *rows.spread())


@route("POST", COLLECTION + "/search_many", lane="long")
def search_many(call: Call, name: str, body: SearchMany, format: Format = "json") -> FoundForEach | Response:
    """A search for each query, with the same other options. The results are in the order of the queries."""
    collection, shared, results = call.collection(name), body.given(RANKING), []
    rows = names = 0
    for number, query in enumerate(body.queries, 1):
        try:
            results.append(_answer(call, collection, shared | query.given(), body.explain, body.vote))
        except BinsimError as error:
            raise type(error)(f"Query {number}: {error.message.marked}") from error.__cause__
        rows += len(results[-1].matches)
        names += _names_in(results[-1].matches) if body.explain else 0
        if rows > limits.MAX_SERVED_ROWS or names > limits.MAX_SERVED_NAMES:
            raise LimitError(
                f"These queries have more than {limits.MAX_SERVED_ROWS:,} matches, or their explanations more than "
                f"{limits.MAX_SERVED_NAMES:,} names. Send fewer at a time."
            )
        call.progress.advance(1, len(body.queries))
    if format == "json":
        return FoundForEach(results)
    table = Rows(QueryMatch)
    for number, found in enumerate(results, 1):
        table += [QueryMatch(*values_of(match)[: len(Match.__match_args__)], str(number)) for match in found.matches]  # type: ignore[call-arg]
    return download(f"{name}-matches", format, *table.spread())


@route("POST", COLLECTION + "/compare")
def compare(call: Call, name: str, body: Compare) -> Compared:
    """Two objects' 2x2 table, with the attributes in each cell, the arithmetic, and the scores by other measures."""
    collection = call.collection(name)
    table = collection.contingency(body.a, body.b, body.measure)
    cells = table.both, table.only_a, table.only_b, table.neither, table.unknown, table.left_out
    comparisons = collection.compare(body.a, body.b, body.measure)
    return Compared(table.a, table.b, table.scores, *cells, table.arithmetic(), comparisons)


@route("POST", COLLECTION + "/related")
def related(call: Call, name: str, body: Related, format: Format = "json") -> Relations | Response:
    """The attributes that occur with this one across objects."""
    rows = call.collection(name).related(str(body.attribute), body.k, body.measure)
    return Relations(rows) if format == "json" else download(f"{name}-related", format, *rows.spread())


def bounded(ask: Callable[..., Matches[Any]], options: dict[str, Any]) -> Matches[Any]:
    """What `ask` finds, unless that is too much. A threshold or a tie could bring in the whole collection."""
    most = limits.MAX_SERVED_MATCHES
    plain: dict[str, Any] = options | {"with_ties": False}
    if "k" not in options and options.keys() & {"min_similarity", "max_distance"}:
        found = everything = ask(**plain, k=most + 1)
    elif options.get("with_ties") and (found := ask(**plain)):
        as_near: dict[str, Any] = {"k": most + 1, "min_similarity": None, "max_distance": found[-1].distance}
        if len(everything := ask(**plain | as_near)) <= most:
            found = ask(**options)
    else:
        return ask(**plain)
    if len(everything) > most:
        raise LimitError(
            f"More than {most:,} objects match, or tie with the last match. "
            f"Give a smaller {option('k')}, a closer threshold, or a filter."
        )
    return found


def _answer(call: Call, collection: Collection, options: dict[str, Any], explain: bool, vote: str | None) -> Found:
    found = bounded(collection.search, options)
    if explain:
        if _names_in(found) > limits.MAX_SERVED_NAMES:
            raise LimitError(
                f"Explaining these takes over {limits.MAX_SERVED_NAMES:,} names. Give a smaller {option('k')}."
            )
        found = collection.explain(**options)
    remarks = _remarks(call, collection, found, options)
    if vote is None:
        return Found(found, [*remarks])
    bounded(collection.search, options | {"with_ties": True})
    votes = collection.vote(vote, **options)
    return FoundAndVoted(found, [*remarks, *votes.remarks], votes)


def _remarks(call: Call, collection: Collection, found: Matches[Any], options: dict[str, Any]) -> list[Message]:
    """Asking for remarks on the query costs a round trip. The best match's counts usually show that there are none."""
    if found:
        best = found[0]
        outline = call.service.recent.get(("outline", collection.name), collection.outline, lambda _: OUTLINE_SECONDS)
        counts_everything = best.q + best.r + best.s + best.t + best.unknown == outline.attributes
        # An item that no object has adds to that sum, and so shows, unless an ignored attribute makes up for it.
        may_hide_new_items = outline.is_open and (outline.symmetric or options.keys() & {"absent", "unknown"})
        if counts_everything and best.q + best.r > 0 and not may_hide_new_items:
            return thin_evidence(found)
    return collection.remarks(found, **options)


def _names_in(matches: Sequence[Match]) -> int:
    return sum(match.q + match.r + match.s for match in matches)


def _with_titles(collection: Collection, matches: Rows[ExplainedMatch]) -> Rows[ExplainedMatch]:
    """A download is for a reader, who cannot ask for the titles afterwards as a program can."""
    titles = collection.titles({name for each in matches for name in each.shared + each.only_query + each.only_match})

    def titled(names: list[str]) -> list[str]:
        return [with_title(name, titles) for name in names]

    matches[:] = [
        replace(
            each, shared=titled(each.shared), only_query=titled(each.only_query), only_match=titled(each.only_match)
        )
        for each in matches
    ]
    return matches


def _rows(found: Found) -> Rows[Any]:
    assert isinstance(found.matches, Rows)
    return found.matches
