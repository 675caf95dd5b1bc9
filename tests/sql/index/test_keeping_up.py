"""The index keeps itself, with no client, and holds no writer up."""

import numpy as np
import psycopg
import pytest

from tests import oracle

SEGMENTS = """
    SELECT s.first_bucket, s.buckets, s.objects, s.has_unknown, s.floors, s.floor_ends,
        ARRAY(SELECT f::text FROM binsim._stored_frequencies(s.first_bucket, NULL) f ORDER BY attribute),
        ARRAY(SELECT attribute || ':' || bits::text
            FROM binsim._slices(s.first_bucket, ARRAY(SELECT generate_series(0::bigint, 9000))) ORDER BY 1),
        ARRAY(SELECT pair::text FROM binsim._listing l, unnest(attributes, slots) WITH ORDINALITY u (at, slot, nth),
            LATERAL (SELECT at, slot) pair WHERE l.first_bucket = s.first_bucket ORDER BY last_attribute, nth)
    FROM binsim._segment s ORDER BY 1"""
INSERT = """INSERT INTO binsim.objects (collection, key, bits, metadata)
    SELECT 'c', key, bits, jsonb_build_object('n', key::integer)
    FROM unnest(%s::text[], %s::varbit[]) given (key, bits)"""


def rows_of(seed, keys, width=40):
    return {
        str(key): row
        for key, row in zip(keys, np.random.default_rng(seed).random((len(keys), width)) < 0.06, strict=True)
    }


def insert(conn, objects):
    conn.execute(INSERT, [list(objects), [oracle.as_text(row.astype(int)) for row in objects.values()]])


def put_each(conn, objects):
    for key, row in objects.items():
        conn.execute("SELECT binsim.put('c', %s, bits => %s)", [key, oracle.as_text(row.astype(int))])


def assert_exact(collection, objects):
    table = np.array(list(objects.values()))
    for query in rows_of(99, range(5)).values():
        for measure in ("asymmetric", "symmetric"):
            expected = oracle.nearest(objects, query, np.zeros(40, bool), measure, 15)
            oracle.assert_same(list(collection.search(bits=query, k=15, measure=measure).tuples()), expected)
    assert [attribute.present for attribute in collection.attributes()] == table.sum(axis=0).tolist()


def objects_read(sql, arguments):
    read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = '_object'"
    with sql.transaction():
        (before,) = sql.execute(read).fetchone()
        sql.execute(f"SELECT * FROM binsim.nearest('c', {arguments})")
        return sql.execute(read).fetchone()[0] - before


@pytest.fixture
def collection(db):
    return db.create_collection("c", range(40))


@pytest.mark.parametrize(
    ("width", "share"), [(5, 0.5), (300, 0.1), (2500, 0.05), (3000, 0.0005), (2500, 0.005), (5000, 0.003)]
)
def test_sql_writes_the_segments_that_the_client_does(db, sql, width, share):
    random = np.random.default_rng(width)
    table = np.where(random.random((2100, width)) < share / 20, np.nan, random.random((2100, width)) < share)
    db.ingest("c", table)
    by_client = sql.execute(SEGMENTS).fetchall()
    assert bool(by_client[0][-1]) == (share < 0.01)  # Only rare attributes have listed slices.
    sql.execute("SELECT binsim._build_segment(first_bucket, buckets) FROM binsim._segment")
    assert sql.execute(SEGMENTS).fetchall() == by_client


@pytest.mark.parametrize("write", [insert, put_each])
def test_what_sql_writes_gets_indexed(collection, sql, write):
    objects = rows_of(0, range(9000 if write is insert else 5000))
    write(sql, objects)
    info = collection.info()
    assert info.unindexed < 1600
    assert info.segments <= 3
    assert objects_read(sql, "'7', 1") < 2500
    assert_exact(collection, objects)


def test_any_mix_of_writes_stays_exact_and_leaves_few_segments(small_blocks, collection, sql):
    random, objects = np.random.default_rng(1), {}
    for step in range(40):
        fresh = rows_of(step, range(1000 * step, 1000 * step + random.choice([3, 30, 200])))
        again = rows_of(step + 100, random.choice([*objects, *fresh], 20).tolist())
        insert(sql, fresh)
        put_each(sql, again)
        objects |= fresh | again
        for key in random.choice(list(objects), 3, replace=False):
            collection.delete(key)
            del objects[key]
        if step % 8 == 7:
            assert_exact(collection, objects)
    (buckets,) = sql.execute("SELECT sum(buckets) FROM binsim._segment").fetchone()
    assert collection.info().segments <= buckets // 40
    assert sql.execute("SELECT binsim.optimize()").fetchone() == (len(objects),)
    assert sql.execute("SELECT unindexed, edits, ungrouped, departed FROM binsim.collections").fetchone() == (
        0,
        0,
        0,
        0,
    )
    assert_exact(collection, objects)


def test_a_writer_that_is_indexing_holds_no_one_up(small_blocks, collection, sql, database_url):
    objects = rows_of(0, range(8))
    put_each(sql, objects)
    with psycopg.connect(database_url) as indexing, psycopg.connect(database_url) as stale:
        stale.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        stale.execute("SELECT FROM binsim.collections")
        insert(indexing, first := rows_of(1, range(1000, 1500)))
        assert indexing.execute("SELECT unindexed FROM binsim.collections").fetchone() == (0,)
        sql.execute("SET lock_timeout = '100ms'")
        put_each(sql, second := rows_of(2, range(300)))
        sql.execute("""UPDATE binsim.objects SET metadata = '{"seen": 1}'""")
        indexing.commit()
        insert(stale, third := rows_of(3, range(2000, 2500)))
    objects |= first | second | third
    assert collection.info().unindexed > 700
    assert_exact(collection, objects)
    insert(sql, fourth := rows_of(4, range(3000, 3500)))
    assert collection.info().unindexed == 0
    assert_exact(collection, objects | fourth)


def test_serializable_writers_do_not_fail_each_other(small_blocks, collection, database_url):
    with psycopg.connect(database_url) as one, psycopg.connect(database_url) as other:
        one.isolation_level = other.isolation_level = psycopg.IsolationLevel.SERIALIZABLE
        put_each(one, rows_of(0, range(200)))
        put_each(other, rows_of(1, range(200, 400)))
    assert collection.info().objects == 400


def test_edited_metadata_is_shown_and_then_indexed(db, collection, sql):
    insert(sql, rows_of(0, range(30_000)))
    edit = "UPDATE binsim.objects SET metadata = jsonb_build_object('n', -key::int) WHERE key::int BETWEEN %s AND %s"
    sql.execute(edit, [1, 900])
    assert sql.execute("SELECT edits FROM binsim.collections").fetchone() == (900,)
    for last in (1500, 9000):  # The first adds runs, and the second writes them all anew.
        sql.execute(edit, [901, last])
        assert collection.info().edits == 0
        assert {match.key for match in collection.search("0", where=["n<0", "n>=-3"])} == {"1", "2", "3"}
        assert objects_read(sql, f"'0', filter => '$.n == -{last}'") < 2000


def test_a_new_column_keeps_the_objects_indexed(db, tmp_path):
    db.ingest("c", np.eye(3), attributes=list("abc"), keys=list("xyz"))
    db.ingest("c", np.ones((1, 1)), attributes=["d"], keys=["w"])
    collection = db.collection("c")
    assert [(a.present, a.unknown) for a in collection.attributes()] == [(1, 1), (1, 1), (1, 1), (1, 3)]
    assert [match.key for match in collection.search(present=["a", "d"], max_distance=0)] == ["x", "w"]


def test_the_command_optimizes_every_collection(db, cli):
    for name in "ab":
        db.create_collection(name).put("k", ["x"])
    assert cli("optimize").stderr == "Indexed 2 objects.\n"
    assert [each.unindexed for each in db.collections()] == [0, 0]
