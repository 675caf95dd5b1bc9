"""How a coordinator finds its shards, and a watch for one that has gone silent."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg

from binsim_db.core.errors import BinsimError, ServerError
from binsim_db.postgres import revision
from binsim_db.postgres.connections import Connection, open_connection
from binsim_db.postgres.revision import ShardStatus

MOST_SECONDS_TO_GREET = 5
SECONDS_BETWEEN_LOOKS = 0.5
SILENT = "silent"


def statuses(parameters: dict[str, Any]) -> Iterator[ShardStatus]:
    """It takes a new connection, because PL/Proxy can give up on a silent shard only while it is connecting."""
    with open_connection(parameters) as connection:
        ((names, seconds),) = connection.execute("SELECT names, seconds FROM binsim._site").fetchall()
        seconds = min(seconds, MOST_SECONDS_TO_GREET)
        for number, name in enumerate(names):
            try:
                with connection.transaction():
                    connection.execute(f"SET LOCAL statement_timeout = '{seconds:d}s'")
                    (((version, found, _),),) = connection.execute("SELECT binsim._greet(%s)", [number]).fetchall()
                yield ShardStatus(number, name, version, found, revision.state_of(found))
            except psycopg.errors.QueryCanceled:
                yield ShardStatus(number, name, None, None, SILENT, f"Shard {number} ({name}) gives no answer.")
            except psycopg.DatabaseError as error:
                if error.sqlstate != "BS005":
                    raise
                state = "older" if "upgrade" in (error.diag.message_hint or "") else "down"
                yield ShardStatus(number, name, None, None, state, error.diag.message_primary)


@dataclass(eq=False)
class Watch:
    connections: tuple[Connection, ...]  # the coordinator's first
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
    def watching(self, *connections: Connection) -> Iterator[None]:
        watch = Watch(connections, self._next_due())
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
            backends = [watch.connections[0].info.backend_pid for watch in cut if not watch.connections[0].closed]
            for watch in cut:
                watch.verdict = verdict
                for connection in watch.connections:
                    with suppress(OSError, psycopg.Error), socket.socket(fileno=socket.dup(connection.fileno())) as end:
                        end.shutdown(socket.SHUT_RDWR)
        # Behind a pooler these numbers are made up, so each must be that of a statement of ours that is overdue.
        with open_connection(self.parameters) as connection:
            connection.execute(
                """SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
                WHERE pid = ANY (%s) AND usename = session_user AND xact_start < now() - %s * interval '1 s'""",
                [backends, self.seconds],
            )
