"""CSV, and the same with semicolons, tabs, bars or spaces."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, dropwhile, islice, tee
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view

from binsim_db.bits.arrays import (
    TEXT,
    characters_of,
    first_true,
    joined,
    lengths_of,
    matching,
    rewritten,
    texts_of,
    trimmed,
)
from binsim_db.bits.workers import mapped
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import COLLECTION_OPTIONS, IngestOptions
from binsim_db.core.limits import MAX_LINE_CHARACTERS, MAX_WIDTH
from binsim_db.core.messages import counted, option, quoted
from binsim_db.core.safe_text import for_spreadsheet, from_spreadsheet
from binsim_db.formats.common import exported_csv
from binsim_db.formats.common.described import cannot_hold, check_line
from binsim_db.formats.common.header import (
    SAMPLE_ROWS,
    as_baskets,
    filled,
    find_header,
    is_comment,
    is_value,
    usual_length,
)
from binsim_db.formats.common.splitting import Rows, split, unclosed_quote
from binsim_db.formats.files import Chunk, File
from binsim_db.formats.table import (
    OTHER_COLUMNS,
    TEXT_TABLE_OPTIONS,
    Expected,
    ItemTable,
    Locations,
    TextBlock,
    TextTable,
    check_columns,
    check_options,
)

WRITES, WRITES_TEXT = TextTable, True
DELIMITERS = ",\t;|"
TRANSPOSED_EXTENSION = ".rtab"
SAMPLE_CELLS, FEWEST_SAMPLE_ROWS = 400_000, 5  # A very wide table gives a shorter sample.
MOST_THREADS = 4  # Each holds a split chunk in memory.


@contextmanager
def read(file: File, options: IngestOptions, expected: Expected) -> Iterator[TextTable | ItemTable]:
    check_options(options, {*TEXT_TABLE_OPTIONS, "encoding", "delimiter", "no_header", "header_rows"}, "the csv format")
    with file.open_text(options.encoding) as chunks:
        delimiter, chunks = _find_delimiter(chunks, options.delimiter, file.name, expected)
        chunks, ahead = tee(chunks)
        first_rows = _whole_rows(((chunk, split(chunk, delimiter)) for chunk in ahead), delimiter, file.name)
        sample = _sample(first_rows, delimiter)
        del ahead, first_rows  # Otherwise `tee` would keep every chunk for them.
        if not sample:
            raise InputError(f"{file.name} is empty.")
        chunks = chain([opening := next(chunks)], chunks)
        if exported := _exported_columns(opening, sample[0][1], options, file.name):
            rest = (chunk.from_line(sample[0][0] + "".join(sample[0][1]).count("\n") + 1) for chunk in chunks)
            whole = _whole_rows(((chunk, split(chunk, delimiter)) for chunk in rest), delimiter, file.name)
            blocks = (_block(rows, delimiter, len(sample[0][1]), file.name, trims=False) for rows in whole)
            yield exported.table(filter(None, blocks), file.name)
            return
        locations = [f"{file.name}, line {line}" for line, _ in sample]
        header = find_header([row for _, row in sample], locations, options, expected)
        line, last_above = sample[header.first_data_row - 1] if header.first_data_row else (0, [])
        first_line = line + "".join(last_above).count("\n") + 1
        body = (chunk.from_line(first_line) for chunk in chunks)
        parts = _whole_rows(mapped(lambda c: (c, split(c, delimiter)), body, MOST_THREADS), delimiter, file.name)
        names, description = exported_csv.without_description([from_spreadsheet(name) for name in header.names])
        yield TextTable(
            file.name,
            names,
            filter(None, (_block(rows, delimiter, len(header.names), file.name) for rows in parts)),
            decimal_comma=delimiter == ";",
            is_transposed=file.extension == TRANSPOSED_EXTENSION,
            notes=header.notes,
            description=description,
        )


def write(table: TextTable, stream: BinaryIO, extension: str) -> None:
    delimiter = "\t" if extension == ".tsv" else ","
    if len(table.names) > MAX_WIDTH + OTHER_COLUMNS:
        raise cannot_hold("CSV", f"{len(table.names):,} columns")
    header = delimiter.join(_as_cells(texts_of(table.names)).to_pylist()) + "\n"
    check_line(len(header), "CSV")
    stream.write(header.encode())
    for block in table.blocks:
        cells = _as_cells(block.texts).take(block.codes.T.ravel())
        rows = pa.LargeListArray.from_arrays(np.arange(len(block) + 1) * len(table.names), cells)
        lines = joined(pc.binary_join(rows, pa.scalar(delimiter, TEXT)), "\n")
        check_line(int(lengths_of(lines).max()), "CSV")
        stream.write(characters_of(lines).data)


def _exported_columns(
    opening: Chunk, header: list[str], options: IngestOptions, source: str
) -> exported_csv.Columns | None:
    """An export's description holds, unless the options ask for some other reading of its columns."""
    asked = options.given().keys() - {*COLLECTION_OPTIONS, "format", "encoding", "delimiter"}
    if asked - ({"id"} if options.id == header[0] else set()) or not exported_csv.delimiter_of(opening.text):
        return None
    return exported_csv.Columns.of([from_spreadsheet(name) for name in header], source)


def _as_cells(texts: pa.Array) -> pa.Array:
    if (row := first_true(matching(texts, "\r"))) is not None:  # It would be read as a line feed.
        raise cannot_hold("CSV", f"the carriage return in {quoted(texts[row].as_py())}")
    texts = rewritten(texts.fill_null(""), r"^[^\pL\pN]", for_spreadsheet)
    in_quotes = joined('"', pc.replace_substring(texts, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(texts, '[",;|\t\r\n]'), in_quotes, texts)


def _find_delimiter(
    chunks: Iterator[Chunk], given: str | None, source: str, expected: Expected
) -> tuple[str, Iterator[Chunk]]:
    """Also gives all the chunks again."""
    text = ""
    while text.count("\n") < FEWEST_SAMPLE_ROWS and (more := next(chunks, None)):
        text += more.text
    for line in text.split("\n", FEWEST_SAMPLE_ROWS)[:FEWEST_SAMPLE_ROWS]:
        check_columns(max(map(line.count, given or DELIMITERS)), source)  # Splitting so many would take long.
    opening, given = Chunk(text, 1), given or exported_csv.delimiter_of(text)
    candidates = [given] if given else [mark for mark in DELIMITERS if mark == "," or mark in text]
    best = max(candidates, key=lambda mark: _fit(opening, mark)) if len(candidates) > 1 else candidates[0]
    if not given and not expected.item_columns and " " in text and not _fit(opening, best)[1] and _is_spaced(opening):
        best = " "
    return best, chain([opening], chunks)


def _is_spaced(opening: Chunk) -> bool:
    """Whether spaces divide the first lines evenly, into cells that are values and not the words of a text."""
    lines = [re.findall(r'"[^"]*"|\S+', line) for line in opening.text.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]]
    rows = list(dropwhile(is_comment, filter(None, lines)))[1:]
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 2:
        return False
    return 2 * sum(map(is_value, rows[-1][:1000])) >= len(rows[-1][:1000])


def _fit(opening: Chunk, delimiter: str) -> tuple[float, int]:
    """How evenly a delimiter divides the first rows, and into how many cells."""
    everything = [row for _, row in _sample([split(opening, delimiter)], delimiter)]
    rows = list(dropwhile(is_comment, everything)) or everything[-1:]
    length = usual_length(rows) if rows else 0
    if length < 2:
        return 0, 0
    return sum(length - 1 <= len(row) <= length + 1 and filled(row) > 1 for row in rows) / len(rows), length


def _sample(parts: Iterable[Rows], delimiter: str) -> list[tuple[int, list[str]]]:
    """The leading comments, and enough rows to tell a title from the header. Each comes with its line."""
    sample, rows, cells = [], 0, 0
    for line, row in chain.from_iterable(part.filled_rows() for part in parts):
        sample.append((line, [cell for cell in row if cell] if delimiter == " " else row))
        rows += bool(rows) or not is_comment(row)
        cells += len(row)
        if rows >= SAMPLE_ROWS or (rows >= FEWEST_SAMPLE_ROWS and cells > SAMPLE_CELLS):
            break
    return sample


def _whole_rows(parts: Iterable[tuple[Chunk, Rows]], delimiter: str, source: str) -> Iterator[Rows]:
    """If a chunk ends inside a quoted cell, the next is split again, with the unfinished row in front of it."""
    unfinished = None
    for chunk, rows in parts:
        if unfinished:
            chunk = Chunk(unfinished.text + chunk.text, unfinished.first_line)
            rows = split(chunk, delimiter)
        yield rows
        unfinished = chunk.from_line(int(rows.lines[-1])) if rows.is_unfinished else None
        if unfinished and len(unfinished.text) > MAX_LINE_CHARACTERS:
            break
    if unfinished:
        raise unclosed_quote(source, unfinished.first_line)


def _block(rows: Rows, delimiter: str, columns: int, source: str, *, trims: bool = True) -> TextBlock | None:
    if (rows.lengths != columns).any():
        if delimiter == " ":  # Several spaces may stand for one, to align the columns.
            rows = rows.without_blank_cells(rows.lengths > columns)
        _check_lengths(rows, columns, source)
    kept = np.flatnonzero(rows.lengths >= columns)
    if not len(kept):
        return None
    codes = sliding_window_view(rows.codes, columns)[rows.starts[kept]]
    texts = rewritten(pc.utf8_ltrim(rows.texts, " ") if trims else rows.texts, "^'", from_spreadsheet)
    return TextBlock.of_rows(codes, trimmed(texts) if trims else texts, Locations(source, "line", rows.lines[kept]))


def _check_lengths(rows: Rows, columns: int, source: str) -> None:
    """A short row must be empty, and a long one must be empty past the last column."""
    filled_before = np.append(0, np.cumsum(rows.is_filled, dtype=np.int32))
    first_extra = rows.starts[:-1] + np.where(rows.lengths < columns, 0, columns)
    if (row := first_true(filled_before[rows.starts[1:]] > filled_before[first_extra])) is not None:
        lengths = rows.lengths[rows.filled_cells() > 0]
        odd = lengths[lengths != columns]
        are_notes = 2 * len(odd) < len(lengths) and odd.max() == 1  # Such lines often stand under a table.
        are_ragged = 5 * len(odd) > len(lengths) and not are_notes
        raise InputError(
            f"{source}, line {rows.lines[row]}: the row has {counted(int(rows.lengths[row]), 'cell')}, and the header "
            f"{columns}. Check the row, {option('delimiter')} and {option('format')}.",
            [as_baskets([cells for _, cells in islice(rows.filled_rows(), SAMPLE_ROWS)])] if are_ragged else [],
        )
