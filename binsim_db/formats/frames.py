"""Data frames, by way of Arrow."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from binsim_db.bits.arrays import texts_of
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.formats.common.records import is_record_schema, table_of_batches
from binsim_db.formats.common.values import arrow_texts, is_named, items_text, text_of, type_of_arrow, type_of_values
from binsim_db.formats.table import (
    TEXT_TABLE_OPTIONS,
    CellType,
    Expected,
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
    check_options(options, TEXT_TABLE_OPTIONS, "a data frame")
    if _is_pandas(frame):
        yield _pandas_table(frame, expected.items_column)
        return
    try:
        reader = pa.RecordBatchReader.from_stream(frame)
    except pa.ArrowException as error:
        raise InputError(f"A {type(frame).__name__} is not a table of objects.") from error
    yield arrow_table(reader.schema, reader, FRAME, options, expected)


def arrow_table(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], source: str, options: IngestOptions, expected: Expected
) -> Table:
    if is_record_schema(schema) and options.items is None:
        return table_of_batches(schema, batches, source, options)
    index = [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if name in schema.names]
    # Rows keep their old numbers when a frame is filtered, and those are no keys.
    numbering = UNNAMED_INDEX in index and pa.types.is_integer(schema.field(UNNAMED_INDEX).type)
    kept = [number for number, name in enumerate(schema.names) if not (numbering and name == UNNAMED_INDEX)]
    names = [schema.names[number] for number in kept]
    key = names.index(index[0]) if len(index) == 1 and not numbering else None
    types = [type_of_arrow(schema.types[number]) for number in kept]
    blocks = _blocks((batch.select(kept) for batch in batches), names, source, expected.items_column)
    return TextTable(source, names, blocks, types, key)


def _blocks(
    batches: Iterable[pa.RecordBatch], names: Sequence[str], source: str, items: str | None
) -> Iterator[TextBlock]:
    if not names:
        raise InputError(f"{source} has no columns.")
    holds_items = [is_named(name, items) for name in names]
    step, done = rows_per_block(len(names)), 0
    for whole in batches:
        for start in range(0, len(whole), step):
            batch = whole.slice(start, step)
            columns = [
                arrow_texts(column, holds_items=flag) for column, flag in zip(batch.columns, holds_items, strict=True)
            ]
            yield TextBlock.of_columns(columns, Locations.consecutive(source, "row", done + 1, len(batch)))
            done += len(batch)


def _pandas_table(frame: Any, items: str | None) -> TextTable:
    """Column by column, because Arrow refuses a frame with a repeated name or a column of mixed types."""
    index = frame.index
    has_keys = index.nlevels > 1 or index.name is not None or index.dtype.kind not in "iu"
    levels = [index.get_level_values(level) for level in range(index.nlevels)] if has_keys else []
    series = [*levels, *(column for _, column in frame.items())]
    names = ["" if column.name is None else str(column.name) for column in series]
    converted = [_from_pandas(column, is_named(name, items)) for column, name in zip(series, names, strict=True)]
    batches = pa.table([column for column, _ in converted], names=names).to_batches()
    blocks = _blocks(batches, names, FRAME, items)
    return TextTable(FRAME, names, blocks, [kind for _, kind in converted], 0 if len(levels) == 1 else None)


def _from_pandas(series: Any, holds_items: bool) -> tuple[pa.Array, CellType]:
    for form in (lambda: series, lambda: np.asarray(series)):  # A sparse column needs the second form.
        try:
            column = pa.array(form(), from_pandas=True)
        except (pa.ArrowException, TypeError, OverflowError):
            continue
        return column, type_of_arrow(column.type)
    values = series.tolist()
    texts = [(items_text if holds_items else text_of)(value) for value in values]
    kinds = {type(value) for value, text in zip(values, texts, strict=True) if text}
    return texts_of(texts), type_of_values(kinds)
