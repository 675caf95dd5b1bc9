"""The private PostgreSQL that runs when no database is configured."""

from binsim_db.postgres.local.server import LocalServer

__all__ = ["LocalServer"]
