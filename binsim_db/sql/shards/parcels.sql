-- Which shard an object belongs on, and the form in which it travels. PL/Proxy sends everything as text.

-- Twice as many shards split each one's objects in two, and move none between the old ones.
CREATE OR REPLACE FUNCTION binsim._shard_of(key text, shards integer) RETURNS integer LANGUAGE sql STABLE PARALLEL SAFE
RETURN ('x' || encode(substring(sha256(convert_to(key, 'UTF8')) FOR 3), 'hex'))::bit(24)::integer % shards;

CREATE OR REPLACE FUNCTION binsim._hex(bits varbit) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN encode(substring(varbit_send(bits) FROM 5), 'hex');  -- Four bytes of length come first.

CREATE OR REPLACE FUNCTION binsim._parcel_of(o binsim._object) RETURNS binsim._parcel LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (o.key, o.ordinal, o.metadata, length(o.bits), binsim._hex(o.bits), binsim._hex(o.unknown), o.later_ones, o.later_unknown)
    ::binsim._parcel;

-- A parcel with no bits. It stands for an object that was deleted, or whose bits are not wanted.
CREATE OR REPLACE FUNCTION binsim._label(key text, metadata jsonb) RETURNS binsim._parcel LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (key, NULL, metadata, NULL, NULL, NULL, NULL, NULL)::binsim._parcel;

-- Objects as _object would hold them, but for the columns that only an index needs.
CREATE OR REPLACE FUNCTION binsim._unwrapped(id integer, parcels binsim._parcel[]) RETURNS SETOF binsim._object
LANGUAGE sql IMMUTABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT NULL::bigint, p.ordinal, id, NULL::integer, binsim._fit(('x' || p.bits)::varbit, p.width), p.metadata,
        binsim._fit(('x' || p.unknown)::varbit, p.width), p.key, NULL::text, p.later_ones, p.later_unknown, NULL::bigint
    FROM unnest(parcels) p WHERE p.bits IS NOT NULL;
END;

-- Makes the objects of these keys just what the parcels say.
CREATE OR REPLACE FUNCTION binsim._store_parcels(id integer, parcels binsim._parcel[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM binsim._object o
    WHERE o.collection_id = id AND o.key = ANY (ARRAY(SELECT p.key FROM unnest(parcels) p WHERE p.bits IS NULL));
    PERFORM binsim._write_all(id, array_agg(o.key), array_agg((o.bits, o.unknown, o.later_ones, o.later_unknown)::binsim._parts),
        array_agg(o.metadata), ordinals => array_agg(o.ordinal))
    FROM binsim._unwrapped(id, parcels) o HAVING count(*) > 0;
END $$;
