"""Every command once on a large collection, through each interface, to show what is slow. No peer is timed."""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.harness import duration, timed
from benchmarks.long_tail import Baskets

OBJECTS, ITEMS, QUERIES = 300_000, 500_000, 1_000
FEW = "lot=7"  # 300 objects pass it.
VIEW = "FROM binsim.objects WHERE collection = 'c'"


def tasks(c, db, queries, folder):
    """For each: its command, its method and its SQL. Those that change something each change their own part."""
    return {
        "`search` by key": ("search c 1", lambda: c.search(2), "SELECT * FROM binsim.nearest('c', '3')"),
        "`search --explain`": ("search c 4 --explain", lambda: c.explain(5), None),
        "`search --vote`": ("search c 6 --vote lot", lambda: c.vote("lot", 7), None),
        "`search` with a new item": (
            "search c --present item1,item77,itme5",
            lambda: c.search(present=["item1", "item77", "itme5"]),
            "SELECT * FROM binsim.nearest('c', present => '{item1,item77,itme5}')",
        ),
        "`search --absent`": (
            "search c --present item1,item77 --absent item2",
            lambda: c.search(present=["item1", "item77"], absent=["item2"]),
            "SELECT * FROM binsim.nearest('c', present => '{item1,item77}', absent => '{item2}')",
        ),
        f"`search --queries`, {QUERIES:,}": (f"search c --queries {queries}", lambda: c.search_many(queries), None),
        "`compare`": ("compare c 1 2", lambda: c.compare(1, 2), "SELECT * FROM binsim.compare('c', '1', '2')"),
        "`related`": ("related c item90", lambda: c.related("item91"), "SELECT * FROM binsim.related('c', 'item92')"),
        "`recommend`": (
            "recommend c --like 1,2,3",
            lambda: c.recommend([4, 5, 6]),
            "SELECT * FROM binsim.recommend('c', '{7,8,9}')",
        ),
        "`suggest`": ("suggest c 1", lambda: c.suggest(2), "SELECT * FROM binsim.suggest('c', '3')"),
        "`list`": ("list", db.collections, "SELECT * FROM binsim.collections"),
        "`info`": ("info c", c.info, None),
        "`show`": ("show c 1", lambda: c.show(2), f"SELECT * {VIEW} AND key = '3'"),
        "`attributes`": ("attributes c", c.attributes, "SELECT * FROM binsim.attributes"),
        "reading every object": (
            f"export c {folder}/a.jsonl",
            lambda: c.export(f"{folder}/b.parquet"),
            f"SELECT key, present {VIEW}",
        ),
        "`matrix` of 300": (
            f"matrix c --where {FEW}",
            lambda: c.matrix(where=FEW),
            "SELECT * FROM binsim.pairs WHERE collection = 'c' AND a = '1' LIMIT 300",
        ),
        "`pairs` at 0.5": ("pairs c --min-similarity 0.5", lambda: c.pairs(min_similarity=0.5).to_arrow(), None),
        "`pick` 100": ("pick c -n 100", lambda: c.pick(100), None),
        "`put`": (None, lambda: c.put("x", ["item1", "new"]), "SELECT binsim.put('c', 'y', '{item1,newer}')"),
        "`delete --where`": (
            "delete c --where lot=1",
            lambda: c.delete(where="lot=2"),
            "SELECT binsim.delete_where('c', '$.lot == 3')",
        ),
        "`rename --attribute`": (
            "rename c a --attribute item10",
            lambda: c.rename_attribute("item11", "b"),
            "SELECT binsim.rename_attribute('c', 'item12', 'c')",
        ),
        "`alter --measure`": ("alter c --measure dice", lambda: c.alter(measure="jaccard"), None),
        "`optimize --full`": ("optimize c --full", lambda: c.optimize(full=True), "SELECT binsim.optimize('c', true)"),
        "`drop --attribute`": (None, lambda: c.drop_attribute("item20"), None),
        "`alter --weights rarity`": (None, lambda: c.alter(weights="rarity"), None),
        "`drop`": (None, c.drop, None),
    }


def run(bench):
    baskets = Baskets(OBJECTS, ITEMS, 1)
    lines = baskets.path.read_text().splitlines()
    numbers = np.arange(1, OBJECTS + 1)
    table = pa.table({"id": numbers, "lot": numbers % 1000, "items": [line.split(",") for line in lines]})
    bench.db.ingest("c", table, items="items", replace_all=True)
    bench.rest()
    collection = bench.db.collection("c")
    collection.pairs(min_similarity=0.9, where="lot<20").to_arrow()  # This compiles the kernels.

    def process(command):
        line = [sys.executable, "-m", "binsim_db", *shlex.split(command), "--database", bench.url]
        subprocess.run(line, check=True, stdout=subprocess.DEVNULL)

    with tempfile.TemporaryDirectory() as folder:
        queries = Path(folder, "queries.baskets")
        queries.write_text("\n".join(lines[:QUERIES]))
        for task, (command, method, statement) in tasks(collection, bench.db, queries, folder).items():
            ways = {
                "command": command and (lambda: process(command)),  # noqa: B023
                "Python": method,
                "SQL": statement and (lambda: bench.fetch(statement)),  # noqa: B023
            }
            times = [f"{way} {duration(timed(work)[0])}" for way, work in ways.items() if work]
            bench.note(baskets.label, task, "; ".join(times))
