"""Columns as metadata."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.ingest.metadata import json_objects, json_strings
from binsim_db.ingest.tables.sheet import Page, Sheet
from binsim_db.ingest.tables.vocabulary import BLANK, NULL, NUMBER, UNSTATED, with_decimal_points
from binsim_db.ingest.target import Target
from binsim_db.words import fold


def name_fields(sheet: Sheet, columns: Sequence[int], target: Target) -> dict[int, str]:
    """Each column's field, spelt as the collection already spells it."""
    remembered = {fold(name): name for name in target.reading.get("metadata", ())}
    fields = {
        column: remembered.setdefault(fold(sheet.names[column]), sheet.names[column]) for column in columns
    }
    if remembered:
        target.reading["metadata"] = list(remembered.values())
    target.use_fields(fields.values())
    return fields


def json_values(sheet: Sheet, page: Page, column: int) -> pa.Array:
    """Null where the cell states nothing."""
    codes, places = page.block.distinct(column)
    texts = page.block.texts.take(codes)
    kind = sheet.type_of(column)
    if kind == "json":
        values = texts
    elif kind == "text":
        values = json_strings(texts)
    else:
        numbers = with_decimal_points(texts) if sheet.table.decimal_comma else texts
        values = pc.if_else(pc.match_substring_regex(numbers, NUMBER), numbers, json_strings(texts))
    unstated = page.meanings[codes] & np.uint8(BLANK | NULL if kind == "text" else UNSTATED)
    return pc.if_else(pa.array(unstated != 0), None, values).take(places)


def metadata_of(sheet: Sheet, page: Page, fields: dict[int, str]) -> pa.Array | None:
    return json_objects([(name, json_values(sheet, page, column)) for column, name in fields.items()])
