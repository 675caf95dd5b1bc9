"""A command that waits for a lock says so, and says for whom."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import psycopg
import pytest

import binsim_db
from tests.servers import finish, pgbouncer, start_binsim, wait_until


@pytest.fixture
def writer(db, database_url):
    """An open transaction that has written to the collection `tags`."""
    db.ingest("tags", {"a": ["x", "y"]})
    with psycopg.connect(database_url, application_name="nightly\x1b job") as connection:
        connection.execute("SELECT binsim.put('tags', 'b', '{new}')")
        yield connection


@pytest.mark.parametrize(
    ("command", "pooled"),
    [
        ("drop tags --yes", False),
        ("alter tags --symmetric x", False),
        ("ingest tags more.jsonl", False),
        pytest.param("drop tags --yes", True, marks=pytest.mark.deployment),
    ],
)
def test_a_command_says_once_for_whom_it_waits(writer, database_url, tmp_path, monkeypatch, command, pooled):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "more.jsonl").write_text('{"key": "c", "present": ["z"]}\n')
    with pgbouncer(database_url) if pooled else nullcontext(database_url) as url:
        process = start_binsim(*command.split(), BINSIM_DATABASE_URL=url)
        with ThreadPoolExecutor(1) as reader:
            try:
                remark = reader.submit(process.stderr.readline).result(timeout=60)
            finally:
                writer.commit()
        result = finish(process)
    assert remark.startswith("Waiting for another transaction")
    assert f"server process {writer.info.backend_pid}, role" in remark
    assert "nightly" in remark
    assert "\x1b" not in remark
    assert result.returncode == 0, result.stderr
    assert "Waiting" not in result.stderr


def test_python_logs_the_wait_of_a_callers_connection(writer, database_url, caplog):
    caplog.set_level(logging.INFO, "binsim_db.waiting")
    with psycopg.connect(database_url) as theirs, ThreadPoolExecutor(1) as thread:
        dropping = thread.submit(binsim_db.connect(theirs).drop, "tags")
        try:
            wait_until(lambda: f"server process {writer.info.backend_pid}" in caplog.text)
        finally:
            writer.commit()
        dropping.result()
