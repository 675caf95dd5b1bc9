-- Giving an open collection's new items their positions, without making writers wait for each other.
--
-- The positions are cut into blocks, and a writer takes free ones only in a block that it can lock at once. So a
-- position may stay empty for a while: another writer has it but has not committed, or rolled back. Such a hole is no
-- attribute. Every object has 0 there, no measure counts it, and the next new item fills it.

-- Blocks grow with the position. That keeps both the holes and the number of locks small: a million items take 620.
CREATE OR REPLACE FUNCTION binsim._block_of(attribute_at integer) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN floor(64 * ln(1 + (attribute_at + 0.5::float8) / 64));

-- The first few positions from `lowest` on that have no attribute.
CREATE OR REPLACE FUNCTION binsim._free_positions(id integer, lowest integer, wanted integer) RETURNS integer[]
LANGUAGE plpgsql STABLE {{BY_INDEX}} AS $$
BEGIN
    RETURN ARRAY(
        SELECT candidate FROM (SELECT generate_series(lowest, {{MAX_WIDTH}} - 1)) numbers (candidate)
        WHERE (SELECT true FROM binsim._attribute a WHERE a.collection_id = id AND a.position = candidate) IS NULL
        LIMIT wanted);
END $$;

-- Stores items at some positions. It gives false if a position was taken by a transaction that this snapshot cannot
-- see.
CREATE OR REPLACE FUNCTION binsim._place_items(id integer, items text[], positions integer[], first_hole integer)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    placed binsim._attribute[] := ARRAY(
        SELECT (id, attribute_at, item, id || ':' || binsim._fold(item), NULL, NULL, first_hole, NULL, NULL)::binsim._attribute
        FROM unnest(items, positions) given (item, attribute_at));
BEGIN
    IF current_setting('transaction_isolation') IN ('read committed', 'read uncommitted') THEN
        -- Another writer had that item.
        INSERT INTO binsim._attribute SELECT * FROM unnest(placed) ON CONFLICT DO NOTHING;
        RETURN true;
    END IF;
    BEGIN
        INSERT INTO binsim._attribute SELECT * FROM unnest(placed);
        RETURN true;
    EXCEPTION
        WHEN unique_violation THEN
            RETURN false;
        WHEN exclusion_violation THEN
            RAISE 'Another transaction has just added one of these items.' USING ERRCODE = 'serialization_failure';
    END;
END $$;

-- Makes attributes of items that the collection lacks.
CREATE OR REPLACE FUNCTION binsim._add_items(id integer, names text[]) RETURNS void LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    block_locks CONSTANT integer := 6460000;  -- the first key of the lock on block 0
    items text[] := ARRAY(
        SELECT binsim._check_name('An attribute name', btrim(name, {{OUTER_SPACE}}), {{MAX_NAME_BYTES}}) FROM (
            SELECT DISTINCT ON (binsim._fold(name)) name, nth FROM unnest(names) WITH ORDINALITY given (name, nth)
            ORDER BY binsim._fold(name), nth) spelt_once
        ORDER BY nth);
    done integer := 0;  -- how many of the items have a position
    first_hole integer;
    candidate integer;
    positions integer[];
    next_items text[];
BEGIN
    PERFORM binsim._share_attributes(id);
    WHILE done < cardinality(items) LOOP
        first_hole := (binsim._free_positions(id, binsim._dense_before(id), 1))[1];
        candidate := (binsim._free_positions(id, greatest(candidate, first_hole), 1))[1];
        IF candidate IS NULL OR candidate + cardinality(items) - done > {{MAX_WIDTH}} THEN
            RAISE 'A collection may have at most {{MAX_WIDTH}} attributes.' USING ERRCODE = 'BS004';
        END IF;
        IF pg_try_advisory_xact_lock(block_locks + binsim._block_of(candidate), id) THEN
            -- The block's last holder may have committed just before the lock was free, so its positions are read
            -- again.
            positions := ARRAY(
                SELECT free FROM unnest(
                    binsim._free_positions(id, candidate, least(cardinality(items) - done, 2 + candidate / 64))) free
                WHERE binsim._block_of(free) = binsim._block_of(candidate));
            -- A slice would copy all the items each time.
            next_items := ARRAY(SELECT items[done + generate_subscripts(positions, 1)]);
            IF binsim._place_items(id, next_items, positions, first_hole) THEN
                done := done + cardinality(positions);
            ELSE
                candidate := candidate + 1;
            END IF;
        ELSE
            candidate := greatest(candidate + 1, ceil(64 * (exp((binsim._block_of(candidate) + 1) / 64.0) - 1) - 0.5));
        END IF;
    END LOOP;
    -- Searches look for holes from `dense_before` on, so it is brought past a long stretch of new items.
    IF cardinality(positions) > 1 THEN
        UPDATE binsim._attribute a SET dense_before = (binsim._free_positions(id, first_hole, 1))[1]
        WHERE a.collection_id = id AND a.position = positions[cardinality(positions)];
    END IF;
    PERFORM binsim._analyze(attributes => done);
END $$;
