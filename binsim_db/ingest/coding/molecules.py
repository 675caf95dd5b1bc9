"""Codes structures as their fingerprints."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from binsim_db.bits.arrays import texts_of, trimmed
from binsim_db.bits.batch import bytes_for
from binsim_db.bits.fingerprint_pool import JOB_STRUCTURES, fingerprinted
from binsim_db.bits.fingerprints import Fingerprints, Job
from binsim_db.core.errors import InputError
from binsim_db.core.messages import option, quoted
from binsim_db.formats.common.bit_strings import reverse_each_byte
from binsim_db.formats.common.json_columns import json_objects, json_strings
from binsim_db.formats.table import BitBlock
from binsim_db.ingest.coding.bits import code_bit_blocks
from binsim_db.ingest.coding.codebook import Codebook
from binsim_db.ingest.coding.rows import CodedRows, InvalidRows
from binsim_db.ingest.reading import Reading, StructureLayout
from binsim_db.ingest.sheets.metadata import json_values
from binsim_db.ingest.sheets.sheet import Page, Sheet


def code_structures(
    sheet: Sheet, reading: Reading, layout: StructureLayout, codebook: Codebook
) -> Iterator[CodedRows | InvalidRows]:
    are_molblocks = sheet.table.has_molblocks
    invalid, first_fault = 0, ""

    def jobs() -> Iterator[tuple[Page, Job]]:
        for page in sheet.pages:
            for start in range(0, len(page.block), JOB_STRUCTURES):
                part = Page(page.block.take(slice(start, start + JOB_STRUCTURES)), page.meanings)
                cells = part.block.column(layout.column).fill_null("")
                yield part, Job(layout.recipe, (cells if are_molblocks else trimmed(cells)).to_pylist(), are_molblocks)

    def blocks(results: Iterator[tuple[Page, Fingerprints | None]]) -> Iterator[BitBlock]:
        nonlocal invalid, first_fault
        for page, made in results:
            if made is None:
                raise InputError(
                    f"{page.block.locations.of(0)}: RDKit stopped at this structure or one of the next "
                    f"{len(page.block) - 1:,}. Look for a very large one, or free some memory."
                )
            if made.faults:
                row, reason = next(iter(made.faults.items()))
                what = "the structure" if are_molblocks else quoted(page.block.cell(layout.column, row) or "")
                fault = f"{page.block.locations.of(row)}: {what} cannot be read: {reason.rstrip('.')}."
                if not layout.skips_invalid:
                    raise InputError(f"{fault} Mend it, or give {option('skip_invalid', True)} to leave such out.")
                invalid, first_fault = invalid + len(made.faults), first_fault or fault
                page = Page(page.block.take(np.delete(np.arange(len(page.block)), list(made.faults))), page.meanings)
            if len(page.block):
                yield _block(sheet, page, made, reading, layout)

    with closing(fingerprinted(jobs(), sheet.pages.rows)) as results:
        yield from code_bit_blocks(blocks(results), sheet.source, layout.bits, codebook)
    if invalid == sheet.pages.rows > 0:
        raise InputError(f"{first_fault} Nor can any other structure of {sheet.source}.")
    if invalid:
        yield InvalidRows(invalid, first_fault)


def _block(sheet: Sheet, page: Page, made: Fingerprints, reading: Reading, layout: StructureLayout) -> BitBlock:
    """Wherever a structure is kept, as a field or as the key, it is kept as SMILES."""
    smiles = texts_of(made.smiles) if sheet.table.has_molblocks else trimmed(page.block.column(layout.column))
    values = [
        (field.name, json_strings(smiles) if field.column == layout.column else json_values(sheet, page, field))
        for field in reading.fields
    ]
    key = reading.key_column
    keys = None if key is None else smiles if key == layout.column else page.block.column(key)
    bits = np.frombuffer(made.bits, np.uint8).reshape(-1, bytes_for(layout.recipe.width))
    return BitBlock(page.block.locations, keys, reverse_each_byte(bits), None, json_objects(values))
