-- Scoring stored objects against a question, and the bound that lets most of them go unscored.

CREATE OR REPLACE FUNCTION binsim._overlap(bits varbit, mask varbit) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN bit_count(bits & binsim._fit(mask, length(bits)))::integer;

-- How many of the masked attributes an object does not know, or has in another state than `states`.
CREATE OR REPLACE FUNCTION binsim._departures(bits varbit, gaps varbit, mask varbit, states varbit) RETURNS bigint
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 10 AS $$
BEGIN
    RETURN bit_count(
        mask & ((binsim._fit(bits, length(mask)) # states) | binsim._fit(coalesce(gaps, B''), length(mask))));
END $$;

-- Element v + 1 is the most ones that an object (or a bucket's emptiest member) can have and still come within
-- `cap`, if it may hold v of the probe's attributes; -1 if none can. The most favourable counts go into the
-- measure's own formula.
--
-- `earlier` is the answer for a looser cap. It is tightened from overlap `highest` down, until it falls below
-- `fewest` ones; the rest stays safely too high.
CREATE OR REPLACE FUNCTION binsim._most_ones(
    question binsim._question, cap float8, earlier integer[], highest integer DEFAULT NULL, fewest integer DEFAULT 0
) RETURNS integer[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    probed integer := bit_count(question.probe);
    zeros integer := question.known - question.ones;
    most integer[] := coalesce(earlier, array_fill(2147483647, ARRAY[probed + 1]));
    s integer := zeros;  -- no larger s is within the cap
    passed integer;  -- this s is
    step integer;
    tried integer;
BEGIN
    FOR v IN REVERSE least(highest, probed) .. 0 LOOP
        s := least(s, most[v + 1] - v - question.slack);
        passed := -1;
        step := 1;
        -- Mostly s falls by little: gallop down, then bisect.
        WHILE passed < s LOOP
            tried := greatest(s - step + 1, (passed + s + 1) / 2);
            IF binsim._admitted_distance_call(question.measure, question.weight_a, question.weight_b,
                least(v, question.ones), greatest(question.ones - v, 0), tried,
                CASE WHEN question.ignore_t THEN 0 ELSE zeros - tried END,
                least(zeros - tried, question.symmetric_zeros), question.min_similarity) <= cap THEN
                passed := tried;
            ELSE
                s := tried - 1;
                step := CASE WHEN step < 4 THEN step * 2 ELSE zeros END;
            END IF;
        END LOOP;
        most[v + 1] := CASE WHEN s < 0 THEN -1 WHEN s = zeros THEN 2147483647 ELSE s + v + question.slack END;
        IF most[v + 1] < fewest THEN
            RETURN array_fill(most[v + 1], ARRAY[v]) || most[v + 1:];
        END IF;
    END LOOP;
    RETURN most;
END $$;

-- Where the best so far tie and no object can have fewer unknowns, only the key can beat the last of them. Then this
-- is `most_ones` followed by the stricter limits for objects with a later key; else NULL.
CREATE OR REPLACE FUNCTION binsim._most_ones_past_ties(
    question binsim._question, most_ones integer[], best binsim._hit[], k bigint
) RETURNS integer[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF (best[k]).distance = (best[(k + 1) / 2]).distance AND (best[k]).unknown = question.counted - question.known THEN
        RETURN most_ones || binsim._most_ones(
            question, (round((best[k]).distance * {{TIE_SCALE}}) - 0.4) / {{TIE_SCALE}}, most_ones);
    END IF;
    RETURN NULL;
END $$;

-- The k best objects within `cap`, out of some buckets, some keys or a range of buckets. This is the one place
-- where objects are scored. It is inlined, and `source` must be a constant so that the other sources fold away.
-- Each OFFSET '0' keeps the planner from copying a bit_count into every place that uses it. Unquoted, it would
-- hold a cast, and rule out a parallel plan.
--
-- With a `last_key`, `most_ones` comes from _most_ones_past_ties.
CREATE OR REPLACE FUNCTION binsim._best(
    source text, buckets bigint[], keys text[], sample bigint,
    question binsim._question, probe varbit, ragged boolean, filter jsonpath, most_ones integer[], ceiling integer,
    last_key text, earlier binsim._hit[], cap float8, k bigint
) RETURNS SETOF binsim._hit LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT scored.* FROM (
        SELECT * FROM unnest(earlier) WHERE source = 'buckets'
        UNION ALL (SELECT
            CASE source
                WHEN 'buckets' THEN binsim._admitted_distance_call(question.measure, question.weight_a,
                    question.weight_b, q, r, s, t, t_symmetric, question.min_similarity)
                ELSE binsim._admitted_distance(question.measure, question.weight_a,
                    question.weight_b, q, r, s, t, t_symmetric, question.min_similarity)
            END AS distance,
            question.counted - p AS unknown, key, q, r, s, t, t_symmetric, metadata
        FROM (
            SELECT key, metadata, t_symmetric, query_ones + zeros - gaps AS p,
                possible - gaps_in_ones AS q, query_ones - possible AS r, ones - possible + gaps_in_ones AS s,
                zeros - gaps - ones + possible AS t
            FROM (
                SELECT o.key, o.metadata, question.ones AS query_ones, question.known - question.ones AS zeros,
                    binsim._overlap(o.bits, question.ones_mask) AS possible,
                    CASE WHEN o.unknown IS NULL THEN 0
                        ELSE binsim._overlap(o.unknown, question.ones_mask) END AS gaps_in_ones,
                    CASE WHEN o.unknown IS NULL THEN 0
                        WHEN question.known_mask IS NULL THEN bit_count(o.unknown)::integer
                        ELSE binsim._overlap(o.unknown, question.known_mask) END AS gaps,
                    CASE WHEN question.known_mask IS NULL THEN o.ones
                        ELSE binsim._overlap(coalesce(o.bits # o.unknown, o.bits), question.known_mask) END AS ones,
                    CASE WHEN question.symmetric_zeros = 0 THEN 0 ELSE question.symmetric_zeros
                        - binsim._overlap(o.bits, question.symmetric_zeros_mask) END AS t_symmetric
                FROM binsim._object o
                WHERE CASE source
                        WHEN 'buckets' THEN o.bucket = ANY (buckets) AND o.ones <= ceiling
                        WHEN 'keys' THEN o.collection_id = question.collection_id AND o.key = ANY (keys)
                        ELSE o.bucket BETWEEN buckets[1] AND buckets[2] END
                    AND (last_key IS NULL OR o.ones <= most_ones[cardinality(most_ones)] OR o.key <= last_key)
                    AND (most_ones IS NULL OR o.ones <= most_ones[
                        CASE WHEN ragged THEN binsim._overlap(o.bits, probe) ELSE bit_count(o.bits & probe)::integer END
                        + CASE WHEN last_key IS NOT NULL AND o.key > last_key
                            THEN cardinality(most_ones) / 2 + 1 ELSE 1 END])
                    AND (filter IS NULL OR coalesce(o.metadata, '{}') @@ filter)
                    AND (question.required_mask IS NULL OR binsim._departures(
                        o.bits, o.unknown, question.required_mask, question.required_values) = 0)
                    AND (question.banned_mask IS NULL OR bit_count(question.banned_mask) = binsim._departures(
                        o.bits, o.unknown, question.banned_mask, question.banned_values))
                LIMIT sample OFFSET '0'
            ) tallied
        ) counted
        WHERE p >= question.min_known AND key IS DISTINCT FROM question.skip_key
        OFFSET '0')
    ) scored
    WHERE scored.distance <= cap
    ORDER BY round(scored.distance * {{TIE_SCALE}}), scored.unknown, scored.key
    LIMIT k;
END;

-- The k best of `earlier` and of some buckets' objects with at most `ceiling` ones, under one cached plan.
CREATE OR REPLACE FUNCTION binsim._best_of_buckets(
    buckets bigint[], sample bigint, question binsim._question, most_ones integer[], ceiling integer,
    earlier binsim._hit[], cap float8, k bigint
) RETURNS binsim._hit[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    -- Read for every object, so taken out of the record once.
    probe varbit := question.probe;
    ragged boolean := question.ragged;
    filter jsonpath := question.filter;
    most integer := coalesce(ceiling, 2147483647);
    past_ties integer[];
    last_key text;
BEGIN
    IF cardinality(buckets) > 200 AND most_ones IS NOT NULL THEN
        past_ties := binsim._most_ones_past_ties(question, most_ones, earlier, k);
        most_ones := coalesce(past_ties, most_ones);
        last_key := CASE WHEN past_ties IS NOT NULL THEN (earlier[k]).key END;
    END IF;
    RETURN ARRAY(
        SELECT hit FROM binsim._best('buckets', buckets, NULL, sample,
            question, probe, ragged, filter, most_ones, most, last_key, earlier, cap, k) hit);
END $$;

-- The k best of many objects, given some `rivals` in order. It is planned for this one question, so it may run in
-- parallel.
CREATE OR REPLACE FUNCTION binsim._best_by_scan(
    first_bucket bigint, last_bucket bigint, keys text[],
    question binsim._question, rivals binsim._hit[], cap float8, k bigint
) RETURNS binsim._hit[] LANGUAGE plpgsql STABLE SET enable_seqscan = on AS $$
DECLARE
    most_ones integer[];
    past_ties integer[];
    hits binsim._hit[];
BEGIN
    cap := least(cap, (rivals[k]).distance + {{TOLERANCE}});
    IF cap < 'Infinity' OR question.min_similarity IS NOT NULL THEN
        most_ones := binsim._most_ones(question, cap, NULL);
        past_ties := binsim._most_ones_past_ties(question, most_ones, rivals, k);
    END IF;
    EXECUTE 'SELECT array_agg(hit) FROM binsim._best('
        '$1, $2, $3, NULL, $4, ($4).probe, ($4).ragged, ($4).filter, $5, NULL, $6, NULL, $7, $8) hit'
    INTO hits
    USING CASE WHEN keys IS NULL THEN 'range' ELSE 'keys' END, ARRAY[first_bucket, last_bucket], keys, question,
        coalesce(past_ties, most_ones), CASE WHEN past_ties IS NOT NULL THEN (rivals[k]).key END, cap, k;
    RETURN coalesce(hits, '{}');
END $$;
