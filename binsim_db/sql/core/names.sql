-- Matching, checking and suggesting names.
--
-- Our errors have their own SQLSTATEs: BS001 not found, BS002 bad input, BS003 conflict, BS004 past a limit. An error's
-- COLUMN lists the parameters that its message names, so that a client can spell them as its own options.
--
-- A PL/pgSQL function compares and matches text in the collation of its arguments. So each public function passes at
-- least one of its caller's texts on as COLLATE "C", which then holds for the whole call.

-- _fold gives the form in which two spellings of a name are equal. It is the same under every locale, and the same as
-- `fold` in core/words.py.
CREATE OR REPLACE FUNCTION binsim._fold_other_scripts(name text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN translate(normalize(name), {{UPPER_CASE}}, {{LOWER_CASE}});
END $$;

CREATE OR REPLACE FUNCTION binsim._fold(name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN octet_length(name) = length(name) THEN lower(btrim(name COLLATE "C", E' \t\r\n'))
            ELSE binsim._fold_other_scripts(btrim(name COLLATE "C", {{OUTER_SPACE}})) END;

CREATE OR REPLACE FUNCTION binsim._quoted(name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN '"' || left(name, 120) || CASE WHEN length(name) > 120 THEN '..."' ELSE '"' END;

-- A sentence that names the nearest of `names`, or '' if none is near. It ranks them by the letters and pairs of
-- letters that they share with the wrong name, as `suggestion` in core/words.py does.
CREATE OR REPLACE FUNCTION binsim._suggestion(wrong text, names text[], least_likeness numeric DEFAULT {{LEAST_LIKENESS}})
RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    padded text COLLATE "C" := ' ' || binsim._fold(left(coalesce(wrong, ''), 60)) || ' ';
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
                FROM (SELECT DISTINCT name, ' ' || binsim._fold(name) || ' ' FROM unnest(names COLLATE "C") name) n (name, padded)
            ) scored
            WHERE scored.likeness >= least_likeness ORDER BY scored.likeness DESC, scored.name COLLATE "C" LIMIT 3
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
