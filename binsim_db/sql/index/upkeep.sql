-- Steps of the index's upkeep. The settings keep their plans from following stale statistics.

CREATE OR REPLACE FUNCTION binsim._segment_size(first_bucket bigint) RETURNS bigint
LANGUAGE plpgsql STABLE PARALLEL SAFE {{BY_INDEX}} AS $$
BEGIN
    RETURN (SELECT count(*) FROM binsim._object o
        WHERE o.bucket BETWEEN first_bucket AND binsim._segment_top(first_bucket));
END $$;

-- Rows are rewritten in the order given, which puts a bucket's members together on disk.
CREATE OR REPLACE FUNCTION binsim._move(addresses tid[], buckets bigint[]) RETURNS void LANGUAGE plpgsql
SET enable_hashjoin = off SET enable_mergejoin = off SET enable_seqscan = off SET jit = off AS $$
BEGIN
    UPDATE binsim._object o SET bucket = moved.bucket
    FROM unnest(addresses, buckets) moved (address, bucket) WHERE o.ctid = moved.address;
END $$;

CREATE OR REPLACE FUNCTION binsim._drop_runs(first_bucket bigint, last_bucket bigint) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM binsim._edit e WHERE e.bucket BETWEEN first_bucket AND binsim._segment_top(last_bucket);
    DELETE FROM binsim._run r WHERE r.first_bucket BETWEEN _drop_runs.first_bucket AND last_bucket;
END;

CREATE OR REPLACE FUNCTION binsim._drop_segments(first_bucket bigint, last_bucket bigint) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    SELECT binsim._drop_runs(first_bucket, last_bucket);
    DELETE FROM binsim._slice s
    WHERE s.id >= binsim._first_slice(_drop_segments.first_bucket)
        AND s.id < binsim._first_slice(binsim._segment_top(last_bucket) + 1);
    DELETE FROM binsim._segment s WHERE s.first_bucket BETWEEN _drop_segments.first_bucket AND last_bucket;
END;

-- Only a table's owner may ANALYZE it, and for anyone else it does nothing. So this runs with the owner's rights.
CREATE OR REPLACE FUNCTION binsim._analyze(of_attributes boolean) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF of_attributes THEN
        ANALYZE (SKIP_LOCKED) binsim._attribute;
    ELSE
        ANALYZE (SKIP_LOCKED) binsim._object (bucket, collection_id);
    END IF;
END $$;
REVOKE ALL ON FUNCTION binsim._analyze FROM PUBLIC;
