"""A real PostgreSQL for every test, and the rules for tests that need more than that."""

import os
import shlex
import shutil
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck, settings

import binsim_db
from binsim_db.postgres.session import Session
from binsim_db.postgres.urls import configured_url
from tests.examples import blocks_of, commands_of
from tests.servers import local_server, open_folder, scratch_database

OPT_IN_MARKERS = ("outside_data", "deployment", "soak")

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--with",
        dest="opted_in",
        action="append",
        default=[],
        choices=OPT_IN_MARKERS,
        help="also run the tests with this marker",
    )


def markers_left_out(config):
    asked = " ".join([*config.option.opted_in, config.option.markexpr])
    return [marker for marker in OPT_IN_MARKERS if marker not in asked]


def pytest_collection_modifyitems(config, items):
    left_out = markers_left_out(config)
    deselected = [item for item in items if any(map(item.get_closest_marker, left_out))]
    config.hook.pytest_deselected(items=deselected)
    items[:] = [item for item in items if item not in deselected]


def pytest_terminal_summary(terminalreporter, config):
    if left_out := markers_left_out(config):
        options = " ".join(f"--with {marker}" for marker in left_out)
        terminalreporter.write_line(f"Not run: tests marked {', '.join(left_out)}. To add them: {options}")


def docker_answers():
    import docker

    try:
        with closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except docker.errors.DockerException, OSError:
        return False


@contextmanager
def container_server():
    from testcontainers.community.postgres import PostgresContainer

    with PostgresContainer("postgres:18", driver="psycopg") as container:
        yield configured_url(container.get_connection_url())


@pytest.fixture(scope="session", autouse=True)
def away_from_the_users_data(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("BINSIM_DATABASE_URL", raising=False)
        patch.setenv("BINSIM_HOME", str(tmp_path_factory.mktemp("unused_home")))
        yield


@pytest.fixture(scope="session")
def server_url():
    """A superuser's address: the tests create databases, roles and event triggers."""
    with ExitStack() as stack:
        if url := os.environ.get("BINSIM_TEST_DATABASE_URL"):
            yield configured_url(url)
        elif docker_answers():
            yield stack.enter_context(container_server())
        else:
            home = stack.enter_context(open_folder())  # PgBouncer runs under another account, and must reach it.
            yield stack.enter_context(local_server(home, durable=False)).url


@pytest.fixture(scope="session")
def template_database(server_url):
    with scratch_database(server_url) as url:
        with closing(Session(url)) as session:
            session.ensure_schema()
        yield psycopg.conninfo.conninfo_to_dict(url)["dbname"]


@pytest.fixture
def empty_database_url(server_url):
    with scratch_database(server_url) as url:
        yield url


@pytest.fixture
def database_url(server_url, template_database):
    with scratch_database(server_url, template=template_database) as url:
        yield url


@pytest.fixture(scope="module")
def module_database_url(server_url, template_database):
    with scratch_database(server_url, template=template_database) as url:
        yield url


@pytest.fixture
def db(database_url):
    with binsim_db.connect(database_url) as database:
        yield database


@pytest.fixture
def sql(database_url):
    with psycopg.connect(database_url, autocommit=True) as connection:
        yield connection


@pytest.fixture
def cli(database_url):
    from typer.testing import CliRunner

    from binsim_db.cli.main import app

    def run(*args, input=None):
        env = {"BINSIM_DATABASE_URL": database_url}
        return CliRunner().invoke(app, list(map(str, args)), input=input, env=env, catch_exceptions=False)

    return run


@pytest.fixture
def run_examples(cli, sql, database_url, tmp_path, monkeypatch):
    """Runs the examples of a page of the project in `root`, in order. Gives the names that its Python defined."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BINSIM_DATABASE_URL", database_url)

    def run(root, page, compare_output=True):
        shutil.copytree(root / "docs", tmp_path / "docs", dirs_exist_ok=True)
        names = {}
        for language, code in blocks_of((root / page).read_text()):
            if language == "python":
                exec(code, names)
            elif language == "sql":
                sql.execute(code)
            for command, shown in commands_of(code):
                result = cli(*shlex.split(command))
                assert result.exit_code == 0, result.output
                assert not compare_output or shown in ("", result.stdout)
        return names

    return run


@pytest.fixture(scope="session")
def outside_data():
    if not (folder := os.environ.get("BINSIM_TEST_DATA")):
        pytest.fail("Set BINSIM_TEST_DATA to the folder that holds reference/ and wild/.")
    return Path(folder)


@pytest.fixture
def patients(db, tmp_path):
    """The textbook table."""
    path = tmp_path / "patients.csv"
    path.write_text(
        "name,gender,fever,cough,test-1,test-2,test-3,test-4\n"
        "Jack,M,Y,N,P,N,N,N\nMary,F,Y,N,P,N,P,N\nJim,M,Y,P,N,N,N,N\n"
    )
    db.ingest("patients", path)
    return db.collection("patients")


@pytest.fixture
def make(db):
    """Makes an indexed collection with attributes a0, a1, ... from keys and texts of 0, 1 and ?."""

    def make(symmetric=(), name="c", **objects):
        width = len(next(iter(objects.values())))
        collection = db.create_collection(name, [f"a{i}" for i in range(width)], symmetric)
        for key, bits in objects.items():
            collection.put(key, bits=bits)
        collection.optimize()
        return collection

    return make


@pytest.fixture
def small_blocks(db, monkeypatch):
    """Defines the SQL anew with small sizes, so that a few hundred objects meet every step of the index's upkeep."""
    for name, value in {"BLOCK_BUCKETS": 10, "MOST_BUCKETS": 80, "FEWEST_GROUPED": 100, "FEWEST_REGROUPED": 40}.items():
        monkeypatch.setattr(f"binsim_db.core.buckets.{name}", value)
    db.upgrade()
