"""The reading of objects that are given as the names of what they have."""

from collections.abc import Sequence
from dataclasses import replace

from binsim_db.core.advice import Guess
from binsim_db.core.column_words import COUNT_HEADERS
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import NO_SEPARATOR, IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.core.remembered import Description, Traits
from binsim_db.core.words import OPPOSITES, fold
from binsim_db.formats.table import LIST_SEPARATOR, ItemTable
from binsim_db.ingest.inference.bits import with_description, with_width
from binsim_db.ingest.inference.checks import check_cells
from binsim_db.ingest.inference.fields import fields_of, with_fields
from binsim_db.ingest.inference.guesses import as_names, layout_guesses
from binsim_db.ingest.inference.keys import key_column, with_key
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.inference.missing import check_missing_is_clear
from binsim_db.ingest.inference.samples import likely_separator, stated_cells
from binsim_db.ingest.reading import CellRules, Field, ItemColumn, ItemColumnsLayout, ItemListLayout, Reading
from binsim_db.ingest.sheets.lists import are_written_lists
from binsim_db.ingest.sheets.metadata import group_by_key
from binsim_db.ingest.sheets.sheet import Sheet
from binsim_db.ingest.sheets.vocabulary import NEGATIVE, NO, POSITIVE, TEXT


def infer_item_table(table: ItemTable, known: Known) -> Reading:
    if table.description:
        description = Description.parse(table.description, table.source)
        layout = ItemListLayout(description.attributes, states_absence=not description.traits.is_open)
        return Reading(layout, _described_traits(description, table.source, known), table.key_origin)
    traits = _opened(known).remembering(basket_separator=table.separator or known.remembered.basket_separator)
    return Reading(ItemListLayout(), traits, table.key_origin, notes=tuple(table.notes))


def infer_item_columns(sheet: Sheet, columns: Sequence[int], options: IngestOptions, known: Known) -> Reading:
    """Columns with one item in each cell share their items. Columns of lists each have their own, `column=item`."""
    layout = known.remembered.layout
    assert layout
    if not columns:
        raise InputError(f"{option('items')}: every column that it names is taken by another option.")
    samples = {column: stated_cells(sheet, column) for column in columns}
    separator = None if options.item_separator == NO_SEPARATOR else options.item_separator
    written = {column for column, cells in samples.items() if are_written_lists(cells)}
    holds_lists = bool(separator or written or any(LIST_SEPARATOR in "".join(cells) for cells in samples.values()))
    are_several = len(columns) > 1 or layout.is_spread
    for column, cells in samples.items():
        if column not in written:
            check_missing_is_clear(sheet, column)
        if not holds_lists and not options.item_separator:
            _check_single_items(sheet, column, cells, known)
    if known.is_unshaped:
        _check_names(sheet, samples)
    count = None if options.count is None else sheet.require(options.count, "count")
    key = key_column(sheet.without([*columns, count]), options, known, keys_repeat=not holds_lists and not are_several)
    questions = tuple(sheet.require(name, "asymmetric") for name in options.asymmetric)
    others = [other for other in sheet.without([*columns, *questions, key]).columns if not sheet.is_empty(other)]
    count = _count_column(sheet, others, key, options, known) if count is None else count
    for question in questions:
        check_cells(sheet, None, [question], CellRules(False, False, options.presence))
    if count is not None:
        _check_counts(sheet, count)
        layout = replace(layout, count=sheet.names[count])
    known = known.remembering(layout=replace(layout, is_spread=are_several))
    kept = [other for other in others if other != count or sheet.names[other] in options.metadata]
    items = (ItemColumn(c, f"{sheet.names[c]}=" if are_several and holds_lists else "", c in written) for c in columns)
    notes = [] if count is None else [f"An item is absent where column {quoted(sheet.names[count])} is 0 or no."]
    unasked = tuple(a.position for a in known.find(layout.questions) if a and sheet.find(a.name) not in questions)
    reading = Reading(
        ItemColumnsLayout(tuple(items), separator, count, questions, unasked), _opened(known), notes=tuple(notes)
    )
    return with_fields(with_key(reading, sheet, key), sheet, fields_of(sheet, kept, known))


def _check_single_items(sheet: Sheet, column: int, cells: Sequence[str], known: Known) -> None:
    if (mark := likely_separator(cells)) and not any(known.find([cell for cell in cells if mark in cell])):
        example = next(cell for cell in cells if mark in cell)
        raise InputError(
            f"{sheet.source}, column {quoted(sheet.names[column])}: {quoted(example)} could be one item or a list. "
            f"{option('item_separator')} says which.",
            [
                Guess("the cells are lists", {"item_separator": mark}),
                Guess("each cell is one item", {"item_separator": NO_SEPARATOR}),
            ],
        )


def _check_names(sheet: Sheet, samples: dict[int, list[str]]) -> None:
    words = {fold(cell) for cells in samples.values() for cell in cells}
    if words in OPPOSITES and sum(map(len, samples.values())) > 3:
        raise InputError(
            f"{option('items')}: {sheet.source} would have only the items {' and '.join(map(quoted, sorted(words)))}. "
            "Columns of yes/no values are attributes without that option.",
            layout_guesses(sheet, None, only_items=True),
        )


def _count_column(
    sheet: Sheet, others: Sequence[int], key: int | None, options: IngestOptions, known: Known
) -> int | None:
    """A column beside the items may say that a row's item is absent. Unless its header shows that, the user must."""
    settled = {fold(name) for name in options.metadata}
    free = [column for column in others if fold(sheet.names[column]) not in settled]
    numeric = [column for column in free if not sheet.meanings_of(column) & (TEXT | NEGATIVE)]
    headed = [column for column in numeric if fold(sheet.names[column]) in COUNT_HEADERS]
    if options.presence and len(chosen := headed or numeric) == 1:
        return chosen[0]
    if options.presence:
        guesses = [Guess(f"{quoted(sheet.names[c])} counts the items", {"count": sheet.names[c]}) for c in numeric]
        raise InputError(f"{option('presence')}: name the column of counts with {option('count')}.", guesses)
    if len(with_zeros := [column for column in headed if sheet.meanings_of(column) & NO]) == 1:
        return with_zeros[0]
    settled = {fold(name) for name in known.remembered.metadata}
    free = [column for column in free if fold(sheet.names[column]) not in settled]
    denying = [c for c in free if sheet.meanings_of(c) & TEXT and set(map(fold, stated_cells(sheet, c))) == {"not"}]
    suspects = denying + [c for c in free if c in numeric and sheet.meanings_of(c) & NO]
    if not suspects or key is None:
        return None
    groups = group_by_key(sheet, key, [Field(column, "") for column in suspects])
    varying = [field.column for field in groups.varying]
    if len(groups.locations) == sheet.pages.rows or not (
        suspects := [c for c in suspects if c in (*varying, *denying)]
    ):
        return None
    name = sheet.names[suspects[0]]
    as_metadata = Guess("every row's item is present", {"metadata": as_names(sheet, suspects)})
    if not denying:
        word, way_out = "0" if sheet.meanings_of(suspects[0]) & POSITIVE else "no", f"Give it to {option('count')}"
        guesses = [Guess("it is absent", {"count": name}), as_metadata]
    elif known.for_queries:  # There `where` filters the matches.
        word, way_out, guesses = "NOT", "Remove those rows", []
    else:
        word, way_out = "NOT", f"Leave those rows out with {option('where')}"
        guesses = [Guess("it is absent", {"where": [f"{name}!=NOT"]}), as_metadata]
    raise InputError(
        f"{sheet.source}: where column {quoted(name)} is {word}, the row's item may be absent. "
        f"{way_out}, or give the column to {option('metadata')}.",
        guesses,
    )


def _check_counts(sheet: Sheet, column: int) -> None:
    if sheet.meanings_of(column) & (TEXT | NEGATIVE):
        cell = sheet.first_cell(column, lambda texts: sheet.vocabulary.meanings(texts) & (TEXT | NEGATIVE) != 0)
        assert cell
        raise InputError(
            f"{cell[0]}: {quoted(cell[1])} is neither a count nor a yes/no value. Mend it, or give it to "
            f"{option('true')}, {option('false')} or {option('missing')}."
        )


def _opened(known: Known) -> Traits:
    """A collection that starts from items takes new ones later."""
    return replace(known.traits, is_open=known.traits.is_open or known.is_unshaped)


def _described_traits(description: Description, source: str, known: Known) -> Traits:
    known = replace(known, traits=with_description(known, description.traits, source))
    is_bit_string = description.traits.remembered.positional and not known.is_unshaped
    return with_width(known, len(description.attributes), source) if is_bit_string else known.traits
