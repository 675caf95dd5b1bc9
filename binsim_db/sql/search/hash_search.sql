-- The search for near-duplicates in the tables of index/hash_tables.sql.

-- If a distance is shared out among some pieces, at least one of them is within this much. It may be -1.
CREATE OR REPLACE FUNCTION binsim._radius_of_piece(radius integer, pieces integer, nth integer) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (radius + pieces - nth) / pieces - 1;

-- Buckets that hold each of a table's hashes that differs from `bits` in at most `radius` of them.
CREATE OR REPLACE FUNCTION binsim._buckets_near(id integer, number integer, word_count integer, bits varbit, radius integer)
RETURNS bigint[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    flips CONSTANT integer[] := {{PART_FLIPS}};
    flips_within CONSTANT integer[] := '[-1:2]={0,1,17,137}';  -- how many of those change up to so many bits
    tail bigint := binsim._tail(id);
    word bigint;
    word_radius integer;
    part_keys integer[];
    own_key integer;
    near bigint[] := '{}';
BEGIN
    FOR nth IN 0 .. word_count - 1 LOOP
        word := binsim._word_of(bits, nth);
        word_radius := binsim._radius_of_piece(radius, word_count, nth);
        part_keys := '{}';
        FOR part IN 0 .. 3 LOOP
            own_key := binsim._part_key(nth, word, part);
            FOR flip IN 1 .. flips_within[binsim._radius_of_piece(word_radius, 4, part)] LOOP
                part_keys := array_append(part_keys, own_key # flips[flip]);
            END LOOP;
        END LOOP;
        near := near || ARRAY(
            SELECT tail + listed.bucket FROM (
                SELECT unnest(h.hashed_words), unnest(h.hashed_buckets) FROM binsim._hash_part h
                WHERE h.collection_id = id AND h.hash_table = number AND h.part_key = ANY (part_keys)) listed (other, bucket)
            WHERE bit_count(int8send(listed.other # word)) <= word_radius);
    END LOOP;
    RETURN near;
END $$;

-- The most bits in which an object within the cap can differ from the query.
CREATE OR REPLACE FUNCTION binsim._most_differing(question binsim._question, cap float8) RETURNS integer
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    most_ones integer[] := binsim._most_ones(question, cap, NULL);
    most integer := 0;
BEGIN
    FOR shared IN REVERSE question.ones .. 0 LOOP
        EXIT WHEN most_ones[shared + 1] < 0;
        most := greatest(most, question.ones - 2 * shared + least(most_ones[shared + 1], question.known));
    END LOOP;
    RETURN most;
END $$;

-- The k best within the cap among the segments that have a table, if those are near enough for the tables to tell.
-- `covered` then lists those segments.
CREATE OR REPLACE FUNCTION binsim._search_hashes(question binsim._question, narrowing binsim._narrowing, cap float8, k bigint)
RETURNS binsim._head_start LANGUAGE plpgsql STABLE AS $$
DECLARE
    largest_k_of_duplicates CONSTANT integer := 5;  -- A search for so few may well end at near-duplicates.
    id integer := question.collection_id;
    has_threshold boolean := cap < 'Infinity' OR question.min_similarity IS NOT NULL;
    tables record;
    needed integer;
    radius integer := -1;
    near bigint[];
    start binsim._head_start;
BEGIN
    IF NOT has_threshold AND k > largest_k_of_duplicates THEN
        RETURN NULL;
    END IF;
    SELECT array_agg(s.identity) AS segments, array_agg(DISTINCT s.hash_table) AS numbers, min(s.hash_words) AS words
    INTO tables FROM binsim._segment s
    WHERE s.first_bucket BETWEEN binsim._base(id) AND binsim._top(id) AND s.hash_words = question.known / 64 AND NOT s.has_unknown;
    WHILE tables.segments IS NOT NULL LOOP
        needed := CASE WHEN has_threshold OR cap < 'Infinity' THEN binsim._most_differing(question, cap) ELSE {{NO_LIMIT}} END;
        IF needed <= radius THEN
            start.covered := tables.segments;
            EXIT;
        ELSIF needed < 12 * tables.words THEN  -- This leaves a part at most two bits to differ in.
            radius := needed;
        ELSIF radius < 0 AND k <= largest_k_of_duplicates THEN
            radius := 8 * tables.words - 1;
        ELSE
            EXIT;
        END IF;
        near := '{}';
        FOR nth IN 1 .. cardinality(tables.numbers) LOOP
            near := near || binsim._buckets_near(id, tables.numbers[nth], tables.words, question.ones_mask, radius);
        END LOOP;
        start.hits := CASE WHEN near = '{}' THEN '{}' ELSE binsim._best_of_buckets(question, narrowing, cap, k, near, NULL) END;
        start.covered := CASE WHEN needed <= radius THEN tables.segments END;
        EXIT WHEN needed <= radius;
        cap := least(cap, (start.hits[k]).distance + {{TOLERANCE}});
    END LOOP;
    RETURN start;
END $$;
