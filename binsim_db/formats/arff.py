"""Weka's ARFF: a declaration of each column, and then rows that are dense or sparse."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import counted, listed, option, quoted
from binsim_db.core.words import YES_WORDS, fold
from binsim_db.formats.common.values import NumberedRow, blocks_of_rows
from binsim_db.formats.files import File
from binsim_db.formats.table import TEXT_TABLE_OPTIONS, CellType, Expected, TextTable, check_columns, check_options

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_DECLARATION = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+""")
_NEEDS_TOKENS = re.compile(r"""['"%{]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class _Column(NamedTuple):
    name: str
    type: CellType
    left_out: str  # what a sparse row means by not listing it
    is_tick: bool  # Its only value is a yes. Weka keeps baskets so, with ? for what a basket lacks.


@contextmanager
def read(file: File, options: IngestOptions, expected: Expected) -> Iterator[TextTable]:
    check_options(options, {*TEXT_TABLE_OPTIONS, "encoding"}, "the arff format")
    with file.open_text(options.encoding) as chunks:
        stripped = ((number, text.strip()) for chunk in chunks for number, text in chunk.numbered_lines())
        lines = ((number, text) for number, text in stripped if text.strip(",") and not text.startswith("%"))
        columns = _columns(lines, file.name)
        ticks = [] if options.blank == "unknown" else [number for number, c in enumerate(columns) if c.is_tick]
        note = (
            f"? is read as absent where yes is the only value: {listed([columns[number].name for number in ticks])}. "
            f"{option('blank', 'unknown')} changes that."
        )
        yield TextTable(
            file.name,
            [column.name for column in columns],
            blocks_of_rows(_rows(lines, columns, ticks, file.name), len(columns), file.name, "line"),
            [column.type for column in columns],
            notes=[note] if ticks else [],
        )


def _columns(lines: Iterator[tuple[int, str]], source: str) -> list[_Column]:
    """Reads up to the line that starts the data."""
    columns: list[_Column] = []
    for number, text in lines:
        if text.lower().startswith("@data") and columns:
            return columns
        if text.lower().startswith("@relation"):
            continue
        if not (declared := _DECLARATION.fullmatch(text)):
            raise InputError(f"{source}, line {number}: {quoted(text)} is not the @attribute that ARFF has here.")
        name, kind = _value(declared[1]) or "?", declared[2]
        if kind.startswith("{"):
            values = [_value(token) or "" for token in _tokens(kind) if token not in ("{", "}")] or [""]
            columns.append(_Column(name, "guessed", values[0], len(values) == 1 and fold(values[0]) in YES_WORDS))
        elif kind.lower().startswith(("numeric", "real", "integer")):
            columns.append(_Column(name, "guessed", "0", False))
        elif kind.lower().startswith(("string", "date")):
            columns.append(_Column(name, "text", "", False))
        else:
            raise InputError(f"{source}, line {number}: a column of the type {quoted(kind)} cannot be read.")
        check_columns(len(columns), source)
    raise InputError(f"{source} has no line @data, so it is not ARFF.")


def _rows(
    lines: Iterator[tuple[int, str]], columns: Sequence[_Column], ticks: Sequence[int], source: str
) -> Iterator[NumberedRow]:
    left_out: list[str | None] = [column.left_out for column in columns]
    for number, text in lines:
        location = f"{source}, line {number}"
        tokens = [] if _NEEDS_TOKENS.search(text) else [token.strip() for token in text.split(",")]
        if len(tokens) != len(columns):
            tokens = _tokens(text)
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            del tokens[-3:]  # This is the row's weight in training, and none of its values.
        row = _sparse_row(tokens, left_out, location) if tokens[:1] == ["{"] else list(map(_value, tokens))
        if len(row) != len(columns):
            raise InputError(f"{location}: the row has {counted(len(row), 'value')}, and {len(columns)} are declared.")
        for column in ticks:
            row[column] = row[column] or "0"
        yield number, row


def _sparse_row(tokens: list[str], left_out: list[str | None], location: str) -> list[str | None]:
    row, places, values = left_out.copy(), tokens[1:-1:2], tokens[2:-1:2]
    is_whole = tokens[-1] == "}" and len(places) == len(values)
    if not is_whole or not all(re.fullmatch("[0-9]{1,9}", place) and int(place) < len(row) for place in places):
        raise InputError(f"{location}: a sparse row is pairs of a column from 0 to {len(row) - 1} and its value.")
    for place, token in zip(places, values, strict=True):
        row[int(place)] = _value(token)
    return row


def _tokens(text: str) -> list[str]:
    """Commas and spaces both separate them, and % starts a comment."""
    return [token for token in _TOKEN.findall(text) if token[0] != "%"]


def _value(token: str) -> str | None:
    if len(token) > 1 and token[0] == token[-1] and token[0] in "'\"":
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
    return None if token == "?" else token
