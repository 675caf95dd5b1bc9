"""The calls that only an ingest or an export makes."""

from binsim_db.core.column_words import MISSING_WORDS
from binsim_db.core.remembered import Remembered, Traits
from binsim_db.core.words import NO_WORDS, YES_WORDS
from binsim_db.postgres.session import Connection
from binsim_db.store import catalog
from binsim_db.store.catalog import StoredCollection

_FIELDS = """
    WITH tally AS (
        SELECT field.key AS name, lower(btrim(field.value #>> '{}')) AS word, count(*) AS cells,
            bool_or(jsonb_typeof(field.value) = 'string') AS is_text
        FROM binsim._object, jsonb_each(metadata) AS field
        WHERE collection_id = %(id)s GROUP BY 1, 2
    ), judged AS (
        SELECT *, word <> ALL (%(missing)s) AS is_stated, word = ANY (%(yes_or_no)s) AS is_yes_or_no FROM tally
    )
    SELECT name,
        2 * coalesce(sum(cells) FILTER (WHERE is_yes_or_no), 0) >= coalesce(sum(cells) FILTER (WHERE is_stated), 0)
        OR (count(*) FILTER (WHERE is_stated) = 2 AND bool_or(is_stated AND (is_text OR is_yes_or_no)))
    FROM judged GROUP BY name ORDER BY name COLLATE "C"
"""


def check_measure(conn: Connection, measure: str) -> None:
    conn.execute("SELECT binsim._parse_measure(%s)", [measure])


def traits_of(stored: StoredCollection) -> Traits:
    return Traits(stored.measure, stored.is_open, stored.fingerprint_order, Remembered.from_json(stored.reading))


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
    save_traits(conn, stored.id, traits_of(stored), Traits(stored.measure))
    return catalog.require(conn, stored.name)


def fields_in_use(conn: Connection, collection_id: int) -> dict[str, bool]:
    """Each field that some object has, and whether it looks like an attribute: mostly yes/no words, or two labels."""
    words = {"missing": ["", *MISSING_WORDS], "yes_or_no": list(YES_WORDS | NO_WORDS)}
    return dict(conn.execute(_FIELDS, {"id": collection_id, **words}).fetchall())
