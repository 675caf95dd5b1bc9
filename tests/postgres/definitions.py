"""Everything that the `binsim` schema is made of, as text that two databases can compare."""

from tests.servers import execute

_DEFINITIONS = """
    WITH relations AS (SELECT * FROM pg_class WHERE relnamespace = 'binsim'::regnamespace),
    definitions (catalog, id, rights, definition) AS (
        SELECT 'pg_proc', oid, coalesce(proacl, acldefault('f', proowner)),
            CASE prokind WHEN 'a' THEN oid::regprocedure::text ELSE pg_get_functiondef(oid) END
        FROM pg_proc WHERE pronamespace = 'binsim'::regnamespace
        UNION ALL  -- Tables, views, indexes, sequences and composite types.
        SELECT 'pg_class', oid, relacl, concat_ws(' ', relname, relkind, relpersistence, relreplident, relrowsecurity,
            reloptions, pg_get_viewdef(oid), pg_get_indexdef(oid), pg_get_partkeydef(oid))
        FROM relations
        UNION ALL  -- Their columns and fields, in order. A dropped column leaves a gap in `attnum`.
        SELECT NULL, NULL, attacl, concat_ws(' ', relname, rank() OVER (PARTITION BY relname ORDER BY attnum), attname,
            format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attidentity, attgenerated,
            attstorage, attcompression, attstattarget, pg_get_expr(adbin, adrelid), col_description(attrelid, attnum))
        FROM relations r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped
        LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        UNION ALL
        SELECT 'pg_constraint', oid, NULL, concat_ws(' ', conrelid::regclass, conname, pg_get_constraintdef(oid))
        FROM pg_constraint WHERE connamespace = 'binsim'::regnamespace
            AND contype <> 'n'  -- The columns show NOT NULL. PostgreSQL 18 names it after a column's first name.
        UNION ALL
        SELECT 'pg_trigger', t.oid, NULL, concat_ws(' ', pg_get_triggerdef(t.oid), tgenabled)
        FROM relations r JOIN pg_trigger t ON tgrelid = r.oid AND NOT tgisinternal
        UNION ALL
        SELECT 'pg_rewrite', w.oid, NULL, pg_get_ruledef(w.oid)
        FROM relations r JOIN pg_rewrite w ON ev_class = r.oid AND rulename <> '_RETURN'
        UNION ALL
        SELECT NULL, NULL, NULL, p::text FROM pg_policies p WHERE schemaname = 'binsim'
        UNION ALL
        SELECT NULL, NULL, NULL, concat_ws(' ', relname, seqtypid::regtype, seqincrement, seqmin, seqmax, seqcache)
        FROM relations r JOIN pg_sequence ON seqrelid = r.oid
        UNION ALL  -- Domains and enumerations.
        SELECT 'pg_type', t.oid, NULL, concat_ws(' ', typname, format_type(typbasetype, typtypmod), typnotnull,
            ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder))
        FROM pg_type t WHERE typnamespace = 'binsim'::regnamespace AND typtype IN ('d', 'e')
    )
    SELECT concat_ws(E'\\n', definition, obj_description(id, catalog),
        (SELECT 'granted to all: ' || string_agg(privilege_type, ' ' ORDER BY privilege_type)
            FROM aclexplode(rights) WHERE grantee = 0))
    FROM definitions"""


def definitions(url):
    """Of the rights it shows only those given to everyone, because roles differ between databases."""
    return sorted(text for (text,) in execute(url, _DEFINITIONS))
