-- The transposed table: how often attributes occur, alone and together.
--
-- Column sums are rows: an attribute, how many objects have it or do not know it, and how many do not know it. An
-- attribute that none of them has may have no row. The row of the attribute -1 counts the objects themselves.

-- The column sums of some strings of at most `width` bits, as parts that are still to be added up for each attribute.
CREATE OR REPLACE FUNCTION binsim._sum_strings(strings varbit[], width integer) RETURNS TABLE (attribute integer, part bigint)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    fitted refcursor;
    planes varbit[];
BEGIN
    OPEN fitted NO SCROLL FOR SELECT binsim._fit(unnest(strings), width);
    planes := (binsim._add_up(fitted, NULL)).planes;
    RETURN QUERY
    SELECT unnest(binsim._indexes_of_ones(plane))::integer, 1::bigint << (nth::integer - 1)
    FROM unnest(planes) WITH ORDINALITY each_plane (plane, nth);
END $$;

-- The column sums of the objects in a range of buckets, or with `only_unknown` just those of their unknowns. With
-- `attribute_at`, it sums those objects of the collection that have that attribute in `state`, where NULL is unknown.
-- With `keys`, it sums only those objects.
CREATE OR REPLACE FUNCTION binsim._column_sums(
    first_bucket bigint, last_bucket bigint, only_unknown boolean DEFAULT false,
    attribute_at integer DEFAULT NULL, state integer DEFAULT NULL, keys text[] DEFAULT NULL
) RETURNS TABLE (attribute integer, possible bigint, unknown bigint) LANGUAGE plpgsql STABLE SET work_mem = '64MB' AS $$
DECLARE
    bits_at_once CONSTANT bigint := 1 << 28;
    id integer := first_bucket / {{BUCKETS_PER_COLLECTION}};
    buckets bigint[] := CASE WHEN keys IS NOT NULL THEN binsim._buckets_of(id, keys)
        WHEN attribute_at IS NOT NULL AND state IS DISTINCT FROM 0 THEN binsim._buckets_with(id, ARRAY[attribute_at]) END;
BEGIN
    RETURN QUERY
    WITH chosen AS MATERIALIZED (
        SELECT o.bits, o.unknown, o.later_ones, o.later_unknown FROM binsim._objects_in(buckets, first_bucket, last_bucket) o
        WHERE (NOT only_unknown OR o.unknown IS NOT NULL) AND (attribute_at IS NULL
            OR binsim._state_in_parts(o.bits, o.unknown, o.later_ones, o.later_unknown, attribute_at) IS NOT DISTINCT FROM state)
            AND (keys IS NULL OR o.key IN (SELECT unnest(keys) COLLATE "C"))
    ), marks (are_unknown, bits, later) AS NOT MATERIALIZED (
        SELECT false, o.bits, o.later_ones FROM chosen o WHERE NOT only_unknown
        UNION ALL SELECT true, o.unknown, o.later_unknown FROM chosen o WHERE o.unknown IS NOT NULL
    ), bundles AS (
        -- Only strings of like length are added together, so that a long one does not make all the others long.
        SELECT are_unknown, array_agg(bits) AS strings, max(length(bits)) AS width FROM (
            SELECT are_unknown, bits, row_number() OVER () AS nth,
                1 << (ln(greatest(length(bits), {{HEAD_BITS}})::float8) / ln(2::float8))::integer AS size
            FROM marks) sized
        GROUP BY are_unknown, size, nth * size / bits_at_once
    ), parts (are_unknown, position, part) AS (
        SELECT false, -1, count(*) FROM chosen WHERE NOT only_unknown
        UNION ALL SELECT are_unknown, summed.* FROM bundles, binsim._sum_strings(strings, width) summed
        UNION ALL SELECT are_unknown, unnest(later), 1 FROM marks
    )
    SELECT p.position, sum(CASE WHEN p.are_unknown THEN 0 ELSE p.part::integer END),
        sum(CASE WHEN p.are_unknown THEN p.part::integer ELSE 0 END)
    FROM parts p GROUP BY p.position;
END $$;

-- The column sums of those objects of a collection that have an attribute in a state, wherever they are.
CREATE OR REPLACE FUNCTION binsim._sums_in_state(c binsim._collection, attribute_at integer, state integer)
RETURNS TABLE (attribute integer, possible bigint, unknown bigint) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM binsim._column_sums(binsim._base(c.id), binsim._top(c.id), false, attribute_at, state) WHERE NOT c.is_spread
    UNION ALL
    SELECT attribute, sum(possible)::bigint, sum(unknown)::bigint FROM (
        SELECT * FROM binsim._column_sums(binsim._base(c.id), binsim._top(c.id), false, attribute_at, state)
        UNION ALL SELECT * FROM binsim._sums_on_shards(c.id, NULL, attribute_at, state)) parts
    WHERE c.is_spread GROUP BY attribute;
END;

-- The frequencies that a segment stores: all of them, or those of the `wanted` attributes.
CREATE OR REPLACE FUNCTION binsim._stored_frequencies(segment bigint, wanted integer[])
RETURNS TABLE (attribute integer, possible integer) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT coalesce(tallied[nth], nth - 1), frequencies[nth] FROM (
        -- Slicing unpacks each array once, and not for every subscript.
        SELECT s.tallied_attributes[:], s.frequencies[:] FROM binsim._segment s WHERE s.first_bucket = segment OFFSET 0
    ) stored (tallied, frequencies), unnest(CASE WHEN wanted IS NULL THEN ARRAY(SELECT generate_series(1, cardinality(frequencies)))
        ELSE ARRAY(SELECT coalesce(width_bucket(sought, tallied), sought + 1) FROM unnest(wanted) sought
            WHERE tallied IS NULL OR tallied[width_bucket(sought, tallied)] = sought) END) nth
    WHERE frequencies[nth] > 0;
END;

-- The column sums of a whole collection, for all its attributes or for the `wanted` ones, which are distinct. An object
-- that enters a segment is pending. So one with nothing pending, and as many objects as it was built with, still has
-- the sums that were stored then.
CREATE OR REPLACE FUNCTION binsim._frequencies(collection_id integer, wanted integer[] DEFAULT NULL)
RETURNS TABLE (attribute integer, possible bigint, unknown bigint)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off SET work_mem = '64MB' AS $$
DECLARE
    pending bigint[] := binsim._pending_buckets(collection_id);
BEGIN
    RETURN QUERY
    WITH stretches (first, last, objects, has_sums, has_unknown) AS MATERIALIZED (
        SELECT s.first_bucket, last, s.objects, CASE
            WHEN s.frequencies IS NULL OR width_bucket(last, pending) > width_bucket(s.first_bucket - 1, pending) THEN false
            ELSE s.objects = binsim._objects_between(s.first_bucket, last) END, s.has_unknown
        FROM binsim._segment s, LATERAL (SELECT s.first_bucket + s.buckets - 1) ending (last)
        WHERE s.first_bucket BETWEEN binsim._base(collection_id) AND binsim._top(collection_id)
        UNION ALL
        SELECT block, block + {{BLOCK_BUCKETS}} - 1, 0, false, true FROM (
            SELECT DISTINCT bucket - (bucket - binsim._tail(collection_id)) % {{BLOCK_BUCKETS}} FROM unnest(pending) bucket
        ) blocks (block) WHERE binsim._segment_of(block) IS NULL
        UNION ALL
        SELECT binsim._base(c.id), binsim._top(c.id), 0, false, true FROM binsim._collection c
        -- A role that sees only part of the collection sees no segment and nothing pending.
        WHERE c.id = collection_id AND binsim._is_partly_hidden(c)
    ), parts (position, ones, unknowns) AS (
        SELECT -1, coalesce(sum(objects), 0), 0 FROM stretches WHERE has_sums
        UNION ALL
        SELECT stored.*, 0 FROM stretches, binsim._stored_frequencies(first, wanted) stored WHERE has_sums
        UNION ALL
        SELECT counted.* FROM stretches, binsim._column_sums(first, last, only_unknown => has_sums) counted
        WHERE (has_unknown OR NOT has_sums)
            AND (wanted IS NULL OR counted.attribute = -1 OR counted.attribute IN (SELECT unnest(wanted)))
        UNION ALL
        SELECT * FROM binsim._sums_on_shards(collection_id, wanted, NULL, NULL)
    )
    SELECT p.position, sum(p.ones::integer), sum(p.unknowns::integer) FROM parts p GROUP BY p.position;
END $$;

-- The same with a row for each attribute, and the number of objects in each row.
CREATE OR REPLACE FUNCTION binsim._attribute_counts(id integer)
RETURNS TABLE (attribute integer, objects bigint, possible bigint, unknown bigint) LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH counted AS MATERIALIZED (SELECT * FROM binsim._frequencies(id))
    SELECT attribute, (SELECT possible FROM counted WHERE attribute = -1), max(possible), max(unknown)
    FROM (TABLE counted UNION ALL SELECT a.position, 0, 0 FROM binsim._attribute a WHERE a.collection_id = id) padded
    WHERE attribute >= 0 GROUP BY attribute;
END;

-- Whether, under a measure, one object in common is enough to beat every attribute that has none.
CREATE OR REPLACE FUNCTION binsim._needs_overlap(m binsim._chosen_measure, objects bigint) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN binsim._distance(m.number, m.weight_a, m.weight_b, 1, objects - 1, {{NO_LIMIT}}, 0, 0) + 2 / {{TIE_SCALE}}
    < binsim._distance(m.number, m.weight_a, m.weight_b, 0, objects, 0, {{NO_LIMIT}}, 0);

CREATE OR REPLACE FUNCTION binsim.related(
    collection text, attribute text, k bigint DEFAULT 10, measure text DEFAULT 'coherence'
) RETURNS SETOF binsim.relation LANGUAGE plpgsql STABLE ROWS 10 COST 100000
SET search_path = pg_catalog, pg_temp SET jit = off SET plan_cache_mode = force_custom_plan SET work_mem = '64MB' AS $$
DECLARE
    c binsim._collection := binsim._find(collection COLLATE "C");
    base bigint := binsim._base(c.id);
    top bigint := binsim._top(c.id);
    m binsim._chosen_measure := binsim._parse_measure(coalesce(measure COLLATE "C", 'coherence'));
    term record := binsim._read_term(c, attribute COLLATE "C");
    own_position integer := coalesce(term.attribute_at, binsim._no_attribute(c, attribute COLLATE "C"));
    own_symmetric boolean := binsim._is_symmetric(c.symmetric_mask, own_position);
    -- Only the objects in the attribute's rarer state are added up. The others are what remains of the whole.
    summed_state integer := CASE WHEN c.is_spread THEN (
        SELECT (2 * coalesce(max(f.possible) FILTER (WHERE f.attribute >= 0), 0) <= max(f.possible))::integer
        FROM binsim._frequencies(c.id, ARRAY[own_position]) f) ELSE (
        SELECT (2 * coalesce(sum((SELECT f.possible FROM binsim._stored_frequencies(s.first_bucket, ARRAY[own_position]) f)), 0)
            <= coalesce(sum(s.objects), 0))::integer
        FROM binsim._segment s WHERE s.first_bucket BETWEEN base AND top) END;
    sums_own_state boolean := summed_state = term.state;
BEGIN
    PERFORM binsim._check_bounds(m.number, k, NULL, NULL, NULL);
    RETURN QUERY
    WITH summed AS MATERIALIZED (
        SELECT * FROM binsim._sums_in_state(c, own_position, summed_state)
    ), shortlist AS MATERIALIZED (
        -- Most of a long tail never occurs with the attribute, and need not be looked at if k others surely beat it.
        SELECT CASE WHEN sums_own_state AND binsim._needs_overlap(m, max(w.possible)) AND coalesce(k, 10) <= count(*) FILTER (
            WHERE w.attribute NOT IN (-1, own_position) AND w.possible > w.unknown
                AND NOT binsim._is_symmetric(c.symmetric_mask, greatest(w.attribute, 0))
        ) THEN ARRAY(
            SELECT shared.attribute FROM summed shared WHERE shared.attribute >= 0
            UNION SELECT unnest(binsim._indexes_of_ones(c.symmetric_mask)::integer[] || own_position)) END AS positions
        FROM summed w
    ), everyone AS MATERIALIZED (
        SELECT * FROM binsim._frequencies(c.id, (SELECT positions FROM shortlist))
    ), unsure AS MATERIALIZED (
        SELECT * FROM binsim._sums_in_state(c, own_position, NULL)
        WHERE EXISTS (SELECT FROM everyone e WHERE e.attribute = own_position AND e.unknown > 0)
    ), sums AS MATERIALIZED (
        -- `shared` is among the objects in the summed state, and `apart` among those in the other.
        SELECT p.position AS attribute_at, sum(p.shared::integer) AS shared, sum(p.shared_unknown::integer) AS shared_unknown,
            sum(p.apart::integer) AS apart, sum(p.apart_unknown::integer) AS apart_unknown
        FROM (
            SELECT w.attribute, w.possible, w.unknown, -w.possible, -w.unknown, false FROM summed w
            UNION ALL SELECT u.attribute, 0, 0, -u.possible, -u.unknown, false FROM unsure u
            UNION ALL SELECT e.attribute, 0, 0, e.possible, e.unknown, true FROM everyone e
            UNION ALL SELECT unnest(positions), 0, 0, 0, 0, true FROM shortlist
            UNION ALL SELECT a.position, 0, 0, 0, 0, true FROM binsim._attribute a
                WHERE a.collection_id = c.id AND (SELECT positions IS NULL FROM shortlist)
        ) p (position, shared, shared_unknown, apart, apart_unknown, is_candidate)
        GROUP BY p.position HAVING bool_or(p.is_candidate)
    ), cells AS (
        SELECT sums.attribute_at, binsim._is_symmetric(c.symmetric_mask, sums.attribute_at) AS is_symmetric,
            sums.shared - sums.shared_unknown AS q, (SELECT shared FROM sums WHERE attribute_at = -1) - sums.shared AS r,
            sums.apart - sums.apart_unknown AS s, (SELECT apart FROM sums WHERE attribute_at = -1) - sums.apart AS t
        FROM sums WHERE sums.attribute_at NOT IN (-1, own_position) OFFSET 0
    ), counts AS (
        SELECT n.* FROM cells n WHERE sums_own_state
        UNION ALL SELECT n.attribute_at, n.is_symmetric, n.s, n.t, n.q, n.r FROM cells n WHERE NOT sums_own_state
    ), states AS (
        -- Each state of a symmetric attribute stands for itself, so that no score depends on which was coded 1.
        SELECT n.attribute_at, n.is_symmetric, 1 AS state, n.q, n.r, n.s, n.t FROM counts n
        WHERE NOT n.is_symmetric OR own_symmetric OR m.counts_all
        UNION ALL
        SELECT n.attribute_at, true, 0, n.r, n.q, n.t, n.s FROM counts n
        WHERE n.is_symmetric AND (own_symmetric OR m.counts_all)
    ), closest AS (
        SELECT n.*, (n.is_symmetric AND own_symmetric)::integer * n.t AS t_symmetric,
            binsim._rounded(binsim._distance(m.number, m.weight_a, m.weight_b, n.q, n.r, n.s, n.t,
                (n.is_symmetric AND own_symmetric)::integer * n.t)) AS closeness,
            (SELECT e.possible FROM everyone e WHERE e.attribute = -1) - n.q - n.r - n.s - n.t AS unknown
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
