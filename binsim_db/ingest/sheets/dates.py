"""Dates as people write them, respelt as ISO 8601, which filters can order."""

import re
from contextlib import suppress
from datetime import date, time

import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import encoded, joined, texts_of
from binsim_db.core.ingest_options import DateOrder
from binsim_db.core.quantities import MONTHS

# These are the spellings of core/quantities.py that are not ISO already, joined so that Arrow finds them in one pass.
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.]\d{4}"
_DAY = "|".join(
    (
        _YEAR_LAST,
        r"\d{4}(?:[/.]\d\d?[/.]\d\d?|-\d-\d\d?|-\d\d-\d)",
        r"\d\d?\.?[- ][a-z]{3,9}\.?[- ]\d{4}",
        r"[a-z]{3,9}\.? \d\d?,? \d{4}",
    )
)
LOCAL_DATE = rf"(?i)^(?P<day>{_DAY})(?:,? (?P<time>\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?))?$"
SHORT_YEAR_DATE = r"^\d\d?(/\d\d?/|-[A-Za-z]{3}-)\d\d\b"


def orders_shown(texts: pa.Array) -> set[DateOrder]:
    """The orders without which some of the texts would be no date."""
    days = _parts(texts)[0].drop_null().unique().to_pylist()
    readings = [(_iso_day(day, "dmy"), _iso_day(day, "mdy")) for day in days]
    return {"dmy" if dmy else "mdy" for dmy, mdy in readings if bool(dmy) != bool(mdy)}


def iso_dates(texts: pa.Array, order: DateOrder) -> pa.Array:
    """Whatever is no date stays as it is."""
    (day_codes, days), (time_codes, times) = map(encoded, _parts(texts))
    days = texts_of([day and _iso_day(day, order) for day in days.to_pylist()])
    times = texts_of([clock and _iso_time(clock) for clock in times.to_pylist()])
    return pc.coalesce(joined(days.take(day_codes), times.take(time_codes)), texts)


def _parts(texts: pa.Array) -> list[pa.Array]:
    """The days and the times, apart, because each has few distinct values."""
    return list(pc.extract_regex(texts, LOCAL_DATE).flatten())


def _iso_day(text: str, order: DateOrder) -> str | None:
    first, second, third = re.findall(r"\w+", text.lower())
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif first.isalpha() or (order == "mdy" and second.isdigit()):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    with suppress(ValueError):
        return date(int(year), MONTHS.get(month) or int(month), int(day)).isoformat()
    return None


def _iso_time(text: str) -> str | None:
    hour, minute, second = [*map(int, re.findall(r"\d+", text)), 0][:3]
    if (half := text[-2:].lower()) in ("am", "pm"):
        hour = hour % 12 + 12 * (half == "pm")
    with suppress(ValueError):
        return "T" + time(hour, minute, second).isoformat()
    return None
