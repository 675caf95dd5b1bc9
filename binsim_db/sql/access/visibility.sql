-- What the current role may see of a collection that follows a table with row-level security.
--
-- Such a collection is "guarded" for a role that the table's policies apply to. The role then sees it as if it held
-- only the rows that they show: their objects, and in an open collection only the items that those have had. The index
-- is hidden.
--
-- The functions that ask the table run as the role itself, so the policies decide. They set search_path because our own
-- policies call them under whatever path the role chose.

CREATE OR REPLACE FUNCTION binsim._is_guarded(c binsim._collection) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source regclass := CASE WHEN c.follows IS NOT NULL THEN binsim._source_of(c) END;
BEGIN
    -- Once the table is gone, nothing says who might see its rows.
    RETURN CASE WHEN source IS NULL THEN c.follows IS NOT NULL AND row_security_active('binsim._object')
        ELSE row_security_active(source) END;
END $$;

-- The table, if the collection is guarded and the role may read the given column of it.
CREATE OR REPLACE FUNCTION binsim._readable_source(c binsim._collection, part text) RETURNS regclass
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    source regclass := CASE WHEN c.follows ? 'kind' AND c.follows ? part THEN binsim._source_of(c) END;
BEGIN
    RETURN (
        SELECT source FROM pg_class t JOIN pg_attribute a ON a.attrelid = t.oid
        WHERE t.oid = source AND a.attname = (c.follows ->> part)::name AND row_security_active(source)
            AND has_schema_privilege(t.relnamespace, 'USAGE') AND has_column_privilege(source, a.attnum, 'SELECT'));
END $$;

-- A role that may not read a guarded table would otherwise find the collection empty, and never learn why.
CREATE OR REPLACE FUNCTION binsim._check_source_is_readable(c binsim._collection) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    source regclass := CASE WHEN row_security_active('binsim._object'::regclass) THEN binsim._source_of(c) END;
BEGIN
    IF row_security_active(source) AND NOT has_any_column_privilege(source, 'SELECT') THEN
        RAISE 'permission denied for the table that the collection % follows', binsim._quoted(c.name)
            USING ERRCODE = 'insufficient_privilege', HINT = format('Its owner gives it with GRANT SELECT ON %s TO %I.', source, current_user);
    END IF;
END $$;

-- Whether the table's policies look at no other column than the tenant. A role that sees one row of a tenant then sees
-- all.
CREATE OR REPLACE FUNCTION binsim._policies_go_by_tenant(source regclass, tenant name) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE {{BY_INDEX}} AS $$
BEGIN
    RETURN NOT EXISTS (
        SELECT FROM pg_policy p WHERE p.polrelid = source AND p.polcmd IN ('r', '*') AND (
            -- A whole row, or a system column, leaves no trace among the dependencies.
            strpos(p.polqual::text, ':varattno 0 ') + strpos(p.polqual::text, ':varattno -') > 0 OR EXISTS (
                SELECT FROM pg_depend d JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
                WHERE d.classid = 'pg_policy'::regclass AND d.objid = p.oid AND d.refclassid = 'pg_class'::regclass
                    AND d.refobjid = source AND a.attname <> tenant)));
END $$;

-- The tenants whose rows the role sees, or NULL if visibility does not go by tenant.
CREATE OR REPLACE FUNCTION binsim._visible_tenants(c binsim._collection) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source regclass := binsim._readable_source(c, 'tenant');
    query text;
    tenants text[];
BEGIN
    IF source IS NULL OR NOT binsim._policies_go_by_tenant(source, c.follows ->> 'tenant') THEN
        RETURN NULL;
    END IF;
    -- It steps from each tenant to the next, which takes one look at an index for each.
    query := format($query$
        WITH RECURSIVE seen (%1$I) AS (
            (SELECT %1$I FROM %2$s ORDER BY 1 LIMIT 1)
            UNION ALL
            SELECT later.* FROM seen, LATERAL (SELECT %1$I FROM %2$s r WHERE r.%1$I > seen.%1$I ORDER BY 1 LIMIT 1) later)
        SELECT ARRAY(SELECT %3$s FROM seen r UNION ALL (SELECT 'null' FROM %2$s WHERE %1$I IS NULL LIMIT 1))$query$,
        c.follows ->> 'tenant', source, binsim._tenant_of_row(c, source));
    PERFORM set_config('search_path', c.follows ->> 'search_path', true);
    EXECUTE query INTO tenants;
    RETURN tenants;
END $$;

CREATE OR REPLACE FUNCTION binsim._visible_keys(c binsim._collection) RETURNS SETOF text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_seqscan = on SET enable_bitmapscan = on AS $$
DECLARE
    source regclass := binsim._readable_source(c, 'key');
    query text;
BEGIN
    IF source IS NOT NULL THEN
        query := format('SELECT (%s)::text FROM %s r', binsim._column_value(source, c.follows ->> 'key'), source);
        PERFORM set_config('search_path', c.follows ->> 'search_path', true);
        RETURN QUERY EXECUTE query;
    END IF;
END $$;

-- Marks the items that the role's objects have had, as far as the last of them.
CREATE OR REPLACE FUNCTION binsim._visible_items(c binsim._collection) RETURNS varbit
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    strings varbit[] := ARRAY(SELECT t.items FROM binsim._tenant t WHERE t.collection_id = c.id);
    positions integer[];
    seen binsim._parts;
BEGIN
    IF strings <> '{}' THEN
        positions := ARRAY(SELECT unnest(t.later_items) FROM binsim._tenant t WHERE t.collection_id = c.id);
    ELSE
        WITH visible AS MATERIALIZED (
            SELECT o.bits, o.later_ones FROM binsim._object o
            WHERE o.collection_id = c.id AND o.key = ANY (ARRAY(SELECT binsim._visible_keys(c)) COLLATE "C"))
        SELECT ARRAY(SELECT bit_or(bits) FROM visible GROUP BY length(bits)), ARRAY(SELECT DISTINCT unnest(later_ones) FROM visible)
        INTO strings, positions;
    END IF;
    seen := binsim._united(strings, positions);
    RETURN binsim._whole(seen.bits, seen.later_ones);
END $$;

-- A pass proves, for the length of one statement, that the role may read a collection, or some of its tenants. A view reads
-- its tables with its owner's rights, but calls its functions as the role. So only here can the two be put together.
CREATE OR REPLACE FUNCTION binsim._signature(secret text, id integer, tenants text[]) RETURNS bytea
LANGUAGE sql STABLE
RETURN sha256(convert_to(
    jsonb_build_array(secret, id, tenants, pg_backend_pid(), extract(epoch FROM statement_timestamp()), secret)::text, 'UTF8'));

CREATE OR REPLACE VIEW binsim._pass WITH (security_barrier) AS
SELECT c.id, tenants, binsim._signature(s.secret, c.id, tenants) AS signature
FROM binsim._secret s, binsim._collection c, binsim._visible_tenants(c) tenants
WHERE c.id <@ binsim._granted(to_write => false);

-- A search among the tenants of a pass, with our owner's rights, so that it can use the index. The caller may have made
-- up every other argument. Whatever they are, only those tenants' objects are scored.
CREATE OR REPLACE FUNCTION binsim._search_with_pass(
    pass binsim._pass, question binsim._question, narrowing binsim._narrowing, among text[], cap float8, k bigint
) RETURNS binsim._hit[] LANGUAGE plpgsql STABLE SECURITY DEFINER {{PINNED}} AS $$
BEGIN
    IF (pass.tenants IS NOT NULL AND pass.signature = (
        SELECT binsim._signature(s.secret, question.collection_id, pass.tenants) FROM binsim._secret s)) IS NOT TRUE THEN
        RAISE 'This pass is not valid.' USING ERRCODE = 'insufficient_privilege';
    END IF;
    narrowing.passes_nothing := false;
    narrowing.tenants := CASE WHEN narrowing.tenants IS NULL THEN pass.tenants
        ELSE ARRAY(SELECT unnest(narrowing.tenants) INTERSECT SELECT unnest(pass.tenants) COLLATE "C") END;
    question.may_end_early := true;
    RETURN binsim._search(question, narrowing, among, cap, k);
END $$;

-- _search, among the objects that the role may see.
CREATE OR REPLACE FUNCTION binsim._search_visible(
    c binsim._collection, question binsim._question, narrowing binsim._narrowing, among text[], cap float8, k bigint,
    start binsim._head_start
) RETURNS binsim._hit[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    pass binsim._pass;
BEGIN
    IF c.is_spread THEN
        RETURN binsim._search_everywhere(c, question, narrowing, among, cap, k);
    ELSIF c.follows IS NULL THEN
        RETURN binsim._search(question, narrowing, among, cap, k, start);
    ELSIF c.follows ? 'tenant' AND narrowing.passes_nothing IS NOT NULL THEN
        narrowing.tenants := binsim._tenants_wanted(c, narrowing);
    END IF;
    IF NOT binsim._is_guarded(c) THEN
        RETURN binsim._search(question, narrowing, among, cap, k, start);
    END IF;
    -- The role cannot see whether any object has unknowns.
    question.ignore_t := {{MEASURE_FALLS_WITH_T}}[question.measure];
    SELECT * INTO pass FROM binsim._pass WHERE id = c.id;
    IF pass.tenants IS NOT NULL THEN
        RETURN binsim._search_with_pass(pass, question, narrowing, among, cap, k);
    END IF;
    RETURN binsim._search(question, narrowing,
        ARRAY(SELECT key FROM binsim._visible_keys(c) key WHERE among IS NULL OR key IN (SELECT unnest(among))), cap, k);
END $$;
