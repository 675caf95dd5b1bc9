"""Collections and their attributes."""

from dataclasses import asdict, dataclass, fields
from typing import Annotated, Literal

from fastapi import Query
from starlette.responses import Response

from binsim_db import Collection, Rows
from binsim_db.core import limits
from binsim_db.core.results import AttributeInfo, CollectionSummary, Outline
from binsim_db.core.words import fold
from binsim_db.web.bodies import Body
from binsim_db.web.rendering import Format, download
from binsim_db.web.routing import COLLECTION, route
from binsim_db.web.service import Call

# A list of attributes is kept for this many times as long as it took to read. So typing ahead is quick among a hundred
# thousand, and a short list is as good as always fresh.
KEPT_PER_SECOND_READ = 20

Limit = Annotated[int, Query(ge=1, le=limits.MAX_PAGE_ROWS)]


class NewCollection(Body):
    """With neither `attributes` nor `width` it is open: each new item becomes an attribute."""

    name: str
    attributes: list[str] | None = None
    symmetric: list[str] | None = None
    measure: str | None = None
    width: int | None = None


class Alteration(Body):
    symmetric: list[str] | None = None
    asymmetric: list[str] | None = None
    measure: str | None = None


@dataclass(frozen=True)
class Collections:
    collections: list[CollectionSummary]


@dataclass(frozen=True)
class Overview(Outline):
    objects: int


@dataclass(frozen=True)
class Attributes:
    attributes: list[AttributeInfo]
    total: int


@dataclass(frozen=True)
class Dropped:
    dropped: str


@route("GET", "/collections")
def list_collections(call: Call) -> Collections:
    """Every collection, with its size."""
    return Collections(call.db.collections())


@route("POST", "/collections", writes=True, status=201)
def create_collection(call: Call, body: NewCollection) -> Overview:
    """An empty collection to put objects into. An ingest makes its own."""
    call.db.create_collection(**body.given())
    return get_collection(call, body.name)


@route("GET", COLLECTION)
def get_collection(call: Call, name: str) -> Overview:
    """Its size, its kind, its default measure and its metadata fields."""
    outline = call.collection(name).outline()
    return Overview(**asdict(outline), objects=sum(each.objects for each in call.db.collections() if each.name == name))


@route("PATCH", COLLECTION, writes=True)
def alter_collection(call: Call, name: str, body: Alteration) -> Overview:
    """Changes the kinds of attributes, or the default measure."""
    call.collection(name).alter(**body.given())
    return get_collection(call, name)


@route("DELETE", COLLECTION, writes=True, lane="long")
def drop_collection(call: Call, name: str) -> Dropped:
    """Deletes the collection and all its objects."""
    call.collection(name).drop()
    return Dropped(name)


@route("GET", COLLECTION + "/attributes")
def list_attributes(
    call: Call,
    name: str,
    containing: Annotated[str, Query(description="Only those with this in a name or label, in any case.")] = "",
    order: Annotated[Literal["position", "frequency"], Query(description="frequency: commonest first.")] = "position",
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Limit = 100,
    format: Format = "json",
) -> Attributes | Response:
    """A page of attributes, and how many there are in all. Those that start with `containing` come first.

    A download holds all pages.
    """
    collection, typed = call.collection(name), fold(containing)
    known = call.service.recent.get(
        ("attributes", name), lambda: _with_words(collection), lambda seconds: KEPT_PER_SECOND_READ * seconds
    )
    found = [(words, attribute) for words, attribute in known if typed in words]
    if order == "frequency":
        found.sort(key=lambda pair: -pair[1].present)
    if typed:
        found.sort(key=lambda pair: (f"\n{typed}\n" not in pair[0], f"\n{typed}" not in pair[0]))
    attributes = Rows(AttributeInfo, (attribute for _, attribute in found))
    if format != "json":
        return download(f"{name}-attributes", format, *attributes.spread())
    return Attributes(attributes[offset : offset + limit], len(attributes))


def _with_words(collection: Collection) -> list[tuple[str, AttributeInfo]]:
    """Each attribute, with the folded texts by which it can be found, each on a line of its own."""
    names = [entry.name for entry in fields(AttributeInfo) if entry.type in (str, str | None) and entry.name != "kind"]
    return [
        ("\n" + "".join(f"{fold(text)}\n" for name in names if (text := getattr(attribute, name))), attribute)
        for attribute in collection.attributes()
    ]
