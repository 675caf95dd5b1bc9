"""Keeps the rows that meet the conditions of `where`, as a search would judge the objects that they become."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from binsim_db.bits.arrays import first_true, texts_of
from binsim_db.core.conditions import Condition, conditions_of
from binsim_db.core.errors import InputError
from binsim_db.core.exact_json import json_value
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import counted, option
from binsim_db.formats.table import LIST_SEPARATOR
from binsim_db.ingest.inference.fields import field_of
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.reading import CellRules, Field
from binsim_db.ingest.sheets.metadata import json_of_codes
from binsim_db.ingest.sheets.sheet import Page, Sheet
from binsim_db.ingest.sheets.vocabulary import YES_OR_NO, states_of_meanings

# A row's verdict is the least of those of its conditions.
FAILS, IN_DOUBT, PASSES = range(3)
_VERDICTS = {False: FAILS, None: IN_DOUBT, True: PASSES}


def filtered(sheet: Sheet, options: IngestOptions, known: Known, rules: Mapping[int, CellRules | None]) -> Sheet:
    """`rules` has the columns that are attributes, and for the yes/no ones what their cells mean."""
    tests, kept = [], sheet.pages.another()
    for condition in conditions_of(options.where):
        column = sheet.require(condition.field, "where")
        # Numbers and dates that are in doubt stay as they are written. The condition may not mind.
        field = field_of(sheet, column, sheet.names[column], known, must_settle=False)
        tests.append((condition, replace(field, is_text=False) if column in rules else field))
    for page in sheet.pages:
        each = [_verdicts(sheet, page, condition, field, rules.get(field.column)) for condition, field in tests]
        verdicts = np.min(each, axis=0)
        if (row := first_true(verdicts == IN_DOUBT)) is not None:
            condition, field = next(test for test, own in zip(tests, each, strict=True) if own[row] == IN_DOUBT)
            field_of(sheet, field.column, field.name, known)  # If the column's spelling is the cause, this says so.
            doubt = condition.doubt(page.block.cell(field.column, row))
            raise InputError(f"{sheet.cell_location(page.block, field.column, row)}: {doubt}")
        kept.append(page, verdicts == PASSES)
    note = f"{option('where')} left out {counted(sheet.pages.rows - kept.rows, 'row')} of {sheet.source}."
    return replace(sheet, pages=kept, notes=(*sheet.notes, note))


def _verdicts(
    sheet: Sheet, page: Page, condition: Condition, field: Field, rules: CellRules | None
) -> NDArray[np.int_]:
    codes, rows = page.block.distinct(field.column)
    (wanted,) = sheet.vocabulary.meanings(texts_of([condition.value]))
    if rules and not condition.is_ordered and wanted & YES_OR_NO:
        states = states_of_meanings(rules)
        is_equal = states[page.meanings[codes]] == states[wanted]
        return np.where(is_equal == (condition.operator == "="), PASSES, FAILS)[rows]
    texts, stored = page.block.texts.take(codes).to_pylist(), json_of_codes(sheet, page, field, codes).to_pylist()
    values = (
        text.split(LIST_SEPARATOR)[:-1] if text and text.endswith(LIST_SEPARATOR) else json_value(value or "null")
        for text, value in zip(texts, stored, strict=True)
    )
    return np.array([_VERDICTS[condition.holds(value)] for value in values])[rows]
