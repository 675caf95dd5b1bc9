"""What a collection keeps from its earlier inputs, in the database and in an export."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, Self

from binsim_db.core.bins import Bin
from binsim_db.core.concepts import Hierarchy, Titles, hierarchy_of, titles_of
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import Blank, DateOrder, DecimalMark, HexOrder
from binsim_db.core.options import choices_of
from binsim_db.core.words import state_label

type Kind = Literal["asymmetric", "symmetric"]


@dataclass(frozen=True)
class OwnWords:
    """The user's words for yes, no and unknown."""

    true: tuple[str, ...] = ()
    false: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class ColumnLayout:
    """One column holds all that an object has, or several hold its items."""

    kind: str  # the option that named it, which is one of COLUMN_LAYOUTS
    column: str
    separator: str | None = None
    more_columns: tuple[str, ...] = ()
    is_spread: bool = False  # Some input had items in several columns.
    count: str | None = None
    questions: tuple[str, ...] = ()  # the yes/no columns beside the items

    @property
    def columns(self) -> tuple[str, ...]:
        """Their names or patterns."""
        return self.column, *self.more_columns


@dataclass(frozen=True)
class Remembered:
    """How earlier inputs were read. The names of the fields are those of the stored JSON, and must stay."""

    key: str | None = None
    metadata: tuple[str, ...] = ()
    one_hot: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    layout: ColumnLayout | None = None
    words: OwnWords = field(default_factory=OwnWords)
    date_order: DateOrder | None = None
    blank_is_absent: bool = False  # Some input had blanks, and they were read so.
    basket_separator: str | None = None
    positional: bool = False  # The attributes are the bits of a string, so there can be no more of them.
    fingerprint_type: str | None = None
    last_number: int = 0  # the key of the last object that was numbered
    hex_order: HexOrder | Literal["assumed"] | None = None  # of the last column of hex. If assumed, it was plain.
    has_fingerprints: bool = False  # They were added to a collection that did not start with them.
    key_parts: tuple[str, ...] = ()  # the columns of a key that spans several
    header_rows: int | None = None
    transposed: bool = False
    filled: tuple[str, ...] = ()
    checkboxes: tuple[str, ...] = ()
    presence: bool = False
    all_symmetric: bool = False
    blank: Blank | None = None  # as the user gave it
    blank_is_unknown: bool = False  # Some input had blanks, and they were read so.
    reversed_words: OwnWords = field(default_factory=OwnWords)  # They turn a usual word around, as 1 for no does.
    literal: tuple[str, ...] = ()
    quantities: tuple[str, ...] = ()  # the metadata that is not text, so that NA in it is a missing value
    decimal: DecimalMark | None = None
    first_year: int | None = None
    bins: tuple[Bin, ...] = ()  # SQL reads and writes these two as well.
    counted_once: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        values = _with_tuples({entry.name: stored.get(entry.name) for entry in fields(cls)})
        for name, kind in (("layout", ColumnLayout), ("words", OwnWords), ("reversed_words", OwnWords)):
            if name in values:
                values[name] = kind(**_with_tuples(values[name]))
        values["bins"] = tuple(Bin(**_with_tuples(each)) for each in values.get("bins", ()))
        return cls(**values)

    def to_json(self) -> dict[str, Any]:
        """Only what differs from the defaults."""
        defaults = asdict(Remembered())
        return {name: value for name, value in asdict(self).items() if value != defaults[name]}


def _with_tuples(stored: Mapping[str, Any]) -> dict[str, Any]:
    """JSON has lists where we have tuples. A null stands for the default."""
    return {name: tuple(v) if isinstance(v, list) else v for name, v in stored.items() if v is not None}


@dataclass(frozen=True)
class Extras:
    """What an export says of its attributes' meanings and weights. An ingest stores it once it has the attributes."""

    hierarchy: Hierarchy = field(default_factory=dict)
    titles: Titles = field(default_factory=dict)
    weights: Mapping[str, float] = field(default_factory=dict)
    shares: Mapping[str, float] = field(default_factory=dict)
    other_weight: float = 1.0

    @classmethod
    def from_json(cls, facts: Mapping[str, Any]) -> Self:
        weights, shares = ({k: _weight(v) for k, v in facts.get(name, {}).items()} for name in ("weights", "shares"))
        hierarchy, titles = hierarchy_of(facts.get("hierarchy", {})), titles_of(facts.get("titles", {}))
        return cls(hierarchy, titles, weights, shares, _weight(facts.get("other_weight", 1)))

    def to_json(self) -> dict[str, Any]:
        """Only what differs from the defaults."""
        facts = vars(self) | {"hierarchy": {name: term.to_json() for name, term in self.hierarchy.items()}}
        return {name: value for name, value in facts.items() if value != getattr(Extras(), name)}

    def __bool__(self) -> bool:
        return self != Extras()


def _weight(given: Any) -> float:
    if not 0 <= given < math.inf:
        raise ValueError("A weight is a number of 0 or more.")
    return float(given)


@dataclass(frozen=True)
class Traits:
    """All that an input can change about a collection, apart from its attributes and objects."""

    measure: str | None = None
    is_open: bool = False
    fingerprint_order: bool = False
    remembered: Remembered = field(default_factory=Remembered)
    extras: Extras = field(default_factory=Extras)  # Only an export has them here.

    @classmethod
    def from_json(cls, measure: str | None, is_open: bool, fingerprint_order: bool, stored: Mapping[str, Any]) -> Self:
        traits = cls(measure, is_open, fingerprint_order, Remembered.from_json(stored))
        layout = traits.remembered.layout
        if layout and layout.kind == "hex" and traits.remembered.hex_order is None:  # Version 0.1 stored no order.
            return traits.remembering(hex_order="fps" if fingerprint_order else "assumed")
        return traits

    def remembering(self, **facts: Any) -> Self:
        return replace(self, remembered=replace(self.remembered, **facts))


@dataclass(frozen=True, slots=True)
class DescribedAttribute:
    """All that is known of an attribute, apart from its place in a collection."""

    name: str
    kind: Kind = "asymmetric"
    present_label: str | None = None
    absent_label: str | None = None

    @property
    def is_unlabelled(self) -> bool:
        return self.present_label is None and self.absent_label is None

    @property
    def is_plain(self) -> bool:
        """Whether its name says all that there is to say about it."""
        return self.kind == "asymmetric" and self.is_unlabelled

    def label(self, state: int) -> str:
        return state_label(self.present_label, self.absent_label, state)

    def term(self, state: int) -> str:
        return f"{self.name}={self.label(state)}" if self.kind == "symmetric" else self.name

    def facts(self) -> list[Any]:
        """As an export lists them, in the order of the fields."""
        return [getattr(self, name) for name in _ATTRIBUTE_FACTS]


_ATTRIBUTE_FACTS = [entry.name for entry in fields(DescribedAttribute)]


@dataclass(frozen=True)
class Description:
    """What an export says about its collection, so that an ingest can make the same one again."""

    traits: Traits
    attributes: tuple[DescribedAttribute, ...]

    @classmethod
    def parse(cls, text: bytes, source: str) -> Self:
        try:
            facts = json.loads(text)
            is_open, fingerprint_order = bool(facts.get("is_open")), bool(facts.get("fingerprint_order"))
            traits = Traits.from_json(facts.get("measure"), is_open, fingerprint_order, facts.get("reading", {}))
            traits = replace(traits, extras=Extras.from_json(facts))
            attributes = tuple(DescribedAttribute(*([a] if isinstance(a, str) else a)) for a in facts["attributes"])
            texts = [
                traits.measure,
                traits.remembered.fingerprint_type,
                *(text for a in attributes for text in a.facts()),
            ]
            if not all(isinstance(text, str | None) for text in texts):
                raise TypeError("A name must be text.")
            if not all(attribute.name and attribute.kind in choices_of(Kind) for attribute in attributes):
                raise ValueError("An attribute has a name and a kind.")
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError, ArithmeticError, InputError) as error:
            raise InputError(f"{source}: its description of the collection is damaged.") from error
        return cls(traits, attributes)

    def facts(self) -> dict[str, Any]:
        """Without the traits that have their defaults. A plain attribute is just its name."""
        traits = {
            "measure": self.traits.measure,
            "is_open": self.traits.is_open,
            "fingerprint_order": self.traits.fingerprint_order,
            "reading": self.traits.remembered.to_json(),
        }
        extras = self.traits.extras.to_json()
        attributes = [attribute.name if attribute.is_plain else attribute.facts() for attribute in self.attributes]
        return {name: value for name, value in traits.items() if value} | {"attributes": attributes} | extras

    def encode(self) -> bytes:
        """One line of ASCII."""
        return json.dumps(self.facts(), separators=(",", ":")).encode()
