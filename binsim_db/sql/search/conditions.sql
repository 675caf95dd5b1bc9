-- Conditions on metadata, such as age >= 40. They mean what core/conditions.py says, and a property test checks that.
--
-- `_meets` decides any value, but is slow. So a condition also carries two jsonpath tests, `surely` and `maybe`, which
-- settle ordinary values quickly. Only a value that passes `maybe` and fails `surely` is left to `_meets`.

CREATE OR REPLACE FUNCTION binsim.condition(field text, operator text, value anycompatible) RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
BEGIN
    IF operator COLLATE "C" <> ALL ({{OPERATORS}}) THEN
        RAISE '% is none of the operators %.', binsim._quoted(operator), array_to_string({{OPERATORS}}, ' ')
            USING ERRCODE = 'BS002';
    END IF;
    RETURN jsonb_build_array(field, operator, to_jsonb(value) #>> '{}');
END $$;
COMMENT ON FUNCTION binsim.condition IS
    'A condition on a metadata field or an attribute, for require or exclude. The value needs no quoting.';

-- The field, operator and value of a term that binsim.condition made, or NULL for any other term.
CREATE OR REPLACE FUNCTION binsim._parts_of_condition(term text) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN starts_with(term, '["')
    AND term ~ ('^[[]' || {{JSON_STRING}} || ', "(?:[<>!]?=|[<>])", ' || {{JSON_STRING}} || ']$')
    THEN ARRAY[term::jsonb ->> 0, term::jsonb ->> 1, term::jsonb ->> 2] END;

-- Whether an operator accepts a value that is below (-1), at (0) or above (1) the condition's.
CREATE OR REPLACE FUNCTION binsim._accepts(operator text, side integer) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN strpos(operator, substr('<=>', side + 2, 1)) > 0;

-- Whether one JSON value meets a condition, leaving its negation aside. NULL means that the value is in doubt.
CREATE OR REPLACE FUNCTION binsim._meets(value jsonb, wanted binsim._condition) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    word text COLLATE "C";
    candidates numeric[];
BEGIN
    IF wanted.operator = 'is filled' THEN
        RETURN value NOT IN ('null', '""');
    END IF;
    CASE jsonb_typeof(value)
    WHEN 'boolean' THEN
        RETURN wanted.operator = '=' AND wanted.word = ANY (CASE WHEN value::boolean THEN {{YES_WORDS}} ELSE {{NO_WORDS}} END);
    WHEN 'number' THEN
        IF wanted.kind IS DISTINCT FROM 'number' THEN
            RETURN false;
        END IF;
        candidates := ARRAY[value::numeric];
    WHEN 'string' THEN
        word := binsim._fold(value #>> '{}');
        IF word = '' THEN
            RETURN false;
        ELSIF word = wanted.word OR wanted.kind IS NULL THEN
            RETURN binsim._accepts(wanted.operator, (word > wanted.word)::integer - (word < wanted.word)::integer);
        ELSIF wanted.operator = '=' AND wanted.kind = 'number' AND word ~ {{CODE}} THEN
            RETURN false;
        END IF;
        candidates := ARRAY(SELECT r.low FROM binsim._readings(word) r WHERE r.kind = wanted.kind);
        -- Text such as "70 kg" or "01/12/25" may well meet the condition, so it must not fail in silence.
        IF candidates = '{}' THEN
            RETURN nullif(
                CASE WHEN wanted.operator <> '=' THEN word ~ '[0-9]' ELSE wanted.kind = 'time' AND word ~ {{LIKE_A_DATE}} END,
                true);
        END IF;
    ELSE
        RETURN false;
    END CASE;
    -- All the readings of both sides must agree.
    RETURN (
        SELECT CASE WHEN bool_and(verdict) = bool_or(verdict) THEN bool_and(verdict) END
        FROM unnest(candidates) candidate, unnest(wanted.lows, wanted.highs) span (low, high),
            binsim._accepts(wanted.operator, (candidate > span.high)::integer - (candidate < span.low)::integer) verdict);
END $$;

-- Whether metadata meets all the conditions. A value in doubt is an error, unless another condition fails.
CREATE OR REPLACE FUNCTION binsim._meets_all(key text, metadata jsonb, conditions binsim._condition[]) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    wanted binsim._condition;
    field text;
    members jsonb;
    verdict boolean;
    doubt text;
BEGIN
    FOREACH wanted IN ARRAY conditions LOOP
        verdict := false;
        FOREACH field IN ARRAY wanted.fields LOOP
            members := '[]' || coalesce(metadata -> field, '[]');  -- A list meets a condition if a member does.
            FOR nth IN 0 .. jsonb_array_length(members) - 1 LOOP
                verdict := verdict OR binsim._meets(members -> nth, wanted);
            END LOOP;
        END LOOP;
        IF verdict = wanted.is_negated THEN
            RETURN false;
        ELSIF verdict IS NULL THEN
            doubt := format('The %s of %s is %s, which cannot be compared with %s.', binsim._quoted(wanted.fields[1]),
                binsim._quoted(key), binsim._quoted((SELECT max(metadata ->> f) FROM unnest(wanted.fields) f)),
                binsim._quoted(wanted.word));
        END IF;
    END LOOP;
    IF doubt IS NOT NULL THEN
        RAISE '% Store a date as 2024-01-31 and a number as 1200.5, or leave that value out by a != condition.', doubt
            USING ERRCODE = 'BS002';
    END IF;
    RETURN true;
END $$;

-- Gives a condition its quick tests. `surely` and `maybe` are jsonpath predicates on one value, @. `in_range` tests the
-- lowest and highest of a run of numbers, or of ISO dates, in the index of metadata.
CREATE OR REPLACE FUNCTION binsim._with_quick_tests(wanted binsim._condition) RETURNS binsim._condition
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    -- These have so few digits that .double() is exact.
    short_number CONSTANT text := '@ like_regex "^-?[0-9]{1,9}([.][0-9]{1,6})?$"';
    iso_date CONSTANT text := '@ like_regex ' || to_jsonb({{ISO_DATE}}::text)::text;
    low text := trim_scale(wanted.lows[1]);
    high text := low;
    is_about_days boolean := wanted.kind = 'time' AND wanted.lows[1] BETWEEN -3e10 AND 2e11;  -- years of four digits
BEGIN
    wanted.surely := CASE WHEN wanted.operator = '=' THEN '@ == ' || to_jsonb(wanted.word)::text ELSE '1 == 0' END;
    wanted.maybe := '@ != null';
    IF wanted.operator = 'is filled' THEN
        wanted.surely := '@ > "" || @.type() == "number"';
        wanted.maybe := '1 == 1';
    ELSIF cardinality(wanted.lows) > 1 THEN
        RETURN wanted;
    ELSIF wanted.kind = 'number' AND wanted.operator = '=' THEN
        wanted.surely := format('%s || @ == %s || @ == "%2$s"', wanted.surely, low);
        -- Other spellings of the number hold more than digits, and no letter but e.
        wanted.maybe := wanted.surely || ' || @.type() == "boolean" || @ like_regex "[^0-9]" && !(@ like_regex "[a-df-z]")';
    ELSIF wanted.kind = 'number' THEN
        wanted.surely := format('@ %s %s || %s && @.double() %1$s %2$s', wanted.operator, low, short_number);
        wanted.maybe := format('%s || !(%s)', wanted.surely, short_number);
    ELSIF is_about_days THEN
        -- Whatever its zone, an ISO date that sorts before `low` is earlier, and one that sorts from `high` is later.
        low := to_jsonb(DATE '1970-01-01' + floor(wanted.lows[1] / {{DAY_SECONDS}})::integer - 1);
        high := to_jsonb(DATE '1970-01-01' + floor(wanted.highs[1] / {{DAY_SECONDS}})::integer + 2);
        wanted.surely := CASE left(wanted.operator, 1) WHEN '<' THEN format('@ < %s && %s', low, iso_date)
            WHEN '>' THEN format('@ >= %s && %s', high, iso_date) ELSE wanted.surely END;
        wanted.maybe := concat_ws(' && ',
            CASE WHEN left(wanted.operator, 1) <> '<' THEN '@ >= ' || low END,
            CASE WHEN left(wanted.operator, 1) <> '>' THEN '@ < ' || high END) || format(' || !(%s)', iso_date);
    ELSIF wanted.kind IS NULL AND wanted.operator = '=' AND wanted.word ~ '^[ -~]{1,100}$' THEN
        -- Both cases are spelt out, because the "i" flag follows the database's locale.
        wanted.surely := '@ like_regex ' || to_jsonb('^' || (
            SELECT string_agg(CASE WHEN letter ~ '[a-z]' THEN '[' || letter || upper(letter) || ']'
                WHEN letter ~ '[0-9]' THEN letter ELSE chr(92) || letter END, '' ORDER BY nth)
            FROM string_to_table(wanted.word, NULL) WITH ORDINALITY spelt (letter, nth)) || '$')::text;
        wanted.maybe := wanted.surely || ' || @ like_regex "[^ -~]|^ | $" || @.type() == "boolean"';
    END IF;
    IF wanted.kind = 'number' OR is_about_days THEN
        wanted.in_range := concat_ws(' && ',
            CASE WHEN left(wanted.operator, 1) <> '<' THEN '$[1] >= ' || low END,
            CASE WHEN left(wanted.operator, 1) <> '>' THEN '$[0] <= ' || high END);
    END IF;
    RETURN wanted;
END $$;

-- A condition on the metadata fields that have these spellings. `!=` is stored as a negated `=`.
CREATE OR REPLACE FUNCTION binsim._condition_on(fields text[], operator text, value text, is_negated boolean)
RETURNS binsim._condition LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    wanted binsim._condition;
BEGIN
    wanted.fields := fields;
    wanted.word := binsim._fold(value);
    wanted.operator := replace(operator, '!=', '=');
    wanted.is_negated := is_negated <> (operator = '!=');
    IF wanted.operator = '=' AND wanted.word = '' THEN
        wanted.operator := 'is filled';
        wanted.is_negated := NOT wanted.is_negated;
    END IF;
    SELECT min(r.kind), array_agg(r.low), array_agg(r.high) INTO wanted.kind, wanted.lows, wanted.highs
    FROM binsim._readings(wanted.word) r
    WHERE NOT (r.kind = 'number' AND wanted.operator = '=' AND wanted.word ~ {{CODE}});
    IF wanted.operator ~ '[<>]' AND coalesce(cardinality(wanted.lows) > 1, wanted.word ~ '^[-+.]?[0-9]') THEN
        RAISE 'Cannot compare with %. Write a date as 2024-01-31, and a number as 1200.5.', binsim._quoted(value)
            USING ERRCODE = 'BS002';
    END IF;
    RETURN binsim._with_quick_tests(wanted);
END $$;

-- A predicate on an object's metadata. With `surely` it holds only if all the conditions do. Without, it holds
-- whenever they may.
CREATE OR REPLACE FUNCTION binsim._quick_test(conditions binsim._condition[], surely boolean) RETURNS jsonpath
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    SELECT string_agg(CASE WHEN wanted.is_negated THEN '!(' ELSE '(' END || (
        SELECT string_agg(format('exists($.%s ? (%s))', to_jsonb(field), CASE WHEN _quick_test.surely = wanted.is_negated
            THEN wanted.maybe ELSE '(' || wanted.surely || ') && @.type() != "array"' END), ' || ')
        FROM unnest(wanted.fields) field) || ')', ' && ')::jsonpath
    FROM unnest(conditions) wanted);
