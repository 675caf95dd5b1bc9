"""Everything at once: each search must equal brute force over its own snapshot."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import psycopg
import pytest

import binsim_db
from binsim_db.index import building, layout, maintenance
from tests import oracle
from tests.servers import backends_waiting_for_a_lock, wait_until

WIDTH, KEYS, QUERIES_A_SNAPSHOT = 24, 500, 10
NAMES = [f"a{i}" for i in range(WIDTH)]
STATE = """
    SELECT (SELECT json_agg(json_build_array(key, bits, unknown)) FROM binsim.objects WHERE collection = 'c'),
        (SELECT array_agg(kind = 'symmetric' ORDER BY position) FROM binsim.attributes WHERE collection = 'c'),
        (SELECT count(*) FROM binsim._find('c') c,
            binsim._buckets_passing(c.id, binsim._narrowing_of(c, '$.n >= 0', '{}', '{}'), 1000000) passing,
            binsim._object o WHERE o.metadata ? 'n' AND o.bucket <> ALL (passing || binsim._pending_buckets(c.id)))"""
SEARCHES = """
    SELECT json_agg((SELECT coalesce(json_agg(m ORDER BY rank), '[]') FROM binsim.nearest(
        'c', bits => q.bits, k => q.k, measure => q.measure) m) ORDER BY q.place)
    FROM unnest(%s::text[], %s::integer[], %s::text[]) WITH ORDINALITY q (bits, k, measure, place)"""


def random_rows(random, count):
    return random.choice(3, (count, WIDTH), p=[0.74, 0.25, 0.01])


def frame(random, keys):
    rows = random_rows(random, len(keys))
    return pd.DataFrame(np.where(rows == 2, None, rows), columns=NAMES).assign(id=keys)


def some_keys(random, count):
    return [f"k{number}" for number in sorted(random.choice(KEYS, count, replace=False))]


def check_a_snapshot(conn, random, isolation):
    queries = random_rows(random, QUERIES_A_SNAPSHOT)
    ks = random.choice([1, 10, 40], QUERIES_A_SNAPSHOT).tolist()
    measures = random.choice(list(oracle.SIMILARITIES), QUERIES_A_SNAPSHOT).tolist()
    params = [list(map(oracle.as_text, queries)), ks, measures]
    with conn.transaction():
        conn.execute(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
        conn.execute("SET LOCAL lock_timeout = '200ms'")  # a search never waits for a writer
        if isolation == "READ COMMITTED":
            stored, kinds, lost_to_a_filter, answers = conn.execute(f"{STATE}, ({SEARCHES})", params).fetchone()
        else:
            stored, kinds, lost_to_a_filter = conn.execute(STATE).fetchone()
            (answers,) = conn.execute(SEARCHES, params).fetchone()
    assert lost_to_a_filter == 0
    objects = {key: oracle.as_row(bits) for key, bits, _ in stored}
    for key, _, unknown in stored:
        objects[key][[NAMES.index(name) for name in unknown]] = oracle.UNKNOWN
    for query, k, measure, rows in zip(queries, ks, measures, answers, strict=True):
        expected = oracle.nearest(objects, query, np.array(kinds), measure, k)
        oracle.assert_same([tuple(row.values()) for row in rows], expected)


@pytest.mark.parametrize("searches", [600, pytest.param(200_000, marks=pytest.mark.soak)])
def test_every_search_is_exact_for_its_snapshot(db, database_url, small_blocks, monkeypatch, searches):
    monkeypatch.setattr(building, "MOST_BUCKETS", 40)
    monkeypatch.setattr(maintenance, "DIRECT_ROWS", 10)
    monkeypatch.setattr(building, "lay_out", lambda *arguments: layout.lay_out(*arguments, layout.Plan(4, 0.5)))
    db.ingest("c", frame(np.random.default_rng(0), [f"k{number}" for number in range(KEYS)]))
    collection, done = db.collection("c"), threading.Event()

    def put(conn, random, linger=0.0):
        with conn.transaction():
            for key, row in zip(some_keys(random, 3), random_rows(random, 3), strict=True):
                conn.execute("SELECT binsim.put('c', %s, bits => %s)", [key, oracle.as_text(row)])
            done.wait(linger)

    def touch(conn, random):
        with conn.transaction(force_rollback=random.random() < 0.5):
            metadata = f'{{"n": {random.integers(1000)}}}'
            conn.execute("UPDATE binsim.objects SET metadata = %s WHERE key = %s", [metadata, *some_keys(random, 1)])
            done.wait(0.05)

    def rewrite_many(conn, random):
        """Enough for the writer to regroup its own objects. Some roll back, and some have an old snapshot."""
        with conn.transaction(force_rollback=random.random() < 0.2):
            conn.execute(f"SET TRANSACTION ISOLATION LEVEL {random.choice(['READ COMMITTED', 'REPEATABLE READ'])}")
            conn.execute("SELECT FROM binsim.attributes LIMIT 1")
            done.wait(0.1)
            conn.execute(
                "UPDATE binsim.objects SET bits = bits # (bits >> 3) WHERE key = ANY (%s)", [some_keys(random, 60)]
            )
            done.wait(0.1)

    def be_killed(conn, random):
        with suppress(psycopg.OperationalError), psycopg.connect(database_url) as victim:
            kill = threading.Timer(
                random.random() / 10, conn.execute, [f"SELECT pg_terminate_backend({victim.info.backend_pid})"]
            )
            kill.start()
            try:
                for _ in range(10):
                    put(victim, random)
            finally:
                kill.join()
        done.wait(0.2)

    def optimize(conn, random):
        done.wait(random.random())
        if random.random() < 0.5:
            collection.optimize(full=random.random() < 0.3)
        else:
            conn.execute("SELECT binsim.optimize('c', %s)", [random.random() < 0.3])

    def alter(conn, random):
        done.wait(0.3)
        collection.alter(**{str(random.choice(["symmetric", "asymmetric"])): NAMES[random.integers(6)]})

    writers = [
        put,
        lambda conn, random: put(conn, random, linger=0.4),  # commits long after later transactions
        touch,
        lambda conn, random: conn.execute("DELETE FROM binsim.objects WHERE key = ANY (%s)", [some_keys(random, 2)]),
        lambda conn, random: db.ingest("c", frame(random, some_keys(random, 40)), on_conflict="replace"),
        rewrite_many,
        be_killed,
        optimize,
        alter,
    ]

    def write(seed):
        random, succeeded = np.random.default_rng(seed), 0
        with psycopg.connect(database_url, autocommit=True) as conn:
            while not (done.wait(0.02) and succeeded):
                try:
                    writers[seed](conn, random)
                    succeeded += 1
                except (psycopg.Error, binsim_db.BinsimError) as error:
                    # Writers that take the same keys in different orders may clash, as on any table.
                    state = getattr(error.__cause__ or error, "sqlstate", None)
                    if state not in ("40P01", "40001") and "meanwhile" not in str(error):
                        raise
        return succeeded

    def search(isolation):
        random = np.random.default_rng(len(isolation))
        with psycopg.connect(database_url, autocommit=True) as conn:
            for _ in range(searches // 2 // QUERIES_A_SNAPSHOT):
                check_a_snapshot(conn, random, isolation)

    with ThreadPoolExecutor(len(writers) + 2) as pool:
        writes = pool.map(write, range(len(writers)))
        try:
            list(pool.map(search, ["READ COMMITTED", "REPEATABLE READ"]))
        finally:
            done.set()
        print(f"{searches} searches checked beside {list(writes)} writes of each kind")


def test_a_write_that_commits_after_optimize_is_found(make, database_url):
    collection = make(a="1100", b="0011", c="0001")
    with psycopg.connect(database_url) as slow:
        slow.execute("SELECT binsim.put('c', 'late', bits => '1110'), binsim.put('c', 'b', bits => '1101')")
        slow.execute("UPDATE binsim.objects SET metadata = '{\"n\": 1}' WHERE key = 'c'")
        collection.put("prompt", bits="1000")
        collection.optimize(full=True)
    assert [match.key for match in collection.search("a")] == ["b", "late", "prompt", "c"]


@pytest.mark.parametrize("stored_before", [False, True])
def test_an_ingest_merges_with_a_write_that_commits_while_it_runs(db, database_url, stored_before):
    shop = db.create_collection("shop", ["a", "b", "c"])
    shop.put("k" if stored_before else "other", "a")
    with psycopg.connect(database_url) as first, ThreadPoolExecutor() as pool:
        first.execute("SELECT binsim.put('shop', 'k', '{a,b}')")
        rows = pd.DataFrame({"id": ["k", "new"], "c": [1, 1]})
        ingest = pool.submit(db.ingest, "shop", rows, on_conflict="merge")
        wait_until(lambda: backends_waiting_for_a_lock(database_url))
        first.commit()
        assert (ingest.result().added, ingest.result().merged) == (1, 1)
    assert shop.show("k").bits == "111"


@pytest.mark.parametrize(
    "statement",
    ["UPDATE binsim.objects SET present = present || '{c}'", "DELETE FROM binsim.objects WHERE bits = '100'"],
)
def test_a_statement_never_undoes_a_concurrent_change(db, database_url, sql, statement):
    db.create_collection("shop", ["a", "b", "c"]).put("k", "a")
    with psycopg.connect(database_url) as first, ThreadPoolExecutor() as pool:
        first.execute("UPDATE binsim.objects SET present = present || '{b}'")
        second = pool.submit(sql.execute, statement)
        wait_until(lambda: backends_waiting_for_a_lock(database_url))
        first.commit()
        with pytest.raises(psycopg.errors.SerializationFailure):
            second.result()
    assert db.collection("shop").show("k").present == ["a", "b"]


def test_two_merges_of_a_new_key_both_count(db, database_url):
    shop = db.create_collection("shop", ["a", "b"])
    with psycopg.connect(database_url) as first, ThreadPoolExecutor() as pool:
        first.execute("SELECT binsim.put('shop', 'k', '{a}', on_conflict => 'merge')")
        second = pool.submit(shop.put, "k", "b", on_conflict="merge")
        wait_until(lambda: backends_waiting_for_a_lock(database_url))
        first.commit()
        assert second.result() == "merged"
    assert shop.show("k").present == ["a", "b"]


def test_a_writer_can_add_an_item_while_replace_all_waits_for_it(db, database_url):
    db.ingest("shop", {"a": ["milk"]})
    with psycopg.connect(database_url) as writer, ThreadPoolExecutor() as pool:
        writer.execute("SELECT binsim.put('shop', 'b', '{milk}')")
        ingest = pool.submit(db.ingest, "shop", {"c": ["tea"]}, replace_all=True)
        wait_until(lambda: backends_waiting_for_a_lock(database_url))
        writer.execute("SELECT binsim.put('shop', 'd', '{jam}')")
        writer.commit()
        assert ingest.result().added == db.collection("shop").info().objects == 1


def test_an_ingest_can_add_a_column_while_optimize_waits_for_it(make, database_url):
    collection = make(a="10")
    with psycopg.connect(database_url) as conn, ThreadPoolExecutor() as pool:
        joined = binsim_db.connect(conn)
        joined.ingest("c", pd.DataFrame({"id": ["b"], "a0": [1], "a1": [0]}))
        optimize = pool.submit(collection.optimize)
        wait_until(lambda: backends_waiting_for_a_lock(database_url))
        joined.ingest("c", pd.DataFrame({"id": ["c"], "later": [1]}))
        conn.commit()
        assert optimize.result() == 0
    assert collection.show("a").bits == "10?"


def test_a_stale_snapshot_cannot_write_past_a_new_column(db, make, database_url):
    make(a="10")
    with psycopg.connect(database_url) as stale:
        stale.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        stale.execute("SELECT * FROM binsim.collections")
        db.ingest("c", pd.DataFrame({"id": ["b"], "a0": [1], "later": [0]}))
        with pytest.raises(psycopg.errors.SerializationFailure):
            stale.execute("SELECT binsim.put('c', 'x', bits => '11')")
