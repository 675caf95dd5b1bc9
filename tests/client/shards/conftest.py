"""A coordinator and its shards, each on a server of its own. Debian has PL/Proxy for PostgreSQL 15."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import psycopg
import pytest

import binsim_db
from tests.servers import changed_url, execute, local_server, open_folder, scratch_database


class Servers:
    """The first is the coordinator's. Each is started when it is first needed, and has a template with the schema."""

    def __init__(self, stack):
        self._stack, self.started = stack, []

    def first(self, count):
        homes = [self._stack.enter_context(open_folder()) for _ in range(len(self.started), count)]
        if homes and not self.started:
            self.started.append(self._start(homes.pop(), major=15))
        with ThreadPoolExecutor(2) as pool:
            self.started += pool.map(self._start, homes)
        return self.started[:count]

    def _start(self, home, major=None):
        server = self._stack.enter_context(local_server(home, major, durable=False))
        execute(server.url, "CREATE DATABASE with_schema")
        with binsim_db.connect(changed_url(server.url, dbname="with_schema")) as db:
            db.upgrade()
        return server

    @contextmanager
    def database(self, nth):
        server = self.first(nth + 1)[nth]
        with scratch_database(server.url, template="with_schema") as url:
            try:
                yield url
            finally:
                server.start()  # A test may have stopped it, and left transactions that would block the drop.
                for (gid,) in execute(url, "SELECT gid FROM pg_prepared_xacts WHERE database = current_database()"):
                    execute(url, f"ROLLBACK PREPARED '{gid}'")


@pytest.fixture(scope="session")
def servers():
    with ExitStack() as stack:
        yield Servers(stack)


@dataclass
class Cluster:
    url: str
    db: binsim_db.Database
    sql: psycopg.Connection
    shards: list  # their addresses
    servers: Servers
    stack: ExitStack

    def spare(self, server=1):
        return self.stack.enter_context(self.servers.database(server))

    def spread(self, count=2, **options):
        self.servers.first(count + 1)
        self.shards = [self.spare(1 + number) for number in range(count)]
        self.db.shard(*self.shards, **options)
        return self

    def server_of(self, shard):
        return self.servers.started[1 + shard]

    def stored(self, url):
        """The keys that one database holds itself."""
        return {key for (key,) in execute(url, "SELECT key FROM binsim._object")}

    def prepared(self):
        return [gid for url in self.shards for (gid,) in execute(url, "SELECT gid FROM pg_prepared_xacts")]


@pytest.fixture
def unspread(servers):
    """A database that can become a coordinator."""
    with (
        servers.database(0) as url,
        ExitStack() as stack,
        binsim_db.connect(url) as db,
        psycopg.connect(url, autocommit=True) as sql,
    ):
        yield Cluster(url, db, sql, [], servers, stack)


@pytest.fixture
def cluster(unspread):
    """Two shards with the collection "c", whose objects k0 to k39 each have their own item and a common one."""
    unspread.spread(timeout=1)
    unspread.db.ingest("c", baskets(range(40)))
    return unspread


def baskets(numbers):
    return {f"k{number}": ["common", f"own{number}"] for number in numbers}


def keys(numbers):
    return set(baskets(numbers))
