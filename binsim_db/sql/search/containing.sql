-- The objects that have certain attributes, found through the slices as a GIN index would find them.

-- Buckets that hold every object which has, or does not know, each of some attributes. It is NULL if a scan is quicker,
-- or if the role cannot see the index.
CREATE OR REPLACE FUNCTION binsim._buckets_with(id integer, attributes bigint[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE {{BY_INDEX}} AS $$
DECLARE
    largest_share_fetched CONSTANT float8 := 0.25;
    firsts bigint[];
    masks varbit[];
    share float8;
BEGIN
    IF attributes IS NULL OR (SELECT binsim._is_partly_hidden(c) FROM binsim._collection c WHERE c.id = _buckets_with.id) THEN
        RETURN NULL;
    END IF;
    SELECT array_agg(s.first_bucket), array_agg(mask), sum(bit_count(mask)) / sum(s.buckets) INTO firsts, masks, share
    FROM binsim._segment s, binsim._slice_of_all(s.first_bucket, attributes) mask
    WHERE s.first_bucket BETWEEN binsim._base(id) AND binsim._top(id);
    IF share > largest_share_fetched THEN
        RETURN NULL;
    END IF;
    RETURN binsim._pending_buckets(id) || ARRAY(
        SELECT unnest(binsim._indexes_of_ones(mask, first)) FROM unnest(firsts, masks) each_segment (first, mask));
END $$;

CREATE OR REPLACE FUNCTION binsim._buckets_of(id integer, keys text[]) RETURNS bigint[] LANGUAGE plpgsql STABLE {{BY_INDEX}} AS $$
BEGIN
    RETURN ARRAY(SELECT o.bucket FROM binsim._object o WHERE o.collection_id = id AND o.key = ANY (keys COLLATE "C"));
END $$;

-- The objects in this database that pass some filters, and are among some keys unless those are NULL.
CREATE OR REPLACE FUNCTION binsim._objects_passing(id integer, narrowing binsim._narrowing, keys text[])
RETURNS TABLE (key text, metadata jsonb) LANGUAGE plpgsql STABLE AS $$
DECLARE
    required bigint[] := binsim._indexes_of_ones(narrowing.required_ones);
    last_required integer := required[cardinality(required)];
    first_required integer := required[1];
    buckets bigint[] := CASE WHEN keys IS NULL THEN binsim._buckets_with(id, required) ELSE binsim._buckets_of(id, keys) END;
BEGIN
    RETURN QUERY
    SELECT o.key COLLATE "default", coalesce(o.metadata, '{}') FROM binsim._objects_in(buckets, binsim._base(id), binsim._top(id)) o
    -- The first test is a quick one that most of a bucket's other members fail.
    WHERE NOT narrowing.passes_nothing AND CASE
        WHEN (required IS NULL OR binsim._has_one(o.bits, o.later_ones, last_required)
            AND binsim._has_one(o.bits, o.later_ones, first_required)) AND (keys IS NULL OR o.key IN (SELECT unnest(keys) COLLATE "C"))
        THEN binsim._passes(o.key, o.bits, o.unknown, o.later_ones, o.later_unknown, o.metadata, narrowing) END;
END $$;

CREATE OR REPLACE FUNCTION binsim.objects_with(
    collection text, require text[] DEFAULT '{}', exclude text[] DEFAULT '{}', filter jsonpath DEFAULT 'true',
    among text[] DEFAULT {{EVERY_KEY}}
) RETURNS TABLE (key text, metadata jsonb) LANGUAGE plpgsql STABLE ROWS 100 COST 10000 {{PINNED}} AS $$
DECLARE
    c binsim._collection := binsim._find(collection COLLATE "C");
    narrowing binsim._narrowing := binsim._narrowing_of(c, filter, require COLLATE "C", exclude);
    keys text[] COLLATE "C" := binsim._keys_among(among COLLATE "C");
BEGIN
    IF narrowing.passes_nothing THEN
        RETURN;
    END IF;
    RETURN QUERY SELECT * FROM binsim._objects_passing(c.id, narrowing, keys)
        UNION ALL SELECT * FROM binsim._labels_on_shards(c, 'pass', narrowing::text, keys);
    IF NOT FOUND AND narrowing.filter IS NOT NULL THEN
        PERFORM binsim._check_fields(c, filter);
    END IF;
END $$;
COMMENT ON FUNCTION binsim.objects_with IS
    'The objects that pass the filters of a search, in no order. Required attributes are found through the index.';
