"""Numbers and ranks as attributes. A metadata field is cut at some values, and `age>=40` says whether it reaches one.

sql/core/bins.sql does the same for a single object. tests/sql/write/test_bins.py holds the two equal.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import MAX_PREC, ROUND_FLOOR, Context, Decimal
from functools import cached_property
from itertools import accumulate, count
from numbers import Integral, Number
from typing import Any, Self

from binsim_db.core.column_words import MISSING_WORDS
from binsim_db.core.concepts import NONE
from binsim_db.core.errors import InputError
from binsim_db.core.limits import MAX_BINS
from binsim_db.core.messages import quoted
from binsim_db.core.quantities import readings
from binsim_db.core.words import OUTER_SPACE, fold

USUAL_BINS = 8
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,60}([.][0-9]{1,60})?")
_EXACT = Context(MAX_PREC, ROUND_FLOOR)


@dataclass(frozen=True)
class Bin:
    """The names of the fields are those of the stored JSON, and of the type binsim._bin."""

    field: str
    cuts: tuple[str, ...] = ()  # ascending numbers
    attributes: tuple[str, ...] = ()  # for each cut
    ranks: tuple[str, ...] | None = None  # They stand for 0, 1, ...

    def __post_init__(self) -> None:
        texts = (self.field, *self.cuts, *self.attributes, *(self.ranks or ()))
        if not all(isinstance(text, str) for text in texts) or len(self._cuts) != len(self.attributes):
            raise TypeError("A bin has a name, and an attribute for each of its cuts.")

    @classmethod
    def of_cuts(cls, field: str, numbers: Iterable[Decimal]) -> Self:
        cuts = tuple(format(number.normalize(_EXACT) or Decimal(0), "f") for number in sorted(set(numbers)))
        return cls(field, cuts, tuple(f"{field}>={cut}" for cut in cuts))

    @classmethod
    def of_ranks(cls, field: str, ranks: Sequence[str]) -> Self:
        cuts = tuple(map(str, range(1, len(ranks))))
        return cls(field, cuts, tuple(f"{field}>={rank}" for rank in ranks[1:]), tuple(ranks))

    @cached_property
    def _cuts(self) -> list[Decimal]:
        return [Decimal(cut) for cut in self.cuts]

    def number(self, text: str) -> Decimal | None:
        """None if the value is missing. Its error is a clause, to which the caller adds where the value stood."""
        word = fold(text)
        if self.ranks is None:
            number = number_in(word)
        else:
            number = next((Decimal(nth) for nth, rank in enumerate(self.ranks) if fold(rank) == word), None)
        if number is None and word and word not in MISSING_WORDS:
            what = f"none of its ranks: {', '.join(self.ranks)}" if self.ranks else "not a plain number such as 1200.5"
            raise ValueError(f"the {quoted(self.field)} is {quoted(text)}, which is {what}")
        return number

    def level(self, text: str) -> int | None:
        """How many of the cuts a value reaches."""
        return None if (number := self.number(text)) is None else bisect_right(self._cuts, number)


def number_in(word: str) -> Decimal | None:
    """The number that a folded text stands for, if it can stand for only one."""
    if _PLAIN_NUMBER.fullmatch(word):
        return Decimal(word)
    numbers = [reading.low for reading in readings(word) if reading.kind == "number"]
    return numbers[0] if len(numbers) == 1 else None


def bin_of_term(bins: Mapping[str, Bin], term: str) -> tuple[Bin, str | None] | None:
    """The bin that a term such as `age=47` or `age` is about, and its value. `bins` are by their folded fields."""
    for end in (*(sign.start() for sign in re.finditer("=", term)), len(term)):
        if found := bins.get(fold(term[:end])):
            return found, term[end + 1 :].strip(OUTER_SPACE) if end < len(term) else None
    return None


def quantile_cuts(tally: Mapping[Decimal, int], groups: int) -> list[Decimal]:
    """Cuts that part numbers into so many groups of like size, or fewer where many are equal.

    Each has as few decimals as will part the same numbers.
    """
    numbers = sorted(tally)
    if len(numbers) < 2:
        return []
    ends = list(accumulate(tally[number] for number in numbers))
    # A quantile that falls on the lowest number would part nothing, so it moves to the next.
    chosen = {max(1, bisect_right(ends, part * ends[-1] // groups)) for part in range(1, groups)}

    def shortened(nth: int) -> Decimal:
        rounded = (numbers[nth].quantize(Decimal(1).scaleb(-decimals), context=_EXACT) for decimals in count())
        return next(cut for cut in rounded if cut > numbers[nth - 1])

    return [shortened(nth) for nth in sorted(chosen)]


@dataclass(frozen=True)
class Wish:
    """How a user asks for a field to be cut. With none of the details, it gets the usual quantiles."""

    field: str
    groups: int | None = None
    cuts: tuple[Decimal, ...] = ()
    ranks: tuple[str, ...] = ()
    removes: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `age`, `age:5`, `age=40/60`, `stage=I/II/III` or `age=none`. The values may be a JSON list too."""
        field, sign, rest = (part.strip(OUTER_SPACE) for part in text.partition("="))
        if not sign:
            sized = re.fullmatch(r"(.+?) *: *(-?[0-9]{1,9})", field)
            return cls(sized[1], int(sized[2]))._checked() if sized else cls(field)
        if fold(rest) == NONE:
            return cls(field, removes=True)
        values = rest.split("/")
        with suppress(ValueError):
            values = json.loads(rest, parse_int=str, parse_float=str) if rest.startswith("[") else values
        labels = tuple(str(value).strip(OUTER_SPACE) for value in values)
        cuts = tuple(number for label in labels if (number := number_in(fold(label))) is not None)
        return (cls(field, cuts=cuts) if len(cuts) == len(labels) > 0 else cls(field, ranks=labels or ("",)))._checked()

    def _checked(self) -> Self:
        groups = len(self.ranks) or len(self.cuts) + 1 if self.groups is None else self.groups
        if not 2 <= groups <= MAX_BINS or len(set(map(fold, self.ranks)) - {""}) < len(self.ranks):
            raise InputError(
                f"For {quoted(self.field)}, give a number of bins from 2 to {MAX_BINS} as in age:5, cuts as in "
                "age=40/60, or distinct ranks from the lowest on as in stage=I/II/III."
            )
        return self

    def exact_bin(self, field: str) -> Bin | None:
        """None if the cuts depend on the numbers."""
        return Bin.of_ranks(field, self.ranks) if self.ranks else Bin.of_cuts(field, self.cuts) if self.cuts else None

    def to_json(self) -> Any:
        """As binsim.set_bins takes it."""
        return NONE if self.removes else list(self.cuts) or list(self.ranks) or self.groups


def wish_texts(given: Any) -> tuple[str, ...]:
    """Each wish as `Wish.parse` takes it, from such texts or from a mapping of fields to what binsim.set_bins takes."""
    if not isinstance(given, Mapping):
        texts = given.split(",") if isinstance(given, str) else given
        return tuple(map(str, texts if isinstance(texts, Iterable) else [texts]))

    def text(field: str, wanted: Any) -> str:
        if wanted is None or isinstance(wanted, Integral):
            return field if wanted is None else f"{field}:{wanted}"
        if isinstance(wanted, Number):
            raise InputError(f"For {quoted(field)}, give a whole number of bins, or a list of cuts such as [{wanted}].")
        return f"{field}={wanted if isinstance(wanted, str) else json.dumps([str(value) for value in wanted])}"

    return tuple(text(str(field), wanted) for field, wanted in given.items())
