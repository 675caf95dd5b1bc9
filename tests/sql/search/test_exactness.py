"""Indexed search equals brute force."""

import itertools
import json
from collections import Counter

import numpy as np
import psycopg
import pytest

import binsim_db
from binsim_db.core.measures import MEASURES
from binsim_db.index import building, layout
from tests import oracle
from tests.oracle import UNKNOWN, as_text

SEARCHES = 45


class World:
    """A random collection, with a copy in memory that every write also goes to."""

    def __init__(self, seed, db, sql):
        self.random = random = np.random.default_rng(seed)
        self.sql, self.name = sql, f"world {seed}"
        self.width = int(random.choice([1, 3, 8, 13, 40, 64, 65, 130, 300]))
        self.is_open = seed % 4 == 0
        self.symmetric = random.random(self.width) < random.choice([0, 0, 0.1, 0.5, 1]) * (not self.is_open)
        self.gap_share = random.choice([0, 0, 0.03, 0.4])
        self.centres = random.random((random.integers(1, 12), self.width)) < random.choice([0.03, 0.2, 0.5, 0.9])
        self.noise = random.choice([0, 0.02, 0.15])
        self.names = np.array([f"a{i}" for i in range(self.width)])
        self.collection = db.create_collection(
            self.name, [] if self.is_open else self.names, self.names[self.symmetric]
        )
        self.objects, self.groups, self.weights = {}, {}, None
        self.next_key = itertools.count()

    def row(self):
        centre = self.centres[self.random.integers(len(self.centres))]
        row = (centre ^ (self.random.random(self.width) < self.noise)).astype(int)
        row[self.random.random(self.width) < self.gap_share] = UNKNOWN
        return row

    def described(self, row):
        present = [f"{name}={'yes' if cell else 'no'}" for name, cell in zip(self.names, row, strict=True)]
        named = np.where(self.symmetric, present, self.names)
        return named[(row == 1) | (self.symmetric & (row == 0))].tolist(), self.names[row == UNKNOWN].tolist()

    def write(self, count, keys=None):
        keys = keys or [f"{self.random.choice(list('aAé_'))}{next(self.next_key)}" for _ in range(count)]
        rows = []
        for key in keys:
            self.objects[key], self.groups[key] = self.row(), int(self.random.integers(20))
            rows.append([self.name, key, *self.described(self.objects[key]), json.dumps({"group": self.groups[key]})])
        with self.sql.transaction():
            self.sql.cursor().executemany("SELECT binsim.put(%s, %s, %s, unknown => %s, metadata => %s)", rows)

    def churn(self):
        keys = self.random.permutation(list(self.objects)).tolist()
        share = len(keys) // self.random.choice([4, 20])
        self.write(0, keys[:share])
        self.collection.delete(keys[share : 2 * share])
        for key in keys[share : 2 * share]:
            del self.objects[key]
        self.write(share)

    def weigh(self):
        """By rarity, or with a few sizes of weight and a 0, or with any."""
        names, kind = self.stored_names(), self.random.integers(3)
        if kind == 0:
            self.collection.alter(weights="rarity")
            table = np.array(list(self.objects.values()))
            knowing = np.maximum((table != UNKNOWN).sum(axis=0), 1)
            rarities = np.log(knowing / np.maximum((table == 1).sum(axis=0), 1))
            self.weights = np.where(np.isin(self.names, names), rarities, np.log(len(table)))
            return
        given = (
            self.random.choice([0, 0.5, 1, 1, 3, 40], self.width)
            if kind == 1
            else self.random.exponential(2, self.width).round(9)
        )
        self.weights = np.where(np.isin(self.names, names), given, 1)
        self.collection.alter(weights={name: self.weights[int(name[1:])] for name in names})

    def check_a_search(self):
        random = self.random
        columns = [int(name[1:]) for name in self.stored_names()]
        symmetric = self.symmetric[columns]
        usable = [m for m in oracle.SIMILARITIES if m in oracle.COUNT_ALL or not symmetric.all()]
        if self.is_open and self.weights is not None and (self.weights != self.weights.round(9)).any():
            usable.remove("hamming")  # Its distance is a plain sum of many weights, each held to 11 decimals.
        measure = str(random.choice(usable))
        bounds = {"k": random.choice([None, 1, 3, 10, 60, 5000]), "with_ties": bool(random.random() < 0.2)}
        if random.random() < 0.25:
            bounds["min_similarity"] = float(random.choice([0, 0.25, 0.5, 0.7, 0.9, 1]))
        if random.random() < 0.25:
            bounds["max_distance"] = float(random.choice([0, 2, 7] if measure == "hamming" else [0, 0.1, 0.5, 1]))
        if random.random() < 0.15:
            bounds["min_known"] = int(random.integers(1, len(columns) + 2))

        candidates = {key: row[columns] for key, row in self.objects.items()}
        if random.random() < 0.4:
            asked = {"key": str(random.choice(list(candidates)))}
            query = candidates.pop(asked["key"])
        else:
            query = self.row()[columns] if random.random() < 0.8 else random.integers(0, 3, len(columns))
            asked = {"bits": as_text(query)}
        if random.random() < 0.25:
            below = int(random.choice([1, 10]))
            asked["filter"] = f"$.group < {below}"
            candidates = {key: row for key, row in candidates.items() if self.groups[key] < below}
        for option in ("require", "exclude"):
            if random.random() < 0.15:
                column = random.integers(len(columns))
                state = int(random.integers(2)) if symmetric[column] else 1
                asked[option] = [f"a{columns[column]}" + (f"={state}" if symmetric[column] else "")]
                wanted = option == "require"
                candidates = {key: row for key, row in candidates.items() if (row[column] == state) == wanted}
        if random.random() < 0.08:
            asked["among"] = [key for key in self.objects if random.random() < 0.3]
            candidates = {key: row for key, row in candidates.items() if key in asked["among"]}

        found = self.collection.search(measure=measure, **asked, **bounds)
        weights = None if self.weights is None else self.weights[columns]
        expected = oracle.nearest(candidates, query, symmetric, measure, weights=weights, **bounds)
        oracle.assert_same(list(found.tuples()), expected)
        if "key" in asked and found:
            (pair,) = self.collection.compare(asked["key"], found[-1].key, measure)
            assert (pair.similarity, pair.distance) == (found[-1].similarity, found[-1].distance)

    def stored_names(self):
        query = "SELECT name FROM binsim.attributes WHERE collection = %s ORDER BY position"
        return [name for (name,) in self.sql.execute(query, [self.name])]


@pytest.fixture(scope="module")
def server(module_database_url):
    with psycopg.connect(module_database_url, autocommit=True) as sql, binsim_db.connect(sql) as db:
        yield db, sql


@pytest.fixture
def small_segments(monkeypatch):
    """Makes a few hundred objects fill several segments, under a plan of the test's choice."""

    def use(plan):
        monkeypatch.setattr(building, "MOST_BUCKETS", 150 // plan.bucket_size + 3)
        monkeypatch.setattr(building, "lay_out", lambda *arguments: layout.lay_out(*arguments, plan))

    return use


@pytest.mark.parametrize("seed", range(24))
def test_search_equals_brute_force_through_writes(server, small_segments, monkeypatch, seed):
    monkeypatch.setattr("binsim_db.client.preloading.SECONDS_BETWEEN_REFRESHES", 1e9 * (seed % 2))
    world = World(seed, *server)
    small_segments(layout.Plan([1, 2, 4, 16, 3][seed % 5], [1.0, 0.35, 0.1][seed % 3]))
    world.write(400)
    world.collection.optimize()
    info = world.collection.info()
    assert info.segments >= 2
    assert info.unindexed == 0
    if not info.attributes:
        assert world.collection.search(next(iter(world.objects))) == []
        return
    for step in range(SEARCHES):
        if step == 5 and seed % 3 == 1:
            world.weigh()
        if step == 8 and seed % 8 < 4:
            assert world.collection.preload().objects == 400
        if step % 15 == 14:
            world.churn()
        if step % 20 == 19:
            world.collection.optimize()
        world.check_a_search()


def test_the_index_answers_without_reading_most_objects(server, small_segments):
    db, sql = server
    small_segments(layout.Plan(4, 1.0))
    random = np.random.default_rng(1)
    table = (random.random((40, 256)) < 0.1).repeat(50, axis=0) ^ (random.random((2000, 256)) < 0.01)
    db.ingest("clustered", table)
    assert db.collection("clustered").info().segments > 10

    def rows_read():
        query = "SELECT relname, seq_tup_read + coalesce(idx_tup_fetch, 0) FROM pg_stat_xact_user_tables"
        return Counter(dict(sql.execute(query).fetchall()))

    objects = {str(number): row.astype(int) for number, row in enumerate(table, 1)}
    query = objects.pop("777")
    with sql.transaction():
        before = rows_read()
        rows = sql.execute("SELECT * FROM binsim.nearest('clustered', '777')").fetchall()
        read = rows_read() - before
    oracle.assert_same(rows, oracle.nearest(objects, query, np.zeros(256, bool), "asymmetric"))
    assert read["_slice"] > 0
    assert read["_object"] < 200


def test_the_oracle_knows_every_measure():
    assert {name.partition("(")[0] for name in oracle.SIMILARITIES} == {measure.name for measure in MEASURES}


@pytest.mark.parametrize("measure", oracle.SIMILARITIES)
def test_the_bound_holds_for_every_pair_of_small_objects(server, measure):
    """At each threshold that some object just meets, none that meets it is lost."""
    db, _ = server
    rows = [np.array(row) for row in itertools.product(range(3), repeat=4)]
    objects = {as_text(row): row for row in rows}
    symmetric = np.array([True, False, False, False])
    collection = db.create_collection(f"all {measure}", list("abcd"), "a")
    for key in objects:
        collection.put(key, bits=key)
    collection.optimize()
    # The three asymmetric attributes are interchangeable, so sorted queries stand for all.
    for query in (row for row in rows if sorted(row[1:]) == list(row[1:])):
        everything = oracle.nearest(objects, query, symmetric, measure, k=len(rows))
        for distance in {row[2] for row in everything}:
            found = collection.search(bits=as_text(query), measure=measure, max_distance=distance)
            assert [match.key for match in found] == [row[0] for row in everything if row[2] <= distance + 1e-12]
    weights = [1.5, 0, 0.25, 4]
    collection.alter(weights=dict(zip("abcd", weights, strict=True)))
    for query in rows[5::13]:
        everything = oracle.nearest(objects, query, symmetric, measure, k=len(rows), weights=weights)
        for distance in {row[2] for row in everything}:
            found = collection.search(bits=as_text(query), measure=measure, max_distance=distance)
            assert [match.key for match in found] == [row[0] for row in everything if row[2] <= distance + 1e-12]
