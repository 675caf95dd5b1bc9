"""Runs requests in threads, so many at a time, and stops one when its time is up or its caller has left."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from starlette.responses import Response
from starlette.types import Receive

from binsim_db.postgres.cancelling import Cancellation, adopt
from binsim_db.web.errors import Refusal

UNWATCHED_SECONDS = 0.1  # Most requests end sooner, and so never pay for being watched.
CANCEL_EVERY_SECONDS = 0.25
# A write may commit just as it is cancelled. So we wait this long for the outcome before we answer that it was stopped.
GRACE_SECONDS = 2


class Lane:
    """Requests of one kind. Slow kinds have a lane of their own, so that they cannot hold up searches.

    Only the event loop calls it, so its count needs no lock.
    """

    def __init__(self, name: str, threads: int, waiting: int, seconds: float) -> None:
        self.seconds, self.capacity = seconds, threads + waiting
        self.taken = 0
        self._pool = ThreadPoolExecutor(threads, f"binsim-{name}")
        self._stopping: set[asyncio.Task[None]] = set()  # The loop itself keeps only weak references to tasks.

    @property
    def is_full(self) -> bool:
        return self.taken >= self.capacity

    @contextmanager
    def place(self) -> Iterator[None]:
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1

    async def run(self, job: Callable[[], Response], receive: Receive) -> Response:
        cancellation = Cancellation()

        def governed() -> Response:
            adopt(cancellation)
            cancellation.check()
            return job()

        submitted = self._pool.submit(governed)
        work = asyncio.wrap_future(submitted)
        await asyncio.wait([work], timeout=min(UNWATCHED_SECONDS, self.seconds))
        if work.done():
            return work.result()
        departure = asyncio.create_task(_departure(receive))
        try:
            remaining = max(0, self.seconds - UNWATCHED_SECONDS)
            either: list[asyncio.Future[Any]] = [work, departure]
            await asyncio.wait(either, timeout=remaining, return_when=asyncio.FIRST_COMPLETED)
            has_left = departure.done()
        finally:
            departure.cancel()
        if work.done():
            return work.result()
        if not submitted.cancel():
            self._stop(work, cancellation)
            await asyncio.wait([work], timeout=GRACE_SECONDS)
            if work.done() and work.exception() is None:
                return work.result()
        if has_left:
            raise Refusal("cancelled", "The caller left.")
        raise Refusal("timeout", f"This took more than {self.seconds:g} s, so it was stopped. Ask for less at a time.")

    def _stop(self, work: asyncio.Future[Response], cancellation: Cancellation) -> None:
        async def insist() -> None:
            while not work.done():
                await asyncio.to_thread(cancellation.cancel)
                await asyncio.wait([work], timeout=CANCEL_EVERY_SECONDS)
            work.exception()  # Otherwise asyncio would log it.
            self.taken -= 1

        self.taken += 1  # The work keeps a place until it has really ended.
        cancellation.is_requested = True
        task = asyncio.create_task(insist())
        self._stopping.add(task)
        task.add_done_callback(self._stopping.discard)

    async def drained(self) -> None:
        await asyncio.gather(*self._stopping)


async def _departure(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
