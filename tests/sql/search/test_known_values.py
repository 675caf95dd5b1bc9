"""The textbook, other tools' values, and inputs on which other tools have gone wrong."""

import csv
import gzip
import json
from collections import defaultdict
from dataclasses import asdict

import numpy as np
import pyarrow as pa
import pytest
from psycopg.rows import dict_row

from binsim_db import InputError

TEXTBOOK = {
    ("Jack", "Mary"): {"asymmetric": 1 / 3, "symmetric": 2 / 7, "mixed": 1 / 2},
    ("Jack", "Jim"): {"asymmetric": 2 / 3, "symmetric": 2 / 7, "mixed": 1 / 2},
    ("Jim", "Mary"): {"asymmetric": 3 / 4, "symmetric": 4 / 7, "mixed": 4 / 5},
}
# Our measure, and the other tools' names for its distance and its similarity.
REFERENCES = {
    "asymmetric": (
        "daisy:asymm stats:binary scipy:jaccard",
        "ade4:1_jaccard proxy:Jaccard rdkit:Tanimoto rdkit:OnBit",
    ),
    "symmetric": ("daisy:symm scipy:hamming", "ade4:2_sokal_michener proxy:simple_matching rdkit:AllBit"),
    "mixed": ("daisy:mixed", ""),
    "rogers_tanimoto": ("scipy:rogerstanimoto", "ade4:4_rogers_tanimoto proxy:Tanimoto"),
    "hamann": ("", "ade4:6_hamann proxy:Hamman"),
    "dice": ("scipy:dice", "ade4:5_dice proxy:Dice rdkit:Dice"),
    "cosine": ("", "ade4:7_ochiai proxy:Ochiai rdkit:Cosine"),
    "tversky(0.7,0.3)": ("", "rdkit:Tversky_0.7_0.3"),
    "overlap": ("", "proxy:Simpson rdkit:Asymmetric"),
    "braun_blanquet": ("", "proxy:Braun-Blanquet rdkit:BraunBlanquet"),
    "kulczynski": ("", "proxy:Kulczynski2 rdkit:Kulczynski"),
    "sokal_sneath": ("scipy:sokalsneath", "ade4:3_sokal_sneath_s5 rdkit:Sokal"),
    "russell_rao": ("scipy:russellrao", "ade4:10_gower_legendre_s2 proxy:Russel rdkit:Russel"),
    "phi": ("", "ade4:9_phi proxy:Phi"),
    "yule": ("scipy:yule", "proxy:Yule"),
}


def exactly(value):
    return pytest.approx(value, rel=0, abs=1e-12)


@pytest.fixture
def everywhere(db, sql, cli):
    """A pair's row from search and from compare, in SQL, Python and the CLI. All six must agree."""

    def look_up(name, a, b, measure):
        cursor, collection = sql.cursor(row_factory=dict_row), db.collection(name)
        searches = [
            cursor.execute("SELECT * FROM binsim.nearest(%s, %s, 9, %s)", [name, a, measure]).fetchall(),
            map(asdict, collection.search(a, measure=measure)),
            json.loads(cli("search", name, a, "--measure", measure, "--output", "json").stdout),
        ]
        rows = [
            *(next(row for row in rows if row["key"] == b) for rows in searches),
            cursor.execute("SELECT * FROM binsim.compare(%s, %s, %s, %s)", [name, a, b, measure]).fetchone(),
            asdict(collection.compare(a, b, measure)[0]),
            json.loads(cli("compare", name, a, b, "--measure", measure, "--output", "json").stdout)[0],
        ]
        facts = [{fact: row[fact] for fact in ("similarity", "distance", *"qrst", "unknown")} for row in rows]
        assert all(fact == facts[0] for fact in facts)
        return facts[0]

    return look_up


def test_the_textbook(patients, everywhere):
    for (a, b), distances in TEXTBOOK.items():
        for measure, distance in distances.items():
            row = everywhere("patients", a, b, measure)
            assert (row["distance"], row["similarity"]) == (exactly(distance), exactly(1 - distance))
    assert [everywhere("patients", "Jack", "Mary", "jaccard")[count] for count in "qrst"] == [2, 0, 1, 3]


@pytest.mark.parametrize(
    ("a", "b", "measure", "expected"),
    [
        ("0000", "0000", "jaccard", {"similarity": 1}),
        ("0000", "1100", "jaccard", {"similarity": 0}),
        ("000", "011", "tversky(1,0)", {"similarity": 0}),
        ("110", "011", "Tversky( 1 , 0 )", {"similarity": 1 / 2}),
        ("1111", "1111", "yule", {"similarity": 1}),
        ("1100", "1010", "yule", {"similarity": 0}),
        ("1100", "1010", "sokal_michener", {"distance": 1 / 2}),
        ("1100", "1010", "Rogers-Tanimoto", {"distance": 2 / 3}),
        ("1100", "1010", "tanimoto", {"similarity": 1 / 3}),
        ("1?01", "1100", "jaccard", {"q": 1, "r": 1, "s": 0, "t": 1, "unknown": 1, "similarity": 1 / 2}),
    ],
)
def test_awkward_pairs(make, everywhere, a, b, measure, expected):
    make(a=a, b=b)
    row = everywhere("c", "a", "b", measure)
    assert {fact: row[fact] for fact in expected} == exactly(expected)


def test_mixed_kinds(make, everywhere):
    make(symmetric="a0", a="0101", b="0100")
    assert everywhere("c", "a", "b", "mixed")["distance"] == exactly(1 / 3)


def test_a_pair_that_knows_nothing_in_common_is_no_match(make):
    collection = make(a="10??", b="??10")
    assert collection.search("a") == []
    assert {(row.similarity, row.distance) for row in collection.compare("a", "b")} == {(None, None)}


def test_ties_do_not_follow_insertion_order(make):
    found = make(c="1110", b="1000", a="0100").search(bits="1100", measure="hamming", k=2)
    assert [match.key for match in found] == ["a", "b"]


def test_a_filter_still_gives_k(make):
    collection = make(first="1100")
    for number in range(50):
        collection.put(f"x{number}", bits="1100", metadata={"group": "X"})
    for key in "abc":
        collection.put(key, bits="0011", metadata={"group": "Y"})
    collection.optimize()
    assert [match.key for match in collection.search(bits="1100", k=3, where="group=y")] == list("abc")


@pytest.mark.parametrize(("shared", "either", "threshold"), [(7, 25, 0.28), (33, 60, 0.55), (1, 10, 0.1)])
def test_thresholds_are_inclusive(make, shared, either, threshold):
    collection = make(few="1" * shared + "0" * (64 - shared), many="1" * either + "0" * (64 - either))
    for key in ("few", "many"):
        assert len(collection.search(key, min_similarity=threshold)) == 1
        assert len(collection.search(key, max_distance=1 - threshold)) == 1
        assert collection.search(key, min_similarity=threshold + 1e-9) == []


def test_hex_and_hashes(db, sql):
    db.ingest("hex", pa.table({"id": ["a"], "h": ["00"]}), hex="h")
    assert db.collection("hex").search(hex="0f")[0].distance == 4
    with pytest.raises(InputError, match=r"12 bits.* has 8"):
        db.collection("hex").search(hex="1e3")
    db.ingest("hash", pa.table({"id": ["a"], "h": [-1]}), int64="h")
    distances = [db.collection("hash").search(int64=n)[0].distance for n in (1, -1, 18446744073709551615)]
    assert distances == [63, 0, 0]
    assert sql.execute("SELECT binsim.hamming(-1::bigint, 1::bigint)").fetchone() == (63,)


def test_hex_follows_the_bit_order_of_fingerprints(db, tmp_path):
    (tmp_path / "m.fps").write_text("#num_bits=10\n0102\tm\n")
    db.ingest("fps", tmp_path / "m.fps")
    collection = db.collection("fps")
    assert collection.show("m").bits == "1000000001"
    assert collection.search(hex="0102")[0].similarity == 1
    with pytest.raises(InputError, match="past the collection's 10"):
        collection.search(hex="0104")


@pytest.mark.parametrize("width", [1, 7, 100_003])
def test_any_width(db, width):
    table = np.zeros((3, width), bool)
    table[:2, -1] = True
    db.ingest("wide", table)
    found = db.collection("wide").search(present=[str(width - 1)])
    assert [(match.key, match.q, match.t) for match in found] == [
        ("1", 1, width - 1),
        ("2", 1, width - 1),
        ("3", 0, width - 1),
    ]


@pytest.mark.outside_data
@pytest.mark.parametrize("table", ["animals", "plantTraits", "dune", "Zoo"])
def test_the_values_of_r_scipy_and_rdkit(db, outside_data, table):
    folder = outside_data / "reference"
    with (folder / f"{table}.attributes.csv").open() as file:
        symmetric = [row["attribute"] for row in csv.DictReader(file) if row["type"] == "symmetric"]
    db.ingest("plain", folder / f"{table}.csv")
    db.ingest("kinds", folder / f"{table}.csv", symmetric=symmetric)
    names = {
        name: (measure, side)
        for measure, sides in REFERENCES.items()
        for side, listed in zip(("distance", "similarity"), sides, strict=True)
        for name in listed.split()
    }
    wanted = defaultdict(list)
    with gzip.open(folder / f"{table}.expected.csv.gz", "rt") as file:
        for row in csv.DictReader(file):
            if row["measure"] in names and row["value"] != "NA":
                measure, side = names[row["measure"]]
                wanted[row["a"], measure].append((row["b"], side, float(row["value"]), row["measure"]))
    assert len(wanted) >= 30
    for (a, measure), values in wanted.items():
        collection = db.collection("kinds" if measure == "mixed" else "plain")
        found = {match.key: match for match in collection.search(a, 1000, measure)}
        for b, side, value, name in values:
            match = found[b]
            if name == "scipy:yule" and match.q * match.t + match.r * match.s == 0:
                value = int(match.r + match.s > 0)  # SciPy calls 0/0 a distance of 0; our rule is documented
            assert getattr(match, side) == exactly(value), (a, b, name)


@pytest.mark.outside_data
@pytest.mark.parametrize("table", ["animals", "plantTraits", "dune", "Zoo"])
def test_the_weighted_values_of_daisy(db, sql, outside_data, table):
    folder = outside_data / "reference"
    with (folder / f"{table}.attributes.csv").open() as file:
        symmetric = [row["attribute"] for row in csv.DictReader(file) if row["type"] == "symmetric"]
    db.ingest("c", folder / f"{table}.csv", symmetric=symmetric, measure="mixed")
    collection = db.collection("c")
    collection.alter(weights=folder / f"{table}.attributes.csv")
    with gzip.open(folder / f"{table}.expected.csv.gz", "rt") as file:
        rows = [
            row for row in csv.DictReader(file) if row["measure"] == "daisy:mixed_weighted" and row["value"] != "NA"
        ]
    queries = sorted({row["a"] for row in rows})
    searched = {(a, match.key): match.distance for a in queries for match in collection.search(a, 1000)}
    paired = {
        (a, b): d for a, b, d in sql.execute("SELECT a, b, distance FROM binsim.pairs WHERE a = ANY (%s)", [queries])
    }
    counted = {(row.key, row.neighbor): row.distance for row in collection.neighbors(1000)}
    assert len(rows) > 300
    for row in rows:
        pair = row["a"], row["b"]
        assert searched[pair] == paired[pair] == counted[pair] == exactly(float(row["value"]))
