-- Writing objects. A written object is pending, and so visited by every search, until upkeep indexes it.

-- Makes attributes of new items, and stores new labels.
CREATE OR REPLACE FUNCTION binsim._learn_terms(c binsim._collection, terms text[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    term text;
    reading record;
BEGIN
    PERFORM binsim._share_attributes(c.id);
    -- Without "=", no term can be a state of another, so each is a new item.
    IF strpos(array_to_string(terms, ''), '=') = 0 AND c.is_open AND length(c.symmetric_mask) = 0 THEN
        PERFORM binsim._add_items(c.id, terms);
        RETURN;
    END IF;
    FOREACH term IN ARRAY terms LOOP
        reading := binsim._read_term(c, term);
        IF reading.attribute_at IS NULL THEN
            PERFORM binsim._add_items(c.id, ARRAY[term]);
        ELSIF reading.new_label IS NOT NULL THEN
            -- If another writer gives the state a label first, this changes nothing, and the caller reads the term
            -- again.
            UPDATE binsim._attribute a SET
                present_label = coalesce(a.present_label, CASE WHEN reading.state = 1 THEN reading.new_label
                    WHEN reading.new_label = {{NO_LABEL}} THEN {{YES_LABEL}} END),
                absent_label = coalesce(a.absent_label, CASE WHEN reading.state = 0 THEN reading.new_label
                    WHEN reading.new_label = {{YES_LABEL}} THEN {{NO_LABEL}} END)
            WHERE a.collection_id = c.id AND a.position = reading.attribute_at;
        END IF;
    END LOOP;
END $$;

-- As _encode, for storing: new items and labels become part of the collection. With `partial` the bits are whole, and
-- as wide as the collection.
CREATE OR REPLACE FUNCTION binsim._encode_to_store(
    c binsim._collection, present text[], absent text[], unknown text[], bits anycompatible, partial boolean
) RETURNS binsim._parts LANGUAGE plpgsql AS $$
DECLARE
    coded record;
BEGIN
    -- A plain list of items needs no bits after its last, and so no look at the collection's width.
    IF NOT partial AND num_nonnulls(absent, nullif(unknown, '{}'), bits) = 0 AND length(c.symmetric_mask) = 0
        AND NOT c.has_hierarchy AND (c.is_open OR binsim._width(c.id) > {{HEAD_BITS}}) THEN
        LOOP
            coded := binsim._list_terms(c, present, true);
            EXIT WHEN coded.new_items IS NULL AND coded.new_labels IS NULL;
            PERFORM binsim._learn_terms(c, coded.new_items || coded.new_labels);
        END LOOP;
        RETURN binsim._packed_ones(coded.ones);
    END IF;
    LOOP
        -- One statement, so that the width and the names are read from one snapshot.
        coded := binsim._encode(c, binsim._width(c.id), present, absent, unknown, bits, partial);
        EXIT WHEN coded.to_learn IS NULL;
        PERFORM binsim._learn_terms(c, coded.to_learn);
    END LOOP;
    RETURN (CASE length(coded.possible) WHEN 0 THEN B'0' ELSE coded.possible END, coded.unknown_bits, NULL, NULL)::binsim._parts;
END $$;

CREATE OR REPLACE FUNCTION binsim._add_fields(collection_id integer, names text[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO binsim._field
    SELECT collection_id, binsim._check_name('A metadata field''s name', field, {{MAX_NAME_BYTES}})
    FROM unnest(names) field
    WHERE field <> '' AND (SELECT true FROM binsim._field f
        WHERE f.collection_id = _add_fields.collection_id AND f.name = field COLLATE "C" LIMIT 1) IS NULL;
END $$;

-- Metadata as it is stored: checked, its fields noted, and NULL if empty.
CREATE OR REPLACE FUNCTION binsim._admit_metadata(collection_id integer, metadata jsonb) RETURNS jsonb
LANGUAGE plpgsql STRICT AS $$
BEGIN
    IF metadata IN ('{}', 'null') THEN
        RETURN NULL;
    ELSIF jsonb_typeof(metadata) <> 'object' THEN
        RAISE 'Metadata must be a JSON object, not a JSON %.', jsonb_typeof(metadata) USING ERRCODE = 'BS002';
    ELSIF octet_length(metadata::text) > {{MAX_METADATA_BYTES}} THEN
        RAISE 'Metadata may have at most {{MAX_METADATA_BYTES}} bytes.' USING ERRCODE = 'BS004';
    ELSIF metadata @? ('strict $.**{' || {{MAX_METADATA_DEPTH}} + 1 || '}')::jsonpath THEN
        RAISE 'Metadata may be nested at most {{MAX_METADATA_DEPTH}} deep.' USING ERRCODE = 'BS004';
    END IF;
    PERFORM binsim._add_fields(collection_id, ARRAY(SELECT jsonb_object_keys(metadata)));
    RETURN metadata;
END $$;

CREATE OR REPLACE FUNCTION binsim._same_bits(a varbit, b varbit) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN binsim._fit(a, greatest(length(a), length(b)))
    IS NOT DISTINCT FROM binsim._fit(b, greatest(length(a), length(b)));

-- An object whose bits change leaves its bucket for the open block, because the old signature no longer covers it.
CREATE OR REPLACE FUNCTION binsim._has_bits(o binsim._object, parts binsim._parts) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF o.later_ones IS DISTINCT FROM parts.later_ones THEN
        -- One of the two may have as bits what the other lists.
        RETURN greatest(length(o.bits), length(parts.bits)) > {{HEAD_BITS}}
            AND binsim._same_bits(binsim._whole(o.bits, o.later_ones), binsim._whole(parts.bits, parts.later_ones))
            AND binsim._same_bits(binsim._whole(o.unknown, o.later_unknown), binsim._whole(parts.unknown, parts.later_unknown));
    END IF;
    RETURN binsim._same_bits(o.bits, parts.bits) AND binsim._same_bits(o.unknown, parts.unknown)
        AND o.later_unknown IS NOT DISTINCT FROM parts.later_unknown;
END $$;

-- A number that orders objects by their arrival. It is the time in nanoseconds, so a batch can count up from it. A
-- sequence would fall behind on a copy that is made by logical replication.
CREATE OR REPLACE FUNCTION binsim._next_ordinal() RETURNS bigint LANGUAGE sql VOLATILE
RETURN (date_part('epoch', clock_timestamp()) * 1e9)::bigint;

-- Gives a stored object new values. The caller has locked it. A client's copy of a segment knows an object by its key,
-- so one that gets another key leaves its bucket too.
CREATE OR REPLACE FUNCTION binsim._overwrite(
    c binsim._collection, stored binsim._object, new_key text, given binsim._parts, metadata jsonb
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    parts binsim._parts := binsim._packed(given.bits, given.unknown, given.later_ones, given.later_unknown);
    total bigint := binsim._weighed(c, NULL, parts.bits, parts.unknown, parts.later_ones, parts.later_unknown);
    stays boolean := new_key = stored.key AND binsim._has_bits(stored, parts);
    new_bucket bigint := CASE WHEN stays THEN stored.bucket
        ELSE binsim._bucket_in(binsim._open_block(stored.collection_id)) END;
BEGIN
    UPDATE binsim._object o SET bucket = new_bucket, key = new_key, ones = binsim._size(c, binsim._ones(parts), total),
        weighed = total, bits = parts.bits, unknown = parts.unknown, later_ones = parts.later_ones, later_unknown = parts.later_unknown,
        metadata = _overwrite.metadata
    WHERE o.collection_id = stored.collection_id AND o.key = stored.key;
    IF NOT stays THEN
        INSERT INTO binsim._pending VALUES (new_bucket, pg_current_xact_id(), new_key);
    ELSIF metadata IS DISTINCT FROM stored.metadata THEN
        INSERT INTO binsim._edit VALUES (new_bucket);
    END IF;
END $$;

-- A stored object with the states that some whole bits know put in.
CREATE OR REPLACE FUNCTION binsim._merged(stored binsim._object, possible varbit, unknown_bits varbit) RETURNS binsim._parts
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    whole binsim._object := binsim._joined(stored);
    -- The stored object may have come with items newer than these bits; they are not stated here.
    width integer := greatest(length(possible), length(whole.bits));
    unstated varbit := coalesce(unknown_bits, binsim._zeros(length(possible))) || ~binsim._zeros(width - length(possible));
BEGIN
    possible := (binsim._fit(possible, width) & ~unstated) | (binsim._fit(whole.bits, width) & unstated);
    unknown_bits := nullif(unstated & binsim._fit(whole.unknown, width), binsim._zeros(width));
    RETURN binsim._packed(possible, unknown_bits, NULL, NULL);
END $$;

-- Adds an object, or settles its conflict with the stored one. An ingest merges by the same rules in Python, and
-- tests/ingest/test_same_as_put.py holds the two equal.
CREATE OR REPLACE FUNCTION binsim._store(
    c binsim._collection, new_key text, given binsim._parts, new_metadata jsonb, on_conflict text,
    keeps_attributes boolean DEFAULT false, keeps_metadata boolean DEFAULT false
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    -- These are worked out here, because a statement sets its expressions up anew for every row.
    new_bucket bigint := binsim._bucket_in(binsim._open_block(c.id));
    arrival bigint := binsim._next_ordinal();
    parts binsim._parts := binsim._packed(given.bits, given.unknown, given.later_ones, given.later_unknown);
    total bigint := binsim._weighed(c, NULL, parts.bits, parts.unknown, parts.later_ones, parts.later_unknown);
    size integer := binsim._size(c, binsim._ones(parts), total);
    stored binsim._object;
BEGIN
    new_key := binsim._check_name('A key', new_key, {{MAX_KEY_BYTES}});
    new_metadata := binsim._admit_metadata(c.id, new_metadata);
    IF c.reading ? 'bins' THEN
        parts := binsim._settled(c, new_key, new_metadata, NULL, parts);
        total := binsim._weighed(c, NULL, parts.bits, parts.unknown, parts.later_ones, parts.later_unknown);
        size := binsim._size(c, binsim._ones(parts), total);
    END IF;
    LOOP
        INSERT INTO binsim._object (
            bucket, ordinal, collection_id, ones, weighed, bits, unknown, later_ones, later_unknown, metadata, key)
        VALUES (new_bucket, arrival, c.id, size, total, parts.bits, parts.unknown, parts.later_ones, parts.later_unknown,
            new_metadata, new_key)
        ON CONFLICT DO NOTHING;
        IF FOUND THEN
            INSERT INTO binsim._pending VALUES (new_bucket, pg_current_xact_id(), new_key);
            RETURN 'added';
        END IF;
        SELECT * INTO stored FROM binsim._object o
        WHERE o.collection_id = c.id AND o.key = new_key COLLATE "C" FOR NO KEY UPDATE;
        EXIT WHEN FOUND;  -- Otherwise it was deleted in between.
    END LOOP;

    IF keeps_attributes THEN
        parts := (stored.bits, stored.unknown, stored.later_ones, stored.later_unknown);
    END IF;
    IF keeps_metadata THEN
        new_metadata := stored.metadata;
    END IF;
    IF on_conflict = 'merge' THEN
        parts := binsim._merged(stored, given.bits, given.unknown);
        new_metadata := coalesce(
            binsim._admit_metadata(c.id, stored.metadata || new_metadata), stored.metadata, new_metadata);
    END IF;
    IF c.has_hierarchy AND on_conflict = 'merge' OR c.reading ? 'bins' THEN
        parts := binsim._settled(c, new_key, new_metadata, CASE WHEN keeps_attributes THEN stored.metadata END, parts);
    END IF;
    IF binsim._has_bits(stored, parts) AND stored.metadata IS NOT DISTINCT FROM new_metadata THEN
        RETURN 'unchanged';
    ELSIF on_conflict = 'skip' THEN
        RETURN 'skipped';
    ELSIF on_conflict = 'error' THEN
        RAISE 'The collection % has the key % already, with other values. UPDATE it, or use binsim.put.',
            binsim._quoted(c.name), binsim._quoted(new_key) USING ERRCODE = 'BS003';
    END IF;
    PERFORM binsim._overwrite(c, stored, stored.key, parts, new_metadata);
    RETURN CASE on_conflict WHEN 'merge' THEN 'merged' ELSE 'replaced' END;
END $$;

CREATE OR REPLACE FUNCTION binsim.put(
    collection text, key text, present text[] DEFAULT NULL, absent text[] DEFAULT NULL, unknown text[] DEFAULT NULL,
    bits anycompatible DEFAULT NULL::text, metadata jsonb DEFAULT NULL, on_conflict text DEFAULT 'replace'
) RETURNS text LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    c binsim._collection := binsim._lock_for_writing(collection COLLATE "C");
    policy text COLLATE "C" := binsim._fold(coalesce(on_conflict, 'replace'));
    coded binsim._parts;
    outcome text COLLATE "C";
BEGIN
    IF policy NOT IN ('replace', 'merge', 'skip', 'error') THEN
        RAISE 'on_conflict must be replace, merge, skip or error, not %.', binsim._quoted(on_conflict)
            USING ERRCODE = 'BS002', COLUMN = 'on_conflict';
    END IF;
    IF c.is_spread THEN
        PERFORM binsim._claim_keys(c, ARRAY[key COLLATE "C"]);
    END IF;
    -- The key is looked up first, so that an object that is skipped adds no items or labels.
    IF policy = 'skip' AND EXISTS (
        SELECT FROM binsim._object o WHERE o.collection_id = c.id AND o.key = put.key COLLATE "C"
    ) THEN
        RETURN 'skipped';
    END IF;
    IF c.reading ? 'bins' THEN
        metadata := binsim._metadata_with_numbers(c, key COLLATE "C", present, unknown, metadata, reads_stored => true);
    END IF;
    coded := binsim._encode_to_store(c, present COLLATE "C", absent, unknown, bits, partial => false);
    outcome := binsim._store(c, key COLLATE "C", coded, metadata, replace(policy, 'merge', 'skip'),
        keeps_attributes => num_nonnulls(present, absent, unknown, bits) = 0, keeps_metadata => metadata IS NULL);
    IF policy = 'merge' AND outcome <> 'added' THEN
        -- The stored object is locked now. A merge into it states only what it names.
        coded := binsim._encode_to_store(c, present COLLATE "C", absent, unknown, bits, partial => true);
        outcome := binsim._store(c, key COLLATE "C", coded, metadata, policy);
    END IF;
    IF binsim._is_turn_to_keep_up() THEN
        PERFORM binsim._keep_up(c.id);
    END IF;
    RETURN outcome;
END $$;
COMMENT ON FUNCTION binsim.put(text, text, text[], text[], text[], anycompatible, jsonb, text) IS
    'Writes one object, by attribute names or bits. Attributes or metadata that are not given stay as they are. '
    'on_conflict is replace, merge, skip or error. Returns added, replaced, merged, skipped or unchanged.';
