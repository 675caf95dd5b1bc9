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
from psycopg import errors, sql

from binsim_db.core.errors import ServerError
from binsim_db.postgres import revision, settings
from binsim_db.postgres.connections import Connection, open_connection, parameters_of
from binsim_db.postgres.shards import addresses, direct
from binsim_db.postgres.shards.addresses import Address
from binsim_db.postgres.shards.direct import Shard

SECONDS_TO_CONNECT = 5  # for finishing someone else's transaction, which must not hold up a command for long

_LOCK = "pg_catalog.hashtextextended(%s::text, 0)"
_PREPARED = """SELECT pg_catalog.split_part(gid, ' ', 3)::uuid, pg_catalog.split_part(gid, ' ', 4)
    FROM pg_catalog.pg_prepared_xacts
    WHERE database = pg_catalog.current_database() AND pg_catalog.starts_with(gid, %s)"""
# It passes over a row that someone else is changing, who may be waiting for this very call.
_SETTLE = """WITH free AS (SELECT * FROM binsim._spanning WHERE name = ANY (%s) FOR UPDATE SKIP LOCKED),
    undone AS (DELETE FROM binsim._spanning WHERE name IN (SELECT name FROM free WHERE NOT is_committed))
    UPDATE binsim._spanning SET is_settled = true WHERE name IN (SELECT name FROM free WHERE is_committed)"""


@dataclass(frozen=True)
class Span:
    """An open transaction, and the shards that take part in it."""

    connection: Connection
    shards: Sequence[Shard] = ()
    seconds: int | None = None  # for which a shard may keep it waiting

    def on_each[Result](self, work: Callable[[Shard], Result]) -> list[Result]:
        return direct.on_each(self.shards, work)

    def finish_earlier(self) -> None:
        """An earlier transaction that was cut off may hold locks that this one needs."""
        if any(self.on_each(_prepared)):
            recover(parameters_of(self.connection), thorough=True)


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


def begin(span: Span, name: UUID, *, may_adopt: bool) -> str:
    """It gives the coordinator's home. Only with `may_adopt` can that be another than the shards have known."""
    connection = span.connection
    connection.execute(f"SELECT pg_catalog.pg_advisory_xact_lock({_LOCK})", [name])
    if not connection.execute("SELECT FROM binsim._spanning WHERE name = %s", [name]).rowcount:
        with open_connection(parameters_of(connection)) as another:  # A recovery took it for one that was cut off.
            announce(another, name)
    connection.execute("SET LOCAL binsim.spans_shards = on")
    ((home,),) = connection.execute("SELECT binsim._home()").fetchall()

    def begin_on(shard: Shard) -> None:
        revision.require_head(revision.installed(shard.connection))
        identity, its_home = shard.connection.execute("SELECT identity, home FROM binsim._site").fetchone() or (0, 0)
        if identity != shard.address.identity:
            raise ServerError("Another database is at that address now. Give the right one to `binsim db move-shard`.")
        if its_home != home and not may_adopt:
            raise ServerError(
                "It serves the database that this one is a copy of.\n"
                "If this one has taken its place, run `binsim db shard`."
            )
        own = {"binsim.for_coordinator": "on", "lock_timeout": str(1000 * (span.seconds or 0))}
        shard.connection.execute(
            f"BEGIN ISOLATION LEVEL READ COMMITTED; {settings.set_local(settings.FOR_EVERY_TRANSACTION | own)}"
        )

    span.on_each(begin_on)
    return str(home)


def prepare(span: Span, name: UUID, home: str) -> None:
    """The first phase. The caller then commits on the coordinator."""
    span.connection.execute("UPDATE binsim._spanning SET is_committed = true WHERE name = %s", [name])
    span.connection.execute(
        "SELECT pg_catalog.set_config('synchronous_commit', 'on', true) "
        "WHERE pg_catalog.current_setting('synchronous_commit') = 'off'"
    )
    span.on_each(lambda shard: _say(shard, "PREPARE TRANSACTION", name, home))


def commit(shards: Sequence[Shard], name: UUID, home: str) -> bool:
    """The second phase. It gives whether every shard has finished."""

    def commit_on(shard: Shard) -> bool:
        try:
            with shard.blamed():
                with suppress(errors.UndefinedObject, errors.ObjectNotInPrerequisiteState):
                    _say(shard, "COMMIT PREPARED", name, home)  # Another command may be quicker at it.
                return name not in _prepared(shard)
        except ServerError as error:
            cause = str(error).partition("\n")[0]
            logging.getLogger("binsim_db").warning(
                f"{cause}\nThe write is committed. The next command finishes it there, once that shard is back."
            )
            return False

    return all(direct.on_each(shards, commit_on))


def forget(connection: Connection, name: UUID) -> None:
    connection.execute("DELETE FROM binsim._spanning WHERE name = %s", [name])


def recover(parameters: dict[str, Any], *, thorough: bool = False, adopted: Sequence[Address] | None = None) -> bool:
    """Finishes or undoes the transactions that were cut off, as far as it can, and gives whether it found one.

    It opens its own connection, because an earlier snapshot could miss a decision. Unless it is `thorough`, it asks the
    shards only if it knows of such a transaction. `db shard` gives the addresses that it has `adopted`, and then this
    also finishes those of the database that the coordinator is a copy of.
    """
    found = False
    with suppress(psycopg.Error), open_connection(parameters) as connection, ExitStack() as stack:
        connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE")
        known = {address.identity: address for address in (*addresses.read(connection), *(adopted or ()))}
        ((home, last_home),) = connection.execute("SELECT binsim._home(), max(home) FROM binsim._site").fetchall()
        unsettled = connection.execute("SELECT name FROM binsim._spanning WHERE NOT is_settled")
        names = _ended(connection, [name for (name,) in unsettled])
        has_seen_all = bool(known) and adopted is None
        for address in known.values() if names or thorough else ():
            try:
                shard = direct.connect(address, SECONDS_TO_CONNECT)
                stack.callback(shard.connection.close)
                with shard.blamed():
                    prepared = _prepared(shard)
                    ours = [name for name in prepared if prepared[name] in (home, adopted is not None and last_home)]
                    for name in _ended(connection, ours):
                        found = True
                        _finish(connection, shard, name, prepared[name])
            except ServerError:
                has_seen_all &= address.number is None  # One that is joining or leaving is left to a thorough look.
        if has_seen_all:
            connection.execute(_SETTLE, [names])
    return found


def is_settled(address: Address) -> bool:
    """Whether a database can be reached, and has nothing prepared."""
    with suppress(ServerError), direct.connected([address], SECONDS_TO_CONNECT) as (shard,), shard.blamed():
        return not _prepared(shard)
    return False


def _ended(connection: Connection, names: list[UUID]) -> list[UUID]:
    query = f"SELECT pg_catalog.pg_try_advisory_xact_lock_shared({_LOCK})"
    return [name for name in names if connection.execute(query, [name]).fetchone() == (True,)]


def _finish(connection: Connection, shard: Shard, name: UUID, home: str) -> None:
    decision = connection.execute("SELECT is_committed FROM binsim._spanning WHERE name = %s", [name]).fetchone()
    with suppress(errors.UndefinedObject):  # Another command was quicker.
        _say(shard, "COMMIT PREPARED" if decision == (True,) else "ROLLBACK PREPARED", name, home)


def _prepared(shard: Shard) -> dict[UUID, str]:
    """The name of each of our transactions, and the home of its coordinator."""
    return dict(shard.connection.execute(_PREPARED, [f"binsim {shard.address.identity} "]).fetchall())


def _say(shard: Shard, command: str, name: UUID, home: str) -> None:
    """The id of a prepared transaction must be unique on its server, which may hold several shards."""
    shard.connection.execute(sql.SQL(command + " {}").format(f"binsim {shard.address.identity} {name} {home}"))
