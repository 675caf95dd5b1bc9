"""Weights of attributes."""

from alembic import op

revision = "0007"
down_revision = "0006"

STATEMENTS = (
    "ALTER TABLE binsim._attribute ADD weight float8",  # as it was given, or NULL
    # Its part of a column that was cut into several attributes, or NULL. It weighs so much unless it has a weight.
    "ALTER TABLE binsim._attribute ADD share float8",
    "ALTER TABLE binsim._collection ADD other_weight float8 NOT NULL DEFAULT 1",  # of an attribute that has neither
    # Weights are added up as whole multiples of this unit. It is NULL if every attribute weighs 1.
    "ALTER TABLE binsim._collection ADD weight_unit float8",
    # The index measures an object's weight in steps of so many units, and keeps that in `ones` in place of a count.
    "ALTER TABLE binsim._collection ADD weight_step bigint",
    "ALTER TABLE binsim._object ADD weighed bigint",  # the weight of its known ones, in units
    """
    CREATE TYPE binsim._weighing AS (
        collection_id integer, unit float8, step bigint,
        first_units bigint[],  -- the weights of the first positions
        attributes integer[], units bigint[], levels integer[],  -- of the query's ones
        most_shared float8[],  -- see _most_shared
        known_mask varbit, left_out_mask varbit, symmetric_zeros_mask varbit,  -- each NULL if scoring needs none
        -- What the query's ones weigh, and those masks. A sum that is not worth its cost is larger than any.
        of_ones bigint, of_known bigint, of_left_out bigint, of_symmetric_zeros bigint
    )""",
    """
    ALTER TYPE binsim._question
        ADD ATTRIBUTE probed integer,  -- the highest count that a bucket can have
        ADD ATTRIBUTE is_plain boolean,  -- whether it has no weights, no known_mask and no symmetric zeros
        ADD ATTRIBUTE planes varbit[],  -- see _level_of; NULL without weights, as the next is
        ADD ATTRIBUTE weighing binsim._weighing""",
    "ALTER TYPE binsim._hit ADD ATTRIBUTE sums float8[]",  # what q, r, s, t and t_symmetric weigh, or NULL
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
