"""How a coordinator finds its shards, and a watch for one that has gone silent."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import psycopg

from binsim_db.core.errors import BinsimError, ServerError
from binsim_db.postgres import revision
from binsim_db.postgres.connections import Connection, open_connection
from binsim_db.postgres.error_boundary import translate
from binsim_db.postgres.revision import ShardStatus

MOST_SECONDS_TO_GREET = 5
SECONDS_BETWEEN_LOOKS = 0.5
SILENT = "silent"
# A collection with steps is left out, since a question would have the shards take them.
_CHECK_SHARES = """SELECT binsim._ask(c.id, 'fetch', NULL, false, items => '{NULL}', shards => ARRAY[%s::integer])
    FROM binsim._collection c WHERE c.is_spread AND NOT EXISTS (SELECT FROM binsim._step WHERE collection_id = c.id)"""


def statuses(parameters: dict[str, Any], *, thorough: bool = False) -> Iterator[ShardStatus]:
    """It takes a new connection, because PL/Proxy can give up on a silent shard only while it is connecting."""
    with open_connection(parameters) as connection:
        ((names, seconds),) = connection.execute("SELECT names, seconds FROM binsim._site").fetchall()
        for number, name in enumerate(names):
            status = _greeted(connection, number, name, min(seconds, MOST_SECONDS_TO_GREET))
            try:
                if thorough and status.state == "current":
                    connection.execute(_CHECK_SHARES, [number])
            except psycopg.DatabaseError as error:
                if error.sqlstate != "40001":  # An ingest has just committed, which is no fault.
                    status = replace(status, state="out of step", problem=str(translate(error)))
            yield status


def _greeted(connection: Connection, number: int, name: str, seconds: int) -> ShardStatus:
    silent = ShardStatus(number, name, None, None, SILENT, f"Shard {number} ({name}) gives no answer.")
    try:
        with connection.transaction():
            # A wait for a lock on the coordinator must not look like a shard's silence.
            connection.execute(f"SET LOCAL statement_timeout = '{seconds:d}s'; SET LOCAL lock_timeout = '500ms'")
            (((version, found, _, is_stuck),),) = connection.execute("SELECT binsim._greet(%s)", [number]).fetchall()
    except psycopg.errors.QueryCanceled:
        return silent
    except psycopg.DatabaseError as error:
        if error.sqlstate != "BS005":
            raise
        state = "older" if "upgrade" in (error.diag.message_hint or "") else "down"
        return ShardStatus(number, name, None, None, state, str(translate(error)))
    return silent if is_stuck == "true" else ShardStatus(number, name, version, found, revision.state_of(found))


@dataclass(eq=False)
class Watch:
    coordinator: Connection | None
    shards: tuple[Connection, ...]
    due: float
    verdict: str | None = field(default=None, init=False)


class Watchdog:
    """PL/Proxy waits for ever on a server that is frozen, and cannot be cancelled meanwhile. So when a call outlasts
    the time limit, this asks after the shards, and if one is silent it cuts the call's connections."""

    def __init__(self, parameters: dict[str, Any], seconds: int) -> None:
        self.parameters, self.seconds = parameters, seconds
        self._watches: set[Watch] = set()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    @contextmanager
    def watching(self, coordinator: Connection | None, *shards: Connection) -> Iterator[None]:
        watch = Watch(coordinator, shards, self._next_due())
        with self._lock:
            self._watches.add(watch)
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._keep_watch, name="binsim-watchdog", daemon=True)
                self._thread.start()
        try:
            yield
        except (psycopg.Error, BinsimError) as error:
            if watch.verdict is None:
                raise
            raise ServerError(f"{watch.verdict}\nIts server or its machine may be frozen.") from error
        finally:
            with self._lock:
                self._watches.remove(watch)

    def _next_due(self) -> float:
        return time.monotonic() + self.seconds + 1  # A shard that is only slow says so itself, just before this.

    def _keep_watch(self) -> None:
        while True:
            time.sleep(SECONDS_BETWEEN_LOOKS)
            with self._lock:
                if not self._watches:
                    self._thread = None
                    return
                overdue = [watch for watch in self._watches if watch.due < time.monotonic()]
            with suppress(psycopg.Error):  # The call itself finds out if the coordinator is gone.
                if overdue and (silent := next((s for s in statuses(self.parameters) if s.state == SILENT), None)):
                    self._cut(overdue, silent.problem)
            for watch in overdue:
                watch.due = self._next_due()

    def _cut(self, overdue: list[Watch], verdict: str | None) -> None:
        with self._lock:
            cut = [watch for watch in overdue if watch in self._watches]
            backends = [own.info.backend_pid for watch in cut if (own := watch.coordinator) and not own.closed]
            for watch in cut:
                watch.verdict = verdict
                for connection in filter(None, (watch.coordinator, *watch.shards)):
                    with suppress(OSError, psycopg.Error), socket.socket(fileno=socket.dup(connection.fileno())) as end:
                        end.shutdown(socket.SHUT_RDWR)
        # Behind a pooler these numbers are made up, so each must be that of a statement of ours that is overdue.
        with open_connection(self.parameters) as connection:
            connection.execute(
                """SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
                WHERE pid = ANY (%s) AND usename = session_user AND xact_start < now() - %s * interval '1 s'""",
                [backends, self.seconds],
            )
