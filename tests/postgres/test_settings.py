"""The settings of a server, role or caller change no result, however we connect."""

from contextlib import ExitStack, closing, contextmanager

import psycopg
import pytest
import sqlalchemy
from psycopg.conninfo import conninfo_to_dict

import binsim_db
from binsim_db.core.errors import ServerError
from binsim_db.postgres.session import Session
from tests.postgres.definitions import definitions
from tests.servers import changed_url, execute, pgbouncer, scratch_database

ODD_SETTINGS = {
    "extra_float_digits": "-10",
    "DateStyle": "SQL, DMY",
    "IntervalStyle": "sql_standard",
    "TimeZone": "Asia/Kathmandu",
    "bytea_output": "escape",
    "standard_conforming_strings": "off",
    "backslash_quote": "off",
    "array_nulls": "off",
    "transform_null_equals": "on",
    "quote_all_identifiers": "on",
    "check_function_bodies": "off",
    "row_security": "off",
    "default_transaction_isolation": "serializable",
    "default_transaction_deferrable": "on",
    "search_path": "binsim",
}
QUERY = r"""SELECT 'k' || n AS key, n > 1 AS fever, n <> 2 AS cough, true AS pain, 1 / (n + 2)::float8 AS share,
    timestamptz '2024-01-31 23:30Z' + n * interval '1 day' AS seen, date '2024-02-01' + n AS day,
    timestamp '2024-02-01 09:00' + n * interval '1 hour' AS noted, n * interval '1 day 2 hours' AS stay,
    'a\b' || n AS path, ARRAY[timestamptz '2024-01-31 23:30Z'] AS visits
    FROM generate_series(1, 3) n"""


def set_for_database(url, **settings):
    for name, value in settings.items():
        execute(url, f"ALTER DATABASE {conninfo_to_dict(url)['dbname']} SET {name} = '{value}'")


@contextmanager
def target_of(kind, url):
    """What `connect` takes. A caller's transaction is committed at the end."""
    with ExitStack() as stack:
        if kind == "url":
            yield url
        elif kind == "pgbouncer":
            yield stack.enter_context(pgbouncer(url))
        elif kind in ("psycopg", "autocommit"):
            yield stack.enter_context(psycopg.connect(url, autocommit=kind == "autocommit"))
        else:
            engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
            stack.callback(engine.dispose)
            yield engine if kind == "engine" else stack.enter_context(engine.begin())


def whole_job(target):
    with binsim_db.connect(target) as db:
        db.ingest("ward", query=QUERY)
        db.ingest("tags", {"a": ["x\\y", "NULL", "it's"], "b": ["NULL"], "c": ["x\\y", "z", "NULL"]})
        db.upgrade()
        ward, tags = db.collection("ward"), db.collection("tags")
        tags.put("d", ["z", '"q"'], metadata={"ratio": 1 / 3, 'a"b': "c\\d"})
        tags.alter(measure="tversky(0.123456789012,0.3)")
        tags.optimize()
        return [
            db.collections(),
            [ward.show(key) for key in ("k1", "k2", "k3")],
            ward.search("k1"),
            ward.search("k1", where=["path=a\\b2", "share<0.3"]),
            ward.explain("k1"),
            ward.compare("k1", "k3"),
            ward.attributes(),
            tags.search(present=["x\\y", "NULL"], require=["NULL"], min_similarity=0.1),
            tags.search("c", filter='$."a\\"b" == "c\\\\d"'),
            tags.related("NULL"),
            list(tags.neighbors()),
            tags.search_many({"new": ["NULL", "z"]}),
        ]


@pytest.fixture(scope="module")
def usual_results(module_database_url):
    results = whole_job(module_database_url)
    assert all(results)
    metadata = results[1][0].metadata
    assert (metadata["share"], metadata["path"]) == (1 / 3, "a\\b1")
    assert metadata["seen"].startswith("2024-02-01T23:30")
    assert [match.similarity for match in results[2]] == [1 - 1 / 3, 1 - 2 / 3]
    return results


@pytest.mark.parametrize(
    "kind",
    [
        *("url", "engine", "sqlalchemy", "psycopg", "autocommit"),
        pytest.param("pgbouncer", marks=pytest.mark.deployment),
    ],
)
def test_odd_settings_change_no_result(empty_database_url, module_database_url, usual_results, kind):
    set_for_database(empty_database_url, **ODD_SETTINGS)
    with target_of(kind, empty_database_url) as target:
        assert whole_job(target) == usual_results
    execute(empty_database_url, f"ALTER DATABASE {conninfo_to_dict(empty_database_url)['dbname']} RESET ALL")
    assert definitions(empty_database_url) == definitions(module_database_url)


def test_a_schema_ahead_of_the_catalog_is_not_bound_into_ours(empty_database_url, database_url):
    execute(
        empty_database_url,
        "CREATE SCHEMA mine; CREATE DOMAIN mine.jsonb AS text;"
        "CREATE FUNCTION mine.now() RETURNS timestamptz RETURN timestamptz 'epoch'",
    )
    with binsim_db.connect(changed_url(empty_database_url, options="-c search_path=mine,pg_catalog")) as db:
        db.upgrade()
    assert definitions(empty_database_url) == definitions(database_url)


def test_a_callers_transaction_gets_its_settings_back(empty_database_url):
    set_for_database(empty_database_url, **ODD_SETTINGS)
    with psycopg.connect(empty_database_url) as theirs:
        theirs.execute("SET LOCAL DateStyle = German")
        every_setting = "SELECT name, setting FROM pg_settings WHERE name NOT LIKE 'plpgsql.%'"
        before = theirs.execute(every_setting).fetchall()
        db = binsim_db.connect(theirs)
        db.ingest("ward", query=QUERY)
        with pytest.raises(binsim_db.InputError):
            db.ingest("ward", query="SELECT 1 / 0")
        assert theirs.execute(every_setting).fetchall() == before
        assert theirs.server_cursor_factory is psycopg.ServerCursor


def test_a_users_query_keeps_its_search_path_and_time_zone(database_url):
    execute(
        database_url, "CREATE SCHEMA mine; CREATE TABLE mine.visits AS SELECT timestamptz '2024-01-31 23:30Z' AS at"
    )
    set_for_database(database_url, search_path="mine", TimeZone="Asia/Tokyo")
    with binsim_db.connect(database_url) as db:
        db.ingest("visits", query="SELECT 'a' AS key, true AS fever, at::date AS day FROM visits")
        assert db.collection("visits").show("a").metadata == {"day": "2024-02-01"}


def test_a_read_only_default_allows_every_read_and_is_named_by_a_write(server_url, module_database_url, usual_results):
    template = conninfo_to_dict(module_database_url)["dbname"]
    with scratch_database(server_url, template) as url:
        set_for_database(url, default_transaction_read_only="on")
        with binsim_db.connect(url) as db:
            assert db.collection("ward").search("k1") == usual_results[2]
            assert list(db.collection("tags").neighbors()) == usual_results[10]
            with pytest.raises(ServerError, match="default_transaction_read_only"):
                db.drop("ward")


def test_a_plain_search_is_one_round_trip(patients, database_url, tmp_path):
    with psycopg.connect(database_url, autocommit=True) as connection, (tmp_path / "trace").open("w") as trace:
        collection = binsim_db.connect(connection).collection("patients")
        connection.pgconn.trace(trace.fileno())
        collection.search("Jack")
        connection.pgconn.untrace()
    assert (tmp_path / "trace").read_text().count("ReadyForQuery") == 1


@pytest.mark.parametrize("setting", ["statement_timeout", "lock_timeout"])
def test_a_timeout_says_what_to_do_and_the_advice_works(database_url, sql, setting):
    sql.execute("SELECT pg_advisory_lock(1)")
    set_for_database(database_url, **{setting: "500ms"})
    with closing(Session(database_url)) as session, pytest.raises(ServerError, match=f"raise {setting}") as caught:
        session.query("SELECT pg_advisory_xact_lock(1)")
    advice = next(word for word in str(caught.value).split() if word.startswith("options="))
    with closing(Session(f"{database_url}&{advice}")) as session:
        assert session.query(f"SHOW {setting}") == [("0",)]
