-- What a collection knows of names: their titles, their alternative ids, and their parents in its hierarchy.
--
-- Every ancestor of an attribute is an attribute too, and an object that is known to have one has all its ancestors.
-- So nothing that searches or indexes needs to know of a hierarchy. An ingest does the same in Python, in
-- ingest/coding/ancestors.py, and tests/sql/write/test_hierarchies.py holds the two equal.

CREATE OR REPLACE FUNCTION binsim._lookup_of(collection_id integer, name text) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (collection_id::text || ':' || binsim._fold(name)) COLLATE "C";

-- Whether a lookup is one of this collection's, in a form that an index can answer.
CREATE OR REPLACE FUNCTION binsim._is_lookup_in(collection_id integer, lookup text) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN lookup COLLATE "C" >= collection_id::text || ':' AND lookup COLLATE "C" < collection_id::text || ';';

CREATE OR REPLACE FUNCTION binsim._concept_named(collection_id integer, name text) RETURNS binsim._concept
LANGUAGE plpgsql STABLE PARALLEL SAFE {{BY_INDEX}} AS $$
BEGIN
    RETURN (SELECT k FROM binsim._concept k WHERE k.lookup = binsim._lookup_of(_concept_named.collection_id, _concept_named.name));
END $$;

-- The name that an alternative id or a title stands for. Any other spelling stands for itself.
CREATE OR REPLACE FUNCTION binsim._main_name(id integer, spelling text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE {{BY_INDEX}} AS $$
DECLARE
    wanted text COLLATE "C" := binsim._lookup_of(id, spelling);
    names text[] := ARRAY(SELECT coalesce(k.same_as, k.name) FROM binsim._concept k WHERE k.lookup = wanted);
BEGIN
    IF names = '{}' THEN
        names := ARRAY(SELECT k.name FROM binsim._concept k WHERE k.title_lookup = wanted ORDER BY k.lookup);
    END IF;
    IF cardinality(names) > 1 THEN
        RAISE '% is the title of % attributes: %. Give one of those names.', binsim._quoted(spelling), cardinality(names),
            array_to_string(names[:8], ', ') USING ERRCODE = 'BS002';
    END IF;
    RETURN coalesce(names[1], spelling);
END $$;

-- The title of an attribute, or of one of its states: if sex has the title Gender, sex=F has Gender=F. An alternative
-- id has the title of its term, and a title has itself.
CREATE OR REPLACE FUNCTION binsim._title(c binsim._collection, term text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    parts text[] := string_to_array(term, '=');
    title text;
BEGIN
    IF NOT c.has_concepts OR term IS NULL THEN
        RETURN NULL;
    END IF;
    FOR split IN REVERSE cardinality(parts) .. 1 LOOP
        title := (binsim._concept_named(c.id, array_to_string(parts[:split], '='))).title;
        IF title IS NOT NULL THEN
            RETURN array_to_string(title || parts[split + 1:], '=');
        END IF;
    END LOOP;
    RETURN coalesce((binsim._concept_named(c.id, (binsim._concept_named(c.id, term)).same_as)).title, (
        SELECT min(k.title) FROM binsim._concept k
        WHERE k.title_lookup = binsim._lookup_of(c.id, term) AND (binsim._lookup(c.id, term)).position IS NULL));
END $$;

-- The ancestors of some terms, each once. `attribute_at` is NULL for one that is no attribute.
CREATE OR REPLACE FUNCTION binsim._ancestors(lookups text[]) RETURNS TABLE (name text, attribute_at integer)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 50 {{PINNED}} AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE above (lookup) AS (
        SELECT unnest((SELECT k.parents FROM binsim._concept k WHERE k.lookup = start COLLATE "C")) FROM unnest(lookups) start
        UNION
        SELECT unnest((SELECT k.parents FROM binsim._concept k WHERE k.lookup = above.lookup)) FROM above)
    SELECT coalesce(a.name, (SELECT k.name FROM binsim._concept k WHERE k.lookup = above.lookup)), a.position
    FROM above LEFT JOIN LATERAL (SELECT * FROM binsim._attribute WHERE lookup = above.lookup OFFSET 0) a ON true;
END $$;

-- The ancestors of some names that are not attributes yet.
CREATE OR REPLACE FUNCTION binsim._new_ancestors(id integer, names text[]) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN ARRAY(
    SELECT above.name FROM binsim._ancestors(ARRAY(SELECT binsim._lookup_of(id, given) FROM unnest(names) given)) above
    WHERE above.attribute_at IS NULL);

-- An object with the ancestors of all that it is known to have, which includes `new_items`. They are present, whatever
-- was said of them. Those that are no attributes join the new items.
CREATE OR REPLACE FUNCTION binsim._with_ancestors(
    id integer, INOUT possible varbit, INOUT unknown_bits varbit, INOUT new_items text[] DEFAULT NULL
) LANGUAGE plpgsql STABLE {{PINNED}} AS $$
DECLARE
    implied varbit;
BEGIN
    SELECT binsim._ones_at(
            coalesce(array_agg(above.attribute_at) FILTER (WHERE above.attribute_at IS NOT NULL), '{}'),
            greatest(length(possible), max(above.attribute_at) + 1)),
        new_items || array_agg(above.name) FILTER (WHERE above.attribute_at IS NULL)
    INTO implied, new_items
    FROM binsim._ancestors(ARRAY(
        SELECT (SELECT a.lookup FROM binsim._attribute a WHERE a.collection_id = id AND a.position = one::integer)
        FROM unnest(binsim._indexes_of_ones(coalesce(possible # unknown_bits, possible))) one
        UNION ALL
        SELECT binsim._lookup_of(id, item) FROM unnest(new_items) item)) above;
    possible := binsim._fit(possible, length(implied)) | implied;
    unknown_bits := nullif(binsim._fit(unknown_bits, length(implied)) & ~implied, binsim._zeros(length(implied)));
END $$;
