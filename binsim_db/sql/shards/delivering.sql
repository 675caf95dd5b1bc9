-- Sending the shards what has been committed on the coordinator: its catalog, its steps and its claimed objects.
--
-- A delivery may be repeated, and is forgotten only when every shard has it. So one that fails loses nothing.

-- Notes which parts of the catalog a statement changed. Only a coordinator has these triggers.
CREATE OR REPLACE FUNCTION binsim._note_unsent() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_TABLE_NAME = '_collection' THEN
        INSERT INTO binsim._unsent SELECT id, 'collection', NULL, pg_current_xact_id() FROM changed WHERE is_spread;
    ELSIF TG_TABLE_NAME = '_concept' THEN
        INSERT INTO binsim._unsent SELECT DISTINCT collection_id, 'concepts', NULL::integer, pg_current_xact_id() FROM changed
        WHERE collection_id IN (SELECT id FROM binsim._collection WHERE is_spread);
    ELSE
        INSERT INTO binsim._unsent SELECT collection_id, 'attribute', position, pg_current_xact_id() FROM changed
        WHERE position >= 0 AND collection_id IN (SELECT id FROM binsim._collection WHERE is_spread);
    END IF;
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION binsim._note_unsent FROM PUBLIC;

-- Whether this transaction has changed a collection's catalog or taken a step. `beyond_attributes` leaves out what
-- a delivery can do without: the attributes that it has added or labelled, while no step needs them.
CREATE OR REPLACE FUNCTION binsim._has_own_changes(id integer, beyond_attributes boolean DEFAULT false) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM binsim._step s WHERE s.collection_id = id AND s.writer = pg_current_xact_id_if_assigned())
    OR EXISTS (
        SELECT FROM binsim._unsent u WHERE u.collection_id = id AND u.writer = pg_current_xact_id_if_assigned()
            AND (NOT beyond_attributes OR u.part <> 'attribute' OR EXISTS (SELECT FROM binsim._step s WHERE s.collection_id = id)));

-- Waits until the shards have all that is committed, and has them take the steps that they lack.
CREATE OR REPLACE FUNCTION binsim._catch_up(id integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM binsim._ask(id, 'fetch', NULL, of_all => true) FROM binsim._site s
    WHERE s.home = binsim._home() AND NOT binsim._has_own_changes(id);
END $$;

-- A collection's steps, and the parts of its catalog that some notes name. With no notes, it has those of _unsent.
CREATE OR REPLACE FUNCTION binsim._delivery_for(
    id integer, stamp bigint, notes binsim._unsent[] DEFAULT NULL, is_whole boolean DEFAULT false
) RETURNS binsim._delivery LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    delivery binsim._delivery;
    parts text[];
BEGIN
    notes := coalesce(notes, ARRAY(SELECT u FROM binsim._unsent u WHERE u.collection_id = id));
    SELECT array_agg(DISTINCT n.part), coalesce(array_agg(DISTINCT n.position) FILTER (WHERE n.position >= 0), '{}')
    INTO parts, delivery.positions FROM unnest(notes) n;
    delivery.stamp := stamp;
    delivery.steps := ARRAY(SELECT s FROM binsim._step s WHERE s.collection_id = id ORDER BY s.edition);
    IF is_whole OR 'collection' = ANY (parts) THEN
        delivery.collection := stored FROM binsim._collection stored WHERE stored.id = _delivery_for.id;
    END IF;
    IF is_whole OR 'concepts' = ANY (parts) THEN
        delivery.concepts := ARRAY(SELECT k FROM binsim._concept k WHERE binsim._is_lookup_in(id, k.lookup));
    END IF;
    delivery.positions := CASE WHEN NOT is_whole THEN delivery.positions END;
    delivery.attributes := ARRAY(
        SELECT a FROM binsim._attribute a WHERE a.collection_id = id AND (is_whole OR a.position = ANY (delivery.positions)));
    delivery.fields := binsim._fields(id);
    RETURN delivery;
END $$;

-- Takes what waits for the shards off the coordinator's books, and gives it as text. The caller holds the index's
-- lock, and commits only if every shard has received it. Without `with_own`, this transaction's attributes stay behind.
CREATE OR REPLACE FUNCTION binsim._dispatch(
    id integer, with_own boolean, is_whole boolean DEFAULT false, OUT expected text, OUT delivery text
) LANGUAGE plpgsql SET extra_float_digits = 3 AS $$
DECLARE
    earlier binsim._expectation := binsim._expected(id);
    stamp bigint := greatest(binsim._next_ordinal(), earlier.delivered + 1);
    held_back integer[] := ARRAY(
        SELECT u.position FROM binsim._unsent u WHERE NOT with_own AND u.collection_id = id AND u.writer = pg_current_xact_id());
    notes binsim._unsent[];
BEGIN
    WITH taken AS (
        DELETE FROM binsim._unsent u WHERE u.collection_id = id AND (u.position IN (SELECT unnest(held_back))) IS NOT TRUE RETURNING u)
    SELECT coalesce(array_agg(taken.u), '{}') INTO notes FROM taken;
    expected := earlier;
    delivery := binsim._delivery_for(id, stamp, notes, is_whole);
    DELETE FROM binsim._step s WHERE s.collection_id = id;
    UPDATE binsim._upkeep u SET delivered = stamp WHERE u.collection_id = id;
END $$;

-- What is older than this age is seen by every snapshot of this database. Only that may be delivered: a snapshot that
-- did not see a claim would take the shard's object for the old one.
CREATE OR REPLACE FUNCTION binsim._horizon() RETURNS integer LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_stat_clear_snapshot();
    RETURN (
        SELECT greatest(max(age(a.backend_xmin)), 0) FROM pg_stat_get_activity(NULL) a
        WHERE a.datid = (SELECT d.oid FROM pg_database d WHERE d.datname = current_database()) AND a.usesysid IS NOT NULL);
END $$;

-- Makes one delivery, unless someone else is at it. It gives true if more objects may be waiting.
CREATE OR REPLACE FUNCTION binsim._deliver(id integer, is_patient boolean) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER {{PINNED}} AS $$
DECLARE
    most_objects CONSTANT integer := CASE WHEN is_patient THEN 200 ELSE 2 END * {{BLOCK_BUCKETS}};
    most_bytes CONSTANT integer := 100000000;
    start timestamptz := clock_timestamp();
    horizon integer;
    claimed record;
    keys text[] := '{}';
    parcels text[] := '{}';
    bytes bigint := 0;
    dispatched record;
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' OR (binsim._spread(id)).id IS NULL
        OR NOT is_patient AND EXISTS (SELECT FROM binsim._upkeep u WHERE u.collection_id = id AND u.paused_until > start) THEN
        RETURN false;
    ELSIF binsim._has_own_changes(id, beyond_attributes => true) OR NOT binsim._try_lock_index(id) THEN
        RETURN false;
    END IF;
    horizon := binsim._horizon();
    FOR claimed IN
        SELECT held.key, coalesce(
            (SELECT binsim._parcel_of(o) FROM binsim._object o WHERE o.collection_id = id AND o.key = held.key),
            binsim._label(held.key, NULL))::text AS parcel
        FROM (
            SELECT k.key FROM binsim._claim k WHERE k.collection_id = id AND age(k.xmin) > horizon
            LIMIT most_objects FOR UPDATE SKIP LOCKED) held
    LOOP
        keys := array_append(keys, claimed.key);
        parcels := array_append(parcels, claimed.parcel);
        bytes := bytes + octet_length(claimed.parcel);
        EXIT WHEN bytes > most_bytes;
    END LOOP;
    IF keys = '{}' AND NOT EXISTS (SELECT FROM binsim._step s WHERE s.collection_id = id) AND NOT EXISTS (
        SELECT FROM binsim._unsent u WHERE u.collection_id = id AND u.writer <> pg_current_xact_id()
    ) THEN
        RETURN false;
    END IF;
    BEGIN
        dispatched := binsim._dispatch(id, with_own => false);
        PERFORM binsim._tell(dispatched.expected::binsim._expectation, is_patient, 'receive', ARRAY[dispatched.delivery], keys, parcels);
    EXCEPTION WHEN SQLSTATE 'BS005' OR serialization_failure THEN
        IF is_patient THEN
            RAISE;
        END IF;
        -- The writes stay here, where searches find them. A slow shard holds writers up for a tenth of the time at most.
        UPDATE binsim._upkeep u SET paused_until = clock_timestamp() + 10 * (clock_timestamp() - start) WHERE u.collection_id = id;
        RETURN false;
    END;
    DELETE FROM binsim._claim k WHERE k.collection_id = id AND k.key = ANY (keys COLLATE "C");
    DELETE FROM binsim._object o WHERE o.collection_id = id AND o.key = ANY (keys COLLATE "C");
    PERFORM binsim._drop_what_is_empty(id);
    RETURN cardinality(keys) = most_objects OR bytes > most_bytes;
END $$;
REVOKE ALL ON FUNCTION binsim._deliver FROM PUBLIC;

-- Has the shards drop the collections that are gone from the coordinator.
CREATE OR REPLACE FUNCTION binsim._deliver_drops() RETURNS void LANGUAGE plpgsql SECURITY DEFINER {{PINNED}} AS $$
DECLARE
    horizon integer;
    id integer;
BEGIN
    IF EXISTS (SELECT FROM binsim._step s WHERE s.action = 'drop') THEN
        horizon := binsim._horizon();
    END IF;
    FOR id IN
        SELECT s.collection_id FROM binsim._step s
        WHERE s.action = 'drop' AND age(s.xmin) > horizon AND NOT EXISTS (SELECT FROM binsim._collection c WHERE c.id = s.collection_id)
        FOR UPDATE OF s SKIP LOCKED
    LOOP
        PERFORM binsim._tell(binsim._expected(id), true, 'drop', NULL);
        DELETE FROM binsim._step s WHERE s.collection_id = id;
    END LOOP;
END $$;
REVOKE ALL ON FUNCTION binsim._deliver_drops FROM PUBLIC;

-- Only a role that may write a collection can have put its transaction's id in _upkeep.
CREATE OR REPLACE FUNCTION binsim._optimize_shards(id integer, everything boolean) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER {{PINNED}} AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM binsim._upkeep u WHERE u.collection_id = id AND u.holder = pg_current_xact_id_if_assigned()) THEN
        RAISE 'This needs the lock on the collection''s index.' USING ERRCODE = 'insufficient_privilege';
    END IF;
    PERFORM binsim._catch_up(id);
    WHILE binsim._deliver(id, is_patient => true) LOOP
        NULL;
    END LOOP;
    PERFORM binsim._deliver_drops();
    RETURN (SELECT sum(moved::bigint) FROM unnest(binsim._tell(binsim._expected(id), true, 'optimize', ARRAY[everything::text])) moved);
END $$;
REVOKE ALL ON FUNCTION binsim._optimize_shards FROM PUBLIC;

-- A writer delivers what earlier ones left, just before it commits. By then it waits for nothing more, so the locks that
-- this takes cannot close a circle. A setting that lasts for the transaction keeps it to once for each collection.
CREATE OR REPLACE FUNCTION binsim._is_first_claim(id integer) RETURNS boolean LANGUAGE sql VOLATILE
RETURN CASE WHEN current_setting('binsim.delivers_' || id, true) = 'on' THEN false
    ELSE set_config('binsim.delivers_' || id, 'on', true) = 'on' END;

CREATE OR REPLACE FUNCTION binsim._deliver_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM binsim._deliver(NEW.collection_id, is_patient => false);
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION binsim._deliver_at_commit FROM PUBLIC;
