"""Who votes, and on what."""

import csv
import io

import pytest

from binsim_db import NotFoundError


def tally(votes):
    return {vote.value: vote.votes for vote in votes}


def test_objects_that_know_little_do_not_outvote_the_real_matches(db):
    ward = db.create_collection("ward", list("abcd"))
    for key, bits, died in [("query", "1100", "?"), ("x", "1100", "yes"), ("y", "1100", "yes"), ("z", "1100", "no")]:
        ward.put(key, bits=bits, metadata={"died": died})
    for number in range(9):
        ward.put(number, bits="1???", metadata={"died": "no"})
    votes = ward.vote("died", "query", k=2, measure="gower")
    assert tally(votes) == {"yes": 2, "no": 1}
    assert "over 3 objects" in votes.remarks[0]
    assert tally(ward.vote("died", "query", k=2, measure="gower", with_ties=True)) == {"no": 10, "yes": 2}


@pytest.mark.parametrize("count", [4, 400])
def test_a_stored_object_does_not_vote_for_itself(db, cli, tmp_path, count):
    """Objects come in pairs that are nearest to each other, and every other pair has two labels."""
    pairs = db.create_collection("pairs")
    for n in range(count):
        pairs.put(f"k{n}", [f"pair{n // 2}", f"own{n}"], metadata={"label": "b" if n % 4 == 3 else "a"})
    pairs.export(tmp_path / "pairs.parquet")
    result = cli("search", "pairs", "--queries", tmp_path / "pairs.parquet", "-k", 1, "--vote", "label", "-o", "csv")
    votes = {row["query"]: row["value"] for row in csv.DictReader(io.StringIO(result.stdout))}
    assert votes == {f"k{n}": "b" if n % 4 == 2 else "a" for n in range(count)}


def test_a_namesake_with_other_values_does_vote(db):
    shop = db.create_collection("shop")
    shop.put("a", ["x", "y"], metadata={"label": "near"})
    shop.put("b", ["x", "z", "w"], metadata={"label": "far"})
    assert tally(shop.vote_many("label", {"a": ["y"]}, k=1)) == {"near": 1}
    assert tally(shop.vote_many("label", {"a": ["x", "y"]}, k=1)) == {"far": 1}


def test_a_vote_on_an_attribute(patients):
    patients.put("Ann", ["fever"], unknown=["cough"])
    assert tally(patients.vote("cough", "Jack")) == {"no": 1, "yes": 1}
    assert tally(patients.vote("Gender", "Jack", k=1)) == {"F": 1}
    with pytest.raises(NotFoundError, match="died"):
        patients.vote("died", "Jack")


def test_a_query_that_knows_nothing_is_not_called_empty(patients):
    (remark,) = patients.remarks([], bits="???????")
    assert "knows none" in remark
