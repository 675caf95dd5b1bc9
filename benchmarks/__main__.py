"""python -m benchmarks [SUITE ...]: runs the suites and rewrites the figures in docs/benchmarks.md."""

import argparse
import os
import platform
import re
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

import psycopg

from benchmarks import (
    commands,
    diagnosis,
    live,
    loading,
    long_tail,
    molecules,
    page,
    picking,
    servers,
    service,
    shapes,
    shards,
    smiles,
    weighted,
    whole_collections,
)
from benchmarks.harness import Bench

SECTIONS = {
    "Molecules": {
        "molecules": molecules.headline,
        "filters": molecules.filters,
        "growth": molecules.growth,
        "clients": molecules.clients,
        "postgresql15": molecules.oldest_server,
        "hnsw": molecules.hnsw,
    },
    "Other shapes of data": {
        "baskets": shapes.baskets,
        "survey": shapes.survey,
        "gaps": shapes.survey_with_gaps,
        "phenotypes": shapes.phenotypes,
        "uniform": shapes.uniform,
        "hashes": shapes.hashes,
        "embeddings": shapes.embeddings,
        "awkward": shapes.awkward,
    },
    "A long tail of items": {"long_tail": long_tail.run},
    "Weights": {"weighted": weighted.run},
    "Loading and writing": {
        "files": loading.files,
        "smiles": smiles.run,
        "trickle": loading.trickle,
        "sql_writes": loading.sql_writes,
    },
    "A live database": {"shop": live.shop, "optimized_in_sql": live.optimized_in_sql},
    "Shards": {"shards": shards.run},
    "The service": {"service": service.run},
    "Whole collections": {"whole": whole_collections.run, "pick": picking.run},
    "Every command, once": {"commands": commands.run},
    "Diagnosis": {"diagnosis": diagnosis.run},
}
SUITES = {name: suite for suites in SECTIONS.values() for name, suite in suites.items()}


def facts(url):
    with psycopg.connect(url) as conn:
        (server,) = conn.execute("SHOW server_version").fetchone()
        (vector,) = conn.execute("SELECT default_version FROM pg_available_extensions WHERE name = 'vector'").fetchone()
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    packages = ("numpy", "numba", "pyarrow", "pandas", "scipy", "faiss-cpu", "usearch", "FPSim2", "rdkit")
    return {
        "Hardware": f"{os.cpu_count()} cores, {processor[1] if processor else platform.machine()}, {memory:.0f} GiB",
        "Server": f"PostgreSQL {server}, pgvector {vector}",
        "Client": f"Python {platform.python_version()}, " + ", ".join(f"{name} {version(name)}" for name in packages),
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"all by default: {', '.join(SUITES)}")
    parser.add_argument(
        "--tune",
        metavar="URL",
        help="use the tuning queries on this server with pgvector; keep its databases, and record nothing",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - SUITES.keys():
        parser.error(f"no suite {', '.join(unknown)}")
    with ExitStack() as stack:
        local = None if arguments.tune else stack.enter_context(servers.server("pgvector"))
        bench = Bench(arguments.tune or local.url, local, tuning=bool(arguments.tune))
        for bench.suite in arguments.suites or SUITES:
            with bench.database(bench.suite):
                SUITES[bench.suite](bench)
            if local:
                bench.save(page.RESULTS, facts(local.url))
                page.write(SECTIONS)


if __name__ == "__main__":
    main()
