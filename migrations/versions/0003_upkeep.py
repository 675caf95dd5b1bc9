"""An index that keeps itself: segments over any stretch of buckets, and a list of those that none covers."""

from alembic import op

revision = "0003"
down_revision = "0002"

STATEMENTS = (
    # A bucket that holds an object which no segment covers yet. Every search visits it. There is a row for each write,
    # so that no writer waits for another. `key` and `writer` let a transaction find the objects that it wrote.
    'CREATE TABLE binsim._pending (bucket bigint NOT NULL, writer xid8, key text COLLATE "C")',
    "CREATE INDEX _pending_bucket ON binsim._pending (bucket)",
    "ALTER TABLE binsim._pending REPLICA IDENTITY FULL",
    "CREATE SEQUENCE binsim._turn",  # It spreads writes over the buckets of a block. Any value will do.
    # Every search steps over the dead rows of these two.
    *(
        f"ALTER TABLE binsim.{table} SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000)"
        for table in ("_pending", "_edit")
    ),
    # Whoever changes a collection's segments puts their transaction's id here, which fails under a stale snapshot.
    "CREATE TABLE binsim._upkeep (collection_id integer PRIMARY KEY, holder xid8)",
    "INSERT INTO binsim._upkeep SELECT id FROM binsim._collection",
    # Unindexed objects had a collection's first bucket. They move to the tail, which is the upper half of its buckets.
    """
    WITH moved AS (
        UPDATE binsim._object SET bucket = bucket + 2147483648 + (pg_catalog.hashtext(key) & 511)
        WHERE bucket IN (SELECT id::bigint << 32 FROM binsim._collection) RETURNING bucket)
    INSERT INTO binsim._pending SELECT bucket FROM moved""",
    "ALTER TABLE binsim._segment ALTER frequencies DROP NOT NULL",  # NULL if they were not worked out
    # How many objects have been given further runs, for edited metadata, since all of the segment's were written.
    "ALTER TABLE binsim._segment ADD reindexed integer NOT NULL DEFAULT 0",
    "ALTER TABLE binsim._slice ADD first_bucket bigint, ADD attribute integer",
    """
    ALTER TABLE binsim._slice ALTER first_bucket TYPE bigint USING id >> 20 << 16,
        ALTER attribute TYPE integer USING id & 1048575""",
    # The retired functions that read the old id have to go before it can.
    """
    DO $$
    DECLARE
        old record;
    BEGIN
        FOR old IN
            SELECT p.oid::pg_catalog.regprocedure AS signature FROM pg_catalog.pg_proc p
            WHERE p.pronamespace = 'binsim'::pg_catalog.regnamespace
                AND p.proname IN ('_retired_slices', '_retired_drop_segments')
        LOOP
            EXECUTE 'DROP FUNCTION ' || old.signature;
        END LOOP;
    END $$""",
    "ALTER TABLE binsim._slice DROP id, ADD PRIMARY KEY (first_bucket, attribute)",
    # Whoever sees an attribute also sees one at every position below this. Holes lie only above the highest such.
    "ALTER TABLE binsim._attribute ADD dense_before integer",
    "UPDATE binsim._attribute SET dense_before = position",
    "ALTER TABLE binsim._attribute ALTER dense_before SET NOT NULL",
    # The condition keeps a plan that was made for an empty table from looking positions up in this index.
    "CREATE INDEX _attribute_dense ON binsim._attribute (collection_id, dense_before) WHERE dense_before > 0",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
