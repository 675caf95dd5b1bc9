"""Arguments and options that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer


class Output(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    jsonl = "jsonl"


CollectionArgument = Annotated[
    str, typer.Argument(metavar="COLLECTION", help="The collection's name.", show_default=False)
]
DatabaseOption = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Else BINSIM_DATABASE_URL, else a private local PostgreSQL."),
]
OutputOption = Annotated[
    Output,
    typer.Option("--output", "-o", case_sensitive=False, metavar="FORMAT", help="Print as table, csv, json or jsonl."),
]
MeasureOption = Annotated[
    str | None,
    typer.Option("--measure", "-m", metavar="NAME", help="One of `binsim measures`; else the collection's own."),
]
