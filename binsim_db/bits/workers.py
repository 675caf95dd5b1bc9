"""Runs a job on all cores, a part at a time, and gives the results in order."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")
Result = TypeVar("Result")

CALM_PARTS = 8  # after a part was too large, this many must fit before a larger one is tried


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def mapped(job: Callable[[Item], Result], items: Iterable[Item], most_threads: int = 64) -> Iterator[Result]:
    """Like `Executor.map`, but it reads only a few items ahead."""
    threads = min(cores(), most_threads)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads, "binsim") as pool:
        for item in items:
            pending.append(pool.submit(job, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def in_parts(
    job: Callable[[slice], Result | None], count: int, largest: int, stop: NDArray[np.bool_] | None = None
) -> Generator[tuple[slice, Result], None, None]:
    """`job` returns None if a part of several rows has too large a result, and then gets smaller parts.

    Only a few parts are ahead of the reader, so memory stays bounded. `stop` is set when the reader leaves.
    """
    threads = cores()
    pending: deque[tuple[slice, Future[Result | None]]] = deque()
    size, start, calm = min(largest, -(-count // threads)), 0, 0
    pool = ThreadPoolExecutor(threads, "binsim")
    try:
        while pending or start < count:
            while start < count and len(pending) <= threads:
                part = slice(start, min(start + size, count))
                pending.append((part, pool.submit(job, part)))
                start = part.stop
            part, future = pending.popleft()
            result = future.result()
            if result is None:
                while pending:
                    pending.pop()[1].cancel()
                size, start, calm = max(1, (part.stop - part.start) // 4), part.start, 0
                continue
            calm += 1
            if calm == CALM_PARTS:
                size, calm = min(largest, 2 * size), 0
            yield part, result
    finally:
        if stop is not None:
            stop[0] = True
        pool.shutdown(wait=False, cancel_futures=True)
