-- A long bit string with few ones is stored in two parts: its head as bits, and the positions of its later ones as a list.
-- The type binsim._parts holds both parts of an object's ones and of its unknowns. Readers take any such parts, and also
-- plain bits of any length. docs/search-index.md gives the rules.

CREATE OR REPLACE FUNCTION binsim._last(list integer[]) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN list[cardinality(list)];

-- The two parts as one string again, which ends with its last one if there is a list.
CREATE OR REPLACE FUNCTION binsim._whole(head varbit, later integer[]) RETURNS varbit
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN later IS NULL THEN head
    ELSE head || substring(binsim._ones_at(later, binsim._last(later) + 1) FROM length(head) + 1) END;

-- The same object with whole bits, and no lists.
CREATE OR REPLACE FUNCTION binsim._joined(o binsim._object) RETURNS binsim._object
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF o.later_ones IS NOT NULL THEN
        o.bits := binsim._whole(o.bits, o.later_ones);
        o.unknown := binsim._fit(binsim._whole(o.unknown, o.later_unknown), length(o.bits));
        o.later_ones := NULL;
        o.later_unknown := NULL;
    END IF;
    RETURN o;
END $$;

-- Whether so many ones from HEAD_BITS on, in a string of this width, are few enough to be listed.
CREATE OR REPLACE FUNCTION binsim._is_sparse(later_ones bigint, width integer) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN later_ones * {{BITS_PER_LISTED}} < width - {{HEAD_BITS}};

-- Whole bits, which are longer than HEAD_BITS, in the form that takes least room.
CREATE OR REPLACE FUNCTION binsim._split(possible varbit, unknown_bits varbit) RETURNS binsim._parts
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    later varbit := substring(possible FROM {{HEAD_BITS}} + 1);
    later_count bigint := bit_count(later);
    parts binsim._parts;
BEGIN
    IF binsim._is_sparse(later_count, length(possible)) THEN
        possible := binsim._trimmed(possible, 1);
    END IF;
    IF later_count > 0 AND binsim._is_sparse(later_count, length(possible)) THEN
        parts.later_ones := binsim._indexes_of_ones(later, {{HEAD_BITS}});
        parts.later_unknown := nullif(binsim._indexes_of_ones(substring(unknown_bits FROM {{HEAD_BITS}} + 1), {{HEAD_BITS}}), '{}');
        possible := binsim._trimmed(substring(possible FOR {{HEAD_BITS}}), 1);
    END IF;
    parts.bits := possible;
    parts.unknown := binsim._fit(unknown_bits, length(possible));
    RETURN parts;
END $$;

-- An object's attributes as they should be stored.
CREATE OR REPLACE FUNCTION binsim._packed(bits varbit, unknown varbit, later_ones integer[], later_unknown integer[])
RETURNS binsim._parts LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN later_ones IS NULL AND length(bits) > {{HEAD_BITS}} THEN binsim._split(bits, unknown)
    ELSE (bits, unknown, later_ones, later_unknown)::binsim._parts END;

-- The same for an object that has the attributes at some ascending positions, and knows all. It makes no long string
-- unless that is what will be stored.
CREATE OR REPLACE FUNCTION binsim._packed_ones(positions integer[]) RETURNS binsim._parts
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    in_head integer := width_bucket({{HEAD_BITS}} - 1, positions);
    width integer := coalesce(binsim._last(positions), 0) + 1;
BEGIN
    RETURN CASE WHEN binsim._is_sparse(cardinality(positions) - in_head, width)
        THEN (binsim._ones_at(positions[:in_head], coalesce(positions[in_head], 0) + 1), NULL, positions[in_head + 1:], NULL)
            ::binsim._parts
        ELSE (binsim._ones_at(positions, width), NULL, NULL, NULL)::binsim._parts END;
END $$;

-- All the ones of some strings, of any lengths, and of a list in any order.
CREATE OR REPLACE FUNCTION binsim._united(strings varbit[], positions integer[]) RETURNS binsim._parts
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    bits varbit := B'0';
    of_one_length varbit;
    later integer[] := ARRAY(SELECT DISTINCT unnest(positions) ORDER BY 1);
BEGIN
    FOR of_one_length IN SELECT bit_or(string) FROM unnest(strings) string GROUP BY length(string) ORDER BY length(string) LOOP
        bits := binsim._fit(bits, length(of_one_length)) | of_one_length;
    END LOOP;
    IF later[1] < length(bits) OR NOT binsim._is_sparse(cardinality(later), binsim._last(later) + 1) THEN
        bits := binsim._fit(bits, greatest(length(bits), binsim._last(later) + 1));
        RETURN binsim._packed(bits | binsim._ones_at(later, length(bits)), NULL, NULL, NULL);
    END IF;
    RETURN (bits, NULL, nullif(later, '{}'), NULL)::binsim._parts;
END $$;

-- How many attributes an object is known to have.
CREATE OR REPLACE FUNCTION binsim._ones(parts binsim._parts) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN bit_count(parts.bits)::integer + coalesce(cardinality(parts.later_ones), 0)
    - coalesce(bit_count(parts.unknown)::integer, 0) - coalesce(cardinality(parts.later_unknown), 0);
