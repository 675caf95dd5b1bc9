"""Codes strings of bits."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import first_true, row_slices, trimmed
from binsim_db.bits.batch import Indices
from binsim_db.bits.sparse import BitRows, SparseBits, repeated, with_ones_at
from binsim_db.core.errors import InputError
from binsim_db.core.messages import quoted
from binsim_db.core.words import NO_LABEL, YES_LABEL, fold
from binsim_db.formats.common.bit_strings import from_characters, from_hex, from_integers
from binsim_db.formats.table import BitBlock, BitTable, Locations, TextBlock
from binsim_db.ingest.coding.codebook import Codebook
from binsim_db.ingest.coding.rows import CodedRows
from binsim_db.ingest.reading import BitLayout, Reading
from binsim_db.ingest.sheets.metadata import metadata_of
from binsim_db.ingest.sheets.sheet import Page, Sheet


def code_bit_table(table: BitTable, layout: BitLayout, codebook: Codebook) -> Iterator[CodedRows]:
    return code_bit_blocks(table.blocks, table.source, layout, codebook)


def code_bit_column(sheet: Sheet, reading: Reading, layout: BitLayout, codebook: Codebook) -> Iterator[CodedRows]:
    def decoded(page: Page) -> BitBlock:
        assert layout.column is not None
        assert layout.width is not None
        texts, cells = bit_texts(sheet, page.block, layout.column, layout.notation)
        unknown = None
        if layout.notation == "hex":
            present = from_hex(
                texts, layout.width, cells, fingerprint_order=reading.traits.remembered.hex_order == "fps"
            )
        elif layout.notation == "int64":
            present = from_integers(texts, cells)
        else:
            present, unknown = from_characters(texts, layout.width, cells)
        keys = None if reading.key_column is None else page.block.column(reading.key_column)
        return BitBlock(page.block.locations, keys, present, unknown, metadata_of(sheet, page, reading.fields))

    return code_bit_blocks(map(decoded, sheet.pages), sheet.source, layout, codebook)


def bit_texts(sheet: Sheet, block: TextBlock, column: int, notation: str) -> tuple[pa.Array, Locations]:
    """A column's cells without a prefix such as 0x, and where they stand."""
    texts = trimmed(block.column(column)).fill_null("")
    if notation == "hex":
        texts = pc.replace_substring_regex(texts, r"^(0[xX]|\\x)", "")
    return texts, replace(block.locations, source=f"{sheet.source}, column {quoted(sheet.names[column])}")


def code_bit_blocks(
    blocks: Iterable[BitBlock], source: str, layout: BitLayout, codebook: Codebook
) -> Iterator[CodedRows]:
    if layout.width is None:
        return
    positions, width = np.array(_positions(layout, source, codebook), np.int32), codebook.width
    is_in_order = np.array_equal(positions, np.arange(width))
    lacking = np.setdiff1d(np.arange(width), positions)
    lacking_bytes = repeated(lacking, 1, width).nbytes
    spare = 255 >> (layout.width % 8 or 8)
    for block in blocks:
        if isinstance(block.present, np.ndarray) and (row := first_true(block.present[:, -1:] & spare)) is not None:
            raise InputError(f"{block.locations.of(row)}: a bit is set beyond the {layout.width:,} that there are.")
        if is_in_order:
            yield CodedRows(block, width)
            continue
        for rows in row_slices(len(block.locations), lacking_bytes if isinstance(block.present, SparseBits) else width):
            keys, metadata = (None if column is None else column[rows] for column in (block.keys, block.metadata))
            present, unknown = (
                _moved(block.present[rows], positions, width),
                repeated(lacking, rows.stop - rows.start, width),
            )
            if block.unknown is not None:
                unknown = unknown | _moved(block.unknown[rows], positions, width)
            yield CodedRows(BitBlock(block.locations.take(rows), keys, present, unknown, metadata, block.fields), width)


def _positions(layout: BitLayout, source: str, codebook: Codebook) -> list[int]:
    """Where each bit goes in the collection."""
    if layout.names is None:
        codebook.mark_used(sorted(codebook.attributes(), key=lambda attribute: attribute.position))
        return list(range(codebook.width))
    positions = []
    for name, found in zip(layout.names, codebook.find(layout.names), strict=True):
        is_symmetric = "*" in layout.symmetric or fold(name) in layout.symmetric
        attribute = codebook.use(name, "symmetric" if is_symmetric else "asymmetric", source, unknown_before=True)
        if is_symmetric and found is None:
            codebook.relabel(attribute, YES_LABEL, NO_LABEL)
        positions.append(attribute.position)
    return positions


def _moved(bits: BitRows, positions: Indices, width: int) -> BitRows:
    if isinstance(bits, SparseBits):
        rows, columns = bits.cells()
        return with_ones_at(rows, positions[columns], len(bits), width)
    cells = np.zeros((len(bits), width), np.uint8)
    cells[:, positions] = np.unpackbits(bits, axis=1, count=len(positions))
    return np.packbits(cells, axis=1)
