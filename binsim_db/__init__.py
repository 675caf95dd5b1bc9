"""Exact similarity search over yes/no attributes, inside stock PostgreSQL."""

from binsim_db.analysis.evaluation.results import Evaluation
from binsim_db.analysis.results import Membership, Neighbor, Pair, Pick, Stream
from binsim_db.client.collection import Collection
from binsim_db.client.database import Database, connect
from binsim_db.core.errors import (
    BinsimError,
    ConflictError,
    InputError,
    LimitError,
    NotFoundError,
    SchemaError,
    ServerError,
)
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.ingest_report import IngestReport
from binsim_db.core.results import Comparison, Match, Matches, Preloaded, Recommendation, Relation, Rows, Suggestion
from binsim_db.core.search_options import SearchOptions

__all__ = [
    "BinsimError",
    "Collection",
    "Comparison",
    "ConflictError",
    "Database",
    "Evaluation",
    "IngestOptions",
    "IngestReport",
    "InputError",
    "LimitError",
    "Match",
    "Matches",
    "Membership",
    "Neighbor",
    "NotFoundError",
    "Pair",
    "Pick",
    "Preloaded",
    "Recommendation",
    "Relation",
    "Rows",
    "SchemaError",
    "SearchOptions",
    "ServerError",
    "Stream",
    "Suggestion",
    "connect",
]
