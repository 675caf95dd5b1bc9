"""Throw-away servers and databases."""

import uuid
from contextlib import contextmanager
from urllib.parse import quote, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict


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
def local_server(home, durable=True):
    from binsim_db.local import LocalServer

    server = LocalServer(home)
    try:
        server.start()
        if not durable:
            execute(server.url, "ALTER SYSTEM SET fsync = off")
            execute(server.url, "SELECT pg_reload_conf()")
        yield server
    finally:
        server.stop()
