-- INSERT, UPDATE and DELETE on binsim.objects. No other view can be written.

-- A row of the view may describe its object twice, as when it is copied from the view. The two must agree.
CREATE OR REPLACE FUNCTION binsim._check_agreement(bits varbit, by_names binsim._parts) RETURNS void
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF NOT binsim._same_bits(bits, binsim._whole(coalesce(by_names.bits # by_names.unknown, by_names.bits), by_names.later_ones)) THEN
        RAISE 'The columns present and bits describe different objects. Give only one of them.' USING ERRCODE = 'BS002';
    END IF;
END $$;

-- Upkeep waits for the end of the statement, when all its objects can be laid out together. Until then, a setting that
-- lasts for the transaction lists the collections whose turn it is.
CREATE OR REPLACE FUNCTION binsim._collections_to_keep_up() RETURNS integer[] LANGUAGE sql STABLE
RETURN coalesce(nullif(current_setting('binsim.to_keep_up', true), ''), '{}')::integer[];

CREATE OR REPLACE FUNCTION binsim._keep_up_later(id integer) RETURNS text LANGUAGE sql VOLATILE
RETURN set_config('binsim.to_keep_up', (array_remove(binsim._collections_to_keep_up(), id) || id)::text, true);

CREATE OR REPLACE FUNCTION binsim._keep_up_after_statement() RETURNS trigger LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    id integer;
BEGIN
    PERFORM binsim._write_staged();
    FOREACH id IN ARRAY binsim._collections_to_keep_up() LOOP
        PERFORM set_config('binsim.to_keep_up', '', true), binsim._keep_up(id);
    END LOOP;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION binsim._insert_object() RETURNS trigger LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    c binsim._collection := binsim._lock_for_writing(NEW.collection);
    coded binsim._parts;
BEGIN
    IF binsim._stage(c, NEW) THEN
        RETURN NEW;
    ELSIF c.is_spread THEN
        PERFORM binsim._claim_keys(c, ARRAY[NEW.key]);
    END IF;
    coded := binsim._encode_to_store(c, NEW.present, NULL, NEW.unknown, CASE WHEN NEW.present IS NULL THEN NEW.bits END, false);
    IF c.reading ? 'bins' THEN
        NEW.metadata := binsim._metadata_with_numbers(c, NEW.key, NEW.present, NEW.unknown, NEW.metadata);
    END IF;
    IF NEW.present IS NOT NULL AND NEW.bits IS NOT NULL THEN
        PERFORM binsim._check_agreement(NEW.bits, coded);
    END IF;
    IF binsim._store(c, NEW.key, coded, NEW.metadata, 'error') = 'unchanged' THEN
        RETURN NULL;
    ELSIF binsim._is_turn_to_keep_up() THEN
        PERFORM binsim._keep_up_later(c.id);
    END IF;
    RETURN NEW;
END $$;

-- Locks the object behind a row of the view; NULL if it is gone. Unlike a table, a view cannot work out a statement's
-- WHERE and SET again for a row that has changed, so going on would lose that change.
CREATE OR REPLACE FUNCTION binsim._lock_as_seen(
    c binsim._collection, seen binsim.objects, same_bits boolean, same_metadata boolean
) RETURNS binsim._object LANGUAGE plpgsql AS $$
DECLARE
    stored binsim._object;
    whole binsim._object;
BEGIN
    IF c.is_spread THEN
        PERFORM binsim._claim_keys(c, ARRAY[seen.key]);
    END IF;
    SELECT * INTO stored FROM binsim._object o WHERE o.collection_id = c.id AND o.key = seen.key FOR NO KEY UPDATE;
    whole := CASE WHEN same_bits THEN binsim._joined(stored) END;
    IF FOUND AND (same_metadata AND coalesce(stored.metadata, '{}') <> seen.metadata OR same_bits AND NOT (
        binsim._same_bits(coalesce(whole.bits # whole.unknown, whole.bits), seen.bits)
        AND binsim._names(c.id, whole.unknown) = seen.unknown
    )) THEN
        RAISE 'The object % changed while this statement ran.', binsim._quoted(seen.key)
            USING ERRCODE = 'serialization_failure',
            HINT = 'Run it again, unless its FROM clause matches this object twice.';
    END IF;
    RETURN stored;
END $$;

CREATE OR REPLACE FUNCTION binsim._update_object() RETURNS trigger LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    c binsim._collection := binsim._lock_for_writing(OLD.collection);
    by_names boolean := coalesce(NEW.present <> OLD.present, false);
    by_bits boolean := coalesce(NEW.bits <> OLD.bits, false);
    by_unknown boolean := NEW.unknown IS DISTINCT FROM OLD.unknown;
    by_metadata boolean := NEW.metadata IS DISTINCT FROM OLD.metadata;
    stored binsim._object;
    whole binsim._object;
    stated varbit;
    coded binsim._parts;
BEGIN
    IF NEW.collection IS DISTINCT FROM OLD.collection THEN
        RAISE 'An object cannot move to another collection. INSERT it there and DELETE it here.'
            USING ERRCODE = 'BS002';
    END IF;
    IF (NEW.bits IS NULL OR NEW.present IS NULL) AND NOT (by_names OR by_bits) THEN
        RAISE 'An object needs present or bits. To empty it, set present to ''{}''.' USING ERRCODE = 'BS002';
    END IF;
    IF c.reading ? 'bins' THEN
        NEW.metadata := binsim._metadata_with_numbers(
            c, NEW.key, NEW.present, NEW.unknown, NEW.metadata, overrules => NOT by_metadata);
        by_metadata := NEW.metadata IS DISTINCT FROM OLD.metadata;
    END IF;
    stored := binsim._lock_as_seen(c, OLD, by_names OR by_bits OR by_unknown, by_metadata);
    IF stored.key IS NULL THEN
        RETURN NULL;
    END IF;

    IF by_names OR by_bits OR by_unknown THEN
        whole := binsim._joined(stored);
        -- The column that was set wins: an attribute given a state is no longer unknown.
        IF NOT by_unknown AND stored.unknown IS NOT NULL THEN
            stated := CASE WHEN by_names
                THEN (binsim._read_terms(c, binsim._width(c.id), NEW.present, true)).named ELSE NEW.bits END;
            NEW.unknown := binsim._names(c.id, whole.unknown & ~binsim._fit(stated, length(whole.unknown)));
        END IF;
        IF by_unknown AND c.is_open THEN  -- Its new items must exist before the width is read.
            PERFORM binsim._encode_to_store(c, NULL, NULL, NEW.unknown, NULL::text, false);
        END IF;
        coded := binsim._encode_to_store(c, CASE WHEN by_names THEN NEW.present END, NULL, NEW.unknown, CASE
            WHEN by_names THEN NULL WHEN by_bits THEN NEW.bits
            ELSE binsim._known_bits(whole.bits, whole.unknown, binsim._width(c.id)) END, false);
        IF by_names AND by_bits THEN
            PERFORM binsim._check_agreement(NEW.bits, coded);
        END IF;
    ELSE
        coded := (stored.bits, stored.unknown, stored.later_ones, stored.later_unknown);
    END IF;
    IF c.reading ? 'bins' THEN
        coded := binsim._settled(c, OLD.key, CASE WHEN by_metadata THEN NEW.metadata ELSE stored.metadata END, stored.metadata, coded);
    END IF;

    IF NEW.key <> OLD.key THEN
        PERFORM binsim._claim_keys(c, ARRAY[NEW.key]);
    END IF;
    IF NEW.key <> OLD.key AND EXISTS (SELECT FROM binsim._object o WHERE o.collection_id = c.id AND o.key = NEW.key) THEN
        RAISE 'The collection % has the key % already.', binsim._quoted(c.name), binsim._quoted(NEW.key) USING ERRCODE = 'BS003';
    END IF;
    PERFORM binsim._overwrite(c, stored, binsim._check_name('A key', NEW.key, {{MAX_KEY_BYTES}}), coded,
        CASE WHEN by_metadata THEN binsim._admit_metadata(c.id, NEW.metadata) ELSE stored.metadata END);
    IF binsim._is_turn_to_keep_up() THEN
        PERFORM binsim._keep_up_later(c.id);
    END IF;
    RETURN NEW;
END $$;

CREATE OR REPLACE FUNCTION binsim._delete_object() RETURNS trigger LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    c binsim._collection := binsim._lock_for_writing(OLD.collection);
BEGIN
    PERFORM binsim._lock_as_seen(c, OLD, true, true);
    DELETE FROM binsim._object o WHERE o.collection_id = c.id AND o.key = OLD.key;
    RETURN CASE WHEN FOUND THEN OLD END;
END $$;

CREATE OR REPLACE TRIGGER insert_object INSTEAD OF INSERT ON binsim.objects
FOR EACH ROW EXECUTE FUNCTION binsim._insert_object();
CREATE OR REPLACE TRIGGER update_object INSTEAD OF UPDATE ON binsim.objects
FOR EACH ROW EXECUTE FUNCTION binsim._update_object();
CREATE OR REPLACE TRIGGER delete_object INSTEAD OF DELETE ON binsim.objects
FOR EACH ROW EXECUTE FUNCTION binsim._delete_object();
CREATE OR REPLACE TRIGGER keep_up AFTER INSERT OR UPDATE ON binsim.objects
FOR EACH STATEMENT EXECUTE FUNCTION binsim._keep_up_after_statement();

CREATE OR REPLACE FUNCTION binsim._refuse_write() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'The view binsim.% cannot be written. Use binsim.create_collection, binsim.drop_collection or binsim.objects.',
        TG_TABLE_NAME USING ERRCODE = 'BS002';
END $$;

CREATE OR REPLACE TRIGGER refuse_write INSTEAD OF INSERT OR UPDATE OR DELETE ON binsim.collections
FOR EACH ROW EXECUTE FUNCTION binsim._refuse_write();
CREATE OR REPLACE TRIGGER refuse_write INSTEAD OF INSERT OR UPDATE OR DELETE ON binsim.attributes
FOR EACH ROW EXECUTE FUNCTION binsim._refuse_write();
