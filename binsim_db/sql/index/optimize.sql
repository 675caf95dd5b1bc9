-- The thorough upkeep: objects are moved, so that similar ones share buckets and lie together on disk.

-- A large segment gains nothing from being merged with another.
CREATE OR REPLACE FUNCTION binsim._is_large(s binsim._segment) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN s.buckets >= {{MOST_BUCKETS}} / 2 OR s.objects >= {{CHUNK_ROWS}} / 4;

-- The stretches of buckets whose objects should be laid out anew: the tail, each segment that has lost a quarter of its
-- objects, and the smallest segments, while each is at most twice all that go before it. So a stream of small ingests
-- leaves few segments, and moves each object only a few times.
CREATE OR REPLACE FUNCTION binsim._stretches_to_lay_out(id integer, everything boolean)
RETURNS TABLE (first bigint, last bigint) LANGUAGE plpgsql STABLE {{PINNED}} AS $$
DECLARE
    worn_share CONSTANT float8 := 0.75;
    moving bigint := binsim._objects_between(binsim._tail(id), binsim._top(id));
    segment record;
    lone_first bigint;  -- the smallest segment, while it has no other to merge with
    lone_last bigint;
BEGIN
    RETURN QUERY SELECT binsim._tail(id), binsim._top(id);
    FOR segment IN
        SELECT s.first_bucket, binsim._last_bucket(s) AS last_bucket, live, everything OR live <= s.objects * worn_share AS is_worn,
            binsim._is_large(s) AS is_large
        FROM binsim._segment s, binsim._objects_between(s.first_bucket, binsim._last_bucket(s)) live
        WHERE s.first_bucket BETWEEN binsim._base(id) AND binsim._tail(id) - 1 ORDER BY is_worn DESC, s.objects
    LOOP
        EXIT WHEN NOT segment.is_worn AND (segment.is_large OR moving > 0 AND segment.live > 2 * moving);
        IF moving = 0 AND NOT segment.is_worn THEN
            lone_first := segment.first_bucket;
            lone_last := segment.last_bucket;
        ELSE
            RETURN QUERY SELECT segment.first_bucket, segment.last_bucket
                UNION ALL SELECT lone_first, lone_last WHERE lone_first IS NOT NULL;
            lone_first := NULL;
        END IF;
        moving := moving + segment.live;
    END LOOP;
END $$;

-- The first buckets of so many new segments.
CREATE OR REPLACE FUNCTION binsim._free_segments(id integer, wanted integer) RETURNS bigint[]
LANGUAGE plpgsql STABLE {{BY_INDEX}} AS $$
DECLARE
    taken bigint[] := ARRAY(
        SELECT s.first_bucket FROM binsim._segment s WHERE s.first_bucket BETWEEN binsim._base(id) AND binsim._tail(id) - 1);
    free bigint[] := ARRAY(
        SELECT first FROM generate_series(1, cardinality(taken) + wanted) nth,
            LATERAL (SELECT binsim._base(id) + nth::bigint * {{SEGMENT_STRIDE}}) numbered (first)
        WHERE first <> ALL (taken) AND first < binsim._tail(id) ORDER BY first LIMIT wanted);
BEGIN
    IF cardinality(free) < wanted THEN
        RAISE 'This collection has as many index segments as it can. Split it.' USING ERRCODE = 'BS004';
    END IF;
    RETURN free;
END $$;

-- What is left to do once the objects have been moved.
CREATE OR REPLACE FUNCTION binsim._finish_optimize(id integer, moved bigint) RETURNS void LANGUAGE plpgsql {{PINNED}} AS $$
BEGIN
    -- An object that a writer has locked was left where it is, and keeps its segment.
    PERFORM binsim._drop_what_is_empty(id), binsim._unite_tenants(id);
    PERFORM binsim._index_hashes(id), binsim._index_edits(id, {{NO_LIMIT}}), binsim._analyze(objects => moved);
END $$;

-- Lays the objects at some row addresses out in new segments.
CREATE OR REPLACE FUNCTION binsim._make_segments(id integer, addresses tid[], others bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    slots bigint[] := binsim._lay_out(addresses, others);
    buckets integer := (SELECT max(slot) + 1 FROM unnest(slots) slot);
    firsts bigint[] := binsim._free_segments(id, (buckets - 1) / {{MOST_BUCKETS}} + 1);
    buckets_each integer := (buckets - 1) / cardinality(firsts) + 1;
BEGIN
    PERFORM binsim._move(addresses,
        ARRAY(SELECT firsts[slot / buckets_each + 1] + slot % buckets_each FROM unnest(slots) slot));
    FOR nth IN 1 .. cardinality(firsts) LOOP
        PERFORM binsim._build_segment(firsts[nth], least(buckets_each, buckets - (nth - 1) * buckets_each));
    END LOOP;
END $$;

-- The caller holds the index's lock.
CREATE OR REPLACE FUNCTION binsim._optimize(id integer, everything boolean) RETURNS bigint LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    locked tid[];
    others bigint;
    moved bigint := 0;
BEGIN
    -- The locks keep the row addresses fixed. An object that a writer holds is left for next time.
    locked := ARRAY(
        SELECT held.ctid FROM binsim._stretches_to_lay_out(id, everything) stretch, LATERAL (
            SELECT o.ctid FROM binsim._object o WHERE o.bucket BETWEEN stretch.first AND stretch.last
            FOR NO KEY UPDATE SKIP LOCKED) held);
    others := binsim._objects_between(binsim._base(id), binsim._top(id));
    FOR start IN 1 .. cardinality(locked) BY {{CHUNK_ROWS}} LOOP
        moved := least(cardinality(locked), start - 1 + {{CHUNK_ROWS}});
        PERFORM binsim._make_segments(id, locked[start:moved], others - (moved - start + 1));
    END LOOP;
    PERFORM binsim._finish_optimize(id, moved);
    RETURN moved;
END $$;

CREATE OR REPLACE FUNCTION binsim.optimize(collection text DEFAULT NULL, everything boolean DEFAULT false) RETURNS bigint
LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    id integer;
    on_shards bigint;
BEGIN
    IF collection IS NULL THEN
        PERFORM binsim._deliver_drops();
        RETURN (SELECT coalesce(sum(binsim.optimize(c.name, everything)), 0)
            FROM (SELECT name FROM binsim._collection WHERE _collection.id <@ binsim._accessible(to_write => true) ORDER BY 1) c);
    END IF;
    id := binsim._lock_index_of(collection COLLATE "C");
    on_shards := CASE WHEN (binsim._spread(id)).id IS NULL THEN 0 ELSE binsim._optimize_shards(id, everything) END;
    RETURN on_shards + binsim._optimize(id, everything);
END $$;
COMMENT ON FUNCTION binsim.optimize IS
    'Regroups what was written since the last time, or everything, in one collection or in all. Returns the objects moved.';
