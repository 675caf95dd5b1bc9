"""How columns are kept as metadata: under which name, and with their dates in which order."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow.compute as pc

from binsim_db.bits.arrays import first_true, mask_of, matching
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import DateOrder
from binsim_db.core.messages import option, quoted
from binsim_db.core.words import fold
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.reading import Field, Reading
from binsim_db.ingest.sheets.dates import LOCAL_DATE, SHORT_YEAR_DATE, iso_dates, orders_shown
from binsim_db.ingest.sheets.numerals import NUMBER, plain_numerals
from binsim_db.ingest.sheets.sheet import Page, Sheet
from binsim_db.ingest.sheets.vocabulary import UNSTATED

DOUBTFUL_NUMBER = r"^-?[0-9]+,[0-9]+$"
DOUBTFUL_POINT = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"


def fields_of(sheet: Sheet, columns: Sequence[int], known: Known) -> list[Field]:
    """Each is spelt as the collection already spells it. A query has no use for any."""
    spellings = {fold(name): name for name in known.remembered.metadata}
    return [
        Field(c, spellings.setdefault(fold(sheet.names[c]), sheet.names[c]), date_order_of(sheet, c, known))
        for c in ([] if known.for_queries else columns)
    ]


def with_fields(reading: Reading, sheet: Sheet, fields: Sequence[Field]) -> Reading:
    """Adds the fields, remembers them, and notes where their first page holds something unexpected."""
    names = dict.fromkeys([*reading.traits.remembered.metadata, *(field.name for field in fields)])
    page = next(iter(sheet.pages), None)
    notes = [_note(sheet, page, field) for field in fields if page and sheet.type_of(field.column) == "guessed"]
    traits = reading.traits.remembering(metadata=tuple(names))
    return replace(reading, fields=tuple(fields), traits=traits, notes=(*reading.notes, *filter(None, notes)))


def date_order_of(sheet: Sheet, column: int, known: Known) -> DateOrder | None:
    """Whether the day or the month comes first. One date such as 31/01/2024 settles it, even in a row left out."""
    if sheet.type_of(column) == "json" or column not in sheet.pages.dated_columns:
        return None
    given, shown = known.remembered.date_order, set[DateOrder]()
    for page in sheet.all_pages:
        shown |= orders_shown(page.stated_texts(column))
    if given and (not shown or given in shown):
        return given
    if len(shown) == 1 and not given:
        return shown.pop()
    for page in sheet.pages:
        codes, rows = page.block.distinct(column)
        texts = page.block.texts.take(codes)
        is_doubtful = mask_of(pc.not_equal(iso_dates(texts, "dmy"), iso_dates(texts, "mdy")))
        if (row := first_true(is_doubtful[rows])) is not None:
            cause = f"the dates are not in the order {given}" if given else "nothing settles the order of the dates"
            raise InputError(
                f"{sheet.cell_location(page.block, column, row)}: {cause}, such as "
                f"{quoted(page.block.cell(column, row))}. Give {option('date_order', 'dmy')} if the day comes first, "
                "or mdy."
            )
    return "dmy"  # Both orders give the same dates.


def _note(sheet: Sheet, page: Page, field: Field) -> str | None:
    """A warning where a filter such as `age>=40` would not do what the user expects."""
    codes, rows = page.block.distinct(field.column)
    written = page.block.texts.take(codes)
    written = iso_dates(written, field.date_order) if field.date_order else written
    texts = plain_numerals(written, decimal_comma=sheet.table.decimal_comma)
    is_number = matching(texts, NUMBER)
    is_text = ~is_number & (page.meanings[codes] & UNSTATED == 0)
    among_numbers = is_number[rows].sum() > is_text[rows].sum() > 0
    for is_odd, remark in (
        (matching(texts, LOCAL_DATE), "is kept as text. It is no date in the order of the other dates"),
        (matching(texts, SHORT_YEAR_DATE), "is kept as text. Only dates with their century compare as dates"),
        (matching(texts, DOUBTFUL_NUMBER), "is kept as text. Its comma could mean two things"),
        (is_text & among_numbers, "is kept as text. Filters will not compare it as a number"),
        (
            matching(written, DOUBTFUL_POINT) & sheet.table.decimal_comma,
            "is read with a decimal point. If the point groups thousands, save the file without it",
        ),
    ):
        if (row := first_true(is_odd[rows])) is not None:
            cell = quoted(page.block.cell(field.column, row))
            return f"{sheet.cell_location(page.block, field.column, row)}: {cell} {remark}."
    return None
