"""Conditions such as `age>=40`, on a file's cells and on stored metadata."""

import json
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from binsim_db.errors import InputError, NotFoundError
from binsim_db.words import fold, suggestion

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
    if _SECOND_CONDITION.search(value) and _unquoted(value) == value:
        raise InputError(
            f"Cannot read the condition {text[:80]!r}. Give each comparison its own --where, "
            "and put a value that holds <, > or = in quotes."
        )
    if not value and sign not in ("=", "!="):
        raise InputError(f"The condition {text[:80]!r} has nothing to compare with.")
    return Condition(_unquoted(field), sign, _unquoted(value))


def to_jsonpath(conditions: str | Sequence[str], fields: Iterable[str]) -> str:
    """One predicate for all the conditions, given the fields that the collection's objects have."""
    fields = sorted(set(fields))
    predicates = []
    for condition in map(parse, [conditions] if isinstance(conditions, str) else conditions):
        spellings = [name for name in fields if fold(name) == fold(condition.field)]
        if not spellings:
            raise missing_field(condition.field, fields, "object")
        predicates.append(condition.predicate(spellings))
    return " && ".join(predicates)


def missing_field(field: str, fields: Sequence[str], holder: str) -> NotFoundError:
    known = f" The fields are: {', '.join(fields[:12])}." if fields else " There is no metadata."
    return NotFoundError(f'No {holder} has the metadata field "{field[:120]}".{suggestion(field, fields) or known}')


def _unquoted(text: str) -> str:
    quoted = len(text) >= 2 and text[0] == text[-1] and text[0] in "'\"" and text[0] not in text[1:-1]
    return text[1:-1] if quoted else text
