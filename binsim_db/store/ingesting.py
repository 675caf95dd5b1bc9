"""The calls that only an ingest or an export makes."""

from typing import NamedTuple

from binsim_db.core.column_words import MISSING_WORDS, TOTAL_WORDS
from binsim_db.core.remembered import Traits
from binsim_db.core.words import NO_WORDS, YES_WORDS
from binsim_db.postgres.session import Connection
from binsim_db.store import catalog, contents, meanings, search
from binsim_db.store.catalog import StoredCollection

_LOSES_SPACE = r"^[ \t\n\u00a0]|[ \t\n\u00a0]$|\r"
# A text may be taken for a number or a date if it starts like one or holds a year, unless it is ISO 8601 already.
_MAY_BE_RESPELT = r"^(?![0-9]{4}-[0-9]{2}-[0-9]{2}(T|$))[-+.0-9\uff0d-\uff19]| [0-9]{4}"
_FIELDS = """
    WITH tally AS (
        SELECT field.key AS name, lower(btrim(text) COLLATE "C") AS word, count(*) AS cells,
            bool_or(kind = 'string') AS has_text, bool_and(kind = 'string' AND text !~ '^$|\\r') AS is_text,
            bool_and(CASE kind WHEN 'number' THEN length(text) < 40
                WHEN 'string' THEN text !~ %(changed)s ELSE false END) AS is_plain
        FROM binsim._objects_of(%(id)s, NULL), jsonb_each(metadata) AS field,
            LATERAL (SELECT jsonb_typeof(field.value) AS kind, field.value #>> '{}' AS text) value
        GROUP BY 1, 2
    ), judged AS (
        SELECT *, word <> ALL (%(missing)s) AS is_stated, word = ANY (%(yes_or_no)s) AS is_yes_or_no FROM tally
    )
    SELECT name,
        2 * coalesce(sum(cells) FILTER (WHERE is_yes_or_no), 0) >= coalesce(sum(cells) FILTER (WHERE is_stated), 0)
        OR (count(*) FILTER (WHERE is_stated) = 2 AND bool_or(is_stated AND (has_text OR is_yes_or_no))),
        bool_and(is_text), bool_and(is_plain AND is_stated)
    FROM judged GROUP BY name ORDER BY name COLLATE "C"
"""
_KEYS = """
    SELECT bool_or(word <> ALL (%(yes_or_no)s)) AND bool_and(word !~ %(odd)s AND word <> ALL (%(missing)s))
    FROM binsim._objects_of(%(id)s, NULL), lower(key COLLATE "C") word
"""


class FieldInUse(NamedTuple):
    name: str
    looks_binary: bool  # It has mostly yes/no words, or two labels.
    is_text: bool  # Every value is a text that a cell can hold.
    is_plain: bool  # Every value is a number or a text that an ingest would store as it is written.


class Survey(NamedTuple):
    """What a CSV export must know of the objects before it writes its header."""

    fields: list[FieldInUse]
    has_plain_keys: bool  # None would be trimmed, or taken for a comment, a total or a yes/no value.
    shares: list[float | None]  # For each attribute, how many have it of the objects that know it.


def check_measure(conn: Connection, measure: str) -> None:
    conn.execute("SELECT binsim._parse_measure(%s)", [measure])


def traits_of(stored: StoredCollection) -> Traits:
    return Traits.from_json(stored.measure, stored.is_open, stored.fingerprint_order, stored.reading)


def save_traits(conn: Connection, collection_id: int, old: Traits, new: Traits) -> None:
    """Writes those that have changed."""
    plain = ("measure", "is_open", "fingerprint_order")
    changes = {name: getattr(new, name) for name in plain if getattr(new, name) != getattr(old, name)}
    if new.remembered != old.remembered:
        changes["reading"] = new.remembered.to_json()
    if changes:
        catalog.update(conn, collection_id, **changes)


def empty(conn: Connection, stored: StoredCollection) -> StoredCollection:
    """Leaves nothing of a collection but its name and its measure."""
    catalog.clear(conn, stored.id)
    meanings.forget_concepts(conn, stored.id)
    save_traits(conn, stored.id, traits_of(stored), Traits(stored.measure))
    return catalog.require(conn, stored.name)


def survey(conn: Connection, stored: StoredCollection) -> Survey:
    values = {
        "id": stored.id,
        "missing": ["", *MISSING_WORDS],
        "yes_or_no": list(YES_WORDS | NO_WORDS),
        "changed": f"{_LOSES_SPACE}|{_MAY_BE_RESPELT}",
        "odd": f"{_LOSES_SPACE}|^#|^({'|'.join(TOTAL_WORDS)}):?$",
    }
    conn.execute("SELECT binsim._begin_long_read(%s)", [stored.id])
    fields = [FieldInUse(*row) for row in conn.execute(_FIELDS, values)]
    ((has_plain_keys,),) = conn.execute(_KEYS, values).fetchall()
    shares = [attribute.frequency for attribute in contents.attributes(search.within(conn), stored.name)]
    return Survey(fields, bool(has_plain_keys), shares)
