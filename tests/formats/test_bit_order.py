"""Hex whose order is only assumed never meets fingerprints."""

import pytest
from rdkit import DataStructs

from binsim_db.core.errors import InputError

BITS = {"a": "1100000000100000", "b": "0001011000000001"}
HEX = {key: DataStructs.BitVectToFPSText(DataStructs.CreateFromBitString(bits)) for key, bits in BITS.items()}


@pytest.fixture
def column(trial):
    return trial.file("id,fp\n" + "".join(f"{key},{digits}\n" for key, digits in HEX.items()))


@pytest.fixture
def fps(trial):
    return trial.file("".join(f"{digits}\t{key}\n" for key, digits in HEX.items()), "a.fps")


def nearest(trial, queries, **reading):
    matches = trial.db.collection(trial.name).search_many(queries, 1, reading=reading)
    return [(match.query, match.key, match.distance) for match in matches]


def test_fingerprints_do_not_meet_hex_of_an_assumed_order(trial, column, fps):
    trial.ingest(column, hex="fp")
    other = trial.another()
    other.ingest(fps)
    for source, options in ((fps, {}), (column, {"hex_order": "fps"}), (other.export("a.parquet"), {})):
        with pytest.raises(InputError, match="hex_order='fps'"):
            trial.ingest(source, on_conflict="replace", **options)
        with pytest.raises(InputError, match="hex_order='fps'"):
            nearest(trial, source, **options)


def test_hex_of_an_assumed_order_does_not_meet_fingerprints(trial, column, fps):
    trial.ingest(fps)
    other = trial.another()
    other.ingest(column, hex="fp")
    for source, options in ((column, {"hex": "fp"}), (other.export("b.csv"), {}), (other.export("b.fps"), {})):
        with pytest.raises(InputError, match="hex_order='fps'"):
            trial.ingest(source, on_conflict="replace", **options)
        with pytest.raises(InputError, match="hex_order='fps'"):
            nearest(trial, source, **options)
    assert nearest(trial, column, hex="fp", hex_order="fps") == [("a", "a", 0), ("b", "b", 0)]
    plain = trial.file(f"id,fp\na,{int(BITS['a'], 2):04x}\n", "plain.csv")
    assert nearest(trial, plain, hex="fp", hex_order="plain") == [("a", "a", 0)]


def test_a_named_order_is_remembered(trial, column, fps):
    trial.ingest(column, hex="fp", hex_order="fps")
    assert (trial.bits(), trial.measure()) == (BITS, "asymmetric")
    assert nearest(trial, fps) == nearest(trial, column) == [("a", "a", 0), ("b", "b", 0)]
    assert trial.db.collection(trial.name).search(hex=HEX["b"])[0].similarity == 1


def test_hex_with_spare_bits(trial):
    trial.load("id,fp\na,0102\n", hex="fp", hex_order="fps", width=10)
    assert trial.load("#num_bits=10\n0102\ta\n", "a.fps").unchanged == 1
    with pytest.raises(InputError, match="hex_order needs hex"):
        trial.another().load("id,a\nk,1\n", hex_order="fps")
