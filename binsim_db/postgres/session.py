"""Statements and transactions, on whatever the caller gave us to connect with."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

import psycopg

from binsim_db.core.errors import ServerError
from binsim_db.postgres import cancelling, revision, settings
from binsim_db.postgres.connections import Connection, Target, is_idle, parameters_of, source_for
from binsim_db.postgres.error_boundary import translate
from binsim_db.postgres.shards import addresses, direct, health, two_phase
from binsim_db.postgres.waiting import reporting_waits
lazy from binsim_db.postgres import schema

__all__ = ["Connection", "Session", "Target"]


MOST_TRIES = 4
_APPLY_SETTINGS = settings.set_local(settings.FOR_EVERY_TRANSACTION)


class Session:
    """Connects on first use, keeps no state on the server, and raises only our own errors."""

    def __init__(self, target: Target = None) -> None:
        self._source = source_for(target)
        self._schema_is_current = False
        self._watchdog: health.Watchdog | None = None  # Only a coordinator needs one.
        self.preloaded: dict[str, Any] = {}  # the client's copies in memory, by the names of their collections

    @property
    def concurrent(self) -> bool:
        """Whether several threads may use it at once, each on its own connection."""
        return self._source.concurrent

    @property
    def seconds_for_shards(self) -> int | None:
        """Their time limit, or None if it has seen no shards. A database can become a coordinator at any time."""
        return self._watchdog.seconds if self._watchdog else None

    @property
    def has_shards(self) -> bool:
        return self._watchdog is not None

    def commits_by_itself(self) -> bool:
        """False inside a caller's transaction."""
        try:
            with self._source.borrow() as connection:
                return is_idle(connection)
        except psycopg.Error as error:
            raise translate(error) from error

    def query(self, sql: str, params: Sequence[Any] | Mapping[str, Any] | None = None) -> list[tuple[Any, ...]]:
        """The rows of one statement, in one round trip.

        They travel in binary form, which no setting of the server alters. Cast a bit string to text to read it.
        """

        def ask() -> list[tuple[Any, ...]]:
            try:
                with self._source.borrow() as connection, cancelling.watching(connection):
                    if self._schema_is_current and is_idle(connection):
                        with self.watched(connection):
                            return _rows(connection.execute(sql, params, binary=True))
                    with connection.transaction():  # Our failure must not abort the caller's transaction.
                        self._check_schema(connection)
                        with self.watched(connection):
                            return _rows(connection.execute(sql, params, binary=True))
            except (psycopg.Error, UnicodeEncodeError) as error:
                raise translate(error) from error

        return self._trying_again(ask)

    def read[Result](self, work: Callable[[Connection], Result]) -> Result:
        """Does work that only reads, on one snapshot."""

        def attempt() -> Result:
            with self.transaction(snapshot=True) as connection:
                return work(connection)

        return self._trying_again(attempt)

    def _trying_again[Result](self, attempt: Callable[[], Result]) -> Result:
        """A question to shards fails if an ingest commits just after its snapshot, or was cut off before it."""
        for _ in range(MOST_TRIES - 1):
            try:
                return attempt()
            except ServerError as error:
                state = getattr(error.__cause__, "sqlstate", None)
                if not (state in ("40001", "BS005") and self._look_after_shards(was_overtaken=state == "40001")):
                    raise
        return attempt()

    def _look_after_shards(self, *, was_overtaken: bool) -> bool:
        """Gives whether another try is worth it."""
        with suppress(psycopg.Error), self._source.borrow() as connection, connection.transaction():
            return self.look_at_shards(connection) or (was_overtaken and self.has_shards)
        return False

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
                        with self.watched(connection):
                            yield connection
                    cancelling.check()  # Work that was cancelled must not commit.
        except (psycopg.Error, UnicodeEncodeError) as error:
            if getattr(error, "sqlstate", None) == "BS005":
                self._schema_is_current = False  # So the next call sees whether a write was cut off.
            raise translate(error) from error

    def schema_revision(self) -> str | None:
        """The revision of the database's schema, or None if it has none."""
        with self.transaction(needs_schema=False) as connection:
            return revision.installed(connection)

    def ensure_schema(self) -> None:
        """Install the schema if it is absent. Writers call this; readers never run DDL."""
        found = self.schema_revision()
        if found is None:
            with self.transaction(needs_schema=False) as connection:
                found = schema.install(connection)
        revision.require_head(found)

    def upgrade(self) -> revision.Status:
        """Install the schema, or bring it up to this client's. Each shard goes first, in a transaction of its own."""

        def upgrade_on(shard: direct.Shard) -> None:
            with shard.connection.transaction():
                schema.upgrade(shard.connection)

        with self.transaction(needs_schema=False) as connection:
            if shards := addresses.members(connection):
                # An upgrade would wait for a write that was cut off.
                two_phase.recover(parameters_of(connection), thorough=True)
            with direct.connected(shards) as connected:
                direct.on_each(connected, upgrade_on)
            schema.upgrade(connection)
        return self.status()

    def status(self) -> revision.Status:
        with self.transaction(needs_schema=False) as connection:
            status = revision.status(connection)
            if status.state == "current":
                self.look_at_shards(connection)
            if status.state != "current" or not self._watchdog:
                return status
            parameters = parameters_of(connection)
        two_phase.recover(parameters, thorough=True)
        try:
            return replace(status, shards=tuple(health.statuses(parameters, thorough=True)))
        except psycopg.Error as error:
            raise translate(error) from error

    def close(self) -> None:
        self.preloaded.clear()
        self._source.close()

    def _check_schema(self, connection: Connection) -> None:
        if not self._schema_is_current:
            revision.require_head(revision.installed(connection))
            self.look_at_shards(connection)
            self._schema_is_current = True

    def look_at_shards(self, connection: Connection) -> bool:
        """Finds out whether this is a coordinator. It gives true if it has finished a write that was cut off."""
        seconds, may_be_unfinished = two_phase.coordination(connection)
        if seconds != self.seconds_for_shards:
            self._watchdog = None if seconds is None else health.Watchdog(parameters_of(connection), seconds)
        return bool(may_be_unfinished) and two_phase.recover(parameters_of(connection))

    def watched(self, coordinator: Connection | None, *shards: Connection) -> AbstractContextManager[object]:
        """Meanwhile, these connections are cut if a shard goes silent."""
        return nullcontext() if self._watchdog is None else self._watchdog.watching(coordinator, *shards)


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
