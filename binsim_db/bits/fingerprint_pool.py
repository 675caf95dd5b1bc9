"""Makes fingerprints on all cores.

RDKit holds Python's lock, so this takes processes. They are new interpreters, and not those of `multiprocessing`, which
would either fork a program that may have threads, or run the caller's script again.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue

from binsim_db.bits.fingerprints import Fingerprints, Job, fingerprints
from binsim_db.bits.workers import cores

JOB_STRUCTURES = 1_000
JOBS_AHEAD = 8  # for each worker, so that none waits while the caller prepares more
_PROGRAM = "from binsim_db.bits.fingerprints import serve; serve()"


def fingerprinted[Label](
    jobs: Iterable[tuple[Label, Job]], structures: int
) -> Generator[tuple[Label, Fingerprints | None]]:
    """Each job's result, in order. It is None if its worker died. Close the generator to end the workers."""
    count = min(cores(), structures // JOB_STRUCTURES)
    if count < 2:
        yield from ((label, fingerprints(job)) for label, job in jobs)
        return
    workers: list[subprocess.Popen[bytes]] = []
    idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()

    def ask(job: Job) -> Fingerprints | None:
        worker = idle.get()
        assert worker.stdin
        assert worker.stdout
        try:
            pickle.dump(job, worker.stdin)
            worker.stdin.flush()
            answer: Fingerprints = pickle.load(worker.stdout)
            return answer
        except OSError, EOFError, pickle.UnpicklingError:
            return None
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(count, "binsim")
    pending: deque[tuple[Label, Future[Fingerprints | None]]] = deque()
    try:
        for _ in range(count):
            workers.append(_started())
            idle.put(workers[-1])
        for label, job in jobs:
            pending.append((label, threads.submit(ask, job)))
            if len(pending) > JOBS_AHEAD * count:
                label, oldest = pending.popleft()
                yield label, oldest.result()
        yield from ((label, future.result()) for label, future in pending)
    finally:
        for worker in workers:
            worker.kill()
        threads.shutdown(cancel_futures=True)
        for worker in workers:
            with suppress(OSError), worker:  # Leaving it closes the pipes and waits for the process.
                pass


def _started() -> subprocess.Popen[bytes]:
    """In a session of its own, Ctrl-C reaches only us. If we are killed, it ends when it finds its pipes closed."""
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,
    )
