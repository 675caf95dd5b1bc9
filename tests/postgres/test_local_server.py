"""The private server that runs when no database is configured."""

import json
import os
import pwd
import stat
import subprocess
import sys
from contextlib import closing

import pytest
from psycopg.conninfo import conninfo_to_dict

from binsim_db.core.errors import ServerError
from binsim_db.postgres.local import LocalServer, account, programs
from binsim_db.postgres.session import Session
from tests.servers import crash, execute, finish, local_server, open_folder, postmaster_pid, start_binsim


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with local_server(tmp_path_factory.mktemp("it's a $home@100%&")) as server:
        yield server


@pytest.fixture
def server(shared_server, monkeypatch):
    shared_server.start()
    monkeypatch.setenv("BINSIM_HOME", str(shared_server.home))
    return shared_server


@pytest.fixture
def unborn_server(tmp_path):
    server = LocalServer(tmp_path / "home")
    yield server
    server.stop()


def major_version(server):
    return int(execute(server.url, "SHOW server_version_num")[0][0]) // 10_000


def test_it_is_private_durable_and_unicode(server):
    settings = dict(execute(server.url, "SELECT name, setting FROM pg_settings"))
    assert (settings["listen_addresses"], settings["fsync"], settings["server_encoding"]) == (
        "",
        "on",
        "UTF8",
    )
    assert stat.S_IMODE(server.socket.parent.stat().st_mode) == 0o700


def test_the_db_commands(server):
    def db(*arguments):
        result = finish(start_binsim("db", *arguments))
        assert result.returncode == 0, result.stderr
        return result.stdout

    db("stop")
    assert json.loads(db("status", "--output", "json"))[0]["state"] == "server stopped"
    assert not server.answers()
    db("start")
    assert server.answers()
    assert execute(db("url").strip(), "SELECT 1") == [(1,)]


def test_a_home_with_an_at_sign():
    with open_folder() as folder, local_server(folder / "ann@example.org") as server:
        assert server.socket.parent == server.folder
        printed = finish(start_binsim("db", "url", BINSIM_HOME=server.home)).stdout.strip()
        assert finish(start_binsim("demo", "--database", printed)).returncode == 0
        assert execute(printed, "SELECT name FROM binsim.collections") == [("demo",)]


@pytest.fixture
def misleading_environment(tmp_path):
    """Variables and a service file, each of which would send a connection elsewhere or make it fail."""
    with local_server(tmp_path / "other", durable=False) as other:
        services = tmp_path / "services"
        services.write_text(f"[other]\nhost={other.socket.parent}\noptions=-c role=nobody\nconnect_timeout=soon\n")
        yield {
            "PGSERVICEFILE": str(services),
            "PGSERVICE": "other",
            "PGHOST": str(other.socket.parent),
            # libpq would try TCP for any address. This is none, so a connection that heeds it fails and goes nowhere.
            "PGHOSTADDR": "not-an-address",
            "PGPORT": "1",
            "PGUSER": "nobody",
            "PGDATABASE": "none",
            "PGOPTIONS": "-c default_transaction_read_only=on",
            "PGGSSENCMODE": "require",
            "PGCHANNELBINDING": "require",
            "PGTARGETSESSIONATTRS": "standby",
            "PGREQUIREPEER": "nobody-at-all",
            "PGSSLMODE": "sometimes",
            "PGCLIENTENCODING": "LATIN1",
        }
        assert execute(other.url, "SELECT to_regnamespace('binsim')") == [(None,)]


def test_libpqs_environment_does_not_affect_it(unborn_server, misleading_environment):
    def binsim(*arguments, **more):
        result = finish(start_binsim(*arguments, BINSIM_HOME=unborn_server.home, **misleading_environment | more))
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert "0.333" in binsim("demo")
    newer = {"PGREQUIREAUTH": "scram-sha-256", "PGSSLCERTMODE": "require", "PGSSLNEGOTIATION": "direct"}
    newer |= {"PGSSLROOTCERT": "system", "PGMINPROTOCOLVERSION": "latest", "PGLOADBALANCEHOSTS": "wrong"}
    for more in (newer, {"PGSERVICE": "undefined"}, {"PGTZ": "Nowhere/Land"}, {"PGDATESTYLE": "wrong"}):
        assert "current" in binsim("db", "status", **more)
    psql = [programs.find() / "psql", binsim("db", "url").strip(), "-XAtc", "SELECT binsim.drop_collection('demo')"]
    subprocess.run(psql, env=os.environ | misleading_environment, check=True, capture_output=True)
    assert execute(unborn_server.url, "SELECT count(*) FROM binsim.collections") == [(0,)]


@pytest.mark.parametrize(
    ("name", "value"),
    [("PGHOSTADDR", "not-an-address"), ("PGOPTIONS", "-c role=nobody"), ("PGTARGETSESSIONATTRS", "standby")],
)
def test_a_saved_address_holds_in_another_environment(server, monkeypatch, name, value):
    saved = server.url
    monkeypatch.setenv(name, value)
    assert execute(saved, "SELECT current_user") == [("postgres",)]


def test_a_faulty_variable_is_put_back(server, monkeypatch):
    monkeypatch.setenv("PGSERVICE", "undefined")
    with closing(Session()) as session:
        assert session.status().user == "postgres"
    assert os.environ["PGSERVICE"] == "undefined"


def test_db_url_keeps_the_password_unless_asked(cli):
    address = "postgresql://app:Sesame@localhost/shop"
    hidden = cli("db", "url", "--database", address)
    assert "Sesame" not in hidden.stdout + hidden.stderr
    assert conninfo_to_dict(hidden.stdout) == {"user": "app", "host": "localhost", "dbname": "shop"}
    assert cli("db", "url", "--database", address, "--show-password").stdout == f"{address}\n"


def test_a_long_lived_session_restarts_it_after_kill_9(server):
    with closing(Session()) as session:
        session.ensure_schema()
        session.query("CREATE TABLE survivor AS SELECT 42 AS answer")
        crash(server)
        assert session.query("SELECT answer FROM survivor") == [(42,)]


def test_it_starts_when_a_reboot_gave_its_pid_to_another_process(server):
    pid = postmaster_pid(server)
    crash(server)
    owner = {"user": account.account().pw_uid} if os.geteuid() == 0 else {}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, **owner) as bystander:
        for path in (server.data / "postmaster.pid", server.socket.with_name(f"{server.socket.name}.lock")):
            path.write_text(path.read_text().replace(str(pid), str(bystander.pid), 1))
        assert not server.stop()
        server.start()
        assert server.answers()
        assert bystander.poll() is None


def test_it_comes_back_when_its_socket_was_removed(server):
    server.socket.unlink()
    server.start()
    assert server.answers()


def test_a_failed_start_names_the_cause(server):
    server.stop()
    overrides = server.data / "postgresql.auto.conf"
    overrides.write_text("shared_preload_libraries = 'no_such_library'\n")
    try:
        with pytest.raises(ServerError, match=r"did not start: .*no_such_library.*\nIts log is"):
            server.start()
    finally:
        overrides.write_text("")


def test_four_first_commands_race(unborn_server):
    (unborn_server.folder / "draft" / "left by a killed initdb").mkdir(parents=True)
    table = unborn_server.home / "table.csv"
    table.write_text("name,fever,cough\nJack,Y,N\nMary,Y,Y\n")
    racers = [start_binsim("ingest", f"c{n}", table, BINSIM_HOME=unborn_server.home) for n in range(4)]
    results = [finish(racer) for racer in racers]
    assert [result.returncode for result in results] == [0] * 4, results
    assert sum("its own PostgreSQL" in result.stderr for result in results) == 1
    assert execute(unborn_server.url, "SELECT objects FROM binsim.collections") == [(2,)] * 4


def test_a_home_too_long_for_a_socket(tmp_path):
    with local_server(tmp_path / ("long" * 30)) as server:
        assert major_version(server) == max(programs.installed(), default=programs.FETCHED_MAJOR)
        assert stat.S_IMODE(server.socket.parent.stat().st_mode) == 0o700
    assert not server.socket.parent.exists()


def test_an_unusable_home_names_the_variable(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ServerError, match="BINSIM_HOME"):
        LocalServer(tmp_path / "file").start()


def test_finding_it_running_loads_nothing_heavy(server):
    program = "import sys, binsim_db; binsim_db.connect().collections(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"binsim_db.postgres.local.control", "filelock", "rattler", "sqlalchemy"} & set(loaded)


@pytest.mark.deployment
def test_a_data_folder_keeps_its_major_version(tmp_path):
    programs.find(18)
    with local_server(tmp_path, major=15) as server:
        server.stop()
        server.start()
        assert major_version(server) == 15


@pytest.mark.deployment
def test_with_none_installed_it_fetches_postgresql(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(programs, "DEBIAN_VERSIONS", tmp_path)
    with open_folder() as cache:
        monkeypatch.setenv("BINSIM_CACHE", str(cache))
        (cache / "postgresql-18" / "left by a killed fetch").mkdir(parents=True)
        with local_server(tmp_path / "home") as server:
            assert major_version(server) == 18
            assert execute(server.url, "SELECT setting FROM pg_config WHERE name = 'BINDIR'") == [
                (str(cache / "postgresql-18" / "bin"),)
            ]


@pytest.mark.deployment
def test_another_user_cannot_reach_it():
    """Needs root, to act as the other user."""
    stranger = pwd.getpwnam("daemon")
    with open_folder() as home, local_server(home) as server:
        psql = [programs.find() / "psql", server.url, "--no-psqlrc", "--command", "SELECT 1"]
        assert account.run(psql).returncode == 0
        refused = subprocess.run(
            psql, user=stranger.pw_uid, group=stranger.pw_gid, extra_groups=[], env={}, capture_output=True
        )
        assert refused.returncode != 0
        assert b"Permission denied" in refused.stderr
