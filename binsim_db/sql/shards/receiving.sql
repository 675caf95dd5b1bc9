-- How a shard takes a delivery: first the coordinator's catalog as it now is, and then the steps that led there.

CREATE OR REPLACE FUNCTION binsim._copy_collection(given binsim._collection) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- One that has the name was renamed or dropped on the coordinator, and its own delivery is still to come.
    UPDATE binsim._collection c SET name = gen_random_uuid() WHERE c.name = given.name AND c.id <> given.id;
    INSERT INTO binsim._collection (id, name, is_open, is_share) OVERRIDING SYSTEM VALUE
    VALUES (given.id, given.name, given.is_open, true) ON CONFLICT (id) DO NOTHING;
    INSERT INTO binsim._upkeep VALUES (given.id) ON CONFLICT DO NOTHING;
    UPDATE binsim._collection c SET name = given.name, measure = given.measure, is_open = given.is_open,
        symmetric_mask = given.symmetric_mask, fingerprint_order = given.fingerprint_order, reading = given.reading,
        other_weight = given.other_weight, weight_unit = given.weight_unit, has_concepts = given.has_concepts,
        has_hierarchy = given.has_hierarchy,
        weight_step = CASE WHEN given.weight_unit IS NOT NULL THEN coalesce(c.weight_step, given.weight_step) END
    WHERE c.id = given.id;
END $$;

CREATE OR REPLACE FUNCTION binsim._copy_catalog(id integer, delivery binsim._delivery) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    IF (delivery.collection).id IS NOT NULL THEN
        PERFORM binsim._copy_collection(delivery.collection);
    END IF;
    IF delivery.concepts IS NOT NULL THEN
        DELETE FROM binsim._concept k WHERE binsim._is_lookup_in(id, k.lookup);
        INSERT INTO binsim._concept SELECT * FROM unnest(delivery.concepts);
    END IF;
    IF delivery.positions IS DISTINCT FROM '{}' THEN
        DELETE FROM binsim._attribute a
        WHERE a.collection_id = id AND (delivery.positions IS NULL OR a.position = ANY (delivery.positions));
        INSERT INTO binsim._attribute SELECT * FROM unnest(delivery.attributes);
        PERFORM binsim._analyze(attributes => cardinality(delivery.attributes));
    END IF;
    IF delivery.fields <> binsim._fields(id) THEN
        DELETE FROM binsim._field f WHERE f.collection_id = id;
        INSERT INTO binsim._field SELECT id, unnest(delivery.fields);
    END IF;
END $$;

-- The index's lock, for a collection that may not be here yet.
CREATE OR REPLACE FUNCTION binsim._try_lock_share(id integer) RETURNS boolean LANGUAGE sql
RETURN pg_try_advisory_xact_lock({{INDEX_LOCK}}, id);

-- `rewritten` is how many objects the last rewriting changed. With `must_weigh`, the caller must weigh them all anew.
-- A shard that `is_new` starts at the expected edition, with no objects.
CREATE OR REPLACE FUNCTION binsim._receive(
    shard integer, expected binsim._expectation, delivery binsim._delivery, is_new boolean DEFAULT false,
    OUT rewritten bigint, OUT must_weigh boolean
) LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    id integer := expected.collection_id;
    here binsim._upkeep;
    step binsim._step;
    how binsim._reshaping;
BEGIN
    rewritten := 0;
    must_weigh := false;
    IF NOT binsim._try_lock_share(id) THEN
        RAISE 'is busy with another change.' USING ERRCODE = 'lock_not_available';
    END IF;
    IF NOT is_new THEN
        PERFORM binsim._check_share(shard, expected, earliest => (delivery.steps[1]).edition - 1);
    END IF;
    SELECT * INTO here FROM binsim._upkeep u WHERE u.collection_id = id;
    IF delivery.stamp IS NULL AND here.edition = expected.edition THEN
        RETURN;
    ELSIF delivery.stamp < here.delivered THEN
        -- Its sender gave up on it, and it would undo a later one.
        RAISE 'has had a later delivery.' USING ERRCODE = 'BS005', HINT = 'Check the coordinator''s clock.';
    END IF;
    PERFORM binsim._copy_catalog(id, delivery);
    FOR step IN SELECT * FROM unnest(delivery.steps) s WHERE s.edition > coalesce(here.edition, 0) AND NOT is_new LOOP
        how := jsonb_populate_record(NULL::binsim._reshaping, step.details);
        PERFORM binsim._lock_for_reshaping(id);
        CASE step.action
        WHEN 'clear' THEN
            PERFORM binsim._clear_objects(id);
        WHEN 'widen' THEN
            PERFORM binsim._widen_objects(id, how);
        WHEN 'narrow' THEN
            PERFORM binsim._narrow_objects(id, how, reindexes => true);
        WHEN 'rewrite' THEN
            DELETE FROM binsim._object o WHERE o.collection_id = id AND o.key = ANY (how.claimed COLLATE "C");
            rewritten := binsim._rewrite(id, how);
        WHEN 'weigh' THEN
            must_weigh := true;  -- The catalog has only the last weights, so this waits for the last step.
        WHEN 'load' THEN
            NULL;  -- The client has written the objects itself.
        END CASE;
    END LOOP;
    PERFORM binsim._choose_step(id) WHERE must_weigh;
    UPDATE binsim._upkeep u SET edition = expected.edition, delivered = coalesce(delivery.stamp, u.delivered)
    WHERE u.collection_id = id;
END $$;
