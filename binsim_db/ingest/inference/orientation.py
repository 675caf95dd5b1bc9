"""Tables whose objects are their columns."""

from dataclasses import replace

from binsim_db.core.advice import Guess
from binsim_db.core.column_words import columns_named
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.core.words import fold
from binsim_db.ingest.inference.columns import EVERY_COLUMN, ignored_earlier, without_noting
from binsim_db.ingest.inference.guesses import as_names
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.inference.row_filter import filtered
from binsim_db.ingest.sheets.sheet import Sheet, load_sheet
from binsim_db.ingest.sheets.transposition import transposed
from binsim_db.ingest.sheets.vocabulary import NO, TEXT, UNSTATED

# Roary's and Panaroo's gene_presence_absence.csv has a row for each gene. It starts with the first three of these
# columns, or with all of them. Each further column is a genome, and holds the gene's tag if the genome has the gene.
PANGENOME_COLUMNS = (
    *("gene", "non-unique gene name", "annotation", "no. isolates", "no. sequences", "avg sequences per isolate"),
    *("genome fragment", "order within fragment", "accessory fragment", "accessory order with fragment", "qc"),
    *("min group size nuc", "max group size nuc", "avg group size nuc"),
)


def oriented(sheet: Sheet, options: IngestOptions, known: Known) -> tuple[Sheet, IngestOptions, Known, bool]:
    """The sheet with a row for each object, the options that are left to apply, and whether it was turned."""
    pangenome = _pangenome_columns(sheet, options)
    is_pangenome, about_genes = bool(pangenome), [column for column in pangenome[1:] if column in sheet.columns]
    if is_pangenome and not options.filled:
        options = replace(options, filled=EVERY_COLUMN)
    is_turned = options.transpose
    if is_turned is None:
        is_turned = is_pangenome or sheet.table.is_transposed or _is_like_earlier(sheet, known)
    else:
        known = known.remembering(transposed=is_turned)
    if not is_turned:
        if is_pangenome:
            options = replace(options, metadata=(*options.metadata, *(sheet.names[c] for c in about_genes)))
        return sheet, options, known, False
    named = list(columns_named([name for name in options.ignore if name != EVERY_COLUMN], sheet.numbers))
    rows = [name for name, columns in named if not columns] + [EVERY_COLUMN] * (EVERY_COLUMN in options.ignore)
    sheet = sheet.without(column for _, columns in named for column in columns)
    sheet = without_noting(sheet, ignored_earlier(sheet, known, set()), "Ignored, as in earlier input")
    known = known.remembering(ignored=tuple(sorted({*known.remembered.ignored, *(n for n, found in named if found)})))
    if options.where:
        sheet = filtered(sheet, options, known, {})
    if not sheet.columns:
        raise InputError(f"{sheet.source} has no columns left.")
    names = sheet.require(next(iter(options.id)), "id") if options.id else (pangenome or sheet.columns)[0]
    sheet = without_noting(sheet, [c for c in about_genes if c != names], "Left out because they describe the genes")
    sheet = _without_other_columns(sheet, names, options)
    table = transposed(sheet, names)
    turned = load_sheet(table, sheet.vocabulary, sheet.pages.another(len(table.names)))
    sheet = replace(turned, totals=sheet.totals | turned.totals)
    return sheet.without([0] if options.no_id else []), replace(options, ignore=rows, where=()), known, True


def _pangenome_columns(sheet: Sheet, options: IngestOptions) -> list[int]:
    """Those of PANGENOME_COLUMNS, in that order. There are none unless it is such a table."""
    found = (
        {_letters(name): column for column, name in enumerate(sheet.names)} if sheet.find("gene") is not None else {}
    )
    columns = [found.get(_letters(name)) for name in PANGENOME_COLUMNS]
    return [] if None in columns[:3] or options.items else [column for column in columns if column is not None]


def _letters(name: str) -> str:
    """R and others rewrite the spaces and stops in a header."""
    return "".join(filter(str.isalpha, fold(name)))


def _is_like_earlier(sheet: Sheet, known: Known) -> bool:
    """Whether earlier input was turned, and this has the collection's attributes down its first column too."""
    if not known.remembered.transposed or not sheet.columns or not (page := next(iter(sheet.pages), None)):
        return False
    return any(known.find(page.stated_texts(sheet.columns[0])[:200].to_pylist())) and not any(known.find(sheet.names))


def _without_other_columns(sheet: Sheet, names: int, options: IngestOptions) -> Sheet:
    """Beside the objects there may be empty columns, and columns that describe the attributes."""
    objects = [column for column in sheet.columns if column != names]
    texts = [column for column in objects if sheet.meanings_of(column) & ~UNSTATED == TEXT]
    if texts and 2 * len(texts) <= len(objects) - 1 and not options.filled:
        raise InputError(
            f"{sheet.source}: column {quoted(sheet.names[texts[0]])} holds text, unlike the objects beside it. "
            f"If it is no object, give it to {option('ignore')}.",
            [Guess("it describes the attributes", {"ignore": as_names(sheet, texts)})],
        )
    # In a sheet of crosses, an empty column is an object that has nothing.
    if options.blank == "absent" or not any(sheet.meanings_of(column) & NO for column in objects):
        return sheet
    empty = [column for column in objects if sheet.is_empty(column)]
    return without_noting(sheet, empty, "Left out because they are empty")
