"""Words that tell what a column is. An ingest reads them, and an export marks a column that they would mislead on."""

import re

from binsim_db.core.words import fold

SEX_HEADERS = frozenset({"sex", "gender"})
# Such a column holds what one would predict from the attributes, so it is not compared.
ANSWER_HEADERS = frozenset({"class", "label", "target", "outcome", "diagnosis"})
MISSING_WORDS = frozenset({"na", "n/a", "nan", "null", "?", "#n/a", "<na>"})
TOTAL_WORDS = frozenset({"total", "totals", "grand total", "sum"})

_KEY_WORD = re.compile(r"(^|[ _.\-])(id|key|name|identifier)$|^(id|#)$|^id[ _.]|^(patient|sample|user|case)id$")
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
