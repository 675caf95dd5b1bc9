"""Data frames, by way of Arrow."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from binsim_db.bits.arrays import texts_of
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.formats import sequences
from binsim_db.formats.common.records import is_record_schema, table_of_batches
from binsim_db.formats.common.values import (
    LISTS,
    arrow_texts,
    is_named,
    items_text,
    text_of,
    type_of_arrow,
    type_of_values,
)
from binsim_db.formats.table import (
    TEXT_TABLE_OPTIONS,
    CellType,
    Expected,
    ItemTable,
    Locations,
    Table,
    TextBlock,
    TextTable,
    check_options,
    rows_per_block,
)

FRAME = "the data frame"
UNNAMED_INDEX = "__index_level_0__"  # as pandas saves it


def is_frame(source: object) -> bool:
    return _is_pandas(source) or hasattr(source, "__arrow_c_stream__")


def _is_pandas(source: object) -> bool:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


@contextmanager
def read(frame: Any, options: IngestOptions, expected: Expected) -> Iterator[Table]:
    check_options(options, {"id", "no_id"} if options.format else TEXT_TABLE_OPTIONS, "a data frame")
    if _is_pandas(frame):
        yield _pandas_baskets(frame, options) if options.format else _pandas_table(frame, options, expected)
        return
    try:
        reader = pa.RecordBatchReader.from_stream(frame)
    except pa.ArrowException as error:
        raise InputError(f"A {type(frame).__name__} is not a table of objects: {error}") from error
    if options.format:
        yield _baskets(reader.schema.names, [c.to_pylist() for c in reader.read_all().columns], None, options)
    elif _range_index(reader.schema):
        whole = reader.read_all()
        yield arrow_table(whole.schema, whole.to_batches(), len(whole), FRAME, options, expected)
    else:
        yield arrow_table(reader.schema, reader, None, FRAME, options, expected)


def arrow_table(
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    rows: int | None,
    source: str,
    options: IngestOptions,
    expected: Expected,
) -> Table:
    """`rows` must be given if the schema has a named range index."""
    index = [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if name in schema.names]
    if ranged := _range_index(schema):
        name, numbers = ranged
        if len(numbers) == rows:
            index, batches = [name], _with_range(batches, name, numbers)
            schema = schema.insert(0, pa.field(name, pa.int64()))
        elif options.id is None and not options.no_id:
            raise InputError(
                f"{source} has {rows:,} rows, and its index {quoted(name)} was saved for {len(numbers):,}. "
                f"Give {option('id')} or {option('no_id', True)}."
            )
    if is_record_schema(schema) and options.items is None:
        return table_of_batches(schema, batches, source, options)
    # Rows keep their old numbers when a frame is filtered, and those are no keys.
    numbering = UNNAMED_INDEX in index and pa.types.is_integer(schema.field(UNNAMED_INDEX).type)
    kept = [number for number, name in enumerate(schema.names) if not (numbering and name == UNNAMED_INDEX)]
    names = [schema.names[number] for number in kept]
    key = names.index(index[0]) if len(index) == 1 and not numbering else None
    types = [type_of_arrow(schema.types[number]) for number in kept]
    blocks = _blocks((batch.select(kept) for batch in batches), names, source, options, expected)
    return TextTable(source, names, blocks, types, key)


def _range_index(schema: pa.Schema) -> tuple[str, range] | None:
    """pandas saves an index of evenly spaced integers as three numbers in the schema, and not as a column."""
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index.get("name") is not None and index["name"] not in schema.names:
            return str(index["name"]), range(index["start"], index["stop"], index["step"])
    return None


def _with_range(batches: Iterable[pa.RecordBatch], name: str, numbers: range) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        own, numbers = numbers[: len(batch)], numbers[len(batch) :]
        yield batch.add_column(0, name, pa.array(own, pa.int64()))


def _blocks(
    batches: Iterable[pa.RecordBatch], names: Sequence[str], source: str, options: IngestOptions, expected: Expected
) -> Iterator[TextBlock]:
    if not names:
        raise InputError(f"{source} has no columns.")
    step, done = rows_per_block(len(names)), 0
    for whole in batches:
        for start in range(0, len(whole), step):
            batch = whole.slice(start, step)
            locations = Locations.consecutive(source, "row", done + 1, len(batch))
            columns = zip(batch.columns, names, strict=True)
            yield TextBlock.of_columns([_texts(*column, locations, options, expected) for column in columns], locations)
            done += len(batch)


def _texts(column: pa.Array, name: str, locations: Locations, options: IngestOptions, expected: Expected) -> pa.Array:
    try:
        return arrow_texts(column, holds_items=is_named(name, expected.item_columns))
    except (ValueError, OverflowError) as error:  # Arrow's dates reach further than Python's.
        if is_named(name, options.ignore):
            return texts_of([None] * len(column))
        if len(column) > 1:
            halves = slice(len(column) // 2), slice(len(column) // 2, None)
            column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
            return pa.concat_arrays([_texts(column[h], name, locations.take(h), options, expected) for h in halves])
        raise InputError(
            f"{locations.of(0)}, column {quoted(name)}: this {column.type} cannot be read ({error}). "
            f"Mend it, or give {option('ignore', [name])}."
        ) from error


def _baskets(names: Sequence[str], columns: list[list[Any]], keys: Any, options: IngestOptions) -> ItemTable:
    """Each cell of a row is an item or a list of items, unless its column holds the keys."""
    if options.id is not None:
        number = next((number for number, name in enumerate(names) if is_named(name, options.id)), None)
        if number is not None:
            keys = columns.pop(number)
        elif not is_named(str(getattr(keys, "name", "")), options.id):
            raise InputError(f"{option('id')}: {FRAME} has no column {quoted(', '.join(options.id))}.")
    rows = [
        list(chain.from_iterable(cell if isinstance(cell, LISTS) else [cell] for cell in row))
        for row in zip(*columns, strict=True)
    ]
    return sequences.baskets(rows, FRAME, "row", replace(options, keys=None if options.no_id else keys))


def _has_keys(index: Any) -> bool:
    return bool(index.nlevels > 1 or index.name is not None or index.dtype.kind not in "iu")


def _pandas_baskets(frame: Any, options: IngestOptions) -> ItemTable:
    keys = frame.index if _has_keys(frame.index) else None
    return _baskets(list(map(str, frame.columns)), [column.tolist() for _, column in frame.items()], keys, options)


def _pandas_table(frame: Any, options: IngestOptions, expected: Expected) -> TextTable:
    """Column by column, because Arrow refuses a frame with a repeated name or a column of mixed types."""
    index, items = frame.index, expected.item_columns
    levels = [index.get_level_values(level) for level in range(index.nlevels)] if _has_keys(index) else []
    series = [*levels, *(column for _, column in frame.items())]
    names = ["" if column.name is None else str(column.name) for column in series]
    converted = [_from_pandas(column, is_named(name, items)) for column, name in zip(series, names, strict=True)]
    batches = pa.table([column for column, _ in converted], names=names).to_batches()
    blocks = _blocks(batches, names, FRAME, options, expected)
    return TextTable(FRAME, names, blocks, [kind for _, kind in converted], 0 if len(levels) == 1 else None)


def _from_pandas(series: Any, holds_items: bool) -> tuple[pa.Array, CellType]:
    # Arrow would force Python objects into one type, cutting a time to its date or adding fields to a dict.
    is_mixed = series.dtype == object and sys.modules["pandas"].api.types.infer_dtype(series) != "string"
    # A sparse column needs the second form.
    for form in () if is_mixed and not holds_items else (lambda: series, lambda: np.asarray(series)):
        try:
            column = pa.array(form(), from_pandas=True)
        except pa.ArrowException, TypeError, OverflowError:
            continue
        return column, type_of_arrow(column.type)
    values = series.tolist()
    texts = [(items_text if holds_items else text_of)(value) for value in values]
    kinds = {type(value) for value, text in zip(values, texts, strict=True) if text}
    return texts_of(texts), type_of_values(kinds)
