"""Building the index, and keeping it small."""

import numpy as np
import pyarrow as pa
import pytest

import binsim_db
from binsim_db.bits import matrix as bit_matrix
from binsim_db.bits.batch import Batch
from binsim_db.index import layout, maintenance
from tests import oracle
from tests.servers import changed_url, scratch_role


@pytest.mark.parametrize(("rows", "width"), [(1, 1), (9, 13), (700, 64), (300, 2051)])
def test_packed_operations_equal_unpacked_ones(rows, width):
    table = np.random.default_rng(0).random((rows, width)) < 0.4
    table[:, 0] = True
    bits = np.packbits(table, axis=1)
    assert (bit_matrix.transposed(bits)[:width] == np.packbits(table.T, axis=1)).all()
    assert (bit_matrix.column_sums(bits, np.arange(rows))[:width] == table.sum(axis=0)).all()
    assert (bit_matrix.ones_per_row(bits) == table.sum(axis=1)).all()


def families(random, count, width=512):
    return (random.random((count // 100, width)) < 0.05)[random.integers(count // 100, size=count)] ^ (
        random.random((count, width), np.float32) < 0.004
    )


def test_the_bucket_size_follows_the_data():
    random = np.random.default_rng(0)

    def size(table):
        batch = Batch(pa.nulls(len(table)), table.shape[1], np.packbits(table, axis=1))
        members, plan = layout.lay_out(batch, table.sum(axis=1, dtype=np.int32), 0)
        assert (np.unique(members) == np.arange(len(table))).all()
        return plan.bucket_size

    assert size(families(random, 70_001)) >= 8
    assert size(random.random((70_001, 64)) < 0.5) <= 2


def test_a_large_ingest_is_exact_by_index_and_by_scan(db):
    random = np.random.default_rng(1)
    table = families(random, 66_000, 128)
    db.ingest("large", table)
    collection = db.collection("large")
    objects = {str(number): row for number, row in enumerate(table.view(np.uint8), 1)}
    for query, k in (
        (table[5], 10),
        (table[9], 3000),
        (random.random(128) < 0.6, 10),
        (np.zeros(128, bool), 10),
    ):
        expected = oracle.nearest(objects, query, np.zeros(128, bool), "asymmetric", k)
        oracle.assert_same(list(collection.search(bits=query, k=k).tuples()), expected)


def test_many_unindexed_objects_are_exact(db, sql):
    table = np.random.default_rng(2).random((4500, 30)) < 0.3
    objects = {str(number): row for number, row in enumerate(table.view(np.uint8))}
    collection = db.create_collection("c", range(30))
    insert = "INSERT INTO binsim.objects (collection, key, bits) SELECT 'c', unnest(%s::text[]), unnest(%s::varbit[])"
    sql.execute(insert, [list(objects), list(map(oracle.as_text, objects.values()))])
    expected = oracle.nearest(objects, table[0], np.zeros(30, bool), "dice", 25)
    oracle.assert_same(list(collection.search(bits=table[0], k=25, measure="dice").tuples()), expected)


def test_a_stream_of_small_ingests_leaves_few_segments_and_the_large_one_alone(db, sql, monkeypatch):
    monkeypatch.setattr(maintenance, "MOST_PENDING", 10)
    db.ingest("shop", {f"old{i}": [f"item{i % 50}"] for i in range(2500)})
    addresses = "SELECT array_agg(ctid ORDER BY key)::text FROM binsim._object WHERE key LIKE 'old%'"
    before = sql.execute(addresses).fetchone()
    for step in range(60):
        db.ingest("shop", {f"new{step}.{i}": [f"new{step}", "item1"] for i in range(5)})
        info = db.collection("shop").info()
        assert info.segments <= 5
        assert info.unindexed < 10
    assert sql.execute(addresses).fetchone() == before
    assert len(db.collection("shop").search(present=["new7", "item1"], max_distance=0)) == 5


def test_optimize_rebuilds_only_a_worn_segment(db):
    db.ingest("c", np.random.default_rng(3).random((3000, 20)) < 0.3)
    collection = db.collection("c")
    collection.delete(range(1, 101))
    collection.put("new", ["0"])
    assert (collection.optimize(), collection.info().segments) == (1, 2)
    collection.delete(range(101, 1501))
    assert (collection.optimize(), collection.info().segments) == (1501, 1)
    assert collection.optimize() == 0


def test_replacing_every_object_leaves_no_dead_segment(db):
    for seed in range(3):
        table = np.random.default_rng(seed).random((2500, 64)) < 0.3
        db.ingest("c", table, keys=range(2500), on_conflict="replace")
    assert db.collection("c").info().segments == 1


def test_a_basket_is_stored_only_as_far_as_its_last_item(db, sql):
    items = [f"item{number}" for number in range(21)]
    baskets = {"all": items, "none": [], "early": items[:8], "middle": [items[8]], "last": items[20:]}
    db.ingest("shop", baskets)
    lengths = dict(sql.execute("SELECT key, length(bits) FROM binsim._object"))
    assert lengths == {"all": 21, "none": 8, "early": 8, "middle": 16, "last": 21}
    objects = {key: np.isin(items, basket).astype(int) for key, basket in baskets.items()}
    for key, row in objects.items():
        assert db.collection("shop").show(key).bits == oracle.as_text(row)
        expected = oracle.nearest(objects, row, np.zeros(21, bool), "symmetric")
        oracle.assert_same(list(db.collection("shop").search(bits=row, measure="symmetric").tuples()), expected)


def test_a_writer_who_is_not_the_owner_leaves_fresh_statistics(server_url, database_url, sql):
    with scratch_role(server_url) as role:
        sql.execute("SELECT binsim.grant_write(%s)", [role])
        with binsim_db.connect(changed_url(database_url, user=role, password=role)) as db:
            db.ingest("c", np.random.default_rng(0).random((20_000, 8)) < 0.5)
        sql.execute("SELECT binsim.revoke_access(%s)", [role])
    analyzed = "SELECT attname FROM pg_stats WHERE schemaname = 'binsim' AND tablename = '_object' ORDER BY 1"
    assert sql.execute(analyzed).fetchall() == [("bucket",), ("collection_id",)]
