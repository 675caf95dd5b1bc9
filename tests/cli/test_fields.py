"""Metadata fields as columns of a result."""

import csv
import io

import pytest


@pytest.fixture
def shop(db):
    collection = db.create_collection("shop")
    collection.put("a", ["x", "y"], metadata={"Name": "=Boot", "price": 9.5, "key": 1, "size": 7})
    collection.put("b", ["x"], metadata={"Name": "Shoe", "price": 3, "size": ["S", "M"]})
    collection.put("c", ["z"])
    return collection


def table(result):
    assert result.exit_code == 0, result.stderr
    return list(csv.reader(io.StringIO(result.stdout)))


def test_csv_has_a_column_for_each_field(shop, cli):
    rows = table(cli("search", "shop", "--present", "x,y", "-o", "csv"))
    assert [[row[1], *row[9:]] for row in rows] == [
        ["key", "Name", "metadata:key", "price", "size"],
        ["a", "'=Boot", "1", "9.5", "7"],
        ["b", "Shoe", "", "3", '["S", "M"]'],
        ["c", "", "", "", ""],
    ]


def test_fields_stand_beside_the_keys(shop, cli):
    def run(command, *options):
        return table(cli(command, "shop", *options, "--min-similarity", 0.5, "-o", "csv"))

    assert [row[5:] for row in run("neighbors", "--fields", "name,price")] == [
        ["key_name", "key_price", "neighbor_name", "neighbor_price"],
        ["'=Boot", "9.5", "Shoe", "3.0"],
        ["Shoe", "3.0", "'=Boot", "9.5"],
    ]
    assert [row[4:] for row in run("pairs", "--fields", "size")] == [["a_size", "b_size"], ["7", '["S","M"]']]
    assert run("cluster", "--fields", "price") == [
        ["key", "cluster", "key_price"],
        ["a", "1", "9.5"],
        ["b", "1", "3"],
        ["c", "2", ""],
    ]
    assert 'Did you mean "price"' in cli("neighbors", "shop", "--fields", "prize").stderr


def test_fields_in_python(shop):
    pairs = shop.pairs(min_similarity=0.5, fields="name")
    assert pairs.to_pandas()[["a_name", "b_name"]].values.tolist() == [["=Boot", "Shoe"]]
    assert [(pair.a, pair.b) for pair in pairs] == [("a", "b")]
    assert shop.neighbors(fields="name", among=[]).to_arrow().num_rows == 0


def test_a_search_shows_only_the_fields_asked_for(shop, cli):
    shop.put("a", metadata={"price": 0.00012, "notes": ["a long remark"] * 9})
    assert "notes=[9 values]" in cli("search", "shop", "b").stdout
    for command in (("search", "shop", "b"), ("recommend", "shop", "--like", "b")):
        lines = cli(*command, "--fields", "price,name").stdout.splitlines()
        assert (lines[0].split()[-2:], lines[2].split()[-1]) == (["price", "name"], "0.00012")
    assert table(cli("search", "shop", "a", "--fields", "name", "-o", "csv"))[1][9:] == ["Shoe"]
    assert 'Did you mean "price"' in cli("search", "shop", "a", "--fields", "prize").stderr
    assert "--output" in cli("search", "shop", "a", "-o", "found.xlsx").stderr


@pytest.fixture
def clinic(db):
    titles = {"t1": "Anaemia", "t2": "Mild", "t3": "Anaemia, mild", "t4": "Rash"}
    db.ingest("clinic", {"a": ["t1", "t2"], "b": ["t3", "t4"], "c": list("ABCDEFGHIJKLMN")}, titles=titles)


@pytest.mark.parametrize("typed", ["anaemia, mild, Rash", "t4,Anaemia, mild (t3)", '"Anaemia, mild", rash (T4) '])
def test_a_title_is_read_whole_and_as_it_is_shown(clinic, cli, typed):
    found = table(cli("search", "clinic", "--present", typed, "-k", 1, "--explain", "-o", "csv"))
    row = dict(zip(*found, strict=True))
    assert (row["key"], row["similarity"], row["shared_titles"]) == ("b", "1.0", "Anaemia, mild; Rash")


def test_a_synonym_or_an_unused_term_with_a_comma_is_read_whole(clinic, cli, db):
    terms = {"t3": {"aliases": ["Bloodlessness, mild"]}, "t5": {"title": "Rash, mild", "parents": ["t6"]}}
    db.collection("clinic").alter(hierarchy=terms)
    assert table(cli("search", "clinic", "--present", "Bloodlessness, mild", "-k", 1, "-o", "csv"))[1][1] == "b"
    assert cli("search", "clinic", "--present", "Rash, mild").stderr.endswith('has the item "t5" (Rash, mild).\n')


def test_a_filter_takes_a_title_whole_and_long_reasons_are_cut(clinic, cli):
    assert [row[0] for row in table(cli("matrix", "clinic", "--require", "Anaemia, mild", "-o", "csv"))] == ["key", "b"]
    assert "K, L and 2 more\n" in cli("search", "clinic", "a", "--explain").stdout
