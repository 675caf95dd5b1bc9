"""Typed values, from Python or from Arrow, as the text of cells."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from itertools import batched, chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import TEXT, encoded, joined, texts_of
from binsim_db.core.column_words import columns_named
from binsim_db.core.errors import InputError
from binsim_db.core.exact_json import is_finite, json_text
from binsim_db.core.words import fold
from binsim_db.formats.table import LIST_SEPARATOR, CellType, Locations, TextBlock, TextTable, rows_per_block

EXACT_INTEGERS = 2**53  # A float past this has lost digits, and must not pass for an integer.
PERIOD = "pandas.period"
LISTS = (list, tuple, set, frozenset, np.ndarray)
JSON_VALUES = (bool, int, float, Decimal, dict, np.number, np.bool_, *LISTS)

type NumberedRow = tuple[int, Sequence[str | None]]


def text_of(value: Any) -> str | None:
    if value is None or type(value) is str:
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):  # In nanoseconds, NumPy would give a bare number.
        return text_of(value.astype(f"{value.dtype.kind}8[us]").item())
    if isinstance(value, np.generic):
        value = float(str(value)) if isinstance(value, np.floating) else value.item()
    if isinstance(value, float | Decimal):
        if not is_finite(value):
            return None if math.isnan(value) else json.dumps(str(value))
        return str(int(value)) if -EXACT_INTEGERS < value < EXACT_INTEGERS and value == int(value) else str(value)
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NA or value is pandas.NaT):
        return None
    if pandas and isinstance(value, pandas.Period):
        value = value.start_time
    if isinstance(value, datetime) and value.tzinfo is None and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | memoryview):
        return value.hex()
    return json_text(value, 2) if isinstance(value, JSON_VALUES) else str(value)


def items_text(value: Any) -> str | None:
    if isinstance(value, LISTS):
        return "".join((text_of(item) or "") + LIST_SEPARATOR for item in value)
    return text_of(value)


def is_named(name: str, wanted: Iterable[str] | None) -> bool:
    """Whether a column is among an option's names and patterns."""
    return any(columns for _, columns in columns_named(list(wanted or ()), {fold(name): 0}))


def type_of_values(kinds: Iterable[type]) -> CellType:
    is_json = {issubclass(kind, JSON_VALUES) for kind in kinds if kind is not type(None)}
    return "guessed" if len(is_json) > 1 else "json" if True in is_json else "text"


def type_of_arrow(kind: pa.DataType) -> CellType:
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        return type_of_arrow(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType) and kind.extension_name != PERIOD:
        return "json" if kind == pa.json_() else type_of_arrow(kind.storage_type)
    tests = (pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return "json" if pa.types.is_nested(kind) or any(test(kind) for test in tests) else "text"


def arrow_texts(column: pa.Array, *, holds_items: bool) -> pa.Array:
    """The same texts as `text_of` gives, without Python for each cell where Arrow can do it."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return arrow_texts(column.dictionary, holds_items=holds_items).take(column.indices)
    if isinstance(kind, pa.BaseExtensionType) and kind.extension_name == PERIOD:
        return texts_of([text_of(period) for period in kind.to_pandas_dtype().__from_arrow__(column)])
    if pa.types.is_boolean(kind):
        return texts_of(["false", "true"]).take(column.cast(pa.int8()))
    if pa.types.is_integer(kind) or kind in (pa.string(), TEXT, pa.string_view(), pa.null()):
        return column.cast(TEXT)
    if holds_items and (pa.types.is_list(kind) or pa.types.is_large_list(kind)):
        members = arrow_texts(column.values, holds_items=False).fill_null("")
        lists = pa.LargeListArray.from_arrays(column.offsets.cast(pa.int64()), members)
        texts = pc.binary_join(lists, pa.scalar(LIST_SEPARATOR, TEXT))
        ended = joined(texts, LIST_SEPARATOR)
        return pc.if_else(column.is_valid(), ended, None)
    if kind in (pa.float32(), pa.float64()):  # Going by their shortest digits keeps 0.1 as 0.1.
        coded = column.dictionary_encode()
        numbers = coded.dictionary.cast(TEXT).cast(pa.float64()).to_pylist()
        return texts_of([text_of(number) for number in numbers]).take(coded.indices)
    return texts_of([(items_text if holds_items else text_of)(value) for value in column.to_pylist()])


def blocks_of_rows(rows: Iterator[NumberedRow], columns: int, source: str, unit: str) -> Iterator[TextBlock]:
    """From rows of texts that all have this many cells."""
    for some in batched(rows, rows_per_block(4 * columns), strict=False):
        numbers, cells = zip(*some, strict=True)
        codes, texts = encoded(texts_of(list(chain.from_iterable(cells))))
        yield TextBlock.of_rows(codes.reshape(len(some), -1), texts, Locations(source, unit, np.array(numbers)))


def table_of_values(
    source: str, unit: str, names: Sequence[str], rows: Iterator[tuple[int, Sequence[Any]]], items: Sequence[str]
) -> TextTable:
    """A table of numbered rows of Python values. Its types are filled in once its blocks have been read."""
    types: list[CellType] = ["text"] * len(names)
    writers = [items_text if is_named(name, items) else text_of for name in names]

    def blocks() -> Iterator[TextBlock]:
        kinds: list[set[type]] = [set() for _ in names]
        for some in batched(rows, rows_per_block(4 * len(names)), strict=False):
            numbers, values = zip(*some, strict=True)
            columns = []
            for seen, write, column in zip(kinds, writers, zip(*values, strict=True), strict=True):
                seen.update(type(value) for value in column if value != "")
                columns.append(texts_of([write(value) for value in column]))
            yield TextBlock.of_columns(columns, Locations(source, unit, np.array(numbers)))
        types[:] = map(type_of_values, kinds)

    if not names:
        raise InputError(f"{source} has no columns.")
    return TextTable(source, names, blocks(), types)
