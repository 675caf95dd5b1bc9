"""Keeps the settings of a server, role or caller from changing our results.

Nothing here outlasts a transaction, so it also holds behind a pooler in transaction mode.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.types.datetime import TimestamptzLoader

# These decide how values are written as text and read from it. Two settings are left alone, because they give a
# user's own query its meaning: `search_path`, and `TimeZone`, which says on which day a moment falls.
FOR_EVERY_TRANSACTION = {
    "DateStyle": "ISO",  # This keeps the order of day and month for input.
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "standard_conforming_strings": "on",
    "array_nulls": "on",
    "transform_null_equals": "off",
    "quote_all_identifiers": "off",
}


def set_local(settings: Mapping[str, str]) -> str:
    """The statements that apply these settings until the transaction ends."""
    return "; ".join(f"SET LOCAL {name} = {value}" for name, value in settings.items())


@contextmanager
def overridden(connection: psycopg.Connection[Any], settings: Mapping[str, str]) -> Iterator[None]:
    """Applies settings within a transaction that goes on afterwards, and so needs its own settings back.

    After an error, the rollback to the enclosing savepoint restores them.
    """
    read = ", ".join(f"pg_catalog.current_setting('{name}')" for name in settings)
    (earlier,) = connection.execute(f"SELECT {read}; {set_local(settings)}").fetchall()
    yield
    restore = ", ".join(f"pg_catalog.set_config('{name}', %s, true)" for name in settings)
    connection.execute(f"SELECT {restore}", earlier)


class _UtcLoader(TimestamptzLoader):
    def load(self, data: Buffer) -> datetime:
        moment = super().load(data)
        try:
            return moment.astimezone(UTC)
        except OverflowError:
            raise psycopg.DataError(f"in UTC, the time {moment} is outside the years 1 to 9999") from None


class UtcCursor(psycopg.ServerCursor[Any]):
    """The cursor that streams a user's query. It gives each `timestamptz` in UTC, whatever the session's zone."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.adapters.register_loader("timestamptz", _UtcLoader)

    def close(self) -> None:
        # psycopg locks the connection even for a closed cursor. The garbage collector may call this at any moment, so
        # perhaps in a thread that holds that very lock.
        if not self.closed:
            super().close()
