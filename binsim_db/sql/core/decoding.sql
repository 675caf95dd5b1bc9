-- From bits to names and labels.

-- How one state of an attribute is written, so that _read_term reads it back. `Attribute.term` in Python agrees.
CREATE OR REPLACE FUNCTION binsim._term(a binsim._attribute, state integer) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN a.name || '=' || CASE state
    WHEN 1 THEN coalesce(a.present_label, 'not ' || a.absent_label, {{YES_LABEL}})
    ELSE coalesce(a.absent_label, 'not ' || a.present_label, {{NO_LABEL}}) END;

-- The listed attributes: asymmetric ones by name, symmetric ones with the label of their state in `bits`.
CREATE OR REPLACE FUNCTION binsim._terms(collection_id integer, symmetric_mask varbit, bits varbit, listed varbit)
RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1000
SET search_path = pg_catalog, pg_temp {{BY_INDEX}} AS $$
BEGIN
    RETURN ARRAY(
        SELECT (SELECT CASE WHEN binsim._is_symmetric(symmetric_mask, a.position)
                    THEN binsim._term(a, binsim._state(bits, NULL, a.position)) ELSE a.name END
                FROM binsim._attribute a WHERE a.collection_id = _terms.collection_id AND a.position = attribute_at::integer)
        FROM unnest(binsim._indexes_of_ones(listed)) attribute_at);
END $$;

CREATE OR REPLACE FUNCTION binsim._names(collection_id integer, listed varbit) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN binsim._terms(collection_id, B'', NULL, listed);

-- The bits with 0 where unknown, exactly `width` wide.
CREATE OR REPLACE FUNCTION binsim._known_bits(bits varbit, unknown_bits varbit, width integer) RETURNS varbit
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE width WHEN 0 THEN B'' ELSE binsim._fit(coalesce(bits # unknown_bits, bits), width) END;

-- An object's `present`: the asymmetric attributes that it has, and the symmetric ones that it knows.
CREATE OR REPLACE FUNCTION binsim._present(collection_id integer, symmetric_mask varbit, bits varbit, unknown_bits varbit)
RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1000 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    width integer := greatest(length(bits), length(symmetric_mask));
    listed varbit := binsim._fit(bits, width) | binsim._fit(symmetric_mask, width);
BEGIN
    RETURN binsim._terms(collection_id, symmetric_mask, bits, coalesce(listed # binsim._fit(unknown_bits, width), listed));
END $$;

-- The state of the attribute at a position: 1, 0, or NULL for unknown. Users' wide views call this, so its signature is
-- fixed, down to the names of its parameters.
CREATE OR REPLACE FUNCTION binsim._state(bits varbit, gaps varbit, place integer) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN place >= length(bits) THEN 0 WHEN get_bit(gaps, place) = 1 THEN NULL ELSE get_bit(bits, place) END;
