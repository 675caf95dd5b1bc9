-- The last step of an upgrade, once every function and view has been defined anew.

-- A revision cannot drop a private function or type while our public views, and so users' own, still stand on it. It
-- renames it to _retired_... instead, and by now nothing uses it.
DO $$
DECLARE
    retired record;
BEGIN
    FOR retired IN
        SELECT 'FUNCTION' AS kind, string_agg(p.oid::regprocedure::text, ', ') AS names FROM pg_proc p
        WHERE p.pronamespace = 'binsim'::regnamespace AND starts_with(p.proname, '_retired_')
        UNION ALL
        SELECT 'TYPE', string_agg(t.oid::regtype::text, ', ') FROM pg_type t
        WHERE t.typnamespace = 'binsim'::regnamespace AND starts_with(t.typname, '_retired_') AND t.typtype = 'c'
    LOOP
        CONTINUE WHEN retired.names IS NULL;
        EXECUTE format('DROP %s %s', retired.kind, retired.names);
    END LOOP;
END $$;

-- Roles that were given access get it on whatever is new, too.
SELECT CASE WHEN bool_or(a.privilege_type = 'INSERT') THEN binsim.grant_write(r.rolname) ELSE binsim.grant_read(r.rolname) END
FROM pg_class t, aclexplode(t.relacl) a, pg_roles r
WHERE t.oid = 'binsim._object'::regclass AND r.oid = a.grantee AND r.oid <> t.relowner
    AND a.privilege_type IN ('SELECT', 'INSERT')
GROUP BY r.rolname;
