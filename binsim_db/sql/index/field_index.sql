-- The index of metadata, for filters that few objects pass. docs/search-index.md explains the method.

-- Sorts a segment's values of each field, cuts them into runs, and keeps each run's lowest and highest.
-- Equal values stay together, and get a run to themselves if they reach across a cut.
--
-- With `edited`, it adds short runs for just those buckets. The old runs still list them too, which does no harm.
CREATE OR REPLACE FUNCTION binsim._index_fields(segment bigint, last_bucket bigint, edited bigint[] DEFAULT NULL)
RETURNS void LANGUAGE plpgsql {{BY_INDEX}} SET enable_sort = off AS $$
DECLARE
    run_length CONSTANT integer := CASE WHEN edited IS NULL THEN 200 ELSE 16 END;
    longest_sorted_bytes CONSTANT integer := 500;
BEGIN
    WITH distinct_values AS (
        SELECT key COLLATE "C" AS field, array_agg(slot) AS slots,
            CASE WHEN pg_column_size(whole_value) <= longest_sorted_bytes THEN whole_value END AS value
        FROM (
            -- jsonb_each would set a tuple store up for each object. `#> '{}'` unpacks the metadata once for all its fields.
            SELECT slot, jsonb_object_keys(metadata) AS key, metadata -> jsonb_object_keys(metadata) AS whole_value FROM (
                SELECT (o.bucket - segment)::integer AS slot, o.metadata #> '{}' AS metadata
                FROM binsim._objects_in(edited, segment, last_bucket) o OFFSET 0) unpacked) pairs
        GROUP BY field, value
    ), leaves AS (
        SELECT field, slots, coalesce(jsonb_typeof(value) IN ('array', 'object'), false) AS is_nested, unnest(CASE
            WHEN jsonb_typeof(value) IN ('array', 'object')
            THEN ARRAY(SELECT jsonb_path_query(value, 'strict $.** ? (@.type() != "array" && @.type() != "object")'))
            ELSE ARRAY[value] END) AS leaf
        FROM distinct_values
    ), typed AS (
        SELECT field, slots, is_nested, jsonb_typeof(leaf) AS kind,
            CASE WHEN jsonb_typeof(leaf) = 'number' THEN leaf::numeric END AS number,
            CASE WHEN jsonb_typeof(leaf) <> 'number' THEN leaf #>> '{}' END COLLATE "C" AS spelling
        FROM leaves
    ), counted AS (
        SELECT *, coalesce(substr(spelling, 5, 1) = '-' AND spelling ~ {{ISO_DATE}}, false) AS holds_dates,
            sum(cardinality(slots)) OVER (ORDER BY field, number, spelling ROWS UNBOUNDED PRECEDING) AS total
        FROM typed
    ), placed AS (
        SELECT *, (total - cardinality(slots)) / run_length + (total - 1) / run_length AS run, unnest(slots) AS slot
        FROM counted
    )
    INSERT INTO binsim._run
    SELECT segment, field, is_nested,
        CASE kind
            WHEN 'number' THEN jsonb_build_array(min(number), max(number))
            WHEN 'string' THEN jsonb_build_array(min(spelling), max(spelling))
            WHEN 'boolean' THEN jsonb_build_array(min(spelling)::boolean, max(spelling)::boolean)
            WHEN 'null' THEN '[null, null]' END,
        array_agg(slot), holds_dates
    FROM placed GROUP BY run, field, kind, is_nested, holds_dates;
END $$;

-- Brings the runs up to date with edited metadata. A segment gets further runs for its edited buckets until those make
-- up a tenth of it. Then all its runs are written anew, unless it has more than `most_objects`.
CREATE OR REPLACE FUNCTION binsim._index_edits(id integer, most_objects bigint) RETURNS void
LANGUAGE plpgsql {{BY_INDEX}} AS $$
DECLARE
    s binsim._segment;
    edited bigint[];
    objects_with_further_runs bigint;
BEGIN
    FOR s IN SELECT * FROM binsim._segment WHERE first_bucket BETWEEN binsim._base(id) AND binsim._top(id) LOOP
        -- The edits are forgotten first, so that each is either seen by what follows or still on record.
        WITH forgotten AS (
            DELETE FROM binsim._edit WHERE bucket BETWEEN s.first_bucket AND binsim._last_bucket(s) RETURNING bucket)
        SELECT array_agg(DISTINCT bucket) INTO edited FROM forgotten;
        CONTINUE WHEN edited IS NULL;
        objects_with_further_runs := least(s.objects, s.reindexed + cardinality(edited) * (1 + (s.objects - 1) / s.buckets));
        IF objects_with_further_runs * 10 >= s.objects AND s.objects <= most_objects THEN
            DELETE FROM binsim._run WHERE first_bucket = s.first_bucket;
            edited := NULL;
            objects_with_further_runs := 0;
        END IF;
        PERFORM binsim._index_fields(s.first_bucket, binsim._last_bucket(s), edited);
        UPDATE binsim._segment SET reindexed = objects_with_further_runs WHERE first_bucket = s.first_bucket;
    END LOOP;
    -- An object that no segment covers is pending, and its metadata will be read when one does.
    DELETE FROM binsim._edit e WHERE e.bucket BETWEEN binsim._base(id) AND binsim._top(id) AND binsim._segment_of(e.bucket) IS NULL;
END $$;
