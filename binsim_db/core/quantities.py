"""The numbers and times that a text may stand for. A text such as "1,200" or "01/02/2024" has two readings.

`sql/core/quantities.sql` does the same with these patterns, which are written so that Python and PostgreSQL agree on
them. tests/core/test_conditions.py holds the two equal.
"""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Literal, NamedTuple

# Not `calendar`'s, which follow the locale.
_MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:cut]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for cut in (3, 4, None)}

LONGEST_QUANTITY = 130
DAY_SECONDS = 86_400

# A leading zero, or a bare exponent as in the gene 2310009E13, marks a code. It equals only its own spelling.
CODE = r"^[-+]?0[0-9]|^[0-9]+e[0-9]+$"
# Each way to write a number, and the marks in it that only group thousands. A comma that is left is the decimal mark.
NUMBER_SPELLINGS = (
    (r"^[-+]?(?:[0-9]+(?:[.][0-9]*)?|[.][0-9]+)(?:e[-+]?[0-9]{1,2})?$", ""),
    (r"^[-+]?[0-9]+,[0-9]+$", ""),
    (r"^[-+]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:[.][0-9]+)?$", ","),
    (r"^[-+]?[1-9][0-9]{0,2}(?:(?:[.][0-9]{3})+,[0-9]+|(?:[.][0-9]{3}){2,})$", "."),
    (r"^[-+]?[1-9][0-9]{0,2}(?: [0-9]{3})+(?:[.,][0-9]+)?$", " "),
)
# Each way to write a day, and the order of its year, month and day.
DAY_SPELLINGS = (
    (r"^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})$", "ymd"),
    (r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4})$", "dmy"),
    (r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4})$", "mdy"),
    (r"^([0-9]{1,2})[.]?[- ]([a-z]{3,9})[.]?[- ]([0-9]{4})$", "dmy"),
    (r"^([a-z]{3,9})[.]? ([0-9]{1,2}),? ([0-9]{4})$", "mdy"),
    (r"^([0-9]{4})-([0-9]{2})$", "ym"),
)
# Its parts are the hour, minute and second, am or pm, and the sign, hours and minutes of the zone.
CLOCK = (
    r"(?:^|t|,? )([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9](?:[.][0-9]{1,9})?))?(?: ?([ap])m)?"
    r"(?: ?(?:z|utc|gmt|([-+])([01][0-9])(?::?([0-5][0-9]))?))?$"
)
# A valid ISO date or time, whose first ten characters sort as its day does. It leaves out the 29th of February.
ISO_DATE = (
    r"^[1-9][0-9]{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    r"(?:[T ](?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:[.][0-9]{1,9})?)?(?:Z|[-+][01][0-9](?::?[0-5][0-9])?)?)?$"
)
# Text like this is meant as a date, even where it cannot be read as one.
LIKE_A_DATE = r"[0-9][-/.][0-9]{1,2}[-/.][0-9]|[0-9][- ][a-z]{3}[- ][0-9]"


class Quantity(NamedTuple):
    """A time is in seconds since 1970 in UTC, and a clock's reading in seconds since midnight."""

    kind: Literal["number", "time", "clock"]
    low: Decimal
    high: Decimal  # It is `low`, except that a bare day or month reaches to its last nanosecond.


def readings(text: str) -> list[Quantity]:
    """Every quantity that a text may mean. It must have been through `fold`."""
    if len(text) > LONGEST_QUANTITY:
        return []
    numbers = {
        Decimal(text.replace(marks, "").replace(",", "."))
        for pattern, marks in NUMBER_SPELLINGS
        if re.search(pattern, text)
    }
    return sorted({Quantity("number", number, number) for number in numbers} or _times(text))


def _times(text: str) -> set[Quantity]:
    clock = re.search(CLOCK, text)
    if clock is None:
        last = Decimal("1e-9")
        return {Quantity("time", Decimal(start), end - last) for start, end in _days(text)}
    hour = int(clock[1])
    if hour > (12 if clock[4] else 23):
        return set()
    if clock[4]:
        hour = hour % 12 + 12 * (clock[4] == "p")
    zone_minutes = (60 * int(clock[6] or 0) + int(clock[7] or 0)) * (-1 if clock[5] == "-" else 1)
    seconds = 60 * (60 * hour + int(clock[2]) - zone_minutes) + Decimal(clock[3] or 0)
    if clock.start() == 0:
        return {Quantity("clock", seconds, seconds)}
    return {Quantity("time", start + seconds, start + seconds) for start, _ in _days(text[: clock.start()])}


def _days(text: str) -> list[tuple[int, int]]:
    """The start and the end of each day or month that the text may mean."""
    spans = []
    for pattern, order in DAY_SPELLINGS:
        if found := re.search(pattern, text):
            parts = dict(zip(order, found.groups(), strict=True))
            with suppress(ValueError):
                year, month = int(parts["y"]), MONTHS.get(parts["m"]) or int(parts["m"])
                start = (date(year, month, int(parts.get("d", 1))) - date(1970, 1, 1)).days
                days = 1 if "d" in parts else monthrange(year, month)[1]
                spans.append((start * DAY_SECONDS, (start + days) * DAY_SECONDS))
    return spans
