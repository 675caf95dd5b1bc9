"""A long tail of items is stored as lists, and every writer and reader in SQL gives what plain bits would."""

from functools import partial

import numpy as np
import psycopg
import pytest

from tests import oracle
from tests.servers import scratch_role

HEAD = 8
NAMES = [f"i{number}" for number in range(70)]
MISSHAPEN = """SELECT key FROM binsim._object o JOIN binsim._collection c ON c.id = collection_id WHERE (
    length(bits) = 0 OR length(unknown) <> length(bits) OR later_ones = '{}' OR later_unknown = '{}'
    OR later_ones[1] < greatest(%(head)s, length(bits))
    OR later_ones <> ARRAY(SELECT DISTINCT unnest(later_ones) ORDER BY 1)
    OR later_unknown IS NOT NULL AND (unknown IS NULL OR (later_unknown <@ later_ones) IS NOT TRUE)
    OR bit_count(unknown) = 0 AND later_unknown IS NULL
    OR NOT is_open AND binsim._width(c.id) <= %(head)s AND length(bits) <> binsim._width(c.id))"""
FOLLOW = "SELECT binsim.follow('c', 'basket', items => 'items', tenant => %s)"


@pytest.fixture
def short_head(monkeypatch, request):
    monkeypatch.setattr("binsim_db.core.buckets.HEAD_BITS", HEAD)
    monkeypatch.setattr("binsim_db.core.buckets.BITS_PER_LISTED", 4)
    request.getfixturevalue("small_blocks")


def one(sql, query, values=None):
    return sql.execute(query, values).fetchone()[0]


def basket(random, names=NAMES):
    """Mostly a few items, of which the first are the commonest, and now and then most of them."""
    weights = 1 / np.arange(1, len(names) + 1)
    size = min(len(names), random.choice([0, 1, 3, 4, 5, 6, 40]))
    return random.choice(names, size, replace=False, p=weights / weights.sum()).tolist()


def having(states, wanted):
    return [name for name, state in states.items() if state == wanted]


def check_readers(sql, objects, random):
    """`objects` has each object's states by name: 1, or UNKNOWN. The rest are 0."""
    attributes = sql.execute("SELECT name, kind = 'symmetric', position FROM binsim.attributes ORDER BY 3").fetchall()
    names, symmetric, positions = map(np.array, zip(*attributes, strict=True))
    rows = {key: np.array([states.get(name, 0) for name in names]) for key, states in objects.items()}
    table = np.array(list(rows.values()))
    stored = sql.execute("SELECT key, present, unknown, bits::text FROM binsim.objects").fetchall()
    assert sorted(key for key, *_ in stored) == sorted(rows)
    for key, present, unknown, bits in stored:
        row = rows[key]
        labels = np.where(symmetric, np.where(row == 1, "=yes", "=no"), "")
        assert present == np.char.add(names, labels)[(row == 1) | symmetric & (row == 0)].tolist()
        assert unknown == names[row == oracle.UNKNOWN].tolist()
        assert np.flatnonzero(oracle.as_row(bits)).tolist() == positions[row == 1].tolist()
        assert len(bits) == positions[-1] + 1

    counted = sql.execute("""SELECT attribute, possible - unknown, unknown
        FROM binsim._frequencies((binsim._find('c')).id) WHERE possible > 0 ORDER BY 1""").fetchall()
    sums = zip(positions, (table == 1).sum(axis=0), (table == oracle.UNKNOWN).sum(axis=0), strict=True)
    assert counted == [(-1, len(rows), 0), *(row for row in sums if row[1] + row[2])]

    plain = names[~symmetric].tolist()
    for measure in ("asymmetric", "symmetric", "cosine"):
        key, name = str(random.choice(list(rows))), str(random.choice(plain))
        others = {other: row for other, row in rows.items() if other != key}
        found = sql.execute("SELECT * FROM binsim.nearest('c', %s, 6, measure => %s)", [key, measure]).fetchall()
        oracle.assert_same(found, oracle.nearest(others, rows[key], symmetric, measure, 6))
        for _, other, _, _, *counts in found[:1]:
            compared = "SELECT q, r, s, t, unknown FROM binsim.compare('c', %s, %s, %s)"
            assert list(sql.execute(compared, [key, other, measure]).fetchone()) == counts[:5]
            if measure == "asymmetric":
                paired = "SELECT q, r, s, t, unknown FROM binsim.pairs WHERE a = %s AND b = %s"
                assert list(sql.execute(paired, [key, other]).fetchone()) == counts[:5]

        columns = dict(zip(plain, table.T[~symmetric], strict=True))
        query = columns.pop(name)
        if measure != "symmetric" or not symmetric.any():
            related = sql.execute("SELECT * FROM binsim.related('c', %s, 3, %s)", [name, measure]).fetchall()
            oracle.assert_same(related, oracle.nearest(columns, query, np.zeros(len(rows), bool), measure, 3))

        required = [item for item in having(objects[key], 1) if item in plain][-2:]
        passing = sql.execute("SELECT key FROM binsim.objects_with('c', %s, %s)", [required, [name]]).fetchall()
        assert {key for (key,) in passing} == {
            key for key, states in objects.items() if {*required} <= {*having(states, 1)} and states.get(name) != 1
        }


class Writer:
    """Writes at random in every way that SQL can, and keeps what the objects should then be."""

    def __init__(self, sql, random):
        self.sql, self.random, self.objects, self.keys = sql, random, {}, map(str, range(10**6))
        self.names = list(NAMES)

    def states(self, with_unknown=True):
        share = self.random.choice([0, 0, 0.4]) * with_unknown
        return {name: 1 + (self.random.random() < share) for name in basket(self.random, self.names)}

    def old_key(self):
        return str(self.random.choice(list(self.objects)))

    def as_text(self, states):
        stored = self.sql.execute("SELECT name FROM binsim.attributes ORDER BY position").fetchall()
        for name in set(states).difference(name for (name,) in stored):
            del states[name]
        return oracle.as_text(int(states.get(name, 0)) for (name,) in stored)

    def insert(self):
        fresh = {next(self.keys): self.states() for _ in range(self.random.choice([5, 50]))}
        with self.sql.cursor().copy("COPY binsim.objects (collection, key, present, unknown) FROM STDIN") as copy:
            for key, states in fresh.items():
                copy.write_row(("c", key, having(states, 1), having(states, 2)))
        self.objects |= fresh

    def put(self):
        key, states = self.old_key(), self.states()
        self.sql.execute(
            "SELECT binsim.put('c', %s, %s::text[], unknown => %s)", [key, having(states, 1), having(states, 2)]
        )
        self.objects[key] = states
        assert one(self.sql, "SELECT binsim.put('c', %s, bits => %s)", [key, self.as_text(states)]) == "unchanged"

    def merge(self):
        key, states = self.old_key(), self.states()
        present, absent = having(states, 1), having(states, 2)
        self.sql.execute("SELECT binsim.put('c', %s, %s, %s, on_conflict => 'merge')", [key, present, absent])
        self.objects[key] |= dict.fromkeys(present, 1) | dict.fromkeys(absent, 0)

    def update(self):
        key, states = self.old_key(), self.states(with_unknown=False)
        before = self.objects[key]
        if set(states) != set(having(before, 1)):
            self.sql.execute("UPDATE binsim.objects SET present = %s WHERE key = %s", [list(states), key])
            self.objects[key] = dict.fromkeys(having(before, 2), 2) | states

    def rename(self):
        key, new_key = self.old_key(), next(self.keys)
        self.sql.execute("""UPDATE binsim.objects SET key = %s, metadata = '{"n": 1}' WHERE key = %s""", [new_key, key])
        self.objects[new_key] = self.objects.pop(key)

    def delete(self):
        self.sql.execute("DELETE FROM binsim.objects WHERE key = %s", [key := self.old_key()])
        del self.objects[key]

    def widen(self, count, are_unknown):
        added = [f"w{next(self.keys)}" for _ in range(count)]
        self.sql.execute("SELECT binsim._widen((binsim._find('c')).id, %s, %s)", [added, are_unknown])
        self.names += added
        for states in self.objects.values():
            states |= dict.fromkeys(added, 2 * are_unknown)

    def drop_attribute(self, position=None):
        position = int(self.random.choice([0, HEAD - 1, HEAD, 20])) if position is None else position
        name = one(self.sql, "SELECT name FROM binsim.attributes WHERE position = %s", [position])
        self.sql.execute("SELECT binsim.drop_attribute('c', %s)", [name])
        self.names.remove(name)
        for states in self.objects.values():
            states.pop(name, None)

    def optimize(self):
        self.sql.execute("SELECT binsim.optimize('c')")

    def check(self):
        assert self.sql.execute(MISSHAPEN, {"head": HEAD}).fetchall() == []
        check_readers(self.sql, self.objects, self.random)


@pytest.mark.parametrize("attributes", [[], NAMES], ids=["open", "closed"])
def test_any_mix_of_writes_reads_back(short_head, db, sql, attributes):
    collection = db.create_collection("c", attributes)
    writer = Writer(sql, random := np.random.default_rng(len(attributes)))
    for _ in range(3):
        writer.insert()
    widenings = [partial(writer.widen, *how) for how in [(30, True), (30, False), (2, True)]]
    for reshape in (writer.optimize, writer.drop_attribute, *widenings, writer.drop_attribute):
        writer.insert()
        for write in random.choice([writer.put, writer.merge, writer.update, writer.rename, writer.delete], 25):
            write()
        reshape()
        writer.check()
    assert one(sql, "SELECT count(later_unknown) FROM binsim._object") > 0
    assert one(sql, "SELECT count(*) FROM binsim._listing") > 0

    for key, states in list(writer.objects.items())[::10]:
        assert collection.show(key).bits == writer.as_text(states)
    assert {attribute.name: attribute.present for attribute in collection.attributes() if attribute.present} == {
        name: count
        for name in writer.names
        if (count := sum(states.get(name) == 1 for states in writer.objects.values()))
    }
    collection.alter(symmetric=[writer.names[2], writer.names[30]])
    writer.check()


def test_a_closed_collection_shrinks_to_the_head_and_grows_again(short_head, db, sql):
    db.create_collection("c", NAMES[:16])
    writer = Writer(sql, np.random.default_rng(0))
    writer.names = NAMES[:16]
    for _ in range(3):
        writer.insert()
    writer.optimize()
    assert one(sql, "SELECT count(later_ones) FROM binsim._object") > 0
    for position in (15, 0, 9, 3, HEAD, 1, 2, HEAD):
        writer.drop_attribute(position)
        assert sql.execute(MISSHAPEN, {"head": HEAD}).fetchall() == []
    writer.check()
    before = one(sql, "SELECT array_agg(identity) FROM binsim._segment")
    writer.widen(30, False)
    writer.widen(1, True)
    writer.check()
    assert not one(sql, "SELECT bool_or(identity = ANY (%s)) FROM binsim._segment", [before])


def write_baskets(sql, random, objects, keys):
    rows = [(key, key % 3, basket(random)) for key in keys]
    sql.execute("CREATE TEMP TABLE fresh (LIKE basket)")
    with sql.cursor().copy("COPY fresh FROM STDIN") as copy:
        for key, shop, items in rows:
            copy.write_row((key, shop, [*items, *map(str.upper, items[:1]), None]))
    sql.execute("""INSERT INTO basket TABLE fresh ON CONFLICT (id) DO UPDATE SET items = excluded.items;
        DROP TABLE fresh""")
    objects |= {str(key): dict.fromkeys(items, 1) for key, _, items in rows}


@pytest.mark.parametrize("tenant", ["shop", None])
def test_a_followed_table_and_what_a_tenant_sees_of_it(short_head, server_url, sql, tenant):
    random, objects = np.random.default_rng(2), {}
    sql.execute("""CREATE TABLE basket (id integer PRIMARY KEY, shop integer, items text[]);
        ALTER TABLE basket ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON basket USING (shop = 1)""")
    sql.execute(FOLLOW, [tenant])
    sql.execute("INSERT INTO basket VALUES (0, 0, %s)", [NAMES])
    objects["0"] = dict.fromkeys(NAMES, 1)
    with scratch_role(server_url) as role:
        sql.execute(f"GRANT SELECT ON basket TO {role}; SELECT binsim.grant_read('{role}', 'c')")
        ever_had = set()
        for keys in (range(1, 8), [10], [13], range(5, 160), [4], range(100, 130)):
            write_baskets(sql, random, objects, keys)
            seen = {key: states for key, states in objects.items() if int(key) % 3 == 1}
            ever_had = set().union(*seen.values(), ever_had if tenant else ())
            with sql.transaction(force_rollback=True):
                sql.execute(f"SET LOCAL ROLE {role}")
                assert {name for (name,) in sql.execute("SELECT name FROM binsim.attributes")} == ever_had
                if len(keys) > 1:
                    check_readers(sql, seen, random)
        check_readers(sql, objects, random)
        assert sql.execute(MISSHAPEN, {"head": HEAD}).fetchall() == []
        sql.execute(f"DROP OWNED BY {role}")


def test_a_wide_view_refuses_an_attribute_that_may_be_listed(short_head, db, sql):
    db.create_collection("c", NAMES).put("a", present=["i60"])
    sql.execute("SELECT binsim.create_wide_view('c', 'wide')")
    with pytest.raises(psycopg.Error, match=r"only the first 8 attributes .* read binsim\.objects"):
        sql.execute("SELECT i60 FROM wide")


@pytest.mark.parametrize("count", [65, 3000])
def test_many_ones_in_a_long_string(sql, count):
    positions = np.random.default_rng(count).choice(100_001, count).tolist()
    bits = one(sql, "SELECT binsim._ones_at(%s::integer[], 100001)::text", [positions])
    assert (len(bits), np.flatnonzero(oracle.as_row(bits)).tolist()) == (100_001, sorted(set(positions)))


def test_room_follows_the_ones_and_optimize_turns_long_bits_into_lists(db, sql):
    sql.execute("""CREATE TABLE basket (id integer PRIMARY KEY, items text[]); SELECT setseed(0);
        INSERT INTO basket SELECT id, array_agg('item' || floor(200000 ^ random())) FROM generate_series(1, 5000) id,
            generate_series(1, 15) GROUP BY id""")
    sql.execute(FOLLOW, [None])
    collection = db.collection("c")
    ones = one(sql, "SELECT sum(ones) FROM binsim._object")
    matches = list(collection.search("7").tuples())

    def bytes_for_each_one():
        assert list(collection.search("7").tuples()) == matches
        info = collection.info()
        return (info.data_bytes + info.index_bytes) / ones

    assert collection.info().attributes > 20_000
    assert bytes_for_each_one() < 55
    sql.execute("""UPDATE binsim._object SET bits = binsim._whole(bits, later_ones), later_ones = NULL""")
    assert one(sql, "SELECT avg(length(bits)) FROM binsim._object") > 15_000
    sql.execute("SELECT binsim.optimize('c', everything => true)")
    assert one(sql, "SELECT avg(length(bits)) FROM binsim._object") < 2048
    assert bytes_for_each_one() < 55

    (rare,) = sql.execute("SELECT max(name) FROM binsim.attributes WHERE position > 20000").fetchone()
    for slip in (rare.replace("item", "itme"), rare.replace("item", "iten"), rare[1:], f"x{rare}"):
        with pytest.raises(psycopg.Error, match=f'Did you mean .*"{rare}"'):
            sql.execute("SELECT binsim.related('c', %s)", [slip])
    assert one(sql, "SELECT cardinality(binsim._spellings((binsim._find('c')).id, %s))", [rare]) < 2500
