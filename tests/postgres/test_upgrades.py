"""Installing and upgrading the schema."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from alembic.script import ScriptDirectory

from binsim_db.core.errors import SchemaError, ServerError
from binsim_db.postgres import revision, schema
from binsim_db.postgres.session import Session
from tests.postgres.definitions import definitions
from tests.servers import (
    backends_waiting_for_a_lock,
    execute,
    finish,
    scratch_database,
    start_binsim,
    wait_until,
)


def start_alembic(url, *arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "alembic", "-x", f"database={url}", *arguments],
        cwd=schema.migrations_folder().parent,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_the_client_knows_the_newest_revision():
    assert ScriptDirectory(schema.migrations_folder()).get_heads() == [revision.HEAD]


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TYPE binsim.counts ADD ATTRIBUTE extra integer",
        "ALTER TABLE binsim._alembic_version ALTER version_num TYPE text",
        "ALTER TABLE binsim._alembic_version ALTER version_num SET DEFAULT 'x'",
        "ALTER TABLE binsim._alembic_version ADD CHECK (version_num <> '')",
        "CREATE INDEX ON binsim._alembic_version (version_num)",
        "ALTER VIEW binsim.objects RESET (security_invoker)",
        "GRANT SELECT ON binsim.objects TO PUBLIC",
        "CREATE FUNCTION binsim._left_over() RETURNS integer RETURN 1",
        "CREATE TRIGGER extra BEFORE UPDATE ON binsim._alembic_version"
        " EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    ],
)
def test_comparing_schemas_notices(database_url, change):
    before = definitions(database_url)
    execute(database_url, change)
    assert definitions(database_url) != before


def test_plain_alembic_is_complete(empty_database_url, database_url):
    assert finish(start_alembic(empty_database_url, "current")).returncode == 0
    assert execute(empty_database_url, "SELECT to_regnamespace('binsim')") == [(None,)]
    assert finish(start_alembic(empty_database_url, "upgrade", "head")).returncode == 0
    assert definitions(empty_database_url) == definitions(database_url)


def test_upgrades_by_both_commands_at_once(empty_database_url, database_url):
    with psycopg.connect(empty_database_url) as gate:
        gate.execute("SELECT pg_advisory_xact_lock(%s)", [schema.UPGRADE_LOCK])
        racers = [
            start_alembic(empty_database_url, "upgrade", "head"),
            *(start_binsim("db", "upgrade", BINSIM_DATABASE_URL=empty_database_url) for _ in range(2)),
        ]
        wait_until(lambda: len(backends_waiting_for_a_lock(empty_database_url)) == len(racers))
    for result in map(finish, racers):
        assert result.returncode == 0, result.stderr
    assert definitions(empty_database_url) == definitions(database_url)


def test_threads_install_at_once(empty_database_url):
    with closing(Session(empty_database_url)) as session, ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: session.ensure_schema(), range(4)))
        assert session.query("SELECT count(*) FROM binsim.collections") == [(0,)]


def test_an_upgrade_restores_our_code_and_keeps_users_views(cli, sql, database_url):
    fresh = definitions(database_url)
    sql.execute("SELECT binsim.create_collection('tags')")
    sql.execute("SELECT binsim.put('tags', 'a', '{x,y}'), binsim.put('tags', 'b', '{x}')")
    sql.execute(
        "CREATE VIEW mine AS SELECT o.key, n.key AS match, n.similarity"
        " FROM binsim.objects o, binsim.nearest(o.collection, o.key) n"
    )
    sql.execute("DROP VIEW binsim.neighbors")
    assert cli("db", "upgrade").exit_code == 0
    assert definitions(database_url) == fresh
    assert sorted(sql.execute("SELECT * FROM mine")) == [("a", "b", 0.5), ("b", "a", 0.5)]


def test_an_install_rolls_back_with_the_callers_transaction(empty_database_url):
    with psycopg.connect(empty_database_url) as theirs:
        session = Session(theirs)
        session.ensure_schema()
        assert session.query("SELECT count(*) FROM binsim.collections") == [(0,)]
        theirs.rollback()
        assert session.status().state == "not installed"
        with pytest.raises(SchemaError, match="binsim db upgrade"):
            session.query("SELECT * FROM binsim.collections")


@pytest.mark.parametrize(
    ("found", "state", "way_out"),
    [("0000", "older", "binsim db upgrade"), ("9999", "newer", "newer binsim_db")],
)
def test_another_revision_says_what_to_do(database_url, sql, found, state, way_out):
    sql.execute("UPDATE binsim._alembic_version SET version_num = %s", [found])
    with closing(Session(database_url)) as session:
        assert session.status().state == state
        with pytest.raises(SchemaError, match=f"{state}.*{way_out}"):
            session.query("SELECT 1")
        with pytest.raises(SchemaError, match=f"{state}.*{way_out}"):
            session.ensure_schema()


def test_an_old_client_does_not_upgrade_a_newer_schema(cli, sql):
    sql.execute("UPDATE binsim._alembic_version SET version_num = '9999'")
    result = cli("db", "upgrade")
    assert result.exit_code == 1
    assert "newer" in result.stderr


def test_a_sql_ascii_database_holds_any_script(server_url):
    with (
        scratch_database(server_url, options="ENCODING 'SQL_ASCII' LOCALE 'C'") as url,
        closing(Session(url)) as session,
    ):
        session.ensure_schema()
        session.query("SELECT binsim.create_collection('tags')")
        session.query("SELECT binsim.put('tags', 'Zoë', '{Fièvre,咳}')")
        found = session.query("SELECT key, similarity FROM binsim.nearest('tags', present => '{Fièvre,咳}')")
        assert found == [("Zoë", 1.0)]


def test_other_encodings_are_refused(server_url):
    with (
        scratch_database(server_url, options="ENCODING 'LATIN1' LOCALE 'C'") as url,
        closing(Session(url)) as session,
        pytest.raises(ServerError, match=r"LATIN1.*UTF8"),
    ):
        session.ensure_schema()
