-- From bits to names and labels.

-- How one state of an attribute is written, so that _read_term reads it back. `Attribute.term` in Python agrees.
CREATE OR REPLACE FUNCTION binsim._term(a binsim._attribute, state integer) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN a.name || '=' || CASE state
    WHEN 1 THEN coalesce(a.present_label, 'not ' || a.absent_label, {{YES_LABEL}})
    ELSE coalesce(a.absent_label, 'not ' || a.present_label, {{NO_LABEL}}) END;

-- The attributes at some positions: asymmetric ones by name, symmetric ones with the label of their state in `bits`.
CREATE OR REPLACE FUNCTION binsim._terms_at(collection_id integer, symmetric_mask varbit, bits varbit, positions bigint[])
RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1000
SET search_path = pg_catalog, pg_temp {{BY_INDEX}} AS $$
BEGIN
    RETURN ARRAY(
        SELECT (SELECT CASE WHEN binsim._is_symmetric(symmetric_mask, a.position)
                    THEN binsim._term(a, binsim._state(bits, NULL, a.position)) ELSE a.name END
                FROM binsim._attribute a WHERE a.collection_id = _terms_at.collection_id AND a.position = attribute_at::integer)
        FROM unnest(positions) attribute_at);
END $$;

CREATE OR REPLACE FUNCTION binsim._terms(collection_id integer, symmetric_mask varbit, bits varbit, listed varbit)
RETURNS text[] LANGUAGE sql STABLE PARALLEL SAFE
RETURN binsim._terms_at(collection_id, symmetric_mask, bits, binsim._indexes_of_ones(listed));

CREATE OR REPLACE FUNCTION binsim._names(collection_id integer, listed varbit, later integer[] DEFAULT NULL) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN binsim._terms_at(collection_id, B'', NULL, binsim._indexes_of_ones(listed) || later::bigint[]);

-- The bits with 0 where unknown, exactly `width` wide.
CREATE OR REPLACE FUNCTION binsim._known_bits(bits varbit, unknown_bits varbit, width integer) RETURNS varbit
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE width WHEN 0 THEN B'' ELSE binsim._fit(coalesce(bits # unknown_bits, bits), width) END;

-- An object's `present`: the asymmetric attributes that it has, and the symmetric ones that it knows.
CREATE OR REPLACE FUNCTION binsim._present(
    collection_id integer, symmetric_mask varbit, bits varbit, unknown_bits varbit, later_ones integer[], later_unknown integer[]
) RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1000 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    width integer := greatest(length(bits), length(symmetric_mask));
    listed varbit := binsim._fit(bits, width) | binsim._fit(symmetric_mask, width);
    positions bigint[] := binsim._indexes_of_ones(coalesce(listed # binsim._fit(unknown_bits, width), listed));
BEGIN
    IF later_unknown IS NULL AND (later_ones IS NULL OR later_ones[1] >= width) THEN
        RETURN binsim._terms_at(collection_id, symmetric_mask, bits, positions || later_ones::bigint[]);
    END IF;
    RETURN binsim._terms_at(
        collection_id, symmetric_mask, CASE WHEN later_ones[1] < width THEN binsim._whole(bits, later_ones) ELSE bits END,
        ARRAY(SELECT unnest(positions) UNION SELECT unnest(later_ones) EXCEPT SELECT unnest(later_unknown) ORDER BY 1));
END $$;

-- The state of the attribute at a position: 1, 0, or NULL for unknown. Users' wide views call this, so its signature is
-- fixed, down to the names of its parameters.
CREATE OR REPLACE FUNCTION binsim._state(bits varbit, gaps varbit, place integer) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN place >= length(bits) THEN 0 WHEN get_bit(gaps, place) = 1 THEN NULL ELSE get_bit(bits, place) END;

-- The same at any position, for an object that may have lists.
CREATE OR REPLACE FUNCTION binsim._state_in_parts(
    bits varbit, unknown_bits varbit, later_ones integer[], later_unknown integer[], attribute_at integer
) RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN attribute_at < length(bits) THEN binsim._state(bits, unknown_bits, attribute_at)
    WHEN attribute_at = ANY (later_unknown) THEN NULL WHEN attribute_at = ANY (later_ones) THEN 1 ELSE 0 END;
