"""Making databases a coordinator and its shards."""

import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple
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
    is_at_home: bool | None  # False for a copy of a coordinator


def site(conn: Connection) -> Site:
    """It gives the database an identity if it has none."""
    conn.execute("INSERT INTO binsim._site SELECT gen_random_uuid() WHERE NOT EXISTS (SELECT FROM binsim._site)")
    query = "SELECT identity, coordinator, shard, shards, seconds, home = binsim._home() FROM binsim._site"
    return Site(*one_row(conn, query, []))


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
    """It waits for every open transaction that has used binsim, and new ones wait for it."""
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


def forget_outsider(conn: Connection, identity: UUID) -> None:
    conn.execute("DELETE FROM plproxy.binsim_address WHERE shard IS NULL AND identity = %s", [identity])


def make_home(conn: Connection) -> str:
    conn.execute("UPDATE binsim._alembic_version SET version_num = version_num")  # _check_sees_shards looks for this.
    return str(one_row(conn, "UPDATE binsim._site SET home = binsim._home() RETURNING home", [])[0])


def progress(conn: Connection) -> dict[int, tuple[int, int]]:
    """For the id of each collection, its edition and the stamp of its last delivery."""
    rows = conn.execute("SELECT collection_id, edition, delivered FROM binsim._upkeep")
    return {collection_id: (edition, delivered) for collection_id, edition, delivered in rows}


def dropped(conn: Connection) -> set[int]:
    """The ids of the collections that the shards have yet to drop."""
    return {number for (number,) in conn.execute("SELECT collection_id FROM binsim._step WHERE action = 'drop'")}


def vocabulary(conn: Connection, collection_id: int) -> set[tuple[Any, ...]]:
    """What gives a collection's bits and metadata their meaning."""
    query = """SELECT position, lookup, present_label, absent_label FROM binsim._attribute WHERE collection_id = %(id)s
        UNION ALL SELECT NULL, unnest(binsim._fields(%(id)s)), NULL, NULL"""
    return set(conn.execute(query, {"id": collection_id}))


def identity_seen(conn: Connection, shard: int) -> str | None:
    """That of the database which the coordinator finds at a shard's address."""
    identity: str | None = one_row(conn, "SELECT binsim._greet(%s)", [shard])[0][2]
    return identity


def check_shares(conn: Connection, shards: list[int]) -> None:
    """Raises unless each of these shards has all that the coordinator has delivered."""
    query = """SELECT binsim._ask(c.id, 'fetch', NULL, false, items => '{NULL}', shards => ARRAY[number])
        FROM binsim._collection c, unnest(%s::integer[]) number WHERE c.is_spread"""
    conn.execute(query, [shards])


def collections(conn: Connection, *, keep_names: bool = False) -> list[tuple[str, bool]]:
    """Each one's name, and whether it is on shards already."""
    lock = "FOR KEY SHARE" if keep_names else ""
    return conn.execute(f"SELECT name, is_spread FROM binsim._collection ORDER BY id {lock}").fetchall()


def mark_as_spread(conn: Connection, collection_id: int) -> None:
    conn.execute("UPDATE binsim._collection SET is_spread = true WHERE id = %s", [collection_id])


def join(conn: Connection, coordinator: UUID, home: str, shard: int, shards: int) -> None:
    query = "UPDATE binsim._site SET coordinator = %s, home = %s, shard = %s, shards = %s"
    conn.execute(query, [coordinator, home, shard, shards])


def leave(conn: Connection) -> None:
    """Leaves an ordinary binsim database with no collections."""
    conn.execute("SELECT binsim.drop_collection(name) FROM unnest(ARRAY(SELECT name FROM binsim._collection)) name")
    conn.execute("UPDATE binsim._site SET coordinator = NULL, home = NULL, shard = NULL, shards = NULL")
