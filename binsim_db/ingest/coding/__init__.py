"""From a table to bits, as its reading says. New attributes and labels go into the codebook, and nowhere else."""

from collections.abc import Iterator

from binsim_db.formats.table import BitTable, ItemTable
from binsim_db.ingest.coding.bits import code_bit_column, code_bit_table
from binsim_db.ingest.coding.codebook import Codebook
from binsim_db.ingest.coding.items import code_item_columns, code_item_table
from binsim_db.ingest.coding.molecules import code_structures
from binsim_db.ingest.coding.rows import CodedRows, InvalidRows
from binsim_db.ingest.coding.wide import code_wide
from binsim_db.ingest.reading import BitLayout, ItemColumnsLayout, ItemListLayout, Reading, StructureLayout, WideLayout
from binsim_db.ingest.sheets.sheet import Sheet


def coded_rows(
    table: Sheet | ItemTable | BitTable, reading: Reading, codebook: Codebook
) -> Iterator[CodedRows | InvalidRows]:
    """Each part is as wide as the codebook is when it is given."""
    match table, reading.layout:
        case Sheet() as sheet, WideLayout() as wide:
            return code_wide(sheet, reading, wide, codebook)
        case Sheet() as sheet, ItemColumnsLayout() as item_columns:
            return code_item_columns(sheet, reading, item_columns, codebook)
        case Sheet() as sheet, BitLayout() as bit_column:
            return code_bit_column(sheet, reading, bit_column, codebook)
        case Sheet() as sheet, StructureLayout() as structures:
            return code_structures(sheet, reading, structures, codebook)
        case ItemTable() as lists, ItemListLayout() as items:
            return code_item_table(lists, reading, items, codebook)
        case BitTable() as strings, BitLayout() as bits:
            return code_bit_table(strings, bits, codebook)
    raise TypeError(f"A {type(reading.layout).__name__} is no reading of a {type(table).__name__}.")
