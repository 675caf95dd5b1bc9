-- From names, labels and text to bits.

CREATE OR REPLACE FUNCTION binsim._lookup(collection_id integer, name text) RETURNS binsim._attribute
LANGUAGE plpgsql STABLE PARALLEL SAFE {{BY_INDEX}} AS $$
DECLARE
    a binsim._attribute;
BEGIN
    SELECT * INTO a FROM binsim._attribute
    WHERE lookup = _lookup.collection_id || ':' || binsim._fold(_lookup.name) COLLATE "C";
    RETURN a;
END $$;

CREATE OR REPLACE FUNCTION binsim._no_attribute(c binsim._collection, name text) RETURNS integer
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RAISE 'The collection % has no attribute %.%', binsim._quoted(c.name), coalesce(binsim._quoted(name), 'NULL'),
        binsim._suggestion(name, ARRAY(
            SELECT spelling FROM binsim._attribute a,
                unnest(ARRAY[a.name, a.name || '=' || a.present_label, a.name || '=' || a.absent_label]) spelling
            WHERE a.collection_id = c.id))
        USING ERRCODE = 'BS001';
END $$;

-- "*" stands for every attribute.
CREATE OR REPLACE FUNCTION binsim._positions(c binsim._collection, names text[]) RETURNS integer[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN '*' = ANY (names) THEN ARRAY(SELECT generate_series(0, binsim._width(c.id) - 1)) ELSE ARRAY(
    SELECT coalesce((binsim._lookup(c.id, name)).position, binsim._no_attribute(c, name)) FROM unnest(names) name
) END;

-- Reads "fever", "fever=no" or "gender=F". No position means an item that an open collection lacks.
-- new_label is set when the term takes a label slot that is still free.
CREATE OR REPLACE FUNCTION binsim._read_term(
    c binsim._collection, term text, OUT place integer, OUT state integer, OUT new_label text
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    a binsim._attribute := binsim._lookup(c.id, term);
    parts text[] := string_to_array(term, '=');
    label text := {{YES_LABEL}};
    bare boolean := a.position IS NOT NULL;
    is_symmetric boolean;
    folded text;
BEGIN
    FOR split IN 1 .. coalesce(cardinality(parts), 0) - 1 LOOP
        EXIT WHEN a.position IS NOT NULL OR octet_length(term) > 2 * {{MAX_NAME_BYTES}};
        a := binsim._lookup(c.id, array_to_string(parts[:split], '='));
        label := btrim(array_to_string(parts[split + 1:], '='), {{OUTER_SPACE}});
    END LOOP;
    is_symmetric := binsim._is_symmetric(c.symmetric_mask, a.position);
    -- In an open collection "milk=1" is an item of its own, unless milk has labels.
    IF a.position IS NULL OR c.is_open AND NOT bare AND NOT is_symmetric AND a.present_label IS NULL THEN
        IF NOT c.is_open OR term IS NULL THEN
            PERFORM binsim._no_attribute(c, term);
        END IF;
        RETURN;
    END IF;

    place := a.position;
    folded := binsim._fold(label);
    IF NOT is_symmetric AND bare THEN
        state := 1;
    ELSIF NOT is_symmetric AND coalesce(a.present_label, a.absent_label) IS NULL
        OR (a.present_label, a.absent_label) = ({{YES_LABEL}}, {{NO_LABEL}}) THEN
        state := CASE WHEN folded = ANY ({{YES_WORDS}}) THEN 1 WHEN folded = ANY ({{NO_WORDS}}) THEN 0 END;
    ELSIF coalesce(a.present_label, a.absent_label) IS NULL
        AND folded IN ('yes', 'y', 'true', 'no', 'n', 'false') THEN
        -- Only words that cannot be half of another pair, as F is of M/F and 1 of 1/2.
        state := (folded = ANY ({{YES_WORDS}}))::integer;
        new_label := CASE state WHEN 1 THEN {{YES_LABEL}} ELSE {{NO_LABEL}} END;
    ELSIF NOT bare AND folded <> '' THEN
        state := CASE folded
            WHEN binsim._fold(coalesce(a.present_label, 'not ' || a.absent_label)) THEN 1
            WHEN binsim._fold(coalesce(a.absent_label, 'not ' || a.present_label)) THEN 0 END;
        IF state IS NULL AND (a.present_label IS NULL OR a.absent_label IS NULL) THEN
            state := (a.present_label IS NULL AND (folded <> '0' OR a.absent_label IS NOT NULL))::integer;
            new_label := binsim._check_name('A label', label, {{MAX_NAME_BYTES}});
        END IF;
    END IF;
    IF state IS NULL THEN
        RAISE '% is not a state of %. Write %.', binsim._quoted(term), binsim._quoted(a.name),
            coalesce(nullif(concat_ws(' or ', a.name || '=' || a.present_label, a.name || '=' || a.absent_label), ''),
                format('%1$s=yes or %1$s=no', a.name))
            USING ERRCODE = 'BS002';
    END IF;
END $$;

-- The attributes that the terms name, and the states that they give them, at least `width` wide. `strangers` are
-- the terms that name a new item, and `new_labels` those that bring a label. Without `with_states`, bare names do.
CREATE OR REPLACE FUNCTION binsim._read_terms(
    c binsim._collection, width integer, terms text[], with_states boolean,
    OUT named varbit, OUT states varbit, OUT strangers text[], OUT new_labels text[]
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    prefix text := c.id || ':';
    places integer[];
    place integer;
    term text;
    reading record;
BEGIN
    -- Bare names that need no label are the usual case, and take one statement in all. It misses
    -- those that need more than ASCII lower-casing, which go the long way with the rest.
    SELECT ARRAY(
        SELECT found.position FROM (SELECT prefix || lower(unnest(terms) COLLATE "C")) wanted (lookup)
        LEFT JOIN LATERAL (SELECT a.position FROM binsim._attribute a WHERE a.lookup = wanted.lookup OFFSET 0) found
            ON true) INTO places;
    named := binsim._zeros(width);
    IF with_states AND bit_count(c.symmetric_mask) > 0 THEN
        places := ARRAY(
            SELECT CASE WHEN binsim._is_symmetric(c.symmetric_mask, p) THEN NULL ELSE p END FROM unnest(places) p);
    END IF;
    FOREACH place IN ARRAY array_remove(places, NULL) LOOP
        named := binsim._with_bit(named, place, 1);
    END LOOP;
    states := named;
    IF array_position(places, NULL) IS NULL THEN
        RETURN;
    END IF;

    FOREACH term IN ARRAY ARRAY(SELECT t FROM (SELECT unnest(terms), unnest(places)) listed (t, p) WHERE p IS NULL) LOOP
        -- array_agg over an outer join leaves NULLs, and splitting text leaves blanks.
        CONTINUE WHEN coalesce(binsim._fold(term), '') = '';
        place := CASE WHEN NOT with_states THEN (binsim._lookup(c.id, term)).position END;
        IF place IS NOT NULL THEN
            named := set_bit(named, place, 1);
            CONTINUE;
        END IF;
        reading := binsim._read_term(c, term);
        IF reading.place IS NULL THEN
            strangers := strangers || term;
            CONTINUE;
        ELSIF with_states AND substring(named FROM reading.place + 1 FOR 1) = B'1'
            AND substring(states FROM reading.place + 1 FOR 1) <> reading.state::bit THEN
            RAISE '% contradicts another state given for the same attribute.', binsim._quoted(term)
                USING ERRCODE = 'BS002';
        ELSIF reading.new_label IS NOT NULL AND with_states THEN
            new_labels := new_labels || term;
        END IF;
        named := binsim._with_bit(named, reading.place, 1);
        states := binsim._with_bit(states, reading.place, reading.state);
    END LOOP;
END $$;

-- An object from a caller's description. `possible` is 1 where present or unknown; `gaps` is NULL if all is known.
-- With `partial`, whatever is not named is unknown.
CREATE OR REPLACE FUNCTION binsim._encode(
    c binsim._collection, width integer, present text[], absent text[], unknown text[],
    bits anycompatible, partial boolean,
    OUT possible varbit, OUT gaps varbit, OUT new_items text[], OUT unsettled text[]
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    named varbit;
    clash varbit;
    terms record;
BEGIN
    IF bits IS NOT NULL THEN
        IF present IS NOT NULL OR absent IS NOT NULL THEN
            RAISE 'Give either bits or attribute names (present, absent), not both.' USING ERRCODE = 'BS002';
        ELSIF pg_typeof(bits) IN ('bit'::regtype, 'varbit'::regtype) THEN
            possible := bits;
        ELSIF ltrim(convert_to(bits::text, 'UTF8'), '01?') <> '' THEN
            RAISE 'Bits are written with 0, 1 and ? (unknown), but these hold %.',
                binsim._quoted(left(ltrim(bits::text, '01?'), 1)) USING ERRCODE = 'BS002';
        ELSE
            possible := replace(bits::text, '?', '1')::varbit;
            IF strpos(bits::text, '?') > 0 THEN
                gaps := possible # replace(bits::text, '?', '0')::varbit;
            END IF;
        END IF;
        IF length(possible) <> width THEN
            RAISE 'These are % bits, but the collection % has %.', length(possible), binsim._quoted(c.name), width
                USING ERRCODE = 'BS002';
        END IF;
    ELSE
        terms := binsim._read_terms(c, width, present, true);
        named := terms.named;
        possible := terms.states;
        new_items := terms.strangers;
        unsettled := terms.strangers || terms.new_labels;
        IF absent IS NOT NULL THEN
            terms := binsim._read_terms(c, width, absent, true);
            clash := named & terms.named & ~(possible # terms.states);
            named := named | terms.named;
            possible := possible | (terms.named # terms.states);
            unsettled := unsettled || terms.strangers || terms.new_labels;
        END IF;
        IF partial OR absent IS NOT NULL THEN
            gaps := ~named;
        ELSIF bit_count(c.symmetric_mask) > 0 THEN
            gaps := binsim._fit(c.symmetric_mask, width) & ~named;
        END IF;
    END IF;
    IF cardinality(unknown) > 0 THEN
        terms := binsim._read_terms(c, width, unknown, false);
        clash := coalesce(clash | (named & terms.named), named & terms.named);
        gaps := coalesce(gaps | terms.named, terms.named);
        unsettled := unsettled || terms.strangers;
    END IF;
    IF bit_count(clash) > 0 THEN
        RAISE 'The attribute % is given two different states.',
            binsim._quoted((binsim._names(c.id, clash))[1]) USING ERRCODE = 'BS002';
    END IF;
    IF bit_count(gaps) > 0 THEN
        possible := possible | gaps;
    ELSE
        gaps := NULL;
    END IF;
END $$;
