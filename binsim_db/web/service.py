"""What all requests share, and what a route's function is given."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from binsim_db import Collection, Database, NotFoundError, SchemaError
from binsim_db.bits.workers import cores
from binsim_db.core.messages import quoted
from binsim_db.postgres import cancelling
from binsim_db.web.access import Right, Tokens
from binsim_db.web.lanes import Lane
from binsim_db.web.options import ServeOptions
from binsim_db.web.preloading import Preloader

# With the health check and preloading, these stay within the connections that a Database may open.
MOST_THREADS, LONG_THREADS = 24, 2
WAITING, LONG_WAITING = 48, 4
HEALTH_SECONDS, HEALTH_WAITING = 3, 16
MOST_REMEMBERED = 64


@dataclass
class Progress:
    """Objects read by an ingest, which knows no total, or steps of other long work."""

    done: int = 0
    total: int | None = None

    def advance(self, steps: int, total: int | None = None) -> None:
        cancelling.check()
        self.done, self.total = self.done + steps, total


class Recent:
    """Keeps what was read for a moment, so that a burst of requests reads it once."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[float, Any]] = {}

    def get[Value](self, key: Hashable, read: Callable[[], Value], lifetime: Callable[[float], float]) -> Value:
        """`lifetime` gives the seconds for which to keep it, from the seconds that it took to read."""
        kept, start = self._kept, time.monotonic()
        until, value = kept.get(key, (0, None))
        if start >= until:
            value, now = read(), time.monotonic()
            for other, (end, _) in list(kept.items()):
                if end < now or len(kept) >= MOST_REMEMBERED:
                    kept.pop(other, None)
            kept[key] = now + lifetime(now - start), value
        return value  # type: ignore[no-any-return]

    def forget(self) -> None:
        self._kept = {}  # A read that is under way then writes into the old one.


class Service:
    def __init__(self, db: Database, options: ServeOptions) -> None:
        self.db, self.tokens = db, Tokens(options)
        threads = min(MOST_THREADS, max(8, 2 * cores()))
        self.lanes = {
            "quick": Lane("quick", threads, WAITING, options.timeout or 0),
            "long": Lane("long", LONG_THREADS, LONG_WAITING, options.long_timeout or 0),
            "health": Lane("health", 1, HEALTH_WAITING, HEALTH_SECONDS),
        }
        self.preloader = Preloader(db, options.memory)
        self.recent = Recent()
        self.jobs: dict[tuple[Right, str], Progress] = {}
        self._handles = Recent()

    def collection(self, name: str) -> Collection:
        """A handle holds only a name, so a kept one is never out of date. Keeping it saves a round trip."""
        return self._handles.get(name, lambda: self._find(name), lambda _: 3600)

    def _find(self, name: str) -> Collection:
        try:
            return self.db.collection(name)
        except SchemaError:
            if self.db.status().schema_revision is None:
                raise NotFoundError(f"There is no collection {quoted(name)}: nothing has been loaded yet.") from None
            raise


@dataclass(frozen=True)
class Call:
    """One request, as the function of its route sees it."""

    service: Service
    right: Right
    progress: Progress

    @property
    def db(self) -> Database:
        return self.service.db

    def collection(self, name: str) -> Collection:
        return self.service.collection(name)
