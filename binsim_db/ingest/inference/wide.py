"""The reading of a table with a column for each attribute."""

from collections.abc import Iterator, Sequence

import numpy as np

from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.ingest_report import briefly
from binsim_db.core.messages import option
from binsim_db.core.words import TICKS, fold
from binsim_db.ingest.inference.checks import check_blanks, check_cells, check_sense, no_attributes_error, nulls_error
from binsim_db.ingest.inference.fields import fields_of, with_fields
from binsim_db.ingest.inference.keys import key_column, with_key
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.inference.missing import check_missing_is_clear
from binsim_db.ingest.inference.roles import Column, infer_roles
from binsim_db.ingest.reading import AttributeColumn, CategoryColumn, CellRules, Reading, WideLayout
from binsim_db.ingest.sheets.sheet import Pages, Sheet
from binsim_db.ingest.sheets.vocabulary import BLANK, NO, NULL, POSITIVE, YES


def infer_wide(sheet: Sheet, options: IngestOptions, known: Known) -> Reading:
    key = key_column(sheet, options, known)
    whole, sheet = sheet, sheet.without([key])
    columns = infer_roles(sheet, options, known)
    has_bins = options.bins or any(sheet.find(each.field) is not None for each in known.remembered.bins)
    has_attributes = has_bins or any(column.role not in ("metadata", "empty") for column in columns)
    may_be_only_metadata = known.width and options.on_conflict == "merge"
    if sheet.pages.rows and not has_attributes and not may_be_only_metadata:
        raise no_attributes_error(whole, key)
    rules = _cell_rules(sheet, columns, options, known)
    check_cells(whole, key, [column.number for column in columns if column.role == "yes_no"], rules)
    if sheet.pages.rows and known.is_unshaped:
        check_sense(whole, key, columns, options)
        is_only_yes = _yes_no_meanings(sheet, sheet.all_pages, columns) & (YES | NO | BLANK | NULL) == YES | NULL
        if is_only_yes and not options.blank and not sheet.checkboxes:
            raise nulls_error(sheet)
    has_blanks = bool(_yes_no_meanings(sheet, sheet.pages, columns) & BLANK)
    is_settled = options.blank or known.for_queries or known.remembered.blank_is_unknown
    if has_blanks and not rules.blank_is_absent and not is_settled:
        check_blanks(sheet, _yes_no_columns(sheet, columns))
    coded: list[AttributeColumn | CategoryColumn] = []
    for column in columns:
        name, kind = sheet.names[column.number], column.kind
        if column.role == "one_hot":
            coded.append(category := _category(sheet, column.number, known))
            check_missing_is_clear(sheet, column.number, category.values)
        elif column.role != "metadata" and sheet.pages.rows and (column.role != "empty" or rules.blank_is_absent):
            if column.role == "labelled" and column.number not in sheet.marks and known.find([name]) == [None]:
                check_missing_is_clear(sheet, column.number, column.labels)
            coded.append(
                AttributeColumn(column.number, name, kind, column.labels if column.role == "labelled" else None)
            )
    new_categories = [column.name for column in coded if isinstance(column, CategoryColumn) and column.is_new]
    traits = known.traits.remembering(
        one_hot=(*known.remembered.one_hot, *new_categories),
        blank_is_absent=known.remembered.blank_is_absent or (has_blanks and rules.blank_is_absent),
        blank_is_unknown=known.remembered.blank_is_unknown or (has_blanks and not rules.blank_is_absent),
    )
    reading = Reading(WideLayout(tuple(coded), rules), traits, notes=tuple(_notes(sheet, columns, rules)))
    fields = fields_of(sheet, [column.number for column in columns if column.role == "metadata"], known)
    return with_fields(with_key(reading, sheet, key), sheet, fields)


def attribute_columns(sheet: Sheet, options: IngestOptions, known: Known) -> dict[int, CellRules | None]:
    """The columns that would be read as attributes. A yes/no one comes with the rules for its cells."""
    columns = infer_roles(sheet.without([key_column(sheet, options, known)]), options, known)
    rules = _cell_rules(sheet, columns, options, known)
    return {c.number: rules if c.role in ("yes_no", "empty") else None for c in columns if c.role != "metadata"}


def _yes_no_columns(sheet: Sheet, columns: Sequence[Column]) -> list[int]:
    """Without the checkboxes, which say nothing of what a blank means elsewhere."""
    return [column.number for column in columns if column.role == "yes_no" and column.number not in sheet.checkboxes]


def _yes_no_meanings(sheet: Sheet, pages: Pages, columns: Sequence[Column]) -> int:
    return int(np.bitwise_or.reduce(pages.meanings[_yes_no_columns(sheet, columns)], initial=0))


def _cell_rules(sheet: Sheet, columns: Sequence[Column], options: IngestOptions, known: Known) -> CellRules:
    """A file that spells out "no" anywhere does not use a blank for it."""
    says_no = _yes_no_meanings(sheet, sheet.all_pages, columns) & NO or not _yes_no_columns(sheet, columns)
    # A few more rows may hold no "no" by chance. So their blanks follow the collection's, unless they are beside ticks.
    follows_earlier = (known.for_queries or known.remembered.blank_is_unknown) and not known.remembered.blank_is_absent
    if follows_earlier and not sheet.pages.yes_or_no_words <= TICKS:
        says_no = True
    blank = options.blank or ("unknown" if says_no else "absent")
    return CellRules(blank == "absent", options.blank == "absent", options.presence)


def _category(sheet: Sheet, column: int, known: Known) -> CategoryColumn:
    values: dict[str, str] = {}
    for page in sheet.pages:
        for value in page.stated_texts(column).to_pylist():
            values.setdefault(fold(value), value.strip())
    name = sheet.names[column]
    is_new = fold(name) not in map(fold, known.remembered.one_hot)
    return CategoryColumn(column, name, tuple(value for _, value in sorted(values.items())), is_new)


def _notes(sheet: Sheet, columns: Sequence[Column], rules: CellRules) -> Iterator[str]:
    empty = [sheet.names[column.number] for column in columns if column.role == "empty"]
    if empty and sheet.pages.rows and not rules.blank_is_absent:
        yield f"Left out because they are empty: {briefly(empty)}."
    meanings = _yes_no_meanings(sheet, sheet.pages, columns)
    if meanings & BLANK:
        taken, other = ("absent", "unknown") if rules.blank_is_absent else ("unknown", "absent")
        yield f"Blank cells are read as {taken}; {option('blank', other)} changes that."
    counts = [sheet.names[c.number] for c in columns if c.role == "yes_no" and sheet.meanings_of(c.number) & POSITIVE]
    if counts:
        yield f"{option('presence', True)} read numbers above 0 as present in: {briefly(counts, 60)}."
