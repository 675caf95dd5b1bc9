"""Writing through the view and through `put`."""

import json
from datetime import date

import numpy as np
import psycopg
import pytest

from binsim_db import InputError, LimitError
from binsim_db.core.limits import MAX_KEY_BYTES, MAX_METADATA_BYTES, MAX_METADATA_DEPTH, MAX_NAME_BYTES


def state(collection, key):
    stored = collection.show(key)
    return stored.bits, stored.metadata


def test_a_written_row_is_coded_as_ingest_codes_it_and_found_at_once(patients, sql):
    with sql.transaction(force_rollback=True):
        sql.execute(
            "INSERT INTO binsim.objects (collection, key, present) VALUES "
            "('patients', 'Ann', '{GENDER=f,fever,test-1,test-3}')"
        )
        assert sql.execute("SELECT key, distance FROM binsim.nearest('patients', 'Mary', 1, 'hamming')").fetchall() == [
            ("Ann", 0)
        ]
    assert patients.info().objects == 3


def test_insert_select_and_copy(patients, sql, db):
    sql.execute(
        "SELECT binsim.create_collection('copy', '{gender,fever,cough,test-1,test-2,test-3,test-4}', '{gender}')"
    )
    sql.execute("INSERT INTO binsim.objects (collection, key, present) SELECT 'copy', key, present FROM binsim.objects")
    assert db.collection("copy").search("Jack", measure="mixed") == patients.search("Jack", measure="mixed")
    with sql.cursor().copy("COPY binsim.objects (collection, key, bits, unknown) FROM STDIN") as copy:
        copy.write_row(("patients", "Ann", "0100000", ["cough"]))
    sql.execute(
        "INSERT INTO binsim.objects "
        "SELECT collection, 'Twin', present, unknown, bits FROM binsim.objects WHERE key = 'Ann'"
    )
    assert state(patients, "Ann") == state(patients, "Twin") == ("01?0000", {})


@pytest.mark.parametrize(
    ("change", "bits"),
    [
        ("present = present || '{a1}'", "110?"),
        ("present = '{a3}'", "0001"),
        ("unknown = '{a0}'", "?000"),
        ("bits = B'0110'", "011?"),
        ("bits = set_bit(bits, 3, 1)", "1001"),
        ("bits = B'0110', unknown = '{}'", "0110"),
        ("metadata = '{}'", "100?"),
    ],
)
def test_update(make, sql, change, bits):
    collection = make(a="100?", b="0000")
    assert sql.execute(f"UPDATE binsim.objects SET {change} WHERE key = 'a'").rowcount == 1
    assert collection.show("a").bits == bits
    assert collection.search(bits=bits, k=1, max_distance=0)[0].distance == 0


def test_only_a_change_of_bits_or_key_takes_an_object_out_of_the_index(make, sql):
    collection = make(a="10", b="01")
    sql.execute("""UPDATE binsim.objects SET metadata = '{"n": 1}' WHERE key = 'a'""")
    assert collection.info().unindexed == 0
    sql.execute("UPDATE binsim.objects SET key = 'z' WHERE key = 'a'")
    assert (state(collection, "z"), collection.info().unindexed) == (("10", {"n": 1}), 1)
    collection.put("b", bits="11")
    assert collection.info().unindexed == 2
    collection.put("z", bits="11")
    assert sql.execute("DELETE FROM binsim.objects WHERE collection = 'c' AND 'a1' = ANY (present)").rowcount == 2


def test_put(make):
    collection = make(a="1?00")
    outcomes = [
        collection.put("a", bits="1?00"),
        collection.put("a", "a2", on_conflict="skip"),
        collection.put("a", "a2", metadata={"x": 1}, on_conflict="merge"),
        collection.put("a", absent="a0", metadata={"y": 2}, on_conflict="merge"),
        collection.put("b", "a2", on_conflict="merge"),
    ]
    assert outcomes == ["unchanged", "skipped", "merged", "merged", "added"]
    assert (state(collection, "a"), state(collection, "b")) == (("0?10", {"x": 1, "y": 2}), ("0010", {}))
    assert (collection.put("a", "a3"), state(collection, "a")) == ("replaced", ("0001", {"x": 1, "y": 2}))


def test_a_write_leaves_what_it_does_not_give(patients, sql):
    assert patients.put("Jack", metadata={"age": 42}) == "replaced"
    assert state(patients, "Jack") == ("1101000", {"age": 42})
    assert patients.put("Jack") == patients.put("Jack", metadata={"age": 42}, on_conflict="error") == "unchanged"
    sql.execute("""SELECT binsim.put('patients', 'Jack', metadata => '{"ward": 3}')""")
    assert state(patients, "Jack") == ("1101000", {"ward": 3})
    patients.put("Jack", [])
    assert state(patients, "Jack") == ("?000000", {"ward": 3})
    patients.put("Jack", metadata={})
    assert state(patients, "Jack") == ("?000000", {})


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM binsim.collections",
        "UPDATE binsim.collections SET name = ''",
        "INSERT INTO binsim.collections (name) VALUES ('x')",
        "UPDATE binsim.attributes SET name = 'x'",
        "DELETE FROM binsim.pairs",
        "DELETE FROM binsim.neighbors",
        "DELETE FROM binsim.measures",
        "DELETE FROM wide",
        "UPDATE wide SET key = ''",
    ],
)
def test_no_view_but_objects_can_be_written(patients, sql, statement):
    sql.execute("SELECT binsim.create_wide_view('patients', 'wide')")
    with pytest.raises(psycopg.DatabaseError, match="cannot"):
        sql.execute(statement)
    assert patients.info().objects == 3


def test_keys_and_hashes_may_be_numbers(db, sql):
    sql.execute("SELECT binsim.create_bit_collection('photos', 64)")
    sql.execute(
        "SELECT binsim.put('photos', id, bits => hash) FROM (VALUES (1::bigint, -1::bigint), (2, 123)) v (id, hash)"
    )
    nearest = "SELECT key, distance FROM binsim.nearest('photos', {}, max_distance => 60)"
    assert sql.execute(nearest.format("bits => 122::bigint")).fetchall() == [("2", 1), ("1", 59)]
    assert sql.execute(nearest.format("key => 2::bigint")).fetchall() == [("1", 58)]
    assert sql.execute("SELECT r FROM binsim.compare('photos', 1, 2, 'hamming')").fetchall() == [(58,)]
    assert db.collection("photos").search(int64=123, k=1)[0].key == "2"
    assert sql.execute("SELECT binsim.put('photos', gen_random_uuid(), bits => 5)").fetchone() == ("added",)
    db.create_collection("short", width=8)
    with pytest.raises(psycopg.DatabaseError, match=r"123::bit\(8\)"):
        sql.execute("SELECT binsim.put('short', 'a', bits => 101::bigint)")


def test_a_distance_in_bits_under_jaccard_names_hamming(make):
    with pytest.raises(InputError, match="hamming"):
        make(a="0101").search("a", max_distance=31)


def test_a_no_break_space_in_a_name_is_a_space(db):
    shop = db.create_collection("shop")
    shop.put("a", ["brown\u00a0sugar"])
    assert shop.search(present=["Brown sugar"])[0].similarity == 1


def test_an_open_collection_grows_without_touching_earlier_objects(db):
    shop = db.create_collection("shop")
    shop.put("empty", [])
    shop.put("a", ["Milk", "milk ", "size=2"])
    shop.optimize()
    shop.put("b", ["tea", "milk=1"])
    shop.put("a", "jam", on_conflict="merge")
    assert [shop.show(key).bits for key in ("empty", "a", "b")] == ["00000", "11001", "00110"]
    assert shop.info().unindexed == 2


def test_labels_are_learnt_and_then_hold(db):
    collection = db.create_collection("c", ["sex", "smoker", "x"], ["sex", "smoker"])
    collection.put("a", ["sex=F", "smoker=no"])
    collection.put("b", ["sex=M", "smoker"])
    assert [collection.show(key).present for key in "ab"] == [["sex=F", "smoker=no"], ["sex=M", "smoker=yes"]]
    with pytest.raises(InputError, match="sex=F or sex=M"):
        collection.put("c", "sex=X")


def test_alter(patients):
    patients.alter(symmetric="fever", asymmetric="gender", measure="Gower")
    assert patients.show("Jim").present == ["gender", "fever=yes", "cough"]
    assert patients.info().measure == "mixed"
    assert patients.search(present=["gender=M", "fever", "cough"])[0].distance == 0
    with pytest.raises(InputError, match="counts only asymmetric"):
        patients.alter(symmetric="*", measure="dice")
    assert [attribute.kind for attribute in patients.attributes()].count("symmetric") == 1


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


@pytest.mark.parametrize(
    ("statement", "params", "sqlstate"),
    [
        ("INSERT INTO binsim.objects (collection, key, bits) VALUES ('c', 'a', B'11')", [], "BS003"),
        ("INSERT INTO binsim.objects (collection, key, bits) VALUES ('c', 'n', B'110')", [], "BS002"),
        (
            "INSERT INTO binsim.objects (collection, key, present, bits) VALUES ('c', 'n', '{a0}', B'01')",
            [],
            "BS002",
        ),
        ("INSERT INTO binsim.objects (collection, key, present) VALUES ('c', 'n', '{nope}')", [], "BS001"),
        ("INSERT INTO binsim.objects (collection, key, present) VALUES ('c', NULL, '{a0}')", [], "BS002"),
        ("INSERT INTO binsim.objects (collection, key) VALUES ('nope', 'n')", [], "BS001"),
        ("UPDATE binsim.objects SET key = 'b' WHERE key = 'a'", [], "BS003"),
        ("UPDATE binsim.objects SET bits = NULL", [], "BS002"),
        ("SELECT binsim.related('c', NULL)", [], "BS001"),
        ("UPDATE binsim.objects SET collection = 'other'", [], "BS002"),
        ("SELECT binsim.put('c', 'n', '{a0}', metadata => '[1]')", [], "BS002"),
        ("SELECT binsim.put('c', 'n', '{a0}', on_conflict => 'maybe')", [], "BS002"),
        ("SELECT binsim.put('c', %s, '{a0}')", ["k" * (MAX_KEY_BYTES + 1)], "BS004"),
        ("SELECT binsim.put('c', 'n', metadata => %s)", [nested(MAX_METADATA_DEPTH + 1)], "BS004"),
        (
            "SELECT binsim.put('c', 'n', metadata => %s)",
            [json.dumps({"a": "x" * MAX_METADATA_BYTES})],
            "BS004",
        ),
        ("SELECT binsim.create_collection('c')", [], "BS003"),
        ("SELECT binsim.create_collection('d', '{a,\" A\"}')", [], "BS003"),
        ("SELECT binsim.create_collection('d', %s)", [["n" * (MAX_NAME_BYTES + 1)]], "BS004"),
        ("SELECT binsim.create_collection('d', measure => 'nope')", [], "BS001"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_bad_writes_carry_our_sqlstates(make, sql, statement, params, sqlstate):
    make(a="10", b="01")
    with pytest.raises(psycopg.Error) as caught:
        sql.execute(statement, params or None)
    assert caught.value.sqlstate == sqlstate


def test_input_at_the_limits_is_taken(db):
    collection = db.create_collection("c")
    key, name = "é" * (MAX_KEY_BYTES // 2), "n" * MAX_NAME_BYTES
    collection.put(key, name, metadata=json.loads(nested(MAX_METADATA_DEPTH)))
    assert collection.search(present=name)[0].key == key


def test_drop_leaves_nothing_behind(patients, make, sql):
    make(a="1").put("a", bits="1", metadata={"n": 1})
    sql.execute("SELECT binsim.drop_collection('c')")
    assert len(patients.search("Jack")) == 2
    patients.drop()
    for table in ("collection", "attribute", "object", "field", "segment", "slice"):
        assert sql.execute(f"SELECT count(*) FROM binsim._{table}").fetchone() == (0,)


def test_null_and_blank_names_are_skipped(db, sql):
    shop = db.create_collection("shop")
    sql.execute("""SELECT binsim.put('shop', 'a', '{x,NULL," "}'), binsim.put('shop', 'b', '{NULL}')""")
    assert [shop.show(key).present for key in "ab"] == [["x"], []]
    found = sql.execute("SELECT key FROM binsim.nearest('shop', present => '{NULL,x}', k => 1)")
    assert found.fetchall() == [("a",)]


def test_only_stored_objects_teach_labels(db, sql):
    collection = db.create_collection("c", ["g", "sex", "flag", "x"], ["g", "sex", "flag"])
    collection.put("a", ["g=M", "sex=1", "flag=0"])
    collection.put("a", "g=Mm", on_conflict="skip")
    collection.put("b", bits="0010")
    sql.execute("UPDATE binsim.objects SET present = present || '{x}' WHERE key = 'b'")
    assert collection.show("b").present == ["g=not M", "sex=not 1", "flag=not 0", "x"]
    collection.put("c", ["g=F", "sex=2", "flag=1", "x"])
    assert collection.show("b").bits == collection.show("c").bits == "0011"


def test_an_object_older_than_a_symmetric_item_keeps_its_state(db, sql):
    shop = db.create_collection("shop")
    shop.put("1", "milk")
    shop.put("2", ["milk", "eggs"])
    shop.alter(symmetric="eggs")
    sql.execute("UPDATE binsim.objects SET present = present || '{tea}' WHERE key = '1'")
    sql.execute("UPDATE binsim.objects SET unknown = '{jam}' WHERE key = '2'")
    assert [shop.show(key).bits for key in "12"] == ["1010", "110?"]


def test_values_from_numpy_and_dates(make):
    collection = make(a="1")
    collection.put(np.int64(5), bits=[1], metadata={"n": np.int64(2), "seen": date(2024, 1, 31)})
    assert collection.show(5).metadata == {"n": 2, "seen": "2024-01-31"}
    assert collection.delete(np.int64(5)) == 1


@pytest.mark.parametrize("value", [object(), b"ab", float("nan"), [{"deep": float("inf")}]])
def test_put_refuses_what_json_cannot_hold(make, value):
    collection = make(a="1")
    with pytest.raises(InputError, match="cannot hold"):
        collection.put("a", bits="1", metadata={"x": value})
    assert collection.show("a").metadata == {}


def test_merging_cannot_pass_the_limit_on_metadata(make):
    collection = make(a="1")
    collection.put("a", metadata={"x": "x" * 900_000}, on_conflict="merge")
    with pytest.raises(LimitError):
        collection.put("a", metadata={"y": "y" * 900_000}, on_conflict="merge")


def test_plans_made_while_the_tables_were_small_do_not_scan_them_later(make, sql):
    make(a="1", b="0")
    sql.execute("VACUUM ANALYZE")
    for number in range(8):  # PostgreSQL settles on a plan after five calls
        sql.execute("SELECT binsim.create_collection(%s, '{x,y}', '{y}')", [f"c{number}"])
        sql.execute("SELECT binsim.compare('c', 'a', 'b')")
    sql.execute("SELECT binsim.create_collection('shop')")
    scanned = "SELECT sum(seq_tup_read) FROM pg_stat_xact_user_tables WHERE relname IN ('_attribute', '_object')"
    with sql.transaction():
        before = sql.execute(scanned).fetchone()
        sql.execute(
            "INSERT INTO binsim.objects (collection, key, present) "
            "SELECT 'shop', n, ARRAY['item ' || n] FROM generate_series(1, 300) n"
        )
        assert sql.execute("SELECT count(*) FROM binsim.nearest('shop', '1')").fetchone() == (10,)
        assert sql.execute(scanned).fetchone() == before
