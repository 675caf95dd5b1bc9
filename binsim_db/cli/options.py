"""Arguments and options that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer


class Output(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    jsonl = "jsonl"


MATCHES = "Which objects match"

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
KOption = Annotated[int | None, typer.Option("-k", help="How many matches: 10, or with a threshold all within it.")]
MeasureOption = Annotated[
    str | None,
    typer.Option("--measure", "-m", metavar="NAME", help="One of `binsim measures`; else the collection's own."),
]
MinSimilarityOption = Annotated[
    float | None,
    typer.Option(
        "--min-similarity", "--threshold", help="Only matches at least this similar.", rich_help_panel=MATCHES
    ),
]
MaxDistanceOption = Annotated[
    float | None, typer.Option(help="Only matches at most this distant.", rich_help_panel=MATCHES)
]
MinKnownOption = Annotated[
    int | None,
    typer.Option(help="Only pairs that both know at least this many attributes.", rich_help_panel=MATCHES),
]
WithTiesOption = Annotated[
    bool, typer.Option("--with-ties", help="Also whatever ties with the k-th.", rich_help_panel=MATCHES)
]
WhereOption = Annotated[
    list[str] | None,
    typer.Option(metavar="CONDITION", help="As in 'age>=40' or gender=F. Repeat it for more.", rich_help_panel=MATCHES),
]
