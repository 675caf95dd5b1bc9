"""Records with `key`, `present`, `unknown` and `metadata`, as `export` writes them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from binsim_db.bits.arrays import TEXT, texts_of
from binsim_db.core.errors import InputError, LimitError
from binsim_db.core.exact_json import json_text, json_value
from binsim_db.core.messages import quoted
from binsim_db.ingest.description import DESCRIPTION_KEY, restore
from binsim_db.ingest.item_coding import ItemCoder, Mentions
from binsim_db.ingest.parcel import Parcel, Places
from binsim_db.ingest.tables.values import arrow_texts, text_of
from binsim_db.ingest.target import Target

RECORD_FIELDS = ("key", "present", "unknown", "metadata")
RECORDS_AT_ONCE = 10_000


def is_record(value: dict[str, Any]) -> bool:
    return isinstance(value.get("present", value.get("unknown")), list) and set(value) <= set(RECORD_FIELDS)


def is_record_schema(schema: pa.Schema) -> bool:
    if "present" not in schema.names or not set(schema.names) <= set(RECORD_FIELDS):
        return False
    kind = schema.field("present").type
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def parsed_json(text: str, place: str) -> Any:
    try:
        return json_value(text)
    except ValueError as error:
        raise InputError(f"{place}: this is not one whole JSON value ({getattr(error, 'msg', error)}).") from error
    except ArithmeticError as error:
        raise LimitError(f"{place}: a number's exponent is too large.") from error
    except RecursionError as error:
        raise LimitError(f"{place}: the JSON is nested too deeply.") from error


def read_records(records: Iterator[tuple[int, dict[str, Any]]], source: str, target: Target) -> Iterator[Parcel]:
    target.allow_only({"encoding", "no_id"}, "records with a list of what is present")
    coder = ItemCoder(target)
    while some := list(islice(records, RECORDS_AT_ONCE)):
        places = Places(source, "line", pa.array([line for line, _ in some]).to_numpy())
        lists: dict[str, list[list[str | None]]] = {"present": [], "unknown": []}
        for row, (_, record) in enumerate(some):
            for stray in set(record) - set(RECORD_FIELDS):
                raise InputError(f'{places.of(row)}: the field {quoted(stray)} belongs inside "metadata".')
            for field, column in lists.items():
                if not isinstance(names := record.get(field) or [], list):
                    raise InputError(f'{places.of(row)}: "{field}" must be a list of names.')
                column.append([text_of(name) for name in names])
        has_keys = any("key" in record for _, record in some)
        keys = texts_of([text_of(record.get("key")) for _, record in some]) if has_keys else None
        present, unknown = (pa.array(column, pa.large_list(TEXT)) for column in lists.values())
        metadata = _metadata([record.get("metadata") for _, record in some], places, target)
        yield from _parcels(coder, places, keys, present, unknown, metadata)


def read_record_batches(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], source: str, target: Target
) -> Iterator[Parcel]:
    target.allow_only({"no_id"}, "records with a list of what is present")
    description = (schema.metadata or {}).get(DESCRIPTION_KEY)
    lacking = restore(description, source, target) if description else None
    coder, done = ItemCoder(target, closed_and_lacking=lacking), 0
    for batch in batches:
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        places = Places.run(source, "row", done + 1, len(batch))
        keys = arrow_texts(columns["key"], holds_items=False) if "key" in columns else None
        present, unknown = (
            columns.get(name, pa.nulls(len(batch))).cast(pa.large_list(TEXT)) for name in ("present", "unknown")
        )
        values = columns["metadata"].to_pylist() if "metadata" in columns else []
        yield from _parcels(coder, places, keys, present, unknown, _metadata(values, places, target))
        done += len(batch)


def _metadata(values: Sequence[Any], places: Places, target: Target) -> pa.Array | None:
    """From objects, or from their JSON."""
    texts: list[str | None] = []
    fields: dict[str, None] = {}
    for row, value in enumerate(values):
        content = parsed_json(value, places.of(row)) if isinstance(value, str) else value
        if content is not None and not isinstance(content, dict):
            raise InputError(f'{places.of(row)}: "metadata" must be an object.')
        try:
            text = json_text(content) if content else None
        except LimitError as error:
            raise LimitError(f"{places.of(row)}: {error}") from error
        texts.append(value if text and isinstance(value, str) else text)
        fields.update(dict.fromkeys(content or ()))
    target.use_fields(fields)
    return texts_of(texts) if fields else None


def _parcels(
    coder: ItemCoder,
    places: Places,
    keys: pa.Array | None,
    present: pa.Array,
    unknown: pa.Array,
    metadata: pa.Array | None,
) -> Iterator[Parcel]:
    if keys is None or coder.target.settings.no_id:
        keys = coder.target.numbers(len(places))
    else:
        coder.target.use_keys('field "key"')
    mentions = Mentions.of_lists(present)
    states = coder.states(mentions, places)
    unknowns = coder.positions(Mentions.of_lists(unknown), places)
    return coder.parcels(keys, places, mentions.rows, states, metadata, unknowns)
