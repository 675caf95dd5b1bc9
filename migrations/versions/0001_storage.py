"""Collections, attributes, objects, the search index, and the public result types."""

from alembic import op

revision = "0001"
down_revision = None

STATEMENTS = (
    """
    CREATE TABLE binsim._collection (
        id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        name text COLLATE "C" NOT NULL UNIQUE,
        measure text,  -- NULL: follows the attributes' kinds
        is_open boolean NOT NULL,
        symmetric_mask varbit NOT NULL DEFAULT B'',  -- attributes past its end are asymmetric
        fingerprint_order boolean NOT NULL DEFAULT false,  -- hex has each byte's lowest bit first
        reading jsonb NOT NULL DEFAULT '{}',  -- what ingest remembers of earlier files
        -- Writers hold FOR KEY SHARE. Changing this key waits for them, and fails their stale snapshots.
        generation bigint NOT NULL DEFAULT 0,
        created_at timestamptz NOT NULL DEFAULT now(),
        UNIQUE (id, generation)
    )""",
    """
    CREATE TABLE binsim._attribute (
        collection_id integer NOT NULL,
        position integer NOT NULL,
        name text NOT NULL,
        lookup text COLLATE "C" NOT NULL,  -- the collection's id and the folded name
        present_label text,
        absent_label text,
        PRIMARY KEY (collection_id, position),
        EXCLUDE USING hash (lookup WITH =)  -- unique, and quicker to probe than a B-tree of text
    )""",
    # Not unique: two writers that bring the same field must not wait for each other.
    'CREATE TABLE binsim._field (collection_id integer NOT NULL, name text COLLATE "C" NOT NULL)',
    "CREATE INDEX _field_name ON binsim._field (collection_id, name)",
    # One step of the sequence numbers a whole batch.
    "CREATE SEQUENCE binsim._ordinal INCREMENT BY 1048576",
    """
    CREATE TABLE binsim._object (
        bucket bigint NOT NULL,  -- collection << 32 | segment << 16 | place; segment 0 is unindexed
        ordinal bigint NOT NULL,  -- order of arrival
        collection_id integer NOT NULL,
        ones integer NOT NULL,  -- how many attributes are known to be present
        -- 1 where present or unknown. Never empty. In an open collection it may end early: the rest is absent.
        bits varbit NOT NULL,
        metadata jsonb,  -- NULL when empty. A scan reaches it sooner here than after a NULL and the key.
        unknown varbit,  -- as long as bits, or NULL when all is known
        key text COLLATE "C" NOT NULL,
        PRIMARY KEY (collection_id, key)
    ) WITH (autovacuum_vacuum_scale_factor = 0.03)  -- every search steps over dead unindexed rows
    """,
    "CREATE INDEX _object_bucket ON binsim._object (bucket)",
    """
    CREATE TABLE binsim._segment (
        first_bucket bigint PRIMARY KEY,
        buckets integer NOT NULL,
        objects integer NOT NULL,  -- when it was built
        has_unknown boolean NOT NULL,
        common_share real NOT NULL,  -- slices fuller than this are merged before they are counted
        floors integer[] NOT NULL,  -- the distinct values of a bucket's fewest ones, ascending
        floor_ends integer[] NOT NULL,  -- how many buckets have that floor or a lower one
        frequencies integer[] NOT NULL  -- the column sums of its objects' bits, when it was built
    )""",
    """
    CREATE TABLE binsim._slice (
        id bigint PRIMARY KEY,  -- (first bucket >> 16) << 20 | attribute
        bits varbit NOT NULL  -- bit i: may a member of bucket i have the attribute? No row if none may.
    )""",
    "ALTER TABLE binsim._slice ALTER bits SET STORAGE PLAIN",
    """
    CREATE TABLE binsim._run (
        first_bucket bigint NOT NULL,  -- of its segment
        field text COLLATE "C" NOT NULL,
        is_nested boolean NOT NULL,  -- its values lie within arrays or objects
        bounds jsonb,  -- its lowest and highest value, of one type; NULL if they may be anything
        places integer[] NOT NULL  -- the buckets that held them, counted from first_bucket
    )""",
    "ALTER TABLE binsim._run ALTER places SET STORAGE EXTERNAL",
    "CREATE INDEX _run_field ON binsim._run (first_bucket, field)",
    # Buckets in which metadata changed after their runs were written. Not unique, so that no writer waits.
    "CREATE TABLE binsim._edit (bucket bigint NOT NULL)",
    "CREATE INDEX _edit_bucket ON binsim._edit (bucket)",
    # Without a key or this, a database that publishes all its tables refuses to delete from them.
    *(f"ALTER TABLE binsim.{table} REPLICA IDENTITY FULL" for table in ("_field", "_run", "_edit")),
    """
    CREATE TYPE binsim.match AS (
        rank bigint, key text, similarity float8, distance float8,
        q bigint, r bigint, s bigint, t bigint, unknown bigint, metadata jsonb
    )""",
    """
    CREATE TYPE binsim.comparison AS (
        measure text, similarity float8, distance float8,
        q bigint, r bigint, s bigint, t bigint, unknown bigint
    )""",
    """
    CREATE TYPE binsim.relation AS (
        rank bigint, attribute text, similarity float8, distance float8,
        q bigint, r bigint, s bigint, t bigint, unknown bigint
    )""",
    "CREATE TYPE binsim.counts AS (q bigint, r bigint, s bigint, t bigint)",
    # A named type, because the planner never works out an anonymous record ahead of time.
    """
    CREATE TYPE binsim._chosen_measure AS (
        number integer, label text, counts_all boolean, weight_a float8, weight_b float8
    )""",
    """
    CREATE TYPE binsim._question AS (
        collection_id integer, measure integer, weight_a float8, weight_b float8,
        -- The query's counted attributes: those it has, those it knows (NULL: all), its symmetric zeros.
        ones_mask varbit, known_mask varbit, symmetric_zeros_mask varbit,
        ones integer, known integer, symmetric_zeros integer, counted integer,
        probe varbit,  -- the attributes whose overlap with an object bounds its score
        slack integer,  -- how many ones an object can have outside the probe at no cost
        ignore_t boolean, ragged boolean, min_known bigint, min_similarity float8,
        skip_key text, filter jsonpath,
        required_mask varbit, required_values varbit, banned_mask varbit, banned_values varbit
    )""",
    """
    CREATE TYPE binsim._hit AS (
        distance float8, unknown integer, key text COLLATE "C",
        q integer, r integer, s integer, t integer, t_symmetric integer, metadata jsonb
    )""",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
