"""`preload` beside pgvector's scan, and beside the exact searches of FAISS and usearch."""

import statistics

import numpy as np

from benchmarks.contest import PEER_QUERIES
from benchmarks.harness import best_median, duration, race, timed
from binsim_db.bits.workers import cores

TASK = "`preload`, "


def preloaded(contest):
    collection = contest.bench.db.collection(contest.name)
    collection.preload()  # The first time compiles the kernels.
    seconds, held = timed(collection.preload)
    assert held.objects == len(contest.words)
    contest.bench.note(contest.label, "`preload`: loading", f"{duration(seconds)}, {held.bytes / 1e6:.0f} MB")


def side(contest, measure, k):
    """Python's `search`, with the rest of the benchmark's checks."""
    collection = contest.bench.db.collection(contest.name)
    return lambda bits: collection.search(bits=bits, k=k, measure=measure), contest.texts(len(contest.queries))


def against_pgvector(contest, task, target, measure, k):
    sides = side(contest, measure, k), contest.pgvector(measure, k)
    ours, peer = contest.run(sides, measure, k)
    contest.bench.report(contest.label, TASK + task, statistics.median(ours), "pgvector", best_median(peer), target)


def against_libraries(contest, measure, k=10):
    """Each library gets the number of threads that suits it better. FAISS has only Hamming's distance."""
    import faiss
    from usearch.index import MetricKind, search

    rows, queries = contest.words.view(np.uint8), contest.queries[:PEER_QUERIES]
    flat = faiss.IndexBinaryFlat(8 * rows.shape[1])
    flat.add(rows)
    metric = MetricKind.Hamming if measure == "hamming" else MetricKind.Tanimoto

    def by_faiss(row, threads):
        faiss.omp_set_num_threads(threads)
        return flat.search(row[None], k)[0][0]

    def by_usearch(row, threads):
        return search(rows, row, k, metric, exact=True, threads=threads, dtype="b1").distances

    for name, work, its_measure in (("FAISS, Hamming", by_faiss, "hamming"), ("usearch, exact", by_usearch, measure)):
        peers = [(lambda row, threads=threads: work(row, threads), queries) for threads in {1, cores()}]  # noqa: B023
        (ours, _), *theirs = race(side(contest, measure, k), *peers)
        for number, distances in enumerate(theirs[0][1]):
            expected = np.sort(np.partition(contest.distances(number, its_measure), k)[:k])
            np.testing.assert_allclose(np.sort(distances), expected, atol=1e-6)
        best = min(best_median(times) for times, _ in theirs)
        contest.bench.report(contest.label, f"{TASK}k = {k}", statistics.median(ours), name, best, None)
