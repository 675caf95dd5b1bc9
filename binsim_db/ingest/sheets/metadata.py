"""The JSON that the cells of a column are stored as."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import encoded, first_rows, mask_of
from binsim_db.bits.batch import Indices
from binsim_db.formats.common.json_columns import json_objects, json_strings
from binsim_db.formats.table import Locations
from binsim_db.ingest.reading import Field
from binsim_db.ingest.sheets.dates import iso_dates
from binsim_db.ingest.sheets.numerals import NUMBER, plain_numerals
from binsim_db.ingest.sheets.sheet import Page, Sheet
from binsim_db.ingest.sheets.vocabulary import BLANK, NULL, UNSTATED


def json_of_codes(sheet: Sheet, page: Page, field: Field, codes: Indices) -> pa.Array:
    """The JSON of some of a page's texts as values of a field. It is null where a text states nothing."""
    texts, kind = page.block.texts.take(codes), sheet.type_of(field.column)
    if field.date_order:
        texts = iso_dates(texts, field.date_order)
    values = texts if kind == "json" else json_strings(texts)
    if kind == "guessed":
        numbers = plain_numerals(texts, decimal_comma=sheet.table.decimal_comma)
        values = pc.if_else(pc.match_substring_regex(numbers, NUMBER), numbers, values)
    unstated = page.meanings[codes] & np.uint8(BLANK | NULL if kind == "text" else UNSTATED)
    return pc.if_else(pa.array(unstated != 0), None, values)


def json_values(sheet: Sheet, page: Page, field: Field) -> pa.Array:
    codes, rows = page.block.distinct(field.column)
    return json_of_codes(sheet, page, field, codes).take(rows)


def metadata_of(sheet: Sheet, page: Page, fields: Sequence[Field]) -> pa.Array | None:
    return json_objects([(field.name, json_values(sheet, page, field)) for field in fields])


@dataclass(frozen=True)
class Groups:
    """The objects of a sheet in which several rows may have one key."""

    keys: pa.Array | None
    locations: Locations  # of each object's first row
    owners: Indices  # the object of each row
    values: dict[Field, pa.Array]  # Only the fields that have one value for each object are here.


def group_by_key(sheet: Sheet, key: int | None, fields: Sequence[Field]) -> Groups:
    """Each page is reduced to its own distinct keys, and then those of all the pages are united."""
    values: dict[Field, list[pa.Array]] = {field: [] for field in fields}
    keys, lines, owners, seen = [], [], [], 0
    for page in sheet.pages:
        block = page.block
        groups, page_keys = encoded(pa.array(np.arange(len(block)) + seen) if key is None else block.column(key))
        first = first_rows(groups, len(page_keys))
        for field in list(values):
            if (constant := _constant(json_values(sheet, page, field), groups, first)) is None:
                del values[field]
            else:
                values[field].append(constant)
        owners.append(groups + seen)
        keys.append(page_keys)
        lines.append(block.locations.numbers[first])
        seen += len(page_keys)
    groups, all_keys = encoded(pa.concat_arrays(keys))
    first = first_rows(groups, len(all_keys))
    united = {field: _constant(pa.concat_arrays(parts), groups, first) for field, parts in values.items()}
    return Groups(
        None if key is None else all_keys,
        Locations(sheet.source, block.locations.unit, np.concatenate(lines)[first]),
        groups[np.concatenate(owners)],
        {field: cells for field, cells in united.items() if cells is not None},
    )


def _constant(values: pa.Array, groups: Indices, first: Indices) -> pa.Array | None:
    """Each group's value, or None if some group has two. It is enough that one row of a group states it."""
    if len(first) == len(groups):
        return values
    codes, _ = encoded(values)
    stated = np.flatnonzero(mask_of(values.is_valid()))
    chosen = first.copy()
    chosen[groups[stated]] = stated
    return values.take(chosen) if (codes[chosen][groups[stated]] == codes[stated]).all() else None
