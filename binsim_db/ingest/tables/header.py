"""Finds the header among the first rows of a sheet that people made."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from binsim_db.errors import InputError
from binsim_db.words import NO_WORDS, YES_WORDS, fold

SAMPLE_ROWS = 60
SEX_HEADERS = frozenset({"sex", "gender"})
Row = Sequence[str]

_KEY_WORD = re.compile(
    r"(^|[ _.\-])(id|key|name|identifier)$|^(id|#)$|^id[ _.]|^(patient|sample|user|case)id$"
)
_CAMEL_CASE_KEY = re.compile(r"[a-z](ID|Id|Name|Key)$")
_STANDS_FOR_BLANK = re.compile(r"unnamed: \d+|")  # what pandas calls a column that has no header


def is_blank_header(name: str) -> bool:
    return bool(_STANDS_FOR_BLANK.fullmatch(fold(name)))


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


def find_header(rows: Sequence[Row], no_header: bool, places: Sequence[str]) -> Header:
    """`rows` are the first few that are not empty, and `places` says where each stands."""
    start = next((number for number, row in enumerate(rows) if not is_comment(row)), len(rows))
    body = rows[start:] or rows[-1:]
    if no_header:
        return Header([str(column + 1) for column in range(len(body[0]))], start)
    length = usual_length(body)
    if start and _is_marked_header(rows[start - 1], rows[start:], length):
        first, *others = rows[start - 1]
        return Header([first.lstrip("# ") or first, *others], start)
    if start == len(rows):
        raise InputError(f"{places[0]}: there are only comments, and no header.")
    used = min(length, len({column for row in body for column, cell in enumerate(row) if cell.strip()}))
    start += next((number for number, row in enumerate(body) if not _is_title(row, used)), 0)
    names, below = list(rows[start]), rows[start + 1 :]
    if _is_data(names, below):
        raise InputError(
            f"{places[start]}: the header is made of yes/no values. If the file has no header, give "
            "--no-header; if it has a list of items on each line, --format baskets."
        )
    if below and all(len(row) == len(names) + 1 for row in below) and any(row[-1].strip() for row in below):
        if says_key(below[0][0]):  # so that was a title
            return Header(list(below[0]), start + 2)
        if not says_key(names[0]) or len({row[0] for row in below}) == len(below):
            names.insert(0, "")  # R writes no header over its row names
    while len(names) > length and not names[-1].strip():
        names.pop()
    return Header(names, start + 1)


def _is_title(row: Row, used_columns: int) -> bool:
    lacks_only_key = filled(row) == used_columns - 1 and not row[0].strip()
    return 2 * filled(row) <= used_columns and not lacks_only_key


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
    words = [cell for cell in cells if cell in YES_WORDS or cell in NO_WORDS]
    if 2 * len(words) < len(cells) or not words:
        return False
    if len(set(words)) < len(words):
        return True
    counts_up = len(cells) > 2 and all(cell.isdigit() for cell in cells[1:])
    if says_key(row[0]) or not row[0].strip() or (counts_up and len(cells) > len(words) + 1):
        return False
    in_use = {fold(cell) for other in below for cell in other}
    return any(word in in_use for word in words) and cells != ["0", "1", "2"]
