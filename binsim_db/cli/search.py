"""The commands that ask about one object or attribute."""

from typing import Annotated, Any

import typer

from binsim_db import Collection, Matches, Rows, connect
from binsim_db.cli.matches_output import keep_fields, print_matches
from binsim_db.cli.option_sets import flag, split_names, takes
from binsim_db.cli.options import CollectionArgument, DatabaseOption, FieldsOption, MeasureOption, Output, OutputOption
from binsim_db.cli.output import print_rows, print_text, progress_bar, remark
from binsim_db.cli.result_output import print_result
from binsim_db.core.ingest_options import READING_OPTIONS, IngestOptions
from binsim_db.core.search_options import QUERY_OPTIONS, SearchOptions

MANY = "Many queries, from a file"


@takes("options", SearchOptions)
@takes("reading", IngestOptions, only=READING_OPTIONS - QUERY_OPTIONS, group=MANY)
def search(
    collection: CollectionArgument,
    key: Annotated[str | None, typer.Argument(metavar="KEY", help="A stored object to search with.")] = None,
    *,
    options: dict[str, Any],
    queries: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Read like an ingest. Then --bits, --hex, --int64 and --smiles name a column.",
            rich_help_panel=MANY,
        ),
    ] = None,
    reading: dict[str, Any],
    explain: Annotated[bool, typer.Option("--explain", help="Name the shared and differing attributes.")] = False,
    vote: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Tally a field or attribute over the matches and their ties.")
    ] = None,
    fields: FieldsOption = None,
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """Find the objects nearest to a key, to a list of attributes, or to bits."""
    if queries is not None:
        reading |= {name: options.pop(name) for name in READING_OPTIONS & QUERY_OPTIONS & options.keys()}
    if (key is not None) + bool(QUERY_OPTIONS & options.keys()) + (queries is not None) != 1:
        raise typer.BadParameter(
            "give one query: a KEY, --present A,B (commas, not spaces), --bits, --hex, --int64, --smiles or --queries."
        )
    if queries is not None and explain:
        raise typer.BadParameter("--explain takes one query, not --queries.")
    if queries is None and reading:
        raise typer.BadParameter(f"{flag(min(reading))} says how to read a file, and so needs --queries.")
    with connect(database) as db:
        target, shown = db.collection(collection), split_names(fields) or []
        if queries is None:
            _search_one(target, key, options, explain, vote, shown, output)
        else:
            _search_many(target, queries, options | {"reading": reading}, vote, shown, output)


def _search_one(
    target: Collection,
    key: str | None,
    options: dict[str, Any],
    explain: bool,
    vote: str | None,
    fields: list[str],
    output: Output,
) -> None:
    found: Matches[Any] = (target.explain if explain else target.search)(key, **options)
    remarks = target.remarks(found, key, **options)
    tally = None if vote is None else target.vote(vote, key, **options)
    if tally is None:
        print_matches(target, found, output, fields)
    elif output == Output.table:
        print_matches(target, found, output, fields)
        print()
        print_rows([vote or "", *tally.columns[1:]], tally.tuples(), output)
    else:
        print_result(tally, output)
    for text in [*remarks, *(tally.remarks if tally else ()), *([] if found else ["No object matches."])]:
        remark(text)


def _search_many(
    target: Collection, file: str, options: dict[str, Any], vote: str | None, fields: list[str], output: Output
) -> None:
    rows: Rows[Any]
    with progress_bar("Searching") as advance:
        if vote is None:
            rows = target.search_many(file, progress=advance, **options)
            keep_fields(target, rows, fields)
        else:
            rows = target.vote_many(vote, file, progress=advance, **options)
    for text in rows.remarks:
        remark(text)
    print_result(rows, output)


def compare(
    collection: CollectionArgument,
    a: Annotated[str, typer.Argument(metavar="A", help="The first object's key.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The second object's key.")],
    measure: MeasureOption = None,
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """Show two objects' 2x2 table, the attributes in each cell, and the arithmetic."""
    with connect(database) as db:
        target = db.collection(collection)
        if output == Output.table:
            print_text(str(target.contingency(a, b, measure)))
            if measure is not None:
                return
            print()
        print_result(target.compare(a, b, measure), output)


def related(
    collection: CollectionArgument,
    attribute: Annotated[
        str, typer.Argument(metavar="ATTRIBUTE", help="An attribute, or a symmetric one's state: gender=F.")
    ],
    k: Annotated[int, typer.Option("-k", help="How many attributes.")] = 10,
    measure: Annotated[
        str, typer.Option("--measure", "-m", metavar="NAME", help="One of `binsim measures`.")
    ] = "coherence",
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """Find the attributes that occur with this one across objects."""
    with connect(database) as db:
        print_result(db.collection(collection).related(attribute, k, measure), output)
