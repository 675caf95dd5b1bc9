-- How the index keeps itself. docs/search-index.md explains the method.
--
-- A write puts its object in the open block of the tail, and notes the bucket as pending. Now and then a writer finds
-- that many are pending, and builds a segment over them. It changes no other writer's rows and waits for no lock, so it
-- cannot hold anyone up.

-- The first bucket of the block that follows the tail's last segment.
CREATE OR REPLACE FUNCTION binsim._open_block(collection_id integer) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    tail bigint := binsim._tail(collection_id);
    top bigint := binsim._top(collection_id);
    after_last bigint;
BEGIN
    SELECT s.first_bucket + s.buckets INTO after_last FROM binsim._segment s
    WHERE s.first_bucket BETWEEN tail AND top ORDER BY s.first_bucket DESC LIMIT 1;
    -- Any bucket of the tail will do for a pending object, so a tail that is used up starts again.
    RETURN CASE WHEN after_last < top - 2 * {{CHUNK_ROWS}} THEN after_last ELSE tail END;
END $$;

-- A bucket of the open block. A bucket can hold several objects, so any would do, but unlike objects that share one make
-- it a candidate for many searches. So writers take them in turn. The cycle has a prime length, which keeps that true when
-- several collections are written by turns.
CREATE OR REPLACE FUNCTION binsim._bucket_in(open_block bigint) RETURNS bigint LANGUAGE sql VOLATILE
RETURN open_block + nextval('binsim._turn') % ({{BLOCK_BUCKETS}} - 3);

CREATE OR REPLACE FUNCTION binsim._pending_buckets(collection_id integer, most bigint DEFAULT NULL) RETURNS bigint[]
LANGUAGE plpgsql STABLE PARALLEL SAFE {{BY_INDEX}} AS $$
BEGIN
    RETURN ARRAY(
        SELECT p.bucket FROM binsim._pending p WHERE p.bucket BETWEEN binsim._tail(collection_id) AND binsim._top(collection_id)
        ORDER BY p.bucket LIMIT most);
END $$;

-- The segment that covers a bucket, or NULL.
CREATE OR REPLACE FUNCTION binsim._segment_of(bucket bigint) RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    SELECT s.first_bucket FROM binsim._segment s
    WHERE s.first_bucket BETWEEN bucket - {{MOST_BUCKETS}} AND bucket AND bucket < s.first_bucket + s.buckets);

-- Gives the objects that this transaction wrote one by one new buckets, shared with similar ones, if they are many.
CREATE OR REPLACE FUNCTION binsim._regroup_own_writes(id integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    own text[];
    addresses tid[];
    buckets bigint[];
    first bigint;
BEGIN
    LOOP
        own := ARRAY(
            SELECT p.key FROM binsim._pending p
            WHERE p.bucket BETWEEN binsim._tail(id) AND binsim._top(id) AND p.writer = pg_current_xact_id() LIMIT {{CHUNK_ROWS}});
        EXIT WHEN cardinality(own) < {{FEWEST_REGROUPED}};
        addresses := ARRAY(SELECT o.ctid FROM binsim._object o WHERE o.collection_id = id AND o.key = ANY (own));
        DELETE FROM binsim._pending p WHERE p.ctid = ANY (ARRAY(
            SELECT listed.ctid FROM binsim._pending listed
            WHERE listed.bucket BETWEEN binsim._tail(id) AND binsim._top(id) AND listed.writer = pg_current_xact_id()
                -- IS TRUE makes it a hash, and never a nested loop.
                AND (listed.key IN (SELECT unnest(own))) IS TRUE));
        first := binsim._open_block(id);
        buckets := ARRAY(SELECT first + unnest(binsim._lay_out(addresses, binsim._indexed_objects(id))));
        PERFORM binsim._move(addresses, buckets);
        INSERT INTO binsim._pending SELECT DISTINCT unnest(buckets);
        PERFORM binsim._cover_pending(id, most_merged => {{NO_LIMIT}}), binsim._analyze(objects => cardinality(own));
    END LOOP;
END $$;

-- Builds segments over the pending buckets that none covers. A new segment takes in the one before it while that is no
-- larger, as the digits of a binary counter carry. So there are few small segments, and each object is read a few
-- times.
CREATE OR REPLACE FUNCTION binsim._cover_pending(id integer, most_merged bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    tail bigint := binsim._tail(id);
    done bigint := tail - 1;  -- Nothing up to this bucket is left to cover.
    lowest bigint;  -- the next pending bucket
    shelf bigint;  -- The tail is cut into shelves of MOST_BUCKETS, and no segment lies on two.
    first bigint;
    last bigint;
    merged bigint;
    earlier binsim._segment;
BEGIN
    LOOP
        SELECT min(p.bucket) INTO lowest FROM binsim._pending p WHERE p.bucket > done AND p.bucket <= binsim._top(id);
        EXIT WHEN lowest IS NULL;
        SELECT binsim._last_bucket(s) INTO done FROM binsim._segment s WHERE s.first_bucket = binsim._segment_of(lowest);
        CONTINUE WHEN FOUND;

        shelf := lowest - (lowest - tail) % {{MOST_BUCKETS}};
        first := lowest - (lowest - tail) % {{BLOCK_BUCKETS}};
        SELECT max(p.bucket) INTO last FROM binsim._pending p WHERE p.bucket >= lowest AND p.bucket < (
            SELECT least(min(s.first_bucket), shelf + {{MOST_BUCKETS}}) FROM binsim._segment s WHERE s.first_bucket > lowest);
        last := last - (last - tail) % {{BLOCK_BUCKETS}} + {{BLOCK_BUCKETS}} - 1;
        merged := 0;
        FOR earlier IN
            SELECT * FROM binsim._segment s WHERE s.first_bucket BETWEEN shelf AND first ORDER BY s.first_bucket DESC
        LOOP
            merged := merged + earlier.objects;
            EXIT WHEN merged > most_merged OR earlier.buckets > last + 1 - first AND last + 1 < shelf + {{MOST_BUCKETS}};
            first := earlier.first_bucket;
        END LOOP;
        PERFORM binsim._build_segment(first, (last + 1 - first)::integer);
        done := last;
    END LOOP;
END $$;

-- Builds anew the segments in which objects arrived late, from transactions that were still open when they were built.
CREATE OR REPLACE FUNCTION binsim._cover_late_arrivals(id integer, most_objects bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM binsim._build_segment(s.first_bucket, s.buckets) FROM binsim._segment s
    WHERE s.first_bucket BETWEEN binsim._tail(id) AND binsim._top(id) AND s.objects <= most_objects
        AND (SELECT true FROM binsim._pending p WHERE p.bucket BETWEEN s.first_bucket AND binsim._last_bucket(s) LIMIT 1);
END $$;

-- Drops the segments that have lost all their objects, and forgets the writes to buckets that are empty.
CREATE OR REPLACE FUNCTION binsim._drop_what_is_empty(id integer) RETURNS void LANGUAGE plpgsql {{BY_INDEX}} AS $$
BEGIN
    PERFORM binsim._drop_segments(s.first_bucket, s.first_bucket) FROM binsim._segment s
    WHERE s.first_bucket BETWEEN binsim._base(id) AND binsim._top(id)
        AND (SELECT true FROM binsim._object o WHERE o.bucket BETWEEN s.first_bucket AND binsim._last_bucket(s) LIMIT 1) IS NULL;
    DELETE FROM binsim._pending p WHERE p.bucket BETWEEN binsim._base(id) AND binsim._top(id)
        AND (SELECT true FROM binsim._object o WHERE o.bucket = p.bucket LIMIT 1) IS NULL;
    DELETE FROM binsim._edit e WHERE e.bucket BETWEEN binsim._base(id) AND binsim._top(id)
        AND (SELECT true FROM binsim._object o WHERE o.bucket = e.bucket LIMIT 1) IS NULL;
END $$;

-- Indexes what is behind, if that is worth it and no one else is at it. A writer calls this, and it never fails them.
CREATE OR REPLACE FUNCTION binsim._keep_up(id integer) RETURNS void LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    most_behind CONSTANT integer := {{BLOCK_BUCKETS}};
    objects_per_millisecond CONSTANT integer := 10;  -- This leaves most of a statement_timeout to the statement itself.
    most_merged CONSTANT integer := 2 * {{MOST_BUCKETS}};  -- objects; this bounds the pause that falls on one writer
    affordable bigint;
    many_pending boolean;
    many_edits boolean;
BEGIN
    -- Reading what others have written would make serializable transactions fail each other.
    IF current_setting('transaction_isolation') = 'serializable' THEN
        RETURN;
    END IF;
    -- A writer that sorts its objects notes each bucket once, however many objects share it.
    many_pending := cardinality(binsim._pending_buckets(id, most_behind)) = most_behind OR EXISTS (
        SELECT FROM binsim._object o WHERE o.bucket BETWEEN binsim._open_block(id) AND binsim._top(id) OFFSET most_behind - 1);
    many_edits := EXISTS (
        SELECT FROM binsim._edit e WHERE e.bucket BETWEEN binsim._base(id) AND binsim._top(id) OFFSET most_behind - 1);
    IF NOT (many_pending OR many_edits) THEN
        RETURN;
    END IF;
    affordable := coalesce(
        nullif(extract(epoch FROM current_setting('statement_timeout')::interval), 0) * 1000 * objects_per_millisecond,
        {{NO_LIMIT}});
    BEGIN
        IF NOT binsim._try_lock_index(id) THEN
            RETURN;
        END IF;
        IF many_pending THEN
            IF affordable >= {{CHUNK_ROWS}} THEN
                PERFORM binsim._regroup_own_writes(id);
            END IF;
            PERFORM binsim._cover_pending(id, least(affordable, most_merged));
            IF cardinality(binsim._pending_buckets(id, most_behind)) >= most_behind / 2 THEN
                PERFORM binsim._cover_late_arrivals(id, affordable);
            END IF;
            PERFORM binsim._drop_what_is_empty(id), binsim._unite_tenants(id);
            IF affordable >= {{CHUNK_ROWS}} THEN
                PERFORM binsim._index_hashes(id, first => binsim._tail(id));
            END IF;
        END IF;
        IF many_edits THEN
            PERFORM binsim._index_edits(id, affordable);
        END IF;
    EXCEPTION WHEN serialization_failure OR lock_not_available THEN
        NULL;  -- This snapshot is older than the last upkeep, so the work is left to a later writer.
    END;
END $$;

-- Whether this write should see if upkeep is due. Counting what is behind costs as much as a write, so few of them do.
CREATE OR REPLACE FUNCTION binsim._is_turn_to_keep_up() RETURNS boolean LANGUAGE sql VOLATILE
RETURN timestamp_hash(clock_timestamp() AT TIME ZONE 'UTC') & 31 = 0;
