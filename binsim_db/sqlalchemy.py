"""The public views and `nearest`, for queries that join them to your own SQLAlchemy models."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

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
from sqlalchemy.dialects.postgresql import ARRAY, BIT, JSONB, JSONPATH
from sqlalchemy.types import TypeEngine

__all__ = [
    "attributes",
    "collections",
    "include_name",
    "measures",
    "nearest",
    "neighbors",
    "objects",
    "pairs",
]

SCHEMA = "binsim"

_Text: TypeAlias = str | SQLColumnExpression[Any]
_Number: TypeAlias = float | SQLColumnExpression[Any]
_Names: TypeAlias = Iterable[str] | SQLColumnExpression[Any] | SelectBase

_TEXT, _TEXTS, _COUNT, _SCORE = Text(), ARRAY(Text()), BigInteger(), Double[float]()
_COUNTS = dict.fromkeys(("q", "r", "s", "t", "unknown"), _COUNT)
_SCORES = dict.fromkeys(("similarity", "distance"), _SCORE)
_MATCH: dict[str, TypeEngine[Any]] = {"rank": _COUNT, "key": _TEXT, **_SCORES, **_COUNTS, "metadata": JSONB()}

_views = MetaData(schema=SCHEMA)  # apart from yours, so that create_all and autogenerate leave them alone


def _view(view: str, /, **columns: TypeEngine[Any]) -> Table:
    return Table(view, _views, *(Column(name, type_) for name, type_ in columns.items()))


collections = _view("collections", name=_TEXT, measure=_TEXT, objects=_COUNT, attributes=_COUNT, unindexed=_COUNT)
attributes = _view(
    "attributes",
    collection=_TEXT,
    position=Integer(),
    name=_TEXT,
    kind=_TEXT,
    present_label=_TEXT,
    absent_label=_TEXT,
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
    collection: _Text,
    key: _Text | None = None,
    k: _Number | None = None,
    measure: _Text | None = None,
    *,
    present: _Names | None = None,
    absent: _Names | None = None,
    unknown: _Names | None = None,
    bits: _Text | None = None,
    min_similarity: _Number | None = None,
    max_distance: _Number | None = None,
    min_known: _Number | None = None,
    with_ties: bool | SQLColumnExpression[Any] | None = None,
    filter: _Text | None = None,
    require: _Names | None = None,
    exclude: _Names | None = None,
    among: _Names | None = None,
) -> TableValuedAlias:
    """`binsim.nearest` as a FROM item. Any argument may be a column: then call `.lateral()` on the result.

    A list of names or keys may also be given as a `select` of one column.
    """
    arguments: dict[str, tuple[Any, TypeEngine[Any]]] = {
        "collection": (collection, _TEXT),
        "key": (key, _TEXT),
        "k": (k, _COUNT),
        "measure": (measure, _TEXT),
        "present": (present, _TEXTS),
        "absent": (absent, _TEXTS),
        "unknown": (unknown, _TEXTS),
        "bits": (bits, _TEXT),
        "min_similarity": (min_similarity, _SCORE),
        "max_distance": (max_distance, _SCORE),
        "min_known": (min_known, _COUNT),
        "with_ties": (with_ties, Boolean()),
        "filter": (filter, JSONPATH()),
        "require": (require, _TEXTS),
        "exclude": (exclude, _TEXTS),
        "among": (among, _TEXTS),
    }
    given = [_named(name, value, type_) for name, (value, type_) in arguments.items() if value is not None]
    return func.binsim.nearest(*given).table_valued(*(column(name, type_) for name, type_ in _MATCH.items()))


def _named(name: str, value: Any, type_: TypeEngine[Any]) -> ColumnElement[Any]:
    if isinstance(value, SelectBase):
        value = func.array(value.scalar_subquery())
    elif type_ is _TEXTS and not isinstance(value, SQLColumnExpression):
        value = [value] if isinstance(value, str) else [str(item) for item in value]
    return literal_column(name).op("=>")(cast(value, type_))


def include_name(name: str | None, type_: str, parent_names: Mapping[Any, str | None]) -> bool:
    """For `context.configure(include_name=...)` in your own Alembic `env.py`: skips the binsim schema."""
    return not (type_ == "schema" and name == SCHEMA)
