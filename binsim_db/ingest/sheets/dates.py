"""Dates as people write them, respelt as ISO 8601, which filters can order."""

import re
from contextlib import suppress
from datetime import date, time

import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import encoded, joined, texts_of
from binsim_db.core.ingest_options import DateOrder
from binsim_db.core.quantities import MONTHS

# With dots, each part has two digits, because 1.2.10 is a version.
SHORT_YEAR = r"\d\d?/\d\d?/\d\d|\d\d?-\d\d?-\d\d|\d\d\.\d\d\.\d\d|\d\d?[- ][a-z]{3}[- ]\d\d"
# The others are the spellings of core/quantities.py that are not ISO already. Arrow finds them all in one pass.
_DAY = "|".join(
    (
        r"\d\d?[-/.]\d\d?[-/.]\d{4}",
        r"\d{4}(?:[/.]\d\d?[/.]\d\d?|-\d-\d\d?|-\d\d-\d)",
        r"\d\d?\.?[- ][a-z]{3,9}\.?[- ]\d{4}",
        r"[a-z]{3,9}\.? \d\d?,? \d{4}",
        SHORT_YEAR,
    )
)
_TIME = r"(\d\d?):(\d\d)(?::(\d\d)(\.\d{1,9})?)?(?: ?([ap])m)? ?(z|utc|gmt)?(?:([-+])(\d\d?)(?::?(\d\d))?)?"
_UNGROUPED_TIME = re.sub(r"\((?!\?)", "(?:", _TIME)
LOCAL_DATE = rf"(?i)^(?P<day>{_DAY})(?:(?:,? |t)(?P<time>{_UNGROUPED_TIME}))?$"


def days_in(texts: pa.Array) -> set[str]:
    """The days of those texts that look like dates, in lower case."""
    return {day.lower() for day in _parts(texts)[0].drop_null().unique().to_pylist()}


def iso_dates(texts: pa.Array, order: DateOrder, first_year: int | None) -> pa.Array:
    """Whatever is no date stays as it is, and so do years of two digits if there is no `first_year`."""
    (day_codes, days), (time_codes, times) = map(encoded, _parts(texts))
    days = texts_of([day and iso_day(day, order, first_year) for day in days.to_pylist()])
    times = texts_of([clock and _iso_time(clock) for clock in times.to_pylist()])
    return pc.coalesce(joined(days.take(day_codes), times.take(time_codes)), texts)


def iso_day(text: str, order: DateOrder, first_year: int | None) -> str | None:
    """A year of two digits falls in the hundred years from `first_year` on."""
    first, second, third = re.findall(r"\w+", text.lower())
    if first.isdigit() and (len(first) == 4 or (order == "ymd" and second.isdigit())):
        year, month, day = first, second, third
    elif first.isalpha() or (order == "mdy" and second.isdigit()):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    with suppress(ValueError):
        if len(year) == 4 or (len(year) == 2 and first_year):
            number = int(year) if len(year) == 4 or not first_year else first_year + (int(year) - first_year) % 100
            return date(number, MONTHS.get(month) or int(month), int(day)).isoformat()
    return None


def _parts(texts: pa.Array) -> list[pa.Array]:
    """The days and the times, apart, because each has few distinct values."""
    return list(pc.extract_regex(texts, LOCAL_DATE).flatten())


def _iso_time(text: str) -> str | None:
    parts = re.fullmatch(_TIME, text.lower())
    assert parts
    hour, minute, second, fraction, half, is_utc, sign, zone_hours, zone_minutes = parts.groups("")
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    with suppress(ValueError):
        zone = f"{sign}{time(int(zone_hours), int(zone_minutes or 0)):%H:%M}" if sign else "Z" if is_utc else ""
        return f"T{time(hours, int(minute), int(second or 0))}{fraction}{zone}"
    return None
