"""One collection against another: each object is a query, as a search by its names would take it."""

import csv
from dataclasses import astuple

import numpy as np
import pyarrow as pa
import pytest

from binsim_db.core.errors import InputError, NotFoundError

IN_SQL = """
    SELECT o.key, m.rank, m.key, m.similarity, m.distance FROM unnest(%s::text[]) WITH ORDINALITY given (key, place)
    JOIN binsim.objects o ON o.key = given.key AND o.collection = 'ours'
    CROSS JOIN LATERAL binsim.nearest('theirs', present => o.present, unknown => o.unknown, measure => %s,
        k => %s::bigint, min_similarity => %s::float8) m
    ORDER BY place, m.rank"""


def fill(db, sql, random, name, words, items, symmetric, is_open):
    """The first object's labels decide which is coded 1."""
    if is_open:
        sql.execute("SELECT binsim.create_collection(%s)", [name])
        db.collection(name).put("seed", symmetric)
        db.collection(name).delete("seed")
        db.collection(name).alter(symmetric=symmetric)
    else:
        attributes = random.permutation(items + symmetric).tolist()
        sql.execute("SELECT binsim.create_collection(%s, %s::text[], %s::text[])", [name, attributes, symmetric])
    keys = [f"k{number}" for number in random.permutation(12)]
    for number, key in enumerate(keys):
        states = random.choice(3, len(items), p=[0.5, 0.4, 0.1])
        present = [item for item, state in zip(items, states, strict=True) if state == 1]
        labels = [f"{each}={words[(number + len(name) // 3) % 2]}" for each in symmetric if number != 5]
        unknown = [item for item, state in zip(items, states, strict=True) if state == 2]
        sql.execute(
            "SELECT binsim.put(%s, %s, present => %s::text[], unknown => %s::text[])",
            [name, key, [items[0], *present, *labels], [item for item in unknown if item != items[0]]],
        )
    return keys


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (("abcdef", ["sex"], False), ("FEDCBA", ["Sex"], False)),
        (("abcdxy", ["sex", "twin"], True), ("dcbapq", ["sex", "head"], True)),
        (("abcx", ["sex"], False), ("cbapq", ["sex"], True)),
        (("abc", [], True), ("cbapq", ["sex"], False)),
    ],
    ids=["closed", "open", "closed in open", "open in closed"],
)
def test_equal_to_a_search_for_each_object(shared_db, shared_sql, ours, theirs):
    db, sql, random = shared_db, shared_sql, np.random.default_rng(0)
    for collection in db.collections():
        db.collection(collection.name).drop()
    words = ("no", "yes") if ours[2] or theirs[2] else "MF"
    keys = fill(db, sql, random, "ours", words, list(ours[0]), *ours[1:])
    fill(db, sql, random, "theirs", words, list(theirs[0]), *theirs[1:])
    first = db.collection("ours")

    for measure in ("asymmetric", "mixed", "phi", "tversky(1,0.2)"):
        found = first.neighbors(3, against="theirs", measure=measure)
        assert list(map(astuple, found)) == sql.execute(IN_SQL, [keys, measure, 3, None]).fetchall()

        found = first.pairs(against=db.collection("theirs"), measure=measure, min_similarity=0.3)
        expected = sql.execute(IN_SQL, [sorted(keys), measure, None, 0.3]).fetchall()
        assert expected
        assert list(map(astuple, found)) == [(row[0], *row[2:]) for row in expected]


def ingest(db, tmp_path, name, text, **options):
    (tmp_path / "table.csv").write_text(text)
    db.ingest(name, tmp_path / "table.csv", **options)
    return db.collection(name)


def test_the_commands_with_fields_filters_and_weights(patients, db, sql, cli, tmp_path):
    header = "name,test-4,test-3,test-2,test-1,cough,Fever,gender,ward\n"
    ingest(db, tmp_path, "new", header + "Jack,N,P,N,P,N,Y,F,7\nAnn,N,N,N,N,P,N,M,12\n", metadata=["ward"])

    def rows(*arguments):
        result = cli(*arguments, "--against", "patients", "--output", "csv")
        assert result.exit_code == 0, result.output
        return list(csv.reader(result.stdout.splitlines()))[1:]

    assert rows("neighbors", "new", "-k", 1, "--fields", "ward,age") == [
        ["Jack", "1", "Mary", "1.0", "0.0", "7", "", "", "52"],
        ["Ann", "1", "Jim", "0.5", "0.5", "12", "", "", "23"],
    ]
    sql.execute("""SELECT binsim.set_weights('patients', '{"cough": 3}')""")
    assert rows("pairs", "new", "--min-similarity", 0.7, "--where", "age<50") == [["Ann", "Jim", "0.75", "0.25"]]
    assert rows("pairs", "new", "--min-similarity", 0.7, "--where", "age>100", "--fields", "age") == []


def test_collections_that_do_not_fit_are_refused(db, sql, tmp_path):
    first = ingest(db, tmp_path, "first", "id,fever,cough,side\na,Y,N,left\nb,N,Y,right\n")
    ingest(db, tmp_path, "other", "id,fever,rash,side\na,Y,N,left\nb,N,Y,right\n")
    with pytest.raises(InputError, match=r'Only "first" has cough\. Only "other" has rash\.'):
        first.neighbors(against="other")
    ingest(db, tmp_path, "labels", "id,fever,cough,side\na,Y,N,port\nb,N,Y,starboard\n")
    with pytest.raises(InputError, match='"side" is "right" or "left" in the first, and "starboard" or "port"'):
        first.pairs(against="labels", max_distance=1)
    sql.execute("SELECT binsim.create_collection('items'), binsim.put('items', 'a', present => '{fever,itch}')")
    with pytest.raises(InputError, match=r'Only "items" has itch\. Rename'):
        db.collection("items").neighbors(against="first")
    sql.execute("SELECT binsim.create_bit_collection('short', 64), binsim.create_bit_collection('long', 128)")
    with pytest.raises(InputError, match='Only "long" has'):
        db.collection("short").neighbors(against="long")
    for name, kind in (("one", "Morgan radius=2"), ("two", "Morgan radius=3")):
        (tmp_path / "a.fps").write_text(f"#FPS1\n#num_bits=8\n#type={kind}\n0f\tx\n")
        db.ingest(name, tmp_path / "a.fps")
    with pytest.raises(InputError, match=r"radius=2.*radius=3"):
        db.collection("one").neighbors(against="two")
    with pytest.raises(NotFoundError, match="first"):
        first.neighbors(against="frist")


def test_queries_get_the_ancestors_and_aliases_of_the_other_collection(db):
    hierarchy = {"apple": {"parents": "fruit", "aliases": "pomme"}, "plum": "fruit", "fruit": "food", "cod": "fish"}
    db.ingest("shop", {"one": ["apple"], "two": ["bread", "food"]}, hierarchy=hierarchy)
    lists = {"a": ["Pomme"], "b": ["plum", "bread"], "c": ["cod", "apple"]}
    db.ingest("lists", lists)
    assert [(row.key, row.neighbor, row.similarity) for row in db.collection("lists").neighbors(against="shop")] == [
        (key, match.key, match.similarity)
        for key, items in lists.items()
        for match in db.collection("shop").search(present=items)
    ]


def test_numbers_must_be_cut_alike(db):
    for name, cuts in (("one", [30, 50]), ("two", [30, 50]), ("three", [40])):
        people = [{"id": "a", "items": ["x"], "age": 20}, {"id": "b", "items": ["x"], "age": 60}]
        db.ingest(name, pa.Table.from_pylist(people), id="id", items="items", bins={"age": cuts})
    found = db.collection("one").neighbors(against="two", measure="mixed")
    assert [row.similarity for row in found] == [1, 0.5, 1, 0.5]
    with pytest.raises(InputError, match="age>=30, age>=50, and the second into age>=40"):
        db.collection("one").neighbors(against="three")


@pytest.mark.usefixtures("either_way")
def test_an_empty_collection_on_either_side(db, sql):
    sql.execute("SELECT binsim.create_collection('none'), binsim.create_collection('some')")
    sql.execute("SELECT binsim.put('some', 'a', present => '{x}')")
    assert list(db.collection("none").neighbors(against="some")) == []
    assert list(db.collection("some").neighbors(against="none")) == []
