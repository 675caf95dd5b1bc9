"""How columns are kept as metadata: under which name, and how their numbers and dates are spelt."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow.compute as pc

from binsim_db.bits.arrays import mask_of, matching
from binsim_db.core.advice import Guess
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import DateOrder, DecimalMark
from binsim_db.core.messages import option, quoted
from binsim_db.core.words import fold
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.reading import Field, Reading
from binsim_db.ingest.sheets.dates import LOCAL_DATE, SHORT_YEAR, days_in, iso_dates, iso_day
from binsim_db.ingest.sheets.numerals import EITHER_COMMA, EITHER_POINT, SHOWS_COMMA, SHOWS_POINT
from binsim_db.ingest.sheets.sheet import Sheet
from binsim_db.ingest.sheets.vocabulary import TEXT, UNSTATED

# Years of two digits fall in the hundred years from this one on, unless some could as well be years of birth.
USUAL_FIRST_YEAR, FIRST_DOUBTFUL_YEAR = 1970, 2040
_ORDERS: dict[DateOrder, str] = {"dmy": "day", "mdy": "month", "ymd": "year"}
_LIKE_A_QUANTITY = r"^[-+<>~$€£ ]*[.,]?[0-9]|" + LOCAL_DATE


def fields_of(sheet: Sheet, columns: Sequence[int], known: Known) -> list[Field]:
    """Each is spelt as the collection already spells it. A query keeps none but its label and those with bins."""
    spellings = {fold(name): name for name in known.remembered.metadata}
    wanted = {known.label, *(fold(each.field) for each in known.remembered.bins)}
    return [
        field_of(sheet, column, spellings.setdefault(fold(sheet.names[column]), sheet.names[column]), known)
        for column in columns
        if not known.for_queries or fold(sheet.names[column]) in wanted
    ]


def field_of(sheet: Sheet, column: int, name: str, known: Known, *, must_settle: bool = True) -> Field:
    """Without `must_settle`, numbers and dates that are in doubt stay text. So do those that an export wrote."""
    field = Field(column, name, is_text=_is_text(sheet, column, name, known))
    try:
        if sheet.type_of(column) == "guessed":
            field = replace(field, decimal=_decimal_mark(sheet, column, known))
        if sheet.type_of(column) != "json" and column in sheet.pages.columns_matching(LOCAL_DATE):
            field = _with_dates(field, sheet, known)
    except InputError:
        if must_settle and not sheet.is_export:
            raise
    return field


def with_fields(reading: Reading, sheet: Sheet, fields: Sequence[Field]) -> Reading:
    """Adds the fields, and remembers them."""
    remembered = reading.traits.remembered
    quantities = [field.name for field in fields if not field.is_text and not sheet.states_nothing(field.column)]
    traits = reading.traits.remembering(
        metadata=tuple(dict.fromkeys([*remembered.metadata, *(field.name for field in fields)])),
        quantities=tuple(dict.fromkeys([*remembered.quantities, *quantities])),
    )
    return replace(reading, fields=tuple(fields), traits=traits)


def _is_text(sheet: Sheet, column: int, name: str, known: Known) -> bool:
    """Whether the column holds names or text, and not numbers, dates or yes/no words."""
    if sheet.states_nothing(column):
        return name not in known.remembered.quantities
    if not sheet.meanings_of(column) & TEXT:
        return False
    for page in sheet.pages:
        codes, _ = page.block.distinct(column)
        if len(codes := codes[page.meanings[codes] & UNSTATED == 0][:1000]):
            is_text = (page.meanings[codes] == TEXT) & ~matching(page.block.texts.take(codes), _LIKE_A_QUANTITY)
            return bool(2 * is_text.sum() >= len(codes))
    return True


def _decimal_mark(sheet: Sheet, column: int, known: Known) -> DecimalMark | None:
    """One number such as 1,5 or 1,200.5 settles it, even in a row left out. None means that no cell depends on it."""
    if column not in sheet.pages.columns_matching(f"{SHOWS_COMMA}|{EITHER_COMMA}|{EITHER_POINT}"):
        return None
    found, has_text = set[str](), False
    for page in sheet.all_pages:
        texts = page.stated_texts(column)
        is_either = matching(texts, f"{EITHER_COMMA}|{EITHER_POINT}")
        found |= {pattern for pattern in (EITHER_COMMA, EITHER_POINT) if matching(texts, pattern).any()}
        found |= {pattern for pattern in (SHOWS_COMMA, SHOWS_POINT) if (matching(texts, pattern) & ~is_either).any()}
        has_text |= not matching(texts, f"^[-+]?[0-9]+$|{SHOWS_COMMA}|{SHOWS_POINT}").all()
    given, is_comma_usual = known.remembered.decimal, sheet.table.decimal_comma
    if has_text and not is_comma_usual and not given:  # Among other text, 1,2 may be a list.
        return None
    if (SHOWS_COMMA in found) != (SHOWS_POINT in found):
        return "comma" if SHOWS_COMMA in found else "point"
    if given or not found & {EITHER_COMMA, EITHER_POINT}:
        return given or "comma"
    if found == {EITHER_COMMA if is_comma_usual else EITHER_POINT}:
        return "comma" if is_comma_usual else "point"
    if not (cell := sheet.first_cell(column, lambda texts: matching(texts, f"{EITHER_COMMA}|{EITHER_POINT}"))):
        return None
    location, text = cell
    thousands: DecimalMark = "point" if "," in text else "comma"
    raise InputError(
        f"{location}: {quoted(text)} could be two numbers. {option('decimal')} says which mark is the decimal one.",
        [
            Guess(f"it is {re.sub('[.,]', '', text)}", {"decimal": thousands}),
            Guess(f"it is {float(text.replace(',', '.')):g}", {"decimal": "comma" if "," in text else "point"}),
        ],
    )


def _with_dates(field: Field, sheet: Sheet, known: Known) -> Field:
    """One date such as 31/01/2024 settles the order, even in a row left out."""
    days = set[str]().union(*(days_in(page.stated_texts(field.column)) for page in sheet.all_pages))
    given, first_year = known.remembered.date_order, known.remembered.first_year
    fits = {day: _fitting_orders(day, given) for day in days}
    short = {day for day in days if re.fullmatch(SHORT_YEAR, day)}
    if 2 * sum(bool(fits[day]) for day in short) <= len(short):  # They are codes, such as 12-34-56.
        days, short = days - short, set()
    start = (first_year or USUAL_FIRST_YEAR) if short else None
    order = _date_order(sheet, field.column, [fits[day] for day in days if fits[day]], given, start)
    if short and not first_year:
        _check_century(sheet, field.column, order)
    return replace(field, date_order=order, first_year=start)


def _fitting_orders(day: str, given: DateOrder | None) -> set[DateOrder]:
    """A year of two digits seldom comes first, except between hyphens."""
    fitting = {order for order in _ORDERS if iso_day(day, order, USUAL_FIRST_YEAR)}
    return fitting if given == "ymd" or "-" in day else fitting - {"ymd"} or fitting


def _date_order(
    sheet: Sheet, column: int, fits: Sequence[set[DateOrder]], given: DateOrder | None, first_year: int | None
) -> DateOrder:
    possible = [order for order in _ORDERS if all(order in orders for orders in fits)]
    if given and (given in possible or {given} in fits):
        return given
    if len(possible) == 1 and not given:
        return possible[0]
    first, *others = dict.fromkeys([*(possible or list(_ORDERS)[:2]), *([given] if given else [])])
    for other in others:
        if cell := sheet.first_cell(
            column,
            lambda texts, other=other: mask_of(  # type: ignore[misc]
                pc.not_equal(iso_dates(texts, first, first_year), iso_dates(texts, other, first_year))
            ),
        ):
            cause = f"the dates are not in the order {given}" if given else "nothing settles the order of the dates"
            raise InputError(
                f"{cell[0]}: {cause}, such as {quoted(cell[1])}. {option('date_order')} says what comes first.",
                [Guess(f"the {_ORDERS[order]} comes first", {"date_order": order}) for order in (first, *others)],
            )
    return first  # The orders give the same dates.


def _check_century(sheet: Sheet, column: int, order: DateOrder) -> None:
    earliest = FIRST_DOUBTFUL_YEAR - 100
    if cell := sheet.first_cell(
        column,
        lambda texts: mask_of(
            pc.not_equal(iso_dates(texts, order, USUAL_FIRST_YEAR), iso_dates(texts, order, earliest))
        ),
    ):
        raise InputError(
            f"{cell[0]}: nothing settles the century of {quoted(cell[1])}. "
            f"{option('first_year')} names the first of the hundred years that the dates fall in.",
            [Guess(f"the years run from {year} to {year + 99}", {"first_year": year}) for year in (1930, 2000)],
        )
