-- The index of metadata, for filters that few objects pass. docs/index.md explains the method.

-- Sorts a segment's values of each field, cuts them into runs of about 200, and keeps each run's lowest and highest.
-- Equal values stay together, and get a run to themselves if they reach across a cut.
CREATE OR REPLACE FUNCTION binsim._index_fields(segment bigint) RETURNS void LANGUAGE plpgsql
{{BY_INDEX}} SET enable_sort = off AS $$
BEGIN
    -- Edits are forgotten first, so that each is either seen by what follows or still on record.
    PERFORM binsim._drop_runs(segment, segment);
    WITH distinct_values AS (
        SELECT (pair).key COLLATE "C" AS field, array_agg(place) AS places,
            CASE WHEN pg_column_size((pair).value) <= 500 THEN (pair).value END AS value  -- else too long to sort
        FROM (
            SELECT (o.bucket - segment)::integer AS place, jsonb_each(o.metadata) AS pair
            FROM binsim._object o WHERE o.bucket BETWEEN segment AND binsim._segment_top(segment)) pairs
        GROUP BY field, value
    ), leaves AS (
        SELECT field, places, coalesce(jsonb_typeof(value) IN ('array', 'object'), false) AS is_nested, unnest(CASE
            WHEN jsonb_typeof(value) IN ('array', 'object')
            THEN ARRAY(SELECT jsonb_path_query(value, 'strict $.** ? (@.type() != "array" && @.type() != "object")'))
            ELSE ARRAY[value] END) AS leaf
        FROM distinct_values
    ), typed AS (
        SELECT field, places, is_nested, jsonb_typeof(leaf) AS kind,
            CASE WHEN jsonb_typeof(leaf) = 'number' THEN leaf::numeric END AS number,
            CASE WHEN jsonb_typeof(leaf) <> 'number' THEN leaf #>> '{}' END COLLATE "C" AS spelling
        FROM leaves
    ), counted AS (
        SELECT *, sum(cardinality(places)) OVER (ORDER BY field, number, spelling ROWS UNBOUNDED PRECEDING) AS total
        FROM typed
    ), placed AS (
        SELECT *, (total - cardinality(places)) / 200 + (total - 1) / 200 AS run, unnest(places) AS place FROM counted
    )
    INSERT INTO binsim._run
    SELECT segment, field, is_nested,
        CASE kind
            WHEN 'number' THEN jsonb_build_array(min(number), max(number))
            WHEN 'string' THEN jsonb_build_array(min(spelling), max(spelling))
            WHEN 'boolean' THEN jsonb_build_array(min(spelling)::boolean, max(spelling)::boolean)
            WHEN 'null' THEN '[null, null]' END,
        array_agg(place)
    FROM placed GROUP BY run, field, kind, is_nested;
END $$;

CREATE OR REPLACE FUNCTION binsim._record_edit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO binsim._edit VALUES (NEW.bucket);
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER record_edit AFTER UPDATE OF metadata ON binsim._object FOR EACH ROW
WHEN (NEW.metadata IS DISTINCT FROM OLD.metadata AND NEW.bucket <> binsim._base(NEW.collection_id))
EXECUTE FUNCTION binsim._record_edit();
ALTER TABLE binsim._object ENABLE ALWAYS TRIGGER record_edit;  -- even in a session that turns triggers off
