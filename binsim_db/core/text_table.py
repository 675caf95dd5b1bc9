"""Rows as aligned plain text. Laid out here because rich takes longer to import than a search takes."""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from binsim_db.core.safe_text import for_terminal

ROWS_MEASURED = 1000  # columns are sized on these, so that a long result can stream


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
    numeric = [any(isinstance(row[i], int | float) for row in first) for i in range(len(columns))]
    head = [_texts(row) for row in (columns, *first)]
    widths = [max(_width(row[i]) for row in head) for i in range(len(columns))]
    head.insert(1, ["-" * min(width, 40) if i == len(widths) - 1 else "-" * width for i, width in enumerate(widths)])
    for row in chain(head, map(_texts, rest)):
        gaps = (" " * (width - _width(text)) for text, width in zip(row, widths, strict=True))
        cells = zip(row, gaps, numeric, strict=True)
        yield "  ".join(gap + text if right else text + gap for text, gap, right in cells).rstrip()


def _texts(row: Sequence[object]) -> list[str]:
    return [for_terminal(cell_text(value)) for value in row]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
