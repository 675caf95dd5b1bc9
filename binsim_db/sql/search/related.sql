-- The transposed table: how often attributes occur, alone and together.

-- The column sums of the objects in a range of buckets: of their bits, or else of their unknowns. With
-- `attribute_at`, it sums those objects of the collection that have that attribute in `state`, where NULL is unknown.
CREATE OR REPLACE FUNCTION binsim._column_sums(
    first_bucket bigint, last_bucket bigint, width integer, of_bits boolean, attribute_at integer, state integer,
    OUT objects bigint, OUT sums bigint[]
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    strings refcursor;
    total record;
    one bigint;
    buckets bigint[] := CASE WHEN attribute_at IS NOT NULL AND state IS DISTINCT FROM 0
        THEN binsim._buckets_with((first_bucket / {{BUCKETS_PER_COLLECTION}})::integer, ARRAY[attribute_at]) END;
BEGIN
    OPEN strings NO SCROLL FOR
        SELECT binsim._fit(CASE WHEN of_bits THEN o.bits ELSE o.unknown END, width) FROM (
            SELECT * FROM binsim._object WHERE bucket = ANY (buckets)
            UNION ALL
            SELECT * FROM binsim._object WHERE buckets IS NULL AND bucket BETWEEN first_bucket AND last_bucket) o
        WHERE (of_bits OR o.unknown IS NOT NULL)
            AND (attribute_at IS NULL OR binsim._state(o.bits, o.unknown, attribute_at) IS NOT DISTINCT FROM state);
    total := binsim._add_up(strings, NULL);
    objects := total.added;
    sums := array_fill(0, ARRAY[width]);
    FOR plane IN 1 .. cardinality(total.planes) LOOP
        FOREACH one IN ARRAY binsim._indexes_of_ones(total.planes[plane], 1) LOOP
            sums[one] := sums[one] + (1::bigint << (plane - 1));
        END LOOP;
    END LOOP;
END $$;

-- For each attribute, how many objects have it and how many do not know. An object that enters a segment is pending. So
-- one with nothing pending, and as many objects as it was built with, still has the sums that were stored then.
CREATE OR REPLACE FUNCTION binsim._frequencies(
    collection_id integer, OUT objects bigint, OUT possible bigint[], OUT unknown bigint[]
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    width integer := binsim._width(collection_id);
    pending bigint[] := binsim._pending_buckets(collection_id);
    part record;
    counted record;
BEGIN
    objects := 0;
    possible := array_fill(0, ARRAY[width]);
    unknown := possible;
    FOR part IN
        SELECT s.first_bucket, binsim._last_bucket(s) AS last_bucket, s.objects,
            CASE WHEN NOT has_pending THEN s.frequencies::bigint[] END AS sums, s.has_unknown OR has_pending AS has_unknown
        FROM binsim._segment s, LATERAL (
            SELECT width_bucket(binsim._last_bucket(s), pending) > width_bucket(s.first_bucket - 1, pending)) entered (has_pending)
        WHERE s.first_bucket BETWEEN binsim._base(collection_id) AND binsim._top(collection_id)
        UNION ALL
        SELECT block, block + {{BLOCK_BUCKETS}} - 1, 0, NULL, true FROM (
            SELECT DISTINCT bucket - (bucket - binsim._tail(collection_id)) % {{BLOCK_BUCKETS}} FROM unnest(pending) bucket
        ) blocks (block) WHERE binsim._segment_of(block) IS NULL
        UNION ALL
        SELECT binsim._base(c.id), binsim._top(c.id), 0, NULL, true FROM binsim._collection c
        -- Then the role sees no segment and nothing pending.
        WHERE c.id = collection_id AND binsim._is_partly_hidden(c)
    LOOP
        SELECT part.objects::bigint, part.sums[:width] AS sums INTO counted;
        IF part.sums IS NULL OR part.objects <> binsim._objects_between(part.first_bucket, part.last_bucket) THEN
            counted := binsim._column_sums(part.first_bucket, part.last_bucket, width, true, NULL, NULL);
        END IF;
        CONTINUE WHEN counted.objects = 0;
        objects := objects + counted.objects;
        possible := binsim._add_arrays(possible, counted.sums);
        IF part.has_unknown THEN
            counted := binsim._column_sums(part.first_bucket, part.last_bucket, width, false, NULL, NULL);
            unknown := binsim._add_arrays(unknown, counted.sums);
        END IF;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION binsim._add_arrays(a bigint[], b bigint[]) RETURNS bigint[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(SELECT x + coalesce(y, 0) FROM (SELECT unnest(a), unnest(b)) pairs (x, y));

CREATE OR REPLACE FUNCTION binsim.related(
    collection text, attribute text, k bigint DEFAULT 10, measure text DEFAULT 'coherence'
) RETURNS SETOF binsim.relation LANGUAGE plpgsql STABLE ROWS 10 COST 100000
SET search_path = pg_catalog, pg_temp SET jit = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    c binsim._collection := binsim._find(collection COLLATE "C");
    width integer := binsim._width(c.id);
    holes varbit := binsim._holes(c, width);
    base bigint := binsim._base(c.id);
    top bigint := binsim._top(c.id);
    m binsim._chosen_measure := binsim._parse_measure(coalesce(measure COLLATE "C", 'coherence'));
    term record := binsim._read_term(c, attribute COLLATE "C");
    own_position integer := coalesce(term.attribute_at, binsim._no_attribute(c, attribute COLLATE "C"));
    own_symmetric boolean := binsim._is_symmetric(c.symmetric_mask, own_position);
    -- Column sums over all objects, over those that have the attribute, and over those that do not know it.
    everyone record;
    with_it record;
    unsure record;
    unknown_with_it bigint[];
    unknown_unsure bigint[];
BEGIN
    PERFORM binsim._check_bounds(m.number, k, NULL, NULL, NULL);
    everyone := binsim._frequencies(c.id);
    with_it := binsim._column_sums(base, top, width, true, own_position, term.state);
    SELECT 0::bigint AS objects, NULL::bigint[] AS sums INTO unsure;
    IF 0 < ANY (everyone.unknown) THEN
        unsure := binsim._column_sums(base, top, width, true, own_position, NULL);
        unknown_with_it := (binsim._column_sums(base, top, width, false, own_position, term.state)).sums;
        unknown_unsure := (binsim._column_sums(base, top, width, false, own_position, NULL)).sums;
    END IF;

    -- Each state of a symmetric attribute stands for itself, so that no score depends on which was coded 1.
    RETURN QUERY
    WITH sums AS (
        SELECT (u.attribute_at - 1)::integer AS attribute_at, u.shared, coalesce(u.shared_unknown, 0) AS shared_unknown,
            u.possible - u.shared - coalesce(u.unsure, 0) AS apart,
            u.all_unknown - coalesce(u.shared_unknown, 0) - coalesce(u.unsure_unknown, 0) AS apart_unknown
        FROM unnest(everyone.possible, everyone.unknown, with_it.sums, unknown_with_it, unsure.sums, unknown_unsure)
            WITH ORDINALITY u (possible, all_unknown, shared, shared_unknown, unsure, unsure_unknown, attribute_at)
    ), counts AS (
        SELECT sums.attribute_at, binsim._is_symmetric(c.symmetric_mask, sums.attribute_at) AS is_symmetric,
            sums.shared - sums.shared_unknown AS q, with_it.objects - sums.shared AS r,
            sums.apart - sums.apart_unknown AS s,
            everyone.objects - with_it.objects - unsure.objects - sums.apart AS t
        FROM sums WHERE sums.attribute_at <> own_position AND coalesce(get_bit(holes, sums.attribute_at), 0) = 0
    ), states AS (
        SELECT n.attribute_at, n.is_symmetric, 1 AS state, n.q, n.r, n.s, n.t FROM counts n
        WHERE NOT n.is_symmetric OR own_symmetric OR m.counts_all
        UNION ALL
        SELECT n.attribute_at, true, 0, n.r, n.q, n.t, n.s FROM counts n
        WHERE n.is_symmetric AND (own_symmetric OR m.counts_all)
    ), closest AS (
        SELECT n.*, (n.is_symmetric AND own_symmetric)::integer * n.t AS t_symmetric,
            round({{TIE_SCALE}} * binsim._distance(m.number, m.weight_a, m.weight_b, n.q, n.r, n.s, n.t,
                (n.is_symmetric AND own_symmetric)::integer * n.t)) AS closeness,
            everyone.objects - n.q - n.r - n.s - n.t AS unknown
        FROM states n WHERE n.q + n.r + n.s + n.t > 0
        ORDER BY closeness, unknown FETCH FIRST (coalesce(k, 10)) ROWS WITH TIES
    ), named AS MATERIALIZED (
        SELECT n.*, (
            SELECT CASE WHEN n.is_symmetric THEN binsim._term(a, n.state) ELSE a.name END
            FROM binsim._attribute a WHERE a.collection_id = c.id AND a.position = n.attribute_at) AS name
        FROM closest n
    )
    SELECT row_number() OVER (ORDER BY n.closeness, n.unknown, n.name COLLATE "C"), n.name,
        binsim._similarity(m.number, m.weight_a, m.weight_b, n.q, n.r, n.s, n.t, n.t_symmetric),
        binsim._distance(m.number, m.weight_a, m.weight_b, n.q, n.r, n.s, n.t, n.t_symmetric),
        n.q, n.r, n.s, n.t, n.unknown
    FROM named n ORDER BY 1 LIMIT coalesce(k, 10);
END $$;
COMMENT ON FUNCTION binsim.related IS
    'The k attributes that most occur with this one: a measure on the transposed table, unknowns dropped pairwise.';
