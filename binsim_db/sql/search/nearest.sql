-- The search: the cheapest exact answer to a question.

-- The k best within the cap, in order, of the pending objects and of the segments that are not `covered`. It may find
-- objects of the covered ones too.
CREATE OR REPLACE FUNCTION binsim._search_the_rest(
    question binsim._question, narrowing binsim._narrowing, cap float8, k bigint, covered uuid[]
) RETURNS binsim._hit[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    too_few_to_plan_a_scan CONSTANT integer := 4000;
    objects_scanned_per_fetch CONSTANT integer := 64;  -- Fetching one bucket costs as much as scanning this many.
    sample_size CONSTANT integer := 1500;
    spare_ranks CONSTANT integer := 10;
    first_unsearched bigint := binsim._base(question.collection_id);
    last_unsearched bigint := binsim._top(question.collection_id);
    tests_metadata boolean := narrowing.filter IS NOT NULL OR narrowing.may_meet IS NOT NULL;
    by_index record;
    passing bigint[];
    rivals binsim._hit[];
    pending bigint[];
    sampled_rank bigint;
    guess float8;
    scanned binsim._hit[];
BEGIN
    by_index := binsim._search_index(question, narrowing, cap, k, covered);
    IF NOT by_index.finished AND narrowing.tenants IS NOT NULL THEN
        RETURN binsim._best_of_tenants(question, narrowing, cap, k, by_index.most_ones);
    ELSIF NOT by_index.finished AND tests_metadata THEN
        passing := binsim._buckets_passing(
            question.collection_id, narrowing, most => 256 + by_index.indexed / objects_scanned_per_fetch);
        IF passing IS NOT NULL THEN
            by_index.hits := binsim._best_of_buckets(question, narrowing, cap, k, passing, by_index.most_ones);
            by_index.finished := true;
        END IF;
    END IF;
    rivals := by_index.hits;
    IF by_index.finished THEN
        pending := binsim._pending_buckets(question.collection_id, most => too_few_to_plan_a_scan);
        IF pending = '{}' THEN
            RETURN by_index.hits;
        ELSIF cardinality(pending) < too_few_to_plan_a_scan THEN
            cap := least(cap, (rivals[k]).distance + {{TOLERANCE}});
            RETURN binsim._best_of_hits(by_index.hits || binsim._best_of_buckets(question, narrowing, cap, k, pending,
                coalesce(by_index.most_ones, CASE WHEN cap < 'Infinity' THEN binsim._most_ones(question, cap, NULL) END)), k);
        END IF;
        first_unsearched := pending[1];
    END IF;

    -- One of the best of a sample lets the scan drop most objects after one AND. The sample takes eight buckets in a row,
    -- because those share their pages.
    IF cardinality(rivals) < k AND NOT tests_metadata THEN
        sampled_rank := least(k, CASE WHEN NOT by_index.finished THEN spare_ranks + 2 * k * sample_size / by_index.indexed END);
        rivals := binsim._best_of_buckets(question, narrowing, cap, sampled_rank,
            binsim._pending_buckets(question.collection_id, most => sample_size) || ARRAY(
                SELECT s.first_bucket + start + generate_series(0, 7) FROM binsim._segment s,
                    generate_series(0, s.buckets - 1, 8 + (8 * by_index.indexed / sample_size)::integer) start
                WHERE s.first_bucket BETWEEN first_unsearched AND last_unsearched),
            by_index.most_ones, sample => sample_size);
        -- Where that is not the k-th, it is only likely that k objects are as near. If not, the scan is made again.
        guess := CASE WHEN sampled_rank < k THEN (rivals[sampled_rank]).distance + {{TOLERANCE}} END;
    END IF;
    LOOP
        scanned := binsim._best_by_scan(question, narrowing, least(cap, guess), k, ARRAY[first_unsearched, last_unsearched], rivals);
        EXIT WHEN guess IS NULL OR (scanned[k]).distance + {{TOLERANCE}} <= guess;
        guess := NULL;
    END LOOP;
    RETURN binsim._best_of_hits(CASE WHEN by_index.finished THEN by_index.hits END || scanned, k);
END $$;

-- The k best within the cap, in order. `narrowing` is NULL if there is no filter.
CREATE OR REPLACE FUNCTION binsim._search(
    question binsim._question, narrowing binsim._narrowing, among text[], cap float8, k bigint,
    start binsim._head_start DEFAULT NULL
) RETURNS binsim._hit[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    too_few_to_use_the_index CONSTANT integer := 8000;  -- A tenant of this size is scored sooner than it is searched.
    rest binsim._hit[];
BEGIN
    IF among IS NOT NULL THEN
        RETURN binsim._best_of_keys(question, narrowing, cap, k, among);
    ELSIF start.covered IS NULL AND narrowing.tenants IS NOT NULL THEN
        IF NOT EXISTS (
            SELECT FROM binsim._object o WHERE o.collection_id = question.collection_id AND o.tenant = ANY (narrowing.tenants)
            OFFSET too_few_to_use_the_index
        ) THEN
            RETURN binsim._best_of_tenants(question, narrowing, cap, k, most_ones => NULL);
        END IF;
    END IF;
    IF start.hits IS NULL AND question.known / 64 BETWEEN 1 AND {{MOST_HASH_WORDS}} AND NOT question.may_end_early
        AND question.known_mask IS NULL AND question.planes IS NULL THEN
        start := binsim._search_hashes(question, narrowing, cap, k);
    END IF;
    rest := binsim._search_the_rest(
        question, narrowing, least(cap, (start.hits[k]).distance + {{TOLERANCE}}), k, coalesce(start.covered, '{}'));
    RETURN CASE WHEN start.hits IS NULL THEN rest WHEN rest = '{}' THEN start.hits ELSE binsim._best_of_hits(start.hits || rest, k) END;
END $$;

-- What binsim.nearest finds, with the help of a client's proposal if there is one. It gives the `hits`, and the
-- proposal's `shortfall`.
CREATE OR REPLACE FUNCTION binsim._answer(
    c binsim._collection, question binsim._question, k bigint, min_similarity float8, max_distance float8, min_known bigint,
    with_ties boolean, filter jsonpath, require text[], exclude text[], among text[], proposal binsim._proposal
) RETURNS binsim._head_start LANGUAGE plpgsql STABLE AS $$
DECLARE
    narrowing binsim._narrowing;
    has_threshold boolean := min_similarity IS NOT NULL OR max_distance IS NOT NULL;
    cap float8 := coalesce(max_distance + {{TOLERANCE}}, 'Infinity');
    last_distance float8;  -- of the k-th, rounded as for ties
    answer binsim._head_start;
BEGIN
    PERFORM binsim._check_bounds(question.measure, k, min_similarity, max_distance, min_known);
    IF (filter::text COLLATE "C" = 'true' AND cardinality(require) + cardinality(exclude) = 0) IS NOT TRUE THEN
        narrowing := binsim._narrowing_of(c, filter, require COLLATE "C", exclude);
    END IF;
    -- Every object would tie at no similarity at all, and the keys alone would choose the answer.
    IF cardinality(question.new_items) = question.ones + question.symmetric_zeros
        AND question.ones < question.counted AND NOT has_threshold THEN
        RAISE '%', array_to_string(binsim._about_new_items(c.id, question.new_items), ' ') USING ERRCODE = 'BS001';
    END IF;
    question.min_known := coalesce(min_known, 1);
    question.min_similarity := min_similarity;
    IF question.probe IS NULL OR question.known < question.min_known OR narrowing.passes_nothing OR among IS NULL THEN
        RETURN NULL;
    END IF;
    among := binsim._keys_among(among);
    k := coalesce(k, CASE WHEN NOT has_threshold THEN {{DEFAULT_K}} END);

    LOOP
        answer := CASE WHEN proposal.keys IS NOT NULL AND NOT c.is_spread THEN binsim._check_proposal(c, question, narrowing, cap, k, proposal) END;
        IF answer.is_whole IS NOT TRUE THEN
            answer.hits := binsim._search_visible(c, question, narrowing, among COLLATE "C", cap, k, answer);
        END IF;
        EXIT WHEN (with_ties AND cardinality(answer.hits) = k) IS NOT TRUE;
        last_distance := binsim._rounded((answer.hits[k]).distance);
        cap := least(cap, (answer.hits[k]).distance + {{TOLERANCE}});
        k := NULL;
    END LOOP;
    IF last_distance IS NOT NULL THEN
        answer.hits := ARRAY(SELECT hit FROM unnest(answer.hits) hit WHERE binsim._rounded(hit.distance) <= last_distance);
    END IF;
    -- This is checked only now, because a filter may rightly ask that a field be missing.
    IF cardinality(answer.hits) = 0 AND narrowing.filter IS NOT NULL THEN
        PERFORM binsim._check_fields(c, filter);
    END IF;
    RETURN answer;
END $$;

CREATE OR REPLACE FUNCTION binsim._matches(measure integer, weight_a float8, weight_b float8, hits binsim._hit[])
RETURNS SETOF binsim.match LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT best.ordinality, best.key COLLATE "default",
        binsim._similarity_call(measure, weight_a, weight_b, coalesce(best.sums[1], best.q), coalesce(best.sums[2], best.r),
            coalesce(best.sums[3], best.s), coalesce(best.sums[4], best.t), coalesce(best.sums[5], best.t_symmetric)),
        best.distance, best.q::bigint, best.r::bigint, best.s::bigint, best.t::bigint, best.unknown::bigint,
        coalesce(best.metadata, '{}')
    FROM unnest(hits) WITH ORDINALITY best;
END;

-- A filter's default is a value that lets everything through. It is never NULL, because a NULL that comes from an empty
-- subquery or an unset setting must not.
--
-- `bits` is polymorphic so that it takes bit strings and hashes as well as text with "?".
CREATE OR REPLACE FUNCTION binsim.nearest(
    collection text, key text DEFAULT NULL, k bigint DEFAULT NULL, measure text DEFAULT NULL,
    present text[] DEFAULT NULL, absent text[] DEFAULT NULL, unknown text[] DEFAULT NULL,
    bits anycompatible DEFAULT NULL::text, min_similarity float8 DEFAULT NULL, max_distance float8 DEFAULT NULL,
    min_known bigint DEFAULT 1, with_ties boolean DEFAULT false, filter jsonpath DEFAULT 'true',
    require text[] DEFAULT '{}', exclude text[] DEFAULT '{}', among text[] DEFAULT {{EVERY_KEY}}
) RETURNS SETOF binsim.match LANGUAGE plpgsql STABLE ROWS 10 COST 10000 {{PINNED}} AS $$
DECLARE
    c binsim._collection := binsim._find(collection COLLATE "C");
    question binsim._question;
    answer binsim._head_start;
BEGIN
    question := binsim._question_of(c, measure COLLATE "C", key, present, absent, unknown, bits);
    answer := binsim._answer(
        c, question, k, min_similarity, max_distance, min_known, with_ties, filter, require COLLATE "C", exclude, among, NULL);
    RETURN QUERY SELECT * FROM binsim._matches(question.measure, question.weight_a, question.weight_b, answer.hits);
EXCEPTION WHEN serialization_failure OR SQLSTATE 'BS005' THEN
    IF NOT binsim._has_moved_on(c.name, binsim._edition(c.name)) THEN
        RAISE;
    END IF;
    RETURN QUERY SELECT * FROM binsim._nearest_afresh(c.name, key, k, measure, present, absent, unknown, bits,
        min_similarity, max_distance, min_known, with_ties, filter, require, exclude, among);
END $$;
COMMENT ON FUNCTION binsim.nearest(text, text, bigint, text, text[], text[], text[], anycompatible, float8, float8,
    bigint, boolean, jsonpath, text[], text[], text[]) IS
    'The exact k nearest objects (10 by default, all within a threshold) to a key, to attribute names or to bits. '
    'filter is a jsonpath predicate; require and exclude take attributes and conditions; among takes keys.';

-- binsim.nearest for a client with a proposal. If that fell short, a last row of rank 0 has the reason as its key.
-- NULL stands for an option that is not given, because PostgreSQL would parse any defaults anew for each call.
CREATE OR REPLACE FUNCTION binsim._nearest_proposed(
    collection text, proposal binsim._proposal, key text, present text[], absent text[], unknown text[], bits text,
    measure text, k bigint, min_similarity float8, max_distance float8, min_known bigint, with_ties boolean,
    filter jsonpath, require text[], exclude text[]
) RETURNS SETOF binsim.match LANGUAGE plpgsql STABLE ROWS 10 COST 10000 {{PINNED}} AS $$
DECLARE
    c binsim._collection := binsim._find(collection COLLATE "C");
    question binsim._question := binsim._question_of(c, measure COLLATE "C", key, present, absent, unknown, bits);
    answer binsim._head_start := binsim._answer(c, question, k, min_similarity, max_distance, min_known, with_ties,
        coalesce(filter, 'true'), coalesce(require, '{}') COLLATE "C", coalesce(exclude, '{}'), {{EVERY_KEY}}, proposal);
BEGIN
    RETURN QUERY SELECT * FROM binsim._matches(question.measure, question.weight_a, question.weight_b, answer.hits);
    IF answer.shortfall IS NOT NULL THEN
        RETURN QUERY SELECT 0::bigint, answer.shortfall, NULL::float8, NULL::float8,
            NULL::bigint, NULL::bigint, NULL::bigint, NULL::bigint, NULL::bigint, NULL::jsonb;
    END IF;
END $$;
