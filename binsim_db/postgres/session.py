"""Statements and transactions, on whatever the caller gave us to connect with."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import psycopg

from binsim_db.postgres import cancelling, revision, settings
from binsim_db.postgres.connections import Connection, Target, is_idle, source_for
from binsim_db.postgres.error_boundary import translate
from binsim_db.postgres.waiting import reporting_waits

__all__ = ["Connection", "Session", "Target"]

_APPLY_SETTINGS = settings.set_local(settings.FOR_EVERY_TRANSACTION)


class Session:
    """Connects on first use, keeps no state on the server, and raises only our own errors."""

    def __init__(self, target: Target = None) -> None:
        self._source = source_for(target)
        self._schema_is_current = False
        self.preloaded: dict[str, Any] = {}  # the client's copies in memory, by the names of their collections

    @property
    def concurrent(self) -> bool:
        """Whether several threads may use it at once, each on its own connection."""
        return self._source.concurrent

    def query(self, sql: str, params: Sequence[Any] | Mapping[str, Any] | None = None) -> list[tuple[Any, ...]]:
        """The rows of one statement, in one round trip.

        They travel in binary form, which no setting of the server alters. Cast a bit string to text to read it.
        """
        try:
            with self._source.borrow() as connection, cancelling.watching(connection):
                if self._schema_is_current and is_idle(connection):
                    return _rows(connection.execute(sql, params, binary=True))
                with connection.transaction():  # Our failure must not abort the caller's transaction.
                    self._check_schema(connection)
                    return _rows(connection.execute(sql, params, binary=True))
        except (psycopg.Error, UnicodeEncodeError) as error:
            raise translate(error) from error

    @contextmanager
    def transaction(self, *, snapshot: bool = False, needs_schema: bool = True) -> Iterator[Connection]:
        """A connection on which all or nothing is done. With `snapshot`, it reads one state of the data.

        Inside a caller's transaction this is a savepoint, at the isolation level that the caller chose.
        """
        mode = "REPEATABLE READ, READ ONLY" if snapshot else "READ COMMITTED"
        try:
            with self._source.borrow() as connection, cancelling.watching(connection):
                is_ours = is_idle(connection)
                with (
                    connection.transaction(),
                    nullcontext() if is_ours else settings.overridden(connection, settings.FOR_EVERY_TRANSACTION),
                ):
                    if is_ours:
                        connection.execute(f"SET TRANSACTION ISOLATION LEVEL {mode}; {_APPLY_SETTINGS}")
                    with reporting_waits(connection), _closing_cursors(connection):
                        if needs_schema:
                            self._check_schema(connection)
                        yield connection
                    cancelling.check()  # Work that was cancelled must not commit.
        except (psycopg.Error, UnicodeEncodeError) as error:
            raise translate(error) from error

    def schema_revision(self) -> str | None:
        """The revision of the database's schema, or None if it has none."""
        with self.transaction(needs_schema=False) as connection:
            return revision.installed(connection)

    def ensure_schema(self) -> None:
        """Install the schema if it is absent. Writers call this; readers never run DDL."""
        found = self.schema_revision()
        if found is None:
            from binsim_db.postgres import schema  # Alembic is slow to import.

            with self.transaction(needs_schema=False) as connection:
                found = schema.install(connection)
        revision.require_head(found)
        self._schema_is_current = True

    def upgrade(self) -> revision.Status:
        """Install the schema, or bring it up to this client's, all or nothing."""
        from binsim_db.postgres import schema

        with self.transaction(needs_schema=False) as connection:
            schema.upgrade(connection)
            return revision.status(connection)

    def status(self) -> revision.Status:
        with self.transaction(needs_schema=False) as connection:
            return revision.status(connection)

    def close(self) -> None:
        self.preloaded.clear()
        self._source.close()

    def _check_schema(self, connection: Connection) -> None:
        if not self._schema_is_current:
            revision.require_head(revision.installed(connection))
            self._schema_is_current = True


@contextmanager
def _closing_cursors(connection: Connection) -> Iterator[None]:
    """Closes the server's cursors that are opened meanwhile.

    After an error, a generator that reads one may be left half done. It would close its cursor only when it is
    collected as garbage, by which time the connection is in the middle of other work.
    """
    make = connection.server_cursor_factory
    with ExitStack() as stack:

        def noted(*arguments: Any, **options: Any) -> Any:
            return stack.enter_context(make(*arguments, **options))

        stack.callback(setattr, connection, "server_cursor_factory", make)
        connection.server_cursor_factory = noted  # type: ignore[assignment]
        yield


def _rows(cursor: psycopg.Cursor[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    return [] if cursor.rownumber is None else cursor.fetchall()
