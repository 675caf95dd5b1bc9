-- Choosing where a field is cut, and what each of a column's attributes weighs.

-- Cuts that part some numbers into so many groups of like size, or fewer where many are equal. Each has as
-- few decimals as will part the same numbers. `quantile_cuts` in core/bins.py does the same.
CREATE OR REPLACE FUNCTION binsim._quantile_cuts(numbers numeric[], groups integer) RETURNS numeric[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(
    WITH steps AS (
        SELECT number, lag(number) OVER (ORDER BY number) AS below, (sum(equal) OVER (ORDER BY number) - equal)::bigint AS fewer,
            equal, row_number() OVER (ORDER BY number) AS nth
        FROM (SELECT number, count(*) AS equal FROM unnest(numbers) number GROUP BY number) tally)
    SELECT (
        SELECT trim_scale(shortened) FROM generate_series(0, scale(number)) decimals,
            LATERAL (SELECT floor(number * ('1e' || decimals)::numeric) * ('1e-' || decimals)::numeric) rounded (shortened)
        WHERE shortened > below ORDER BY decimals LIMIT 1)
    FROM steps
    -- Quantile i is the number with i * n / groups before it, and `part` is the first that does not fall on a lower
    -- number. One that falls on the lowest would part nothing, so it moves to the next.
    CROSS JOIN LATERAL (
        SELECT CASE WHEN nth <= 2 THEN 1 ELSE (fewer * groups - 1) / cardinality(numbers) + 1 END) first_quantile (part)
    WHERE nth > 1 AND part < groups AND part * cardinality(numbers) / groups < fewer + equal
    ORDER BY number);

CREATE OR REPLACE FUNCTION binsim._cuts_for(field text, numbers numeric[], groups integer) RETURNS numeric[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    cuts numeric[] := binsim._quantile_cuts(numbers, groups);
BEGIN
    IF cuts = '{}' THEN
        RAISE '% has no two different numbers, so it has no quantiles. Give its cuts.', binsim._quoted(field) USING ERRCODE = 'BS002';
    END IF;
    RETURN cuts;
END $$;

-- The values of a field, in the objects that have one.
CREATE OR REPLACE FUNCTION binsim._numbers_in(id integer, field text) RETURNS numeric[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    bin binsim._bin;
BEGIN
    bin.field := field;
    RETURN array_remove(ARRAY(
        SELECT binsim._bin_number(bin, binsim._field_text(o.metadata, field), o.key) FROM binsim._objects_of(id, NULL) o), NULL);
END $$;

-- The bin that a caller asks for: by a number of groups, a list of cuts, a list of ranks, or null for the usual groups.
CREATE OR REPLACE FUNCTION binsim._new_bin(c binsim._collection, field text, wanted jsonb) RETURNS binsim._bin
LANGUAGE plpgsql STABLE AS $$
DECLARE
    bin binsim._bin;
    labels text[];
BEGIN
    bin.field := coalesce(
        (SELECT min(f) FROM unnest(binsim._fields(c.id)) f WHERE binsim._fold(f) = binsim._fold(field)),
        binsim._check_name('A metadata field''s name', btrim(field, {{OUTER_SPACE}}), {{MAX_NAME_BYTES}}));
    IF bin.field <> ALL (binsim._fields(c.id)) AND binsim._has_objects(c.id) THEN
        PERFORM binsim._no_field(c, field);
    ELSIF (binsim._lookup(c.id, field)).position IS NOT NULL THEN
        RAISE '% is an attribute, so it cannot be cut into bins too.', binsim._quoted(field) USING ERRCODE = 'BS003';
    END IF;
    wanted := coalesce(nullif(wanted, 'null'), '{{USUAL_BINS}}');
    IF wanted @@ 'strict $.type() == "number" && $ >= 2 && $ <= {{MAX_BINS}} && $ == $.floor()' THEN
        bin.cuts := binsim._cuts_for(bin.field, binsim._numbers_in(c.id, bin.field), wanted::integer);
    ELSIF wanted @@ 'strict $.size() >= 1 && $.size() < {{MAX_BINS}} && !exists($[*] ? (@.type() != "number"))' THEN
        bin.cuts := ARRAY(SELECT DISTINCT trim_scale(cut::numeric) FROM jsonb_array_elements(wanted) cut ORDER BY 1);
    ELSIF wanted @@ 'strict $.size() >= 2 && $.size() <= {{MAX_BINS}} && !exists($[*] ? (@.type() != "string"))' THEN
        bin.ranks := ARRAY(SELECT binsim._check_name('A rank', btrim(label, {{OUTER_SPACE}}), {{MAX_NAME_BYTES}})
            FROM jsonb_array_elements_text(wanted) label);
        bin.cuts := ARRAY(SELECT generate_series(1, count(DISTINCT binsim._fold(label)) - 1) FROM unnest(bin.ranks) label);
        labels := bin.ranks[2:];
    END IF;
    IF bin.cuts IS NULL OR cardinality(bin.cuts) < cardinality(labels) THEN
        RAISE 'For %, give a number of bins from 2 to {{MAX_BINS}}, a list of cuts, or a list of distinct ranks.',
            binsim._quoted(field) USING ERRCODE = 'BS002';
    END IF;
    bin.attributes := ARRAY(SELECT bin.field || '>=' || label FROM unnest(coalesce(labels, bin.cuts::text[])) label);
    RETURN bin;
END $$;

-- Stores the bins. Cuts are kept as text, so that a client reads every digit of them.
CREATE OR REPLACE FUNCTION binsim._store_bins(collection_id integer, bins binsim._bin[]) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE binsim._collection c SET reading = c.reading - 'bins' || jsonb_strip_nulls(jsonb_build_object('bins', (
        SELECT jsonb_agg(jsonb_build_object('field', field, 'ranks', ranks, 'cuts', cuts::text[], 'attributes', attributes))
        FROM unnest(bins) WHERE cardinality(cuts) > 0)))
    WHERE c.id = collection_id;
END;

-- The attributes of a one-hot column, such as "colour=red".
CREATE OR REPLACE FUNCTION binsim._is_value_of(a binsim._attribute, column_name text) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN starts_with(a.lookup, binsim._lookup_of(a.collection_id, column_name) || '=');

-- Gives each attribute of a binned field an equal part of 1. Objects that differ in a one-hot column differ in two of
-- its attributes, so each of those gets a half if the column is to count once. The caller holds the index's lock.
CREATE OR REPLACE FUNCTION binsim._share_out(id integer, always_reweighs boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    c binsim._collection := stored FROM binsim._collection stored WHERE stored.id = _share_out.id;
BEGIN
    UPDATE binsim._attribute a SET share = due.share FROM (
        SELECT unnest(b.positions), 1::float8 / cardinality(b.positions) FROM unnest(binsim._bins(c)) b
        UNION
        SELECT own.position, 0.5 FROM jsonb_array_elements_text(c.reading -> 'counted_once') column_name, binsim._attribute own
        WHERE own.collection_id = id AND binsim._is_value_of(own, column_name)) due (attribute_at, share)
    WHERE a.collection_id = id AND a.position = due.attribute_at AND a.share IS DISTINCT FROM due.share;
    IF FOUND OR always_reweighs THEN
        PERFORM binsim._reweigh(id);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION binsim.count_once(collection text, columns text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    c binsim._collection := binsim._lock_whole(collection COLLATE "C");
    column_name text;
BEGIN
    FOREACH column_name IN ARRAY coalesce(columns, '{NULL}') LOOP
        IF NOT EXISTS (SELECT FROM binsim._attribute a WHERE a.collection_id = c.id AND binsim._is_value_of(a, column_name)) THEN
            RAISE 'The collection % has no one-hot column %.%', binsim._quoted(c.name), coalesce(binsim._quoted(column_name), 'NULL'),
                binsim._suggestion(column_name, ARRAY(SELECT jsonb_array_elements_text(c.reading -> 'one_hot')))
                USING ERRCODE = 'BS001';
        END IF;
    END LOOP;
    UPDATE binsim._attribute a SET share = NULL WHERE a.collection_id = c.id AND a.share IS NOT NULL;
    UPDATE binsim._collection counted
    SET reading = reading - 'counted_once' || jsonb_strip_nulls(jsonb_build_object('counted_once', nullif(columns, '{}')))
    WHERE counted.id = c.id;
    PERFORM binsim._share_out(c.id, always_reweighs => true);
END $$;
COMMENT ON FUNCTION binsim.count_once IS
    'Makes a difference in each of these one-hot columns, and in no other, count as one attribute and not as two.';

CREATE OR REPLACE FUNCTION binsim.set_bins(collection text, bins jsonb) RETURNS void
LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    given jsonb := binsim._object_or_none(bins, 'bins', '{"age": [40, 60], "bili": 8}');
    c binsim._collection := binsim._lock_whole(collection COLLATE "C");
    new_bins binsim._bin[] := ARRAY(
        SELECT binsim._new_bin(c, key, value) FROM jsonb_each(given) WHERE value <> '"none"' ORDER BY key COLLATE "C");
    names text[] := ARRAY(SELECT unnest(b.attributes) FROM unnest(new_bins) b);
    outdated integer[] := ARRAY(
        SELECT unnest(b.positions) FROM unnest(binsim._bins(c)) b
        WHERE bins = '"none"' OR binsim._fold(b.field) IN (SELECT binsim._fold(jsonb_object_keys(given))));
BEGIN
    IF c.follows ? 'kind' OR (c.reading -> 'positional')::boolean THEN
        RAISE 'The attributes of % are those of %, so no bins can be added.', binsim._quoted(c.name),
            CASE WHEN c.follows ? 'kind' THEN 'the table that it follows' ELSE 'a hash or fingerprint' END USING ERRCODE = 'BS002';
    END IF;
    PERFORM binsim._refuse_unbinned(c, key) FROM jsonb_each(given) WHERE value = '"none"';
    -- The measure may have nothing to count for a moment, so it is set again, and checked, at the end.
    UPDATE binsim._collection SET measure = NULL WHERE id = c.id;
    PERFORM binsim._drop_attributes(c, outdated) WHERE cardinality(outdated) > 0;
    IF cardinality(names) > 0 THEN
        PERFORM binsim._widen(c.id, names, are_unknown => true);
        PERFORM binsim._store_bins(c.id, binsim._bins(binsim._find(c.name)) || new_bins);
        PERFORM binsim._alter(c.name, names, NULL, NULL);
        PERFORM binsim._rewrite_objects(binsim._find(c.name));
        PERFORM binsim._share_out(c.id);
    END IF;
    -- The usual measure would leave the new attributes out.
    PERFORM binsim._alter(c.name, NULL, NULL, coalesce(c.measure, CASE WHEN cardinality(names) > 0 THEN 'mixed' END));
END $$;
COMMENT ON FUNCTION binsim.set_bins IS
    'Cuts metadata fields into symmetric attributes such as "age>=40". Each field takes a number of bins, a list of cuts, '
    'a list of ranks, null for the usual bins, or "none".';

CREATE OR REPLACE FUNCTION binsim._refuse_unbinned(c binsim._collection, field text) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF ((binsim._bin_of_term(c, field)).bin).field IS NULL THEN
        RAISE 'The collection % has no bins of %.', binsim._quoted(c.name), binsim._quoted(field) USING ERRCODE = 'BS001';
    END IF;
END $$;

-- Carries an attribute's new name over to the collection's concepts and bins. With NULL, it has been dropped.
CREATE OR REPLACE FUNCTION binsim._follow_name(c binsim._collection, old_name text, new_name text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF c.has_concepts AND new_name IS NULL THEN
        PERFORM binsim._drop_concept(c.id, old_name);
    ELSIF c.has_concepts THEN
        PERFORM binsim._rename_concept(c.id, old_name, new_name);
    END IF;
    IF c.reading ? 'bins' THEN
        PERFORM binsim._store_bins(c.id, ARRAY(
            SELECT (b.field, b.ranks, kept.cuts, kept.names, NULL)::binsim._bin FROM unnest(binsim._bins(c)) b, LATERAL (
                SELECT array_agg(cut) AS cuts, array_agg(name) AS names
                FROM unnest(b.cuts, array_replace(b.attributes, old_name, new_name)) each_cut (cut, name) WHERE name IS NOT NULL) kept));
    END IF;
END $$;
