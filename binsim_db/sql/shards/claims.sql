-- Writes through a coordinator. PL/Proxy commits each call by itself, so a write cannot go straight to its shard and
-- still be rolled back. It claims its key instead, and is made here as in any database. delivering.sql sends it on later.

CREATE OR REPLACE FUNCTION binsim._is_claimed(id integer, wanted text) RETURNS boolean
LANGUAGE plpgsql STABLE {{BY_INDEX}} AS $$
BEGIN
    RETURN EXISTS (SELECT FROM binsim._claim k WHERE k.collection_id = id AND k.key = wanted COLLATE "C");
END $$;

CREATE OR REPLACE FUNCTION binsim._claimed_keys(id integer) RETURNS text[] LANGUAGE sql STABLE
RETURN ARRAY(SELECT k.key FROM binsim._claim k WHERE k.collection_id = id);

-- The shards' objects of some keys, whether or not those are claimed.
CREATE OR REPLACE FUNCTION binsim._fetch(c binsim._collection, keys text[]) RETURNS SETOF binsim._parcel[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    keys_at_once CONSTANT integer := 10000;
BEGIN
    FOR start IN 1 .. cardinality(keys) BY keys_at_once LOOP
        RETURN QUERY SELECT answer::binsim._parcel[]
        FROM unnest(binsim._ask(c.id, 'fetch', NULL, false, keys[start:start + keys_at_once - 1])) answer
        WHERE answer <> '{}';
    END LOOP;
END $$;

-- Whoever writes objects calls this first. It locks their keys, and brings here those objects that are on the shards.
CREATE OR REPLACE FUNCTION binsim._claim_keys(c binsim._collection, keys text[]) RETURNS void LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    fresh text[];
BEGIN
    IF NOT c.is_spread THEN
        RETURN;
    END IF;
    -- Under a snapshot that still sees a claim which has been delivered, this fails as any stale write does.
    PERFORM FROM binsim._claim k WHERE k.collection_id = c.id AND k.key = ANY (keys COLLATE "C") ORDER BY k.key FOR UPDATE;
    WITH claimed AS (
        INSERT INTO binsim._claim SELECT DISTINCT c.id, given COLLATE "C" FROM unnest(keys) given
        WHERE octet_length(given) <= {{MAX_KEY_BYTES}} ORDER BY 2  -- The write itself refuses any other key.
        ON CONFLICT (collection_id, key) DO UPDATE SET is_renewed = true RETURNING key, is_renewed)
    SELECT array_agg(key) INTO fresh FROM claimed WHERE NOT is_renewed;
    PERFORM binsim._store_parcels(c.id, parcels) FROM binsim._fetch(c, coalesce(fresh, '{}')) parcels;
END $$;

-- Whether a client has its own connections to the shards in this transaction, and makes its steps there itself.
CREATE OR REPLACE FUNCTION binsim._is_spanning() RETURNS boolean LANGUAGE sql STABLE
RETURN current_setting('binsim.spans_shards', true) IS NOT DISTINCT FROM 'on';

-- An ingest would fail a client that is reading all the objects of one snapshot, so it waits for this lock. Only a
-- transaction that cannot write may hold it, since the ingest keeps writers waiting.
CREATE OR REPLACE FUNCTION binsim._begin_long_read(id integer) RETURNS boolean LANGUAGE sql
RETURN CASE WHEN current_setting('transaction_read_only')::boolean AND current_setting('transaction_isolation') = 'repeatable read'
    AND EXISTS (SELECT FROM binsim._collection c WHERE c.id = _begin_long_read.id AND c.is_spread)
    THEN pg_try_advisory_xact_lock_shared({{READING_LOCK}}, id) END;

CREATE OR REPLACE FUNCTION binsim._wait_for_long_reads(id integer) RETURNS void LANGUAGE plpgsql SET lock_timeout = 0 AS $$
BEGIN
    PERFORM set_config('lock_timeout', s.seconds || 's', true) FROM binsim._site s;
    PERFORM pg_advisory_xact_lock({{READING_LOCK}}, id);
EXCEPTION WHEN lock_not_available THEN
    NULL;  -- Writers have waited long enough, so the reader will have to start again.
END $$;

-- Notes a change that has been made to all the objects here, for the shards to make too. The caller holds the index's
-- lock, and keeps writers out. receiving.sql lists the actions.
CREATE OR REPLACE FUNCTION binsim._note_step(id integer, action text, details binsim._reshaping DEFAULT NULL) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    WITH next AS (
        UPDATE binsim._upkeep u SET edition = u.edition + 1 FROM binsim._collection c
        WHERE u.collection_id = _note_step.id AND c.id = _note_step.id AND c.is_spread RETURNING u.edition)
    INSERT INTO binsim._step SELECT id, edition, pg_current_xact_id(), action, coalesce(to_jsonb(details), '{}') FROM next;
END $$;
