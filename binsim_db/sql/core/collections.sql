-- Finding a collection, and what follows from its row.

-- A collection has the buckets from _base to _top, and its tail starts at _tail. core/buckets.py explains the numbers.
CREATE OR REPLACE FUNCTION binsim._base(collection_id integer) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN collection_id::bigint * {{BUCKETS_PER_COLLECTION}};

CREATE OR REPLACE FUNCTION binsim._top(collection_id integer) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN collection_id::bigint * {{BUCKETS_PER_COLLECTION}} + ({{BUCKETS_PER_COLLECTION}} - 1);

CREATE OR REPLACE FUNCTION binsim._tail(collection_id integer) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN collection_id::bigint * {{BUCKETS_PER_COLLECTION}} + {{BUCKETS_PER_COLLECTION}} / 2;

-- The objects in some buckets or, if those are NULL, in a whole range.
CREATE OR REPLACE FUNCTION binsim._objects_in(buckets bigint[], first_bucket bigint, last_bucket bigint)
RETURNS SETOF binsim._object LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT * FROM binsim._object WHERE buckets IS NOT NULL AND bucket = ANY (buckets)
    UNION ALL
    SELECT * FROM binsim._object WHERE buckets IS NULL AND bucket BETWEEN first_bucket AND last_bucket;
END;

-- The number of positions, holes included. It is not stored, because updating one row for each new item would slow a
-- long transaction more and more.
CREATE OR REPLACE FUNCTION binsim._width(collection_id integer) RETURNS integer
LANGUAGE plpgsql STABLE PARALLEL SAFE {{BY_INDEX}} AS $$
DECLARE
    width integer;
BEGIN
    SELECT a.position + 1 INTO width FROM binsim._attribute a
    WHERE a.collection_id = _width.collection_id ORDER BY a.position DESC LIMIT 1;
    RETURN coalesce(width, 0);
END $$;

-- Every position below this one has an attribute.
CREATE OR REPLACE FUNCTION binsim._dense_before(id integer) RETURNS integer
LANGUAGE plpgsql STABLE PARALLEL SAFE {{BY_INDEX}} AS $$
BEGIN
    RETURN coalesce((
        SELECT a.dense_before FROM binsim._attribute a WHERE a.collection_id = id AND a.dense_before > 0
        ORDER BY a.dense_before DESC LIMIT 1), 0);
END $$;

-- Marks the positions that have no attribute, or is NULL if there are none. write/items.sql says how they come about.
CREATE OR REPLACE FUNCTION binsim._holes(c binsim._collection, width integer) RETURNS varbit
LANGUAGE plpgsql STABLE AS $$
DECLARE
    first_unsure integer;
    taken integer[];
BEGIN
    IF NOT c.is_open OR width = 0 THEN
        RETURN NULL;
    ELSIF c.follows IS NOT NULL AND binsim._is_partly_hidden(c) THEN
        -- To the role, an item that it may not see is no attribute.
        RETURN ~binsim._fit(binsim._visible_items(c), width);
    END IF;
    first_unsure := binsim._dense_before(c.id);
    IF first_unsure >= width - 1 THEN
        RETURN NULL;
    END IF;
    taken := ARRAY(
        SELECT a.position - first_unsure FROM binsim._attribute a
        WHERE a.collection_id = c.id AND a.position BETWEEN first_unsure AND width - 1);
    RETURN CASE WHEN cardinality(taken) < width - first_unsure
        THEN binsim._zeros(first_unsure) || ~binsim._ones_at(taken, width - first_unsure) END;
END $$;

CREATE OR REPLACE FUNCTION binsim._hole_count(c binsim._collection, width integer) RETURNS integer
LANGUAGE sql STABLE
RETURN CASE WHEN c.is_open THEN coalesce(bit_count(binsim._holes(c, width)), 0) ELSE 0 END;

CREATE OR REPLACE FUNCTION binsim._is_symmetric(symmetric_mask varbit, attribute_at integer) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN substring(symmetric_mask FROM attribute_at + 1 FOR 1) = B'1';

-- The attributes that a measure counts.
CREATE OR REPLACE FUNCTION binsim._counted(symmetric_mask varbit, width integer, counts_all boolean)
RETURNS varbit LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ~binsim._fit(CASE WHEN counts_all THEN B'' ELSE symmetric_mask END, width);

CREATE OR REPLACE FUNCTION binsim._default_measure(measure text, symmetric_mask varbit, width integer)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(measure,
    CASE WHEN width > 0 AND bit_count(symmetric_mask) = width THEN 'symmetric' ELSE 'asymmetric' END);

CREATE OR REPLACE FUNCTION binsim._find(collection text) RETURNS binsim._collection
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    c binsim._collection;
BEGIN
    IF NOT has_table_privilege('binsim._collection'::regclass, 'SELECT') THEN
        RAISE 'permission denied for binsim''s collections' USING ERRCODE = 'insufficient_privilege',
            HINT = format('The owner of the schema gives access with SELECT binsim.grant_read(%L, %L).', current_user, collection);
    END IF;
    SELECT * INTO c FROM binsim._collection WHERE name = collection COLLATE "C";
    IF NOT FOUND THEN
        RAISE 'There is no collection %.%', coalesce(binsim._quoted(collection), 'named NULL'),
            binsim._suggestion(collection, ARRAY(SELECT name FROM binsim._collection)) USING ERRCODE = 'BS001';
    ELSIF c.follows ? 'kind' THEN
        PERFORM binsim._check_source_is_readable(c);
    END IF;
    RETURN c;
END $$;

CREATE OR REPLACE FUNCTION binsim._refuse_on_shard() RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF current_setting('binsim.for_coordinator', true) IS DISTINCT FROM 'on' THEN
        RAISE 'This database is a shard, and only its coordinator may change it. Connect to that instead.' USING ERRCODE = 'BS002';
    END IF;
END $$;

-- Row-level security would make a role's changes to a collection that it may only read vanish without a word.
CREATE OR REPLACE FUNCTION binsim._find_to_change(collection text) RETURNS binsim._collection LANGUAGE plpgsql STABLE AS $$
DECLARE
    c binsim._collection := binsim._find(collection);
BEGIN
    IF row_security_active('binsim._collection'::regclass) AND NOT c.id <@ binsim._accessible(to_write => true) THEN
        RAISE 'permission denied to change the collection %', binsim._quoted(c.name) USING ERRCODE = 'insufficient_privilege';
    ELSIF c.is_share THEN
        PERFORM binsim._refuse_on_shard();
    END IF;
    RETURN c;
END $$;

-- Whether the current role sees only part of a collection. access/visibility.sql says which.
CREATE OR REPLACE FUNCTION binsim._is_partly_hidden(c binsim._collection) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN c.follows IS NOT NULL AND row_security_active('binsim._object'::regclass) AND binsim._is_guarded(c);
END $$;

-- The keys that sort near some spelling of a wrong one. Only they are suggested, so that the error is quick at any size.
CREATE OR REPLACE FUNCTION binsim._keys_near(id integer, wrong text) RETURNS text[] LANGUAGE plpgsql STABLE {{BY_INDEX}} AS $$
DECLARE
    wanted text COLLATE "C" := wrong;
BEGIN
    RETURN ARRAY(
        SELECT near.key FROM unnest(ARRAY[wanted, btrim(wanted), lower(wanted), upper(wanted), initcap(wanted)]) spelling, LATERAL (
            (SELECT o.key FROM binsim._object o WHERE o.collection_id = id AND o.key >= spelling ORDER BY o.key LIMIT 300)
            UNION ALL
            (SELECT o.key FROM binsim._object o WHERE o.collection_id = id AND o.key < spelling ORDER BY o.key DESC LIMIT 300)) near);
END $$;

-- A stored object, with whole bits.
CREATE OR REPLACE FUNCTION binsim._find_object(c binsim._collection, key text) RETURNS binsim._object
LANGUAGE plpgsql STABLE {{BY_INDEX}} AS $$
DECLARE
    wanted text COLLATE "C" := key;
    found_object binsim._object;
BEGIN
    SELECT * INTO found_object FROM binsim._objects_of(c.id, binsim._keyed(ARRAY[wanted])) o WHERE o.key = wanted;
    IF NOT FOUND THEN
        RAISE 'The collection % has no key %.%', binsim._quoted(c.name), coalesce(binsim._quoted(key), 'NULL'),
            binsim._suggestion(key, binsim._keys_near(c.id, wanted) || ARRAY(SELECT near.key FROM binsim._labels_on_shards(c, 'spell', wanted) near))
            USING ERRCODE = 'BS001';
    END IF;
    RETURN binsim._joined(found_object);
END $$;

CREATE OR REPLACE FUNCTION binsim._choose_measure(c binsim._collection, width integer, spelling text)
RETURNS binsim._chosen_measure LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    m binsim._chosen_measure := binsim._parse_measure(
        coalesce(spelling, binsim._default_measure(c.measure, c.symmetric_mask, width)));
BEGIN
    IF NOT m.counts_all AND width > 0 AND bit_count(c.symmetric_mask) = width THEN
        RAISE 'The measure % counts only asymmetric attributes, and % has none. Use one of: %.',
            m.label, binsim._quoted(c.name),
            (SELECT string_agg(name, ', ' ORDER BY _measure.number) FROM binsim._measure WHERE counted = 'all')
            USING ERRCODE = 'BS002';
    END IF;
    RETURN m;
END $$;
