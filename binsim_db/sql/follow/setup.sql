-- Starting and ending the following of a table.
--
-- `_collection.follows` names the table (`oid`, `schema`, `table`) and its columns: `key`, `metadata`, perhaps
-- `tenant`, and the `columns` that hold the attributes, whose `kind` is items, bits, bigint or booleans. `search_path`
-- is for the table's policies. Without a `kind` the following has ended, and the rest remains only to keep the objects
-- hidden.

CREATE OR REPLACE FUNCTION binsim._require_owner(what text) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT pg_has_role((SELECT t.relowner FROM pg_class t WHERE t.oid = 'binsim._object'::regclass), 'USAGE') THEN
        RAISE 'Only the owner of schema binsim can %.', what USING ERRCODE = 'insufficient_privilege';
    END IF;
END $$;

-- The column of keys, which is the primary key unless named, and whether an index keeps it unique by itself.
CREATE OR REPLACE FUNCTION binsim._key_to_follow(source regclass, key text) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    found_key record;
BEGIN
    IF key IS NOT NULL THEN
        PERFORM binsim._column_type(source, key);
    END IF;
    -- A partitioned table's unique index must hold the columns that it is partitioned by, too.
    SELECT a.attname, i.indnkeyatts = 1 AS is_unique INTO found_key
    FROM pg_index i JOIN pg_class t ON t.oid = i.indrelid
    JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])
    WHERE t.oid = source AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND a.attnotnull
        AND CASE WHEN key IS NULL THEN i.indisprimary AND i.indnkeyatts = 1
            ELSE a.attname = key AND (i.indnkeyatts = 1 OR t.relkind = 'p') END
    ORDER BY is_unique DESC LIMIT 1;
    IF NOT FOUND THEN
        RAISE 'key must name a column of % that is unique and NOT NULL.', source
            USING ERRCODE = 'BS002', COLUMN = 'key', HINT = 'If it takes two columns to tell the rows apart, join them in a generated one.';
    END IF;
    RETURN jsonb_build_object('key', found_key.attname, 'is_key_unique', found_key.is_unique);
END $$;

-- The columns that hold the attributes, and their kind. `named` is one column, or several between commas.
CREATE OR REPLACE FUNCTION binsim._attributes_to_follow(source regclass, named text, others text[]) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    columns text[] := CASE
        WHEN named IS NULL THEN ARRAY(
            SELECT a.attname::text FROM pg_attribute a
            WHERE a.attrelid = source AND a.attnum > 0 AND NOT a.attisdropped AND a.attname <> ALL (others)
                AND (binsim._column_type(source, a.attname)).base = 'boolean'::regtype
            ORDER BY a.attnum)
        WHEN EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = source AND a.attname = named) THEN ARRAY[named]
        WHEN starts_with(named, '{') THEN named::text[]
        ELSE regexp_split_to_array(named, ' *, *') END;
    types regtype[] := ARRAY(SELECT (binsim._column_type(source, name)).base FROM unnest(columns) name);
    kind text := CASE
        WHEN 'boolean'::regtype = ALL (types) AND cardinality(types) > 0 THEN 'booleans'
        WHEN cardinality(types) <> 1 THEN NULL
        WHEN types[1] IN ('bit'::regtype, 'varbit'::regtype) THEN 'bits'
        WHEN types[1] = 'bigint'::regtype THEN 'bigint'
        WHEN (SELECT t.typcategory FROM pg_type t WHERE t.oid = types[1]) = 'A' THEN 'items' END;
    rival text := (
        SELECT min(a.attname) FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
        WHERE named IS NULL AND a.attrelid = source AND a.attnum > 0 AND a.attname <> ALL (others) AND t.typcategory = 'A');
BEGIN
    IF kind IS NULL OR rival IS NOT NULL THEN
        RAISE 'Give items, which names an array column or some boolean ones, or bits, which names a bit or bigint column.%',
            coalesce(' Perhaps you mean ' || binsim._quoted(rival) || '.',
                ' ' || binsim._quoted(named) || ' has the type "' || array_to_string(types, ', ') || '".', '')
            USING ERRCODE = 'BS002', COLUMN = 'items bits';
    END IF;
    RETURN jsonb_build_object('kind', kind, 'columns', columns);
END $$;

-- Gives an empty collection the attributes and fields that its table's columns call for.
CREATE OR REPLACE FUNCTION binsim._shape_for_table(c binsim._collection, source regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    kind text := c.follows ->> 'kind';
    columns text[] := binsim._followed_columns(c, 'columns');
    width integer := CASE WHEN kind = 'bigint' THEN 64 WHEN (binsim._column_type(source, columns[1])).base = 'bit'::regtype
        THEN (binsim._column_type(source, columns[1])).length END;
BEGIN
    IF kind = 'bits' AND width IS NULL THEN
        EXECUTE format('SELECT length(%1$I) FROM %2$s WHERE %1$I IS NOT NULL LIMIT 1', columns[1], source) INTO width;
        width := coalesce(width, (binsim._column_type(source, columns[1])).length);
        IF width IS NULL THEN
            RAISE 'Nothing says how many bits % has. Give it a type such as bit(64), or a first value.',
                binsim._quoted(columns[1]) USING ERRCODE = 'BS002';
        END IF;
    END IF;
    PERFORM binsim._append_attributes(c.id, CASE kind WHEN 'booleans' THEN columns
        ELSE ARRAY(SELECT generate_series(0, width - 1)::text) END);
    PERFORM binsim._add_fields(c.id, binsim._followed_columns(c, 'metadata'));
    -- 64 bits are nearly always a hash, and more of them often a fingerprint.
    UPDATE binsim._collection shaped SET measure = coalesce(shaped.measure, CASE WHEN width = 64 THEN 'hamming' END),
        reading = CASE WHEN width IS NULL THEN '{}' ELSE '{"positional": true}' END::jsonb
    WHERE shaped.id = c.id;
END $$;

CREATE OR REPLACE FUNCTION binsim._drop_triggers(id integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    ours record;
BEGIN
    FOR ours IN
        SELECT t.tgname, t.tgrelid::regclass AS owner FROM pg_trigger t
        WHERE t.tgfoid = 'binsim._follow_changes'::regproc AND t.tgparentid = 0
            AND starts_with(t.tgname, binsim._trigger_name(id, ''))
    LOOP
        EXECUTE format('DROP TRIGGER %I ON %s', ours.tgname, ours.owner);
    END LOOP;
END $$;

-- A statement's triggers fire only on the table that it names, so each partition gets its own. A partition that is
-- added later inherits only row triggers. So there is one of those too, which is turned off wherever it is not needed.
CREATE OR REPLACE FUNCTION binsim._create_triggers(id integer, source regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    call text := format('EXECUTE FUNCTION binsim._follow_changes(%s)', id);
    by_row name := binsim._trigger_name(id, 'row');
    is_partitioned boolean := (SELECT t.relkind = 'p' FROM pg_class t WHERE t.oid = source);
    member record;
    event record;
BEGIN
    IF is_partitioned THEN
        EXECUTE format('CREATE TRIGGER %I AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW %s', by_row, source, call);
    END IF;
    FOR member IN SELECT source AS relid, false AS isleaf UNION SELECT relid, isleaf FROM pg_partition_tree(source) LOOP
        FOR event IN VALUES
            ('insert', 'AFTER INSERT', 'REFERENCING NEW TABLE new_rows'),
            ('update', 'AFTER UPDATE', 'REFERENCING OLD TABLE old_rows NEW TABLE new_rows'),
            ('delete', 'AFTER DELETE', 'REFERENCING OLD TABLE old_rows'),
            ('truncate', 'BEFORE TRUNCATE', '')
        LOOP
            EXECUTE format('CREATE TRIGGER %I %s ON %s %s FOR EACH STATEMENT %s',
                binsim._trigger_name(id, event.column1), event.column2, member.relid, event.column3, call);
        END LOOP;
        IF member.isleaf THEN
            EXECUTE format('ALTER TABLE %s DISABLE TRIGGER %I', member.relid, by_row);
        END IF;
    END LOOP;
END $$;

-- Gives a collection that was filled anew the kinds and weights that its attributes had, by their names.
CREATE OR REPLACE FUNCTION binsim._restore_choices(was binsim._collection, chosen binsim._attribute[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    symmetric_names text[] := ARRAY(
        SELECT a.name FROM unnest(chosen) a
        WHERE binsim._is_symmetric(was.symmetric_mask, a.position) AND (binsim._lookup(was.id, a.name)).position IS NOT NULL);
BEGIN
    PERFORM binsim._alter(was.name, symmetric_names, NULL, NULL) WHERE symmetric_names <> '{}';
    UPDATE binsim._attribute a SET weight = old.weight FROM unnest(chosen) old WHERE a.lookup = old.lookup AND old.weight IS NOT NULL;
    UPDATE binsim._collection c SET other_weight = was.other_weight WHERE c.id = was.id;
    PERFORM binsim._reweigh(was.id);
END $$;

CREATE OR REPLACE FUNCTION binsim._follow(
    collection text, source regclass, key text, attributes text, metadata text[], tenant text, schemas name[]
) RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off SET jit = off
SET timezone = 'UTC' SET datestyle = 'ISO' SET intervalstyle = 'iso_8601' SET extra_float_digits = 1 SET bytea_output = 'hex' AS $$
DECLARE
    was binsim._collection;
    chosen binsim._attribute[];
    fields text[];
    following jsonb;
    c binsim._collection;
    changes refcursor;
BEGIN
    PERFORM binsim._require_owner('follow a table');
    SELECT * INTO was FROM binsim._collection stored WHERE stored.name = collection AND stored.follows ? 'kind';
    IF binsim._source_of(was) <> source THEN
        RAISE 'The collection % follows the table %. Drop it, or choose another name.', binsim._quoted(collection), binsim._source_of(was)
            USING ERRCODE = 'BS003';
    ELSIF was.id IS NOT NULL AND num_nonnulls(key, attributes, nullif(metadata, '{}'), tenant) = 0 THEN
        key := was.follows ->> 'key';
        attributes := binsim._followed_columns(was, 'columns');
        metadata := binsim._followed_columns(was, 'metadata');
        tenant := was.follows ->> 'tenant';
    END IF;
    fields := ARRAY(SELECT DISTINCT unnest(coalesce(metadata, '{}') || array_remove(ARRAY[tenant], NULL)) ORDER BY 1);
    SELECT jsonb_build_object('oid', t.oid, 'schema', n.nspname, 'table', t.relname, 'metadata', fields, 'search_path',
        (SELECT string_agg(quote_ident(s), ', ') FROM unnest('pg_catalog'::name || schemas || 'pg_temp'::name) s))
    INTO following FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
    WHERE t.oid = source AND t.relpersistence = 'p' AND t.relkind IN ('r', 'p') AND NOT EXISTS (
        SELECT FROM pg_inherits i WHERE i.inhrelid = t.oid OR i.inhparent = t.oid AND t.relkind = 'r');
    IF following IS NULL THEN
        RAISE '% cannot be followed. It must be a plain or partitioned table, and not a view, a partition or unlogged.', source
            USING ERRCODE = 'BS002';
    END IF;
    following := following || binsim._key_to_follow(source, key) || binsim._attributes_to_follow(source, attributes, fields);
    IF tenant IS NOT NULL THEN
        following := following || jsonb_build_object('tenant', tenant, 'has_whole_tenants',
            (binsim._column_type(source, tenant)).base IN ('smallint'::regtype, 'integer'::regtype, 'bigint'::regtype));
    END IF;

    -- The table is locked first, as its writers lock it before the collection.
    EXECUTE format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE', source);
    IF current_setting('transaction_isolation') NOT IN ('read committed', 'read uncommitted') THEN
        RAISE 'Following a table must see all its rows: use READ COMMITTED.' USING ERRCODE = 'BS002';
    END IF;
    PERFORM binsim._new_collection(collection, true);
    PERFORM binsim._lock_index_of(collection);
    c := binsim._find(collection);
    IF c.is_spread THEN
        RAISE 'follow does not work on a coordinator of shards. Load the table with the option query of an ingest instead.'
            USING ERRCODE = 'BS002';
    ELSIF c.follows IS NULL AND binsim._objects_between(binsim._base(c.id), binsim._top(c.id)) > 0 THEN
        RAISE 'The collection % has objects of its own. Drop it, or choose another name.', binsim._quoted(collection)
            USING ERRCODE = 'BS003';
    END IF;
    was := c;
    chosen := ARRAY(
        SELECT a FROM binsim._attribute a WHERE a.collection_id = c.id AND c.follows IS NOT NULL
            AND (a.weight IS NOT NULL OR binsim._is_symmetric(c.symmetric_mask, a.position)));
    PERFORM binsim._drop_triggers(c.id), binsim._clear(c.id);
    UPDATE binsim._collection SET follows = following, is_open = following ->> 'kind' = 'items', fingerprint_order = false
    WHERE id = c.id RETURNING * INTO c;
    PERFORM binsim._shape_for_table(c, source), binsim._create_triggers(c.id, source);
    IF c.has_hierarchy THEN
        PERFORM binsim._apply_hierarchy(binsim._find(collection));
    END IF;
    OPEN changes NO SCROLL FOR EXECUTE binsim._changes_query(c, source, NULL, source::text);
    PERFORM binsim._apply_changes(c, changes);
    PERFORM binsim._restore_choices(was, chosen) WHERE chosen <> '{}';
    IF tenant IS NOT NULL AND NOT EXISTS (
        SELECT FROM pg_index i JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, i.indkey[0])
        WHERE i.indrelid = source AND a.attname = tenant
    ) THEN
        RAISE NOTICE 'Under row-level security, searches are several times quicker after: CREATE INDEX ON % (%)', source, quote_ident(tenant);
    END IF;
    -- This comes last, because searches wait for it until the transaction ends.
    PERFORM binsim._secure_tables(), binsim._write_policies(c);
    RETURN binsim._objects_between(binsim._base(c.id), binsim._top(c.id));
END $$;

-- It does not set search_path, so that it can note the caller's.
CREATE OR REPLACE FUNCTION binsim.follow(
    collection text, source regclass, key text DEFAULT NULL, items text DEFAULT NULL, bits text DEFAULT NULL,
    metadata text[] DEFAULT NULL, tenant text DEFAULT NULL
) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    IF items IS NOT NULL AND bits IS NOT NULL THEN
        RAISE 'Give either items or bits, not both.' USING ERRCODE = 'BS002', COLUMN = 'items bits';
    END IF;
    RETURN binsim._follow(
        collection COLLATE pg_catalog."C", source, key, coalesce(items, bits), metadata, tenant, pg_catalog.current_schemas(false));
END $$;
COMMENT ON FUNCTION binsim.follow IS
    'Makes a collection of a table''s rows, and keeps it in step with them. Returns how many objects it starts with.';

CREATE OR REPLACE FUNCTION binsim.unfollow(collection text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    c binsim._collection := binsim._find(collection COLLATE "C");
    source regclass := binsim._source_of(c);
    stays_hidden boolean := (SELECT t.relrowsecurity FROM pg_class t WHERE t.oid = source);
BEGIN
    PERFORM binsim._require_owner('stop following a table');
    IF c.follows IS NULL THEN
        RAISE 'The collection % follows no table.', binsim._quoted(c.name) USING ERRCODE = 'BS002';
    END IF;
    PERFORM binsim._drop_triggers(c.id);
    UPDATE binsim._collection SET follows = CASE WHEN stays_hidden THEN follows - '{kind,tenant}'::text[] END
    WHERE id = c.id RETURNING * INTO c;
    DELETE FROM binsim._tenant t WHERE t.collection_id = c.id;
    PERFORM binsim._write_policies(c);
END $$;
COMMENT ON FUNCTION binsim.unfollow IS 'Stops keeping a collection in step with its table. The collection stays.';
