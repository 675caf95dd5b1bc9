"""The same answers wherever the schema is deployed."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

import binsim_db
from binsim_db.core.errors import ServerError
from binsim_db.postgres.local import account, programs
from tests.examples import blocks_of
from tests.postgres.definitions import definitions
from tests.postgres.workload import answers, contents, searches_through_the_index
from tests.servers import (
    changed_url,
    execute,
    local_server,
    open_folder,
    pgbouncer,
    scratch_database,
    scratch_role,
    wait_until,
)


@pytest.fixture(scope="module")
def servers():
    with (
        open_folder() as folder,
        local_server(folder / "15", major=15, durable=False) as oldest,
        local_server(folder / "18", major=18, durable=False) as newest,
    ):
        yield {15: oldest, 18: newest}


def run_whole_job(url, fingerprints):
    with binsim_db.connect(url) as db:
        db.ingest("molecules", fingerprints)
        execute(url, "SELECT binsim.put('molecules', 'extra', '{1,2,3}')")
        db.collection("molecules").optimize()
        execute(url, "DELETE FROM binsim.objects WHERE key = 'extra'")
        db.upgrade()
        return answers(db)


def test_an_owner_of_only_the_database(server_url, fingerprints, expected_answers):
    with scratch_role(server_url) as role, scratch_database(server_url, options=f"OWNER {role}") as url:
        assert run_whole_job(changed_url(url, user=role, password=role), fingerprints) == expected_answers
        assert execute(url, "SELECT extname FROM pg_extension") == [("plpgsql",)]


def test_an_owner_of_only_the_schema(server_url, fingerprints, expected_answers):
    with scratch_role(server_url) as role, scratch_database(server_url) as url:
        execute(url, f"CREATE SCHEMA binsim AUTHORIZATION {role}")
        assert run_whole_job(changed_url(url, user=role, password=role), fingerprints) == expected_answers


def test_a_read_only_transaction(db, database_url, fingerprints, expected_answers):
    db.ingest("molecules", fingerprints)
    with psycopg.connect(database_url) as connection:
        connection.read_only = True
        reader = binsim_db.connect(connection)
        assert answers(reader) == expected_answers
        assert searches_through_the_index(connection)
        with pytest.raises(ServerError, match="read-only"):
            reader.ingest("more", fingerprints)


@pytest.mark.deployment
@pytest.mark.parametrize("major", [15, 18])
def test_the_oldest_and_newest_postgresql(servers, major, fingerprints, expected_answers):
    with scratch_database(servers[major].url) as url:
        assert execute(url, "SHOW server_version")[0][0].startswith(f"{major}.")
        assert run_whole_job(url, fingerprints) == expected_answers


@pytest.mark.deployment
def test_pgbouncer_in_transaction_mode(servers, fingerprints, expected_answers):
    with scratch_database(servers[18].url) as direct, pgbouncer(direct) as url:
        assert run_whole_job(url, fingerprints) == expected_answers
        with binsim_db.connect(url) as db, ThreadPoolExecutor(4) as threads:
            assert list(threads.map(answers, [db] * 12)) == [expected_answers] * 12


@pytest.mark.deployment
def test_a_streaming_standby(servers, fingerprints, expected_answers):
    primary = servers[18]
    with scratch_database(primary.url) as url, open_folder() as home:
        account.make_private_folder(home / "server")
        backup = ["--dbname", primary.url, "--pgdata", home / "server" / "data", "--write-recovery-conf"]
        copied = account.run([programs.find(18) / "pg_basebackup", *backup, "--checkpoint=fast", "--no-sync"])
        assert copied.returncode == 0, copied.stdout
        with local_server(home) as standby:
            run_whole_job(url, fingerprints)
            [(written,)] = execute(url, "SELECT pg_current_wal_lsn()")
            wait_until(lambda: execute(standby.url, "SELECT pg_last_wal_replay_lsn() >= %s", [written])[0][0])
            standby_url = changed_url(url, host=str(standby.socket.parent))
            with binsim_db.connect(standby_url) as db, psycopg.connect(standby_url) as connection:
                assert answers(db) == expected_answers
                assert searches_through_the_index(connection)
                with pytest.raises(ServerError, match="read-only"):
                    db.ingest("more", fingerprints)


@pytest.mark.deployment
@pytest.mark.parametrize(("source", "destination"), [(15, 18), (18, 15)])
def test_the_documented_dump_and_restore(servers, fingerprints, expected_answers, tmp_path, source, destination):
    page = (Path(__file__).parents[2] / "docs/running.md").read_text()
    _, commands = blocks_of(page.partition("## Backup")[2], "sh")[0]
    path = [str(programs.find(source)), str(Path(sys.executable).parent), os.environ["PATH"]]
    with (
        scratch_role(servers[source].url) as reader,
        scratch_role(servers[destination].url) as owner,
        scratch_database(servers[source].url) as old,
        scratch_database(servers[destination].url, options=f"OWNER {owner}") as created,
    ):
        new = changed_url(created, user=owner)
        run_whole_job(old, fingerprints)
        execute(old, "SELECT binsim.grant_read(%s)", [reader])
        result = subprocess.run(
            ["sh", "-e", "-c", commands],
            env=os.environ | {"PATH": os.pathsep.join(path), "BINSIM_DATABASE_URL": old, "NEW_URL": new},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        assert "ERROR" not in result.stderr
        assert contents(new) == contents(old)
        with scratch_database(servers[destination].url) as fresh, binsim_db.connect(fresh) as db:
            db.upgrade()
            assert definitions(new) == definitions(fresh)
        with binsim_db.connect(new) as db, psycopg.connect(new) as connection:
            assert answers(db) == expected_answers
            assert searches_through_the_index(connection)
            db.ingest("more", fingerprints)
            assert db.collection("more").search("m0", k=5) == expected_answers[0]


@pytest.mark.deployment
def test_plpgsql_check_finds_no_error(servers):
    with scratch_database(servers[15].url) as url, binsim_db.connect(url) as db:
        db.upgrade()
        execute(url, "CREATE EXTENSION plpgsql_check; CREATE TABLE followed (id integer PRIMARY KEY, tags text[])")
        db.follow("followed", "followed", items="tags")
        findings = execute(
            url,
            """
            SELECT p.proname, f.lineno, f.level, f.message
            FROM pg_proc p
            JOIN pg_language l ON l.oid = p.prolang AND l.lanname = 'plpgsql'
            LEFT JOIN pg_trigger t ON t.tgfoid = p.oid
            LEFT JOIN plpgsql_check_function_tb(p.oid, coalesce(t.tgrelid, 0), fatal_errors => false) f
                ON true
            WHERE p.pronamespace = 'binsim'::regnamespace
                AND (p.prorettype <> 'trigger'::regtype OR t.oid IS NOT NULL)  -- Only a coordinator has some triggers.
            """,
        )
    assert findings, "no function was checked"
    assert [finding for finding in findings if finding[2] == "error"] == []


def test_no_function_that_may_run_in_parallel_calls_one_that_may_not(sql):
    calls = sql.execute(
        """SELECT caller.proname, called.proname FROM pg_proc caller JOIN pg_proc called USING (pronamespace)
        WHERE pronamespace = 'binsim'::regnamespace AND caller.proparallel = 's' AND called.proparallel <> 's'
            AND called.proname <> 'grant_read'  -- A hint names it.
            AND CASE WHEN caller.pronamespace = 'binsim'::regnamespace
                THEN strpos(pg_get_functiondef(caller.oid), 'binsim.' || called.proname || '(') > 0 END"""
    )
    assert calls.fetchall() == []
