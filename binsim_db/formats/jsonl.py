"""A JSON object on each line: flat like a table's row, or a record of what is present."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import batched, chain
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import TEXT, characters_of, encoded, joined, lengths_of, texts_of
from binsim_db.core.errors import InputError
from binsim_db.core.exact_json import json_text
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.words import fold
from binsim_db.formats.common.described import DESCRIPTION_NAME, cannot_hold, check_line
from binsim_db.formats.common.json_columns import json_strings
from binsim_db.formats.common.records import RECORDS_AT_ONCE, NumberedObject, is_record, parsed_json, table_of_objects
from binsim_db.formats.common.spool import Spool
from binsim_db.formats.common.values import table_of_values
from binsim_db.formats.files import Chunk, File
from binsim_db.formats.table import TEXT_TABLE_OPTIONS, Expected, ItemTable, Table, TextTable, check_options

WRITES, WRITES_TEXT = ItemTable, True


@contextmanager
def read(file: File, options: IngestOptions, expected: Expected) -> Iterator[Table]:
    check_options(options, {*TEXT_TABLE_OPTIONS, "encoding"}, "the jsonl format")
    with file.open_text(options.encoding) as chunks, closing(Spool[Sequence[NumberedObject]]()) as spool:
        objects = _objects(chunks, file.name)
        if (first := next(objects, None)) is None:
            raise InputError(f"{file.name} is empty.")
        objects = chain([first], objects)
        if is_record(first[1]) and options.items is None:
            yield table_of_objects(objects, first[1], file.name, options)
        else:
            yield _flat_table(objects, spool, file.name, expected)


def write(table: ItemTable, stream: BinaryIO, extension: str) -> None:
    """The first record also has the description. It is one string, which any reader of typed columns can take."""
    extra = f', "{DESCRIPTION_NAME}": {json_text(table.description.decode())}' if table.description else ""
    for block in table.blocks:
        ends = texts_of([extra + "}\n", *["}\n"] * (len(block.locations) - 1)])
        lines = joined(
            *('{"key": ', json_strings(block.keys)),
            *(', "present": [', _members(block.present)),
            *('], "unknown": [', _members(block.unknown)),
            *('], "metadata": ', "{}" if block.metadata is None else block.metadata.fill_null("{}"), ends),
        )
        check_line(int(lengths_of(lines).max()), "JSON Lines")
        stream.write(characters_of(lines).data)
        extra = ""
    if extra:
        raise cannot_hold("JSON Lines", "a collection with no objects")


def _members(lists: pa.Array) -> pa.Array:
    codes, names = encoded(lists.values)
    strings = pa.LargeListArray.from_arrays(lists.offsets, json_strings(names).take(codes))
    return pc.binary_join(strings, pa.scalar(", ", TEXT))


def _objects(chunks: Iterable[Chunk], source: str) -> Iterator[NumberedObject]:
    for chunk in chunks:
        for line, text in chunk.numbered_lines():
            if text.strip():
                location = f"{source}, line {line}"
                if text.lstrip().startswith("[") or not isinstance(value := parsed_json(text, location), dict):
                    raise InputError(f"{location}: each line must hold one JSON object. `jq -c '.[]'` splits an array.")
                yield line, value


def _flat_table(
    objects: Iterator[NumberedObject], spool: Spool[Sequence[NumberedObject]], source: str, expected: Expected
) -> TextTable:
    """The objects are set aside first, because the last line may bring a new field."""
    spellings: dict[str, Any] = {}
    for some in batched(objects, RECORDS_AT_ONCE, strict=False):
        for _, fields in some:
            spellings.update(fields)
        spool.append(some)
    names: dict[str, str] = {}
    for name in spellings:
        names.setdefault(fold(name), name)
    numbers = {folded: number for number, folded in enumerate(names)}
    columns = {name: numbers[fold(name)] for name in spellings}

    def rows() -> Iterator[tuple[int, list[Any]]]:
        for line, fields in chain.from_iterable(spool):
            cells = {columns[name]: value for name, value in fields.items()}
            if len(cells) < len(fields):
                raise InputError(f"{source}, line {line}: two fields differ only in letter case or spaces.")
            yield line, [cells.get(column, "") for column in range(len(names))]  # A field that is left out is blank.

    return table_of_values(source, "line", list(names.values()), rows(), expected.item_columns)
