-- Choosing which objects share a bucket, and moving them there. The client lays objects out better, with a greedy
-- search that SQL cannot do quickly. This is a plain sort.

-- From a sample of some objects: the attributes that split them most evenly, and how many of them should share a bucket
-- in a collection of so many `objects`.
CREATE OR REPLACE FUNCTION binsim._plan_layout(sample varbit[], objects bigint, OUT attributes integer[], OUT bucket_size integer)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    sorted_attributes CONSTANT integer := 48;
    fullest_signature CONSTANT float8 := 0.16;  -- A signature with a larger share of ones rules too little out.
    largest_bucket CONSTANT integer := 8;
    share float8 := (SELECT avg(bit_count(bits)) / max(length(bits)) FROM unnest(sample) bits);
BEGIN
    bucket_size := CASE WHEN objects < {{FEWEST_GROUPED}} THEN 1
        ELSE greatest(1, least(largest_bucket, floor(fullest_signature / nullif(share, 0)))) END;
    attributes := ARRAY(
        SELECT attribute FROM unnest(sample) bits, unnest(binsim._indexes_of_ones(bits)) attribute WHERE bucket_size > 1
        GROUP BY attribute ORDER BY abs(2 * count(*) - cardinality(sample)), attribute LIMIT sorted_attributes);
END $$;

-- The number of each object's bucket, from 0. Similar objects share a bucket, and the buckets ascend by their floors.
-- `objects` are their parts, or the row addresses of stored objects. `others` is how many more the collection has.
-- Under weights, parts come with their `sizes`.
CREATE OR REPLACE FUNCTION binsim._lay_out(objects anyarray, others bigint, sizes integer[] DEFAULT NULL) RETURNS bigint[]
LANGUAGE plpgsql STABLE {{BY_ADDRESS}} SET work_mem = '128MB' AS $$
DECLARE
    sample_size CONSTANT integer := 500;
    numbered text := '(SELECT unnest($1), generate_subscripts($1, 1)) given (object, nth)';
    each_with_bits text := CASE WHEN pg_typeof(objects) = 'tid[]'::regtype
        THEN format('SELECT nth, o.bits, o.ones FROM %s JOIN binsim._object o ON o.ctid = object', numbered)
        ELSE format('SELECT nth, (object).bits, coalesce($4[nth], binsim._ones(object)) AS ones FROM %s', numbered) END;
    sample varbit[];
    plan record;
    sort_key text;
    slots bigint[];
BEGIN
    EXECUTE format('SELECT array_agg(bits) FROM (%s WHERE nth %% $2 = 0) sampled', each_with_bits)
    INTO sample USING objects, 1 + cardinality(objects) / sample_size, 0, sizes;
    plan := binsim._plan_layout(sample, cardinality(objects) + others);
    -- One number holds an object's states of those attributes, the first as its highest bit. The count of ones is
    -- sorted by before it, because a single member with few ones would lower the floor of a whole bucket.
    SELECT coalesce(string_agg(format('(get_bit(bits, %s)::bigint << %s)', attribute, 62 - nth), ' | '), '0') INTO sort_key
    FROM unnest(plan.attributes) WITH ORDINALITY chosen (attribute, nth);
    EXECUTE format($query$
        SELECT array_agg(slot ORDER BY nth) FROM (
            SELECT nth, dense_rank() OVER (ORDER BY floor, bucket) - 1 AS slot FROM (
                SELECT nth, bucket, min(ones) OVER (PARTITION BY bucket) AS floor FROM (
                    SELECT nth, ones, (row_number() OVER (ORDER BY ones, sort_key) - 1) / $2 AS bucket FROM (
                        SELECT nth, ones, (%s)::bigint AS sort_key FROM (
                            SELECT nth, ones, binsim._fit(bits, $3) AS bits FROM (%s OFFSET 0) whole
                            OFFSET 0) fitted
                        OFFSET 0) keyed) sorted) floored) ranked$query$, sort_key, each_with_bits)
    INTO slots
    USING objects, plan.bucket_size, (SELECT coalesce(max(attribute), 0) + 1 FROM unnest(plan.attributes) attribute), sizes;
    RETURN slots;
END $$;

CREATE OR REPLACE FUNCTION binsim._indexed_objects(id integer) RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    SELECT coalesce(sum(s.objects), 0) FROM binsim._segment s
    WHERE s.first_bucket BETWEEN binsim._base(id) AND binsim._top(id));

-- Rows are rewritten in the order of their new buckets, which puts a bucket's members together on disk. Long bits with
-- few ones become lists on the way. The caller has locked the rows. With `sizes`, they also get new values for `ones`
-- and `weighed`.
CREATE OR REPLACE FUNCTION binsim._move(addresses tid[], buckets bigint[], sizes integer[] DEFAULT NULL, totals bigint[] DEFAULT NULL)
RETURNS void LANGUAGE plpgsql {{BY_ADDRESS}} AS $$
BEGIN
    UPDATE binsim._object o SET bucket = moved.bucket, ones = coalesce(moved.size, o.ones),
        weighed = CASE WHEN sizes IS NULL THEN o.weighed ELSE moved.total END, (bits, unknown, later_ones, later_unknown) = (
        SELECT (parts).* FROM (SELECT binsim._packed(o.bits, o.unknown, o.later_ones, o.later_unknown) OFFSET 0) packed (parts))
    FROM (SELECT unnest(addresses), unnest(buckets), unnest(sizes), unnest(totals) ORDER BY 2 OFFSET 0) moved (address, bucket, size, total)
    WHERE o.ctid = moved.address;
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
