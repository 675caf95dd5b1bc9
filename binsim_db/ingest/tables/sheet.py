"""A whole table, set aside so that what is inferred from it holds for its last line too."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from binsim_db.core import where
from binsim_db.core.conditions import Conditions, conditions_of
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import DateOrder
from binsim_db.core.ingest_report import IngestReport
from binsim_db.core.messages import counted, listed, quoted
from binsim_db.core.words import OUTER_SPACE, fold, suggestion
from binsim_db.ingest.spool import Spool
from binsim_db.ingest.tables.date_columns import DateColumns
from binsim_db.ingest.tables.dates import has_local_dates
from binsim_db.ingest.tables.header import is_blank_header, split_mark
from binsim_db.ingest.tables.numerals import plain_numerals
from binsim_db.ingest.tables.table import Block, CellType, Table, check_columns
from binsim_db.ingest.tables.vocabulary import (
    BLANK,
    NULL,
    OTHER,
    POSITIVE,
    TEXT,
    UNSTATED,
    YES_OR_NO,
    Vocabulary,
)

TOTAL_WORDS = frozenset({"total", "totals", "grand total", "sum"})
_NUMBER_OR_ISO_DATE = re.compile(r"[-+]?\d*\.?\d+|\d{4}-\d\d.*")


@dataclass(frozen=True)
class Page:
    """A block, and the meaning of each of its texts."""

    block: Block
    meanings: NDArray[np.uint8]


class Sheet:
    def __init__(
        self,
        table: Table,
        vocabulary: Vocabulary,
        conditions: Conditions,
        report: IngestReport,
        date_order: DateOrder | None,
    ) -> None:
        check_columns(len(table.names), table.source)
        if table.remark:
            report.note(table.remark)
        self.source = table.source
        self.table = table
        self.unnamed = {column for column, name in enumerate(table.names) if is_blank_header(name)}
        headers = _distinct_names(table.names, self.unnamed, report)
        marked = [split_mark(header) for header in headers]
        self.names = [name for _, name in marked]
        self.marks = {column: mark for column, (mark, _) in enumerate(marked) if mark}
        self.rows = 0
        self.meanings = np.zeros(len(self.names), np.uint8)  # of all a column's cells, united
        self.yes_or_no_words: set[str] = set()
        self._by_name = {fold(name): column for names in (self.names, headers) for column, name in enumerate(names)}
        self.dates = DateColumns(date_order, lambda: (page.block for page in self), self.cell_place)
        self._pages: Spool[Page] = Spool()
        try:
            self._read(vocabulary, conditions, report)
        except BaseException:
            self.close()
            raise
        # The columns that count: not the empty ones that spreadsheets leave, nor those to ignore.
        empty = {column for column in self.unnamed if not self.meanings[column] & ~np.uint8(BLANK | NULL)}
        self.columns = [column for column in range(len(self.names)) if column not in empty]

    def __iter__(self) -> Iterator[Page]:
        return iter(self._pages)

    def close(self) -> None:
        self._pages.close()

    def find(self, name: str) -> int | None:
        return self._by_name.get(fold(name))

    def require(self, name: str, option: str) -> int:
        column = self.find(name)
        if column is None:
            hint = suggestion(name, self.names) or f" It has {listed(self.names)}."
            raise InputError(f"{option}: {self.source} has no column {quoted(name)}.{hint}")
        return column

    def drop(self, columns: Iterable[int]) -> None:
        dropped = set(columns)
        self.columns = [column for column in self.columns if column not in dropped]

    def type_of(self, column: int) -> CellType:
        return "guessed" if self.table.types is None else self.table.types[column]

    def states_nothing(self, column: int) -> bool:
        return not int(self.meanings[column]) & ~UNSTATED

    def cell_place(self, block: Block, column: int, row: int) -> str:
        across = "row" if block.places.unit == "column" else "column"
        return f"{block.places.of(row)}, {across} {quoted(self.names[column])}"

    def _passing(self, page: Page, column: int, condition: where.Condition) -> NDArray[np.bool_]:
        """Cells are compared as the metadata that they would become."""
        codes, places = page.block.distinct(column)
        texts = page.block.texts.take(codes)
        if _NUMBER_OR_ISO_DATE.fullmatch(condition.value):
            texts = self.dates.respelt(page.block, column, texts)
            texts = plain_numerals(texts, decimal_comma=self.table.decimal_comma)
        passing = np.array([condition.matches(text) for text in texts.to_pylist()], np.bool_)
        if condition.operator not in ("=", "!="):
            passing &= page.meanings[codes] & UNSTATED == 0
        return passing[places]

    def _read(self, vocabulary: Vocabulary, conditions: Conditions, report: IngestReport) -> None:
        parsed = [where.Condition(each.field, each.operator, each.value) for each in conditions_of(conditions)]
        tests = [(self.require(condition.field, "--where"), condition) for condition in parsed]
        left_out = 0
        for block, following in pairwise(chain(self.table.blocks, [None])):
            assert block is not None
            meanings = vocabulary.meanings(block.texts)
            cells = meanings.take(block.codes)
            kept = np.ones(len(block), np.bool_) if self.table.types else (cells != BLANK).any(axis=0)
            if following is None and not self.table.types and self._ends_in_totals(block, cells, kept):
                last = np.flatnonzero(kept)[-1]
                kept[last] = False
                report.note(f"{block.places.of(last)} is left out as a row of totals.")
            rows = int(kept.sum())
            if tests and has_local_dates(block.texts):  # rows that are left out show the order too
                for dated in np.flatnonzero((cells == TEXT).any(axis=1)).tolist():
                    self.dates.observe(block, dated)
            for column, condition in tests:
                kept &= self._passing(Page(block, meanings), column, condition)
            if not kept.all():
                block, cells = block.take(np.flatnonzero(kept)), cells[:, kept]
            left_out += rows - len(block)
            if len(block):
                self.rows += len(block)
                self.meanings |= np.bitwise_or.reduce(cells, axis=1)
                self.yes_or_no_words.update(map(fold, block.texts.filter(meanings & YES_OR_NO != 0).to_pylist()))
                self._pages.append(Page(block, meanings))
        if conditions:
            report.note(f"--where left out {counted(left_out, 'row')} of {self.source}.")

    def _ends_in_totals(self, block: Block, cells: NDArray[np.uint8], kept: NDArray[np.bool_]) -> bool:
        """Whether the last row is called a total, and could not be an object of that name."""
        rows = np.flatnonzero(kept)
        if not len(rows):
            return False
        last = cells[:, rows[-1]]
        first = int(np.argmax(last != BLANK))
        if fold(block.cell(first, rows[-1]) or "").rstrip(":") not in TOTAL_WORDS or (last == TEXT).sum() > 1:
            return False
        above = self.meanings | np.bitwise_or.reduce(cells[:, rows[:-1]], axis=1)
        beneath_yes_or_no = last[(above & OTHER == 0) & (above & YES_OR_NO != 0)]
        says_nothing = len(beneath_yes_or_no) and not (beneath_yes_or_no & YES_OR_NO).any()
        return bool(says_nothing or (beneath_yes_or_no == POSITIVE).any())


def _distinct_names(headers: Sequence[str], unnamed: set[int], report: IngestReport) -> list[str]:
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
    if renamed:
        report.note(f"Where a header is repeated, the later {listed(renamed)}.")
    return names
