"""The work behind the methods that look at objects, or write them, a few at a time."""

from collections.abc import Iterable, Mapping
from typing import Any

from binsim_db.client.writing import changing
from binsim_db.core.errors import InputError
from binsim_db.core.exact_json import json_text
from binsim_db.core.messages import option, quoted
from binsim_db.core.results import ListedObject, Outline, Rows
from binsim_db.core.search_options import FILTER_OPTIONS, SearchOptions, bits_text, text_list
from binsim_db.postgres.session import Session
from binsim_db.store import browsing, contents

# The parts of an object, and how each is sent to the database.
_PARTS: dict[str, Any] = {
    "present": text_list,
    "absent": text_list,
    "unknown": text_list,
    "bits": bits_text,
    "metadata": lambda metadata: json_text(dict(metadata), strict=True),
}


def outline(session: Session, name: str) -> Outline:
    return browsing.outline(session.query, name)


def objects(
    session: Session,
    name: str,
    limit: int,
    after: str | int | None,
    prefix: str | None,
    containing: str | None,
    filters: SearchOptions,
) -> Rows[ListedObject]:
    filters.allow_only(FILTER_OPTIONS, "a list of objects")
    keys = {"after": None if after is None else str(after), "prefix": prefix, "containing": containing}
    return Rows(ListedObject, session.read(lambda conn: browsing.objects(conn, name, limit, filters, **keys)))


def put_many(session: Session, name: str, objects: Iterable[Mapping[str, Any]], on_conflict: str) -> list[str]:
    with changing(session, name) as conn:
        return [contents.put(conn, name, **_arguments(each), on_conflict=on_conflict) for each in objects]


def _arguments(given: Mapping[str, Any]) -> dict[str, Any]:
    if others := given.keys() - {"key", *_PARTS}:
        raise InputError(f"An object has no part {quoted(min(others))}. Its parts are key, {', '.join(_PARTS)}.")
    if given.get("key") is None:
        raise InputError(f"Each object needs a {option('key')}.")
    parts = {part: None if given.get(part) is None else send(given[part]) for part, send in _PARTS.items()}
    return {"key": str(given["key"]), **parts}
