-- Writing and dropping segments. A segment covers a stretch of buckets, and is worked out from the objects in them
-- without changing any. The caller holds the index's lock.

CREATE OR REPLACE FUNCTION binsim._last_bucket(s binsim._segment) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN s.first_bucket + s.buckets - 1;

CREATE OR REPLACE FUNCTION binsim._objects_between(first_bucket bigint, last_bucket bigint) RETURNS bigint
LANGUAGE plpgsql STABLE PARALLEL SAFE {{BY_INDEX}} AS $$
BEGIN
    RETURN (SELECT count(*) FROM binsim._object o WHERE o.bucket BETWEEN first_bucket AND last_bucket);
END $$;

-- One figure of binsim.collections or of `binsim info`, for the objects in this database.
CREATE OR REPLACE FUNCTION binsim._tally(id integer, figure text) RETURNS bigint
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan SET enable_seqscan = on AS $$
DECLARE
    base bigint := binsim._base(id);
    top bigint := binsim._top(id);
BEGIN
    RETURN coalesce(CASE figure
        WHEN 'objects' THEN binsim._objects_between(base, top)
        WHEN 'unindexed' THEN (SELECT count(*) FROM binsim._object o WHERE o.bucket = ANY (binsim._pending_buckets(id)))
        WHEN 'edits' THEN (SELECT count(*) FROM binsim._edit e WHERE e.bucket BETWEEN base AND top)
        WHEN 'ungrouped' THEN binsim._objects_between(binsim._tail(id), top)
        WHEN 'departed' THEN (
            SELECT sum(greatest(s.objects - binsim._objects_between(s.first_bucket, binsim._last_bucket(s)), 0))::bigint
            FROM binsim._segment s WHERE s.first_bucket BETWEEN base AND top)
        WHEN 'segments' THEN (SELECT count(*) FROM binsim._segment s WHERE s.first_bucket BETWEEN base AND top)
        WHEN 'data_bytes' THEN (SELECT sum(pg_column_size(o.*)) FROM binsim._object o WHERE o.collection_id = id)
        WHEN 'index_bytes' THEN (
            SELECT sum(bytes) FROM (
                SELECT first_bucket, pg_column_size(s.*) FROM binsim._slice s
                UNION ALL SELECT first_bucket, pg_column_size(l.*) FROM binsim._listing l
                UNION ALL SELECT first_bucket, pg_column_size(r.*) FROM binsim._run r) stored (first_bucket, bytes)
            WHERE first_bucket BETWEEN base AND top) END, 0);
END $$;

-- Drops the segments that start in a stretch of buckets, with their slices and runs.
CREATE OR REPLACE FUNCTION binsim._drop_segments(first bigint, last bigint) RETURNS void
LANGUAGE plpgsql {{BY_INDEX}} AS $$
BEGIN
    DELETE FROM binsim._run WHERE first_bucket BETWEEN first AND last;
    DELETE FROM binsim._slice WHERE first_bucket BETWEEN first AND last;
    DELETE FROM binsim._listing WHERE first_bucket BETWEEN first AND last;
    DELETE FROM binsim._segment WHERE first_bucket BETWEEN first AND last;
END $$;

-- Forgets the pending buckets and the edits in a stretch. This comes before the objects are read, so that each write is
-- either seen by what follows or still on record.
CREATE OR REPLACE FUNCTION binsim._forget_writes(first bigint, last bigint) RETURNS void
LANGUAGE plpgsql {{BY_INDEX}} AS $$
BEGIN
    DELETE FROM binsim._pending WHERE bucket BETWEEN first AND last;
    DELETE FROM binsim._edit WHERE bucket BETWEEN first AND last;
END $$;

-- The slices of `size` attributes from `first_attribute` on, where `size` is a power of two.
--
-- Row i starts as the signatures of the buckets i, size + i, 2 * size + i, ..., joined. The rows are then a line of
-- square blocks. Swapping the upper right and lower left quarters of each block, then of each quarter, and so on,
-- transposes them all at once. Row i is then the slice of attribute i.
CREATE OR REPLACE FUNCTION binsim._transposed(first_bucket bigint, buckets integer, first_attribute integer, size integer)
RETURNS varbit[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    padded integer := (buckets + size - 1) / size * size;
    rows varbit[];
    half integer := size / 2;
    left_halves varbit;
    difference varbit;
BEGIN
    -- Bit strings have no aggregate that joins them, so they are joined as bytes. Four bytes of length come first.
    rows := ARRAY(
        SELECT ('x' || encode(string_agg(substring(varbit_send(signature) FROM 5), '' ORDER BY slot), 'hex'))::varbit
        FROM generate_series(0, padded - 1) slot, LATERAL (
            SELECT coalesce(bit_or(binsim._fit(substring(o.bits FROM first_attribute + 1 FOR size), size)), binsim._zeros(size))
            FROM binsim._object o WHERE o.bucket = first_bucket + slot AND slot < buckets) united (signature)
        GROUP BY slot % size ORDER BY slot % size);
    WHILE half > 0 LOOP
        left_halves := repeat(repeat('1', half) || repeat('0', half), padded / half / 2)::varbit;
        FOR start IN 1 .. size BY 2 * half LOOP
            FOR i IN start .. start + half - 1 LOOP
                difference := ((rows[i] << half) # rows[i + half]) & left_halves;
                CONTINUE WHEN bit_count(difference) = 0;
                rows[i + half] := rows[i + half] # difference;
                rows[i] := rows[i] # (difference >> half);
            END LOOP;
        END LOOP;
        half := half / 2;
    END LOOP;
    RETURN rows;
END $$;

-- The slices of the attributes from `lowest` to just before `past`, as far as they lie in the objects' bits, which have
-- so many `ones` there. It transposes the signatures, which gives bits. Where the ones are few it lists them instead,
-- which gives a row for each, with its bucket's slot.
CREATE OR REPLACE FUNCTION binsim._slices_of_bits(first bigint, buckets integer, lowest integer, past integer, ones bigint)
RETURNS TABLE (attribute integer, slice varbit, slot integer) LANGUAGE plpgsql STABLE AS $$
DECLARE
    bits_transposed_per_one_listed CONSTANT integer := 400;  -- At this ratio both ways take equally long.
    largest_block CONSTANT integer := 2048;
    size integer := 1 << ceil(log(2, greatest(8, least(past - lowest, buckets, largest_block))))::integer;
BEGIN
    IF ones = 0 THEN
        RETURN;
    ELSIF (past - lowest)::bigint * buckets > ones * bits_transposed_per_one_listed THEN
        RETURN QUERY
        SELECT unnest(binsim._indexes_of_ones(substring(o.bits FROM lowest + 1 FOR past - lowest), lowest))::integer,
            NULL::varbit, (o.bucket - first)::integer
        FROM binsim._object o WHERE o.bucket BETWEEN first AND first + buckets - 1 AND length(o.bits) > lowest;
        RETURN;
    END IF;
    FOR first_attribute IN lowest .. past - 1 BY size LOOP
        RETURN QUERY
        SELECT first_attribute + nth::integer - 1, binsim._fit(padded, buckets), NULL::integer
        FROM unnest(binsim._transposed(first, buckets, first_attribute, size)) WITH ORDINALITY sliced (padded, nth)
        WHERE first_attribute + nth <= past AND bit_count(padded) > 0;
    END LOOP;
END $$;

-- Writes a segment's slices. Its objects' bits are at most `width` long, and hold so many ones in and beyond the head.
CREATE OR REPLACE FUNCTION binsim._write_slices(first bigint, buckets integer, width integer, head_ones bigint, other_ones bigint)
RETURNS void LANGUAGE plpgsql SET work_mem = '128MB' AS $$
DECLARE
    most_listed CONSTANT integer := greatest(4, buckets / {{BITS_PER_LISTED}});
    pairs_in_a_row CONSTANT integer := 240;  -- on average, so that four rows fill a page
BEGIN
    WITH pieces AS (
        SELECT * FROM binsim._slices_of_bits(first, buckets, 0, least(width, {{HEAD_BITS}}), head_ones)
        UNION ALL
        SELECT * FROM binsim._slices_of_bits(first, buckets, {{HEAD_BITS}}, width, other_ones)
        UNION ALL
        SELECT unnest(o.later_ones), NULL, (o.bucket - first)::integer FROM binsim._object o
        WHERE o.bucket BETWEEN first AND first + buckets - 1
    ), gathered AS (
        SELECT attribute, bit_or(slice) AS slice, array_agg(DISTINCT slot ORDER BY slot) FILTER (WHERE slot IS NOT NULL) AS slots
        FROM pieces GROUP BY attribute
    ), whole AS (
        SELECT attribute, slots,
            CASE WHEN slice IS NOT NULL THEN coalesce(slice | binsim._ones_at(slots, buckets), slice) END AS slice
        FROM gathered OFFSET 0
    ), judged AS MATERIALIZED (
        SELECT *, attribute >= {{HEAD_BITS}} AND marked <= most_listed AS is_listed
        FROM whole, coalesce(bit_count(slice)::integer, cardinality(slots)) marked
    ), stored AS (
        INSERT INTO binsim._slice (first_bucket, attribute, bits)
        SELECT first, attribute, coalesce(slice, binsim._ones_at(slots, buckets)) FROM judged WHERE NOT is_listed
    )
    INSERT INTO binsim._listing (first_bucket, last_attribute, attributes, slots)
    SELECT first, max(attribute), array_agg(attribute ORDER BY attribute), array_agg(slot ORDER BY attribute, slot) FROM (
        SELECT attribute, unnest(coalesce(binsim._indexes_of_ones(slice)::integer[], slots)) AS slot,
            (sum(marked) OVER (ORDER BY attribute ROWS UNBOUNDED PRECEDING) - 1) / pairs_in_a_row AS nth_row
        FROM judged WHERE is_listed) pairs
    GROUP BY nth_row;
END $$;

-- Writes a segment's row. `bucket_floors` has the fewest ones of a member for each bucket, or NULL for an empty one.
-- A search needs floors that ascend, so each is lowered to the least that comes after it.
CREATE OR REPLACE FUNCTION binsim._add_segment(
    first_bucket bigint, bucket_floors integer[], objects bigint, has_unknown boolean, common_share real, frequencies bigint[],
    tallied_attributes integer[] DEFAULT NULL
) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO binsim._segment (
        first_bucket, buckets, objects, has_unknown, common_share, floors, floor_ends, frequencies, tallied_attributes)
    SELECT first_bucket, cardinality(bucket_floors), objects, has_unknown, common_share,
        array_agg(floor ORDER BY floor), array_agg(last_nth ORDER BY floor), frequencies, tallied_attributes
    FROM (
        SELECT floor, max(nth) AS last_nth FROM (
            SELECT nth, min(floor) OVER (ORDER BY nth DESC) AS floor
            FROM unnest(bucket_floors) WITH ORDINALITY own (floor, nth)) lowered
        WHERE floor IS NOT NULL GROUP BY floor) steps;
END;

-- What a segment over these buckets holds. It is STABLE so that all of it comes from one snapshot.
CREATE OR REPLACE FUNCTION binsim._survey(
    first bigint, buckets integer,
    OUT objects bigint, OUT width integer, OUT head_ones bigint, OUT other_ones bigint, OUT has_unknown boolean,
    OUT has_metadata boolean, OUT floors integer[], OUT frequencies bigint[], OUT tallied_attributes integer[]
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    SELECT sum(b.objects), max(b.width), sum(b.ones - b.other_ones), sum(b.other_ones), bool_or(b.has_unknown),
        bool_or(b.has_metadata), array_agg(b.floor ORDER BY slot)
    INTO objects, width, head_ones, other_ones, has_unknown, has_metadata, floors
    FROM generate_series(0, buckets - 1) slot, LATERAL (
        SELECT count(*), max(length(o.bits)), sum(bit_count(o.bits)::integer),
            sum(bit_count(substring(o.bits FROM {{HEAD_BITS}} + 1))::integer), bool_or(o.unknown IS NOT NULL),
            bool_or(o.metadata IS NOT NULL), min(o.ones)
        FROM binsim._object o WHERE o.bucket = first + slot) b (objects, width, ones, other_ones, has_unknown, has_metadata, floor);
    -- Frequencies make `related` and `attributes` quicker. A single block is soon counted when they are asked for.
    IF objects > 0 AND buckets > {{BLOCK_BUCKETS}} THEN
        SELECT coalesce(array_agg(possible ORDER BY attribute), '{}'), coalesce(array_agg(attribute ORDER BY attribute), '{}')
        INTO frequencies, tallied_attributes FROM binsim._column_sums(first, first + buckets - 1) WHERE attribute >= 0;
    END IF;
END $$;

-- Makes one segment of a stretch of buckets, in place of those that lie in it.
CREATE OR REPLACE FUNCTION binsim._build_segment(first bigint, buckets integer) RETURNS void
LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    common_share CONSTANT real := 0.6;
    last bigint := first + buckets - 1;
    facts record;
BEGIN
    PERFORM binsim._forget_writes(first, last), binsim._drop_segments(first, last);
    facts := binsim._survey(first, buckets);
    IF facts.objects > 0 THEN
        PERFORM binsim._add_segment(
            first, facts.floors, facts.objects, facts.has_unknown, common_share, facts.frequencies, facts.tallied_attributes);
        PERFORM binsim._write_slices(first, buckets, facts.width, facts.head_ones, facts.other_ones);
        IF facts.has_metadata THEN
            PERFORM binsim._index_fields(first, last);
        END IF;
    END IF;
END $$;
