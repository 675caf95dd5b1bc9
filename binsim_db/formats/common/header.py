"""Finds the header among the first rows of a sheet that people made."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from binsim_db.core.advice import Guess
from binsim_db.core.column_words import MISSING_WORDS, is_key_header
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.languages import PAIRS, TICKED, UNTICKED
from binsim_db.core.messages import option
from binsim_db.core.words import NO_WORDS, OPPOSITES, YES_WORDS, fold
from binsim_db.formats.table import Expected

SAMPLE_ROWS = 60
SAMPLE_COLUMNS = 500
MOST_HEADER_ROWS = 3  # that are looked for
Row = Sequence[str]

_HASH = r"(0x)?(?=.*[0-9])(?=.*[a-f]|.{16})[0-9a-f]{8,}|[01]{4,}|-?[0-9]{15,20}"
_VALUE = re.compile(rf"[-+]?[0-9][-0-9.,:/ ]*|{_HASH}")
_ANSWERS = YES_WORDS.union(NO_WORDS, TICKED, UNTICKED, *(pair.yes | pair.no for pair in PAIRS))
# What survey tools put under a question that has no options of its own.
_FILLER = re.compile(r"(open-ended )?response|\{.*\}|-", re.DOTALL)


def is_value(cell: str) -> bool:
    """Whether a cell is a yes/no word, a number, a date or a hash, as a column's name seldom is."""
    return fold(cell) in _ANSWERS or bool(_VALUE.fullmatch(fold(cell)))


def as_baskets(rows: Sequence[Row]) -> Guess:
    """If no line's first cell ever comes again, although the other cells do, it is a key."""
    tally = Counter(fold(cell) for row in rows for cell in set(row) if cell.strip())
    others = [tally[fold(cell)] > 1 for row in rows for cell in row[1:] if cell.strip()]
    if len(rows) > 3 and all(tally[fold(row[0])] == 1 for row in rows) and 2 * sum(others) > len(others):
        return Guess("each line is a key and a list of items", {"format": "baskets", "id": "1"}, is_layout=True)
    return Guess("each line is a list of items", {"format": "baskets"}, is_layout=True)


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


def find_header(rows: Sequence[Row], locations: Sequence[str], options: IngestOptions, expected: Expected) -> Header:
    """`rows` are the first few that are not empty, and `locations` says where each stands."""
    start = next((number for number, row in enumerate(rows) if not is_comment(row)), len(rows))
    body = rows[start:] or rows[-1:]
    lacked_header = expected.header_rows == 0 and not options.header_rows
    if options.no_header or (
        lacked_header and (len(body) == 1 or _is_data(body[0], body[1:]) or _is_like_the_rest(body[0], body[1:]))
    ):
        while start and len(rows[start - 1]) == len(body[0]) > 1 and any(map(_is_yes_or_no, rows[start - 1])):
            start -= 1  # This was no comment, but a row with a key such as #1.
        length = usual_length(body)
        titles = next(number for number, row in enumerate(body) if len(row) == length or filled(row) > 1)
        notes = [f"What stands above {locations[start + titles]} is left out."] if titles else []
        return Header([str(column + 1) for column in range(len(body[titles]))], start + titles, notes)
    length = usual_length(body)
    if start and _is_marked_header(rows[start - 1], rows[start:], length):
        first, *others = rows[start - 1]
        marked = [[first.lstrip("# ") or first, *others], *rows[start:]]
        count = options.header_rows or _with_units(marked, 1)
        if count > 1 and not options.header_rows and count != expected.header_rows:
            _check_header(marked, count, locations[start - 1])
        return Header(_joined(marked[:count]), min(start - 1 + count, len(rows)))
    if start == len(rows):
        raise InputError(f"{locations[0]}: there are only comments, and no header.")
    used = min(length, len({column for row in body for column, cell in enumerate(row) if cell.strip()}))
    titles = next((number for number in range(len(body)) if not _is_title(body[number:], used)), 0)
    is_lower_half = titles and _is_upper_half(body[titles - 1], body[titles], options.header_rows)
    titles -= bool(is_lower_half)
    start += titles
    notes = [f"{locations[start]} is the header; what stands above it is left out."] if titles else []
    found = _with_units(rows[start:], 2 if is_lower_half else _header_rows(rows[start:]))
    count = options.header_rows or found
    if not options.header_rows:
        _check_header(rows[start:], 1 if found == expected.header_rows else found, locations[start])
    names, below = _joined(rows[start : start + count]), rows[start + count :]
    if _lacks_first_name(names, below):
        names.insert(0, "")  # R writes no header over its row names.
    while len(names) > length and not names[-1].strip():
        names.pop()
    return Header(names, min(start + count, len(rows)), notes)


def _check_header(rows: Sequence[Row], header_rows: int, location: str) -> None:
    no_header = Guess("the file has no header", {"no_header": True})
    way_out = f"{option('no_header')} or {option('header_rows')} says how many rows the header has."
    if header_rows > 1:
        guess = Guess(f"the first {header_rows} rows are the header", {"header_rows": header_rows})
        raise InputError(f"{location}: the header seems to go on in the next row. {way_out}", [guess])
    if (is_data := _is_data(rows[0], rows[1:])) or _is_like_the_rest(rows[0], rows[1:]):
        are_baskets = len({len(row) for row in rows}) > 1 or _shares_values(rows)
        cause = "is made of yes/no values" if is_data else "holds values like those below it"
        guesses = [as_baskets(rows), replace(no_header, is_layout=True)] if are_baskets else [no_header]
        raise InputError(f"{location}: the header {cause}. {way_out}", guesses)


def _columns(rows: Sequence[Row]) -> list[list[str]]:
    """The folded cells of each column that state something."""
    columns = zip_longest(*(row[:SAMPLE_COLUMNS] for row in rows), fillvalue="")
    return [[word for word in map(fold, column) if word and word not in MISSING_WORDS] for column in columns]


def _header_rows(rows: Sequence[Row]) -> int:
    """A further row of the header has text above the columns of values, or names the options of a question."""
    for count in range(min(MOST_HEADER_ROWS, len(rows) - 1), 1, -1):
        typed = [c for c, cells in enumerate(_columns(rows[count:])) if cells and all(map(is_value, set(cells)))]
        if all(_has_text_over(row, typed) and list(row) != list(rows[0]) for row in rows[1:count]):
            return count
    return 2 if len(rows) > 2 and _is_upper_half(rows[0], rows[1], None) and not _is_data(rows[1], rows[2:]) else 1


def _with_units(rows: Sequence[Row], header_rows: int) -> int:
    """Counts one more row for the header if the next has only signs such as - and %, which no object has."""
    if len(rows) < header_rows + 2:
        return header_rows
    signs, below = {cell.strip() for cell in rows[header_rows]} - {""}, rows[header_rows + 1 :]
    are_units = signs and all(re.fullmatch("[-%$€£°]", sign) for sign in signs)
    return header_rows + bool(
        are_units and all(row[0].strip() and signs.isdisjoint(map(str.strip, row)) for row in below)
    )


def _has_text_over(row: Row, columns: Sequence[int]) -> bool:
    cells = [cell for column in columns if column < len(row) for cell in _columns([row[column : column + 1]])[0]]
    # The same word all along, such as "refused", is an answer.
    are_names = len(set(cells)) > 1 or not row[0].strip() or all(map(_FILLER.fullmatch, cells))
    return len(cells) > 1 and 2 * len(cells) > len(columns) and are_names and not any(map(is_value, cells))


def _is_upper_half(upper: Row, lower: Row, header_rows: int | None) -> bool:
    """Whether each of two rows has names where the other has none, as questions do above their options."""
    if header_rows:
        return header_rows > 1 and filled(upper) > 1
    has_gap = any(not above.strip() and below.strip() for above, below in zip(upper, lower, strict=False))
    return has_gap and not lower[0].strip() and filled(upper) > 1 and (is_key_header(upper[0]) or filled(upper) > 2)


def _joined(rows: Sequence[Row]) -> list[str]:
    """A name in an upper row also stands over the blanks that follow it."""
    if len(rows) == 1:
        return list(rows[0])
    names, above = [], [""] * len(rows)
    for cells in zip_longest(*rows, fillvalue=""):
        level = next((level for level, cell in enumerate(cells) if cell.strip()), None)
        above = [""] * len(rows) if level is None else [*above[:level], *map(str.strip, cells[level:])]
        parts: dict[str, str] = {}
        for level, part in enumerate(above):
            if part and not (level and _FILLER.fullmatch(fold(part))):
                parts.setdefault(re.sub(r"\W", "", fold(part)), part)
        names.append(" - ".join(parts.values()))
    return names


def _is_like_the_rest(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row has a hash above hashes, or mostly cells that come again in their columns."""
    first = [fold(cell) for cell in row[:SAMPLE_COLUMNS]]
    columns = [set(cells) for cells in _columns([other for other in below if list(other) != list(row)])]
    pairs = [(cell, cells) for cell, cells in zip(first, columns, strict=False) if cell and cells]
    if any(re.fullmatch(_HASH, cell) and all(re.fullmatch(_HASH, other) for other in cells) for cell, cells in pairs):
        return True
    numbers = [int(cell) for cell in first[1:] if cell.isdecimal() and len(cell) < 10]
    if (
        not first[0]
        or is_key_header(first[0])
        or (len(numbers) > 1 and numbers == sorted(set(numbers)) and not first[0].isdigit())
    ):
        return False
    # A checkbox repeats its header, and has no other value.
    again = [cell in cells and len(cells) > 1 for cell, cells in pairs]
    alike = [is_value(cell) and all(map(is_value, cells)) for cell, cells in pairs]
    return any(again) and 3 * sum(map(max, again, alike, strict=True)) >= 2 * len(pairs) and len(first) > 1


def _shares_values(rows: Sequence[Row]) -> bool:
    """Whether the same values turn up in several columns, but never twice in a row."""
    columns = [set(cells) for cells in _columns(rows)]
    has_repeats = sum(len(set(filter(None, row))) < filled(row) for row in rows) > len(rows) // 10
    return not has_repeats and sum(map(len, columns)) > len(set[str]().union(*columns))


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
    in_use |= {word for pair in OPPOSITES if in_use & pair for word in pair}
    return any(word in in_use for word in words) and cells != ["0", "1", "2"]
