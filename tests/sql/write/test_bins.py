"""Numbers and ranks become attributes in the same way however an object or a query is written."""

import random
from collections import Counter
from decimal import Decimal

import numpy as np
import psycopg
import pytest
from psycopg.types.json import Jsonb

from binsim_db import InputError
from binsim_db.core.bins import quantile_cuts

STAGES = ["low", "middle", "high"]
BINS = {"age": 5, "bili": [0.5, 1.5], "stage": STAGES}


def patients_of(seed, count=40):
    draw = random.Random(seed)
    values = {
        "age": lambda: round(draw.gauss(5, 20), draw.choice([0, 3])),
        "bili": lambda: draw.choice([0.1, 0.5, 1.4, 1.5, 7]),
        "stage": lambda: draw.choice(STAGES),
    }
    return {
        f"p{n}": (draw.random() < 0.5, {name: value() for name, value in values.items() if draw.random() < 0.85})
        for n in range(count)
    }


def as_csv(path, patients):
    lines = [
        ",".join([key, str(int(fever)), *(str(values.get(name, "NA" if name == "age" else "")) for name in BINS)])
        for key, (fever, values) in patients.items()
    ]
    path.write_text("\n".join(["id,fever,age,bili,stage", *lines]))
    return path


def terms_of(fever, values):
    return ["fever"] * fever + [f"{name}={value}" for name, value in values.items()]


def contents(sql, name):
    rows = sql.execute("SELECT key, present, unknown, metadata FROM binsim.objects WHERE collection = %s", [name])
    return {key: (set(present), set(unknown), metadata) for key, present, unknown, metadata in rows}


def cuts_of(collection, field):
    names = [attribute.name for attribute in collection.attributes()]
    return [name.removeprefix(f"{field}>=") for name in names if name.startswith(f"{field}>=")]


def gower(one, other, cuts):
    """Each column counts once, by the share of its cuts that lie between the two values."""
    differences = [float(one[0] != other[0])] if one[0] or other[0] else []
    for field in one[1].keys() & other[1].keys():
        number = STAGES.index if field == "stage" else float
        low, high = sorted([number(one[1][field]), number(other[1][field])])
        differences.append(np.mean([low < number(cut) <= high for cut in cuts[field]]))
    return np.mean(differences) if differences else None


@pytest.mark.parametrize("seed", [1, 2])
def test_every_way_of_writing_and_asking_agrees(db, sql, tmp_path, seed):
    patients = patients_of(seed)
    path = as_csv(tmp_path / "t.csv", patients)
    db.ingest("ingested", path, bins=BINS)
    expected, collection = contents(sql, "ingested"), db.collection("ingested")
    assert {key: row[2] for key, row in expected.items()} == {key: values for key, (_, values) in patients.items()}
    cuts = {field: cuts_of(collection, field) for field in BINS}
    ages = sorted(values["age"] for _, values in patients.values() if "age" in values)
    assert [next(age for age in ages if age >= float(cut)) for cut in cuts["age"]] == [
        ages[part * len(ages) // 5] for part in range(1, 5)
    ]

    db.ingest("altered", path, metadata=list(BINS))
    db.collection("altered").alter(bins=BINS)
    db.ingest("later", path, metadata=list(BINS))
    db.ingest("later", as_csv(tmp_path / "none.csv", dict(list(patients.items())[:2])), bins=BINS)
    ways = ("terms", "metadata", "merge", "insert", "update", "file", "lists")
    for way in ways:
        written = db.create_collection(way, ["fever"])
        sql.execute("SELECT binsim.set_bins(%s, %s)", [way, Jsonb(BINS | {"age": list(map(float, cuts["age"]))})])
        for key, (fever, values) in patients.items() if way not in ("file", "lists") else ():
            if way == "terms":
                written.put(key, terms_of(fever, values))
            elif way == "metadata":
                written.put(key, terms_of(fever, {"age": 1, "stage": "LOW"}))
                written.put(key, metadata=values)
            elif way == "merge":
                written.put(key, terms_of(fever, dict.fromkeys(values.keys() - {"stage"}, 0)))
                written.put(key, terms_of(False, values), on_conflict="merge")
            elif way == "insert":
                statement = "INSERT INTO binsim.objects (collection, key, present) VALUES (%s, %s, %s)"
                sql.execute(statement, [way, key, terms_of(fever, values)])
            else:
                written.put(key, terms_of(fever, {"bili": 1}))
                statement = "UPDATE binsim.objects SET metadata = %s WHERE collection = %s AND key = %s"
                sql.execute(statement, [Jsonb(values), way, key])
    db.ingest("file", path)
    db.ingest("lists", {key: terms_of(*patient) for key, patient in patients.items()})
    for way in ("altered", "later", *ways):
        assert contents(sql, way) == expected, way
        assert db.collection(way).info().measure == "mixed"

    queries = {key: query for key, query in patients_of(seed + 100, 5).items() if query[1]}
    from_file = collection.search_many(as_csv(tmp_path / "q.csv", queries), k=100)
    for name, query in queries.items():
        distances = {key: d for key, patient in patients.items() if (d := gower(query, patient, cuts)) is not None}
        by_terms = db.collection("altered").search(present=terms_of(*query), k=100)
        for matches in (by_terms, [match for match in from_file if match.query == name]):
            found = {match.key: match.distance for match in matches if match.key in distances}
            assert found == pytest.approx(distances, abs=1e-12)


def test_sql_and_an_ingest_choose_the_same_quantiles(sql):
    draw = random.Random(5)
    for _ in range(300):
        spread, decimals = draw.choice([2, 10, 1000]), draw.randint(0, 2)
        numbers = [Decimal(draw.randint(-spread, spread)).scaleb(-decimals) for _ in range(draw.randint(1, 30))]
        groups = draw.randint(2, 12)
        statement = "SELECT binsim._quantile_cuts(%s::numeric[], %s::integer)"
        (cuts,) = sql.execute(statement, [numbers, groups]).fetchone()
        assert cuts == quantile_cuts(Counter(numbers), groups)
        assert len(cuts) < groups
        assert bool(cuts) == (len(set(numbers)) > 1)


@pytest.fixture
def clinic(db, tmp_path):
    (tmp_path / "t.csv").write_text("id,age,colour\na,30,red\nb,50,blue\nc,70,green\nd,,red\n")
    db.ingest("clinic", tmp_path / "t.csv", bins="age=40/60", count_once="colour")
    return db.collection("clinic")


def test_a_column_counts_once_also_with_later_values(db, clinic, tmp_path):
    (tmp_path / "u.csv").write_text("id,age,colour\ne,45,pink\n")
    db.ingest("clinic", tmp_path / "u.csv", bins="age=40/60")
    assert [clinic.compare("a", other, "hamming")[0].distance for other in "bcde"] == [1.5, 2, 0, 1.5]
    clinic.alter(count_once="none")
    assert clinic.compare("a", "b", "hamming")[0].distance == 2.5
    with pytest.raises(InputError, match="does not change the bins"):
        db.ingest("clinic", tmp_path / "u.csv", bins="age=41")


def test_bins_can_be_changed_renamed_and_removed(clinic):
    clinic.alter(bins="age=20/45/65")
    clinic.rename_attribute("age>=65", "old")
    clinic.drop_attribute("age>=20")
    clinic.put("e", ["age=66"])
    assert clinic.show("e").present == ["age>=45=yes", "old=yes"]
    assert clinic.compare("a", "c", "hamming")[0].distance == 2
    clinic.put("e", unknown=["age"])
    assert (clinic.show("e").unknown, clinic.show("e").metadata) == (["age>=45", "old"], {})
    clinic.alter(bins="none")
    assert [attribute.name for attribute in clinic.attributes()] == ["colour=blue", "colour=green", "colour=red"]
    assert clinic.show("a").metadata == {"age": 30}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"present": ["age=old"]}, "not a plain number"),
        ({"present": ["age=1,200"]}, "not a plain number"),
        ({"metadata": {"Age": "70 kg"}}, 'of "x" is "70 kg"'),
        ({"present": ["age"]}, "no single attribute"),
        ({"absent": ["age=3"]}, "no single attribute"),
        ({"present": ["age=3"], "metadata": {"age": 4}}, "two different values"),
    ],
)
def test_a_value_that_cannot_be_cut_is_refused(clinic, arguments, message):
    with pytest.raises(InputError, match=message):
        clinic.put("x", **arguments)


@pytest.mark.parametrize("wanted", [1, 2.5, [], ["a"], ["a", "A"], [1, "a"], "x", {"a": 1}])
def test_sql_refuses_bins_that_make_no_sense(sql, clinic, wanted):
    with pytest.raises(psycopg.Error, match="give a number of bins"):
        sql.execute("SELECT binsim.set_bins('clinic', %s)", [Jsonb({"age": wanted})])


def test_the_summary_points_out_numbers_and_its_advice_works(cli, tmp_path):
    path = as_csv(tmp_path / "t.csv", patients_of(3))
    assert "--bins age,bili compares them" in cli("ingest", "a", path).stdout
    summary = cli("ingest", "b", path, "--bins", "*:2").stdout
    assert "compares them" not in summary
    assert "symmetric:  2 attributes: age>=" in summary
    assert "Ranks are given as in --bins stage=" in cli("ingest", "c", path, "--bins", "stage").output
    path.write_text("id,x,y\na,1.5,10\nb,2.5,20\nc,3.5,40\n")
    assert "--bins '*'" in cli("ingest", "c", path).output
    path.write_text("id,x\na,0\nb,0\nc,0\nd,0\ne,0.25\nf,<1\n")
    assert 'line 7: the "x" is "<1"' in cli("ingest", "c", path, "--bins", "x").output
    assert "x>=0.2\n" in cli("ingest", "c", path, "--bins", "x:2", "--missing", "<1").stdout


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet", "fps"])
def test_an_export_brings_back_all_that_the_attributes_mean(db, sql, clinic, tmp_path, extension):
    hierarchy = {"colour=red": {"parents": "warm", "aliases": "rouge"}, "unused": "warm"}
    clinic.alter(hierarchy=hierarchy, titles={"warm": "Warm, in tone"})
    clinic.alter(weights="rarity")
    clinic.delete("d")  # FPS has no way to say unknown.
    clinic.export(tmp_path / f"out.{extension}")
    db.ingest("copy", tmp_path / f"out.{extension}")

    def meanings(name):
        collection = db.collection(name)
        collection.put("new", ["rouge", "age=47"])
        return sql.execute(
            """SELECT other_weight, weight_unit, measure, reading -> 'bins', reading -> 'counted_once',
                ARRAY(SELECT (name, weight, share)::text FROM binsim._attribute WHERE collection_id = c.id ORDER BY 1),
                ARRAY(SELECT (name, cardinality(parents), same_as, title)::text FROM binsim._concept
                    WHERE collection_id = c.id ORDER BY 1)
            FROM binsim._collection c WHERE name = %s""",
            [name],
        ).fetchone(), [(match.key, match.distance) for match in collection.search("new")]

    assert meanings("copy") == meanings("clinic")
