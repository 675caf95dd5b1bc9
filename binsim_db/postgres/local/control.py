"""Creates, starts and stops the local server.

Every process of the server inherits a locked file descriptor of its folder, so the lock is free exactly when
no such process is left. A pid file cannot tell us that after `kill -9` or a reboot.
"""

import fcntl
import logging
import os
import re
import shutil
import signal
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from binsim_db.core.errors import ServerError
from binsim_db.core.messages import Message, option
from binsim_db.postgres.local import account, places, programs, settings
from binsim_db.postgres.local.address import ServerAddress

PATIENCE_SECONDS = 300  # Recovery after a crash may have gigabytes of WAL to replay.
LARGEST_LOG_BYTES = 10_000_000


def start(server: ServerAddress) -> None:
    with _exclusive(server):
        if server.answers():
            return
        account.make_private_folder(server.folder)
        if is_running(server) and _pid_file(server)[-1:] == ["ready"] and not server.socket.exists():
            _shut_down(server)  # Its socket was cleaned away, or its home was moved.
        _wait(server, lambda: server.answers() or not is_running(server))
        if server.answers():
            return
        _launch(server)
        _wait(server, lambda: server.answers() or not is_running(server))
        if not server.answers():
            raise _failure(server, "did not start")


def stop(server: ServerAddress) -> bool:
    with _explained(server):
        if not server.folder.exists():
            return False
    with _exclusive(server):
        was_running = is_running(server)
        _shut_down(server)
        if server.socket.parent != server.folder:
            shutil.rmtree(server.socket.parent, ignore_errors=True)
        return was_running


def _launch(server: ServerAddress) -> None:
    is_new = not server.data.exists()
    tools = programs.find(None if is_new else int((server.data / "PG_VERSION").read_text()))
    account.make_private_folder(server.socket.parent)
    server.log.touch(mode=0o600)
    log_mode = "ab" if server.log.stat().st_size < LARGEST_LOG_BYTES else "wb"
    with _opened(server.folder) as descriptor, server.log.open(log_mode) as log:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        folder = _as_the_account_reaches(server.folder, descriptor)
        data = folder / server.data.name

        def run(*command: str | Path) -> None:
            if account.run(command, data=data, log=log, inherit=[descriptor]).returncode:
                raise _failure(server, "could not be created" if is_new else "did not start")

        # Files are written by the account: root must not follow links in a folder that is not its own.
        if is_new:
            shutil.rmtree(server.folder / "draft", ignore_errors=True)
            run(tools / "initdb", "--pgdata", folder / "draft", *settings.INITDB_OPTIONS)
            include = f"include '{settings.FILE_NAME}'\n"
            run("/bin/sh", "-c", 'printf %s "$1" >> "$0"', folder / "draft" / "postgresql.conf", include)
            (server.folder / "draft").rename(server.data)
            announcement = (
                f"No database is configured, so binsim runs its own PostgreSQL in {server.home}.\n"
                f"`binsim db stop` stops it; {option('database')} or BINSIM_DATABASE_URL chooses another."
            )
            logging.getLogger("binsim_db").warning(Message(announcement))
        run("/bin/sh", "-c", 'printf %s "$1" > "$0"', data / settings.FILE_NAME, settings.text(server))
        # Nothing is running, and PostgreSQL would believe these if their pid had been reused.
        (server.data / "postmaster.pid").unlink(missing_ok=True)
        Path(f"{server.socket}.lock").unlink(missing_ok=True)
        run(tools / "pg_ctl", "start", "--no-wait", "--silent")


def _as_the_account_reaches(folder: Path, descriptor: int) -> Path:
    """Root's home may lie under a folder that is closed to the account. The descriptor leads past it."""
    is_closed = any(not parent.stat().st_mode & stat.S_IXOTH for parent in folder.parents)
    return Path(f"/proc/self/fd/{descriptor}") if places.is_root() and is_closed else folder


def _shut_down(server: ServerAddress) -> None:
    _wait(server, lambda: bool(_pid_file(server)) or not is_running(server))
    if is_running(server):
        with suppress(ProcessLookupError, IndexError):
            os.kill(int(_pid_file(server)[0]), signal.SIGINT)  # This asks for PostgreSQL's fast shutdown.
        _wait(server, lambda: not is_running(server))


def _pid_file(server: ServerAddress) -> list[str]:
    """The words in the pid file. The pid comes first, and the server's state last."""
    try:
        return (server.data / "postmaster.pid").read_text(errors="replace").split()
    except FileNotFoundError:
        return []


def is_running(server: ServerAddress) -> bool:
    with _opened(server.folder) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        return False


def _wait(server: ServerAddress, is_done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_done():
        if time.monotonic() > deadline:
            raise ServerError(
                f"The local server is still starting or stopping after {PATIENCE_SECONDS} s.\n"
                f"Try again later, or read {server.log}."
            )
        time.sleep(0.02)


def _failure(server: ServerAddress, what: str) -> ServerError:
    causes = re.findall(r"(?:FATAL|PANIC|error): +(.*)", server.log.read_text(errors="replace")[-3000:])
    # Our own pings leave "the database system is starting up" and the like, which are not the cause.
    causes = [cause for cause in causes if not cause.startswith("the database system is")]
    if shutil.disk_usage(server.folder).free < settings.WAL_SEGMENT_BYTES:
        causes.append("its disk is full")  # The log had no room to say so.
    cause = f": {causes[-1]}" if causes else ""
    return ServerError(f"The local server {what}{cause}.\nIts log is {server.log}.")


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _explained(server: ServerAddress) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ServerError(
            f"The local server cannot use {error.filename or server.home}: {error.strerror}.\n"
            f"Set BINSIM_HOME to a folder that you can write to, or give {option('database', 'URL')}."
        ) from error


@contextmanager
def _exclusive(server: ServerAddress) -> Iterator[None]:
    """Only one command at a time starts or stops the server."""
    with _explained(server):
        server.home.mkdir(parents=True, exist_ok=True)
        with FileLock(server.home / "server.lock"):
            yield
