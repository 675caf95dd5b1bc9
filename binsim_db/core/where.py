"""Conditions such as `age>=40`, on a file's cells and on stored metadata."""

import json
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from binsim_db.core.errors import InputError, NotFoundError
from binsim_db.core.words import fold, suggestion

_COMPARE: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SHAPE = re.compile(r"""("[^"]*"\s*|[^<>=!]*)(<=|>=|!=|<>|==|=|<|>)(.*)""", re.DOTALL)
_SECOND_CONDITION = re.compile(r"^[<>=!]|(?:\sand\s|\sor\s|&&|\|\||[,;])[^<>=]{0,200}[<>=]", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,60}(?:\.[0-9]{0,60})?|\.[0-9]{1,60})(?:[eE][-+]?[0-9]{1,2})?")
_LOCAL_DATE = re.compile(r"[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}")
_ODD_NUMBER = re.compile(r"(?![0-9]{4}-[0-9]{2}|[0-9]{2}:[0-9]{2})[-+.0-9]")  # would be ordered as text
_BOOLEANS = {"true": "true", "yes": "true", "false": "false", "no": "false"}


@dataclass(frozen=True)
class Condition:
    """Numbers compare as numbers, and text without regard to case. `!=` holds wherever `=` does not."""

    field: str
    operator: str
    value: str

    def matches(self, cell: str | None) -> bool:
        cell = (cell or "").strip()
        if self.operator == "!=":
            return not Condition(self.field, "=", self.value).matches(cell)
        compare = _COMPARE[self.operator]
        if _NUMBER.fullmatch(self.value):
            return bool(_NUMBER.fullmatch(cell)) and compare(Decimal(cell), Decimal(self.value))
        return (bool(cell) or self.operator == "=") and compare(fold(cell), fold(self.value))

    def predicate(self, spellings: Sequence[str]) -> str:
        """The same as a jsonpath predicate, given the stored spellings of the field."""
        is_ordered = self.operator not in ("=", "!=")
        if _LOCAL_DATE.fullmatch(self.value) or (
            is_ordered and _ODD_NUMBER.match(self.value) and not _NUMBER.fullmatch(self.value)
        ):
            raise InputError(
                f"Cannot compare with {self.value[:80]!r}. Write a date as 2024-01-31, and a number as 70.5."
            )
        paths = [f"$.{json.dumps(spelling, ensure_ascii=False)}" for spelling in spellings]
        if self.operator in ("=", "!=") and not self.value:
            holds = " || ".join(f'exists({path} ? (@ != null && !(@.type() == "string" && @ == "")))' for path in paths)
            return f"({holds})" if self.operator == "!=" else f"!({holds})"
        if self.operator == "!=":
            return "!(" + " || ".join(f"exists({path} ? ({self._test('@')}))" for path in paths) + ")"
        return "(" + " || ".join(map(self._test, paths)) + ")"

    def _test(self, path: str) -> str:
        text = json.dumps(self.value, ensure_ascii=False)
        number = f"{Decimal(self.value):f}" if _NUMBER.fullmatch(self.value) else None
        if self.operator not in ("=", "!="):
            if number is None:
                return f"{path} {self.operator} {text}"
            in_text = f'{path} ? (@.type() == "string").double()'
            return f"{path} {self.operator} {number} || {in_text} {self.operator} {number}"
        if number is not None:
            return f"{path} == {number} || {path} == {text}"
        # Both cases are spelt out, because the "i" flag follows the database's locale.
        letters = ({c, c.lower()[0], c.upper()[0], fold(c) or c} for c in self.value)
        pattern = "".join("(?:" + "|".join(map(re.escape, sorted(forms))) + ")" for forms in letters)
        test = f"{path} like_regex {json.dumps(f'^ *{pattern} *$', ensure_ascii=False)}"
        boolean = _BOOLEANS.get(fold(self.value))
        return f"{test} || {path} == {boolean}" if boolean else test


def parse(text: str) -> Condition:
    shape = _SHAPE.fullmatch(text.strip())
    if not shape or not shape[1].strip():
        raise InputError(f"Cannot read the condition {text[:80]!r}. Write one like age>=40 or class=positive.")
    field, sign, value = (part.strip() for part in shape.groups())
    sign = {"==": "=", "<>": "!="}.get(sign, sign)
    if sign == "=" and re.match(r"[<>]\s*-?[0-9.]+$", value):
        raise InputError(f"Cannot read the condition {text[:80]!r}. Write {field}{value[0]}={value[1:]}.")
    if _SECOND_CONDITION.search(value) and _unquoted(value) == value:
        raise InputError(
            f"Cannot read the condition {text[:80]!r}. Give each comparison its own --where, "
            "and put a value that holds <, > or = in quotes."
        )
    if sign not in ("=", "!=") and not re.match(r"""[-+.0-9'"]""", value):
        raise InputError(f"In {text[:80]!r}, {sign} needs a number, a date, or text in quotes.")
    return Condition(_unquoted(field), sign, _unquoted(value))


class Narrowing(NamedTuple):
    """Conditions as the arguments of `binsim.nearest`."""

    filter: str | None
    require: list[str]
    exclude: list[str]


def narrowing(conditions: str | Sequence[str], fields: Iterable[str], is_attribute: Callable[[str], bool]) -> Narrowing:
    """`fields` are those that the collection's objects have. `=` and `!=` also work on an attribute."""
    if isinstance(conditions, Mapping):
        raise InputError('where takes conditions as text, as in where=["age>=40", "class=positive"].')
    fields = sorted(set(fields))
    predicates: list[str] = []
    states: dict[str, list[str]] = {"=": [], "!=": []}
    for condition in map(parse, [conditions] if isinstance(conditions, str) else conditions):
        if spellings := [name for name in fields if fold(name) == fold(condition.field)]:
            predicates.append(condition.predicate(spellings))
        elif condition.operator in states and is_attribute(condition.field):
            states[condition.operator].append(f"{condition.field}={condition.value}")
        else:
            raise missing_field(condition.field, fields, "object")
    return Narrowing(" && ".join(predicates) or None, states["="], states["!="])


def missing_field(field: str, fields: Sequence[str], holder: str) -> NotFoundError:
    known = f" The fields are: {', '.join(fields[:12])}." if fields else " There is no metadata."
    return NotFoundError(f'No {holder} has the metadata field "{field[:120]}".{suggestion(field, fields) or known}')


def _unquoted(text: str) -> str:
    quoted = len(text) >= 2 and text[0] == text[-1] and text[0] in "'\"" and text[0] not in text[1:-1]
    return text[1:-1] if quoted else text
