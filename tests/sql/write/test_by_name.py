"""Renaming, dropping an attribute, and deleting by condition."""

import numpy as np
import pytest

from binsim_db import ConflictError, InputError, NotFoundError
from tests import oracle


def test_renaming(db, patients, cli):
    db.create_collection("taken")
    with pytest.raises(ConflictError, match="exists already"):
        patients.rename("taken")
    with pytest.raises(ConflictError, match="already"):
        patients.rename_attribute("fever", " COUGH")
    with pytest.raises(NotFoundError, match='"fever"'):
        patients.rename_attribute("fevr", "x")
    assert cli("rename", "patients", "Pyrexia", "--attribute", "fever").exit_code == 0
    patients.rename("ward")
    assert cli("rename", "ward", "clinic").exit_code == 0
    assert db.collection("clinic").search(present=["pyrexia", "cough"])[0].key == "Jim"
    assert [each.name for each in db.collections()] == ["clinic", "taken"]


@pytest.mark.parametrize("dropped", [0, 1, 7, 11])
def test_dropping_an_attribute_leaves_the_table_without_it(db, dropped):
    table = np.random.default_rng(dropped).choice(3, (2200, 12), p=[0.65, 0.3, 0.05])
    names = [f"a{n}" for n in range(12)]
    db.ingest(
        "c", np.where(table == 2, np.nan, table)[:2100], attributes=names, symmetric=["a1", "a9"], keys=range(2100)
    )
    collection = db.collection("c")
    for key in range(2100, 2200):
        collection.put(key, bits=oracle.as_text(table[key]))
    collection.drop_attribute(names.pop(dropped))
    objects = {str(key): row for key, row in enumerate(np.delete(table, dropped, axis=1))}
    assert [(a.position, a.name) for a in collection.attributes()] == list(enumerate(names))
    for key in ("3", "2150"):
        assert collection.show(key).bits == oracle.as_text(objects[key])
        expected = oracle.nearest(objects, objects[key], np.isin(names, ["a1", "a9"]), "mixed", 50)
        oracle.assert_same(
            list(collection.search(bits=oracle.as_text(objects[key]), k=50, measure="mixed").tuples()), expected
        )


def test_dropping_the_only_item_and_a_bit_of_a_hash(db, cli):
    db.ingest("shop", {"a": ["x"]})
    assert cli("drop", "shop", "--attribute", "", "--yes").exit_code == 1
    assert cli("drop", "shop", "--attribute", "x", input="y\n").exit_code == 0
    db.collection("shop").put("b", ["y"])
    assert [db.collection("shop").show(key).bits for key in "ab"] == ["0", "1"]
    with pytest.raises(InputError, match="hash"):
        db.create_collection("photos", width=8).drop_attribute("0")


def test_deleting_by_condition(patients, cli, sql):
    for key, age in {"Jack": 41, "Mary": 35, "Jim": 29}.items():
        patients.put(key, metadata={"age": age})
    for wrong in ({"where": None}, {"filter": "!exists($.agee)"}, {"where": "agee!=1"}, {"k": 1}):
        with pytest.raises((InputError, NotFoundError)):
            patients.delete(**wrong)
    assert cli("delete", "patients").exit_code == cli("delete", "patients", "Jim", "--where", "age=1").exit_code == 2
    assert sql.execute("SELECT binsim.delete_where('patients', NULL)").fetchone() == (0,)
    assert cli("delete", "patients", "--where", "age<40", "--where", "gender=M").stderr == "Deleted 1 object.\n"
    assert patients.delete(require="test-3") == 1
    assert sql.execute("SELECT key FROM binsim.objects").fetchall() == [("Jack",)]
