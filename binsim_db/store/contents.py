"""Looking at one collection or object, and changing it."""

from typing import Any

from psycopg.errors import UndefinedTable

from binsim_db.core.errors import NotFoundError
from binsim_db.core.messages import quoted
from binsim_db.core.results import AttributeInfo, CollectionInfo, CollectionSummary, StoredObject
from binsim_db.core.search_options import SearchOptions
from binsim_db.postgres.session import Connection
from binsim_db.store.catalog import one_row
from binsim_db.store.search import Query, arguments, within

type Texts = list[str | None]


def require_collection(query: Query, name: str) -> None:
    query("SELECT (binsim._find(%s)).id", [name])


def summaries(query: Query, name: str | None = None) -> list[CollectionSummary]:
    """Of one collection, or of all."""
    statement = """SELECT name, measure, objects, attributes, unindexed, edits, ungrouped, departed
        FROM binsim.collections WHERE name = coalesce(%s, name) ORDER BY name"""
    return [CollectionSummary(*row) for row in query(statement, [name])]


def info(query: Query, name: str) -> CollectionInfo:
    (row,) = query(
        """SELECT v.name, v.measure, v.objects, v.attributes, v.unindexed, v.edits, v.ungrouped, v.departed,
            binsim._total(c.id, c.is_spread, 'data_bytes'), binsim._total(c.id, c.is_spread, 'index_bytes'),
            binsim._total(c.id, c.is_spread, 'segments')
        FROM binsim._find(%s) c LEFT JOIN binsim.collections v ON v.name = c.name""",
        [name],
    )
    return CollectionInfo(*row)


def attributes(query: Query, name: str) -> list[AttributeInfo]:
    rows = query(
        """SELECT a.position, a.name, a.kind, a.present_label, a.absent_label, n.possible - n.unknown, n.unknown,
            (n.possible - n.unknown)::float8 / nullif(n.objects - n.unknown, 0), a.title, a.weight
        FROM binsim._attribute_counts((binsim._find(%(name)s)).id) n
        JOIN binsim.attributes a ON a.collection = %(name)s AND a.position = n.attribute
        ORDER BY a.position""",
        {"name": name},
    )
    return [AttributeInfo(*row) for row in rows]


def show(query: Query, name: str, key: str) -> StoredObject:
    ((present, unknown, known_bits, unknown_bits, metadata),) = query(
        """SELECT v.present, v.unknown, v.bits::text, coalesce(o.unknown::text, ''), v.metadata
        FROM binsim._find_object(binsim._find(%(name)s), %(key)s) o
        LEFT JOIN binsim.get(%(name)s, ARRAY[%(key)s::text]) v ON true""",
        {"name": name, "key": key},
    )
    pairs = zip(known_bits, unknown_bits.ljust(len(known_bits)), strict=False)
    bits = "".join("?" if is_unknown == "1" else bit for bit, is_unknown in pairs)
    return StoredObject(key, present, unknown, bits, metadata)


def fields(query: Query, name: str) -> list[str]:
    """The metadata fields that the collection's objects have had."""
    return list(query("SELECT binsim._fields((binsim._find(%s)).id)", [name])[0][0])


def states(query: Query, name: str, attribute: str, keys: list[str]) -> dict[str, str | None] | None:
    """Each object's label for an attribute, where it knows it. None if there is no such attribute."""
    rows = query(
        """SELECT o.key, CASE WHEN state IS NOT NULL THEN substr(binsim._term(a, state), length(a.name) + 2) END
        FROM binsim._find(%(name)s) c CROSS JOIN binsim._attribute_meant(c, %(attribute)s) a
        LEFT JOIN binsim._objects_of(c.id, binsim._keyed(%(keys)s::text[])) o ON o.key = ANY (%(keys)s::text[])
        CROSS JOIN binsim._state_in_parts(o.bits, o.unknown, o.later_ones, o.later_unknown, a.position) state
        WHERE a.position IS NOT NULL""",
        {"name": name, "attribute": attribute, "keys": keys},
    )
    return dict(rows) if rows else None


def create(conn: Connection, name: str, names: Texts, symmetric: Texts, measure: str | None) -> None:
    conn.execute("SELECT binsim.create_collection(%s, %s::text[], %s::text[], %s)", [name, names, symmetric, measure])


def create_for_bits(conn: Connection, name: str, width: int, measure: str | None) -> None:
    more = "" if measure is None else ", %(measure)s"
    values = {"name": name, "width": width, "measure": measure}
    conn.execute(f"SELECT binsim.create_bit_collection(%(name)s, %(width)s::integer{more})", values)


def put(conn: Connection, name: str, key: str, **values: Any) -> str:
    statement = """SELECT binsim.put(%(name)s, %(key)s, %(present)s::text[], %(absent)s::text[], %(unknown)s::text[],
        %(bits)s::text, %(metadata)s::jsonb, %(on_conflict)s)"""
    return str(conn.execute(statement, {"name": name, "key": key, **values}).fetchall()[0][0])


def delete(conn: Connection, name: str, keys: set[str]) -> int:
    """Raises if a key is missing, so that the caller's transaction undoes the rest."""
    statement = "SELECT c.id, binsim._claim_keys(c, %s::text[]) FROM binsim._lock_for_writing(%s) c"
    collection_id, _ = one_row(conn, statement, [list(keys), name])
    deleted = conn.execute(
        "DELETE FROM binsim._object WHERE collection_id = %s AND key = ANY (%s::text[]) RETURNING key",
        [collection_id, list(keys)],
    )
    if missing := keys.difference(key for (key,) in deleted):
        conn.execute("SELECT binsim._find_object(binsim._find(%s), %s)", [name, min(missing)])
    return len(keys) - len(missing)


def delete_passing(conn: Connection, name: str, options: SearchOptions) -> int:
    sql, values = arguments(within(conn), name, options)
    named = "".join(f", {option} => {argument}" for option, argument in sql.items())
    return int(conn.execute(f"SELECT binsim.delete_where(%(collection)s{named})", values).fetchall()[0][0])


def rename(conn: Connection, name: str, new_name: str) -> None:
    conn.execute("SELECT binsim.rename_collection(%s, %s)", [name, new_name])


def rename_attribute(conn: Connection, name: str, attribute: str, new_name: str) -> None:
    conn.execute("SELECT binsim.rename_attribute(%s, %s, %s)", [name, attribute, new_name])


def drop_attribute(conn: Connection, name: str, attribute: str | None) -> None:
    conn.execute("SELECT binsim.drop_attribute(%s, %s)", [name, attribute])


def alter(conn: Connection, name: str, symmetric: Texts, asymmetric: Texts, measure: str | None) -> None:
    conn.execute("SELECT binsim._alter(%s, %s::text[], %s::text[], %s)", [name, symmetric, asymmetric, measure])


def drop(conn: Connection, name: str) -> None:
    conn.execute("SELECT binsim.drop_collection(%s)", [name])


def deliver(conn: Connection, name: str, *, patiently: bool) -> bool:
    """Sends a coordinator's shards what waits for them. It gives true if more is waiting."""
    if patiently:
        conn.execute("SELECT binsim._deliver_drops()")
    statement = "SELECT bool_or(binsim._deliver(id, %s)) FROM binsim._collection WHERE name = %s"
    return bool(one_row(conn, statement, [patiently, name])[0])


def follow(conn: Connection, name: str, source: str, **columns: Any) -> int:
    statement = """SELECT binsim.follow(%(name)s, %(source)s::regclass, %(key)s, %(items)s, %(bits)s,
        %(metadata)s::text[], %(tenant)s)"""
    try:
        return int(conn.execute(statement, {"name": name, "source": source, **columns}).fetchall()[0][0])
    except UndefinedTable:
        raise NotFoundError(f"There is no table {quoted(source)}.") from None


def unfollow(conn: Connection, name: str) -> None:
    conn.execute("SELECT binsim.unfollow(%s)", [name])
