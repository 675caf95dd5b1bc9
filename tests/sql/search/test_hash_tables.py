"""Near hashes are found through the tables of hashes, and none is lost."""

import numpy as np
import pytest

from tests import oracle
from tests.oracle import as_text
from tests.sql.search.scans import retuned, scans_of


def near(random, row, distance, spread):
    """`spread` shares the flips out evenly over the parts, which is the hardest case."""
    order = np.argsort(np.arange(len(row)) % 16, kind="stable") if spread else random.permutation(len(row))
    return row ^ np.isin(np.arange(len(row)), order[:distance])


@pytest.fixture
def as_if_large(sql):
    """Wide searches repay their look-ups only in a large table."""
    with retuned(sql, "_reach_of_tables", "to_count_or_scan / to_look_up", "1e9"):
        yield


@pytest.mark.parametrize("width", [64, 144, 256])
def test_each_distance_is_searched_exactly(small_blocks, db, sql, as_if_large, width):
    random, reach = np.random.default_rng(width), 20 * (width // 64)
    queries = random.random((2, width)) < 0.5
    copies = [near(random, query, d, spread) for spread, query in enumerate(queries) for d in range(reach + 2)]
    table = np.array([*(random.random((2000, width)) < 0.5), *copies])
    db.ingest("c", table, measure="hamming")
    objects = {str(number): row.astype(int) for number, row in enumerate(table, 1)}
    collection = db.collection("c")
    for key, row in {"new": queries[0], "2002": queries[1]}.items():
        collection.put(key, bits=row)
        objects[key] = row.astype(int)

    def check(query, measure="hamming", **bounds):
        named = "".join(f", {name} => {value}" for name, value in bounds.items())
        statement = f"SELECT * FROM binsim.nearest('c', bits => %s, measure => %s{named})"
        rows, scans = scans_of(sql, "_slice", lambda: sql.execute(statement, [as_text(query), measure]).fetchall())
        oracle.assert_same(rows, oracle.nearest(objects, query, np.zeros(width, bool), measure, **bounds))
        return scans

    for query in queries.astype(int):
        for distance in {*range(0, reach, 2 * (width // 64) - 1), reach - 1}:
            assert check(query, max_distance=distance) == 0
        assert check(query, k=3) == check(query, "asymmetric", min_similarity=0.9) == 0
        for k in range(6, reach - 2, 2 * (width // 64) - 1):
            assert check(query, k=k) == 0 or k > 12 * (width // 64)
        check(query, k=reach + 5)
        check(query, max_distance=reach)
        check(query, k=5, with_ties=True)
        check(query, "tversky(1,0)", min_similarity=0.9)
        check(np.where(np.arange(width) == 3, oracle.UNKNOWN, query), max_distance=4)
    check((random.random(width) < 0.5).astype(int), k=2)


def test_a_new_table_is_looked_into_and_not_read_whole(small_blocks, db, sql, as_if_large):
    db.ingest("c", np.random.default_rng(0).random((3000, 64)) < 0.5, measure="hamming")
    statement = "SELECT * FROM binsim.nearest('c', '7', max_distance => 3)"
    _, rows_read = scans_of(sql, "_hash_part", lambda: sql.execute(statement), "idx_tup_fetch + seq_tup_read")
    assert rows_read == 4


def test_only_hashes_get_a_table_and_it_goes_with_its_segments(small_blocks, db, sql):
    def tables():
        return sql.execute("SELECT count(DISTINCT (collection_id, hash_table)) FROM binsim._hash_part").fetchone()[0]

    random = np.random.default_rng(0)
    db.ingest("sparse", random.random((2500, 64)) < 0.05)
    assert tables() == 0
    db.create_collection("c", width=64)
    sql.execute(
        "INSERT INTO binsim.objects (collection, key, bits) "
        "SELECT 'c', n, hashint8extended(n, 0)::bit(64) FROM generate_series(1, 500) n"
    )
    assert tables() == 1
    sql.execute("SELECT binsim.optimize('c', true)")
    assert tables() == 1
    assert db.collection("c").search(bits=db.collection("c").show("7").bits, max_distance=3)[0].key == "7"
    db.drop("c")
    assert tables() == 0
