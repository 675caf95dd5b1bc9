"""`binsim ingest` and `binsim export`."""

import re
import shlex
from functools import partial
from typing import Annotated, Any

import typer
from psycopg.conninfo import make_conninfo

import binsim_db
from binsim_db.cli.option_sets import as_flag, takes
from binsim_db.cli.options import CollectionArgument, DatabaseOption
from binsim_db.cli.output import print_text, progress_bar, remark
from binsim_db.core.advice import Advice
from binsim_db.core.errors import BinsimError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import counted
from binsim_db.postgres.urls import configured_url, parse_url

_SPELT_OUT = {"\t": "tab"}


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
    try:
        with binsim_db.connect(database) as db, progress_bar("Ingesting") as advance:
            report = db.ingest(collection, files or None, progress=advance, **options)
    except BinsimError as error:
        error.advise(error.advice, partial(_command, [collection, *(files or ())], options, database))
        raise
    print_text(report.summary())


def _command(arguments: list[str], given: dict[str, Any], database: str | None, advice: Advice) -> str:
    """The whole command that follows a piece of advice, ready to be pasted."""
    options = given | {name: advice.options[name] for name in advice.added}
    options["where"] = [*given.get("where", ()), *advice.added.get("where", ())]
    flags = [as_flag("where", condition) for condition in options.pop("where")]
    flags += [
        as_flag(name, _SPELT_OUT.get(value, value) if isinstance(value, str) else value)
        for name, value in options.items()
    ]
    flags += [] if database is None else [as_flag("database", _without_password(database))]
    if any(re.match("-.", argument) for argument in arguments):
        return " ".join(["binsim ingest", *flags, "--", shlex.join(arguments)])
    return " ".join(["binsim ingest", shlex.join(arguments), *flags])


def _without_password(address: str) -> str:
    """libpq then takes it from PGPASSWORD or its password file."""
    parameters = parse_url(configured_url(address) or "")
    kept = {name: value for name, value in parameters.items() if not re.search("password|secret|_key$", name)}
    return address if kept == parameters else make_conninfo(**kept)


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
