"""Prints the matches of a search or a recommendation."""

import shutil
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from binsim_db import Collection, Rows
from binsim_db.cli.options import Output
from binsim_db.cli.output import print_rows
from binsim_db.cli.result_output import print_result
from binsim_db.core.concepts import with_title
from binsim_db.core.results import ExplainedMatch, field_reader
from binsim_db.core.safe_text import for_terminal
from binsim_db.core.text_table import cell_text

REASONS = ("shared", "only_query", "only_match")
REASONS_SHOWN = 12
FIELD_CHARACTERS = 80


def keep_fields(target: Collection, found: Rows[Any], fields: Sequence[str]) -> None:
    """Leaves each match with only these metadata fields."""
    if fields:
        known = target.outline().fields
        readers = {field.strip(): field_reader(field, known, "object") for field in fields}
        found[:] = [replace(m, metadata={name: read(m.metadata) for name, read in readers.items()}) for m in found]


def print_matches(
    target: Collection, found: Rows[Any], output: Output, fields: Sequence[str], hidden: Sequence[str] = ()
) -> None:
    """`fields` names the only metadata to show. A table for people leaves out the `hidden` columns."""
    keep_fields(target, found, fields)
    explained = [match for match in found if isinstance(match, ExplainedMatch)]
    if output == Output.table:
        _print_table(found, fields, hidden)
        _print_reasons(target, explained, bool(fields))
    elif output == Output.csv and (titles := _titles(target, explained, None)):
        columns, rows = found.spread()
        words = ([_in_words(getattr(match, part), titles) for part in REASONS] for match in explained)
        titled = ((*row, *more) for row, more in zip(rows, words, strict=True))
        print_rows([*columns, *(f"{part}_titles" for part in REASONS)], titled, output)
    else:
        print_result(found, output)


def _in_words(names: Sequence[str], titles: dict[str, str]) -> str:
    return "; ".join(titles.get(name, name) for name in names)


def _titles(target: Collection, matches: Sequence[ExplainedMatch], most: int | None) -> dict[str, str]:
    names = [name for match in matches for part in REASONS for name in getattr(match, part)[:most]]
    return target.titles(names) if names else {}


def _print_table(found: Rows[Any], fields: Sequence[str], hidden: Sequence[str]) -> None:
    """Without the columns that say nothing. The fields that were asked for get a column each."""
    silent = [name for name in ("unknown", "metadata") if not any(getattr(match, name) for match in found)]
    own = [name for name in found.columns if name not in (*silent, *hidden, *REASONS, "metadata")]
    last = list(dict.fromkeys(map(str.strip, fields))) or ([] if "metadata" in silent else ["metadata"])

    def cells(match: Any) -> list[Any]:
        if fields:
            # A measurement is shown as it was given, and is not rounded as a score is.
            more = [Decimal(str(value)) if isinstance(value, float) else value for value in match.metadata.values()]
        else:
            more = [{name: _shortened(value) for name, value in match.metadata.items()}] * len(last)
        return [*(getattr(match, name) for name in own), *more]

    print_rows([*own, *last], map(cells, found), Output.table)


def _shortened(value: Any) -> Any:
    """A long list would push the fields after it out of sight."""
    is_long = isinstance(value, list) and len(cell_text(value)) > FIELD_CHARACTERS and len(value) > 1
    return f"[{len(value):,} values]" if is_long else value


def _print_reasons(target: Collection, matches: Sequence[ExplainedMatch], with_fields: bool) -> None:
    """They stand under the table, where they have room."""
    titles = _titles(target, matches, REASONS_SHOWN)
    width = max(40, shutil.get_terminal_size().columns) if sys.stdout.isatty() else sys.maxsize
    for match in matches:
        about = cell_text([v for v in match.metadata.values() if isinstance(v, str)]) if with_fields else ""
        print()
        print(for_terminal(f"{match.rank}. {match.key}  {about}".rstrip()))
        for part in REASONS:
            names, label = getattr(match, part), f"   {part.replace('_', ' ') + ':':<12}"
            text = ", ".join(with_title(name, titles) for name in names[:REASONS_SHOWN]) or "-"
            text += f" and {len(names) - REASONS_SHOWN:,} more" if len(names) > REASONS_SHOWN else ""
            print(textwrap.fill(for_terminal(text), width, initial_indent=label, subsequent_indent=" " * len(label)))
