"""Lists for what is rare: an object's last few items, and the slices that few buckets are in."""

from alembic import op

revision = "0005"
down_revision = "0004"

STATEMENTS = (
    # The positions of the further ones of `bits`, ascending, or NULL. None is below HEAD_BITS or within `bits`.
    "ALTER TABLE binsim._object ADD later_ones integer[]",
    # Those of them that are unknown, or NULL. If there are any, `unknown` is not NULL, though it may hold only zeros.
    "ALTER TABLE binsim._object ADD later_unknown integer[]",
    # Slices with few ones, as pairs of an attribute and a bucket in ascending order. An attribute lies in one row.
    """
    CREATE TABLE binsim._listing (
        first_bucket bigint NOT NULL,  -- of its segment
        last_attribute integer NOT NULL,
        attributes integer[] NOT NULL,
        slots integer[] NOT NULL,  -- buckets, counted from first_bucket
        PRIMARY KEY (first_bucket, last_attribute)
    )""",
    "ALTER TABLE binsim._listing ALTER attributes SET STORAGE PLAIN, ALTER slots SET STORAGE PLAIN",
    # The attributes that `frequencies` are of, ascending. NULL stands for 0, 1, 2, ...
    "ALTER TABLE binsim._segment ADD tallied_attributes integer[]",
    "ALTER TABLE binsim._tenant ADD later_items integer[]",  # as later_ones, for `items`
    # Rows of a long INSERT on the view of objects, until its statement ends. None is ever committed.
    """
    CREATE UNLOGGED TABLE binsim._staged (
        batch bigint NOT NULL,
        arrival bigint NOT NULL,
        collection_id integer NOT NULL,
        key text COLLATE "C" NOT NULL,
        items text[] COLLATE "C",
        bits varbit,
        metadata jsonb,
        PRIMARY KEY (batch, collection_id, key)
    )""",
    # An object's attributes, as the columns of _object hold them.
    "CREATE TYPE binsim._parts AS (bits varbit, unknown varbit, later_ones integer[], later_unknown integer[])",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
