-- The tenants of a followed table: which items each has had, and which of them a search is confined to.

-- Notes the tenants of some objects that were just written, and in an open collection the items that are new to them.
CREATE OR REPLACE FUNCTION binsim._note_tenants(c binsim._collection, tenants text[], objects binsim._parts[])
RETURNS void LANGUAGE plpgsql SET work_mem = '128MB' AS $$
BEGIN
    WITH given AS NOT MATERIALIZED (
        SELECT unnest(tenants) COLLATE "C" AS tenant, unnest(CASE WHEN c.is_open THEN objects END) AS parts
    ), written AS (
        SELECT tenant,
            binsim._united(array_agg(bits) FILTER (WHERE bits IS NOT NULL), array_agg(later) FILTER (WHERE later IS NOT NULL)) AS items
        FROM (
            SELECT tenant, bit_or(binsim._fit((parts).bits, size)), NULL::integer
            FROM given, LATERAL (SELECT greatest(length((parts).bits), {{HEAD_BITS}})) padded (size) GROUP BY tenant, size
            UNION ALL SELECT DISTINCT tenant, NULL::varbit, unnest((parts).later_ones) FROM given) pieces (tenant, bits, later)
        GROUP BY tenant OFFSET 0
    ), compared AS (
        SELECT written.tenant, had.rows, (items).bits & ~binsim._fit(had.bits, length((items).bits)) AS bits, ARRAY(
            SELECT later FROM unnest((items).later_ones) later WHERE binsim._state(had.bits, NULL, later) = 0
            EXCEPT SELECT unnest(t.later_items) FROM binsim._tenant t WHERE t.collection_id = c.id AND t.tenant = written.tenant
            ORDER BY 1) AS later
        FROM written, LATERAL (
            SELECT count(*), (binsim._united(array_agg(t.items), NULL)).bits FROM binsim._tenant t
            WHERE t.collection_id = c.id AND t.tenant = written.tenant OFFSET 0) had (rows, bits)
        OFFSET 0
    )
    INSERT INTO binsim._tenant (collection_id, tenant, word, items, later_items)
    SELECT c.id, tenant, binsim._fold(tenant::jsonb #>> '{}'), binsim._trimmed(bits, 1), nullif(later, '{}') FROM compared
    WHERE rows = 0 OR bit_count(bits) > 0 OR later <> '{}';
END $$;

-- Leaves one row for each tenant. The caller holds the index's lock.
CREATE OR REPLACE FUNCTION binsim._unite_tenants(id integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH repeated AS (
        DELETE FROM binsim._tenant t WHERE t.collection_id = id AND t.tenant = ANY (ARRAY(
            SELECT tenant FROM binsim._tenant WHERE collection_id = id GROUP BY tenant HAVING count(*) > 1))
        RETURNING t.*
    ), united AS MATERIALIZED (
        SELECT tenant, word,
            binsim._united(array_agg(bits) FILTER (WHERE bits IS NOT NULL), array_agg(later) FILTER (WHERE later IS NOT NULL)) AS items
        FROM (
            SELECT tenant, word, items, NULL FROM repeated
            UNION ALL SELECT tenant, word, NULL, unnest(later_items) FROM repeated) pieces (tenant, word, bits, later)
        GROUP BY tenant, word
    )
    INSERT INTO binsim._tenant (collection_id, tenant, word, items, later_items)
    SELECT id, tenant, word, (items).bits, (items).later_ones FROM united;
END $$;

-- The value that a filter demands of a field, as JSON, if it is `field == constant` joined to anything by &&.
CREATE OR REPLACE FUNCTION binsim._demanded_value(filter jsonpath, field text) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    -- PostgreSQL's own spelling puts the whole predicate in brackets, and every || that stands under an && too.
    whole text := substring(filter::text FROM '^(?:strict )?[(](.*)[)]$');
    equality text := format('$.%s == ', to_jsonb(field));
    token text;
    depth integer := 0;
    term text := '';
    demanded jsonb;
BEGIN
    FOR token IN SELECT (regexp_matches(whole || ' && ', {{JSON_STRING}} || '| && | [|][|] |[^"()&| ]+|.', 'g'))[1] LOOP
        depth := depth + (token = '(')::integer - (token = ')')::integer;
        IF depth < 0 OR depth = 0 AND token = ' || ' THEN
            RETURN NULL;
        ELSIF depth > 0 OR token <> ' && ' THEN
            term := term || token;
            CONTINUE;
        ELSIF starts_with(term, equality) AND substr(term, length(equality) + 1) ~ ('^(?:-?[0-9]+|' || {{JSON_STRING}} || ')$') THEN
            demanded := substr(term, length(equality) + 1);
        END IF;
        term := '';
    END LOOP;
    RETURN demanded;
END $$;

-- The only tenants whose objects can pass a search's filters, or NULL if those do not say.
CREATE OR REPLACE FUNCTION binsim._tenants_wanted(c binsim._collection, narrowing binsim._narrowing) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    field text := c.follows ->> 'tenant';
    is_whole boolean := c.follows -> 'has_whole_tenants';
    demanded jsonb := binsim._demanded_value(narrowing.filter, field);
    wanted binsim._condition;
BEGIN
    IF is_whole AND demanded IS NOT NULL OR jsonb_typeof(demanded) = 'string' THEN
        RETURN ARRAY[demanded::text];
    END IF;
    FOREACH wanted IN ARRAY coalesce(narrowing.conditions, '{}') LOOP
        CONTINUE WHEN wanted.fields <> ARRAY[field] OR wanted.operator <> '=' OR wanted.is_negated;
        IF is_whole AND wanted.kind = 'number' AND cardinality(wanted.lows) = 1 THEN
            RETURN ARRAY[trim_scale(wanted.lows[1])::text];
        ELSIF wanted.kind IS NULL THEN
            RETURN ARRAY(SELECT DISTINCT t.tenant FROM binsim._tenant t WHERE t.collection_id = c.id AND t.word = wanted.word);
        END IF;
    END LOOP;
    RETURN NULL;
END $$;
