"""The public views and `nearest`, for queries that join them to your own SQLAlchemy models."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    Integer,
    MetaData,
    SelectBase,
    SQLColumnExpression,
    Table,
    TableValuedAlias,
    Text,
    cast,
    column,
    func,
    literal_column,
)
from sqlalchemy.dialects.postgresql import ARRAY, BIT, JSONB, JSONPATH, array
from sqlalchemy.types import TypeEngine

from binsim_db.core.search_options import text_list
from binsim_db.store.search import PARAMETER_TYPES

__all__ = [
    "attributes",
    "collections",
    "condition",
    "include_name",
    "measures",
    "nearest",
    "neighbors",
    "objects",
    "pairs",
]

SCHEMA = "binsim"

type _Text = str | SQLColumnExpression[Any]
type _Number = float | SQLColumnExpression[Any]

_TEXT, _TEXTS, _COUNT, _SCORE = Text(), ARRAY(Text()), BigInteger(), Double[float]()
_COUNTS = dict.fromkeys(("q", "r", "s", "t", "unknown"), _COUNT)
_SCORES = dict.fromkeys(("similarity", "distance"), _SCORE)
_MATCH: dict[str, TypeEngine[Any]] = {"rank": _COUNT, "key": _TEXT, **_SCORES, **_COUNTS, "metadata": JSONB()}
_TYPES: dict[str, TypeEngine[Any]] = {
    "text": _TEXT,
    "text[]": _TEXTS,
    "bigint": _COUNT,
    "float8": _SCORE,
    "boolean": Boolean(),
    "jsonpath": JSONPATH(),
}

_views = MetaData(schema=SCHEMA)  # apart from yours, so that create_all and autogenerate leave them alone


def _view(view: str, /, **columns: TypeEngine[Any]) -> Table:
    return Table(view, _views, *(Column(name, type_) for name, type_ in columns.items()))


collections = _view(
    "collections",
    name=_TEXT,
    measure=_TEXT,
    **dict.fromkeys(("objects", "attributes", "unindexed", "edits", "ungrouped", "departed"), _COUNT),
)
attributes = _view(
    "attributes",
    collection=_TEXT,
    position=Integer(),
    name=_TEXT,
    kind=_TEXT,
    present_label=_TEXT,
    absent_label=_TEXT,
    title=_TEXT,
    weight=_SCORE,
)
objects = _view(
    "objects",
    collection=_TEXT,
    key=_TEXT,
    present=_TEXTS,
    unknown=_TEXTS,
    bits=BIT(varying=True),
    metadata=JSONB(),
)
pairs = _view(
    "pairs",
    collection=_TEXT,
    a=_TEXT,
    b=_TEXT,
    **_COUNTS,
    **_SCORES,
    asymmetric_distance=_SCORE,
    symmetric_distance=_SCORE,
)
neighbors = _view("neighbors", collection=_TEXT, key=_TEXT, rank=_COUNT, neighbor=_TEXT, **_SCORES, **_COUNTS)
measures = _view("measures", name=_TEXT, aliases=_TEXTS, formula=_TEXT, counted=_TEXT)


def nearest(
    collection: _Text, key: _Text | None = None, k: _Number | None = None, measure: _Text | None = None, **options: Any
) -> TableValuedAlias:
    """`binsim.nearest` as a FROM item. Any argument may be a column: then call `.lateral()` on the result.

    `options` are the function's other parameters. A list of names or keys may also be a `select` of one column.
    """
    if strays := options.keys() - PARAMETER_TYPES.keys():
        raise TypeError(f"binsim.nearest has no parameter {min(strays)!r}")
    arguments = {"collection": collection, "key": key, "k": k, "measure": measure, **options}
    given = [_named(name, value) for name, value in arguments.items() if value is not None]
    return func.binsim.nearest(*given).table_valued(*(column(name, type_) for name, type_ in _MATCH.items()))


def condition(field: _Text, operator: str, value: Any) -> ColumnElement[str]:
    """`binsim.condition`, for the lists of `require` and `exclude`. The value may be a column."""
    return func.binsim.condition(field, operator, cast(value, _TEXT) if isinstance(value, str) else value, type_=_TEXT)


def _named(name: str, value: Any) -> ColumnElement[Any]:
    type_ = _TYPES[PARAMETER_TYPES.get(name, "text")]
    if isinstance(value, SelectBase):
        value = func.array(value.scalar_subquery())
    elif type_ is _TEXTS and not isinstance(value, SQLColumnExpression):
        members = [value] if isinstance(value, str) else list(value)
        if any(isinstance(member, SQLColumnExpression) for member in members):
            value = array([cast(member, _TEXT) for member in members])
        else:
            value = text_list(members)
    elif name == "bits" and isinstance(getattr(value, "type", None), Integer):
        type_ = _COUNT  # As text, a hash would be read as digits.
    return literal_column(name).op("=>")(cast(value, type_))


def include_name(name: str | None, type_: str, parent_names: Mapping[Any, str | None]) -> bool:
    """For `context.configure(include_name=...)` in your own Alembic `env.py`: skips binsim's schema and tables."""
    return (type_, name) not in (("schema", SCHEMA), ("table", "binsim_address"))
