-- Bit strings as sets of numbers, and as columns of counters.

-- Pads with zeros or cuts, and costs nothing at the right width already.
CREATE OR REPLACE FUNCTION binsim._fit(bits varbit, width integer) RETURNS varbit
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN pg_catalog.bit(bits, width, true);

CREATE OR REPLACE FUNCTION binsim._zeros(width integer) RETURNS varbit
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN binsim._fit(B'', width);

CREATE OR REPLACE FUNCTION binsim._with_bit(bits varbit, bit_index integer, state integer) RETURNS varbit
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN set_bit(CASE WHEN bit_index < length(bits) THEN bits ELSE binsim._fit(bits, bit_index + 1) END, bit_index, state);

-- Cuts off the zeros after the byte that holds the last one, but leaves at least `shortest` bits.
CREATE OR REPLACE FUNCTION binsim._trimmed(bits varbit, shortest integer) RETURNS varbit
LANGUAGE sql IMMUTABLE PARALLEL SAFE
-- Four bytes of length come before the bits.
RETURN substring(bits FOR greatest(shortest, 8 * (length(rtrim(varbit_send(bits), decode('00', 'hex'))) - 4)));

CREATE OR REPLACE FUNCTION binsim._ones_at(indexes integer[], width integer) RETURNS varbit
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    bits varbit := binsim._zeros(width);
    bit_index integer;
BEGIN
    -- set_bit copies the whole string. So a long one with many ones is joined from words of 64 bits instead.
    IF width > {{MOST_BUCKETS}} AND cardinality(indexes) > 64 THEN
        RETURN binsim._fit(
            ('x' || string_agg(repeat('0', 16 * skipped) || encode(int8send(word), 'hex'), '' ORDER BY nth))::varbit, width)
        FROM (
            SELECT i / 64, bit_or(1::bigint << (63 - i % 64)), i / 64 - 1 - lag(i / 64, 1, -1) OVER (ORDER BY i / 64)
            FROM unnest(indexes) i GROUP BY i / 64) words (nth, word, skipped);
    END IF;
    FOREACH bit_index IN ARRAY indexes LOOP
        bits := set_bit(bits, bit_index, 1);
    END LOOP;
    RETURN bits;
END $$;

-- The indexes of the ones, plus `base`, from byte `first_byte` on. Stops after the byte in which it reaches `most`.
-- ltrim on the raw bytes is by far the quickest way past zeros that PostgreSQL has.
CREATE OR REPLACE FUNCTION binsim._indexes_of_ones(
    mask varbit, base bigint DEFAULT 0, first_byte integer DEFAULT 0, most integer DEFAULT {{NO_LIMIT}}
) RETURNS bigint[] LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    bytes bytea := varbit_send(mask);  -- four bytes of length come first
    size integer := length(bytes);
    at integer := first_byte + 4;
    indexes bigint[] := '{}';
    rest integer;
    byte integer;
    highest integer;
BEGIN
    WHILE at < size AND most > 0 LOOP
        rest := length(ltrim(substring(bytes FROM at + 1 FOR 1024), decode('00', 'hex')));
        at := least(at + 1024, size) - rest;
        CONTINUE WHEN rest = 0;
        byte := get_byte(bytes, at);
        LOOP
            highest := width_bucket(byte, '{2,4,8,16,32,64,128}'::integer[]);
            indexes := array_append(indexes, base + ((at - 4) * 8 + 7 - highest));
            byte := byte - (1 << highest);
            most := most - 1;
            EXIT WHEN byte = 0;
        END LOOP;
        at := at + 1;
    END LOOP;
    RETURN indexes;
END $$;

-- Adds the cursor's equally long strings bit by bit, with carry-save adders: five bit operations a string. planes[1]
-- holds the lowest bit of every sum. It reads a cursor, because gathering the strings first costs a third more.
-- A second column may name the plane at which to add a string, once those below it have had one.
--
-- Strings with more than `common` ones are first ANDed together until they have fewer, at one operation each.
-- A bit that some of them lack then loses only 1 for the whole group, so the sum plus `merged` is an upper bound.
CREATE OR REPLACE FUNCTION binsim._add_up(
    strings refcursor, common integer, OUT planes varbit[], OUT added bigint, OUT merged integer
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    spare varbit[] := '{}';  -- for each plane, a string that waits for a second one to be added with
    grouped varbit;  -- the AND of the common strings that have not been added yet
    x varbit;  -- the string being added
    either varbit;
    carry varbit;
    level integer;
    more boolean := true;
BEGIN
    planes := '{}';
    added := 0;
    merged := 0;
    WHILE more LOOP
        FETCH strings INTO x, level;
        level := coalesce(level, 1);
        more := FOUND;
        IF NOT more THEN
            x := grouped;
            EXIT WHEN x IS NULL;
        ELSIF level = 1 AND bit_count(x) > common THEN
            IF grouped IS NOT NULL THEN
                x := x & grouped;
                grouped := NULL;
                merged := merged + 1;
            END IF;
            IF bit_count(x) > common THEN
                grouped := x;
                CONTINUE;
            END IF;
        END IF;
        added := added + 1;
        WHILE spare[level] IS NOT NULL LOOP
            either := planes[level] # spare[level];
            carry := (planes[level] & spare[level]) | (either & x);
            planes[level] := either # x;
            spare[level] := NULL;
            x := carry;
            level := level + 1;
        END LOOP;
        IF planes[level] IS NULL THEN
            planes[level] := x;
        ELSE
            spare[level] := x;
        END IF;
    END LOOP;
    CLOSE strings;

    -- Add the strings that are still waiting.
    carry := NULL;
    FOR plane IN 1 .. cardinality(planes) LOOP
        IF spare[plane] IS NOT NULL AND carry IS NOT NULL THEN
            either := planes[plane] # spare[plane];
            x := (planes[plane] & spare[plane]) | (either & carry);
            planes[plane] := either # carry;
            carry := x;
        ELSIF spare[plane] IS NOT NULL OR carry IS NOT NULL THEN
            x := coalesce(spare[plane], carry);
            carry := planes[plane] & x;
            planes[plane] := planes[plane] # x;
        END IF;
    END LOOP;
    IF bit_count(carry) > 0 THEN
        planes := array_append(planes, carry);
    END IF;
END $$;
