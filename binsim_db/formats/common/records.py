"""Records with `key`, `present`, `unknown` and `metadata`, which JSON Lines, Parquet and data frames can all hold."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from binsim_db.bits.arrays import TEXT, texts_of
from binsim_db.core.errors import InputError, LimitError
from binsim_db.core.exact_json import json_text, json_value
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.formats.common.described import DESCRIPTION_NAME
from binsim_db.formats.common.values import arrow_texts, text_of
from binsim_db.formats.table import ItemBlock, ItemTable, Locations, check_options

NAMES = pa.large_list(TEXT)
SCHEMA = pa.schema({"key": TEXT, "present": NAMES, "unknown": NAMES, "metadata": TEXT})
RECORD_FIELDS = frozenset({*SCHEMA.names, DESCRIPTION_NAME})
RECORDS_AT_ONCE = 10_000
_WHAT, _KEY_ORIGIN = "records with a list of what is present", 'field "key"'

type NumberedObject = tuple[int, dict[str, Any]]


def is_record(value: dict[str, Any]) -> bool:
    return isinstance(value.get("present", value.get("unknown")), list) and set(value) <= RECORD_FIELDS


def is_record_schema(schema: pa.Schema) -> bool:
    if "present" not in schema.names or not set(schema.names) <= RECORD_FIELDS:
        return False
    kind = schema.field("present").type
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def parsed_json(text: str, location: str) -> Any:
    try:
        return json_value(text)
    except ValueError as error:
        raise InputError(f"{location}: this is not one whole JSON value ({getattr(error, 'msg', error)}).") from error
    except ArithmeticError as error:
        raise LimitError(f"{location}: a number's exponent is too large.") from error
    except RecursionError as error:
        raise LimitError(f"{location}: the JSON is nested too deeply.") from error


def table_of_objects(
    records: Iterator[NumberedObject], first: dict[str, Any], source: str, options: IngestOptions
) -> ItemTable:
    """The first of the records shows whether they have keys, and may describe them all."""
    check_options(options, {"encoding", "no_id"}, _WHAT)
    keyed, description = "key" in first, first.get(DESCRIPTION_NAME)
    has_keys = keyed and not options.no_id

    def blocks() -> Iterator[ItemBlock]:
        for some in batched(records, RECORDS_AT_ONCE, strict=False):
            locations = Locations(source, "line", np.array([line for line, _ in some]))
            lists: dict[str, list[list[str | None]]] = {"present": [], "unknown": []}
            for row, (_, record) in enumerate(some):
                if strays := set(record) - RECORD_FIELDS:
                    raise InputError(f'{locations.of(row)}: the field {quoted(min(strays))} belongs inside "metadata".')
                if record.get(DESCRIPTION_NAME) not in (None, description):
                    raise InputError(
                        f"{locations.of(row)}: this record describes an export, and so must be the first of its file. "
                        "Move it there, or ingest each export as a file of its own."
                    )
                if "key" in record and not keyed and not options.no_id:
                    raise InputError(
                        f"{locations.of(row)}: this record has a key, and the first has none. "
                        f"Fill that in, or give {option('no_id', True)}."
                    )
                for field, column in lists.items():
                    if not isinstance(names := record.get(field) or [], list):
                        raise InputError(f'{locations.of(row)}: "{field}" must be a list of names.')
                    column.append([text_of(name) for name in names])
            keys = texts_of([text_of(record.get("key")) for _, record in some]) if has_keys else None
            present, unknown = (pa.array(column, NAMES) for column in lists.values())
            metadata = _metadata([record.get("metadata") for _, record in some], locations)
            yield ItemBlock(locations, keys, present, unknown, *metadata)

    return ItemTable(source, blocks(), _KEY_ORIGIN if has_keys else None, description=_encoded(description))


def table_of_batches(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], source: str, options: IngestOptions
) -> ItemTable:
    check_options(options, {"no_id"}, _WHAT)
    has_keys = "key" in schema.names and not options.no_id
    description = (schema.metadata or {}).get(DESCRIPTION_NAME.encode())
    if DESCRIPTION_NAME in schema.names:  # The records were JSON Lines before.
        first = list(islice(batches := filter(len, batches), 1))
        description = _encoded(first[0][DESCRIPTION_NAME][0].as_py()) if first else None
        batches = chain(first, batches)

    def blocks() -> Iterator[ItemBlock]:
        done = 0
        for batch in batches:
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            locations = Locations.consecutive(source, "row", done + 1, len(batch))
            keys = arrow_texts(columns["key"], holds_items=False) if has_keys else None
            unknown = columns["unknown"].cast(NAMES) if "unknown" in columns else None
            metadata = _metadata(columns["metadata"].to_pylist() if "metadata" in columns else [], locations)
            yield ItemBlock(locations, keys, columns["present"].cast(NAMES), unknown, *metadata)
            done += len(batch)

    return ItemTable(source, blocks(), _KEY_ORIGIN if has_keys else None, description=description)


def _encoded(description: object) -> bytes | None:
    return None if description is None else str(description).encode()


def _metadata(values: Sequence[Any], locations: Locations) -> tuple[pa.Array | None, list[str]]:
    """From objects or from their JSON text. Also gives the fields that they use."""
    texts: list[str | None] = []
    fields: dict[str, None] = {}
    for row, value in enumerate(values):
        content = parsed_json(value, locations.of(row)) if isinstance(value, str) else value
        if content is not None and not isinstance(content, dict):
            raise InputError(f'{locations.of(row)}: "metadata" must be an object.')
        try:
            text = json_text(content) if content else None
        except LimitError as error:
            raise LimitError(f"{locations.of(row)}: {error.message.marked}") from error
        texts.append(value if text and isinstance(value, str) else text)
        fields.update(dict.fromkeys(content or ()))
    return texts_of(texts) if fields else None, list(fields)
