"""Hierarchies, titles, and the cuts of numbers."""

from alembic import op

revision = "0008"
down_revision = "0007"

STATEMENTS = (
    # What a collection knows of a name, whether or not that is an attribute yet. A lookup is as in _attribute.
    """
    CREATE TABLE binsim._concept (
        collection_id integer NOT NULL,
        lookup text COLLATE "C" PRIMARY KEY,
        name text NOT NULL,
        parents text[] COLLATE "C",  -- their lookups, or NULL if it is no term of the hierarchy
        same_as text,  -- for an alternative id, the name of its term
        title text,
        title_lookup text COLLATE "C"
    )""",
    "CREATE INDEX _concept_title ON binsim._concept (title_lookup)",
    # They spare every other collection a look at that table.
    "ALTER TABLE binsim._collection ADD has_concepts boolean NOT NULL DEFAULT false",
    "ALTER TABLE binsim._collection ADD has_hierarchy boolean NOT NULL DEFAULT false",
    # A metadata field that is cut into attributes. `bins` in a collection's `reading` lists them, without positions.
    """
    CREATE TYPE binsim._bin AS (
        field text,
        ranks text[],  -- its labels from the lowest on, which stand for 0, 1, ..., or NULL if it holds numbers
        cuts numeric[],  -- ascending
        attributes text[],  -- for each cut, the attribute that says whether a value reaches it
        positions integer[]
    )""",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
