"""What a collection keeps from its earlier inputs, in the database and in a Parquet export."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import DateOrder

Kind: TypeAlias = Literal["asymmetric", "symmetric"]


@dataclass(frozen=True)
class OwnWords:
    """The user's words for yes, no and unknown."""

    true: tuple[str, ...] = ()
    false: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class ColumnLayout:
    """One column holds all that an object has."""

    kind: str  # the option that named it, which is one of COLUMN_LAYOUTS
    column: str
    separator: str | None = None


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
    blank_is_absent: bool = False
    basket_separator: str | None = None
    positional: bool = False  # The attributes are the bits of a string, so there can be no more of them.
    fingerprint_type: str | None = None
    last_number: int = 0  # the key of the last object that was numbered

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        values = {entry.name: stored[entry.name] for entry in fields(cls) if stored.get(entry.name)}
        if "layout" in values:
            values["layout"] = ColumnLayout(**values["layout"])
        if "words" in values:
            values["words"] = OwnWords(**{meaning: tuple(words) for meaning, words in values["words"].items()})
        values |= {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
        return cls(**values)

    def to_json(self) -> dict[str, Any]:
        """Only what differs from the defaults."""
        defaults = asdict(Remembered())
        return {name: value for name, value in asdict(self).items() if value != defaults[name]}


@dataclass(frozen=True)
class Traits:
    """All that an input can change about a collection, apart from its attributes and objects."""

    measure: str | None = None
    is_open: bool = False
    fingerprint_order: bool = False
    remembered: Remembered = field(default_factory=Remembered)

    def remembering(self, **facts: Any) -> Self:
        return replace(self, remembered=replace(self.remembered, **facts))


class DescribedAttribute(NamedTuple):
    name: str
    kind: Kind
    present_label: str | None
    absent_label: str | None


@dataclass(frozen=True)
class Description:
    """What a Parquet export says about its collection, so that an ingest can make the same one again."""

    traits: Traits
    attributes: tuple[DescribedAttribute, ...]

    @classmethod
    def parse(cls, text: bytes, source: str) -> Self:
        try:
            facts = json.loads(text)
            remembered = Remembered.from_json(facts["reading"])
            traits = Traits(facts["measure"], bool(facts["is_open"]), bool(facts["fingerprint_order"]), remembered)
            attributes = tuple(DescribedAttribute(*attribute) for attribute in facts["attributes"])
            if not all(isinstance(attribute.name, str) for attribute in attributes):
                raise TypeError("A name must be text.")
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise InputError(f"{source}: its description of the collection is damaged.") from error
        return cls(traits, attributes)

    def encode(self) -> bytes:
        facts = {
            "measure": self.traits.measure,
            "is_open": self.traits.is_open,
            "fingerprint_order": self.traits.fingerprint_order,
            "reading": self.traits.remembered.to_json(),
            "attributes": self.attributes,
        }
        return json.dumps(facts).encode()
