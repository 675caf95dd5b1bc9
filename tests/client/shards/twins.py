"""One collection in a single database and on shards, to which the same random things are done."""

import json

import numpy as np
import pandas as pd
import psycopg

from binsim_db import BinsimError
from tests import oracle


class Twins:
    def __init__(self, seed, sides, folder):
        """Each side is a Database and a connection to it."""
        self.random, self.sides, self.folder = np.random.default_rng(seed), sides, folder
        self.name, self.is_open = f"twins {seed}", seed % 2 == 1
        self.attributes = [f"a{number}" for number in range(12)]
        self.keys = [f"{letter}{number}" for letter in 'aé"' for number in range(40)]
        if seed % 4 == 3:  # Its later items are stored as lists.
            self.both(lambda db, _: db.ingest(self.name, {"wide": [f"rare{number}" for number in range(9000)]}))
            self.attributes += ["rare5", "rare4000", "rare8999"]
        assert isinstance(outcome := self.ingest(), str), outcome

    def both(self, work):
        """Gives the outcome, which must be the same on both sides even if it is an error."""
        one, other = (self._outcome(work, *side) for side in self.sides)
        assert one == other
        return one

    def _outcome(self, work, db, sql):
        try:
            return work(db, sql)
        except BinsimError as error:
            return type(error), str(error)
        except psycopg.Error as error:
            if error.sqlstate not in ("BS001", "BS002", "BS003"):
                raise
            return error.sqlstate, error.diag.message_primary

    def on_collection(self, work):
        return self.both(lambda db, _: work(db.collection(self.name)))

    def in_sql(self, statement, **values):
        return self.both(lambda _, sql: sql.execute(statement, {"c": self.name, **values}).fetchall())

    def one_of(self, values):
        return values[self.random.integers(len(values))]

    def some(self, values, share):
        return [value for value in values if self.random.random() < share]

    def metadata(self):
        return {"age": int(self.random.integers(90)), "group": self.one_of(["x", "y", 'z"\\'])}

    # Changes

    def ingest(self):
        if self.random.random() < 0.5:
            self.attributes.append(f"b{self.random.integers(10**6)}")
        keys, policy = self.some(self.keys, 0.5), self.one_of(["replace", "merge", "skip"])
        if self.is_open:
            rows = [{"key": key, "has": self.some(self.attributes, 0.3), **self.metadata()} for key in keys]
            options = {"items": "has"}
        else:
            cells = [{name: self.one_of([0, 0, 0, 1, 1, None]) for name in self.attributes} for _ in keys]
            rows = [
                {"key": key, **own, "sex": self.one_of("MF"), **self.metadata()}
                for key, own in zip(keys, cells, strict=True)
            ]
            options = {"metadata": ["age", "group"]}
        if self.random.random() < 0.15:
            options |= {"bins": "age:3", "replace_all": True}
        return self.both(
            lambda db, _: db.ingest(self.name, pd.DataFrame(rows), id="key", on_conflict=policy, **options).outcome()
        )

    def a_write(self):
        key, present = self.one_of(self.keys), self.some(self.attributes, 0.3)
        if self.is_open and self.random.random() < 0.3:
            present.append(f"new{self.random.integers(20)}")
        metadata, policy = json.dumps(self.metadata()), self.one_of(["replace", "merge", "skip", "error"])
        many = [f"bulk{self.random.integers(150)}" for _ in range(2)]
        one = "WHERE collection = %(c)s AND key = %(key)s RETURNING key"
        statement = self.one_of(
            [
                "SELECT binsim.put(%(c)s, %(key)s::text, %(has)s, metadata => %(more)s, on_conflict => %(how)s)",
                "INSERT INTO binsim.objects (collection, key, present) VALUES (%(c)s, %(key)s, %(has)s) RETURNING key",
                f"UPDATE binsim.objects SET metadata = %(more)s {one}",
                f"UPDATE binsim.objects SET key = %(other)s {one}",
                f"DELETE FROM binsim.objects {one}",
                f"SELECT binsim.delete_where(%(c)s, '$.age < {self.random.integers(12)}')",
                "SELECT binsim.delete_where(%(c)s, among => %(some)s)",
                """WITH written AS (INSERT INTO binsim.objects (collection, key, present)
                    SELECT %(c)s, 'bulk' || n, ARRAY['a' || n %% 5, 'a1'] FROM generate_series(1, 150) n) SELECT 1""",
            ]
        )
        others = {"other": self.one_of(self.keys), "some": self.some(self.keys, 0.05) + many}
        return statement, {"key": key, "has": present, "more": metadata, "how": policy, **others}

    def a_reshaping(self):
        child, parent = self.random.choice(self.attributes[:8], 2, replace=False).tolist()
        return self.one_of(
            [
                ("weights", "rarity"),
                ("weights", {name: self.one_of([0, 0.5, 3]) for name in self.some(self.attributes[:8], 0.4)}),
                ("weights", "none"),
                ("hierarchy", {child: [parent]}),
                ("bins", {"age": int(self.random.integers(2, 5))}),
            ]
        )

    def transaction(self):
        """Some writes, perhaps a reshaping and a question, and then a commit or a rollback."""
        for _, sql in self.sides:
            sql.execute("BEGIN")
        for _ in range(self.random.integers(1, 5)):
            statement, values = self.a_write()
            if self.random.random() < 0.15:
                what, how = self.a_reshaping()
                statement, values = f"SELECT binsim.set_{what}(%(c)s, %(how)s::jsonb)", {"how": json.dumps(how)}
            if not isinstance(self.in_sql(statement, **values), list):
                break
        else:
            self.in_sql("SELECT * FROM binsim.nearest(%(c)s, %(key)s::text, 200)", key=self.one_of(self.keys))
        ending = self.one_of(["COMMIT", "COMMIT", "ROLLBACK"])
        for _, sql in self.sides:
            sql.execute(ending)

    def change(self):
        key, (what, how), present = self.one_of(self.keys), self.a_reshaping(), self.some(self.attributes, 0.3)
        choice = self.random.integers(12)
        if choice < 2:
            self.ingest()
        elif choice < 7:
            self.transaction()
        elif choice == 7:
            self.on_collection(lambda c: c.alter(**{what: how}))
        elif choice == 8:
            self.on_collection(lambda c: c.put(key, present))
        elif choice == 9:
            self.on_collection(lambda c: c.delete(key))
        elif choice == 10 and len(self.attributes) > 9:
            dropped = self.attributes.pop(8)
            if self.random.random() < 0.5:
                self.on_collection(lambda c: c.drop_attribute(dropped))
            else:
                self.in_sql("SELECT binsim.drop_attribute(%(c)s, %(name)s)", name=dropped)
        else:
            self.on_collection(lambda c: c.optimize() >= 0)

    # Questions

    def filters(self):
        choices = {
            "filter": "$.age >= 30",
            "where": self.one_of(["group=x", "age<50"]),
            "require": [self.one_of(self.attributes)],
            "exclude": [self.one_of(self.attributes)],
            "among": self.some(self.keys, 0.3),
        }
        return {name: choices[name] for name in self.some(list(choices), 0.15)}

    def search(self):
        bounds = {"min_similarity": 0.3, "max_distance": 0.7, "min_known": 9, "with_ties": True}
        options = {name: bounds[name] for name in self.some(list(bounds), 0.2)} | self.filters()
        options |= {"k": self.one_of([None, 1, 3, 20]), "measure": self.one_of([None, *oracle.SIMILARITIES])}
        query = self.one_of([{"key": self.one_of(self.keys)}, {"present": [*self.some(self.attributes, 0.3), "a0"]}])
        return self.on_collection(lambda c: c.search(**query, **options))

    def ask(self):
        a, b, attribute, filters = (
            self.one_of(self.keys),
            self.one_of(self.keys),
            self.one_of(self.attributes),
            self.filters(),
        )

        def exported(collection):
            collection.export(self.folder / "all.jsonl", force=True)
            return (self.folder / "all.jsonl").read_text()

        in_python = [
            lambda c: (c.compare(a, b), repr(c.contingency(a, b))),
            lambda c: (c.related(attribute, 30), c.related(attribute, 3, "phi")),
            lambda c: (c.attributes()[:40], c.info().objects, c.outline()),
            lambda c: (
                c.objects(7, after=a, **filters),
                c.objects(prefix="é1"),
                c.objects(3, containing="2"),
                c.show(a),
            ),
            lambda c: (c.explain(a, 3, **filters), c.vote("group", a), c.vote(attribute, a)),
            lambda c: (c.recommend([a], [b], **filters), c.suggest(a)),
            lambda c: (list(c.neighbors(2, **filters)), list(c.pairs(min_similarity=0.7)), c.pick(4)),
            exported,
        ]
        in_sql = [
            "SELECT o::text FROM binsim.objects o WHERE collection = %(c)s ORDER BY key",
            "SELECT * FROM binsim.pairs WHERE collection = %(c)s AND a = %(key)s ORDER BY b LIMIT 5",
            "SELECT * FROM binsim.neighbors WHERE collection = %(c)s AND key = %(key)s",
            """SELECT * FROM binsim.objects_with(%(c)s, %(has)s, filter => '$.age > 20') ORDER BY key COLLATE "C" """,
        ]
        for nth in self.random.choice(len(in_python), 2, replace=False):
            self.on_collection(in_python[nth])
        self.in_sql(self.one_of(in_sql), key=a, has=[attribute])
