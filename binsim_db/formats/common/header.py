"""Finds the header among the first rows of a sheet that people made."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from binsim_db.core.column_words import is_key_header
from binsim_db.core.errors import InputError
from binsim_db.core.messages import option
from binsim_db.core.words import NO_WORDS, YES_WORDS, fold

SAMPLE_ROWS = 60
Row = Sequence[str]

_OPPOSITES = ({"1", "0"}, {"y", "n"}, {"yes", "no"}, {"t", "f"}, {"true", "false"})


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
    notes: Sequence[str] = ()


def find_header(rows: Sequence[Row], no_header: bool, locations: Sequence[str]) -> Header:
    """`rows` are the first few that are not empty, and `locations` says where each stands."""
    start = next((number for number, row in enumerate(rows) if not is_comment(row)), len(rows))
    body = rows[start:] or rows[-1:]
    if no_header:
        while start and len(rows[start - 1]) == len(body[0]) > 1 and any(map(_is_yes_or_no, rows[start - 1])):
            start -= 1  # This was no comment, but a row with a key such as #1.
        return Header([str(column + 1) for column in range(len(body[0]))], start)
    length = usual_length(body)
    if start and _is_marked_header(rows[start - 1], rows[start:], length):
        first, *others = rows[start - 1]
        return Header([first.lstrip("# ") or first, *others], start)
    if start == len(rows):
        raise InputError(f"{locations[0]}: there are only comments, and no header.")
    used = min(length, len({column for row in body for column, cell in enumerate(row) if cell.strip()}))
    titles = next((number for number in range(len(body)) if not _is_title(body[number:], used)), 0)
    start += titles
    notes = [f"{locations[start]} is the header; what stands above it is left out."] if titles else []
    names, below = list(rows[start]), rows[start + 1 :]
    if _is_data(names, below):
        raise InputError(
            f"{locations[start]}: the header is made of yes/no values. If the file has no header, give "
            f"{option('no_header', True)}; if it has a list of items on each line, {option('format', 'baskets')}."
        )
    if _lacks_first_name(names, below):
        names.insert(0, "")  # R writes no header over its row names.
    while len(names) > length and not names[-1].strip():
        names.pop()
    return Header(names, start + 1, notes)


def _is_yes_or_no(cell: str) -> bool:
    word = fold(cell)
    return word in YES_WORDS or word in NO_WORDS


def _lacks_first_name(names: Row, below: Sequence[Row]) -> bool:
    if not all(len(row) == len(names) + 1 for row in below) or not any(row[-1].strip() for row in below):
        return False
    # If shifting would put the header of a key over yes/no values, then it is some other name that is missing.
    return not (is_key_header(names[0]) and len(below) > 1 and all(_is_yes_or_no(row[1]) for row in below))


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
    return is_key_header(cells[0]) and not any(_is_yes_or_no(cell) or cell.isdigit() for cell in cells)


def _is_marked_header(comment: Row, below: Sequence[Row], length: int) -> bool:
    """Whether the last comment is the header, as in `#OTU ID` or NumPy's `# a,b,c`."""
    if len(comment) != length or filled(comment) < max(2, length - 1):
        return False
    if not below or _is_data(below[0], below[1:]):
        return True
    return not comment[0].startswith(("# ", "##")) and not is_key_header(below[0][0])


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """A header may hold yes/no words such as `x` and `0`, but a row that holds those of the rows below is data."""
    cells = [fold(cell) for cell in row if cell.strip()]
    words = [cell for cell in cells if _is_yes_or_no(cell)]
    if 2 * len(words) < len(cells) or not words:
        return False
    if len(set(words)) < len(words):
        return True
    counts_up = len(cells) > 2 and all(cell.isdigit() for cell in cells[1:])
    if is_key_header(row[0]) or not row[0].strip() or (counts_up and len(cells) > len(words) + 1):
        return False
    in_use = {fold(cell) for other in below for cell in other}
    in_use |= {word for pair in _OPPOSITES if in_use & pair for word in pair}
    return any(word in in_use for word in words) and cells != ["0", "1", "2"]
