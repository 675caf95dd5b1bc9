-- The public views. security_invoker makes them respect the reader's own rights.

-- PostgreSQL would let a view of one table be written, behind our back. Joining the width prevents that.
CREATE OR REPLACE VIEW binsim.collections WITH (security_invoker) AS
SELECT c.name, binsim._default_measure(c.measure, c.symmetric_mask, width) AS measure,
    binsim._total(c.id, c.is_spread, 'objects') AS objects, (width - binsim._hole_count(c, width))::bigint AS attributes,
    binsim._total(c.id, c.is_spread, 'unindexed') AS unindexed, binsim._total(c.id, c.is_spread, 'edits') AS edits,
    binsim._total(c.id, c.is_spread, 'ungrouped') AS ungrouped, binsim._total(c.id, c.is_spread, 'departed') AS departed
FROM binsim._collection c, binsim._width(c.id) width;
COMMENT ON VIEW binsim.collections IS
    'Each collection with its default measure, its sizes, and how far its index is behind.';

CREATE OR REPLACE VIEW binsim.attributes WITH (security_invoker) AS
SELECT c.name AS collection, a.position, a.name,
    CASE WHEN binsim._is_symmetric(c.symmetric_mask, a.position) THEN 'symmetric' ELSE 'asymmetric' END AS kind,
    a.present_label, a.absent_label, CASE WHEN c.has_concepts THEN (binsim._concept_named(c.id, a.name)).title END AS title,
    binsim._weight(c, a) AS weight
FROM binsim._collection c JOIN binsim._attribute a ON a.collection_id = c.id;
COMMENT ON VIEW binsim.attributes IS
    'Each attribute: its position in the bits (from 0), its kind, the labels that are coded 1 and 0, its title and its weight.';

CREATE OR REPLACE FUNCTION binsim._unknown_names(id integer, unknown varbit, later_unknown integer[]) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN unknown IS NULL THEN '{}' ELSE binsim._names(id, unknown, later_unknown) END;

CREATE OR REPLACE FUNCTION binsim._shown_bits(id integer, bits varbit, unknown varbit, later_ones integer[], later_unknown integer[])
RETURNS varbit LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN later_ones IS NULL THEN binsim._known_bits(bits, unknown, binsim._width(id)) ELSE binsim._known_bits(
    binsim._whole(bits, later_ones), binsim._fit(binsim._whole(unknown, later_unknown), binsim._last(later_ones) + 1),
    binsim._width(id)) END;

-- `bits` is a real bit string, so that bit operators and our functions work on it. It cannot hold "?": unknowns
-- are named in `unknown`, and binsim.put takes text with "?".
CREATE OR REPLACE VIEW binsim.objects WITH (security_invoker) AS
SELECT c.name AS collection, o.key,
    binsim._present(c.id, c.symmetric_mask, o.bits, o.unknown, o.later_ones, o.later_unknown) AS present,
    binsim._unknown_names(c.id, o.unknown, o.later_unknown) AS unknown,
    binsim._shown_bits(c.id, o.bits, o.unknown, o.later_ones, o.later_unknown) AS bits, coalesce(o.metadata, '{}') AS metadata
FROM binsim._collection c, binsim._objects_of(c.id, NULL) o;
COMMENT ON VIEW binsim.objects IS
    'Each object, by names and by bits (0 where unknown). Takes INSERT, COPY, UPDATE and DELETE.';

CREATE OR REPLACE FUNCTION binsim.get(collection text, keys text[]) RETURNS SETOF binsim.objects
LANGUAGE plpgsql STABLE ROWS 10 {{PINNED}} AS $$
DECLARE
    c binsim._collection := binsim._find(collection COLLATE "C");
    wanted text[] COLLATE "C" := coalesce(keys, '{}');
BEGIN
    RETURN QUERY
    SELECT c.name, o.key, binsim._present(c.id, c.symmetric_mask, o.bits, o.unknown, o.later_ones, o.later_unknown),
        binsim._unknown_names(c.id, o.unknown, o.later_unknown),
        binsim._shown_bits(c.id, o.bits, o.unknown, o.later_ones, o.later_unknown), coalesce(o.metadata, '{}')
    FROM binsim._objects_of(c.id, binsim._keyed(wanted)) o WHERE o.key = ANY (wanted) ORDER BY o.key;
END $$;
COMMENT ON FUNCTION binsim.get IS 'The rows of binsim.objects for those of these keys that the collection has, in the order of the keys'' bytes.';

CREATE OR REPLACE VIEW binsim.pairs WITH (security_invoker) AS
SELECT c.name AS collection, a.key AS a, b.key AS b, n.q, n.r, n.s, n.t, n.unknown,
    n.similarity, n.distance, n.asymmetric_distance, n.symmetric_distance
FROM binsim._collection c
CROSS JOIN LATERAL binsim._width(c.id) width
CROSS JOIN LATERAL binsim._hole_count(c, width) holes
CROSS JOIN LATERAL (SELECT binsim._weighing_for_pairs(c, width) OFFSET 0) weights (w)
CROSS JOIN LATERAL binsim._parse_measure(binsim._default_measure(c.measure, c.symmetric_mask, width)) m
CROSS JOIN LATERAL binsim._objects_of(c.id, NULL) a
JOIN LATERAL binsim._objects_of(c.id, NULL) b ON b.key <> a.key
CROSS JOIN LATERAL binsim._score_pair(m.number, m.weight_a, m.weight_b, m.counts_all,
    binsim._fit(c.symmetric_mask, width), holes, weights.w,
    binsim._whole(a.bits, a.later_ones), binsim._whole(a.unknown, a.later_unknown),
    binsim._whole(b.bits, b.later_ones), binsim._whole(b.unknown, b.later_unknown)) n;
COMMENT ON VIEW binsim.pairs IS
    'Every ordered pair under the collection''s measure. Put a condition on a or b, or a LIMIT: it is quadratic.';

CREATE OR REPLACE VIEW binsim.neighbors WITH (security_invoker) AS
SELECT c.name AS collection, o.key, n.rank, n.key AS neighbor, n.similarity, n.distance, n.q, n.r, n.s, n.t, n.unknown
FROM binsim._collection c
CROSS JOIN LATERAL binsim._objects_of(c.id, NULL) o
CROSS JOIN LATERAL binsim.nearest(c.name, o.key) n;
COMMENT ON VIEW binsim.neighbors IS
    'Each object''s ten nearest, at one search per object. In joins, use LATERAL binsim.nearest instead.';
