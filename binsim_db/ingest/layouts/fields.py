"""Columns as metadata."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import matching
from binsim_db.core.messages import quoted
from binsim_db.core.words import fold
from binsim_db.ingest.metadata import json_objects, json_strings
from binsim_db.ingest.tables.dates import LOCAL_DATE, SHORT_YEAR_DATE
from binsim_db.ingest.tables.numerals import NUMBER, plain_numerals
from binsim_db.ingest.tables.sheet import Page, Sheet
from binsim_db.ingest.tables.vocabulary import BLANK, NULL, UNSTATED
from binsim_db.ingest.target import Target

DOUBTFUL_NUMBER = r"^-?[0-9]+,[0-9]+$"
DOUBTFUL_POINT = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"


def name_fields(sheet: Sheet, columns: Sequence[int], target: Target) -> dict[int, str]:
    """Each column's field, spelt as the collection already spells it. A query has no use for any."""
    if target.for_queries:
        return {}
    remembered = {fold(name): name for name in target.reading.get("metadata", ())}
    fields = {column: remembered.setdefault(fold(sheet.names[column]), sheet.names[column]) for column in columns}
    if remembered:
        target.reading["metadata"] = list(remembered.values())
    target.use_fields(fields.values())
    for column in columns:
        if sheet.type_of(column) == "guessed" and (remark := _remark_on_text(sheet, column)):
            target.report.note(remark)
    return fields


def _remark_on_text(sheet: Sheet, column: int) -> str | None:
    """Where a filter such as `age>=40` would not do what the user expects. The first page shows the habit."""
    for page in sheet:
        codes, rows = page.block.distinct(column)
        written = sheet.dates.respelt(page.block, column, page.block.texts.take(codes))
        texts = plain_numerals(written, decimal_comma=sheet.table.decimal_comma)
        is_number = matching(texts, NUMBER)
        is_text = ~is_number & (page.meanings[codes] & UNSTATED == 0)
        among_numbers = is_number[rows].sum() > is_text[rows].sum() > 0
        for odd, remark in (
            (matching(texts, LOCAL_DATE), "is kept as text. It is no date in the order of the other dates"),
            (matching(texts, SHORT_YEAR_DATE), "is kept as text. Only dates with their century compare as dates"),
            (matching(texts, DOUBTFUL_NUMBER), "is kept as text. Its comma could mean two things"),
            (is_text & among_numbers, "is kept as text. Filters will not compare it as a number"),
            (
                matching(written, DOUBTFUL_POINT) & sheet.table.decimal_comma,
                "is read with a decimal point. If the point groups thousands, save the file without it",
            ),
        ):
            if odd.any():
                row = int(odd[rows].argmax())
                cell = quoted(page.block.cell(column, row))
                return f"{sheet.cell_place(page.block, column, row)}: {cell} {remark}."
        break
    return None


def json_values(sheet: Sheet, page: Page, column: int) -> pa.Array:
    """Null where the cell states nothing."""
    codes, places = page.block.distinct(column)
    texts = page.block.texts.take(codes)
    kind = sheet.type_of(column)
    texts = texts if kind == "json" else sheet.dates.respelt(page.block, column, texts)
    if kind == "json":
        values = texts
    elif kind == "text":
        values = json_strings(texts)
    else:
        numbers = plain_numerals(texts, decimal_comma=sheet.table.decimal_comma)
        values = pc.if_else(pc.match_substring_regex(numbers, NUMBER), numbers, json_strings(texts))
    unstated = page.meanings[codes] & np.uint8(BLANK | NULL if kind == "text" else UNSTATED)
    return pc.if_else(pa.array(unstated != 0), None, values).take(places)


def metadata_of(sheet: Sheet, page: Page, fields: dict[int, str]) -> pa.Array | None:
    return json_objects([(name, json_values(sheet, page, column)) for column, name in fields.items()])
