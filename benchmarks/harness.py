"""Databases, timing and the record of results."""

import json
import statistics
import time
from contextlib import contextmanager

import numpy as np
import psycopg
from psycopg.conninfo import make_conninfo

import binsim_db
from benchmarks import datasets
from binsim_db.store import binary_copy

ROUNDS = 4  # The sides take turns, so each is timed at several moments.


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def as_text(packed_row, width):
    return (np.unpackbits(packed_row, count=width) + 48).tobytes().decode()


def race(*sides):
    """Each side is a function and its inputs. Gives each side's times and answers, after a warm-up."""
    results = [([], []) for _ in sides]
    for work, inputs in sides:
        for value in inputs[:3]:
            work(value)
    for turn in range(ROUNDS):
        for (work, inputs), (times, answers) in zip(sides, results, strict=True):
            for place in np.array_split(np.arange(len(inputs)), ROUNDS)[turn]:
                seconds, answer = timed(lambda: work(inputs[place]))  # noqa: B023
                times.append(seconds)
                answers.append(answer)
    return results


def best_median(times):
    """A peer at its best: its median in the quickest of a race's rounds."""
    return min(statistics.median(part.tolist()) for part in np.array_split(times, ROUNDS))


def medians(*sides):
    return [statistics.median(times) for times, _ in race(*sides)]


class Bench:
    def __init__(self, server_url, local=None, tuning=False):
        self.server_url, self.local, self.tuning = server_url, local, tuning
        self.rows = []
        self.suite = None

    @contextmanager
    def database(self, name):
        """While tuning, a database is kept for the next run."""
        name = f"bench_{name}"
        with psycopg.connect(self.server_url, autocommit=True) as admin:
            if not admin.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name]).fetchone():
                admin.execute(f"CREATE DATABASE {name}")
        self.url = make_conninfo(self.server_url, dbname=name)
        self.connect()
        self.db.upgrade()
        try:
            yield
        finally:
            self.db.close()
            self.sql.close()
            if not self.tuning:
                with psycopg.connect(self.server_url, autocommit=True) as admin:
                    admin.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def connect(self):
        self.db = binsim_db.connect(self.url)
        # Nothing is prepared on either side: every query is parsed and planned, as an application's would be.
        self.sql = psycopg.connect(self.url, autocommit=True, prepare_threshold=None)

    def fetch(self, query, params=None):
        return self.sql.execute(query, params).fetchall()

    def queries(self, rows, count):
        """Tuning uses the first half of the queries, and reports the second."""
        start = 0 if self.tuning else datasets.QUERIES // 2
        return np.array(rows[start : start + count])

    def has(self, name):
        return any(collection.name == name for collection in self.db.collections())

    def load(self, name, rows, width, **options):
        if not self.has(name):
            self.db.ingest(name, rows, packed=True, width=width, **options)
            self.rest()
        return self.db.collection(name)

    def load_peer(self, table, width, metadata=None, **columns):
        """A plain table with a key, some bit(width) columns and perhaps jsonb, for pgvector or a hand-written scan."""
        if self.fetch("SELECT to_regclass(%s)", [table])[0][0]:
            return
        definitions = "".join(f", {name} bit({width})" for name in columns)
        self.sql.execute(f"CREATE TABLE {table} (id integer{definitions})")
        count = len(next(iter(columns.values())))

        def buffers():
            for start in range(0, count, 20_000):
                ids = np.arange(start, min(start + 20_000, count))
                head = np.empty(len(ids), ">i2,>i4,>i4")
                head["f0"], head["f1"], head["f2"] = 1 + len(columns), 4, ids + 1
                bits = (binary_copy.bit_fields(rows[ids], width) for rows in columns.values())
                yield binary_copy.copy_rows(binary_copy.fixed_fields(head), *bits)

        binary_copy.copy_into(self.sql, table, ", ".join(["id", *columns]), buffers())
        if metadata:
            self.sql.execute(f"ALTER TABLE {table} ADD metadata jsonb")
            self.sql.execute(f"ALTER TABLE {table} ALTER metadata TYPE jsonb USING {metadata}")
        self.rest()

    def rest(self):
        """Finish the server's background work, so that it falls on no timing."""
        self.sql.execute("VACUUM ANALYZE")
        self.sql.execute("CHECKPOINT")

    def report(self, data, task, ours, peer_name, peer, target):
        """`target` is the least wanted ratio of the peer's time to ours."""
        self._record(data=data, task=task, ours=ours, peer_name=peer_name, peer=peer, target=target)

    def note(self, data, task, text):
        self._record(data=data, task=task, text=text)

    def _record(self, **row):
        self.rows.append({"suite": self.suite, **row})
        print(" | ".join(cells(row)), flush=True)

    def save(self, path, facts):
        """Suites that did not run keep their earlier rows."""
        earlier = json.loads(path.read_text())["rows"] if path.exists() else []
        ran = {row["suite"] for row in self.rows}
        rows = [row for row in earlier if row["suite"] not in ran] + self.rows
        path.write_text(json.dumps({"facts": facts, "rows": rows}, indent=1) + "\n")


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def cells(row):
    if "text" in row:
        return [row["data"], row["task"], row["text"]]
    ratio, target = row["peer"] / row["ours"], row["target"]
    goal = "" if target is None else f"{target:.3g}" + ("" if ratio >= target else ", **missed**")
    peer = f"{row['peer_name']}: {duration(row['peer'])}"
    return [row["data"], row["task"], duration(row["ours"]), peer, f"{ratio:.3g}", goal]
