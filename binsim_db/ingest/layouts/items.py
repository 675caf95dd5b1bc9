"""A column that names one item or several. Rows with the same key are one object."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import encoded, first_rows, mask_of, texts_of
from binsim_db.bits.batch import Indices
from binsim_db.core.messages import quoted
from binsim_db.ingest.item_coding import ItemCoder, Mentions
from binsim_db.ingest.layouts.advice import likely_separator, sample_of
from binsim_db.ingest.layouts.fields import json_values, name_fields
from binsim_db.ingest.layouts.keys import keys_of, take_key_column
from binsim_db.ingest.metadata import json_objects
from binsim_db.ingest.parcel import Parcel, Places
from binsim_db.ingest.tables.lists import are_written_lists, items_of_written_list
from binsim_db.ingest.tables.sheet import Page, Sheet
from binsim_db.ingest.tables.table import LIST_SEPARATOR
from binsim_db.ingest.tables.vocabulary import UNSTATED
from binsim_db.ingest.target import Target


def read_items(sheet: Sheet, target: Target, column: int, separator: str | None) -> Iterator[Parcel]:
    sheet.drop([column])
    sample = sample_of(sheet, column)
    as_text = are_written_lists(sample)
    holds_lists = as_text or separator is not None or any(LIST_SEPARATOR in cell for cell in sample)
    if not holds_lists and (mark := likely_separator(sample)):
        name = quoted(sheet.names[column])
        target.report.note(f"Each cell of {name} is read as one item; --item-separator '{mark}' would split it.")
    key = take_key_column(sheet, target, keys_repeat=not holds_lists)
    coder = ItemCoder(target)
    values: dict[int, list[pa.Array]] = {c: [] for c in sheet.columns if not sheet.states_nothing(c)}
    stated = list(values)
    keys, lines, owners, states, seen = [], [], [], [], 0
    # Each page is reduced to its own distinct keys, and then those of all the pages are united.
    for page in sheet:
        groups, page_keys = encoded(keys_of(page.block, key, target))
        first = first_rows(groups, len(page_keys))
        for other in list(values):
            if (constant := _constant(json_values(sheet, page, other), groups, first)) is None:
                del values[other]
            else:
                values[other].append(constant)
        mentions = _mentions(page, column, separator, as_text)
        states.append(coder.states(mentions, page.block.places))
        owners.append(groups[mentions.rows] + seen)
        keys.append(page_keys)
        lines.append(page.block.places.numbers[first])
        seen += len(page_keys)
        unit = page.block.places.unit
    if not keys:
        return
    groups, all_keys = encoded(pa.concat_arrays(keys))
    first = first_rows(groups, len(all_keys))
    united = {other: _constant(pa.concat_arrays(parts), groups, first) for other, parts in values.items()}
    fields = name_fields(sheet, [other for other, cells in united.items() if cells is not None], target)
    if varying := [sheet.names[other] for other in stated if other not in fields]:
        target.report.note(f"Left out because they differ within a key: {', '.join(varying)}.")
    rows = groups[np.concatenate(owners)]
    order = np.argsort(rows, kind="stable")
    places = Places(sheet.source, unit, np.concatenate(lines)[first])
    metadata = json_objects([(name, united[other]) for other, name in fields.items()])
    yield from coder.parcels(all_keys, places, rows[order], np.concatenate(states)[order], metadata)


def _constant(values: pa.Array, groups: Indices, first: Indices) -> pa.Array | None:
    """Each group's value, or None if some group has two. A sheet may state it on one row only."""
    if len(first) == len(groups):
        return values
    codes, _ = encoded(values)
    stated = np.flatnonzero(mask_of(values.is_valid()))
    chosen = first.copy()
    chosen[groups[stated]] = stated
    return values.take(chosen) if (codes[chosen][groups[stated]] == codes[stated]).all() else None


def _mentions(page: Page, column: int, separator: str | None, lists_as_text: bool) -> Mentions:
    unstated = page.meanings[page.block.codes[column]] & UNSTATED != 0
    cells = pc.if_else(pa.array(unstated), None, page.block.column(column))
    if lists_as_text:
        cells = texts_of([items_of_written_list(cell) for cell in cells.to_pylist()])
    elif separator is not None:
        cells = pc.replace_substring(cells, separator, LIST_SEPARATOR)
    return Mentions.of_lists(pc.split_pattern(cells, LIST_SEPARATOR))
