-- PL/Proxy's part of a coordinator. Only a superuser can make it, so `db shard` runs this and an upgrade does not.
--
-- The addresses hold passwords. PL/Proxy could take them from a foreign server, but every role can read those, and a
-- user mapping has one password for all shards. So they are in a table that only the owner of schema binsim may read.
-- Only a superuser may change it, because the server connects to whatever it says.
CREATE EXTENSION IF NOT EXISTS plproxy SCHEMA public;
CREATE SCHEMA IF NOT EXISTS plproxy;

CREATE TABLE IF NOT EXISTS plproxy.binsim_address (
    identity uuid PRIMARY KEY,
    shard integer,  -- NULL for a database that is joining or leaving
    name text NOT NULL,
    address text NOT NULL,  -- for clients
    patient_address text NOT NULL,  -- for PL/Proxy's calls that may take long
    quick_address text NOT NULL,  -- for those that have the time limit
    seconds integer NOT NULL,
    version integer NOT NULL  -- PL/Proxy reads the addresses again when this changes.
);
ALTER TABLE plproxy.binsim_address ENABLE ROW LEVEL SECURITY;  -- This keeps out pg_read_all_data too.

CREATE OR REPLACE FUNCTION plproxy.get_cluster_version(cluster_name text) RETURNS integer LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT a.version FROM plproxy.binsim_address a WHERE a.shard = 0);
END $$;

CREATE OR REPLACE FUNCTION plproxy.get_cluster_partitions(cluster_name text) RETURNS SETOF text LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT CASE cluster_name WHEN 'binsim' THEN a.quick_address ELSE a.patient_address END FROM plproxy.binsim_address a
    WHERE a.shard IS NOT NULL ORDER BY a.shard;
END;

-- The shard's own time limit should strike first. This one ends the wait for a shard that ignores being cancelled.
CREATE OR REPLACE FUNCTION plproxy.get_cluster_config(cluster_name text, OUT key text, OUT val text) RETURNS SETOF record
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT 'modular_mapping', '1'
    UNION ALL
    SELECT 'query_timeout', (2 * a.seconds + 2)::text FROM plproxy.binsim_address a WHERE a.shard = 0 AND cluster_name = 'binsim';
END;

CREATE OR REPLACE FUNCTION plproxy.binsim_cluster(cluster_name text) RETURNS text LANGUAGE sql IMMUTABLE RETURN cluster_name;

CREATE OR REPLACE FUNCTION plproxy.binsim_call(
    cluster_name text, verb text, revision text, expected text, rehearsal text, arguments text[], shards integer[], items text[],
    OUT shard integer, OUT trouble text[], OUT answer text
) RETURNS SETOF record LANGUAGE plproxy AS $$
    CLUSTER plproxy.binsim_cluster(cluster_name);
    SPLIT shards, items;
    RUN ON shards;
    SELECT * FROM binsim._serve(verb, revision, expected, rehearsal, arguments, shards, items);
$$;
REVOKE ALL ON FUNCTION plproxy.binsim_call FROM PUBLIC;

DO $$
DECLARE
    owner regrole := (SELECT t.relowner FROM pg_class t WHERE t.oid = 'binsim._object'::regclass);
BEGIN
    EXECUTE format('GRANT USAGE ON SCHEMA plproxy TO %1$s; GRANT SELECT ON plproxy.binsim_address TO %1$s;'
        'GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA plproxy TO %1$s;'
        'DROP POLICY IF EXISTS reads ON plproxy.binsim_address;'
        'CREATE POLICY reads ON plproxy.binsim_address FOR SELECT TO %1$s USING (true)', owner);
END $$;
