"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from json import JSONDecodeError
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.formats.common.described import DESCRIPTION_NAME
from binsim_db.formats.common.records import RECORDS_AT_ONCE, SCHEMA, is_record_schema
from binsim_db.formats.common.values import PERIOD
from binsim_db.formats.files import File
from binsim_db.formats.frames import arrow_table
from binsim_db.formats.table import TEXT_TABLE_OPTIONS, Expected, ItemTable, Table, check_options, rows_per_block

WRITES, WRITES_TEXT = ItemTable, False
ROW_GROUP_BYTES = 32_000_000


@contextmanager
def read(file: File, options: IngestOptions, expected: Expected) -> Iterator[Table]:
    check_options(options, TEXT_TABLE_OPTIONS, "the parquet format")
    with file.open_seekable() as stream:
        try:
            parquet = pq.ParquetFile(stream)
            if PERIOD.encode() in (parquet.schema_arrow.serialize().to_pybytes()):
                _learn_periods(file.name)
                parquet = pq.ParquetFile(stream)
            schema = parquet.schema_arrow
            rows = RECORDS_AT_ONCE if is_record_schema(schema) else rows_per_block(len(schema))
            batches = parquet.iter_batches(rows, use_threads=False)
            yield arrow_table(schema, batches, parquet.metadata.num_rows, file.name, options, expected)
        except (pa.ArrowException, JSONDecodeError) as error:
            raise InputError(f"{file.name} cannot be read as Parquet: {error}") from error


def _learn_periods(source: str) -> None:
    """Arrow takes a period for a bare number until pandas has converted one, and so has taught it the type."""
    try:
        import pandas
    except ImportError:
        raise InputError(f"{source} holds periods, which only pandas can read. Run: pip install pandas") from None
    pa.array(pandas.array([], "period[D]"))


def write(table: ItemTable, stream: BinaryIO, extension: str) -> None:
    schema = SCHEMA.with_metadata({DESCRIPTION_NAME: table.description}) if table.description else SCHEMA
    with pq.ParquetWriter(stream, schema, compression="zstd") as writer:
        group: list[pa.RecordBatch] = []
        for block in table.blocks:
            group.append(pa.record_batch([block.keys, block.present, block.unknown, block.metadata], schema))
            if sum(part.nbytes for part in group) > ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group.clear()
        if group:
            writer.write_table(pa.Table.from_batches(group))
