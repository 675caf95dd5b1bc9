-- Giving a collection a hierarchy and titles, and keeping them in step with its attributes.

-- Drops the concepts that say nothing any more, and brings the collection's flags up to date.
CREATE OR REPLACE FUNCTION binsim._tidy_concepts(id integer) RETURNS binsim._collection LANGUAGE plpgsql AS $$
DECLARE
    c binsim._collection;
BEGIN
    DELETE FROM binsim._concept k WHERE binsim._is_lookup_in(id, k.lookup) AND num_nonnulls(k.parents, k.same_as, k.title) = 0;
    UPDATE binsim._collection flagged SET (has_concepts, has_hierarchy) = (
        SELECT count(*) > 0, count(k.parents) > 0 FROM binsim._concept k WHERE binsim._is_lookup_in(_tidy_concepts.id, k.lookup))
    WHERE flagged.id = _tidy_concepts.id RETURNING * INTO c;
    RETURN c;
END $$;

CREATE OR REPLACE FUNCTION binsim._forget_concepts(collection_id integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM binsim._concept k WHERE binsim._is_lookup_in(_forget_concepts.collection_id, k.lookup);
    UPDATE binsim._collection c SET has_concepts = false, has_hierarchy = false WHERE c.id = collection_id AND c.has_concepts;
END $$;

CREATE OR REPLACE FUNCTION binsim._checked_term(name text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN binsim._check_name('A term''s name', btrim(name, {{OUTER_SPACE}}), {{MAX_NAME_BYTES}});

-- The names in a JSON value, which is a list of them, one, or null.
CREATE OR REPLACE FUNCTION binsim._listed_terms(listed jsonb) RETURNS text[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    names text[] := '{}';
BEGIN
    listed := '[]' || coalesce(listed, '[]');
    FOR nth IN 0 .. jsonb_array_length(listed) - 1 LOOP
        IF jsonb_typeof(listed -> nth) IN ('string', 'number') THEN
            names := names || binsim._checked_term(listed ->> nth);
        ELSIF listed -> nth <> 'null' THEN
            RAISE 'Parents and aliases are names, and not %.', left(listed ->> nth, 120) USING ERRCODE = 'BS002';
        END IF;
    END LOOP;
    RETURN names;
END $$;

-- Raises unless a value is a JSON object or "none". It gives the object, which is empty for "none".
CREATE OR REPLACE FUNCTION binsim._object_or_none(given jsonb, parameter text, example text) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF (jsonb_typeof(given) = 'object' OR given = '"none"') IS NOT TRUE THEN
        RAISE '% is a JSON object such as %, or "none".', parameter, example USING ERRCODE = 'BS002', COLUMN = parameter;
    END IF;
    RETURN coalesce(nullif(given, '"none"'), '{}');
END $$;

CREATE OR REPLACE FUNCTION binsim._store_titles(id integer, titles jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO binsim._concept AS k (collection_id, lookup, name, title, title_lookup)
    SELECT DISTINCT ON (lookup) id, lookup, name, title, binsim._lookup_of(id, title) FROM (
        SELECT binsim._lookup_of(id, name) AS lookup, name,
            CASE WHEN title <> '' THEN binsim._check_name('A title', title, {{MAX_NAME_BYTES}}) END AS title
        FROM jsonb_each_text(titles) given, btrim(given.value, {{OUTER_SPACE}}) title,
            coalesce((binsim._concept_named(id, given.key)).same_as, binsim._checked_term(given.key)) name) checked
    ON CONFLICT (lookup) DO UPDATE SET title = excluded.title, title_lookup = excluded.title_lookup
    WHERE k.title IS DISTINCT FROM excluded.title;
END $$;

CREATE OR REPLACE FUNCTION binsim.set_titles(collection text, titles jsonb) RETURNS void
LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    id integer := binsim._lock_index_of(collection COLLATE "C");
    given jsonb := binsim._object_or_none(titles, 'titles', '{"HP:0001166": "Arachnodactyly"}');
BEGIN
    IF given @? 'strict $.* ? (@.type() == "object" || @.type() == "array")' THEN
        RAISE 'A title is a text, or null.' USING ERRCODE = 'BS002';
    ELSIF titles = '"none"' THEN
        UPDATE binsim._concept k SET title = NULL, title_lookup = NULL WHERE binsim._is_lookup_in(id, k.lookup);
    END IF;
    PERFORM binsim._store_titles(id, given);
    PERFORM binsim._tidy_concepts(id);
END $$;
COMMENT ON FUNCTION binsim.set_titles IS
    'Gives names titles, as in {"HP:0001166": "Arachnodactyly"}. Other titles stay. null removes one, and "none" all.';

CREATE OR REPLACE FUNCTION binsim.title(collection text, attribute text) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
RETURN binsim._title(binsim._find(collection COLLATE "C"), attribute COLLATE "C");
COMMENT ON FUNCTION binsim.title IS 'The title of an attribute or of one of its states, or NULL if it has none.';

-- Raises if a term is its own ancestor. It walks upwards depth first, and so meets a cycle as a term on its own path.
CREATE OR REPLACE FUNCTION binsim._check_no_cycle(id integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    names text[];
    starts integer[];  -- The parents of term i are parents[starts[i]] up to just before parents[starts[i + 1]].
    parents integer[];
    numbers jsonb;
    next_parent integer[];  -- for each term, which of `parents` is to be visited next, or 0 if it has not been reached
    path integer[] := '{}';
    depth integer;
    term integer;
    parent integer;
BEGIN
    WITH terms AS (
        SELECT k.*, row_number() OVER in_order AS number, 1 + sum(cardinality(k.parents)) OVER in_order AS next_start
        FROM binsim._concept k WHERE binsim._is_lookup_in(id, k.lookup) AND k.parents IS NOT NULL
        WINDOW in_order AS (ORDER BY k.lookup))
    SELECT array_agg(name ORDER BY number), 1 || array_agg(next_start::integer ORDER BY number), jsonb_object_agg(lookup, number)
    INTO names, starts, numbers FROM terms;
    parents := ARRAY(
        SELECT numbers -> unnest(k.parents) FROM binsim._concept k WHERE binsim._is_lookup_in(id, k.lookup) ORDER BY k.lookup
    )::integer[];
    next_parent := array_fill(0, ARRAY[cardinality(starts)]);
    FOR lowest IN 1 .. cardinality(starts) - 1 LOOP
        CONTINUE WHEN next_parent[lowest] > 0;
        depth := 1;
        path[1] := lowest;
        next_parent[lowest] := starts[lowest];
        WHILE depth > 0 LOOP
            term := path[depth];
            parent := CASE WHEN next_parent[term] < starts[term + 1] THEN parents[next_parent[term]] END;
            next_parent[term] := next_parent[term] + 1;  -- Past the next term's start, it marks this one as done.
            IF parent IS NULL THEN
                depth := depth - 1;
            ELSIF next_parent[parent] = 0 THEN
                depth := depth + 1;
                path[depth] := parent;
                next_parent[parent] := starts[parent];
            ELSIF next_parent[parent] <= starts[parent + 1] THEN
                RAISE 'The hierarchy has a cycle, in which each term is a child of the next: %.', left(array_to_string(
                    ARRAY(SELECT names[step] FROM unnest(path[array_position(path, parent):depth] || parent) step), ', '), 2000)
                    USING ERRCODE = 'BS002';
            END IF;
        END LOOP;
    END LOOP;
END $$;

-- Stores a hierarchy in place of the last one. A parent may be named by an alias, and needs no entry of its own.
CREATE OR REPLACE FUNCTION binsim._store_hierarchy(id integer, hierarchy jsonb) RETURNS void
LANGUAGE plpgsql SET work_mem = '256MB' AS $$
DECLARE
    aliases jsonb;  -- each one's name and term, by its lookup
    misused text := (
        SELECT key FROM jsonb_each(hierarchy)
        WHERE CASE WHEN jsonb_typeof(value) = 'object' THEN value - '{parents,title,aliases}'::text[] <> '{}' END LIMIT 1);
BEGIN
    IF misused IS NOT NULL THEN
        RAISE 'The term % may have parents, a title and aliases, and nothing else.', binsim._quoted(misused) USING ERRCODE = 'BS002';
    END IF;
    WITH claims AS (
        SELECT binsim._lookup_of(id, name) AS lookup, min(name) AS name, min(term) AS term, bool_and(is_alias) AS is_alias,
            count(DISTINCT binsim._fold(term)) AS terms
        FROM jsonb_each(hierarchy), binsim._checked_term(key) term, LATERAL (
            SELECT term, false UNION ALL SELECT unnest(binsim._listed_terms(value -> 'aliases')), true) spelt (name, is_alias)
        GROUP BY 1)
    SELECT coalesce(jsonb_object_agg(lookup, ARRAY[name, term]) FILTER (WHERE is_alias), '{}'), min(name) FILTER (WHERE terms > 1)
    INTO aliases, misused FROM claims;
    IF misused IS NOT NULL THEN
        RAISE '% names two terms of the hierarchy.', binsim._quoted(misused) USING ERRCODE = 'BS002';
    END IF;

    UPDATE binsim._concept k SET parents = NULL, same_as = NULL WHERE binsim._is_lookup_in(id, k.lookup);
    WITH links AS (
        SELECT binsim._checked_term(key) AS child, coalesce(aliases -> binsim._lookup_of(id, parent) ->> 1, parent) AS parent
        FROM jsonb_each(hierarchy) LEFT JOIN LATERAL unnest(binsim._listed_terms(
            CASE jsonb_typeof(value) WHEN 'object' THEN value -> 'parents' ELSE value END)) parent ON true)
    INSERT INTO binsim._concept (collection_id, lookup, name, parents)
    SELECT id, binsim._lookup_of(id, name), coalesce(min(name) FILTER (WHERE has_entry), min(name)),
        array_remove(array_agg(DISTINCT binsim._lookup_of(id, parent)), NULL)
    FROM (SELECT child, parent, true FROM links UNION ALL SELECT parent, NULL, false FROM links) named (name, parent, has_entry)
    WHERE name IS NOT NULL GROUP BY 2
    ON CONFLICT (lookup) DO UPDATE SET name = excluded.name, parents = excluded.parents;
    INSERT INTO binsim._concept (collection_id, lookup, name, same_as)
    SELECT id, key, value ->> 0, value ->> 1 FROM jsonb_each(aliases)
    ON CONFLICT (lookup) DO UPDATE SET same_as = excluded.same_as, title = NULL, title_lookup = NULL;
    PERFORM binsim._store_titles(id, jsonb_object_agg(key, value -> 'title')) FROM jsonb_each(hierarchy)
    WHERE value ->> 'title' IS NOT NULL;
    PERFORM binsim._check_no_cycle(id);
END $$;

-- Brings attributes and objects into line with the hierarchy. An attribute that is named by a term's alias or title
-- takes the term's name, or is merged into the attribute that has it. The caller holds _lock_whole.
CREATE OR REPLACE FUNCTION binsim._apply_hierarchy(c binsim._collection, OUT respelt integer, OUT rewritten bigint)
LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    misnamed record;
    target integer;
    sources integer[] := '{}';
    targets integer[] := '{}';
    ancestors text[];
BEGIN
    IF (c.reading -> 'positional')::boolean THEN
        RAISE 'The attributes of % are the bits of a hash or fingerprint, so they can have no hierarchy.', binsim._quoted(c.name)
            USING ERRCODE = 'BS002';
    END IF;
    respelt := 0;
    FOR misnamed IN
        SELECT a.position, a.name, term FROM binsim._attribute a, binsim._main_name(c.id, a.name) term
        WHERE a.collection_id = c.id AND binsim._lookup_of(c.id, term) <> a.lookup
            AND (binsim._concept_named(c.id, term)).parents IS NOT NULL
        ORDER BY a.position
    LOOP
        respelt := respelt + 1;
        target := (binsim._lookup(c.id, misnamed.term)).position;
        IF target IS NULL THEN
            UPDATE binsim._attribute a SET name = misnamed.term, lookup = binsim._lookup_of(c.id, misnamed.term)
            WHERE a.collection_id = c.id AND a.position = misnamed.position;
        ELSIF NOT c.is_open OR binsim._is_symmetric(c.symmetric_mask, misnamed.position) THEN
            RAISE 'The hierarchy makes one term of the attributes % and %. Drop or rename one of them first.',
                binsim._quoted(misnamed.name), binsim._quoted(misnamed.term) USING ERRCODE = 'BS003';
        ELSE
            sources := sources || misnamed.position;
            targets := targets || target;
        END IF;
    END LOOP;
    ancestors := binsim._new_ancestors(c.id, ARRAY(SELECT a.name FROM binsim._attribute a WHERE a.collection_id = c.id));
    IF cardinality(ancestors) > 0 THEN
        PERFORM binsim._widen(c.id, ancestors, are_unknown => false);
    END IF;
    rewritten := binsim._rewrite_objects(c, sources, targets);
    IF cardinality(sources) > 0 THEN
        -- No object has the merged items now, so their positions become holes.
        DELETE FROM binsim._attribute a WHERE a.collection_id = c.id AND a.position = ANY (sources);
        UPDATE binsim._attribute a SET dense_before = sources[1] WHERE a.collection_id = c.id AND a.dense_before > sources[1];
        UPDATE binsim._tenant t SET items = t.items & ~binsim._fit(gone, length(t.items)),
            later_items = nullif(ARRAY(SELECT unnest(t.later_items) EXCEPT SELECT unnest(sources) ORDER BY 1), '{}')
        FROM binsim._ones_at(sources, sources[cardinality(sources)] + 1) gone WHERE t.collection_id = c.id;
    END IF;
END $$;

-- `remarks` are sentences on what the caller might not expect.
CREATE OR REPLACE FUNCTION binsim._set_hierarchy(collection text, hierarchy jsonb, OUT rewritten bigint, OUT remarks text[])
LANGUAGE plpgsql {{PINNED}} AS $$
DECLARE
    given jsonb := binsim._object_or_none(hierarchy, 'hierarchy', '{"whole milk": ["milk"]}');
    c binsim._collection := binsim._lock_whole(collection COLLATE "C");
    earlier binsim._concept[] := ARRAY(
        SELECT k FROM binsim._attribute a, LATERAL (SELECT * FROM binsim._concept WHERE lookup = a.lookup OFFSET 0) k
        WHERE a.collection_id = c.id AND k.parents <> '{}');
    applied record;
    lost bigint;
BEGIN
    PERFORM binsim._store_hierarchy(c.id, given);
    c := binsim._tidy_concepts(c.id);
    SELECT 0 AS respelt, 0::bigint AS rewritten INTO applied;
    IF c.has_hierarchy THEN
        applied := binsim._apply_hierarchy(c);
    END IF;
    rewritten := applied.rewritten;
    SELECT count(*) INTO lost FROM unnest(earlier) old
    WHERE CASE WHEN old.parents <@ (binsim._concept_named(c.id, old.name)).parents THEN false ELSE NOT old.parents <@ ARRAY(
        SELECT binsim._lookup_of(c.id, above.name)
        FROM binsim._ancestors(ARRAY[binsim._lookup_of(c.id, binsim._main_name(c.id, old.name))]) above) END;
    remarks := array_remove(ARRAY[
        CASE WHEN applied.respelt > 0 THEN format(
            'Attributes that were named by an alternative id or a title now have their terms'' names: %s of them.',
            applied.respelt) END,
        CASE WHEN lost > 0 THEN format(
            'Stored objects keep the ancestors that the earlier hierarchy gave them, although %s of the attributes lost a '
            'parent. To be rid of those, load the objects again.', lost) END], NULL);
END $$;

CREATE OR REPLACE FUNCTION binsim.set_hierarchy(collection text, hierarchy jsonb) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    outcome record := binsim._set_hierarchy(collection COLLATE "C", hierarchy);
    remark text;
BEGIN
    FOREACH remark IN ARRAY outcome.remarks LOOP
        RAISE WARNING '%', remark;
    END LOOP;
    RETURN outcome.rewritten;
END $$;
COMMENT ON FUNCTION binsim.set_hierarchy IS
    'Gives each term its parents, as in {"whole milk": ["milk"]}, or removes them all by "none". '
    'Having a term then means having its ancestors. Returns how many stored objects it rewrote.';

-- Takes a name out of the hierarchy and the titles. Its children get its parents, and so keep their other ancestors.
CREATE OR REPLACE FUNCTION binsim._drop_concept(id integer, name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    gone binsim._concept := binsim._concept_named(id, name);
BEGIN
    UPDATE binsim._concept k SET parents = ARRAY(SELECT DISTINCT unnest(array_remove(k.parents, gone.lookup) || gone.parents))
    WHERE binsim._is_lookup_in(id, k.lookup) AND gone.lookup = ANY (k.parents);
    DELETE FROM binsim._concept k WHERE binsim._is_lookup_in(id, k.lookup)
        AND (k.lookup = gone.lookup OR binsim._lookup_of(id, k.same_as) = gone.lookup);
    PERFORM binsim._tidy_concepts(id);
END $$;

-- An attribute's title, parents, children and aliases go with it to its new name.
CREATE OR REPLACE FUNCTION binsim._rename_concept(id integer, old_name text, new_name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    old binsim._concept := binsim._concept_named(id, old_name);
    taken binsim._concept := binsim._concept_named(id, new_name);
    new_lookup text := binsim._lookup_of(id, new_name);
BEGIN
    IF taken.lookup IS DISTINCT FROM old.lookup AND num_nonnulls(taken.parents, taken.same_as) > 0 THEN
        RAISE '% is a name in the hierarchy. To give an attribute that term, make its name an alias of the term.',
            binsim._quoted(new_name) USING ERRCODE = 'BS003';
    END IF;
    DELETE FROM binsim._concept k WHERE k.lookup = taken.lookup AND k.lookup <> old.lookup;
    UPDATE binsim._concept k SET lookup = new_lookup, name = new_name WHERE k.lookup = old.lookup;
    UPDATE binsim._concept k SET parents = array_replace(k.parents, old.lookup, new_lookup),
        same_as = CASE WHEN k.same_as IS NOT NULL THEN new_name END
    WHERE binsim._is_lookup_in(id, k.lookup) AND (old.lookup = ANY (k.parents) OR binsim._lookup_of(id, k.same_as) = old.lookup);
END $$;

-- The changes of a followed table, with each item under its main name, and with ancestors.
CREATE OR REPLACE FUNCTION binsim._changes_with_concepts(c binsim._collection, changes binsim._change[])
RETURNS binsim._change[] LANGUAGE plpgsql STABLE SET work_mem = '256MB' AS $$
DECLARE
    width integer := binsim._width(c.id);
    meanings jsonb;  -- the names that each item stands for
    starts integer[];
    parents integer[];
BEGIN
    IF c.is_open THEN
        SELECT jsonb_object_agg(item, name || ARRAY(
            SELECT above.name FROM binsim._ancestors(ARRAY[binsim._lookup_of(c.id, name)]) above))
        INTO meanings FROM (SELECT DISTINCT unnest((unnest(changes)).items)) listed (item),
            coalesce((binsim._lookup(c.id, item)).name, binsim._main_name(c.id, item)) name
        WHERE item IS NOT NULL;
        RETURN ARRAY(
            SELECT (action, key, ARRAY(SELECT DISTINCT jsonb_array_elements_text(meanings -> item) FROM unnest(items) item),
                bits, unknown, metadata, tenant)::binsim._change
            FROM unnest(changes));
    ELSIF NOT c.has_hierarchy THEN
        RETURN changes;
    END IF;
    -- The ancestors that are no columns of the table come after those that are.
    SELECT * INTO starts, parents FROM binsim._parent_lists(c.id);
    RETURN ARRAY(
        SELECT (action, key, items, coded.possible, coded.unknown_bits, metadata, tenant)::binsim._change
        FROM unnest(changes), binsim._climbed(starts, parents, binsim._fit(bits, width), binsim._fit(unknown, width)) coded);
END $$;
