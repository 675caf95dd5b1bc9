"""Picks the reader for each source. A reader is imported only when it is needed."""

import os
from collections.abc import Generator, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc

from binsim_db.bits.arrays import lengths_of, mask_of, matching
from binsim_db.core.errors import InputError, LimitError
from binsim_db.core.limits import MAX_KEY_BYTES, MAX_METADATA_BYTES
from binsim_db.core.messages import quoted
from binsim_db.ingest.parcel import Parcel
from binsim_db.ingest.streams import File
from binsim_db.ingest.target import Target

FORMATS_BY_EXTENSION = {
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".xls": "xlsx",  # to be told that it is not one
    ".parquet": "parquet",
    ".pq": "parquet",
    ".json": "jsonl",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".baskets": "baskets",
    ".basket": "baskets",
    ".fps": "fps",
    ".npy": "npy",
}
TRANSPOSED_EXTENSION = ".rtab"


def read_source(source: Any, target: Target) -> Generator[Parcel, None, None]:
    """Checked parcels, each as wide as the collection is when it is read."""
    try:
        for parcel in _parcels(source, target):
            if len(parcel.batch):
                _check(parcel)
                yield parcel
    except UnicodeError as error:  # half of a surrogate pair, which JSON and Python can spell
        raise InputError(f"The input holds text that is not Unicode: {error}.") from error


def _parcels(source: Any, target: Target) -> Iterator[Parcel]:
    settings = target.settings
    if (source is None) == (settings.query is None):
        raise InputError("Give either a source to read, or --query.")
    if isinstance(source, str | os.PathLike):
        source = [source]
    if settings.query is not None:
        from binsim_db.ingest.layouts.choice import TABLE_OPTIONS, items_column, read_table
        from binsim_db.ingest.readers.query import query_table

        target.allow_only({*TABLE_OPTIONS, "query"}, "--query")
        with query_table(target.connection, settings.query, items_column(target)) as table:
            yield from read_table(table, target)
    elif isinstance(source, list | tuple) and source and all(isinstance(p, str | os.PathLike) for p in source):
        for path in source:
            yield from _read_file(File(os.fsdecode(path)), target)
    elif isinstance(source, Mapping):
        from binsim_db.ingest.readers.baskets import read_mapping

        target.allow_only((), "a mapping of key to items")
        yield from read_mapping(source, target)
    elif isinstance(source, np.ndarray) or hasattr(source, "tocsr"):
        from binsim_db.ingest.readers.matrices import MATRIX_OPTIONS, read_matrix

        target.allow_only(MATRIX_OPTIONS, "a matrix")
        yield from read_matrix(source, "the matrix", target)
    else:
        from binsim_db.ingest.layouts.choice import TABLE_OPTIONS
        from binsim_db.ingest.readers.frames import is_frame, read_frame

        if not is_frame(source):
            raise InputError(
                f"A {type(source).__name__} cannot be read. Give paths, a data frame, "
                "a NumPy or SciPy matrix, or a mapping of key to items."
            )
        target.allow_only(TABLE_OPTIONS, "a data frame")
        yield from read_frame(source, target)


def _read_file(file: File, target: Target) -> Iterator[Parcel]:
    form = target.settings.format or FORMATS_BY_EXTENSION.get(file.extension, "csv")
    if form not in (known := {"csv", *FORMATS_BY_EXTENSION.values()}):
        raise InputError(f"The format is one of {', '.join(sorted(known))}, not {quoted(form)}.")
    what = f"the {form} format"
    if form == "fps":
        from binsim_db.ingest.readers.fps import read_fps

        target.allow_only({"encoding", "symmetric"}, what)
        return read_fps(file, target)
    if form == "baskets":
        from binsim_db.ingest.readers.baskets import read_baskets

        target.allow_only({"encoding", "delimiter", "no_header", "no_id"}, what)
        return read_baskets(file, target)
    if form == "npy":
        from binsim_db.ingest.readers.matrices import MATRIX_OPTIONS, read_npy

        target.allow_only(MATRIX_OPTIONS, what)
        return read_npy(file, target)
    return _read_table_file(file, form, target)


def _read_table_file(file: File, form: str, target: Target) -> Iterator[Parcel]:
    from binsim_db.ingest.layouts.choice import TABLE_OPTIONS, read_table

    own = {
        "csv": {"encoding", "delimiter", "no_header"},
        "xlsx": {"sheet", "no_header"},
        "jsonl": {"encoding"},
    }
    target.allow_only(TABLE_OPTIONS | own.get(form, set()), f"the {form} format")
    if form == "parquet":
        from binsim_db.ingest.readers.parquet import read_parquet

        return read_parquet(file, target)
    if form == "jsonl":
        from binsim_db.ingest.readers.json_lines import read_json_lines

        return read_json_lines(file, target)
    if form == "xlsx":
        from binsim_db.ingest.readers.workbook import read_workbook

        return read_table(read_workbook(file, target), target)
    from binsim_db.ingest.readers.delimited import read_delimited

    return read_table(read_delimited(file, target.settings), target, transpose=file.extension == TRANSPOSED_EXTENSION)


def _check(parcel: Parcel) -> None:
    batch, places = parcel.batch, parcel.places
    lengths = lengths_of(batch.keys)
    for row in np.flatnonzero(lengths == 0)[:1]:
        raise InputError(f"{places.of(row)}: the key is blank. Fill it in, or give another --id, or --no-id.")
    for row in np.flatnonzero(lengths > MAX_KEY_BYTES)[:1]:
        key = quoted(batch.keys[row].as_py())
        raise LimitError(f"{places.of(row)}: the key {key} is longer than {MAX_KEY_BYTES:,} bytes.")
    for row in np.flatnonzero(mask_of(pc.match_substring(batch.keys, "\0")))[:1]:
        raise InputError(f"{places.of(row)}: a key cannot hold a zero byte.")
    if batch.metadata is not None:
        for row in np.flatnonzero(lengths_of(batch.metadata) > MAX_METADATA_BYTES)[:1]:
            raise LimitError(f"{places.of(row)}: the metadata is larger than {MAX_METADATA_BYTES:,} bytes.")
        for row in np.flatnonzero(matching(batch.metadata, r"[^\\](\\\\)*\\u0000"))[:1]:
            raise InputError(f"{places.of(row)}: metadata cannot hold a zero byte.")
