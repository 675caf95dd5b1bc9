"""Throw-away PostgreSQL servers with the peers' extensions, from conda-forge."""

import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import psycopg

from binsim_db.postgres.local import LocalServer, programs

PACKAGES = {
    "pgvector": (18, ["pgvector"]),
    "rdkit": (17, ["rdkit-postgresql"]),  # the cartridge has no build for 18
    "oldest": (15, []),
}


def server(kind, buffers="5GB"):
    """The product's own local server, with its own settings, but room in its buffers for both sides' data."""
    major, extensions = PACKAGES[kind]
    return _running(major, programs.fetch(major, extensions), buffers)


def coordinating():
    """conda-forge has no PL/Proxy, so this is Debian's PostgreSQL 15 with the package postgresql-15-plproxy."""
    return _running(15, programs.DEBIAN_VERSIONS / "15" / "bin", "128MB")


@contextmanager
def _running(major, folder, buffers):
    with tempfile.TemporaryDirectory(prefix="binsim-benchmark-") as home:
        Path(home).chmod(0o755)  # A coordinator that runs under another account must reach its socket.
        local = LocalServer(Path(home))
        try:
            with patch.object(programs, "installed", lambda: {major: folder}):
                local.start()
                with psycopg.connect(local.url, autocommit=True) as conn:
                    conn.execute(f"ALTER SYSTEM SET shared_buffers = '{buffers}'")
                restart(local)
                yield local
        finally:
            local.stop()


def restart(local):
    local.stop()
    local.start()
