"""The commands that look at collections and look after them."""

from typing import Annotated, Any

import typer

from binsim_db import Database, Rows, connect
from binsim_db.cli.option_sets import split_names, takes
from binsim_db.cli.options import CollectionArgument, DatabaseOption, Output, OutputOption
from binsim_db.cli.output import print_rows, progress_bar, remark
from binsim_db.cli.result_output import print_result
from binsim_db.core.concepts import with_title
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import counted
from binsim_db.core.search_options import DELETING_OPTIONS, SearchOptions

BITS_SHOWN = 256


def list_collections(output: OutputOption = Output.table, database: DatabaseOption = None) -> None:
    """List the collections."""
    with connect(database) as db:
        collections = db.collections()
    print_result(collections, output)
    if not collections:
        remark("There is no collection yet. Try `binsim demo`, or `binsim ingest NAME FILE`.")


def info(collection: CollectionArgument, output: OutputOption = Output.table, database: DatabaseOption = None) -> None:
    """Show a collection's measure and sizes."""
    with connect(database) as db:
        row = db.collection(collection).info()
    print_result(Rows(type(row), [row]), output)


def attributes(
    collection: CollectionArgument, output: OutputOption = Output.table, database: DatabaseOption = None
) -> None:
    """List a collection's attributes, with their kinds, labels and frequencies."""
    with connect(database) as db:
        print_result(db.collection(collection).attributes(), output)


def show(
    collection: CollectionArgument,
    key: Annotated[str, typer.Argument(metavar="KEY", help="The object's key.")],
    output: OutputOption = Output.table,
    database: DatabaseOption = None,
) -> None:
    """Show one object."""
    with connect(database) as db:
        stored = db.collection(collection).show(key)
        titles = db.collection(collection).titles([*stored.present, *stored.unknown]) if output == Output.table else {}
    if output != Output.table:
        print_result(Rows(type(stored), [stored]), output)
        return
    bits = stored.bits if len(stored.bits) <= BITS_SHOWN else f"{len(stored.bits):,} (--output json has them)"
    present, unknown = ([with_title(name, titles) for name in names] for names in (stored.present, stored.unknown))
    facts = {"present": present, "unknown": unknown, "bits": bits, "metadata": stored.metadata}
    print_rows(["key", stored.key], facts.items(), output)


def measures(output: OutputOption = Output.table, database: DatabaseOption = None) -> None:
    """List the measures, with their aliases and formulas."""
    print_result(Database.measures(), output)


@takes(
    "meanings", IngestOptions, only=("hierarchy", "titles", "bins", "count_once"), group="'none' removes any of these"
)
def alter(
    collection: CollectionArgument,
    meanings: dict[str, Any],
    symmetric: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Make these symmetric; '*' is all.")
    ] = None,
    asymmetric: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Make these asymmetric; '*' is all.")
    ] = None,
    measure: Annotated[str | None, typer.Option(metavar="NAME", help="Set the default measure.")] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="FILE", help="Weigh attributes as a table says, or by rarity, or none.")
    ] = None,
    database: DatabaseOption = None,
) -> None:
    """Change the kinds of attributes, the default measure, weights, or the hierarchy, titles and bins."""
    if not (symmetric or asymmetric or measure or weights or meanings):
        raise typer.BadParameter("give something to change, such as --symmetric, --measure or --hierarchy.")
    with connect(database) as db:
        db.collection(collection).alter(
            symmetric=split_names(symmetric) or (),
            asymmetric=split_names(asymmetric) or (),
            measure=measure,
            weights=weights,
            **meanings,
        )
    remark(f"Altered {collection}.")


@takes("filters", SearchOptions, only=DELETING_OPTIONS, group="Or delete the objects that pass these")
def delete(
    collection: CollectionArgument,
    keys: Annotated[list[str] | None, typer.Argument(metavar="KEY", help="The objects' keys.")] = None,
    *,
    filters: dict[str, Any],
    database: DatabaseOption = None,
) -> None:
    """Delete objects by condition, or by key: all of them, or none if a key is missing."""
    if bool(keys) == bool(filters):
        raise typer.BadParameter("give either keys or a condition such as --where 'age<18'.")
    with connect(database) as db:
        remark(f"Deleted {counted(db.collection(collection).delete(*keys or (), **filters), 'object')}.")


def rename(
    collection: CollectionArgument,
    new_name: Annotated[str, typer.Argument(metavar="NEW_NAME", help="The name that it gets.")],
    attribute: Annotated[str | None, typer.Option(metavar="NAME", help="Rename this attribute instead.")] = None,
    database: DatabaseOption = None,
) -> None:
    """Rename a collection, or one of its attributes."""
    with connect(database) as db:
        if attribute is None:
            db.collection(collection).rename(new_name)
        else:
            db.collection(collection).rename_attribute(attribute, new_name)
    remark(f"Renamed {attribute or collection} to {new_name}.")


def drop(
    collection: CollectionArgument,
    attribute: Annotated[str | None, typer.Option(metavar="NAME", help="Drop only this attribute.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    database: DatabaseOption = None,
) -> None:
    """Delete a whole collection, or one of its attributes."""
    with connect(database) as db:
        target = db.collection(collection)
        if not yes:
            what = (
                f"{collection!r} with" if attribute is None else f"the attribute {attribute!r} of {collection!r} from"
            )
            typer.confirm(f"Drop {what} its {counted(target.info().objects, 'object')}?", abort=True, err=True)
        if attribute is None:
            target.drop()
        else:
            target.drop_attribute(attribute)
    remark(f"Dropped {attribute or collection}.")


def optimize(
    collection: Annotated[str | None, typer.Argument(metavar="COLLECTION", help="By default, every one.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Build the whole index anew.")] = False,
    database: DatabaseOption = None,
) -> None:
    """Regroup what was written through SQL, which makes searches quicker. They go on meanwhile."""
    with connect(database) as db, progress_bar("Indexing"):
        indexed = (db if collection is None else db.collection(collection)).optimize(full=full)
    remark(f"Indexed {counted(indexed, 'object')}.")
