"""A reader gets the true k nearest among the rows that a followed table's policies show it, and nothing of the rest."""

import numpy as np
import psycopg
import pytest

import binsim_db
from tests import oracle
from tests.servers import scratch_role
from tests.sql.access.reach import all_text_within_reach

# Every policy shows only rows of shop 1. All that is particular to the other shops has "secret" in it.
POLICIES = {
    "by tenant": "shop = current_setting('app.shop')::integer",
    "through a function": "shop = own_shop()",
    "finer than the tenant": "shop = 1 AND price % 3 > 0",
}
TABLE = """
    CREATE TABLE product (id text PRIMARY KEY, shop integer NOT NULL, tags text[], price integer, note text);
    CREATE INDEX ON product (shop);
    CREATE TABLE own AS SELECT 1 AS shop;
    CREATE FUNCTION own_shop() RETURNS integer LANGUAGE sql STABLE AS 'SELECT shop FROM own';
    INSERT INTO product
    SELECT word || n, shop, ARRAY['t' || n % 7, 'u' || n % 11, word || '_item' || n % 5], n, word || '_note'
    FROM generate_series(1, 150) n, LATERAL (SELECT 1 + n % 3) s (shop),
        LATERAL (SELECT CASE shop WHEN 1 THEN 'open' ELSE 'secret' END) w (word);
    UPDATE product SET price = price / 3;
    ALTER TABLE product ENABLE ROW LEVEL SECURITY"""
FOLLOW = "SELECT binsim.follow('product', 'product', items => 'tags', metadata => '{price,note}', tenant => %s)"


@pytest.fixture
def role(server_url, sql, small_blocks):
    with scratch_role(server_url) as name:
        sql.execute(f"{TABLE}; GRANT SELECT ON product, own TO {name}; ALTER ROLE {name} SET app.shop = 1")
        yield name
        sql.execute(f"DROP OWNED BY {name}")


@pytest.fixture
def reader(role_url):
    with psycopg.connect(role_url, autocommit=True) as conn:
        for setting in ("setup_cost", "tuple_cost"):  # A large collection would get parallel plans too.
            conn.execute(f"SET parallel_{setting} = 0")
        conn.execute("SET min_parallel_table_scan_size = 0; SET min_parallel_index_scan_size = 0")
        yield conn


@pytest.fixture
def follow(sql, role):
    def follow(policy="by tenant", tenant="shop"):
        sql.execute(f"CREATE POLICY shown ON product USING ({POLICIES[policy]})")
        sql.execute(FOLLOW, [tenant])
        sql.execute("SELECT binsim.optimize(), binsim.grant_read(%s, 'product')", [role])

    return follow


def expected(reader, query, measure, k):
    table = dict(reader.execute("SELECT id, tags FROM product"))
    names = sorted({tag for tags in table.values() for tag in tags})
    rows = {key: np.isin(names, tags) for key, tags in table.items()}
    return oracle.nearest(rows, np.isin(names, query), np.zeros(len(names), bool), measure, k)


@pytest.mark.parametrize("tenant", ["shop", None])
@pytest.mark.parametrize("policy", POLICIES)
def test_the_true_nearest_among_the_rows_shown(follow, reader, policy, tenant):
    follow(policy, tenant)
    for measure in ("asymmetric", "symmetric"):
        for k in (5, 500):
            found = reader.execute(
                "SELECT * FROM binsim.nearest('product', k => %s, present => '{t1,u2}', measure => %s)", [k, measure]
            )
            oracle.assert_same(found.fetchall(), expected(reader, ["t1", "u2"], measure, k))
    other_shop = "SELECT * FROM binsim.nearest('product', present => '{t1}', filter => '$.shop == 2')"
    assert not tenant or reader.execute(other_shop).fetchall() == []
    ((shown, with_both),) = reader.execute("SELECT count(*), count(*) FILTER (WHERE tags @> '{t1}') FROM product")
    assert reader.execute("SELECT objects FROM binsim.collections").fetchone() == (shown,)
    assert reader.execute("SELECT count(*) FROM binsim.objects_with('product', '{t1}')").fetchone() == (with_both,)
    related = reader.execute("SELECT q + r, q + r + s + t FROM binsim.related('product', 't1', 1)")
    assert related.fetchone() == (with_both, shown)


@pytest.mark.parametrize(("policy", "tenant"), [("by tenant", "shop"), ("finer than the tenant", None)])
def test_no_name_in_the_schema_tells_of_another_row(follow, db, sql, reader, policy, tenant):
    follow(policy, tenant)
    db.upgrade()
    seen = all_text_within_reach(reader, sql, "product", "secret1")
    assert "open_note" in seen
    assert not [word for word in ("secret_item", "secret_note", "secret2", "secret4") if word in seen]
    assert "secret_item" in all_text_within_reach(sql, sql, "product", "secret1")


def test_a_hidden_key_or_item_is_answered_like_one_that_does_not_exist(follow, reader):
    def answer(query, name):
        try:
            return reader.execute(query, [name]).fetchall()
        except psycopg.Error as error:
            return error.diag.message_primary.split("Did you mean")[0].replace(name, "")

    follow()
    for query, hidden, absent in (
        ("SELECT * FROM binsim.nearest('product', %s)", "secret1", "secret0"),
        ("SELECT * FROM binsim.nearest('product', present => ARRAY['t1', %s])", "secret_item1", "secret_item9"),
        ("SELECT * FROM binsim.related('product', %s)", "secret_item1", "secret_item9"),
    ):
        assert answer(query, hidden) == answer(query, absent)


def test_a_pass_cannot_be_changed_or_kept(follow, reader):
    follow()
    search = """SELECT binsim._search_with_pass({}, jsonb_populate_record(NULL::binsim._question,
        jsonb_build_object('collection_id', id)), NULL, NULL, NULL, 10) FROM binsim._pass p"""
    (kept,) = reader.execute("SELECT p::text FROM binsim._pass p").fetchone()
    for forged in ("(id, '{2}', signature)", "(id, NULL, signature)", "NULL", psycopg.sql.quote(kept)):
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="not valid"):
            reader.execute(search.format(forged))


@pytest.mark.parametrize(
    "change",
    ["REVOKE SELECT ON product FROM {}", "SELECT binsim.unfollow('product')", "DROP TABLE product"],
)
def test_objects_stay_hidden_when_the_table_cannot_be_asked(follow, sql, role, reader, change):
    follow()
    sql.execute(change.format(role))
    assert reader.execute("SELECT key FROM binsim.objects UNION SELECT name FROM binsim.attributes").fetchall() == []
    assert sql.execute("SELECT count(*) FROM binsim.objects").fetchone() == (150,)


def test_a_tenant_writes_the_table_and_reads_through_python(follow, sql, role, role_url, reader, tmp_path):
    follow()
    sql.execute(f"GRANT INSERT ON product TO {role}")
    reader.execute("INSERT INTO product VALUES ('open_new', 1, '{t1,u2,fresh}', 1, 'open_note')")
    best = [row[0] for row in reader.execute("SELECT key FROM binsim.nearest('product', 'open_new', 3)")]
    with binsim_db.connect(role_url) as db:
        product = db.collection("product")
        assert [match.key for match in product.search("open_new", k=3)] == best
        product.export(tmp_path / "out.jsonl")
    exported = (tmp_path / "out.jsonl").read_text()
    assert len(exported.splitlines()) == 51
    assert "fresh" in exported
    assert "secret" not in exported


def test_a_hierarchy_gives_a_reader_the_ancestors_of_its_own_items_and_of_its_queries(follow, sql, reader):
    follow()
    hierarchy = '{"t1": {"parents": "low", "aliases": "t2"}, "secret_item1": "theirs", "unused": "low"}'
    sql.execute("SELECT binsim.set_hierarchy('product', %s)", [hierarchy])
    sql.execute("INSERT INTO product VALUES ('open', 1, '{t2}'), ('secret', 2, '{secret_new}')")
    (having,) = reader.execute("SELECT count(*) FROM product WHERE tags && '{t1,t2}'").fetchone()
    search = "SELECT count(*) FROM binsim.nearest('product', present => '{unused}', min_similarity => 0.01)"
    assert reader.execute(search).fetchone() == (having,)
    names = {name for (name,) in reader.execute("SELECT name FROM binsim.attributes")}
    assert names & {"low", "theirs", "t2", "secret_item1", "secret_new"} == {"low"}
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        reader.execute("""SELECT binsim.set_titles('product', '{"low": "Low"}')""")


@pytest.mark.parametrize("tenant", ["shop", None])
def test_recommendations_draw_only_on_the_rows_shown(follow, reader, role_url, tenant):
    follow(tenant=tenant)
    shown = dict(reader.execute("SELECT id, tags FROM product"))
    with binsim_db.connect(role_url) as db:
        products = db.collection("product")
        assert {match.key for match in products.recommend("open3", k=200)} == shown.keys() - {"open3"}
        voters = [tags for tags in shown.values() if "t1" in tags]
        votes = {tag: sum(tag in tags for tags in voters) for tags in voters for tag in tags if tag != "t1"}
        assert {found.attribute: found.votes for found in products.suggest(present="t1", k=200, n=200)} == votes
        with pytest.raises(binsim_db.NotFoundError):
            products.recommend("open3", unlike="secret1")
        found = products.evaluate("t1", measure="cosine", k=3)
        assert found.tested == len(shown)
