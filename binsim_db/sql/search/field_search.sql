-- From a filter to the buckets that may pass it, by way of the runs in field_index.sql.

-- For each field (up to 16) that an object needs in order to pass, what the bounds of one of its runs must then meet.
-- A nested value lies in several runs, so each need meet only one of the comparisons.
--
-- It reads PostgreSQL's own spelling of the filter, and only comparisons with a constant, joined by && and ||.
-- Negations, `exists` and comparisons on other fields count as true. Anything else gives no rows.
CREATE OR REPLACE FUNCTION binsim._run_tests(filter jsonpath)
RETURNS TABLE (field text, of_plain jsonpath, of_nested jsonpath) LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    quoted CONSTANT text := {{JSON_STRING}};
    constant CONSTANT text := format('(?:%s|-?[0-9][.0-9]*|true|false|null)', quoted);
    on_text CONSTANT text := format(' like_regex %1$s(?: flag %1$s)?| starts with %1$s', quoted);
    tokens CONSTANT text := format('([$][.](%1$s)(?:[.]%1$s|[[][*]])*(?: ([<>]=?|[=!]=) (%2$s)|(%3$s))'
        '|%1$s|![(]|exists [(]| && | [|][|] |.)', quoted, constant, on_text);
    token text[];
    skipped integer := 0;  -- open brackets within a negation or an `exists`
    pieces text[] := '{}';  -- the filter, rewritten piece by piece as a test of bounds
    owners text[] := '{}';  -- the field that each piece tests, or NULL
BEGIN
    IF length(filter::text) > 20000 THEN
        RETURN;
    END IF;
    FOR token IN SELECT regexp_matches(regexp_replace(filter::text, '^strict ', ''), tokens, 'g') LOOP
        IF skipped > 0 OR token[1] IN ('!(', 'exists (') THEN
            skipped := skipped + (token[1] IN ('(', '!(', 'exists ('))::integer - (token[1] = ')')::integer;
            CONTINUE WHEN skipped > 0;
            token := '{1 == 1}';
        ELSIF token[3] = '!=' THEN
            token := '{1 == 1}';
        ELSIF token[2] IS NULL AND token[1] NOT IN ('(', ')', ' && ', ' || ') THEN
            RETURN;
        END IF;
        owners := owners || (token[2]::jsonb #>> '{}');
        pieces := pieces || CASE
            WHEN token[2] IS NULL THEN token[1]
            WHEN token[3] = '==' THEN format('($[0] <= %1$s && $[1] >= %1$s)', token[4])
            WHEN token[3] IS NOT NULL THEN format('$[*] %s %s', token[3], token[4])
            ELSE format('($[0] >= "" && $[0] < $[1] || $[0]%s)', token[5]) END;
    END LOOP;
    RETURN QUERY SELECT * FROM (
        SELECT tested.name,
            string_agg(CASE WHEN p.owner <> tested.name THEN '1 == 1' ELSE p.piece END, '' ORDER BY p.n)::jsonpath,
            (string_agg(p.piece, ' || ') FILTER (WHERE p.owner = tested.name))::jsonpath
        FROM (SELECT DISTINCT unnest(array_remove(owners, NULL)) LIMIT 16) tested (name),
            unnest(owners, pieces) WITH ORDINALITY p (owner, piece, n)
        GROUP BY tested.name) tests (name, plain, nested)
    WHERE ('[]'::jsonb @@ tests.plain) IS NOT TRUE;
END $$;

-- Whether a run may hold a value that meets a condition. A run of other text than ISO dates may hold any spelling of
-- anything, unless it is of one value alone.
CREATE OR REPLACE FUNCTION binsim._run_may_meet(run binsim._run, wanted binsim._condition, of_one_value jsonpath)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN run.bounds -> 0 = run.bounds -> 1 THEN run.bounds @? of_one_value
    WHEN jsonb_typeof(run.bounds -> 0) = 'number' THEN wanted.kind = 'number' AND coalesce(run.bounds @@ wanted.in_range, true)
    WHEN run.holds_dates AND wanted.kind = 'time' THEN coalesce(run.bounds @@ wanted.in_range, true)
    ELSE true END;

-- Buckets that hold every indexed object that passes the filters on metadata. It tries one field at a time, and takes
-- the one that leaves the fewest. It is NULL unless that is fewer than `most`.
CREATE OR REPLACE FUNCTION binsim._buckets_passing(collection_id integer, narrowing binsim._narrowing, most bigint)
RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    base bigint := binsim._base(collection_id);
    top bigint := binsim._top(collection_id);
    test record;
    buckets bigint[];
    fewest bigint[];
BEGIN
    FOR test IN
        SELECT ARRAY[t.field] AS fields, t.of_plain, t.of_nested, NULL::binsim._condition AS wanted
        FROM binsim._run_tests(narrowing.filter) t
        UNION ALL
        SELECT wanted.fields, format('$[0] ? (%s)', wanted.maybe)::jsonpath, NULL, wanted
        FROM unnest(narrowing.conditions) wanted WHERE NOT wanted.is_negated
    LOOP
        buckets := ARRAY(
            SELECT DISTINCT e.bucket FROM binsim._edit e WHERE e.bucket BETWEEN base AND top
            UNION ALL
            SELECT passing.bucket FROM binsim._segment s, LATERAL (
                SELECT r.first_bucket + unnest(r.slots) FROM binsim._run r
                WHERE r.first_bucket = s.first_bucket AND r.field = ANY (test.fields COLLATE "C") AND CASE
                    WHEN r.bounds IS NULL THEN true
                    WHEN test.of_nested IS NULL THEN binsim._run_may_meet(r, test.wanted, test.of_plain)
                    ELSE r.bounds @@ CASE WHEN r.is_nested THEN test.of_nested ELSE test.of_plain END END
            ) passing (bucket)
            WHERE s.first_bucket BETWEEN base AND top
            LIMIT most);
        IF cardinality(buckets) < most THEN
            fewest := buckets;
            most := cardinality(buckets);
        END IF;
    END LOOP;
    RETURN fewest;
END $$;
