"""Where a coordinator's shards are. An address may hold a password, so messages use a shard's name."""

from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from psycopg.conninfo import make_conninfo

from binsim_db.postgres.connections import Connection


@dataclass(frozen=True)
class Address:
    identity: UUID
    number: int | None  # None for a database that is joining or leaving
    name: str
    conninfo: str = field(repr=False)

    def __str__(self) -> str:
        return f"The database {self.name}" if self.number is None else f"Shard {self.number} ({self.name})"


def read(connection: Connection) -> list[Address]:
    """It is empty unless this is a coordinator, and the role may read them. This works at any revision."""
    may_read = connection.execute(
        """SELECT FROM pg_catalog.pg_class t JOIN pg_catalog.pg_namespace n ON n.oid = t.relnamespace
        WHERE n.nspname = 'plproxy' AND t.relname = 'binsim_address'
            AND pg_catalog.has_table_privilege(t.oid, 'SELECT')"""
    ).rowcount
    query = "SELECT identity, shard, name, address FROM plproxy.binsim_address ORDER BY shard"
    return [Address(*row) for row in connection.execute(query)] if may_read else []


def members(connection: Connection) -> list[Address]:
    return [address for address in read(connection) if address.number is not None]


def resolved(given: dict[str, Any], connection: Connection) -> tuple[str, str]:
    """A name and a whole address. It states what our environment filled in, since the coordinator has another."""
    info = connection.info
    found: dict[str, Any] = {"host": info.host, "port": info.port, "dbname": info.dbname, "user": info.user}
    secret = {"password": info.password} if info.password else {}
    return f"{info.host}:{info.port}/{info.dbname}", make_conninfo(**(found | secret | given))


def with_limits(conninfo: dict[str, Any], seconds: int, *, is_quick: bool) -> str:
    """The address that PL/Proxy uses. It cannot set anything for one call, so the connection brings the settings."""
    options = (
        f"{conninfo.get('options', '')} -c default_transaction_isolation=read\\ committed "
        f"-c statement_timeout={seconds if is_quick else 0}s"
    )
    # PL/Proxy waits for a silent machine for as long as the socket does.
    limits = {
        "keepalives_idle": max(1, seconds // 2),
        "keepalives_interval": max(1, seconds // 6),
        "keepalives_count": 3,
    }
    if is_quick:
        limits["tcp_user_timeout"] = 1000 * seconds
    settings: dict[str, Any] = limits | conninfo | {"options": options.strip()}
    settings["application_name"] = "binsim question" if is_quick else "binsim upkeep"
    return make_conninfo(**settings)
