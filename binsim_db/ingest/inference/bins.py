"""Which columns of a table are cut into bins, and where. They are metadata, from which coding takes the values."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from binsim_db.core.bins import USUAL_BINS, Bin, Wish, quantile_cuts
from binsim_db.core.column_words import ANSWER_HEADERS, is_key_header, is_pattern
from binsim_db.core.errors import InputError
from binsim_db.core.exact_json import json_value
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.ingest_report import briefly
from binsim_db.core.messages import option, quoted
from binsim_db.core.words import fold
from binsim_db.ingest.coding.bins import value_error
from binsim_db.ingest.inference.guesses import as_names
from binsim_db.ingest.inference.keys import key_column
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.reading import Field, Reading
from binsim_db.ingest.sheets.metadata import json_of_codes
from binsim_db.ingest.sheets.sheet import Sheet
from binsim_db.ingest.sheets.vocabulary import NEGATIVE, POSITIVE, TEXT


def with_binned_columns(sheet: Sheet, options: IngestOptions, known: Known) -> tuple[IngestOptions, dict[int, Wish]]:
    """Gives the columns that have bins, or are to get them, to `metadata`, and those that count once to `one_hot`."""
    wishes: dict[int, Wish] = {}
    binned = {fold(each.field) for each in known.remembered.bins}
    # A column that is named outright goes before a pattern that fits it too.
    for wish in sorted(map(Wish.parse, options.bins), key=lambda wish: sheet.find(wish.field) is None):
        if sheet.find(wish.field) is None and fold(wish.field) in binned:
            continue
        ((_, columns),) = sheet.select([wish.field], "bins")
        if is_pattern(wish.field) and sheet.find(wish.field) is None:
            columns = _free_columns(sheet, columns, options, known, wish)
        wishes = {column: replace(wish, field=sheet.names[column]) for column in columns} | wishes
    earlier = [name for name in binned - set(map(fold, options.ignore)) if sheet.find(name) is not None]
    metadata = (*options.metadata, *earlier, *(wish.field for wish in wishes.values()))
    categories = [name for name in options.count_once if not known.width or sheet.find(name) is not None]
    once = [sheet.names[column] for _, columns in sheet.select(categories, "count_once") for column in columns]
    if options.layout or any(map(is_pattern, categories)):  # A pattern only chooses among the one-hot columns.
        once = []
    return replace(options, metadata=metadata, one_hot=(*options.one_hot, *once)), dict(sorted(wishes.items()))


def _free_columns(sheet: Sheet, columns: Sequence[int], options: IngestOptions, known: Known, wish: Wish) -> list[int]:
    """A pattern leaves out the key, what other options name, and unless it gives ranks whatever holds no numbers."""
    named = (*options.metadata, *options.ignore, *options.one_hot, *options.symmetric, *options.asymmetric)
    taken = {key_column(sheet, options, known), *map(sheet.find, named)}
    free = [column for column in columns if column in sheet.columns and column not in taken]
    return [column for column in free if wish.ranks or _holds_numbers(sheet, column)]


def _holds_numbers(sheet: Sheet, column: int) -> bool:
    meanings, name = sheet.meanings_of(column), sheet.names[column]
    is_measured = fold(name) not in ANSWER_HEADERS and not is_key_header(name)
    return bool(meanings & (POSITIVE | NEGATIVE)) and not meanings & TEXT and is_measured


def with_bins(reading: Reading, sheet: Sheet, wishes: dict[int, Wish], options: IngestOptions, known: Known) -> Reading:
    """A new collection's cuts are chosen here. Any other has objects to be cut too, which is left to the database."""
    fields = {field.column: field for field in reading.fields}
    if stray := [wish.field for column, wish in wishes.items() if column not in fields]:
        raise InputError(f"{option('bins')}: {quoted(stray[0])} is also named by another option, or is empty.")
    # Among ranks, as among numbers, NA is a missing value, and no text to keep.
    binned = {fold(each.field) for each in known.remembered.bins} | {fold(w.field) for w in wishes.values()}
    kept = (replace(field, is_text=False) if fold(field.name) in binned else field for field in reading.fields)
    reading = replace(reading, fields=tuple(kept), wishes=tuple(wishes.values()))
    if not known.is_unshaped:
        return reading
    if wishes and reading.traits.remembered.positional:
        raise InputError(f"{option('bins')} does not apply to hashes or fingerprints.")
    reading = replace(reading, notes=(*reading.notes, *_notes(sheet, reading, options)))
    earlier = {fold(each.field) for each in known.remembered.bins}
    new = [_bin(sheet, fields[column], wish) for column, wish in wishes.items() if fold(wish.field) not in earlier]
    if not new:
        return reading
    # The usual measure would leave the new attributes out.
    traits = replace(reading.traits, measure=reading.traits.measure or "mixed")
    traits = traits.remembering(bins=(*known.remembered.bins, *new))
    return replace(reading, traits=traits)


def _bin(sheet: Sheet, field: Field, wish: Wish) -> Bin:
    if exact := wish.exact_bin(field.name):
        return exact
    reader, tally = Bin(field.name), Counter[Decimal]()
    for page in sheet.pages:
        codes, rows = page.block.distinct(field.column)
        values = json_of_codes(sheet, page, field, codes).to_pylist()
        for code, (value, count) in enumerate(zip(values, np.bincount(rows).tolist(), strict=True)):
            text = str(json_value(value)) if value and value.startswith('"') else value or ""
            try:
                number = reader.number(text)
            except ValueError as error:
                problem = value_error(page.block.locations.of(np.argmax(rows == code)), error).message.marked
                ranks = option("bins", f"{field.name}=low/middle/high")
                raise InputError(problem + (f" Ranks are given as in {ranks}." if field.is_text else ""), ()) from None
            if number is not None:
                tally[number] += count
    if not (cuts := quantile_cuts(tally, wish.groups or USUAL_BINS)):
        raise InputError(
            f"{sheet.source}: {quoted(field.name)} has no two different numbers, so it has no quantiles. Give its cuts."
        )
    return Bin.of_cuts(field.name, cuts)


def _unused_numbers(sheet: Sheet, columns: Sequence[int], options: IngestOptions) -> list[int]:
    """Those of the columns that could be cut into bins, and that the user has not asked to keep as they are."""
    asked = {*map(sheet.find, options.metadata), *sheet.marks}
    return [column for column in columns if column not in asked and _holds_numbers(sheet, column)]


def _notes(sheet: Sheet, reading: Reading, options: IngestOptions) -> Iterator[str]:
    columns = _unused_numbers(sheet, [field.column for field in reading.fields], options)
    if columns and not options.layout and not sheet.is_export:
        names = as_names(sheet, columns)
        shown = briefly([sheet.names[column] for column in columns], 50)
        way = option("bins", names if len(str(names)) <= 80 else "*")
        yield f"Numbers are kept as metadata, and not compared: {shown}. {way} compares them."
