"""Prints a result's rows in the way that is quicker for their number."""

from typing import Any

from binsim_db.cli.options import Output
from binsim_db.cli.output import print_rows
from binsim_db.core.results import Rows
lazy from binsim_db.cli.bulk_output import print_columns

FEWEST_BY_COLUMN = 30_000  # Fewer rows are printed sooner than Arrow is imported.


def print_result(rows: Rows[Any], output: Output) -> None:
    columns, values = rows.spread() if output == Output.csv else (rows.columns, rows.tuples())
    if len(rows) < FEWEST_BY_COLUMN:
        print_rows(columns, values, output)
    else:
        print_columns(columns, [list(zip(*values, strict=True))], output)
