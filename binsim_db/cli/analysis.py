"""The commands that compare every object with every other."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from binsim_db import connect
from binsim_db.analysis.results import Progress
from binsim_db.cli.options import (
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
from binsim_db.cli.output import Advance, print_result, print_rows, progress_bar, remark


class Method(StrEnum):
    components = "components"
    butina = "butina"


MethodOption = Annotated[
    Method,
    typer.Option(help="components: joined by a chain of close pairs. butina: close to a centre, listed first."),
]


def neighbors(
    collection: CollectionArgument,
    k: KOption = None,
    measure: MeasureOption = None,
    min_similarity: MinSimilarityOption = None,
    max_distance: MaxDistanceOption = None,
    min_known: MinKnownOption = None,
    with_ties: WithTiesOption = False,
    where: WhereOption = None,
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """List every object's nearest neighbours."""
    with connect(database) as db, _comparing() as progress:
        found = db.collection(collection).neighbors(
            k,
            measure=measure,
            min_similarity=min_similarity,
            max_distance=max_distance,
            min_known=min_known,
            with_ties=with_ties,
            where=where,
            progress=progress,
        )
        with closing(found.tuples()) as rows:
            print_rows(found.columns, rows, output)


def pairs(
    collection: CollectionArgument,
    min_similarity: MinSimilarityOption = None,
    max_distance: MaxDistanceOption = None,
    measure: MeasureOption = None,
    min_known: MinKnownOption = None,
    where: WhereOption = None,
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """List each pair of objects within a threshold, once."""
    with connect(database) as db, _comparing() as progress:
        found = db.collection(collection).pairs(
            min_similarity=min_similarity,
            max_distance=max_distance,
            measure=measure,
            min_known=min_known,
            where=where,
            progress=progress,
        )
        with closing(found.tuples()) as rows:
            print_rows(found.columns, rows, output)


def cluster(
    collection: CollectionArgument,
    min_similarity: MinSimilarityOption = None,
    max_distance: MaxDistanceOption = None,
    method: MethodOption = Method.components,
    measure: MeasureOption = None,
    min_known: MinKnownOption = None,
    where: WhereOption = None,
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """Group the objects at a threshold, the largest group first."""
    with connect(database) as db, _comparing() as progress:
        members = db.collection(collection).cluster(
            min_similarity=min_similarity,
            max_distance=max_distance,
            method=method.value,
            measure=measure,
            min_known=min_known,
            where=where,
            progress=progress,
        )
    print_result(members, output)


def matrix(
    collection: CollectionArgument,
    measure: MeasureOption = None,
    min_known: MinKnownOption = None,
    where: WhereOption = None,
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """Print the distance between every two objects, as a labelled square."""
    with connect(database) as db, _comparing() as progress:
        distances = db.collection(collection).matrix(
            measure=measure, min_known=min_known, where=where, progress=progress
        )
    if distances.directed:
        remark(f"{distances.measure} has a direction: each row's object is the query.")
    missing = None if output in (Output.json, Output.jsonl) else "NA"
    corner = "" if "key" in distances.keys else "key"  # JSON cannot hold one name twice

    def rows(advance: Advance) -> Iterator[list[object]]:
        for key, row in zip(distances.keys, distances.rows(), strict=True):
            yield [key, *(missing if math.isnan(cell) else cell for cell in row.tolist())]
            advance(1)

    with progress_bar("Writing", len(distances.keys)) as advance:
        print_rows([corner, *distances.keys], rows(advance), output)


def plot(
    collection: CollectionArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The picture to write: a .png or .svg file.")],
    measure: MeasureOption = None,
    min_known: MinKnownOption = None,
    where: WhereOption = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the file if it exists.")] = False,
    database: DatabaseOption = None,
) -> None:
    """Draw a clustered heat map of the distances, with its dendrogram."""
    with connect(database) as db:
        db.collection(collection).plot(file, measure=measure, min_known=min_known, where=where, force=force)
    remark(f"Wrote {file}.")


@contextmanager
def _comparing() -> Iterator[Progress]:
    with progress_bar("Comparing") as advance:
        yield lambda steps, total: advance(steps, total=total)
