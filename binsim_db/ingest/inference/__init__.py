"""From a table and the options to a reading. Nothing is changed, so any options can be tried on any source."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option
from binsim_db.core.remembered import Description
from binsim_db.formats import Source
from binsim_db.formats.table import BitTable, Expected, ItemTable, TextTable
from binsim_db.ingest.inference import memory
from binsim_db.ingest.inference.answers import with_answers_read
from binsim_db.ingest.inference.bins import with_binned_columns, with_bins
from binsim_db.ingest.inference.bits import infer_bit_column, infer_bit_table, with_description
from binsim_db.ingest.inference.columns import with_patterns_expanded, without_ignored
from binsim_db.ingest.inference.items import infer_item_columns, infer_item_table
from binsim_db.ingest.inference.keys import with_one_key_column
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.inference.missing import names_like_missing
from binsim_db.ingest.inference.molecules import infer_structure_column
from binsim_db.ingest.inference.orientation import oriented
from binsim_db.ingest.inference.row_filter import filtered
from binsim_db.ingest.inference.wide import attribute_columns, infer_wide
from binsim_db.ingest.reading import Reading
from binsim_db.ingest.sheets.rereading import reread
from binsim_db.ingest.sheets.sheet import Pages, Sheet, load_sheet

_WIDE_ONLY = ("blank", "filled")

_LAYOUT_NEEDED = {
    "item_separator": "items",
    "count": "items",
    "hex_order": "hex",
    "width": "hex",
    "fingerprint": "smiles",
    "skip_invalid": "smiles",
}


@contextmanager
def inferred(
    source: Source, options: IngestOptions, known: Known
) -> Iterator[tuple[Sheet | ItemTable | BitTable, Reading]]:
    """Opens a source, and gives its table with the reading of it. A table of text comes as a sheet."""
    remembered = known.remembered
    items = options.items or (
        remembered.layout.columns if remembered.layout and remembered.layout.kind == "items" else ()
    )
    with source(
        options, Expected(tuple(items), remembered.basket_separator, known.traits.is_open, remembered.header_rows)
    ) as table:
        if isinstance(table, ItemTable):
            yield table, infer_item_table(table, known)
        elif isinstance(table, BitTable):
            yield table, infer_bit_table(table, options, known)
        else:
            with closing(Pages(len(table.names))) as pages:
                yield _infer_text_table(table, options, known, pages)


def _infer_text_table(table: TextTable, given: IngestOptions, known: Known, pages: Pages) -> tuple[Sheet, Reading]:
    if table.structure_column is not None and given.smiles is None:
        given = replace(given, smiles=table.names[table.structure_column].strip())
    if table.description:
        theirs = memory.without_layout(Description.parse(table.description, table.source).traits)
        known = replace(known, traits=with_description(known, theirs, table.source))
    vocabulary, known = memory.vocabulary(given, memory.with_options_remembered(given, known))
    sheet = load_sheet(table, vocabulary, pages)
    memory.check_reversed_words(sheet, given, known)
    sheet, options, known = with_one_key_column(sheet, given, known)
    sheet, options, known, is_turned = oriented(sheet, options, known)
    options, known = memory.with_earlier_options(sheet, options, known)
    layout = _checked_layout(options)
    patterns, options = list(options.ignore), with_patterns_expanded(sheet, options, known)
    options, wishes = with_binned_columns(sheet, options, known)
    sheet, known = without_ignored(sheet, patterns, options, known)
    if layout is None or options.asymmetric:  # Beside items, only the columns that are named are yes/no.
        others = set(sheet.columns) - set(map(sheet.find, options.asymmetric)) if layout else set()
        read, known = with_answers_read(sheet.without(others), options, known)
        sheet = replace(read, dropped=sheet.dropped)
    items = [sheet.require(name, "items") for name in options.items or ()]
    sheet = reread(sheet, names_like_missing(sheet, items, options, known))
    if options.where:
        sheet = filtered(sheet, options, known, {} if layout else attribute_columns(sheet, options, known))
    if layout is None:
        reading = infer_wide(sheet, options, known)
    elif layout == "items":
        reading = infer_item_columns(sheet, items, options, known)
    elif layout == "smiles":
        reading = infer_structure_column(sheet, options, known)
    else:
        reading = infer_bit_column(sheet, layout, options, known)
    reading = with_bins(reading, sheet, wishes, options, known)
    key_origin = "the header" if is_turned and not options.no_id else reading.key_origin
    return sheet, replace(reading, key_origin=key_origin, notes=(*sheet.notes, *reading.notes))


def _checked_layout(options: IngestOptions) -> str | None:
    """The option that names the layout. None stands for a wide table."""
    layout = options.layout
    for name, kind in _LAYOUT_NEEDED.items():
        if name in options.given() and layout != kind:
            raise InputError(f"{option(name)} needs {option(kind)}.")
    for name in (*_WIDE_ONLY, *(["symmetric"] if layout == "items" else ["asymmetric", "presence"])):
        if layout and getattr(options, name):
            raise InputError(f"{option(name)} does not apply to a table that is read by {option(layout)}.")
    return layout
