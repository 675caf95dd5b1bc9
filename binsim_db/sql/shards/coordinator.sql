-- What only a coordinator has. It does nothing in a database where proxy.sql has not been run.
DO $coordinator$
DECLARE
    noted record;
BEGIN
    IF NOT EXISTS (
        SELECT FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace WHERE n.nspname = 'plproxy' AND p.proname = 'binsim_call'
    ) THEN
        RETURN;
    END IF;

    CREATE OR REPLACE FUNCTION binsim._proxy(
        is_patient boolean, verb text, revision text, expected text, rehearsal text, arguments text[], shards integer[], items text[]
    ) RETURNS TABLE (shard integer, trouble text[], answer text) LANGUAGE sql STABLE AS $$
        SELECT * FROM plproxy.binsim_call(
            CASE WHEN is_patient THEN 'binsim_patient' ELSE 'binsim' END, verb, revision, expected, rehearsal, arguments, shards, items)
    $$;

    CREATE OR REPLACE FUNCTION binsim._objects_of(id integer, wanted binsim._selection) RETURNS SETOF binsim._object
    LANGUAGE sql STABLE
    BEGIN ATOMIC
        SELECT * FROM binsim._object o WHERE o.collection_id = id
        UNION ALL SELECT * FROM binsim._objects_on_shards(id, wanted);
    END;

    PERFORM binsim._secure_tables();  -- This makes the secret that passes are signed with.

    FOR noted IN
        SELECT * FROM unnest('{_collection,_attribute,_concept}'::text[]) changed_table,
            (VALUES ('INSERT', 'NEW'), ('UPDATE', 'OLD'), ('UPDATE', 'NEW'), ('DELETE', 'OLD')) events (event, side)
        WHERE changed_table = '_attribute' OR side = 'NEW' OR changed_table = '_concept' AND event = 'DELETE'
    LOOP
        EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER %s ON binsim.%I REFERENCING %s TABLE changed '
            'FOR EACH STATEMENT EXECUTE FUNCTION binsim._note_unsent()',
            lower(format('note_%s_%s', noted.event, noted.side)), noted.event, noted.changed_table, noted.side);
    END LOOP;

    IF NOT EXISTS (SELECT FROM pg_trigger t WHERE t.tgrelid = 'binsim._claim'::regclass AND t.tgname = 'deliver') THEN
        CREATE CONSTRAINT TRIGGER deliver AFTER INSERT OR UPDATE ON binsim._claim DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW WHEN (binsim._is_first_claim(NEW.collection_id)) EXECUTE FUNCTION binsim._deliver_at_commit();
    END IF;
END $coordinator$;
