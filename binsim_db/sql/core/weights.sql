-- The weights of attributes. They are added up as whole numbers of the collection's weight_unit, so that a sum is the
-- same in any order, in SQL and in the client.

CREATE OR REPLACE FUNCTION binsim._weight(c binsim._collection, a binsim._attribute) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(a.weight, a.share, c.other_weight);

CREATE OR REPLACE FUNCTION binsim._in_units(c binsim._collection, weight float8) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (weight / c.weight_unit)::bigint;
