"""A coordinator's rights hold for its shards, and no role but the owner learns their passwords."""

import traceback
from contextlib import contextmanager

import psycopg
import pytest

import binsim_db
from tests.client.shards.conftest import baskets, keys
from tests.client.shards.test_writes import found, on_shards
from tests.servers import changed_url, execute, unique_name, wait_until

pytestmark = pytest.mark.deployment

PASSWORD = "open sesame's \\ secret"


@contextmanager
def as_new_role(cluster, *grants):
    role = unique_name()
    cluster.sql.execute(f"CREATE ROLE {role} LOGIN")
    for grant in grants:
        cluster.sql.execute(grant.format(role))
    with psycopg.connect(changed_url(cluster.url, user=role), autocommit=True) as connection:
        yield connection


def test_a_role_reaches_only_the_collections_that_it_was_given(cluster):
    cluster.db.ingest("hidden", {"secret": ["common"]})
    ((hidden,),) = cluster.sql.execute("SELECT id FROM binsim._collection WHERE name = 'hidden'")
    with as_new_role(cluster, "SELECT binsim.grant_read('{}', 'c')") as reader:
        (old_pass,) = reader.execute("SELECT signature::text FROM binsim._pass").fetchone()
        assert found(reader) == {key for (key,) in reader.execute("SELECT key FROM binsim.objects")} == keys(range(40))
        assert reader.execute("SELECT * FROM binsim._objects_of(%s, NULL)", [hidden]).fetchall() == []
        forgery = f'{{"collection_id": {hidden}, "min_known": 1}}'
        forged = f"""SELECT (unnest(binsim._search_shards(c, jsonb_populate_record(question, '{forgery}'),
            NULL, NULL, 1, 99, false))).key FROM binsim._collection c,
            binsim._question_of(c, NULL, NULL, '{{common}}', NULL, NULL, NULL::text) question"""
        assert {key for (key,) in reader.execute(forged)} == keys(range(40))
        page = "'page', NULL, true, NULL, NULL, NULL"
        for statement in [
            "SELECT binsim.nearest('hidden', 'secret')",
            f"SELECT binsim._ask({hidden}, 'page', NULL, true)",
            f"SELECT binsim._ask_with_pass(signature, {hidden}, {page}) FROM binsim._pass",
            f"SELECT binsim._ask_with_pass('{old_pass}', id, {page}) FROM binsim._pass",
            "SELECT binsim._ask(id, 'drop', NULL, true) FROM binsim._collection",
            "SELECT binsim._optimize_shards(id, true) FROM binsim._collection",
            "SELECT binsim._proxy(false, 'greet', NULL, NULL, NULL, NULL, '{0}', '{NULL}')",
            "SELECT binsim.put('c', 'k1', '{common}')",
            "SELECT binsim.optimize('c')",
        ]:
            with pytest.raises(psycopg.Error, match=r"no collection|not valid|permission denied|needs the lock"):
                reader.execute(statement)
    with as_new_role(cluster) as stranger, pytest.raises(psycopg.errors.InsufficientPrivilege):
        found(stranger)


def test_a_writer_who_is_not_the_owner_can_do_all_that_it_could_in_one_database(cluster):
    with as_new_role(cluster, "SELECT binsim.grant_write('{}', 'c')") as writer, binsim_db.connect(writer) as db:
        assert db.ingest("c", baskets(range(35, 60))).added == 20
        db.collection("c").alter(weights={"common": 3})
        db.collection("c").delete("k0")
        assert db.collection("c").compare("k1", "k59", "jaccard")[0].similarity == 3 / 5
        wait_until(lambda: db.optimize() >= 0 and on_shards(cluster) == keys(range(1, 60)))


def test_an_owner_who_is_no_superuser_can_ingest_and_upgrade(unspread):
    shards = [unspread.spare(1), unspread.spare(2)]
    unspread.sql.execute("DROP SCHEMA binsim CASCADE")
    with as_new_role(unspread, "CREATE SCHEMA binsim AUTHORIZATION {}") as owner, binsim_db.connect(owner) as db:
        db.ingest("c", baskets(range(10)))
        with pytest.raises(binsim_db.ServerError, match="Only a superuser"):
            db.shard(*shards)
        unspread.db.shard(*shards)
        db.upgrade()
        db.ingest("c", baskets(range(10, 20)))
        assert found(owner) == unspread.stored(shards[0]) | unspread.stored(shards[1]) == keys(range(20))


def test_no_catalog_or_message_shows_a_password(unspread):
    unspread.db.ingest("c", baskets(range(10)))
    shard, role = unspread.spare(1), unique_name()
    execute(shard, psycopg.sql.SQL(f"CREATE ROLE {role} LOGIN SUPERUSER PASSWORD {{}}").format(PASSWORD))
    server = unspread.server_of(0)
    rules = server.data / "pg_hba.conf"
    rules.write_text(f"local all {role} scram-sha-256\n{rules.read_text()}")
    execute(shard, "SELECT pg_reload_conf()")
    shown = [repr(unspread.db.shard(changed_url(shard, user=role, password=PASSWORD)))]
    unspread.sql.execute("ANALYZE")
    with as_new_role(unspread, "SELECT binsim.grant_write('{}')") as writer:
        assert found(writer) == keys(range(10))
        relations = """SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'v')
            AND has_table_privilege(oid, 'SELECT') AND relnamespace <> 'information_schema'::regnamespace"""
        for (relation,) in writer.execute(relations).fetchall():
            shown += writer.execute(f"SELECT r::text FROM {relation} r").fetchall()
        unspread.sql.execute(f"GRANT pg_read_all_data TO {writer.info.user}")
        assert writer.execute("SELECT * FROM plproxy.binsim_address").fetchall() == []
        assert writer.execute("SELECT plproxy.get_cluster_partitions('binsim')").fetchall() == []
    execute(shard, f"ALTER ROLE {role} PASSWORD 'another'")
    with binsim_db.connect(unspread.url) as db:
        for work in (lambda: db.collection("c").search("k1"), lambda: db.ingest("c", baskets([99]))):
            with pytest.raises(binsim_db.ServerError, match="password authentication failed") as raised:
                work()
            shown.append(traceback.format_exception(raised.value))
    assert "sesame" not in repr(shown)
