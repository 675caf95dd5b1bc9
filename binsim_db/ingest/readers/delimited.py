"""CSV and its kin."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, dropwhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from binsim_db.bits.workers import mapped
from binsim_db.core.errors import InputError, LimitError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.limits import MAX_LINE_CHARACTERS
from binsim_db.core.messages import counted
from binsim_db.core.safe_text import from_spreadsheet
from binsim_db.ingest.parcel import Places
from binsim_db.ingest.streams import PASSAGE_CHARACTERS, File, Passage
from binsim_db.ingest.tables.header import SAMPLE_ROWS, filled, find_header, is_comment, usual_length
from binsim_db.ingest.tables.table import Block, Table, check_columns

DELIMITERS = ",\t;|"
SAMPLE_CELLS, FEWEST_SAMPLE_ROWS = 400_000, 5  # a very wide table gives a shorter sample
ARROW_COLUMNS = 2_000  # past this, Arrow's cost for each column outweighs its speed for each cell
PASSAGES_BEFORE_NUMBA = 5  # a shorter file is read sooner than Numba loads
MOST_THREADS = 4  # each holds a parsed passage in memory

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))


def read_delimited(file: File, settings: IngestOptions) -> Table:
    passages = file.passages(settings.encoding)
    opening = next(passages, Passage("", 1))
    while opening.text.count("\n") < FEWEST_SAMPLE_ROWS and (more := next(passages, None)):
        opening = Passage(opening.text + more.text, 1)
    for line in opening.text.split("\n", FEWEST_SAMPLE_ROWS)[:FEWEST_SAMPLE_ROWS]:
        check_columns(max(map(line.count, settings.delimiter or DELIMITERS)), file.name)  # before it is split
    delimiter = settings.delimiter or max(DELIMITERS, key=lambda candidate: _fit(opening, candidate))
    passages = _whole_records(chain([opening], passages), delimiter, file.name)
    opening = next(passages)
    sample = _sample(opening, delimiter)
    if not sample:
        raise InputError(f"{file.name} is empty.")
    places = [f"{file.name}, line {line}" for line, _, _ in sample]
    header = find_header([row for _, _, row in sample], settings.no_header, places)
    skipped = sample[header.first_data_row - 1][1] if header.first_data_row else 0
    body = Passage(opening.text.split("\n", skipped)[-1], skipped + 1)

    def block_of(numbered: tuple[int, Passage]) -> Block | None:
        number, passage = numbered
        block = None
        if number >= PASSAGES_BEFORE_NUMBA:
            from binsim_db.ingest.readers.plain_cells import plain_block

            block = plain_block(passage, delimiter, len(header.names), file.name)
        block = block or _parsed(passage, delimiter, len(header.names), file.name)
        return block and block.tidied(guarded=True)

    blocks = filter(None, mapped(block_of, enumerate(chain([body], passages)), MOST_THREADS))
    names = [from_spreadsheet(name) for name in header.names]
    return Table(file.name, names, blocks, decimal_comma=delimiter == ";", remark=header.remark)


def _records(passage: Passage, delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each record that is not empty, after its first and last line."""
    reader = csv.reader(io.StringIO(passage.text), delimiter=delimiter, skipinitialspace=True)
    line = passage.first_line
    try:
        for row in reader:
            following = passage.first_line + reader.line_num
            if any(cell.strip() for cell in row):
                yield line, following - 1, row
            line = following
    except csv.Error as error:
        raise LimitError(f"Line {line} cannot be read: {error}.") from error


def _sample(opening: Passage, delimiter: str) -> list[tuple[int, int, list[str]]]:
    """The leading comments, and enough rows to tell a title from the header."""
    sample, rows, cells = [], 0, 0
    for record in _records(opening, delimiter):
        sample.append(record)
        rows += bool(rows) or not is_comment(record[2])
        cells += len(record[2])
        if rows >= SAMPLE_ROWS or (rows >= FEWEST_SAMPLE_ROWS and cells > SAMPLE_CELLS):
            break
    return sample


def _fit(opening: Passage, delimiter: str) -> tuple[float, int]:
    """How evenly a delimiter divides the first rows, and into how many cells."""
    if delimiter not in opening.text:
        return 0, 0
    everything = [row for _, _, row in _sample(opening, delimiter)]
    rows = list(dropwhile(is_comment, everything)) or everything[-1:]
    length = usual_length(rows) if rows else 0
    if length < 2:
        return 0, 0
    return sum(length - 1 <= len(row) <= length + 1 and filled(row) > 1 for row in rows) / len(rows), length


def _whole_records(passages: Iterator[Passage], delimiter: str, source: str) -> Iterator[Passage]:
    """Joins passages that were cut inside a quoted cell."""
    inside_cell = f'(?<=[^{re.escape(delimiter)}\\n])(?<!{re.escape(delimiter)} )"'
    # Atomic groups, because in Python 3.11.2 a group's possessive repeat can match wrongly.
    closed = re.compile(f'(?>(?:[^"]++|{inside_cell}|"(?>(?:[^"]++|"")*)")*)')
    for passage in passages:
        # Matching is slow, so it is kept for an odd number of quotes, and for the file's short last passage.
        while '"' in passage.text and (len(passage.text) < PASSAGE_CHARACTERS or passage.text.count('"') % 2):
            end = match.end() if (match := closed.match(passage.text)) else 0
            if end == len(passage.text):
                break
            more = next(passages, None)
            if more is None or len(passage.text) - end > MAX_LINE_CHARACTERS:
                raise InputError(f"{source}, line {passage.line_at(end)}: a quote is opened and not closed.")
            passage = Passage(passage.text + more.text, passage.first_line)
        yield passage


def _parsed(passage: Passage, delimiter: str, columns: int, source: str) -> Block | None:
    spaces_before_quotes = '"' in passage.text and f'{delimiter} "' in passage.text
    if passage.text and columns <= ARROW_COLUMNS and not spaces_before_quotes:
        try:
            return _parsed_by_arrow(passage, delimiter, columns, source)
        except pa.ArrowInvalid:
            pass  # some row is of another length, which may be harmless
    lines, rows = [], []
    for line, _, row in _records(passage, delimiter):
        if len(row) < columns or (len(row) > columns and filled(row[columns:])):
            raise InputError(
                f"{source}, line {line}: the row has {counted(len(row), 'cell')}, and the header {columns}. "
                "If each line is a list of items, give --format baskets; else check the row and --delimiter."
            )
        lines.append(line)
        rows.append(row[:columns])
    return Block.of_rows(rows, Places(source, "line", np.array(lines))) if rows else None


def _parsed_by_arrow(passage: Passage, delimiter: str, columns: int, source: str) -> Block:
    data = passage.text.encode()
    names = [str(column) for column in range(columns)]
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    places = Places.run(source, "line", passage.first_line, table.num_rows)
    block = Block.of_columns([chunk for column in table.columns for chunk in column.chunks], places)
    breaks = pc.count_substring(block.texts, "\n").to_numpy()
    if breaks.any():
        places.numbers[1:] += np.cumsum(breaks[block.codes].sum(axis=0))[:-1]
    return block
