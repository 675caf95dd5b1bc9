"""Getting, putting and deleting objects, one or many."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Query
from pydantic import Field

from binsim_db import InputError
from binsim_db.core import limits
from binsim_db.core.ingest_options import OnConflict
from binsim_db.core.messages import option
from binsim_db.core.results import ListedObject, StoredObject
from binsim_db.web.bodies import FILTERS, Body, DeletingBody, Key
from binsim_db.web.routes.collections import Limit
from binsim_db.web.routing import COLLECTION, route
from binsim_db.web.service import Call

OBJECTS = COLLECTION + "/objects"
OBJECT = OBJECTS + "/{key:key}"

Repeated = Annotated[list[str] | None, Query(description="As in a search. Repeat it for more.")]


class Parts(Body):
    """Attributes or metadata that are not given stay as they are."""

    present: list[Key] | None = None
    absent: list[Key] | None = None
    unknown: list[Key] | None = None
    bits: str | None = None
    metadata: dict[str, Any] | None = None


class Put(Parts):
    on_conflict: OnConflict = "replace"


class KeyedParts(Parts):
    key: Key


class PutMany(Body):
    objects: list[KeyedParts] = Field(max_length=limits.MAX_SERVED_OBJECTS)
    on_conflict: OnConflict = "replace"


class GetMany(Body):
    keys: list[Key] = Field(max_length=limits.MAX_PAGE_ROWS)


class DeleteMany(DeletingBody):
    keys: list[Key] | None = Field(None, max_length=limits.MAX_SERVED_OBJECTS)


@dataclass(frozen=True)
class ObjectPage:
    """Give `next` as `after` for the next page. It is null on the last."""

    objects: list[ListedObject]
    next: str | None


@dataclass(frozen=True)
class Objects:
    objects: list[ListedObject]
    missing: list[str]


@dataclass(frozen=True)
class Written:
    """One of added, replaced, merged, skipped and unchanged."""

    outcome: str


@dataclass(frozen=True)
class WrittenEach:
    outcomes: list[str]


@dataclass(frozen=True)
class Deleted:
    deleted: int


@route("GET", OBJECTS)
def list_objects(
    call: Call,
    name: str,
    after: str | None = None,
    limit: Limit = 100,
    prefix: Annotated[str | None, Query(description="Keys that start with exactly this. It is always quick.")] = None,
    containing: Annotated[str | None, Query(description="Keys that hold this, in any case.")] = None,
    where: Repeated = None,
    require: Repeated = None,
    exclude: Repeated = None,
) -> ObjectPage:
    """A page of objects, in the order of their keys."""
    rows = call.collection(name).objects(
        limit + 1, after=after, prefix=prefix, containing=containing, where=where, require=require, exclude=exclude
    )
    return ObjectPage(rows[:limit], rows[limit - 1].key if len(rows) > limit else None)


@route("GET", OBJECT)
def get_object(call: Call, name: str, key: str) -> StoredObject:
    """One object."""
    return call.collection(name).show(key)


@route("PUT", OBJECT, writes=True)
def put_object(call: Call, name: str, key: str, body: Put) -> Written:
    """Writes one object."""
    return Written(call.collection(name).put(key, **body.given()))


@route("DELETE", OBJECT, writes=True)
def delete_object(call: Call, name: str, key: str) -> Deleted:
    """Deletes one object."""
    return Deleted(call.collection(name).delete(key))


@route("POST", COLLECTION + "/get_many")
def get_many(call: Call, name: str, body: GetMany) -> Objects:
    """The objects with these keys, in the order asked for, and the keys that no object has."""
    keys = list(dict.fromkeys(map(str, body.keys)))
    found = {each.key: each for each in call.collection(name).objects(len(keys), among=keys)}
    return Objects([found[key] for key in keys if key in found], [key for key in keys if key not in found])


@route("POST", COLLECTION + "/put_many", writes=True)
def put_many(call: Call, name: str, body: PutMany) -> WrittenEach:
    """Writes all these objects, or none."""
    objects = (each.given() for each in body.objects)
    return WrittenEach(call.collection(name).put_many(objects, on_conflict=body.on_conflict))


@route("POST", COLLECTION + "/delete_many", writes=True)
def delete_many(call: Call, name: str, body: DeleteMany) -> Deleted:
    """Deletes the objects with these keys, or none if one is missing; or else those that pass the filters."""
    filters = body.given(FILTERS)
    if body.keys is None and not filters:
        raise InputError(f"Give {option('keys')}, or a filter such as {option('where')}.")
    keys = () if body.keys is None else [body.keys]
    return Deleted(call.collection(name).delete(*keys, **filters))
