"""Search on the million molecules: the headline, the other peers, filters, and the clients."""

import compileall
import json
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psycopg
import pyarrow as pa

import binsim_db
from benchmarks import datasets, in_memory, servers
from benchmarks.contest import PEER_QUERIES, Contest, enter
from benchmarks.harness import Bench, as_text, duration, medians, race, timed
from benchmarks.shapes import own_column
from benchmarks.whole_collections import fpsim2_engine

LABEL = "molecules, 1M x 2,048"
BARE_PROGRAM = """
import psycopg, typer
def main(url: str):
    with psycopg.connect(url) as conn:
        print(conn.execute("SELECT 1").fetchone())
typer.run(main)
"""


def contest_for(bench):
    rows, queries = datasets.molecules()
    return enter(bench, LABEL, "molecules", rows, 2048, queries, count=200)


def queries_of_400_ones():
    return np.packbits(np.random.default_rng(8).random((datasets.QUERIES, 2048)) < 400 / 2048, axis=1)


def preload(bench, contest):
    in_memory.preloaded(contest)
    in_memory.against_pgvector(contest, "k = 10", 100, "asymmetric", 10)
    contest.after_a_scan(f"{in_memory.TASK}k = 10", in_memory.side(contest, "asymmetric", 10))
    in_memory.against_libraries(contest, "asymmetric")
    contest.queries = contest.queries[:60]
    in_memory.against_pgvector(contest, "k = 1,000", 12, "asymmetric", 1000)
    long = Contest(bench, LABEL, "molecules", datasets.molecules()[0], 2048, bench.queries(queries_of_400_ones(), 24))
    in_memory.against_pgvector(long, "queries with 400 random ones", 8, "asymmetric", 10)


def headline(bench):
    contest = contest_for(bench)
    times = contest.against_pgvector("k = 10", 40, k=10, count=200)
    median, slow = np.percentile(times, [50, 95])
    bench.note(LABEL, "k = 10, 95th percentile", f"{duration(slow)}, {slow / median:.1f} times the median (goal: 3)")
    contest.after_a_scan("k = 10", contest.ours("asymmetric", 10))
    contest.against_pgvector("k = 100", 15, k=100)
    contest.against_pgvector("k = 1,000", 4, k=1000)
    contest.against_pgvector("`symmetric`, k = 10", 15, "symmetric", k=10)
    for measure in ("cosine", "tversky(0.7,0.3)"):
        (ours, answers), (usual, _) = race(contest.ours(measure, 10), contest.ours("asymmetric", 10))
        contest.check(answers, measure, 10)
        bench.report(
            LABEL,
            f"`{measure}`, k = 10",
            statistics.median(ours),
            "`asymmetric`",
            statistics.median(usual),
            0.5,
        )
    fpsim2(bench, contest)

    info = bench.db.collection("molecules").info()
    sizes = f"{info.index_bytes / 1e6:.0f} MB of slices for {info.data_bytes / 1e6:.0f} MB of objects"
    bench.note(LABEL, "size of the index", f"{sizes} (goal: a third)")

    rows = datasets.molecules()[0]
    long_queries = queries_of_400_ones()
    unions = np.bitwise_or.reduce(rows[: 20 * datasets.QUERIES].reshape(-1, 20, 256), axis=1)
    for task, queries in (
        ("queries with 400 random ones", long_queries),
        ("queries that unite 20 molecules", unions),
        ("an empty query", np.zeros_like(long_queries)),
    ):
        Contest(bench, LABEL, "molecules", rows, 2048, bench.queries(queries, PEER_QUERIES)).against_hand(task)
    by_hand = "bit_count(bits & %(bits)s::varbit)::float8 / bit_count(bits | %(bits)s::varbit)"
    own_column(bench, contest, "jaccard(bits, %(bits)s::varbit)", by_hand)
    preload(bench, contest)


def fpsim2(bench, contest):
    """Its kernel alone, on one thread: parsing the query molecule is left out."""
    from FPSim2.FPSim2lib import GenericSearch

    engine = fpsim2_engine(np.array(datasets.molecules()[0]))

    def search(row):
        words = row.view(np.uint64)
        query = np.array([0, *words, np.bitwise_count(words).sum()], np.uint64)
        found = GenericSearch(query, engine.fps, 0.0, 10, 0, 0, len(engine.fps))
        return [(1 - float(score),) for score in found["coeff"]]

    (ours, _), (peer, answers) = race(contest.ours("asymmetric", 10), (search, contest.queries[:60]))
    for number, answer in enumerate(answers):
        np.testing.assert_allclose(np.ravel(answer), np.sort(contest.distances(number, "asymmetric"))[:10], atol=1e-6)
    bench.report(LABEL, "k = 10", statistics.median(ours), "FPSim2 in memory", statistics.median(peer), 2)


def clients(bench):
    contest = contest_for(bench)
    collection = bench.db.collection("molecules")
    keys = [str(key) for key in np.random.default_rng(9 + bench.tuning).integers(1, 10**6, 300)]

    def through_sql(key):
        return bench.fetch("SELECT * FROM binsim.nearest('molecules', %s)", [key])

    def through_view(key):
        return bench.fetch("SELECT * FROM binsim.neighbors WHERE collection = 'molecules' AND key = %s", [key])

    for key in keys:
        assert (
            [m.key for m in collection.search(key)]
            == [r[1] for r in through_sql(key)]
            == [r[3] for r in through_view(key)]
        )
    (sql, _), (python, _), (view, _) = race((through_sql, keys), (collection.search, keys), (through_view, keys))
    added = statistics.median(np.subtract(python, sql))
    bench.note(LABEL, "what Python's `search` adds to the SQL call", f"{added * 1000:.2f} ms (goal: 0.5)")
    bench.report(
        LABEL,
        "`neighbors WHERE key = ...`",
        statistics.median(view),
        "`nearest`",
        statistics.median(sql),
        1 / 1.2,
    )

    def process(*command):
        subprocess.run(command, check=True, capture_output=True)

    compileall.compile_dir(Path(binsim_db.__file__).parent, quiet=1)  # as pip does when it installs
    binsim = Path(sys.executable).with_name("binsim")
    with tempfile.NamedTemporaryFile("w", suffix=".py") as bare:
        print(BARE_PROGRAM, file=bare, flush=True)
        ours, peer = medians(
            (lambda key: process(binsim, "search", "molecules", key, "--database", bench.url), keys[:21]),
            (lambda key: process(sys.executable, bare.name, bench.url), keys[:21]),
        )
    bench.report(LABEL, "`binsim search`, the whole process", ours, "typer and psycopg, `SELECT 1`", peer, 1 / 1.3)

    def client(texts):
        with psycopg.connect(bench.url, autocommit=True) as conn:
            for bits in texts:
                conn.execute("SELECT * FROM binsim.nearest('molecules', bits => %s::varbit)", [bits]).fetchall()

    with ThreadPoolExecutor(8) as pool:
        seconds, _ = timed(lambda: list(pool.map(client, [contest.texts(200)] * 8)))
    bench.note(LABEL, "8 clients, k = 10", f"{1600 / seconds:.0f} queries a second")

    if bench.local:
        servers.restart(bench.local)
        bench.connect()
        work, texts = contest.ours("asymmetric", 10)
        first, _ = timed(lambda: work(texts[0]))
        bench.note(LABEL, "the first query after a restart, files still in the system's cache", duration(first))


def filters(bench):
    rows, queries = datasets.molecules()
    ids = np.arange(1, len(rows) + 1)
    lots = ids * 7919 % 10_000
    if not bench.has("tagged"):
        texts = pa.array([row.tobytes().hex() for row in rows])
        table = pa.table({"id": ids, "lot": lots, "fingerprint": texts})
        bench.db.ingest("tagged", table, hex="fingerprint", measure="asymmetric")
    bench.sql.execute("CREATE EXTENSION IF NOT EXISTS vector")
    bench.load_peer("peer_tagged", 2048, "jsonb_build_object('lot', id::bigint * 7919 % 10000)", bits=rows)
    contest = Contest(bench, LABEL, "tagged", rows, 2048, bench.queries(queries, 30))
    for share, sign, value, passes, target in (
        ("50%", "<", 5000, lots < 5000, 8),
        ("1%", "<", 100, lots < 100, 1),
        ("0.01%", "<", 1, lots < 1, 1),
        ("0.01%", "==", 7, lots == 7, 1),
    ):
        predicate = f"$.lot {sign} {value}"
        peer = contest.pgvector("asymmetric", 10, where=f"metadata @@ '{predicate}'")
        times = contest.run(
            [contest.ours("asymmetric", 10, predicate=predicate), peer], "asymmetric", 10, passes=passes
        )
        ours, peer = map(statistics.median, times)
        bench.report(LABEL, f"k = 10, `{predicate}` passes {share}", ours, "pgvector, same WHERE", peer, target)


def growth(bench):
    """After writes, and at ten million."""
    rows, queries = datasets.molecules()
    rows = np.array(rows)
    queries = bench.queries(queries, 200)

    def compare_speed(label, name, stored, asked, task, other_name, target):
        """Against the million, with both warmed by other queries and neither having seen these."""
        for collection in (name, "molecules"):
            for row in queries[120:]:
                bench.fetch("SELECT * FROM binsim.nearest(%s, bits => %s)", [collection, as_text(row, 2048)])
        contest, other = (
            Contest(bench, label, name, stored, 2048, asked),
            Contest(bench, LABEL, "molecules", rows, 2048, asked),
        )
        (ours, answers), (usual, _) = race(contest.ours("asymmetric", 10), other.ours("asymmetric", 10))
        contest.check(answers[:6], "asymmetric", 10)
        bench.report(label, task, statistics.median(ours), other_name, statistics.median(usual), target)

    bench.load("molecules", rows, 2048)
    build, _ = timed(lambda: bench.db.ingest("worn", rows, packed=True, width=2048, replace_all=True))

    replaced = np.arange(0, len(rows), 20)
    changed = rows.copy()
    changed[replaced] = datasets.varied_molecules(1)[replaced]
    bench.sql.execute("DROP TABLE IF EXISTS changes")
    bench.load_peer("changes", 2048, bits=changed[replaced])
    bench.sql.execute("SELECT count(binsim.put('worn', (id * 20 - 19)::text, bits => bits)) FROM changes")
    upkeep, _ = timed(bench.db.collection("worn").optimize)
    bench.report(LABEL, "`optimize` after 5% are replaced", upkeep, "a full load and build", build, 3)
    bench.rest()
    compare_speed(LABEL, "worn", changed, queries[:60], "k = 10 after that", "fresh", 1 / 1.5)
    bench.db.drop("worn")

    ten = np.concatenate([datasets.varied_molecules(copy) for copy in range(10)])
    bench.load("ten", ten, 2048)
    compare_speed("molecules, 10M", "ten", ten, queries[60:120], "k = 10", "at 1M", 1 / 6)


def oldest_server(bench):
    rows, queries = datasets.molecules()
    with servers.server("oldest") as local:
        old = Bench(local.url)
        with old.database("oldest"):
            old.load("molecules", rows, 2048)
            contest = Contest(old, LABEL, "molecules", rows, 2048, bench.queries(queries, 200))
            ((times, answers),) = race(contest.ours("asymmetric", 10, count=200))
            contest.check(answers[:60], "asymmetric", 10)
    bench.note(LABEL, "k = 10 on PostgreSQL 15", duration(statistics.median(times)))


def hnsw(bench):
    """An approximate index, so its recall is measured instead of checked."""
    contest = contest_for(bench)
    bench.sql.execute("SET maintenance_work_mem = '3GB'")
    build, _ = timed(
        lambda: bench.sql.execute("CREATE INDEX graph ON peer_molecules USING hnsw (bits bit_jaccard_ops)")
    )
    ((size,),) = bench.fetch("SELECT pg_relation_size('graph')")
    bench.note(LABEL, "pgvector HNSW: build", f"{duration(build)}, {size / 1e6:.0f} MB")
    for breadth in (40, 200):
        bench.sql.execute(f"SET hnsw.ef_search = {breadth}")
        search, texts = contest.pgvector("asymmetric", 10)[0], contest.texts(60)
        assert "graph" in json.dumps(
            bench.fetch("EXPLAIN SELECT id FROM peer_molecules ORDER BY bits <%%> %s::bit(2048) LIMIT 10", texts[:1])
        )
        (ours, _), (peer, answers) = race(contest.ours("asymmetric", 10), (search, texts))
        tenths = [np.partition(contest.distances(number, "asymmetric"), 9)[9] for number in range(len(texts))]
        recall = np.mean([d <= tenth + 1e-9 for rows, tenth in zip(answers, tenths, strict=True) for _, d in rows])
        peer_name = f"pgvector HNSW, ef_search {breadth}, {recall:.0%} recall"
        bench.report(LABEL, "k = 10", statistics.median(ours), peer_name, statistics.median(peer), None)
    bench.sql.execute("DROP INDEX graph")
