"""What binsim.recommend and binsim.suggest give. A named type can gain columns under users' views."""

from alembic import op

revision = "0009"
down_revision = "0008"

STATEMENTS = (
    """
    CREATE TYPE binsim.recommendation AS (
        rank bigint, key text, similarity float8, distance float8, q bigint, r bigint, s bigint, t bigint,
        unknown bigint, metadata jsonb, example text
    )""",
    """
    CREATE TYPE binsim.suggestion AS (
        rank bigint, attribute text, state text, votes bigint, voters bigint, share float8, best_similarity float8
    )""",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
