-- Two stored objects, side by side.

-- What comparing pairs needs to know of a collection's weights: `of_known` is that of all attributes, and `of_left_out`
-- that of the symmetric ones. It is NULL if there are no weights.
CREATE OR REPLACE FUNCTION binsim._weighing_for_pairs(c binsim._collection, width integer) RETURNS binsim._weighing
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    w binsim._weighing;
BEGIN
    IF c.weight_unit IS NOT NULL THEN
        w.collection_id := c.id;
        w.unit := c.weight_unit;
        w.first_units := binsim._first_units(c, least(width, {{HEAD_BITS}}));
        w.of_known := binsim._weight_of_all(c, ~binsim._zeros(width));
        w.of_left_out := binsim._weight_of_all(c, c.symmetric_mask);
    END IF;
    RETURN w;
END $$;

-- `sums` are what q, r, s and t weigh, where the `counted` attributes weigh `total` units. Without weights they are the
-- counts.
CREATE OR REPLACE FUNCTION binsim._pair_counts(
    a_bits varbit, a_unknown varbit, b_bits varbit, b_unknown varbit, counted varbit, holes integer,
    w binsim._weighing, total bigint,
    OUT q bigint, OUT r bigint, OUT s bigint, OUT t bigint, OUT unknown bigint, OUT sums bigint[]
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    width integer := greatest(length(counted), 1);
    known varbit := binsim._fit(counted, width);
    a varbit;
    b varbit;
BEGIN
    known := coalesce(known & ~binsim._fit(a_unknown, width), known);
    known := coalesce(known & ~binsim._fit(b_unknown, width), known);
    a := binsim._fit(a_bits, width) & known;
    b := binsim._fit(b_bits, width) & known;
    q := bit_count(a & b);
    r := bit_count(a) - q;
    s := bit_count(a # b) - r;
    t := bit_count(known) - holes - q - r - s;
    unknown := bit_count(counted) - bit_count(known);
    sums := ARRAY[q, r, s, t];
    IF w.unit IS NOT NULL THEN
        sums := ARRAY(
            SELECT binsim._weight_within(w.collection_id, w.first_units, cell, NULL, NULL)
            FROM unnest(ARRAY[a & b, a & ~b, b & ~a, binsim._fit(counted, width) # known]) cell);
        sums[4] := total - sums[1] - sums[2] - sums[3] - sums[4];
    END IF;
END $$;

-- `symmetric_mask` is as wide as the collection. `sums` are the q, r, s, t and t_symmetric that the formula takes.
CREATE OR REPLACE FUNCTION binsim._score_pair(
    measure integer, weight_a float8, weight_b float8, counts_all boolean, symmetric_mask varbit, holes integer,
    w binsim._weighing, a_bits varbit, a_unknown varbit, b_bits varbit, b_unknown varbit,
    OUT q bigint, OUT r bigint, OUT s bigint, OUT t bigint, OUT unknown bigint,
    OUT similarity float8, OUT distance float8, OUT asymmetric_distance float8, OUT symmetric_distance float8,
    OUT sums float8[]
) LANGUAGE plpgsql STABLE PARALLEL SAFE COST 500 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- The counts over the asymmetric attributes, over all of them, and over those that the measure counts.
    rare record := binsim._pair_counts(a_bits, a_unknown, b_bits, b_unknown, ~symmetric_mask, holes, w, w.of_known - w.of_left_out);
    unit float8 := coalesce(w.unit, 1);
    every record := rare;
    n record := rare;
BEGIN
    IF bit_count(symmetric_mask) > 0 THEN
        every := binsim._pair_counts(a_bits, a_unknown, b_bits, b_unknown, symmetric_mask | ~symmetric_mask, holes, w, w.of_known);
    END IF;
    IF counts_all THEN n := every; END IF;
    q := n.q;
    r := n.r;
    s := n.s;
    t := n.t;
    unknown := n.unknown;
    sums := ARRAY[unit * n.sums[1], unit * n.sums[2], unit * n.sums[3], unit * n.sums[4], unit * (every.sums[4] - rare.sums[4])];
    IF q + r + s + t > 0 THEN
        similarity := binsim._similarity(measure, weight_a, weight_b, sums[1], sums[2], sums[3], sums[4], sums[5]);
        distance := binsim._distance(measure, weight_a, weight_b, sums[1], sums[2], sums[3], sums[4], sums[5]);
    END IF;
    asymmetric_distance := CASE WHEN rare.q + rare.r + rare.s + rare.t > 0 THEN binsim._distance(
        (binsim._parse_measure('asymmetric')).number, NULL, NULL, rare.sums[1], rare.sums[2], rare.sums[3], rare.sums[4], 0) END;
    symmetric_distance := CASE WHEN every.q + every.r + every.s + every.t > 0 THEN binsim._distance(
        (binsim._parse_measure('symmetric')).number, NULL, NULL, every.sums[1], every.sums[2], every.sums[3], every.sums[4], 0) END;
END $$;

CREATE OR REPLACE FUNCTION binsim.compare(collection text, a text, b text, measure text DEFAULT NULL)
RETURNS SETOF binsim.comparison LANGUAGE plpgsql STABLE ROWS 15
SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    c binsim._collection := binsim._find(collection COLLATE "C");
    width integer := binsim._width(c.id);
    one binsim._object := binsim._find_object(c, a COLLATE "C");
    other binsim._object := binsim._find_object(c, b COLLATE "C");
    usual text COLLATE "C" := binsim._default_measure(c.measure, c.symmetric_mask, width);
    w binsim._weighing := binsim._weighing_for_pairs(c, width);
    spellings text[] COLLATE "C" := ARRAY[measure];
BEGIN
    IF measure IS NULL THEN
        spellings := usual || ARRAY(
            SELECT m.name FROM binsim._measure m
            WHERE NOT m.weighted AND m.name <> usual AND (m.counted = 'all' OR bit_count(c.symmetric_mask) < width)
            ORDER BY m.number);
    END IF;
    RETURN QUERY
    SELECT m.label COLLATE "default", n.similarity, n.distance, n.q, n.r, n.s, n.t, n.unknown
    FROM unnest(spellings) WITH ORDINALITY listed (spelling, nth),
        binsim._choose_measure(c, width, listed.spelling) m,
        binsim._score_pair(m.number, m.weight_a, m.weight_b, m.counts_all, binsim._fit(c.symmetric_mask, width),
            binsim._hole_count(c, width), w, one.bits, one.unknown, other.bits, other.unknown) n
    ORDER BY listed.nth;
END $$;
COMMENT ON FUNCTION binsim.compare(text, text, text, text) IS
    'The counts and scores of two objects under one measure, or under each that applies, the collection''s own first.';
