"""Where connections come from: a URL, the local server, a caller's Engine, or a caller's own connection."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from binsim_db.core.errors import InputError
from binsim_db.postgres.error_boundary import connection_failure

if TYPE_CHECKING:
    import sqlalchemy

Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]
Target: TypeAlias = "str | sqlalchemy.Engine | sqlalchemy.Connection | psycopg.Connection[Any] | None"

URL_VARIABLE = "BINSIM_DATABASE_URL"
CONNECT_TIMEOUT_SECONDS = 15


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
        return OwnConnections(lambda: _connect(parameters))
    if isinstance(target, psycopg.Connection):
        return CallerConnection(lambda: target)
    if "sqlalchemy" in sys.modules:  # or the target cannot be one of its objects, and the import is slow
        import sqlalchemy

        if isinstance(target, sqlalchemy.Engine | sqlalchemy.Connection):
            if target.dialect.driver != "psycopg" or target.dialect.is_async:
                raise InputError("The Engine must use psycopg 3: start its URL with postgresql+psycopg://")
            if isinstance(target, sqlalchemy.Engine):
                return EngineConnections(target)
            return CallerConnection(lambda: _driver_connection(target))
    raise InputError(
        f"Cannot connect through a {type(target).__name__}. "
        "Give a URL, a SQLAlchemy Engine or Connection, or a psycopg Connection."
    )


def configured_url(given: str | None) -> str | None:
    """The address that the user chose, in libpq's form. None stands for the local server."""
    url = given or os.environ.get(URL_VARIABLE)
    return re.sub(r"^postgres(ql)?\+\w+://", "postgresql://", url.strip()) if url else None


def parse_url(url: str) -> dict[str, Any]:
    """libpq's parameters. Its own complaints quote the address, password included, so none is passed on."""
    with suppress(psycopg.Error, UnicodeError):
        parameters = conninfo_to_dict(url)
        host, port, database = (str(parameters.get(name, "")) for name in ("host", "port", "dbname"))
        # An unescaped @ or / in a password pushes part of it into these, which messages do show.
        spilled = "://" in url and ("@" in host or ("@" in database and "%40" not in url))
        if not spilled and re.fullmatch(r"[\d,]*", port):
            return parameters
    raise InputError(
        "The database address is malformed. Write it as postgresql://user:password@host:5432/database,\n"
        "with special characters percent-encoded (@ is %40, / is %2F, % is %25)."
    )


def _open(parameters: dict[str, Any]) -> Connection:
    defaults = {
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", CONNECT_TIMEOUT_SECONDS),
        "fallback_application_name": "binsim",
    }
    settings: dict[str, Any] = defaults | parameters | {"client_encoding": "utf8"}
    # Prepared statements do not survive a pooler in transaction mode.
    return psycopg.connect(autocommit=True, prepare_threshold=None, **settings)


def _connect(parameters: dict[str, Any]) -> Connection:
    try:
        return _open(parameters)
    except psycopg.Error as error:
        failure = connection_failure(error)
    raise failure  # outside the handler, because psycopg's error holds the password


def _local_connector() -> Callable[[], Connection]:
    from binsim_db.postgres.local import LocalServer

    server = LocalServer()

    def connect() -> Connection:
        with suppress(psycopg.OperationalError):
            return _open(conninfo_to_dict(server.url))
        server.start()
        return _connect(conninfo_to_dict(server.url))

    return connect


def _is_alive(connection: Connection) -> bool:
    """Whether the server is still there, without a round trip, so that no statement is ever sent twice."""
    try:
        connection.pgconn.consume_input()  # a server that left may have said why,
        connection.pgconn.consume_input()  # and then comes the end of the stream
    except psycopg.OperationalError:
        return False
    return True


def is_idle(connection: Connection) -> bool:
    return connection.pgconn.transaction_status == TransactionStatus.IDLE


class OwnConnections:
    """Opens connections as threads need them, and keeps them for the next call."""

    concurrent = True

    def __init__(self, connect: Callable[[], Connection]) -> None:
        self._connect = connect
        self._idle: list[Connection] = []
        self._process = os.getpid()

    @contextmanager
    def borrow(self) -> Iterator[Connection]:
        if self._process != os.getpid():  # after a fork, the sockets are still the parent's
            self._idle, self._process = [], os.getpid()
        idle = self._idle
        connection = self._take(idle)
        try:
            yield connection
        finally:
            if is_idle(connection) and idle is self._idle:
                idle.append(connection)
            else:
                connection.close()

    def _take(self, idle: list[Connection]) -> Connection:
        with suppress(IndexError):  # pop is atomic, so threads need no lock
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
            connection.rollback()  # the caller's "connect" listeners may have left a transaction open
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
                connection.execute("SELECT")  # begins the caller's transaction, so that ours is a savepoint
            yield connection

    def close(self) -> None:
        """The connection is the caller's to close."""


def _driver_connection(wrapper: sqlalchemy.Connection) -> Connection:
    if wrapper.closed:
        raise InputError("The SQLAlchemy Connection given to connect() is closed. Give its Engine instead.")
    connection: Any = wrapper.connection.driver_connection
    if not connection.autocommit and not wrapper.in_transaction():
        wrapper.begin()  # or the caller's commit() would do nothing
    return connection  # type: ignore[no-any-return]


@contextmanager
def _plain(connection: Connection) -> Iterator[Connection]:
    """Someone else's connection, behaving for a while like one of ours."""
    if connection.closed:
        raise InputError("The connection given to connect() is closed. Give a new one, or a URL.")
    if connection.info.encoding != "utf-8":
        raise InputError("The connection given to connect() must be opened with client_encoding=utf8.")
    theirs = connection.row_factory, connection.cursor_factory, connection.prepare_threshold
    connection.row_factory, connection.cursor_factory = tuple_row, psycopg.Cursor
    connection.prepare_threshold = None
    try:
        yield connection
    finally:
        connection.row_factory, connection.cursor_factory, connection.prepare_threshold = theirs
