"""Results go to stdout, progress and remarks to stderr."""

import csv
import io
import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Protocol

lazy from rich import progress
lazy from rich.console import Console

from binsim_db.cli.option_sets import as_flag
from binsim_db.cli.options import Output
from binsim_db.core.messages import Message
from binsim_db.core.safe_text import for_spreadsheet, for_terminal
from binsim_db.core.text_table import table_lines

JSON_SEPARATOR = ",\n "


class Advance(Protocol):
    def __call__(self, steps: int, /, total: int | None = None) -> None: ...


def print_rows(columns: Sequence[str], rows: Iterable[Sequence[object]], output: Output) -> None:
    prepare_stdout(output)
    if output == Output.table:
        sys.stdout.writelines(line + "\n" for line in table_lines(columns, rows))
    elif output == Output.csv:
        on_screen = sys.stdout.isatty()
        sys.stdout.writelines(csv_line(row, on_screen) for row in chain([columns], rows))
    else:
        records = (json_line(dict(zip(columns, row, strict=True))) for row in rows)
        if output == Output.jsonl:
            sys.stdout.writelines(record + "\n" for record in records)
        else:
            print_json_list(records)


def prepare_stdout(output: Output) -> None:
    if output != Output.table and isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)  # Data must keep every character.


def print_json_list(members: Iterable[str]) -> None:
    sys.stdout.write("[")
    sys.stdout.writelines((JSON_SEPARATOR if number else "") + member for number, member in enumerate(members))
    sys.stdout.write("]\n")


def print_text(text: str) -> None:
    print(_safe_lines(text))


def remark(text: str) -> None:
    sys.stdout.flush()
    print(_safe_lines(text), file=sys.stderr)


class Remarks(logging.Handler):
    """Shows what the library logs, such as whom it is waiting for."""

    def emit(self, record: logging.LogRecord) -> None:
        print(_safe_lines(record.getMessage() if record.args else record.msg), file=sys.stderr)


@contextmanager
def progress_bar(description: str, total: int | None = None) -> Iterator[Advance]:
    if not sys.stderr.isatty():
        yield lambda steps, total=None: None
        return

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    # Results that go to the same screen are routed above the bar; those that go to a pipe are left alone.
    with progress.Progress(
        *columns,
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(for_terminal(description), total=total)
        yield lambda steps, total=None: bar.update(task, advance=steps, total=total)


class _LineFeeds:
    """Ends rows with a line feed. Telling `csv` to would make it stop quoting a carriage return."""

    def write(self, line: str) -> str:
        return line[:-2] + "\n"


_CSV = csv.writer(_LineFeeds())


def csv_line(values: Iterable[object], on_screen: bool) -> str:
    line: str = _CSV.writerow([_csv_cell(value, on_screen) for value in values])  # It gives what `write` gives.
    return line


def _csv_cell(value: object, on_screen: bool) -> object:
    if isinstance(value, dict | list):
        return json_line(value)
    if isinstance(value, str):
        return for_spreadsheet(for_terminal(value) if on_screen else value)
    return value


def json_line(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def _safe_lines(text: str) -> str:
    text = Message(text).spelt(as_flag)
    return "\n".join(map(for_terminal, text.split("\n")))
