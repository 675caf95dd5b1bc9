-- The last step of an upgrade, once every function and view has been defined anew.

-- Roles that were given access get it on whatever is new, too.
SELECT binsim._set_privileges(role) FROM (SELECT DISTINCT role FROM binsim._grant) given
WHERE binsim._has_privileges(role);

-- Policies stand on functions, so they are written anew too.
SELECT binsim._secure_tables(anew => true) FROM pg_class WHERE oid = 'binsim._secret'::regclass AND relrowsecurity;
SELECT binsim._write_policies(c) FROM binsim._collection c WHERE c.follows IS NOT NULL;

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
