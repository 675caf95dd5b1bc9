"""A copy that was made by logical replication takes over."""

import pytest

import binsim_db
from tests.servers import execute, local_server, open_folder, scratch_database, wait_until


@pytest.fixture
def two_databases():
    # The server connects to itself, so its own account must be able to reach the socket.
    with open_folder() as home, local_server(home, durable=False) as server:
        execute(server.url, "ALTER SYSTEM SET wal_level = logical")
        server.stop()
        server.start()
        with scratch_database(server.url) as old, scratch_database(server.url) as new:
            yield old, new


def test_new_collections_and_writes_after_a_cutover(two_databases):
    old, new = two_databases
    with binsim_db.connect(old) as source, binsim_db.connect(new) as copy:
        source.upgrade()
        copy.upgrade()
        execute(new, "DELETE FROM binsim._alembic_version")
        execute(old, "CREATE PUBLICATION everything FOR ALL TABLES")
        execute(old, "SELECT pg_create_logical_replication_slot('copy', 'pgoutput')")
        execute(
            new,
            f"CREATE SUBSCRIPTION copy CONNECTION '{old}' PUBLICATION everything WITH (create_slot = false)",
        )
        wait_until(lambda: execute(new, "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel") == [(True,)])
        source.ingest("first", {"a": ["x"], "b": ["x", "y"]})
        source.collection("first").put("b", metadata={"n": 1})
        source.create_collection("second")
        wait_until(lambda: len(copy.collections()) == 2)
        execute(new, "DROP SUBSCRIPTION copy")

        edits = "SELECT count(*) FROM binsim._edit"
        assert execute(new, edits) == execute(old, edits)
        copy.create_collection("third")
        copy.collection("first").put("c", ["y"], metadata={"n": 1})
        assert copy.collection("first").matrix().keys == ["a", "b", "c"]
        assert copy.ingest("fourth", {"a": ["x"]}).added == 1
        assert [match.key for match in copy.collection("first").search("a", where="n=1")] == ["b", "c"]
