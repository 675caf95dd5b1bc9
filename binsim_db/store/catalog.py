"""What the database knows of a collection, apart from its objects."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from psycopg import sql
from psycopg.types.json import Jsonb

from binsim_db.core.measures import MEASURES, ChosenMeasure
from binsim_db.core.remembered import DescribedAttribute
from binsim_db.core.search_options import SearchOptions
from binsim_db.postgres.session import Connection

_COLLECTION = """
    SELECT c.id, c.name, c.measure, c.is_open, left(binsim._fit(c.symmetric_mask, width)::text, width),
        c.fingerprint_order, c.reading, binsim._indexes_of_ones(binsim._holes(c, width)),
        c.has_concepts, c.has_hierarchy
    FROM {} c, binsim._width(c.id) width"""
_ATTRIBUTES = """
    SELECT a.position - width_bucket(a.position, holes), a.name,
        CASE WHEN binsim._is_symmetric(c.symmetric_mask, a.position) THEN 'symmetric' ELSE 'asymmetric' END,
        a.present_label, a.absent_label
    FROM binsim._attribute a, binsim._collection c,
        coalesce(binsim._indexes_of_ones(binsim._holes(c, binsim._width(c.id)))::integer[], '{{}}') holes
    WHERE c.id = %(id)s AND {} ORDER BY a.position"""


@dataclass(frozen=True, slots=True)
class Attribute(DescribedAttribute):
    position: int = field(kw_only=True)


@dataclass(frozen=True)
class StoredCollection:
    id: int
    name: str
    measure: str | None  # the owner's choice
    is_open: bool
    width: int
    symmetric_mask: str
    fingerprint_order: bool
    reading: dict[str, Any]
    # Stored positions that have no attribute. The store leaves them out, so the rest of the client never sees them.
    holes: tuple[int, ...] = ()
    has_concepts: bool = False  # It has a hierarchy or titles.
    has_hierarchy: bool = False


def _collection(row: tuple[Any, ...]) -> StoredCollection:
    *facts, mask, fingerprint_order, reading, holes, has_concepts, has_hierarchy = row
    mask = "".join(mask[hole + 1 : end] for hole, end in pairwise([-1, *(holes or ()), len(mask)]))
    values: list[Any] = [*facts, len(mask), mask, fingerprint_order, reading, tuple(holes or ())]
    return replace(StoredCollection(*values), has_concepts=has_concepts, has_hierarchy=has_hierarchy)


def find(conn: Connection, name: str) -> StoredCollection | None:
    row = conn.execute(_COLLECTION.format("binsim._collection") + " WHERE c.name = %s", [name]).fetchone()
    return _collection(row) if row else None


def require(conn: Connection, name: str) -> StoredCollection:
    return _collection(one_row(conn, _COLLECTION.format("binsim._find(%s)"), [name]))


def holes(conn: Connection, collection_id: int) -> tuple[int, ...]:
    query = (
        "SELECT binsim._indexes_of_ones(binsim._holes(c, binsim._width(c.id))) FROM binsim._collection c WHERE id = %s"
    )
    return tuple(one_row(conn, query, [collection_id])[0] or ())


def attributes(conn: Connection, collection_id: int) -> list[Attribute]:
    rows = conn.execute(_ATTRIBUTES.format("a.collection_id = %(id)s"), {"id": collection_id})
    return [Attribute(*facts, position=position) for position, *facts in rows]


def attributes_named(conn: Connection, collection_id: int, folded_names: Sequence[str]) -> list[Attribute]:
    lookups = [f"{collection_id}:{name}" for name in folded_names]
    rows = conn.execute(_ATTRIBUTES.format("a.lookup = ANY (%(names)s)"), {"id": collection_id, "names": lookups})
    return [Attribute(*facts, position=position) for position, *facts in rows]


def choose_measure(conn: Connection, name: str, options: SearchOptions) -> ChosenMeasure:
    """Resolve a measure's name and check the bounds, exactly as a search does."""
    number, label, a, b, _ = one_row(
        conn,
        """SELECT m.number, m.label, coalesce(m.weight_a, 1), coalesce(m.weight_b, 1),
            binsim._check_bounds(m.number, %s::bigint, %s::float8, %s::float8, %s::bigint)
        FROM binsim._find(%s) c, binsim._choose_measure(c, binsim._width(c.id), %s) m""",
        [options.k, options.min_similarity, options.max_distance, options.min_known, name, options.measure],
    )
    return ChosenMeasure(MEASURES[number - 1], label, a, b)


def lock_index(conn: Connection, name: str) -> int:
    """Wait for any other ingest or optimize of the collection, and give its id."""
    return int(one_row(conn, "SELECT binsim._lock_index_of(%s)", [name])[0])


def open_for_ingest(conn: Connection, name: str, *, alone: bool) -> tuple[StoredCollection, bool]:
    """The collection, locked against other ingests and, if `alone`, against all writers, and whether it is new."""
    (created,) = one_row(conn, "SELECT (binsim._new_collection(%s, false)).id IS NOT NULL", [name])
    collection_id = lock_index(conn, name)
    if alone:
        conn.execute("SELECT binsim._lock_for_reshaping(%s)", [collection_id])
    conn.execute("SELECT binsim._lock_attributes((binsim._lock_for_writing(%s)).id)", [name])
    return require(conn, name), bool(created)


def add_attributes(conn: Connection, collection_id: int, new: Sequence[Attribute], *, unknown_for_stored: bool) -> None:
    conn.execute("SELECT binsim._widen(%s, %b::text[], %s)", [collection_id, [a.name for a in new], unknown_for_stored])
    if symmetric := [attribute.name for attribute in new if attribute.kind == "symmetric"]:
        positions = "ARRAY(SELECT (binsim._lookup(%(id)s, name)).position FROM unnest(%(names)s::text[]) name)"
        conn.execute(f"SELECT binsim._set_kind(%(id)s, {positions}, true)", {"id": collection_id, "names": symmetric})
    set_labels(conn, collection_id, *(a for a in new if a.present_label or a.absent_label))


def set_labels(conn: Connection, collection_id: int, *labelled: Attribute) -> None:
    if labelled:
        conn.cursor().executemany(
            "UPDATE binsim._attribute SET present_label = %s, absent_label = %s "
            "WHERE lookup = %s::text || ':' || binsim._fold(%s)",
            [(a.present_label, a.absent_label, collection_id, a.name) for a in labelled],
        )


def add_fields(conn: Connection, collection_id: int, names: Sequence[str]) -> None:
    conn.execute("SELECT binsim._add_fields(%s, %s::text[])", [collection_id, list(names)])


def update(conn: Connection, collection_id: int, **changes: Any) -> None:
    """Set any of `measure`, `is_open`, `fingerprint_order` and `reading`."""
    settings = sql.SQL(", ").join(sql.SQL("{} = %s").format(sql.Identifier(column)) for column in changes)
    values = [Jsonb(value) if isinstance(value, dict) else value for value in changes.values()]
    conn.execute(sql.SQL("UPDATE binsim._collection SET {} WHERE id = %s").format(settings), [*values, collection_id])
    if changes.get("measure"):
        conn.execute(
            "UPDATE binsim._collection c SET measure = (binsim._choose_measure(c, binsim._width(id), NULL)).label "
            "WHERE id = %s",
            [collection_id],
        )


def clear(conn: Connection, collection_id: int) -> None:
    conn.execute("SELECT binsim._clear(%s)", [collection_id])


def one_row(conn: Connection, query: str, params: Sequence[Any]) -> tuple[Any, ...]:
    (row,) = conn.execute(query, params).fetchall()
    return row
