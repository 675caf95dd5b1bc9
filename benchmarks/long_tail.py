"""Baskets from a large catalogue, against a table of text[] with a GIN index."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from benchmarks import datasets
from benchmarks.harness import duration, race, timed
from benchmarks.loading import INGEST, ingest

DRAWS, OUR_QUERIES, PEER_QUERIES, PAIRED, CLOSE = 15, 60, 6, 100_000, 0.4
JACCARD = "shared::float8 / (size + cardinality(%(items)s::text[]) - shared)"
BY_HAND = {
    "overlapping rows": f"""
        SELECT {JACCARD} FROM (
            SELECT cardinality(items) AS size, {{shared}} AS shared FROM {{table}} WHERE items && %(items)s::text[]
            OFFSET 0) counted
        ORDER BY 1 DESC LIMIT 10""",
    "a look-up for each item": f"""
        SELECT {JACCARD} FROM (
            SELECT cardinality(items) AS size, count(*) AS shared
            FROM unnest(%(items)s::text[]) item JOIN {{table}} ON items @> ARRAY[item] GROUP BY id, 1) counted
        ORDER BY 1 DESC LIMIT 10""",
}


class Baskets:
    """Each draws DRAWS times from a catalogue, by Zipf's law or evenly. The last rows are kept back as queries."""

    def __init__(self, count, items, exponent):
        weights, total = 1 / np.arange(1, items + 1) ** exponent, count + datasets.QUERIES
        drawn = np.random.default_rng(8).choice(items, total * DRAWS, p=weights / weights.sum())
        matrix = sparse.csr_matrix((np.ones(len(drawn)), drawn, np.arange(total + 1) * DRAWS), (total, items))
        matrix.sum_duplicates()
        matrix.data[:] = 1
        self.rows, self.queries = matrix[:count], matrix[count:]
        self.label = f"baskets, {count:,} x {items:,}" + ("" if exponent else ", uniform")
        self.path = datasets.cached_file(f"baskets-{count}-{items}-{exponent}.txt", self._write)

    def _write(self, path):
        names = pa.array([f"item{item}" for item in range(self.rows.shape[1])])
        lines = pc.binary_join(pa.ListArray.from_arrays(self.rows.indptr, names.take(self.rows.indices)), ",")
        path.write_text("\n".join(lines.to_pylist()) + "\n")

    def load(self, bench, name):
        return ingest(bench, name, self.path, self.rows.shape[0], "--format", "baskets")

    def names(self, query):
        return [f"item{item}" for item in self.queries[query].indices]

    def best_similarities(self, query):
        shared = self.rows @ self.queries[query].toarray()[0]
        return np.sort(shared / (np.diff(self.rows.indptr) + self.queries[query].nnz - shared))[::-1][:10]


def run(bench, scale=1.0):
    count, items = int(datasets.MILLION * scale), int(500_000 * scale)
    bench.db.ingest(
        "warm", np.random.default_rng(0).random((70_000, 64)) < 0.1, replace_all=True
    )  # compiles the kernels
    short_seconds, short_peak = Baskets(count, 5_000, 1).load(bench, "short")
    for name, baskets in (("zipf", Baskets(count, items, 1)), ("uniform", Baskets(count, items, 0))):
        before = our_bytes(bench)
        seconds, peak = baskets.load(bench, name)
        bench.report(baskets.label, "basket file to searchable", seconds, "ours for 5,000 items", short_seconds, 1 / 2)
        outcome = f"{peak:.2f} GB, {peak / short_peak:.2f} times that for 5,000 items (goal: 2)"
        bench.note(baskets.label, "ingest: peak memory of the client", outcome)
        ours, peer = our_bytes(bench) - before, load_peer(bench, f"peer_{name}", baskets)
        outcome = f"{ours / 1e6:,.0f} MB, {ours / peer:.2f} times `text[]` with GIN (goal: 2)"
        bench.note(baskets.label, "disk, with all indexes", outcome)
        search(bench, name, baskets, 50 if name == "zipf" else None)
        if name == "zipf":
            export(bench, name, baskets)
    pairs(bench, Baskets(int(PAIRED * scale), items, 1))


def our_bytes(bench):
    query = """SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
        WHERE relnamespace = 'binsim'::regnamespace AND relkind = 'r'"""
    return bench.fetch(query)[0][0]


def load_peer(bench, table, baskets):
    """Gives its size."""
    if not bench.fetch("SELECT to_regclass(%s)", [table])[0][0]:
        bench.sql.execute(f"CREATE TABLE {table} (id serial, items text[])")
        with bench.sql.cursor().copy(f"COPY {table} (items) FROM STDIN") as copy:
            copy.write(b"{" + baskets.path.read_bytes().replace(b"\n", b"}\n{")[:-1])
        bench.sql.execute(f"ALTER TABLE {table} ADD PRIMARY KEY (id)")
        bench.sql.execute(f"CREATE INDEX ON {table} USING gin (items)")
    bench.rest()
    return bench.fetch("SELECT pg_total_relation_size(%s)", [table])[0][0]


def search(bench, name, baskets, goal):
    asked = bench.queries(range(datasets.QUERIES), OUR_QUERIES)

    def ours(query):
        statement = "SELECT similarity FROM binsim.nearest(%s, present => %s::text[])"
        return bench.fetch(statement, [name, baskets.names(query)])

    def by_hand(template):
        def peer(query):
            items = baskets.names(query)
            shared = " + ".join(f"('{item}' = ANY (items))::integer" for item in items)
            return bench.fetch(template.format(table=f"peer_{name}", shared=shared), {"items": items})

        return peer, asked[:PEER_QUERIES]

    results = race((ours, asked), *map(by_hand, BY_HAND.values()))
    for number, query in enumerate(asked):
        expected = baskets.best_similarities(query)
        for found in (answers[number] for _, answers in results if number < len(answers)):
            np.testing.assert_allclose([similarity for (similarity,) in found], expected, rtol=0, atol=1e-12)
    our_time, *others = (statistics.median(times) for times, _ in results)
    peer_time, way = min(zip(others, BY_HAND, strict=True))
    bench.report(baskets.label, "k = 10", our_time, f"GIN, {way}", peer_time, goal)


def command(bench, *arguments):
    """A whole process: words for its time and peak memory, and the lines that it printed."""
    line = [sys.executable, "-c", INGEST, *map(str, arguments), "--database", bench.url]
    seconds, result = timed(lambda: subprocess.run(line, check=True, capture_output=True, text=True))
    *lines, kilobytes = result.stdout.splitlines()
    return f"{duration(seconds)}; peak {int(kilobytes) * 1024 / 1e9:.2f} GB", lines


def export(bench, name, baskets):
    with tempfile.TemporaryDirectory() as folder:
        outcome, _ = command(bench, "export", name, path := Path(folder, "baskets.parquet"))
        present = pq.read_table(path)["present"]
    items = pc.utf8_slice_codeunits(pc.list_flatten(present), len("item")).cast(pa.int32()).to_numpy()
    cells = (np.ones(len(items)), (pc.list_parent_indices(present).to_numpy(), items))
    assert (sparse.csr_matrix(cells, baskets.rows.shape) != baskets.rows).nnz == 0
    bench.note(baskets.label, "`export` to Parquet", outcome)


def pairs(bench, baskets):
    baskets.load(bench, "paired")
    outcome, lines = command(bench, "pairs", "paired", "--min-similarity", CLOSE, "-o", "jsonl")
    found = {tuple(sorted((int(pair["a"]) - 1, int(pair["b"]) - 1))) for pair in map(json.loads, lines)}
    checked, sizes = 300, np.diff(baskets.rows.indptr)  # The pairs of the first few baskets are worked out in full.
    shared = (baskets.rows[:checked] @ baskets.rows.T).toarray()
    close = np.triu(shared / (sizes[:checked, None] + sizes - shared) >= CLOSE, 1)
    assert {pair for pair in found if pair[0] < checked} == set(map(tuple, np.argwhere(close).tolist()))
    bench.note(baskets.label, f"`pairs` at {CLOSE}: {len(found):,}", outcome)
