"""Lets one thread stop the work that another is doing in the database."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar

import psycopg

from binsim_db.core.errors import ServerError
from binsim_db.postgres.connections import Connection

CANCEL_TIMEOUT_SECONDS = 2


class Cancellation:
    """It governs every statement and transaction of the threads that `adopt` it."""

    def __init__(self) -> None:
        self.is_requested = False
        self._connections: list[Connection] = []
        self._lock = threading.Lock()

    def cancel(self) -> None:
        """PostgreSQL ignores this between two statements, so call it again until the work has ended."""
        self.is_requested = True
        with self._lock:  # Until it is released, none of the connections can pass to other work.
            for connection in self._connections:
                with suppress(psycopg.Error):
                    connection.cancel_safe(timeout=CANCEL_TIMEOUT_SECONDS)

    def check(self) -> None:
        if self.is_requested:
            raise ServerError("The work was cancelled, and changed nothing.")

    @contextmanager
    def watching(self, connection: Connection) -> Iterator[None]:
        with self._lock:
            self._connections.append(connection)
        try:
            self.check()
            yield
        finally:
            with self._lock:
                self._connections.remove(connection)


_current: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


def adopt(cancellation: Cancellation | None) -> None:
    """From now on it governs this thread."""
    _current.set(cancellation)


def watching(connection: Connection) -> AbstractContextManager[None]:
    cancellation = _current.get()
    return nullcontext() if cancellation is None else cancellation.watching(connection)


def check() -> None:
    """Raises if this thread's work has been cancelled."""
    if cancellation := _current.get():
        cancellation.check()
