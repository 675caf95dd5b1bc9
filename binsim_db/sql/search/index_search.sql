-- The search of the indexed objects. docs/index.md explains the method.

CREATE OR REPLACE FUNCTION binsim._slices(first_bucket bigint, attributes bigint[]) RETURNS SETOF varbit
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT s.bits FROM binsim._slice s WHERE s.id = ANY (ARRAY(SELECT (first_bucket << 4) + unnest(attributes)));
END;

-- The k best indexed objects within the cap, in order. If a scan turns out to be cheaper, it stops with `finished`
-- false and the best that it has seen.
CREATE OR REPLACE FUNCTION binsim._search_index(
    question binsim._question, k bigint, cap float8,
    OUT most_ones integer[], OUT hits binsim._hit[], OUT finished boolean, OUT indexed bigint
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    probed integer := bit_count(question.probe);
    attributes bigint[];
    required bigint[] := binsim._places(question.required_mask & question.required_values);
    segment record;
    sums record;
    slices refcursor;
    total_buckets bigint;
    misses integer;
    used integer;
    common_share real;

    -- Costs in nanoseconds. Only their ratios matter.
    row_cost float8 := 70 + length(question.probe) * 0.07;
    scan_cost float8;
    bucket_cost float8;
    spent float8 := 0;

    -- By segment. Its planes and floors are runs within the flat arrays.
    segments integer := 0;
    first_buckets bigint[] := '{}';
    first_planes integer[] := '{}';
    first_floors integer[] := '{}';
    last_floors integer[] := '{}';
    planes varbit[] := '{}';
    floors integer[] := '{}';
    floor_ends integer[] := '{}';
    lowest_floor integer;

    -- A node is the buckets of one segment whose counts agree in their upper planes. `top` is the highest count
    -- that it can hold. Splitting it on each lower plane leaves the buckets with exactly that count.
    node_tops integer[] := '{}';
    node_masks varbit[] := '{}';
    node_segments integer[] := '{}';
    node_depths integer[] := '{}';
    node_bytes integer[] := '{}';  -- how far it has been read
    nodes integer := 0;
    node integer;

    level integer := -1;
    seg integer;
    mask varbit;
    upper_half varbit;
    reach integer;
    lower_top integer;
    places bigint[];
    pending bigint[] := '{}';
    enough integer;  -- buckets worth a visit at the end of a level
    batch integer;  -- buckets that force a visit
    pending_level integer;  -- the highest among them
BEGIN
    hits := '{}';
    IF cap < 'Infinity' OR question.min_similarity IS NOT NULL THEN
        most_ones := binsim._most_ones(question, cap, NULL);
    END IF;
    SELECT sum(s.objects), sum(s.buckets) INTO indexed, total_buckets FROM binsim._segment s
    WHERE s.first_bucket BETWEEN binsim._base(question.collection_id) AND binsim._top(question.collection_id);
    finished := indexed IS NULL;
    IF finished THEN
        RETURN;
    END IF;
    scan_cost := least(indexed * row_cost, 4e6 + indexed * row_cost / 2) + 1e6;
    bucket_cost := 1500 + (100 + row_cost) * indexed / total_buckets;

    IF least(probed, 8 + 6 * cardinality(array_remove(most_ones, -1))) * total_buckets * 0.3 > scan_cost * 0.6 THEN
        RETURN;
    END IF;
    attributes := binsim._places(question.probe);

    FOR segment IN
        SELECT s.first_bucket, s.buckets, s.common_share, s.floors, s.floor_ends FROM binsim._segment s
        WHERE s.first_bucket BETWEEN binsim._base(question.collection_id) AND binsim._top(question.collection_id)
    LOOP
        CONTINUE WHEN most_ones[probed + 1] < segment.floors[1];
        mask := ~binsim._zeros(segment.buckets);
        IF required IS NOT NULL THEN
            SELECT CASE WHEN count(*) = cardinality(required) THEN coalesce(bit_and(slice)::varbit, mask) END INTO mask
            FROM binsim._slices(segment.first_bucket, required) slice;
            CONTINUE WHEN mask IS NULL;
        END IF;
        -- A loose count is enough where few objects can come near it. Under a threshold that allows few misses, a
        -- part of a long probe decides, and the rest is taken as matched. A large k reaches down into the crowd.
        misses := probed - width_bucket(segment.floors[1] - 1, most_ones);
        used := least(probed, 8 + 6 * misses);
        common_share := CASE WHEN misses * 5 < probed THEN least(segment.common_share, 0.35)
            WHEN k > 50 THEN greatest(segment.common_share, 0.7) ELSE segment.common_share END;
        OPEN slices NO SCROLL FOR SELECT slice FROM binsim._slices(segment.first_bucket, attributes[:used]) slice;
        sums := binsim._add_up(slices, (segment.buckets * common_share)::integer);

        segments := segments + 1;
        first_buckets[segments] := segment.first_bucket;
        first_planes[segments] := cardinality(planes);
        first_floors[segments] := cardinality(floors) + 1;
        FOR plane IN 1 .. cardinality(sums.planes) LOOP
            planes := array_append(planes, sums.planes[plane]);
        END LOOP;
        floors := floors || segment.floors;
        floor_ends := floor_ends || segment.floor_ends;
        last_floors[segments] := cardinality(floors);
        lowest_floor := least(lowest_floor, segment.floors[1]);

        nodes := segments;
        node_tops[nodes] := probed - used + sums.merged + (1 << cardinality(sums.planes)) - 1;
        node_masks[nodes] := mask;
        node_segments[nodes] := segments;
        node_depths[nodes] := cardinality(sums.planes);
        node_bytes[nodes] := 0;
        level := greatest(level, node_tops[nodes]);
    END LOOP;

    -- Without k the cap cannot tighten, so small batches gain nothing.
    enough := least(1 + (k + 8000 / row_cost) * total_buckets / indexed, 4096);
    batch := 2 * enough;
    WHILE level >= 0 LOOP
        node := array_position(node_tops, level);
        IF node IS NULL THEN
            level := CASE WHEN most_ones[least(level - 1, probed) + 1] < lowest_floor THEN -1 ELSE level - 1 END;
            CONTINUE WHEN cardinality(pending) < CASE WHEN level < 0 THEN 1 ELSE enough END;
        ELSE
            seg := node_segments[node];
            mask := node_masks[node];
            -- Buckets are sorted by their floor, so those that can still make it are a prefix.
            IF most_ones IS NOT NULL THEN
                reach := width_bucket(most_ones[least(level, probed) + 1], floors[first_floors[seg]:last_floors[seg]]);
                mask := substring(mask FOR CASE reach WHEN 0 THEN 0 ELSE floor_ends[first_floors[seg] + reach - 1] END);
            END IF;
            FOR depth IN REVERSE node_depths[node] .. 1 LOOP
                EXIT WHEN bit_count(mask) = 0;
                lower_top := level - (1 << (depth - 1));
                upper_half := CASE WHEN lower_top < probed
                    THEN mask & binsim._fit(planes[first_planes[seg] + depth], length(mask)) ELSE B'' END;
                IF most_ones IS NULL OR most_ones[least(lower_top, probed) + 1] >= floors[first_floors[seg]] THEN
                    nodes := nodes + 1;
                    node_tops[nodes] := lower_top;
                    node_masks[nodes] := CASE bit_count(upper_half) WHEN 0 THEN mask ELSE mask # upper_half END;
                    node_segments[nodes] := seg;
                    node_depths[nodes] := depth - 1;
                    node_bytes[nodes] := 0;
                END IF;
                mask := upper_half;
            END LOOP;
            IF bit_count(mask) = 0 THEN
                node_tops[node] := -1;
                CONTINUE;
            -- What lies ahead is taken to be this much again in every segment, on every level still within the cap.
            ELSIF spent > scan_cost * 0.05 AND spent + bucket_cost * bit_count(mask) * segments
                * coalesce(1 + least(level, probed) - width_bucket(lowest_floor - 1, most_ones), 1) > 2 * scan_cost THEN
                RETURN;
            END IF;
            places := binsim._places(mask, first_buckets[seg], node_bytes[node], batch - cardinality(pending));
            pending := pending || places;
            pending_level := coalesce(pending_level, least(level, probed));
            IF cardinality(pending) < batch THEN
                node_tops[node] := -1;
                CONTINUE;
            END IF;
            node_masks[node] := mask;
            node_depths[node] := 0;
            node_bytes[node] := (places[cardinality(places)] - first_buckets[seg]) / 8 + 1;
        END IF;

        hits := binsim._best_of_buckets(pending, NULL, question, most_ones, most_ones[pending_level + 1], hits, cap, k);
        spent := spent + cardinality(pending) * bucket_cost;
        enough := enough + 12e4 / bucket_cost;
        batch := greatest(batch, 128 + cardinality(pending));
        pending := '{}';
        pending_level := NULL;
        IF (hits[k]).distance + {{TOLERANCE}} < cap THEN
            cap := (hits[k]).distance + {{TOLERANCE}};
            most_ones := binsim._most_ones(question, cap, most_ones, level, lowest_floor);
        -- A filter that lets almost nothing through would have the whole index read.
        ELSIF most_ones IS NULL AND spent > scan_cost * 0.01 AND level >= 0
            AND (cardinality(hits) + 1) * scan_cost * 0.15 < k * spent THEN
            RETURN;
        END IF;
    END LOOP;
    finished := true;
END $$;
