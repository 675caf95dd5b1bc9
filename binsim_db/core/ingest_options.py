"""What `ingest` can be told. docs/input.md explains each option."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any, Literal

from binsim_db.core.bins import Wish, wish_texts
from binsim_db.core.conditions import Conditions, conditions_of
from binsim_db.core.errors import InputError
from binsim_db.core.messages import option, quoted
from binsim_db.core.options import Names, Options, described
from binsim_db.core.words import fold

type OnConflict = Literal["error", "replace", "merge", "skip"]
type DateOrder = Literal["dmy", "mdy", "ymd"]
type DecimalMark = Literal["point", "comma"]
type HexOrder = Literal["plain", "fps"]
type Blank = Literal["absent", "unknown"]

SOURCE, LAYOUT, COLUMNS, COLLECTION = "Source", "Layout", "Columns and cells", "Collection"

# The options that name the one column which holds everything that an object has.
COLUMN_LAYOUTS = ("items", "hex", "bits", "int64", "smiles")
NO_SEPARATOR = "none"
_EXCLUSIVE = (("id", "no_id"), ("no_header", "header_rows"), ("append", "replace_all"), (*COLUMN_LAYOUTS, "one_hot"))
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class IngestOptions(Options):
    """Checked when they are made. Each list of names is then a tuple, so the options can be used many times."""

    format: str | None = described("Such as csv, baskets or fps, if the extension does not tell.", SOURCE, "NAME")
    query: str | None = described("Read your own tables instead of a file.", SOURCE, "SELECT")
    where: Conditions = described("Keep only such rows: 'qualifier!=NOT'.", SOURCE, "CONDITION", default=())
    delimiter: str | None = described("Between cells or items; found by default.", SOURCE, "CHAR")
    encoding: str | None = described("If the text is not UTF-8.", SOURCE, "NAME")
    no_header: bool = described("Columns are called 1, 2, ...", SOURCE, default=False)
    header_rows: int | None = described("So many rows are joined into the names.", SOURCE, "N")
    sheet: str | None = described("A workbook's sheet, or its number.", SOURCE, "NAME")

    transpose: bool | None = described("Objects are the columns, as in .Rtab.", LAYOUT)
    items: Names | None = described("They name items. Rows of one key are united.", LAYOUT, "COLS")
    item_separator: str | None = described("Between the items in a cell, or none.", LAYOUT, "TEXT")
    count: str | None = described("The row's item is absent where this is 0 or no.", LAYOUT, "COL")
    hex: str | None = described("The column holds the bits in hex.", LAYOUT, "COL")
    hex_order: HexOrder | None = described("First bit highest, or as in FPS files and RDKit.", LAYOUT)
    bits: str | None = described("The column holds bits, like 01?1.", LAYOUT, "COL")
    int64: str | None = described("The column holds a 64-bit hash.", LAYOUT, "COL")
    smiles: str | None = described("The column holds molecules.", LAYOUT, "COL")
    fingerprint: str | None = described(
        "morgan, morgan(RADIUS,BITS), maccs, rdkit or pattern; morgan+parent strips salts.", LAYOUT, "RECIPE"
    )
    skip_invalid: bool = described("Leave out the structures that cannot be read.", LAYOUT, default=False)
    one_hot: Names = described("Each value becomes an attribute, COL=value.", LAYOUT, "COLS", default=())
    filled: Names = described("Any filled cell is present.", LAYOUT, "COLS", default=())
    packed: bool = described("The rows are from numpy.packbits.", LAYOUT, default=False)
    width: int | None = described("Of packed rows or hex with spare bits.", LAYOUT, "BITS")
    keys: Iterable[object] | None = None  # the names of a matrix's rows
    attributes: Iterable[object] | None = None  # the names of a matrix's columns

    id: Names | None = described("The column of keys, or several.", COLUMNS, "COLS")
    no_id: bool = described("Number the objects from 1.", COLUMNS, default=False)
    symmetric: Names = described("Both states tell as much. '*' is all.", COLUMNS, "COLS", default=())
    asymmetric: Names = described("Attributes where presence tells.", COLUMNS, "COLS", default=())
    metadata: Names = described("Keep these, but do not compare them.", COLUMNS, "COLS", default=())
    ignore: Names = described("Drop these, in later input too.", COLUMNS, "COLS", default=())
    true: Names = described("Other words for yes.", COLUMNS, "WORDS", default=())
    false: Names = described("Other words for no.", COLUMNS, "WORDS", default=())
    missing: Names = described("Other words for unknown.", COLUMNS, "WORDS", default=())
    literal: Names = described("Names that are spelt like unknown, as NA is.", COLUMNS, "WORDS", default=())
    blank: Blank | None = described("By default unknown if any cell says no, else absent.", COLUMNS)
    date_order: DateOrder | None = described("Whether 01/02/2024 has its day or month first.", COLUMNS)
    first_year: int | None = described("Of the hundred that 01/02/55 falls in.", COLUMNS, "YEAR")
    decimal: DecimalMark | None = described("With a point, 1,200 is 1200; with a comma, 1.2.", COLUMNS)
    presence: bool = described("Every number above 0 is present.", COLUMNS, default=False)

    on_conflict: OnConflict = described("For a key seen again with other values.", COLLECTION, default="error")
    hierarchy: object = described("Having a term means having its ancestors: OBO, or child,parent.", COLLECTION, "FILE")
    titles: object = described("Words to show and accept for names: OBO, or attribute,title.", COLLECTION, "FILE")
    bins: Names = described("Compare numbers: age, age:5, age=40/60 or stage=I/II/III.", COLLECTION, "COLS", default=())
    count_once: Names = described("One-hot columns in which a difference counts once.", COLLECTION, "COLS", default=())
    append: bool = described("Go on numbering keyless objects.", COLLECTION, default=False)
    replace_all: bool = described("Swap the collection's contents for the input's.", COLLECTION, default=False)
    measure: str | None = described("Its default measure.", COLLECTION, "NAME")
    dry_run: bool = described("Only say how the input is read.", COLLECTION, default=False)
    progress: Callable[[int], None] | None = None  # called with the number of objects just read

    def __post_init__(self) -> None:
        for entry in fields(self):
            if (value := getattr(self, entry.name)) is not None:
                object.__setattr__(self, entry.name, _normalised(entry.name, entry.type, value))
        given = self.given()
        for group in _EXCLUSIVE:
            if len(clash := [option(name) for name in group if name in given]) > 1:
                raise InputError(f"{' and '.join(clash)} cannot be used together.")
        if both := set(map(fold, self.true)) & set(map(fold, self.false)):
            raise InputError(f"{quoted(min(both))} is given to both {option('true')} and {option('false')}.")
        for name, least, most in (("header_rows", 1, 10), ("first_year", 1000, 9900)):
            if name in given and not (isinstance(given[name], int) and least <= given[name] <= most):
                raise InputError(f"{option(name)} is a whole number from {least} to {most}.")

    @property
    def layout(self) -> str | None:
        """Which of COLUMN_LAYOUTS is given."""
        return next((kind for kind in COLUMN_LAYOUTS if getattr(self, kind) is not None), None)


# The options that say what happens to the collection. They apply to every source.
COLLECTION_OPTIONS = frozenset(
    {"on_conflict", "append", "replace_all", "measure", "dry_run", "progress"}
    | {"hierarchy", "titles", "bins", "count_once"}
)
# The options that say how a source is read, and so apply to a file of queries too.
READING_OPTIONS = frozenset(entry.name for entry in fields(IngestOptions)) - COLLECTION_OPTIONS - {"where", "query"}


def _normalised(name: str, kind: Any, value: Any) -> Any:
    if name == "bins":
        return tuple(text for text in wish_texts(value) if Wish.parse(text))
    if kind in (Names, Names | None):
        words = value.split(",") if isinstance(value, str) else value
        return tuple(str(word) for word in (words if isinstance(words, Iterable) else [words]))
    if name == "where":
        return tuple((each.field, each.operator, each.value) for each in conditions_of(value))
    if name in ("keys", "attributes"):
        return tuple(value)
    if name in ("delimiter", "item_separator"):
        value = _SEPARATOR_NAMES.get(value, value)
        if not value:
            raise InputError(f"{option(name)} cannot be empty.")
        if name == "delimiter" and (len(value) > 1 or not value.isascii() or value in '"\r\n\0'):
            raise InputError(f'{option(name)} takes one ASCII character, or "tab", not {quoted(value)}.')
    return str(value) if kind == str | None else value
