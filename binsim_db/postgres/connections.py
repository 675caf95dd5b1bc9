"""Where connections come from: a URL, the local server, a caller's Engine, or a caller's own connection."""

import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Protocol

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row
from psycopg.types.json import set_json_loads
lazy import sqlalchemy

from binsim_db.core.errors import InputError, ServerError
from binsim_db.postgres.error_boundary import connection_failure
from binsim_db.postgres.settings import UtcCursor
from binsim_db.postgres.urls import configured_url, parse_url
lazy from binsim_db.postgres.local import LocalServer
lazy from binsim_db.postgres.local.address import faulty_variables_hidden

type Connection = psycopg.Connection[tuple[Any, ...]]
type Target = str | sqlalchemy.Engine | sqlalchemy.Connection | psycopg.Connection[Any] | None

CONNECT_TIMEOUT_SECONDS = 15
MOST_CONNECTIONS = 32  # PostgreSQL allows 100 by default, for all its clients together.
POOL_TIMEOUT_SECONDS = 60


class Source(Protocol):
    concurrent: bool

    def borrow(self) -> AbstractContextManager[Connection]:
        """A connection that is either idle in autocommit, or inside the caller's transaction."""

    def close(self) -> None: ...


def source_for(target: Target) -> Source:
    if target is None or isinstance(target, str):
        url = configured_url(target)
        if url is None:
            return OwnConnections(_local_connector())
        parameters = parse_url(url)
        return OwnConnections(lambda: connect_to(parameters))
    if isinstance(target, psycopg.Connection):
        return CallerConnection(lambda: target)
    # Unless SQLAlchemy is loaded, the target cannot be its object, and importing it is slow.
    if "sqlalchemy" in sys.modules and isinstance(target, sqlalchemy.Engine | sqlalchemy.Connection):
        if target.dialect.driver != "psycopg" or target.dialect.is_async:
            raise InputError("The Engine must use psycopg 3: start its URL with postgresql+psycopg://")
        if isinstance(target, sqlalchemy.Engine):
            return EngineConnections(target)
        return CallerConnection(lambda: _driver_connection(target))
    raise InputError(
        f"Cannot connect through a {type(target).__name__}. "
        "Give a URL, a SQLAlchemy Engine or Connection, or a psycopg Connection."
    )


def open_connection(parameters: dict[str, Any]) -> Connection:
    defaults = {
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", CONNECT_TIMEOUT_SECONDS),
        "fallback_application_name": "binsim",
    }
    settings: dict[str, Any] = defaults | parameters | {"client_encoding": "utf8"}
    # Prepared statements do not survive a pooler in transaction mode.
    connection = psycopg.connect(autocommit=True, prepare_threshold=None, **settings)
    connection.server_cursor_factory = UtcCursor
    set_json_loads(_json_value, connection)
    return connection


def parameters_of(connection: Connection) -> dict[str, Any]:
    """With these, `open_connection` opens another like it."""
    return {item.keyword.decode(): item.val.decode() for item in connection.pgconn.info if item.val is not None}


def _json_value(data: str | bytes) -> Any:
    """json.loads would spend longer on guessing the encoding of a match's metadata than on reading it."""
    return {} if data == b"{}" else json.loads(data if isinstance(data, str) else data.decode())


def connect_to(parameters: dict[str, Any], way_out: str | None = None) -> Connection:
    try:
        return open_connection(parameters)
    except psycopg.Error as error:
        failure = connection_failure(error, way_out)
    raise failure  # This is outside the handler, because psycopg's error holds the password.


def _local_connector() -> Callable[[], Connection]:
    server = LocalServer()

    def connect() -> Connection:
        with suppress(psycopg.OperationalError):
            return open_connection(conninfo_to_dict(server.url))
        server.start()
        with suppress(psycopg.OperationalError):
            return open_connection(conninfo_to_dict(server.url))
        with faulty_variables_hidden():
            return connect_to(conninfo_to_dict(server.url))

    return connect


def _is_alive(connection: Connection) -> bool:
    """Whether the server is still there, without a round trip, so that no statement is ever sent twice."""
    try:
        # A server that left may have said why. The first read takes that, and the second meets the end of the stream.
        connection.pgconn.consume_input()
        connection.pgconn.consume_input()
    except psycopg.OperationalError:
        return False
    return True


def is_idle(connection: Connection) -> bool:
    return connection.pgconn.transaction_status == TransactionStatus.IDLE


class OwnConnections:
    """Opens connections as threads need them, up to a limit, and keeps them for the next call.

    psycopg-pool does not fit here. It connects in background threads, which do not survive a fork, and it retries a
    failed connection until a timeout where we report the cause at once.
    """

    concurrent = True

    def __init__(self, connect: Callable[[], Connection]) -> None:
        self._connect = connect
        self._start_empty()

    def _start_empty(self) -> None:
        self._idle: list[Connection] = []
        self._permits = threading.Semaphore(MOST_CONNECTIONS)
        self._process = os.getpid()

    @contextmanager
    def borrow(self) -> Iterator[Connection]:
        if self._process != os.getpid():  # After a fork, the sockets still belong to the parent.
            self._start_empty()
        idle, permits = self._idle, self._permits
        if not permits.acquire(timeout=POOL_TIMEOUT_SECONDS):
            raise ServerError(
                f"All {MOST_CONNECTIONS} connections of this Database stayed busy for {POOL_TIMEOUT_SECONDS} s.\n"
                "Use fewer threads, or give connect() a SQLAlchemy Engine with a larger pool."
            )
        try:
            connection = self._take(idle)
            try:
                yield connection
            finally:
                if is_idle(connection) and idle is self._idle:
                    idle.append(connection)
                else:
                    connection.close()
        finally:
            permits.release()

    def _take(self, idle: list[Connection]) -> Connection:
        with suppress(IndexError):  # `pop` is atomic, so threads need no lock.
            while not _is_alive(connection := idle.pop()):
                connection.close()
            return connection
        return self._connect()

    def close(self) -> None:
        idle, self._idle = self._idle, []
        if self._process == os.getpid():
            with suppress(IndexError):
                while True:
                    idle.pop().close()


class EngineConnections:
    """Borrows from the pool of a caller's Engine."""

    concurrent = True

    def __init__(self, engine: sqlalchemy.Engine) -> None:
        self._engine = engine

    @contextmanager
    def borrow(self) -> Iterator[Connection]:
        pooled, connection = self._take()
        was_autocommit = connection.autocommit
        try:
            connection.rollback()  # The caller's "connect" listeners may have left a transaction open.
            connection.autocommit = True
            with _plain(connection):
                yield connection
        finally:
            if is_idle(connection):
                connection.autocommit = was_autocommit
                pooled.close()
            else:
                pooled.invalidate()

    def _take(self) -> tuple[sqlalchemy.PoolProxiedConnection, Connection]:
        while True:
            try:
                pooled = self._engine.raw_connection()
            except psycopg.Error as error:
                failure = connection_failure(error)
                break
            connection: Any = pooled.driver_connection
            if _is_alive(connection):
                return pooled, connection
            pooled.invalidate()
        raise failure

    def close(self) -> None:
        """The pool is the caller's to dispose of."""


class CallerConnection:
    """One connection, whose transaction is the caller's to commit."""

    concurrent = False

    def __init__(self, get: Callable[[], Connection]) -> None:
        self._get = get

    @contextmanager
    def borrow(self) -> Iterator[Connection]:
        with _plain(self._get()) as connection:
            if not connection.autocommit and is_idle(connection):
                connection.execute("SELECT")  # This begins the caller's transaction, so that ours is a savepoint.
            yield connection

    def close(self) -> None:
        """The connection is the caller's to close."""


def _driver_connection(wrapper: sqlalchemy.Connection) -> Connection:
    if wrapper.closed:
        raise InputError("The SQLAlchemy Connection given to connect() is closed. Give its Engine instead.")
    connection: Any = wrapper.connection.driver_connection
    if not connection.autocommit and not wrapper.in_transaction():
        wrapper.begin()  # Otherwise the caller's commit() would do nothing.
    return connection  # type: ignore[no-any-return]


@contextmanager
def _plain(connection: Connection) -> Iterator[Connection]:
    """Makes a caller's connection behave like one of ours for a while."""
    if connection.closed:
        raise InputError("The connection given to connect() is closed. Give a new one, or a URL.")
    if connection.info.encoding != "utf-8":
        raise InputError("The connection given to connect() must be opened with client_encoding=utf8.")
    ours = {
        "row_factory": tuple_row,
        "cursor_factory": psycopg.Cursor,
        "server_cursor_factory": UtcCursor,
        "prepare_threshold": None,
    }
    theirs = {name: getattr(connection, name) for name in ours}
    try:
        for name, value in ours.items():
            setattr(connection, name, value)
        yield connection
    finally:
        for name, value in theirs.items():
            setattr(connection, name, value)
