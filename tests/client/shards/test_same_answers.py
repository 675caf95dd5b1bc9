"""Shards give exactly the answers of one database."""

import json

import numpy as np
import psycopg
import pytest

from tests import oracle
from tests.client.shards.conftest import baskets, keys
from tests.client.shards.twins import Twins
from tests.servers import execute, finish, start_binsim
from tests.web.running import running

pytestmark = pytest.mark.deployment


@pytest.mark.parametrize(("shards", "seeds"), [(2, [0, 1, 2]), (8, [3, 4])])
def test_any_changes_and_questions_equal_those_of_one_database(unspread, db, sql, tmp_path, shards, seeds):
    worlds = [Twins(seed, [(db, sql), (unspread.db, unspread.sql)], tmp_path) for seed in seeds[:1]]
    unspread.spread(shards)
    worlds += [Twins(seed, [(db, sql), (unspread.db, unspread.sql)], tmp_path) for seed in seeds[1:]]
    assert all(map(unspread.stored, unspread.shards))
    found = 0
    for world in worlds:
        with psycopg.connect(unspread.url, autocommit=True) as onlooker:
            for step in range(16):
                if step == 8:  # An old snapshot keeps writes from being delivered.
                    onlooker.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
                world.change()
                world.ask()
                found += sum(isinstance(world.search(), list) for _ in range(4))
    assert found > 30 * len(seeds)


def test_indexed_shards_equal_brute_force_while_the_best_are_claimed(unspread):
    random = np.random.default_rng(0)
    table = (random.random((30, 200)) < 0.1).repeat(200, axis=0) ^ (random.random((6000, 200)) < 0.02)
    unspread.spread().db.ingest("c", table)
    collection = unspread.db.collection("c")
    assert (collection.info().segments, collection.info().unindexed) == (2, 0)
    objects = {str(number): row.astype(int) for number, row in enumerate(table, 1)}
    unspread.sql.execute("SELECT binsim.delete_where('c', among => %s)", [[str(number) for number in range(1, 191)]])
    objects = dict(list(objects.items())[190:])
    assert len(set().union(*map(unspread.stored, unspread.shards))) == 6000
    for row in table[::1000].astype(int):
        found = collection.search(bits=oracle.as_text(row), k=15)
        oracle.assert_same(list(found.tuples()), oracle.nearest(objects, row, np.zeros(200, bool), "asymmetric", 15))


def test_each_shard_is_an_ordinary_database_with_its_share(cluster):
    shares = [cluster.stored(url) for url in cluster.shards]
    assert (shares[0] | shares[1], shares[0] & shares[1]) == (keys(range(40)), set())
    assert cluster.stored(cluster.url) == set()
    attributes = "SELECT * FROM binsim.attributes ORDER BY position"
    for url, share in zip(cluster.shards, shares, strict=True):
        assert execute(url, attributes) == execute(cluster.url, attributes)
        assert set(execute(url, "SELECT key FROM binsim.nearest('c', present => '{common}', k => 99)")) == {
            (k,) for k in share
        }
    for statement in (
        "SELECT binsim.put('c', 'x', '{new}')",
        "SELECT binsim.create_collection('d')",
        "SELECT binsim.drop_collection('c')",
    ):
        with pytest.raises(psycopg.Error, match="only its coordinator may change it"):
            execute(cluster.shards[0], statement)


def test_a_key_belongs_on_the_same_shard_in_every_release(sql):
    query = "SELECT binsim._shard_of(%s, 256)"
    assert [sql.execute(query, [key]).fetchone()[0] for key in ("abc", "")] == [0x16, 0xC4]  # SHA-256: ba7816, e3b0c4


def test_a_wide_view_sees_the_shards(cluster):
    cluster.sql.execute("SELECT binsim.create_wide_view('c', 'wide')")
    assert cluster.sql.execute("SELECT count(*), min(key) FILTER (WHERE own7) FROM wide").fetchone() == (40, "k7")


def test_the_command_line_and_the_service(cluster):
    expected = [match.key for match in cluster.db.collection("c").search("k1", 3)]
    search = finish(start_binsim("search", "c", "k1", "-k", 3, "-o", "json", BINSIM_DATABASE_URL=cluster.url))
    assert [match["key"] for match in json.loads(search.stdout)] == expected
    with running(cluster.url) as service:
        answer = service.api.post("/collections/c/search", json={"key": "k1", "k": 3}).json()
        assert [match["key"] for match in answer["matches"]] == expected
        cluster.server_of(1).stop()
        refusal = service.api.post("/collections/c/search", json={"key": "k1"})
        assert (refusal.status_code, "Shard 1 (" in refusal.text) == (503, True)


def test_what_was_preloaded_before_the_sharding_gives_no_stale_answer(unspread):
    unspread.db.ingest("c", baskets(range(40)))
    collection = unspread.db.collection("c")
    assert collection.preload().objects == 40
    before = collection.search("k1", 50)
    unspread.spread()
    assert collection.search("k1", 50) == before
    assert collection.preload().objects == 0
    assert collection.search("k1", 50) == before
