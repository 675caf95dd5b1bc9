"""One transaction over a coordinator and its shards.

The shards prepare theirs, and then the coordinator commits. That commit decides: it marks the transaction's row in
`_spanning`, and frees the lock on its name. So whoever finds a prepared transaction whose lock is free can finish it.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import psycopg
from psycopg import sql

from binsim_db.core.errors import ServerError
from binsim_db.postgres import revision, settings
from binsim_db.postgres.connections import Connection, open_connection, parameters_of
from binsim_db.postgres.shards import addresses, direct
from binsim_db.postgres.shards.addresses import Address
from binsim_db.postgres.shards.direct import Result, Shard

SECONDS_TO_CONNECT = 5  # for finishing someone else's transaction, which must not hold up a command for long

_LOCK = "pg_catalog.hashtextextended(%s::text, 0)"
_PREPARED = """SELECT pg_catalog.split_part(gid, ' ', 3)::uuid FROM pg_catalog.pg_prepared_xacts
    WHERE database = pg_catalog.current_database() AND pg_catalog.starts_with(gid, %s)"""


@dataclass(frozen=True)
class Span:
    """An open transaction. It has no shards in a single database, or for a role that may not reach them."""

    connection: Connection
    shards: Sequence[Shard] = ()

    def on_each(self, work: Callable[[Shard], Result]) -> list[Result]:
        return direct.on_each(self.shards, work)

    def finish_earlier(self) -> None:
        """An earlier transaction that was cut off may hold locks that this one needs."""
        if any(self.on_each(_prepared)):
            recover(parameters_of(self.connection), even_if_none_is_known=True)


def coordination(connection: Connection) -> tuple[int | None, bool | None]:
    """The time limit if this is a coordinator, and whether a transaction may have been cut off."""
    ((seconds, may_be_unfinished),) = connection.execute("SELECT * FROM binsim._coordination()").fetchall()
    return seconds, may_be_unfinished


def lock_shards(connection: Connection, *, is_exclusive: bool) -> None:
    """Keeps the list of shards as it is. With `is_exclusive`, it waits for everyone else who goes by that list."""
    connection.execute("SELECT binsim._lock_shards(%s)", [is_exclusive])


def announce(connection: Connection, name: UUID) -> None:
    """This commits before the work starts, so that the next command knows if there may be something to finish."""
    connection.execute("INSERT INTO binsim._spanning VALUES (%s)", [name])


def begin(span: Span, name: UUID) -> None:
    span.connection.execute(f"SELECT pg_catalog.pg_advisory_xact_lock({_LOCK})", [name])
    span.connection.execute("SET LOCAL binsim.spans_shards = on")

    def begin_on(shard: Shard) -> None:
        revision.require_head(revision.installed(shard.connection))
        if shard.connection.execute("SELECT identity FROM binsim._site").fetchall() != [(shard.address.identity,)]:
            raise ServerError("Another database is at that address now. Give the right one to `binsim db move-shard`.")
        usual = settings.set_local(settings.FOR_EVERY_TRANSACTION)
        shard.connection.execute(
            f"BEGIN ISOLATION LEVEL READ COMMITTED; {usual}; SET LOCAL binsim.for_coordinator = on"
        )

    span.on_each(begin_on)


def prepare(span: Span, name: UUID) -> None:
    """The first phase. The caller then commits on the coordinator."""
    span.connection.execute(
        "INSERT INTO binsim._spanning VALUES (%s, true) ON CONFLICT (name) DO UPDATE SET is_committed = true", [name]
    )
    span.connection.execute(
        "SELECT pg_catalog.set_config('synchronous_commit', 'on', true) "
        "WHERE pg_catalog.current_setting('synchronous_commit') = 'off'"
    )
    span.on_each(lambda shard: _say(shard, "PREPARE TRANSACTION", name))


def commit(shards: Sequence[Shard], name: UUID) -> bool:
    """The second phase. It gives whether every shard has finished."""

    def commit_on(shard: Shard) -> bool:
        try:
            with shard.blamed(), suppress(psycopg.errors.UndefinedObject, psycopg.errors.ObjectNotInPrerequisiteState):
                _say(shard, "COMMIT PREPARED", name)  # Another command may be quicker at it.
        except ServerError as error:
            cause = str(error).partition("\n")[0]
            logging.getLogger("binsim_db").warning(
                f"{cause}\nThe write is committed. The next command finishes it there, once that shard is back."
            )
            return False
        return not _prepared(shard).count(name)

    return all(direct.on_each(shards, commit_on))


def forget(connection: Connection, names: list[UUID]) -> None:
    """It passes over a row that someone else is deleting, who may be waiting for this very call."""
    connection.execute(
        """DELETE FROM binsim._spanning WHERE name IN (
            SELECT name FROM binsim._spanning WHERE name = ANY (%s) FOR UPDATE SKIP LOCKED)""",
        [names],
    )


def recover(parameters: dict[str, Any], *, even_if_none_is_known: bool = False, moved: Sequence[Address] = ()) -> bool:
    """Finishes or undoes the transactions that were cut off, as far as it can, and gives whether it found one.

    It opens its own connection, because an earlier snapshot could miss a decision. `moved` are newer addresses.
    """
    found = False
    with suppress(psycopg.Error), open_connection(parameters) as connection, ExitStack() as stack:
        connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE")
        known = {address.identity: address for address in (*addresses.read(connection), *moved)}
        names = _ended(connection, [name for (name,) in connection.execute("SELECT name FROM binsim._spanning")])
        is_done = bool(known)
        for address in known.values() if names or even_if_none_is_known else ():
            try:
                shard = direct.connect(address, SECONDS_TO_CONNECT)
                stack.callback(shard.connection.close)
                with shard.blamed():
                    for name in _ended(connection, _prepared(shard)):
                        found = True
                        _finish(connection, shard, name)
            except ServerError:
                is_done &= address.number is None  # One that is not a shard loses nothing by a later rollback.
        if is_done:
            forget(connection, names)
    return found


def _ended(connection: Connection, names: list[UUID]) -> list[UUID]:
    query = f"SELECT pg_catalog.pg_try_advisory_xact_lock_shared({_LOCK})"
    return [name for name in names if connection.execute(query, [name]).fetchone() == (True,)]


def _finish(connection: Connection, shard: Shard, name: UUID) -> None:
    decision = connection.execute("SELECT is_committed FROM binsim._spanning WHERE name = %s", [name]).fetchone()
    with suppress(psycopg.errors.UndefinedObject):  # Another command was quicker.
        _say(shard, "COMMIT PREPARED" if decision == (True,) else "ROLLBACK PREPARED", name)


def _prepared(shard: Shard) -> list[UUID]:
    return [name for (name,) in shard.connection.execute(_PREPARED, [f"binsim {shard.address.identity} "])]


def _say(shard: Shard, command: str, name: UUID) -> None:
    """The id of a prepared transaction must be unique on its server, which may hold several shards."""
    shard.connection.execute(sql.SQL(command + " {}").format(f"binsim {shard.address.identity} {name}"))
