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
    WHERE s.id >= (_drop_segments.first_bucket >> 16) << 20 AND s.id < ((last_bucket >> 16) + 1) << 20;
    DELETE FROM binsim._segment s WHERE s.first_bucket BETWEEN _drop_segments.first_bucket AND last_bucket;
END;
