"""A whole table of text, set aside so that what is inferred from it holds for its last line too."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from binsim_db.bits.arrays import first_true, matching
from binsim_db.core.column_words import columns_named, is_blank_header, split_mark
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_report import briefly
from binsim_db.core.messages import listed, option, quoted
from binsim_db.core.words import OUTER_SPACE, fold, suggestion
from binsim_db.formats.common.spool import Spool
from binsim_db.formats.table import CellType, TextBlock, TextTable, check_columns
from binsim_db.ingest.sheets.totals import name_of_totals, repeats_header
from binsim_db.ingest.sheets.vocabulary import BLANK, MISSING, NULL, UNSTATED, YES_OR_NO, Vocabulary

MOST_WORDS = 200  # of a page's yes/no words, so many are noted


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
        self._others: list[Pages] = []
        self._matching: dict[str, set[int]] = {}
        self.rows = 0
        self.meanings = np.zeros(columns, np.uint8)  # of all a column's cells, united
        self.yes_or_no_words: set[str] = set()

    def another(self, columns: int | None = None) -> Pages:
        """Empty pages, which are closed with these."""
        self._others.append(Pages(columns or len(self.meanings)))
        return self._others[-1]

    def append(
        self, page: Page, kept: NDArray[np.bool_] | None = None, cell_meanings: NDArray[np.uint8] | None = None
    ) -> None:
        """Adds the kept rows. A caller that has the meaning of each cell can save working it out again."""
        cells = page.meanings.take(page.block.codes) if cell_meanings is None else cell_meanings
        block = page.block
        if kept is not None and not kept.all():
            block, cells = block.take(np.flatnonzero(kept)), cells[:, kept]
        if len(block):
            self.rows += len(block)
            self.meanings |= np.bitwise_or.reduce(cells, axis=1)
            words = block.texts.filter(page.meanings & YES_OR_NO != 0)[:MOST_WORDS]
            self.yes_or_no_words.update(map(fold, words.to_pylist()))
            self._spool.append(Page(block, page.meanings))

    def columns_matching(self, pattern: str) -> set[int]:
        """Those in which some cell does."""
        if pattern not in self._matching:
            columns = self._matching[pattern] = set()
            for page in self:
                if (matches := matching(page.block.texts, pattern)).any():
                    columns.update(np.flatnonzero(matches[page.block.codes].any(axis=1)).tolist())
        return self._matching[pattern]

    @cached_property
    def missing_words(self) -> dict[int, list[str]]:
        """For each column with any, its spellings of a missing value, such as NA and null."""
        found: dict[int, list[str]] = defaultdict(list)
        for page in self:
            for code in np.flatnonzero(page.meanings == MISSING).tolist():
                word = page.block.texts[code].as_py().strip(OUTER_SPACE)
                for column in np.flatnonzero((page.block.codes == code).any(axis=1)).tolist() if word.isalpha() else ():
                    found[column] += [] if word in found[column] else [word]
        return dict(found)

    def __iter__(self) -> Iterator[Page]:
        return iter(self._spool)

    def close(self) -> None:
        self._spool.close()
        for other in self._others:
            other.close()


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
    totals: frozenset[str] = frozenset()  # the folded names of the rows of totals that were left out
    dropped: frozenset[int] = frozenset()
    checkboxes: frozenset[int] = frozenset()  # Their blanks have been read as no.

    @property
    def source(self) -> str:
        return self.table.source

    @property
    def is_export(self) -> bool:
        """Whether it is headed as a CSV export is. Such a file has no other layout than the plain one."""
        return self.table.types is None and bool(re.fullmatch("(object_)*key", self.names[0]))

    @cached_property
    def columns(self) -> list[int]:
        """Those that count: not the dropped ones, nor the empty ones that spreadsheets leave."""
        empty = {column for column in self.unnamed if self.is_empty(column)}
        return [column for column in range(len(self.names)) if column not in empty and column not in self.dropped]

    def without(self, columns: Iterable[int | None]) -> Sheet:
        return replace(self, dropped=self.dropped.union(column for column in columns if column is not None))

    def find(self, name: str) -> int | None:
        return self.numbers.get(fold(name))

    def select(self, wanted: Iterable[str], named_by: str) -> list[tuple[str, list[int]]]:
        """Each name or pattern, with its columns. `named_by` is the option that asks for them."""
        found = list(columns_named(list(wanted), self.numbers))
        for name, columns in found:
            if not columns and not (named_by == "ignore" and fold(name).rstrip(":") in self.totals):
                hint = suggestion(name, self.names) or f" It has {listed(self.names)}."
                raise InputError(f"{option(named_by)}: {self.source} has no column {quoted(name)}.{hint}")
        return found

    def require(self, name: str, named_by: str) -> int:
        """The one column of a name or pattern."""
        if (column := self.find(name)) is not None:
            return column
        ((_, columns),) = self.select([name], named_by)
        if len(columns) > 1:
            names = briefly([self.names[column] for column in columns])
            raise InputError(f"{option(named_by)} takes one column, and {quoted(name)} fits {names}.")
        return columns[0]

    def type_of(self, column: int) -> CellType:
        return "guessed" if self.table.types is None else self.table.types[column]

    def meanings_of(self, column: int) -> int:
        return int(self.pages.meanings[column])

    def is_empty(self, column: int) -> bool:
        return not self.meanings_of(column) & ~(BLANK | NULL)

    def states_nothing(self, column: int) -> bool:
        return not self.meanings_of(column) & ~UNSTATED

    def cell_location(self, block: TextBlock, column: int, row: int) -> str:
        across = "row" if block.locations.unit == "column" else "column"
        return f"{block.locations.of(row)}, {across} {quoted(self.names[column])}"

    def first_cell(self, column: int, test: Callable[[pa.Array], NDArray[np.bool_]]) -> tuple[str, str] | None:
        """The location and the text of the first cell in a column that passes a test of texts."""
        for page in self.pages:
            codes, rows = page.block.distinct(column)
            if (row := first_true(test(page.block.texts.take(codes))[rows])) is not None:
                return self.cell_location(page.block, column, row), page.block.cell(column, row) or ""
        return None


def load_sheet(table: TextTable, vocabulary: Vocabulary, pages: Pages) -> Sheet:
    """Reads the table into `pages`. If people typed it, the rows that are no objects are left out."""
    check_columns(len(table.names), table.source)
    unnamed = frozenset(column for column, name in enumerate(table.names) if is_blank_header(name))
    headers, renamed = _distinct_names(table.names, unnamed)
    notes = [*table.notes, *([f"Where a header is repeated, the later {briefly(renamed)}."] if renamed else [])]
    totals = set()
    for block, following in pairwise(chain(table.blocks, [None])):
        assert block is not None
        page = Page(block, vocabulary.meanings(block.texts))
        cells = page.meanings.take(block.codes)
        kept = np.ones(len(block), np.bool_) if table.types else (cells != BLANK).any(axis=0)
        if not table.types and (row := first_true(is_header := repeats_header(block, table.names))) is not None:
            kept &= ~is_header
            notes.append(f"Rows that repeat the header are left out, such as {block.locations.of(row)}.")
        if following is None and not table.types and len(rows := np.flatnonzero(kept)):
            earlier = (each.block for each in pages)
            chosen = slice(None) if kept.all() else rows
            if name := name_of_totals(block.take(chosen), cells[:, chosen], earlier, pages.meanings):
                kept[rows[-1]] = False
                totals.add(fold(name).rstrip(":"))
                notes.append(f"{block.locations.of(rows[-1])} is left out as a row of totals.")
        pages.append(page, kept, cells)
    marked = [split_mark(header) for header in headers]
    names = [name for _, name in marked]
    numbers = {fold(name): column for spellings in (names, headers) for column, name in enumerate(spellings)}
    marks = {column: mark for column, (mark, _) in enumerate(marked) if mark}
    return Sheet(table, vocabulary, names, numbers, unnamed, marks, pages, pages, tuple(notes), frozenset(totals))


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
