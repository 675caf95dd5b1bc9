"""A Python mapping of key to items."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any

import pyarrow as pa

from binsim_db.bits.arrays import TEXT, texts_of
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import quoted
from binsim_db.formats.common.values import text_of
from binsim_db.formats.table import Expected, ItemBlock, ItemTable, Locations, check_options

SOURCE = "the mapping"
ENTRIES_AT_ONCE = 50_000


@contextmanager
def read(mapping: Mapping[Any, Any], options: IngestOptions, expected: Expected) -> Iterator[ItemTable]:
    check_options(options, (), "a mapping of key to items")
    yield ItemTable(SOURCE, _blocks(mapping), "the mapping's keys")


def _blocks(mapping: Mapping[Any, Any]) -> Iterator[ItemBlock]:
    entries = iter(mapping.items())
    for start in range(0, len(mapping), ENTRIES_AT_ONCE):
        some = list(islice(entries, ENTRIES_AT_ONCE))
        yield ItemBlock(
            Locations.consecutive(SOURCE, "entry", start + 1, len(some)),
            texts_of([text_of(key) for key, _ in some]),
            pa.array([_item_names(key, items) for key, items in some], pa.large_list(TEXT)),
        )


def _item_names(key: object, items: object) -> list[str | None]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"The items of {quoted(key)} must be a list or a set, not {type(items).__name__}.")
    names = [text_of(item) for item in items]
    # A set's order changes from run to run, and the attributes' positions should not.
    return sorted(names, key=str) if isinstance(items, set | frozenset) else names
