"""The first cells of a sheet's columns, from which other layouts are guessed."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from binsim_db.core.quantities import LIKE_A_DATE
from binsim_db.core.words import fold
from binsim_db.ingest.sheets.sheet import Sheet
from binsim_db.ingest.sheets.vocabulary import BLANK, NEGATIVE, NO, NULL, OTHER, TEXT, UNSTATED

MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 5_000, 20, 300_000
LIST_MARKS = (";", "|", ",")
PLACEHOLDER = "."  # Some tools write it in a cell that has nothing.


@dataclass(frozen=True)
class Sample:
    column: int
    name: str
    rows: Sequence[str | None]  # None stands for a cell that states nothing.
    meanings: int  # of the whole column
    gaps: int  # the cells that are blank or say no
    texts: int  # the cells that are neither numbers nor yes/no words

    @cached_property
    def cells(self) -> list[str]:
        return [cell for cell in self.rows if cell is not None]

    @cached_property
    def values(self) -> set[str]:
        return set(map(fold, set(self.cells)))

    @property
    def is_yes_or_no(self) -> bool:
        return not self.meanings & OTHER

    @property
    def is_numeric(self) -> bool:
        """Such a column could hold counts or scores."""
        is_text = self.meanings & TEXT and not all(re.fullmatch(r"[0-9.;]+", value) for value in self.values)
        return not is_text and not self.meanings & NEGATIVE and not self.is_dated

    @cached_property
    def is_dated(self) -> bool:
        """Each cell starts with a date, perhaps after a weekday. A signature such as `ann[2021-06-21]` does not."""
        start = rf"([a-z]{{3,9}},? )?[0-9]*({LIKE_A_DATE})|[a-z]{{3,9}}\.? \d\d?, \d{{4}}"
        return bool(self.cells) and all(re.match(start, cell.lower()) for cell in self.cells[:20])


def samples_of(sheet: Sheet) -> list[Sample]:
    page = next(iter(sheet.pages), None)
    if page is None:
        return []
    block = page.block.take(slice(min(MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // len(sheet.names)))))
    texts = np.array(block.texts.to_pylist(), object)
    is_gap = (page.meanings & (BLANK | NULL | NO) != 0) | (texts == PLACEHOLDER)
    texts[page.meanings & UNSTATED != 0] = None
    gaps, words = (mask[block.codes].sum(axis=1).tolist() for mask in (is_gap, page.meanings == TEXT))
    return [
        Sample(c, sheet.names[c], texts[block.codes[c]].tolist(), sheet.meanings_of(c), gaps[c], words[c])
        for c in sheet.columns
    ]


def stated_cells(sheet: Sheet, column: int) -> list[str]:
    """The first cells of a column that state something, however far down they start."""
    for page in sheet.pages:
        codes = page.block.codes[column]
        if len(stated := codes[page.meanings[codes] & UNSTATED == 0]):
            return list(page.block.texts.take(stated[:MOST_ROWS]).to_pylist())
    return []


def likely_separator(cells: Sequence[str]) -> str | None:
    """A mark that a good part of the cells use, or that joins what other cells hold alone."""
    whole = set(map(fold, set(cells)))
    for mark in LIST_MARKS:
        joins_others = any(mark in cell and whole.issuperset(map(fold, cell.split(mark))) for cell in whole)
        if joins_others or 3 * sum(mark in cell for cell in cells) > len(cells):
            return mark
    return None


def recurring_share(values: set[str], mark: str) -> float:
    """The share of the pieces of some distinct cells that another of them has too."""
    tally = Counter(piece for value in values for piece in {piece.strip() for piece in value.split(mark)} if piece)
    return sum(count for count in tally.values() if count > 1) / max(1, tally.total())
