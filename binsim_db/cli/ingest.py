"""`binsim ingest` and `binsim export`."""

from typing import Annotated, Any

import typer

import binsim_db
from binsim_db.cli.option_sets import split_names
from binsim_db.cli.options import CollectionArgument, DatabaseOption
from binsim_db.cli.output import print_text, progress_bar, remark
from binsim_db.core.ingest_options import Blank, DateOrder, ExportFormat, InputFormat, OnConflict
from binsim_db.core.messages import counted

SOURCE, LAYOUT, COLUMNS, COLLECTION = "Source", "Layout", "Columns and cells", "Collection"


def _option(name: str, panel: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def ingest(
    collection: CollectionArgument,
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE", help="- is standard input, and .gz is unpacked.", show_default=False),
    ] = None,
    format: Annotated[
        InputFormat | None,
        _option("--format", SOURCE, "NAME", "csv, xlsx, parquet, jsonl, baskets, fps or npy; else by the extension."),
    ] = None,
    query: Annotated[
        str | None, _option("--query", SOURCE, "SELECT", "Read your own tables instead of a file.")
    ] = None,
    where: Annotated[
        list[str] | None, _option("--where", SOURCE, "CONDITION", "Keep only such rows: 'qualifier!=NOT'.")
    ] = None,
    delimiter: Annotated[
        str | None, _option("--delimiter", SOURCE, "CHAR", "Between cells or items; found by default.")
    ] = None,
    encoding: Annotated[str | None, _option("--encoding", SOURCE, "NAME", "If the text is not UTF-8.")] = None,
    no_header: Annotated[bool, _option("--no-header", SOURCE, None, "Columns are called 1, 2, ...")] = False,
    sheet: Annotated[str | None, _option("--sheet", SOURCE, "NAME", "A workbook's sheet, or its number.")] = None,
    transpose: Annotated[
        bool | None,
        _option("--transpose/--no-transpose", LAYOUT, None, "Objects are the columns, as in .Rtab."),
    ] = None,
    items: Annotated[
        str | None, _option("--items", LAYOUT, "COL", "The column names items. Rows of one key are united.")
    ] = None,
    item_separator: Annotated[
        str | None, _option("--item-separator", LAYOUT, "TEXT", "Between the items in a cell.")
    ] = None,
    hex: Annotated[str | None, _option("--hex", LAYOUT, "COL", "The column holds the bits in hex.")] = None,
    bits: Annotated[str | None, _option("--bits", LAYOUT, "COL", "The column holds bits, like 01?1.")] = None,
    int64: Annotated[str | None, _option("--int64", LAYOUT, "COL", "The column holds a 64-bit hash.")] = None,
    one_hot: Annotated[
        list[str] | None, _option("--one-hot", LAYOUT, "COLS", "Each value becomes an attribute, COL=value.")
    ] = None,
    packed: Annotated[bool, _option("--packed", LAYOUT, None, "The rows are from numpy.packbits.")] = False,
    width: Annotated[int | None, _option("--width", LAYOUT, "BITS", "Of packed rows with spare bits.")] = None,
    id: Annotated[str | None, _option("--id", COLUMNS, "COL", "The column of keys.")] = None,
    no_id: Annotated[bool, _option("--no-id", COLUMNS, None, "Number the objects from 1.")] = False,
    symmetric: Annotated[
        list[str] | None, _option("--symmetric", COLUMNS, "COLS", "Both states tell as much. '*' is all.")
    ] = None,
    asymmetric: Annotated[
        list[str] | None, _option("--asymmetric", COLUMNS, "COLS", "Attributes where presence tells.")
    ] = None,
    metadata: Annotated[
        list[str] | None, _option("--metadata", COLUMNS, "COLS", "Keep these, but do not compare them.")
    ] = None,
    ignore: Annotated[list[str] | None, _option("--ignore", COLUMNS, "COLS", "Drop these.")] = None,
    true: Annotated[list[str] | None, _option("--true", COLUMNS, "WORDS", "Other words for yes.")] = None,
    false: Annotated[list[str] | None, _option("--false", COLUMNS, "WORDS", "Other words for no.")] = None,
    missing: Annotated[list[str] | None, _option("--missing", COLUMNS, "WORDS", "Other words for unknown.")] = None,
    blank: Annotated[
        Blank | None,
        _option("--blank", COLUMNS, None, "By default unknown if any cell says no, else absent."),
    ] = None,
    date_order: Annotated[
        DateOrder | None, _option("--date-order", COLUMNS, None, "Whether 01/02/2024 has its day or month first.")
    ] = None,
    presence: Annotated[bool, _option("--presence", COLUMNS, None, "Every number above 0 is present.")] = False,
    on_conflict: Annotated[
        OnConflict | None,
        _option("--on-conflict", COLLECTION, None, "For a key seen again with other values."),
    ] = None,
    append: Annotated[bool, _option("--append", COLLECTION, None, "Go on numbering keyless objects.")] = False,
    replace_all: Annotated[
        bool, _option("--replace-all", COLLECTION, None, "Swap the collection's contents for the input's.")
    ] = False,
    measure: Annotated[str | None, _option("--measure", COLLECTION, "NAME", "Its default measure.")] = None,
    dry_run: Annotated[bool, _option("--dry-run", COLLECTION, None, "Only say how the input is read.")] = False,
    database: DatabaseOption = None,
) -> None:
    """Create or extend a collection from files or a query. All of it lands, or nothing does."""
    if bool(files) == (query is not None):
        raise typer.BadParameter("give the collection's name, then either files or --query.")
    with binsim_db.connect(database) as db, progress_bar("Ingesting") as advance:
        report = db.ingest(
            collection,
            files or None,
            format=format,
            query=query,
            where=where,
            delimiter=delimiter,
            encoding=encoding,
            no_header=no_header,
            sheet=sheet,
            transpose=transpose,
            items=items,
            item_separator=item_separator,
            hex=hex,
            bits=bits,
            int64=int64,
            one_hot=split_names(one_hot),
            packed=packed,
            width=width,
            id=id,
            no_id=no_id,
            symmetric=split_names(symmetric),
            asymmetric=split_names(asymmetric),
            metadata=split_names(metadata),
            ignore=split_names(ignore),
            true=split_names(true),
            false=split_names(false),
            missing=split_names(missing),
            blank=blank,
            date_order=date_order,
            presence=presence,
            on_conflict=on_conflict,
            append=append,
            replace_all=replace_all,
            measure=measure,
            dry_run=dry_run,
            progress=advance,
        )
    print_text(report.summary())


def export(
    collection: CollectionArgument,
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="- is standard output, and .gz is packed.", show_default=False)
    ],
    format: Annotated[
        ExportFormat | None, typer.Option(help="By default from the extension, else csv.", show_default=False)
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the file.")] = False,
    database: DatabaseOption = None,
) -> None:
    """Write a collection to a file. Parquet ingests back to an identical collection."""
    with binsim_db.connect(database) as db:
        count = db.collection(collection).export(file, format=format, force=force)
    if file != "-":
        remark(f"Wrote {counted(count, 'object')} to {file}.")
