-- The filters of a search, and the one test of whether an object passes them. Whole-collection work uses it too.

CREATE OR REPLACE FUNCTION binsim.bind(filter jsonpath, variables jsonb) RETURNS jsonpath
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    token text[];  -- a piece of PostgreSQL's own spelling of the filter, and its name if it is a variable
    value jsonb;
    bound text := '';
BEGIN
    FOR token IN SELECT regexp_matches(filter::text, format('([$](%1$s)|%1$s|.)', {{JSON_STRING}}), 'g') LOOP
        value := variables -> (token[2]::jsonb #>> '{}');
        IF token[2] IS NULL THEN
            bound := bound || token[1];
        ELSIF value = 'null' THEN
            RETURN NULL;  -- A setting that is not set must not turn into a filter that some objects pass.
        ELSIF jsonb_typeof(value) IN ('string', 'number', 'boolean') THEN
            bound := bound || format(CASE jsonb_typeof(value) WHEN 'number' THEN '(%s)' ELSE '%s' END, value);
        ELSE
            RAISE 'The filter''s variable % needs a text, a number or a boolean.', token[2] USING ERRCODE = 'BS002';
        END IF;
    END LOOP;
    RETURN bound;
END $$;
COMMENT ON FUNCTION binsim.bind IS
    'A filter with each $name replaced by its value in variables. NULL, which nothing passes, if a value is null.';

-- The keys that a caller's `among` allows, or NULL for all.
CREATE OR REPLACE FUNCTION binsim._keys_among(among text[]) RETURNS text[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN among IS NULL THEN '{}' WHEN among COLLATE "C" <> {{EVERY_KEY}} THEN among END;

CREATE OR REPLACE FUNCTION binsim._check_predicate(filter jsonpath) RETURNS void
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    -- A predicate gives one truth value whatever it is asked of. A path finds nothing in an empty object.
    answers jsonb := jsonb_path_query_array('{}', filter, '{}', true);
BEGIN
    IF answers NOT IN ('[true]', '[false]', '[null]') THEN
        RAISE 'The filter % is a path, not a predicate. Compare it with something, as in $.age >= 40.', filter
            USING ERRCODE = 'BS002';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION binsim._fields(collection_id integer) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN ARRAY(SELECT DISTINCT f.name FROM binsim._field f WHERE f.collection_id = _fields.collection_id ORDER BY 1);

CREATE OR REPLACE FUNCTION binsim._no_field(c binsim._collection, field text) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    fields text[] := binsim._fields(c.id);
BEGIN
    RAISE 'No object of % has the metadata field %.%', binsim._quoted(c.name), binsim._quoted(field),
        coalesce(nullif(binsim._suggestion(field, fields), ''), nullif(binsim._suggestion(field, binsim._spellings(c.id, field)), ''),
            ' The fields are: ' || nullif(array_to_string(fields[:12], ', '), '') || '.', ' There is no metadata.')
        USING ERRCODE = 'BS001';
END $$;

-- Raises if a filter names a field that no object has.
CREATE OR REPLACE FUNCTION binsim._check_fields(c binsim._collection, filter jsonpath) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- The second alternative consumes string literals, so that their contents are not taken for paths.
    PERFORM binsim._no_field(c, field)
    FROM regexp_matches(filter::text, format('[$][.](%1$s)|%1$s', {{JSON_STRING}}), 'g') quoted,
        LATERAL (SELECT quoted[1]::jsonb #>> '{}') named (field)
    WHERE CASE WHEN field IS NOT NULL AND field <> ALL (binsim._fields(c.id)) THEN binsim._has_objects(c.id) END;
END $$;

-- The attribute and the state that a filter's term names. Both are NULL for an item that no object has.
-- `parts` are those of a condition, which here is on an attribute.
CREATE OR REPLACE FUNCTION binsim._state_to_filter_by(
    c binsim._collection, term text, parts text[], OUT attribute_at integer, OUT state integer
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    a binsim._attribute;
    near text;
BEGIN
    IF parts IS NOT NULL THEN
        -- A one-hot category or an item may have the whole of "colour=red" as its name.
        attribute_at := (binsim._lookup(c.id, parts[1] || '=' || parts[3])).position;
        state := 1;
        IF attribute_at IS NULL THEN
            a := binsim._attribute_meant(c, parts[1]);
            attribute_at := a.position;
        END IF;
        IF attribute_at IS NULL OR parts[2] NOT IN ('=', '!=') THEN
            PERFORM binsim._no_field(c, parts[1]);
        ELSIF a.position IS NOT NULL THEN
            state := (binsim._read_label(a, binsim._is_symmetric(c.symmetric_mask, a.position), parts[3])).state;
        END IF;
        RETURN;
    END IF;
    SELECT t.attribute_at, t.state INTO attribute_at, state FROM binsim._read_term(c, term) t;
    -- Taken as an item that no object has, a condition would exclude nothing.
    parts := CASE WHEN attribute_at IS NULL THEN regexp_match(term, '^(.+?)([<>!=]=?)(.*)$') END;
    IF binsim._fold(parts[1]) IN (SELECT binsim._fold(unnest(binsim._fields(c.id)))) THEN
        RAISE '% is no item, but % is a metadata field. Filter by a condition on it: in SQL, binsim.condition(field, operator, value).',
            binsim._quoted(term), binsim._quoted(btrim(parts[1])) USING ERRCODE = 'BS002';
    ELSIF attribute_at IS NULL AND (binsim._concept_named(c.id, binsim._main_name(c.id, term))).name IS NULL THEN
        -- A misspelt allergen would exclude nothing, so a name that is close to a real one is refused.
        near := coalesce(nullif(binsim._suggestion(term, binsim._spellings(c.id, term), {{TYPO_LIKENESS}}), ''),
            binsim._suggestion(split_part(term, '=', 1), binsim._spellings(c.id, split_part(term, '=', 1)), {{TYPO_LIKENESS}}));
        IF near <> '' THEN
            RAISE 'No object of % has the item %.%', binsim._quoted(c.name), binsim._quoted(term), near
                USING ERRCODE = 'BS001';
        END IF;
    END IF;
END $$;

-- The filters of a search, checked and ready for _passes. `require` and `exclude` hold terms and conditions.
CREATE OR REPLACE FUNCTION binsim._narrowing_of(c binsim._collection, filter jsonpath, require text[], exclude text[])
RETURNS binsim._narrowing LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    narrowing binsim._narrowing;
    given record;
    parts text[];
    fields text[];
    named record;
    is_banned boolean;
BEGIN
    narrowing.passes_nothing := filter IS NULL;
    IF filter::text <> 'true' THEN
        PERFORM binsim._check_predicate(filter);
        narrowing.filter := filter;
    END IF;
    FOR given IN
        SELECT unnest(coalesce(require, '{NULL}')) AS term, 'require' AS list
        UNION ALL SELECT unnest(coalesce(exclude, '{NULL}')), 'exclude'
    LOOP
        IF coalesce(binsim._fold(given.term), '') = '' THEN
            RAISE '% was given NULL or a blank name, which would filter nothing. An empty list means no filter.', given.list
                USING ERRCODE = 'BS002', COLUMN = given.list;
        END IF;
        parts := binsim._parts_of_condition(given.term);
        fields := CASE WHEN parts IS NOT NULL THEN ARRAY(
            SELECT field FROM unnest(binsim._fields(c.id)) field WHERE binsim._fold(field) = binsim._fold(parts[1])) END;
        IF cardinality(fields) > 0 THEN
            narrowing.conditions := narrowing.conditions
                || binsim._condition_on(fields, parts[2], parts[3], given.list = 'exclude');
            CONTINUE;
        END IF;
        named := binsim._state_to_filter_by(c, given.term, parts);
        is_banned := (given.list = 'exclude') <> coalesce(parts[2] = '!=', false);
        CASE
        WHEN named.attribute_at IS NULL THEN
            narrowing.passes_nothing := narrowing.passes_nothing OR NOT is_banned;
        WHEN is_banned AND named.state = 1 THEN
            narrowing.banned_ones := binsim._with_bit(coalesce(narrowing.banned_ones, B''), named.attribute_at, 1);
        WHEN is_banned THEN
            narrowing.banned_zeros := binsim._with_bit(coalesce(narrowing.banned_zeros, B''), named.attribute_at, 1);
        WHEN named.state = 1 THEN
            narrowing.required_ones := binsim._with_bit(coalesce(narrowing.required_ones, B''), named.attribute_at, 1);
        ELSE
            narrowing.required_zeros := binsim._with_bit(coalesce(narrowing.required_zeros, B''), named.attribute_at, 1);
        END CASE;
    END LOOP;
    narrowing.tests_states := num_nonnulls(
        narrowing.required_ones, narrowing.required_zeros, narrowing.banned_ones, narrowing.banned_zeros) > 0;
    IF narrowing.conditions IS NOT NULL THEN
        narrowing.may_meet := binsim._quick_test(narrowing.conditions, false);
        narrowing.surely_meets := binsim._quick_test(narrowing.conditions, true);
    END IF;
    RETURN narrowing;
END $$;

CREATE OR REPLACE FUNCTION binsim._has_wanted_states(
    bits varbit, unknown_bits varbit, later_ones integer[], later_unknown integer[], narrowing binsim._narrowing
) RETURNS boolean LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 10 AS $$
BEGIN
    -- `bits` has a 1 for an unknown too, so its zeros are known ones. A NULL mask asks for nothing.
    RETURN (binsim._overlap(bits, later_ones, narrowing.required_ones) < bit_count(narrowing.required_ones)
        OR binsim._overlap(unknown_bits, later_unknown, narrowing.required_ones) > 0
        OR binsim._overlap(bits, later_ones, narrowing.required_zeros) > 0
        OR binsim._overlap(bits, later_ones, narrowing.banned_ones)
            > coalesce(binsim._overlap(unknown_bits, later_unknown, narrowing.banned_ones), 0)
        OR binsim._overlap(bits, later_ones, narrowing.banned_zeros) < bit_count(narrowing.banned_zeros)) IS NOT TRUE;
END $$;

-- Conditions come last, so that an object which fails another filter raises no doubt about its values.
CREATE OR REPLACE FUNCTION binsim._passes(
    key text, bits varbit, unknown_bits varbit, later_ones integer[], later_unknown integer[], metadata jsonb,
    narrowing binsim._narrowing
) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN narrowing.filter IS NOT NULL AND (coalesce(metadata, '{}') @@ narrowing.filter) IS NOT TRUE THEN false
    WHEN NOT coalesce(metadata, '{}') @@ narrowing.may_meet THEN false
    WHEN narrowing.tests_states
        AND NOT binsim._has_wanted_states(bits, unknown_bits, later_ones, later_unknown, narrowing) THEN false
    WHEN narrowing.may_meet IS NULL OR coalesce(metadata, '{}') @@ narrowing.surely_meets THEN true
    ELSE binsim._meets_all(key, metadata, narrowing.conditions) END;
