"""The commands that compare every object with every other."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from binsim_db import connect
from binsim_db.analysis.results import Progress, Stream
from binsim_db.cli.option_sets import split_names, takes
from binsim_db.cli.options import CollectionArgument, DatabaseOption, FieldsOption, Output, OutputOption
from binsim_db.cli.output import Advance, progress_bar, remark
from binsim_db.cli.result_output import print_result
from binsim_db.core.search_options import COMPARING_OPTIONS, RANKING_OPTIONS, THRESHOLD_OPTIONS, SearchOptions
lazy from binsim_db.cli.bulk_output import print_columns, print_square


class Method(StrEnum):
    components = "components"
    butina = "butina"


AgainstOption = Annotated[
    str | None,
    typer.Option(metavar="OTHER", help="Search this collection instead. Its measure applies, and filters narrow it."),
]
MethodOption = Annotated[
    Method,
    typer.Option(help="components: joined by a chain of close pairs. butina: close to a centre, listed first."),
]


@takes("options", SearchOptions, only=RANKING_OPTIONS)
def neighbors(
    collection: CollectionArgument,
    against: AgainstOption = None,
    *,
    options: dict[str, Any],
    fields: FieldsOption = None,
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """List every object's nearest neighbours."""
    with connect(database) as db, _comparing() as progress:
        found = db.collection(collection).neighbors(
            against=against, fields=split_names(fields) or (), progress=progress, **options
        )
        _print_stream(found, output)


@takes("options", SearchOptions, only=THRESHOLD_OPTIONS)
def pairs(
    collection: CollectionArgument,
    against: AgainstOption = None,
    *,
    options: dict[str, Any],
    fields: FieldsOption = None,
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """List each pair of objects within a threshold, once."""
    with connect(database) as db, _comparing() as progress:
        found = db.collection(collection).pairs(
            against=against, fields=split_names(fields) or (), progress=progress, **options
        )
        _print_stream(found, output)


@takes("options", SearchOptions, only=THRESHOLD_OPTIONS)
def cluster(
    collection: CollectionArgument,
    method: MethodOption = Method.components,
    *,
    options: dict[str, Any],
    fields: FieldsOption = None,
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """Group the objects at a threshold, the largest group first."""
    with connect(database) as db, _comparing() as progress:
        members = db.collection(collection).cluster(
            method=method.value, fields=split_names(fields) or (), progress=progress, **options
        )
    print_columns(members.columns, [list(zip(*members.tuples(), strict=True))] if members else [], output)


@takes("options", SearchOptions, only=COMPARING_OPTIONS)
def pick(
    collection: CollectionArgument,
    n: Annotated[int, typer.Option("-n", metavar="N", help="How many to pick.", show_default=False)],
    beyond: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Keys that are chosen already.")] = None,
    *,
    options: dict[str, Any],
    fields: FieldsOption = None,
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """Choose a diverse subset: each pick is the farthest from the earlier ones."""
    with connect(database) as db, _comparing() as progress:
        picks = db.collection(collection).pick(
            n, beyond=split_names(beyond) or (), fields=split_names(fields) or (), progress=progress, **options
        )
    print_result(picks, output)
    if len(picks) < n:
        remark(f"There are only {len(picks):,} to pick from.")


@takes("options", SearchOptions, only=COMPARING_OPTIONS)
def matrix(
    collection: CollectionArgument,
    *,
    options: dict[str, Any],
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """Print the distance between every two objects, as a labelled square."""
    with connect(database) as db, _comparing() as progress:
        distances = db.collection(collection).matrix(progress=progress, **options)
    if distances.directed:
        remark(f"{distances.measure} has a direction: each row's object is the query.")
    missing = None if output in (Output.json, Output.jsonl) else "NA"
    corner = "" if "key" in distances.keys else "key"  # JSON cannot hold one name twice

    def rows(advance: Advance) -> Iterator[Any]:
        for row in distances.rows():
            advance(1)
            yield row

    with progress_bar("Writing", len(distances.keys)) as advance:
        print_square(corner, distances.keys, rows(advance), output, missing)


@takes("options", SearchOptions, only=COMPARING_OPTIONS)
def plot(
    collection: CollectionArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The picture to write: a .png or .svg file.")],
    *,
    options: dict[str, Any],
    force: Annotated[bool, typer.Option("--force", help="Overwrite the file if it exists.")] = False,
    database: DatabaseOption = None,
) -> None:
    """Draw a clustered heat map of the distances, with its dendrogram."""
    with connect(database) as db:
        db.collection(collection).plot(file, force=force, **options)
    remark(f"Wrote {file}.")


def _print_stream(found: Stream[Any], output: Output) -> None:
    with closing(found.batches()) as batches:
        print_columns(found.columns, (batch.columns for batch in batches), output)


@contextmanager
def _comparing() -> Iterator[Progress]:
    with progress_bar("Comparing") as advance:
        yield lambda steps, total: advance(steps, total=total)
