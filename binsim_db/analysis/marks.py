"""A set of attributes for each object: the common ones as bits, and the rare ones as lists."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from binsim_db.bits.matrix import ones_per_row, parts
from binsim_db.bits.sparse import SparseBits

type Words = NDArray[np.uint64]
type Integers = NDArray[np.int64]
type Floats = NDArray[np.float64]
type Listed = NDArray[np.int32]  # positions of attributes

_NO_STARTS, _NONE_LISTED = np.zeros(0, np.int64), np.zeros(0, np.int32)


class Marks(NamedTuple):
    words: Words  # This has a row for each object. If it would hold only zeros it may have no columns, to save time.
    starts: Integers  # Row n's list is listed[starts[n] : starts[n + 1]]. This is empty if nothing is listed.
    listed: Listed  # These ascend within each row.

    @classmethod
    def of(cls, words: Words, lists: SparseBits | None = None) -> Marks:
        if lists is None or not lists.any():
            return cls(words, _NO_STARTS, _NONE_LISTED)
        return cls(words, lists.starts, lists.positions)

    def lists(self) -> SparseBits:
        return SparseBits(self.starts, self.listed) if len(self.listed) else SparseBits.zeros(len(self.words))

    def take(self, rows: Integers) -> Marks:
        return Marks.of(self.words[rows], self.lists()[rows] if len(self.listed) else None)


class Units(NamedTuple):
    """What marked attributes weigh, in the whole units of `Weights`."""

    of_bytes: Integers  # For each byte of a row of words, this has the weight of each of its 256 values.
    of_listed: Integers  # This is by position.


def sizes(marks: Marks, units: Units | None) -> Integers:
    """How many attributes each row marks or, with `units`, what they weigh."""
    if units is None:
        in_words = ones_per_row(marks.words.view(np.uint8)).astype(np.int64)
        return in_words + np.diff(marks.starts) if len(marks.listed) else in_words
    sums = np.zeros(len(marks.words), np.int64)
    for part in parts(len(sums), 8 * marks.words.shape[1]):
        values = marks.words[part].view(np.uint8)
        rows, columns = np.nonzero(values)
        np.add.at(sums[part], rows, units.of_bytes[columns, values[rows, columns]])
    owners, listed = marks.lists().cells()
    np.add.at(sums, owners, units.of_listed[listed])
    return sums


def shared(left: Marks, i: Integers, right: Marks, j: Integers) -> Marks:
    """For each pair of a row of `left` and a row of `right`, what both mark."""
    columns = min(left.words.shape[1], right.words.shape[1])
    words = left.words[i, :columns] & right.words[j, :columns]
    if not (len(left.listed) and len(right.listed)):
        return Marks.of(words)
    # A query's list may be long, as when all that it does not name is unknown, so it is not repeated for each pair.
    rows, attributes = left.lists().cells()
    held = rows.astype(np.int64) << 32 | attributes
    theirs = right.lists()[j]
    wanted = np.repeat(i, theirs.counts()) << 32 | theirs.positions
    return Marks.of(words, theirs.keeping(held.take(np.searchsorted(held, wanted), mode="clip") == wanted))
