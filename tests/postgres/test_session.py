"""Connections, transactions and the error boundary."""

import os
import re
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
import sqlalchemy
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import dict_row

from binsim_db.core.errors import BY_SQLSTATE, BinsimError, InputError, SchemaError, ServerError
from binsim_db.postgres import connections
from binsim_db.postgres.session import Session
from tests.servers import changed_url, execute, scratch_database, scratch_role

PASSWORD_PARTS = ("Sesame", "Hunter")


@pytest.fixture
def session(database_url, sql):
    sql.execute("CREATE TABLE notes (note text)")
    with closing(Session(database_url)) as session:
        yield session


@pytest.fixture
def engine(database_url, session):
    engine = sqlalchemy.create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))
    yield engine
    engine.dispose()


def notes(sql):
    return sorted(note for (note,) in sql.execute("SELECT note FROM notes"))


def write_then_fail(session):
    with session.transaction() as connection:
        connection.execute("INSERT INTO notes VALUES ('undone')")
        connection.execute("SELECT 1 / 0")


def end_other_connections(sql):
    sql.execute(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity"
        " WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg"])
def test_urls(database_url, scheme):
    with closing(Session(database_url.replace("postgresql", scheme, 1))) as session:
        assert session.query("SELECT %s::int, %s::text", [1, "é"]) == [(1, "é")]


def test_key_value_address_from_the_environment(database_url, monkeypatch):
    monkeypatch.setenv("BINSIM_DATABASE_URL", make_conninfo("", **conninfo_to_dict(database_url)))
    with closing(Session()) as session:
        assert session.query("SELECT current_database()") == [(conninfo_to_dict(database_url)["dbname"],)]


def test_importing_the_session_loads_nothing_heavy():
    program = "import sys, binsim_db.postgres.session, binsim_db.postgres.local; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"sqlalchemy", "alembic", "numpy", "rich", "rattler", "filelock"} & set(loaded)


def test_a_transaction_is_all_or_nothing(session, sql):
    with session.transaction() as connection:
        connection.execute("INSERT INTO notes VALUES ('kept')")
    with pytest.raises(InputError, match="division by zero"):
        write_then_fail(session)
    assert notes(sql) == ["kept"]


@pytest.mark.parametrize(
    ("snapshot", "expected"), [(False, ("read committed", "off")), (True, ("repeatable read", "on"))]
)
def test_isolation_does_not_follow_the_servers_default(database_url, snapshot, expected):
    url = changed_url(database_url, options="-c default_transaction_isolation=serializable")
    with closing(Session(url)) as session, session.transaction(snapshot=snapshot) as connection:
        modes = "SELECT current_setting('transaction_isolation'), current_setting('transaction_read_only')"
        assert connection.execute(modes).fetchone() == expected


def test_joins_a_callers_transaction_even_before_it_begins(session, database_url, sql):
    with psycopg.connect(database_url, row_factory=dict_row, cursor_factory=psycopg.RawCursor) as theirs:
        joined = Session(theirs)
        with joined.transaction() as connection:
            connection.execute("INSERT INTO notes VALUES (%s)", ["pending"])
        with pytest.raises(InputError):
            write_then_fail(joined)
        with pytest.raises(InputError):
            joined.query("SELECT 1 / 0")
        assert joined.query("SELECT note FROM notes") == [("pending",)]
        assert not joined.concurrent
        joined.close()
        assert notes(sql) == []
        assert theirs.execute("SELECT $1::int AS n", [1]).fetchone() == {"n": 1}
    assert notes(sql) == ["pending"]


def test_joins_a_sqlalchemy_connection(engine, sql):
    with engine.connect() as theirs:
        Session(theirs).query("INSERT INTO notes VALUES ('undone')")
        theirs.rollback()
        Session(theirs).query("INSERT INTO notes VALUES ('kept')")
        assert notes(sql) == []
        theirs.commit()
    assert notes(sql) == ["kept"]


def test_gives_an_engines_connections_back_as_they_were(engine, sql):
    Session(engine).query("INSERT INTO notes VALUES ('kept')")
    with engine.connect() as theirs:
        theirs.execute(sqlalchemy.text("INSERT INTO notes VALUES ('undone')"))
    assert notes(sql) == ["kept"]
    assert engine.pool.checkedout() == 0


@pytest.mark.parametrize("through", ["url", "engine"])
def test_threads_share_a_session_that_reconnects(session, engine, sql, through):
    shared = session if through == "url" else Session(engine)

    def echo(number):
        return shared.query("SELECT %s::int, pg_sleep(0.005)", [number])[0][0]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(echo, range(20))) == list(range(20))
        end_other_connections(sql)
        assert list(threads.map(echo, range(20))) == list(range(20))


def test_many_threads_take_turns_on_a_bounded_number_of_connections(database_url, monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 3)
    with closing(Session(database_url)) as session, ThreadPoolExecutor(10) as threads:
        found = threads.map(session.query, ["SELECT pg_backend_pid(), pg_sleep(0.01)"] * 30)
        assert len({pid for ((pid, _),) in found}) <= 3


def test_a_pool_that_stays_busy_says_so_and_recovers(database_url, monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 1)
    monkeypatch.setattr(connections, "POOL_TIMEOUT_SECONDS", 0.01)
    with closing(Session(database_url)) as session:
        with session.transaction(), pytest.raises(ServerError, match="stayed busy"):
            session.query("SELECT 1")
        assert session.query("SELECT 1") == [(1,)]


def test_a_reader_that_was_left_half_done_cannot_disturb_later_work(session):
    def numbers(connection):
        with connection.cursor("numbers") as cursor:
            yield from cursor.execute("SELECT generate_series(1, 3)")

    with session.transaction() as connection:
        reader = numbers(connection)
        next(reader)
    with session.transaction() as later:
        assert later is connection
        with ThreadPoolExecutor(1) as collector, later.lock:
            collector.submit(reader.close).result(10)
        assert later.execute("SELECT 1").fetchall() == [(1,)]


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_forked_child_opens_its_own_connection(session):
    parents = session.query("SELECT pg_backend_pid()")
    if (child := os.fork()) == 0:
        try:
            is_shared = session.query("SELECT pg_backend_pid()") == parents
            session.close()
            os._exit(is_shared)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert session.query("SELECT pg_backend_pid()") == parents


def test_a_statement_that_loses_its_connection_is_not_sent_again(session, sql):
    sql.execute("CREATE SEQUENCE attempts")
    with pytest.raises(ServerError, match="connection to PostgreSQL was lost"):
        session.query("SELECT nextval('attempts'), pg_terminate_backend(pg_backend_pid()), pg_sleep(60)")
    assert session.query("SELECT last_value FROM attempts") == [(1,)]


@pytest.mark.parametrize(("state", "kind"), BY_SQLSTATE.items())
def test_our_sqlstates_give_our_errors(session, state, kind):
    with pytest.raises(kind, match=r"^Cause\.\nWay out\.$"):
        session.query(f"DO $$ BEGIN RAISE 'Cause.' USING ERRCODE = '{state}', HINT = 'Way out.'; END $$")


@pytest.mark.parametrize(
    ("statement", "value"),
    [("%s::text", "a\0b"), ("%s::text", "\udcff"), ("%s::jsonpath", "$.age >>"), ("%s::jsonb", '"\\u0000"')],
)
def test_bad_values_are_input_errors(session, statement, value):
    with pytest.raises(InputError) as caught:
        session.query(f"SELECT {statement}", [value])
    assert len(str(caught.value).splitlines()) <= 2


def test_a_write_in_a_snapshot_names_the_cause(session):
    with pytest.raises(ServerError, match="read-only"), session.transaction(snapshot=True) as connection:
        connection.execute("INSERT INTO notes VALUES ('refused')")


def test_a_role_without_rights_is_told_about_grants(server_url, database_url):
    with (
        scratch_role(server_url) as role,
        closing(Session(changed_url(database_url, user=role, password=role))) as session,
        pytest.raises(ServerError, match=r"permission denied.*\n.*grant_read.*grant_write"),
    ):
        session.query("SELECT * FROM binsim.collections")


@pytest.mark.parametrize("command", ["list", "search patients Jack", "pairs patients --threshold 1", "demo"])
def test_every_kind_of_command_tells_such_a_role_in_two_lines(server_url, database_url, patients, cli, command):
    with scratch_role(server_url) as role:
        result = cli(*command.split(), "--database", changed_url(database_url, user=role, password=role))
    assert re.fullmatch(r"Error: permission denied .*\n.*grant_read.*\n", result.stderr)


def test_a_role_that_cannot_install_is_told_what_it_needs(server_url):
    with (
        scratch_role(server_url) as role,
        scratch_database(server_url) as url,
        closing(Session(changed_url(url, user=role, password=role))) as session,
        pytest.raises(ServerError, match="needs CREATE on the database"),
    ):
        session.ensure_schema()


def test_reading_never_installs_the_schema(empty_database_url):
    with closing(Session(empty_database_url)) as session, pytest.raises(SchemaError, match="binsim ingest"):
        session.query("SELECT * FROM binsim.collections")
    assert execute(empty_database_url, "SELECT to_regnamespace('binsim')") == [(None,)]


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://user:SesameHunter@/db?host={nowhere}",
        "postgresql://user:Sesame@Hunter@/db?host={nowhere}",
        "postgresql://user:Sesame/Hunter@/db?host={nowhere}",
        "postgresql://user:Sesame%Hunter@/db?host={nowhere}",
        "postgresql://user:SesameHunter@[/db?host={nowhere}",
        "postgresql://user:SesameHunter@/db?host={nowhere}&colour=red",
        "postgresql:/user:SesameHunter@/db?host={nowhere}",
        "mysql://user:SesameHunter@/db?host={nowhere}",
        "postgresql://user:1/Sesame?Hunter=1@/db?host={nowhere}",
        "postgresql://user:1/Sesame?Hunter=1&port=@/db?host={nowhere}",
        "postgresql:///db?host={nowhere}&password=Sesame&Hunter=1",
        "host={nowhere} password=Sesame Hunter=1",
        "host={nowhere} password=Sesame Hunter",
        "host={nowhere} password=SesameHunter",
    ],
)
def test_no_password_reaches_an_error(address, tmp_path):
    with pytest.raises(BinsimError) as caught:
        Session(address.format(nowhere=tmp_path)).query("SELECT 1")
    shown = "".join(traceback.format_exception(caught.value))
    assert not any(part in shown for part in PASSWORD_PARTS)
    assert caught.value.__context__ is None
    assert len(str(caught.value).splitlines()) <= 2


@pytest.mark.parametrize("password", ["Sesame@Hunter", "Sesame/Hunter", "123/Hunter"])
def test_an_unescaped_password_is_refused_before_it_is_taken_for_a_host(password):
    with pytest.raises(InputError, match="percent-encoded"):
        Session(f"postgresql://user:{password}@localhost/db")


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://user:SesameHunter@db.invalid:6543/shop?pgbouncer=true",
        "postgresql://db.invalid/shop?sslmode=require&pgbouncer=true&password=SesameHunter",
        "host=db.invalid pgbouncer = true password=SesameHunter",
    ],
)
def test_an_unknown_parameter_is_named(address):
    with pytest.raises(InputError, match='the parameter "pgbouncer"') as caught:
        Session(address)
    assert "Sesame" not in "".join(traceback.format_exception(caught.value))


def test_a_failed_connection_names_the_option_as_each_interface_spells_it(cli, tmp_path):
    address = f"postgresql:///db?host={tmp_path}"
    with pytest.raises(ServerError, match="given by database or"):
        Session(address).query("SELECT 1")
    assert "given by --database or" in cli("list", "--database", address).stderr


@pytest.mark.parametrize("arguments", [["list", "--database", ""], ["--database", " ", "list"]])
def test_an_empty_address_does_not_lead_to_another_database(cli, arguments):
    result = cli(*arguments)
    assert result.exit_code == 1
    assert "--database is empty" in result.stderr


def test_unusable_targets_say_what_to_give(database_url):
    with pytest.raises(InputError, match="psycopg 3"):
        Session(sqlalchemy.create_engine("sqlite://"))
    with pytest.raises(InputError, match="Give a URL"):
        Session(5432)
    theirs = psycopg.connect(database_url, client_encoding="latin1")
    with theirs, pytest.raises(InputError, match="client_encoding=utf8"):
        Session(theirs).query("SELECT 1")
    with pytest.raises(InputError, match="closed"):
        Session(theirs).query("SELECT 1")
