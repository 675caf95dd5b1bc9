-- A long bit string with few ones is stored in two parts: its head as bits, and the positions of its later ones as a list.

-- The two parts as one string again, which ends with its last one if there is a list.
CREATE OR REPLACE FUNCTION binsim._whole(head varbit, later integer[]) RETURNS varbit
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN later IS NULL THEN head
    ELSE binsim._fit(head, later[cardinality(later)] + 1) | binsim._ones_at(later, later[cardinality(later)] + 1) END;
