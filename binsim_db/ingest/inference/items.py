"""The reading of objects that are given as the names of what they have."""

from dataclasses import replace

from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.core.remembered import ColumnLayout, Description, Traits
from binsim_db.formats.table import LIST_SEPARATOR, ItemTable
from binsim_db.ingest.inference.advice import likely_separator, sample_of
from binsim_db.ingest.inference.bits import with_description, with_width
from binsim_db.ingest.inference.fields import fields_of, with_fields
from binsim_db.ingest.inference.keys import key_column, with_key
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.reading import ItemColumnLayout, ItemListLayout, Reading
from binsim_db.ingest.sheets.lists import are_written_lists
from binsim_db.ingest.sheets.metadata import group_by_key
from binsim_db.ingest.sheets.sheet import Sheet


def infer_item_table(table: ItemTable, known: Known) -> Reading:
    if table.description:
        description = Description.parse(table.description, table.source)
        layout = ItemListLayout(description.attributes, states_absence=not description.traits.is_open)
        return Reading(layout, _described_traits(description, table.source, known), table.key_origin)
    traits = _opened(known).remembering(basket_separator=table.separator or known.remembered.basket_separator)
    return Reading(ItemListLayout(), traits, table.key_origin, notes=tuple(table.notes))


def infer_item_column(sheet: Sheet, layout: ColumnLayout, options: IngestOptions, known: Known) -> Reading:
    column, separator = sheet.require(layout.column, "items"), options.item_separator or layout.separator
    sample, notes = sample_of(sheet, column), []
    has_written_lists = are_written_lists(sample)
    holds_lists = has_written_lists or separator is not None or any(LIST_SEPARATOR in cell for cell in sample)
    if not holds_lists and (mark := likely_separator(sample)):
        name = quoted(sheet.names[column])
        notes.append(f"Each cell of {name} is read as one item; {option('item_separator', mark)} would split it.")
    key = key_column(sheet.without([column]), options, known, keys_repeat=not holds_lists)
    others = [other for other in sheet.without([column, key]).columns if not sheet.states_nothing(other)]
    if fields := fields_of(sheet, others, known):
        constant = group_by_key(sheet, key, fields).values
        if varying := [sheet.names[field.column] for field in fields if field not in constant]:
            notes.append(f"Left out because they differ within a key: {', '.join(varying)}.")
        fields = list(constant)
    reading = Reading(ItemColumnLayout(column, separator, has_written_lists), _opened(known), notes=tuple(notes))
    return with_fields(with_key(reading, sheet, key), sheet, fields)


def _opened(known: Known) -> Traits:
    """A collection that starts from items takes new ones later."""
    return replace(known.traits, is_open=known.traits.is_open or known.is_unshaped)


def _described_traits(description: Description, source: str, known: Known) -> Traits:
    known = replace(known, traits=with_description(known, description.traits, source))
    is_bit_string = description.traits.remembered.positional and not known.is_unshaped
    return with_width(known, len(description.attributes), source) if is_bit_string else known.traits
