"""NumPy and SciPy matrices, and .npy files: a row for each object."""

from collections.abc import Iterator
from tokenize import TokenError
from typing import Any

import numpy as np

from binsim_db.bits.arrays import packed, row_slices, texts_of
from binsim_db.bits.batch import Batch, Indices, PackedBits, bytes_for
from binsim_db.core.errors import InputError
from binsim_db.core.messages import quoted
from binsim_db.core.words import fold
from binsim_db.ingest.parcel import Parcel, Places
from binsim_db.ingest.positions import add_plain_attributes, check_spare_bits, claim_width
from binsim_db.ingest.streams import File
from binsim_db.ingest.tables.values import text_of
from binsim_db.ingest.target import Target

MATRIX_OPTIONS = frozenset({"keys", "attributes", "packed", "width", "presence", "symmetric", "transpose", "no_id"})


def read_npy(file: File, target: Target) -> Iterator[Parcel]:
    with file.open_seekable() as stream:
        try:
            matrix = np.lib.format.open_memmap(file.path, "r") if file.is_plain else np.lib.format.read_array(stream)
        except (ValueError, MemoryError, SyntaxError, TokenError) as error:
            raise InputError(f"{file.name} is not a .npy file of numbers: {error}") from error
    return read_matrix(matrix, file.name, target)


def read_matrix(matrix: Any, source: str, target: Target) -> Iterator[Parcel]:
    settings = target.settings
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"{source} is {matrix.ndim}-D {matrix.dtype}; it must be 2-D, of booleans or numbers.")
    matrix = matrix.T if settings.transpose else matrix
    is_sparse = not isinstance(matrix, np.ndarray)
    matrix = matrix.tocsr() if is_sparse else matrix
    count, width = matrix.shape[0], _width(matrix, source, target)
    keys = None if settings.keys is None else texts_of([text_of(key) for key in settings.keys])
    if keys is not None:
        _check_count("keys", len(keys), count, "rows", source)
        target.use_keys("the keys given")
    positions = _positions(width, source, target)
    row_bytes = bytes_for(target.width) if is_sparse and positions is None else 4 * target.width
    for rows in row_slices(count, matrix.shape[1] if settings.packed and positions is None else row_bytes):
        places = Places.run(source, "row", rows.start + 1, rows.stop - rows.start)
        unknown = None
        if settings.packed:
            present = np.array(matrix[rows], order="C")
            check_spare_bits(present, width, places)
        else:
            present, unknown = (_from_sparse if is_sparse else _from_dense)(matrix[rows], places, settings.presence)
        if positions is not None:
            present = _moved(present, positions, target.width, 0)
            unknown = _moved(np.zeros_like(present) if unknown is None else unknown, positions, target.width, 1)
        some_keys = target.numbers(len(places)) if keys is None else keys[rows]
        unknown = unknown if unknown is not None and unknown.any() else None
        yield Parcel(Batch(some_keys, target.width, present, unknown), places)


def _width(matrix: Any, source: str, target: Target) -> int:
    settings, columns = target.settings, int(matrix.shape[1])
    if not settings.packed:
        if settings.width is not None:
            raise InputError("--width needs --packed.")
        return columns
    if not isinstance(matrix, np.ndarray) or matrix.dtype != np.uint8:
        raise InputError(f"--packed takes rows of uint8, as numpy.packbits gives them; {source} is {matrix.dtype}.")
    if settings.width is not None and bytes_for(settings.width) != columns:
        raise InputError(f"--width is {settings.width:,}, and the rows of {source} have {8 * columns:,} bits.")
    return 8 * columns if settings.width is None else settings.width


def _check_count(what: str, given: int, needed: int, unit: str, source: str) -> None:
    if given != needed:
        raise InputError(f"There are {given:,} {what} for the {needed:,} {unit} of {source}.")


def _positions(width: int, source: str, target: Target) -> list[int] | None:
    """Where each column goes in the collection; None if they are just in its order."""
    if target.settings.attributes is None:
        claim_width(target, width, source)
        return None
    names = [(text_of(name) or "").strip() for name in target.settings.attributes]
    _check_count("attribute names", len(names), width, "columns", source)
    seen = {""}
    for name in names:
        if fold(name) in seen:
            raise InputError(f"The attribute name {quoted(name)} is blank or repeated.")
        seen.add(fold(name))
    positions = add_plain_attributes(target, names, source)
    return None if positions == list(range(target.width)) else positions


def _moved(bits: PackedBits, positions: list[int], width: int, elsewhere: int) -> PackedBits:
    cells = np.full((len(bits), width), elsewhere, np.uint8)
    cells[:, positions] = np.unpackbits(bits, axis=1, count=len(positions))
    return np.packbits(cells, axis=1)


def _strays(values: Any, presence: bool) -> Any:
    """NaN is none: it stands for unknown."""
    return values < 0 if presence else (values != 0) & (values != 1) & (values == values)


def _stray_error(value: Any, row: int, column: int, places: Places) -> InputError:
    return InputError(
        f"{places.of(row)}, column {column}: {quoted(text_of(value))} is not 0 or 1. Give --presence to read "
        "every number above 0 as present, or --packed for rows from numpy.packbits."
    )


def _from_dense(cells: Any, places: Places, presence: bool) -> tuple[PackedBits, PackedBits | None]:
    masked, cells = np.ma.getmask(cells), np.asarray(np.ma.filled(cells, 0))
    if cells.dtype.kind != "b":
        strays = _strays(cells, presence)
        if strays.any():
            row, column = np.argwhere(strays)[0]
            raise _stray_error(cells[row, column], row, column, places)
    unknown = np.isnan(cells) | masked if cells.dtype.kind == "f" else masked
    return _packed_rows(cells > 0), _packed_rows(unknown) if unknown.any() else None


def _packed_rows(cells: Any) -> PackedBits:
    return np.ascontiguousarray(np.packbits(cells, axis=1))


def _from_sparse(cells: Any, places: Places, presence: bool) -> tuple[PackedBits, PackedBits | None]:
    cells = cells.copy()
    cells.sum_duplicates()
    rows: Indices = np.repeat(np.arange(len(places)), np.diff(cells.indptr))
    for entry in np.flatnonzero(_strays(cells.data, presence))[:1]:
        raise _stray_error(cells.data[entry], rows[entry], cells.indices[entry], places)

    def where(chosen: Any) -> PackedBits:
        return packed(rows[chosen], cells.indices[chosen], *cells.shape)

    unknown = cells.data != cells.data
    return where(cells.data > 0), where(unknown) if unknown.any() else None
