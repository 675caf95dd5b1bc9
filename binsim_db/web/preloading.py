"""Keeps the collections that gain from it preloaded, within one budget for all of them."""

import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from binsim_db import BinsimError, Collection, Database
from binsim_db.core.memory import default_budget
from binsim_db.core.results import CollectionSummary, Preloaded
from binsim_db.postgres.cancelling import Cancellation, adopt
from binsim_db.web.errors import log_fault

FEWEST_OBJECTS = 10_000  # The database alone searches fewer as quickly.
SECONDS_BETWEEN_LOOKS = 3
SHARE_OF_TIME = 0.01  # A look counts every object, so where that is slow the looks are further apart.
LONGEST_PAUSE = 120
SECONDS_TO_STOP = 5
# A copy follows its collection by itself. Room is set aside for it to grow this much, and then it is loaded again.
GROWTH = 1.25


@dataclass(frozen=True)
class _Copy:
    collection: Collection
    of: CollectionSummary  # as it was when it was loaded
    size: Preloaded

    def still_fits(self, now: CollectionSummary | None) -> bool:
        if now is None or now.attributes > GROWTH * self.of.attributes:
            return False
        return self.of.objects / GROWTH <= now.objects <= GROWTH * self.of.objects


class Preloader:
    def __init__(self, db: Database, megabytes: int | None) -> None:
        self._db = db
        self._budget = default_budget() if megabytes is None else megabytes * 1_000_000
        self._copies: dict[str, _Copy] = {}
        self._counting_times = deque([0.0], maxlen=3)  # One slow count may only have waited for a lock.
        self._stopping, self._cancellation = threading.Event(), Cancellation()
        self._thread = threading.Thread(target=self._keep, name="binsim-preloader", daemon=True)

    def size(self) -> Preloaded:
        sizes = [copy.size for copy in list(self._copies.values())]
        return Preloaded(sum(size.objects for size in sizes), sum(size.bytes for size in sizes))

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._cancellation.cancel()
        self._thread.join(SECONDS_TO_STOP)

    def look(self) -> None:
        """Frees the copies that no longer fit their collections, and then loads what there is room for."""
        if self._db.has_shards and not self._copies:  # They search their own objects.
            return
        start = time.monotonic()
        wanted = {each.name: each for each in self._db.collections() if each.objects >= FEWEST_OBJECTS}
        self._counting_times.append(time.monotonic() - start)
        if outdated := [name for name, copy in self._copies.items() if not copy.still_fits(wanted.get(name))]:
            # Those that lacked room may now have it.
            lacking = [name for name, copy in self._copies.items() if GROWTH * copy.size.objects < copy.of.objects]
            for name in {*outdated, *lacking}:
                self._copies.pop(name).collection.unload()
        for summary in sorted(wanted.values(), key=lambda each: each.objects):
            if summary.name not in self._copies:
                self._load(summary)

    def _load(self, summary: CollectionSummary) -> None:
        collection = self._db.collection(summary.name)
        self._copies[summary.name] = _Copy(collection, summary, Preloaded(0, 0))  # A lack of memory is not met twice.
        try:
            size = collection.preload(max(0, int(self._budget - GROWTH * self.size().bytes)))
        except BinsimError:
            del self._copies[summary.name]
            raise
        self._copies[summary.name] = _Copy(collection, summary, size)
        if not size.objects:
            collection.unload()

    def _keep(self) -> None:
        adopt(self._cancellation)
        while self._budget and not self._stopping.is_set():
            try:
                with suppress(BinsimError):  # Requests report a database that is away, and the next look tries again.
                    self.look()
            except Exception as error:
                log_fault("Preloading", error)
            pause = min(min(self._counting_times) / SHARE_OF_TIME, LONGEST_PAUSE)
            self._stopping.wait(max(SECONDS_BETWEEN_LOOKS, pause))
