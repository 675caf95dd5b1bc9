"""A preloaded copy changes no answer, whatever happens to the collection."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psycopg
import pytest

import binsim_db
from binsim_db import InputError, NotFoundError
from binsim_db.client import preloading
from tests import oracle

WIDTH = 96
NAMES = [str(number) for number in range(WIDTH)]


@pytest.fixture(autouse=True)
def refreshing_at_once(monkeypatch):
    monkeypatch.setattr(preloading, "SECONDS_BETWEEN_REFRESHES", 0)


@pytest.fixture
def table(db):
    table = np.random.default_rng(0).random((3000, WIDTH)) < 0.15
    db.ingest("c", table, attributes=NAMES)
    return table


def by_sql(sql, key, k=10):
    return [tuple(row) for row in sql.execute("SELECT * FROM binsim.nearest('c', %s, %s)", [key, k])]


def slices_read_by(connection, search):
    statement = "SELECT idx_scan + seq_scan FROM pg_stat_xact_user_tables WHERE relname = '_slice'"
    with connection.transaction():
        (before,) = connection.execute(statement).fetchone()
        search()
        return connection.execute(statement).fetchone()[0] - before


def test_the_copy_spares_the_database_its_index(table, sql):
    collection = binsim_db.connect(sql).collection("c")
    assert slices_read_by(sql, lambda: collection.search("7")) > 0
    assert collection.preload().objects == 3000
    objects = {str(number): row.astype(int) for number, row in enumerate(table, 1)}
    for options in ({"k": 3}, {"k": 5, "with_ties": True}, {"min_similarity": 0.3}, {"k": 200}):
        for measure in ("asymmetric", "hamming", "hamming"):
            for query in ({"bits": table[5]}, {"present": np.flatnonzero(table[5]).astype(str)}):

                def search():
                    found = collection.search(measure=measure, **query, **options)  # noqa: B023
                    expected = oracle.nearest(objects, objects["6"], np.zeros(WIDTH, bool), measure, **options)  # noqa: B023
                    oracle.assert_same(list(found.tuples()), expected)

                assert slices_read_by(sql, search) == 0
    collection.unload()
    assert slices_read_by(sql, lambda: collection.search("7")) > 0


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM binsim.objects WHERE key IN (SELECT key FROM binsim.nearest('c', '1', 8))",
        "UPDATE binsim.objects SET bits = ~bits WHERE key = '1'",
        "UPDATE binsim.objects SET bits = (SELECT bits FROM binsim.objects WHERE key = '1') WHERE key::int > 2995",
        "SELECT binsim.drop_attribute('c', '3')",
        "SELECT binsim._alter('c', '{0,1,2,3,4,5,6,7,8,9}', NULL, 'mixed')",
        """SELECT binsim.set_weights('c', '"rarity"')""",
        "SELECT binsim.optimize('c', true)",
        "SELECT binsim.drop_collection('c'), binsim.create_collection('c'), "
        "binsim.put('c', '1', '{a}'), binsim.put('c', '2', '{a}')",
    ],
)
def test_a_change_shows_in_the_very_next_search(db, sql, table, change):
    collection = db.collection("c")
    collection.preload()
    for _ in range(2):  # The second search guesses its question from the copy.
        collection.search("1")
    sql.execute(change)
    for _ in range(3):
        assert list(collection.search("1").tuples()) == by_sql(sql, "1")


def test_a_new_key_wins_its_tie(db, sql):
    db.ingest("c", np.ones((2500, 8), bool))
    collection = db.collection("c")
    collection.preload()
    sql.execute("UPDATE binsim.objects SET key = '0' WHERE key = '999'")
    assert [match.key for match in collection.search("1", 2)] == ["0", "10"]


def test_it_follows_new_segments_in_the_background(db, table):
    collection = db.collection("c")
    collection.preload()
    db.ingest("c", table[:2500], append=True)
    deadline = time.monotonic() + 60
    while db._session.preloaded["c"].size().objects < 5500 and time.monotonic() < deadline:
        assert collection.search("1")[0].key == "3001"
    assert db._session.preloaded["c"].size().objects == 5500


def test_an_older_snapshot_still_finds_what_the_copy_saw_deleted(database_url, table, sql):
    import sqlalchemy

    expected = by_sql(sql, "1")
    with psycopg.connect(database_url) as old:
        old.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        old.execute("SELECT FROM binsim.collections")
        sql.execute("DELETE FROM binsim.objects WHERE key = %s", [expected[0][1]])
        engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(database_url))
        with binsim_db.connect(engine) as now, binsim_db.connect(old) as then:
            now.collection("c").preload()
            then._session.preloaded["c"] = copy = now._session.preloaded["c"]
            copy._session = then._session
            assert list(then.collection("c").search("1").tuples()) == expected
        engine.dispose()


def test_what_a_rollback_brings_back_is_found(table, sql):
    expected, collection = by_sql(sql, "1"), binsim_db.connect(sql).collection("c")
    with sql.transaction(force_rollback=True):
        collection.delete(expected[0][1])
        assert collection.preload().objects == 0
        collection.search("1")
    for _ in range(3):
        assert list(collection.search("1").tuples()) == expected


def test_it_keeps_to_its_budget(db, sql, table):
    db.ingest("c", np.tile(table, (4, 1)), append=True)
    collection = db.collection("c")
    whole = collection.preload()
    assert (whole.objects, collection.info().segments) == (15_000, 2)
    for max_bytes, objects in ((0, 0), (whole.bytes // 3, 3000), (whole.bytes * 0.95, 12_000)):
        held = collection.preload(max_bytes)
        assert held.bytes <= max_bytes
        assert held.objects == objects
        assert list(collection.search("1").tuples()) == by_sql(sql, "1")
    with pytest.raises(InputError, match="max_bytes"):
        collection.preload("2GB")


def test_threads_search_beside_a_writer(db, sql, table):
    collection, stop = db.collection("c"), threading.Event()
    collection.preload()
    expected = {key: by_sql(sql, key, 3) for key in map(str, range(1, 41))}

    def write():
        for number in range(10**6):  # An empty object is near none.
            if stop.is_set():
                return
            db.ingest("c", np.zeros((400, WIDTH), bool), keys=[f"x{number}-{n}" for n in range(400)])

    with ThreadPoolExecutor(5) as pool:
        writer = pool.submit(write)
        found = list(pool.map(lambda key: list(collection.search(key, 3).tuples()), [*expected] * 5))
        stop.set()
        writer.result()
    assert found == [*expected.values()] * 5


def test_errors_and_awkward_keys_are_as_without_it(db):
    keys = ['a"b', "c\\d", "NULL", "{e,f}", " g ", "é"]
    db.ingest("c", np.tile(np.eye(3, dtype=bool), (2, 1)), keys=keys)
    collection = db.collection("c")
    expected = [collection.search(key) for key in keys]
    assert collection.preload().objects == 6
    assert [collection.search(key) for key in keys] == expected
    for query, error in (
        ({"key": "z"}, NotFoundError),
        ({"bits": "01"}, InputError),
        ({"key": "é", "k": 0}, InputError),
    ):
        with pytest.raises(error):
            collection.search(**query)
