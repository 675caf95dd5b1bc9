-- Finding, creating, altering and dropping collections.

-- Pads with zeros or cuts, and costs nothing at the right width already.
CREATE OR REPLACE FUNCTION binsim._fit(bits varbit, width integer) RETURNS varbit
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN pg_catalog.bit(bits, width, true);

CREATE OR REPLACE FUNCTION binsim._zeros(width integer) RETURNS varbit
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN binsim._fit(B'', width);

-- A collection's objects have the buckets from this one, which holds the unindexed, to the next collection's.
CREATE OR REPLACE FUNCTION binsim._base(collection_id integer) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN collection_id::bigint << 32;

CREATE OR REPLACE FUNCTION binsim._top(collection_id integer) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (collection_id::bigint << 32) + 4294967295;

-- Not stored: a row updated for each new item would slow a long transaction more and more.
CREATE OR REPLACE FUNCTION binsim._width(collection_id integer) RETURNS integer
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    width integer;
BEGIN
    SELECT a.position + 1 INTO width FROM binsim._attribute a
    WHERE a.collection_id = _width.collection_id ORDER BY a.position DESC LIMIT 1;
    RETURN coalesce(width, 0);
END $$;

CREATE OR REPLACE FUNCTION binsim._is_symmetric(symmetric_mask varbit, place integer) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN substring(symmetric_mask FROM place + 1 FOR 1) = B'1';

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
    SELECT * INTO c FROM binsim._collection WHERE name = collection COLLATE "C";
    IF NOT FOUND THEN
        RAISE 'There is no collection %.%', coalesce(binsim._quoted(collection), 'named NULL'),
            binsim._suggestion(collection, ARRAY(SELECT name FROM binsim._collection)) USING ERRCODE = 'BS001';
    END IF;
    RETURN c;
END $$;

-- What every writer holds: it keeps out only those who drop or reshape the collection.
CREATE OR REPLACE FUNCTION binsim._hold(collection text) RETURNS binsim._collection LANGUAGE plpgsql AS $$
DECLARE
    c binsim._collection;
BEGIN
    LOOP
        SELECT * INTO c FROM binsim._collection WHERE name = collection COLLATE "C" FOR KEY SHARE;
        EXIT WHEN FOUND;
        c := binsim._find(collection);
    END LOOP;
    RETURN c;
END $$;

-- Taken to add attributes or labels, and for a whole ingest. The first key is "bsa" and "bsi" in ASCII.
CREATE OR REPLACE FUNCTION binsim._lock_attributes(collection_id integer) RETURNS void
LANGUAGE sql RETURN pg_advisory_xact_lock(6452065, collection_id);

CREATE OR REPLACE FUNCTION binsim._lock_index(collection_id integer) RETURNS void
LANGUAGE sql RETURN pg_advisory_xact_lock(6452073, collection_id);

CREATE OR REPLACE FUNCTION binsim._exclude_writers(collection_id integer) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE binsim._collection c SET generation = c.generation + 1 WHERE c.id = collection_id;
END;

CREATE OR REPLACE FUNCTION binsim._find_object(c binsim._collection, key text) RETURNS binsim._object
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    wanted text COLLATE "C" := key;
    found_object binsim._object;
BEGIN
    SELECT * INTO found_object FROM binsim._object o WHERE o.collection_id = c.id AND o.key = wanted;
    IF NOT FOUND THEN
        -- Only keys that sort near some spelling of it are tried, so that the error is quick at any size.
        RAISE 'The collection % has no key %.%', binsim._quoted(c.name), coalesce(binsim._quoted(key), 'NULL'),
            binsim._suggestion(key, ARRAY(
                SELECT near.key
                FROM unnest(ARRAY[wanted, btrim(wanted), lower(wanted), upper(wanted), initcap(wanted)]) spelling,
                LATERAL (
                    (SELECT o.key FROM binsim._object o WHERE o.collection_id = c.id AND o.key >= spelling
                        ORDER BY o.key LIMIT 300)
                    UNION ALL
                    (SELECT o.key FROM binsim._object o WHERE o.collection_id = c.id AND o.key < spelling
                        ORDER BY o.key DESC LIMIT 300)) near))
            USING ERRCODE = 'BS001';
    END IF;
    RETURN found_object;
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

-- Appends attributes, all asymmetric, and returns the first one's position. The caller holds _lock_attributes.
CREATE OR REPLACE FUNCTION binsim._append_attributes(collection_id integer, names text[]) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    width integer := binsim._width(collection_id);
    added integer;
BEGIN
    IF width + cardinality(names) > {{MAX_WIDTH}} THEN
        RAISE 'A collection may have at most {{MAX_WIDTH}} attributes, and this would make %.',
            width + cardinality(names) USING ERRCODE = 'BS004';
    END IF;
    -- Under REPEATABLE READ, DO NOTHING turns a clash with an unseen row into a failure that callers retry.
    INSERT INTO binsim._attribute (collection_id, position, name, lookup)
    SELECT collection_id, width + n.place - 1,
        binsim._check_name('An attribute name', btrim(n.name, {{OUTER_SPACE}}), {{MAX_NAME_BYTES}}),
        collection_id || ':' || binsim._fold(n.name)
    FROM unnest(names) WITH ORDINALITY n (name, place)
    ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS added = ROW_COUNT;
    IF added < cardinality(names) THEN
        RAISE 'The attribute % is named twice: names match without regard to case or outer spaces.', (
            SELECT binsim._quoted(n.name) FROM unnest(names) WITH ORDINALITY n (name, place)
            WHERE NOT EXISTS (SELECT FROM binsim._attribute a
                WHERE a.collection_id = _append_attributes.collection_id AND a.position = width + n.place - 1)
            LIMIT 1) USING ERRCODE = 'BS003';
    END IF;
    RETURN width;
END $$;

CREATE OR REPLACE FUNCTION binsim._set_kind(collection_id integer, places integer[], is_symmetric boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    mask varbit := (
        SELECT binsim._fit(c.symmetric_mask, binsim._width(c.id)) FROM binsim._collection c WHERE c.id = collection_id);
    place integer;
BEGIN
    FOREACH place IN ARRAY places LOOP
        mask := set_bit(mask, place, is_symmetric::integer);
    END LOOP;
    UPDATE binsim._collection c SET symmetric_mask = mask WHERE c.id = collection_id AND cardinality(places) > 0;
END $$;

CREATE OR REPLACE FUNCTION binsim._alter(collection text, to_symmetric text[], to_asymmetric text[], measure text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    c binsim._collection;
    now_symmetric integer[];
    now_asymmetric integer[];
BEGIN
    PERFORM binsim._exclude_writers((binsim._find(collection)).id);
    c := binsim._find(collection);
    now_symmetric := binsim._positions(c, to_symmetric);
    now_asymmetric := binsim._positions(c, to_asymmetric);
    IF now_symmetric && now_asymmetric THEN
        RAISE 'An attribute cannot be made both symmetric and asymmetric.' USING ERRCODE = 'BS002';
    END IF;
    UPDATE binsim._attribute a SET present_label = {{YES_LABEL}}, absent_label = {{NO_LABEL}}
    WHERE a.collection_id = c.id AND a.position = ANY (now_symmetric)
        AND a.present_label IS NULL AND a.absent_label IS NULL
        AND NOT binsim._is_symmetric(c.symmetric_mask, a.position);
    UPDATE binsim._attribute a SET present_label = NULL, absent_label = NULL
    WHERE a.collection_id = c.id AND a.position = ANY (now_asymmetric)
        AND a.present_label = {{YES_LABEL}} AND a.absent_label = {{NO_LABEL}};
    PERFORM binsim._set_kind(c.id, now_symmetric, true), binsim._set_kind(c.id, now_asymmetric, false);
    -- Checked even if unchanged: the new kinds may leave the owner's measure nothing to count.
    c := binsim._find(collection);
    IF coalesce(measure, c.measure) IS NOT NULL THEN
        UPDATE binsim._collection SET measure = (binsim._choose_measure(c, binsim._width(c.id), _alter.measure)).label
        WHERE id = c.id;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION binsim._check_collection_name(name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN binsim._check_name('A collection name', name, {{MAX_NAME_BYTES}});

CREATE OR REPLACE FUNCTION binsim.create_collection(
    name text, attributes text[] DEFAULT NULL, symmetric_attributes text[] DEFAULT NULL, measure text DEFAULT NULL
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    c binsim._collection;
BEGIN
    INSERT INTO binsim._collection (name, is_open)
    VALUES (binsim._check_collection_name(name), coalesce(cardinality(attributes), 0) = 0)
    ON CONFLICT DO NOTHING RETURNING * INTO c;
    IF NOT FOUND THEN
        RAISE 'The collection % exists already.', binsim._quoted(name) USING ERRCODE = 'BS003';
    END IF;
    -- A symmetric attribute may be named in both lists, or in the second alone.
    PERFORM binsim._append_attributes(c.id, coalesce(attributes, '{}') || ARRAY(
        SELECT s FROM unnest(symmetric_attributes) s
        WHERE s <> '*' AND binsim._fold(s) NOT IN (SELECT binsim._fold(a) FROM unnest(attributes) a)));
    PERFORM binsim._set_kind(c.id, binsim._positions(c, symmetric_attributes), true);
    PERFORM binsim._alter(name, NULL, NULL, measure);
END $$;
COMMENT ON FUNCTION binsim.create_collection IS
    'Creates a collection. With no attributes it is open: each new item becomes one. '
    'A symmetric attribute takes its two labels from the first values written.';

CREATE OR REPLACE FUNCTION binsim._drop_segments(first_bucket bigint, last_bucket bigint) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM binsim._slice s
    WHERE s.id >= (_drop_segments.first_bucket >> 16) << 20 AND s.id < ((last_bucket >> 16) + 1) << 20;
    DELETE FROM binsim._segment s WHERE s.first_bucket BETWEEN _drop_segments.first_bucket AND last_bucket;
END;

-- Under an older snapshot, rows committed since would outlive the attributes that give their bits meaning.
CREATE OR REPLACE FUNCTION binsim._take_over(collection_id integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') NOT IN ('read committed', 'read uncommitted') AND NOT EXISTS (
        SELECT FROM binsim._collection c
        WHERE c.id = collection_id AND c.created_at = now()  -- no one else can see it yet
    ) THEN
        RAISE 'Dropping, replacing or widening a collection must see all its objects: use READ COMMITTED.'
            USING ERRCODE = 'BS002';
    END IF;
    PERFORM binsim._exclude_writers(collection_id);
END $$;

-- Adds attributes for an ingest. Only a new item of an open collection leaves the stored objects as they are.
CREATE OR REPLACE FUNCTION binsim._widen(collection_id integer, names text[], are_unknown boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    width integer := binsim._append_attributes(collection_id, names);
    added varbit := CASE WHEN are_unknown THEN ~binsim._zeros(cardinality(names)) ELSE binsim._zeros(cardinality(names)) END;
BEGIN
    IF are_unknown OR NOT (SELECT c.is_open FROM binsim._collection c WHERE c.id = collection_id) THEN
        PERFORM binsim._take_over(collection_id);
        UPDATE binsim._object o SET
            bits = binsim._known_bits(o.bits, NULL, width) || added,
            unknown = CASE WHEN are_unknown OR o.unknown IS NOT NULL
                THEN binsim._known_bits(coalesce(o.unknown, B''), NULL, width) || added END,
            bucket = CASE WHEN are_unknown THEN binsim._base(o.collection_id) ELSE o.bucket END
        WHERE o.collection_id = _widen.collection_id;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION binsim._clear(collection_id integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM binsim._take_over(collection_id);
    PERFORM binsim._lock_index(collection_id);
    DELETE FROM binsim._object o WHERE o.collection_id = _clear.collection_id;
    PERFORM binsim._drop_segments(binsim._base(collection_id), binsim._top(collection_id));
    DELETE FROM binsim._attribute a WHERE a.collection_id = _clear.collection_id;
    DELETE FROM binsim._field f WHERE f.collection_id = _clear.collection_id;
    UPDATE binsim._collection c SET symmetric_mask = B'' WHERE c.id = collection_id;
END $$;

CREATE OR REPLACE FUNCTION binsim.drop_collection(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped integer := (binsim._find(name)).id;
BEGIN
    PERFORM binsim._clear(dropped);
    DELETE FROM binsim._collection c WHERE c.id = dropped;
END $$;
COMMENT ON FUNCTION binsim.drop_collection IS 'Deletes a collection with its objects, attributes and index.';
