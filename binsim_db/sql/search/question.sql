-- From a caller's query to a question: the masks and counts that scoring needs. The type binsim._question says what
-- each of its fields holds.

-- The query as bits. `new_items` are the distinct present items that no object has.
CREATE OR REPLACE FUNCTION binsim._read_query(
    c binsim._collection, width integer, key text, present text[], absent text[], unknown text[], bits anycompatible,
    OUT possible varbit, OUT unknown_bits varbit, OUT new_items text[]
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    stored binsim._object;
    coded record;
BEGIN
    IF (key IS NULL) = (num_nonnulls(present, absent, unknown, bits) = 0) THEN
        RAISE 'Give one query: a key, attribute names (present, absent, unknown), or bits.'
            USING ERRCODE = 'BS002', COLUMN = 'present absent unknown bits';
    ELSIF key IS NOT NULL THEN
        stored := binsim._find_object(c, key);
        possible := binsim._fit(stored.bits, width);
        unknown_bits := binsim._fit(stored.unknown, width);
        RETURN;
    END IF;
    coded := binsim._encode(c, width, present, absent, unknown, bits, false);
    possible := coded.possible;
    unknown_bits := coded.unknown_bits;
    IF coded.new_items IS NOT NULL THEN
        new_items := ARRAY(SELECT DISTINCT ON (binsim._fold(item)) item FROM unnest(coded.new_items) item);
    END IF;
END $$;

-- A sentence for each of the first few items that no object has, with its title or the names nearest to it. Their
-- ancestors, which the caller never named, are left out.
CREATE OR REPLACE FUNCTION binsim._about_new_items(collection_id integer, new_items text[]) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    ancestors text[] := CASE WHEN new_items IS NOT NULL THEN binsim._new_ancestors(collection_id, new_items) END;
    items text[] := ARRAY(SELECT item FROM unnest(new_items) item WHERE item <> ALL (ancestors));
BEGIN
    RETURN ARRAY(
        SELECT format('No object has the item %s%s.%s', binsim._quoted(item), ' (' || known.title || ')',
            CASE WHEN known.name IS NULL THEN binsim._suggestion(item, binsim._spellings(_about_new_items.collection_id, item)) END)
        FROM unnest(items[:3]) item, binsim._concept_named(_about_new_items.collection_id, item) known
        UNION ALL
        SELECT format('Nor has any: %s%s.', array_to_string(items[4:11], ', '),
            CASE WHEN cardinality(items) > 11 THEN format(' and %s more', cardinality(items) - 11) END)
        WHERE cardinality(items) > 3);
END $$;

-- Under a measure that falls with t, an object with unknowns may score better than the bound on its t allows.
CREATE OR REPLACE FUNCTION binsim._must_ignore_t(id integer, measure integer) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT {{MEASURE_FALLS_WITH_T}}[measure] THEN
        RETURN false;
    END IF;
    RETURN EXISTS (SELECT FROM binsim._segment s WHERE s.first_bucket BETWEEN binsim._base(id) AND binsim._top(id) AND s.has_unknown)
        OR EXISTS (SELECT FROM binsim._object o WHERE o.bucket = ANY (binsim._pending_buckets(id)) AND o.unknown IS NOT NULL);
END $$;

-- It is NULL for a collection that has no attributes yet.
CREATE OR REPLACE FUNCTION binsim._question_of(
    c binsim._collection, measure text, key text, present text[], absent text[], unknown text[], bits anycompatible
) RETURNS binsim._question LANGUAGE plpgsql STABLE AS $$
DECLARE
    most_later_probed CONSTANT integer := 16;  -- With more, && on two lists is slower than looking each one up.
    width integer := binsim._width(c.id);
    m binsim._chosen_measure := binsim._choose_measure(c, width, measure);
    query record := binsim._read_query(c, width, key, present, absent, unknown, bits);
    possible varbit := query.possible;
    holes integer := binsim._hole_count(c, width);
    known varbit;
    left_out integer;  -- how many attributes the query does not know, or the measure does not count
    question binsim._question;
BEGIN
    -- Items that no object has are extra attributes of this one search.
    IF query.new_items IS NOT NULL THEN
        question.new_items := query.new_items;
        width := width + cardinality(query.new_items);
        possible := possible || ~binsim._zeros(width - length(possible));
    END IF;
    IF width = 0 THEN
        RETURN NULL;
    END IF;

    known := binsim._counted(c.symmetric_mask, width, m.counts_all);
    question.counted := bit_count(known) - holes;
    known := coalesce(known & ~binsim._fit(query.unknown_bits, width), known);
    question.collection_id := c.id;
    question.measure := m.number;
    question.weight_a := m.weight_a;
    question.weight_b := m.weight_b;
    question.may_end_early := c.is_open OR width > {{HEAD_BITS}};
    question.skip_key := key;
    question.ones_mask := possible & known;
    question.ones := bit_count(question.ones_mask);
    question.known := bit_count(known) - holes;
    left_out := width - holes - question.known;
    question.known_mask := CASE WHEN left_out > 0 THEN known END;
    question.symmetric_zeros := 0;
    IF m.counts_all AND bit_count(c.symmetric_mask) > 0 THEN
        question.symmetric_zeros_mask := binsim._fit(c.symmetric_mask, width) & known & ~possible;
        question.symmetric_zeros := bit_count(question.symmetric_zeros_mask);
    END IF;
    -- An object's ones among the attributes that are left out cost it nothing. Where those attributes are few,
    -- counting them gives a tighter bound than assuming that the object has them all.
    IF left_out BETWEEN 1 AND question.ones / 2 THEN
        question.probe := question.ones_mask | ~known;
        question.free_ones := 0;
    ELSE
        question.probe := question.ones_mask;
        question.free_ones := left_out;
    END IF;
    question.probed := bit_count(question.probe);
    question.is_plain := question.known_mask IS NULL AND question.symmetric_zeros = 0 AND c.weight_unit IS NULL;
    IF c.weight_unit IS NOT NULL THEN
        question := binsim._with_weights(c, question, known);
    END IF;
    IF width > {{HEAD_BITS}} AND bit_count(substring(question.probe FROM {{HEAD_BITS}} + 1)) <= most_later_probed THEN
        question.later_probe := binsim._indexes_of_ones(substring(question.probe FROM {{HEAD_BITS}} + 1), {{HEAD_BITS}});
    END IF;
    question.ignore_t := binsim._must_ignore_t(c.id, m.number);
    RETURN question;
END $$;
