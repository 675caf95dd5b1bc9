"""The JSON that the cells of a column are stored as."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import TEXT, encoded, first_rows, joined, mask_of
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
        texts = iso_dates(texts, field.date_order, field.first_year)
    values = texts if kind == "json" else json_strings(texts)
    if kind == "guessed":
        numbers = plain_numerals(texts, field.decimal)
        values = pc.if_else(pc.match_substring_regex(numbers, NUMBER), numbers, values)
    meanings = page.meanings[codes]
    is_unstated = meanings & np.uint8(BLANK | NULL if kind == "text" or field.is_text else UNSTATED) != 0
    if field.is_text and kind != "text":
        is_unstated |= sheet.vocabulary.is_surely_missing(texts)
    return pc.if_else(pa.array(is_unstated), None, values)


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
    values: dict[Field, pa.Array]  # An object whose rows have several values gets a list of them.
    varying: list[Field]  # those that have such a list


def group_by_key(sheet: Sheet, key: int | None, fields: Sequence[Field]) -> Groups:
    """Each page is reduced to its own distinct keys, and then those of all the pages are united."""
    values: dict[Field, list[tuple[Indices, pa.Array]]] = {field: [] for field in fields}
    keys, lines, owners, seen = [], [], [], 0
    for page in sheet.pages:
        block = page.block
        groups, page_keys = encoded(pa.array(np.arange(len(block)) + seen) if key is None else block.column(key))
        first = first_rows(groups, len(page_keys))
        for field, parts in values.items():
            own, cells = _distinct_pairs(groups, json_values(sheet, page, field))
            parts.append((own + seen, cells))
        owners.append(groups + seen)
        keys.append(page_keys)
        lines.append(block.locations.numbers[first])
        seen += len(page_keys)
    groups, all_keys = encoded(pa.concat_arrays(keys))
    first = first_rows(groups, len(all_keys))
    united, varying = {}, []
    for field, parts in values.items():
        own, cells = _distinct_pairs(
            groups[np.concatenate([own for own, _ in parts])], pa.concat_arrays([cells for _, cells in parts])
        )
        counts = np.bincount(own, minlength=len(all_keys))
        members = pc.binary_join(
            pa.LargeListArray.from_arrays(np.append(0, np.cumsum(counts)), cells), pa.scalar(",", TEXT)
        )
        members = pc.if_else(pa.array(counts > 1), joined("[", members, "]"), members)
        united[field] = pc.if_else(pa.array(counts > 0), members, None)
        varying += [field] if counts.max() > 1 else []
    return Groups(
        None if key is None else all_keys,
        Locations(sheet.source, block.locations.unit, np.concatenate(lines)[first]),
        groups[np.concatenate(owners)],
        united,
        varying,
    )


def _distinct_pairs(groups: Indices, values: pa.Array) -> tuple[Indices, pa.Array]:
    """Each group's values once, without nulls. The groups ascend, and within each the values keep their order."""
    codes, distinct = encoded(values)
    stated = np.flatnonzero(mask_of(values.is_valid()))
    _, first = np.unique(groups[stated].astype(np.int64) * len(distinct) + codes[stated], return_index=True)
    rows = stated[np.sort(first)]
    rows = rows[np.argsort(groups[rows], kind="stable")]
    return groups[rows], values.take(rows)
