"""What a table with no yes/no column looks like instead."""

import re

from binsim_db.core.errors import InputError
from binsim_db.core.messages import quoted
from binsim_db.ingest.tables.sheet import Sheet
from binsim_db.ingest.tables.table import LIST_SEPARATOR
from binsim_db.ingest.tables.vocabulary import UNSTATED

SAMPLE_CELLS = 200
BIT_STRINGS = (
    ("--bits", r"[01?]{4,}"),
    ("--int64", r"-?\d{12,20}"),
    ("--hex", r"(0x)?[0-9a-fA-F]{8,}"),
)


def likely_separator(cells: list[str]) -> str | None:
    """The mark that a good part of the cells use between items."""
    marks = (mark for mark in (";", "|", ",") if 3 * sum(mark in cell for cell in cells) > len(cells))
    return next(marks, None)


def sample_of(sheet: Sheet, column: int) -> list[str]:
    """The first cells that state something."""
    for page in sheet:
        codes = page.block.codes[column]
        if len(stated := codes[page.meanings[codes] & UNSTATED == 0]):
            return list(page.block.texts.take(stated[:SAMPLE_CELLS]).to_pylist())
    return []


def no_attributes_error(sheet: Sheet, key: int | None) -> InputError:
    return InputError(f"{sheet.source} has no yes/no column. {_advice(sheet, key)}")


def _advice(sheet: Sheet, key: int | None) -> str:
    columns = sheet.columns[:20] + ([] if key is None else [key])
    samples = {quoted(sheet.names[column]): sample_of(sheet, column) for column in columns}
    for name, cells in samples.items():
        for option, pattern in BIT_STRINGS:
            is_even = option == "--int64" or len(set(map(len, cells))) == 1
            if cells and is_even and all(re.fullmatch(pattern, cell) for cell in cells):
                return f"If column {name} holds bit strings, give {option} {name}."
    if len(sheet.names) == 1 and sheet.table.types is None:
        return "If each line is a list of items, give --format baskets; if it is a table, check --delimiter."
    for name, cells in samples.items():
        if any(cell.startswith(("[", "{")) or LIST_SEPARATOR in cell for cell in cells):
            return f"If column {name} holds lists of items, give --items {name}."
        if mark := likely_separator(cells):
            return f"If column {name} holds lists of items, give --items {name} --item-separator '{mark}'."
    example = quoted(sheet.names[sheet.columns[-1]]) if sheet.columns else "COLUMN"
    return (
        f"If a column names an item on each row, give it to --items, as in --items {example}. Counts need "
        "--presence, categories --one-hot, and a list of items on each line --format baskets."
    )
