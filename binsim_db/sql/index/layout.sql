-- Choosing which objects share a bucket, and moving them there. The client lays objects out better, with a greedy search
-- that SQL cannot do quickly. This is a plain sort.

-- From a sample of some objects: the attributes that split them most evenly, and how many of them should share a bucket.
-- `others` is how many more objects the collection has.
CREATE OR REPLACE FUNCTION binsim._plan_layout(addresses tid[], others bigint, OUT attributes integer[], OUT bucket_size integer)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    sample_size CONSTANT integer := 500;
    sorted_attributes CONSTANT integer := 48;
    fullest_signature CONSTANT float8 := 0.16;  -- A signature with a larger share of ones rules too little out.
    largest_bucket CONSTANT integer := 8;
    sample varbit[] := ARRAY(
        SELECT o.bits FROM generate_series(1, cardinality(addresses), 1 + cardinality(addresses) / sample_size) nth,
            binsim._object o WHERE o.ctid = addresses[nth]);
    share float8 := (SELECT avg(bit_count(bits)) / max(length(bits)) FROM unnest(sample) bits);
BEGIN
    bucket_size := CASE WHEN cardinality(addresses) + others < {{FEWEST_GROUPED}} THEN 1
        ELSE greatest(1, least(largest_bucket, floor(fullest_signature / nullif(share, 0)))) END;
    attributes := ARRAY(
        SELECT attribute FROM unnest(sample) bits, unnest(binsim._indexes_of_ones(bits)) attribute WHERE bucket_size > 1
        GROUP BY attribute ORDER BY abs(2 * count(*) - cardinality(sample)), attribute LIMIT sorted_attributes);
END $$;

-- The objects at some row addresses in their new order, and the number of each one's bucket, from 0. Similar objects share
-- a bucket, and the buckets ascend by their floors.
CREATE OR REPLACE FUNCTION binsim._lay_out(addresses tid[], others bigint, OUT ordered tid[], OUT slots bigint[])
LANGUAGE plpgsql STABLE {{BY_ADDRESS}} SET work_mem = '64MB' AS $$
DECLARE
    plan record := binsim._plan_layout(addresses, others);
    -- One number that holds an object's states of those attributes, the first as its highest bit.
    sort_key text := coalesce((
        SELECT string_agg(format('(get_bit(bits, %s)::bigint << %s)', attribute, 62 - nth), ' | ')
        FROM unnest(plan.attributes) WITH ORDINALITY chosen (attribute, nth)), '0');
BEGIN
    EXECUTE format($query$
        SELECT array_agg(address), array_agg(slot) FROM (
            SELECT address, dense_rank() OVER (ORDER BY floor, bucket) - 1 AS slot FROM (
                SELECT address, bucket, min(ones) OVER (PARTITION BY bucket) AS floor FROM (
                    SELECT address, ones, (row_number() OVER (ORDER BY (%s)::bigint, ones) - 1) / $2 AS bucket FROM (
                        SELECT address, o.ones, binsim._fit(o.bits, $3) AS bits
                        FROM unnest($1) address JOIN binsim._object o ON o.ctid = address OFFSET 0) objects
                ) sorted) floored
            ORDER BY floor, bucket) numbered$query$, sort_key)
    INTO ordered, slots
    USING addresses, plan.bucket_size, (SELECT coalesce(max(attribute), 0) + 1 FROM unnest(plan.attributes) attribute);
END $$;

-- Rows are rewritten in the order given, which puts a bucket's members together on disk. The caller has locked them.
CREATE OR REPLACE FUNCTION binsim._move(addresses tid[], buckets bigint[]) RETURNS void LANGUAGE plpgsql {{BY_ADDRESS}} AS $$
BEGIN
    UPDATE binsim._object o SET bucket = moved.bucket
    FROM unnest(addresses, buckets) moved (address, bucket) WHERE o.ctid = moved.address;
END $$;

-- Brings the planner's statistics up to date after a large change, since autovacuum would do so only a minute later.
-- Only a table's owner may ANALYZE it, and for anyone else that does nothing. So this runs with the owner's rights.
CREATE OR REPLACE FUNCTION binsim._analyze(objects bigint DEFAULT 0, attributes bigint DEFAULT 0) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    many_objects CONSTANT integer := 20000;
    many_attributes CONSTANT integer := 1000;
BEGIN
    IF objects >= many_objects THEN
        ANALYZE (SKIP_LOCKED) binsim._object (bucket, collection_id);
    END IF;
    IF attributes >= many_attributes THEN
        ANALYZE (SKIP_LOCKED) binsim._attribute;
    END IF;
END $$;
REVOKE ALL ON FUNCTION binsim._analyze FROM PUBLIC;
