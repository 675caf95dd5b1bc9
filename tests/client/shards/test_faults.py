"""A shard that cannot answer is an error that names it, and never a shorter answer."""

import os
import signal
from contextlib import contextmanager, suppress

import psycopg
import pytest

import binsim_db
from binsim_db.postgres import revision
from tests.client.shards.conftest import baskets, keys
from tests.servers import execute, finish, postmaster_pid, start_binsim

pytestmark = pytest.mark.deployment

QUESTIONS = [
    "SELECT * FROM binsim.nearest('c', present => '{common}')",
    "SELECT * FROM binsim.related('c', 'common')",
    "SELECT * FROM binsim.objects_with('c', '{common}')",
    "SELECT * FROM binsim.objects",
    "SELECT objects FROM binsim.collections",
]


def states(cluster):
    return [shard.state for shard in cluster.db.status().shards]


def assert_named(cluster, what, questions=QUESTIONS):
    for question in questions:
        with pytest.raises(psycopg.Error, match=rf"^Shard 1 \(.*\) {what}") as raised:
            cluster.sql.execute(question)
        assert raised.value.sqlstate == "BS005"


def test_a_shard_that_is_down(cluster):
    cluster.sql.execute(QUESTIONS[0])
    reachable = min(cluster.stored(cluster.shards[0]))
    cluster.server_of(1).stop()
    assert_named(cluster, "is down")
    with pytest.raises(binsim_db.ServerError, match=r"^Shard 1 \(.* is down"):
        cluster.db.ingest("c", baskets(range(40, 50)))
    assert cluster.db.collection("c").delete(reachable) == 1  # It waits on the coordinator.
    status = finish(start_binsim("db", "status", "-o", "csv", BINSIM_DATABASE_URL=cluster.url))
    assert status.returncode == 1
    assert [line.split(",")[::4] for line in status.stdout.splitlines()[1:]] == [
        ["coordinator", "current"],
        ["shard 0", "current"],
        ["shard 1", "down"],
    ]
    cluster.server_of(1).start()
    assert {key for (key,) in cluster.sql.execute("SELECT key FROM binsim.objects")} == keys(range(40)) - {reachable}


def test_a_shard_that_has_restarted_is_no_error(cluster):
    before = cluster.sql.execute(QUESTIONS[0]).fetchall()
    cluster.server_of(0).stop()
    cluster.server_of(0).start()
    assert cluster.sql.execute(QUESTIONS[0]).fetchall() == before


def test_a_shard_that_is_slow(cluster):
    with psycopg.connect(cluster.shards[1]) as holder:
        holder.execute("LOCK binsim._object")
        assert_named(cluster, "gave no answer within 1 s", QUESTIONS[:1])
    assert len(cluster.sql.execute(QUESTIONS[0]).fetchall()) == 10


@contextmanager
def frozen(server):
    backends = execute(server.url, "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")
    pids = [postmaster_pid(server), *(pid for (pid,) in backends)]

    def send(number):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    try:
        send(signal.SIGSTOP)
        yield
    finally:
        send(signal.SIGCONT)


def test_a_shard_that_is_frozen(cluster):
    collection = cluster.db.collection("c")
    before = collection.search(present=["common"])
    with frozen(cluster.server_of(1)):
        with pytest.raises(binsim_db.ServerError, match=r"^Shard 1 \(.* gives no answer"):
            collection.search(present=["common"])
        assert states(cluster) == ["current", "silent"]
    assert collection.search(present=["common"]) == before


def test_a_shard_of_another_revision(cluster):
    execute(cluster.shards[1], "UPDATE binsim._alembic_version SET version_num = '9999'")
    assert_named(cluster, f"has revision 9999 of the binsim schema, and the coordinator has {revision.HEAD}")
    assert states(cluster) == ["current", "newer"]
    with pytest.raises(binsim_db.SchemaError, match=r"^Shard 1 \(.*newer than this client"):
        cluster.db.ingest("c", baskets(range(40, 50)))


def test_an_upgrade_reaches_every_shard(cluster):
    execute(cluster.shards[1], "ALTER FUNCTION binsim._serve RENAME TO _retired_serve")
    assert_named(cluster, "lacks this revision", QUESTIONS[:1])
    assert states(cluster) == ["current", "older"]
    assert [shard.state for shard in cluster.db.upgrade().shards] == ["current", "current"]
    cluster.sql.execute("SELECT binsim.put('c', 'new', '{novel}')")
    assert cluster.sql.execute("SELECT count(*) FROM binsim.objects").fetchone() == (41,)


def test_a_shard_that_has_lost_writes(cluster):
    execute(cluster.shards[1], "UPDATE binsim._upkeep SET delivered = delivered - 1")
    assert_named(cluster, "lacks a write", QUESTIONS[:1])
    assert states(cluster) == ["current", "out of step"]
