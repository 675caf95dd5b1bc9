-- Tables that find near-duplicate hashes without counting any slice. docs/search-index.md explains the method.

-- The nth 64 bits of a hash, from 0.
CREATE OR REPLACE FUNCTION binsim._word_of(bits varbit, nth integer) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN substring(bits FROM 64 * nth + 1 FOR 64)::bit(64)::bigint;

-- The key of the row that lists a word under one of its four parts of 16 bits.
CREATE OR REPLACE FUNCTION binsim._part_key(nth integer, word bigint, part integer) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ((4 * nth + part) << 16) + (word >> 16 * part & 65535)::integer;

-- Whether the objects of some segments seldom agree in a part. Only then do the tables rule much out.
CREATE OR REPLACE FUNCTION binsim._are_hashes(firsts bigint[], words integer) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    sampled_buckets CONSTANT integer := 2000;
    least_distinct_share CONSTANT float8 := 0.8;
BEGIN
    RETURN (
        SELECT count(DISTINCT binsim._part_key(nth, binsim._word_of(o.bits, nth), part)) > least_distinct_share * count(*)
        FROM binsim._segment s, generate_series(0, s.buckets - 1, 1 + s.buckets * cardinality(firsts) / sampled_buckets) slot,
            LATERAL (SELECT bits FROM binsim._object WHERE bucket = s.first_bucket + slot LIMIT 1) o,
            generate_series(0, words - 1) nth, generate_series(0, 3) part
        WHERE s.first_bucket = ANY (firsts));
END $$;

-- Drops the tables that no segment uses any more, and makes one for the segments from `first` on that have none, if they
-- hold many hashes. The caller holds the index's lock.
CREATE OR REPLACE FUNCTION binsim._index_hashes(id integer, first bigint DEFAULT 0) RETURNS void
LANGUAGE plpgsql {{PINNED}} SET work_mem = '256MB' SET enable_sort = off AS $$
DECLARE
    words integer := (SELECT binsim._width(c.id) / 64 FROM binsim._collection c WHERE c.id = _index_hashes.id AND NOT c.is_open);
    number integer := 0;
    firsts bigint[];
    objects bigint;
BEGIN
    LOOP
        SELECT min(h.hash_table) INTO number FROM binsim._hash_part h WHERE h.collection_id = id AND h.hash_table > number;
        EXIT WHEN number IS NULL;
        DELETE FROM binsim._hash_part h WHERE h.collection_id = id AND h.hash_table = number AND NOT EXISTS (
            SELECT FROM binsim._segment s WHERE s.first_bucket BETWEEN binsim._base(id) AND binsim._top(id) AND s.hash_table = number);
    END LOOP;
    WHILE words BETWEEN 1 AND {{MOST_HASH_WORDS}} LOOP
        SELECT array_agg(first_bucket), sum(lacking.objects) INTO firsts, objects FROM (
            SELECT s.first_bucket, s.objects, sum(s.objects) OVER (ORDER BY s.first_bucket) - s.objects AS before
            FROM binsim._segment s
            WHERE s.first_bucket BETWEEN greatest(first, binsim._base(id)) AND binsim._top(id)
                AND s.hash_table IS NULL AND NOT s.has_unknown
        ) lacking WHERE before < {{CHUNK_ROWS}};
        EXIT WHEN coalesce(objects, 0) < {{FEWEST_GROUPED}};
        EXIT WHEN NOT binsim._are_hashes(firsts, words);
        SELECT coalesce(max(h.hash_table), 0) + 1 INTO number FROM binsim._hash_part h WHERE h.collection_id = id;
        FOR nth IN 0 .. words - 1 LOOP
            WITH stored AS MATERIALIZED (
                SELECT binsim._word_of(o.bits, nth) AS word, o.bucket FROM binsim._segment s, binsim._object o
                WHERE s.first_bucket = ANY (firsts) AND o.bucket BETWEEN s.first_bucket AND binsim._last_bucket(s))
            INSERT INTO binsim._hash_part
            SELECT id, number, listed.* FROM generate_series(0, 3) part, LATERAL (
                SELECT binsim._part_key(nth, word, part), array_agg(word), array_agg((bucket - binsim._tail(id))::integer)
                FROM stored GROUP BY 1 ORDER BY 1) listed;
        END LOOP;
        UPDATE binsim._segment s SET hash_table = number, hash_words = words WHERE s.first_bucket = ANY (firsts);
    END LOOP;
END $$;
