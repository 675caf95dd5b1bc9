"""Search on each shape of data other than molecules."""

import statistics

import numpy as np
import pyarrow as pa

from benchmarks import datasets, in_memory
from benchmarks.contest import OUR_QUERIES, PEER_QUERIES, Contest, enter
from benchmarks.harness import as_text, medians, race, timed


def baskets(bench):
    rows, queries = datasets.baskets()
    enter(bench, "baskets, 1M x 5,000", "baskets", rows, 5000, queries).against_pgvector("k = 10", 15, k=10)


def survey(bench):
    rows, queries = datasets.survey()
    enter(bench, "survey, 1M x 100", "survey", rows, 100, queries).against_pgvector("k = 10", 5, k=10)


def survey_with_gaps(bench):
    """The first ten answers are symmetric."""
    (rows, queries), (gaps, query_gaps) = datasets.survey(), datasets.survey_gaps()
    queries, query_gaps = bench.queries(queries, OUR_QUERIES), bench.queries(query_gaps, OUR_QUERIES)
    table, unknown = (np.unpackbits(bits, axis=1, count=100).astype(bool) for bits in (rows, gaps))
    if not bench.has("gaps"):
        columns = {f"q{i}": pa.array(table[:, i], mask=unknown[:, i]) for i in range(100)}
        bench.db.ingest("gaps", pa.table(columns), symmetric=list(columns)[:10])
    bench.load_peer("peer_gaps", 100, bits=rows & ~gaps, known=~gaps & np.packbits(np.ones(100, bool)))
    asked = [(as_text(bits & ~gap, 100), as_text(~gap, 100)) for bits, gap in zip(queries, query_gaps, strict=True)]
    by_hand = """
        SELECT id, bit_count((bits # %(bits)s::varbit) & known & %(known)s::varbit)::float8 / nullif(
            bit_count((bits | %(counted)s::varbit) & known & %(known)s::varbit), 0)
        FROM peer_gaps ORDER BY 2, 1 LIMIT 10"""

    def ours(query):
        text = "".join(bit if known == "1" else "?" for bit, known in zip(*query, strict=True))
        return bench.fetch("SELECT key, distance FROM binsim.nearest('gaps', bits => %s, measure => 'mixed')", [text])

    def peer(query):
        return bench.fetch(by_hand, {"bits": query[0], "counted": "1" * 10 + query[0][10:], "known": query[1]})

    results = race((ours, asked), (peer, asked[:PEER_QUERIES]))
    symmetric = np.packbits(np.arange(100) < 10)
    for number, (bits, gap) in enumerate(zip(queries[:PEER_QUERIES], query_gaps, strict=False)):
        known = ~(gaps | gap)
        differing = np.bitwise_count((rows ^ bits) & known).sum(axis=1)
        expected = np.sort(differing / np.bitwise_count((rows | bits | symmetric) & known).sum(axis=1))[:10]
        for _, answers in results:
            np.testing.assert_allclose([row[1] for row in answers[number]], expected, rtol=0, atol=1e-9)
    ours, peer = (statistics.median(times) for times, _ in results)
    bench.report("survey, 5% unknown, 10 symmetric", "`mixed`, k = 10", ours, "hand-written scan", peer, 3)


def phenotypes(bench):
    if not bench.has("phenotypes"):
        options = {"id": "database_id", "items": "hpo_id", "where": "qualifier!=NOT"}
        seconds, _ = timed(lambda: bench.db.ingest("phenotypes", datasets.phenotype_file(), **options))
        bench.note("phenotypes", "from `phenotype.hpoa` to searchable", f"{seconds:.1f} s")
    texts = bench.fetch("SELECT bits::text FROM binsim.objects WHERE collection = 'phenotypes' ORDER BY key")
    rows = np.array([np.packbits(np.frombuffer(text.encode(), np.uint8) - 48) for (text,) in texts])
    width = len(texts[0][0])
    queries = rows[np.random.default_rng(7).permutation(len(rows))]
    contest = enter(bench, f"phenotypes, {len(rows):,} x {width:,}", "phenotypes", rows, width, queries)
    contest.against_pgvector("k = 10", 5, k=10)

    attributes = sorted(bench.db.collection("phenotypes").attributes(), key=lambda attribute: -attribute.present)
    plain = "bit_count(bits # %(bits)s::varbit)::float8 / bit_count(bits | %(bits)s::varbit)"

    def related(attribute):
        found = bench.fetch("SELECT similarity FROM binsim.related('phenotypes', %s)", [attribute.name])
        return attribute, [similarity for (similarity,) in found]

    for task, chosen in (
        ("a typical attribute", attributes[::400]),
        ("the commonest attribute", attributes[:1] * 6),
    ):
        (ours, answers), (scan, _) = race((related, chosen), contest.scan(plain, 10))
        table = np.unpackbits(rows, axis=1, count=width)
        sums = table.sum(axis=0, dtype=np.int32)
        for attribute, found in answers:
            shared = table[table[:, attribute.position] == 1].sum(axis=0, dtype=np.int32)
            expected = np.sort(shared / (sums + attribute.present - shared))[::-1][1:11]
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
        ours, scan = statistics.median(ours), statistics.median(scan)
        bench.report(contest.label, f"`related`, {task}", ours, "three plain scans", 3 * scan, 1)


def uniform(bench):
    rows, queries = datasets.uniform()
    enter(bench, "uniform, 512k x 2,048", "uniform", rows, 2048, queries).against_pgvector("k = 10", 4, k=10)


def near_duplicates(bench, contest, rows, distance, target):
    """Each query is a stored hash with some of its bits flipped, so it has at least one match."""
    random = np.random.default_rng(10)
    flips = random.random((datasets.QUERIES, contest.width)).argsort() < random.integers(
        0, distance + 1, (datasets.QUERIES, 1)
    )
    queries = bench.queries(
        rows[random.integers(0, len(rows), datasets.QUERIES)] ^ np.packbits(flips, axis=1), OUR_QUERIES
    )
    near = Contest(bench, contest.label, contest.name, rows, contest.width, queries)
    near.against_pgvector(f"distance <= {distance}", target, "hamming", within=distance)


def hashes(bench):
    rows, queries = datasets.projections(64)
    contest = enter(bench, "hashes, 1M x 64", "hashes", rows, 64, queries)
    contest.against_pgvector("`hamming`, k = 10", 4, "hamming", k=10)
    contest.against_pgvector("`hamming`, k = 1,000", 1, "hamming", k=1000, count=32)
    near_duplicates(bench, contest, rows, 6, 25)
    own_column(bench, contest, "hamming(bits, %(bits)s::varbit)", "bit_count(bits # %(bits)s::varbit)")
    in_memory.preloaded(contest)
    in_memory.against_pgvector(contest, "k = 10", 40, "hamming", 10)
    in_memory.against_libraries(contest, "hamming")

    rows, queries = datasets.projections(256)
    near_duplicates(bench, enter(bench, "hashes, 1M x 256", "long_hashes", rows, 256, queries), rows, 31, 10)


def embeddings(bench):
    rows, queries = datasets.projections(1024)
    contest = enter(bench, "embeddings, 1M x 1,024", "embeddings", rows, 1024, queries, count=32)
    contest.against_pgvector("`hamming`, k = 10", None, "hamming", k=10, count=PEER_QUERIES)
    for k in (10, 100, 1000):
        contest.against_hand(f"`hamming`, k = {k:,}", "hamming", k, most_slower=1.1)
    in_memory.preloaded(contest)
    in_memory.against_pgvector(contest, "k = 10", 8, "hamming", 10)
    in_memory.against_libraries(contest, "hamming")


def awkward(bench):
    rows, queries = datasets.molecules()
    enter(bench, "100 molecules", "hundred", rows[:100], 2048, queries).against_hand("k = 10")

    tied = np.array(rows[:510_000])
    tied[::3] = queries[0]
    enter(bench, "510k molecules, a third alike", "tied", tied, 2048, [queries[0]] * datasets.QUERIES).against_hand(
        "k = 10, the query is that third"
    )


def own_column(bench, contest: Contest, call, by_hand):
    ours, peer = medians(contest.scan(f"binsim.{call}", 10), contest.scan(by_hand, 10))
    name = call.partition("(")[0]
    bench.report(contest.label, f"`binsim.{name}` on a user's column", ours, "written by hand", peer, 1 / 1.2)
