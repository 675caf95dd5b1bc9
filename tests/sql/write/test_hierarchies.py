"""Having a term means having its ancestors, on every path of writing and searching."""

import json
import random

import numpy as np
import psycopg
import pytest
from psycopg.types.json import Jsonb

from binsim_db import ConflictError, InputError, NotFoundError
from binsim_db.core.buckets import HEAD_BITS
from tests import oracle

FOODS = {
    "whole": {"parents": ["milk"], "title": "Whole milk", "aliases": ["full"]},
    "milk": ["dairy", "drink"],
    "cheese": "dairy",
    "juice": {"parents": "drink", "title": "Juice of fruit"},
}


class Ontology:
    """Random terms t0, t1, ..., each with earlier ones as parents, and with other spellings."""

    def __init__(self, seed, size=24):
        self.random = random.Random(seed)
        self.terms = [f"t{n}" for n in range(size)]
        self.parents = {
            term: self.random.sample(self.terms[:n], min(n, self.random.choice([0, 1, 1, 2])))
            for n, term in enumerate(self.terms)
        }
        self.given = {
            term: {"parents": parents, "title": f"Title of {term}", "aliases": [f"old-{term}"]}
            for term, parents in self.parents.items()
        }

    def closed(self, terms):
        return set(terms).union(*(self.closed(self.parents[term]) for term in terms))

    def spelt(self, terms):
        return [self.random.choice([t, t.upper(), f"old-{t}", f"title OF {t}"]) for t in sorted(terms)]

    def objects(self, count, among, prefix="o"):
        """What each has, and what it does not know."""
        drawn = (self.random.sample(among, 5) for _ in range(count))
        return {
            f"{prefix}{n}": (set(terms[: self.random.randint(1, 3)]), set(terms[3 : self.random.randint(3, 5)]))
            for n, terms in enumerate(drawn)
        }

    def expected(self, objects):
        return {key: (self.closed(has), doubts - self.closed(has)) for key, (has, doubts) in objects.items()}

    def records(self, objects):
        return [
            {"key": key, "present": self.spelt(has), "unknown": self.spelt(doubts)}
            for key, (has, doubts) in objects.items()
        ]


def stored(sql, name):
    rows = sql.execute("SELECT key, present, unknown FROM binsim.objects WHERE collection = %s", [name])
    return {key: (set(map(str.lower, present)), set(map(str.lower, unknown))) for key, present, unknown in rows}


def jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def write_by(way, db, sql, tmp_path, ontology, objects):
    records = ontology.records(objects)
    if way == "ingest":
        db.ingest(way, jsonl(tmp_path / "first.jsonl", records[:20]), hierarchy=ontology.given)
        db.ingest(way, jsonl(tmp_path / "later.jsonl", records[20:]))
        return
    collection = db.create_collection(way)
    if way != "alter":
        sql.execute("SELECT binsim.set_hierarchy(%s, %s)", [way, Jsonb(ontology.given)])
    for record in records:
        key, present, unknown = record.values()
        if way in ("put", "alter"):
            collection.put(key, present, unknown=unknown)
        elif way == "merge":
            collection.put(key, present[:1], unknown=unknown)
            collection.put(key, present[1:], on_conflict="merge")
        elif way == "insert":
            statement = "INSERT INTO binsim.objects (collection, key, present, unknown) VALUES (%s, %s, %s, %s)"
            sql.execute(statement, [way, key, present, unknown])
        else:
            collection.put(key, present[:1])
            statement = "UPDATE binsim.objects SET present = %s, unknown = %s WHERE collection = %s AND key = %s"
            sql.execute(statement, [present, unknown, way, key])
    collection.optimize()
    if way == "alter":
        collection.alter(hierarchy=ontology.given)


@pytest.mark.parametrize(
    ("seed", "way"), list(enumerate(["ingest", "put", "merge", "insert", "update", "alter", "alter", "ingest"]))
)
def test_every_way_of_writing_and_searching_agrees_with_brute_force(db, sql, tmp_path, seed, way):
    ontology = Ontology(seed)
    objects = ontology.objects(40, ontology.terms[:-4])
    write_by(way, db, sql, tmp_path, ontology, objects)
    expected, collection = ontology.expected(objects), db.collection(way)
    assert stored(sql, way) == expected
    by_position = {attribute.position: attribute.name.lower() for attribute in collection.attributes()}
    names = list(by_position.values())
    assert set(names) == ontology.closed(set().union(*(has | doubts for has, doubts in objects.values())))

    weights = {name: ontology.random.choice([0.5, 1, 2, 7]) for name in names} if seed % 2 else {}
    collection.alter(weights={f"Title of {name}": weight for name, weight in weights.items()})
    queries = {key: (has, set()) for key, (has, _) in ontology.objects(8, ontology.terms, "q").items()}
    records = ontology.records(queries)
    for measure in ("tversky(0.7,0.3)", "symmetric"):
        options = {"k": 6, "measure": measure, "min_similarity": 0}
        from_file = collection.search_many(jsonl(tmp_path / "queries.jsonl", records), **options)
        for record, (has, _) in zip(records, ontology.expected(queries).values(), strict=True):
            columns = names + sorted(has - set(names))
            rows = {key: np.array([(c in p) + 2 * (c in u) for c in columns]) for key, (p, u) in expected.items()}
            query, kinds = np.array([c in has for c in columns]), np.zeros(len(columns), bool)
            best = oracle.nearest(rows, query, kinds, weights=[weights.get(c, 1) for c in columns], **options)
            found = [collection.search(present=record["present"], **options)]
            found.append([match for match in from_file if match.query == record["key"]])
            if (stated := queries[record["key"]][0]) <= set(names):
                bits = [int(by_position.get(position) in stated) for position in range(max(by_position) + 1)]
                found.append(collection.search(bits=bits, **options))
            for matches in found:
                table = [(m.rank, m.key, m.similarity, m.distance, m.q, m.r, m.s, m.t, m.unknown) for m in matches]
                oracle.assert_same(table, best)
    for term, spelling in zip(sorted(ontology.terms), ontology.spelt(ontology.terms), strict=True):
        having = {key for key, (has, _) in expected.items() if term in has}
        for name, keys in (("require", having), ("exclude", expected.keys() - having)):
            found = sql.execute(f"SELECT key FROM binsim.objects_with(%s, {name} => %s)", [way, [spelling]])
            assert {key for (key,) in found} == keys


@pytest.mark.parametrize("hierarchy_first", [True, False])
def test_tables_and_bits_get_ancestors_that_they_have_no_column_for(db, sql, tmp_path, hierarchy_first):
    ontology = Ontology(20)
    columns = ontology.terms[8:]
    objects = ontology.objects(30, columns)
    lines = [
        ",".join([key, *("1" if c in has else "NA" if c in doubts else "0" for c in columns)])
        for key, (has, doubts) in objects.items()
    ]
    for name, part in (("a.csv", lines[:15]), ("b.csv", lines[15:25])):
        header = ",".join(["id", *(ontology.spelt([column])[0] for column in columns)])
        (tmp_path / name).write_text("\n".join([header, *part]))
    db.ingest("c", tmp_path / "a.csv", hierarchy=ontology.given if hierarchy_first else None)
    collection = db.collection("c")
    collection.alter(hierarchy=ontology.given)
    db.ingest("c", tmp_path / "b.csv")
    names = [attribute.name.lower() for attribute in collection.attributes()]
    for key, (has, doubts) in list(objects.items())[25:]:
        collection.put(key, bits="".join("1" if n in has else "?" if n in doubts else "0" for n in names))
    assert stored(sql, "c") == ontology.expected(objects)
    assert db.ingest("c", tmp_path / "a.csv").unchanged == 15


@pytest.mark.parametrize("kind", ["items", "booleans"])
def test_a_followed_table_gets_ancestors_before_and_after(db, sql, kind):
    ontology = Ontology(30)
    columns = ontology.terms[8:]
    objects = {key: (has, set()) for key, (has, _) in ontology.objects(30, columns).items()}
    definition = "items text[]" if kind == "items" else ", ".join(f"{column} boolean" for column in columns)
    sql.execute(f"CREATE TABLE source (id text PRIMARY KEY, {definition})")

    def insert(keys):
        for key in keys:
            has = objects[key][0]
            values = [ontology.spelt(has)] if kind == "items" else [column in has for column in columns]
            sql.execute(f"INSERT INTO source VALUES (%s{', %s' * len(values)})", [key, *values])

    insert(list(objects)[:15])
    db.follow("c", "source", items="items" if kind == "items" else None).alter(hierarchy=ontology.given)
    insert(list(objects)[15:])
    assert stored(sql, "c") == ontology.expected(objects)
    db.follow("c", "source", items="items" if kind == "items" else None)
    assert stored(sql, "c") == ontology.expected(objects)


@pytest.mark.parametrize("way", ["ingest", "put", "alter"])
def test_terms_in_a_long_tail_of_items(db, sql, tmp_path, way):
    ontology = Ontology(40)
    objects = ontology.objects(12, ontology.terms)
    common = {f"x{n}" for n in range(2 * HEAD_BITS)}
    db.ingest("c", {"first": sorted(common)}, hierarchy=None if way == "alter" else ontology.given)
    records = ontology.records(objects)
    if way == "put":
        for key, present, unknown in (record.values() for record in records):
            db.collection("c").put(key, present[:1], unknown=unknown)
            db.collection("c").put(key, present[1:], on_conflict="merge")
    else:
        db.ingest("c", jsonl(tmp_path / "t.jsonl", records))
    if way == "alter":
        db.collection("c").alter(hierarchy=ontology.given)
    expected = ontology.expected(objects)
    assert stored(sql, "c") == expected | {"first": (common, set())}
    for term in ontology.terms[:3]:
        found = sql.execute("SELECT key FROM binsim.objects_with('c', %s)", [[term]])
        assert {key for (key,) in found} == {key for key, (has, _) in expected.items() if term in has}


@pytest.fixture
def shop(db):
    db.ingest("shop", {"ann": ["whole", "bread"], "bob": ["cheese"], "cy": ["juice"]}, hierarchy=FOODS)
    return db.collection("shop")


def has(collection, key):
    return sorted(collection.show(key).present)


def test_a_present_descendant_wins_and_other_states_say_nothing(shop):
    shop.put("a", ["whole"], absent=["dairy", "cheese"])
    assert has(shop, "a") == ["dairy", "drink", "milk", "whole"]
    shop.put("b", ["bread"], absent=["whole"])
    assert "milk" in shop.show("b").unknown
    shop.put("c", ["bread"], unknown=["whole"])
    assert (has(shop, "c"), shop.show("c").unknown) == (["bread"], ["whole"])
    assert shop.put("ann", absent=["milk"], on_conflict="merge") == "unchanged"
    shop.put("ann", absent=["whole"], on_conflict="merge")
    assert has(shop, "ann") == ["bread", "dairy", "drink", "milk"]


def test_a_merged_table_leaves_alone_the_ancestors_that_it_does_not_name(db, tmp_path):
    def ingest(text, **options):
        (tmp_path / "t.csv").write_text(text)
        db.ingest("c", tmp_path / "t.csv", **options)

    ingest("id,whole,cheese\na,1,0\nb,0,1\n", hierarchy=FOODS)
    ingest("id,whole,dairy\na,0,1\nb,0,0\n", on_conflict="merge")
    ingest("id,whole\nc,0\n")
    collection = db.collection("c")
    assert (has(collection, "a"), has(collection, "b")) == (["dairy", "drink", "milk"], ["cheese", "dairy"])
    assert sorted(collection.show("c").unknown) == ["cheese", "dairy"]
    with pytest.raises(InputError, match='"whole" and "Whole milk" name the same'):
        ingest("id,whole,Whole milk\nd,1,0\n")


def test_replacing_or_removing_a_hierarchy_keeps_what_objects_have_and_says_so(db, shop, caplog):
    shop.alter(hierarchy=FOODS | {"bread": "grain", "cheese": "curd", "curd": "dairy"})
    assert (has(shop, "bob"), caplog.text) == (["cheese", "curd", "dairy"], "")
    shop.alter(hierarchy="none")
    assert "keep the ancestors" in caplog.text
    shop.put("new", ["whole milk"])
    assert (has(shop, "bob"), has(shop, "new")) == (["cheese", "curd", "dairy"], ["whole"])
    shop.alter(hierarchy=FOODS)
    report = db.ingest("shop", {"ann": ["whole"]}, replace_all=True)
    assert "hierarchy went with its old contents" in str(report)
    assert (has(shop, "ann"), shop.titles()) == (["whole"], {})


def test_a_hierarchy_that_comes_after_weights_is_weighed_too(db):
    db.ingest("c", {"a": ["whole"], "b": ["cheese"]})
    collection = db.collection("c")
    collection.alter(weights={"whole": 3})
    collection.alter(hierarchy=FOODS)
    assert collection.search("a")[0].similarity == pytest.approx(1 / (3 + 1 + 1 + 1 + 1))


def test_a_dry_run_with_a_new_hierarchy_meets_stored_objects_as_a_real_run_does(db):
    db.ingest("c", {"a": ["whole"]})
    assert db.ingest("c", {"a": ["whole"]}, hierarchy=FOODS, dry_run=True).unchanged == 1
    assert has(db.collection("c"), "a") == ["whole"]
    assert db.ingest("c", {"a": ["whole"]}, hierarchy=FOODS).unchanged == 1


def test_renaming_and_dropping_carry_the_hierarchy_along(db, sql, shop):
    shop.rename_attribute("Whole milk", "w")
    shop.rename_attribute("dairy", "animal")
    shop.drop_attribute("milk")
    shop.put("new", ["full"])
    assert (has(shop, "new"), shop.titles("w")) == (["animal", "drink", "w"], {"w": "Whole milk"})
    with pytest.raises(ConflictError, match="name in the hierarchy"):
        shop.rename_attribute("bread", "full")
    shop.drop()
    assert sql.execute("SELECT count(*) FROM binsim._concept").fetchone() == (0,)


@pytest.mark.parametrize(
    ("hierarchy", "message"),
    [
        ({"x": "a", "a": "b", "b": ["y", "c"], "c": "a"}, r"cycle.*: (a, b, c, a|b, c, a, b|c, a, b, c)\."),
        ({"a": {"parents": "B", "aliases": "b"}}, r"cycle.*: a, a\."),
        ({"a": {"aliases": ["x"]}, "b": {"aliases": ["X"]}}, "names two terms"),
        ({"a": {"parent": "b"}}, "may have parents, a title and aliases"),
        ({"a": [["b"]]}, "not"),
        ({"a": [""]}, "name"),
    ],
)
def test_a_bad_hierarchy_is_refused_in_sql_and_at_ingest(db, sql, shop, hierarchy, message):
    with pytest.raises(psycopg.Error, match=message):
        sql.execute("SELECT binsim.set_hierarchy('shop', %s)", [Jsonb(hierarchy)])
    with pytest.raises(InputError, match=message):
        db.ingest("other", {"a": ["a"]}, hierarchy=hierarchy, dry_run=True)
    shop.put("new", ["cheese"])
    assert has(shop, "new") == ["cheese", "dairy"]


def test_titles_are_shown_and_accepted(cli, sql, shop, patients):
    assert "Whole milk (whole)" in cli("show", "shop", "ann").stdout
    assert "Whole milk (whole)" in cli("compare", "shop", "ann", "bob").stdout
    assert "Whole milk (whole)" in cli("search", "shop", "--present", "WHOLE MILK", "--explain").stdout
    assert "Whole milk" in cli("attributes", "shop").stdout
    assert {(row.attribute, row.title) for row in shop.related("Juice of fruit")} >= {("whole", "Whole milk")}
    assert shop.explain(present=["whole milk"])[0].shared[0] == "whole"
    assert sql.execute("SELECT title FROM binsim.attributes WHERE name = 'juice'").fetchone() == ("Juice of fruit",)
    with pytest.raises(NotFoundError, match='Did you mean "Whole milk"'):
        shop.search(present=["whole mlk"])

    assert "title" not in patients.attributes().columns
    patients.alter(titles={"gender": "Sex", "test-1": "Blood test", "test-2": "Scan", "test-3": "scan"})
    assert patients.titles(["gender=F", "fever"]) == {"gender=F": "Sex=F"}
    assert [match.key for match in patients.search(present=["blood test"], require=["sex=F"])] == ["Mary"]
    with pytest.raises(InputError, match="title of 2 attributes: test-2, test-3"):
        patients.search(present=["Scan"])
    with pytest.raises(InputError, match="title of 2 attributes: test-2, test-3"):
        patients.search_many([["Scan"]])
    patients.alter(titles={"test-2": None})
    assert patients.search(present=["Scan"])[0].key == "Mary"
    patients.alter(titles="none")
    assert patients.titles() == {}
