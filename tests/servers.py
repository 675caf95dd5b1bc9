"""Throw-away servers, databases, roles and client processes."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, urlencode

import psycopg
import pytest
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

from binsim_db.postgres.local import LocalServer, account, control, programs


def unique_name():
    return f"binsim_test_{uuid.uuid4().hex[:12]}"


def changed_url(url, **changes):
    """`url` with other libpq parameters, in a form that both libpq and SQLAlchemy read."""
    parameters = conninfo_to_dict(url) | changes
    database = parameters.pop("dbname", "postgres")
    return f"postgresql:///{database}?{urlencode(parameters, quote_via=quote)}"


def execute(url, statement, params=None):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, params)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def scratch_database(server_url, template="template0", options=""):
    name = unique_name()
    execute(server_url, f"CREATE DATABASE {name} TEMPLATE {template} {options}")
    try:
        yield changed_url(server_url, dbname=name)
    finally:
        execute(server_url, f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def scratch_role(server_url):
    """A role that can log in and nothing else. Its password is its name."""
    name = unique_name()
    execute(server_url, f"CREATE ROLE {name} LOGIN PASSWORD '{name}'")
    try:
        yield name
    finally:
        execute(server_url, f"DROP ROLE {name}")


@contextmanager
def local_server(home, major=None, durable=True):
    server = LocalServer(home)
    try:
        with pytest.MonkeyPatch.context() as patch:
            if major:
                folder = programs.find(major)
                patch.setattr(programs, "installed", lambda: {major: folder})
            server.start()
        if not durable:
            execute(server.url, "ALTER SYSTEM SET fsync = off")
            execute(server.url, "SELECT pg_reload_conf()")
        yield server
    finally:
        server.stop()


@contextmanager
def open_folder():
    """A folder that other accounts can enter, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="binsim_test_", dir="/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@contextmanager
def pgbouncer(url):
    """Transaction mode, wiping the session after every transaction so that any reliance on it shows."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "install pgbouncer"
    server = conninfo_to_dict(url)
    with open_folder() as parent:
        folder = parent / "pgbouncer"
        account.make_private_folder(folder)
        configuration = f"""
            [databases]
            * = {" ".join(f"{name}={server[name]}" for name in ("host", "port", "user", "password") if name in server)}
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


def wait_until(is_true, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := is_true()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def backends_waiting_for_a_lock(url):
    return execute(
        url,
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
    )


def postmaster_pid(server):
    return int((server.data / "postmaster.pid").read_text().split()[0])


def crash(server):
    """`kill -9` of the server and of the processes that it has started."""
    backends = execute(server.url, "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")
    for pid in [postmaster_pid(server), *(pid for (pid,) in backends)]:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not server.answers() and not control.is_running(server))


def start_binsim(*arguments, **environment):
    """The command as a process of its own."""
    return subprocess.Popen(
        [sys.executable, "-m", "binsim_db", *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs ignore it
    )


def finish(process):
    try:
        stdout, stderr = process.communicate(timeout=120)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
