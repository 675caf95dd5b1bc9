-- Rights for other roles. They cover every collection.

CREATE OR REPLACE FUNCTION binsim._check_grant(role text) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- GRANT and REVOKE only warn a role that has nothing to give.
    IF NOT has_table_privilege('binsim._object', 'SELECT WITH GRANT OPTION') THEN
        RAISE 'Only the owner of schema binsim can change the rights on it.' USING ERRCODE = 'insufficient_privilege';
    ELSIF NOT EXISTS (SELECT FROM pg_roles r WHERE r.rolname = role) THEN
        RAISE 'There is no role %.%', coalesce(binsim._quoted(role), 'NULL'),
            binsim._suggestion(role, ARRAY(SELECT r.rolname::text FROM pg_roles r)) USING ERRCODE = 'BS001';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION binsim.grant_read(role text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM binsim._check_grant(role COLLATE "C");
    EXECUTE format('GRANT USAGE ON SCHEMA binsim TO %I', role);
    EXECUTE format('GRANT SELECT ON ALL TABLES IN SCHEMA binsim TO %I', role);
    EXECUTE format('GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA binsim TO %I', role);
END $$;
COMMENT ON FUNCTION binsim.grant_read IS 'Lets a role search and read every collection.';

CREATE OR REPLACE FUNCTION binsim.grant_write(role text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM binsim.grant_read(role);
    EXECUTE format('GRANT INSERT, UPDATE, DELETE ON binsim.objects, binsim._object, binsim._collection, '
        'binsim._attribute, binsim._field, binsim._segment, binsim._slice, binsim._run, binsim._edit, '
        'binsim._pending, binsim._upkeep TO %I', role);
    EXECUTE format('GRANT USAGE ON ALL SEQUENCES IN SCHEMA binsim TO %I', role);
END $$;
COMMENT ON FUNCTION binsim.grant_write IS 'Lets a role read, write, create, optimize and drop collections.';

CREATE OR REPLACE FUNCTION binsim.revoke_access(role text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM binsim._check_grant(role COLLATE "C");
    IF role COLLATE "C" = (SELECT pg_get_userbyid(t.relowner) FROM pg_class t WHERE t.oid = 'binsim._object'::regclass) THEN
        RAISE 'The role % owns the schema.', binsim._quoted(role) USING ERRCODE = 'BS002';
    END IF;
    EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA binsim FROM %1$I;'
        'REVOKE ALL ON ALL SEQUENCES IN SCHEMA binsim FROM %1$I;'
        'REVOKE ALL ON ALL FUNCTIONS IN SCHEMA binsim FROM %1$I; REVOKE ALL ON SCHEMA binsim FROM %1$I', role);
END $$;
COMMENT ON FUNCTION binsim.revoke_access IS 'Takes back what grant_read and grant_write gave a role.';
