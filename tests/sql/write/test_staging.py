"""A long INSERT on the view of objects writes its rows together, and behaves as if it wrote each by itself."""

import threading

import psycopg
import pytest

from tests.servers import scratch_role

INSERT = """INSERT INTO binsim.objects (collection, key, present, metadata)
    SELECT {collection}, {key}, {present}, jsonb_build_object('n', n) FROM generate_series(1, 500) n"""


def insert(conn, collection="'c'", key="n::text", present="ARRAY['a' || n % 7, 'b' || n % 50]"):
    return conn.execute(INSERT.format(collection=collection, key=key, present=present)).rowcount


def stored(sql):
    query = """SELECT v.collection, v.key, v.present, v.metadata FROM binsim.objects v, binsim._object o
        WHERE o.collection_id = (binsim._find(v.collection)).id AND o.key = v.key ORDER BY v.collection, o.ordinal"""
    return [(name, key, set(present), metadata) for name, key, present, metadata in sql.execute(query)]


@pytest.fixture(autouse=True)
def collection(db):
    return db.create_collection("c")


def test_only_the_first_rows_are_written_one_by_one(db, sql):
    db.create_collection("d")
    with sql.transaction():
        sql.execute("SET LOCAL track_functions = 'pl'")
        assert insert(sql, collection="CASE n % 2 WHEN 0 THEN 'c' ELSE 'd' END") == 500
        calls = "SELECT calls FROM pg_stat_xact_user_functions WHERE funcname = '_store'"
        assert sql.execute(calls).fetchone() == (100,)
        assert sql.execute("SELECT count(*) FROM binsim._staged").fetchone() == (0,)
    assert stored(sql) == [
        (name, str(n), {f"a{n % 7}", f"b{n % 50}"}, {"n": n})
        for name, first in (("c", 2), ("d", 1))
        for n in range(first, 501, 2)
    ]


def test_a_row_that_states_something_comes_in_its_turn(sql):
    insert(sql, present="CASE n WHEN 200 THEN '{milk}' WHEN 300 THEN '{milk=no,tea}' ELSE '{jam}' END::text[]")
    assert [(key, present) for _, key, present, _ in stored(sql)] == [
        (str(n), {200: {"milk"}, 300: {"tea"}}.get(n, {"jam"})) for n in range(1, 501)
    ]


def test_a_key_that_comes_again_is_passed_over_or_refused(sql):
    twice = """INSERT INTO binsim.objects (collection, key, present)
        SELECT 'c', n % 300, ARRAY[{}::text] FROM generate_series(101, 600) n"""
    with pytest.raises(psycopg.Error, match='has the key "101" already'):
        sql.execute(twice.format("n"))
    assert stored(sql) == []
    assert sql.execute(twice.format("(n % 3)")).rowcount == 300
    assert sql.execute(twice.format("(n % 3)")).rowcount == 0
    with pytest.raises(psycopg.Error, match="A key must not be empty"):
        insert(sql, key="'k' || nullif(n, 400)")


@pytest.mark.parametrize(("item", "outcome"), [("jam", 500), ("tea", "BS003")])
def test_a_key_that_another_writer_takes_meanwhile_is_not_overwritten(sql, database_url, item, outcome):
    outcomes = []

    def write():
        try:
            outcomes.append(insert(writer, present="'{jam}'"))
        except psycopg.Error as error:
            outcomes.append(error.sqlstate)

    sql.execute("SELECT binsim.put('c', 'first', '{jam,tea}')")
    with psycopg.connect(database_url, autocommit=True) as writer, psycopg.connect(database_url) as rival:
        rival.execute("""SELECT binsim.put('c', '400', %s::text[], metadata => '{"n": 400}')""", [[item]])
        (thread := threading.Thread(target=write)).start()
        waits = "SELECT pg_sleep(0.01), pg_blocking_pids(%s) <> '{}'"
        while thread.is_alive() and not sql.execute(waits, [writer.info.backend_pid]).fetchone()[1]:
            pass
        rival.commit()
        thread.join()
    assert outcomes == [outcome]
    assert sql.execute("SELECT present FROM binsim.objects WHERE key = '400'").fetchone() == ([item],)


def test_a_role_that_may_write_one_collection_can_stage(server_url, sql):
    with scratch_role(server_url) as role, sql.transaction(force_rollback=True):
        sql.execute(f"SELECT binsim.grant_write('{role}', 'c'); SET LOCAL ROLE {role}")
        assert insert(sql) == len(stored(sql)) == 500
