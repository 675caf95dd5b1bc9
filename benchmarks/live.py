"""A shop's table that a collection follows: writes, upkeep and tenants, with no Python beside the database."""

import statistics

import numpy as np

from benchmarks import datasets
from benchmarks.contest import Contest
from benchmarks.harness import duration, race, timed
from benchmarks.molecules import LABEL

DATA = "products, 1M"
PRODUCTS, ONE_AT_A_TIME, TAGS, TENANTS = 10**6, 50_000, 5000, 300
COLUMNS = "id integer PRIMARY KEY, tenant_id integer NOT NULL, tags text[], price numeric"
FOLLOW = """SELECT binsim.follow('product', 'product', key => 'id', items => 'tags', metadata => '{tenant_id,price}',
    tenant => 'tenant_id')"""
BY_HAND = """
    SELECT similarity FROM (
        SELECT shared::float8 / (cardinality(tags) + cardinality(%(tags)s::text[]) - shared) AS similarity
        FROM plain, LATERAL (SELECT count(*) FROM unnest(tags) tag WHERE tag = ANY (%(tags)s::text[])) counted (shared)
        WHERE tenant_id = %(tenant)s) scored
    WHERE similarity >= %(least)s ORDER BY 1 DESC LIMIT 10"""
OURS = """SELECT similarity FROM binsim.nearest('product', k => 10, present => %(tags)s::text[],
    min_similarity => nullif(%(least)s::float8, 0), filter => %(filter)s::jsonpath)"""


def by_zipf(random, choices, shape):
    weights = 1 / np.arange(1, choices + 1)
    return random.choice(choices, shape, p=weights / weights.sum())


def products(count, seed):
    random = np.random.default_rng(seed)
    tenants, prices = by_zipf(random, TENANTS, count).tolist(), random.integers(1, 1000, count).tolist()
    for number, tags in enumerate(by_zipf(random, TAGS, (count, 11)).tolist()):
        yield number, tenants[number], [f"tag{tag}" for tag in set(tags)], prices[number]


def compared(ours, peer, inputs):
    """The median times of two functions, which must give the same numbers."""
    (our_times, our_answers), (peer_times, peer_answers) = race((ours, inputs), (peer, inputs))
    for mine, theirs in zip(our_answers, peer_answers, strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-9)
    return statistics.median(our_times), statistics.median(peer_times)


def shop(bench):
    bench.sql.execute(f"DROP TABLE IF EXISTS source, plain, product; CREATE TABLE source ({COLUMNS})")
    with bench.sql.cursor().copy("COPY source FROM STDIN") as copy:
        for row in products(PRODUCTS, seed=0):
            copy.write_row(row)
    for table in ("plain", "product"):
        bench.sql.execute(f"CREATE TABLE {table} ({COLUMNS}); CREATE INDEX ON {table} (tenant_id)")
    bench.sql.execute(FOLLOW)
    queries = [tags for _, _, tags, _ in products(60, seed=1 if bench.tuning else 2)]

    insert = f"INSERT INTO {{}} SELECT * FROM source WHERE id >= {ONE_AT_A_TIME}"
    both_tables(bench, "`INSERT ... SELECT`, index included", 8, insert)
    single_rows(bench)
    tenants(bench, queries[:15])
    containment(bench, queries[:15])
    self_kept(bench, queries)
    both_tables(bench, "`UPDATE` of a tenth of the prices", 4, "UPDATE {} SET price = price + 1 WHERE id % 10 = 0")
    both_tables(bench, "`UPDATE` of every price", 4, "UPDATE {} SET price = price + 1")


def both_tables(bench, task, most_slower, statement):
    seconds = {}
    for table in ("plain", "product"):
        bench.rest()
        seconds[table], _ = timed(lambda: bench.sql.execute(statement.format(table)))  # noqa: B023
    bench.report(DATA, task, seconds["product"], "a plain table", seconds["plain"], 1 / most_slower)


def single_rows(bench):
    rows = bench.fetch("SELECT * FROM source WHERE id < %s", [ONE_AT_A_TIME])
    bench.sql.execute("INSERT INTO plain SELECT * FROM source WHERE id < %s", [ONE_AT_A_TIME])
    bench.rest()
    times = [timed(lambda: bench.sql.execute("INSERT INTO product VALUES (%s, %s, %s, %s)", row))[0] for row in rows]  # noqa: B023
    median, rare, most = map(duration, np.percentile(times, [50, 99.9, 100]))
    outcome = f"median {median}; 99.9th percentile {rare} (goal: 50 ms); slowest {most}"
    bench.note(DATA, f"{ONE_AT_A_TIME:,} single-row inserts", outcome)
    bench.rest()


def tenants(bench, queries):
    sizes = bench.fetch("SELECT tenant_id, count(*) FROM plain GROUP BY 1 ORDER BY 2")
    for tenant, size in (sizes[0], sizes[len(sizes) // 2], sizes[-1]):
        for least in (0, 0.2):
            given = {"tenant": tenant, "least": least, "filter": f"$.tenant_id == {tenant}"}
            ours, peer = compared(
                lambda tags: bench.fetch(OURS, given | {"tags": tags}),  # noqa: B023
                lambda tags: bench.fetch(BY_HAND, given | {"tags": tags}),  # noqa: B023
                queries,
            )
            task = f"k = 10 in a tenant of {size:,}" + (f", similarity >= {least}" if least else "")
            goal = 15 if size == sizes[-1][1] else peer / (peer + 0.001)
            bench.report(DATA, task, ours, "hand-written SQL on the tenant's index", peer, goal)


def containment(bench, queries):
    bench.sql.execute("CREATE INDEX plain_tags ON plain USING gin (tags)")
    bench.rest()
    rarest = [sorted(tags, key=lambda tag: -int(tag[3:])) for tags in queries]
    ours, peer = compared(
        lambda tags: bench.fetch("SELECT key::int FROM binsim.objects_with('product', %s) ORDER BY 1", [tags]),
        lambda tags: bench.fetch("SELECT id FROM plain WHERE tags @> %s::text[] ORDER BY 1", [tags]),
        [[tags[2], tags[-2]] for tags in rarest],
    )
    bench.report(DATA, "`objects_with` two tags", ours, "`@>` on a GIN index", peer, 1 / 3)
    # The peer only counts the tags that go with one. It does not divide by how common each is, as `related` does.
    together = """SELECT count(*) FROM plain, unnest(tags) tag WHERE tags @> ARRAY[%(tag)s] AND tag <> %(tag)s
        GROUP BY tag ORDER BY 1 DESC LIMIT 10"""
    ours, peer = compared(
        lambda tag: bench.fetch("SELECT q FROM binsim.related('product', %s, measure => 'russell_rao')", [tag]),
        lambda tag: bench.fetch(together, {"tag": tag}),
        [tags[len(tags) // 2] for tags in rarest],
    )
    bench.report(DATA, "`related`, a middling tag", ours, "counting on a GIN index", peer, 1 / 3)
    bench.sql.execute("DROP INDEX plain_tags")


def self_kept(bench, queries):
    def search(tags):
        return bench.fetch("SELECT key, distance FROM binsim.nearest('product', present => %s)", [tags])

    ((before, answers),) = race((search, queries))
    bench.db.collection("product").optimize(full=True)
    bench.rest()
    ((after, same),) = race((search, queries))
    assert answers == same
    before, after = statistics.median(before), statistics.median(after)
    bench.report(DATA, "k = 10, with no upkeep by anyone", before, "after `optimize --full`", after, 1 / 2.5)


def optimized_in_sql(bench):
    rows, queries = datasets.molecules()
    contests = []
    for name in ("by_sql", "by_client"):
        bench.load(name, rows, 2048)
        contests.append(Contest(bench, LABEL, name, rows, 2048, bench.queries(queries, 90)))
    seconds, _ = timed(lambda: bench.sql.execute("SELECT binsim.optimize('by_sql', everything => true)"))
    bench.rest()
    sides = [contest.ours("asymmetric", k=10) for contest in contests]
    ours, peer = map(statistics.median, contests[0].run(sides, "asymmetric", k=10))
    bench.report(LABEL, "k = 10 after `binsim.optimize()`", ours, "the client's build", peer, 1 / 2.5)
    bench.note(LABEL, "`binsim.optimize()` in SQL", duration(seconds))
