"""The arguments of a search, and how they become those of `binsim.nearest`."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

from binsim_db.core.errors import InputError
from binsim_db.postgres.session import Session
from binsim_db.store import catalog

Terms: TypeAlias = str | Iterable[object]


class Query(TypedDict, total=False):
    """What to search for, when it is not a key."""

    present: Terms | None
    absent: Terms | None
    unknown: Terms | None
    bits: str | Iterable[Any] | None
    hex: str | bytes | None
    int64: int | None


class Bounds(TypedDict, total=False):
    """Which objects count as matches."""

    min_similarity: float | None
    max_distance: float | None
    min_known: int | None
    with_ties: bool
    where: str | Sequence[str] | None
    filter: str | None
    require: Terms | None
    exclude: Terms | None
    among: Terms | None


class SearchOptions(Query, Bounds, total=False):
    pass


QUERY_PARAMETERS = ("key", "present", "absent", "unknown", "bits")
_TYPES = {
    **dict.fromkeys(("collection", "key", "measure", "bits"), "text"),
    **dict.fromkeys(("present", "absent", "unknown", "require", "exclude", "among"), "text[]"),
    **dict.fromkeys(("k", "min_known"), "bigint"),
    **dict.fromkeys(("min_similarity", "max_distance"), "float8"),
    "with_ties": "boolean",
    "filter": "jsonpath",
}
_DIGITS = {True: "1", False: "0", None: "?", "1": "1", "0": "0", "?": "?"}


def arguments(session: Session, collection: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `binsim.nearest` that have a value."""
    given = {name: value for name, value in options.items() if value is not None}
    if len(given.keys() & {"bits", "hex", "int64"}) > 1:
        raise InputError("Give one query: bits, hex or int64.")
    if "bits" in given:
        given["bits"] = bits_text(given["bits"])
    elif "hex" in given:
        given["bits"] = _hex_bits(session, collection, given.pop("hex"))
    elif "int64" in given:
        given["bits"] = _int64_bits(given.pop("int64"))
    if conditions := given.pop("where", None):
        narrowed = catalog.narrowing(session.query, collection, conditions)
        if narrowed.filter and "filter" in given:
            raise InputError("Give conditions on metadata by either where or filter, not both.")
        if narrowed.filter:
            given["filter"] = narrowed.filter
        for name, terms in (("require", narrowed.require), ("exclude", narrowed.exclude)):
            given[name] = terms + text_list(given.get(name, ()))
    for name, value in given.items():
        kind = _TYPES.get(name)
        if kind is None:
            raise TypeError(f"a search takes no argument {name!r}")
        if kind == "text[]":
            given[name] = text_list(value)
        elif kind == "bigint" and value != int(value):
            raise InputError(f"{name} must be a whole number, not {value}.")
        elif name == "key":
            given[name] = str(value)
    return {"collection": collection, **given}


def nearest_statement(names: Iterable[str]) -> str:
    return f"SELECT * FROM binsim.nearest({', '.join(f'{name} => %({name})s::{_TYPES[name]}' for name in names)})"


def text_list(values: Terms) -> list[str]:
    return [values] if isinstance(values, str) else [str(value) for value in values]


def bits_text(bits: str | Iterable[Any]) -> str:
    """Text of 0, 1 and ?, from such text or from a row of booleans, numbers, None and NaN."""
    if isinstance(bits, str):
        return "".join(bits.split())
    row: Any = bits
    if hasattr(row, "toarray"):
        row = row.toarray()
    if getattr(row, "ndim", 1) == 2 and len(row) == 1:
        row = row[0]
    if getattr(row, "dtype", None) in ("bool", "uint8") and hasattr(row, "tobytes") and row.ndim == 1:
        raw = row.tobytes()
        if not raw.strip(b"\0\1"):
            return str(raw.translate(b"01" + bytes(254)).decode())
    cells = row.tolist() if hasattr(row, "tolist") else list(row)
    try:
        return "".join("?" if cell != cell else _DIGITS[cell] for cell in cells)
    except (KeyError, TypeError, ValueError):
        raise InputError(
            "bits must be one row of 0, 1 and unknowns (None or NaN). Unpack packed bytes with numpy.unpackbits."
        ) from None


def _hex_bits(session: Session, collection: str, text: str | bytes) -> str:
    text = text.hex() if isinstance(text, bytes) else str(text)
    digits = "".join(text.split()).lower().removeprefix("0x")
    if not re.fullmatch("[0-9a-f]+", digits):
        raise InputError(f"{text[:60]!r} is not hexadecimal.")
    bits = f"{int(digits, 16):0{4 * len(digits)}b}"
    ((lowest_first, width),) = session.query(
        "SELECT c.fingerprint_order, binsim._width(c.id) FROM binsim._find(%s) c", [collection]
    )
    if not lowest_first:
        return bits
    if len(bits) != width + -width % 8:
        raise InputError(f'This hex holds {len(bits)} bits, but the collection "{collection}" has {width}.')
    bits = "".join(bits[start : start + 8][::-1] for start in range(0, len(bits), 8))
    if "1" in bits[width:]:
        raise InputError(f"This hex sets a bit past the collection's {width}.")
    return bits[:width]


def _int64_bits(number: int) -> str:
    number = operator.index(number)
    if not -(2**63) <= number < 2**64:
        raise InputError(f"{number} is not a signed or unsigned 64-bit number.")
    return f"{number % 2**64:064b}"
