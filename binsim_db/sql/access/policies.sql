-- Row-level security on our own tables. It keeps a role to the collections that it was given, and to the objects that
-- it may see in them. It stays off until the first right for one collection is given or the first table is followed.
-- The schema's owner is never subject to it.

-- The ids of the collections that the current role was given.
CREATE OR REPLACE FUNCTION binsim._granted(to_write boolean) RETURNS int4multirange
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT row_security_active('binsim._grant') THEN
        RETURN '{(,)}';
    END IF;
    -- The policy on _grant shows the role only its own rows. A NULL id makes a range with no ends.
    RETURN (SELECT coalesce(range_agg(int4range(g.collection_id, g.collection_id, '[]')), '{}') FROM binsim._grant g
        WHERE g.can_write OR NOT to_write);
END $$;

-- Those of them that the role sees whole.
CREATE OR REPLACE FUNCTION binsim._accessible(to_write boolean) RETURNS int4multirange
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN binsim._granted(to_write) - (
        SELECT coalesce(range_agg(int4range(c.id, c.id, '[]')), '{}') FROM binsim._collection c
        WHERE CASE WHEN c.follows IS NOT NULL THEN binsim._is_guarded(c) END);
END $$;

CREATE OR REPLACE FUNCTION binsim._replace_policy(table_name text, policy text, definition text) RETURNS void
LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    EXECUTE format('DROP POLICY IF EXISTS %I ON binsim.%I', policy, table_name);
    IF definition IS NOT NULL THEN
        EXECUTE format('CREATE POLICY %I ON binsim.%I %s', policy, table_name, definition);
    END IF;
END $$;

-- Turns row-level security on. With `anew` it writes the policies again even if it is on already.
CREATE OR REPLACE FUNCTION binsim._secure_tables(anew boolean DEFAULT false) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    t record;
BEGIN
    IF NOT anew AND (SELECT relrowsecurity FROM pg_class WHERE oid = 'binsim._secret'::regclass) THEN
        RETURN;
    END IF;
    -- Each table, how a row tells its collection, who may read it, and what else must hold so that a row which is
    -- written cannot turn up in another collection.
    FOR t IN SELECT * FROM (VALUES
        ('_collection', 'id', '_granted', 'true'),
        ('_attribute', 'collection_id', '_accessible', $x$starts_with(lookup, collection_id || ':')$x$),
        ('_concept', 'collection_id', '_granted',
            'binsim._is_lookup_in(collection_id, lookup) AND binsim._is_lookup_in(collection_id, coalesce(title_lookup, lookup))'),
        ('_field', 'collection_id', '_granted', 'true'),
        ('_object', 'collection_id', '_accessible', 'bucket / {{BUCKETS_PER_COLLECTION}} = collection_id'),
        ('_tenant', 'collection_id', '_accessible', 'true'),
        ('_hash_part', 'collection_id', '_accessible', 'true'),
        ('_staged', 'collection_id', '_accessible', 'true'),
        ('_upkeep', 'collection_id', '_accessible', 'true'),
        ('_claim', 'collection_id', '_accessible', 'true'),
        ('_step', 'collection_id', '_accessible', 'true'),
        ('_unsent', 'collection_id', '_accessible', 'true'),
        ('_segment', 'first_bucket', '_accessible',
            'first_bucket + buckets <= binsim._top((first_bucket / {{BUCKETS_PER_COLLECTION}})::integer)'),
        ('_slice', 'first_bucket', '_accessible', 'true'),
        ('_listing', 'first_bucket', '_accessible', 'true'),
        ('_run', 'first_bucket', '_accessible', 'true'),
        ('_pending', 'bucket', '_accessible', 'true'),
        ('_edit', 'bucket', '_accessible', 'true')
    ) listed (name, owner_column, readers, also), LATERAL (
        SELECT CASE WHEN owner_column LIKE '%bucket' THEN format('(%s / {{BUCKETS_PER_COLLECTION}})::integer', owner_column)
            ELSE owner_column END) told (id), format('%s <@ (SELECT binsim._accessible(to_write => true))', id) is_writable
    LOOP
        PERFORM binsim._replace_policy(t.name, 'reads',
                format('FOR SELECT USING (%s <@ (SELECT binsim.%s(to_write => false)))', t.id, t.readers)),
            binsim._replace_policy(t.name, 'inserts', format('FOR INSERT WITH CHECK (%s AND %s)', t.is_writable, t.also)),
            binsim._replace_policy(t.name, 'updates',
                format('FOR UPDATE USING (%1$s) WITH CHECK (%1$s AND %2$s)', t.is_writable, t.also)),
            binsim._replace_policy(t.name, 'deletes', format('FOR DELETE USING (%s)', t.is_writable));
        EXECUTE format('ALTER TABLE binsim.%I ENABLE ROW LEVEL SECURITY', t.name);
    END LOOP;
    PERFORM binsim._replace_policy('_grant', 'reads',
        $x$FOR SELECT USING (CASE WHEN pg_has_role(to_regrole(quote_ident(role))::oid, 'USAGE')
            THEN binsim._has_privileges(role) END)$x$);
    ALTER TABLE binsim._grant ENABLE ROW LEVEL SECURITY;
    ALTER TABLE binsim._secret ENABLE ROW LEVEL SECURITY;
    INSERT INTO binsim._secret SELECT gen_random_uuid()::text || gen_random_uuid() WHERE NOT EXISTS (SELECT FROM binsim._secret);
END $$;

-- The policies that show a role its part of a guarded collection. Each collection has its own, so that a statement asks
-- only the tables whose objects it meets, and each of them once.
CREATE OR REPLACE FUNCTION binsim._write_policies(c binsim._collection) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    policy text := 'follows_' || c.id;
    -- The policy on _collection hides this row from a role that was not given the collection.
    own_row text := format('FROM binsim._collection c WHERE c.id = %s', c.id);
    opening text := CASE WHEN c.follows ? 'kind' THEN format('FOR SELECT USING (collection_id = %s AND ', c.id) END;
    tenants text := format('(SELECT binsim._visible_tenants(c) %s)', own_row);
BEGIN
    PERFORM binsim._replace_policy('_tenant', policy, opening || format('tenant = ANY (%s::text[]))', tenants)),
        binsim._replace_policy('_object', policy, opening || format(
            'coalesce(tenant = ANY (%s::text[]), key IN (SELECT binsim._visible_keys(c) %s)))', tenants, own_row)),
        binsim._replace_policy('_attribute', policy, opening || CASE
            WHEN c.is_open THEN format('binsim._state((SELECT binsim._visible_items(c) %s), NULL, position) = 1)', own_row)
            ELSE format('EXISTS (SELECT %s))', own_row) END);
END $$;
