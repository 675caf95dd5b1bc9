"""Writes through a coordinator are transactional, and an ingest lands on all shards or on none."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import binsim_db
from binsim_db.postgres.shards import two_phase
from tests.client.shards.conftest import baskets, keys
from tests.servers import backends_waiting_for_a_lock, crash, execute, wait_until

pytestmark = pytest.mark.deployment

EVERY_KEY = "SELECT key FROM binsim.nearest('c', present => '{common}', k => 10000)"
# The process ends at once, as if it were killed, when so many shards have been told to commit.
CUT_OFF = """
import os, sys, binsim_db
from binsim_db.postgres.shards import two_phase
url, told, call = sys.argv[1], int(sys.argv[2]), sys.argv[3]
prepare, commit = two_phase.prepare, two_phase.commit
if told < 0:
    two_phase.prepare = lambda *given: (prepare(*given), os._exit(9))
two_phase.commit = lambda shards, *rest: (commit(shards[:told], *rest), os._exit(9))
eval(call, {"db": binsim_db.connect(url)})
"""
BEFORE_THE_DECISION = -1


def cut_off(url, told, call):
    assert subprocess.run([sys.executable, "-c", CUT_OFF, url, str(told), call], check=False).returncode == 9


def found(connection):
    return {key for (key,) in connection.execute(EVERY_KEY)}


def on_shards(cluster):
    return set().union(*map(cluster.stored, cluster.shards))


def test_a_rollback_undoes_every_kind_of_write(cluster):
    with cluster.sql.transaction(force_rollback=True):
        cluster.sql.execute("SET CONSTRAINTS ALL IMMEDIATE")
        cluster.sql.execute("SELECT binsim.put('c', 'new', '{common,novel}'), binsim.put('c', 'k1', '{novel}')")
        cluster.sql.execute("DELETE FROM binsim.objects WHERE key = 'k2'")
        cluster.sql.execute("SELECT binsim.set_weights('c', '{\"common\": 5}'), binsim.optimize('c')")
        assert "new" in found(cluster.sql)
        with psycopg.connect(cluster.url) as other:
            assert found(other) == keys(range(40))
        cluster.sql.execute("SELECT binsim.drop_collection('c'), binsim.optimize()")
    assert found(cluster.sql) == on_shards(cluster) == keys(range(40))
    assert cluster.db.collection("c").compare("k1", "k2", "jaccard")[0].similarity == pytest.approx(1 / 3)
    assert execute(cluster.shards[0], "SELECT max(weight), count(*) FROM binsim.attributes") == [(1, 41)]


def test_writes_reach_their_shards_by_themselves(cluster):
    cluster.sql.execute("SELECT binsim.put('c', 'first', '{common,novel}')")
    assert cluster.stored(cluster.url) == {"first"}

    def later_write_delivers():
        cluster.sql.execute("SELECT binsim.delete_where('c', among => '{k0}')")
        return "first" in on_shards(cluster)

    wait_until(later_write_delivers)
    wait_until(lambda: cluster.db.collection("c").put("k1", ["common"]) and "k0" not in on_shards(cluster))
    cluster.sql.execute("SELECT binsim.drop_collection('c')")
    wait_until(lambda: cluster.sql.execute("SELECT binsim.optimize()") and not on_shards(cluster))


def test_a_snapshot_sees_neither_later_writes_nor_half_an_ingest(cluster):
    with psycopg.connect(cluster.url, autocommit=True) as old:
        old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        assert found(old) == keys(range(40))
        cluster.db.collection("c").delete("k3")
        cluster.db.collection("c").put("new", ["common"])
        cluster.db.optimize()
        assert found(old) == keys(range(40))
        cluster.db.ingest("c", baskets(range(40, 50)))
        with pytest.raises(psycopg.errors.SerializationFailure, match=r"Shard 0 \(.*later state"):
            found(old)


def test_searches_beside_ingests_and_writers_see_whole_transactions(cluster):
    cluster.db.shard(timeout=30)
    done = threading.Event()

    def search():
        sizes = set()
        with psycopg.connect(cluster.url, autocommit=True) as connection:
            while not done.is_set():
                sizes.add(len(found(connection)))
        return sizes

    def write():
        with psycopg.connect(cluster.url, autocommit=True) as connection:
            for turn in range(15):
                connection.execute(
                    "SELECT count(binsim.put('c', %s || '-' || n, '{common}')) FROM generate_series(1, 10) n",
                    [str(turn)],
                )

    with ThreadPoolExecutor() as pool:
        searches, writer = pool.submit(search), pool.submit(write)
        try:
            for start in range(40, 120, 10):
                cluster.db.ingest("c", baskets(range(start, start + 10)))
            writer.result()
        finally:
            done.set()
    assert {size % 10 for size in searches.result()} == {0}
    assert len(found(cluster.sql)) == 270


def test_a_search_is_not_held_up_by_an_ingest_after_a_step_in_sql(cluster):
    cluster.sql.execute("""SELECT binsim.set_weights('c', '{"common": 5}')""")
    seen = []
    cluster.db.ingest("c", baskets(range(40, 50)), progress=lambda _: seen.append(found(cluster.sql)))
    assert seen == [keys(range(40))]


def test_two_writers_of_one_object_lose_no_change(cluster):
    def merge(number):
        with psycopg.connect(cluster.url, autocommit=True) as connection:
            for turn in range(8):
                connection.execute("SELECT binsim.put('c', 'k0', %s, on_conflict => 'merge')", [[f"m{number}-{turn}"]])
                connection.execute("SELECT binsim.put('c', %s::text, '{common}')", [f"other{number}"])

    with ThreadPoolExecutor() as pool:
        list(pool.map(merge, range(3)))
    assert len(cluster.db.collection("c").show("k0").present) == 2 + 24


def test_an_ingest_inside_the_callers_transaction_rolls_back_with_it(cluster):
    with psycopg.connect(cluster.url) as connection:
        binsim_db.connect(connection).ingest("c", baskets(range(35, 45)))
        assert found(connection) == keys(range(45))
        connection.rollback()
        assert found(connection) == keys(range(40))


def test_an_ingest_may_query_the_collection_that_it_loads(cluster):
    query = "SELECT key || '+' AS id, present FROM binsim.objects WHERE collection = 'c'"
    assert cluster.db.ingest("c", query=query, id="id", items="present").added == 40
    assert len(on_shards(cluster)) == 80


def test_later_writers_queue_behind_an_ingest(cluster):
    with psycopg.connect(cluster.url) as first, ThreadPoolExecutor() as pool:
        first.execute("SELECT binsim.put('c', 'k1', '{common}')")
        ingest = pool.submit(cluster.db.ingest, "c", baskets([40]))
        wait_until(lambda: backends_waiting_for_a_lock(cluster.url))
        later = pool.submit(execute, cluster.url, "SELECT binsim.put('c', 'k40', '{common}')")
        wait_until(lambda: len(backends_waiting_for_a_lock(cluster.url)) == 2)
        first.execute("SELECT binsim.put('c', 'k2', '{novel}')")
        first.commit()
    assert (ingest.result().added, later.result()) == (1, [("replaced",)])


def test_a_lock_on_a_shard_or_an_idle_reader_holds_an_ingest_up_only_for_the_time_limit(cluster):
    with psycopg.connect(cluster.shards[1]) as holder:
        holder.execute("LOCK binsim._object")
        with pytest.raises(binsim_db.ServerError, match=r"^Shard 1 \("):
            cluster.db.ingest("c", baskets(range(40, 50)))
    with psycopg.connect(cluster.url, autocommit=True) as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT binsim._begin_long_read(1)")
        assert cluster.db.ingest("c", baskets(range(40, 50))).added == 10


def test_a_shard_that_comes_back_long_after_still_commits(cluster):
    cut_off(cluster.url, 1, f"db.ingest('c', {baskets(range(40, 60))})")
    cluster.sql.execute("UPDATE binsim._spanning SET is_settled = true")  # As if a lagging copy had stood in for it.
    wait_until(lambda: cluster.db.status() and not cluster.prepared())
    assert found(cluster.sql) == keys(range(60))


def test_an_ingest_that_fails_on_one_shard_lands_on_none(cluster):
    execute(cluster.shards[1], "ALTER TABLE binsim._object ADD CHECK (length(key) < 4)")
    with pytest.raises(binsim_db.ServerError, match=r"^Shard 1 \("):
        cluster.db.ingest("c", baskets(range(100, 120)))
    assert found(cluster.sql) == on_shards(cluster) == keys(range(40))
    assert cluster.prepared() == []


@pytest.mark.parametrize(("told", "objects"), [(BEFORE_THE_DECISION, 40), (0, 60), (1, 60)])
def test_the_next_command_settles_the_ingest_of_a_client_that_was_killed(cluster, told, objects):
    cut_off(cluster.url, told, f"db.ingest('c', {baskets(range(40, 60))})")
    assert len(cluster.prepared()) == 2 - max(told, 0)
    if told == BEFORE_THE_DECISION:
        assert found(cluster.sql) == keys(range(40))
    elif told == 1:
        with pytest.raises(psycopg.Error, match=r"Shard 1 \(.* lacks a write that the coordinator has committed"):
            found(cluster.sql)

    def next_command():
        with binsim_db.connect(cluster.url) as db:
            return db.collections()[0].objects == objects and not cluster.prepared()

    wait_until(next_command)  # The server may not have noticed yet that the client has gone.
    assert found(cluster.sql) == on_shards(cluster) == keys(range(objects))
    assert cluster.sql.execute("SELECT count(*) FROM binsim._spanning WHERE NOT is_settled").fetchone() == (0,)


def test_a_shard_that_is_killed_between_the_phases_finishes_once_it_is_back(cluster, monkeypatch, caplog):
    commit = two_phase.commit
    with monkeypatch.context() as patch:
        patch.setattr(two_phase, "commit", lambda *given: (crash(cluster.server_of(1)), commit(*given))[1])
        assert cluster.db.ingest("c", baskets(range(40, 60))).added == 20
    assert "The write is committed" in caplog.text
    with pytest.raises(binsim_db.ServerError, match=r"^Shard 1 \(.* is down"):
        cluster.db.collection("c").search("k1")
    cluster.server_of(1).start()
    assert len(cluster.prepared()) == 1
    assert len(cluster.db.collection("c").search(present=["common"], k=99)) == 60
    assert cluster.prepared() == []


def test_a_shard_that_is_killed_before_it_prepares_undoes_the_whole_ingest(cluster, monkeypatch):
    prepare = two_phase.prepare
    with monkeypatch.context() as patch:
        patch.setattr(two_phase, "prepare", lambda *given: (crash(cluster.server_of(1)), prepare(*given)))
        with pytest.raises(binsim_db.ServerError, match=r"^Shard 1 \("):
            cluster.db.ingest("c", baskets(range(40, 60)))
    cluster.server_of(1).start()
    assert cluster.prepared() == []
    assert found(cluster.sql) == on_shards(cluster) == keys(range(40))
