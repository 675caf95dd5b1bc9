"""Splits delimited text into cells, with Arrow's CSV reader.

Arrow wants as many cells in each row as in the next, and spends time on every column. Our rows may be ragged, and may
have a million cells. So Arrow is given one column: each delimiter becomes a line feed, and the end of each line
becomes a cell that holds a zero byte, which no text may hold. Arrow alone decides what is inside quotes, and in such
cells both changes are undone afterwards.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from binsim_db.bits.arrays import encoded, first_true, lengths_of, mask_of
from binsim_db.bits.batch import Indices
from binsim_db.core.errors import InputError
from binsim_db.formats.files import Chunk

# Arrow takes a quote for one only at the very start of a cell, so the spaces before it become a cell to drop.
_SPACES_BEFORE_QUOTE = re.compile(rb'\n( +)"')


@dataclass(frozen=True)
class Rows:
    """Row i has the cells `texts[codes[starts[i]:starts[i + 1]]]`. The last of them is an extra, empty one."""

    codes: Indices
    texts: pa.Array
    starts: Indices
    lines: Indices  # the line on which each row starts, and then the line that follows the last row
    is_unfinished: bool  # The text goes on with a row in which a quote is still open.

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> Indices:
        return np.diff(self.starts) - 1

    @cached_property
    def is_filled(self) -> NDArray[np.bool_]:
        """For each cell, whether it holds more than spaces."""
        return np.asarray((lengths_of(pc.utf8_trim_whitespace(self.texts)) > 0)[self.codes])

    def filled_cells(self) -> Indices:
        """How many each row has."""
        return np.asarray(np.add.reduceat(self.is_filled, self.starts[:-1], dtype=np.int32))

    def filled_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, with its line."""
        for row in np.flatnonzero(self.filled_cells()):
            cells = self.texts.take(self.codes[self.starts[row] : self.starts[row + 1] - 1])
            yield int(self.lines[row]), pc.utf8_ltrim(cells, " ").to_pylist()

    def without_blank_cells(self, chosen: NDArray[np.bool_]) -> Rows:
        """Drops them from the chosen rows."""
        kept = self.is_filled | ~np.repeat(chosen, self.lengths + 1)
        kept[self.starts[1:] - 1] = True
        starts = np.append(0, np.cumsum(kept))[self.starts]
        return Rows(self.codes[kept], self.texts, starts, self.lines, self.is_unfinished)


def split(chunk: Chunk, delimiter: str) -> Rows:
    # The empty line in front keeps Arrow from refusing an empty chunk, and makes the first cell like any other.
    data = b"\n" + chunk.text.encode().replace(b"\n", b"\n\0\n").translate(bytes.maketrans(delimiter.encode(), b"\n"))
    if '"' in chunk.text and ' "' in chunk.text:
        data = _SPACES_BEFORE_QUOTE.sub(b'\n\0\\1\n"', data)
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(column_names=["cell"], use_threads=False, block_size=len(data) + 1),
        arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(column_types={"cell": pa.string()}, check_utf8=False),
    )
    codes, texts = encoded(table.column(0)[1:])
    codes = codes.astype(np.min_scalar_type(len(texts)))
    if (is_spaces := mask_of(pc.starts_with(texts, "\0 "))).any():
        codes = codes[~is_spaces[codes]]
    end_code = pc.index(texts, "\0").as_py()
    starts = np.append(0, np.flatnonzero(codes == end_code) + 1)
    is_unfinished, codes = bool(starts[-1] < len(codes)), codes[: starts[-1]]
    texts = pc.if_else(pc.starts_with(texts, "\0"), "", texts)
    lines = chunk.first_line + np.arange(len(starts))
    if '"' in chunk.text:
        texts = _as_written(texts, delimiter)
        if (breaks := pc.count_substring(texts, "\n").to_numpy()).any():
            lines += np.append(0, np.cumsum(breaks[codes]))[starts]
    return Rows(codes, texts, starts, lines, is_unfinished)


def split_lines(chunk: Chunk, delimiter: str, source: str) -> Rows:
    """For formats in which no cell goes on past the end of its line."""
    rows = split(chunk, delimiter)
    if (row := first_true(np.diff(rows.lines) > 1)) is not None or rows.is_unfinished:
        raise unclosed_quote(source, rows.lines[-1 if row is None else row])
    return rows


def unclosed_quote(source: str, line: int | np.integer) -> InputError:
    return InputError(f"{source}, line {line}: a quote is opened and not closed.")


def _as_written(texts: pa.Array, delimiter: str) -> pa.Array:
    texts = pc.replace_substring_regex(texts, r"\x00( +)\n", r"\1")
    for changed, written in (("\n\0\n", "\0"), ("\n", delimiter), ("\0", "\n")):
        texts = pc.replace_substring(texts, changed, written)
    return texts
