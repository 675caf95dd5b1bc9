"""Conditions on metadata, no sequence or trigger that replication would upset, and repairs of what 0001 let in."""

from alembic import op

revision = "0002"
down_revision = "0001"

STATEMENTS = (
    # The installer drops what is retired, once it has defined the new functions.
    # Users' wide views call the four that stay.
    """
    DO $$
    DECLARE
        old record;
    BEGIN
        FOR old IN
            SELECT p.oid::pg_catalog.regprocedure AS signature, p.proname FROM pg_catalog.pg_proc p
            WHERE p.pronamespace = 'binsim'::pg_catalog.regnamespace AND pg_catalog.starts_with(p.proname, '_')
                AND p.proname NOT IN ('_find', '_state', '_attribute_of', '_state_of')
        LOOP
            EXECUTE 'ALTER FUNCTION ' || old.signature || ' RENAME TO _retired' || old.proname;
        END LOOP;
    END $$""",
    "ALTER TYPE binsim._question RENAME TO _retired_question",
    "DROP TRIGGER IF EXISTS record_edit ON binsim._object",
    "DROP SEQUENCE binsim._ordinal",
    # A DELETE on the view `collections` left these behind.
    *(
        f"DELETE FROM binsim.{table} WHERE {owner} NOT IN (SELECT id FROM binsim._collection)"
        for table, owner in {
            "_object": "collection_id",
            "_attribute": "collection_id",
            "_field": "collection_id",
            "_segment": "first_bucket >> 32",
            "_run": "first_bucket >> 32",
            "_edit": "bucket >> 32",
            "_slice": "id >> 36",
        }.items()
    ),
    # A no-break space in a name now matches a plain one, and the capital Tje, which Python learnt in 3.14, its small
    # letter. Where a collection has both spellings, one takes a suffix.
    """
    UPDATE binsim._attribute a SET name = a.name || respelt.suffix, lookup = respelt.lookup || respelt.suffix
    FROM (
        SELECT collection_id, position, plain AS lookup, CASE
            WHEN pg_catalog.row_number() OVER (PARTITION BY plain ORDER BY plain <> lookup, position) = 1 THEN ''
            ELSE ' (' || position || ')' END AS suffix
        FROM binsim._attribute, pg_catalog.translate(lookup, '\u00a0\u202f\u1c89', '  \u1c8a') plain
    ) respelt
    WHERE (a.collection_id, a.position) = (respelt.collection_id, respelt.position) AND a.lookup <> respelt.lookup
        AND pg_catalog.getdatabaseencoding() = 'UTF8'""",
    "ALTER TABLE binsim._run RENAME places TO slots",
    # Runs from before this revision are taken to hold any text, until their segment's metadata is indexed anew.
    "ALTER TABLE binsim._run ADD holds_dates boolean NOT NULL DEFAULT false",
    """
    CREATE TYPE binsim._question AS (
        collection_id integer, measure integer, weight_a float8, weight_b float8,
        ones_mask varbit,  -- the counted attributes that the query has
        known_mask varbit,  -- those that it knows, or NULL if it knows and counts all
        symmetric_zeros_mask varbit,  -- the counted symmetric ones that it has as 0
        ones integer, known integer, symmetric_zeros integer,  -- how many each of those masks holds
        counted integer,  -- how many attributes the measure counts
        probe varbit,  -- the attributes whose overlap with an object bounds its score
        free_ones integer,  -- how many ones an object can have outside the probe at no cost
        ignore_t boolean,  -- whether the bound must take t as 0
        may_end_early boolean,  -- whether objects' bits may be shorter than the masks
        min_known bigint, min_similarity float8,
        skip_key text COLLATE "C",  -- the stored object that is the query
        new_items text[]  -- the query's items that no object has
    )""",
    """
    CREATE TYPE binsim._condition AS (
        fields text[] COLLATE "C",  -- the stored spellings of its field
        operator text COLLATE "C", is_negated boolean,
        word text COLLATE "C",  -- its value, folded
        kind text COLLATE "C", lows numeric[], highs numeric[],  -- the readings of that value, if it is a quantity
        surely text COLLATE "C", maybe text COLLATE "C", in_range jsonpath  -- see _with_quick_tests
    )""",
    """
    CREATE TYPE binsim._narrowing AS (
        passes_nothing boolean, filter jsonpath,
        -- The attributes whose known state must be 1 or 0, and must not be.
        tests_states boolean, required_ones varbit, required_zeros varbit, banned_ones varbit, banned_zeros varbit,
        conditions binsim._condition[], may_meet jsonpath, surely_meets jsonpath  -- see _quick_test
    )""",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
