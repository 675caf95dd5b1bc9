"""Users' text stays text, in a terminal and in a spreadsheet."""

import re

# Control characters, and those that reorder or break a line.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
# Earlier apostrophes are part of the pattern, so that adding one can be undone.
_FORMULA = re.compile(r"'*(?:[\t\r\n]| *[=+@-])")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


def for_terminal(text: str) -> str:
    return _ACTIVE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def for_spreadsheet(text: str) -> str:
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def from_spreadsheet(text: str) -> str:
    return text[1:] if text.startswith("'") and for_spreadsheet(text[1:]) == text else text
