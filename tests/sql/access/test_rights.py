"""A role with rights on one collection can neither see nor touch another."""

import numpy as np
import psycopg
import pytest

import binsim_db
from tests.servers import scratch_role
from tests.sql.access.reach import all_text_within_reach

REFUSED = (
    "SELECT binsim.nearest('secret', 'secret1')",
    "SELECT binsim.put('secret', 'x', present => '{a}')",
    "SELECT binsim.drop_collection('secret')",
    "SELECT binsim.optimize('secret')",
    "SELECT binsim.rename_collection('secret', 'taken')",
    "SELECT binsim.rename_attribute('secret', 'secret_item', 'taken')",
    "SELECT binsim.drop_attribute('secret', 'secret_item')",
    "SELECT binsim.delete_where('secret', filter => '$.note == \"secret_note\"')",
    "SELECT binsim.create_collection('another')",
    "SELECT binsim.grant_write(current_user)",
    "INSERT INTO binsim.objects (collection, key, present) VALUES ('secret', 'x', '{a}')",
    "UPDATE binsim._object SET collection_id = collection_id + 1",
    "UPDATE binsim._object SET bucket = binsim._base(collection_id + 1)",
    "INSERT INTO binsim._grant VALUES (current_user, NULL, true)",
    "TRUNCATE binsim._object",
)


@pytest.fixture
def role(server_url, database_url, db, sql):
    db.ingest("mine", {"m1": ["a", "b"], "m2": ["a"]})
    db.create_collection("secret").put("secret1", present=["secret_item"], metadata={"note": "secret_note"})
    with scratch_role(server_url) as name:
        yield name
        sql.execute(f"DROP OWNED BY {name}")


def test_a_writer_of_one_collection_can_do_all_its_work(sql, role, role_url, small_blocks):
    sql.execute("SELECT binsim.grant_write(%s, 'mine')", [role])
    random = np.random.default_rng(0)
    with binsim_db.connect(role_url) as db:
        db.ingest("mine", {f"k{n}": [f"i{i}" for i in random.integers(0, 30, 4)] for n in range(3000)})
        mine = db.collection("mine")
        mine.put("m3", present=["a", "b", "new"])
        mine.optimize(full=True)
        assert [match.key for match in mine.search("m1", k=2)] == ["m3", "m2"]
        assert [collection.name for collection in db.collections()] == ["mine"]
    with psycopg.connect(role_url, autocommit=True) as conn:
        conn.execute("SELECT binsim.optimize(everything => true)")
        assert conn.execute("SELECT objects, unindexed FROM binsim.collections").fetchall() == [(3003, 0)]
        conn.execute("SELECT binsim.drop_collection('mine')")
    assert sql.execute("SELECT name FROM binsim.collections").fetchall() == [("secret",)]


def test_it_can_neither_see_nor_touch_another(db, sql, role, role_url):
    sql.execute("SELECT binsim.grant_write(%s, 'mine')", [role])
    db.upgrade()
    before = sql.execute("SELECT * FROM binsim.objects WHERE collection = 'secret'").fetchall()
    with psycopg.connect(role_url, autocommit=True) as conn:
        seen = all_text_within_reach(conn, sql, "secret", "secret1")
        assert "m1" in seen
        assert not [word for word in ("secret_item", "secret_note") if word in seen]
        for statement in REFUSED:
            with pytest.raises(psycopg.Error) as refusal:
                conn.execute(statement)
            assert refusal.value.sqlstate in ("BS001", "42501"), statement
        conn.execute("DELETE FROM binsim.objects; DELETE FROM binsim._object; DELETE FROM binsim._attribute")
    assert sql.execute("SELECT * FROM binsim.objects WHERE collection = 'secret'").fetchall() == before


@pytest.mark.parametrize("other", ["", "SELECT binsim.grant_write('{}', 'secret')"])
def test_a_reader_cannot_write(sql, role, role_url, other):
    sql.execute(f"SELECT binsim.grant_read('{role}', 'mine'); {other.format(role)}")
    with psycopg.connect(role_url, autocommit=True) as conn:
        assert conn.execute("SELECT key FROM binsim.nearest('mine', 'm1')").fetchall() == [("m2",)]
        for statement in (
            "SELECT binsim.put('mine', 'm1', present => '{a}')",
            "SELECT binsim.put('mine', 'x', present => '{z}')",
            "DELETE FROM binsim.objects WHERE collection = 'mine'",
            "UPDATE binsim.objects SET metadata = '{\"a\": 1}' WHERE collection = 'mine'",
            "SELECT binsim.drop_collection('mine')",
            "SELECT binsim.rename_collection('mine', 'yours')",
            "SELECT binsim.drop_attribute('mine', 'a')",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                conn.execute(statement)


def test_rights_are_taken_back_one_at_a_time(sql, role, role_url):
    def names():
        with psycopg.connect(role_url) as conn:
            return [name for (name,) in conn.execute("SELECT name FROM binsim.collections ORDER BY 1")]

    sql.execute(f"SELECT binsim.grant_read('{role}', 'mine'), binsim.grant_read('{role}', 'secret')")
    assert names() == ["mine", "secret"]
    sql.execute(f"SELECT binsim.revoke_access('{role}', 'secret')")
    assert names() == ["mine"]
    sql.execute(f"SELECT binsim.grant_read('{role}'), binsim.create_collection('later')")
    assert names() == ["later", "mine", "secret"]
    sql.execute(f"SELECT binsim.revoke_access('{role}')")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        names()


def test_a_new_role_of_an_old_name_has_none_of_its_rights(sql, role, role_url):
    sql.execute(f"SELECT binsim.grant_write('{role}'); DROP OWNED BY {role}; DROP ROLE {role}")
    sql.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{role}'; SELECT binsim.grant_read('{role}', 'mine')")
    with psycopg.connect(role_url) as conn:
        assert conn.execute("SELECT name FROM binsim.collections").fetchall() == [("mine",)]
