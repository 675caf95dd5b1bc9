"""A coordinator and its shards, against one database."""

import statistics
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psycopg

from benchmarks import datasets, servers
from benchmarks.contest import Contest
from benchmarks.harness import Bench, as_text, duration, race, timed

LABEL = "molecules, 10M"
FEW = 1_000


@contextmanager
def coordinator(front, backs, name, count):
    """A bench on a coordinator of so many shards, which are dealt out over the servers, and a bench on each."""
    with ExitStack() as stack:
        ours, shards = Bench(front.url), [Bench(backs[number % len(backs)].url) for number in range(count)]
        for number, each in enumerate([ours, *shards]):
            stack.enter_context(each.database(f"{name}_{number}"))
        ours.db.shard(*(shard.url for shard in shards))
        yield ours, shards


def searching(bench, name, queries):
    return Contest(bench, LABEL, name, queries[:1], 2048, queries).ours("asymmetric", 10, count=len(queries))


def searching_at_once(shards, name, queries):
    """The client itself asks every shard, and waits for them all. It merges nothing."""

    def search(bits):
        for shard in shards:
            shard.sql.pgconn.send_query(
                f"SELECT key, distance FROM binsim.nearest('{name}', bits => B'{bits}')".encode()
            )
        for shard in shards:
            while shard.sql.pgconn.get_result():
                pass

    return search, searching(shards[0], name, queries)[1]


def run(bench):
    rows, queries = datasets.molecules()
    queries = bench.queries(queries, 200)
    bench.sql.execute("SET max_parallel_workers_per_gather = 0")
    with ExitStack() as stack:
        front = stack.enter_context(servers.coordinating())
        backs = [stack.enter_context(servers.server("pgvector", buffers="3GB")) for _ in range(2)]
        with coordinator(front, backs, "two", 2) as (ours, shards):
            few_objects(bench, ours, shards, np.array(rows[:FEW]), queries)
            ten_million(bench, ours, shards, queries)
        with coordinator(front, backs, "many", 32) as (ours, _):
            ours.load("few", np.array(rows[:FEW]), 2048)
            bench.note("molecules, 1,000", "the coordinator's own processor time, 32 shards", own_time(ours, queries))


def own_time(ours, queries):
    """For one search. The shards of a large cluster do not share its cores, so only this adds up."""
    statistics_file = Path(f"/proc/{ours.sql.info.backend_pid}/schedstat")
    search, texts = searching(ours, "few", queries)
    search(texts[0])
    before = int(statistics_file.read_text().split()[0])
    for text in texts:
        search(text)
    return duration((int(statistics_file.read_text().split()[0]) - before) / 1e9 / len(texts))


def few_objects(bench, ours, shards, rows, queries):
    for side in (bench, ours):
        side.load("few", rows, 2048)
    sides = searching(ours, "few", queries), searching(bench, "few", queries), searching_at_once(shards, "few", queries)
    (spread, answers), (single, same), (at_once, _) = race(*((work, 5 * texts) for work, texts in sides))
    assert answers == same
    Contest(bench, LABEL, "few", rows, 2048, queries).check(answers[: len(queries)], "asymmetric", 10)
    for name, times in (("one database", single), ("both shards, asked by the client", at_once)):
        other = statistics.median(times)
        bench.report(
            "molecules, 1,000", "k = 10 on 2 shards", statistics.median(spread), name, other, other / (other + 0.001)
        )
    bench.note("molecules, 1,000", "the coordinator's own processor time, 2 shards", own_time(ours, queries))

    def writing(side):
        return lambda nth: side.fetch(
            "SELECT binsim.put('few', %s::text, bits => %s)", [f"w{nth}", as_text(rows[nth], 2048)]
        ), range(200)

    (spread, _), (single, _) = race(writing(ours), writing(bench))
    bench.report(
        "molecules, 1,000",
        "`put` on 2 shards",
        statistics.median(spread),
        "one database",
        statistics.median(single),
        None,
    )


def ten_million(bench, ours, shards, queries):
    rows = np.concatenate([datasets.varied_molecules(copy) for copy in range(10)])
    single, spread = (
        timed(lambda side=side: side.db.ingest("ten", rows, packed=True, width=2048))[0] for side in (bench, ours)
    )
    bench.report(LABEL, "ingest on 2 shards, all on two cores", spread, "one database", single, None)
    for side in (bench, *shards):
        side.rest()
    sides = [ours, bench]
    for side in sides:  # Every side is warmed by other queries than those that are timed.
        search, texts = searching(side, "ten", queries[120:])
        for text in texts:
            search(text)
    (spread, answers), (single, same) = race(*(searching(side, "ten", queries[:120]) for side in sides))
    assert answers == same
    Contest(bench, LABEL, "ten", rows, 2048, queries).check(answers[:6], "asymmetric", 10)
    bench.report(
        LABEL,
        "k = 10 on 2 shards",
        statistics.median(spread),
        "one database on one core",
        statistics.median(single),
        1.6,
    )
    bench.note(LABEL, "95th percentile on 2 shards", duration(np.percentile(spread, 95)))
    with psycopg.connect(shards[0].url) as conn:
        (size,) = conn.execute("SELECT pg_database_size(current_database())").fetchone()
    bench.note(LABEL, "a shard of 5M on disk", f"{size / 1e9:.2f} GB")
