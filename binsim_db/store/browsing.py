"""Pages of a collection's objects, and its outline."""

from binsim_db.core.results import ListedObject, Outline
from binsim_db.core.search_options import SearchOptions
from binsim_db.postgres.session import Connection
from binsim_db.store.search import Query, objects_of, passing

# Each way to choose keys, and its test. The first two can use the primary key.
_KEY_TESTS = {
    "after": "key > %(after)s",
    "prefix": "starts_with(key, %(prefix)s)",
    "containing": "strpos(binsim._fold(key), binsim._fold(%(containing)s)) > 0",
}


def outline(query: Query, name: str) -> Outline:
    statement = """SELECT c.name, binsim._default_measure(c.measure, c.symmetric_mask, width),
            width - binsim._hole_count(c, width), bit_count(c.symmetric_mask & ~holes), c.is_open,
            coalesce((c.reading ->> 'positional')::boolean, false), c.reading ->> 'fingerprint_type',
            binsim._fields(c.id), coalesce(c.reading -> 'bins', '[]'), c.weight_unit IS NOT NULL
        FROM binsim._find(%s) c, binsim._width(c.id) width,
            binsim._fit(coalesce(binsim._holes(c, width), B''), length(c.symmetric_mask)) holes"""
    return Outline(*query(statement, [name])[0])


def objects(conn: Connection, name: str, limit: int, filters: SearchOptions, **keys: str | None) -> list[ListedObject]:
    condition, values = passing(conn, name, filters)
    tests = "".join(f" AND {test}" for way, test in _KEY_TESTS.items() if keys[way] is not None)
    ((collection_id,),) = conn.execute("SELECT (binsim._find(%s)).id", [name]).fetchall()
    values |= {**keys, "most": limit}
    page = conn.execute(
        f"SELECT key FROM {objects_of(collection_id, values)} WHERE {condition}{tests} ORDER BY key LIMIT %(most)s",
        values,
    )
    statement = "SELECT key, present, unknown, metadata FROM binsim.get(%s, %s::text[])"
    rows = conn.execute(statement, [name, [key for (key,) in page]])
    return [ListedObject(*row) for row in rows]
