"""Rows as aligned plain text. Laid out here because rich takes longer to import than a search takes."""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice

from binsim_db.core.safe_text import for_terminal

ROWS_MEASURED = 1000  # columns are sized on these, so that a long result can stream
GAP = "  "


def cell_text(value: object) -> str:
    match value:
        case None:
            return ""
        case float():
            return f"{value:.3f}"
        case dict():
            return ", ".join(
                f"{name}={item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)}"
                for name, item in value.items()
            )
        case list() | tuple():
            return ", ".join(map(cell_text, value))
        case _:
            return str(value)


def table_lines(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    rest = iter(rows)
    first = list(islice(rest, ROWS_MEASURED))
    numeric = [any(is_number(row[i]) for row in first) for i in range(len(columns))]
    head = [list(map(shown, row)) for row in (columns, *first)]
    widths = [max(width_of(row[i]) for row in head) for i in range(len(columns))]
    yield from head_lines(columns, widths, numeric)
    for texts in chain(head[1:], (map(shown, row) for row in rest)):
        yield _line(texts, widths, numeric)


def head_lines(columns: Sequence[str], widths: Sequence[int], numeric: Sequence[bool]) -> list[str]:
    dashes = ["-" * min(width, 40) if i == len(widths) - 1 else "-" * width for i, width in enumerate(widths)]
    return [_line(texts, widths, numeric) for texts in (map(shown, columns), dashes)]


def _line(texts: Iterable[str], widths: Sequence[int], numeric: Sequence[bool]) -> str:
    cells = []
    for text, width, to_right in zip(texts, widths, numeric, strict=True):
        gap = " " * (width - width_of(text))
        cells.append(gap + text if to_right else text + gap)
    return GAP.join(cells).rstrip()


def is_number(value: object) -> bool:
    """A column that has one is aligned to the right."""
    return isinstance(value, int | float | Decimal)


def shown(value: object) -> str:
    return for_terminal(cell_text(value))


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
