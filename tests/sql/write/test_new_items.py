"""Writers that bring different new items never wait, and the holes that this leaves change no answer."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psycopg
import pytest

from tests import oracle
from tests.servers import backends_waiting_for_a_lock, wait_until

LEVELS = [psycopg.IsolationLevel.READ_COMMITTED, psycopg.IsolationLevel.REPEATABLE_READ]


def put(conn, key, *items):
    conn.execute("SELECT binsim.put('shop', %s, %s::text[])", [key, list(items)])


@pytest.fixture
def shop(db):
    return db.create_collection("shop")


@pytest.mark.parametrize("level", LEVELS)
def test_no_writer_waits_or_fails(shop, database_url, level):
    def write(number):
        random, kept = np.random.default_rng(number), {}
        with psycopg.connect(database_url, options="-c lock_timeout=1000") as conn:
            conn.isolation_level = level
            for turn in range(25):
                baskets = {f"{number}.{turn}.{n}": [f"{number}.{turn}.{n}.{i}" for i in range(3)] for n in range(2)}
                for key, items in baskets.items():
                    put(conn, key, *items)
                    conn.execute("SELECT pg_sleep(0.002)")
                if random.random() < 0.2:
                    conn.rollback()
                else:
                    conn.commit()
                    kept |= baskets
        return kept

    with psycopg.connect(database_url) as never_ends, ThreadPoolExecutor(4) as pool:
        put(never_ends, "open", "held")
        baskets = {key: items for kept in pool.map(write, range(4)) for key, items in kept.items()}
        assert shop.info().attributes == len(shop.attributes()) == 3 * len(baskets)
    assert {key: sorted(shop.show(key).present) for key in baskets} == baskets
    (match,) = shop.search("open", k=1)
    assert (match.r, match.s, match.t) == (1, 3, 3 * len(baskets) - 3)


def test_two_writers_of_the_same_new_item_share_it(shop, database_url):
    with psycopg.connect(database_url) as first, ThreadPoolExecutor() as pool:
        put(first, "a", "milk", "tea")
        second = pool.submit(shop.put, "b", ["jam", "Tea"])
        wait_until(lambda: backends_waiting_for_a_lock(database_url))
        first.commit()
        assert second.result() == "added"
    assert [shop.show(key).present for key in "ab"] == [["milk", "tea"], ["tea", "jam"]]


def test_an_old_snapshot_cannot_add_an_item_twice(shop, database_url):
    with psycopg.connect(database_url) as stale:
        stale.isolation_level = LEVELS[1]
        stale.execute("SELECT FROM binsim.collections")
        shop.put("a", ["tea"])
        with pytest.raises(psycopg.errors.SerializationFailure):
            put(stale, "b", "tea")


def everything_about(db, name, folder):
    collection = db.collection(name)
    seen = [collection.info().attributes, [(a.name, a.kind, a.present, a.unknown) for a in collection.attributes()]]
    for measure in oracle.SIMILARITIES:
        seen += [collection.search("a", measure=measure), collection.compare("a", "b", measure)]
        seen += [collection.search(present=["x"], absent=["z"], measure=measure), collection.related("x", 99, measure)]
        seen.append(list(collection.neighbors(measure=measure)))
    seen.append(str(collection.contingency("a", "b", "symmetric")))
    seen += [collection.search_many({n: ["y", "z", "new"] for n in range(count)}, measure="phi") for count in (2, 400)]
    collection.export(folder / f"{name}.csv", force=True)
    return [*seen, (folder / f"{name}.csv").read_text()]


def test_holes_change_nothing(db, shop, sql, database_url, tmp_path):
    whole = db.create_collection("whole")
    with psycopg.connect(database_url) as undone:
        for collection in (shop, whole):
            collection.put("a", ["x"])
        put(undone, "never", "hole", "another")
        for collection in (shop, whole):
            collection.put("b", ["x", "y"])
            collection.put("c", ["z"], absent=["y"])
        undone.rollback()
    assert [a.position for a in shop.attributes()] == [0, 3, 4]
    assert everything_about(db, "shop", tmp_path) == everything_about(db, "whole", tmp_path)
    pairs = "SELECT a, b, t, symmetric_distance FROM binsim.pairs WHERE collection = %s ORDER BY 1, 2"
    assert sql.execute(pairs, ["shop"]).fetchall() == sql.execute(pairs, ["whole"]).fetchall()

    for name in ("shop", "whole"):
        db.ingest(name, {f"k{n}": ["z", f"item{n % 9}"] for n in range(2100)} | {"a": ["x", "z"]}, on_conflict="merge")
        db.ingest(name, pd.DataFrame({"id": ["d", "e"], "x": [1, 0], "sex": ["M", "F"]}))
        db.collection(name).optimize(full=True)
        db.collection(name).drop_attribute("y")
        db.collection(name).rename_attribute("item0", "y")
    assert everything_about(db, "shop", tmp_path) == everything_about(db, "whole", tmp_path)
    shop.put("f", ["fills", "both"])
    assert [a.position for a in shop.attributes()] == list(range(shop.info().attributes))
