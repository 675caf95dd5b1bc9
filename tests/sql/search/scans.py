"""Seeing which way a search went, and making it go a way that only large data would."""

from contextlib import contextmanager


def scans_of(sql, table, search, counted="idx_scan + seq_scan"):
    statement = f"SELECT {counted} FROM pg_stat_xact_user_tables WHERE relname = %s"
    with sql.transaction():
        (before,) = sql.execute(statement, [table]).fetchone()
        rows = search()
        return rows, sql.execute(statement, [table]).fetchone()[0] - before


@contextmanager
def retuned(sql, function, old, new):
    (real,) = sql.execute("SELECT pg_get_functiondef(%s::regproc)", [f"binsim.{function}"]).fetchone()
    assert old in real
    sql.execute(real.replace(old, new))
    try:
        yield
    finally:
        sql.execute(real)
