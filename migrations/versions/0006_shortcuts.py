"""What lets a search pass over a segment: a client's copy of it, or tables of its hashes."""

from alembic import op

revision = "0006"
down_revision = "0005"

STATEMENTS = (
    # The probe's positions from HEAD_BITS on, if they are few.
    "ALTER TYPE binsim._question ADD ATTRIBUTE later_probe integer[]",
    # A segment that is built again at the same buckets is another one.
    "ALTER TABLE binsim._segment ADD identity uuid NOT NULL DEFAULT pg_catalog.gen_random_uuid()",
    # A table lists the 64-bit words of some segments' hashes, under each of their four parts.
    """
    CREATE TABLE binsim._hash_part (
        collection_id integer NOT NULL,
        hash_table integer NOT NULL,
        part_key integer NOT NULL,  -- which part of which word, and its value
        hashed_words bigint[] NOT NULL,
        hashed_buckets integer[] NOT NULL,  -- of each of those, counted from the collection's tail
        PRIMARY KEY (collection_id, hash_table, part_key)
    )""",
    "ALTER TABLE binsim._segment ADD hash_table integer, ADD hash_words integer",
    """
    CREATE TYPE binsim._head_start AS (
        hits binsim._hit[],  -- some objects, in order
        covered uuid[],  -- the segments whose k best are among those
        is_whole boolean,  -- whether nothing else is left to search
        shortfall text  -- see _check_proposal
    )""",
    """
    CREATE TYPE binsim._proposal AS (
        outline bytea,  -- of the question that it answers
        segments uuid[], server_start bytea, next_transaction xid8,  -- what was copied, where and when
        keys text[] COLLATE "C",
        -- Each copied object that is not among the keys comes after this in the order of matches.
        last_distance float8, last_unknown integer, last_key text COLLATE "C"
    )""",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
