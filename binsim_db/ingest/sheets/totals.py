"""Finds the rows of a typed table that are no objects: a repeated header, and a last row of totals."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from binsim_db.bits.arrays import texts_of
from binsim_db.core.column_words import TOTAL_WORDS
from binsim_db.core.words import OUTER_SPACE, fold
from binsim_db.formats.table import TextBlock
from binsim_db.ingest.sheets.vocabulary import BLANK, OTHER, POSITIVE, TEXT, YES_OR_NO, numbers_of, spelling


def repeats_header(block: TextBlock, names: Sequence[str]) -> NDArray[np.bool_]:
    """For each row. Files that were joined end to end have such rows."""
    names = [name.strip(OUTER_SPACE) for name in names]
    may_repeat = len(names) > 1 and pc.index(block.texts, names[-1]).as_py() >= 0 and not all(map(str.isdigit, names))
    if not may_repeat or (codes := pc.index_in(texts_of(names), block.texts)).null_count:
        return np.zeros(len(block), np.bool_)
    return np.asarray((block.codes == codes.to_numpy()[:, np.newaxis]).all(axis=0))


def name_of_totals(
    block: TextBlock, cells: NDArray[np.uint8], earlier: Iterable[TextBlock], earlier_meanings: NDArray[np.uint8]
) -> str | None:
    """The name of the block's last row, if it is called a total and could not be an object of that name.

    `cells` has the meaning of each cell of the block.
    """
    last = cells[:, -1]
    name = block.cell(int(np.argmax(last != BLANK)), len(block) - 1) or ""
    if fold(name).rstrip(":") not in TOTAL_WORDS or (last == TEXT).sum() > 1:
        return None
    above = earlier_meanings | np.bitwise_or.reduce(cells[:, :-1], axis=1)
    beneath_yes_or_no = last[(above & OTHER == 0) & (above & YES_OR_NO != 0)]
    says_nothing = len(beneath_yes_or_no) and not (beneath_yes_or_no & YES_OR_NO).any()
    if says_nothing or (beneath_yes_or_no == POSITIVE).any():
        return name
    totals = _sums(block.take(slice(-1, None)))
    sums = sum(map(_sums, earlier), _sums(block.take(slice(-1))))
    stated = last & (POSITIVE | YES_OR_NO) != 0
    return name if totals.any() and np.allclose(totals[stated], sums[stated]) else None


def _sums(block: TextBlock) -> NDArray[np.float64]:
    return np.asarray(np.nan_to_num(numbers_of(spelling(block.texts)))[block.codes].sum(axis=1))
