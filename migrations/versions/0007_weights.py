"""Weights of attributes."""

from alembic import op

revision = "0007"
down_revision = "0006"

STATEMENTS = (
    "ALTER TABLE binsim._attribute ADD weight float8",  # as it was given, or NULL
    # Its part of a column that was cut into several attributes, or NULL. It weighs so much unless it has a weight.
    "ALTER TABLE binsim._attribute ADD share float8",
    "ALTER TABLE binsim._collection ADD other_weight float8 NOT NULL DEFAULT 1",  # of an attribute that has neither
    # Weights are added up as whole multiples of this power of two. It is NULL if every attribute weighs 1.
    "ALTER TABLE binsim._collection ADD weight_unit float8",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
