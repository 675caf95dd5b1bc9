"""Making databases a coordinator and its shards."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from psycopg.conninfo import conninfo_to_dict

from binsim_db import sql
from binsim_db.core.errors import InputError, ServerError
from binsim_db.core.messages import listed
from binsim_db.postgres.session import Connection
from binsim_db.postgres.shards.addresses import Address, with_limits
from binsim_db.store.catalog import one_row

# What keeps a database from being a coordinator. Each query gives the names of what is in the way.
_OBSTACLES = {
    "SELECT current_database() FROM binsim._site WHERE shard IS NOT NULL": (
        "The database {} is itself a shard. Connect to its coordinator."
    ),
    "SELECT name FROM binsim._collection WHERE follows IS NOT NULL": (
        "A collection that follows a table cannot be spread over shards: {}.\n"
        "Unfollow it first. If its table has row-level security, drop it."
    ),
    """SELECT DISTINCT v.oid::regclass::text FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid
        JOIN pg_class v ON v.oid = r.ev_class AND v.relnamespace <> 'binsim'::regnamespace
        WHERE d.classid = 'pg_rewrite'::regclass AND d.refobjid = 'binsim._object'::regclass""": (
        "These wide views would not see the objects on shards: {}.\nDrop each, and make it again with create_wide_view."
    ),
    """SELECT 'plproxy.get_cluster_partitions'
        WHERE to_regproc('plproxy.get_cluster_partitions') IS NOT NULL
            AND to_regclass('plproxy.binsim_address') IS NULL""": (
        "This database has PL/Proxy clusters of its own, in {}. Use another database as the coordinator."
    ),
}


class Site(NamedTuple):
    identity: UUID
    coordinator: UUID | None
    shard: int | None
    shards: int | None
    seconds: int | None


def site(conn: Connection) -> Site:
    """It gives the database an identity if it has none."""
    conn.execute("INSERT INTO binsim._site SELECT gen_random_uuid() WHERE NOT EXISTS (SELECT FROM binsim._site)")
    return Site(*one_row(conn, "SELECT identity, coordinator, shard, shards, seconds FROM binsim._site", []))


def check_coordinator(conn: Connection) -> None:
    is_superuser, has_plproxy = one_row(
        conn,
        """SELECT current_setting('is_superuser')::boolean,
            EXISTS (SELECT FROM pg_available_extensions WHERE name = 'plproxy')""",
        [],
    )
    for query, message in _OBSTACLES.items():
        if names := [name for (name,) in conn.execute(query)]:
            raise InputError(message.format(listed(names)))
    if not has_plproxy:
        major = conn.info.server_version // 10_000
        raise ServerError(
            f"A coordinator needs PL/Proxy, and this server (PostgreSQL {major}) does not have it.\n"
            f"Install it there; on Debian it is the package postgresql-{major}-plproxy. The shards do not need it."
        )
    if not is_superuser:
        raise ServerError("Only a superuser of the coordinator's server can choose its shards, as PL/Proxy demands.")


def install_proxy(conn: Connection) -> None:
    for script in sql.scripts(["shards/proxy", "shards/coordinator"]):
        conn.execute(script)


def check_newcomer(conn: Connection) -> None:
    allows_two_phases, names = one_row(
        conn,
        """SELECT current_setting('max_prepared_transactions') <> '0',
            ARRAY(SELECT name FROM binsim._collection WHERE NOT is_share ORDER BY 1)""",
        [],
    )
    if names:
        raise ServerError(f"A new shard must be empty, and this one has collections: {listed(names)}.")
    if not allows_two_phases:
        raise ServerError(
            "An ingest commits in two phases, which this server does not allow.\n"
            "Run ALTER SYSTEM SET max_prepared_transactions = 20 on it, and restart it."
        )


def save_addresses(conn: Connection, addresses: Sequence[Address], seconds: int) -> None:
    """Replaces them all. The coordinator has shards from when some of them have numbers."""
    version = secrets.randbelow(2**31 - 1) + 1
    conn.execute("DELETE FROM plproxy.binsim_address")
    for each in addresses:
        proxied = (with_limits(conninfo_to_dict(each.conninfo), seconds, is_quick=quick) for quick in (False, True))
        conn.execute(
            """INSERT INTO plproxy.binsim_address
                (identity, shard, name, address, patient_address, quick_address, seconds, version)
            VALUES (%s, %s, %s, %s, %s, %s, %s, %s)""",
            [each.identity, each.number, each.name, each.conninfo, *proxied, seconds, version],
        )
    conn.execute(
        """UPDATE binsim._site SET (coordinator, shards, names, seconds) = (
            SELECT _site.identity, count(*), array_agg(a.name ORDER BY a.shard), min(a.seconds)
            FROM plproxy.binsim_address a WHERE a.shard IS NOT NULL HAVING count(*) > 0)"""
    )


def forget_outsiders(conn: Connection) -> None:
    conn.execute("DELETE FROM plproxy.binsim_address WHERE shard IS NULL AND NOT EXISTS (SELECT FROM binsim._spanning)")


def identity_seen(conn: Connection, shard: int) -> str | None:
    """That of the database which the coordinator finds at a shard's address."""
    identity: str | None = one_row(conn, "SELECT binsim._greet(%s)", [shard])[0][-1]
    return identity


def check_shares(conn: Connection) -> None:
    """Raises unless each shard has all that the coordinator has delivered."""
    conn.execute("SELECT binsim._catch_up(id) FROM binsim._collection WHERE is_spread")


def collections(conn: Connection) -> list[tuple[str, bool]]:
    """Each one's name, and whether it is on shards already."""
    return conn.execute("SELECT name, is_spread FROM binsim._collection ORDER BY id").fetchall()


def mark_as_spread(conn: Connection, collection_id: int) -> None:
    conn.execute("UPDATE binsim._collection SET is_spread = true WHERE id = %s", [collection_id])


def join(conn: Connection, coordinator: UUID, shard: int, shards: int) -> None:
    conn.execute("UPDATE binsim._site SET coordinator = %s, shard = %s, shards = %s", [coordinator, shard, shards])


def leave(conn: Connection) -> None:
    """Leaves an ordinary binsim database with no collections."""
    conn.execute("SELECT binsim.drop_collection(name) FROM unnest(ARRAY(SELECT name FROM binsim._collection)) name")
    conn.execute("UPDATE binsim._site SET coordinator = NULL, shard = NULL, shards = NULL")
