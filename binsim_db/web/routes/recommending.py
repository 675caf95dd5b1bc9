"""Objects that are like some examples, and attributes that an object's neighbours have."""

from dataclasses import dataclass
from functools import partial

from pydantic import Field
from starlette.responses import Response

from binsim_db.client.explanation import thin_evidence
from binsim_db.core import limits
from binsim_db.core.results import Recommendation, Suggestion
from binsim_db.web.bodies import QUERY, RANKING, Key, RankingBody, SearchBody
from binsim_db.web.rendering import Format, download
from binsim_db.web.routes.search import bounded
from binsim_db.web.routing import COLLECTION, route
from binsim_db.web.service import Call


class Recommend(RankingBody):
    like: list[Key] = Field(description="The keys of objects to be like.")
    unlike: list[Key] | None = Field(None, description="Leave out whatever is as near to one of these.")


class Suggest(SearchBody):
    n: int | None = Field(None, le=limits.MAX_SERVED_MATCHES, description="How many attributes.")
    only_unknown: bool = Field(False, description="Only those that the query does not know.")


@dataclass(frozen=True)
class Recommended:
    matches: list[Recommendation]
    remarks: list[str]


@dataclass(frozen=True)
class Suggested:
    suggestions: list[Suggestion]


@route("POST", COLLECTION + "/recommend")
def recommend(call: Call, name: str, body: Recommend, format: Format = "json") -> Recommended | Response:
    """The objects nearest to one of the examples, without the examples themselves."""
    found = bounded(partial(call.collection(name).recommend, body.like, body.unlike or ()), body.given(RANKING))
    if format != "json":
        return download(f"{name}-recommended", format, *found.spread())
    return Recommended(found, [*thin_evidence(found)])


@route("POST", COLLECTION + "/suggest")
def suggest(call: Call, name: str, body: Suggest, format: Format = "json") -> Suggested | Response:
    """The attributes that most of a query's matches have, and that it lacks or does not know."""
    rows = call.collection(name).suggest(**body.given((*QUERY, *RANKING, "n", "only_unknown")))
    return Suggested(rows) if format == "json" else download(f"{name}-suggested", format, *rows.spread())
