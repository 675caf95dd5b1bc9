"""Parquet files."""

from collections.abc import Iterator
from json import JSONDecodeError

import pyarrow as pa
import pyarrow.parquet as pq

from binsim_db.core.errors import InputError
from binsim_db.ingest.parcel import Parcel
from binsim_db.ingest.readers.frames import read_batches
from binsim_db.ingest.readers.records import RECORDS_AT_ONCE, is_record_schema
from binsim_db.ingest.streams import File
from binsim_db.ingest.tables.table import rows_per_block
from binsim_db.ingest.target import Target


def read_parquet(file: File, target: Target) -> Iterator[Parcel]:
    with file.open_seekable() as stream:
        try:
            parquet = pq.ParquetFile(stream)
            schema = parquet.schema_arrow
            rows = RECORDS_AT_ONCE if is_record_schema(schema) else rows_per_block(len(schema))
            yield from read_batches(schema, parquet.iter_batches(rows, use_threads=False), file.name, target)
        except (pa.ArrowException, JSONDecodeError) as error:
            raise InputError(f"{file.name} cannot be read as Parquet: {error}") from error
