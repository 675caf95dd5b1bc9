-- Giving attributes weights.

-- The unit in which every sum of a collection's weights fits a bigint twice over, also once an open collection and a
-- query have brought all the items that they may. It is NULL if every attribute weighs 1.
--
-- That room leaves an open collection a coarse unit. A power of ten then holds typed weights such as 0.1 exactly.
CREATE OR REPLACE FUNCTION binsim._fitting_unit(c binsim._collection) RETURNS float8 LANGUAGE sql STABLE
RETURN (
    SELECT CASE WHEN is_weighted THEN base ^ ceil(ln(greatest(1e-200, total + room) / 2::float8 ^ 61) / ln(base)) END
    FROM (
        SELECT bool_or(binsim._weight(c, a) <> 1) OR c.other_weight <> 1, coalesce(sum(binsim._weight(c, a)), 0),
            CASE WHEN c.is_open THEN 2 * {{MAX_WIDTH}} * c.other_weight ELSE 0 END,
            CASE WHEN c.is_open AND c.other_weight = 1 THEN 10 ELSE 2 END::float8
        FROM binsim._attribute a WHERE a.collection_id = c.id) facts (is_weighted, total, room, base));

-- Fits a collection's step to the weights of the objects in this database.
CREATE OR REPLACE FUNCTION binsim._choose_step(id integer) RETURNS void LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    steps_in_a_usual_object CONSTANT integer := 128;
    sample_size CONSTANT integer := 200;
    c binsim._collection := stored FROM binsim._collection stored WHERE stored.id = _choose_step.id;
    units bigint[] := binsim._first_units(c, binsim._width(c.id));
BEGIN
    -- With no object to go by, a step is a small part of an attribute.
    SELECT CASE WHEN c.weight_unit IS NOT NULL THEN greatest(1, coalesce(
        nullif(avg(binsim._weighed(c, units, o.bits, o.unknown, o.later_ones, o.later_unknown)), 0) / steps_in_a_usual_object,
        (SELECT avg(weight) / 8 FROM unnest(units) weight))) END
    INTO c.weight_step FROM (SELECT * FROM binsim._object WHERE collection_id = c.id ORDER BY key LIMIT sample_size) o;
    UPDATE binsim._collection reweighed SET weight_step = c.weight_step WHERE reweighed.id = c.id;
END $$;

-- Fits a collection's unit and step to its weights. Returns whether its objects must then be weighed anew.
CREATE OR REPLACE FUNCTION binsim._rescale(id integer) RETURNS boolean LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    c binsim._collection;
    unit float8;
BEGIN
    PERFORM binsim._lock_for_reshaping(id);
    SELECT * INTO c FROM binsim._collection stored WHERE stored.id = _rescale.id;
    unit := binsim._fitting_unit(c);
    IF unit IS NULL AND c.weight_unit IS NULL THEN
        RETURN false;
    END IF;
    UPDATE binsim._collection reweighed SET weight_unit = unit WHERE reweighed.id = c.id;
    PERFORM binsim._choose_step(id), binsim._note_step(id, 'weigh');
    RETURN true;
END $$;

-- Works out each object's weight anew, and the index. The caller holds the index's lock.
CREATE OR REPLACE FUNCTION binsim._weigh_objects(id integer) RETURNS void LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    c binsim._collection := stored FROM binsim._collection stored WHERE stored.id = _weigh_objects.id;
    units bigint[] := binsim._first_units(c, binsim._width(c.id));
BEGIN
    UPDATE binsim._object o SET (weighed, ones) = (
        SELECT total, binsim._size(c, binsim._ones((o.bits, o.unknown, o.later_ones, o.later_unknown)), total)
        FROM (SELECT binsim._weighed(c, units, o.bits, o.unknown, o.later_ones, o.later_unknown) OFFSET 0) own (total))
    WHERE o.collection_id = c.id;
    IF FOUND THEN
        PERFORM binsim._optimize(id, everything => true);
    END IF;
END $$;

-- Works out anew all that follows from a collection's weights.
CREATE OR REPLACE FUNCTION binsim._reweigh(id integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF binsim._rescale(id) THEN
        PERFORM binsim._weigh_objects(id);
    END IF;
END $$;

-- ln(n / m), where n objects know an attribute and m of them have it. Each is taken to be at least 1.
CREATE OR REPLACE FUNCTION binsim._rarity(knowing bigint, having_it bigint) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ln(greatest(knowing, 1)::float8 / greatest(having_it, 1));

CREATE OR REPLACE FUNCTION binsim._weigh_by_rarity(c binsim._collection) RETURNS void
LANGUAGE plpgsql SET enable_nestloop = off AS $$
DECLARE
    everyone bigint := binsim._total(c.id, c.is_spread, 'objects');
BEGIN
    IF everyone < 2 THEN
        RAISE 'Nothing is rare among fewer than two objects. Load % first.', binsim._quoted(c.name) USING ERRCODE = 'BS002';
    END IF;
    UPDATE binsim._attribute a SET weight = coalesce(a.share, 1) * binsim._rarity(n.objects - n.unknown, n.possible - n.unknown)
    FROM binsim._attribute_counts(c.id) n WHERE a.collection_id = c.id AND a.position = n.attribute;
    -- An item that comes later is as rare as one that a single object has.
    UPDATE binsim._collection weighted SET other_weight = binsim._rarity(everyone, 1) WHERE weighted.id = c.id;
END $$;

-- The attributes that a key of set_weights names: one, or all those into which a column was cut, with their shares.
CREATE OR REPLACE FUNCTION binsim._weighed_under(c binsim._collection, spelling text)
RETURNS TABLE (attribute_at integer, part float8) LANGUAGE plpgsql STABLE ROWS 1 AS $$
BEGIN
    IF (binsim._attribute_meant(c, spelling)).position IS NULL THEN
        RETURN QUERY SELECT a.position, coalesce(a.share, 1) FROM binsim._attribute a
        WHERE a.collection_id = c.id
            AND (binsim._is_value_of(a, spelling) OR a.share IS NOT NULL AND binsim._is_value_of(a, spelling || '>'));
    END IF;
    IF NOT FOUND THEN
        RETURN QUERY SELECT binsim._require_attribute(c, spelling), 1::float8;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION binsim._store_weights(c binsim._collection, weights jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    fewest_units CONSTANT float8 := 1e6;  -- A weight of so many units is held to six digits.
    given record;
    unit float8;
BEGIN
    SELECT * INTO given FROM jsonb_each(weights)
    WHERE (value @@ 'strict $ == 0 || $ >= 1e-50 && $ <= 1e50') IS NOT TRUE LIMIT 1;
    IF FOUND THEN
        RAISE 'The weight of % is %. It must be 0, or a number from 1e-50 to 1e50.', binsim._quoted(given.key),
            left(given.value::text, 60) USING ERRCODE = 'BS002';
    END IF;
    SELECT array_agg(attribute_at) AS positions, array_agg(weight) AS weights, min(names) FILTER (WHERE is_twice) AS twice
    INTO given FROM (
        SELECT attribute_at, min(value::float8 * part) AS weight, min(value::float8 * part) < max(value::float8 * part) AS is_twice,
            binsim._quoted(min(key)) || ' and ' || binsim._quoted(max(key)) AS names
        FROM jsonb_each(weights), binsim._weighed_under(c, key) GROUP BY attribute_at) named;
    IF given.twice IS NOT NULL THEN
        RAISE '% give one attribute two different weights.', given.twice USING ERRCODE = 'BS002';
    END IF;
    UPDATE binsim._attribute a SET weight = listed.weight FROM unnest(given.positions, given.weights) listed (attribute_at, weight)
    WHERE a.collection_id = c.id AND a.position = listed.attribute_at;
    unit := binsim._fitting_unit(c);
    SELECT a.name, a.weight INTO given FROM binsim._attribute a
    WHERE a.collection_id = c.id AND a.weight > 0 AND a.weight < fewest_units * unit LIMIT 1;
    IF FOUND THEN
        RAISE 'The weight of % is %, too little beside the others to be added up exactly. Give it 0, or at least %.',
            binsim._quoted(given.name), given.weight, to_char(1.1 * fewest_units * unit, '9.9EEEE') USING ERRCODE = 'BS004';
    END IF;
END $$;

-- All of set_weights but weighing the objects, which the client does more quickly. Returns the collection's id.
CREATE OR REPLACE FUNCTION binsim._give_weights(collection text, weights jsonb) RETURNS integer LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    c binsim._collection := binsim._lock_whole(collection COLLATE "C");
BEGIN
    IF jsonb_typeof(weights) <> 'object' AND weights NOT IN ('"rarity"', '"none"', 'null') THEN
        RAISE 'weights is a JSON object such as {"fever": 2}, or "rarity", or "none".' USING ERRCODE = 'BS002', COLUMN = 'weights';
    END IF;
    c.other_weight := 1;
    UPDATE binsim._collection weighted SET other_weight = 1 WHERE weighted.id = c.id;
    IF weights = '"rarity"' THEN
        PERFORM binsim._weigh_by_rarity(c);
    ELSE
        UPDATE binsim._attribute a SET weight = NULL WHERE a.collection_id = c.id AND a.weight IS NOT NULL;
        PERFORM binsim._store_weights(c, weights) WHERE jsonb_typeof(weights) = 'object';
    END IF;
    RETURN c.id;
END $$;

CREATE OR REPLACE FUNCTION binsim.set_weights(collection text, weights jsonb) RETURNS void LANGUAGE plpgsql {{PINNED}} AS $$
BEGIN
    PERFORM binsim._reweigh(binsim._give_weights(collection, weights));
END $$;
COMMENT ON FUNCTION binsim.set_weights IS
    'Gives attributes weights, as in {"fever": 2}; the rest weigh 1. "rarity" weighs each by how rare it is, and "none" by 1.';
