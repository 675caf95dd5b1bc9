-- Keys are text, but a caller's are often numbers or uuids, which PostgreSQL does not cast to text by itself. So each
-- function that takes a key gets a twin that takes any type. The twins are made from the catalog, so they cannot drift.
DO $$
DECLARE
    original record;
    key_parameter CONSTANT text := '\m(key|a|b) text(?: DEFAULT NULL::text)?(?=,)';
    twin text;
BEGIN
    FOR original IN
        SELECT p.oid, p.proname, p.provolatile, p.prorows, p.procost, p.proretset,
            (SELECT string_agg(quote_ident(name) || CASE WHEN name IN ('key', 'a', 'b') THEN '::pg_catalog.text' ELSE '' END,
                ', ' ORDER BY nth) FROM unnest(p.proargnames[:p.pronargs]) WITH ORDINALITY parameter (name, nth)) AS arguments
        FROM pg_proc p
        WHERE p.pronamespace = 'binsim'::regnamespace AND p.proname IN ('nearest', 'suggest', 'put', 'compare')
            AND p.proargtypes[1] = 'text'::regtype
    LOOP
        twin := regexp_replace(pg_get_function_arguments(original.oid), key_parameter, '\1 anyelement', 'g');
        EXECUTE format('CREATE OR REPLACE FUNCTION binsim.%I(%s) RETURNS %s LANGUAGE sql %s COST %s %s AS %L',
            original.proname, twin, pg_get_function_result(original.oid),
            CASE original.provolatile WHEN 's' THEN 'STABLE' END, original.procost,
            CASE WHEN original.proretset THEN 'ROWS ' || original.prorows END,
            format('SELECT * FROM binsim.%I(%s)', original.proname, original.arguments));
        EXECUTE format('COMMENT ON FUNCTION binsim.%I(%s) IS %L', original.proname,
            regexp_replace(pg_get_function_identity_arguments(original.oid), key_parameter, '\1 anyelement', 'g'),
            'The same, for keys of another type than text.');
    END LOOP;
END $$;
