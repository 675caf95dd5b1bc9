-- The shard's end of calls.sql.

-- Raises unless this is the shard that the coordinator takes it for, at an edition from `earliest` to the expected one.
CREATE OR REPLACE FUNCTION binsim._check_share(shard integer, expected binsim._expectation, earliest bigint DEFAULT NULL)
RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    here record;
BEGIN
    -- A collection that has had no delivery yet is empty, and at edition 0.
    SELECT (s.coordinator, s.shard, s.shards) = (expected.coordinator, _check_share.shard, expected.shards) AS is_in_place,
        s.coordinator = expected.coordinator AND s.home <> expected.home AS is_anothers,
        coalesce(u.edition, 0) AS edition, coalesce(u.delivered, 0) AS delivered
    INTO here FROM binsim._site s LEFT JOIN binsim._upkeep u ON u.collection_id = expected.collection_id;
    IF here.is_anothers AND shard IS NOT NULL THEN
        RAISE 'serves the database that this one is a copy of.' USING ERRCODE = 'BS005',
            HINT = 'If this one has taken its place, run `binsim db shard`.';
    ELSIF here.edition > expected.edition THEN
        RAISE 'has a later state of the collection than this snapshot sees.' USING ERRCODE = 'serialization_failure',
            HINT = 'Run the statement again, in a new transaction.';
    ELSIF here.edition < coalesce(earliest, expected.edition) OR here.delivered < expected.delivered THEN
        RAISE 'lacks a write that the coordinator has committed.' USING ERRCODE = 'BS006',
            HINT = 'Run `binsim db status` as the schema''s owner, which finishes a write that was cut off. '
                'If the shard was restored, its backup is older than the coordinator.';
    ELSIF here.is_in_place IS NOT TRUE AND shard IS NOT NULL THEN
        RAISE 'is not the database that was given as this shard.' USING ERRCODE = 'BS006',
            HINT = 'Give its right address to `binsim db move-shard`.';
    END IF;
END $$;

-- PL/Proxy calls this and nothing else, so its signature is fixed. Trouble is a row like any answer, because an error
-- would not tell the coordinator which shard it came from. A `rehearsal` is a delivery that is undone after the answer.
CREATE OR REPLACE FUNCTION binsim._serve(
    verb text, revision text, expected text, rehearsal text, arguments text[], shards integer[], items text[],
    OUT shard integer, OUT trouble text[], OUT answer text
) LANGUAGE plpgsql {{PINNED}} SET extra_float_digits = 3 AS $$
DECLARE
    most_rehearsed CONSTANT integer := 100000;
    own_revision text;
    wish binsim._expectation;
    rewritten bigint;
    hint text;
    parameters text;
BEGIN
    shard := shards[1];
    items := array_remove(items, NULL);
    SELECT version_num INTO own_revision FROM binsim._alembic_version;
    IF verb = 'greet' THEN
        answer := ARRAY[split_part(current_setting('server_version'), ' ', 1), own_revision,
            (SELECT s.identity::text FROM binsim._site s), EXISTS (
                -- Not even the time limit ends a process that waits for a dead disk.
                SELECT FROM pg_stat_activity a WHERE a.datname = current_database() AND a.application_name = 'binsim question'
                    AND a.state = 'active' AND a.query_start < now() - 2 * current_setting('statement_timeout')::interval)::text]::text[]::text;
        RETURN;
    ELSIF own_revision <> revision THEN
        RAISE 'has revision % of the binsim schema, and the coordinator has %.', own_revision, revision
            USING ERRCODE = 'BS005', HINT = 'Run `binsim db upgrade` with the newest binsim_db.';
    END IF;
    wish := expected;
    IF verb IN ('receive', 'optimize', 'drop') THEN
        answer := binsim._obey(shard, wish, verb, arguments, items);
    ELSIF rehearsal IS NULL THEN
        answer := binsim._answer_coordinator(shard, wish, verb, arguments, items);
    ELSIF verb IN ('search', 'fetch') AND binsim._tally(wish.collection_id, 'objects') > most_rehearsed THEN
        RAISE 'This transaction has reshaped a large collection on shards, and must commit before it searches or writes it. '
            'Only an ingest by the schema''s owner, in a transaction of its own, can add columns to one.' USING ERRCODE = 'BS004';
    ELSE
        BEGIN
            rewritten := binsim._obey(shard, wish, 'receive', ARRAY[rehearsal], '{}');
            answer := CASE verb WHEN 'rewrite' THEN rewritten::text ELSE binsim._answer_coordinator(shard, wish, verb, arguments, items) END;
            RAISE SQLSTATE 'BS007';
        EXCEPTION WHEN SQLSTATE 'BS007' THEN
            NULL;
        END;
    END IF;
EXCEPTION WHEN OTHERS OR query_canceled THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT, parameters = COLUMN_NAME;
    trouble := ARRAY[SQLSTATE, SQLERRM, hint, parameters];
END $$;
REVOKE ALL ON FUNCTION binsim._serve FROM PUBLIC;

CREATE OR REPLACE FUNCTION binsim._obey(shard integer, expected binsim._expectation, verb text, arguments text[], items text[])
RETURNS bigint LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
    id integer := expected.collection_id;
    received record;
BEGIN
    -- The coordinator forgets what it has delivered, so that must be on disk here.
    PERFORM set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
    PERFORM set_config('binsim.for_coordinator', 'on', true);
    IF verb = 'receive' THEN
        received := binsim._receive(shard, expected, arguments[1]::binsim._delivery);
        PERFORM binsim._weigh_objects(id) WHERE received.must_weigh;
        IF items <> '{}' THEN
            PERFORM binsim._store_parcels(id, ARRAY(SELECT unnest(items)::binsim._parcel));
            PERFORM binsim._keep_up(id), binsim._analyze(objects => cardinality(items));
        END IF;
        RETURN received.rewritten;
    END IF;
    PERFORM binsim._check_share(shard, expected, earliest => 0);
    IF verb = 'drop' THEN
        PERFORM binsim.drop_collection(c.name) FROM binsim._collection c WHERE c.id = expected.collection_id;
        RETURN 0;
    END IF;
    RETURN coalesce((SELECT binsim.optimize(c.name, arguments[1]::boolean) FROM binsim._collection c WHERE c.id = expected.collection_id), 0);
END $$;
