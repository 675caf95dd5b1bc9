"""What a search can be told. docs/concepts.md explains each option."""

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from binsim_db.core.conditions import Conditions, conditions_of
from binsim_db.core.errors import InputError
from binsim_db.core.messages import option, quoted
from binsim_db.core.options import Names, Options, described

DEFAULT_K = 10
QUERY, MATCHES, FILTERS = "The query, instead of a key", "How many matches", "Which objects may match"

_DIGITS = {True: "1", False: "0", None: "?", "1": "1", "0": "0", "?": "?"}


@dataclass(frozen=True)
class SearchOptions(Options):
    """Checked when they are made. Each list of names is then a list of texts, and bits are text."""

    key: str | None = None
    present: Names | None = described("Attributes it has: fever,gender=F.", QUERY, "A,B")
    absent: Names | None = described("Attributes it lacks. The rest are then unknown.", QUERY, "A,B")
    unknown: Names | None = described("Attributes not known, such as tests not done.", QUERY, "A,B")
    bits: str | None = described("One character for each attribute.", QUERY, "01?1")
    hex: str | bytes | None = described("In the bit order the collection was loaded with.", QUERY, "0F3A")
    int64: int | str | None = described("A 64-bit hash, signed or not.", QUERY, "N")
    smiles: str | None = described("A molecule, if the collection was loaded from structures.", QUERY, "CCO")

    measure: str | None = described(
        "One of `binsim measures`; else the collection's own.", None, "NAME", aliases=("m",)
    )
    k: int | None = described(f"So many: {DEFAULT_K}, or with a threshold all within it.", MATCHES, "N")
    min_similarity: float | None = described("Only those at least this similar.", MATCHES, "X", aliases=("threshold",))
    max_distance: float | None = described("Only those at most this distant.", MATCHES, "X")
    min_known: int | None = described("Only pairs that both know at least this many attributes.", MATCHES, "N")
    with_ties: bool = described("Also whatever ties with the k-th.", MATCHES, default=False)

    where: Conditions | None = described("As in 'age>=40' or gender=F. Repeat it for more.", FILTERS, "CONDITION")
    filter: str | None = described("A predicate on metadata.", FILTERS, "JSONPATH")
    require: Names | None = described("Only objects known to have these.", FILTERS, "A,B")
    exclude: Names | None = described("No object known to have one of these.", FILTERS, "A,B")
    among: Names | None = described("Only objects with these keys.", FILTERS, "A,B")

    def __post_init__(self) -> None:
        for entry in _FIELDS:
            if (value := getattr(self, entry.name)) is not None:
                object.__setattr__(self, entry.name, _normalised(entry.name, entry.type, value))
        if sum(query is not None for query in (self.bits, self.hex, self.int64, self.smiles)) > 1:
            queries = f"{option('bits')}, {option('hex')}, {option('int64')} or {option('smiles')}"
            raise InputError(f"Give one query: {queries}.")

    @property
    def has_threshold(self) -> bool:
        return self.min_similarity is not None or self.max_distance is not None

    @property
    def most_matches(self) -> int | None:
        """k with its default. None means all that meet the threshold."""
        return DEFAULT_K if self.k is None and not self.has_threshold else self.k


_FIELDS = fields(SearchOptions)


def _in_group(group: str) -> frozenset[str]:
    return frozenset(
        entry.name for entry in _FIELDS if "about" in entry.metadata and entry.metadata["about"].group == group
    )


QUERY_OPTIONS = _in_group(QUERY) | {"key"}
FILTER_OPTIONS = _in_group(FILTERS)
DELETING_OPTIONS = FILTER_OPTIONS - {"among"}
# What applies when every object is compared with every other, with a threshold, and with many queries.
COMPARING_OPTIONS = FILTER_OPTIONS | {"measure", "min_known"}
THRESHOLD_OPTIONS = COMPARING_OPTIONS | {"min_similarity", "max_distance"}
RANKING_OPTIONS = THRESHOLD_OPTIONS | _in_group(MATCHES)


def _normalised(name: str, kind: Any, value: Any) -> Any:
    if kind == Names | None:
        return text_list(value)
    if kind == int | None:
        if isinstance(value, str) or value != int(value):
            raise InputError(f"{option(name)} must be a whole number, not {value!r}.")
        return int(value)
    match name:
        case "key":
            return str(value)
        case "bits":
            return bits_text(value)
        case "int64":
            return _hash(value)
        case "where":
            return [(each.field, each.operator, each.value) for each in conditions_of(value)]
    return value


def text_list(values: Any) -> list[str | None]:
    """Names as a list of texts. A single name need not be in a list, and None does not become "None"."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    return [None if value is None else str(value) for value in values]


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
    try:
        cells = row.tolist() if hasattr(row, "tolist") else list(row)
        return "".join("?" if cell != cell else _DIGITS[cell] for cell in cells)  # Only NaN differs from itself.
    except KeyError, TypeError, ValueError:
        raise InputError(
            f"{option('bits')} must be one row of 0, 1 and unknowns (None or NaN). Give a hash to {option('int64')}, "
            "and unpack packed bytes with numpy.unpackbits."
        ) from None


def _hash(value: Any) -> int:
    is_digits = isinstance(value, str) and re.fullmatch(r"[-+]?[0-9]{1,30}", value.strip())
    number = int(value) if is_digits else operator.index(value) if hasattr(value, "__index__") else None
    if number is None or not -(2**63) <= number < 2**64:
        raise InputError(f"{option('int64')} takes a signed or unsigned 64-bit number, not {quoted(value)}.")
    return number


def hex_bits(value: str | bytes, width: int, *, fingerprint_order: bool) -> str:
    """Hex as text of 0 and 1. A fingerprint's hex is whole bytes, each with its lowest bit first."""
    text = value.hex() if isinstance(value, bytes) else str(value)
    digits = "".join(text.split()).lower().removeprefix("0x")
    if not re.fullmatch("[0-9a-f]+", digits):
        raise InputError(f"{quoted(text)} is not hexadecimal.")
    bits = f"{int(digits, 16):0{4 * len(digits)}b}"
    if not fingerprint_order:
        return bits
    if len(bits) != width + -width % 8:
        raise InputError(f"This hex holds {len(bits)} bits, but the collection has {width}.")
    bits = "".join(bits[start : start + 8][::-1] for start in range(0, len(bits), 8))
    if "1" in bits[width:]:
        raise InputError(f"This hex sets a bit past the collection's {width}.")
    return bits[:width]
