-- Functions for anyone's own bit columns. They inline, so they must not be STRICT or have a SET clause.
-- Each is spelt in its fewest bit operations: going through the four counts would repeat them.

CREATE OR REPLACE FUNCTION binsim._unequal_widths(a varbit, b varbit) RETURNS bigint
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE COST 1 AS $$
BEGIN
    RAISE 'Bit strings of % and % bits cannot be compared.', pg_catalog.length(a), pg_catalog.length(b)
        USING ERRCODE = 'BS002';
END $$;

CREATE OR REPLACE FUNCTION binsim._shared(a varbit, b varbit) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN length(a) = length(b) THEN bit_count(a & b) ELSE binsim._unequal_widths(a, b) END;

CREATE OR REPLACE FUNCTION binsim.hamming(a varbit, b varbit) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN length(a) = length(b) THEN bit_count(a # b) ELSE binsim._unequal_widths(a, b) END;
COMMENT ON FUNCTION binsim.hamming(varbit, varbit) IS 'The number of bits that differ: r + s.';

CREATE OR REPLACE FUNCTION binsim.hamming(a bigint, b bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN bit_count((a # b)::bit(64));
COMMENT ON FUNCTION binsim.hamming(bigint, bigint) IS 'The number of bits that differ between two 64-bit hashes.';

-- Without this, a call with two untyped literals could not choose between the other two.
CREATE OR REPLACE FUNCTION binsim.hamming(a text, b text) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN binsim.hamming(a::varbit, b::varbit);
COMMENT ON FUNCTION binsim.hamming(text, text) IS 'The number of bits that differ between two texts of 0 and 1.';

CREATE OR REPLACE FUNCTION binsim.contingency(a varbit, b varbit) RETURNS SETOF binsim.counts
LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT q, bit_count(a) - q, bit_count(b) - q, length(a) - bit_count(a) - bit_count(b) + q
    FROM (SELECT binsim._shared(a, b)) shared (q);
END;
COMMENT ON FUNCTION binsim.contingency IS
    'One row of counts, for use in FROM: q (both 1), r (only a), s (only b) and t (both 0).';

CREATE OR REPLACE FUNCTION binsim.asymmetric_distance(a varbit, b varbit) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN binsim.hamming(a, b)::float8 / greatest(bit_count(a | b), 1);
COMMENT ON FUNCTION binsim.asymmetric_distance IS 'The Jaccard distance, (r+s)/(q+r+s); 0 for two empty sets.';

CREATE OR REPLACE FUNCTION binsim.symmetric_distance(a varbit, b varbit) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN binsim.hamming(a, b)::float8 / nullif(length(b), 0);
COMMENT ON FUNCTION binsim.symmetric_distance IS 'The simple matching distance, (r+s)/(q+r+s+t).';

CREATE OR REPLACE FUNCTION binsim.jaccard(a varbit, b varbit) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 1 - binsim.asymmetric_distance(a, b);
COMMENT ON FUNCTION binsim.jaccard IS 'The Jaccard (Tanimoto) similarity, q/(q+r+s); 1 for two empty sets.';
