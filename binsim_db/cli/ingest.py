"""`binsim ingest` and `binsim export`."""

from typing import Annotated, Any

import typer

import binsim_db
from binsim_db.cli.option_sets import takes
from binsim_db.cli.options import CollectionArgument, DatabaseOption
from binsim_db.cli.output import print_text, progress_bar, remark
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import counted


@takes("options", IngestOptions)
def ingest(
    collection: CollectionArgument,
    options: dict[str, Any],
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE", help="- is standard input, and .gz is unpacked.", show_default=False),
    ] = None,
    database: DatabaseOption = None,
) -> None:
    """Create or extend a collection from files or a query. All of it lands, or nothing does."""
    if bool(files) == ("query" in options):
        raise typer.BadParameter("give the collection's name, then either files or --query.")
    with binsim_db.connect(database) as db, progress_bar("Ingesting") as advance:
        report = db.ingest(collection, files or None, progress=advance, **options)
    print_text(report.summary())


def export(
    collection: CollectionArgument,
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="- is standard output, and .gz is packed.", show_default=False)
    ],
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Such as csv, jsonl, parquet or fps; else by the extension.", show_default=False
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the file.")] = False,
    database: DatabaseOption = None,
) -> None:
    """Write a collection to a file. Any export ingests back with the same scores."""
    with binsim_db.connect(database) as db:
        count = db.collection(collection).export(file, format=format, force=force)
    if file != "-":
        remark(f"Wrote {counted(count, 'object')} to {file}.")
