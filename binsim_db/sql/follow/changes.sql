-- Carrying each statement's changes from a followed table to its collection.

-- The position of each item in some changes, by its spelling there. New items become attributes.
CREATE OR REPLACE FUNCTION binsim._positions_of_items(id integer, changes binsim._change[]) RETURNS jsonb
LANGUAGE plpgsql SET work_mem = '64MB' AS $$
DECLARE
    -- The commonest come first, since only the first items are stored as bits.
    spellings text[] := ARRAY(
        SELECT item FROM (
            SELECT item, count(*) FROM (SELECT unnest((unnest(changes)).items)) listed (item) GROUP BY item OFFSET 0) counted
        WHERE binsim._fold(item) <> '' ORDER BY count DESC, item);
    positions jsonb;
    lacking text[];
BEGIN
    LOOP
        SELECT jsonb_object_agg(item, known.position), array_agg(item) FILTER (WHERE known.position IS NULL)
        INTO positions, lacking
        FROM unnest(spellings) item LEFT JOIN LATERAL (
            SELECT a.position FROM binsim._attribute a WHERE a.lookup = id || ':' || binsim._fold(item) COLLATE "C" OFFSET 0
        ) known ON true;
        EXIT WHEN lacking IS NULL;
        PERFORM binsim._add_items(id, lacking);
    END LOOP;
    RETURN positions;
END $$;

CREATE OR REPLACE FUNCTION binsim._write_changes(c binsim._collection, changes binsim._change[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    positions jsonb := CASE WHEN c.is_open THEN binsim._positions_of_items(c.id, changes) END;
    width integer := CASE WHEN NOT c.is_open THEN binsim._width(c.id) END;
    coded record;
BEGIN
    SELECT array_agg(binsim._check_name('A key', change.key, {{MAX_KEY_BYTES}})) AS keys,
        array_agg(CASE
            WHEN c.is_open THEN binsim._packed_ones(array_remove(ARRAY(
                -- DISTINCT ON only sorts, where DISTINCT would make a hash table for each row too.
                SELECT DISTINCT ON (1) (positions -> unnest(change.items))::integer ORDER BY 1), NULL))
            WHEN length(change.bits) = width THEN (change.bits, change.unknown, NULL, NULL)::binsim._parts
            ELSE ((binsim._read_bits(c, width, change.bits)).possible, NULL, NULL, NULL)::binsim._parts  -- The width is wrong, so this raises.
        END) AS objects, array_agg(change.metadata) AS metadata, array_agg(change.tenant) AS tenants
    INTO coded FROM unnest(changes) change;
    PERFORM binsim._claim_keys(c, coded.keys);
    -- Staged rows replace nothing. If another writer has taken one of their keys, each is checked against what is stored.
    IF binsim._write_all(c.id, coded.keys, coded.objects, coded.metadata, coded.tenants, overwrites => (c.follows ? 'kind') IS TRUE)
        < cardinality(changes) THEN
        PERFORM binsim._store(c, unnest(coded.keys), unnest(coded.objects), unnest(coded.metadata), 'error');
    END IF;
    IF c.follows ? 'tenant' THEN
        PERFORM binsim._note_tenants(c, coded.tenants, coded.objects);
    END IF;
    -- Each chunk is sorted by its floors. In a segment with another chunk, that order would be lost.
    IF cardinality(changes) >= {{FEWEST_REGROUPED}} THEN
        PERFORM binsim._keep_up(c.id);
    END IF;
END $$;

-- Applies the changes that a cursor gives, a chunk at a time, and then sees to the index.
CREATE OR REPLACE FUNCTION binsim._apply_changes(c binsim._collection, changes refcursor) RETURNS void
LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    chunk CONSTANT integer := {{CHUNK_ROWS}} / 2;
    most_bytes_at_once CONSTANT integer := 200000000;  -- An array holds at most 1 GB.
    bytes bigint;
    change binsim._change;
    more boolean := true;
    fetched bigint := 0;
    written binsim._change[];
    edited_keys text[];
    edited_metadata jsonb[];
    deleted text[];
BEGIN
    WHILE more LOOP
        written := '{}';
        edited_keys := '{}';
        edited_metadata := '{}';
        deleted := '{}';
        bytes := 0;
        FOR nth IN 1 .. chunk LOOP
            FETCH changes INTO change;
            more := FOUND;
            EXIT WHEN NOT more;
            fetched := fetched + 1;
            -- A row whose hash is NULL has no object.
            IF change.action = 'delete' OR change.bits IS NULL AND NOT c.is_open THEN
                deleted := array_append(deleted, change.key);
            ELSIF change.action = 'edit' THEN
                edited_keys := array_append(edited_keys, change.key);
                edited_metadata := array_append(edited_metadata, change.metadata);
            ELSE
                written := array_append(written, change);
            END IF;
            -- `#> '{}'` unpacks metadata that is stored compressed.
            bytes := bytes + octet_length(change.key) + coalesce(pg_column_size(change.items), octet_length(change.bits), 0)
                + coalesce(pg_column_size(change.metadata #> '{}'), 0);
            EXIT WHEN bytes > most_bytes_at_once;
        END LOOP;
        IF cardinality(deleted) > 0 THEN
            DELETE FROM binsim._object o WHERE o.collection_id = c.id AND o.key = ANY (deleted COLLATE "C");
        END IF;
        IF cardinality(edited_keys) > 0 THEN
            PERFORM binsim._edit_all(c.id, edited_keys, edited_metadata);
        END IF;
        IF cardinality(written) > 0 THEN
            PERFORM binsim._write_changes(
                c, CASE WHEN c.has_concepts THEN binsim._changes_with_concepts(c, written) ELSE written END);
        END IF;
    END LOOP;
    CLOSE changes;
    IF fetched > 8 OR binsim._is_turn_to_keep_up() THEN
        PERFORM binsim._keep_up(c.id), binsim._analyze(objects => fetched);
    END IF;
END $$;

-- The query for a statement's changes, from its rows before and after. Either of those may be NULL.
CREATE OR REPLACE FUNCTION binsim._changes_query(c binsim._collection, source regclass, old_rows text, new_rows text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    object text := binsim._object_of_row(c, source);
BEGIN
    IF old_rows IS NULL OR new_rows IS NULL THEN
        RETURN format('SELECT %L, %s FROM %s r',
            CASE WHEN new_rows IS NULL THEN 'delete' ELSE 'write' END, object, coalesce(new_rows, old_rows));
    END IF;
    RETURN format($query$
        SELECT CASE WHEN after.key IS NULL THEN 'delete' WHEN same_attributes THEN 'edit' ELSE 'write' END,
            key, CASE WHEN NOT same_attributes THEN after.items END, after.bits, after.unknown, after.metadata, after.tenant
        FROM (SELECT %1$s FROM %2$s r) before FULL JOIN (SELECT %1$s FROM %3$s r) after USING (key), LATERAL (
            SELECT (before.key, before.items, before.bits, before.unknown, before.tenant)
                IS NOT DISTINCT FROM (after.key, after.items, after.bits, after.unknown, after.tenant)) compared (same_attributes)
        WHERE NOT same_attributes OR before.metadata IS DISTINCT FROM after.metadata$query$, object, old_rows, new_rows);
END $$;

-- The same changes, but with each row as the table has it now.
CREATE OR REPLACE FUNCTION binsim._current_rows_query(c binsim._collection, source regclass, old_rows text, new_rows text)
RETURNS text LANGUAGE sql STABLE
RETURN format($query$
    SELECT CASE WHEN stored.key IS NULL THEN 'delete' ELSE 'write' END, touched.key::text,
        stored.items, stored.bits, stored.unknown, stored.metadata, stored.tenant
    FROM (SELECT %1$s FROM %2$s r UNION SELECT %1$s FROM %3$s r) touched (key)
    LEFT JOIN LATERAL (SELECT %4$s FROM %5$s r WHERE %1$s = touched.key) stored ON true$query$,
    binsim._column_value(source, c.follows ->> 'key'), coalesce(old_rows, new_rows), coalesce(new_rows, old_rows),
    binsim._object_of_row(c, source), source);

CREATE OR REPLACE FUNCTION binsim._can_read_whole(source regclass) RETURNS boolean LANGUAGE sql STABLE
RETURN has_table_privilege(source, 'SELECT') AND NOT row_security_active(source);

-- It runs with our owner's rights, so that the table's writers need none. Its argument is the collection's id.
CREATE OR REPLACE FUNCTION binsim._follow_changes() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET jit = off SET timezone = 'UTC' SET datestyle = 'ISO' SET intervalstyle = 'iso_8601'
SET extra_float_digits = 1 SET bytea_output = 'hex' SET work_mem = '256MB' AS $$
DECLARE
    c binsim._collection;
    source regclass;
    old_rows text := CASE WHEN TG_OP IN ('UPDATE', 'DELETE')
        THEN CASE TG_LEVEL WHEN 'ROW' THEN '(SELECT ($1).*)' ELSE 'old_rows' END END;
    new_rows text := CASE WHEN TG_OP IN ('UPDATE', 'INSERT')
        THEN CASE TG_LEVEL WHEN 'ROW' THEN '(SELECT ($2).*)' ELSE 'new_rows' END END;
    last_statement text := 'binsim.last_followed_' || TG_ARGV[0]::integer;
    this_statement text := extract(epoch FROM statement_timestamp());
    query text;
    changes refcursor;
BEGIN
    SELECT * INTO c FROM binsim._collection WHERE id = TG_ARGV[0]::integer AND follows ? 'kind' FOR KEY SHARE;
    source := binsim._source_of(c);
    -- Anyone could put this trigger on a table of their own. A partition that was detached keeps it, too.
    IF source IS DISTINCT FROM TG_RELID AND (source IN (SELECT pg_partition_ancestors(TG_RELID))) IS NOT TRUE THEN
        IF source IS NULL AND c.id IS NOT NULL THEN
            RAISE 'The collection % has lost track of its table. Call binsim.follow again.', binsim._quoted(c.name)
                USING ERRCODE = 'BS001';
        END IF;
        RETURN NULL;
    END IF;

    IF TG_OP = 'TRUNCATE' THEN
        PERFORM binsim._follow_truncate(c, source, TG_RELID);
        RETURN NULL;
    END IF;
    -- Within one statement, such as a MERGE or one with triggers of its own, changes can reach us out of order. So from
    -- the second time on, the table itself is read. That also finds a key that two partitions share, and fails on it.
    IF (current_setting(last_statement, true) = this_statement OR NOT (c.follows -> 'is_key_unique')::boolean)
        AND binsim._can_read_whole(source) THEN
        query := binsim._current_rows_query(c, source, old_rows, new_rows);
    ELSE
        query := binsim._changes_query(c, source, old_rows, new_rows);
    END IF;
    OPEN changes NO SCROLL FOR EXECUTE query USING OLD, NEW;
    PERFORM set_config(last_statement, this_statement, true), binsim._apply_changes(c, changes);
    RETURN NULL;
END $$;

-- It runs before the rows go, so that those of a single partition can still be read.
CREATE OR REPLACE FUNCTION binsim._follow_truncate(c binsim._collection, source regclass, truncated regclass) RETURNS void
LANGUAGE plpgsql SET row_security = off AS $$
DECLARE
    changes refcursor;
BEGIN
    PERFORM binsim._lock_for_reshaping(c.id);
    IF truncated = source THEN
        DELETE FROM binsim._object o WHERE o.collection_id = c.id;
    ELSIF EXISTS (SELECT FROM binsim._object o WHERE o.collection_id = c.id) THEN
        OPEN changes NO SCROLL FOR EXECUTE binsim._changes_query(c, source, format('ONLY %s', truncated), NULL);
        PERFORM binsim._apply_changes(c, changes);
    END IF;
    IF binsim._try_lock_index(c.id) THEN
        PERFORM binsim._drop_what_is_empty(c.id);
    END IF;
END $$;
