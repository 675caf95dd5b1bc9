"""Conditions such as `age>=40`: how they are written, and what they mean.

An ingest tests its rows here. Stored objects are tested by `sql/search/conditions.sql`, which gives each condition the
same meaning. tests/core/test_conditions.py holds the two equal.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from functools import cached_property
from typing import Any

from binsim_db.core.errors import InputError
from binsim_db.core.messages import option, quoted
from binsim_db.core.quantities import CODE, LIKE_A_DATE, Quantity, readings
from binsim_db.core.words import NO_WORDS, YES_WORDS, fold

# One condition or several. Each is a text, or a field, an operator and a value, which need no quoting.
type Conditions = str | Sequence[str | tuple[str, str, Any]]

OPERATORS = ("=", "!=", "<", "<=", ">", ">=")
_SHAPE = re.compile(r"""("[^"]*"\s*|[^<>=!]*)(<=|>=|!=|<>|==|=|<|>)(.*)""", re.DOTALL)
_SECOND_CONDITION = re.compile(r"^[<>=!]|(?:\sand\s|\sor\s|&&|\|\||[,;])[^<>=]{0,200}[<>=]", re.IGNORECASE)


@dataclass(frozen=True)
class Condition:
    field: str
    operator: str
    value: str

    def __post_init__(self) -> None:
        if self.operator not in OPERATORS:
            raise InputError(f"{quoted(self.operator)} is none of the operators {' '.join(OPERATORS)}.")
        looks_like_quantity = self._quantities or re.match(r"[-+.]?[0-9]", self._word)
        if self.is_ordered and looks_like_quantity and len(self._quantities) != 1:
            raise InputError(
                f"Cannot compare with {quoted(self.value)}. Write a date as 2024-01-31, and a number as 1200.5."
            )

    @property
    def is_ordered(self) -> bool:
        return self.operator not in ("=", "!=")

    @cached_property
    def _word(self) -> str:
        return fold(self.value)

    @cached_property
    def _quantities(self) -> list[Quantity]:
        is_code = not self.is_ordered and re.search(CODE, self._word)
        return [each for each in readings(self._word) if not (is_code and each.kind == "number")]

    def holds(self, value: Any) -> bool | None:
        """Whether a field's JSON value meets the condition. None means that the value is in doubt: see `doubt`.

        A missing field is given as None. A list meets the condition if one of its members does.
        """
        members = value if isinstance(value, list) else [value]
        if not self._word and not self.is_ordered:
            verdicts: set[bool | None] = {all(member in (None, "") for member in members)}
        else:
            verdicts = {self._compare(member) for member in members}
        verdict = True if True in verdicts else None if None in verdicts else False
        return not verdict if self.operator == "!=" and verdict is not None else verdict

    def doubt(self, value: Any) -> str:
        """Why the condition cannot be decided for a value."""
        return (
            f"{quoted(value)} cannot be compared with {quoted(self.value)}. Write a date as 2024-01-31 and a number "
            f"as 1200.5, or leave it out with {option('where', f'{self.field}!={_in_quotes(str(value))}')}."
        )

    def _compare(self, value: Any) -> bool | None:
        """As `holds`, for a single value, and with `!=` taken as `=`."""
        if isinstance(value, bool):
            return not self.is_ordered and self._word in (YES_WORDS if value else NO_WORDS)
        if isinstance(value, int | float | Decimal):
            number = Decimal(str(value))
            return self._verdict([Quantity("number", number, number)]) if self._is_about("number") else False
        if not isinstance(value, str) or not (word := fold(value)):
            return False
        if word == self._word or not self._quantities:
            return self._accepts((word > self._word) - (word < self._word))
        found = [each for each in readings(word) if self._is_about(each.kind)]
        if found and (self.is_ordered or not (self._is_about("number") and re.search(CODE, word))):
            return self._verdict(found)
        # Text such as "70 kg" or "01/12/25" may well meet the condition, so it must not fail in silence.
        if self.is_ordered:
            return None if re.search("[0-9]", word) else False
        return None if self._is_about("time") and re.search(LIKE_A_DATE, word) else False

    def _is_about(self, kind: str) -> bool:
        return any(each.kind == kind for each in self._quantities)

    def _verdict(self, found: Iterable[Quantity]) -> bool | None:
        """What all the readings of both sides say, or None if they disagree."""
        verdicts = {
            self._accepts((theirs.low > ours.high) - (theirs.low < ours.low))
            for theirs in found
            for ours in self._quantities
        }
        return verdicts.pop() if len(verdicts) == 1 else None

    def _accepts(self, order: int) -> bool:
        """`order` is -1, 0 or 1 as the field's value is below, at or above the condition's."""
        return "<=>"[order + 1] in self.operator


def conditions_of(given: Conditions | None) -> list[Condition]:
    """The conditions in the value of a `where` option."""
    if isinstance(given, Mapping):
        raise InputError(f"{option('where')} takes conditions, as in {option('where', ['age>=40', 'class=positive'])}.")
    is_one = isinstance(given, str) or (isinstance(given, tuple) and len(given) == 3 and given[1] in OPERATORS)
    entries: Any = [given] if is_one else given or ()
    return [_parsed(entry) if isinstance(entry, str) else _assembled(entry) for entry in entries]


def _assembled(parts: Any) -> Condition:
    if not isinstance(parts, tuple | list) or len(parts) != 3 or parts[2] is None:
        raise InputError(f"A condition is a text, or a field, an operator and a value that is not None: {parts!r}.")
    field, operator, value = parts
    return Condition(str(field), operator, value.isoformat() if isinstance(value, date | time) else str(value))


def _parsed(text: str) -> Condition:
    shape = _SHAPE.fullmatch(text.strip())
    if not shape or not shape[1].strip():
        raise InputError(f"Cannot read the condition {text[:80]!r}. Write one like age>=40 or class=positive.")
    field, sign, value = (part.strip() for part in shape.groups())
    sign = {"==": "=", "<>": "!="}.get(sign, sign)
    if re.fullmatch(r"[-+.0-9]+", field) and "<" in sign and (rest := re.fullmatch(r"([^<>=]+)(<=?[^<>=]+)", value)):
        name = rest[1].strip()
        low, high = option("where", name + sign.replace("<", ">") + field), option("where", name + rest[2])
        raise InputError(f"A range is two conditions: {low} and {high}.")
    if sign == "=" and re.match(r"[<>]\s*-?[0-9.]+$", value):
        raise InputError(f"Cannot read the condition {text[:80]!r}. Write {field}{value[0]}={value[1:]}.")
    if _SECOND_CONDITION.search(value) and _unquoted(value) == value:
        raise InputError(
            f"Cannot read the condition {text[:80]!r}. Give each comparison to {option('where')} by itself, "
            "and put a value that holds <, > or = in quotes."
        )
    if sign not in ("=", "!=") and not re.match(r"""[-+.0-9'"]""", value) and not readings(fold(value)):
        raise InputError(f"In {text[:80]!r}, {sign} needs a number, a date, or text in quotes.")
    return Condition(_unquoted(field), sign, _unquoted(value))


def _unquoted(text: str) -> str:
    is_quoted = len(text) >= 2 and text[0] == text[-1] and text[0] in "'\"" and text[0] not in text[1:-1]
    return text[1:-1] if is_quoted else text


def _in_quotes(text: str) -> str:
    return f"'{text}'" if '"' in text else f'"{text}"'
