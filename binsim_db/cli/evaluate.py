"""The command that finds out which measure and weights give the right answers."""

import shlex
from typing import Annotated, Any

import typer

from binsim_db import Evaluation, connect
from binsim_db.cli.option_sets import as_flag, flag, split_names, takes
from binsim_db.cli.options import CollectionArgument, DatabaseOption, Output, OutputOption
from binsim_db.cli.output import print_text, progress_bar, remark
from binsim_db.cli.result_output import print_result
from binsim_db.core.ingest_options import READING_OPTIONS, IngestOptions
from binsim_db.core.search_options import COMPARING_OPTIONS, SearchOptions

TRIED, FILE = "What to try", "Queries from a file"


def _tried(*flags: str, metavar: str, help: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help, rich_help_panel=TRIED, show_default=False)


@takes("options", SearchOptions, only=COMPARING_OPTIONS - {"measure"})
@takes("reading", IngestOptions, only=READING_OPTIONS, group=FILE)
def evaluate(
    collection: CollectionArgument,
    *,
    label: Annotated[
        str | None,
        typer.Option(metavar="FIELD", help="The field or attribute to predict, or the queries' column of right keys."),
    ] = None,
    measure: Annotated[
        list[str] | None, _tried("--measure", "-m", metavar="NAME", help="Only this measure. Repeat it for more.")
    ] = None,
    weights: Annotated[list[str] | None, _tried(metavar="A,B", help="Only these of none, rarity and stored.")] = None,
    k: Annotated[list[str] | None, _tried("-k", metavar="N,N", help="Only votes of so many neighbours.")] = None,
    by: Annotated[
        str | None,
        _tried(metavar="SCORE", help="Rank by accuracy or balanced_accuracy; for keys, mrr, top_1 or top_10."),
    ] = None,
    sample: Annotated[int | None, _tried(metavar="N", help="Ask so many queries, drawn at random.")] = None,
    options: dict[str, Any],
    queries: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Ask these, not the stored objects. Read like an ingest.", rich_help_panel=FILE
        ),
    ] = None,
    reading: dict[str, Any],
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """Compare measures, weights and k by how often they give known answers. It changes nothing."""
    if queries is None and reading:
        raise typer.BadParameter(f"{flag(min(reading))} says how to read a file, and so needs --queries.")
    with connect(database) as db, progress_bar("Trying") as advance:
        found = db.collection(collection).evaluate(
            label,
            queries,
            measure=measure,
            weights=[name.strip().lower() for name in split_names(weights) or ()],
            k=[int(text) if text.strip().isdecimal() else text for text in split_names(k) or ()],
            by=by and by.lower().replace("-", "_"),
            sample=sample,
            reading=reading,
            progress=lambda steps, total: advance(steps, total=total),
            **options,
        )
    conclusion = [*found.findings(), *_adoption(collection, found, database)]
    if output == Output.table:
        print_text("\n".join([found.heading(), "", *found.table(), "", *conclusion]))
    else:
        print_result(found.trials, output)
        remark("\n".join([found.heading(), *conclusion]))
    for text in found.remarks:
        remark(text)


def _adoption(collection: str, found: Evaluation, database: str | None) -> list[str]:
    lines = []
    if found.adopt:
        flags = " ".join(as_flag(name, value) for name, value in found.adopt.items())
        # The address is not repeated, because it may hold a password.
        where = " (with the same --database)" if database else ""
        lines.append(f"To adopt the best{where}: binsim alter {shlex.quote(collection)} {flags}")
    if found.baseline is not None:
        lines.append(f"To predict with it, search with {as_flag('vote', found.label)} {as_flag('k', found.best.k)}")
    return lines
