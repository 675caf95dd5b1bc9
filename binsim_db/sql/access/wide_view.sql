-- A view with one boolean column per attribute, for tools that cannot read arrays or bits.

CREATE OR REPLACE FUNCTION binsim._wide_query(collection text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    most CONSTANT integer := 1598;  -- PostgreSQL's 1,600 columns, less key and metadata
    c binsim._collection := binsim._find(collection);
    a binsim._attribute;
    heading text;
    taken text[] := '{key,metadata}';
    columns text := '';
BEGIN
    IF binsim._width(c.id) > most THEN
        RAISE 'A view can hold % attributes (PostgreSQL allows 1,600 columns), but % has %. Use binsim.objects.',
            most, binsim._quoted(c.name), binsim._width(c.id) USING ERRCODE = 'BS004';
    END IF;
    FOR a IN SELECT * FROM binsim._attribute WHERE collection_id = c.id ORDER BY position LOOP
        heading := CASE WHEN a.present_label <> {{YES_LABEL}} THEN binsim._term(a, 1) ELSE a.name END::name;
        IF heading = ANY (taken) THEN
            heading := (a.position || ':' || heading)::name;
        END IF;
        taken := taken || heading;
        -- The attribute is looked up when the view is read, because replace_all may move it or swap its labels.
        columns := columns || format(
            ', binsim._state(o.bits, o.unknown, (SELECT (binsim._attribute_of(%1$L, %2$L)).position)) = %3$s AS %4$I',
            c.name, a.name, CASE WHEN a.present_label <> {{YES_LABEL}} THEN format(
                '(SELECT binsim._state_of(binsim._attribute_of(%L, %L), %L))', c.name, a.name, a.present_label)
            ELSE '1' END, heading);
    END LOOP;
    RETURN format('SELECT o.key%s, coalesce(o.metadata, ''{}'') AS metadata FROM binsim._find(%L) c, binsim._objects_of(c.id, NULL) o',
        columns, c.name);
END $$;

-- Users' wide views call these two, and _find, _objects_of and _state, so their signatures are fixed.
CREATE OR REPLACE FUNCTION binsim._attribute_of(collection text, attribute text) RETURNS binsim._attribute
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    a binsim._attribute := binsim._lookup((binsim._find(collection)).id, attribute);
BEGIN
    -- The view reads only an object's bits, and a later attribute may be in its list.
    IF a.position >= {{HEAD_BITS}} THEN
        RAISE 'A wide view can show only the first {{HEAD_BITS}} attributes of %, and % is no longer among them. '
            'Drop the view, and read binsim.objects.', binsim._quoted(collection), binsim._quoted(attribute) USING ERRCODE = 'BS004';
    END IF;
    RETURN a;
END $$;

CREATE OR REPLACE FUNCTION binsim._state_of(a binsim._attribute, label text) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE binsim._fold(label) WHEN binsim._fold(a.present_label) THEN 1 WHEN binsim._fold(a.absent_label) THEN 0 END;

-- It does not set search_path, so that an unqualified view name lands where the caller's own CREATE VIEW would.
CREATE OR REPLACE FUNCTION binsim.create_wide_view(collection text, view_name text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE pg_catalog.format('CREATE VIEW %s WITH (security_invoker) AS %s',
        (SELECT pg_catalog.string_agg(pg_catalog.quote_ident(part), '.')
            FROM pg_catalog.unnest(pg_catalog.parse_ident(view_name COLLATE pg_catalog."C")) part),
        binsim._wide_query(collection COLLATE pg_catalog."C"));
END $$;
COMMENT ON FUNCTION binsim.create_wide_view IS
    'Creates a view of a collection with key, one boolean column per attribute (NULL if unknown), and metadata.';
