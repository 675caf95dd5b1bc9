"""The views, the functions on a user's own columns, and living in someone else's database."""

import itertools

import numpy as np
import pandas as pd
import psycopg
import pytest

from binsim_db import Database, connect
from tests import oracle
from tests.servers import changed_url, scratch_role

PUBLIC_READS = [
    *(f"SELECT * FROM binsim.{view}" for view in ("collections", "attributes", "objects", "pairs", "neighbors")),
    "SELECT * FROM binsim.nearest('patients', present => '{fever}', require => '{fever}', among => '{Jim}')",
    "SELECT * FROM binsim.compare('patients', 'Jack', 'Jim')",
    "SELECT * FROM binsim.related('patients', 'fever')",
]
PUBLIC_WRITES = [
    "INSERT INTO binsim.objects (collection, key, present) VALUES ('patients', 'Ann', '{fever}')",
    "UPDATE binsim.objects SET metadata = '{\"a\": 1}'",
    "DELETE FROM binsim.objects WHERE key = 'Jim'",
    "SELECT binsim.put('patients', 'Bob', '{cough}')",
    "SELECT binsim.create_collection('new')",
    "SELECT binsim.drop_collection('patients')",
]


def plan_nodes(node):
    yield node
    for child in node.get("Plans", []):
        yield from plan_nodes(child)


def calls(sql, query, function):
    """How often the plan ran a function in FROM."""
    ((plans,),) = sql.execute(f"EXPLAIN (ANALYZE, FORMAT json) {query}").fetchall()
    return sum(node["Actual Loops"] for node in plan_nodes(plans[0]["Plan"]) if node.get("Function Name") == function)


def test_pairs(patients, sql):
    patients.alter(measure="mixed")
    rows = sql.execute(
        "SELECT a, b, q, r, s, t, distance, asymmetric_distance, symmetric_distance FROM binsim.pairs"
    ).fetchall()
    assert sorted(row[:2] for row in rows) == sorted(itertools.permutations(["Jack", "Mary", "Jim"], 2))
    assert next(row[2:] for row in rows if row[:2] == ("Jim", "Mary")) == (1, 2, 2, 2, 4 / 5, 3 / 4, 4 / 7)
    patients.alter(symmetric="*")
    assert sql.execute("SELECT DISTINCT asymmetric_distance FROM binsim.pairs").fetchall() == [(None,)]


def test_conditions_push_down(db, sql):
    db.ingest("many", np.random.default_rng(0).random((400, 16)) < 0.3)
    db.ingest("other", np.eye(3, dtype=bool), keys=list("xyz"))
    for condition, most in (
        ("a = '7'", 399),
        ("b = '7'", 399),
        ("a = '7' AND b = '8'", 1),
        ("true LIMIT 5", 5),
    ):
        assert 0 < calls(sql, f"SELECT * FROM binsim.pairs WHERE {condition}", "_score_pair") <= most
    assert calls(sql, "SELECT * FROM binsim.neighbors WHERE key = '7'", "nearest") == 1
    assert calls(sql, "SELECT * FROM binsim.neighbors WHERE collection = 'many' AND key IN ('7', '8')", "nearest") == 2


def test_keys_join_to_text_of_any_collation(patients, sql):
    sql.execute("""CREATE TABLE visits (name text COLLATE "POSIX"); INSERT INTO visits VALUES ('Jack'), ('Mary')""")
    found = sql.execute(
        """SELECT v.name, w.name FROM visits v, binsim.nearest('patients', v.name, 1, require => ARRAY['fever']) m
        JOIN visits w ON w.name = m.key ORDER BY 1"""
    )
    assert found.fetchall() == [("Jack", "Mary"), ("Mary", "Jack")]
    assert (
        sql.execute("SELECT binsim.put('patients', name, ARRAY['fever']) FROM visits").fetchall() == [("replaced",)] * 2
    )


def test_bits_may_be_of_any_bit_or_text_type(patients, sql):
    forms = ["'1101000'", "B'1101000'", "'1101000'::varbit", "'1101000'::text", "'1101000'::varchar", "%s"]
    for form in forms:
        query = f"SELECT key FROM binsim.nearest('patients', bits => {form}, k => 1)"
        assert sql.execute(query, ["1101000"] if form == "%s" else None).fetchall() == [("Jack",)]


def test_functions_on_own_columns_agree_with_the_oracle(sql):
    texts = ["".join(bits) for bits in itertools.product("01", repeat=3)]
    rows = sql.execute(
        """SELECT a::text, b::text, c.*, binsim.jaccard(a, b), binsim.asymmetric_distance(a, b),
            binsim.symmetric_distance(a, b), binsim.hamming(a, b),
            ARRAY(SELECT binsim.similarity(q, r, s, t, m, t) FROM unnest(%s::text[]) m)
        FROM unnest(%s::bit(3)[]) a, unnest(%s::varbit[]) b, binsim.contingency(a, b) c""",
        [list(oracle.SIMILARITIES), texts, texts],
    ).fetchall()
    assert len(rows) == 64
    for a, b, q, r, s, t, *scores, similarities in rows:
        pairs = [x + y for x, y in zip(a, b, strict=True)]
        assert [q, r, s, t] == [pairs.count(cell) for cell in ("11", "10", "01", "00")]
        assert scores == pytest.approx([*oracle.scores("asymmetric", q, r, s, t), (r + s) / 3, r + s])
        assert similarities == pytest.approx([oracle.scores(m, q, r, s, t, t)[0] for m in oracle.SIMILARITIES])
    assert sql.execute(
        "SELECT binsim.jaccard(NULL, B'1'), binsim.similarity(0, 0, 0, 0), binsim.hamming('10', '11')"
    ).fetchone() == (None, None, 1)


@pytest.mark.parametrize("function", ["jaccard", "hamming", "asymmetric_distance", "symmetric_distance", "contingency"])
def test_functions_on_own_columns_inline_and_name_both_widths(sql, function):
    sql.execute("CREATE TABLE own (x bit(4)); INSERT INTO own VALUES (B'1010')")
    call = f"binsim.{function}(x, B'{{}}')"
    query = f"SELECT c.* FROM own, {call} c" if function == "contingency" else f"SELECT {call} FROM own"
    plan = str(sql.execute("EXPLAIN VERBOSE " + query.format("1100")).fetchall())
    assert "bit_count" in plan
    assert function not in plan
    with pytest.raises(psycopg.Error, match="4 and 8 bits"):
        sql.execute(query.format("10100000"))


def test_similarity_inlines_to_one_formula(sql):
    plan = str(
        sql.execute(
            "EXPLAIN VERBOSE SELECT binsim.similarity(n, n, 1, 2, 'dice') FROM generate_series(1, 2) n"
        ).fetchall()
    )
    assert "binsim" not in plan
    assert "sqrt" not in plan


def test_the_measures_view_is_the_same_list(sql):
    assert sql.execute("SELECT * FROM binsim.measures").fetchall() == list(Database.measures().tuples())


def test_a_wide_view(db, sql):
    long = "x" * 70
    collection = db.create_collection("c", ["sex", 'we"ird %s', "key", long + "1", long + "2"], "sex")
    collection.put("a", ["sex=M", "key"], unknown=long + "2", metadata={"n": 1})
    sql.execute("CREATE SCHEMA reports; SET search_path = reports")
    sql.execute("SELECT binsim.create_wide_view('c', 'Wide')")
    cursor = sql.execute("SELECT * FROM reports.wide")
    assert [column.name for column in cursor.description][:4] == ["key", "sex=M", 'we"ird %s', "2:key"]
    assert cursor.fetchall() == [("a", True, False, True, False, None, {"n": 1})]

    db.ingest("c", {"b": ["other", "key"]}, replace_all=True)
    assert sql.execute('SELECT key, "2:key", "sex=M" FROM wide').fetchall() == [("b", True, None)]


def test_a_wide_view_follows_labels_that_a_reload_swaps(db, sql):
    db.create_collection("c", ["g"], "g").put("Mary", "g=F")
    sql.execute("SELECT binsim.create_wide_view('c', 'wide')")
    db.ingest("c", pd.DataFrame({"id": ["Jack", "Mary"], "g": ["M", "F"]}), replace_all=True)
    assert sql.execute('SELECT key FROM wide WHERE "g=F"').fetchall() == [("Mary",)]


def test_a_wide_view_up_to_the_column_limit(db, sql):
    for width in (1598, 1599):
        db.ingest(f"c{width}", np.ones((1, width), bool))
    sql.execute("SELECT binsim.create_wide_view('c1598', 'fits')")
    assert sql.execute("SELECT * FROM fits").fetchone().count(True) == 1598
    with pytest.raises(psycopg.Error, match=r"1,600 columns.* has 1599"):
        sql.execute("SELECT binsim.create_wide_view('c1599', 'too_wide')")


@pytest.mark.parametrize("grant", [None, "usage", "grant_read", "grant_write", "demoted"])
def test_roles(patients, sql, server_url, database_url, grant):
    with scratch_role(server_url) as role:
        if grant == "usage":
            sql.execute(f"GRANT USAGE ON SCHEMA binsim TO {role}; GRANT SELECT ON binsim.objects TO {role}")
        elif grant == "demoted":
            sql.execute("SELECT binsim.grant_write(%(role)s), binsim.revoke_access(%(role)s)", {"role": role})
            sql.execute("SELECT binsim.grant_read(%s)", [role])
            grant = "grant_read"
        elif grant:
            sql.execute(f"SELECT binsim.{grant}(%s)", [role])
        allowed = {"grant_read": PUBLIC_READS, "grant_write": PUBLIC_READS + PUBLIC_WRITES}.get(grant, [])
        try:
            with psycopg.connect(changed_url(database_url, user=role, password=role), autocommit=True) as conn:
                for statement in [*PUBLIC_READS, *PUBLIC_WRITES, f"SELECT binsim.grant_write('{role}')"]:
                    if statement in allowed:
                        assert conn.execute(statement).rowcount > 0
                    else:
                        with pytest.raises(psycopg.errors.InsufficientPrivilege):
                            conn.execute(statement)
                if grant == "grant_write":
                    with connect(conn) as db:
                        assert db.ingest("theirs", np.eye(4, dtype=bool)).added == 4
        finally:
            sql.execute(f"DROP OWNED BY {role}")


def test_nothing_follows_the_callers_search_path(patients, sql):
    expected = [sql.execute(query).fetchall() for query in PUBLIC_READS]
    sql.execute("CREATE SCHEMA trap; CREATE TABLE trap._object (); CREATE TEMP TABLE _collection ()")
    for signature in (
        "bit_count(varbit)",
        "length(varbit)",
        "cardinality(text[])",
        "lower(text)",
        "btrim(text, text)",
    ):
        sql.execute(f"CREATE FUNCTION trap.{signature} RETURNS integer LANGUAGE sql AS 'SELECT 1 / 0'")
    sql.execute("SET search_path = trap, pg_catalog")
    assert [sql.execute(query).fetchall() for query in PUBLIC_READS] == expected
    assert all(sql.execute(statement).rowcount > 0 for statement in PUBLIC_WRITES)
