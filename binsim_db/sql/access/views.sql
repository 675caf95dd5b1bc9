-- The public views. security_invoker makes them respect the reader's own rights.

-- PostgreSQL would let a view of one table be written, behind our back. Joining the width prevents that.
CREATE OR REPLACE VIEW binsim.collections WITH (security_invoker) AS
SELECT c.name, binsim._default_measure(c.measure, c.symmetric_mask, width) AS measure,
    binsim._objects_between(binsim._base(c.id), binsim._top(c.id)) AS objects,
    (width - binsim._hole_count(c, width))::bigint AS attributes,
    (SELECT count(*) FROM binsim._object o WHERE o.bucket = ANY (binsim._pending_buckets(c.id))) AS unindexed,
    (SELECT count(*) FROM binsim._edit e WHERE e.bucket BETWEEN binsim._base(c.id) AND binsim._top(c.id)) AS edits,
    binsim._objects_between(binsim._tail(c.id), binsim._top(c.id)) AS ungrouped,
    (SELECT coalesce(sum(greatest(s.objects - binsim._objects_between(s.first_bucket, binsim._last_bucket(s)), 0)), 0)::bigint
        FROM binsim._segment s WHERE s.first_bucket BETWEEN binsim._base(c.id) AND binsim._top(c.id)) AS departed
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

-- `bits` is a real bit string, so that bit operators and our functions work on it. It cannot hold "?": unknowns
-- are named in `unknown`, and binsim.put takes text with "?".
CREATE OR REPLACE VIEW binsim.objects WITH (security_invoker) AS
SELECT c.name AS collection, o.key,
    binsim._present(c.id, c.symmetric_mask, o.bits, o.unknown, o.later_ones, o.later_unknown) AS present,
    CASE WHEN o.unknown IS NULL THEN '{}' ELSE binsim._names(c.id, o.unknown, o.later_unknown) END AS unknown,
    CASE WHEN o.later_ones IS NULL THEN binsim._known_bits(o.bits, o.unknown, binsim._width(c.id)) ELSE binsim._known_bits(
        binsim._whole(o.bits, o.later_ones), binsim._fit(binsim._whole(o.unknown, o.later_unknown), binsim._last(o.later_ones) + 1),
        binsim._width(c.id)) END AS bits,
    coalesce(o.metadata, '{}') AS metadata
FROM binsim._collection c JOIN binsim._object o ON o.collection_id = c.id;
COMMENT ON VIEW binsim.objects IS
    'Each object, by names and by bits (0 where unknown). Takes INSERT, COPY, UPDATE and DELETE.';

CREATE OR REPLACE VIEW binsim.pairs WITH (security_invoker) AS
SELECT c.name AS collection, a.key AS a, b.key AS b, n.q, n.r, n.s, n.t, n.unknown,
    n.similarity, n.distance, n.asymmetric_distance, n.symmetric_distance
FROM binsim._collection c
CROSS JOIN LATERAL binsim._width(c.id) width
CROSS JOIN LATERAL binsim._hole_count(c, width) holes
CROSS JOIN LATERAL (SELECT binsim._weighing_for_pairs(c, width) OFFSET 0) weights (w)
CROSS JOIN LATERAL binsim._parse_measure(binsim._default_measure(c.measure, c.symmetric_mask, width)) m
JOIN binsim._object a ON a.collection_id = c.id
JOIN binsim._object b ON b.collection_id = c.id AND b.key <> a.key
CROSS JOIN LATERAL binsim._score_pair(m.number, m.weight_a, m.weight_b, m.counts_all,
    binsim._fit(c.symmetric_mask, width), holes, weights.w,
    binsim._whole(a.bits, a.later_ones), binsim._whole(a.unknown, a.later_unknown),
    binsim._whole(b.bits, b.later_ones), binsim._whole(b.unknown, b.later_unknown)) n;
COMMENT ON VIEW binsim.pairs IS
    'Every ordered pair under the collection''s measure. Put a condition on a or b, or a LIMIT: it is quadratic.';

CREATE OR REPLACE VIEW binsim.neighbors WITH (security_invoker) AS
SELECT c.name AS collection, o.key, n.rank, n.key AS neighbor, n.similarity, n.distance, n.q, n.r, n.s, n.t, n.unknown
FROM binsim._collection c
JOIN binsim._object o ON o.collection_id = c.id
CROSS JOIN LATERAL binsim.nearest(c.name, o.key) n;
COMMENT ON VIEW binsim.neighbors IS
    'Each object''s ten nearest, at one search per object. In joins, use LATERAL binsim.nearest instead.';
