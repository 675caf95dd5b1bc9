"""Connections straight to shards, for work that must commit on all of them or on none."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import psycopg
from psycopg.conninfo import conninfo_to_dict

from binsim_db.core.errors import SchemaError, ServerError
from binsim_db.postgres.cancelling import CANCEL_TIMEOUT_SECONDS
from binsim_db.postgres.connections import CONNECT_TIMEOUT_SECONDS, Connection, open_connection
from binsim_db.postgres.error_boundary import translate, why_no_connection
from binsim_db.postgres.shards.addresses import Address


@dataclass(frozen=True)
class Shard:
    address: Address
    connection: Connection

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Puts this shard's name before an error that is its fault."""
        try:
            try:
                yield
            except psycopg.Error as error:
                raise translate(error) from error
        except (ServerError, SchemaError) as error:
            raise type(error)(f"{self.address}: {error.message.marked}") from error


def connect(address: Address, seconds: int | None = None) -> Shard:
    limit = min(seconds or CONNECT_TIMEOUT_SECONDS, CONNECT_TIMEOUT_SECONDS)
    try:
        return Shard(address, open_connection({"connect_timeout": limit} | conninfo_to_dict(address.conninfo)))
    except psycopg.Error as error:
        cause = why_no_connection(error)
    # This is outside the handler, because psycopg's error holds the password.
    raise ServerError(f"{address} is down: {cause}\nStart it, or give its new address to `binsim db move-shard`.")


@contextmanager
def connected(addresses: Sequence[Address], seconds: int | None = None) -> Iterator[list[Shard]]:
    with ExitStack() as stack:
        shards = []
        for address in addresses:
            shards.append(connect(address, seconds))
            stack.callback(shards[-1].connection.close)
        yield shards


def on_each[Result](shards: Sequence[Shard], work: Callable[[Shard], Result]) -> list[Result]:
    """Does the work on all at once. If it fails on one, the others are stopped."""

    def run(shard: Shard) -> Result:
        with shard.blamed():
            return work(shard)

    with ThreadPoolExecutor(max(1, len(shards)), "binsim-shard") as pool:
        futures = [pool.submit(run, shard) for shard in shards]
        try:
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            # PostgreSQL ignores a cancel between two statements, so it is repeated until the work has ended.
            while running := wait(futures, timeout=0.05).not_done:
                for shard, future in zip(shards, futures, strict=True):
                    with suppress(psycopg.Error):
                        if future in running:
                            shard.connection.cancel_safe(timeout=CANCEL_TIMEOUT_SECONDS)
            raise
        return [future.result() for future in futures]
