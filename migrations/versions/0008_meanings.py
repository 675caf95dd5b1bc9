"""Hierarchies, titles, and the cuts of numbers."""

from alembic import op

revision = "0008"
down_revision = "0007"

STATEMENTS = ("ALTER TABLE binsim._attribute ADD title text",)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
