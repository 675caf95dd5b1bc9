"""Which revision of the schema this client speaks, and which one a database has. It does not import Alembic."""

from dataclasses import dataclass
from typing import Any

from psycopg import Connection

from binsim_db.core.errors import SchemaError

HEAD = "0010"  # the newest file of migrations/versions; revisions are numbered so that they sort
VERSION_TABLE = "_alembic_version"
OLDEST_POSTGRESQL = 15


def installed(connection: Connection[tuple[Any, ...]]) -> str | None:
    """The database's revision, or None if it has no schema."""
    found = connection.execute(
        "SELECT 1 FROM pg_catalog.pg_tables WHERE schemaname = 'binsim' AND tablename = %s", [VERSION_TABLE]
    ).fetchone()
    row = found and connection.execute(f"SELECT version_num FROM binsim.{VERSION_TABLE}").fetchone()
    return str(row[0]) if row else None


@dataclass(frozen=True)
class ShardStatus:
    shard: int
    address: str  # without its password
    server_version: str | None
    schema_revision: str | None
    state: str  # as in `Status`, or "down", "silent" or "out of step"
    problem: str | None = None


@dataclass(frozen=True)
class Status:
    database: str
    user: str
    server_version: str
    schema_revision: str | None
    client_revision: str
    state: str  # "current", "not installed", "older" or "newer"
    shards: tuple[ShardStatus, ...] = ()


def state_of(found: str | None) -> str:
    return "not installed" if found is None else "current" if found == HEAD else "older" if found < HEAD else "newer"


def status(connection: Connection[tuple[Any, ...]]) -> Status:
    found, info = installed(connection), connection.info
    version = (info.parameter_status("server_version") or "").partition(" ")[0]
    return Status(info.dbname, info.user, version, found, HEAD, state_of(found))


def refuse_newer(revision: str | None) -> None:
    if revision is not None and revision > HEAD:
        raise SchemaError(
            f"The binsim schema (revision {revision}) is newer than this client ({HEAD}). Install a newer binsim_db."
        )


def require_head(revision: str | None) -> None:
    if revision is None:
        raise SchemaError(
            "This database has no binsim schema: nothing has been ingested yet.\n"
            "Run `binsim ingest` or `binsim demo`, or `binsim db upgrade` to install the schema alone."
        )
    refuse_newer(revision)
    if revision != HEAD:
        raise SchemaError(
            f"The binsim schema (revision {revision}) is older than this client ({HEAD}). "
            "Run `binsim db upgrade` as the schema's owner."
        )
