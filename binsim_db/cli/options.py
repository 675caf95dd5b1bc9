"""Arguments and options that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer


class Output(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    jsonl = "jsonl"


def _output_named(text: str) -> Output:
    if text.lower() in tuple(Output):
        return Output(text.lower())
    raise typer.BadParameter(
        f"it is table, csv, json or jsonl, not {text!r}. For a file that a spreadsheet opens: --output csv > FILE.csv"
    )


CollectionArgument = Annotated[
    str, typer.Argument(metavar="COLLECTION", help="The collection's name.", show_default=False)
]
DatabaseOption = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Else BINSIM_DATABASE_URL, else a private local PostgreSQL."),
]
OutputOption = Annotated[
    Output,
    typer.Option("--output", "-o", parser=_output_named, metavar="FORMAT", help="Print as table, csv, json or jsonl."),
]
FieldsOption = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Metadata fields to show beside the keys.")]
MeasureOption = Annotated[
    str | None,
    typer.Option("--measure", "-m", metavar="NAME", help="One of `binsim measures`; else the collection's own."),
]
