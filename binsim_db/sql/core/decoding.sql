-- From bits to names and labels.

-- How one state of an attribute is written, so that _read_term reads it back.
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
                FROM binsim._attribute a WHERE a.collection_id = _terms.collection_id AND a.position = place::integer)
        FROM unnest(binsim._places(listed)) place);
END $$;

CREATE OR REPLACE FUNCTION binsim._names(collection_id integer, listed varbit) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN binsim._terms(collection_id, B'', NULL, listed);

CREATE OR REPLACE FUNCTION binsim._known_bits(bits varbit, gaps varbit, width integer) RETURNS varbit
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE width WHEN 0 THEN B'' ELSE binsim._fit(coalesce(bits # gaps, bits), width) END;

-- An object's `present`: the asymmetric attributes that it has, and the symmetric ones that it knows.
CREATE OR REPLACE FUNCTION binsim._present(collection_id integer, symmetric_mask varbit, bits varbit, gaps varbit)
RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1000 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    width integer := greatest(length(bits), length(symmetric_mask));
    listed varbit := binsim._fit(bits, width) | binsim._fit(symmetric_mask, width);
BEGIN
    RETURN binsim._terms(collection_id, symmetric_mask, bits, coalesce(listed # binsim._fit(gaps, width), listed));
END $$;

-- 1, 0, or NULL for unknown.
CREATE OR REPLACE FUNCTION binsim._state(bits varbit, gaps varbit, place integer) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN place >= length(bits) THEN 0 WHEN get_bit(gaps, place) = 1 THEN NULL ELSE get_bit(bits, place) END;
