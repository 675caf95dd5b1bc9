"""After a killed client, a killed server or a full disk, all is as it was and the next command works.

A command is stopped at a chosen stage by a lock on the table that the stage writes.
"""

import shutil
import signal
import subprocess
from contextlib import contextmanager

import psycopg
import pytest

import binsim_db
from binsim_db.core.errors import ServerError
from tests.postgres.workload import OBJECTS, answers, contents, write_fingerprints
from tests.servers import (
    backends_waiting_for_a_lock,
    crash,
    execute,
    finish,
    local_server,
    open_folder,
    start_binsim,
    wait_until,
)

either_signal = pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])


@contextmanager
def held_at(url, lock, *arguments):
    """The command's process, while it waits for the lock that the statement `lock` takes."""
    gate = psycopg.connect(url)
    gate.execute(lock)
    process = start_binsim(*arguments, BINSIM_DATABASE_URL=url)
    try:
        wait_until(lambda: backends_waiting_for_a_lock(url) or process.poll() is not None)
        assert process.poll() is None, process.communicate()
        yield process
    finally:
        process.kill()
        gate.close()


def interrupt(url, stop, lock, *arguments):
    with held_at(url, lock, *arguments) as process:
        process.send_signal(stop)
        result = finish(process)
        assert result.returncode != 0
        assert "Traceback" not in result.stderr
        if stop == signal.SIGINT:
            assert not backends_waiting_for_a_lock(url), "the statement was not cancelled"


def writes_to(table):
    return f"LOCK TABLE binsim.{table} IN SHARE MODE"


@either_signal
@pytest.mark.parametrize("table", ["_attribute", "_object", "_slice"])
def test_ingest_is_interrupted(db, database_url, fingerprints, expected_answers, table, stop):
    before = contents(database_url)
    interrupt(database_url, stop, writes_to(table), "ingest", "molecules", fingerprints)
    assert contents(database_url) == before
    db.ingest("molecules", fingerprints)
    assert answers(db) == expected_answers


@either_signal
@pytest.mark.parametrize("table", ["_object", "_slice"])
def test_optimize_is_interrupted(db, database_url, sql, fingerprints, expected_answers, table, stop):
    db.ingest("molecules", fingerprints)
    sql.execute("UPDATE binsim.objects SET bits = ~bits")
    sql.execute("UPDATE binsim.objects SET bits = ~bits")
    before = contents(database_url)
    interrupt(database_url, stop, writes_to(table), "optimize", "molecules")
    assert contents(database_url) == before
    assert answers(db) == expected_answers
    db.collection("molecules").optimize()
    assert sql.execute("SELECT unindexed FROM binsim.collections").fetchall() == [(0,)]
    assert answers(db) == expected_answers


@either_signal
@pytest.mark.parametrize("statement", ["CREATE INDEX", "CREATE VIEW"])
def test_db_upgrade_is_interrupted(empty_database_url, statement, stop):
    url = empty_database_url
    execute(
        url,
        "CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql"
        " AS 'BEGIN PERFORM pg_advisory_xact_lock(1); END';"
        f"CREATE EVENT TRIGGER pause ON ddl_command_end WHEN TAG IN ('{statement}') EXECUTE FUNCTION pause()",
    )
    interrupt(url, stop, "SELECT pg_advisory_xact_lock(1)", "db", "upgrade")
    assert execute(url, "SELECT to_regnamespace('binsim')") == [(None,)]
    with binsim_db.connect(url) as db:
        db.upgrade()
        assert db.status().state == "current"


def test_the_server_is_killed_during_an_ingest(tmp_path, monkeypatch, fingerprints, expected_answers):
    monkeypatch.setenv("BINSIM_HOME", str(tmp_path))
    with local_server(tmp_path) as server, binsim_db.connect() as db:
        db.ingest("molecules", fingerprints)
        before = contents(server.url)
        with held_at(server.url, writes_to("_slice"), "ingest", "more", fingerprints) as process:
            crash(server)
            result = finish(process)
        assert result.returncode == 1
        assert "connection to PostgreSQL was lost" in result.stderr
        assert answers(db) == expected_answers
        assert contents(server.url) == before
        db.ingest("more", fingerprints)
        assert db.collection("more").search("m0", k=5) == expected_answers[0]


@contextmanager
def small_disk(megabytes):
    with open_folder() as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=755", "tmpfs", folder], check=True)
        try:
            yield folder
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def fill(path, leaving):
    path.write_bytes(bytes(shutil.disk_usage(path.parent).free - leaving))


@pytest.mark.deployment
def test_the_disk_fills(monkeypatch, fingerprints, expected_answers, tmp_path):
    """Needs root, to mount the disk."""
    more = write_fingerprints(tmp_path / "more.fps", prefix="n")
    with small_disk(120) as disk, local_server(disk) as server:
        monkeypatch.setenv("BINSIM_HOME", str(disk))
        with binsim_db.connect() as db:
            db.ingest("molecules", fingerprints)
            before = contents(server.url)
            fill(disk / "ballast", leaving=1 << 18)
            with pytest.raises(ServerError, match="disk is full"):
                db.ingest("molecules", more)
            (disk / "ballast").unlink()
            assert answers(db) == expected_answers
            assert contents(server.url) == before
            db.ingest("molecules", more)
            assert execute(server.url, "SELECT objects FROM binsim.collections") == [(2 * OBJECTS,)]


@pytest.mark.deployment
def test_the_disk_fills_with_wal(monkeypatch):
    """The server cannot go on then, nor start until there is room. Needs root, to mount the disk."""
    with small_disk(120) as disk, local_server(disk) as server:
        monkeypatch.setenv("BINSIM_HOME", str(disk))
        with binsim_db.connect() as db:
            db.ingest("tags", {"a": ["x"]})
            fill(disk / "ballast", leaving=1 << 20)
            execute(server.url, "SELECT pg_switch_wal()")
            # If another of the server's processes meets the full disk first, ours only loses its connection.
            with pytest.raises(ServerError, match=r"disk is full|connection to PostgreSQL was lost"):
                db.ingest("tags", {"b": ["x"]})
            wait_until(lambda: not (disk / "server/postmaster.pid").exists())
            with pytest.raises(ServerError, match="disk is full"):
                db.ingest("tags", {"b": ["x"]})
            (disk / "ballast").unlink()
            db.ingest("tags", {"b": ["x"]})
            assert [match.key for match in db.collection("tags").search("a")] == ["b"]
