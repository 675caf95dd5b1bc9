"""The commands that ask about one object or attribute."""

import re
from itertools import groupby
from typing import Annotated, Any

import typer

from binsim_db import Collection, Matches, connect
from binsim_db.cli.option_sets import split_names
from binsim_db.cli.options import (
    MATCHES,
    CollectionArgument,
    DatabaseOption,
    KOption,
    MaxDistanceOption,
    MeasureOption,
    MinKnownOption,
    MinSimilarityOption,
    Output,
    OutputOption,
    WhereOption,
    WithTiesOption,
)
from binsim_db.cli.output import print_result, print_rows, print_text, progress_bar, remark
from binsim_db.client.explanation import thin_evidence
from binsim_db.client.query import Bounds, Query, SearchOptions
from binsim_db.core.results import QueryMatch, Rows, Vote
from binsim_db.core.safe_text import for_terminal

QUERY = "The query, instead of a key"


def _names(help: str, panel: str) -> Any:
    return typer.Option(metavar="A,B", help=help, rich_help_panel=panel)


def _query(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=QUERY)


def _reading(metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel="Many queries, from a file")


def search(
    collection: CollectionArgument,
    key: Annotated[str | None, typer.Argument(metavar="KEY", help="A stored object to search with.")] = None,
    present: Annotated[list[str] | None, _names("Attributes it has: fever,gender=F.", QUERY)] = None,
    absent: Annotated[list[str] | None, _names("Attributes it lacks. The rest are then unknown.", QUERY)] = None,
    unknown: Annotated[list[str] | None, _names("Attributes not known, such as tests not done.", QUERY)] = None,
    bits: Annotated[str | None, _query("01?1", "One character for each attribute.")] = None,
    hex: Annotated[str | None, _query("0F3A", "In the bit order the collection was loaded with.")] = None,
    int64: Annotated[str | None, _query("N", "A 64-bit hash, signed or not.")] = None,
    queries: Annotated[
        str | None, _reading("FILE", "Read like an ingest. Then --bits, --hex and --int64 name a column.")
    ] = None,
    format: Annotated[str | None, _reading("NAME", "If the file's name does not tell.")] = None,
    id: Annotated[str | None, _reading("COL", "The column that names each query.")] = None,
    items: Annotated[str | None, _reading("COL", "The column that names items.")] = None,
    ignore: Annotated[list[str] | None, _reading("COLS", "Columns to drop.")] = None,
    true: Annotated[list[str] | None, _reading("WORDS", "Other words for yes.")] = None,
    false: Annotated[list[str] | None, _reading("WORDS", "Other words for no.")] = None,
    missing: Annotated[list[str] | None, _reading("WORDS", "Other words for unknown.")] = None,
    blank: Annotated[str | None, _reading("absent|unknown", "What an empty cell means.")] = None,
    no_header: Annotated[bool, _reading(None, "Columns are called 1, 2, ...", "--no-header")] = False,
    delimiter: Annotated[str | None, _reading("CHAR", "Between cells; found by default.")] = None,
    encoding: Annotated[str | None, _reading("NAME", "If the text is not UTF-8.")] = None,
    sheet: Annotated[str | None, _reading("NAME", "A workbook's sheet.")] = None,
    k: KOption = None,
    measure: MeasureOption = None,
    min_similarity: MinSimilarityOption = None,
    max_distance: MaxDistanceOption = None,
    min_known: MinKnownOption = None,
    with_ties: WithTiesOption = False,
    where: WhereOption = None,
    require: Annotated[list[str] | None, _names("Only objects known to have these.", MATCHES)] = None,
    exclude: Annotated[list[str] | None, _names("No object known to have one of these.", MATCHES)] = None,
    among: Annotated[list[str] | None, _names("Only objects with these keys.", MATCHES)] = None,
    filter: Annotated[
        str | None, typer.Option(metavar="JSONPATH", help="A predicate on metadata.", rich_help_panel=MATCHES)
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Name the shared and differing attributes.")] = False,
    vote: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Tally a metadata field over the matches and their ties.")
    ] = None,
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """Find the objects nearest to a key, to a list of attributes, or to bits."""
    query = Query(present=split_names(present), absent=split_names(absent), unknown=split_names(unknown))
    if queries is None:
        if int64 is not None and not re.fullmatch(r"[-+]?[0-9]{1,30}", int64):
            raise typer.BadParameter("--int64 takes a whole number.")
        query |= Query(bits=bits, hex=hex, int64=None if int64 is None else int(int64))
    bounds = Bounds(
        min_similarity=min_similarity,
        max_distance=max_distance,
        min_known=min_known,
        with_ties=with_ties,
        where=where,
        filter=filter,
        require=split_names(require),
        exclude=split_names(exclude),
        among=split_names(among),
    )
    described = any(value is not None for value in query.values())
    if (key is not None) + described + (queries is not None) != 1:
        raise typer.BadParameter(
            "give one query: a KEY, --present A,B (commas, not spaces), --bits, --hex, --int64 or --queries."
        )
    if queries is not None and explain:
        raise typer.BadParameter("--explain takes one query, not --queries.")

    with connect(database) as db:
        target = db.collection(collection)
        if queries is not None:
            reading: Any = {"bits": bits, "hex": hex, "int64": int64, "id": id, "items": items, "blank": blank}
            reading |= {"format": format, "delimiter": delimiter, "encoding": encoding, "sheet": sheet}
            lists = {"ignore": ignore, "true": true, "false": false, "missing": missing}
            reading |= {name: split_names(values) for name, values in lists.items()} | {"no_header": no_header}
            _search_many(target, queries, reading, k, measure, bounds, vote, output)
            return
        options: SearchOptions = {**query, **bounds}
        found: Matches[Any] = (target.explain if explain else target.search)(key, k, measure, **options)
        remarks = target.remarks(found, key, measure, **query)
        tally = None if vote is None else target.vote(vote, key, k, measure, **options)
    if tally and (voters := sum(row.votes for row in tally)) > len(found):
        remarks.append(f"The vote is over {voters:,} objects: it includes all that tie with the last match.")
    if output == Output.table:
        _print_for_people(found, explain)
        if tally is not None:
            print()
            print_rows([vote or "", *tally.columns[1:]], tally.tuples(), output)
    else:
        print_result(found if tally is None else tally, output)
    for text in remarks if found else [*remarks, "No object matches."]:
        remark(text)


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


def _print_for_people(found: Matches[Any], explain: bool) -> None:
    """Without the columns that say nothing, and with explanations under the table, where they have room."""
    silent = {name for name in ("unknown", "metadata") if not any(getattr(match, name) for match in found)}
    columns = [name for name in found.columns[:10] if name not in silent]
    print_rows(columns, ([getattr(match, name) for name in columns] for match in found), Output.table)
    for match in found if explain else ():
        print()
        parts = (("shared", match.shared), ("only query", match.only_query), ("only match", match.only_match))
        print(for_terminal(f"{match.rank}. {match.key}"))
        for title, names in parts:
            print(for_terminal(f"   {title + ':':<12}{', '.join(names) or '-'}"))


def _search_many(
    target: Collection,
    file: str,
    reading: dict[str, Any],
    k: int | None,
    measure: str | None,
    bounds: Bounds,
    vote: str | None,
    output: Output,
) -> None:
    bounds["with_ties"] |= vote is not None
    with progress_bar("Searching") as advance:
        found = target.search_many(file, k, measure, reading=reading, progress=advance, **bounds)
    for text in thin_evidence(found):
        remark(text)
    if vote is None:
        print_result(found, output)
        return
    Matches(QueryMatch, found).tally(vote)  # a misspelt field is an error, but one query's matches may lack it
    rows = [
        (query, *row)
        for query, matches in groupby(found, lambda match: match.query)
        for row in Matches(QueryMatch, matches).tally(vote, required=False).tuples()
    ]
    print_rows(["query", *Rows(Vote).columns], rows, output)
