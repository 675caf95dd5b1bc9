"""A table as its reader gives it: names, and blocks of cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import encoded, mask_of, texts_of, trimmed
from binsim_db.bits.batch import Indices
from binsim_db.core.errors import LimitError
from binsim_db.core.limits import MAX_WIDTH
from binsim_db.core.safe_text import from_spreadsheet
from binsim_db.ingest.parcel import Places

# What a column's cells are as metadata: whatever they look like, always text, or JSON already.
CellType: TypeAlias = Literal["guessed", "text", "json"]

OTHER_COLUMNS = 1_000  # room for a key and metadata
BLOCK_CELLS = 4_000_000
LIST_SEPARATOR = "\x1f"  # joins the members of a list value in the --items column


@dataclass(frozen=True)
class Block:
    """Cell (column, row) holds `texts[codes[column, row]]`, so work is done once per distinct text."""

    codes: Indices
    texts: pa.Array
    places: Places

    @classmethod
    def of_columns(cls, columns: Sequence[pa.Array], places: Places) -> "Block":
        codes, texts = encoded(pa.chunked_array(columns))
        return cls(_narrowed(codes, texts).reshape(-1, len(places)), texts, places)

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str | None]], places: Places) -> "Block":
        codes, texts = encoded(pa.array(rows, pa.large_list(pa.large_string())).flatten())
        return cls(_narrowed(codes, texts).reshape(len(rows), -1).T.copy(), texts, places)

    def __len__(self) -> int:
        return len(self.places)

    def take(self, rows: Indices | slice) -> "Block":
        return Block(self.codes[:, rows], self.texts, self.places.take(rows))

    def column(self, column: int) -> pa.Array:
        return self.texts.take(self.codes[column])

    def cell(self, column: int, row: int) -> str | None:
        text: str | None = self.texts[int(self.codes[column, row])].as_py()
        return text

    def distinct(self, column: int) -> tuple[Indices, Indices]:
        """The codes that a column holds, in order of appearance, and each cell's place among them."""
        coded = pc.dictionary_encode(pa.array(self.codes[column]))
        return coded.dictionary.to_numpy(), coded.indices.to_numpy()

    def tidied(self, *, guarded: bool) -> "Block":
        """Without outer spaces or, if `guarded`, the apostrophes that keep spreadsheets from running text."""
        texts = pc.utf8_ltrim(self.texts, " ")
        if guarded and mask_of(marked := pc.starts_with(texts, "'")).any():
            plain = [from_spreadsheet(text) for text in texts.filter(marked).to_pylist()]
            texts = pc.replace_with_mask(texts, marked, texts_of(plain))
        return self.respelt(trimmed(texts))

    def respelt(self, texts: pa.Array) -> "Block":
        """With each of its texts replaced, perhaps several by the same."""
        if texts.equals(self.texts):
            return self
        codes, texts = encoded(texts)
        return Block(_narrowed(codes, texts)[self.codes], texts, self.places)


@dataclass(frozen=True)
class Table:
    source: str
    names: Sequence[str]
    blocks: Iterator[Block]
    types: Sequence[CellType] | None = None  # None: typed by people, who leave empty rows
    key_column: int | None = None  # a data frame's index, say
    decimal_comma: bool = False
    remark: str | None = None


def check_columns(columns: int, source: str) -> None:
    if columns > MAX_WIDTH + OTHER_COLUMNS:
        raise LimitError(f"{source} has too many columns: a collection may have {MAX_WIDTH:,} attributes.")


def rows_per_block(columns: int) -> int:
    return min(60_000, max(1, BLOCK_CELLS // max(1, columns)))


def _narrowed(codes: Indices, texts: pa.Array) -> Indices:
    return codes.astype(np.min_scalar_type(len(texts)))
