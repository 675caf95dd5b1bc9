"""JSON to and from Python values, with every digit that PostgreSQL would keep."""

import json
import math
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any

from binsim_db.errors import LimitError
from binsim_db.limits import MAX_METADATA_DEPTH


def _number(text: str) -> float | Decimal:
    number = float(text)
    return number if repr(number) == text or Decimal(repr(number)) == Decimal(text) else Decimal(text)


_DECODER = json.JSONDecoder(parse_float=_number)
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def json_value(text: str | bytes) -> Any:
    """A number is a Decimal only if a float would change it."""
    return _DECODER.decode(text if isinstance(text, str) else text.decode())


def json_text(value: Any, depth: int = 1) -> str:
    """`depth` is 2 for a field's value, which will stand inside an object."""
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        value = value.tolist()
    if isinstance(value, Decimal):
        return str(value) if value.is_finite() else "null"
    if isinstance(value, float):
        return repr(value) if math.isfinite(value) else "null"
    if value is None or isinstance(value, str | int):
        return _ENCODER.encode(value)
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        return _ENCODER.encode(value.isoformat() if isinstance(value, date | time) else str(value))
    if depth > MAX_METADATA_DEPTH:
        raise LimitError(f"Metadata may be nested {MAX_METADATA_DEPTH} levels deep at most.")
    if isinstance(value, Mapping):
        members = (f"{_ENCODER.encode(str(field))}:{json_text(member, depth + 1)}" for field, member in value.items())
        return "{" + ",".join(members) + "}"
    return "[" + ",".join(json_text(member, depth + 1) for member in value) + "]"
