-- Giving every stored object the attributes that a new hierarchy or new bins call for.

-- Waits for everyone who writes to a collection or indexes it, and keeps them out.
CREATE OR REPLACE FUNCTION binsim._lock_whole(collection text) RETURNS binsim._collection LANGUAGE plpgsql AS $$
DECLARE
    id integer := binsim._lock_index_of(collection);
BEGIN
    PERFORM binsim._lock_for_reshaping(id);
    PERFORM binsim._lock_attributes(id);
    RETURN binsim._find(collection);
END $$;

-- The parents of every attribute, in a form that is quick to walk. Those of the attribute at position p are
-- `parents[starts[p + 1]]` up to just before `parents[starts[p + 2]]`.
CREATE OR REPLACE FUNCTION binsim._parent_lists(id integer, OUT starts integer[], OUT parents integer[])
LANGUAGE plpgsql STABLE {{PINNED}} AS $$
DECLARE
    own integer[];
BEGIN
    starts := '{1}';
    parents := '{}';
    FOR own IN
        SELECT ARRAY(
            SELECT (SELECT parent.position FROM binsim._attribute parent WHERE parent.lookup = parent_lookup)
            FROM unnest((
                SELECT (SELECT k.parents FROM binsim._concept k WHERE k.lookup = a.lookup) FROM binsim._attribute a
                WHERE a.collection_id = id AND a.position = attribute_at)) parent_lookup)
        FROM generate_series(0, binsim._width(id) - 1) attribute_at
    LOOP
        FOR nth IN 1 .. cardinality(own) LOOP
            parents := array_append(parents, own[nth]);
        END LOOP;
        starts := array_append(starts, cardinality(parents) + 1);
    END LOOP;
END $$;

-- As _with_ancestors, for many objects: it walks the lists of _parent_lists, and reads no table.
CREATE OR REPLACE FUNCTION binsim._climbed(
    starts integer[], parents integer[], INOUT possible varbit, INOUT unknown_bits varbit
) LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    known varbit := coalesce(possible # unknown_bits, possible);
    reached integer[] := binsim._indexes_of_ones(known);
    done integer := 0;
BEGIN
    WHILE done < cardinality(reached) LOOP
        done := done + 1;
        FOR nth IN starts[reached[done] + 1] .. starts[reached[done] + 2] - 1 LOOP
            IF get_bit(known, parents[nth]) = 0 THEN
                known := set_bit(known, parents[nth], 1);
                reached := array_append(reached, parents[nth]);
            END IF;
        END LOOP;
    END LOOP;
    possible := possible | known;
    unknown_bits := nullif(unknown_bits & ~known, binsim._zeros(length(known)));
END $$;

-- An object in which the attribute at each of `sources` has been merged into the one at the same place in `targets`.
CREATE OR REPLACE FUNCTION binsim._merged_into(
    sources integer[], targets integer[], INOUT possible varbit, INOUT unknown_bits varbit
) LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    known varbit := coalesce(possible # unknown_bits, possible);
BEGIN
    FOR nth IN 1 .. cardinality(sources) LOOP
        CONTINUE WHEN get_bit(possible, sources[nth]) = 0;
        possible := set_bit(set_bit(possible, sources[nth], 0), targets[nth], 1);
        IF get_bit(known, sources[nth]) = 1 THEN
            known := set_bit(set_bit(known, sources[nth], 0), targets[nth], 1);
        END IF;
    END LOOP;
    unknown_bits := nullif(possible # known, binsim._zeros(length(known)));
END $$;

CREATE OR REPLACE FUNCTION binsim._store_rewritten(c binsim._collection, changes binsim._change[])
RETURNS void LANGUAGE plpgsql SET work_mem = '256MB' AS $$
DECLARE
    part record;
BEGIN
    SELECT array_agg(key) AS keys, array_agg(binsim._packed(bits, unknown, NULL, NULL)) AS objects,
        array_agg(metadata) AS metadata, array_agg(tenant) AS tenants
    INTO part FROM unnest(changes);
    PERFORM binsim._write_all(c.id, part.keys, part.objects, part.metadata, part.tenants);
    IF c.follows ? 'tenant' THEN
        PERFORM binsim._note_tenants(c, part.tenants, part.objects);
    END IF;
END $$;

-- Merges attributes as _merged_into does, and applies bins and a hierarchy, to the objects in this database. It gives
-- the number that changed, which it has indexed anew.
CREATE OR REPLACE FUNCTION binsim._rewrite(id integer, how binsim._reshaping) RETURNS bigint LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    most_bits_at_once CONSTANT bigint := 500000000;
    c binsim._collection := listed FROM binsim._collection listed WHERE listed.id = _rewrite.id;
    width integer := how.width;
    sources integer[] := how.sources;
    targets integer[] := how.targets;
    bins binsim._bin[] := how.bins;
    starts integer[] := how.starts;
    parents integer[] := how.parents;
    stored record;
    coded record;
    changes binsim._change[] := '{}';
    rewritten bigint := 0;
BEGIN
    FOR stored IN
        SELECT o.key, o.metadata, o.tenant, binsim._fit(binsim._whole(o.bits, o.later_ones), width) AS possible,
            binsim._fit(binsim._whole(o.unknown, o.later_unknown), width) AS unknown_bits
        FROM binsim._object o WHERE o.collection_id = c.id AND width > 0
    LOOP
        coded := binsim._merged_into(sources, targets, stored.possible, stored.unknown_bits);
        IF cardinality(bins) > 0 THEN
            coded := binsim._binned(bins, stored.key, stored.metadata, NULL, coded.possible, coded.unknown_bits);
        END IF;
        IF starts IS NOT NULL THEN
            coded := binsim._climbed(starts, parents, coded.possible, coded.unknown_bits);
        END IF;
        CONTINUE WHEN coded.possible = stored.possible AND coded.unknown_bits IS NOT DISTINCT FROM stored.unknown_bits;
        changes := array_append(changes,
            ('write', stored.key, NULL, coded.possible, coded.unknown_bits, stored.metadata, stored.tenant)::binsim._change);
        rewritten := rewritten + 1;
        IF cardinality(changes) >= least({{CHUNK_ROWS}} / 8, most_bits_at_once / width) THEN
            PERFORM binsim._store_rewritten(c, changes);
            changes := '{}';
        END IF;
    END LOOP;
    IF cardinality(changes) > 0 THEN
        PERFORM binsim._store_rewritten(c, changes);
    END IF;
    IF rewritten > 0 THEN
        PERFORM binsim._optimize(id, everything => false);
    END IF;
    RETURN rewritten;
END $$;

-- The same with the collection's own bins and hierarchy, for all its objects. The caller holds _lock_whole.
CREATE OR REPLACE FUNCTION binsim._rewrite_objects(
    c binsim._collection, sources integer[] DEFAULT '{}', targets integer[] DEFAULT '{}'
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    how binsim._reshaping;
    rewritten bigint;
BEGIN
    how.width := binsim._width(c.id);
    how.sources := sources;
    how.targets := targets;
    how.bins := binsim._bins(c);
    how.claimed := binsim._claimed_keys(c.id);
    IF c.has_hierarchy THEN
        SELECT * INTO how.starts, how.parents FROM binsim._parent_lists(c.id);
    END IF;
    rewritten := binsim._rewrite(c.id, how);
    PERFORM binsim._note_step(c.id, 'rewrite', how);
    -- An object's metadata may be no number. That must come to light now, and not once the step has been committed.
    IF c.is_spread AND NOT binsim._is_spanning() THEN
        rewritten := rewritten + (SELECT sum(theirs::bigint) FROM unnest(binsim._ask(c.id, 'rewrite', NULL, true)) theirs);
    END IF;
    RETURN rewritten;
END $$;
