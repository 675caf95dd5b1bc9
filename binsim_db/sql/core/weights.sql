-- The weights of attributes. They are added up as whole numbers of the collection's weight_unit, so that a sum is the
-- same in any order, in SQL and in the client.

CREATE OR REPLACE FUNCTION binsim._weight(c binsim._collection, a binsim._attribute) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(a.weight, a.share, c.other_weight);

CREATE OR REPLACE FUNCTION binsim._in_units(c binsim._collection, weight float8) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (weight / c.weight_unit)::bigint;

-- What a new item weighs. A closed collection has none, and its unit leaves no room for one.
CREATE OR REPLACE FUNCTION binsim._other_units(c binsim._collection) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN c.is_open THEN binsim._in_units(c, c.other_weight) ELSE 0 END;

-- The weights at some positions, in units. One that has no attribute is a query's new item.
CREATE OR REPLACE FUNCTION binsim._units_at(id integer, positions integer[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE PARALLEL SAFE {{BY_INDEX}} AS $$
DECLARE
    c binsim._collection := stored FROM binsim._collection stored WHERE stored.id = _units_at.id;
BEGIN
    RETURN ARRAY(
        SELECT binsim._in_units(c, coalesce((
            SELECT binsim._weight(c, a) FROM binsim._attribute a WHERE a.collection_id = c.id AND a.position = attribute_at
        ), c.other_weight)) FROM unnest(positions) attribute_at);
END $$;

-- The weights of the first so many positions, to spare looking each one up.
CREATE OR REPLACE FUNCTION binsim._first_units(c binsim._collection, positions integer) RETURNS bigint[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN c.weight_unit IS NOT NULL THEN binsim._units_at(c.id, ARRAY(SELECT generate_series(0, positions - 1))) END;

-- The weight of those ones of a stored bit string that a mask has too, or with no mask of them all.
CREATE OR REPLACE FUNCTION binsim._weight_within(id integer, first_units bigint[], head varbit, later integer[], mask varbit)
RETURNS bigint LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    total bigint := 0;
    attribute_at integer;
    to_look_up integer[];
BEGIN
    IF head IS NULL THEN
        RETURN 0;
    END IF;
    FOREACH attribute_at IN ARRAY
        binsim._indexes_of_ones(coalesce(head & binsim._fit(mask, length(head)), head))::integer[] || later
    LOOP
        IF attribute_at < length(head) OR mask IS NULL OR substring(mask FROM attribute_at + 1 FOR 1) = B'1' THEN
            IF attribute_at < cardinality(first_units) THEN
                total := total + first_units[attribute_at + 1];
            ELSE
                to_look_up := array_append(to_look_up, attribute_at);
            END IF;
        END IF;
    END LOOP;
    IF to_look_up IS NOT NULL THEN
        total := total + (SELECT sum(units) FROM unnest(binsim._units_at(id, to_look_up)) units);
    END IF;
    RETURN total;
END $$;

-- The weight of the attributes that a mask marks. Unlike _weight_within it suits a full mask, and passes over holes.
CREATE OR REPLACE FUNCTION binsim._weight_of_all(c binsim._collection, mask varbit) RETURNS bigint
LANGUAGE plpgsql STABLE PARALLEL SAFE {{BY_INDEX}} AS $$
BEGIN
    RETURN CASE WHEN c.weight_unit IS NOT NULL THEN (
        SELECT coalesce(sum(binsim._in_units(c, binsim._weight(c, a))), 0) FROM binsim._attribute a
        WHERE a.collection_id = c.id AND a.position < length(mask) AND get_bit(mask, least(a.position, length(mask) - 1)) = 1) END;
END $$;

-- An object's column `weighed`: the weight of what it is known to have, or NULL in a collection without weights.
CREATE OR REPLACE FUNCTION binsim._weighed(
    c binsim._collection, first_units bigint[], bits varbit, unknown_bits varbit, later_ones integer[], later_unknown integer[]
) RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN c.weight_unit IS NOT NULL THEN binsim._weight_within(c.id, first_units, bits, later_ones, NULL)
    - binsim._weight_within(c.id, first_units, unknown_bits, later_unknown, NULL) END;

-- Its column `ones`, by which the index bounds it. Under weights that is no count, but its weight in whole steps.
-- `sizes` in store/weights.py agrees.
CREATE OR REPLACE FUNCTION binsim._size(c binsim._collection, ones integer, weighed bigint) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN weighed IS NULL THEN ones ELSE least(weighed / c.weight_step, {{LARGEST_SIZE}}) END;
