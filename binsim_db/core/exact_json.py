"""JSON to and from Python values, with every digit that PostgreSQL would keep."""

import json
import math
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any

from binsim_db.core.errors import InputError, LimitError
from binsim_db.core.limits import MAX_METADATA_DEPTH


def _number(text: str) -> float | Decimal:
    number = float(text)
    return number if repr(number) == text or Decimal(repr(number)) == Decimal(text) else Decimal(text)


_DECODER = json.JSONDecoder(parse_float=_number)
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def json_value(text: str | bytes) -> Any:
    """A number is a Decimal only if a float would change it."""
    return _DECODER.decode(text if isinstance(text, str) else text.decode())


def json_text(value: Any, depth: int = 1, *, strict: bool = False) -> str:
    """`depth` is 2 for a field's value, which will stand inside an object.

    What JSON cannot hold becomes its text, or null if it is a number. With `strict` it is an error.
    """
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        value = value.tolist()
    if isinstance(value, float | Decimal):
        if is_finite(value):
            return str(value)
        if strict:
            raise InputError(f"Metadata is JSON, and cannot hold {value}.")
        return "null"
    if value is None or isinstance(value, str | int):
        return _ENCODER.encode(value)
    if isinstance(value, date | time):
        return _ENCODER.encode(value.isoformat())
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        if strict:
            raise InputError(f"Metadata is JSON, and cannot hold a {type(value).__name__}.")
        return _ENCODER.encode(str(value))
    if depth > MAX_METADATA_DEPTH:
        raise LimitError(f"Metadata may be nested {MAX_METADATA_DEPTH} levels deep at most.")
    if isinstance(value, Mapping):
        members = (
            f"{_ENCODER.encode(str(field))}:{json_text(member, depth + 1, strict=strict)}"
            for field, member in value.items()
        )
        return "{" + ",".join(members) + "}"
    return "[" + ",".join(json_text(member, depth + 1, strict=strict) for member in value) + "]"


def is_finite(number: float | Decimal) -> bool:
    return number.is_finite() if isinstance(number, Decimal) else math.isfinite(number)
