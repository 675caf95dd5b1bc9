"""What lets a search pass over a segment: a client's copy of it, or tables of its hashes."""

from alembic import op

revision = "0006"
down_revision = "0005"

STATEMENTS = (
    # The probe's positions from HEAD_BITS on, if they are few.
    "ALTER TYPE binsim._question ADD ATTRIBUTE later_probe integer[]",
    # A segment that is built again at the same buckets is another one.
    "ALTER TABLE binsim._segment ADD identity uuid NOT NULL DEFAULT pg_catalog.gen_random_uuid()",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
