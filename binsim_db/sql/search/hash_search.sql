-- The search for near hashes in the tables of index/hash_tables.sql.

-- If a distance is shared out among some pieces, at least one of them is within this much. It may be -1.
CREATE OR REPLACE FUNCTION binsim._radius_of_piece(radius integer, pieces integer, nth integer) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (radius + pieces - nth) / pieces - 1;

-- The look-ups that find each of a table's hashes that differs from `bits` in at most `radius` of them, less those that
-- were made for the radius `searched`. It gives the buckets of all that they find and that may be `within` a distance.
CREATE OR REPLACE FUNCTION binsim._buckets_near(
    id integer, number integer, word_count integer, bits varbit, searched integer, radius integer, within integer
) RETURNS bigint[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    flips CONSTANT integer[] := {{PART_FLIPS}};
    flips_within CONSTANT integer[] := {{FLIPS_WITHIN}};
    tail bigint := binsim._tail(id);
    word bigint;
    word_within integer;
    part_keys integer[];
    own_key integer;
    near bigint[] := '{}';
BEGIN
    FOR nth IN 0 .. word_count - 1 LOOP
        word := binsim._word_of(bits, nth);
        word_within := binsim._radius_of_piece(within, word_count, nth);
        part_keys := '{}';
        FOR part IN 0 .. 3 LOOP
            own_key := binsim._part_key(nth, word, part);
            FOR flip IN 1 + flips_within[binsim._radius_of_piece(searched, 4 * word_count, nth + word_count * part)]
                .. flips_within[binsim._radius_of_piece(radius, 4 * word_count, nth + word_count * part)]
            LOOP
                part_keys := array_append(part_keys, own_key # flips[flip]);
            END LOOP;
        END LOOP;
        -- With `= ANY` and no statistics yet, PostgreSQL 15 would read the whole table and filter it.
        near := near || ARRAY(
            SELECT tail + listed.bucket FROM unnest(part_keys) wanted, LATERAL (
                SELECT unnest(h.hashed_words), unnest(h.hashed_buckets) FROM binsim._hash_part h
                WHERE h.collection_id = id AND h.hash_table = number AND h.part_key = wanted) listed (other, bucket)
            WHERE bit_count((listed.other # word)::bit(64)) <= word_within);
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

-- The largest radius at which the look-ups cost less than another way to search. Costs are nanoseconds as measured.
CREATE OR REPLACE FUNCTION binsim._reach_of_tables(tables integer, objects bigint, words integer, k bigint) RETURNS integer
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    flips_within CONSTANT integer[] := {{FLIPS_WITHIN}};
    to_look_up CONSTANT float8 := 2000.0 * tables + 150.0 * objects / 65536;
    to_count_or_scan CONSTANT float8 := objects * least(16 * words + 0.06 * coalesce(k, 0), 60);
    affordable float8 := greatest(to_count_or_scan / to_look_up / (4 * words), flips_within[1]);  -- for each part
    flipped integer := width_bucket(affordable::integer, flips_within) - 2;
BEGIN
    RETURN floor(4 * words * (flipped + 1
        + coalesce((affordable - flips_within[flipped]) / (flips_within[flipped + 1] - flips_within[flipped]), 0))) - 1;
END $$;

-- The k best within the cap among the segments that have a table, if those are near enough for the tables to tell.
-- `covered` then lists those segments. The radius widens until it takes in the k-th best so far.
CREATE OR REPLACE FUNCTION binsim._search_hashes(question binsim._question, narrowing binsim._narrowing, cap float8, k bigint)
RETURNS binsim._head_start LANGUAGE plpgsql STABLE AS $$
DECLARE
    share_found_at_first CONSTANT float8 := 0.25;  -- of the objects within reach
    id integer := question.collection_id;
    tables record;
    reach integer;
    needed integer;
    searched integer := -1;
    radius integer;
    likely_kth float8;  -- the distance that the k-th best is likely to have
    near bigint[];
    visited bigint[] := '{}';
    start binsim._head_start;
BEGIN
    SELECT array_agg(s.identity) AS segments, array_agg(DISTINCT s.hash_table) AS numbers, min(s.hash_words) AS words,
        sum(s.objects) AS objects
    INTO tables FROM binsim._segment s
    WHERE s.first_bucket BETWEEN binsim._base(id) AND binsim._top(id) AND s.hash_words = question.known / 64 AND NOT s.has_unknown;
    IF tables.segments IS NULL THEN
        RETURN NULL;
    END IF;
    reach := binsim._reach_of_tables(cardinality(tables.numbers), tables.objects, tables.words, k);
    LOOP
        needed := CASE WHEN cap < 'Infinity' OR question.min_similarity IS NOT NULL
            THEN binsim._most_differing(question, cap) ELSE {{NO_LIMIT}} END;
        IF needed <= searched THEN
            start.covered := tables.segments;
            RETURN start;
        END IF;
        -- The first two radii allow a part one flip and then two. They find most of what is within reach, so from
        -- there on `needed` falls by little.
        radius := CASE
            WHEN k IS NULL THEN needed
            WHEN searched < 0 THEN least(needed, 8 * tables.words - 1)
            WHEN searched >= least(reach, 12 * tables.words - 1) THEN
                CASE WHEN needed <= reach + 1 THEN greatest(searched + 1, needed - 2) END
            WHEN needed <= reach OR likely_kth IS NOT NULL AND binsim._most_differing(question, likely_kth) <= reach
                THEN least(needed, reach, 12 * tables.words - 1) END;
        IF (radius <= reach) IS NOT TRUE THEN
            RETURN start;
        END IF;
        near := '{}';
        FOR nth IN 1 .. cardinality(tables.numbers) LOOP
            near := near || binsim._buckets_near(
                id, tables.numbers[nth], tables.words, question.ones_mask, searched, radius, within => least(needed, reach));
        END LOOP;
        IF searched >= 0 THEN
            near := ARRAY(SELECT unnest(near) EXCEPT SELECT unnest(visited));
        END IF;
        start.hits := CASE WHEN near = '{}' THEN coalesce(start.hits, '{}')
            ELSE binsim._best_of_buckets(question, narrowing, cap, k, near, NULL, earlier => start.hits) END;
        IF radius = needed THEN
            start.covered := tables.segments;
            RETURN start;
        END IF;
        visited := visited || near;
        searched := radius;
        likely_kth := (start.hits[ceil(share_found_at_first * k)]).distance + {{TOLERANCE}};
        cap := least(cap, (start.hits[k]).distance + {{TOLERANCE}});
    END LOOP;
END $$;
