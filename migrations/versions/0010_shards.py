"""A coordinator and its shards. docs/shards.md explains the method."""

from alembic import op

revision = "0010"
down_revision = "0009"

STATEMENTS = (
    # It has one row, once `db shard` has been given this database as the coordinator or as a shard.
    """
    CREATE TABLE binsim._site (
        identity uuid PRIMARY KEY,
        coordinator uuid,  -- that one's identity, or NULL until this database has joined it
        home text,  -- that one's _home() when `db shard` last ran
        shard integer,  -- from 0, or NULL on the coordinator
        shards integer,
        names text[],  -- on the coordinator, what to call each shard in a message
        seconds integer  -- and how long a shard may take over a question
    )""",
    "ALTER TABLE binsim._collection ADD is_spread boolean NOT NULL DEFAULT false",  # Its objects are on shards.
    "ALTER TABLE binsim._collection ADD is_share boolean NOT NULL DEFAULT false",  # true on a shard
    """
    ALTER TABLE binsim._upkeep
        ADD edition bigint NOT NULL DEFAULT 0,  -- how many steps the collection has taken
        ADD delivered bigint NOT NULL DEFAULT 0,  -- the stamp of its last delivery
        ADD paused_until timestamptz  -- Writers make no delivery for a while after one has failed.
    """,
    # The coordinator has the last word on a claimed key: its object is in _object here, or else it has been deleted.
    """
    CREATE TABLE binsim._claim (
        collection_id integer NOT NULL,
        key text COLLATE "C" NOT NULL,
        is_renewed boolean NOT NULL DEFAULT false,
        PRIMARY KEY (collection_id, key)
    ) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000)""",
    # A change to all of a collection's objects, which the shards may still have to make.
    """
    CREATE TABLE binsim._step (
        collection_id integer NOT NULL,
        edition bigint NOT NULL,  -- that it leads to
        writer xid8 NOT NULL,
        action text COLLATE "C" NOT NULL,
        details jsonb NOT NULL,  -- the fields of a _reshaping
        PRIMARY KEY (collection_id, edition)
    )""",
    # A part of the coordinator's catalog that has changed since the last delivery: the collection's row, its
    # concepts, or the attribute at a position.
    """
    CREATE TABLE binsim._unsent (
        collection_id integer NOT NULL,
        part text COLLATE "C" NOT NULL,
        position integer,
        writer xid8 NOT NULL
    ) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000)""",
    "CREATE INDEX _unsent_collection ON binsim._unsent (collection_id)",
    "ALTER TABLE binsim._unsent REPLICA IDENTITY FULL",
    # A transaction of a client that spans the shards. Only that client can be sure that they have all finished it. So
    # one that was committed and then cut off stays here for good, in case a shard comes back with it still prepared.
    """
    CREATE TABLE binsim._spanning (
        name uuid PRIMARY KEY,
        is_committed boolean NOT NULL DEFAULT false,
        is_settled boolean NOT NULL DEFAULT false  -- Every shard has been seen to since.
    )""",
    """
    CREATE TYPE binsim._reshaping AS (
        width integer,  -- of the collection before the change
        added integer, are_unknown boolean,  -- for widening
        dropped integer[], shortest integer,  -- for narrowing
        sources integer[], targets integer[], bins binsim._bin[], starts integer[], parents integer[],  -- for rewriting
        claimed text[]  -- the keys whose objects on the shards were out of date by then
    )""",
    # An object on its way between two databases, with its bits in hex.
    """
    CREATE TYPE binsim._parcel AS (
        key text COLLATE "C", ordinal bigint, metadata jsonb,
        width integer, bits text, unknown text, later_ones integer[], later_unknown integer[]
    )""",
    """
    CREATE TYPE binsim._expectation AS (
        coordinator uuid, home text, shards integer, collection_id integer, edition bigint, delivered bigint
    )""",
    """
    CREATE TYPE binsim._delivery AS (
        stamp bigint,  -- NULL if it only brings the shard up to the edition
        steps binsim._step[],
        collection binsim._collection,  -- NULL if it has not changed, as the concepts are
        concepts binsim._concept[],
        positions integer[],  -- those that have changed, or NULL for all
        attributes binsim._attribute[],  -- at those positions
        fields text[]
    )""",
    # Which objects a reader wants. A field that is NULL leaves none out.
    """
    CREATE TYPE binsim._selection AS (
        narrowing binsim._narrowing, keys text[] COLLATE "C",
        after text COLLATE "C", prefix text COLLATE "C", containing text COLLATE "C",
        most bigint  -- Only so many are wanted, from the lowest key on.
    )""",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
