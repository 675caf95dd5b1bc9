"""The commands that recommend objects and attributes."""

from typing import Annotated, Any

import typer

from binsim_db import connect
from binsim_db.cli.matches_output import print_matches
from binsim_db.cli.option_sets import split_names, takes
from binsim_db.cli.options import CollectionArgument, DatabaseOption, FieldsOption, Output, OutputOption
from binsim_db.cli.output import remark
from binsim_db.cli.result_output import print_result
from binsim_db.core.search_options import DEFAULT_K, QUERY_OPTIONS, RANKING_OPTIONS, SearchOptions


@takes("options", SearchOptions, only=RANKING_OPTIONS)
def recommend(
    collection: CollectionArgument,
    *,
    like: Annotated[list[str], typer.Option(metavar="A,B", help="The keys of objects to be like.", show_default=False)],
    unlike: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Leave out whatever is as near to one of these.")
    ] = None,
    options: dict[str, Any],
    fields: FieldsOption = None,
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """Find objects that are like some examples and unlike others."""
    with connect(database) as db:
        target = db.collection(collection)
        found = target.recommend(split_names(like) or (), split_names(unlike) or (), **options)
        print_matches(target, found, output, split_names(fields) or (), hidden=("q", "r", "s", "t", "unknown"))
    if not found:
        remark("No object matches.")


@takes("options", SearchOptions)
def suggest(
    collection: CollectionArgument,
    key: Annotated[str | None, typer.Argument(metavar="KEY", help="A stored object to suggest for.")] = None,
    *,
    n: Annotated[int, typer.Option("-n", metavar="N", help="How many attributes.")] = DEFAULT_K,
    only_unknown: Annotated[
        bool, typer.Option("--only-unknown", help="Only what the object does not know, such as tests not done.")
    ] = False,
    options: dict[str, Any],
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """List the attributes that an object's neighbours have, and that it lacks or does not know."""
    if (key is not None) == bool(QUERY_OPTIONS & options.keys()):
        raise typer.BadParameter(
            "give one query: a KEY, --present A,B (commas, not spaces), --bits, --hex, --int64 or --smiles."
        )
    with connect(database) as db:
        target = db.collection(collection)
        found = target.suggest(key, n=n, only_unknown=only_unknown, **options)
        remarks = target.remarks([], key, **options)
    print_result(found, output)
    for text in [*remarks, *([] if found else ["No similar object has anything to suggest."])]:
        remark(text)
