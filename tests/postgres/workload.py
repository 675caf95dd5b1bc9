"""A collection large enough to be indexed, and the answers that any deployment must give for it."""

import numpy as np

from tests.servers import execute

OBJECTS, WIDTH = 6_000, 256


def write_fingerprints(path, objects=OBJECTS, prefix="m", width=WIDTH):
    random = np.random.default_rng(0)
    families = random.random((objects // 20, width)) < 0.04
    bits = families[random.integers(len(families), size=objects)] | (random.random((objects, width)) < 0.01)
    rows = np.packbits(bits, axis=1, bitorder="little")
    lines = (f"{row.tobytes().hex()}\t{prefix}{number}\n" for number, row in enumerate(rows))
    path.write_text(f"#FPS1\n#num_bits={width}\n" + "".join(lines))
    return path


def answers(db):
    molecules = db.collection("molecules")
    return [molecules.search(f"m{number}", k=5) for number in (0, 1, 2)]


def contents(url):
    """Everything that a user can see of the stored collections."""
    return execute(
        url,
        "SELECT (SELECT array_agg(c::text ORDER BY name) FROM binsim.collections c),"
        " (SELECT count(*) FROM binsim.attributes),"
        " (SELECT md5(string_agg(key || bits, '' ORDER BY collection, key)) FROM binsim.objects)",
    )


def searches_through_the_index(connection):
    with connection.transaction():
        reads = "SELECT idx_scan + seq_scan FROM pg_stat_xact_user_tables WHERE relname = '_slice'"
        before = connection.execute(reads).fetchone()
        connection.execute("SELECT * FROM binsim.nearest('molecules', 'm0', 5)")
        return connection.execute(reads).fetchone() > before
