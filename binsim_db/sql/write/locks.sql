-- Who waits for whom. Searches take none of these, and each lasts until its transaction ends.
-- They are taken in this order: the list of shards, the index, then the collection's row, then the attributes.

-- `db shard` has the list of shards to itself. Whoever makes a collection, or writes straight to the shards, shares it.
CREATE OR REPLACE FUNCTION binsim._lock_shards(is_exclusive boolean) RETURNS void LANGUAGE sql
RETURN CASE WHEN is_exclusive THEN pg_advisory_xact_lock({{SHARDS_LOCK}}, 0) ELSE pg_advisory_xact_lock_shared({{SHARDS_LOCK}}, 0) END;

-- Every writer takes this lock. It keeps out only those who drop or reshape the collection.
CREATE OR REPLACE FUNCTION binsim._lock_for_writing(collection text) RETURNS binsim._collection LANGUAGE plpgsql AS $$
DECLARE
    c binsim._collection;
BEGIN
    LOOP
        c := held FROM binsim._collection held WHERE held.name = collection COLLATE "C" AND CASE
            WHEN held.is_spread AND held.name = collection COLLATE "C"
            THEN pg_advisory_xact_lock_shared({{WRITERS_LOCK}}, held.id) IS NOT NULL ELSE true END FOR KEY SHARE;
        EXIT WHEN c.id IS NOT NULL;
        c := binsim._find_to_change(collection);  -- This raises, unless the collection was made anew just now.
    END LOOP;
    IF c.is_share THEN
        PERFORM binsim._refuse_on_shard();
    ELSIF c.follows ? 'kind' THEN
        RAISE 'The collection % follows the table %. Write to that instead, or call binsim.unfollow.',
            binsim._quoted(c.name), binsim._quoted(c.follows ->> 'table') USING ERRCODE = 'BS002';
    END IF;
    RETURN c;
END $$;

-- An ingest has the attributes to itself. Writers that bring a new item or label share them.
CREATE OR REPLACE FUNCTION binsim._lock_attributes(collection_id integer) RETURNS void
LANGUAGE sql RETURN pg_advisory_xact_lock({{ATTRIBUTES_LOCK}}, collection_id);

CREATE OR REPLACE FUNCTION binsim._share_attributes(collection_id integer) RETURNS void
LANGUAGE sql RETURN pg_advisory_xact_lock_shared({{ATTRIBUTES_LOCK}}, collection_id);

-- Whoever changes a collection's segments holds the index's lock. Updating the row in _upkeep then fails if their
-- snapshot is too old to see all the segments.
CREATE OR REPLACE FUNCTION binsim._try_lock_index(id integer) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock({{INDEX_LOCK}}, id) THEN
        RETURN false;
    END IF;
    UPDATE binsim._upkeep SET holder = pg_current_xact_id() WHERE collection_id = id;
    RETURN FOUND;
END $$;

-- Waits for that lock, as an ingest, an optimize or a drop does, and gives the collection's id.
CREATE OR REPLACE FUNCTION binsim._lock_index_of(collection text) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    id integer;
BEGIN
    LOOP
        id := (binsim._find_to_change(collection)).id;
        PERFORM pg_advisory_xact_lock({{INDEX_LOCK}}, id);
        -- The collection may have been dropped, and made anew, during the wait.
        EXIT WHEN binsim._try_lock_index(id);
    END LOOP;
    -- A client is about to lock the shards too, and searches could then not bring them up to a committed step.
    IF binsim._is_spanning() AND EXISTS (SELECT FROM binsim._step s WHERE s.collection_id = id) THEN
        PERFORM binsim._catch_up(id);
    END IF;
    RETURN id;
END $$;

-- `generation` is part of a key, so changing it conflicts with the FOR KEY SHARE that writers hold. But new writers
-- overtake whoever waits for a row. On shards every ingest must wait, so there they first queue for an advisory lock.
CREATE OR REPLACE FUNCTION binsim._exclude_writers(collection_id integer) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    SELECT pg_advisory_xact_lock({{WRITERS_LOCK}}, c.id) FROM binsim._collection c WHERE c.id = collection_id AND c.is_spread;
    UPDATE binsim._collection c SET generation = c.generation + 1 WHERE c.id = collection_id;
END;

-- Waits for every writer, and keeps new ones out. It needs READ COMMITTED: an older snapshot would miss the objects
-- that were committed since, and those would outlive the attributes that give their bits meaning.
CREATE OR REPLACE FUNCTION binsim._lock_for_reshaping(collection_id integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') NOT IN ('read committed', 'read uncommitted') AND NOT EXISTS (
        SELECT FROM binsim._collection c
        WHERE c.id = collection_id AND c.created_at = now()  -- no one else can see it yet
    ) THEN
        RAISE 'Dropping, replacing or widening a collection must see all its objects: use READ COMMITTED.'
            USING ERRCODE = 'BS002';
    END IF;
    PERFORM binsim._exclude_writers(collection_id);
END $$;
