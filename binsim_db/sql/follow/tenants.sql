-- The tenants of a followed table: which items each has had, and which of them a search is confined to.

-- Notes the tenants of some objects that were just written, and in an open collection their items.
CREATE OR REPLACE FUNCTION binsim._note_tenants(c binsim._collection, width integer, tenants text[], bits varbit[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    noted_width integer := CASE WHEN c.is_open THEN greatest(width, 1) ELSE 1 END;
BEGIN
    INSERT INTO binsim._tenant
    SELECT c.id, written.tenant, binsim._fold(written.tenant::jsonb #>> '{}'), written.items FROM (
        SELECT tenant COLLATE "C", bit_or(binsim._fit(one, noted_width)) AS items
        FROM (SELECT unnest(tenants), unnest(bits)) given (tenant, one) GROUP BY 1) written
    WHERE (
        SELECT bit_count(written.items & ~bit_or(binsim._fit(t.items, noted_width))) = 0 FROM binsim._tenant t
        WHERE t.collection_id = c.id AND t.tenant = written.tenant) IS NOT TRUE;
END $$;

-- Leaves one row for each tenant. The caller holds the index's lock.
CREATE OR REPLACE FUNCTION binsim._unite_tenants(id integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    width integer := greatest(binsim._width(id), 1);
BEGIN
    WITH repeated AS (
        DELETE FROM binsim._tenant t WHERE t.collection_id = id AND length(t.items) <= width AND t.tenant = ANY (ARRAY(
            SELECT tenant FROM binsim._tenant WHERE collection_id = id GROUP BY tenant HAVING count(*) > 1))
        RETURNING t.*)
    INSERT INTO binsim._tenant SELECT id, tenant, word, bit_or(binsim._fit(items, width)) FROM repeated GROUP BY tenant, word;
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
