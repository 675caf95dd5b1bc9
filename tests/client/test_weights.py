"""Setting weights, and every way in which an object then comes into a collection."""

import json
import math
import threading

import numpy as np
import pandas as pd
import pytest

from binsim_db import InputError, LimitError, NotFoundError
from tests import oracle


def weights_of(collection):
    return {attribute.name: attribute.weight for attribute in collection.attributes() if attribute.weight != 1}


@pytest.mark.parametrize(
    "text",
    [
        "attribute,weight\nfever,0.5\ntest-3,4\n",
        "fever,0.5\ntest-3,4\n",
        "Weight;Kind;Name\n0,5;x;FEVER\n;;\n4;y; test-3\n",
        "Our weights\n\nsign\tw\nfever\t5e-1\ntest-3\t4.0\nfever\t.5\n",
        "fever,test-3\n0.5,4\n",
    ],
)
def test_a_file_gives_weights(patients, cli, tmp_path, text):
    (tmp_path / "w.csv").write_text(text)
    assert cli("alter", "patients", "--weights", tmp_path / "w.csv").exit_code == 0
    assert weights_of(patients) == {"fever": 0.5, "test-3": 4}


def test_so_do_python_values_and_json(patients, tmp_path):
    given = {"fever": 0.5, "test-3": 4}
    (tmp_path / "w.json").write_text(json.dumps(given))
    for source in (pd.Series(given), pd.DataFrame(given.items(), columns=["name", "weight"]), tmp_path / "w.json"):
        patients.alter(weights=source)
        assert weights_of(patients) == given
        patients.alter(weights="None")
        assert weights_of(patients) == {}
        assert patients.search("Jack")[0].distance == 1 / 3


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"fever": -1}, InputError, "no number of 0 or more"),
        ({"fever": math.nan}, InputError, "no number of 0 or more"),
        ({"fever": "1,500"}, InputError, "may be 1.5 or 1500"),
        ({"fever": 1e300}, InputError, "1e50"),
        ({"fever": 1e-15}, LimitError, "too little beside the others"),
        ({"fever": 2, "Fever": 3}, InputError, "two different weights"),
        ({"feverr": 2}, NotFoundError, 'Did you mean "fever"'),
    ],
)
def test_bad_weights_change_nothing(patients, given, error, message):
    patients.alter(weights={"cough": 2})
    with pytest.raises(error, match=message):
        patients.alter(weights=given)
    assert weights_of(patients) == {"cough": 2}


def test_the_arithmetic_is_shown_and_the_weightiest_come_first(patients, cli):
    patients.alter(weights={"fever": 0.5, "test-3": 4})
    shown = cli("compare", "patients", "Jack", "Mary", "--measure", "asymmetric").stdout
    assert "q = 2     r = 0" in shown
    assert "As sums of weights: q = 1.5, r = 0, s = 4, t = 3" in shown
    assert "(r+s)/(q+r+s) = (0+4)/(1.5+0+4) = 0.727" in shown
    assert patients.explain("Jack", among=["Mary"])[0].shared == ["test-1", "fever"]


def test_rarity_stays_fixed_and_a_later_item_is_rare(db):
    db.ingest("c", {"a": ["x", "y"], "b": ["x"], "c": ["x", "z"], "d": ["y"]})
    collection = db.collection("c")
    collection.alter(weights="rarity")
    collection.put("e", ["x", "new"])
    expected = {"x": math.log(4 / 3), "y": math.log(2), "z": math.log(4), "new": math.log(4)}
    assert weights_of(collection) == pytest.approx(expected)
    (match,) = collection.search(present=["new", "unheard of"], k=1)
    assert (match.key, match.q, match.r, match.s) == ("e", 1, 1, 1)
    assert match.similarity == pytest.approx(math.log(4) / (2 * math.log(4) + math.log(4 / 3)), abs=1e-12)
    db.create_collection("empty")
    with pytest.raises(InputError, match="fewer than two"):
        db.collection("empty").alter(weights="rarity")


def test_every_writer_weighs_its_objects(small_blocks, db, sql):
    """The items reach far past the head, so some are listed."""
    random, names = np.random.default_rng(0), np.array([f"i{n}" for n in range(6000)])
    chances = 1 / np.arange(1, 6001)
    objects = {}

    def baskets(prefix, count):
        made = {f"{prefix}{n}": np.unique(random.choice(6000, 8, p=chances / chances.sum())) for n in range(count)}
        objects.update(made)
        return {key: names[items].tolist() for key, items in made.items()}

    db.ingest("c", {"all": names.tolist(), **baskets("a", 50)})
    collection, weights = db.collection("c"), random.exponential(1, 6000).round(3)
    collection.delete("all")
    collection.alter(weights=dict(zip(names, weights, strict=True)))

    def check():
        stored = (
            "SELECT count(*) FROM binsim._object o, binsim._collection c, LATERAL (SELECT binsim._weighed(c, NULL, "
        )
        stored += "bits, unknown, later_ones, later_unknown)) w (w) WHERE (weighed, ones) = (w, binsim._size(c, 0, w))"
        assert sql.execute(stored).fetchone() == (len(objects),)
        for key, measure in zip(random.choice(list(objects), 2), ("asymmetric", "cosine"), strict=True):
            used = np.unique([item for items in objects.values() for item in items])
            sharing = {other: items for other, items in objects.items() if np.isin(items, objects[key]).any()}
            rows = {other: np.isin(used, items).astype(int) for other, items in sharing.items()}
            query = rows.pop(key)
            expected = oracle.nearest(rows, query, used < 0, measure, k=3, weights=weights[used])
            for _ in range(2):
                found = collection.search(key, 3, measure)
                assert [(m.key, m.distance) for m in found] == [
                    (r[0], pytest.approx(r[2], abs=1e-11)) for r in expected
                ]
                collection.preload()
            collection.unload()

    db.ingest("c", baskets("b", 2100))
    db.ingest("c", baskets("b", 60), on_conflict="replace")
    check()
    for key, items in baskets("a", 5).items():
        collection.put(key, items)
    insert = "INSERT INTO binsim.objects (collection, key, present) VALUES ('c', %s, %s)"
    sql.cursor().executemany(insert, baskets("d", 30).items())
    db.ingest("c", baskets("e", 3))
    collection.optimize(full=True)
    collection.drop_attribute("i0")
    objects.update({key: items[items > 0] for key, items in objects.items()})
    check()


def test_a_closed_collection_may_outgrow_its_unit(db):
    db.ingest("c", pd.DataFrame({"a": [1, 1, 0], "b": [1, 0, 1]}, index=list("xyz")))
    db.collection("c").alter(weights={"a": 0.001, "b": 0.003})
    db.ingest("c", pd.DataFrame({name: [1, 1] for name in "abcdef"}, index=list("vw")))
    found = db.collection("c").search(present=list("acdef"), among=["v", "y"], measure="hamming")
    assert [(match.key, match.distance) for match in found] == [("y", 0), ("v", pytest.approx(0.003, abs=1e-12))]


def test_a_followed_table_is_weighed(db, sql):
    sql.execute("CREATE TABLE t (id int PRIMARY KEY, tags text[]); INSERT INTO t VALUES (1, '{a,b}'), (2, '{a}')")
    collection = db.follow("c", "t", items="tags")
    collection.alter(weights={"a": 3})
    sql.execute("INSERT INTO t VALUES (3, '{b,c}'); UPDATE t SET tags = '{a,c}' WHERE id = 2")
    assert [(match.key, match.similarity) for match in collection.search(1)] == [
        ("2", pytest.approx(0.6)),
        ("3", pytest.approx(0.2)),
    ]


@pytest.mark.parametrize("scale", [0, 1e-9])
def test_weights_that_are_all_tiny(db, scale):
    db.ingest("c", np.array([[1, 1, 0], [1, 0, 0], [0, 1, 1]]))
    collection = db.collection("c")
    collection.alter(weights={each.name: scale * (1 + each.position % 2) for each in collection.attributes()})
    found = [match.distance for match in collection.search("1", max_distance=1)]
    assert found == [row.distance for row in collection.neighbors(max_distance=1) if row.key == "1"]
    assert len(found) == 2
    assert (max(found) > 0) == (scale > 0)


def test_an_object_that_someone_has_locked_is_weighed_too(patients, sql):
    sql.execute("BEGIN; SELECT FROM binsim._object WHERE key = 'Mary' FOR UPDATE")
    release = threading.Timer(1, sql.execute, ["COMMIT"])
    release.start()
    patients.alter(weights={"test-3": 4})
    release.join()
    assert {match.key: match.distance for match in patients.search("Jack")}["Mary"] == pytest.approx(4 / 6)
