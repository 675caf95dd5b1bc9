"""Searches and comparisons, as calls of the SQL functions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

from binsim_db.core.options import Names
from binsim_db.core.results import Comparison, Match, Relation
from binsim_db.core.search_options import SearchOptions, hex_bits
from binsim_db.postgres.session import Connection
lazy from binsim_db.bits.fingerprints import query_hex

# Runs one statement and gives its rows: `Session.query`, or `within` a transaction.
type Query = Callable[[str, Sequence[Any] | Mapping[str, Any]], list[tuple[Any, ...]]]

_TYPES_BY_ANNOTATION: dict[Any, str] = {
    Names | None: "text[]",
    int | None: "bigint",
    float | None: "float8",
    bool: "boolean",
}
# The parameters of binsim.nearest after the collection. The other options become one of these.
PARAMETER_TYPES = {
    entry.name: "jsonpath" if entry.name == "filter" else _TYPES_BY_ANNOTATION.get(entry.type, "text")
    for entry in fields(SearchOptions)
    if entry.name not in ("hex", "int64", "smiles", "where")
}
_QUERY_PARAMETERS = ("measure", "key", "present", "absent", "unknown", "bits")
_CONDITIONS = """ARRAY(SELECT binsim.condition(field, operator, value)
    FROM unnest(%(fields)s::text[], %(operators)s::text[], %(values)s::text[]) given (field, operator, value))"""


class QueryFacts(NamedTuple):
    measure: str
    is_empty: bool | None
    knows_nothing: bool | None
    ignored: list[str] | None  # the attributes that the query states and the measure does not count
    about_new_items: list[str]


class Cells(NamedTuple):
    """The names in each cell of a 2x2 table."""

    shared: list[str]
    only_query: list[str]
    only_other: list[str]
    neither: list[str]
    unknown: list[str]
    left_out: list[str]
    t_symmetric: int
    sums: list[float] | None  # what q, r, s, t and t_symmetric weigh, under weights


def within(conn: Connection) -> Query:
    return lambda statement, params: conn.execute(statement, params).fetchall()


def arguments(query: Query, name: str, options: SearchOptions) -> tuple[dict[str, str], dict[str, Any]]:
    """The SQL for each argument of binsim.nearest that is given, and the values for its placeholders."""
    values = {"collection": name} | {option: getattr(options, option) for option in PARAMETER_TYPES}
    if options.int64 is not None:
        values["bits"] = f"{int(options.int64) % 2**64:064b}"
    elif options.hex is not None:
        statement = "SELECT binsim._width(c.id), c.fingerprint_order FROM binsim._find(%s) c"
        ((width, fingerprint_order),) = query(statement, [name])
        values["bits"] = hex_bits(options.hex, width, fingerprint_order=fingerprint_order)
    elif options.smiles is not None:
        statement = "SELECT binsim._width(c.id), c.reading ->> 'fingerprint_type' FROM binsim._find(%s) c"
        ((width, kind),) = query(statement, [name])
        values["bits"] = hex_bits(query_hex(options.smiles, name, kind), width, fingerprint_order=True)
    sql = {
        option: f"%({option})s::{kind}"
        for option, kind in PARAMETER_TYPES.items()
        if values[option] is not None and values[option] is not False
    }
    if options.where:
        values["fields"], values["operators"], values["values"] = map(list, zip(*options.where, strict=True))
        sql["require"] = f"{sql['require']} || {_CONDITIONS}" if "require" in sql else _CONDITIONS
    return sql, values


def call(query: Query, function: str, name: str, options: SearchOptions, own: str = "", **own_values: Any) -> Any:
    """The rows of a function that takes the arguments of binsim.nearest, after any of its `own`."""
    sql, values = arguments(query, name, options)
    named = "".join(f", {option} => {argument}" for option, argument in sql.items())
    return query(f"SELECT * FROM binsim.{function}(%(collection)s::text{own}{named})", values | own_values)


def nearest(query: Query, name: str, options: SearchOptions) -> list[Match]:
    return [Match(*row) for row in call(query, "nearest", name, options)]


def about_the_query(
    query: Query, function: str, name: str, options: SearchOptions, more: str = "", **values: Any
) -> Any:
    sql, own_values = arguments(query, name, options)
    listed = ", ".join(sql.get(option, "NULL") for option in _QUERY_PARAMETERS)
    return query(f"SELECT * FROM {function}(%(collection)s, {listed}{more})", own_values | values)


def query_facts(query: Query, name: str, options: SearchOptions) -> QueryFacts:
    return QueryFacts(*about_the_query(query, "binsim._describe_query", name, options)[0])


def cells(query: Query, name: str, options: SearchOptions, others: list[str], *, name_all: bool) -> list[Cells]:
    """The query's table with each of the others. Without `name_all`, only the first three cells are filled."""
    more = ", %(others)s::text[], %(name_all)s"
    rows = about_the_query(query, "binsim._explain", name, options, more, others=others, name_all=name_all)
    return [Cells(*row) for row in rows]


def compare(query: Query, name: str, a: str, b: str, measure: str | None) -> list[Comparison]:
    return [Comparison(*row) for row in query("SELECT * FROM binsim.compare(%s, %s, %s, %s)", [name, a, b, measure])]


def related(query: Query, name: str, attribute: str, k: int | None, measure: str | None) -> list[Relation]:
    statement = "SELECT r.*, binsim.title(%s, r.attribute) FROM binsim.related(%s, %s, %s::bigint, %s) r"
    rows = query(statement, [name, name, attribute, k, measure])
    return [Relation(*row) for row in rows]


def passing(conn: Connection, name: str, options: SearchOptions) -> tuple[str, dict[str, Any]]:
    """A condition on binsim._object that holds for the objects which pass the filters, and its values."""
    sql, values = arguments(within(conn), name, options)
    conditions = [f"key = ANY ({sql['among']})"] if "among" in sql else []
    if sql.keys() & {"filter", "require", "exclude"}:
        filters = [sql.get("filter", "'true'"), sql.get("require", "'{}'"), sql.get("exclude", "'{}'")]
        # It comes back as a constant, so that the planner can fold away the filters that are not given.
        statement = f"SELECT binsim._narrowing_of(binsim._find(%(collection)s), {', '.join(filters)})::text"
        ((values["narrowing"],),) = conn.execute(statement, values).fetchall()
        narrowing = "%(narrowing)s::binsim._narrowing"
        conditions += [
            f"NOT ({narrowing}).passes_nothing",
            f"binsim._passes(key, bits, unknown, later_ones, later_unknown, metadata, {narrowing})",
        ]
    return " AND ".join(conditions) or "true", values


def objects_of(collection_id: int, values: Mapping[str, Any]) -> str:
    """For FROM: a collection's objects, wherever they are. Shards leave out what the `values` of a condition would."""
    types = {
        "narrowing": "binsim._narrowing",
        "among": "text[]",
        "after": "text",
        "prefix": "text",
        "containing": "text",
        "most": "bigint",
    }
    wanted = ", ".join("NULL" if values.get(name) is None else f"%({name})s::{kind}" for name, kind in types.items())
    return f"binsim._objects_of({collection_id:d}, ROW({wanted})::binsim._selection) o"


def check_fields(conn: Connection, name: str, predicate: str) -> None:
    """Refuses a jsonpath filter that names a field which no object has."""
    conn.execute("SELECT binsim._check_fields(binsim._find(%s), %s::jsonpath)", [name, predicate])
