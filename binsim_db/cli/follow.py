"""`binsim follow` and `binsim unfollow`."""

from typing import Annotated, Any

import typer

from binsim_db import connect
from binsim_db.cli.option_sets import split_names
from binsim_db.cli.options import CollectionArgument, DatabaseOption
from binsim_db.cli.output import progress_bar, remark
from binsim_db.core.messages import counted


def _column(help: str, metavar: str = "COL") -> Any:
    return typer.Option(metavar=metavar, help=help)


def follow(
    collection: CollectionArgument,
    source: Annotated[str, typer.Argument(metavar="TABLE", help="A table in the same database.")],
    key: Annotated[str | None, _column("The column of keys; else the primary key.")] = None,
    items: Annotated[str | None, _column("An array of items, or boolean columns; else all boolean ones.")] = None,
    bits: Annotated[str | None, _column("A bit string, or a bigint hash.")] = None,
    metadata: Annotated[list[str] | None, _column("Columns to filter by.", "COLS")] = None,
    tenant: Annotated[str | None, _column("The column that says whose a row is.")] = None,
    database: DatabaseOption = None,
) -> None:
    """Make a collection of a table's rows, and keep it in step with them."""
    with connect(database) as db, progress_bar("Copying"):
        info = db.follow(collection, source, key, items, bits, split_names(metadata) or (), tenant).info()
    remark(f"{collection} follows {source}, and has {counted(info.objects, 'object')}.")


def unfollow(collection: CollectionArgument, database: DatabaseOption = None) -> None:
    """Stop keeping a collection in step with its table. The collection stays."""
    with connect(database) as db:
        db.unfollow(collection)
    remark(f"{collection} follows no table now.")
