"""NumPy and SciPy matrices, with a row for each object."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from binsim_db.bits.arrays import first_true, row_slices, sized_slices, texts_of
from binsim_db.bits.batch import Indices, PackedBits, bytes_for
from binsim_db.bits.sparse import BitRows, most_bytes, with_ones_at
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.core.words import fold
from binsim_db.formats.common.values import text_of
from binsim_db.formats.table import BitBlock, BitTable, Expected, Locations, check_options

MATRIX_OPTIONS = frozenset({"keys", "attributes", "packed", "width", "presence", "symmetric", "transpose", "no_id"})


@contextmanager
def read(matrix: Any, options: IngestOptions, expected: Expected) -> Iterator[BitTable]:
    check_options(options, MATRIX_OPTIONS, "a matrix")
    yield matrix_table(matrix, "the matrix", options)


def matrix_table(matrix: Any, source: str, options: IngestOptions) -> BitTable:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"{source} is {matrix.ndim}-D {matrix.dtype}; it must be 2-D, of booleans or numbers.")
    matrix = matrix.T if options.transpose else matrix
    is_sparse = not isinstance(matrix, np.ndarray)
    matrix = matrix.tocsr() if is_sparse else matrix
    count, width = matrix.shape[0], _width(matrix, source, options)
    keys = keys_of(options, count, source)
    names = None if options.attributes is None else _names(options.attributes, width, source)

    def blocks() -> Iterator[BitBlock]:
        row_bytes = bytes_for(width) if options.packed else 4 * width
        for rows in (
            sized_slices(most_bytes(np.diff(matrix.indptr), width)) if is_sparse else row_slices(count, row_bytes)
        ):
            locations = Locations.consecutive(source, "row", rows.start + 1, rows.stop - rows.start)
            present: BitRows
            if options.packed:
                present, unknown = np.array(matrix[rows], order="C"), None
            else:
                present, unknown = (_sparse if is_sparse else _dense)(matrix[rows], locations, options.presence)
            yield BitBlock(locations, None if keys is None else keys[rows], present, unknown)

    return BitTable(source, blocks(), width, None if keys is None else "the keys given", names)


def keys_of(options: IngestOptions, count: int, source: str) -> pa.Array | None:
    keys = None if options.keys is None else texts_of([text_of(key) for key in options.keys])
    if keys is not None and len(keys) != count:
        raise InputError(f"There are {len(keys):,} keys for the {count:,} rows of {source}.")
    return keys


def _width(matrix: Any, source: str, options: IngestOptions) -> int:
    columns = int(matrix.shape[1])
    if not options.packed:
        if options.width is not None:
            raise InputError(f"{option('width')} needs {option('packed', True)}.")
        return columns
    if not isinstance(matrix, np.ndarray) or matrix.dtype != np.uint8:
        raise InputError(
            f"{option('packed')} takes rows of uint8, as numpy.packbits gives them; {source} is {matrix.dtype}."
        )
    if options.width is not None and bytes_for(options.width) != columns:
        raise InputError(f"{option('width')} is {options.width:,}, and the rows of {source} have {8 * columns:,} bits.")
    return 8 * columns if options.width is None else options.width


def _names(given: Iterable[object], width: int, source: str) -> list[str]:
    names = [(text_of(name) or "").strip() for name in given]
    if len(names) != width:
        raise InputError(f"There are {len(names):,} attribute names for the {width:,} columns of {source}.")
    seen = {""}
    for name in names:
        if fold(name) in seen:
            raise InputError(f"The attribute name {quoted(name)} is blank or repeated.")
        seen.add(fold(name))
    return names


def _is_stray(values: Any, presence: bool) -> Any:
    """NaN, which is the only value that differs from itself, is allowed: it stands for unknown."""
    return values < 0 if presence else (values != 0) & (values != 1) & (values == values)


def _stray_error(value: Any, row: int, column: int, locations: Locations) -> InputError:
    return InputError(
        f"{locations.of(row)}, column {column}: {quoted(text_of(value))} is not 0 or 1. "
        f"Give {option('presence', True)} to read every number above 0 as present, "
        f"or {option('packed', True)} for rows from numpy.packbits."
    )


def _dense(cells: Any, locations: Locations, presence: bool) -> tuple[PackedBits, PackedBits | None]:
    masked, cells = np.ma.getmask(cells), np.asarray(np.ma.filled(cells, 0))
    if cells.dtype.kind != "b" and (strays := _is_stray(cells, presence)).any():
        row, column = np.argwhere(strays)[0]
        raise _stray_error(cells[row, column], row, column, locations)
    unknown = np.isnan(cells) | masked if cells.dtype.kind == "f" else masked

    def pack(chosen: Any) -> PackedBits:
        return np.ascontiguousarray(np.packbits(chosen, axis=1))

    return pack(cells > 0), pack(unknown) if unknown.any() else None


def _sparse(cells: Any, locations: Locations, presence: bool) -> tuple[BitRows, BitRows | None]:
    cells = cells.copy()
    cells.sum_duplicates()
    rows: Indices = np.repeat(np.arange(len(locations)), np.diff(cells.indptr))
    if (entry := first_true(_is_stray(cells.data, presence))) is not None:
        raise _stray_error(cells.data[entry], rows[entry], cells.indices[entry], locations)
    unknown = cells.data != cells.data

    def pack(chosen: Any) -> BitRows:
        return with_ones_at(rows[chosen], cells.indices[chosen], *cells.shape)

    return pack(cells.data > 0), pack(unknown) if unknown.any() else None
