-- Scoring stored objects against a question. It takes three steps: choose candidates, count and score them, and keep
-- the best. The steps are SQL functions that PostgreSQL inlines into one plan.
--
-- Each OFFSET '0' keeps the planner from copying a bit_count into every expression that uses its result. It is quoted
-- because a bare 0 would hold a cast, and that rules out a parallel plan.

-- The objects that are within the bound and pass the filters. `source` must be a constant, so that the other sources
-- fold away. It is 'buckets' for those listed, 'range' for all from buckets[1] to buckets[2], 'keys', or 'tenants'.
-- The probe and the flags repeat the question's fields, which would be slow to take out for each row.
CREATE OR REPLACE FUNCTION binsim._candidates(
    source text, buckets bigint[], keys text[], collection_id integer, ceiling integer,
    probe varbit, later_probe integer[], planes varbit[], may_end_early boolean, most_ones integer[], last_key text,
    is_narrowed boolean, narrowing binsim._narrowing
) RETURNS SETOF binsim._object LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT * FROM binsim._object o
    WHERE CASE source
            WHEN 'buckets' THEN o.bucket = ANY (buckets) AND o.ones <= ceiling
            WHEN 'keys' THEN o.collection_id = _candidates.collection_id AND o.key = ANY (keys)
            WHEN 'tenants' THEN o.collection_id = _candidates.collection_id AND o.tenant = ANY (keys)
            ELSE o.bucket BETWEEN buckets[1] AND buckets[2] END
        AND binsim._is_within_bound(
            o.key, o.bits, o.later_ones, o.ones, probe, later_probe, planes, may_end_early, most_ones, last_key)
        AND CASE WHEN NOT is_narrowed THEN true
            WHEN narrowing.tenants IS NULL OR o.tenant = ANY (narrowing.tenants)
            THEN binsim._passes(o.key, o.bits, o.unknown, o.later_ones, o.later_unknown, o.metadata, narrowing) END;
END;

-- An object's counts in any case: q, r, s, t and t_symmetric.
CREATE OR REPLACE FUNCTION binsim._count(
    bits varbit, unknown_bits varbit, later_ones integer[], later_unknown integer[],
    ones_mask varbit, known_mask varbit, symmetric_zeros_mask varbit, query_ones integer, query_known integer
) RETURNS integer[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 20 AS $$
DECLARE
    r integer := query_ones - binsim._overlap(bits, later_ones, ones_mask);
    q integer := query_ones - r;
    unknown integer := 0;  -- among the attributes that the query knows, as `ones` is
    ones integer;
BEGIN
    IF unknown_bits IS NOT NULL THEN
        q := q - binsim._overlap(unknown_bits, later_unknown, ones_mask);
        unknown := binsim._ones_within(unknown_bits, later_unknown, known_mask);
    END IF;
    ones := binsim._ones_within(bits, later_ones, known_mask) - unknown;
    RETURN ARRAY[q, r, ones - q, query_known - unknown - r - ones,
        coalesce(bit_count(symmetric_zeros_mask)::integer - binsim._overlap(bits, later_ones, symmetric_zeros_mask), 0)];
END $$;

-- The k best of some candidates and of the `earlier` hits, within `cap`. This is the one place where objects are
-- scored. Only the first `sample` candidates are looked at, if that is given.
CREATE OR REPLACE FUNCTION binsim._best(
    source text, question binsim._question, narrowing binsim._narrowing, cap float8, k bigint,
    probe varbit, later_probe integer[], planes varbit[], may_end_early boolean, is_narrowed boolean,
    most_ones integer[], last_key text, buckets bigint[],
    keys text[] DEFAULT NULL, ceiling integer DEFAULT NULL, sample bigint DEFAULT NULL, earlier binsim._hit[] DEFAULT NULL
) RETURNS SETOF binsim._hit LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    WITH counted AS NOT MATERIALIZED (
        -- Mostly one overlap settles all the counts. The call for the other cases keeps a cached plan quick to start.
        SELECT o.key COLLATE "C", o.metadata, o.ones,
            binsim._overlap(o.bits, binsim._if_probed(o.later_ones, later_probe), question.ones_mask) AS shared,
            CASE WHEN o.unknown IS NOT NULL OR NOT question.is_plain THEN binsim._count(
                o.bits, o.unknown, o.later_ones, o.later_unknown,
                question.ones_mask, question.known_mask, question.symmetric_zeros_mask, question.ones, question.known) END AS counts,
            CASE WHEN planes IS NOT NULL
                THEN binsim._weigh(question.weighing, o.bits, o.unknown, o.later_ones, o.later_unknown, o.weighed) END AS sums
        FROM binsim._candidates(source, buckets, keys, question.collection_id, ceiling,
            probe, later_probe, planes, may_end_early, most_ones, last_key, is_narrowed, narrowing) o
        LIMIT sample OFFSET '0'
    ), contingencies AS NOT MATERIALIZED (
        SELECT key, metadata, sums, coalesce(counts[1], shared) AS q, coalesce(counts[2], question.ones - shared) AS r,
            coalesce(counts[3], ones - shared) AS s, coalesce(counts[4], question.known - question.ones - ones + shared) AS t,
            coalesce(counts[5], 0) AS t_symmetric
        FROM counted WHERE key IS DISTINCT FROM question.skip_key OFFSET '0'
    ), scored AS NOT MATERIALIZED (
        SELECT
            CASE WHEN source = 'range' AND planes IS NULL
                THEN binsim._admitted_distance(question.measure, question.weight_a, question.weight_b,
                    q, r, s, t, t_symmetric, question.min_similarity)
                ELSE binsim._admitted_distance_call(question.measure, question.weight_a, question.weight_b,
                    coalesce(sums[1], q), coalesce(sums[2], r), coalesce(sums[3], s), coalesce(sums[4], t),
                    coalesce(sums[5], t_symmetric), question.min_similarity)
            END AS distance,
            question.counted - (q + r + s + t) AS unknown, key, q, r, s, t, t_symmetric, metadata, sums
        FROM contingencies WHERE q + r + s + t >= question.min_known
        OFFSET '0'
    )
    SELECT * FROM (SELECT * FROM unnest(earlier) WHERE source = 'buckets' UNION ALL SELECT * FROM scored) hits
    WHERE hits.distance <= cap
    ORDER BY {{ORDER_OF_HITS}}
    LIMIT k;
END;

-- The k best of `earlier` and of the objects in some buckets, under one cached plan. Objects with more than `ceiling`
-- ones are known to be out of reach.
CREATE OR REPLACE FUNCTION binsim._best_of_buckets(
    question binsim._question, narrowing binsim._narrowing, cap float8, k bigint, buckets bigint[], most_ones integer[],
    earlier binsim._hit[] DEFAULT NULL, ceiling integer DEFAULT NULL, sample bigint DEFAULT NULL
) RETURNS binsim._hit[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    enough_to_repay_tie_limits CONSTANT integer := 200;
    probe varbit := question.probe;
    later_probe integer[] := question.later_probe;
    planes varbit[] := question.planes;
    may_end_early boolean := question.may_end_early;
    is_narrowed boolean := narrowing.passes_nothing IS NOT NULL;
    past_ties integer[];
    last_key text;
BEGIN
    ceiling := coalesce(ceiling, {{NO_LIMIT}});
    IF cardinality(buckets) > enough_to_repay_tie_limits AND most_ones IS NOT NULL THEN
        past_ties := binsim._most_ones_past_ties(question, most_ones, earlier, k);
        most_ones := coalesce(past_ties, most_ones);
        last_key := CASE WHEN past_ties IS NOT NULL THEN (earlier[k]).key END;
    END IF;
    RETURN ARRAY(
        SELECT hit FROM binsim._best('buckets', question, narrowing, cap, k, probe, later_probe, planes, may_end_early,
            is_narrowed, most_ones, last_key, buckets, ceiling => ceiling, sample => sample, earlier => earlier) hit);
END $$;

-- The k best of all the objects of the narrowing's tenants, under one cached plan.
CREATE OR REPLACE FUNCTION binsim._best_of_tenants(
    question binsim._question, narrowing binsim._narrowing, cap float8, k bigint, most_ones integer[]
) RETURNS binsim._hit[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    probe varbit := question.probe;
    later_probe integer[] := question.later_probe;
    planes varbit[] := question.planes;
    tenants text[] := narrowing.tenants;
BEGIN
    RETURN ARRAY(
        SELECT hit FROM binsim._best('tenants', question, narrowing, cap, k, probe, later_probe, planes, may_end_early => true,
            is_narrowed => true, most_ones => most_ones, last_key => NULL, buckets => NULL, keys => tenants) hit);
END $$;

-- The k best of some keys, under one cached plan.
CREATE OR REPLACE FUNCTION binsim._best_of_keys(
    question binsim._question, narrowing binsim._narrowing, cap float8, k bigint, keys text[]
) RETURNS binsim._hit[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    planes varbit[] := question.planes;
    is_narrowed boolean := narrowing.passes_nothing IS NOT NULL;
BEGIN
    RETURN ARRAY(
        SELECT hit FROM binsim._best('keys', question, narrowing, cap, k, probe => NULL, later_probe => NULL, planes => planes,
            may_end_early => true, is_narrowed => is_narrowed, most_ones => NULL, last_key => NULL, buckets => NULL, keys => keys) hit);
END $$;

-- The k best of a range of buckets. `rivals` are some hits in order, which only tighten the bound. The scan is
-- planned for this one question, so it may run in parallel.
CREATE OR REPLACE FUNCTION binsim._best_by_scan(
    question binsim._question, narrowing binsim._narrowing, cap float8, k bigint, bucket_range bigint[], rivals binsim._hit[]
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
    EXECUTE 'SELECT array_agg(hit) FROM binsim._best(source => $1, question => $2, narrowing => $3, cap => $4, k => $5, '
        'probe => ($2).probe, later_probe => ($2).later_probe, planes => ($2).planes, may_end_early => ($2).may_end_early, '
        'is_narrowed => ($3).passes_nothing IS NOT NULL, most_ones => $6, last_key => $7, buckets => $8) hit'
    INTO hits
    USING 'range', question, narrowing, cap, k,
        coalesce(past_ties, most_ones), CASE WHEN past_ties IS NOT NULL THEN (rivals[k]).key END, bucket_range;
    RETURN coalesce(hits, '{}');
END $$;

-- The k best of some hits, in order. A pending bucket may lie in a segment too, so an object may have been found twice.
CREATE OR REPLACE FUNCTION binsim._best_of_hits(unsorted binsim._hit[], k bigint) RETURNS binsim._hit[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN ARRAY(SELECT DISTINCT ON ({{ORDER_OF_HITS}}) hits FROM unnest(unsorted) hits ORDER BY {{ORDER_OF_HITS}} LIMIT k);
END $$;
