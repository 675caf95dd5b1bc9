-- The search: the cheapest exact answer to a question.

-- The k best within the cap, in order.
CREATE OR REPLACE FUNCTION binsim._search(question binsim._question, among text[], cap float8, k bigint)
RETURNS binsim._hit[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    few CONSTANT integer := 4000;  -- objects that are scored sooner than a scan is planned
    base bigint := binsim._base(question.collection_id);
    last_bucket bigint := binsim._top(question.collection_id);
    pass record;
    passing bigint[];
    rivals binsim._hit[];
    rest bigint;
BEGIN
    IF among IS NOT NULL THEN
        RETURN binsim._best_by_scan(NULL, NULL, among, question, NULL, cap, k);
    END IF;

    pass := binsim._search_index(question, k, cap);
    IF NOT pass.finished AND question.filter IS NOT NULL THEN
        -- Fetching more buckets than this costs as much as the scan.
        passing := binsim._buckets_passing(question.collection_id, question.filter, 256 + pass.indexed / 64);
        IF passing IS NOT NULL THEN
            pass.hits := binsim._best_of_buckets(passing, NULL, question, pass.most_ones, NULL, NULL, cap, k);
            pass.finished := true;
        END IF;
    END IF;
    rivals := pass.hits;
    IF pass.finished THEN
        SELECT count(*) INTO rest FROM (SELECT FROM binsim._object o WHERE o.bucket = base LIMIT few) unindexed;
        IF rest = 0 THEN
            RETURN pass.hits;
        ELSIF rest < few THEN
            RETURN binsim._best_of_buckets(ARRAY[base], NULL, question, pass.most_ones, NULL, pass.hits, cap, k);
        END IF;
        last_bucket := base;
    END IF;

    -- The k-th best of a sample lets the scan drop most objects after one AND. Runs of buckets share their pages.
    IF cardinality(rivals) < k AND k <= 200 AND question.filter IS NULL THEN
        rivals := binsim._best_of_buckets(base || ARRAY(
                SELECT s.first_bucket + run + generate_series(0, 7)
                FROM binsim._segment s, generate_series(0, s.buckets - 1, 8 + (pass.indexed / (12 * k))::integer) run
                WHERE s.first_bucket BETWEEN base AND last_bucket),
            100 * k, question, pass.most_ones, NULL, NULL, cap, k);
    END IF;
    RETURN binsim._best_of_buckets('{}', NULL, question, NULL, NULL,
        CASE WHEN pass.finished THEN pass.hits END
            || binsim._best_by_scan(base, last_bucket, NULL, question, rivals, cap, k),
        cap, k);
END $$;

-- `bits` is polymorphic so that it takes bit strings as well as text with "?".
CREATE OR REPLACE FUNCTION binsim.nearest(
    collection text, key text DEFAULT NULL, k bigint DEFAULT NULL, measure text DEFAULT NULL,
    present text[] DEFAULT NULL, absent text[] DEFAULT NULL, unknown text[] DEFAULT NULL,
    bits anycompatible DEFAULT NULL::text, min_similarity float8 DEFAULT NULL, max_distance float8 DEFAULT NULL,
    min_known bigint DEFAULT 1, with_ties boolean DEFAULT false, filter jsonpath DEFAULT NULL,
    require text[] DEFAULT NULL, exclude text[] DEFAULT NULL, among text[] DEFAULT NULL
) RETURNS SETOF binsim.match LANGUAGE plpgsql STABLE ROWS 10 COST 10000 {{PINNED}} AS $$
DECLARE
    c binsim._collection := binsim._find(collection);
    question binsim._question := binsim._ask(c, measure, key, present, absent, unknown, bits);
    cap float8 := coalesce(max_distance + {{TOLERANCE}}, 'Infinity');
    last_place float8 := 'Infinity';
    terms record;
    hits binsim._hit[];
BEGIN
    PERFORM binsim._check_bounds(question.measure, k, min_similarity, max_distance, min_known);
    IF question.probe IS NULL THEN
        RETURN;
    ELSIF num_nonnulls(k, min_similarity, max_distance) = 0 THEN
        k := 10;
    END IF;
    question.min_known := coalesce(min_known, 1);
    question.min_similarity := min_similarity;
    IF filter IS NOT NULL THEN
        PERFORM binsim._check_predicate(filter);
        question.filter := filter;
    END IF;
    IF cardinality(exclude) > 0 THEN
        terms := binsim._read_terms(c, length(question.probe), exclude, true);
        question.banned_mask := terms.named;
        question.banned_values := terms.states;
    END IF;
    IF cardinality(require) > 0 THEN
        terms := binsim._read_terms(c, length(question.probe), require, true);
        question.required_mask := terms.named;
        question.required_values := terms.states;
        IF terms.strangers IS NOT NULL THEN
            RETURN;
        END IF;
    END IF;
    IF question.known < question.min_known THEN
        RETURN;
    END IF;

    hits := binsim._search(question, among, cap, k);
    IF with_ties AND cardinality(hits) = k THEN
        last_place := round((hits[k]).distance * {{TIE_SCALE}});
        hits := binsim._search(question, among, least(cap, (hits[k]).distance + {{TOLERANCE}}), NULL);
    END IF;
    -- Checked only now: a filter may rightly ask that a field be missing.
    IF cardinality(hits) = 0 AND filter IS NOT NULL THEN
        PERFORM binsim._check_fields(c, filter);
    END IF;

    RETURN QUERY
    SELECT best.ordinality, best.key COLLATE "default",
        binsim._similarity(question.measure, question.weight_a, question.weight_b,
            best.q, best.r, best.s, best.t, best.t_symmetric),
        best.distance, best.q::bigint, best.r::bigint, best.s::bigint, best.t::bigint, best.unknown::bigint,
        coalesce(best.metadata, '{}')
    FROM unnest(hits) WITH ORDINALITY best WHERE round(best.distance * {{TIE_SCALE}}) <= last_place;
END $$;
COMMENT ON FUNCTION binsim.nearest IS
    'The exact k nearest objects (10 by default, all within a threshold) to a key, to attribute names or to bits. '
    'filter is a jsonpath predicate on the metadata; require and exclude name attributes; among takes keys.';
