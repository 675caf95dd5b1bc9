"""Prints long results a column at a time, exactly as `print_rows` would print their rows.

It has no rules of its own for a value. It asks those of `print_rows` once for each distinct value, and only leaves out
texts that are too plain for any rule to change. tests/cli/test_bulk_output.py holds the two equal.
"""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import TEXT, characters_of, joined, lengths_of, matching, rewritten, row_slices, texts_of
from binsim_db.bits.packed import Indices
from binsim_db.cli.options import Output
from binsim_db.cli.output import JSON_SEPARATOR, csv_line, json_line, prepare_stdout, print_json_list
from binsim_db.core import text_table

CELLS_AT_ONCE = 1 << 19
_PLAIN = r"^[A-Za-z0-9][A-Za-z0-9_.:/ -]*$"
_BEYOND_ASCII = "[^ -~]"

type Values = pa.Array | Sequence[Any]
type Rule = Callable[[Any], str]


class Columns(NamedTuple):
    """Neighbouring columns of one type, with their values row by row. A square has too many to take one by one."""

    values: Values
    span: int = 1


type Part = Sequence[Columns]


def print_columns(names: Sequence[str], parts: Iterable[Sequence[Values]], output: Output) -> None:
    """Each part has some rows, as a list of their columns."""
    _print(names, ([Columns(values) for values in part] for part in parts), output, None)


def print_square(
    corner: str, keys: Sequence[str], rows: Iterator[np.ndarray], output: Output, missing: str | None
) -> None:
    """Each key heads a row and a column. `missing` stands for NaN."""

    def parts() -> Iterator[Part]:
        for part in row_slices(len(keys), len(keys), CELLS_AT_ONCE):
            cells = pa.array(np.concatenate([next(rows) for _ in keys[part]]), from_pandas=True)
            yield Columns(texts_of(keys[part])), Columns(cells, len(keys))

    _print([corner, *keys], parts(), output, missing)


def _print(names: Sequence[str], parts: Iterable[Part], output: Output, missing: str | None) -> None:
    prepare_stdout(output)
    parts = (piece for part in parts for piece in _pieces(part, len(names)))
    if output == Output.table:
        _print_table(names, parts, missing)
    elif output == Output.csv:
        on_screen = sys.stdout.isatty()

        def cell(value: Any) -> str:
            return csv_line([missing if value is None else value, None], on_screen)[:-2]

        sys.stdout.write(csv_line(names, on_screen))
        for part in parts:
            sys.stdout.write(_text(_lines(part, [_cells(each.values, cell) for each in part], ","), "\n"))
    elif output == Output.jsonl:
        sys.stdout.writelines(_text(records, "\n") for records in _records(names, parts))
    else:
        print_json_list(_text(records, JSON_SEPARATOR)[: -len(JSON_SEPARATOR)] for records in _records(names, parts))


def _pieces(part: Part, columns: int) -> Iterator[Part]:
    """None is empty, or too large to hold as text."""
    return (_rows(part, rows) for rows in row_slices(_count(part), columns, CELLS_AT_ONCE))


def _count(part: Part) -> int:
    return len(part[0].values) // part[0].span


def _rows(part: Part, rows: slice) -> Part:
    return [Columns(values[rows.start * span : rows.stop * span], span) for values, span in part]


def _cells(values: Values, rule: Rule, quote: str = "") -> pa.Array:
    """What the rule makes of each value. It does nothing to a plain text but put it between `quote`."""
    if not isinstance(values, pa.Array):
        if set(map(type, values)) not in ({str}, {int}, {float}, {NoneType}):  # Arrow would turn 1 into 1.0 beside 1.5.
            return texts_of(list(map(rule, values)))
        values = pa.array(values)
    if pa.types.is_integer(values.type) and not values.null_count:
        return values.cast(TEXT)
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        texts = values.cast(TEXT)
        cells, is_odd = joined(quote, texts, quote) if quote else texts, ~matching(texts, _PLAIN)
        return pc.replace_with_mask(cells, is_odd, _by_rule(texts.filter(is_odd), rule)) if is_odd.any() else cells
    return _by_rule(values, rule)


def _by_rule(values: pa.Array, rule: Rule) -> pa.Array:
    if values.null_count == len(values):
        return pa.repeat(pa.scalar(rule(None), TEXT), len(values))
    # Numbers are told apart by their bits, as -0.0 equals 0.0 and is printed differently.
    coded = pc.dictionary_encode(values.view(pa.int64()) if values.type == pa.float64() else values, "encode")
    return texts_of(list(map(rule, coded.dictionary.view(values.type).to_pylist()))).take(coded.indices)


def _lines(part: Part, cells: Sequence[pa.Array], separator: str) -> pa.Array:
    between = pa.scalar(separator, TEXT)

    def in_rows(texts: pa.Array, span: int) -> pa.Array:
        starts = np.arange(0, len(texts) + 1, span)
        return texts if span == 1 else pc.binary_join(pa.LargeListArray.from_arrays(starts, texts), between)

    return pc.binary_join_element_wise(*map(in_rows, cells, (each.span for each in part), strict=True), between)


def _text(lines: pa.Array, end: str) -> str:
    return str(characters_of(joined(lines, end)).data, "utf-8")


def _column_numbers(part: Part) -> list[Indices]:
    """For each cell, the number of its column."""
    firsts = np.cumsum([0, *(each.span for each in part)])
    return [np.tile(np.arange(each.span) + first, _count(part)) for each, first in zip(part, firsts, strict=False)]


def _records(names: Sequence[str], parts: Iterable[Part]) -> Iterator[pa.Array]:
    def as_json(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False)

    def mended(record: str) -> str:
        return record if record.isprintable() and not has_repeats else json_line(json.loads(record))

    openings, has_repeats = texts_of([as_json(name) + ": " for name in names]), len(set(names)) < len(names)
    for part in parts:
        columns = zip(part, _column_numbers(part), strict=True)
        members = [joined(openings.take(numbers), _cells(each.values, as_json, '"')) for each, numbers in columns]
        yield rewritten(joined("{", _lines(part, members, ", "), "}"), "" if has_repeats else _BEYOND_ASCII, mended)


def _print_table(names: Sequence[str], parts: Iterator[Part], missing: str | None) -> None:
    def measured(part: Part) -> tuple[Part, list[pa.Array], list[Indices]]:
        cells = [_cells(each.values, lambda v: text_table.shown(missing if v is None else v)) for each in part]
        return part, cells, list(map(_widths, cells))

    widths, numeric = (
        np.array([text_table.width_of(text_table.shown(name)) for name in names]),
        np.zeros(len(names), bool),
    )
    first, room, rest = [], text_table.ROWS_MEASURED, map(measured, parts)
    while room > 0 and (entry := next(rest, None)):
        first.append(entry)
        part = _rows(entry[0], slice(0, min(room, _count(entry[0]))))
        for each, numbers, own in zip(part, _column_numbers(part), entry[2], strict=True):
            np.maximum.at(widths, numbers, own[: len(numbers)])
            numeric[numbers[_are_numbers(each.values)]] = True
        room -= _count(part)
    sys.stdout.writelines(line + "\n" for line in text_table.head_lines(names, widths.tolist(), numeric.tolist()))

    for part, cells, own_widths in chain(first, rest):
        padded = []
        for texts, own, numbers in zip(cells, own_widths, _column_numbers(part), strict=True):
            gaps, to_right = np.maximum(0, widths[numbers] - own), numeric[numbers]
            before, after = (pc.binary_repeat(pa.scalar(" ", TEXT), gaps * side) for side in (to_right, ~to_right))
            padded.append(joined(before, texts, after))
        lines = pc.ascii_rtrim(_lines(part, padded, text_table.GAP), " ")
        sys.stdout.write(_text(rewritten(lines, _BEYOND_ASCII + "$", str.rstrip), "\n"))


def _widths(cells: pa.Array) -> Indices:
    widths = lengths_of(cells).astype(np.int32)
    if characters_of(cells).max(initial=0) > 127:
        rows = np.flatnonzero(matching(cells, _BEYOND_ASCII))
        widths[rows] = list(map(text_table.width_of, cells.take(rows).to_pylist()))
    return widths


def _are_numbers(values: Values) -> np.ndarray:
    if isinstance(values, pa.Array) and pa.types.is_floating(values.type):
        return np.asarray(values.is_valid().to_numpy(zero_copy_only=False))
    return np.array(
        list(map(text_table.is_number, values.to_pylist() if isinstance(values, pa.Array) else values)), bool
    )
