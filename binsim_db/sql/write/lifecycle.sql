-- Creating, widening, altering and dropping collections.

-- Appends attributes, all asymmetric, and returns the first one's position. The caller holds _lock_attributes.
CREATE OR REPLACE FUNCTION binsim._append_attributes(collection_id integer, names text[]) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    width integer := binsim._width(collection_id);
    first_hole integer := nullif((binsim._free_positions(collection_id, binsim._dense_before(collection_id), 1))[1], width);
    added integer;
BEGIN
    IF width + cardinality(names) > {{MAX_WIDTH}} THEN
        RAISE 'A collection may have at most {{MAX_WIDTH}} attributes, and this would make %.',
            width + cardinality(names) USING ERRCODE = 'BS004';
    END IF;
    -- Under REPEATABLE READ, DO NOTHING turns a clash with an unseen row into a failure that callers retry.
    INSERT INTO binsim._attribute (collection_id, position, name, lookup, dense_before)
    SELECT collection_id, width + n.nth - 1,
        binsim._check_name('An attribute name', btrim(n.name, {{OUTER_SPACE}}), {{MAX_NAME_BYTES}}),
        collection_id || ':' || binsim._fold(n.name), coalesce(first_hole, width + n.nth - 1)
    FROM unnest(names) WITH ORDINALITY n (name, nth)
    ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS added = ROW_COUNT;
    IF added < cardinality(names) THEN
        RAISE 'The attribute % is named twice: names match without regard to case or outer spaces.', (
            SELECT binsim._quoted(n.name) FROM unnest(names) WITH ORDINALITY n (name, nth)
            WHERE NOT EXISTS (SELECT FROM binsim._attribute a
                WHERE a.collection_id = _append_attributes.collection_id AND a.position = width + n.nth - 1)
            LIMIT 1) USING ERRCODE = 'BS003';
    END IF;
    RETURN width;
END $$;

-- The mask ends with its last symmetric attribute, because every writer and every search reads it.
CREATE OR REPLACE FUNCTION binsim._set_kind(collection_id integer, positions integer[], is_symmetric boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    width integer := binsim._width(collection_id);
    changed varbit := binsim._ones_at(positions, width);
BEGIN
    UPDATE binsim._collection c SET symmetric_mask = binsim._trimmed(CASE WHEN is_symmetric
        THEN binsim._fit(c.symmetric_mask, width) | changed ELSE binsim._fit(c.symmetric_mask, width) & ~changed END, 0)
    WHERE c.id = collection_id AND cardinality(positions) > 0;
END $$;

CREATE OR REPLACE FUNCTION binsim._alter(collection text, to_symmetric text[], to_asymmetric text[], measure text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    c binsim._collection;
    now_symmetric integer[];
    now_asymmetric integer[];
BEGIN
    PERFORM binsim._exclude_writers((binsim._find_to_change(collection)).id);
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

-- Fails under a snapshot that is older than the last `db shard`, which rewrites this row for that purpose.
CREATE OR REPLACE FUNCTION binsim._check_sees_shards() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM FROM binsim._alembic_version FOR SHARE;
END $$;
REVOKE ALL ON FUNCTION binsim._check_sees_shards FROM PUBLIC;

-- Adds a collection's row. It is NULL if the name is taken.
CREATE OR REPLACE FUNCTION binsim._new_collection(new_name text, is_open boolean) RETURNS binsim._collection
LANGUAGE plpgsql AS $$
DECLARE
    c binsim._collection;
    site binsim._site;
BEGIN
    new_name := binsim._check_name('A collection name', new_name, {{MAX_NAME_BYTES}});
    PERFORM binsim._lock_shards(is_exclusive => false);
    PERFORM binsim._check_sees_shards() WHERE current_setting('transaction_isolation') <> 'read committed';
    SELECT * INTO site FROM binsim._site;
    IF site.shard IS NOT NULL THEN
        PERFORM binsim._refuse_on_shard();
    END IF;
    IF row_security_active('binsim._collection'::regclass) AND NOT upper_inf(binsim._granted(to_write => true))
        AND NOT EXISTS (SELECT FROM binsim._collection WHERE name = new_name COLLATE "C") THEN
        RAISE 'permission denied to create a collection' USING ERRCODE = 'insufficient_privilege';
    END IF;
    -- Logical replication does not carry sequences. So after a cutover the next ids may be taken, and are stepped over.
    WHILE c.id IS NULL AND NOT EXISTS (SELECT FROM binsim._collection WHERE name = new_name COLLATE "C") LOOP
        INSERT INTO binsim._collection (name, is_open, is_spread) VALUES (new_name, is_open, site.shards IS NOT NULL)
        ON CONFLICT DO NOTHING RETURNING * INTO c;
    END LOOP;
    INSERT INTO binsim._upkeep SELECT c.id WHERE c.id IS NOT NULL;
    RETURN c;
END $$;

CREATE OR REPLACE FUNCTION binsim._create(name text, attributes text[], symmetric_attributes text[], measure text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    c binsim._collection := binsim._new_collection(name, is_open => coalesce(cardinality(attributes), 0) = 0);
    listed jsonb := coalesce(
        (SELECT jsonb_object_agg(binsim._fold(a), true) FROM unnest(attributes) a WHERE a IS NOT NULL), '{}');
BEGIN
    IF c.id IS NULL THEN
        RAISE 'The collection % exists already.', binsim._quoted(name) USING ERRCODE = 'BS003';
    END IF;
    -- A symmetric attribute may be named in both lists, or in the second alone.
    PERFORM binsim._append_attributes(c.id, coalesce(attributes, '{}') || ARRAY(
        SELECT s FROM unnest(symmetric_attributes) s
        WHERE s <> '*' AND NOT listed ? binsim._fold(s)));
    PERFORM binsim._set_kind(c.id, binsim._positions(c, symmetric_attributes), true);
    PERFORM binsim._alter(name, NULL, NULL, measure);
END $$;

CREATE OR REPLACE FUNCTION binsim.create_collection(
    name text, attributes text[] DEFAULT NULL, symmetric_attributes text[] DEFAULT NULL, measure text DEFAULT NULL
) RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp
RETURN binsim._create(name COLLATE "C", attributes, symmetric_attributes, measure);
COMMENT ON FUNCTION binsim.create_collection IS
    'Creates a collection. With no attributes it is open: each new item becomes one. '
    'A symmetric attribute takes its two labels from the first values written.';

CREATE OR REPLACE FUNCTION binsim.create_bit_collection(name text, width integer, measure text DEFAULT 'hamming')
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (width BETWEEN 1 AND {{MAX_WIDTH}}) IS NOT TRUE THEN
        RAISE 'width must be from 1 to {{MAX_WIDTH}}, not %.', width
            USING ERRCODE = CASE WHEN width > 0 THEN 'BS004' ELSE 'BS002' END, COLUMN = 'width';
    END IF;
    PERFORM binsim._create(name COLLATE "C", ARRAY(SELECT generate_series(0, width - 1)::text), NULL, measure);
    UPDATE binsim._collection c SET reading = '{"positional": true}' WHERE c.name = create_bit_collection.name COLLATE "C";
END $$;
COMMENT ON FUNCTION binsim.create_bit_collection IS
    'Creates a collection of hashes or fingerprints, whose attributes are named 0, 1, ...';

-- An object's parts once the attributes from `width` on have been `added`, all unknown or all absent.
CREATE OR REPLACE FUNCTION binsim._widened(o binsim._object, width integer, added varbit) RETURNS binsim._parts
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    are_unknown boolean := get_bit(added, 0) = 1;
    positions integer[];
BEGIN
    IF are_unknown AND width >= {{HEAD_BITS}} AND length(o.bits) <= {{HEAD_BITS}}
        AND binsim._is_sparse(coalesce(cardinality(o.later_ones), 0) + length(added), width + length(added)) THEN
        positions := binsim._indexes_of_ones(added, width);
        RETURN (o.bits, coalesce(o.unknown, binsim._zeros(length(o.bits))), o.later_ones || positions, o.later_unknown || positions)
            ::binsim._parts;
    END IF;
    o := binsim._joined(o);
    RETURN binsim._packed(binsim._known_bits(o.bits, NULL, width) || added, CASE WHEN are_unknown OR o.unknown IS NOT NULL
        THEN binsim._known_bits(coalesce(o.unknown, B''), NULL, width) || added END, NULL, NULL);
END $$;

CREATE OR REPLACE FUNCTION binsim._widen_objects(collection_id integer, how binsim._reshaping) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    width integer := how.width;
    added varbit := repeat(how.are_unknown::integer::text, how.added)::varbit;
BEGIN
    UPDATE binsim._object o SET (bits, unknown, later_ones, later_unknown) = (SELECT * FROM binsim._widened(o, width, added))
    WHERE o.collection_id = _widen_objects.collection_id AND how.added > 0 AND (how.are_unknown OR width + how.added <= {{HEAD_BITS}});
    -- A client's copy of a segment no longer holds its objects' bits.
    UPDATE binsim._segment s SET identity = DEFAULT
    WHERE s.first_bucket BETWEEN binsim._base(collection_id) AND binsim._top(collection_id);
    IF how.are_unknown THEN
        -- Every stored object may have the new attributes, so their slices are all ones.
        WITH widened AS (
            UPDATE binsim._segment s SET has_unknown = true,
                frequencies = CASE WHEN s.frequencies IS NOT NULL THEN s.frequencies[:width] || array_fill(s.objects, ARRAY[how.added]) END,
                tallied_attributes = CASE WHEN s.frequencies IS NOT NULL
                    THEN coalesce(s.tallied_attributes, ARRAY(SELECT generate_series(0, cardinality(s.frequencies[:width]) - 1)))
                        || ARRAY(SELECT generate_series(width, width + how.added - 1)) END
            WHERE s.first_bucket BETWEEN binsim._base(collection_id) AND binsim._top(collection_id)
            RETURNING s.first_bucket, s.buckets)
        INSERT INTO binsim._slice (first_bucket, attribute, bits)
        SELECT first_bucket, generate_series(width, width + how.added - 1), ~binsim._zeros(buckets) FROM widened;
    END IF;
END $$;

-- Adds attributes for an ingest. Where they are absent and bits may end early, the stored objects stay as they are.
CREATE OR REPLACE FUNCTION binsim._widen(collection_id integer, names text[], are_unknown boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    how binsim._reshaping;
BEGIN
    how.width := binsim._append_attributes(collection_id, names);
    how.added := cardinality(names);
    how.are_unknown := are_unknown;
    IF are_unknown OR NOT (SELECT c.is_open FROM binsim._collection c WHERE c.id = collection_id) THEN
        PERFORM binsim._lock_for_reshaping(collection_id);
        PERFORM binsim._widen_objects(collection_id, how), binsim._note_step(collection_id, 'widen', how);
    END IF;
    PERFORM binsim._reweigh(c.id) FROM binsim._collection c
    WHERE c.id = collection_id AND CASE WHEN c.weight_unit IS NOT NULL THEN binsim._fitting_unit(c) > 2 * c.weight_unit END;
    PERFORM binsim._analyze(attributes => cardinality(names));
END $$;

CREATE OR REPLACE FUNCTION binsim._clear_objects(id integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM binsim._object o WHERE o.collection_id = id;
    DELETE FROM binsim._claim k WHERE k.collection_id = id;
    DELETE FROM binsim._hash_part h WHERE h.collection_id = id;
    PERFORM binsim._drop_segments(binsim._base(id), binsim._top(id)), binsim._forget_writes(binsim._base(id), binsim._top(id));
END $$;

-- Leaves a collection with no objects and no attributes. The caller holds the index's lock.
CREATE OR REPLACE FUNCTION binsim._clear(collection_id integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM binsim._lock_for_reshaping(collection_id);
    PERFORM binsim._clear_objects(collection_id), binsim._note_step(collection_id, 'clear');
    DELETE FROM binsim._attribute a WHERE a.collection_id = _clear.collection_id;
    DELETE FROM binsim._tenant t WHERE t.collection_id = _clear.collection_id;
    DELETE FROM binsim._field f WHERE f.collection_id = _clear.collection_id;
    UPDATE binsim._collection c SET symmetric_mask = B'', other_weight = 1, weight_unit = NULL, weight_step = NULL
    WHERE c.id = collection_id;
END $$;

CREATE OR REPLACE FUNCTION binsim.drop_collection(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped integer := binsim._lock_index_of(name COLLATE "C");
BEGIN
    IF (SELECT c.follows ? 'kind' FROM binsim._collection c WHERE c.id = dropped) THEN
        PERFORM binsim.unfollow(name);
    END IF;
    PERFORM binsim._clear(dropped), binsim._forget_concepts(dropped);
    DELETE FROM binsim._step s WHERE s.collection_id = dropped;
    DELETE FROM binsim._unsent u WHERE u.collection_id = dropped;
    PERFORM binsim._note_step(dropped, 'drop');
    DELETE FROM binsim._upkeep u WHERE u.collection_id = dropped;
    DELETE FROM binsim._collection c WHERE c.id = dropped;
END $$;
COMMENT ON FUNCTION binsim.drop_collection IS 'Deletes a collection with its objects, attributes and index.';
