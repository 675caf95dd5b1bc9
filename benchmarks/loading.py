"""From file to searchable, writes through SQL, and the RDKit cartridge."""

import statistics
import subprocess
import sys

import numpy as np
import psycopg

from benchmarks import datasets, servers
from benchmarks.contest import Contest
from benchmarks.harness import duration, race, timed
from benchmarks.molecules import LABEL

# VmHWM, unlike ru_maxrss, does not start from the parent's size.
INGEST = """
import atexit, re
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
from binsim_db.cli.main import main
main()
"""


def lowest_bit_first(rows):
    return np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")[rows]


def fps_file(millions):
    def write(path):
        with path.open("w") as file:
            file.write("#FPS1\n#num_bits=2048\n")
            for copy in range(millions):
                rows = lowest_bit_first(datasets.varied_molecules(copy))
                file.writelines(f"{row.tobytes().hex()}\t{i}\n" for i, row in enumerate(rows, copy * len(rows) + 1))

    return datasets.cached_file(f"molecules-{millions}.fps", write)


def survey_file():
    def write(path):
        import pyarrow as pa
        from pyarrow import csv

        table, words = np.unpackbits(datasets.survey()[0], axis=1, count=100), pa.array(["no", "yes"])
        columns = {"id": np.arange(1, len(table) + 1)} | {f"q{i}": words.take(table[:, i]) for i in range(100)}
        csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))

    return datasets.cached_file("survey.csv", write)


def basket_items(count):
    rows = datasets.baskets()[0]
    for start in range(0, count, 10_000):
        for row in np.unpackbits(rows[start : start + 10_000], axis=1).view(bool):
            yield [f"item{item}" for item in np.flatnonzero(row)]


def basket_file():
    def write(path):
        with path.open("w") as file:
            file.writelines(",".join(items) + "\n" for items in basket_items(datasets.MILLION))

    return datasets.cached_file("baskets.txt", write)


def ingest(bench, name, path, objects, *options):
    """The whole `binsim ingest` process: its seconds and peak gigabytes."""
    if bench.has(name):
        bench.db.drop(name)
    bench.rest()
    command = [sys.executable, "-c", INGEST, "ingest", name, path, *options, "--database", bench.url]
    seconds, result = timed(lambda: subprocess.run(command, check=True, capture_output=True, text=True))
    assert bench.fetch("SELECT objects, unindexed FROM binsim.collections WHERE name = %s", [name]) == [(objects, 0)]
    return seconds, int(result.stdout.split()[-1]) * 1024 / 1e9


def files(bench):
    rows, queries = datasets.molecules()
    bench.db.ingest("warm", rows[:70_000], packed=True, replace_all=True)  # compiles the kernels, once
    fps_seconds, fps_peak = ingest(bench, "molecules", fps_file(1), 10**6)
    bench.rest()
    cartridge(bench, Contest(bench, LABEL, "molecules", rows, 2048, bench.queries(queries, 60)), fps_seconds)
    bench.note(LABEL, "FPS: peak memory of the client", f"{fps_peak:.2f} GB (goal: 1.5)")

    survey(bench)

    seconds, peak = ingest(bench, "baskets", basket_file(), 10**6, "--format", "baskets")
    bench.report("baskets, 1M x 5,000", "basket file to searchable", seconds, "our FPS time", fps_seconds, 1 / 2)
    bench.note("baskets, 1M x 5,000", "baskets: peak memory of the client", f"{peak:.2f} GB (goal: 1.5)")

    seconds, peak = ingest(bench, "five", fps_file(5), 5 * 10**6)
    outcome = f"{duration(seconds)}; peak {peak:.2f} GB, {peak / fps_peak:.2f} times that at 1M (goal: 1.25)"
    bench.note("molecules, 5M", "FPS to searchable", outcome)


def survey(bench):
    """Both as a user's one-off process, and as repeated calls, where pandas reuses its memory and gains most."""
    import pandas as pd

    path, data = survey_file(), "survey, 1M x 100"
    script = [sys.executable, "-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", path]
    runs = []
    for turn in range(3):
        process, peak = ingest(bench, f"process{turn}", path, 10**6)
        peer_process, _ = timed(lambda: subprocess.run(script, check=True))
        bench.rest()
        call, _ = timed(lambda: bench.db.ingest(f"call{turn}", path))  # noqa: B023
        runs.append((process, peer_process, call, timed(lambda: pd.read_csv(path).shape)[0], peak))
    process, peer_process, call, peer_call, peak = np.median(runs, axis=0).tolist()
    bench.report(data, "yes/no CSV to searchable, whole process", process, "`pandas.read_csv`", peer_process, None)
    bench.report(data, "the same, repeated in one process", call, "`pandas.read_csv`", peer_call, None)
    bench.note(data, "CSV: peak memory of the client", f"{peak:.2f} GB (goal: 1)")


def cartridge(bench, contest, our_load):
    """It reads ready-made COPY text, so it pays nothing for parsing the FPS file."""

    def as_bytea(row):
        return "\\x" + lowest_bit_first(row).tobytes().hex()

    lines = "".join(f"{i}\t\\{as_bytea(row)}\n" for i, row in enumerate(datasets.molecules()[0], 1)).encode()
    with servers.server("rdkit") as local, psycopg.connect(local.url, autocommit=True) as conn:
        conn.execute("CREATE EXTENSION rdkit; CREATE TABLE molecules (id integer PRIMARY KEY, fp bfp)")

        def load():
            with conn.cursor().copy("COPY molecules FROM STDIN") as copy:
                copy.write(lines)
            conn.execute("CREATE INDEX ON molecules USING gist (fp)")

        seconds, _ = timed(load)
        bench.report(LABEL, "FPS to searchable", our_load, "RDKit cartridge, load and GiST", seconds, 3)
        conn.execute("VACUUM ANALYZE")
        conn.execute("CHECKPOINT")
        conn.execute("SET rdkit.tanimoto_threshold = 0.6999999")

        def search(row):
            query = "SELECT id, 1 - tanimoto_sml(fp, %(fp)s::bfp) FROM molecules WHERE fp %% %(fp)s::bfp"
            return conn.execute(query, {"fp": as_bytea(row)}, prepare=False).fetchall()

        sides = contest.ours("asymmetric", within=0.3), (search, contest.queries)
        ours, peer = map(statistics.median, contest.run(sides, "asymmetric", within=0.3))
    bench.report(LABEL, "similarity >= 0.7", ours, "RDKit cartridge, GiST", peer, 15)


def trickle(bench):
    """1,000 ingests of 10 baskets, each with a new item, into 200,000."""
    items = list(basket_items(220_000))
    bench.db.ingest("stream", {f"b{i}": basket for i, basket in enumerate(items[:200_000])}, replace_all=True)
    bench.rest()
    times = []
    for start in range(200_000, 210_000, 10):
        baskets = {f"b{i}": items[i] for i in range(start, start + 10)}
        baskets[f"b{start}"] = [*items[start], f"new{start}"]
        times.append(timed(lambda: bench.db.ingest("stream", baskets))[0])  # noqa: B023
    data = "baskets, 200k"
    bench.report(
        data,
        "the last 100 of 1,000 small ingests",
        sum(times[-100:]),
        "the first 100",
        sum(times[:100]),
        1 / 2,
    )

    def search(basket):
        return bench.fetch("SELECT * FROM binsim.nearest('stream', present => %s)", [basket])

    queries = items[-200:-100] if bench.tuning else items[-100:]
    ((before, answers),) = race((search, queries))
    bench.db.collection("stream").optimize(full=True)
    bench.rest()
    ((after, same),) = race((search, queries))
    assert answers == same
    bench.report(
        data,
        "k = 10 after them",
        statistics.median(before),
        "after `optimize --full`",
        statistics.median(after),
        1 / 2,
    )


def sql_writes(bench):
    bench.sql.execute("DROP TABLE IF EXISTS source, plain; CREATE TABLE source (key text, items text[])")
    with bench.sql.cursor().copy("COPY source FROM STDIN") as copy:
        for number, items in enumerate(basket_items(100_000)):
            copy.write_row((f"b{number}", items))
    insert = "INSERT INTO binsim.objects (collection, key, present) SELECT 'written', key, items FROM source"
    ours, peer = [], []
    for _ in range(3):
        bench.sql.execute("DROP TABLE IF EXISTS plain; CREATE TABLE plain (key text PRIMARY KEY, items text[])")
        if bench.has("written"):
            bench.db.drop("written")
        bench.db.create_collection("written")
        bench.rest()
        peer.append(timed(lambda: bench.sql.execute("INSERT INTO plain SELECT * FROM source"))[0])
        ours.append(timed(lambda: bench.sql.execute(insert))[0])
    ours, peer = statistics.median(ours), statistics.median(peer)
    assert bench.fetch(
        """SELECT count(*) FROM binsim.objects o JOIN source s USING (key)
        WHERE o.collection = 'written' AND o.present @> s.items AND o.present <@ s.items"""
    ) == [(100_000,)]
    task = "`INSERT ... SELECT` by item names, index included"
    bench.report("baskets, 100k", task, ours, "a plain table", peer, 1 / 20)
