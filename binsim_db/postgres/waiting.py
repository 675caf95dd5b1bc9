"""Says whom a transaction is waiting for, when it waits for a lock for more than a moment."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from binsim_db.core.messages import quoted
from binsim_db.postgres.connections import Connection, open_connection, parameters_of

PATIENCE_SECONDS = 1.0
BLOCKERS_SHOWN = 3

logger = logging.getLogger("binsim_db.waiting")

# A prepared transaction has no process, and a role may not be allowed to see when another's transaction began.
_BLOCKERS = """
    SELECT DISTINCT pid, usename, application_name, extract(epoch FROM now() - xact_start)::bigint
    FROM pg_catalog.unnest(pg_catalog.pg_blocking_pids(%s)) pid LEFT JOIN pg_catalog.pg_stat_activity USING (pid)
    ORDER BY pid"""


@contextmanager
def reporting_waits(connection: Connection) -> Iterator[None]:
    """Logs the waits of the connection's open transaction. It does nothing unless the log is read at level INFO."""
    if not logger.isEnabledFor(logging.INFO):
        yield
        return
    # Behind a pooler, only the server knows which of its processes runs this transaction.
    ((pid,),) = connection.execute("SELECT pg_catalog.pg_backend_pid()").fetchall()
    address = parameters_of(connection)
    finished = threading.Event()
    # The thread is never joined, so a pooler with no connection to spare cannot hold up the work.
    threading.Thread(target=_watch, args=(connection, pid, address, finished), daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _watch(watched: Connection, pid: int, address: dict[str, Any], finished: threading.Event) -> None:
    """A waiting connection cannot be asked anything, so this asks the same server on a second one."""
    observer = None
    reported: set[int] = set()
    with suppress(psycopg.Error), ExitStack() as stack:  # The work itself does not depend on this remark.
        while not finished.wait(PATIENCE_SECONDS):
            if watched.pgconn.transaction_status != TransactionStatus.ACTIVE:
                continue
            observer = observer or stack.enter_context(open_connection(address))
            blockers = observer.execute(_BLOCKERS, [pid]).fetchall()
            pids = {blocker[0] for blocker in blockers}
            if pids - reported and not finished.is_set():
                named = "; ".join(_described(*blocker) for blocker in blockers[:BLOCKERS_SHOWN])
                rest = f"; and {len(blockers) - BLOCKERS_SHOWN} more" if len(blockers) > BLOCKERS_SHOWN else ""
                logger.info(f"Waiting for another transaction to commit or roll back: {named}{rest}.")
            reported |= pids


def _described(pid: int, user: str | None, application: str | None, seconds: int | None) -> str:
    if pid == 0:
        return "a prepared transaction, which pg_prepared_xacts lists"
    facts = [
        f"server process {pid}",
        user and f"role {quoted(user)}",
        application and f"application {quoted(application)}",
        seconds and f"open for {seconds:,} s",
    ]
    return ", ".join(fact for fact in facts if fact)
