-- From a caller's arguments to a checked question.

CREATE OR REPLACE FUNCTION binsim._ask(
    c binsim._collection, measure text, key text, present text[], absent text[], unknown text[],
    bits anycompatible
) RETURNS binsim._question LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    width integer := binsim._width(c.id);
    m binsim._chosen_measure := binsim._choose_measure(c, width, measure);
    question binsim._question;
    stored binsim._object;
    coded record;
    possible varbit;
    gaps varbit;
    known varbit;
BEGIN
    IF (key IS NULL) = (num_nonnulls(present, absent, unknown, bits) = 0) THEN
        RAISE 'Give one query: a key, attribute names (present, absent, unknown), or bits.' USING ERRCODE = 'BS002';
    ELSIF key IS NOT NULL THEN
        stored := binsim._find_object(c, key);
        possible := binsim._fit(stored.bits, width);
        gaps := binsim._fit(stored.unknown, width);
    ELSE
        coded := binsim._encode(c, width, present, absent, unknown, bits, false);
        -- Items that no object has are extra attributes of this one search.
        IF coded.new_items IS NOT NULL THEN
            width := width + (SELECT count(DISTINCT binsim._fold(item)) FROM unnest(coded.new_items) item);
        END IF;
        possible := coded.possible || ~binsim._zeros(width - length(coded.possible));
        gaps := binsim._fit(coded.gaps, width);
    END IF;
    IF width = 0 THEN
        RETURN NULL;
    END IF;

    known := binsim._counted(c.symmetric_mask, width, m.counts_all);
    question.counted := bit_count(known);
    known := coalesce(known & ~gaps, known);
    question.collection_id := c.id;
    question.measure := m.number;
    question.weight_a := m.weight_a;
    question.weight_b := m.weight_b;
    question.ragged := c.is_open;
    question.skip_key := key;
    question.ones_mask := possible & known;
    question.ones := bit_count(question.ones_mask);
    question.known := bit_count(known);
    question.known_mask := CASE WHEN question.known < width THEN known END;
    question.symmetric_zeros := 0;
    IF m.counts_all AND bit_count(c.symmetric_mask) > 0 THEN
        question.symmetric_zeros_mask := binsim._fit(c.symmetric_mask, width) & known & ~possible;
        question.symmetric_zeros := bit_count(question.symmetric_zeros_mask);
    END IF;
    -- An object's ones among the attributes left out cost it nothing. Where those are few, counting them gives a
    -- tighter bound than assuming that it has them all.
    IF width - question.known BETWEEN 1 AND question.ones / 2 THEN
        question.probe := question.ones_mask | ~known;
        question.slack := 0;
    ELSE
        question.probe := question.ones_mask;
        question.slack := width - question.known;
    END IF;
    question.ignore_t := false;
    IF {{MEASURE_FALLS_WITH_T}}[m.number] THEN
        question.ignore_t := EXISTS (
                SELECT FROM binsim._segment s
                WHERE s.first_bucket BETWEEN binsim._base(c.id) AND binsim._top(c.id) AND s.has_unknown)
            OR EXISTS (SELECT FROM binsim._object o WHERE o.bucket = binsim._base(c.id) AND o.unknown IS NOT NULL);
    END IF;
    RETURN question;
END $$;

CREATE OR REPLACE FUNCTION binsim._check_predicate(filter jsonpath) RETURNS void
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    -- A predicate gives one truth value whatever it is asked of. A path finds nothing here.
    answers jsonb := jsonb_path_query_array('{}', filter, '{}', true);
BEGIN
    IF answers NOT IN ('[true]', '[false]', '[null]') THEN
        RAISE 'The filter % is a path, not a predicate. Compare it with something, as in $.age >= 40.', filter
            USING ERRCODE = 'BS002';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION binsim._check_fields(c binsim._collection, filter jsonpath) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    fields text[] := ARRAY(SELECT f.name FROM binsim._field f WHERE f.collection_id = c.id);
    field text;
BEGIN
    -- The second alternative consumes string literals, so that their contents are not taken for paths.
    FOR field IN
        SELECT quoted[1]::jsonb #>> '{}'
        FROM regexp_matches(filter::text, $re$[$][.]("(?:[^"\\]|\\.)*")|"(?:[^"\\]|\\.)*"$re$, 'g') quoted
    LOOP
        IF field <> ALL (fields) AND EXISTS (SELECT FROM binsim._object o WHERE o.collection_id = c.id) THEN
            RAISE 'No object of % has the metadata field %.%', binsim._quoted(c.name), binsim._quoted(field),
                binsim._suggestion(field, fields) USING ERRCODE = 'BS001';
        END IF;
    END LOOP;
END $$;
