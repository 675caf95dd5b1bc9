-- Steps of the index's upkeep whose plans must not follow stale statistics.

CREATE OR REPLACE FUNCTION binsim._segment_size(first_bucket bigint) RETURNS bigint
LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN (SELECT count(*) FROM binsim._object o WHERE o.bucket BETWEEN first_bucket AND first_bucket + 65535);
END $$;

-- Rows are rewritten in the order given, which puts a bucket's members together on disk.
CREATE OR REPLACE FUNCTION binsim._move(addresses tid[], buckets bigint[]) RETURNS void LANGUAGE plpgsql
SET enable_hashjoin = off SET enable_mergejoin = off SET enable_seqscan = off SET jit = off AS $$
BEGIN
    UPDATE binsim._object o SET bucket = moved.bucket
    FROM unnest(addresses, buckets) moved (address, bucket) WHERE o.ctid = moved.address;
END $$;
