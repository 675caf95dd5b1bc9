-- A shard's answers to the questions of reading.sql.

CREATE OR REPLACE FUNCTION binsim._search_share(
    c binsim._collection, question binsim._question, narrowing binsim._narrowing, cap float8, k bigint, among text[],
    masks binsim._parts[], width integer
) RETURNS binsim._hit[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    whole varbit[];
    weighing binsim._weighing := question.weighing;
BEGIN
    -- The caller has shown its right to this collection, and may have made up the rest.
    question.collection_id := c.id;
    weighing.collection_id := c.id;
    IF masks IS NOT NULL THEN
        whole := ARRAY(SELECT binsim._fit(binsim._whole(m.bits, m.later_ones), width) FROM unnest(masks) m);
        question.ones_mask := whole[1];
        question.probe := whole[2];
        question.planes := CASE WHEN weighing.unit IS NOT NULL THEN whole[3:] END;
    END IF;
    question.probe := coalesce(question.probe, question.ones_mask);
    -- These two describe an index, and each shard has its own.
    question.ignore_t := binsim._must_ignore_t(c.id, question.measure);
    IF weighing.unit IS NOT NULL THEN
        weighing.step := c.weight_step;
        question.weighing := weighing;
    END IF;
    RETURN binsim._search(question, narrowing, among, cap, k);
END $$;

-- The next wanted objects by key. A first parcel has the key at which the page ended, or NULL if it is the last.
CREATE OR REPLACE FUNCTION binsim._page(id integer, wanted binsim._selection, after text) RETURNS binsim._parcel[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    most_looked_at CONSTANT integer := 50000;
    most_bytes CONSTANT integer := 8000000;
    narrowing binsim._narrowing := wanted.narrowing;
    start text COLLATE "C" := coalesce(after, wanted.after, '');
    o binsim._object;
    looked_at integer := 0;
    bytes bigint := 0;
    parcels binsim._parcel[] := ARRAY[binsim._label(NULL, NULL)];
BEGIN
    FOR o IN
        SELECT * FROM binsim._object s WHERE s.collection_id = id AND s.key > start AND s.key >= coalesce(wanted.prefix, '') ORDER BY s.key
    LOOP
        EXIT WHEN NOT starts_with(o.key, wanted.prefix) OR narrowing.passes_nothing;
        looked_at := looked_at + 1;
        IF (CASE WHEN strpos(binsim._fold(o.key), binsim._fold(wanted.containing)) = 0 THEN false
            ELSE binsim._passes(o.key, o.bits, o.unknown, o.later_ones, o.later_unknown, o.metadata, narrowing) END) THEN
            parcels := array_append(parcels, binsim._parcel_of(o));
            bytes := bytes + pg_column_size(parcels[cardinality(parcels)]);
        END IF;
        IF looked_at = most_looked_at OR bytes > most_bytes OR cardinality(parcels) > wanted.most THEN
            parcels[1] := binsim._label(o.key, NULL);
            EXIT;
        END IF;
    END LOOP;
    RETURN parcels;
END $$;

-- Three lists: attributes, and how many objects may have each and do not know it. The `claimed` objects do not count.
CREATE OR REPLACE FUNCTION binsim._sum_share(id integer, wanted integer[], attribute_at integer, state integer, claimed text[])
RETURNS text[] LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan SET enable_seqscan = on SET enable_bitmapscan = on AS $$
BEGIN
    RETURN (
        SELECT ARRAY[array_agg(attribute)::text, array_agg(possible)::text, array_agg(unknown)::text] FROM (
            SELECT * FROM binsim._frequencies(id, wanted) WHERE attribute_at IS NULL
            UNION ALL
            SELECT * FROM binsim._column_sums(binsim._base(id), binsim._top(id), false, attribute_at, state) WHERE attribute_at IS NOT NULL
            UNION ALL
            SELECT attribute, -possible, -unknown
            FROM binsim._column_sums(binsim._base(id), binsim._top(id), false, attribute_at, state, claimed)
            WHERE claimed <> '{}' AND (wanted IS NULL OR attribute = -1 OR attribute IN (SELECT unnest(wanted)))) parts);
END $$;

-- It is STABLE, so the answer comes from the very snapshot whose edition it has checked.
CREATE OR REPLACE FUNCTION binsim._answer_coordinator(
    shard integer, expected binsim._expectation, verb text, arguments text[], items text[]
) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    id integer := expected.collection_id;
    c binsim._collection := stored FROM binsim._collection stored WHERE stored.id = expected.collection_id;
    keys text[] COLLATE "C" := items;
BEGIN
    PERFORM binsim._check_share(shard, expected);
    CASE verb
    WHEN 'search' THEN
        RETURN CASE WHEN c.id IS NULL THEN '{}' ELSE binsim._search_share(c, arguments[1]::binsim._question,
            arguments[2]::binsim._narrowing, arguments[3]::float8, arguments[4]::bigint,
            CASE WHEN NOT arguments[5]::boolean THEN keys END, arguments[6]::binsim._parts[], arguments[7]::integer) END::text;
    WHEN 'fetch' THEN
        RETURN ARRAY(SELECT binsim._parcel_of(o) FROM binsim._object o WHERE o.collection_id = id AND o.key = ANY (keys))::text;
    WHEN 'page' THEN
        RETURN binsim._page(id, arguments[1]::binsim._selection, items[1])::text;
    WHEN 'pass' THEN
        RETURN ARRAY(
            SELECT binsim._label(o.key, o.metadata)
            FROM binsim._objects_passing(id, arguments[1]::binsim._narrowing, CASE WHEN NOT arguments[2]::boolean THEN keys END) o)::text;
    WHEN 'spell' THEN
        RETURN ARRAY(SELECT binsim._label(unnest(binsim._keys_near(id, arguments[1])), NULL))::text;
    WHEN 'sum' THEN
        RETURN binsim._sum_share(id, arguments[1]::integer[], arguments[2]::integer, arguments[3]::integer, keys)::text;
    WHEN 'tally' THEN
        RETURN (binsim._tally(id, arguments[1])
            - (SELECT count(*) FROM binsim._object o WHERE o.collection_id = id AND o.key = ANY (keys)))::text;
    WHEN 'rewrite' THEN
        RETURN '0';  -- Its answer comes from the rehearsal.
    END CASE;
END $$;
