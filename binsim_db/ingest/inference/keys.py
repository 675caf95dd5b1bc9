"""Which column of a table holds the keys."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.core.column_words import SEX_HEADERS, is_key_header
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import quoted
from binsim_db.core.words import fold
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.reading import Reading
from binsim_db.ingest.sheets.joined_keys import with_joined_key
from binsim_db.ingest.sheets.sheet import Sheet
from binsim_db.ingest.sheets.vocabulary import BLANK, NULL, OTHER, TEXT, YES_OR_NO


def with_one_key_column(sheet: Sheet, options: IngestOptions, known: Known) -> tuple[Sheet, IngestOptions, Known]:
    """The columns of a key that spans several are joined into a new one. They are kept as metadata too."""
    wanted, earlier = options.id, known.remembered.key_parts
    if wanted is None and not options.no_id and earlier and None not in map(sheet.find, earlier):
        wanted = earlier
    if wanted is None:
        return sheet, options, known
    parts = list(dict.fromkeys(column for _, columns in sheet.select(wanted or [""], "id") for column in columns))
    names = tuple(sheet.names[part] for part in parts)
    if len(parts) == 1:
        return sheet, replace(options, id=names), known.remembering(key_parts=())
    sheet = with_joined_key(sheet, parts)
    if options.transpose or (options.transpose is None and sheet.table.is_transposed):
        sheet = sheet.without(parts)
    else:
        options = replace(options, metadata=(*options.metadata, *names))
    return sheet, replace(options, id=sheet.names[-1:]), known.remembering(key_parts=names)


def key_column(sheet: Sheet, options: IngestOptions, known: Known, *, keys_repeat: bool = False) -> int | None:
    """None means that the objects are numbered."""
    if options.no_id:
        return None
    if options.id is not None:
        return sheet.require(next(iter(options.id)), "id")
    named = (*options.metadata, *options.symmetric, *options.asymmetric, *options.one_hot, *options.filled)
    taken = {fold(name) for name in (*named, *known.remembered.one_hot)}
    free = [column for column in sheet.columns if fold(sheet.names[column]) not in taken and column not in sheet.marks]
    for column in (sheet.find(known.remembered.key or ""), sheet.table.key_column):
        if column in free:
            return column
    fields = {fold(name) for name in known.remembered.metadata}

    def is_new(column: int) -> bool:
        name = sheet.names[column]
        return fold(name) not in fields and (known.traits.is_open or known.find([name]) == [None])

    for column in free:
        if _is_headed_as_key(sheet, column) and is_new(column):
            return column
    if not free or free[0] != sheet.columns[0] or not is_new(free[0]):
        return None
    return free[0] if keys_repeat or _holds_distinct_text(sheet, free[0]) else None


def with_key(reading: Reading, sheet: Sheet, column: int | None) -> Reading:
    """Adds the key column, and remembers its name if it has one."""
    if column is None:
        return reading
    name = sheet.names[column]
    if column in sheet.unnamed:
        return replace(reading, key_column=column, key_origin=name)
    traits = reading.traits.remembering(key=name)
    return replace(reading, key_column=column, key_origin=f"column {quoted(name)}", traits=traits)


def _is_headed_as_key(sheet: Sheet, column: int) -> bool:
    name, meanings = sheet.names[column], sheet.meanings_of(column)
    if column not in sheet.unnamed and not is_key_header(name):
        return False
    if fold(name) == "id" or meanings & OTHER:
        return True
    # A column `has_id` of yes/no words is an attribute. But in a file of one or two rows, the keys may be 0 and 1.
    return column == sheet.columns[0] and sheet.pages.rows <= 2 and bool(meanings & YES_OR_NO)


def _holds_distinct_text(sheet: Sheet, column: int) -> bool:
    if not sheet.meanings_of(column) & TEXT or sheet.meanings_of(column) & (BLANK | NULL):
        return False
    if fold(sheet.names[column]) in SEX_HEADERS:  # In a file of two rows, M and F are distinct too.
        return False
    parts = []
    for page in sheet.pages:
        if len(page.block.distinct(column)[0]) < len(page.block):
            return False
        parts.append(page.block.column(column))
    return len(parts) == 1 or len(pc.unique(pa.chunked_array(parts))) == sheet.pages.rows
