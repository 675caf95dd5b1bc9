"""Installs and upgrades the `binsim` schema. The only user of Alembic."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy
from alembic import command, context
from alembic.config import Config

from binsim_db import sql
from binsim_db.core.errors import ServerError
from binsim_db.postgres import revision, settings
from binsim_db.postgres.connections import Connection
from binsim_db.postgres.revision import OLDEST_POSTGRESQL

ENCODINGS = ("UTF8", "SQL_ASCII")
UPGRADE_LOCK = int.from_bytes(b"binsim")

_ALEMBIC_GLOBALS = threading.Lock()  # All threads share `alembic.op` and `alembic.context`.


def upgrade(connection: Connection) -> None:
    """Bring the tables to the newest revision, and define every function and view anew."""
    with locked(connection):
        _upgrade(connection)


def install(connection: Connection) -> str:
    """Install the schema unless someone else just did. Returns the revision that is then there."""
    with locked(connection):
        found = revision.installed(connection)
        if found is None:
            _upgrade(connection)
        return found or revision.HEAD


@contextmanager
def locked(connection: Connection) -> Iterator[None]:
    """Readies an open transaction for changing the schema. No one else can change it until that transaction ends."""
    _require_supported(connection)
    # Definitions bind their names when they are created, so other schemas must be out of sight.
    with settings.overridden(connection, {"search_path": "pg_catalog, pg_temp"}):
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [UPGRADE_LOCK])
        yield


def migrations_folder() -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "migrations"
    return in_wheel if in_wheel.is_dir() else package.parent / "migrations"


def run_environment(connection: Connection) -> None:
    """The work of `migrations/env.py`, inside `locked`."""
    with _as_sqlalchemy(connection) as wrapper:
        context.configure(wrapper, version_table=revision.VERSION_TABLE, version_table_schema="binsim")
        is_migration = "destination_rev" in context.get_context().opts  # `alembic current` only looks.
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


class _LentConnection:
    """A connection that SQLAlchemy can use, but cannot commit, roll back or close."""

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
        creator=lambda: _LentConnection(connection),
        poolclass=sqlalchemy.NullPool,
        use_native_hstore=False,
    )
    try:
        with engine.begin() as wrapper:
            yield wrapper
    except sqlalchemy.exc.DBAPIError as error:
        raise (error.orig or error) from None  # The session translates psycopg's errors.
