-- What a coordinator reads from its shards. It leaves out their objects whose keys are claimed, since it has the last
-- word on those itself. Each verb is answered in answering.sql.

-- Some of the shards' objects, among which are their k best.
CREATE OR REPLACE FUNCTION binsim._search_shards(
    c binsim._collection, question binsim._question, narrowing binsim._narrowing, among text[], cap float8, k bigint,
    has_claims boolean
) RETURNS binsim._hit[] LANGUAGE plpgsql STABLE SET extra_float_digits = 3 AS $$
DECLARE
    depth_growth CONSTANT integer := 4;
    depth bigint := k;
    width integer := length(question.probe);
    masks binsim._parts[];
    answer text;
    theirs binsim._hit[];
    is_cut_short boolean;
    must_go_deeper boolean;
    hits binsim._hit[];
BEGIN
    IF width > {{HEAD_BITS}} THEN  -- As text, a long mask with a few ones would take longer to send than to search for.
        masks := ARRAY(SELECT binsim._split(mask, NULL) FROM unnest(ARRAY[question.ones_mask, question.probe] || question.planes) mask);
        question.ones_mask := NULL;
        question.probe := NULL;
        question.planes := NULL;
    ELSE
        question.probe := nullif(question.probe, question.ones_mask);
    END IF;
    LOOP
        hits := '{}';
        must_go_deeper := false;
        FOREACH answer IN ARRAY binsim._ask(c.id, 'search',
            ARRAY[question::text, narrowing::text, cap::text, depth::text, (among IS NULL)::text, masks::text, width::text],
            of_all => among IS NULL, keys => array_remove(among, NULL))
        LOOP
            theirs := answer;
            IF has_claims THEN
                is_cut_short := cardinality(theirs) = depth;
                theirs := ARRAY(SELECT hit FROM unnest(theirs) hit WHERE NOT binsim._is_claimed(c.id, hit.key));
                must_go_deeper := must_go_deeper OR (is_cut_short AND cardinality(theirs) < k) IS TRUE;
            END IF;
            hits := hits || theirs;
        END LOOP;
        EXIT WHEN NOT must_go_deeper;
        depth := depth * depth_growth;
    END LOOP;
    RETURN hits;
END $$;

-- _search, for a collection whose objects are on shards.
CREATE OR REPLACE FUNCTION binsim._search_everywhere(
    c binsim._collection, question binsim._question, narrowing binsim._narrowing, among text[], cap float8, k bigint
) RETURNS binsim._hit[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    has_claims boolean := EXISTS (SELECT FROM binsim._claim claim WHERE claim.collection_id = c.id);
    hits binsim._hit[] := CASE WHEN has_claims THEN binsim._search(question, narrowing, among, cap, k) END;
BEGIN
    cap := least(cap, (hits[k]).distance + {{TOLERANCE}});
    RETURN binsim._best_of_hits(hits || binsim._search_shards(c, question, narrowing, among, cap, k, has_claims), k);
END $$;

CREATE OR REPLACE FUNCTION binsim._unclaimed(id integer, parcels binsim._parcel[]) RETURNS binsim._parcel[]
LANGUAGE plpgsql STABLE {{BY_INDEX}} AS $$
BEGIN
    RETURN CASE WHEN NOT EXISTS (SELECT FROM binsim._claim k WHERE k.collection_id = id) THEN parcels
        ELSE ARRAY(SELECT p FROM unnest(parcels) p WHERE NOT binsim._is_claimed(id, p.key)) END;
END $$;

CREATE OR REPLACE FUNCTION binsim._spread(id integer) RETURNS binsim._collection LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT c FROM binsim._collection c WHERE c.id = _spread.id AND c.is_spread);
END $$;

-- The shards' objects, in no order. They include the wanted ones, and perhaps others.
CREATE OR REPLACE FUNCTION binsim._objects_on_shards(id integer, wanted binsim._selection) RETURNS SETOF binsim._object
LANGUAGE plpgsql STABLE ROWS 10000 SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    c binsim._collection := binsim._spread(id);
    shards integer[];  -- those that have more pages
    afters text[];  -- the key after which each one's next page starts
    counts bigint[];
    answers text[];
    parcels binsim._parcel[];
BEGIN
    IF c.id IS NULL THEN
        RETURN;
    ELSIF wanted.keys IS NOT NULL THEN
        RETURN QUERY SELECT o.* FROM binsim._fetch(c, ARRAY(SELECT DISTINCT unnest(array_remove(wanted.keys, NULL)))) fetched,
            binsim._unwrapped(id, binsim._unclaimed(id, fetched)) o;
        RETURN;
    END IF;
    LOOP
        answers := binsim._ask(id, 'page', ARRAY[wanted::text], shards IS NULL, items => afters, shards => shards);
        shards := NULL;
        afters := NULL;
        FOR nth IN 1 .. cardinality(answers) LOOP
            CONTINUE WHEN answers[nth] IS NULL;
            parcels := answers[nth];
            parcels := binsim._unclaimed(id, parcels[2:]) || parcels[1];  -- The first only says where the page ended.
            counts[nth] := coalesce(counts[nth], 0) + cardinality(parcels) - 1;
            RETURN QUERY SELECT * FROM binsim._unwrapped(id, parcels);
            IF (parcels[cardinality(parcels)]).key IS NOT NULL AND (counts[nth] >= wanted.most) IS NOT TRUE THEN
                shards := shards || (nth - 1);
                afters := afters || (parcels[cardinality(parcels)]).key;
            END IF;
        END LOOP;
        EXIT WHEN shards IS NULL;
    END LOOP;
END $$;

-- A collection's objects, wherever they are. They include the wanted ones, which the caller must still pick out.
-- coordinator.sql adds those on the shards. Users' wide views call it, so its signature is fixed.
CREATE OR REPLACE FUNCTION binsim._objects_of(id integer, wanted binsim._selection) RETURNS SETOF binsim._object
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT * FROM binsim._object o WHERE o.collection_id = id;
END;

CREATE OR REPLACE FUNCTION binsim._keyed(keys text[]) RETURNS binsim._selection LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (NULL, keys, NULL, NULL, NULL, NULL)::binsim._selection;

CREATE OR REPLACE FUNCTION binsim._has_objects(id integer) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- The objects of an ingest that spans the shards cannot be seen from here until it commits.
    RETURN CASE WHEN binsim._is_spanning() THEN true
        ELSE EXISTS (SELECT FROM binsim._objects_of(id, (NULL, NULL, NULL, NULL, NULL, 1)::binsim._selection)) END;
END $$;

-- The keys and metadata in the shards' answers to a verb.
CREATE OR REPLACE FUNCTION binsim._labels_on_shards(c binsim._collection, verb text, argument text, keys text[] DEFAULT NULL)
RETURNS TABLE (key text, metadata jsonb) LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF c.is_spread THEN
        RETURN QUERY SELECT p.key COLLATE "default", p.metadata
        FROM unnest(binsim._ask(c.id, verb, ARRAY[argument, (keys IS NULL)::text], keys IS NULL, array_remove(keys, NULL))) answer,
            unnest(binsim._unclaimed(c.id, answer::binsim._parcel[])) p;
    END IF;
END $$;

-- The shards' parts of _frequencies or, with `attribute_at`, of _column_sums.
CREATE OR REPLACE FUNCTION binsim._sums_on_shards(id integer, wanted integer[], attribute_at integer, state integer)
RETURNS TABLE (attribute integer, possible bigint, unknown bigint) LANGUAGE plpgsql STABLE AS $$
DECLARE
    c binsim._collection := binsim._spread(id);
BEGIN
    IF c.id IS NOT NULL THEN
        RETURN QUERY SELECT sums.* FROM unnest(binsim._ask(
                id, 'sum', ARRAY[wanted::text, attribute_at::text, state::text], true, binsim._claimed_keys(id))) answer,
            LATERAL (SELECT answer::text[] OFFSET 0) parted (lists),
            unnest(lists[1]::integer[], lists[2]::bigint[], lists[3]::bigint[]) sums;
    END IF;
END $$;

-- One figure of _tally, for all of a collection.
CREATE OR REPLACE FUNCTION binsim._total(id integer, is_spread boolean, figure text) RETURNS bigint
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN binsim._tally(id, figure) + CASE WHEN NOT is_spread THEN 0 ELSE (
        SELECT sum(answer::bigint) FROM unnest(binsim._ask(
            id, 'tally', ARRAY[figure], true, CASE figure WHEN 'objects' THEN binsim._claimed_keys(id) END)) answer) END;
END $$;

-- A statement whose snapshot was taken just before an ingest committed finds the shards ahead of it. Under READ
-- COMMITTED a VOLATILE function has a newer snapshot, so the question can be asked again from inside one.
CREATE OR REPLACE FUNCTION binsim._has_moved_on(collection text, edition bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN edition IS DISTINCT FROM binsim._edition(collection);
END $$;

CREATE OR REPLACE FUNCTION binsim._edition(collection text) RETURNS bigint LANGUAGE sql STABLE
RETURN (
    SELECT u.edition FROM binsim._collection c JOIN binsim._upkeep u ON u.collection_id = c.id WHERE c.name = collection COLLATE "C");

CREATE OR REPLACE FUNCTION binsim._nearest_afresh(
    collection text, key text, k bigint, measure text, present text[], absent text[], unknown text[], bits anycompatible,
    min_similarity float8, max_distance float8, min_known bigint, with_ties boolean, filter jsonpath, require text[],
    exclude text[], among text[]
) RETURNS SETOF binsim.match LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT * FROM binsim.nearest(collection, key, k, measure, present, absent, unknown, bits,
        min_similarity, max_distance, min_known, with_ties, filter, require, exclude, among);
END $$;
