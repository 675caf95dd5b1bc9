"""Making, moving and adding shards."""

import psycopg
import pytest

import binsim_db
from tests.client.shards.conftest import baskets, keys
from tests.client.shards.test_writes import BEFORE_THE_DECISION, cut_off, found, on_shards
from tests.servers import changed_url, execute, finish, scratch_database, start_binsim, wait_until

pytestmark = pytest.mark.deployment


def contents(cluster):
    collection = cluster.db.collection("c")
    return collection.search("k1", 99), list(collection.neighbors(1)), collection.attributes()


def test_moving_and_doubling_change_no_answer(cluster):
    cluster.sql.execute("SELECT binsim.put('c', 'waiting', '{common}'), binsim.delete_where('c', among => '{k5}')")
    cluster.sql.execute("SELECT binsim.set_weights('c', '\"rarity\"')")
    before, shares = contents(cluster), [cluster.stored(url) for url in cluster.shards]

    left, cluster.shards[1] = cluster.shards[1], cluster.spare(1)
    moving = finish(start_binsim("db", "move-shard", 1, cluster.shards[1], BINSIM_DATABASE_URL=cluster.url))
    assert (moving.returncode, moving.stdout.count("current")) == (0, 3)
    assert [cluster.stored(url) for url in cluster.shards] == shares
    assert execute(left, "SELECT * FROM binsim.collections") == []
    assert contents(cluster) == before

    cluster.shards += [left, cluster.spare(2)]
    assert len(cluster.db.add_shards(*cluster.shards[2:]).shards) == 4
    halves = [cluster.stored(url) for url in cluster.shards]
    assert all(halves)
    assert [halves[0] | halves[2], halves[1] | halves[3]] == shares
    assert sum(map(len, halves)) == 40
    assert contents(cluster) == before

    assert len(cluster.db.add_shards(*cluster.shards[2:]).shards) == 4
    cluster.db.shard(*cluster.shards[:0:-1])
    assert contents(cluster) == before


@pytest.mark.parametrize("told", [BEFORE_THE_DECISION, 1])
@pytest.mark.parametrize("is_spread", [False, True])
def test_nothing_is_lost_if_it_is_cut_off(unspread, is_spread, told):
    unspread.db.ingest("c", baskets(range(40)))
    if is_spread:
        unspread.spread()
    unspread.shards += [unspread.spare(1), unspread.spare(2)]
    cut_off(unspread.url, told, f"db.shard(*{unspread.shards})")
    assert unspread.prepared()
    wait_until(lambda: unspread.db.status() and not unspread.prepared())
    was_undone = told == BEFORE_THE_DECISION
    assert len(unspread.db.status().shards) == len(unspread.shards) - 2 * was_undone
    assert found(unspread.sql) == keys(range(40))
    unspread.db.shard(*unspread.shards)
    assert found(unspread.sql) == on_shards(unspread) == keys(range(40))


def copy_of(cluster, url):
    server, name = changed_url(url, dbname="postgres"), psycopg.conninfo.conninfo_to_dict(url)["dbname"]
    execute(server, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
    return cluster.stack.enter_context(scratch_database(server, template=name))


def test_a_copy_of_the_coordinator_is_refused_until_it_takes_over_and_always_if_it_is_stale(cluster):
    stale = copy_of(cluster, cluster.url)
    collection = cluster.db.collection("c")
    wait_until(lambda: collection.put("ann", ["common", "novel"]) and "ann" in on_shards(cluster))
    heir = copy_of(cluster, cluster.url)
    with binsim_db.connect(stale) as db:
        for work in (lambda: db.collection("c").search("k1"), lambda: db.ingest("c", baskets([50]))):
            with pytest.raises(binsim_db.ServerError, match="that this one is a copy of"):
                work()
        with pytest.raises(binsim_db.ServerError, match='has writes to "c" that this coordinator lacks'):
            db.shard()
    with binsim_db.connect(heir) as db:
        db.shard()
        assert db.collection("c").show("ann").present == ["common", "novel"]
    with pytest.raises(binsim_db.ServerError, match="that this one is a copy of"):
        collection.search("k1")


def test_a_transaction_that_is_open_meanwhile(unspread):
    with psycopg.connect(unspread.url, autocommit=True) as other:
        other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        unspread.spread().db.ingest("c", baskets(range(40)))
        with pytest.raises(psycopg.errors.SerializationFailure):
            other.execute("SELECT binsim.create_collection('would stay behind')")
        other.execute("ROLLBACK; BEGIN")
        assert found(other) == keys(range(40))
        unspread.db.add_shards(unspread.spare(1))
        assert found(other) == keys(range(40))


def test_a_copy_of_a_shard_can_take_its_place_unless_it_is_stale(cluster):
    stale = copy_of(cluster, cluster.shards[1])
    cluster.db.ingest("c", baskets(range(40, 50)))
    with pytest.raises(binsim_db.ServerError, match=r"^Shard 1 \(.* lacks a write"):
        cluster.db.move_shard(1, stale)
    cluster.db.move_shard(1, copy_of(cluster, cluster.shards[1]))
    execute(cluster.shards[1], "DROP SCHEMA binsim CASCADE")
    assert found(cluster.sql) == keys(range(50))


def test_what_cannot_be_a_shard_is_refused(unspread):
    empty, occupied = unspread.spare(1), unspread.spare(1)
    execute(occupied, "SELECT binsim.create_collection('theirs')")
    for urls, cause in [
        ([], "Give the address of each shard"),
        ([empty, changed_url(empty, application_name="again")], "is given as two shards"),
        ([empty, unspread.url], "That is the coordinator itself"),
        ([empty, occupied], "has collections: theirs"),
        ([empty, changed_url(empty, dbname="absent")], "Cannot connect.*absent"),
    ]:
        with pytest.raises(binsim_db.BinsimError, match=cause):
            unspread.db.shard(*urls)
    assert unspread.db.status().shards == ()
    unspread.db.shard(empty)
    with (
        binsim_db.connect(unspread.spare(0)) as rival,
        pytest.raises(binsim_db.ServerError, match="another coordinator"),
    ):
        rival.shard(empty)
    with binsim_db.connect(empty) as shard, pytest.raises(binsim_db.InputError, match="is itself a shard"):
        shard.shard(occupied)


def test_what_cannot_work_across_shards_is_refused_by_name(unspread):
    sql, shard = unspread.sql, unspread.spare(1)
    sql.execute("CREATE TABLE t (id integer PRIMARY KEY, tags text[]); SELECT binsim.follow('f', 't', items => 'tags')")
    with pytest.raises(binsim_db.InputError, match="follows a table cannot be spread over shards: f"):
        unspread.db.shard(shard)
    sql.execute("SELECT binsim.unfollow('f'); CREATE VIEW released_wide AS SELECT key FROM binsim._object")
    with pytest.raises(binsim_db.InputError, match="would not see the objects on shards: released_wide"):
        unspread.db.shard(shard)
    sql.execute("DROP VIEW released_wide")
    unspread.db.shard(shard)
    with pytest.raises(binsim_db.InputError, match="follow does not work on a coordinator"):
        unspread.db.follow("g", "t", items="tags")
