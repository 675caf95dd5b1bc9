-- Recommendations: objects that are like some examples, and attributes that an object's neighbours have. Both ask
-- binsim.nearest, and so follow its measures, weights, filters and rights.

CREATE OR REPLACE FUNCTION binsim._check_examples(liked text[], unliked text[]) RETURNS void
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    in_both text := (SELECT min(example) FROM (SELECT unnest(liked) INTERSECT SELECT unnest(unliked)) shared (example));
BEGIN
    IF cardinality(liked) = 0 THEN
        RAISE 'A recommendation needs the key of at least one object to be like.' USING ERRCODE = 'BS002';
    ELSIF array_position(liked || unliked, NULL) IS NOT NULL THEN
        RAISE 'An example must be a key, not NULL.' USING ERRCODE = 'BS002';
    ELSIF cardinality(liked || unliked) > {{MAX_EXAMPLES}} THEN
        RAISE 'A recommendation takes at most {{MAX_EXAMPLES}} examples, not %.', cardinality(liked || unliked)
            USING ERRCODE = 'BS004';
    ELSIF in_both IS NOT NULL THEN
        RAISE 'The example % is both liked and not liked.', binsim._quoted(in_both) USING ERRCODE = 'BS002';
    END IF;
END $$;

-- Each liked example's matches are fetched to some depth. Up to the `horizon`, which is the best of the last matches of
-- the lists that were cut short, no object can be missing and each has met its nearest example. If the other examples
-- rule out too many of those, the lists are fetched again, deeper.
CREATE OR REPLACE FUNCTION binsim.recommend(
    collection text, "like" text[], unlike text[] DEFAULT '{}', k bigint DEFAULT NULL, measure text DEFAULT NULL,
    min_similarity float8 DEFAULT NULL, max_distance float8 DEFAULT NULL, min_known bigint DEFAULT 1,
    with_ties boolean DEFAULT false, filter jsonpath DEFAULT 'true', require text[] DEFAULT '{}',
    exclude text[] DEFAULT '{}', among text[] DEFAULT {{EVERY_KEY}}
) RETURNS SETOF binsim.recommendation
LANGUAGE plpgsql STABLE ROWS 10 COST 50000 SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    depth_growth CONSTANT integer := 4;
    c binsim._collection := binsim._find(collection COLLATE "C");
    m binsim._measure := listed FROM binsim._measure listed
        WHERE listed.number = (binsim._choose_measure(c, binsim._width(c.id), measure COLLATE "C")).number;
    liked text[] COLLATE "C" := ARRAY(SELECT DISTINCT unnest("like" COLLATE "C") ORDER BY 1);
    unliked text[] COLLATE "C" := ARRAY(SELECT DISTINCT unnest(unlike COLLATE "C"));
    farthest float8 := CASE WHEN m.own_distance THEN 'Infinity'::float8 ELSE 1 - m.lowest_similarity END;
    depth bigint;
    one_liked text;
    its_matches binsim.match[];
    last_match binsim.match;
    horizon binsim.match;
    matches binsim.match[];
    examples text[];  -- the example that each of `matches` was found for
BEGIN
    PERFORM binsim._check_examples(liked, unliked);
    -- If there were no candidates, nothing else would notice an unliked key that is missing.
    PERFORM binsim._find_object(c, example) FROM unnest(unliked) example;
    PERFORM binsim._check_bounds(m.number, k, min_similarity, max_distance, min_known);
    k := coalesce(k, CASE WHEN min_similarity IS NULL AND max_distance IS NULL THEN {{DEFAULT_K}} END);
    depth := k * CASE WHEN unliked = '{}' THEN 1 ELSE 2 END + cardinality(liked || unliked);
    LOOP
        -- Past the largest k, a threshold that every object meets asks for them all.
        IF depth > {{MAX_K}} THEN
            depth := NULL;
            max_distance := coalesce(max_distance, farthest);
        END IF;
        horizon := NULL;
        matches := '{}';
        examples := '{}';
        FOREACH one_liked IN ARRAY liked LOOP
            -- Nothing beyond the horizon counts, so it bounds the later searches.
            its_matches := ARRAY(SELECT n FROM binsim.nearest(collection, one_liked, depth, measure,
                min_similarity => min_similarity, min_known => min_known, filter => filter, require => require,
                exclude => exclude, among => among, max_distance => CASE WHEN horizon.key IS NULL THEN max_distance
                    ELSE least(max_distance, farthest, greatest(horizon.distance, 0) + {{TOLERANCE}}) END) n);
            matches := matches || its_matches;
            examples := examples || array_fill(one_liked, ARRAY[cardinality(its_matches)]);
            last_match := its_matches[depth];
            IF last_match.key IS NOT NULL AND (horizon.key IS NULL
                OR (binsim._rounded(last_match.distance), last_match.unknown, last_match.key COLLATE "C")
                    < (binsim._rounded(horizon.distance), horizon.unknown, horizon.key)) THEN
                horizon := last_match;
            END IF;
        END LOOP;

        WITH candidates AS MATERIALIZED (
            SELECT DISTINCT ON (f.key COLLATE "C") f.key COLLATE "C" AS key, binsim._rounded(f.distance) AS gap, f.unknown,
                f.ordinality AS nth
            FROM unnest(matches) WITH ORDINALITY f
            WHERE f.key COLLATE "C" NOT IN (SELECT unnest(liked || unliked))
                AND (horizon.key IS NULL OR (binsim._rounded(f.distance), f.unknown, f.key COLLATE "C")
                    <= (binsim._rounded(horizon.distance), horizon.unknown, horizon.key))
            ORDER BY f.key COLLATE "C", gap, f.unknown, f.ordinality
        ), objections AS MATERIALIZED (
            SELECT n.key COLLATE "C" AS key, min(binsim._rounded(n.distance)) AS gap
            FROM unnest(unliked) one_unliked, binsim.nearest(collection, one_unliked, measure => measure,
                max_distance => farthest, min_known => min_known, among => ARRAY(SELECT x.key FROM candidates x)) n
            GROUP BY 1
        ), kept AS (
            SELECT x.nth, row_number() OVER (ORDER BY x.gap, x.unknown, x.key) AS place
            FROM candidates x LEFT JOIN objections o ON o.key = x.key WHERE o.gap IS NULL OR x.gap < o.gap
        )
        SELECT array_agg(f.found ORDER BY kept.place), array_agg(f.liked_one ORDER BY kept.place) INTO matches, examples
        FROM kept JOIN (SELECT unnest(matches), unnest(examples), generate_series(1, cardinality(matches)))
            f (found, liked_one, nth) USING (nth);

        last_match := matches[k];
        EXIT WHEN horizon.key IS NULL OR last_match.key IS NOT NULL
            AND (with_ties IS NOT TRUE OR binsim._rounded(last_match.distance) < binsim._rounded(horizon.distance));
        depth := depth * depth_growth;
    END LOOP;

    RETURN QUERY
    SELECT f.nth, f.key COLLATE "default", f.similarity, f.distance, f.q, f.r, f.s, f.t, f.unknown, f.metadata,
        f.liked_one COLLATE "default"
    FROM (SELECT (each.found).*, each.liked_one, each.nth FROM (
        SELECT unnest(matches), unnest(examples), generate_series(1, cardinality(matches)::bigint)
    ) each (found, liked_one, nth)) f
    WHERE k IS NULL OR f.nth <= k OR with_ties AND binsim._rounded(f.distance) = binsim._rounded(last_match.distance);
END $$;
COMMENT ON FUNCTION binsim.recommend IS
    'The k objects that are nearest to one of the liked examples. It leaves out the examples, and whatever is as near '
    'to an example in unlike. The other parameters are those of nearest.';

CREATE OR REPLACE FUNCTION binsim.suggest(
    collection text, key text DEFAULT NULL, k bigint DEFAULT NULL, measure text DEFAULT NULL,
    present text[] DEFAULT NULL, absent text[] DEFAULT NULL, unknown text[] DEFAULT NULL,
    bits anycompatible DEFAULT NULL::text, min_similarity float8 DEFAULT NULL, max_distance float8 DEFAULT NULL,
    min_known bigint DEFAULT 1, with_ties boolean DEFAULT false, filter jsonpath DEFAULT 'true',
    require text[] DEFAULT '{}', exclude text[] DEFAULT '{}', among text[] DEFAULT {{EVERY_KEY}},
    n bigint DEFAULT NULL, only_unknown boolean DEFAULT false
) RETURNS SETOF binsim.suggestion LANGUAGE plpgsql STABLE ROWS 10 COST 20000 {{PINNED}} AS $$
DECLARE
    c binsim._collection := binsim._find(collection COLLATE "C");
    width integer := greatest(binsim._width(c.id), 1);  -- No bit string can be cut to nothing.
    query record := binsim._read_query(c, binsim._width(c.id), key COLLATE "C", present, absent, unknown, bits);
    symmetric_mask varbit := binsim._fit(c.symmetric_mask, width);
    not_known varbit := binsim._fit(coalesce(query.unknown_bits, B''), width);
    -- An object that knows a symmetric attribute has one of its two states, and does not lack the other.
    wanted varbit := CASE WHEN only_unknown THEN not_known
        ELSE not_known | ~(binsim._fit(query.possible, width) | symmetric_mask) END;
BEGIN
    IF n < 1 THEN
        RAISE 'n must be at least 1, not %.', n USING ERRCODE = 'BS002', COLUMN = 'n';
    END IF;
    RETURN QUERY
    WITH neighbors AS MATERIALIZED (
        SELECT found.similarity, o.bits, o.unknown
        FROM binsim.nearest(collection, key, k, measure, present, absent, unknown, bits, min_similarity, max_distance,
            min_known, with_ties, filter, require, exclude, among) found, binsim._find_object(c, found.key) o
        WHERE found.similarity > {{TOLERANCE}}
    ), tallies AS MATERIALIZED (
        SELECT attribute_at::integer, held.bit_value, count(*) AS votes, max(b.similarity) AS best_similarity
        FROM neighbors b, LATERAL (VALUES
            (1, wanted & binsim._known_bits(b.bits, b.unknown, width)),
            (0, wanted & symmetric_mask & ~binsim._fit(b.bits, width))) held (bit_value, mask),
            unnest(binsim._indexes_of_ones(held.mask)) attribute_at
        GROUP BY 1, 2
    ), repetitions AS (
        -- A term says nothing more than a child of it that has the same votes.
        SELECT (SELECT a.position FROM binsim._attribute a WHERE a.lookup = parent), 1, y.votes
        FROM tallies y, unnest((
            SELECT term.parents FROM binsim._attribute a, binsim._concept term
            WHERE a.collection_id = c.id AND a.position = y.attribute_at AND term.lookup = a.lookup)) parent
        WHERE c.has_hierarchy AND y.bit_value = 1
        UNION ALL
        -- Of the cuts of one number, only one stays: the highest that half of its voters reach, or else the lowest.
        SELECT ranked.attribute_at, ranked.bit_value, ranked.votes FROM (
            SELECT cuts.*, row_number() OVER (PARTITION BY cuts.field
                ORDER BY cuts.is_usual DESC, cuts.bit_value DESC, CASE cuts.bit_value WHEN 1 THEN -cuts.nth ELSE cuts.nth END)
            FROM (
                SELECT y.*, bin.field, cut.nth, 2 * y.votes >= sum(y.votes) OVER (PARTITION BY y.attribute_at) AS is_usual
                FROM unnest(binsim._bins(c)) bin, unnest(bin.positions) WITH ORDINALITY cut (attribute_at, nth), tallies y
                WHERE y.attribute_at = cut.attribute_at) cuts) ranked
        WHERE ranked.row_number > 1
    ), leaders AS (
        SELECT y.* FROM tallies y WHERE NOT EXISTS (
            SELECT FROM repetitions said (attribute_at, bit_value, votes)
            WHERE (said.attribute_at, said.bit_value, said.votes) = (y.attribute_at, y.bit_value, y.votes))
        ORDER BY y.votes DESC, binsim._rounded(y.best_similarity) DESC FETCH FIRST (coalesce(n, {{DEFAULT_K}})) ROWS WITH TIES
    ), named AS (
        SELECT y.*, term, row_number() OVER (
            ORDER BY y.votes DESC, binsim._rounded(y.best_similarity) DESC, term COLLATE "C") AS place
        FROM leaders y, LATERAL (
            SELECT CASE WHEN binsim._is_symmetric(symmetric_mask, a.position) THEN binsim._term(a, y.bit_value) ELSE a.name END
            FROM binsim._attribute a WHERE a.collection_id = c.id AND a.position = y.attribute_at OFFSET 0) spelt (term)
        ORDER BY place LIMIT coalesce(n, {{DEFAULT_K}})
    )
    SELECT y.place, y.term COLLATE "default",
        CASE get_bit(not_known, y.attribute_at) WHEN 1 THEN 'unknown' ELSE 'absent' END,
        y.votes, knowing.total, y.votes::float8 / knowing.total, y.best_similarity
    FROM named y, LATERAL (SELECT count(binsim._state(b.bits, b.unknown, y.attribute_at)) FROM neighbors b) knowing (total)
    ORDER BY y.place;
END $$;
COMMENT ON FUNCTION binsim.suggest(text, text, bigint, text, text[], text[], text[], anycompatible, float8, float8,
    bigint, boolean, jsonpath, text[], text[], text[], bigint, boolean) IS
    'The n attributes that most of a query''s k matches have, and that it lacks or does not know. '
    'The other parameters are those of nearest.';
