-- The bound that lets most objects go unscored. docs/search-index.md derives it.
--
-- `cap` is the largest distance that can still enter the answer: the caller's threshold, or the k-th best so far.

-- Element v + 1 is the most ones that an object can have and still come within `cap`, if it holds v of the probe's
-- attributes. It is -1 if no such object can. The most favourable counts go into the measure's own formula.
-- Under weights, v is a sum of levels, and ones are steps of weight.
--
-- `earlier` is the answer for a looser cap. It is tightened from the overlap `highest` down, until it falls below
-- `fewest` ones. The rest of it stays too high, which is safe.
CREATE OR REPLACE FUNCTION binsim._most_ones(
    question binsim._question, cap float8, earlier integer[], highest integer DEFAULT NULL, fewest integer DEFAULT 0
) RETURNS integer[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    most integer[] := coalesce(earlier, array_fill({{NO_LIMIT}}, ARRAY[question.probed + 1]));
    w binsim._weighing;
    -- The query's counts, or their weights.
    ones float8 := question.ones;
    zeros float8 := question.known - question.ones;
    symmetric_zeros float8 := question.symmetric_zeros;
    step_of_s float8 := 1;
    highest_s integer := question.known - question.ones;  -- in steps of step_of_s, as are beside_s and the limits on s
    q float8;
    s float8;
    beside_s integer;  -- the ones that an object can have outside s
    -- The largest s that is within the cap lies between these two.
    s_at_most integer;
    s_at_least integer;
    stride integer;
    tried integer;
BEGIN
    IF question.planes IS NOT NULL THEN
        w := question.weighing;
        ones := w.unit * w.of_ones;
        zeros := w.unit * (w.of_known - w.of_ones);
        symmetric_zeros := w.unit * w.of_symmetric_zeros;
        step_of_s := w.unit * w.step;
        highest_s := least(ceil(zeros / step_of_s), {{LARGEST_SIZE}});
    END IF;
    s_at_most := highest_s;
    FOR v IN REVERSE least(highest, question.probed) .. 0 LOOP
        IF w.unit IS NULL THEN
            q := least(v, ones);
            beside_s := v + question.free_ones;
        ELSE
            q := least(w.unit * w.most_shared[v + 1], ones);
            beside_s := least(ceil((w.most_shared[v + 1] + w.of_left_out) / w.step) + 1, {{LARGEST_SIZE}});
        END IF;
        s_at_most := least(s_at_most, most[v + 1] - beside_s);
        s_at_least := -1;
        stride := 1;
        -- From one overlap to the next, s mostly falls by little. So small strides come first, and then bisection.
        WHILE s_at_least < s_at_most LOOP
            tried := greatest(s_at_most - stride + 1, (s_at_least + s_at_most + 1) / 2);
            s := least(tried * step_of_s, zeros);
            IF binsim._admitted_distance_call(question.measure, question.weight_a, question.weight_b,
                q, ones - q, s, CASE WHEN question.ignore_t THEN 0 ELSE zeros - s END,
                least(zeros - s, symmetric_zeros), question.min_similarity) <= cap THEN
                s_at_least := tried;
            ELSE
                s_at_most := tried - 1;
                stride := CASE WHEN stride < 8 THEN stride * 2 ELSE highest_s END;
            END IF;
        END LOOP;
        most[v + 1] := CASE WHEN s_at_most < 0 THEN -1 WHEN s_at_most = highest_s THEN {{NO_LIMIT}} ELSE s_at_most + beside_s END;
        IF most[v + 1] < fewest THEN
            RETURN array_fill(most[v + 1], ARRAY[v]) || most[v + 1:];
        END IF;
    END LOOP;
    RETURN most;
END $$;

-- When the best objects so far tie, and none can have fewer unknowns, an object with a later key must be strictly
-- closer to get in. Then this gives `most_ones`, followed by the stricter limits for such keys. Otherwise it is NULL.
CREATE OR REPLACE FUNCTION binsim._most_ones_past_ties(
    question binsim._question, most_ones integer[], best binsim._hit[], k bigint
) RETURNS integer[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF (best[k]).distance = (best[(k + 1) / 2]).distance AND (best[k]).unknown = question.counted - question.known THEN
        RETURN most_ones || binsim._most_ones(
            question, (binsim._rounded((best[k]).distance) - 0.4) / {{TIE_SCALE}}, most_ones);
    END IF;
    RETURN NULL;
END $$;

-- An object's list, or NULL if a quick test shows that it has none of the probe's later attributes.
CREATE OR REPLACE FUNCTION binsim._if_probed(later_ones integer[], later_probe integer[]) RETURNS integer[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN later_ones && later_probe OR later_probe IS NULL THEN later_ones END;

-- Whether an object can still come within the cap, at the cost of one AND. With a `last_key`, `most_ones` comes from
-- _most_ones_past_ties.
CREATE OR REPLACE FUNCTION binsim._is_within_bound(
    key text, bits varbit, later_ones integer[], ones integer,
    probe varbit, later_probe integer[], planes varbit[], may_end_early boolean, most_ones integer[], last_key text
) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (last_key IS NULL OR ones <= most_ones[cardinality(most_ones)] OR key COLLATE "C" <= last_key)
    AND (most_ones IS NULL OR ones <= most_ones[
        CASE WHEN planes IS NOT NULL THEN binsim._level_of(bits, binsim._if_probed(later_ones, later_probe), planes)
            WHEN NOT may_end_early THEN bit_count(bits & probe)::integer
            ELSE binsim._overlap(bits, binsim._if_probed(later_ones, later_probe), probe) END
        + CASE WHEN last_key IS NOT NULL AND key COLLATE "C" > last_key THEN cardinality(most_ones) / 2 + 1 ELSE 1 END]);
