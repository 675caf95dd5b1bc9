"""Neighbours, pairs and matrices of whole collections, beside FAISS, FPSim2 and SciPy.

Our times include reading from the database. The peers start with their data in memory.
"""

import compileall
import contextlib
import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from pyarrow import csv

import binsim_db
from benchmarks import datasets
from benchmarks.harness import timed
from binsim_db.bits.workers import cores

K = 10
OBJECTS = 100_000
MATRIX_OBJECTS = 5_000
SAMPLE = 200  # objects whose answers are checked by brute force where no peer gives the same measure

# VmHWM, unlike ru_maxrss, does not start from the parent's size.
ALL_PAIRS = """
import json, re, sys, time, binsim_db
url, name, similarity = sys.argv[1:]
start = time.perf_counter()
pairs = binsim_db.connect(url).collection(name).pairs(min_similarity=float(similarity)).to_arrow()
seconds = time.perf_counter() - start
peak = 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(json.dumps([seconds, peak, pairs["a"].to_pylist(), pairs["b"].to_pylist()]))
"""


def row_numbers(keys):
    return np.array(keys, np.int64) - 1


def jaccard_to_all(rows, row):
    words = rows.view(np.uint64)
    shared = np.bitwise_count(words & words[row]).sum(axis=1)
    return shared / np.bitwise_count(words | words[row]).sum(axis=1)


def pairs_in_new_process(bench, name, similarity, **environment):
    command = [sys.executable, "-c", ALL_PAIRS, bench.url, name, str(similarity)]
    result = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, check=True)
    return json.loads(result.stdout)


def faiss_neighbors(rows):
    """The time, and the Hamming distances of each row's K nearest others."""
    import faiss

    index = faiss.IndexBinaryFlat(8 * rows.shape[1])
    index.add(rows)
    seconds, (distances, _) = timed(lambda: index.search(rows, K + 1))
    return seconds, distances[:, 1:]


def fpsim2_engine(rows):
    import FPSim2
    import rdkit
    import tables
    from FPSim2.io.backends.pytables import create_schema, sort_db_file

    words = rows.view(np.uint64)
    ones = np.bitwise_count(words).sum(axis=1, dtype=np.uint64)
    records = np.column_stack([np.arange(len(rows), dtype=np.uint64), words, ones])
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        # Its own writer takes only molecules, and both sides should have the very same bits.
        path = str(Path(folder, "fingerprints.h5"))
        with tables.open_file(path, "w") as file:
            table = file.create_table(file.root, "fps", create_schema(2048))
            table.append(records.view(table.dtype).ravel())
            table.cols.popcnt.create_index(kind="full")
            config = file.create_vlarray(file.root, "config", atom=tables.ObjectAtom())
            for entry in ("Morgan", {"radius": 2, "fpSize": 2048}, rdkit.__version__, FPSim2.__version__):
                config.append(entry)
        sort_db_file(path)
        return FPSim2.FPSim2Engine(path)


def fpsim2_pairs(rows, similarity):
    engine = fpsim2_engine(rows)
    with contextlib.redirect_stderr(io.StringIO()):  # its progress bar
        seconds, matrix = timed(lambda: engine.symmetric_distance_matrix(similarity, n_workers=cores()))
    matrix, numbers = matrix.tocoo(), engine.fps[:, 0].astype(np.int64)
    return seconds, unordered(numbers[matrix.row], numbers[matrix.col])


def apart(work, *arguments, tries=4):
    """In a process of its own, and again if that dies: FPSim2 0.7.4 sometimes crashes when it uses threads."""
    try:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(work, *arguments).result()
    except BrokenProcessPool:
        if tries == 1:
            raise
        return apart(work, *arguments, tries=tries - 1)


def unordered(a, b):
    return set(zip(np.minimum(a, b).tolist(), np.maximum(a, b).tolist(), strict=True))


def compile_once(bench, collection):
    with tempfile.TemporaryDirectory() as cache:
        first, later = (pairs_in_new_process(bench, collection.name, 0.9, NUMBA_CACHE_DIR=cache)[0] for _ in "12")
    bench.note("any large collection", "compiling the kernels, once per installation", f"{first - later:.1f} s")
    collection.neighbors(1).to_arrow()
    collection.matrix()


def matrix(bench, collection, rows):
    from scipy.spatial.distance import pdist

    table = np.unpackbits(rows, axis=1).astype(bool)
    ours, distances = timed(collection.matrix)
    peer, expected = timed(lambda: pdist(table, "jaccard"))
    np.testing.assert_allclose(distances.condensed, expected, rtol=0, atol=1e-12)
    bench.report(f"molecules, {len(rows):,}", "distance matrix", ours, "SciPy pdist", peer, 20)


def neighbors_command(bench, name):
    """The median time of three runs that write to a file, and the table that the file then holds."""
    compileall.compile_dir(Path(binsim_db.__file__).parent, quiet=1)  # as pip does when it installs
    command = [sys.executable, "-m", "binsim_db", "neighbors", name, "-o", "csv", "--database", bench.url]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "neighbors.csv")

        def run():
            with path.open("wb") as file:
                subprocess.run(command, stdout=file, check=True)

        seconds = statistics.median(timed(run)[0] for _ in range(3))
        return seconds, csv.read_csv(path, convert_options=csv.ConvertOptions(column_types={"neighbor": "string"}))


def molecule_neighbors(bench, collection, rows):
    data = f"molecules, {len(rows):,}"
    peer, expected = faiss_neighbors(rows)

    ours, found = timed(lambda: collection.neighbors(K).to_arrow())
    similarities = found["similarity"].to_numpy().reshape(-1, K)
    for row in range(0, len(rows), len(rows) // SAMPLE):
        best = np.sort(jaccard_to_all(rows, row))[::-1][1 : K + 1]
        np.testing.assert_allclose(similarities[row], best, rtol=0, atol=1e-12)
    bench.report(data, f"the {K} nearest of each", ours, "FAISS IndexBinaryFlat (Hamming)", peer, 4)

    ours, printed = neighbors_command(bench, collection.name)
    assert printed["neighbor"].to_pylist() == found["neighbor"].to_pylist()
    np.testing.assert_array_equal(printed["similarity"], found["similarity"])
    task = "`binsim neighbors -o csv`, the whole process"
    bench.report(data, task, ours, "FAISS IndexBinaryFlat (Hamming)", peer, 9)

    ours, found = timed(lambda: collection.neighbors(K, measure="hamming").to_arrow())
    np.testing.assert_array_equal(found["distance"].to_numpy().reshape(-1, K), expected)
    bench.report(data, f"the {K} nearest of each, hamming", ours, "FAISS IndexBinaryFlat", peer, None)


def molecule_pairs(bench, collection, rows):
    ours, found = timed(lambda: collection.pairs(min_similarity=0.7).to_arrow())
    peer, expected = apart(fpsim2_pairs, rows, 0.7)
    pairs = unordered(row_numbers(found["a"].to_pylist()), row_numbers(found["b"].to_pylist()))
    assert len(pairs) == len(found)
    assert expected <= pairs
    # FPSim2's bounds are in floating point, and may drop a pair that is exactly at the threshold.
    for pair in pairs - expected:
        assert abs(jaccard_to_all(rows[list(pair)], 0)[1] - 0.7) < 1e-12
    bench.report(f"molecules, {len(rows):,}", "all pairs at similarity >= 0.7", ours, "FPSim2", peer, 5)


def embedding_neighbors(bench, rows):
    collection = bench.load("some_embeddings", rows, 1024)
    ours, found = timed(lambda: collection.neighbors(K, measure="hamming").to_arrow())
    peer, expected = faiss_neighbors(rows)
    np.testing.assert_array_equal(found["distance"].to_numpy().reshape(-1, K), expected)
    data = f"embeddings, {len(rows):,} x 1,024"
    bench.report(data, f"the {K} nearest of each, hamming", ours, "FAISS IndexBinaryFlat", peer, 1)


def all_pairs(bench, rows):
    collection = bench.load("molecules", rows, 2048)
    seconds, peak, a, b = pairs_in_new_process(bench, collection.name, 0.8)
    a, b = row_numbers(a), row_numbers(b)
    for row in [*a[:: 1 + len(a) // 20], *range(20)]:
        expected = np.flatnonzero(jaccard_to_all(rows, row) >= 0.8 - 1e-12)
        assert sorted([row, *b[a == row], *a[b == row]]) == list(expected)
    verdict = "within" if peak <= 2e9 else "over"
    outcome = f"{seconds:.0f} s for {len(a):,} pairs; peak {peak / 1e9:.2f} GB, {verdict} the 2 GB wanted"
    bench.note(f"molecules, {len(rows):,}", "all pairs at similarity >= 0.8", outcome)


def run(bench):
    molecules = np.array(datasets.molecules()[0])
    few, some = molecules[:MATRIX_OBJECTS], molecules[:OBJECTS]

    collection = bench.load("few_molecules", few, 2048)
    compile_once(bench, collection)
    matrix(bench, collection, few)

    collection = bench.load("some_molecules", some, 2048)
    molecule_neighbors(bench, collection, some)
    molecule_pairs(bench, collection, some)

    embedding_neighbors(bench, np.array(datasets.projections(1024)[0][:OBJECTS]))
    all_pairs(bench, molecules)
