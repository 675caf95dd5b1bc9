-- What the clients need to say why objects match.

-- The terms of the `listed` attributes as _terms gives them, but the weightiest first.
CREATE OR REPLACE FUNCTION binsim._weightiest_first(c binsim._collection, bits varbit, listed varbit) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    terms text[] := binsim._terms(c.id, c.symmetric_mask, bits, listed);
BEGIN
    IF c.weight_unit IS NULL THEN
        RETURN terms;
    END IF;
    RETURN ARRAY(
        SELECT term FROM unnest(terms, binsim._units_at(c.id, binsim._indexes_of_ones(listed)::integer[]))
            WITH ORDINALITY weighted (term, units, nth)
        ORDER BY units DESC, nth);
END $$;

-- The names in each cell of the 2x2 table, for a query and each of `others`. Naming those that both lack is
-- optional because a wide collection has so many. With those, and under weights, `sums` has what each cell weighs.
CREATE OR REPLACE FUNCTION binsim._explain(
    collection text, measure text, key text, present text[], absent text[], unknown text[], bits text,
    others text[], name_all boolean
) RETURNS TABLE (
    shared text[], only_query text[], only_other text[], neither text[], not_known text[], left_out text[],
    t_symmetric bigint, sums float8[]
) LANGUAGE plpgsql STABLE {{PINNED}} AS $$
DECLARE
    c binsim._collection := binsim._find(collection);
    width integer := binsim._width(c.id);
    question binsim._question := binsim._question_of(c, measure, key, present, absent, unknown, bits);
    counted varbit := binsim._counted(c.symmetric_mask, width, (binsim._choose_measure(c, width, measure)).counts_all);
    symmetric_mask varbit := binsim._fit(c.symmetric_mask, width);
    -- Outside the 2x2 table, a symmetric attribute's 0 is a state that one can have or share, like its 1.
    either_state varbit := CASE WHEN name_all THEN binsim._zeros(width) ELSE symmetric_mask END;
    new_items text[] := coalesce(question.new_items, '{}');
    ours varbit := binsim._fit(question.ones_mask, width);
    other_key text;
    other binsim._object;
    theirs varbit;
    known varbit;
BEGIN
    IF width = 0 THEN
        RETURN QUERY SELECT '{}'::text[], new_items, '{}'::text[], '{}'::text[], '{}'::text[], '{}'::text[], 0::bigint,
            NULL::float8[]
        FROM unnest(others);
        RETURN;
    END IF;
    FOREACH other_key IN ARRAY others LOOP
        other := binsim._find_object(c, other_key);
        theirs := binsim._fit(other.bits, width);
        known := coalesce(binsim._fit(question.known_mask, width), counted);
        known := coalesce(known & ~binsim._fit(other.unknown, width), known);
        shared := binsim._weightiest_first(c, ours, known & ~(ours # theirs) & (ours | either_state));
        only_query := binsim._weightiest_first(c, ours, known & (ours # theirs) & (ours | either_state))
            || new_items;
        only_other := binsim._weightiest_first(c, theirs, known & (ours # theirs) & (theirs | either_state));
        IF name_all THEN
            -- A hole has no name.
            neither := array_remove(binsim._weightiest_first(c, ours, known & ~(ours | theirs)), NULL);
            not_known := binsim._names(c.id, counted & ~known);
            left_out := binsim._names(c.id, ~counted);
            t_symmetric := bit_count(known & symmetric_mask & ~(ours | theirs));
            sums := CASE WHEN c.weight_unit IS NOT NULL THEN (binsim._score_pair(
                question.measure, question.weight_a, question.weight_b, bit_count(counted) = width, symmetric_mask, 0,
                binsim._weighing_for_pairs(c, width), ours, counted & ~known, theirs, NULL)).sums END;
        END IF;
        RETURN NEXT;
    END LOOP;
END $$;

-- What a reader of the matches should know about their query. `ignored` names what the query states and the measure
-- does not count, and `about_new_items` has sentences on the items that no object has.
CREATE OR REPLACE FUNCTION binsim._describe_query(
    collection text, measure text, key text, present text[], absent text[], unknown text[], bits text,
    OUT label text, OUT is_empty boolean, OUT knows_nothing boolean, OUT ignored text[], OUT about_new_items text[]
) LANGUAGE plpgsql STABLE {{PINNED}} AS $$
DECLARE
    c binsim._collection := binsim._find(collection);
    width integer := binsim._width(c.id);
    m binsim._chosen_measure := binsim._choose_measure(c, width, measure);
    query record := binsim._read_query(c, width, key, present, absent, unknown, bits);
    question binsim._question := binsim._question_of(c, measure, key, present, absent, unknown, bits);
BEGIN
    label := m.label;
    knows_nothing := question.known = 0;
    is_empty := NOT m.counts_all AND question.ones = 0 AND NOT knows_nothing;
    about_new_items := binsim._about_new_items(c.id, query.new_items);
    IF width > 0 THEN
        ignored := binsim._names(c.id, ~binsim._counted(c.symmetric_mask, width, m.counts_all)
            & ~binsim._fit(coalesce(query.unknown_bits, B''), width));
    END IF;
END $$;
