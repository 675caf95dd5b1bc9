"""Where the local server keeps things."""

import os
from pathlib import Path

lazy from platformdirs import user_cache_path, user_data_path


def is_root() -> bool:
    return os.geteuid() == 0


def home() -> Path:
    if chosen := os.environ.get("BINSIM_HOME"):
        return Path(chosen)
    if is_root():
        return Path("/var/lib/binsim")

    return user_data_path("binsim")


def cache() -> Path:
    """The folder for a fetched PostgreSQL, which every home shares."""
    if chosen := os.environ.get("BINSIM_CACHE"):
        return Path(chosen).expanduser().resolve()
    if is_root():
        return Path("/var/cache/binsim")

    return user_cache_path("binsim")
