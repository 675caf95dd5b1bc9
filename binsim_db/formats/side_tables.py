"""Small tables beside a collection, whose columns are found by their headers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from binsim_db.core.column_words import is_blank_header
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import listed, quoted
from binsim_db.core.words import OUTER_SPACE, fold
from binsim_db.formats import sources_of
from binsim_db.formats.table import Expected, TextTable


@contextmanager
def table_of(source: Any) -> Iterator[TextTable]:
    with sources_of(source)[0](IngestOptions(), Expected(("parent", "parents"))) as table:
        if not isinstance(table, TextTable):
            raise InputError(f"{table.source} is not a table with a header.")
        yield table


def named_columns(table: TextTable) -> list[int]:
    """Without the row numbers and empty columns that other programs add."""
    return [column for column, name in enumerate(table.names) if not is_blank_header(name)]


def headed(table: TextTable, columns: Sequence[int], words: Sequence[str]) -> list[int]:
    """The columns whose headers hold one of the words, in the order of the words."""
    headers = {c: fold(re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z0-9])", " ", table.names[c])) for c in columns}
    return list(dict.fromkeys(c for word in words for c in columns if re.search(rf"\b{word}\b", headers[c])))


def headers_error(table: TextTable, first: str, second: str) -> InputError:
    return InputError(
        f"{table.source} needs a header that names two columns, {first} and {second}. It has {listed(table.names)}."
    )


def filled_rows(table: TextTable, columns: Sequence[int | None]) -> Iterator[tuple[str, list[str]]]:
    """The location and the cells of each row that has any. The first column must be filled."""
    header = [table.names[column].strip(OUTER_SPACE) if column is not None else "" for column in columns]
    for block in table.blocks:
        texts = [[None] * len(block) if column is None else block.column(column).to_pylist() for column in columns]
        for row, cells in enumerate(zip(*texts, strict=True)):
            trimmed = [(cell or "").strip(OUTER_SPACE) for cell in cells]
            if any(trimmed) and not trimmed[0]:
                raise InputError(f"{block.locations.of(row)}: column {quoted(header[0])} is blank.")
            if any(trimmed) and trimmed != header:
                yield block.locations.of(row), trimmed
