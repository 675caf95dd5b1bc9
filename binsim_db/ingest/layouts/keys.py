"""Which column of a table holds the keys."""

import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.core.messages import quoted
from binsim_db.core.words import fold
from binsim_db.ingest.tables.header import SEX_HEADERS, says_key
from binsim_db.ingest.tables.sheet import Sheet
from binsim_db.ingest.tables.table import Block
from binsim_db.ingest.tables.vocabulary import BLANK, NULL, OTHER, TEXT, YES_OR_NO
from binsim_db.ingest.target import Target


def take_key_column(sheet: Sheet, target: Target, *, keys_repeat: bool = False) -> int | None:
    """Removes the key column from the sheet's columns. None means that the objects are numbered."""
    column = _key_column(sheet, target, keys_repeat)
    if column is not None:
        sheet.drop([column])
        name = sheet.names[column]
        target.use_keys(name if column in sheet.unnamed else f"column {quoted(name)}")
        if column not in sheet.unnamed:
            target.reading["key"] = name
    return column


def keys_of(block: Block, column: int | None, target: Target) -> pa.Array:
    return target.numbers(len(block)) if column is None else block.column(column)


def _key_column(sheet: Sheet, target: Target, keys_repeat: bool) -> int | None:
    settings = target.settings
    if settings.no_id:
        return None
    if settings.id is not None:
        return sheet.require(settings.id, "--id")
    named = (*settings.metadata, *settings.symmetric, *settings.asymmetric, *settings.one_hot)
    taken = {fold(name) for name in (*named, *target.reading.get("one_hot", ()))}
    free = [column for column in sheet.columns if fold(sheet.names[column]) not in taken and column not in sheet.marks]
    for column in (sheet.find(target.reading.get("key", "")), sheet.table.key_column):
        if column in free:
            return column
    remembered = {fold(name) for name in target.reading.get("metadata", ())}

    def is_free(column: int) -> bool:
        name = sheet.names[column]
        return fold(name) not in remembered and (bool(target.is_open) or target.find([name]) == [None])

    for column in free:
        if _is_headed_as_key(sheet, column) and is_free(column):
            return column
    if not free or free[0] != sheet.columns[0] or not is_free(free[0]):
        return None
    return free[0] if keys_repeat or _holds_distinct_text(sheet, free[0]) else None


def _is_headed_as_key(sheet: Sheet, column: int) -> bool:
    name = sheet.names[column]
    if column not in sheet.unnamed and not says_key(name):
        return False
    if fold(name) == "id" or sheet.meanings[column] & OTHER:
        return True
    # `has_id` over yes/no words is an attribute, but the first of a row or two may be 0 and 1.
    return column == sheet.columns[0] and sheet.rows <= 2 and bool(sheet.meanings[column] & YES_OR_NO)


def _holds_distinct_text(sheet: Sheet, column: int) -> bool:
    if not sheet.meanings[column] & TEXT or sheet.meanings[column] & (BLANK | NULL):
        return False
    if fold(sheet.names[column]) in SEX_HEADERS:  # as distinct as that can be, in a file of two
        return False
    parts = []
    for page in sheet:
        if len(page.block.distinct(column)[0]) < len(page.block):
            return False
        parts.append(page.block.column(column))
    return len(parts) == 1 or len(pc.unique(pa.chunked_array(parts))) == sheet.rows
