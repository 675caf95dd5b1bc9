"""A collection that follows a table equals it after every kind of statement."""

import subprocess

import numpy as np
import psycopg
import pytest

from binsim_db import ConflictError, InputError, NotFoundError
from binsim_db.postgres.local import programs
from tests import oracle
from tests.servers import changed_url, execute, scratch_database, scratch_role

FOLLOW = (
    "SELECT binsim.follow('product', 'product', key => 'id', items => 'tags', metadata => '{price}', tenant => 'shop')"
)
COLUMNS = "id integer, shop integer NOT NULL DEFAULT 1, tags text[], price numeric, note text"
PLAIN = f"CREATE TABLE product ({COLUMNS}, PRIMARY KEY (id))"
BY_ID = f"""{PLAIN} PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF product FOR VALUES FROM (-1000) TO (100);
    CREATE TABLE high PARTITION OF product FOR VALUES FROM (100) TO (5000)"""
BY_SHOP = f"""CREATE TABLE product ({COLUMNS}, PRIMARY KEY (id, shop)) PARTITION BY LIST (shop);
    CREATE TABLE low PARTITION OF product FOR VALUES IN (1);
    CREATE TABLE high PARTITION OF product DEFAULT"""
ROWS = "SELECT n, 1 + n % 3, ARRAY['t' || n % 7, 'u' || n % 11], n FROM generate_series({}, {}) n"
STATEMENTS = (
    f"INSERT INTO product {ROWS.format(51, 400)}",
    """INSERT INTO product VALUES (401, 1, NULL, NULL),
        (402, 1, '{NULL," ",t1,t1}', 2.50), (403, 2, '{a=yes,a,""}', 1)""",
    "UPDATE product SET price = price + 1 WHERE id % 2 = 0",
    "UPDATE product SET note = 'nothing that is followed'",
    "UPDATE product SET tags = tags || '{new}', price = 0 WHERE id % 5 = 0",
    "UPDATE product SET id = id + 1000 WHERE id BETWEEN 90 AND 110",
    "UPDATE product SET shop = 3 - shop WHERE id < 20 AND shop < 3",
    "DELETE FROM product WHERE id % 13 = 0",
    """MERGE INTO product p USING generate_series(380, 420) n ON p.id = n
        WHEN MATCHED AND n % 2 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET tags = '{merged}'
        WHEN NOT MATCHED THEN INSERT (id, tags) VALUES (n, '{inserted}')""",
    """INSERT INTO product VALUES (3, 2, '{x}'), (700, 1, '{y}')
        ON CONFLICT ON CONSTRAINT product_pkey DO UPDATE SET tags = '{z}'""",
    """WITH gone AS (DELETE FROM product WHERE id = 7 RETURNING *)
        INSERT INTO product SELECT id, shop, '{again}' FROM gone""",
    "TRUNCATE product",
    f"INSERT INTO product {ROWS.format(1, 200)}",
)


def assert_in_step(sql):
    table = {
        str(key): ({tag for tag in tags or () if tag and tag.strip()}, {"shop": shop, "price": price})
        for key, tags, shop, price in sql.execute("SELECT id, tags, shop, price::float8 FROM product")
    }
    objects = sql.execute("SELECT key, present, metadata FROM binsim.objects")
    assert {key: (set(present), metadata) for key, present, metadata in objects} == table
    if table:
        names = [name for (name,) in sql.execute("SELECT name FROM binsim.attributes")]
        rows = {key: np.isin(names, list(tags)) for key, (tags, fields) in table.items() if fields["shop"] == 2}
        expected = oracle.nearest(rows, np.isin(names, ["t1", "u2"]), np.zeros(len(names), bool), "asymmetric", 30)
        for narrowed in (
            "filter => '$.shop == 2'",
            "require => ARRAY[binsim.condition('shop', '=', 2)]",
            "filter => '$.shop + 0 == 2'",
        ):
            found = sql.execute(f"SELECT * FROM binsim.nearest('product', k => 30, present => '{{t1,u2}}', {narrowed})")
            oracle.assert_same(found.fetchall(), expected)


@pytest.fixture
def product(sql):
    sql.execute(f"{PLAIN}; INSERT INTO product {ROWS.format(1, 50)}")
    assert sql.execute(FOLLOW).fetchone() == (50,)


@pytest.mark.parametrize("table", [PLAIN, BY_ID, BY_SHOP], ids=["plain", "by id", "by shop"])
def test_every_statement_by_a_writer_with_no_right_on_binsim(small_blocks, server_url, database_url, sql, table):
    sql.execute(f"{table}; INSERT INTO product {ROWS.format(1, 50)}; {FOLLOW}")
    with scratch_role(server_url) as role:
        sql.execute(f"GRANT ALL ON product TO {role}")
        try:
            with psycopg.connect(changed_url(database_url, user=role, password=role), autocommit=True) as writer:
                with writer.cursor().copy("COPY product (id, tags) FROM STDIN") as copy:
                    copy.write_row((-1, ["copied", "t1"]))
                for statement in STATEMENTS:
                    writer.execute(statement)
                    assert_in_step(sql)
                with pytest.raises(psycopg.errors.InsufficientPrivilege, match="grant_read"):
                    writer.execute("SELECT * FROM binsim.nearest('product', '1')")
        finally:
            sql.execute(f"DROP OWNED BY {role}")
    assert sql.execute("SELECT unindexed FROM binsim.collections").fetchone() == (0,)


def test_partitions_that_are_written_directly_or_added_later(sql):
    sql.execute(f"{BY_ID}; INSERT INTO product {ROWS.format(1, 150)}; {FOLLOW}")
    for statement in (
        "UPDATE low SET tags = '{t1}'",
        "TRUNCATE high",
        "CREATE TABLE later PARTITION OF product FOR VALUES FROM (5000) TO (6000)",
        f"INSERT INTO later {ROWS.format(5000, 5005)}",
        f"INSERT INTO product {ROWS.format(5006, 5009)}",
        "UPDATE later SET price = 1, id = id + 100 WHERE id < 5003",
        "UPDATE product SET id = id - 5000 + 200 WHERE id = 5004",
        "DELETE FROM later WHERE id = 5005",
        f"ALTER TABLE product DETACH PARTITION low; {FOLLOW}",
        "INSERT INTO low VALUES (-5)",
    ):
        sql.execute(statement)
        assert_in_step(sql)


def test_a_key_that_two_partitions_share_is_refused(sql):
    sql.execute(f"{BY_SHOP}; INSERT INTO product VALUES (1, 1); {FOLLOW}")
    with pytest.raises(psycopg.errors.CardinalityViolation):
        sql.execute("INSERT INTO product VALUES (1, 2)")


def test_a_trigger_that_changes_the_row_again(product, sql):
    sql.execute("""
        CREATE FUNCTION tag() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN UPDATE product SET tags = tags || '{by_trigger}' WHERE id = NEW.id; RETURN NULL; END $$;
        CREATE TRIGGER tag AFTER INSERT ON product FOR EACH ROW EXECUTE FUNCTION tag()""")
    sql.execute("INSERT INTO product VALUES (99, 2, '{t1}')")
    assert_in_step(sql)


def test_booleans_and_hashes_and_other_keys(db, sql, cli):
    sql.execute("""
        CREATE TYPE size AS ENUM ('S', 'M');
        CREATE DOMAIN code AS text;
        CREATE TABLE "Odd things" (
            id uuid PRIMARY KEY DEFAULT gen_random_uuid(), "a code" code UNIQUE NOT NULL, red boolean, round boolean,
            sold boolean, hash bigint, print bit(4), loose varbit, sizes size[], numbers integer[], at timestamptz);
        INSERT INTO "Odd things" VALUES
            (DEFAULT, 'a', true, NULL, true, -1, '1010', '11', '{S,M}', '{1,2}', '2024-01-31 12:00+09'),
            (DEFAULT, 'b', false, true, false, NULL, '0011', '01', '{M}', '{{2},{3}}', NULL)""")
    source = '"Odd things"'
    flags = db.follow("flags", source, "a code", metadata=["sold", "sizes", "numbers", "at"])
    assert (flags.show("a").bits, flags.show("b").bits) == ("1?", "01")
    assert flags.show("a").metadata == {
        "sold": True,
        "sizes": ["S", "M"],
        "numbers": [1, 2],
        "at": "2024-01-31T03:00:00+00:00",
    }
    assert db.follow("some", source, "a code", ["round", "sold"]).show("a").bits == "?1"
    assert db.follow("print", source, "a code", bits="print").show("b").bits == "0011"
    assert db.follow("sizes", source, "a code", "sizes").show("a").present == ["M", "S"]
    assert db.follow("numbers", source, "a code", "numbers").show("b").present == ["2", "3"]
    assert "has 1 object." in cli("follow", "hashes", source, "--bits", "hash").stderr
    sql.execute(f"UPDATE {source} SET hash = CASE WHEN hash IS NULL THEN 7 END")
    (match,) = db.collection("hashes").search(int64=1)
    assert (match.distance, match.key) == (
        2,
        sql.execute(f"SELECT id::text FROM {source} WHERE hash = 7").fetchone()[0],
    )
    db.follow("loose", source, bits="loose")
    with pytest.raises(psycopg.DatabaseError, match="3 bits"):
        sql.execute(f"UPDATE {source} SET loose = '111'")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"source": "produce"}, NotFoundError, "no table"),
        ({"items": "tag"}, NotFoundError, 'Did you mean "tags"'),
        ({"items": "note"}, InputError, "array column"),
        ({"items": "tags", "key": "note"}, InputError, "unique and NOT NULL"),
        ({"items": "tags", "bits": "id"}, InputError, "not both"),
        ({"source": "binsim.objects"}, InputError, "cannot be followed"),
        ({"items": "tags", "collection": "own"}, ConflictError, "objects of its own"),
    ],
)
def test_what_cannot_be_followed_is_named(db, sql, arguments, error, message):
    sql.execute(PLAIN)
    db.ingest("own", {"a": ["x"]})
    with pytest.raises(error, match=message):
        db.follow(**{"collection": "c", "source": "product", **arguments})


def test_a_followed_collection_is_written_only_through_its_table(db, product, sql, cli):
    collection = db.collection("product")
    for write in (
        lambda: collection.put("x", ["t1"]),
        lambda: collection.delete(1),
        lambda: db.ingest("product", {"x": ["t1"]}),
    ):
        with pytest.raises(InputError, match="follows the table"):
            write()
    collection.alter(measure="dice")
    collection.optimize()
    assert cli("unfollow", "product").exit_code == 0
    sql.execute("DELETE FROM product")
    assert (collection.put("x", ["t1"]), collection.info().objects) == ("added", 51)


def test_renaming_and_dropping(db, product, sql):
    sql.execute("ALTER TABLE product RENAME TO ware; UPDATE ware SET tags = '{t1}'; ALTER TABLE ware RENAME TO product")
    assert_in_step(sql)
    sql.execute("ALTER TABLE product RENAME tags TO labels")
    with pytest.raises(psycopg.DatabaseError, match=r"binsim\.follow again"):
        sql.execute("DELETE FROM product")
    db.drop("product")
    assert sql.execute("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'product'::regclass").fetchone() == (0,)
    assert sql.execute("SELECT count(*) FROM pg_policy WHERE polname LIKE 'follows%'").fetchone() == (0,)


def test_following_again_keeps_the_columns_and_the_weights(db, product, sql):
    collection = db.collection("product")
    collection.alter(weights="rarity", symmetric="t1")
    before = collection.search(3, 50, "mixed", where="price>5")
    sql.execute("SELECT binsim.follow('product', 'product')")
    assert collection.search(3, 50, "mixed", where="price>5") == before


def test_slips_that_would_follow_or_filter_the_wrong_thing_are_refused(db, product, sql):
    sql.execute("CREATE TABLE other (id integer PRIMARY KEY, tags text[], in_stock boolean)")
    with pytest.raises(ConflictError, match=r"follows the table public\.product"):
        db.follow("product", "other", items="tags")
    with pytest.raises(InputError, match='Perhaps you mean "tags"'):
        db.follow("other", "other")
    with pytest.raises(InputError, match='"price" is a metadata field'):
        db.collection("product").search(3, exclude="price>50")


def test_a_reader_who_may_not_read_a_guarded_table_is_told_so(server_url, product, sql):
    with scratch_role(server_url) as role, sql.transaction(force_rollback=True):
        sql.execute(
            f"ALTER TABLE product ENABLE ROW LEVEL SECURITY; SELECT binsim.grant_read('{role}'); SET ROLE {role}"
        )
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match=r"GRANT SELECT ON public\.product"):
            sql.execute("SELECT binsim.nearest('product', 3)")


def test_the_trigger_on_another_table_does_nothing(product, sql):
    sql.execute(f"""
        CREATE TABLE other (LIKE product);
        CREATE TRIGGER binsim_1_insert AFTER INSERT ON other REFERENCING NEW TABLE new_rows
        EXECUTE FUNCTION binsim._follow_changes(1);
        INSERT INTO other {ROWS.format(1, 60)}""")
    assert_in_step(sql)


@pytest.mark.deployment  # needs pg_dump and psql
def test_a_dump_and_restore_goes_on_following(server_url, database_url, sql):
    sql.execute(f"{BY_ID}; INSERT INTO product {ROWS.format(1, 150)}; {FOLLOW}")
    tools = programs.find(sql.info.server_version // 10_000)
    dump = subprocess.run([tools / "pg_dump", database_url], check=True, capture_output=True).stdout
    with scratch_database(server_url) as url:
        subprocess.run([tools / "psql", "--set=ON_ERROR_STOP=1", url], input=dump, check=True, capture_output=True)
        execute(url, "UPDATE product SET tags = tags || '{restored}' WHERE id % 2 = 0")
        with psycopg.connect(url) as restored:
            assert_in_step(restored)


@pytest.mark.parametrize(
    ("predicate", "value"),
    [
        ("$.t == 7", 7),
        ('$.a > 1 && ($.b == 1 || $.b == 2) && $.t == "x && y"', "x && y"),
        ("strict $.t == -7 && !($.a == 1)", -7),
        ("$.t == 7 || $.a == 1", None),
        ("$.t == 7 && $.b == 1 || $.a == 1", None),
        ("!($.t == 7)", None),
        ("($.t == 7) is unknown", None),
        ("$.t == 7 + $.a", None),
        ("$.t.u == 7", None),
        ('$.a == "$.\\"t\\" == 7"', None),
    ],
)
def test_only_a_filter_that_demands_a_tenant_confines_the_search(sql, predicate, value):
    assert sql.execute("SELECT binsim._demanded_value(%s, 't')", [predicate]).fetchone() == (value,)
