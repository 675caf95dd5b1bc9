-- The measures of binsim_db/core/measures.py. A measure's number is its place there, and is never stored.

CREATE OR REPLACE VIEW binsim._measure
    (number, name, signature, aliases, formula, counted, weighted, lowest_similarity, own_distance)
AS VALUES {{MEASURE_ROWS}};

CREATE OR REPLACE VIEW binsim.measures AS
SELECT m.signature AS name, m.aliases, m.formula, m.counted
FROM binsim._measure m;
COMMENT ON VIEW binsim.measures IS
    'Every measure: its aliases, its formula, and whether it counts all attributes or only the asymmetric ones.';

-- Given a constant measure, these inline to that one formula.
CREATE OR REPLACE FUNCTION binsim._similarity(
    measure integer, weight_a float8, weight_b float8, q float8, r float8, s float8, t float8, t_symmetric float8
) RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE measure {{SIMILARITY_CASES}} END;

CREATE OR REPLACE FUNCTION binsim._distance(
    measure integer, weight_a float8, weight_b float8, q float8, r float8, s float8, t float8, t_symmetric float8
) RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE measure {{DISTANCE_CASES}} END;

-- The distance, or NULL if the similarity is below min_similarity.
CREATE OR REPLACE FUNCTION binsim._admitted_distance(
    measure integer, weight_a float8, weight_b float8, q float8, r float8, s float8, t float8,
    t_symmetric float8, min_similarity float8
) RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN min_similarity IS NULL
        OR binsim._similarity(measure, weight_a, weight_b, q, r, s, t, t_symmetric) >= min_similarity - {{TOLERANCE}}
    THEN binsim._distance(measure, weight_a, weight_b, q, r, s, t, t_symmetric) END;

-- The same, for cached plans. Inlined there, it would set up all the formulas each time that the plan starts.
CREATE OR REPLACE FUNCTION binsim._admitted_distance_call(
    measure integer, weight_a float8, weight_b float8, q float8, r float8, s float8, t float8,
    t_symmetric float8, min_similarity float8
) RETURNS float8 LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 10 AS $$
BEGIN
    CASE measure {{MEASURE_BRANCHES}} END CASE;
END $$;

CREATE OR REPLACE FUNCTION binsim._similarity_call(
    measure integer, weight_a float8, weight_b float8, q float8, r float8, s float8, t float8, t_symmetric float8
) RETURNS float8 LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 10 AS $$
BEGIN
    CASE measure {{SIMILARITY_BRANCHES}} END CASE;
END $$;

CREATE OR REPLACE FUNCTION binsim._parse_measure(spelling text) RETURNS binsim._chosen_measure
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    folded text COLLATE "C" := binsim._fold(left(spelling, 200));
    name text COLLATE "C" := translate(rtrim(split_part(folded, '(', 1)), ' -', '__');
    weights text[];
    chosen binsim._chosen_measure;
BEGIN
    chosen.number := ({{MEASURE_NUMBERS}}::jsonb ->> name)::integer;
    IF chosen.number IS NULL THEN
        RAISE 'There is no measure %.% The view binsim.measures and `binsim measures` list them.',
            binsim._quoted(spelling),
            binsim._suggestion(name, ARRAY(SELECT unnest(m.aliases || m.name) FROM binsim._measure m))
            USING ERRCODE = 'BS001';
    END IF;
    chosen.label := {{MEASURE_NAMES}}[chosen.number];
    chosen.counts_all := {{MEASURE_COUNTS_ALL}}[chosen.number];
    IF {{MEASURE_WEIGHTED}}[chosen.number] THEN
        weights := regexp_match(folded, format('^[^(]*[(] *(%1$s) *, *(%1$s) *[)]$',
            '(?:[0-9]{1,9}(?:[.][0-9]{0,20})?|[.][0-9]{1,20})(?:e[-+]?[0-9]{1,2})?'));
        IF weights IS NULL THEN
            RAISE '% needs two weights of 0 or more, as in %(0.7,0.3).', binsim._quoted(spelling), chosen.label
                USING ERRCODE = 'BS002';
        END IF;
        chosen.weight_a := weights[1];
        chosen.weight_b := weights[2];
        chosen.label := format('%s(%s,%s)', chosen.label, weights[1], weights[2]);
    ELSIF strpos(folded, '(') > 0 THEN
        RAISE 'The measure % takes no weights.', chosen.label USING ERRCODE = 'BS002';
    END IF;
    RETURN chosen;
END $$;

CREATE OR REPLACE FUNCTION binsim.similarity(
    q bigint, r bigint, s bigint, t bigint, measure text DEFAULT 'asymmetric', t_symmetric bigint DEFAULT 0
) RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN q + r + s + t > 0 THEN binsim._similarity(
    (binsim._parse_measure(measure)).number,
    (binsim._parse_measure(measure)).weight_a, (binsim._parse_measure(measure)).weight_b,
    q, r, s, t, t_symmetric) END;
COMMENT ON FUNCTION binsim.similarity IS
    'The similarity of contingency counts under a measure; NULL if all four are 0. Only "mixed" reads t_symmetric.';

CREATE OR REPLACE FUNCTION binsim._check_bounds(
    measure integer, k bigint, min_similarity float8, max_distance float8, min_known bigint
) RETURNS void LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    m binsim._measure;
BEGIN
    IF k < 1 THEN
        RAISE 'k must be at least 1, not %.', k USING ERRCODE = 'BS002', COLUMN = 'k';
    ELSIF k > {{MAX_K}} THEN
        RAISE 'k may be at most {{MAX_K}}, not %. With a threshold and no k, every match is returned.', k
            USING ERRCODE = 'BS004', COLUMN = 'k';
    ELSIF min_known < 1 THEN
        RAISE 'min_known must be at least 1, not %.', min_known USING ERRCODE = 'BS002', COLUMN = 'min_known';
    ELSIF min_similarity NOT BETWEEN 0 AND 1 OR max_distance NOT BETWEEN 0 AND 1 THEN
        SELECT * INTO m FROM binsim._measure WHERE number = measure;
        IF min_similarity NOT BETWEEN m.lowest_similarity AND 1 THEN
            RAISE 'min_similarity must be from % to 1 for the measure %, not %.',
                m.lowest_similarity, m.name, min_similarity USING ERRCODE = 'BS002', COLUMN = 'min_similarity';
        ELSIF m.own_distance AND max_distance NOT BETWEEN 0 AND 'Infinity'::float8 THEN
            RAISE 'max_distance must be 0 or more, not %.', max_distance
                USING ERRCODE = 'BS002', COLUMN = 'max_distance';
        ELSIF NOT m.own_distance AND max_distance NOT BETWEEN 0 AND 1 - m.lowest_similarity THEN
            RAISE 'max_distance must be from 0 to % for the measure %, not %. To count differing bits, use hamming.',
                1 - m.lowest_similarity, m.name, max_distance USING ERRCODE = 'BS002', COLUMN = 'max_distance';
        END IF;
    END IF;
END $$;

-- A distance as it is compared for ties.
CREATE OR REPLACE FUNCTION binsim._rounded(distance float8) RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN round(distance * {{TIE_SCALE}});
