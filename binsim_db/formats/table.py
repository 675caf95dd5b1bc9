"""The plain tables that formats give and take. Each is a stream of blocks of rows, which can be gone through once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import encoded
from binsim_db.bits.batch import Indices
from binsim_db.bits.sparse import BitRows
from binsim_db.core.errors import LimitError
from binsim_db.core.ingest_options import COLLECTION_OPTIONS, COLUMN_LAYOUTS, IngestOptions
from binsim_db.core.limits import MAX_WIDTH

# What a column's cells are as metadata: whatever they look like, always text, or JSON already.
type CellType = Literal["guessed", "text", "json"]

OTHER_COLUMNS = 1_000  # room for a key and metadata
BLOCK_CELLS = 4_000_000
LIST_SEPARATOR = "\x1f"  # It ends each member of a list in the column that holds items.

# The options that apply to every `TextTable`, whatever its format.
TEXT_TABLE_OPTIONS = frozenset(
    {*COLUMN_LAYOUTS, "where", "transpose", "item_separator", "one_hot", "id", "no_id", "symmetric", "asymmetric"}
    | {"metadata", "ignore", "true", "false", "missing", "blank", "date_order", "presence"}
    | {"hex_order", "width", "fingerprint", "skip_invalid", "count", "filled", "literal", "first_year", "decimal"}
)
STRUCTURE_FILE_OPTIONS = frozenset(
    {"encoding", "fingerprint", "skip_invalid", "where", "id", "no_id", "metadata", "ignore", "missing", "date_order"}
    | {"first_year", "decimal"}
)


@dataclass(frozen=True)
class Expected:
    """What the caller expects of a source, for the cases in which the source does not show it."""

    item_columns: Sequence[str] = ()  # A list in these columns holds items. In any other it is JSON.
    basket_separator: str | None = None
    is_open: bool = False  # The objects so far were lists of items.
    header_rows: int | None = None  # as the user gave it for earlier input, with 0 for no header


@dataclass(frozen=True)
class Locations:
    """Where each row of a block stood in its source, for messages."""

    source: str
    unit: str  # such as "line" or "row"
    numbers: Indices

    @classmethod
    def consecutive(cls, source: str, unit: str, first: int, count: int) -> Self:
        return cls(source, unit, np.arange(first, first + count))

    def __len__(self) -> int:
        return len(self.numbers)

    def of(self, row: int | np.integer) -> str:
        return f"{self.source}, {self.unit} {self.numbers[row]}"

    def of_each(self, rows: Indices) -> Iterator[str]:
        return (f"{self.source}, {self.unit} {number}" for number in self.numbers[rows].tolist())

    def take(self, rows: Indices | slice) -> Locations:
        return Locations(self.source, self.unit, self.numbers[rows])


@dataclass(frozen=True)
class TextBlock:
    """Cell (column, row) holds `texts[codes[column, row]]`, so that work is done once for each distinct text."""

    codes: Indices
    texts: pa.Array
    locations: Locations

    @classmethod
    def of_columns(cls, columns: Sequence[pa.Array], locations: Locations) -> Self:
        codes, texts = encoded(pa.chunked_array(columns))
        return cls(codes.astype(np.min_scalar_type(len(texts))).reshape(-1, len(locations)), texts, locations)

    @classmethod
    def of_rows(cls, rows: Indices, texts: pa.Array, locations: Locations) -> Self:
        """From a row of codes for each row. Here a text may have several codes."""
        codes, distinct = encoded(texts)
        small = np.min_scalar_type(len(distinct))
        rows = rows if len(distinct) == len(texts) else codes.astype(small).take(rows)
        return cls(rows.T.astype(small, order="C"), distinct, locations)

    def __len__(self) -> int:
        return len(self.locations)

    def take(self, rows: Indices | slice) -> TextBlock:
        return TextBlock(self.codes[:, rows], self.texts, self.locations.take(rows))

    def column(self, column: int) -> pa.Array:
        return self.texts.take(self.codes[column])

    def cell(self, column: int, row: int) -> str | None:
        text: str | None = self.texts[int(self.codes[column, row])].as_py()
        return text

    def distinct(self, column: int) -> tuple[Indices, Indices]:
        """The codes that a column holds, in order of appearance, and for each row the index of its code among them."""
        coded = pc.dictionary_encode(pa.array(self.codes[column]))
        return coded.dictionary.to_numpy(), coded.indices.to_numpy()


@dataclass(frozen=True)
class TextTable:
    """Named columns of cells, whose meaning is still to be inferred."""

    source: str
    names: Sequence[str]
    blocks: Iterator[TextBlock]
    types: Sequence[CellType] | None = None  # It is None for a table that people typed, which may have empty rows.
    key_column: int | None = None  # such as a data frame's index
    decimal_comma: bool = False
    is_transposed: bool = False  # The format has a column for each object.
    notes: Sequence[str] = ()
    description: bytes | None = None  # what the writer said about the table as a whole
    structure_column: int | None = None  # The format holds molecules, as SMILES unless it has molblocks.
    has_molblocks: bool = False


@dataclass(frozen=True)
class ItemBlock:
    locations: Locations
    keys: pa.Array | None
    present: pa.Array  # a list of names for each row
    unknown: pa.Array | None = None
    metadata: pa.Array | None = None  # the text of a JSON object for each row, or null
    fields: Sequence[str] = ()  # the names that the metadata uses


@dataclass(frozen=True)
class ItemTable:
    """Each row lists the names of what it has."""

    source: str
    blocks: Iterator[ItemBlock]
    key_origin: str | None = None  # Words for where the keys come from, if there are any.
    separator: str | None = None  # what stood between the items
    description: bytes | None = None  # what the writer said about the table as a whole
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class BitBlock:
    locations: Locations
    keys: pa.Array | None
    present: BitRows
    unknown: BitRows | None = None
    metadata: pa.Array | None = None
    fields: Sequence[str] = ()


@dataclass(frozen=True)
class BitTable:
    """Each row is a string of bits."""

    source: str
    blocks: Iterator[BitBlock]
    width: int | None  # It is None if there is no row to show it.
    key_origin: str | None = None
    names: Sequence[str] | None = None  # of the bits
    is_rounded_up: bool = False  # The source gives whole bytes, so the true width may be up to 7 less.
    is_fingerprint: bool = False
    fingerprint_type: str | None = None
    description: bytes | None = None


type Table = TextTable | ItemTable | BitTable


def check_options(options: IngestOptions, allowed: Iterable[str], what: str) -> None:
    options.allow_only({"format", *COLLECTION_OPTIONS, *allowed}, what)


def check_columns(columns: int, source: str) -> None:
    if columns > MAX_WIDTH + OTHER_COLUMNS:
        raise LimitError(f"{source} has too many columns: a collection may have {MAX_WIDTH:,} attributes.")


def rows_per_block(columns: int) -> int:
    return min(60_000, max(1, BLOCK_CELLS // max(1, columns)))
