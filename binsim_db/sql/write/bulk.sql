-- Writing many objects in one statement, for an ingest and for a followed table.

-- A bucket for each of some objects that are about to be written. Many are laid out together, past all that is pending.
CREATE OR REPLACE FUNCTION binsim._buckets_for(id integer, objects binsim._parts[], sizes integer[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    first bigint := binsim._open_block(id);
    past_pending bigint;
    others bigint;
BEGIN
    IF cardinality(objects) < {{FEWEST_REGROUPED}} THEN
        RETURN ARRAY(SELECT binsim._bucket_in(first) FROM generate_subscripts(objects, 1));
    END IF;
    SELECT max(p.bucket) + 1, count(*) INTO past_pending, others FROM binsim._pending p
    WHERE p.bucket BETWEEN first AND binsim._top(id) - 2 * {{CHUNK_ROWS}};
    first := coalesce(past_pending, first);
    RETURN ARRAY(SELECT first + unnest(binsim._lay_out(objects, others + binsim._indexed_objects(id), sizes)));
END $$;

-- Adds objects, or with `overwrites` replaces those of the same keys. Their items and fields are in the collection already.
-- `ordinals` are those of objects that come from another database.
CREATE OR REPLACE FUNCTION binsim._write_all(
    id integer, keys text[], objects binsim._parts[], metadata jsonb[], tenants text[] DEFAULT NULL,
    overwrites boolean DEFAULT true, ordinals bigint[] DEFAULT NULL, OUT objects_written bigint
) LANGUAGE plpgsql SET work_mem = '256MB' AS $$
DECLARE
    c binsim._collection := stored FROM binsim._collection stored WHERE stored.id = _write_all.id;
    arrival bigint := binsim._next_ordinal();
    units bigint[];
    totals bigint[];
    sizes integer[];
    buckets bigint[];
BEGIN
    IF c.weight_unit IS NOT NULL THEN
        -- Reading all the weights pays only if there are more to look up than that.
        units := binsim._first_units(c, CASE WHEN binsim._width(id) < 10 * cardinality(keys) THEN binsim._width(id) ELSE 0 END);
        totals := ARRAY(SELECT binsim._weighed(c, units, p.bits, p.unknown, p.later_ones, p.later_unknown) FROM unnest(objects) p);
        sizes := ARRAY(SELECT binsim._size(c, NULL, total) FROM unnest(totals) total);
    END IF;
    buckets := binsim._buckets_for(id, objects, sizes);
    WITH written AS (
        INSERT INTO binsim._object AS o (
            bucket, ordinal, collection_id, ones, bits, unknown, later_ones, later_unknown, metadata, key, tenant, weighed)
        SELECT given.bucket, coalesce(ordinals[given.nth], arrival + given.nth), id, coalesce(sizes[given.nth], binsim._ones(given.parts)),
            (given.parts).*, given.metadata, given.key, given.tenant, totals[given.nth]
        FROM (
            SELECT bucket, key, binsim._packed((parts).bits, (parts).unknown, (parts).later_ones, (parts).later_unknown),
                its_metadata, tenant, nth
            FROM (
                SELECT unnest(buckets), unnest(keys), unnest(objects), unnest(metadata), unnest(tenants), generate_subscripts(keys, 1)
            ) listed (bucket, key, parts, its_metadata, tenant, nth)
            ORDER BY bucket OFFSET 0) given (bucket, key, parts, metadata, tenant, nth)
        ON CONFLICT (collection_id, key) DO UPDATE SET
            bucket = CASE WHEN binsim._has_bits(o, (excluded.bits, excluded.unknown, excluded.later_ones, excluded.later_unknown))
                THEN o.bucket ELSE excluded.bucket END,
            ones = excluded.ones, bits = excluded.bits, unknown = excluded.unknown, later_ones = excluded.later_ones,
            later_unknown = excluded.later_unknown, metadata = excluded.metadata, tenant = excluded.tenant, weighed = excluded.weighed,
            ordinal = CASE WHEN ordinals IS NULL THEN o.ordinal ELSE excluded.ordinal END
        WHERE overwrites RETURNING o.bucket
    ), touched AS (
        -- An object that kept a bucket which another has just been given counts as pending, and that covers its edit
        -- too.
        SELECT bucket, bucket IN (SELECT unnest(buckets)) AS is_pending, count(*) AS members FROM written GROUP BY bucket
    ), edits AS (
        INSERT INTO binsim._edit SELECT bucket FROM touched WHERE NOT is_pending
    ), noted AS (
        INSERT INTO binsim._pending SELECT bucket FROM touched WHERE is_pending
    )
    SELECT coalesce(sum(members), 0) INTO objects_written FROM touched;
END $$;

-- Gives stored objects new metadata.
CREATE OR REPLACE FUNCTION binsim._edit_all(id integer, keys text[], new_metadata jsonb[]) RETURNS void
LANGUAGE plpgsql {{BY_ADDRESS}} AS $$
BEGIN
    WITH edited AS (
        UPDATE binsim._object o SET metadata = given.metadata FROM (SELECT unnest(keys), unnest(new_metadata)) given (key, metadata)
        WHERE o.collection_id = id AND o.key = given.key COLLATE "C" RETURNING o.bucket)
    INSERT INTO binsim._edit SELECT DISTINCT bucket FROM edited;
END $$;
