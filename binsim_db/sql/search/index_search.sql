-- The search of the indexed objects, in the steps of docs/search-index.md: count, visit, stop.

CREATE OR REPLACE FUNCTION binsim._listed_slices(first_bucket bigint, wanted bigint[])
RETURNS TABLE (attribute integer, bits varbit) LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 5 {{BY_INDEX}} AS $$
DECLARE
    buckets integer := (SELECT s.buckets FROM binsim._segment s WHERE s.first_bucket = _listed_slices.first_bucket);
BEGIN
    RETURN QUERY
    SELECT sought.at, binsim._ones_at(page.slots, buckets) FROM unnest(wanted::integer[]) sought (at), LATERAL (
        SELECT l.slots[width_bucket(sought.at - 1, l.attributes) + 1:width_bucket(sought.at, l.attributes)] AS slots
        FROM binsim._listing l WHERE l.first_bucket = _listed_slices.first_bucket AND l.last_attribute >= sought.at
        ORDER BY l.last_attribute LIMIT 1) page
    WHERE sought.at >= {{HEAD_BITS}} AND cardinality(page.slots) > 0;
END $$;

-- The slices of some attributes in a segment, however they are stored. An attribute that no bucket has gives no row.
CREATE OR REPLACE FUNCTION binsim._slices(first_bucket bigint, attributes bigint[])
RETURNS TABLE (attribute integer, bits varbit) LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT s.attribute, s.bits FROM binsim._slice s
    WHERE s.first_bucket = _slices.first_bucket AND s.attribute = ANY (attributes::integer[])
    UNION ALL
    SELECT * FROM binsim._listed_slices(first_bucket, attributes) WHERE {{HEAD_BITS}} <= ANY (attributes);
END;

-- The buckets of a segment that may hold all of some attributes, or NULL if one of those is nowhere in it.
CREATE OR REPLACE FUNCTION binsim._slice_of_all(first_bucket bigint, attributes bigint[]) RETURNS SETOF varbit
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT CASE WHEN count(*) = cardinality(attributes) THEN bit_and(slice.bits) END
    FROM binsim._slices(first_bucket, attributes) slice;
END;

-- What it costs to score one object, to visit one bucket, and to scan all the indexed objects. The figures are
-- nanoseconds as measured, but only their ratios matter. All but `per_object` are NULL if there is no index.
-- `to_count` is how many buckets lie outside the `covered` segments, or NULL if none does.
CREATE OR REPLACE FUNCTION binsim._costs(
    collection_id integer, width integer, covered uuid[],
    OUT objects bigint, OUT buckets bigint, OUT to_count bigint, OUT per_object float8, OUT per_bucket float8, OUT of_scan float8
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    to_read_a_row CONSTANT float8 := 70;
    to_and_a_bit CONSTANT float8 := 0.07;
    to_fetch_a_bucket CONSTANT float8 := 1500;
    to_fetch_a_member CONSTANT float8 := 100;
    to_plan_a_scan CONSTANT float8 := 1e6;
    to_start_a_worker CONSTANT float8 := 4e6;
BEGIN
    SELECT sum(s.objects), sum(s.buckets), sum(s.buckets) FILTER (WHERE s.identity <> ALL (covered))
    INTO objects, buckets, to_count FROM binsim._segment s
    WHERE s.first_bucket BETWEEN binsim._base(collection_id) AND binsim._top(collection_id);
    per_object := to_read_a_row + width * to_and_a_bit;
    per_bucket := to_fetch_a_bucket + (to_fetch_a_member + per_object) * objects / buckets;
    of_scan := to_plan_a_scan + least(objects * per_object, to_start_a_worker + objects * per_object / 2);
END $$;

-- Whether to give the index up for a scan. Each level that is left is taken to cost as much as this one. The first
-- twentieth of a scan's cost is always spent, because a good match may yet tighten the cap.
CREATE OR REPLACE FUNCTION binsim._too_many_remain(spent float8, scan_cost float8, level_cost float8, levels_left integer)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN spent > scan_cost * 0.05 AND spent + level_cost * coalesce(levels_left, 1) > 2 * scan_cost;

-- Whether a filter lets so few objects through that, at this rate, finding k would cost a good part of a scan.
CREATE OR REPLACE FUNCTION binsim._too_few_pass(spent float8, scan_cost float8, passed integer, k bigint)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN spent > scan_cost * 0.01 AND spent * k / (passed + 1) > scan_cost * 0.15;

-- Under a threshold that allows few misses, part of a long probe is enough to rule most buckets out. The rest of it is
-- then taken as matched. With no threshold `misses` is NULL, and the whole probe is counted.
CREATE OR REPLACE FUNCTION binsim._worth_counting(probed integer, misses integer) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN least(probed, 8 + 6 * misses);

-- Counts, for every bucket of a segment at once, how many of the probe's attributes its signature may hold. The count
-- is `assumed` plus a number whose bits are in `planes`, lowest first. `eligible` marks the buckets that may hold all
-- the required attributes, and is NULL if none does. With `levels`, each attribute counts as much as its level.
CREATE OR REPLACE FUNCTION binsim._count_segment(
    first_bucket bigint, buckets integer, common_share real, attributes bigint[], levels integer[], required bigint[],
    misses integer, k bigint,
    OUT planes varbit[], OUT assumed integer, OUT eligible varbit
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- Slices that are fuller than `common_share` are merged, which is quicker and overstates the count. That is fine
    -- where few objects come near the query. A large k reaches down into the crowd, and needs a tighter count.
    share_for_a_strict_threshold CONSTANT real := 0.35;
    share_for_a_large_k CONSTANT real := 0.7;
    large_k CONSTANT integer := 50;
    probed integer := cardinality(attributes);
    counted integer := binsim._worth_counting(probed, CASE WHEN levels IS NULL THEN misses END);
    slices refcursor;
    sums record;
BEGIN
    eligible := ~binsim._zeros(buckets);
    IF required IS NOT NULL THEN
        SELECT mask INTO eligible FROM binsim._slice_of_all(first_bucket, required) mask;
        IF eligible IS NULL THEN
            RETURN;
        END IF;
    END IF;
    common_share := CASE WHEN misses * 5 < probed THEN least(common_share, share_for_a_strict_threshold)
        WHEN k > large_k THEN greatest(common_share, share_for_a_large_k) ELSE common_share END;
    IF levels IS NULL THEN
        OPEN slices NO SCROLL FOR SELECT slice.bits FROM binsim._slices(first_bucket, attributes[:counted]) slice;
    ELSE
        -- A slice is added at each plane in which its level has a bit. Zeros come first, so that no plane is missing.
        OPEN slices NO SCROLL FOR
            SELECT binsim._zeros(buckets), plane FROM generate_series(1, 3) plane WHERE 1 << plane <= ANY (levels)
            UNION ALL
            SELECT slice.bits, plane FROM binsim._slices(first_bucket, attributes) slice, LATERAL (
                SELECT unnest('{1,2,3,4}'::integer[]), levels[array_position(attributes, slice.attribute::bigint)]) its (plane, level)
            WHERE level >> plane - 1 & 1 = 1;
    END IF;
    sums := binsim._add_up(slices, (buckets * common_share)::integer);
    planes := sums.planes;
    assumed := probed - counted + sums.merged;
END $$;

-- For each segment, how many levels early to visit its buckets. At one count, those with fewer ones are nearer, so
-- visiting them sooner gives a tight cap sooner. `usual_floors` has each segment's middle one.
CREATE OR REPLACE FUNCTION binsim._leads(question binsim._question, usual_floors integer[]) RETURNS integer[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    -- What one more match, and one more one, do to the distance of a typical near object.
    q CONSTANT float8 := 7;
    r CONSTANT float8 := 3;
    t CONSTANT float8 := 7;
    typical float8 := binsim._admitted_distance_call(question.measure, question.weight_a, question.weight_b, q, r, r, t, 0, NULL);
    levels_per_one float8 :=
        (binsim._admitted_distance_call(question.measure, question.weight_a, question.weight_b, q, r, r + 0.1, t - 0.1, 0, NULL) - typical)
        / nullif(typical - binsim._admitted_distance_call(
            question.measure, question.weight_a, question.weight_b, q + 0.1, r - 0.1, r - 0.1, t + 0.1, 0, NULL), 0)
        * coalesce((question.weighing).step::float8 * question.probed / nullif((question.weighing).of_ones, 0), 1);
    highest integer := 0;
    floor integer;
    leads integer[] := '{}';
BEGIN
    FOREACH floor IN ARRAY usual_floors LOOP
        highest := greatest(highest, floor);
    END LOOP;
    FOREACH floor IN ARRAY usual_floors LOOP
        leads := array_append(leads, least(greatest((highest - floor) * levels_per_one, 0), question.probed)::integer);
    END LOOP;
    RETURN leads;
END $$;

-- The lowest level at which some segment's emptiest bucket can come within the cap.
CREATE OR REPLACE FUNCTION binsim._last_level(most_ones integer[], lowest_floors integer[], leads integer[]) RETURNS integer
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    lowest integer;
BEGIN
    FOR nth IN 1 .. cardinality(leads) LOOP
        lowest := least(lowest, coalesce(width_bucket(lowest_floors[nth] - 1, most_ones), 0) + leads[nth]);
    END LOOP;
    RETURN lowest;
END $$;

-- The k best objects within the cap, in order, of the segments that are not `covered`. If a scan turns out to be
-- cheaper, it stops with `finished` false and the best that it has seen. `most_ones` is the bound for the last cap, and
-- `indexed` how many objects the index has.
--
-- The visit stays in this one function, because its arrays would be copied at every call of another.
CREATE OR REPLACE FUNCTION binsim._search_index(
    question binsim._question, narrowing binsim._narrowing, cap float8, k bigint, covered uuid[],
    OUT most_ones integer[], OUT hits binsim._hit[], OUT finished boolean, OUT indexed bigint
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    cost_to_count_a_bit CONSTANT float8 := 0.5;
    -- A visit is one statement that scores some buckets. The first takes 2k objects, and more unless they must be weighed.
    cost_of_first_visit CONSTANT float8 := CASE WHEN question.planes IS NULL THEN 8e3 ELSE 0 END;
    cost_added_to_each_visit CONSTANT float8 := 1e5 + 2e3 * coalesce(k, 0);  -- Each sorts the best k again.
    largest_first_visit CONSTANT integer := 4096;
    visit_growth CONSTANT integer := 128;

    probed integer := question.probed;
    attributes bigint[];  -- the positions of the probe's ones
    levels integer[];
    required bigint[] := binsim._indexes_of_ones(narrowing.required_ones);
    -- Objects have lists in place of most of a longer probe's bits.
    costs record := binsim._costs(question.collection_id, least(length(question.probe), {{HEAD_BITS}} + {{BITS_PER_LISTED}} * probed), covered);
    bucket_cost float8 := costs.per_bucket;
    scan_cost float8 := costs.of_scan;
    spent float8 := 0;  -- the cost of the visits so far
    segment record;
    counts record;

    -- The counted segments. Arrays cannot nest, so each segment's planes and floors are a stretch of one flat array.
    segments integer := 0;
    first_buckets bigint[] := '{}';
    planes varbit[] := '{}';
    planes_before integer[] := '{}';
    floors integer[] := '{}';
    floor_ends integer[] := '{}';
    first_floors integer[] := '{}';
    last_floors integer[] := '{}';
    lowest_floor integer;
    lowest_floors integer[] := '{}';
    usual_floors integer[] := '{}';
    leads integer[];

    -- A group is the buckets of one segment whose counts agree in their upper planes.
    groups integer := 0;
    group_tops integer[] := '{}';  -- the highest level that it can reach, or -1 once it is used up
    group_masks varbit[] := '{}';  -- its buckets
    group_segments integer[] := '{}';
    group_depths integer[] := '{}';  -- how many lower planes it has not been split by
    group_bytes integer[] := '{}';  -- how much of its mask has been visited

    level integer := -1;  -- the level that is being visited; a bucket's is its count plus its segment's lead
    last_level integer;
    its_count integer;
    current integer;  -- a group that reaches this level
    its_segment integer;
    mask varbit;  -- that group's buckets
    floors_in_reach integer;
    upper_half varbit;
    lower_top integer;  -- the highest count of the other half
    listed bigint[];

    pending bigint[] := '{}';  -- buckets that wait for the next visit
    pending_count integer;  -- the highest count among them
    enough_at_end_of_level integer;  -- so many pending buckets are worth a visit when a level is used up
    enough_at_once integer;  -- and so many in the middle of a level
BEGIN
    hits := '{}';
    indexed := costs.objects;
    finished := costs.to_count IS NULL;
    IF finished THEN
        RETURN;
    ELSIF cap < 'Infinity' OR question.min_similarity IS NOT NULL THEN
        most_ones := binsim._most_ones(question, cap, NULL);
    END IF;
    attributes := binsim._indexes_of_ones(question.probe);
    levels := (question.weighing).levels;
    IF scan_cost < cost_to_count_a_bit * costs.to_count * binsim._worth_counting(
        cardinality(attributes), CASE WHEN levels IS NULL THEN cardinality(array_remove(most_ones, -1)) END) THEN
        RETURN;
    END IF;

    -- Count. Each segment starts as one group.
    FOR segment IN
        SELECT s.first_bucket, s.buckets, s.common_share, s.floors, s.floor_ends FROM binsim._segment s
        WHERE s.first_bucket BETWEEN binsim._base(question.collection_id) AND binsim._top(question.collection_id)
            AND s.identity <> ALL (covered)
    LOOP
        CONTINUE WHEN most_ones[probed + 1] < segment.floors[1];
        counts := binsim._count_segment(segment.first_bucket, segment.buckets, segment.common_share, attributes, levels,
            required, misses => probed - width_bucket(segment.floors[1] - 1, most_ones), k => k);
        CONTINUE WHEN counts.eligible IS NULL;
        segments := segments + 1;
        first_buckets[segments] := segment.first_bucket;
        planes_before[segments] := cardinality(planes);
        FOR plane IN 1 .. cardinality(counts.planes) LOOP
            planes := array_append(planes, counts.planes[plane]);
        END LOOP;
        first_floors[segments] := cardinality(floors) + 1;
        floors := floors || segment.floors;
        floor_ends := floor_ends || segment.floor_ends;
        last_floors[segments] := cardinality(floors);
        lowest_floor := least(lowest_floor, segment.floors[1]);
        lowest_floors[segments] := segment.floors[1];
        usual_floors[segments] := segment.floors[least(
            width_bucket(segment.buckets / 2, segment.floor_ends) + 1, cardinality(segment.floors))];

        groups := segments;
        group_tops[groups] := counts.assumed + (1 << cardinality(counts.planes)) - 1;
        group_masks[groups] := counts.eligible;
        group_segments[groups] := segments;
        group_depths[groups] := cardinality(counts.planes);
        group_bytes[groups] := 0;
    END LOOP;
    leads := CASE WHEN segments > 1 THEN binsim._leads(question, usual_floors) ELSE '{0}' END;
    FOR nth IN 1 .. segments LOOP
        group_tops[nth] := group_tops[nth] + leads[nth];
        level := greatest(level, group_tops[nth]);
    END LOOP;
    last_level := binsim._last_level(most_ones, lowest_floors, leads);

    -- Without k the cap cannot tighten, so small visits gain nothing.
    enough_at_end_of_level := least(
        1 + (2 * k + cost_of_first_visit / costs.per_object) * costs.buckets / indexed, largest_first_visit);
    enough_at_once := 2 * enough_at_end_of_level;
    WHILE level >= 0 LOOP
        current := array_position(group_tops, level);
        IF current IS NULL THEN
            level := CASE WHEN level <= last_level THEN -1 ELSE level - 1 END;
            CONTINUE WHEN cardinality(pending) < CASE WHEN level < 0 THEN 1 ELSE enough_at_end_of_level END;
        ELSE
            its_segment := group_segments[current];
            its_count := level - leads[its_segment];
            mask := group_masks[current];
            -- Buckets are sorted by their floor, so those that can still come within the cap are a prefix.
            IF most_ones IS NOT NULL THEN
                floors_in_reach := width_bucket(
                    most_ones[least(its_count, probed) + 1], floors[first_floors[its_segment]:last_floors[its_segment]]);
                mask := substring(mask FOR CASE floors_in_reach
                    WHEN 0 THEN 0 ELSE floor_ends[first_floors[its_segment] + floors_in_reach - 1] END);
            END IF;
            -- Split the group by each lower plane. Each lower half becomes a new group, and what is left at the end
            -- is exactly at this level.
            FOR depth IN REVERSE group_depths[current] .. 1 LOOP
                EXIT WHEN bit_count(mask) = 0;
                lower_top := its_count - (1 << (depth - 1));
                upper_half := CASE WHEN lower_top < probed
                    THEN mask & binsim._fit(planes[planes_before[its_segment] + depth], length(mask)) ELSE B'' END;
                IF most_ones IS NULL OR most_ones[least(lower_top, probed) + 1] >= lowest_floors[its_segment] THEN
                    groups := groups + 1;
                    group_tops[groups] := lower_top + leads[its_segment];
                    group_masks[groups] := CASE bit_count(upper_half) WHEN 0 THEN mask ELSE mask # upper_half END;
                    group_segments[groups] := its_segment;
                    group_depths[groups] := depth - 1;
                    group_bytes[groups] := 0;
                END IF;
                mask := upper_half;
            END LOOP;
            IF bit_count(mask) = 0 THEN
                group_tops[current] := -1;
                CONTINUE;
            ELSIF binsim._too_many_remain(spent, scan_cost, bucket_cost * bit_count(mask) * segments,
                levels_left => 1 + least(its_count, probed) - width_bucket(lowest_floors[its_segment] - 1, most_ones)) THEN
                RETURN;
            END IF;
            -- Queue the group's buckets, or as many of them as fill a visit.
            listed := binsim._indexes_of_ones(
                mask, first_buckets[its_segment], group_bytes[current], enough_at_once - cardinality(pending));
            pending := pending || listed;
            pending_count := greatest(pending_count, least(its_count, probed));
            IF cardinality(pending) < enough_at_once THEN
                group_tops[current] := -1;
                CONTINUE;
            END IF;
            group_masks[current] := mask;
            group_depths[current] := 0;
            group_bytes[current] := (listed[cardinality(listed)] - first_buckets[its_segment]) / 8 + 1;
        END IF;

        -- Visit the pending buckets, and tighten the cap to the k-th best so far.
        hits := binsim._best_of_buckets(
            question, narrowing, cap, k, pending, most_ones, earlier => hits, ceiling => most_ones[pending_count + 1]);
        spent := spent + cardinality(pending) * bucket_cost;
        enough_at_end_of_level := enough_at_end_of_level + cost_added_to_each_visit / bucket_cost;
        enough_at_once := greatest(enough_at_once, visit_growth + cardinality(pending));
        pending := '{}';
        pending_count := NULL;
        IF (hits[k]).distance + {{TOLERANCE}} < cap THEN
            cap := (hits[k]).distance + {{TOLERANCE}};
            most_ones := binsim._most_ones(question, cap, most_ones, highest => level, fewest => lowest_floor);
            last_level := binsim._last_level(most_ones, lowest_floors, leads);
        ELSIF most_ones IS NULL AND level >= 0 AND binsim._too_few_pass(spent, scan_cost, cardinality(hits), k) THEN
            RETURN;
        END IF;
    END LOOP;
    finished := true;
END $$;
