-- How a coordinator calls its shards. docs/shards.md explains the method, and serving.sql is the other end.
--
-- BS005 is the SQLSTATE of a shard that cannot answer. Between the two ends, BS006 says that it lacks a step or a
-- delivery, and 55P03 that it is busy taking one.

-- coordinator.sql puts the call of PL/Proxy in its place. Each of `items` goes to the shard at the same place in
-- `shards`, and each shard that is named answers with one row.
CREATE OR REPLACE FUNCTION binsim._proxy(
    is_patient boolean, verb text, revision text, expected text, rehearsal text, arguments text[], shards integer[], items text[]
) RETURNS TABLE (shard integer, trouble text[], answer text) LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE 'This database has lost the addresses of its shards.' USING ERRCODE = 'BS005', HINT = 'Give them to `binsim db shard` again.';
END $$;

-- What a client needs to know: the time limit if this is a coordinator, and whether a write may have been cut off.
CREATE OR REPLACE FUNCTION binsim._coordination(OUT seconds integer, OUT may_be_unfinished boolean) LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF has_table_privilege('binsim._site'::regclass, 'SELECT') THEN
        SELECT s.seconds, EXISTS (SELECT FROM binsim._spanning t WHERE NOT t.is_settled) INTO seconds, may_be_unfinished FROM binsim._site s;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION binsim._blame(shard integer, what text, way_out text DEFAULT '', state text DEFAULT 'BS005')
RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE 'Shard % (%) %', shard, (SELECT s.names[_blame.shard + 1] FROM binsim._site s), what USING ERRCODE = state, HINT = way_out;
END $$;

-- A shard's server version, revision, identity, and whether a question is stuck on it. Any revision answers this.
CREATE OR REPLACE FUNCTION binsim._greet(shard integer) RETURNS text[]
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET client_min_messages = error AS $$
DECLARE
    reply record;
    cause text;
BEGIN
    -- The first try may only find that the shard has restarted since it was last called.
    FOR attempt IN 1 .. 2 LOOP
        BEGIN
            SELECT * INTO reply FROM binsim._proxy(false, 'greet', NULL, NULL, NULL, NULL, ARRAY[shard], '{NULL}');
            IF reply.trouble IS NULL THEN
                RETURN reply.answer::text[];
            END IF;
            cause := reply.trouble[2];
        EXCEPTION
            WHEN undefined_function OR invalid_schema_name THEN
                PERFORM binsim._blame(shard, 'lacks this revision of the binsim schema.', 'Run `binsim db upgrade`.');
            WHEN SQLSTATE 'BS005' OR lock_not_available THEN  -- The trouble is on the coordinator.
                RAISE;
            WHEN OTHERS THEN
                cause := regexp_replace(split_part(SQLERRM, E'\n', 1), '^.*?\] (PQ\w+|REMOTE \w+): ', '');
        END;
    END LOOP;
    PERFORM binsim._blame(shard, 'is down: ' || cause, 'Start it, or give its new address to `binsim db move-shard`.');
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION binsim._greet FROM PUBLIC;

-- One call of the shards that own `keys`, or with `of_all` of every shard. `items` stand in for the keys if given.
-- It gives the answers by shard, or else the first trouble.
CREATE OR REPLACE FUNCTION binsim._call(
    expected binsim._expectation, is_patient boolean, verb text, arguments text[], of_all boolean, keys text[],
    items text[] DEFAULT NULL, rehearsal text DEFAULT NULL, shards integer[] DEFAULT NULL,
    OUT answers text[], OUT troubled integer, OUT trouble text[]
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    revision text := version_num FROM binsim._alembic_version;
    reply record;
BEGIN
    items := coalesce(items, keys);
    IF keys IS NOT NULL THEN
        shards := ARRAY(SELECT binsim._shard_of(unnest(keys), expected.shards));
    END IF;
    FOR shard IN 0 .. CASE WHEN of_all THEN expected.shards - 1 ELSE -1 END LOOP
        shards := shards || shard;
        items := items || NULL::text;
    END LOOP;
    FOR attempt IN 1 .. 2 LOOP
        answers := array_fill(NULL::text, ARRAY[expected.shards]);
        BEGIN
            FOR reply IN
                SELECT * FROM binsim._proxy(is_patient, verb, revision, expected::text, rehearsal, arguments, shards, items)
            LOOP
                answers[reply.shard + 1] := reply.answer;
                IF reply.trouble IS NOT NULL AND (reply.shard > troubled) IS NOT TRUE THEN
                    troubled := reply.shard;
                    trouble := reply.trouble;
                END IF;
            END LOOP;
            RETURN;
        EXCEPTION WHEN OTHERS THEN
            -- PL/Proxy does not say which shard failed. If each one answers now, the call is safe to make again.
            PERFORM binsim._greet(shard) FROM (SELECT DISTINCT unnest(shards) ORDER BY 1) called (shard);
            IF attempt = 2 THEN
                RAISE 'One of the shards % broke off a call twice: %', (SELECT array_to_string(s.names, ', ') FROM binsim._site s),
                    SQLERRM USING ERRCODE = 'BS005';
            END IF;
        END;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION binsim._raise_trouble(shard integer, trouble text[]) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    state text COLLATE "C" := trouble[1];
BEGIN
    IF state BETWEEN 'BS001' AND 'BS004' OR starts_with(state, '22') THEN  -- The fault is in the question or the data.
        RAISE '%', trouble[2] USING ERRCODE = state, HINT = trouble[3], COLUMN = trouble[4];
    ELSIF state IN ('BS005', 'BS006', '40001') THEN
        PERFORM binsim._blame(shard, trouble[2], trouble[3], replace(state, 'BS006', 'BS005'));
    ELSIF state IN ('57014', '55P03') THEN
        PERFORM binsim._blame(shard, format('gave no answer within %s s.', (SELECT s.seconds FROM binsim._site s)),
            'Try again, or give `binsim db shard` a longer timeout.');
    END IF;
    PERFORM binsim._blame(shard, 'failed: ' || trouble[2], trouble[3]);
END $$;

-- Tells this database from a copy of it: a restored dump, a clone, or a standby that was promoted. A copy of a coordinator
-- may lack writes that the shards have, so they refuse it until `db shard` has checked that.
CREATE OR REPLACE FUNCTION binsim._home() RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF pg_is_in_recovery() THEN
        RAISE 'A standby of a coordinator cannot reach its shards, which may be ahead of it. Connect to the primary.' USING ERRCODE = 'BS002';
    END IF;
    RETURN (
        SELECT concat_ws('/', (pg_control_system()).system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8), d.oid)
        FROM pg_database d WHERE d.datname = current_database());
END $$;

CREATE OR REPLACE FUNCTION binsim._expected(id integer) RETURNS binsim._expectation LANGUAGE plpgsql STABLE AS $$
DECLARE
    expected binsim._expectation;
BEGIN
    SELECT s.identity, binsim._home(), s.shards, id, u.edition, u.delivered INTO expected
    FROM binsim._site s LEFT JOIN binsim._upkeep u ON u.collection_id = id;
    RETURN expected;
END $$;

-- The answers of the shards to a question about a collection, as it is in this snapshot.
CREATE OR REPLACE FUNCTION binsim._ask_as_owner(
    id integer, verb text, arguments text[], of_all boolean, keys text[], items text[], shards integer[]
) RETURNS text[] LANGUAGE plpgsql STABLE SET extra_float_digits = 3 SET client_min_messages = error AS $$
DECLARE
    time_to_commit CONSTANT interval := '2 s';  -- The shards commit a client's write a moment after the coordinator does.
    expected binsim._expectation := binsim._expected(id);
    start timestamptz := clock_timestamp();
    rehearsal text;
    reply record;
BEGIN
    LOOP
        reply := binsim._call(expected, rehearsal IS NOT NULL, verb, arguments, of_all, keys, items, rehearsal, shards);
        IF reply.trouble IS NULL THEN
            RETURN reply.answers;
        ELSIF reply.trouble[1] = 'BS006' AND rehearsal IS NULL AND EXISTS (SELECT FROM binsim._step s WHERE s.collection_id = id) THEN
            IF binsim._has_own_changes(id) THEN
                -- These may yet be rolled back, so the shards make them only for the length of this call.
                rehearsal := binsim._delivery_for(id, stamp => NULL);
                CONTINUE;
            END IF;
            reply := binsim._call(expected, true, 'receive', ARRAY[binsim._delivery_for(id, stamp => NULL)::text], true, NULL);
            CONTINUE WHEN reply.trouble IS NULL;
        END IF;
        IF (clock_timestamp() - start < CASE reply.trouble[1] WHEN 'BS006' THEN time_to_commit
            WHEN '55P03' THEN (SELECT make_interval(secs => s.seconds) FROM binsim._site s) END) IS NOT TRUE THEN
            PERFORM binsim._raise_trouble(reply.troubled, reply.trouble);
        END IF;
        PERFORM pg_sleep_for((clock_timestamp() - start) / 4);
    END LOOP;
END $$;

-- The same for another role. access/visibility.sql gives a pass to whoever may read the collection.
CREATE OR REPLACE FUNCTION binsim._ask_with_pass(
    signature bytea, id integer, verb text, arguments text[], of_all boolean, keys text[], items text[], shards integer[]
) RETURNS text[] LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF verb COLLATE "C" IN ('receive', 'optimize', 'drop')
        OR (signature = (SELECT binsim._signature(s.secret, id, NULL) FROM binsim._secret s)) IS NOT TRUE THEN
        RAISE 'This pass is not valid.' USING ERRCODE = 'insufficient_privilege';
    END IF;
    RETURN binsim._ask_as_owner(id, verb, arguments, of_all, keys, items, shards);
END $$;
REVOKE ALL ON FUNCTION binsim._ask_with_pass FROM PUBLIC;

CREATE OR REPLACE FUNCTION binsim._ask(
    id integer, verb text, arguments text[], of_all boolean, keys text[] DEFAULT NULL, items text[] DEFAULT NULL,
    shards integer[] DEFAULT NULL
) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF has_table_privilege('binsim._secret'::regclass, 'TRIGGER') THEN  -- We grant that to no one.
        RETURN binsim._ask_as_owner(id, verb, arguments, of_all, keys, items, shards);
    END IF;
    RETURN binsim._ask_with_pass(
        (SELECT p.signature FROM binsim._pass p WHERE p.id = _ask.id), id, verb, arguments, of_all, keys, items, shards);
END $$;

-- Has every shard change something, and gives their answers.
CREATE OR REPLACE FUNCTION binsim._tell(
    expected binsim._expectation, is_patient boolean, verb text, arguments text[], keys text[] DEFAULT NULL, items text[] DEFAULT NULL
) RETURNS text[] LANGUAGE plpgsql SET client_min_messages = error AS $$
DECLARE
    reply record := binsim._call(expected, is_patient, verb, arguments, true, keys, items);
BEGIN
    IF reply.trouble IS NOT NULL THEN
        PERFORM binsim._raise_trouble(reply.troubled, reply.trouble);
    END IF;
    RETURN reply.answers;
END $$;
