-- Matching, checking and suggesting names.
-- SQLSTATEs: BS001 not found, BS002 bad input, BS003 conflict, BS004 past a limit.

-- The same under every locale, and the same as Python's words.fold.
CREATE OR REPLACE FUNCTION binsim._fold_other_scripts(name text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN translate(normalize(name), {{UPPER_CASE}}, {{LOWER_CASE}});
END $$;

CREATE OR REPLACE FUNCTION binsim._fold(name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN octet_length(name) = length(name) THEN lower(btrim(name COLLATE "C", E' \t\r\n'))
            ELSE binsim._fold_other_scripts(btrim(name, {{OUTER_SPACE}})) END;

CREATE OR REPLACE FUNCTION binsim._quoted(name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN '"' || left(name, 120) || CASE WHEN length(name) > 120 THEN '..."' ELSE '"' END;

-- Ranks names by the letters and letter pairs that they share with the wrong one.
CREATE OR REPLACE FUNCTION binsim._suggestion(wrong text, names text[]) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    padded text := ' ' || binsim._fold(left(coalesce(wrong, ''), 60)) || ' ';
    pieces text[] := ARRAY(
        SELECT substr(padded, start, size) FROM generate_series(1, length(padded) - 1) start,
            generate_series(1, 2) size
        WHERE (start, size) <> (1, 1));
BEGIN
    RETURN coalesce((
        SELECT ' Did you mean ' || string_agg(binsim._quoted(near.name), ', ') || '?'
        FROM (
            SELECT scored.name FROM (
                SELECT n.name, 2.0 * (SELECT count(*) FROM unnest(pieces) piece WHERE strpos(n.padded, piece) > 0)
                    / (cardinality(pieces) + greatest(2 * length(n.padded) - 3, cardinality(pieces))) AS likeness
                FROM (SELECT DISTINCT name, ' ' || binsim._fold(name) || ' ' FROM unnest(names) name) n (name, padded)
            ) scored
            WHERE scored.likeness >= 0.45 ORDER BY scored.likeness DESC, scored.name COLLATE "C" LIMIT 3
        ) near), '');
END $$;

CREATE OR REPLACE FUNCTION binsim._refuse_name(what text, name text, most_bytes integer) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF coalesce(name, '') = '' THEN
        RAISE '% must not be empty.', what USING ERRCODE = 'BS002';
    END IF;
    RAISE '% may have at most % bytes, but % has %.', what, most_bytes, binsim._quoted(name), octet_length(name)
        USING ERRCODE = 'BS004';
END $$;

CREATE OR REPLACE FUNCTION binsim._check_name(what text, name text, most_bytes integer) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN octet_length(name) BETWEEN 1 AND most_bytes THEN name
    ELSE binsim._refuse_name(what, name, most_bytes) END;
