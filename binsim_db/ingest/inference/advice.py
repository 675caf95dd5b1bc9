"""What a table with no yes/no column looks like instead."""

import re

from binsim_db.core.errors import InputError
from binsim_db.core.messages import option, quoted
from binsim_db.formats.table import LIST_SEPARATOR
from binsim_db.ingest.sheets.sheet import Sheet
from binsim_db.ingest.sheets.vocabulary import UNSTATED

SAMPLE_CELLS = 200
BIT_STRINGS = (
    ("bits", r"[01?]{4,}"),
    ("int64", r"-?\d{12,20}"),
    ("hex", r"(0x)?[0-9a-fA-F]{8,}"),
)


def likely_separator(cells: list[str]) -> str | None:
    """The mark that a good part of the cells use between items."""
    marks = (mark for mark in (";", "|", ",") if 3 * sum(mark in cell for cell in cells) > len(cells))
    return next(marks, None)


def sample_of(sheet: Sheet, column: int) -> list[str]:
    """The first cells that state something."""
    for page in sheet.pages:
        codes = page.block.codes[column]
        if len(stated := codes[page.meanings[codes] & UNSTATED == 0]):
            return list(page.block.texts.take(stated[:SAMPLE_CELLS]).to_pylist())
    return []


def no_attributes_error(sheet: Sheet, key: int | None) -> InputError:
    return InputError(f"{sheet.source} has no yes/no column. {_advice(sheet, key)}")


def _advice(sheet: Sheet, key: int | None) -> str:
    columns = sheet.columns[:20] + ([] if key is None else [key])
    samples = {sheet.names[column]: sample_of(sheet, column) for column in columns}
    for name, cells in samples.items():
        for notation, pattern in BIT_STRINGS:
            is_even = notation == "int64" or len(set(map(len, cells))) == 1
            if cells and is_even and all(re.fullmatch(pattern, cell) for cell in cells):
                return f"If column {quoted(name)} holds bit strings, give {option(notation, name)}."
    baskets = option("format", "baskets")
    if len(sheet.names) == 1 and sheet.table.types is None:
        return f"If each line is a list of items, give {baskets}; if it is a table, check {option('delimiter')}."
    for name, cells in samples.items():
        advice = f"If column {quoted(name)} holds lists of items, give {option('items', name)}"
        if any(cell.startswith(("[", "{")) or LIST_SEPARATOR in cell for cell in cells):
            return f"{advice}."
        if mark := likely_separator(cells):
            return f"{advice} {option('item_separator', mark)}."
    example = option("items", sheet.names[sheet.columns[-1]] if sheet.columns else "COLUMN")
    return (
        f"If a column names an item on each row, give it as in {example}. Counts need {option('presence', True)}, "
        f"categories {option('one_hot')}, and a list of items on each line {baskets}."
    )
