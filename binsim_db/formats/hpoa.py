"""The Human Phenotype Ontology's annotations: a table with a row for each disease and finding."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pyarrow.compute as pc

from binsim_db.core.ingest_options import IngestOptions
from binsim_db.formats import csv
from binsim_db.formats.files import File
from binsim_db.formats.table import Expected, ItemTable, TextBlock, TextTable

# No patient of those examined, no per cent, and the term "Excluded".
_NEVER = r"^\s*(0/[0-9]+|0(\.0*)?%|HP:0040285)\s*$"


@contextmanager
def read(file: File, options: IngestOptions, expected: Expected) -> Iterator[TextTable | ItemTable]:
    """The file denies a finding by the qualifier NOT, or by a frequency of zero. Here both have the qualifier."""
    with csv.read(file, options, expected) as table:
        if isinstance(table, TextTable) and {"qualifier", "frequency"} <= set(table.names):
            qualifier, frequency = table.names.index("qualifier"), table.names.index("frequency")
            yield replace(table, blocks=(_denied(block, qualifier, frequency) for block in table.blocks))
        else:
            yield table


def _denied(block: TextBlock, qualifier: int, frequency: int) -> TextBlock:
    is_never = pc.match_substring_regex(block.column(frequency), _NEVER).fill_null(False)
    if not pc.any(is_never).as_py():
        return block
    columns = [block.column(column) for column in range(len(block.codes))]
    columns[qualifier] = pc.if_else(is_never, "NOT", columns[qualifier])
    return TextBlock.of_columns(columns, block.locations)
