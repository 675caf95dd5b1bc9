-- Numbers and ranks as attributes. A metadata field is cut at some values, and an attribute such as "age>=40" says
-- whether it reaches one. The field decides: whenever an object is written, those attributes are worked out from it.
--
-- An ingest does the same in Python, in core/bins.py, and tests/sql/write/test_bins.py holds the two equal.

-- The collection's bins, with the positions of their attributes.
CREATE OR REPLACE FUNCTION binsim._bins(c binsim._collection) RETURNS binsim._bin[]
LANGUAGE plpgsql STABLE PARALLEL SAFE {{BY_INDEX}} AS $$
BEGIN
    RETURN ARRAY(
        SELECT (b.field, b.ranks, b.cuts, b.attributes, ARRAY(
            SELECT (SELECT a.position FROM binsim._attribute a WHERE a.lookup = binsim._lookup_of(c.id, attribute))
            FROM unnest(b.attributes) attribute))::binsim._bin
        FROM jsonb_populate_recordset(NULL::binsim._bin, c.reading -> 'bins') b);
END $$;

-- The bin that a term such as "age=47" or "age" is about, and the value that it gives. Any other term has neither.
CREATE OR REPLACE FUNCTION binsim._bin_of_term(c binsim._collection, term text, OUT bin binsim._bin, OUT value text)
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    parts text[] := string_to_array(term, '=');
    stored jsonb;
BEGIN
    FOR split IN 1 .. coalesce(cardinality(parts), 0) LOOP
        SELECT listed INTO stored FROM jsonb_array_elements(c.reading -> 'bins') listed
        WHERE binsim._fold(listed ->> 'field') = binsim._fold(array_to_string(parts[:split], '='));
        IF FOUND THEN
            bin := jsonb_populate_record(bin, stored);
            value := CASE WHEN split < cardinality(parts) THEN btrim(array_to_string(parts[split + 1:], '='), {{OUTER_SPACE}}) END;
            RETURN;
        END IF;
    END LOOP;
END $$;

-- The number that a value stands for, or NULL if it is missing. `key` is that of its object, if it has one.
CREATE OR REPLACE FUNCTION binsim._bin_number(bin binsim._bin, value text, key text DEFAULT NULL) RETURNS numeric
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    word text COLLATE "C" := coalesce(binsim._fold(value), '');
    numbers numeric[];
BEGIN
    IF bin.ranks IS NOT NULL THEN
        numbers := ARRAY(
            SELECT nth - 1 FROM unnest(bin.ranks) WITH ORDINALITY ranked (label, nth) WHERE binsim._fold(label) = word);
    ELSIF word ~ '^-?[0-9]{1,60}([.][0-9]{1,60})?$' THEN
        RETURN word::numeric;
    ELSE
        numbers := ARRAY(SELECT DISTINCT r.low FROM binsim._readings(word) r WHERE r.kind = 'number');
    END IF;
    IF cardinality(numbers) <> 1 AND word <> '' AND word <> ALL ({{MISSING_WORDS}}) THEN
        RAISE 'The % of % is %, which is %.', binsim._quoted(bin.field), coalesce(binsim._quoted(key), 'this object'),
            binsim._quoted(value),
            coalesce('none of its ranks: ' || array_to_string(bin.ranks, ', '), 'not a plain number such as 1200.5')
            USING ERRCODE = 'BS002';
    END IF;
    RETURN numbers[1];
END $$;

-- A field's value as text, in whichever letter case the metadata spells its name.
CREATE OR REPLACE FUNCTION binsim._field_text(metadata jsonb, field text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    IF metadata ? field OR jsonb_typeof(metadata) <> 'object' THEN
        RETURN metadata ->> field;
    END IF;
    RETURN (SELECT value FROM jsonb_each_text(metadata) WHERE binsim._fold(key) = binsim._fold(field) LIMIT 1);
END $$;

-- A list of terms in which "age=47" has become a state of each attribute of age. Without `with_states`, "age" names them.
CREATE OR REPLACE FUNCTION binsim._with_bins_spelt_out(c binsim._collection, terms text[], with_states boolean)
RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    term text;
    said record;
    number numeric;
    spelt text[] := '{}';
BEGIN
    FOREACH term IN ARRAY coalesce(terms, '{}') LOOP
        said := binsim._bin_of_term(c, term);
        IF (said.bin).field IS NULL OR with_states AND said.value IS NULL THEN
            spelt := array_append(spelt, term);
        ELSIF NOT with_states THEN
            spelt := spelt || (said.bin).attributes;
        ELSE
            number := binsim._bin_number(said.bin, said.value);
            spelt := spelt || ARRAY(
                SELECT attribute || '=' || CASE WHEN number >= cut THEN {{YES_LABEL}} ELSE {{NO_LABEL}} END
                FROM unnest((said.bin).attributes, (said.bin).cuts) each_cut (attribute, cut) WHERE number IS NOT NULL);
        END IF;
    END LOOP;
    RETURN spelt;
END $$;

-- Raises if a term is about a binned field. It is for the places where such a term would mean no single state.
CREATE OR REPLACE FUNCTION binsim._refuse_binned(c binsim._collection, term text) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    bin binsim._bin := (binsim._bin_of_term(c, term)).bin;
BEGIN
    IF bin.field IS NOT NULL THEN
        RAISE '% is no single attribute. Name one such as %, list % among what is present, or filter by a condition on %.',
            binsim._quoted(term), binsim._quoted(bin.attributes[1]), binsim._quoted(bin.field || '=VALUE'),
            binsim._quoted(bin.field) USING ERRCODE = 'BS002';
    END IF;
END $$;

-- The metadata to write with an object: a value among its present terms is kept, and one that it calls unknown is not.
-- With `reads_stored`, NULL stands for the stored object's metadata. Unless the terms overrule it, `metadata` must agree.
CREATE OR REPLACE FUNCTION binsim._metadata_with_numbers(
    c binsim._collection, key text, present text[], unknown text[], metadata jsonb, reads_stored boolean DEFAULT false,
    overrules boolean DEFAULT false
) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    given jsonb := metadata;
    said record;
    number numeric;
BEGIN
    FOR said IN
        SELECT t.bin, CASE WHEN is_present THEN t.value END AS value
        FROM (SELECT unnest(present), true UNION ALL SELECT unnest(unknown), false) listed (term, is_present),
            binsim._bin_of_term(c, term) t
        WHERE (t.bin).field IS NOT NULL
    LOOP
        IF metadata IS NULL AND reads_stored THEN
            SELECT o.metadata INTO metadata FROM binsim._object o
            WHERE o.collection_id = c.id AND o.key = _metadata_with_numbers.key COLLATE "C" FOR NO KEY UPDATE;
        END IF;
        metadata := coalesce(nullif(metadata, 'null'), '{}');
        EXIT WHEN jsonb_typeof(metadata) <> 'object';  -- It is refused when it is stored.
        number := binsim._bin_number(said.bin, said.value, key);
        IF NOT overrules
            AND binsim._bin_number(said.bin, binsim._field_text(given, (said.bin).field), key) <> coalesce(number, 'NaN') THEN
            RAISE 'The field % is given two different values.', binsim._quoted((said.bin).field) USING ERRCODE = 'BS002';
        END IF;
        metadata := metadata - ARRAY(
                SELECT field FROM jsonb_object_keys(metadata) field WHERE binsim._fold(field) = binsim._fold((said.bin).field))
            || jsonb_strip_nulls(jsonb_build_object(
                (said.bin).field, coalesce(to_jsonb((said.bin).ranks[number + 1]), to_jsonb(number))));
    END LOOP;
    RETURN metadata;
END $$;

-- An object with the attributes that its metadata calls for. Those of a field that it lacks stay as they are, unless
-- `earlier_metadata` had it: then they are unknown.
CREATE OR REPLACE FUNCTION binsim._binned(
    bins binsim._bin[], key text, metadata jsonb, earlier_metadata jsonb, INOUT possible varbit, INOUT unknown_bits varbit
) LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    bin binsim._bin;
    value text;
    number numeric;
BEGIN
    unknown_bits := coalesce(unknown_bits, binsim._zeros(length(possible)));
    FOREACH bin IN ARRAY bins LOOP
        value := binsim._field_text(metadata, bin.field);
        CONTINUE WHEN value IS NULL AND binsim._field_text(earlier_metadata, bin.field) IS NULL;
        number := binsim._bin_number(bin, value, key);
        FOR nth IN 1 .. cardinality(bin.cuts) LOOP
            possible := binsim._with_bit(possible, bin.positions[nth], coalesce(number >= bin.cuts[nth], true)::integer);
            unknown_bits := binsim._with_bit(unknown_bits, bin.positions[nth], (number IS NULL)::integer);
        END LOOP;
    END LOOP;
    unknown_bits := nullif(unknown_bits, binsim._zeros(length(unknown_bits)));
END $$;

-- An object that was put together from parts, with all that follows from its metadata and from what it has.
CREATE OR REPLACE FUNCTION binsim._settled(
    c binsim._collection, key text, metadata jsonb, earlier_metadata jsonb, parts binsim._parts
) RETURNS binsim._parts LANGUAGE plpgsql STABLE AS $$
DECLARE
    possible varbit := binsim._whole(parts.bits, parts.later_ones);
    unknown_bits varbit := binsim._fit(binsim._whole(parts.unknown, parts.later_unknown), length(possible));
BEGIN
    IF c.reading ? 'bins' THEN
        SELECT * INTO possible, unknown_bits
        FROM binsim._binned(binsim._bins(c), key, metadata, earlier_metadata, possible, unknown_bits);
    END IF;
    IF c.has_hierarchy THEN
        SELECT * INTO possible, unknown_bits FROM binsim._with_ancestors(c.id, possible, unknown_bits);
    END IF;
    RETURN binsim._packed(possible, unknown_bits, NULL, NULL);
END $$;
