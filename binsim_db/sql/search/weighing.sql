-- Searching under weights. docs/search-index.md explains the method, and the type binsim._weighing its fields.

-- Gives each of the query's ones a small whole number, its level, that is about proportional to its weight. The index
-- adds levels where it would otherwise count.
CREATE OR REPLACE FUNCTION binsim._levels(units bigint[]) RETURNS integer[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    highest_level CONSTANT integer := 15;
    usual_level CONSTANT integer := 3;
    step float8 := (
        SELECT greatest(min(weight), avg(weight) / usual_level, max(weight)::float8 / highest_level)
        FROM unnest(units) weight WHERE weight > 0);
BEGIN
    RETURN ARRAY(SELECT coalesce(round(weight / step), 0) FROM unnest(units) weight);
END $$;

-- Element v + 1 is the most that some of the query's ones can weigh, if their levels add up to v. Those that weigh most
-- for their level are taken first, and a fraction of the next.
CREATE OR REPLACE FUNCTION binsim._most_shared(units bigint[], levels integer[]) RETURNS float8[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    room_for_rounding CONSTANT float8 := 1e-9;
    most float8[] := '{0}';
    taken bigint := 0;
    one record;
BEGIN
    FOR one IN
        SELECT * FROM unnest(units, levels) given (weight, level) ORDER BY weight::float8 / nullif(level, 0) DESC NULLS FIRST
    LOOP
        FOR part IN 1 .. one.level - 1 LOOP
            most := array_append(most, (taken + one.weight::float8 * part / one.level) * (1 + room_for_rounding));
        END LOOP;
        taken := taken + one.weight;
        most[cardinality(most) + sign(one.level)::integer] := taken;
    END LOOP;
    RETURN most;
END $$;

-- Makes a question one about weights. `known` marks the counted attributes that the query knows.
CREATE OR REPLACE FUNCTION binsim._with_weights(c binsim._collection, question binsim._question, known varbit)
RETURNS binsim._question LANGUAGE plpgsql STABLE AS $$
DECLARE
    most_looked_up CONSTANT integer := 512;
    more_than_any CONSTANT bigint := 2 ^ 62;
    width integer := length(known);
    left_out varbit := ~known;
    w binsim._weighing;
BEGIN
    w.collection_id := c.id;
    w.unit := c.weight_unit;
    w.step := c.weight_step;
    w.first_units := binsim._first_units(c, CASE WHEN width <= most_looked_up THEN width ELSE 0 END);
    w.attributes := binsim._indexes_of_ones(question.ones_mask);
    w.units := binsim._units_at(c.id, w.attributes);
    w.of_ones := (SELECT coalesce(sum(units), 0) FROM unnest(w.units) units);
    -- Adding up all the attributes is slow where they are many, and only t needs it.
    w.of_known := CASE WHEN {{MEASURE_READS_T}}[question.measure] THEN binsim._weight_of_all(c, known)
        + coalesce(cardinality(question.new_items), 0) * binsim._other_units(c) ELSE more_than_any END;
    w.known_mask := question.known_mask;
    w.left_out_mask := CASE WHEN bit_count(left_out) BETWEEN 1 AND width / 2 THEN left_out END;
    w.of_left_out := CASE WHEN bit_count(left_out) > most_looked_up THEN more_than_any
        ELSE binsim._weight_within(c.id, w.first_units, left_out, NULL, NULL) END;
    w.symmetric_zeros_mask := CASE WHEN {{MEASURE_READS_T_SYMMETRIC}}[question.measure] THEN question.symmetric_zeros_mask END;
    w.of_symmetric_zeros := binsim._weight_within(c.id, w.first_units, w.symmetric_zeros_mask, NULL, NULL);

    w.levels := binsim._levels(w.units);
    w.most_shared := binsim._most_shared(w.units, w.levels);
    question.planes := ARRAY(
        SELECT binsim._ones_at(coalesce(array_agg(attribute) FILTER (WHERE level >> plane & 1 = 1), '{}'), width)
        FROM generate_series(0, 3) plane, unnest(w.attributes, w.levels) given (attribute, level)
        GROUP BY plane HAVING max(level) >> plane > 0 ORDER BY plane);
    question.probe := question.ones_mask;
    question.probed := cardinality(w.most_shared) - 1;
    question.weighing := w;
    RETURN question;
END $$;

-- The sum of the levels of those of the query's ones that an object may have. `planes` mark their bits, lowest first.
CREATE OR REPLACE FUNCTION binsim._level_of(bits varbit, later_ones integer[], planes varbit[]) RETURNS integer
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 10 AS $$
BEGIN
    RETURN coalesce(binsim._overlap(bits, later_ones, planes[1]), 0) + 2 * coalesce(binsim._overlap(bits, later_ones, planes[2]), 0)
        + 4 * coalesce(binsim._overlap(bits, later_ones, planes[3]), 0) + 8 * coalesce(binsim._overlap(bits, later_ones, planes[4]), 0);
END $$;

-- What an object's q, r, s, t and t_symmetric weigh.
CREATE OR REPLACE FUNCTION binsim._weigh(
    w binsim._weighing, bits varbit, unknown_bits varbit, later_ones integer[], later_unknown integer[], weighed bigint
) RETURNS float8[] LANGUAGE plpgsql STABLE PARALLEL SAFE COST 100 AS $$
DECLARE
    attributes integer[] := w.attributes;
    units bigint[] := w.units;
    q bigint := 0;
    r bigint := 0;
    unknown bigint := 0;  -- among the attributes that the query knows
    t_symmetric bigint := w.of_symmetric_zeros;
BEGIN
    FOR nth IN 1 .. cardinality(attributes) LOOP
        IF NOT binsim._has_one(bits, later_ones, attributes[nth]) THEN
            r := r + units[nth];
        ELSIF unknown_bits IS NULL OR NOT binsim._has_one(unknown_bits, later_unknown, attributes[nth]) THEN
            q := q + units[nth];
        END IF;
    END LOOP;
    IF unknown_bits IS NOT NULL THEN
        unknown := binsim._weight_within(w.collection_id, w.first_units, unknown_bits, later_unknown, w.known_mask);
    END IF;
    -- Only the object's ones that the query knows count. They are found by way of the smaller mask.
    IF w.left_out_mask IS NOT NULL THEN
        weighed := weighed - binsim._weight_within(w.collection_id, w.first_units, bits, later_ones, w.left_out_mask)
            + binsim._weight_within(w.collection_id, w.first_units, unknown_bits, later_unknown, w.left_out_mask);
    ELSIF w.known_mask IS NOT NULL THEN
        weighed := binsim._weight_within(w.collection_id, w.first_units, bits, later_ones, w.known_mask) - unknown;
    END IF;
    IF t_symmetric > 0 THEN
        t_symmetric := t_symmetric - binsim._weight_within(w.collection_id, w.first_units, bits, later_ones, w.symmetric_zeros_mask);
    END IF;
    RETURN ARRAY[w.unit * q, w.unit * r, w.unit * (weighed - q), w.unit * (w.of_known - unknown - r - weighed), w.unit * t_symmetric];
END $$;
