"""Turns a sheet whose objects are its columns."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from binsim_db.bits.arrays import encoded, texts_of
from binsim_db.formats.table import Locations, TextBlock, TextTable, rows_per_block
from binsim_db.ingest.sheets.sheet import Sheet

BLOCKS_PER_PASS = 8


def transposed(sheet: Sheet, name_column: int) -> TextTable:
    """The header becomes the keys, and `name_column` the header."""
    names = [name or "" for page in sheet.pages for name in page.block.column(name_column).to_pylist()]
    objects = [column for column in sheet.columns if column != name_column]
    header = [sheet.names[name_column], *names]
    return TextTable(
        sheet.source, header, _blocks(sheet, objects), None, 0, sheet.table.decimal_comma, notes=sheet.notes
    )


def _blocks(sheet: Sheet, objects: Sequence[int]) -> Iterator[TextBlock]:
    step = rows_per_block(sheet.pages.rows)
    for start in range(0, len(objects), step * BLOCKS_PER_PASS):
        block = _gathered(sheet, np.array(objects[start : start + step * BLOCKS_PER_PASS]))
        yield from (block.take(slice(first, first + step)) for first in range(0, len(block), step))


def _gathered(sheet: Sheet, columns: np.ndarray) -> TextBlock:
    keys = ["" if column in sheet.unnamed else sheet.table.names[column].strip() for column in columns]
    parts = [(np.arange(len(columns))[np.newaxis], texts_of(keys))]
    for page in sheet.pages:
        codes = page.block.codes[columns].T
        used = np.zeros(len(page.block.texts), np.bool_)
        used[codes] = True
        parts.append(((np.cumsum(used) - 1).astype(codes.dtype)[codes], page.block.texts.filter(used)))
    united, texts = encoded(pa.concat_arrays([part for _, part in parts]))
    united = united.astype(np.min_scalar_type(len(texts)))
    starts = np.cumsum([0, *(len(part) for _, part in parts)])
    cells = np.concatenate([united[start:][codes] for start, (codes, _) in zip(starts, parts, strict=False)])
    return TextBlock(cells, texts, Locations(sheet.source, "column", columns + 1))
