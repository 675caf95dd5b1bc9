"""A whole table of text, set aside so that what is inferred from it holds for its last line too."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from binsim_db.bits.arrays import matching
from binsim_db.core.column_words import TOTAL_WORDS, is_blank_header, split_mark
from binsim_db.core.errors import InputError
from binsim_db.core.messages import listed, option, quoted
from binsim_db.core.words import OUTER_SPACE, fold, suggestion
from binsim_db.formats.common.spool import Spool
from binsim_db.formats.table import CellType, TextBlock, TextTable, check_columns
from binsim_db.ingest.sheets.dates import LOCAL_DATE
from binsim_db.ingest.sheets.vocabulary import BLANK, NULL, OTHER, POSITIVE, TEXT, UNSTATED, YES_OR_NO, Vocabulary


@dataclass(frozen=True)
class Page:
    """A block, and the meaning of each of its texts."""

    block: TextBlock
    meanings: NDArray[np.uint8]

    def stated_texts(self, column: int) -> pa.Array:
        """The distinct texts of a column that state something, in order of appearance."""
        codes, _ = self.block.distinct(column)
        return self.block.texts.take(codes[self.meanings[codes] & UNSTATED == 0])


class Pages:
    """Pages that can be gone through many times, and what they hold in all."""

    def __init__(self, columns: int) -> None:
        self._spool: Spool[Page] = Spool()
        self.rows = 0
        self.meanings = np.zeros(columns, np.uint8)  # of all a column's cells, united
        self.yes_or_no_words: set[str] = set()

    def append(self, page: Page, kept: NDArray[np.bool_], cell_meanings: NDArray[np.uint8] | None = None) -> None:
        """Adds the kept rows. A caller that has the meaning of each cell can save working it out again."""
        cells = page.meanings.take(page.block.codes) if cell_meanings is None else cell_meanings
        block = page.block
        if not kept.all():
            block, cells = block.take(np.flatnonzero(kept)), cells[:, kept]
        if len(block):
            self.rows += len(block)
            self.meanings |= np.bitwise_or.reduce(cells, axis=1)
            self.yes_or_no_words.update(map(fold, block.texts.filter(page.meanings & YES_OR_NO != 0).to_pylist()))
            self._spool.append(Page(block, page.meanings))

    @cached_property
    def dated_columns(self) -> set[int]:
        """Those with a date that is not written as ISO 8601."""
        columns: set[int] = set()
        for page in self:
            if (is_date := matching(page.block.texts, LOCAL_DATE)).any():
                columns.update(np.flatnonzero(is_date[page.block.codes].any(axis=1)).tolist())
        return columns

    def __iter__(self) -> Iterator[Page]:
        return iter(self._spool)

    def close(self) -> None:
        self._spool.close()


@dataclass(frozen=True)
class Sheet:
    table: TextTable
    vocabulary: Vocabulary
    names: Sequence[str]  # distinct, and without marks
    numbers: Mapping[str, int]  # each column's number, by its folded name or header
    unnamed: frozenset[int]
    marks: Mapping[int, str]  # what a header such as `metadata:site` says
    pages: Pages
    all_pages: Pages  # These also have the rows that conditions left out.
    notes: tuple[str, ...]
    dropped: frozenset[int] = frozenset()

    @property
    def source(self) -> str:
        return self.table.source

    @cached_property
    def columns(self) -> list[int]:
        """Those that count: not the dropped ones, nor the empty ones that spreadsheets leave."""
        empty = {column for column in self.unnamed if not self.meanings_of(column) & ~(BLANK | NULL)}
        return [column for column in range(len(self.names)) if column not in empty and column not in self.dropped]

    def without(self, columns: Iterable[int | None]) -> "Sheet":
        return replace(self, dropped=self.dropped.union(column for column in columns if column is not None))

    def find(self, name: str) -> int | None:
        return self.numbers.get(fold(name))

    def require(self, name: str, named_by: str) -> int:
        """`named_by` is the option that asks for the column."""
        column = self.find(name)
        if column is None:
            hint = suggestion(name, self.names) or f" It has {listed(self.names)}."
            raise InputError(f"{option(named_by)}: {self.source} has no column {quoted(name)}.{hint}")
        return column

    def type_of(self, column: int) -> CellType:
        return "guessed" if self.table.types is None else self.table.types[column]

    def meanings_of(self, column: int) -> int:
        return int(self.pages.meanings[column])

    def states_nothing(self, column: int) -> bool:
        return not self.meanings_of(column) & ~UNSTATED

    def cell_location(self, block: TextBlock, column: int, row: int) -> str:
        across = "row" if block.locations.unit == "column" else "column"
        return f"{block.locations.of(row)}, {across} {quoted(self.names[column])}"


def load_sheet(table: TextTable, vocabulary: Vocabulary, pages: Pages) -> Sheet:
    """Reads the table into `pages`. If people typed it, its empty rows and a last row of totals are left out."""
    check_columns(len(table.names), table.source)
    unnamed = frozenset(column for column, name in enumerate(table.names) if is_blank_header(name))
    headers, renamed = _distinct_names(table.names, unnamed)
    notes = [*table.notes, *([f"Where a header is repeated, the later {listed(renamed)}."] if renamed else [])]
    for block, following in pairwise(chain(table.blocks, [None])):
        assert block is not None
        page = Page(block, vocabulary.meanings(block.texts))
        cells = page.meanings.take(block.codes)
        kept = np.ones(len(block), np.bool_) if table.types else (cells != BLANK).any(axis=0)
        if following is None and not table.types and _ends_in_totals(block, cells, kept, pages.meanings):
            last = np.flatnonzero(kept)[-1]
            kept[last] = False
            notes.append(f"{block.locations.of(last)} is left out as a row of totals.")
        pages.append(page, kept, cells)
    marked = [split_mark(header) for header in headers]
    names = [name for _, name in marked]
    numbers = {fold(name): column for spellings in (names, headers) for column, name in enumerate(spellings)}
    marks = {column: mark for column, (mark, _) in enumerate(marked) if mark}
    return Sheet(table, vocabulary, names, numbers, unnamed, marks, pages, pages, tuple(notes))


def _ends_in_totals(
    block: TextBlock, cells: NDArray[np.uint8], kept: NDArray[np.bool_], earlier: NDArray[np.uint8]
) -> bool:
    """Whether the last row is called a total, and could not be an object of that name."""
    rows = np.flatnonzero(kept)
    if not len(rows):
        return False
    last = cells[:, rows[-1]]
    first = int(np.argmax(last != BLANK))
    if fold(block.cell(first, rows[-1]) or "").rstrip(":") not in TOTAL_WORDS or (last == TEXT).sum() > 1:
        return False
    above = earlier | np.bitwise_or.reduce(cells[:, rows[:-1]], axis=1)
    beneath_yes_or_no = last[(above & OTHER == 0) & (above & YES_OR_NO != 0)]
    says_nothing = len(beneath_yes_or_no) and not (beneath_yes_or_no & YES_OR_NO).any()
    return bool(says_nothing or (beneath_yes_or_no == POSITIVE).any())


def _distinct_names(headers: Sequence[str], unnamed: frozenset[int]) -> tuple[list[str], list[str]]:
    """Also gives a few words on each column that had to be renamed."""
    names = [
        f"column {column + 1}" if column in unnamed else header.strip(OUTER_SPACE)
        for column, header in enumerate(headers)
    ]
    taken = {fold(name) for name in names}
    uses: dict[str, int] = {}
    renamed = []
    for column, name in enumerate(names):
        folded = fold(name)
        uses[folded] = uses.get(folded, 0) + 1
        if uses[folded] > 1:
            while f"{folded}_{uses[folded]}" in taken:
                uses[folded] += 1
            names[column] = f"{name}_{uses[folded]}"
            taken.add(fold(names[column]))
            renamed.append(f"{quoted(name)} is called {quoted(names[column])}")
    return names, renamed
