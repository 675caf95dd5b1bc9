-- Searches for a client that keeps a copy of some segments. Its copy proposes keys, and these functions decide.
-- docs/search-index.md says why the answer is exact.

-- All that a proposal depends on in a question, in a form that the client reads and writes: see store/proposals.py.
CREATE OR REPLACE FUNCTION binsim._outline(c binsim._collection, question binsim._question) RETURNS bytea
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN int4send(c.id) || int8send(c.generation) || int4send(question.measure)
    || float8send(coalesce(question.weight_a, 1)) || float8send(coalesce(question.weight_b, 1))
    || int4send(question.counted) || int4send(question.known) || int8send(coalesce((question.weighing).of_known, 0))
    || varbit_send(question.ones_mask) || coalesce(varbit_send(question.known_mask), '');

CREATE OR REPLACE FUNCTION binsim._outline_of(
    collection text, measure text, key text, present text[], absent text[], unknown text[], bits text
) RETURNS bytea LANGUAGE plpgsql STABLE {{PINNED}} AS $$
DECLARE
    c binsim._collection := binsim._find(collection COLLATE "C");
    question binsim._question := binsim._question_of(c, measure COLLATE "C", key, present, absent, unknown, bits);
BEGIN
    RETURN binsim._outline(c, question);
END $$;

-- Scores the proposed keys. Where they prove to hold the k best of the copied segments, `covered` lists those segments.
-- `shortfall` tells the client what would have made the proposal do more: 'question', 'segments' or 'keys'.
CREATE OR REPLACE FUNCTION binsim._check_proposal(
    c binsim._collection, question binsim._question, narrowing binsim._narrowing, cap float8, k bigint, proposal binsim._proposal
) RETURNS binsim._head_start LANGUAGE plpgsql STABLE AS $$
DECLARE
    base bigint := binsim._base(c.id);
    top bigint := binsim._top(c.id);
    segments uuid[];
    has_pending boolean;
    last binsim._hit;
    start binsim._head_start;
BEGIN
    IF proposal.outline IS DISTINCT FROM binsim._outline(c, question) THEN
        start.shortfall := 'question';
        RETURN start;
    ELSIF proposal.server_start <> timestamptz_send(pg_postmaster_start_time()) THEN
        start.shortfall := 'segments';  -- Another server, or one that was restored, may have objects that the copy saw deleted.
        RETURN start;
    ELSIF current_setting('transaction_isolation') <> 'read committed'
        AND pg_snapshot_xmin(pg_current_snapshot()) < proposal.next_transaction THEN
        RETURN start;  -- And so may a snapshot that is older than the copy.
    END IF;
    SELECT ARRAY(SELECT s.identity FROM binsim._segment s WHERE s.first_bucket BETWEEN base AND top),
        EXISTS (SELECT FROM binsim._pending p WHERE p.bucket BETWEEN base AND top)
    INTO segments, has_pending;
    start.shortfall := CASE WHEN NOT (segments @> proposal.segments AND segments <@ proposal.segments) THEN 'segments' END;
    IF NOT segments && proposal.segments THEN
        RETURN start;
    END IF;

    start.hits := binsim._best_of_keys(question, narrowing, cap, k, proposal.keys);
    last := start.hits[k];
    IF (binsim._rounded(coalesce(last.distance, cap)), coalesce(last.unknown, {{NO_LIMIT}}), coalesce(last.key, ''))
        <= (proposal.last_distance, proposal.last_unknown, proposal.last_key) THEN
        start.covered := proposal.segments;
        start.is_whole := segments <@ proposal.segments AND NOT has_pending;
    ELSE
        start.shortfall := coalesce(start.shortfall, 'keys');
    END IF;
    RETURN start;
END $$;
