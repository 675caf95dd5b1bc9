"""From a table and the options to a reading. Nothing is changed, so any options can be tried on any source."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import COLUMN_LAYOUTS, IngestOptions
from binsim_db.core.messages import option
from binsim_db.core.remembered import ColumnLayout, Description, OwnWords
from binsim_db.formats import Source
from binsim_db.formats.table import BitTable, Expected, ItemTable, TextTable
from binsim_db.ingest.inference.bits import infer_bit_column, infer_bit_table, with_description
from binsim_db.ingest.inference.items import infer_item_column, infer_item_table
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.inference.molecules import infer_structure_column
from binsim_db.ingest.inference.row_filter import filtered
from binsim_db.ingest.inference.wide import infer_wide, yes_no_columns
from binsim_db.ingest.reading import Reading
from binsim_db.ingest.sheets.sheet import Pages, Sheet, load_sheet
from binsim_db.ingest.sheets.transposition import transposed
from binsim_db.ingest.sheets.vocabulary import Vocabulary

_LAYOUT_NEEDED = {
    "item_separator": "items",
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
    layout = known.remembered.layout
    items = options.items or (layout.column if layout and layout.kind == "items" else None)
    with (
        source(options, Expected(items, known.remembered.basket_separator, known.traits.is_open)) as table,
        ExitStack() as files,
    ):
        if isinstance(table, ItemTable):
            yield table, infer_item_table(table, known)
        elif isinstance(table, BitTable):
            yield table, infer_bit_table(table, options, known)
        else:
            yield _infer_text_table(table, options, known, files)


def _infer_text_table(
    table: TextTable, options: IngestOptions, known: Known, files: ExitStack
) -> tuple[Sheet, Reading]:
    def new_pages(columns: int) -> Pages:
        return files.enter_context(closing(Pages(columns)))

    if table.structure_column is not None and options.smiles is None:
        options = replace(options, smiles=table.names[table.structure_column].strip())
    if table.description:  # How the exported collection once read its own files says nothing about this one.
        theirs = Description.parse(table.description, table.source).traits
        theirs = theirs.remembering(layout=None, key=None, words=OwnWords(), one_hot=(), ignored=(), positional=False)
        known = replace(known, traits=with_description(known, theirs, table.source))
    vocabulary, known = _vocabulary(options, known)
    known = known.remembering(date_order=options.date_order or known.remembered.date_order)
    sheet = load_sheet(table, vocabulary, new_pages(len(table.names)))
    ignored = list(options.ignore)
    is_transposed = table.is_transposed if options.transpose is None else options.transpose
    if is_transposed:
        sheet = sheet.without(map(sheet.find, ignored))
        ignored = [name for name in ignored if sheet.find(name) is None]  # These must be rows.
        if options.where:
            sheet = filtered(sheet, options, known, {}, new_pages(len(sheet.names)))
        if not sheet.columns:
            raise InputError(f"{sheet.source} has no columns left.")
        table = transposed(sheet, sheet.columns[0] if options.id is None else sheet.require(options.id, "id"))
        sheet = load_sheet(table, vocabulary, new_pages(len(table.names))).without([0] if options.no_id else [])
    sheet = sheet.without(sheet.require(name, "ignore") for name in ignored)
    if known.for_queries:  # A file of queries may be a copy of what was ingested, with the columns that were dropped.
        sheet = sheet.without(map(sheet.find, known.remembered.ignored))
    known = known.remembering(ignored=tuple(sorted({*known.remembered.ignored, *ignored})))
    layout, known = _column_layout(sheet, options, known)
    if options.where and not is_transposed:
        rules = {} if layout else yes_no_columns(sheet, options, known)
        sheet = filtered(sheet, options, known, rules, new_pages(len(sheet.names)))
    if layout is None:
        reading = infer_wide(sheet, options, known)
    else:
        infer = {"items": infer_item_column, "smiles": infer_structure_column}.get(layout.kind, infer_bit_column)
        reading = infer(sheet, layout, options, known)
    key_origin = "the header" if is_transposed and not options.no_id else reading.key_origin
    return sheet, replace(reading, key_origin=key_origin, notes=(*sheet.notes, *reading.notes))


def _vocabulary(options: IngestOptions, known: Known) -> tuple[Vocabulary, Known]:
    """The user's words are kept for later files, unless they would turn a plain file's 1 or 0 around."""
    given = OwnWords(tuple(options.true), tuple(options.false), tuple(options.missing))
    vocabulary = Vocabulary(known.remembered.words if given == OwnWords() else given)
    return vocabulary, known if vocabulary.overrides_usual_words() else known.remembering(words=vocabulary.own)


def _column_layout(sheet: Sheet, options: IngestOptions, known: Known) -> tuple[ColumnLayout | None, Known]:
    """The layout that the options name, or else that of earlier inputs if it fits. None stands for a wide table."""
    layout = known.remembered.layout
    if layout and (options.one_hot or sheet.find(layout.column) is None):
        layout = None
    for kind in COLUMN_LAYOUTS:
        if (name := getattr(options, kind)) is not None:
            layout = ColumnLayout(kind, name, options.item_separator)
            known = known.remembering(layout=layout)
    for name, kind in _LAYOUT_NEEDED.items():
        if name in options.given() and not (layout and layout.kind == kind):
            raise InputError(f"{option(name)} needs {option(kind)}.")
    if layout:
        for name in ("asymmetric", "blank", "presence", *(["symmetric"] if layout.kind == "items" else [])):
            if getattr(options, name):
                raise InputError(f"{option(name)} does not apply to a table that is read by {option(layout.kind)}.")
        for name in options.metadata:
            sheet.require(name, "metadata")
    return layout, known
