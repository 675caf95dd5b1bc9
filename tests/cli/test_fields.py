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
