-- A followed table and its columns. The statements on it are made from the catalog each time, so that they fit the
-- table as it is now.

CREATE OR REPLACE FUNCTION binsim._trigger_name(id integer, event text) RETURNS name
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 'binsim_' || id::text || '_' || event;

-- The table that a collection follows, or NULL if it is gone. Its OID outlasts a change of name, and its name a
-- restore.
CREATE OR REPLACE FUNCTION binsim._source_of(c binsim._collection) RETURNS regclass
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    recorded oid := c.follows ->> 'oid';
BEGIN
    IF EXISTS (SELECT FROM pg_trigger t WHERE t.tgrelid = recorded AND t.tgname = binsim._trigger_name(c.id, 'insert')) THEN
        RETURN recorded;
    END IF;
    -- A cast to regclass would fail for a role that may not use the table's schema.
    RETURN (SELECT t.oid FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
        WHERE t.relname = (c.follows ->> 'table')::name AND n.nspname = (c.follows ->> 'schema')::name);
END $$;

-- A column's type, with any domain looked through, and its length if it has one.
CREATE OR REPLACE FUNCTION binsim._column_type(source regclass, column_name text, OUT base regtype, OUT length integer)
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    under record;
BEGIN
    SELECT a.atttypid, nullif(a.atttypmod, -1) INTO base, length FROM pg_attribute a
    WHERE a.attrelid = source AND a.attname = column_name::name AND a.attnum > 0 AND NOT a.attisdropped;
    IF NOT FOUND THEN
        RAISE 'The table % has no column %.%', source, coalesce(binsim._quoted(column_name), 'NULL'),
            binsim._suggestion(column_name, ARRAY(
                SELECT a.attname::text FROM pg_attribute a WHERE a.attrelid = source AND a.attnum > 0 AND NOT a.attisdropped))
            USING ERRCODE = 'BS001', HINT = 'Call binsim.follow again, with the columns as they are now.';
    END IF;
    WHILE base >= {{FIRST_USER_OID}} LOOP
        SELECT t.typbasetype, nullif(t.typtypmod, -1) AS length INTO under FROM pg_type t WHERE t.oid = base AND t.typtype = 'd';
        EXIT WHEN NOT FOUND;
        base := under.typbasetype;
        length := coalesce(length, under.length);
    END LOOP;
END $$;

-- SQL for a column's value in the row `r`. The trigger runs with our owner's rights, so it must not call a cast that
-- someone else wrote. A value of a user's own type, such as an enum, is therefore taken as the text that it prints as.
CREATE OR REPLACE FUNCTION binsim._column_value(source regclass, column_name text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    base regtype := (binsim._column_type(source, column_name)).base;
BEGIN
    IF base < {{FIRST_USER_OID}} THEN
        RETURN format('r.%I::%s', column_name, CASE base WHEN 'bit'::regtype THEN 'varbit'
            WHEN 'bpchar'::regtype THEN 'text' WHEN 'bpchar[]'::regtype THEN 'text[]' ELSE base::text END);
    END IF;
    RETURN format('(CASE WHEN num_nonnulls(r.%1$I) = 1 THEN concat(r.%1$I) END)%s', column_name,
        (SELECT CASE t.typcategory WHEN 'A' THEN '::text[]' END FROM pg_type t WHERE t.oid = base));
END $$;

CREATE OR REPLACE FUNCTION binsim._followed_columns(c binsim._collection, part text) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(SELECT jsonb_array_elements_text(c.follows -> part));

-- The SQL of a select list that turns the row `r` of the table into the fields of a binsim._change, but for its action.
CREATE OR REPLACE FUNCTION binsim._object_of_row(c binsim._collection, source regclass) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    items text := 'NULL';
    bits text := 'NULL';
    unknown text := 'NULL';
    metadata text;
BEGIN
    CASE c.follows ->> 'kind'
    WHEN 'items' THEN
        items := binsim._column_value(source, c.follows -> 'columns' ->> 0);
    WHEN 'bits' THEN
        bits := binsim._column_value(source, c.follows -> 'columns' ->> 0);
    WHEN 'bigint' THEN
        bits := binsim._column_value(source, c.follows -> 'columns' ->> 0) || '::bigint::bit(64)';
    WHEN 'booleans' THEN
        SELECT string_agg(format('(%s IS NOT FALSE)::integer::bit', value), ' || ' ORDER BY nth),
            format('nullif(%s, binsim._zeros(%s))',
                string_agg(format('(%s IS NULL)::integer::bit', value), ' || ' ORDER BY nth), count(*))
        INTO bits, unknown
        FROM unnest(binsim._followed_columns(c, 'columns')) WITH ORDINALITY listed (name, nth),
            binsim._column_value(source, name) value;
    END CASE;
    -- A function takes at most 100 arguments.
    SELECT string_agg(part, ' || ') INTO metadata FROM (
        SELECT format('jsonb_build_object(%s)', string_agg(format('%L, %s', name, binsim._column_value(source, name)), ', '))
        FROM unnest(binsim._followed_columns(c, 'metadata')) WITH ORDINALITY listed (name, nth) GROUP BY nth / 50) parts (part);
    RETURN format('(%s)::text COLLATE "C" AS key, (%s)::text[] COLLATE "C" AS items, (%s)::varbit AS bits, '
        '(%s)::varbit AS unknown, (%s)::jsonb AS metadata, (%s)::text COLLATE "C" AS tenant',
        binsim._column_value(source, c.follows ->> 'key'), items, bits, unknown, coalesce(metadata, 'NULL'),
        CASE WHEN c.follows ? 'tenant' THEN binsim._tenant_of_row(c, source) ELSE 'NULL' END);
END $$;

-- The SQL for the tenant of the row `r`, as it is stored: in JSON, which keeps NULL apart from every value.
CREATE OR REPLACE FUNCTION binsim._tenant_of_row(c binsim._collection, source regclass) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN format('coalesce(to_jsonb(%s)::text, ''null'')', binsim._column_value(source, c.follows ->> 'tenant'));
