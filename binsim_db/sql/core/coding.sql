-- From names, labels and text to bits.
--
-- A term names one state of an attribute: "fever", "fever=no" or "gender=F". An ingest reads terms and labels in
-- Python, for speed, and tests/ingest/test_same_as_put.py holds it to the rules here.

CREATE OR REPLACE FUNCTION binsim._lookup(collection_id integer, name text) RETURNS binsim._attribute
LANGUAGE plpgsql STABLE PARALLEL SAFE {{BY_INDEX}} AS $$
DECLARE
    a binsim._attribute;
BEGIN
    SELECT * INTO a FROM binsim._attribute
    WHERE lookup = _lookup.collection_id || ':' || binsim._fold(_lookup.name) COLLATE "C";
    RETURN a;
END $$;

-- The attribute of a name, or else of an alternative id or a title.
CREATE OR REPLACE FUNCTION binsim._attribute_meant(c binsim._collection, spelling text) RETURNS binsim._attribute
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    a binsim._attribute := binsim._lookup(c.id, spelling);
BEGIN
    RETURN CASE WHEN a.position IS NULL AND c.has_concepts THEN binsim._lookup(c.id, binsim._main_name(c.id, spelling)) ELSE a END;
END $$;

-- Ways to name the collection's attributes and their labelled states, from which to suggest one for a wrong term. In a
-- very wide collection those are its first attributes, which are the commonest, and any that is one slip away: a
-- character too many, too few, wrong or swapped.
CREATE OR REPLACE FUNCTION binsim._spellings(collection_id integer, wrong text) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE {{BY_INDEX}} AS $$
DECLARE
    most_compared CONSTANT integer := 20000;
    longest_varied CONSTANT integer := 100;
    is_wide boolean := binsim._width(collection_id) > most_compared;
    compared integer := CASE WHEN is_wide THEN {{HEAD_BITS}} ELSE most_compared END;
    word text := CASE WHEN is_wide AND length(wrong) <= longest_varied THEN binsim._fold(wrong) END;
BEGIN
    RETURN ARRAY(
        WITH slips (slip) AS (
            SELECT left(word, kept) || put || substr(word, kept + 1 + dropped)
            FROM generate_series(0, length(word)) kept, generate_series(0, 1) dropped,
                (SELECT string_to_table('abcdefghijklmnopqrstuvwxyz0123456789 -_.:' || word, NULL) UNION SELECT '') typed (put)
            UNION
            SELECT left(word, kept) || reverse(substr(word, kept + 1, 2)) || substr(word, kept + 3)
            FROM generate_series(0, length(word)) kept)
        SELECT spelling FROM (
            SELECT * FROM binsim._attribute a WHERE a.collection_id = _spellings.collection_id AND a.position < compared
            UNION ALL
            SELECT near.* FROM slips, LATERAL (
                SELECT * FROM binsim._attribute a WHERE a.lookup = _spellings.collection_id || ':' || slip COLLATE "C"
                OFFSET 0) near) a,
            unnest(ARRAY[a.name, a.name || '=' || a.present_label, a.name || '=' || a.absent_label,
                (SELECT k.title FROM binsim._concept k WHERE k.lookup = a.lookup)]) spelling
        WHERE spelling IS NOT NULL);
END $$;

-- It always raises. Its result type lets it stand in for a missing position in an expression.
CREATE OR REPLACE FUNCTION binsim._no_attribute(c binsim._collection, name text) RETURNS integer
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    PERFORM binsim._refuse_binned(c, name);
    RAISE 'The collection % has no attribute %.%', binsim._quoted(c.name), coalesce(binsim._quoted(name), 'NULL'),
        binsim._suggestion(name, binsim._spellings(c.id, name)) USING ERRCODE = 'BS001';
END $$;

CREATE OR REPLACE FUNCTION binsim._require_attribute(c binsim._collection, name text) RETURNS integer
LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce((binsim._attribute_meant(c, name)).position, binsim._no_attribute(c, name));

-- The positions of the named attributes. "*" stands for all of them.
CREATE OR REPLACE FUNCTION binsim._positions(c binsim._collection, names text[]) RETURNS integer[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN '*' = ANY (names) THEN ARRAY(SELECT a.position FROM binsim._attribute a WHERE a.collection_id = c.id)
    ELSE ARRAY(SELECT binsim._require_attribute(c, name) FROM unnest(names) name) END;

-- The state, 1 or 0, that a label means for an attribute. A NULL label stands for the bare name.
-- `new_label` is set when the label is new, and takes a state that has none yet.
CREATE OR REPLACE FUNCTION binsim._read_label(
    a binsim._attribute, is_symmetric boolean, label text, OUT state integer, OUT new_label text
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    word text := coalesce(binsim._fold(label), {{YES_LABEL}});
    has_no_label boolean := a.present_label IS NULL AND a.absent_label IS NULL;
BEGIN
    IF NOT is_symmetric AND label IS NULL THEN
        state := 1;
    ELSIF NOT is_symmetric AND has_no_label OR (a.present_label, a.absent_label) = ({{YES_LABEL}}, {{NO_LABEL}}) THEN
        state := CASE WHEN word = ANY ({{YES_WORDS}}) THEN 1 WHEN word = ANY ({{NO_WORDS}}) THEN 0 END;
    ELSIF has_no_label AND word = ANY ({{NEVER_LABELS}}) THEN
        state := (word = ANY ({{YES_WORDS}}))::integer;
        new_label := CASE state WHEN 1 THEN {{YES_LABEL}} ELSE {{NO_LABEL}} END;
    ELSIF label IS NOT NULL AND word <> '' THEN
        state := CASE word
            WHEN binsim._fold(coalesce(a.present_label, 'not ' || a.absent_label)) THEN 1
            WHEN binsim._fold(coalesce(a.absent_label, 'not ' || a.present_label)) THEN 0 END;
        IF state IS NULL AND (a.present_label IS NULL OR a.absent_label IS NULL) THEN
            -- The first label is coded 1, unless it is "0".
            state := (a.present_label IS NULL AND (word <> '0' OR a.absent_label IS NOT NULL))::integer;
            new_label := binsim._check_name('A label', btrim(label, {{OUTER_SPACE}}), {{MAX_NAME_BYTES}});
        END IF;
    END IF;
    IF state IS NULL THEN
        RAISE '% is not a state of %. Write %.', binsim._quoted(concat_ws('=', a.name, label)), binsim._quoted(a.name),
            coalesce(nullif(concat_ws(' or ', a.name || '=' || a.present_label, a.name || '=' || a.absent_label), ''),
                format('%1$s=yes or %1$s=no', a.name))
            USING ERRCODE = 'BS002';
    END IF;
END $$;

-- The attribute and the state that a term names. Both are NULL for an item that an open collection lacks.
CREATE OR REPLACE FUNCTION binsim._read_term(
    c binsim._collection, term text, OUT attribute_at integer, OUT state integer, OUT new_label text
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    a binsim._attribute := binsim._attribute_meant(c, term);
    parts text[] := string_to_array(term, '=');
    label text;
    is_symmetric boolean;
    labelled record;
BEGIN
    -- A name may hold "=" itself, so each one is tried as the start of the label.
    FOR split IN 1 .. coalesce(cardinality(parts), 0) - 1 LOOP
        EXIT WHEN a.position IS NOT NULL OR octet_length(term) > 2 * {{MAX_NAME_BYTES}};
        a := binsim._attribute_meant(c, array_to_string(parts[:split], '='));
        label := array_to_string(parts[split + 1:], '=');
    END LOOP;
    is_symmetric := binsim._is_symmetric(c.symmetric_mask, a.position);
    -- Among items, "milk=no" is a state of milk, but "milk=1" and "milk=whole" are items of their own.
    IF a.position IS NULL
        OR c.is_open AND NOT is_symmetric AND a.present_label IS NULL AND binsim._fold(label) <> ALL ({{NEVER_LABELS}})
    THEN
        IF NOT c.is_open OR term IS NULL THEN
            PERFORM binsim._no_attribute(c, term);
        ELSIF c.reading ? 'bins' THEN
            PERFORM binsim._refuse_binned(c, term);
        END IF;
        RETURN;
    END IF;
    labelled := binsim._read_label(a, is_symmetric, label);
    attribute_at := a.position;
    state := labelled.state;
    new_label := labelled.new_label;
END $$;

-- The positions, ascending, to which some terms give the state 1, and those to which they give 0. `new_items` and
-- `new_labels` are the terms that the collection would first have to learn. Without `with_states` the terms only name
-- attributes, so a symmetric one needs no label.
CREATE OR REPLACE FUNCTION binsim._list_terms(
    c binsim._collection, terms text[], with_states boolean,
    OUT ones integer[], OUT zeros integer[], OUT new_items text[], OUT new_labels text[]
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    prefix text := c.id || ':';
    need_labels varbit := CASE WHEN with_states AND bit_count(c.symmetric_mask) > 0 THEN c.symmetric_mask END;
    others text[];
    attribute_at integer;
    term text;
    reading record;
BEGIN
    IF c.reading ? 'bins' THEN
        terms := binsim._with_bins_spelt_out(c, terms, with_states);
    END IF;
    -- Bare names that need no label are the usual case, and one statement finds them all. It misses the names that
    -- need more than ASCII lower-casing, which the loop below reads one by one with the rest.
    SELECT coalesce(array_agg(DISTINCT found.position ORDER BY found.position) FILTER (WHERE found.position IS NOT NULL), '{}'),
        array_agg(wanted.term) FILTER (WHERE found.position IS NULL)
    INTO ones, others
    FROM (SELECT unnest(terms)) wanted (term) LEFT JOIN LATERAL (
        SELECT a.position FROM binsim._attribute a
        WHERE a.lookup = prefix || lower(wanted.term COLLATE "C") AND binsim._is_symmetric(need_labels, a.position) IS NOT TRUE
        OFFSET 0) found ON true;
    zeros := '{}';
    IF others IS NULL THEN
        RETURN;
    END IF;

    FOREACH term IN ARRAY others LOOP
        -- array_agg over an outer join leaves NULLs, and splitting text leaves blanks.
        CONTINUE WHEN coalesce(binsim._fold(term), '') = '';
        attribute_at := CASE WHEN NOT with_states THEN (binsim._attribute_meant(c, term)).position END;
        IF attribute_at IS NOT NULL THEN
            ones := array_append(ones, attribute_at);
            CONTINUE;
        END IF;
        reading := binsim._read_term(c, term);
        IF reading.attribute_at IS NULL THEN
            new_items := array_append(new_items, CASE WHEN c.has_concepts THEN binsim._main_name(c.id, term) ELSE term END);
            CONTINUE;
        ELSIF with_states AND reading.attribute_at = ANY (CASE reading.state WHEN 1 THEN zeros ELSE ones END) THEN
            RAISE '% contradicts another state given for the same attribute.', binsim._quoted(term)
                USING ERRCODE = 'BS002';
        ELSIF reading.new_label IS NOT NULL AND with_states THEN
            new_labels := array_append(new_labels, term);
        END IF;
        IF reading.state = 1 THEN
            ones := array_append(ones, reading.attribute_at);
        ELSE
            zeros := array_append(zeros, reading.attribute_at);
        END IF;
    END LOOP;
    ones := ARRAY(SELECT DISTINCT unnest(ones) ORDER BY 1);
END $$;

-- The same as bits, `width` wide. `named` marks the attributes that the terms name, and `states` the states that they
-- give them.
CREATE OR REPLACE FUNCTION binsim._read_terms(
    c binsim._collection, width integer, terms text[], with_states boolean,
    OUT named varbit, OUT states varbit, OUT new_items text[], OUT new_labels text[]
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    listed record := binsim._list_terms(c, terms, with_states);
BEGIN
    states := binsim._ones_at(listed.ones, width);
    named := CASE WHEN listed.zeros = '{}' THEN states ELSE states | binsim._ones_at(listed.zeros, width) END;
    new_items := listed.new_items;
    new_labels := listed.new_labels;
END $$;

-- Reads a bit string, a bigint hash, or text of 0, 1 and ?.
CREATE OR REPLACE FUNCTION binsim._read_bits(
    c binsim._collection, width integer, bits anycompatible, OUT possible varbit, OUT unknown_bits varbit
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF pg_typeof(bits) IN ('bit'::regtype, 'varbit'::regtype) THEN
        possible := bits;
    ELSIF pg_typeof(bits) IN ('integer'::regtype, 'bigint'::regtype) AND width = 64 THEN
        possible := bits::text::bigint::bit(64);
    ELSIF pg_typeof(bits) IN ('smallint'::regtype, 'integer'::regtype, 'bigint'::regtype, 'numeric'::regtype) THEN
        RAISE 'A bigint stands for 64 bits, and the collection % has %. Cast a number as in 123::bit(%), or quote digits.',
            binsim._quoted(c.name), width, width USING ERRCODE = 'BS002';
    ELSIF ltrim(convert_to(bits::text, 'UTF8'), '01?') <> '' THEN
        RAISE 'Bits are written with 0, 1 and ? (unknown), but these hold %.',
            binsim._quoted(left(ltrim(bits::text, '01?'), 1)) USING ERRCODE = 'BS002';
    ELSE
        possible := replace(bits::text, '?', '1')::varbit;
        IF strpos(bits::text, '?') > 0 THEN
            unknown_bits := possible # replace(bits::text, '?', '0')::varbit;
        END IF;
    END IF;
    IF length(possible) <> width THEN
        RAISE 'These are % bits, but the collection % has %.', length(possible), binsim._quoted(c.name), width
            USING ERRCODE = 'BS002';
    ELSIF c.is_open AND bit_count(possible & binsim._holes(c, width)) > 0 THEN
        RAISE 'These bits have a 1 or a ? at a position where % has no attribute.', binsim._quoted(c.name)
            USING ERRCODE = 'BS002';
    END IF;
END $$;

-- An object from a caller's description. `possible` is 1 where an attribute is present or unknown, and `unknown_bits`
-- is NULL if all are known. `new_items` are the present items that the collection lacks, and `to_learn` all the terms
-- that it would have to learn. With `partial`, whatever is not named is unknown. It has the ancestors of all that
-- it is known to have.
CREATE OR REPLACE FUNCTION binsim._encode(
    c binsim._collection, width integer, present text[], absent text[], unknown text[],
    bits anycompatible, partial boolean,
    OUT possible varbit, OUT unknown_bits varbit, OUT new_items text[], OUT to_learn text[]
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    named varbit;
    clash varbit;
    terms record;
BEGIN
    IF bits IS NOT NULL THEN
        IF present IS NOT NULL OR absent IS NOT NULL THEN
            RAISE 'Give either bits or attribute names (present, absent), not both.'
                USING ERRCODE = 'BS002', COLUMN = 'bits present absent';
        END IF;
        terms := binsim._read_bits(c, width, bits);
        possible := terms.possible;
        unknown_bits := terms.unknown_bits;
    ELSE
        terms := binsim._read_terms(c, width, present, true);
        named := terms.named;
        possible := terms.states;
        new_items := terms.new_items;
        to_learn := terms.new_items || terms.new_labels;
        IF absent IS NOT NULL THEN
            IF c.reading ? 'bins' THEN
                PERFORM binsim._refuse_binned(c, term) FROM unnest(absent) term;
            END IF;
            terms := binsim._read_terms(c, width, absent, true);
            clash := named & terms.named & ~(possible # terms.states);
            named := named | terms.named;
            possible := possible | (terms.named # terms.states);
            to_learn := to_learn || terms.new_items || terms.new_labels;
        END IF;
        IF partial OR absent IS NOT NULL THEN
            unknown_bits := ~coalesce(named | binsim._holes(c, width), named);
        ELSIF bit_count(c.symmetric_mask) > 0 THEN
            unknown_bits := binsim._fit(c.symmetric_mask, width) & ~named;
        END IF;
    END IF;
    IF cardinality(unknown) > 0 THEN
        terms := binsim._read_terms(c, width, unknown, false);
        clash := coalesce(clash | (named & terms.named), named & terms.named);
        unknown_bits := coalesce(unknown_bits | terms.named, terms.named);
        to_learn := to_learn || terms.new_items;
    END IF;
    IF bit_count(clash) > 0 THEN
        RAISE 'The attribute % is given two different states.',
            binsim._quoted((binsim._names(c.id, clash))[1]) USING ERRCODE = 'BS002';
    END IF;
    IF bit_count(unknown_bits) > 0 THEN
        possible := possible | unknown_bits;
    ELSE
        unknown_bits := NULL;
    END IF;
    IF c.has_hierarchy THEN
        SELECT * INTO possible, unknown_bits, new_items FROM binsim._with_ancestors(c.id, possible, unknown_bits, new_items);
        IF to_learn IS NOT NULL THEN
            to_learn := to_learn || binsim._new_ancestors(c.id, to_learn);
        END IF;
    END IF;
END $$;
