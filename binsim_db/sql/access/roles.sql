-- Rights for other roles, on one collection or on all. A role gets privileges on our tables, and a row in _grant that
-- says which collections those reach.

-- Whether a role has our privileges. If not, its rows in _grant are left from a restore, or from a role of the same name
-- that was dropped, and count for nothing.
CREATE OR REPLACE FUNCTION binsim._has_privileges(role name) RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE
RETURN EXISTS (
    SELECT FROM pg_class t, aclexplode(t.relacl) a
    WHERE t.oid = 'binsim._object'::regclass AND a.grantee = to_regrole(quote_ident(role)) AND a.grantee <> t.relowner);

-- Gives a role the privileges on our tables that its rows in _grant call for.
CREATE OR REPLACE FUNCTION binsim._set_privileges(role text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    can_write boolean := (SELECT bool_or(g.can_write) FROM binsim._grant g WHERE g.role = _set_privileges.role);
BEGIN
    EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA binsim FROM %1$I;'
        'REVOKE ALL ON ALL SEQUENCES IN SCHEMA binsim FROM %1$I;'
        'REVOKE ALL ON ALL FUNCTIONS IN SCHEMA binsim FROM %1$I; REVOKE ALL ON SCHEMA binsim FROM %1$I', role);
    IF can_write IS NOT NULL THEN
        EXECUTE format('GRANT USAGE ON SCHEMA binsim TO %1$I; GRANT SELECT ON ALL TABLES IN SCHEMA binsim TO %1$I;'
            'GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA binsim TO %1$I', role);
    END IF;
    IF can_write THEN
        EXECUTE format('GRANT INSERT, UPDATE, DELETE ON binsim.objects, binsim._object, binsim._collection, binsim._attribute, '
            'binsim._field, binsim._segment, binsim._slice, binsim._run, binsim._edit, binsim._pending, binsim._upkeep, '
            'binsim._hash_part, binsim._tenant, binsim._listing, binsim._staged, binsim._concept, binsim._claim, binsim._step, '
            'binsim._unsent TO %1$I;'
            'GRANT USAGE ON ALL SEQUENCES IN SCHEMA binsim TO %1$I', role);
    END IF;
END $$;

-- `rights` is read, write or none. They apply to `collections`, or with NULL to all, later ones included.
CREATE OR REPLACE FUNCTION binsim._change_rights(role text, rights text, collections text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    id integer;
BEGIN
    PERFORM binsim._require_owner('change the rights on it');
    IF NOT EXISTS (SELECT FROM pg_roles r WHERE r.rolname = role) THEN
        RAISE 'There is no role %.%', coalesce(binsim._quoted(role), 'NULL'),
            binsim._suggestion(role, ARRAY(SELECT r.rolname::text FROM pg_roles r)) USING ERRCODE = 'BS001';
    ELSIF role = (SELECT pg_get_userbyid(t.relowner) FROM pg_class t WHERE t.oid = 'binsim._object'::regclass) THEN
        IF rights = 'none' THEN
            RAISE 'The role % owns the schema.', binsim._quoted(role) USING ERRCODE = 'BS002';
        END IF;
        RETURN;
    END IF;
    DELETE FROM binsim._grant g WHERE NOT binsim._has_privileges(g.role);
    IF collections IS NOT NULL THEN
        id := (binsim._find(collections[1])).id;
        PERFORM binsim._secure_tables();
    END IF;
    IF rights <> 'none' THEN
        INSERT INTO binsim._grant AS g VALUES (role, id, rights = 'write')
        ON CONFLICT ON CONSTRAINT _grant_role_collection_id_key DO UPDATE SET can_write = g.can_write OR excluded.can_write;
    ELSIF id IS NOT NULL
        AND EXISTS (SELECT FROM binsim._grant g WHERE g.role = _change_rights.role AND g.collection_id IS NULL) THEN
        RAISE 'The role % has rights on every collection. Revoke those, and then grant the ones that it should keep.',
            binsim._quoted(role) USING ERRCODE = 'BS002';
    ELSE
        DELETE FROM binsim._grant g WHERE g.role = _change_rights.role AND (id IS NULL OR g.collection_id = id);
    END IF;
    PERFORM binsim._set_privileges(role);
END $$;

CREATE OR REPLACE FUNCTION binsim.grant_read(role text) RETURNS void
LANGUAGE sql RETURN binsim._change_rights(role COLLATE "C", 'read', NULL);
COMMENT ON FUNCTION binsim.grant_read(text) IS 'Lets a role search and read every collection.';

CREATE OR REPLACE FUNCTION binsim.grant_read(role text, collection text) RETURNS void
LANGUAGE sql RETURN binsim._change_rights(role COLLATE "C", 'read', ARRAY[collection]);
COMMENT ON FUNCTION binsim.grant_read(text, text) IS 'Lets a role search and read one collection.';

CREATE OR REPLACE FUNCTION binsim.grant_write(role text) RETURNS void
LANGUAGE sql RETURN binsim._change_rights(role COLLATE "C", 'write', NULL);
COMMENT ON FUNCTION binsim.grant_write(text) IS 'Lets a role read, write, create, optimize and drop collections.';

CREATE OR REPLACE FUNCTION binsim.grant_write(role text, collection text) RETURNS void
LANGUAGE sql RETURN binsim._change_rights(role COLLATE "C", 'write', ARRAY[collection]);
COMMENT ON FUNCTION binsim.grant_write(text, text) IS 'Lets a role read, write, optimize and drop one collection.';

CREATE OR REPLACE FUNCTION binsim.revoke_access(role text) RETURNS void
LANGUAGE sql RETURN binsim._change_rights(role COLLATE "C", 'none', NULL);
COMMENT ON FUNCTION binsim.revoke_access(text) IS 'Takes back all that grant_read and grant_write gave a role.';

CREATE OR REPLACE FUNCTION binsim.revoke_access(role text, collection text) RETURNS void
LANGUAGE sql RETURN binsim._change_rights(role COLLATE "C", 'none', ARRAY[collection]);
COMMENT ON FUNCTION binsim.revoke_access(text, text) IS 'Takes back what a role was given on one collection.';

-- With this, a role that has no grant gets as far as the message that names grant_read. It opens no table.
GRANT USAGE ON SCHEMA binsim TO PUBLIC;
