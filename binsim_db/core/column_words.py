"""Words that tell what a column is. An ingest reads them, and an export marks a column that they would mislead on."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from binsim_db.core.words import fold

SEX_HEADERS = frozenset({"sex", "gender"})
# Such a column holds what one would predict from the attributes, so it is not compared.
ANSWER_HEADERS = frozenset({"class", "label", "target", "outcome", "diagnosis"})
# Beside a column of items, such a column says whether the row's item is there.
COUNT_HEADERS = frozenset({"count", "counts", "abundance", "quantity", "qty", "present", "presence", "occurrence"})
MISSING_WORDS = frozenset({"na", "n/a", "nan", "null", "?", "#n/a", "<na>"})
TOTAL_WORDS = frozenset({"total", "totals", "grand total", "sum"})

_KEY_WORD = re.compile(
    r"(^|[ _.\-])(id|key|name|identifier)$|^(id|#)$|^id[ _.]|^(patient|sample|user|case|respondent)id$"
)
_CAMEL_CASE_KEY = re.compile(r"[a-z](ID|Id|Name|Key)$")
_BLANK_HEADER = re.compile(r"unnamed: \d+|")  # pandas writes "Unnamed: 0" over a column that had no header.


def is_blank_header(name: str) -> bool:
    return bool(_BLANK_HEADER.fullmatch(fold(name)))


def is_key_header(name: str) -> bool:
    return bool(_KEY_WORD.search(fold(name)) or _CAMEL_CASE_KEY.search(name.strip()))


def split_mark(header: str) -> tuple[str | None, str]:
    """What a header such as `metadata:site` says that its column is, and the column's name."""
    marked = re.fullmatch(r"(metadata|symmetric|asymmetric):(.+)", header, re.DOTALL)
    return (marked[1], marked[2]) if marked else (None, header)


def common_start(names: Sequence[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in shared)


def is_pattern(name: str) -> bool:
    return "*" in name


def columns_named(wanted: Sequence[str], columns: Mapping[str, int]) -> Iterator[tuple[str, list[int]]]:
    """Each name or pattern of an option, with the columns that it stands for. `columns` has their folded names.

    A `*` stands for any text. A name that was split at its commas is put together again.
    """
    loose = {_loosely(name): column for name, column in columns.items()} if wanted else {}
    most_parts = 1 + max((name.count(",") for name in loose), default=0)
    start = 0
    while start < len(wanted):
        for stop in range(min(start + most_parts, len(wanted)), start, -1):
            name = ", ".join(wanted[start:stop])
            if (column := columns.get(fold(name), loose.get(_loosely(name)))) is not None:
                break
        if column is None and is_pattern(name):
            pattern = re.sub(r"[\[?]", r"[\g<0>]", _loosely(name))  # Questions in headers hold these.
            yield name, sorted({column for other, column in loose.items() if fnmatchcase(other, pattern)})
        else:
            yield name, [] if column is None else [column]
        start = stop


def _loosely(name: str) -> str:
    """A line break in a header cannot be typed, and a list of names loses the spaces after its commas."""
    return " ".join(fold(name).split()).replace(", ", ",")
