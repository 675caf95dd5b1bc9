"""The private PostgreSQL that runs when no database is configured."""

from binsim_db.local.server import LocalServer

__all__ = ["LocalServer"]
