-- The index of metadata, for filters that few objects pass. docs/search-index.md explains the method.

-- Sorts a segment's values of each field, cuts them into runs, and keeps each run's lowest and highest.
-- Equal values stay together, and get a run to themselves if they reach across a cut.
CREATE OR REPLACE FUNCTION binsim._index_fields(segment bigint) RETURNS void LANGUAGE plpgsql
{{BY_INDEX}} SET enable_sort = off AS $$
DECLARE
    run_length CONSTANT integer := 200;
    longest_sorted_bytes CONSTANT integer := 500;
BEGIN
    -- Edits are forgotten first, so that each is either seen by what follows or still on record.
    PERFORM binsim._drop_runs(segment, segment);
    WITH distinct_values AS (
        SELECT (pair).key COLLATE "C" AS field, array_agg(slot) AS slots,
            CASE WHEN pg_column_size((pair).value) <= longest_sorted_bytes THEN (pair).value END AS value
        FROM (
            SELECT (o.bucket - segment)::integer AS slot, jsonb_each(o.metadata) AS pair
            FROM binsim._object o WHERE o.bucket BETWEEN segment AND binsim._segment_top(segment)) pairs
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
