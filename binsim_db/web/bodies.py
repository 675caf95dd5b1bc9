"""The types of requests. They are made from the library's own options, but only from those that are allowed here."""

from collections.abc import Collection
from dataclasses import Field as DataField
from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from binsim_db import IngestOptions, SearchOptions
from binsim_db.core import limits
from binsim_db.core.conditions import Conditions
from binsim_db.core.options import Names, Options

# These lists are the only way in. An option that the library gains stays out of reach until it is named here, and one
# that names a path on the server or holds SQL never may be.
QUERY = ("key", "present", "absent", "unknown", "bits", "hex", "int64", "smiles")
FILTERS = ("where", "filter", "require", "exclude", "among")
COMPARING = (*FILTERS, "measure", "min_known")
THRESHOLD = (*COMPARING, "min_similarity", "max_distance")
RANKING = (*THRESHOLD, "k", "with_ties")
INGEST = (
    *("format", "where", "delimiter", "encoding", "no_header", "header_rows", "sheet"),
    *("transpose", "items", "item_separator", "count", "hex", "hex_order", "bits", "int64", "smiles"),
    *("fingerprint", "skip_invalid", "one_hot", "count_once", "filled", "packed", "width"),
    *("id", "no_id", "symmetric", "asymmetric", "metadata", "ignore", "true", "false", "missing", "literal"),
    *("blank", "date_order", "first_year", "decimal", "presence", "bins"),
    *("on_conflict", "append", "replace_all", "measure", "dry_run"),
)

Key = str | int
Condition = str | Annotated[list[str | int | float | bool], Field(min_length=3, max_length=3)]

# What stands in JSON for the library's looser types.
_JSON_TYPES: dict[Any, Any] = {
    Names: list[Key],
    Names | None: list[Key],
    Conditions: str | list[Condition],
    Conditions | None: str | list[Condition],
    str | bytes | None: str,
}
_OWN_TYPES: dict[str, Any] = {"key": Key, "k": Annotated[int, Field(le=limits.MAX_SERVED_MATCHES)]}


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    def given(self, names: Collection[str] | None = None) -> dict[str, Any]:
        """The values that the caller set, or just those of them with these names. null stands for the default."""
        values = ((name, getattr(self, name)) for name in self.model_fields_set if names is None or name in names)
        return {name: value for name, value in values if value is not None}


def body_of(title: str, kind: type[Options], allowed: Collection[str]) -> Any:
    entries = {entry.name: entry for entry in fields(kind)}
    return create_model(title, __base__=Body, **{name: _field(entries[name]) for name in allowed})


def _field(entry: DataField[Any]) -> Any:
    kind = _OWN_TYPES.get(entry.name) or _JSON_TYPES.get(entry.type, entry.type)
    about = entry.metadata.get("about")
    return kind | None, Field(None, description=about and about.help)


if TYPE_CHECKING:  # A type checker cannot follow types that are made at run time.
    QueryBody = Body
    ComparingBody = Body
    ThresholdBody = Body
    RankingBody = Body
    SearchBody = Body
    DeletingBody = Body
    IngestBody = Body
else:
    QueryBody = body_of("Query", SearchOptions, QUERY)
    ComparingBody = body_of("Comparing", SearchOptions, COMPARING)
    ThresholdBody = body_of("Threshold", SearchOptions, THRESHOLD)
    RankingBody = body_of("Ranking", SearchOptions, RANKING)
    SearchBody = body_of("Searching", SearchOptions, (*QUERY, *RANKING))
    IngestBody = body_of("IngestOptions", IngestOptions, INGEST)
    DeletingBody = body_of("Deleting", SearchOptions, [name for name in FILTERS if name != "among"])
