-- A long INSERT on binsim.objects. A view's trigger gets its rows one at a time, and writing them so takes several times
-- the work of writing them together. So after its first few rows, a statement only stages those that are plainly new.
-- They are written as a followed table's are, when it ends or when a row comes that cannot be staged.
--
-- Two settings, which last for the transaction, hold how many rows the statement has written singly, and the number of
-- its staged batch.

-- Writes the staged rows, and starts counting anew.
CREATE OR REPLACE FUNCTION binsim._write_staged() RETURNS void LANGUAGE plpgsql SET work_mem = '256MB' AS $$
DECLARE
    own_batch bigint := nullif(current_setting('binsim.staged_batch', true), '');
    c binsim._collection;
    changes refcursor;
BEGIN
    PERFORM set_config('binsim.staged_batch', '', true), set_config('binsim.rows_inserted', '', true);
    IF own_batch IS NULL THEN
        RETURN;
    END IF;
    FOR c IN
        SELECT * FROM binsim._collection
        WHERE id = ANY (ARRAY(SELECT DISTINCT s.collection_id FROM binsim._staged s WHERE s.batch = own_batch))
    LOOP
        OPEN changes NO SCROLL FOR
            WITH taken AS (DELETE FROM binsim._staged s WHERE s.batch = own_batch AND s.collection_id = c.id RETURNING s.*)
            SELECT 'write', key, items, bits, NULL::varbit, metadata, NULL FROM taken ORDER BY arrival;
        PERFORM binsim._apply_changes(c, changes);
    END LOOP;
END $$;

-- Stages a row if it can. If not, all the rows before it have been written.
CREATE OR REPLACE FUNCTION binsim._stage(c binsim._collection, given binsim.objects) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    written_singly CONSTANT integer := {{BLOCK_BUCKETS}} / 10;
    earlier integer := coalesce(nullif(current_setting('binsim.rows_inserted', true), ''), '0');
    own_batch bigint := nullif(current_setting('binsim.staged_batch', true), '');
    arrived bigint := binsim._next_ordinal();
    -- A term with "=" may be a state and not an item. And reading the stored keys would fail other serializable writers.
    is_plain boolean := coalesce(cardinality(given.unknown), 0) = 0 AND NOT c.has_concepts AND NOT c.reading ? 'bins'
        AND current_setting('transaction_isolation') <> 'serializable' AND CASE
            WHEN c.is_open THEN given.bits IS NULL AND length(c.symmetric_mask) = 0
                AND strpos(array_to_string(given.present, ''), '=') = 0
            ELSE given.present IS NULL AND length(given.bits) > 0 END;
BEGIN
    IF is_plain AND earlier < written_singly THEN
        earlier := set_config('binsim.rows_inserted', (earlier + 1)::text, true);
    ELSIF is_plain THEN
        own_batch := coalesce(own_batch, set_config('binsim.staged_batch', nextval('binsim._turn')::text, true)::bigint);
        given.key := binsim._check_name('A key', given.key, {{MAX_KEY_BYTES}});
        given.metadata := binsim._admit_metadata(c.id, given.metadata);
        INSERT INTO binsim._staged SELECT own_batch, arrived, c.id, given.key, given.present, given.bits, given.metadata
        WHERE NOT EXISTS (SELECT FROM binsim._object o WHERE o.collection_id = c.id AND o.key = given.key) ON CONFLICT DO NOTHING;
        IF FOUND THEN
            RETURN true;
        END IF;
    END IF;
    IF own_batch IS NOT NULL THEN
        PERFORM binsim._write_staged();
    END IF;
    RETURN false;
END $$;
