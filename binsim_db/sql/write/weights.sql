-- Giving attributes weights.

-- Works out anew all that follows from a collection's weights. The caller holds the index's lock.
CREATE OR REPLACE FUNCTION binsim._reweigh(id integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    c binsim._collection := stored FROM binsim._collection stored WHERE stored.id = _reweigh.id;
    total float8;
    is_weighted boolean;
BEGIN
    PERFORM binsim._lock_for_reshaping(id);
    SELECT sum(binsim._weight(c, a)), bool_or(binsim._weight(c, a) <> 1) INTO total, is_weighted
    FROM binsim._attribute a WHERE a.collection_id = id;
    -- Every sum must fit a bigint, also once an open collection and a query have brought all the items that they may.
    total := coalesce(total, 0) + CASE WHEN c.is_open THEN 2.0 * {{MAX_WIDTH}} * c.other_weight ELSE 0 END;
    UPDATE binsim._collection reweighed SET weight_unit = CASE WHEN is_weighted OR c.other_weight <> 1
        THEN 2::float8 ^ (ceil(ln(greatest(total, 1e-200)) / ln(2::float8)) - 61) END
    WHERE reweighed.id = c.id;
END $$;

CREATE OR REPLACE FUNCTION binsim.set_weights(collection text, weights jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    id integer := binsim._lock_index_of(collection COLLATE "C");
    c binsim._collection;
    everyone record;
BEGIN
    PERFORM binsim._lock_for_reshaping(id);
    c := binsim._find(collection COLLATE "C");
    UPDATE binsim._attribute a SET weight = NULL WHERE a.collection_id = id AND a.weight IS NOT NULL;
    IF jsonb_typeof(weights) = 'object' THEN
        UPDATE binsim._attribute a SET weight = given.value::float8 FROM (
            SELECT binsim._require_attribute(c, key), value FROM jsonb_each(weights)) given (attribute_at, value)
        WHERE a.collection_id = id AND a.position = given.attribute_at;
    END IF;
    PERFORM binsim._reweigh(id);
END $$;
COMMENT ON FUNCTION binsim.set_weights IS
    'Gives attributes weights, as in {"fever": 2}; the rest weigh 1. "rarity" weighs each by how rare it is, and "none" by 1.';
