"""Baskets from a large catalogue go in and out as lists, and mean what their bits would."""

import json
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

import binsim_db
from binsim_db.bits.batch import Batch
from binsim_db.bits.sparse import SparseBits, as_packed
from binsim_db.index import layout, rows_per_chunk
from binsim_db.store.holes import with_holes, without_holes
from tests import oracle

WIDTH = 12_000
ITEMS = [f"i{number}" for number in range(WIDTH)]


def drawn(seed, count, items=WIDTH, exponent=1):
    weights = 1 / np.arange(1, items + 1) ** exponent
    return np.random.default_rng(seed).choice(items, (count, 8), p=weights / weights.sum())


def baskets(seed, count):
    """Among them are an empty one, one of many items, one just past the head and one with only the last item."""
    rows = [*drawn(seed, count).tolist(), [], range(0, WIDTH, 3), [2047, 2048, 2050], [WIDTH - 1]]
    return {f"b{number}": {ITEMS[item] for item in row} for number, row in enumerate(rows)}


def records(present, unknown=None):
    rows = (
        {"key": key, "present": sorted(names), "unknown": sorted((unknown or {}).get(key, ()))}
        for key, names in present.items()
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


def stored(trial):
    rows = trial.sql.execute("SELECT key, present, unknown FROM binsim.objects WHERE collection = %s", [trial.name])
    return {key: (set(present), set(unknown)) for key, present, unknown in rows}


@pytest.fixture
def shop(trial):
    """An open collection that has every item at its own number's position."""
    trial.ingest({"all": ITEMS})
    trial.db.collection(trial.name).delete("all")
    return trial


@pytest.mark.parametrize("source", ["mapping", "long table", "matrix", "matrix in another order"])
def test_every_source_gives_the_same_objects(shop, source):
    given = baskets(0, 60)
    if source == "mapping":
        shop.ingest(given)
    elif source == "long table":
        del given["b60"]
        shop.load("id,item\n" + "".join(f"{k},{i}\n" for k in given for i in given[k]), id="id", items="item")
    else:
        shop, names = (shop.another(), ITEMS) if source == "matrix" else (shop, ITEMS[::-1])
        matrix = sparse.csr_matrix([[name in basket for name in names] for basket in given.values()])
        shop.ingest(matrix, keys=list(given), attributes=names)
    assert shop.items() == given
    query = """SELECT key, length(bits), later_ones FROM binsim._object
        WHERE collection_id = (binsim._find(%s)).id AND key IN ('b61', 'b62', 'b63') ORDER BY key"""
    forms = [("b61", WIDTH, None), ("b62", 2056, None), ("b63", 8, [WIDTH - 1])]
    assert shop.sql.execute(query, [shop.name]).fetchall() == forms


@pytest.mark.parametrize("extension", ["jsonl", "parquet", "csv", "fps"])
def test_an_export_comes_back_whole(shop, extension):
    present = baskets(1, 12)
    unknown = {} if extension == "fps" else {"b1": {"i9000", "i77"}, "b12": {"i11998"}, "b13": {"i1", "i5000"}}
    shop.load(records(present, unknown), "in.jsonl")
    again = shop.another()
    again.ingest(shop.export(f"out.{extension}"))
    assert stored(again) == {key: (names, unknown.get(key, set())) for key, names in present.items()}


@pytest.mark.parametrize("policy", ["replace", "merge", "skip"])
def test_keys_that_come_again(shop, policy):
    old, *versions = baskets(2, 20), baskets(3, 25), baskets(4, 5), baskets(9, 1)
    shop.load(records(old, {"b0": {"i11000"}}), "old.jsonl")
    expected = {key: (names, {"i11000"} if key == "b0" else set()) for key, names in old.items()}
    for key, names in (entry for version in versions for entry in version.items()):
        if key not in expected or policy == "replace":
            expected[key] = names, set()
        elif policy == "merge":
            expected[key] = expected[key][0] | names, expected[key][1] - names
    path = shop.file("".join(map(records, versions)), "new.jsonl")
    tried = shop.ingest(path, on_conflict=policy, dry_run=True)
    assert vars(shop.ingest(path, on_conflict=policy)) == vars(tried) | {"dry_run": False}
    assert stored(shop) == expected


def test_a_clash_names_the_rare_item(shop):
    shop.ingest({"a": ["i1", "i9000"]})
    assert shop.ingest({"a": ["i9000", "i1"]}).unchanged == 1
    with pytest.raises(binsim_db.ConflictError, match='"i8000"'):
        shop.ingest({"a": ["i1", "i8000", "i9000"]})
    with pytest.raises(binsim_db.InputError, match='"i9000" is given two different values'):
        shop.load(records({"b": ["i9000"]}, {"b": ["i9000"]}), "b.jsonl")


def test_searches_are_exact_when_objects_share_buckets(shop, monkeypatch):
    monkeypatch.setattr(layout, "FEWEST_GROUPED", 100)
    monkeypatch.setattr("binsim_db.index.tuning.STRETCH_ROWS", 640)
    monkeypatch.setattr("binsim_db.index.building.MOST_BUCKETS", 200)
    given, queries = baskets(5, 2100), baskets(6, 2)
    shop.ingest(given)
    collection = shop.db.collection(shop.name)
    queries["b7"], queries["new"] = given["b7"], {"i3", "i11999"}

    def row(names):
        return np.bincount([int(name[1:]) for name in names], minlength=WIDTH).astype(np.int8)

    objects = {key: row(names) for key, names in given.items()}
    expected = {
        key: oracle.nearest(objects, row(queries[key]), np.zeros(WIDTH, bool), "asymmetric")
        for key in ("b0", "b7", "new")
    }
    for _ in range(2):
        found = collection.search_many(queries)
        for key, matches in expected.items():
            oracle.assert_same([match[1:] for match in found.tuples() if match[0] == key], matches)
        assert collection.optimize(full=True) == len(given)


@pytest.mark.parametrize("exponent", [0, 1])
def test_layout_takes_memory_by_the_ones(exponent):
    count, width = 64_000, 500_000
    items = drawn(7, count, width, exponent)
    bits = SparseBits.of_cells(np.repeat(np.arange(count), items.shape[1]), items.ravel(), count)
    batch = Batch(pa.nulls(count), width, bits)
    layout.lay_out(batch, bits.counts(), 0)  # Compiling takes memory too.
    (members, plan), peak = with_peak(lambda: layout.lay_out(batch, bits.counts(), 0))
    assert np.array_equal(np.unique(members), np.arange(count))
    assert 2 <= plan.bucket_size <= 8
    assert peak < 100e6  # As bits, the objects take 4 GB.
    assert rows_per_chunk(width, 15) >= 1_000_000 > 100 * rows_per_chunk(width, 15_000)


def with_peak(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_ingest_and_export_take_memory_by_the_ones(trial):
    given = {str(key): [f"i{4 * key + nth}" for nth in range(4)] for key in range(12_000)}
    trial.another().ingest({"warm": ["up"]})
    for work in (lambda: trial.ingest(given), lambda: trial.ingest(given), lambda: trial.export("out.jsonl")):
        assert with_peak(work)[1] < 45e6  # As bits, the objects take 72 MB.
    assert trial.db.collection(trial.name).info().index_bytes < 5e6


def test_holes_move_lists_as_they_move_bits():
    cells, holes = np.random.default_rng(8).random((9, 30)) < 0.4, (0, 1, 7, 20, 34)
    bits = np.packbits(cells, axis=1)
    plain, listed = (Batch(pa.nulls(9), 30, rows) for rows in (bits, SparseBits.of_packed(bits)))
    for change in (with_holes, without_holes):
        expected = change(plain, holes[:4] if change is without_holes else holes)
        changed = change(listed, holes[:4] if change is without_holes else holes)
        assert np.array_equal(as_packed(changed.present, changed.width), expected.present)
