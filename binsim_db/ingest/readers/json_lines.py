"""A JSON object on each line: flat like a table's row, or a record of what is present."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any

from binsim_db.core.errors import InputError
from binsim_db.core.words import fold
from binsim_db.ingest.layouts.choice import items_column, read_table
from binsim_db.ingest.parcel import Parcel
from binsim_db.ingest.readers.records import RECORDS_AT_ONCE, is_record, parsed_json, read_records
from binsim_db.ingest.spool import Spool
from binsim_db.ingest.streams import File
from binsim_db.ingest.tables.values import table_of_values
from binsim_db.ingest.target import Target

Numbered = tuple[int, dict[str, Any]]


def read_json_lines(file: File, target: Target) -> Iterator[Parcel]:
    objects = _objects(file, target.settings.encoding)
    first = next(objects, None)
    if first is None:
        raise InputError(f"{file.name} is empty.")
    objects = chain([first], objects)
    if is_record(first[1]) and target.settings.items is None:
        yield from read_records(objects, file.name, target)
        return
    with closing(Spool[list[Numbered]]()) as spool:  # the last line may bring a new field
        spellings: dict[str, Any] = {}
        while some := list(islice(objects, RECORDS_AT_ONCE)):
            for _, fields in some:
                spellings.update(fields)
            spool.append(some)
        names: dict[str, str] = {}
        for name in spellings:
            names.setdefault(fold(name), name)
        numbers = {folded: number for number, folded in enumerate(names)}
        columns = {name: numbers[fold(name)] for name in spellings}
        rows = (_row(line, fields, columns, len(names), file) for some in spool for line, fields in some)
        table = table_of_values(file.name, "line", list(names.values()), rows, items_column(target))
        yield from read_table(table, target)


def _row(line: int, fields: dict[str, Any], columns: dict[str, int], count: int, file: File) -> tuple[int, list[Any]]:
    """A field that is left out is a blank cell."""
    cells = {columns[name]: value for name, value in fields.items()}
    if len(cells) < len(fields):
        raise InputError(f"{file.name}, line {line}: two fields differ only in letter case or spaces.")
    return line, [cells.get(column, "") for column in range(count)]


def _objects(file: File, encoding: str | None) -> Iterator[Numbered]:
    for passage in file.passages(encoding):
        for line, text in enumerate(passage.text.split("\n"), passage.first_line):
            if text.strip():
                place = f"{file.name}, line {line}"
                if not isinstance(value := parsed_json(text, place), dict):
                    raise InputError(f"{place}: each line must hold one JSON object. `jq -c '.[]'` splits an array.")
                yield line, value
