"""Installs and upgrades the `binsim` schema. The only user of Alembic."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy
from alembic import command, context
from alembic.config import Config

from binsim_db import sql
from binsim_db.core.errors import ServerError
from binsim_db.postgres import revision
from binsim_db.postgres.revision import OLDEST_POSTGRESQL
from binsim_db.postgres.session import Connection, Session

ENCODINGS = ("UTF8", "SQL_ASCII")
UPGRADE_LOCK = int.from_bytes(b"binsim")

_ALEMBIC_GLOBALS = threading.Lock()  # `alembic.op` and `alembic.context` are per process


@dataclass(frozen=True)
class Status:
    database: str
    user: str
    server_version: str
    schema_revision: str | None
    client_revision: str
    state: str  # "current", "not installed", "older" or "newer"


def status(session: Session) -> Status:
    with session.transaction(needs_schema=False) as connection:
        found = revision.installed(connection)
        if found is None:
            state = "not installed"
        else:
            state = "current" if found == revision.HEAD else "older" if found < revision.HEAD else "newer"
        info = connection.info
        version = (info.parameter_status("server_version") or "").partition(" ")[0]
        return Status(info.dbname, info.user, version, found, revision.HEAD, state)


def upgrade(session: Session) -> Status:
    """Bring the tables to the newest revision and define every function and view anew, all or nothing."""
    with locked(session) as connection:
        _upgrade(connection)
    return status(session)


def install(session: Session) -> str:
    """Install the schema unless someone else just did. Gives the revision that is then there."""
    with locked(session) as connection:
        found = revision.installed(connection)
        if found is None:
            _upgrade(connection)
        return found or revision.HEAD


@contextmanager
def locked(session: Session) -> Iterator[Connection]:
    """A transaction in which no one else changes the schema."""
    with session.transaction(needs_schema=False) as connection:
        _require_supported(connection)
        connection.execute("SELECT pg_catalog.pg_advisory_xact_lock(%s)", [UPGRADE_LOCK])
        yield connection


def migrations_folder() -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "migrations"
    return in_wheel if in_wheel.is_dir() else package.parent / "migrations"


def run_environment(connection: Connection) -> None:
    """The work of `migrations/env.py`, on a connection from `locked`."""
    with _as_sqlalchemy(connection) as wrapper:
        context.configure(wrapper, version_table=revision.VERSION_TABLE, version_table_schema="binsim")
        is_migration = "destination_rev" in context.get_context().opts  # `alembic current` only looks
        if is_migration:
            revision.refuse_newer(revision.installed(connection))
            # IF NOT EXISTS would demand the right to create schemas even where a DBA has made ours.
            if not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'binsim'").fetchone():
                connection.execute("CREATE SCHEMA binsim")
        context.run_migrations()
    if is_migration and revision.installed(connection) == revision.HEAD:
        connection.execute(f"GRANT SELECT ON binsim.{revision.VERSION_TABLE} TO PUBLIC")
        for script in sql.scripts():
            connection.execute(script)


def _upgrade(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    with _ALEMBIC_GLOBALS:
        command.upgrade(config, "head")


def _require_supported(connection: Connection) -> None:
    major = connection.info.server_version // 10_000
    if major < OLDEST_POSTGRESQL:
        raise ServerError(f"This server is PostgreSQL {major}. binsim needs {OLDEST_POSTGRESQL} or later.")
    encoding = connection.info.parameter_status("server_encoding")
    if encoding not in ENCODINGS:
        raise ServerError(
            f"This database's encoding is {encoding}, and binsim needs UTF8.\n"
            "Make one with CREATE DATABASE name ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0."
        )


class _Lent:
    """A connection whose transaction and life SQLAlchemy cannot end."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def __getattr__(self, name: str) -> Any:
        if name in ("commit", "rollback", "close", "add_notice_handler"):
            return lambda *_: None
        return getattr(self._connection, name)


@contextmanager
def _as_sqlalchemy(connection: Connection) -> Iterator[sqlalchemy.Connection]:
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://",
        creator=lambda: _Lent(connection),
        poolclass=sqlalchemy.NullPool,
        use_native_hstore=False,
    )
    try:
        with engine.begin() as wrapper:
            yield wrapper
    except sqlalchemy.exc.DBAPIError as error:
        raise (error.orig or error) from None  # psycopg's own, for the session to translate
