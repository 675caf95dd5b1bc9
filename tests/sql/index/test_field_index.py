"""The index of metadata loses no object. The oracle is PostgreSQL's own test of each one."""

import json
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from binsim_db.index import building

FIELDS = ["n", "text", 'a "b" && $.n', "mixed", "nested", "rare", ""]
TEXTS = ["", "7", "-2.5", "Zoë", "zoo", "é", "\U0001f600", 'x" || $."n" < 1', "a\\", "line\nbreak", "(", "long" * 200]
LOST = """
    SELECT passing IS NOT NULL, (
        SELECT count(*) FROM binsim._object o WHERE o.bucket <> ALL (passing || binsim._pending_buckets(c.id)) AND {})
    FROM binsim._find('c') c, binsim._narrowing_of(c, %(filter)s::jsonpath, {}, '{{}}') narrowing,
        binsim._buckets_passing(c.id, narrowing, 1000000) passing"""
LOST_BY_FILTER = LOST.format("coalesce(o.metadata, '{}') @@ %(filter)s::jsonpath", "'{}'")
# A value in doubt must be visited too, so that the search can name it.
LOST_BY_CONDITION = LOST.format(
    """EXISTS (SELECT FROM jsonb_array_elements('[]' || (o.metadata -> %(field)s)) member
        WHERE binsim._meets(member, narrowing.conditions[1]) IS NOT FALSE)""",
    "ARRAY[binsim.condition(%(field)s, %(operator)s, %(value)s::text)]",
)


def pick(random, choices):
    return choices[random.integers(len(choices))]


def scalar(random):
    number = int(random.integers(-50, 50))
    return pick(random, [number, number / 8, 10**20 + number, pick(random, TEXTS), f"w{number}", True, False, None])


def metadata(random):
    values = [
        int(random.integers(-50, 50)),
        f"w{random.integers(-50, 50)}",
        scalar(random),
        pick(random, [scalar(random), [scalar(random), scalar(random)], [], {}]),
        {"low": int(random.integers(-50, 0)), "high": [{"n": int(random.integers(50))}]},
        scalar(random),
        scalar(random),
    ]
    shares = [0.9, 0.9, 0.9, 0.9, 0.9, 0.02, 0.3]
    return {field: value for field, value, share in zip(FIELDS, values, shares, strict=True) if random.random() < share}


def predicate(random, fields, depth=0):
    if depth < 3 and random.random() < 0.55:
        left, right = (predicate(random, fields, depth + 1) for _ in range(2))
        return f"({left} {pick(random, ['&&', '&&', '||'])} {right})"
    field = pick(random, fields)
    path = f"$.{json.dumps(field)}" + pick(random, ["", "[*]", *[".low", ".high.n"] * (field == "nested")])
    constant = json.dumps(scalar(random) if random.random() < 0.5 else int(random.integers(-50, 50)))
    comparison = f"{path} {pick(random, ['<', '<=', '==', '==', '>=', '>', '!='])} {constant}"
    usual = [comparison] * 8
    usual += [f'{path} starts with "w1"', f'{path} like_regex "^Z" flag "i"', f"!({comparison})", f"exists({path})"]
    odd = [f"({comparison}) is unknown", f"{path} + 1 < 5", f"-{path} > 5", f"5 < {path}", f"{path} < $.n"]
    odd += [f'{path}.type() == "array"', f"{path} < 1 + 30", f'({comparison}).type() != "null"']
    return pick(random, usual if random.random() < 0.9 else odd)


def write(sql, rows):
    sql.execute(
        "SELECT binsim.put('c', key, bits => '1', metadata => value) FROM jsonb_each(%s::jsonb)", [json.dumps(rows)]
    )


def test_no_filter_loses_an_object(db, sql, monkeypatch):
    monkeypatch.setattr(building, "MOST_BUCKETS", 1500)
    random = np.random.default_rng(0)
    collection = db.create_collection("c", ["a"])
    write(sql, {number: metadata(random) for number in range(3000)})
    collection.optimize()
    narrowed = 0
    for step in range(600):
        if step % 100 == 50:
            write(sql, {int(number): metadata(random) for number in random.integers(3000, size=40)})
        elif step % 200 == 0:
            collection.optimize()
        text = pick(random, ["", "", "strict "]) + predicate(random, [pick(random, FIELDS) for _ in range(2)])
        is_narrowed, lost = sql.execute(LOST_BY_FILTER, {"filter": text}).fetchone()
        assert not (is_narrowed and lost), text
        narrowed += is_narrowed
    assert narrowed > 200


def test_no_condition_loses_an_object(db, sql):
    random = np.random.default_rng(1)

    def when():
        moment = datetime(2024, 1, 1) + timedelta(minutes=int(random.integers(200_000)))
        odd = [f"{moment:%d %b %Y}", f"{moment.year}-{moment.month:02}-{moment.day}", f"{moment:%d/%m/%y}"]
        return pick(random, odd if random.random() < 0.02 else [f"{moment:%F}", f"{moment:%FT%H:%M}-11:00"])

    collection = db.create_collection("c", ["a"])
    write(sql, {number: metadata(random) | {"when": when()} for number in range(2000)})
    collection.optimize()
    for _ in range(60):
        field = pick(random, [*FIELDS[:-1], "when", "when", "when"])
        value = pick(random, ["2024-01-09", "2024-03-10 23:00"] if field == "when" else ["7", "-2", "ZOË", "w7", "yes"])
        condition = {"filter": "true", "field": field, "operator": pick(random, ["=", "<", ">="]), "value": value}
        assert sql.execute(LOST_BY_CONDITION, condition).fetchone() == (True, 0), condition


@pytest.fixture
def lots(db):
    """30,000 objects, three to a lot."""
    table = np.random.default_rng(4).random((30_000, 20)) < 0.3
    numbers = np.arange(30_000)
    fields = {"id": numbers, "lot": numbers % 10_000, "grade": np.where(numbers % 10_000, "plain", "Rare")}
    fields["made"] = np.datetime64("2000-01-01") + numbers % 10_000
    db.ingest("c", pa.table(fields | {f"a{i}": table[:, i] for i in range(20)}), metadata=["grade"])
    return db.collection("c")


def search(sql, predicate="true", conditions=()):
    """The keys found, and how many objects were read."""
    read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = '_object'"
    with sql.transaction():
        sql.execute("SET LOCAL max_parallel_workers_per_gather = 0")
        (before,) = sql.execute(read).fetchone()
        terms = [sql.execute("SELECT binsim.condition(%s, %s, %s)", parts).fetchone()[0] for parts in conditions]
        statement = "SELECT key FROM binsim.nearest('c', '5', filter => %s, require => %s::text[])"
        found = sql.execute(statement, [predicate, terms]).fetchall()
        return {int(key) for (key,) in found}, sql.execute(read).fetchone()[0] - before


@pytest.mark.parametrize(
    ("predicate", "lot"),
    [
        ("$.lot == 7", 7),
        ("$.lot < 1", 0),
        ("$.lot > 4999.5 && $.lot <= 5000", 5000),
        ('$.grade == "plain" && $.lot >= 9999', 9999),
        ([("lot", "<", "1"), ("grade", "!=", "plain")], 0),
        ([("grade", "=", "rare")], 0),
        ([("made", "=", "8 Jan 2000")], 7),
    ],
)
def test_a_filter_that_few_pass_reads_few(lots, sql, predicate, lot):
    found, read = search(sql, predicate) if isinstance(predicate, str) else search(sql, conditions=predicate)
    assert found == {lot, lot + 10_000, lot + 20_000}
    assert read < 1500


def test_edited_and_new_objects_are_found_before_and_after_optimize(db, lots, sql):
    sql.execute("""UPDATE binsim.objects SET metadata = '{"lot": 0.5}' WHERE key = '777'""")
    sql.execute("""UPDATE binsim.objects SET metadata = '{"lot": 9}' WHERE key = '10000'""")
    db.ingest("c", pa.table({"id": [888], "lot": [-1]}), on_conflict="merge")
    lots.put(30_000, ["a0"], metadata={"lot": 0})
    passing = {0, 777, 888, 20_000, 30_000}
    assert lots.info().unindexed == 1
    assert search(sql, "$.lot < 1")[0] == passing

    sql.execute("""UPDATE binsim.objects SET metadata = metadata || '{"sold": true}' WHERE key LIKE '%1'""")
    assert search(sql, "$.lot < 1")[0] == passing
    assert lots.optimize() == 1
    found, read = search(sql, "$.lot < 1")
    assert found == passing
    assert read < 1500


def test_an_edit_is_found_though_its_session_turned_triggers_off(lots, sql):
    sql.execute("SET session_replication_role = replica")
    sql.execute("""SELECT binsim.put('c', '777', metadata => '{"lot": -5}', on_conflict => 'merge')""")
    assert search(sql, "$.lot < 0")[0] == {777}


def test_one_object_that_is_edited_again_and_again_costs_one_bucket(lots, sql):
    edit = "binsim.put('c', '777', metadata => jsonb_build_object('views', n), on_conflict => 'merge')"
    sql.execute(f"SELECT {edit} FROM generate_series(1, 800) n")
    found, read = search(sql, "$.lot < 1")
    assert len(found) == 3
    assert read < 2500


def test_a_database_that_publishes_all_its_tables_takes_every_write(db, lots, sql):
    sql.execute("CREATE PUBLICATION everything FOR ALL TABLES")
    lots.put(1, metadata={"lot": -1}, on_conflict="merge")
    lots.optimize(full=True)
    assert search(sql, "$.lot < 0")[0] == {1}
    db.drop("c")
    assert db.collections() == []


def test_dropping_a_collection_leaves_nothing_of_its_index(db, lots, sql):
    lots.put(1, metadata={"lot": 2}, on_conflict="merge")
    count = "SELECT (SELECT count(*) FROM binsim._run), (SELECT count(*) FROM binsim._edit)"
    assert all(sql.execute(count).fetchone())
    db.drop("c")
    assert sql.execute(count).fetchone() == (0, 0)
