-- How many of a mask's attributes a stored bit string has, in its head and in its list of later ones.

CREATE OR REPLACE FUNCTION binsim._listed_overlap(later integer[], mask varbit) RETURNS integer
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE COST 10 AS $$
DECLARE
    shared integer := 0;
    attribute_at integer;
BEGIN
    FOREACH attribute_at IN ARRAY later LOOP
        shared := CASE WHEN attribute_at < length(mask) THEN shared + get_bit(mask, attribute_at) ELSE shared END;
    END LOOP;
    RETURN shared;
END $$;

CREATE OR REPLACE FUNCTION binsim._overlap(head varbit, later integer[], mask varbit) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN bit_count(head & binsim._fit(mask, length(head)))::integer + coalesce(binsim._listed_overlap(later, mask), 0);

-- The same, where a NULL mask has every attribute.
CREATE OR REPLACE FUNCTION binsim._ones_within(head varbit, later integer[], mask varbit) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(binsim._overlap(head, later, mask), bit_count(head)::integer + coalesce(cardinality(later), 0));

CREATE OR REPLACE FUNCTION binsim._has_one(head varbit, later integer[], attribute_at integer) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN attribute_at < length(head) THEN get_bit(head, attribute_at) = 1 ELSE (attribute_at = ANY (later)) IS TRUE END;
