"""Runs a job on all cores, a part at a time, and gives the results in order."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

FITS_BEFORE_GROWING = 8  # After a part was too large, this many must fit before a larger one is tried.


def cores() -> int:
    return os.process_cpu_count() or 1


def mapped[Item, Result](
    job: Callable[[Item], Result], items: Iterable[Item], most_threads: int = 64
) -> Iterator[Result]:
    """Like `map` on all cores. It reads only a few items ahead."""
    threads = min(cores(), most_threads)
    with ThreadPoolExecutor(threads, "binsim") as pool:
        yield from pool.map(job, items, buffersize=threads)


def in_parts[Result](
    job: Callable[[slice], Result | None], count: int, largest: int, stop: NDArray[np.bool_] | None = None
) -> Generator[tuple[slice, Result]]:
    """Cuts `count` rows into parts of at most `largest`, and yields each part with the result of `job` for it.

    If the result for several rows is too large to hold, `job` returns None and is then given smaller parts.
    Only a few parts run ahead of the reader, so memory stays bounded. `stop` is set when the reader leaves.
    """
    threads = cores()
    pending: deque[tuple[slice, Future[Result | None]]] = deque()
    size, start, fits = min(largest, -(-count // threads)), 0, 0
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
                size, start, fits = max(1, (part.stop - part.start) // 4), part.start, 0
                continue
            fits += 1
            if fits == FITS_BEFORE_GROWING:
                size, fits = min(largest, 2 * size), 0
            yield part, result
    finally:
        if stop is not None:
            stop[0] = True
        pool.shutdown(wait=False, cancel_futures=True)
