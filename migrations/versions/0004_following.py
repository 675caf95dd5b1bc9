"""Collections that follow a table, their tenants, and rights for one collection."""

from alembic import op

revision = "0004"
down_revision = "0003"

STATEMENTS = (
    # Which table and columns a collection follows, or NULL. follow/setup.sql lists its fields.
    "ALTER TABLE binsim._collection ADD follows jsonb",
    "CREATE INDEX _collection_follows ON binsim._collection (id) WHERE follows IS NOT NULL",
    'ALTER TABLE binsim._object ADD tenant text COLLATE "C"',  # as JSON
    "CREATE INDEX _object_tenant ON binsim._object (collection_id, tenant) WHERE tenant IS NOT NULL",
    # A tenant has had the items in any of its rows here. It is not unique, so that no writer waits for another.
    """
    CREATE TABLE binsim._tenant (
        collection_id integer NOT NULL,
        tenant text COLLATE "C" NOT NULL,
        word text COLLATE "C",  -- its folded text, by which a condition finds it
        items varbit NOT NULL
    )""",
    "CREATE INDEX _tenant_word ON binsim._tenant (collection_id, word)",
    "CREATE INDEX _tenant_tenant ON binsim._tenant (collection_id, tenant)",
    """
    CREATE TABLE binsim._grant (
        role name NOT NULL,
        collection_id integer REFERENCES binsim._collection ON DELETE CASCADE,  -- NULL for every collection
        can_write boolean NOT NULL,
        UNIQUE NULLS NOT DISTINCT (role, collection_id)
    )""",
    """
    INSERT INTO binsim._grant
    SELECT r.rolname, NULL, pg_catalog.bool_or(a.privilege_type = 'INSERT')
    FROM pg_catalog.pg_class t, pg_catalog.aclexplode(t.relacl) a, pg_catalog.pg_roles r
    WHERE t.oid = 'binsim._object'::pg_catalog.regclass AND r.oid = a.grantee AND r.oid <> t.relowner
        AND a.privilege_type IN ('SELECT', 'INSERT')
    GROUP BY r.rolname""",
    # It signs the passes that let a tenant use the index. It gets its row when row-level security is turned on.
    "CREATE TABLE binsim._secret (secret text NOT NULL)",
    *(f"ALTER TABLE binsim.{table} REPLICA IDENTITY FULL" for table in ("_tenant", "_grant", "_secret")),
    'ALTER TYPE binsim._narrowing ADD ATTRIBUTE tenants text[] COLLATE "C"',  # Only their objects can pass.
    """
    CREATE TYPE binsim._change AS (
        action text,  -- write, edit (of metadata alone) or delete
        key text COLLATE "C", items text[] COLLATE "C", bits varbit, unknown varbit, metadata jsonb,
        tenant text COLLATE "C"
    )""",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
