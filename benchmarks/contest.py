"""One search task, timed on both sides, with both sides' scores checked against NumPy."""

import statistics

import numpy as np

from benchmarks.harness import as_text, best_median, race, timed

OUR_QUERIES = 100
PEER_QUERIES = 16  # a scan takes the same time whatever the query
PGVECTOR_OPERATORS = {"asymmetric": "<%%>", "symmetric": "<~>", "hamming": "<~>"}
BY_HAND = {
    "asymmetric": "bit_count(bits # %(bits)s::varbit)::float8 / greatest(bit_count(bits | %(bits)s::varbit), 1)",
    "hamming": "bit_count(bits # %(bits)s::varbit)",
}


class Contest:
    def __init__(self, bench, label, name, rows, width, queries):
        self.bench, self.label, self.name, self.width = bench, label, name, width
        self.words = _words(rows)
        self.ones = np.bitwise_count(self.words).sum(axis=1, dtype=np.int32)
        self.queries = queries
        self._shared = {}

    def texts(self, count):
        return [as_text(row, self.width) for row in self.queries[:count]]

    def distances(self, number, measure):
        """From one query to every row."""
        query = _words(self.queries[number : number + 1])[0]
        if number not in self._shared:
            used = np.flatnonzero(query)
            parts = np.array_split(self.words, 1 + len(self.words) // 8192)
            counts = [np.bitwise_count(part[:, used] & query[used]).sum(axis=1, dtype=np.uint16) for part in parts]
            self._shared[number] = np.concatenate(counts)
        q = self._shared[number].astype(float)
        r, s = int(np.bitwise_count(query).sum()) - q, self.ones - q
        return {
            "asymmetric": lambda: (r + s) / np.maximum(q + r + s, 1),
            "symmetric": lambda: (r + s) / self.width,
            "hamming": lambda: r + s,
            "cosine": lambda: 1 - q / np.sqrt((q + r) * (q + s)),
            "tversky(0.7,0.3)": lambda: 1 - q / (q + 0.7 * r + 0.3 * s),
        }[measure]()

    def check(self, answers, measure, k=None, within=None, passes=slice(None)):
        for number, answer in enumerate(answers):
            distances = self.distances(number, measure)[passes]
            if within is not None:
                distances = distances[distances <= within + 1e-12]
            elif k < len(distances):
                distances = np.partition(distances, k)[:k]
            found = sorted(row[-1] if isinstance(row, tuple) else row.distance for row in answer)
            np.testing.assert_allclose(found, np.sort(distances), rtol=0, atol=1e-9)

    def ours(self, measure, k=None, within=None, predicate="true", count=OUR_QUERIES):
        query = """SELECT key, distance FROM binsim.nearest(%s, bits => %s::varbit, k => %s, measure => %s,
            max_distance => %s, filter => %s)"""
        return lambda bits: self.bench.fetch(query, [self.name, bits, k, measure, within, predicate]), self.texts(count)

    def scan(self, expression, k=None, within=None, where="true", order="2", scale=1):
        if within is not None:
            where = f"{expression} <= {within * scale}"
        query = f"SELECT id, {expression} FROM peer_{self.name} WHERE {where} ORDER BY {order} LIMIT {k or 'ALL'}"

        def work(bits):
            rows = self.bench.fetch(query, {"bits": bits})
            return rows if scale == 1 else [(key, distance / scale) for key, distance in rows]

        return work, self.texts(PEER_QUERIES)

    def pgvector(self, measure, k=None, within=None, where="true"):
        expression = f"(bits {PGVECTOR_OPERATORS[measure]} %(bits)s::bit({self.width}))"
        return self.scan(expression, k, within, where, scale=self.width if measure == "symmetric" else 1)

    def run(self, sides, measure, k=None, within=None, passes=slice(None)):
        """Each side's times."""
        results = race(*sides)
        for _, answers in results:
            self.check(answers, measure, k, within, passes)
        return [times for times, _ in results]

    def against_pgvector(self, task, target, measure="asymmetric", k=None, within=None, count=OUR_QUERIES):
        sides = self.ours(measure, k, within, count=count), self.pgvector(measure, k, within)
        ours, peer = self.run(sides, measure, k, within)
        self.bench.report(self.label, task, statistics.median(ours), "pgvector", best_median(peer), target)
        return ours

    def after_a_scan(self, task, side, measure="asymmetric", k=10):
        """Each search straight after a scan of the peer's, which empties the processor's caches."""
        (work, texts), (scan, _) = side, self.pgvector(measure, k)
        runs = [(timed(lambda: scan(text))[0], *timed(lambda: work(text))) for text in texts[: 2 * PEER_QUERIES]]  # noqa: B023
        peer, ours, answers = zip(*runs, strict=True)
        self.check(answers, measure, k)
        task += ", straight after a scan"
        self.bench.report(self.label, task, statistics.median(ours), "pgvector", best_median(peer), None)

    def against_hand(self, task, measure="asymmetric", k=10, most_slower=1.25):
        """The goal is to stay within so many times a hand-written scan, plus 1 ms."""
        sides = self.ours(measure, k, count=PEER_QUERIES), self.scan(BY_HAND[measure], k, order="2, 1")
        ours, peer = self.run(sides, measure, k)
        ours, peer = statistics.median(ours), best_median(peer)
        self.bench.report(self.label, task, ours, "hand-written scan", peer, peer / (most_slower * peer + 0.001))


def enter(bench, label, name, rows, width, queries, count=OUR_QUERIES):
    """Loads the data on both sides."""
    bench.sql.execute("CREATE EXTENSION IF NOT EXISTS vector")
    bench.load(name, rows, width)
    bench.load_peer(f"peer_{name}", width, bits=rows)
    return Contest(bench, label, name, rows, width, bench.queries(queries, count))


def _words(rows):
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % 8))).view(np.uint64)
