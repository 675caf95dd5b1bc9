-- Scoring stored objects against a question, and the bound that lets most of them go unscored.

CREATE OR REPLACE FUNCTION binsim._overlap(bits varbit, mask varbit) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN bit_count(bits & binsim._fit(mask, length(bits)))::integer;

-- How many of the masked attributes an object does not know, or has in another state than `states`.
CREATE OR REPLACE FUNCTION binsim._departures(bits varbit, gaps varbit, mask varbit, states varbit) RETURNS bigint
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 10 AS $$
BEGIN
    RETURN bit_count(((binsim._fit(bits, length(mask)) # states) | binsim._fit(coalesce(gaps, B''), length(mask))) & mask);
END $$;

-- Element v + 1 is the most ones that an object (or a bucket's emptiest member) can have and still come within
-- `cap`, if it may hold v of the probe's attributes; -1 if none can. The most favourable counts go into the
-- measure's own formula. An earlier answer for a looser cap shortens the search.
CREATE OR REPLACE FUNCTION binsim._most_ones(question binsim._question, cap float8, earlier integer[])
RETURNS integer[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    probed integer := bit_count(question.probe);
    zeros integer := question.known - question.ones;
    most integer[] := array_fill(-1, ARRAY[probed + 1]);
    s integer := zeros;  -- no larger s is within the cap
    step integer;
    tried integer;
BEGIN
    FOR v IN REVERSE probed .. 0 LOOP
        s := least(s, earlier[v + 1] - v - question.slack);
        step := 1;
        WHILE s >= 0 LOOP
            tried := greatest(s - step + 1, 0);
            IF binsim._admitted_distance_call(question.measure, question.weight_a, question.weight_b,
                least(v, question.ones), greatest(question.ones - v, 0), tried,
                CASE WHEN question.ignore_t THEN 0 ELSE zeros - tried END,
                least(zeros - tried, question.symmetric_zeros), question.min_similarity) <= cap THEN
                EXIT WHEN tried = s;
                step := 1;
            ELSE
                s := tried - 1;
                step := step * 2;
            END IF;
        END LOOP;
        EXIT WHEN s < 0;
        most[v + 1] := CASE s WHEN zeros THEN 2147483647 ELSE s + v + question.slack END;
    END LOOP;
    RETURN most;
END $$;

-- The k best objects within `cap`, out of some buckets, some keys or a range of buckets. This is the one place
-- where objects are scored. It is inlined, and `source` must be a constant so that the other sources fold away.
-- Each OFFSET 0 keeps the planner from copying a bit_count into every place that uses it.
CREATE OR REPLACE FUNCTION binsim._best(
    source text, buckets bigint[], keys text[], sample bigint,
    question binsim._question, probe varbit, most_ones integer[], cap float8, k bigint
) RETURNS SETOF binsim._hit LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT scored.* FROM (
        SELECT
            CASE source
                WHEN 'buckets' THEN binsim._admitted_distance_call(question.measure, question.weight_a,
                    question.weight_b, q, r, s, t, t_symmetric, question.min_similarity)
                ELSE binsim._admitted_distance(question.measure, question.weight_a,
                    question.weight_b, q, r, s, t, t_symmetric, question.min_similarity)
            END AS distance,
            question.counted - p AS unknown, key, q, r, s, t, t_symmetric, metadata
        FROM (
            SELECT key, metadata, t_symmetric, question.known - gaps AS p,
                possible - gaps_in_ones AS q, question.ones - possible AS r,
                ones - possible + gaps_in_ones AS s,
                question.known - gaps - question.ones + gaps_in_ones - ones + possible - gaps_in_ones AS t
            FROM (
                SELECT o.key, o.metadata,
                    binsim._overlap(o.bits, question.ones_mask) AS possible,
                    coalesce(binsim._overlap(o.unknown, question.ones_mask), 0) AS gaps_in_ones,
                    coalesce(binsim._overlap(o.unknown, question.known_mask), bit_count(o.unknown)::integer, 0) AS gaps,
                    coalesce(binsim._overlap(o.bits # o.unknown, question.known_mask),
                        binsim._overlap(o.bits, question.known_mask), o.ones) AS ones,
                    coalesce(question.symmetric_zeros - binsim._overlap(o.bits, question.symmetric_zeros_mask), 0)
                        AS t_symmetric
                FROM binsim._object o
                WHERE CASE source
                        WHEN 'buckets' THEN o.bucket = ANY (buckets)
                        WHEN 'keys' THEN o.collection_id = question.collection_id AND o.key = ANY (keys)
                        ELSE o.bucket BETWEEN buckets[1] AND buckets[2] END
                    AND (most_ones IS NULL OR o.ones <= most_ones[1 + bit_count(
                        o.bits & CASE WHEN source = 'buckets' OR question.ragged
                            THEN binsim._fit(probe, length(o.bits)) ELSE probe END)::integer])
                    AND (question.filter IS NULL OR o.metadata @@ question.filter
                        OR o.metadata IS NULL AND '{}'::jsonb @@ question.filter)
                    AND (question.required_mask IS NULL OR binsim._departures(
                        o.bits, o.unknown, question.required_mask, question.required_values) = 0)
                    AND (question.banned_mask IS NULL OR binsim._departures(
                        o.bits, o.unknown, question.banned_mask, question.banned_values) = bit_count(question.banned_mask))
                LIMIT sample OFFSET 0
            ) tallied
            OFFSET 0
        ) counted
        WHERE p >= question.min_known AND key IS DISTINCT FROM question.skip_key
        OFFSET 0
    ) scored
    WHERE scored.distance <= cap
    ORDER BY round(scored.distance * {{TIE_SCALE}}), scored.unknown, scored.key
    LIMIT k;
END;

-- The same for some buckets, under one cached plan.
CREATE OR REPLACE FUNCTION binsim._best_of_buckets(
    buckets bigint[], sample bigint, question binsim._question, most_ones integer[], cap float8, k bigint,
    OUT hits binsim._hit[], OUT distances float8[]
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    probe varbit := question.probe;
BEGIN
    SELECT array_agg(hit), array_agg(hit.distance) INTO hits, distances
    FROM binsim._best('buckets', buckets, NULL, sample, question, probe, most_ones, cap, k) hit;
END $$;

-- The same for many objects. It is planned for this one question, so it may run in parallel or use another index.
CREATE OR REPLACE FUNCTION binsim._best_by_scan(
    first_bucket bigint, last_bucket bigint, keys text[],
    question binsim._question, most_ones integer[], cap float8, k bigint
) RETURNS binsim._hit[] LANGUAGE plpgsql STABLE SET enable_seqscan = on SET enable_bitmapscan = on AS $$
DECLARE
    hits binsim._hit[];
BEGIN
    EXECUTE 'SELECT array_agg(hit) FROM binsim._best($1, $2, $3, NULL, $4, $5, $6, $7, $8) hit' INTO hits
    USING CASE WHEN keys IS NULL THEN 'range' ELSE 'keys' END, ARRAY[first_bucket, last_bucket], keys,
        question, question.probe, most_ones, cap, k;
    RETURN hits;
END $$;
