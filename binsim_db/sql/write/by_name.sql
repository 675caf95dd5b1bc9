-- Looking after a collection by name: renaming, dropping an attribute, and deleting by condition.

CREATE OR REPLACE FUNCTION binsim.rename_collection(name text, new_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    c binsim._collection := binsim._find_to_change(name COLLATE "C");
BEGIN
    UPDATE binsim._collection renamed SET name = binsim._check_name('A collection name', new_name COLLATE "C", {{MAX_NAME_BYTES}})
    WHERE renamed.id = c.id;
EXCEPTION WHEN unique_violation THEN
    RAISE 'The collection % exists already.', binsim._quoted(new_name) USING ERRCODE = 'BS003';
END $$;
COMMENT ON FUNCTION binsim.rename_collection IS 'Gives a collection another name.';

CREATE OR REPLACE FUNCTION binsim.rename_attribute(collection text, attribute text, new_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    c binsim._collection := binsim._find_to_change(collection COLLATE "C");
    trimmed text COLLATE "C" := btrim(new_name, {{OUTER_SPACE}});
    old binsim._attribute;
BEGIN
    -- Writers go by the hierarchy and the bins as they were when they began.
    IF c.has_concepts OR c.reading ? 'bins' THEN
        PERFORM binsim._lock_whole(c.name);
    END IF;
    c := binsim._lock_for_writing(collection COLLATE "C");
    PERFORM binsim._share_attributes(c.id);
    old := binsim._attribute_meant(c, attribute COLLATE "C");
    UPDATE binsim._attribute a
    SET name = binsim._check_name('An attribute name', trimmed, {{MAX_NAME_BYTES}}), lookup = c.id || ':' || binsim._fold(trimmed)
    WHERE a.collection_id = c.id AND a.position = (SELECT binsim._require_attribute(c, attribute COLLATE "C"));
    PERFORM binsim._follow_name(c, old.name, trimmed);
EXCEPTION WHEN exclusion_violation THEN
    RAISE 'The collection % has an attribute % already.', binsim._quoted(c.name), binsim._quoted(trimmed)
        USING ERRCODE = 'BS003';
END $$;
COMMENT ON FUNCTION binsim.rename_attribute IS 'Gives an attribute another name. No object is rewritten.';

CREATE OR REPLACE FUNCTION binsim._without_bit(bits varbit, bit_index integer) RETURNS varbit
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN substring(bits FOR bit_index) || substring(bits FROM bit_index + 2);

CREATE OR REPLACE FUNCTION binsim._without_position(list integer[], dropped integer) RETURNS integer[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN (SELECT array_agg(kept - (kept > dropped)::integer ORDER BY kept) FROM unnest(list) kept WHERE kept <> dropped);

-- An object's parts once the attributes at some descending positions are gone. Its bits are then at least `shortest` long.
CREATE OR REPLACE FUNCTION binsim._without_attributes(o binsim._object, positions integer[], shortest integer)
RETURNS binsim._parts LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    dropped integer;
BEGIN
    FOREACH dropped IN ARRAY positions LOOP
        IF o.later_ones[1] = {{HEAD_BITS}} THEN  -- That one may step down into the head.
            o := binsim._joined(o);
        END IF;
        o.bits := binsim._without_bit(o.bits, dropped);
        o.unknown := binsim._without_bit(o.unknown, dropped);
        o.later_ones := binsim._without_position(o.later_ones, dropped);
        o.later_unknown := binsim._without_position(o.later_unknown, dropped);
    END LOOP;
    o.bits := binsim._fit(o.bits, greatest(length(o.bits), shortest));
    o.unknown := binsim._fit(o.unknown, length(o.bits));
    RETURN binsim._packed(o.bits, CASE WHEN bit_count(o.unknown) > 0 OR o.later_unknown IS NOT NULL THEN o.unknown END,
        o.later_ones, o.later_unknown);
END $$;

CREATE OR REPLACE FUNCTION binsim._narrow_objects(id integer, how binsim._reshaping, reindexes boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    descending integer[] := how.dropped;
    lowest integer := binsim._last(descending);
    shortest integer := how.shortest;
BEGIN
    UPDATE binsim._object o SET (ones, bits, unknown, later_ones, later_unknown) = (
        SELECT binsim._ones(parts), parts.* FROM binsim._without_attributes(o, descending, shortest) parts)
    WHERE o.collection_id = id AND (length(o.bits) NOT BETWEEN shortest AND lowest OR binsim._last(o.later_ones) >= lowest);
    PERFORM binsim._build_segment(s.first_bucket, s.buckets) FROM binsim._segment s
    WHERE s.first_bucket BETWEEN binsim._base(id) AND binsim._top(id) AND reindexes;
END $$;

-- Takes some attributes out, in one pass over the objects. The caller holds _lock_whole.
CREATE OR REPLACE FUNCTION binsim._drop_attributes(c binsim._collection, positions integer[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    id integer := c.id;
    width_after integer := binsim._width(id) - cardinality(positions);
    how binsim._reshaping;
    dropped integer;
    dropped_name text COLLATE "C";
BEGIN
    how.dropped := ARRAY(SELECT unnest(positions) ORDER BY 1 DESC);
    -- Stored bits are never empty, and in a closed collection of up to HEAD_BITS they never end early.
    how.shortest := CASE WHEN c.is_open OR width_after > {{HEAD_BITS}} THEN 1 ELSE greatest(width_after, 1) END;
    PERFORM binsim._narrow_objects(id, how, reindexes => c.weight_unit IS NULL), binsim._note_step(id, 'narrow', how);
    FOREACH dropped IN ARRAY how.dropped LOOP
        DELETE FROM binsim._attribute a WHERE a.collection_id = id AND a.position = dropped RETURNING a.name INTO dropped_name;
        -- The key is checked row by row, so the later attributes step down by way of negative positions.
        UPDATE binsim._attribute a SET position = CASE WHEN a.position > dropped THEN -a.position ELSE a.position END,
            dense_before = a.dense_before - (a.dense_before > dropped)::integer
        WHERE a.collection_id = id AND (a.position > dropped OR a.dense_before > dropped);
        UPDATE binsim._attribute a SET position = -a.position - 1 WHERE a.collection_id = id AND a.position < 0;
        UPDATE binsim._collection narrowed SET symmetric_mask = binsim._without_bit(symmetric_mask, dropped)
        WHERE narrowed.id = c.id RETURNING * INTO c;
        PERFORM binsim._follow_name(c, dropped_name, NULL);
    END LOOP;
    PERFORM binsim._share_out(id, always_reweighs => c.weight_unit IS NOT NULL);  -- That makes all the segments anew.
END $$;

CREATE OR REPLACE FUNCTION binsim.drop_attribute(collection text, attribute text) RETURNS void
LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    c binsim._collection;
    dropped integer;
BEGIN
    PERFORM binsim._lock_whole(collection COLLATE "C");
    c := binsim._lock_for_writing(collection COLLATE "C");  -- This refuses one that follows a table.
    dropped := binsim._require_attribute(c, attribute COLLATE "C");
    IF (c.reading -> 'positional')::boolean THEN
        RAISE 'The attributes of % are the bits of a hash or fingerprint, so none can be dropped.', binsim._quoted(c.name)
            USING ERRCODE = 'BS002';
    END IF;
    PERFORM binsim._drop_attributes(c, ARRAY[dropped]);
    PERFORM binsim._alter(c.name, NULL, NULL, NULL);  -- This checks that the measure still has something to count.
END $$;
COMMENT ON FUNCTION binsim.drop_attribute IS 'Takes an attribute out of a collection. It rewrites the objects and the index.';

CREATE OR REPLACE FUNCTION binsim.delete_where(
    collection text, filter jsonpath DEFAULT 'true', require text[] DEFAULT '{}', exclude text[] DEFAULT '{}',
    among text[] DEFAULT {{EVERY_KEY}}
) RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    c binsim._collection := binsim._lock_for_writing(collection COLLATE "C");
    narrowing binsim._narrowing := binsim._narrowing_of(c, filter, require COLLATE "C", exclude);
    keys text[] COLLATE "C" := binsim._keys_among(among COLLATE "C");
    deleted bigint;
BEGIN
    IF filter::text COLLATE "C" = 'true' AND cardinality(require) + cardinality(exclude) = 0 AND keys IS NULL THEN
        RAISE 'Give a filter, a condition or keys. To delete every object, drop the collection.' USING ERRCODE = 'BS002';
    END IF;
    -- A misspelt field under a negation would delete everything, so the fields are checked first.
    PERFORM binsim._check_fields(c, filter);
    IF c.is_spread THEN
        keys := ARRAY(SELECT o.key FROM binsim.objects_with(collection, require, exclude, filter, among) o);
        PERFORM binsim._claim_keys(c, keys);
    END IF;
    DELETE FROM binsim._object o WHERE o.collection_id = c.id AND NOT narrowing.passes_nothing AND (keys IS NULL OR o.key = ANY (keys))
        AND binsim._passes(o.key, o.bits, o.unknown, o.later_ones, o.later_unknown, o.metadata, narrowing);
    GET DIAGNOSTICS deleted = ROW_COUNT;
    RETURN deleted;
END $$;
COMMENT ON FUNCTION binsim.delete_where IS 'Deletes the objects that pass the filters of a search, and returns how many.';
