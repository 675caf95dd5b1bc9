"""How one table is to be read. A reading is a plain value: inference makes it, and coding only follows it."""

from dataclasses import dataclass
from typing import Literal

from binsim_db.bits.fingerprints import Recipe
from binsim_db.core.bins import Wish
from binsim_db.core.ingest_options import DateOrder, DecimalMark
from binsim_db.core.remembered import DescribedAttribute, Kind, Traits


@dataclass(frozen=True)
class Field:
    """A column that is kept as metadata."""

    column: int
    name: str
    date_order: DateOrder | None = None  # It is None if the column has no dates to respell.
    first_year: int | None = None  # It is None if no date has a year of two digits.
    decimal: DecimalMark | None = None  # It is None if no number depends on it.
    is_text: bool = False  # Then a cell such as NA is text like any other.


@dataclass(frozen=True)
class AttributeColumn:
    column: int
    name: str
    kind: Kind
    labels: tuple[str, ...] | None = None  # The first few in the column, or None if it holds yes/no words.


@dataclass(frozen=True)
class CategoryColumn:
    """Each of its values is an attribute, `name=value`."""

    column: int
    name: str
    values: tuple[str, ...]
    is_new: bool  # No earlier input had this category.


@dataclass(frozen=True)
class CellRules:
    """What the cells of a yes/no column mean if they are neither a yes nor a no."""

    blank_is_absent: bool
    null_is_absent: bool
    count_is_present: bool


@dataclass(frozen=True)
class WideLayout:
    """A column for each attribute."""

    columns: tuple[AttributeColumn | CategoryColumn, ...]
    rules: CellRules


@dataclass(frozen=True)
class ItemColumn:
    column: int
    prefix: str = ""  # of each item's name
    has_written_lists: bool = False  # such as ['a', 'b']


@dataclass(frozen=True)
class ItemColumnsLayout:
    """Each cell of these columns names one item or several. Rows with the same key are one object."""

    columns: tuple[ItemColumn, ...]
    separator: str | None = None
    count_column: int | None = None  # It says whether a row's items are present.
    questions: tuple[int, ...] = ()  # Each of these yes/no columns is one more item.
    unasked: tuple[int, ...] = ()  # the positions of earlier input's such attributes, if this table lacks them


@dataclass(frozen=True)
class ItemListLayout:
    """The format gives lists of items. An export also describes its attributes, which are then added first."""

    described: tuple[DescribedAttribute, ...] | None = None
    states_absence: bool = False  # What a row does not list is known to be absent, even in a merge.


@dataclass(frozen=True)
class BitLayout:
    """Each row is a string of bits. The format gives it, unless `column` holds it in some notation."""

    width: int | None  # It is None if there are no rows.
    names: tuple[str, ...] | None = None  # Without names, the bits are the collection's attributes in their order.
    symmetric: frozenset[str] = frozenset()  # folded names, or "*" for all
    column: int | None = None
    notation: Literal["hex", "bits", "int64"] = "bits"


@dataclass(frozen=True)
class StructureLayout:
    """A column holds molecules, whose fingerprints are the bits."""

    column: int
    recipe: Recipe
    bits: BitLayout
    skips_invalid: bool


type Layout = WideLayout | ItemColumnsLayout | ItemListLayout | BitLayout | StructureLayout


@dataclass(frozen=True)
class Reading:
    layout: Layout
    traits: Traits  # of the collection once it has this table, with all that it is to remember
    key_origin: str | None = None  # Words for where the keys come from. Without any, the objects are numbered.
    key_column: int | None = None
    fields: tuple[Field, ...] = ()
    notes: tuple[str, ...] = ()
    wishes: tuple[Wish, ...] = ()  # the bins that the user asks for, with patterns turned into names
