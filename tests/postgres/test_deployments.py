"""The same answers wherever the schema is deployed."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

import binsim_db
from binsim_db.core.errors import ServerError
from binsim_db.postgres.local import account, programs
from tests.postgres.workload import answers, contents, searches_through_the_index
from tests.servers import (
    changed_url,
    execute,
    local_server,
    open_folder,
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


@contextmanager
def pgbouncer(url):
    """Transaction mode, wiping the session after every transaction so that any reliance on it shows."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "install pgbouncer"
    with open_folder() as parent:
        folder = parent / "pgbouncer"
        account.make_private_folder(folder)
        configuration = f"""
            [databases]
            * = host={conninfo_to_dict(url)["host"]} port=5432 user=postgres
            [pgbouncer]
            unix_socket_dir = {folder}
            listen_port = 6432
            auth_type = any
            pool_mode = transaction
            default_pool_size = 2
            server_round_robin = 1
            server_reset_query = DISCARD ALL
            server_reset_query_always = 1
        """
        (folder / "ini").write_text("\n".join(map(str.strip, configuration.splitlines())))
        as_account = ["--user", account.account().pw_name] if os.geteuid() == 0 else []
        pooled = changed_url(url, host=str(folder), port=6432)
        with subprocess.Popen([program, "--quiet", *as_account, folder / "ini"]) as process:
            try:
                wait_until(lambda: pq.PGconn.ping(pooled.encode()) == pq.Ping.OK)
                yield pooled
            finally:
                process.kill()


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
def test_dump_from_15_and_restore_into_18(servers, fingerprints, expected_answers, tmp_path):
    pg_dump, pg_restore = programs.find(15) / "pg_dump", programs.find(18) / "pg_restore"
    dump = tmp_path / "dump"
    with scratch_database(servers[15].url) as old, scratch_database(servers[18].url) as new:
        run_whole_job(old, fingerprints)
        subprocess.run([pg_dump, "-Fc", "--schema=binsim", "--file", dump, old], check=True)
        subprocess.run([pg_restore, "--exit-on-error", "--dbname", new, dump], check=True)
        assert contents(new) == contents(old)
        with binsim_db.connect(new) as db, psycopg.connect(new) as connection:
            assert answers(db) == expected_answers
            assert searches_through_the_index(connection)
            db.ingest("more", fingerprints)
            assert db.collection("more").search("m0", k=5) == expected_answers[0]


@pytest.mark.deployment
def test_plpgsql_check_finds_no_error(servers):
    with scratch_database(servers[15].url) as url, binsim_db.connect(url) as db:
        db.upgrade()
        execute(url, "CREATE EXTENSION plpgsql_check")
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
            """,
        )
    assert findings, "no function was checked"
    assert [finding for finding in findings if finding[2] == "error"] == []
