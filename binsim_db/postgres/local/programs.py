"""Finds PostgreSQL's programs on this machine, or fetches conda-forge's."""

import asyncio
import logging
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from filelock import FileLock
lazy import rattler

from binsim_db.core.errors import ServerError
from binsim_db.core.messages import option
from binsim_db.postgres.error_boundary import one_line
from binsim_db.postgres.local import account, places
from binsim_db.postgres.revision import OLDEST_POSTGRESQL

FETCHED_MAJOR = 18
DEBIAN_VERSIONS = Path("/usr/lib/postgresql")
PROGRAMS = ("postgres", "initdb", "pg_ctl")


def find(major: int | None = None) -> Path:
    """The folder of programs of that major version, or else of the newest that is installed."""
    versions = installed()
    major = major or max(versions, default=FETCHED_MAJOR)
    return versions.get(major) or fetch(major)


def installed() -> dict[int, Path]:
    """The folders of usable server programs, by major version."""
    versions: dict[int, Path] = {}
    for folder in dict.fromkeys(_likely_folders()):
        if (major := _major_version(folder)) >= OLDEST_POSTGRESQL:
            versions.setdefault(major, folder)
    return versions


def fetch(major: int, extensions: Sequence[str] = ()) -> Path:
    """A conda environment cannot be moved, so it is installed in place and marked as complete at the end."""
    cache = places.cache()
    prefix = cache / "-".join(["postgresql", str(major), *extensions])
    done = prefix / ".complete"
    umask = os.umask(0o022)  # The server's account may not be ours.
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "fetch.lock"):
            if not done.exists():
                logging.getLogger("binsim_db").warning(f"Fetching PostgreSQL {major} from conda-forge into {prefix}")
                shutil.rmtree(prefix, ignore_errors=True)
                _download(major, extensions, prefix, cache / "downloads")
                done.touch()
    finally:
        os.umask(umask)
    if _major_version(prefix / "bin") != major:
        raise ServerError(
            f"The account {account.account().pw_name} cannot run the PostgreSQL in {prefix}.\n"
            "Remove that folder, or set BINSIM_CACHE to one that the account can enter."
        )
    return prefix / "bin"


def _likely_folders() -> Iterator[Path]:
    for entry in os.get_exec_path():
        if program := shutil.which("postgres", path=entry):
            yield Path(program).resolve().parent
    if pg_config := shutil.which("pg_config"):
        with suppress(OSError):
            answer = account.run([pg_config, "--bindir"])
            if answer.returncode == 0:
                yield Path(answer.stdout.strip())
    yield from DEBIAN_VERSIONS.glob("*/bin")


def _major_version(folder: Path) -> int:
    """The version of the server in this folder, or 0 if there is none that the account can run."""
    with suppress(OSError):
        if all((folder / program).is_file() for program in PROGRAMS):
            answer = account.run([folder / "postgres", "--version"])
            if version := re.search(r"\(PostgreSQL\) (\d+)", answer.stdout):
                return int(version[1])
    return 0


def _download(major: int, extensions: Sequence[str], prefix: Path, downloads: Path) -> None:
    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"postgresql {major}.*", *extensions],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty())

    try:
        # This runs in another thread, because a notebook's own thread already runs an event loop.
        with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as thread:
            task = loop.create_task(solve_and_install())
            try:
                thread.submit(loop.run_until_complete, task).result()
            finally:
                loop.call_soon_threadsafe(task.cancel)  # Ctrl-C must stop the download too.
    except Exception as error:  # rattler's errors have no common base class.
        raise ServerError(
            f"PostgreSQL {major} could not be fetched from conda-forge: {one_line(str(error))[:300]}\n"
            f"Check the network, install PostgreSQL {major} yourself, or give {option('database', 'URL')}."
        ) from error
    shutil.rmtree(downloads, ignore_errors=True)
