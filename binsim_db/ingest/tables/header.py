"""Finds the header among the first rows of a sheet that people made."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from binsim_db.core.errors import InputError
from binsim_db.core.words import NO_WORDS, YES_WORDS, fold

SAMPLE_ROWS = 60
SEX_HEADERS = frozenset({"sex", "gender"})
Row = Sequence[str]

_KEY_WORD = re.compile(r"(^|[ _.\-])(id|key|name|identifier)$|^(id|#)$|^id[ _.]|^(patient|sample|user|case)id$")
_CAMEL_CASE_KEY = re.compile(r"[a-z](ID|Id|Name|Key)$")
_OPPOSITES = ({"1", "0"}, {"y", "n"}, {"yes", "no"}, {"t", "f"}, {"true", "false"})
_STANDS_FOR_BLANK = re.compile(r"unnamed: \d+|")  # what pandas calls a column that has no header


def is_blank_header(name: str) -> bool:
    return bool(_STANDS_FOR_BLANK.fullmatch(fold(name)))


def split_mark(header: str) -> tuple[str | None, str]:
    """What a header such as `metadata:site` says that its column is, and the name."""
    marked = re.fullmatch(r"(metadata|symmetric|asymmetric):(.+)", header, re.DOTALL)
    return (marked[1], marked[2]) if marked else (None, header)


def says_key(name: str) -> bool:
    return bool(_KEY_WORD.search(fold(name)) or _CAMEL_CASE_KEY.search(name.strip()))


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell and not cell.isspace())


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith("#")


def usual_length(rows: Sequence[Row]) -> int:
    tally = Counter(len(row) for row in rows)
    return max(tally, key=lambda length: (tally[length], length))


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_data_row: int
    remark: str | None = None


def find_header(rows: Sequence[Row], no_header: bool, places: Sequence[str]) -> Header:
    """`rows` are the first few that are not empty, and `places` says where each stands."""
    start = next((number for number, row in enumerate(rows) if not is_comment(row)), len(rows))
    body = rows[start:] or rows[-1:]
    if no_header:
        while start and len(rows[start - 1]) == len(body[0]) > 1 and any(map(_is_yes_or_no, rows[start - 1])):
            start -= 1  # a key such as #1
        return Header([str(column + 1) for column in range(len(body[0]))], start)
    length = usual_length(body)
    if start and _is_marked_header(rows[start - 1], rows[start:], length):
        first, *others = rows[start - 1]
        return Header([first.lstrip("# ") or first, *others], start)
    if start == len(rows):
        raise InputError(f"{places[0]}: there are only comments, and no header.")
    used = min(length, len({column for row in body for column, cell in enumerate(row) if cell.strip()}))
    titles = next((number for number in range(len(body)) if not _is_title(body[number:], used)), 0)
    start += titles
    remark = f"{places[start]} is the header; what stands above it is left out." if titles else None
    names, below = list(rows[start]), rows[start + 1 :]
    if _is_data(names, below):
        raise InputError(
            f"{places[start]}: the header is made of yes/no values. If the file has no header, give "
            "--no-header; if it has a list of items on each line, --format baskets."
        )
    if _lacks_first_name(names, below):
        names.insert(0, "")  # R writes no header over its row names
    while len(names) > length and not names[-1].strip():
        names.pop()
    return Header(names, start + 1, remark)


def _is_yes_or_no(cell: str) -> bool:
    word = fold(cell)
    return word in YES_WORDS or word in NO_WORDS


def _lacks_first_name(names: Row, below: Sequence[Row]) -> bool:
    if not all(len(row) == len(names) + 1 for row in below) or not any(row[-1].strip() for row in below):
        return False
    # Shifting must not put a key's header over yes/no values: then it is another name that is lacking.
    return not (says_key(names[0]) and len(below) > 1 and all(_is_yes_or_no(row[1]) for row in below))


def _is_title(rows: Sequence[Row], used_columns: int) -> bool:
    """Whether the first row is mostly empty, or is partly so above a row that is plainly the header."""
    row, below = rows[0], rows[1:4]
    if filled(row) >= used_columns:
        return False
    if any(filled(other) >= used_columns and _is_plainly_header(other) for other in below):
        return True
    lacks_only_key = filled(row) == used_columns - 1 and (
        not row[0].strip() or (len(row) < used_columns and bool(below) and _is_data(below[0], below[1:]))
    )
    return 2 * filled(row) <= used_columns and not lacks_only_key


def _is_plainly_header(row: Row) -> bool:
    cells = [fold(cell) for cell in row if cell.strip()]
    return says_key(cells[0]) and not any(_is_yes_or_no(cell) or cell.isdigit() for cell in cells)


def _is_marked_header(comment: Row, below: Sequence[Row], length: int) -> bool:
    """Whether the last comment is the header, as in `#OTU ID` or NumPy's `# a,b,c`."""
    if len(comment) != length or filled(comment) < max(2, length - 1):
        return False
    if not below or _is_data(below[0], below[1:]):
        return True
    return not comment[0].startswith(("# ", "##")) and not says_key(below[0][0])


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """Headers such as `x` and `0` are yes/no words too, but not those that the rows below use."""
    cells = [fold(cell) for cell in row if cell.strip()]
    words = [cell for cell in cells if _is_yes_or_no(cell)]
    if 2 * len(words) < len(cells) or not words:
        return False
    if len(set(words)) < len(words):
        return True
    counts_up = len(cells) > 2 and all(cell.isdigit() for cell in cells[1:])
    if says_key(row[0]) or not row[0].strip() or (counts_up and len(cells) > len(words) + 1):
        return False
    in_use = {fold(cell) for other in below for cell in other}
    in_use |= {word for pair in _OPPOSITES if in_use & pair for word in pair}
    return any(word in in_use for word in words) and cells != ["0", "1", "2"]
