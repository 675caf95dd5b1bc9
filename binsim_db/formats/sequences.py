"""A Python list or mapping, each of whose values is a basket of items, a row of bits or an RDKit fingerprint."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from binsim_db.bits.arrays import TEXT, row_slices
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.formats.common.values import LISTS, text_of
from binsim_db.formats.matrices import MATRIX_OPTIONS, keys_of, matrix_table
from binsim_db.formats.table import BitTable, Expected, ItemBlock, ItemTable, Locations, check_columns, check_options

ENTRY_BYTES = 320  # what a basket is reckoned to take
_BITS = {0: 0.0, 1: 1.0, "0": 0.0, "1": 1.0}
_AS_BASKETS = f"If they are lists of items, give {option('format', 'baskets')}."


@contextmanager
def read(given: Any, options: IngestOptions, expected: Expected) -> Iterator[ItemTable | BitTable]:
    is_mapping = isinstance(given, Mapping)
    source = "the mapping" if is_mapping else "the list"
    check_options(options, MATRIX_OPTIONS - {"keys", "no_id", "transpose"} if is_mapping else MATRIX_OPTIONS, source)
    rows = list(given.values() if is_mapping else given)
    options = replace(options, keys=list(given)) if is_mapping else options
    table: ItemTable | BitTable
    if any(hasattr(row, "ToBitString") for row in rows[:100]):
        table = _fingerprints(rows, source, options)
    else:
        names = map(quoted, given) if is_mapping else (f"entry {number + 1}" for number in range(len(rows)))
        rows = list(map(_listed, rows, names, strict=True))
        if options.format is None and _are_bits(rows, source, options, expected):
            table = matrix_table(_matrix(rows, source), source, options)
        else:
            check_options(options, {"keys", "no_id"}, "lists of items")
            table = baskets(rows, source, "entry", options)
    yield replace(table, key_origin="the mapping's keys") if is_mapping else table


def baskets(rows: Sequence[Iterable[Any]], source: str, unit: str, options: IngestOptions) -> ItemTable:
    keys = keys_of(options, len(rows), source)

    def blocks() -> Iterator[ItemBlock]:
        for part in row_slices(len(rows), ENTRY_BYTES):
            locations = Locations.consecutive(source, unit, part.start + 1, part.stop - part.start)
            names = pa.array([_item_names(items) for items in rows[part]], pa.large_list(TEXT))
            yield ItemBlock(locations, None if keys is None else keys[part], names)

    return ItemTable(source, blocks(), None if keys is None else "the keys given")


def _listed(row: Any, name: str) -> Any:
    if isinstance(row, LISTS) and getattr(row, "ndim", 1) == 1:
        return row
    if isinstance(row, np.ndarray) or hasattr(row, "toarray"):
        cells = np.asarray(row if isinstance(row, np.ndarray) else row.toarray())
        if cells.ndim and cells.size == cells.shape[-1]:
            return cells.ravel()
    elif isinstance(row, Iterable) and not isinstance(row, str | bytes | Mapping):
        return list(row)
    raise InputError(f"The items of {name} must be a list or a set, not {type(row).__name__}.")


def _item_names(items: Iterable[Any]) -> list[str | None]:
    names = [text_of(item) for item in items]
    # A set's order changes from run to run, and the attributes' positions should not.
    return sorted(names, key=str) if isinstance(items, set | frozenset) else names


def _are_bits(rows: Sequence[Any], source: str, options: IngestOptions, expected: Expected) -> bool:
    """A basket names each item once, so a row that repeats 0 or 1 is no basket. Nor is a row of booleans."""
    if options.packed or options.presence or options.attributes is not None:
        return True
    if any(isinstance(row, set | frozenset) for row in rows) or not any(map(len, rows)):
        return False
    is_even, only_bits, is_plain = len(set(map(len, rows))) == 1, True, False
    for row in rows:
        cells = row.tolist() if isinstance(row, np.ndarray) else row
        if not all(isinstance(cell, Real | np.bool_) or cell in ("0", "1") for cell in cells if text_of(cell)):
            return False
        bits = [_BITS.get(cell) for cell in cells if text_of(cell)]
        only_bits &= None not in bits
        if not only_bits and not is_even:
            return False
        is_plain |= bits.count(0) > 1 or bits.count(1) > 1 or any(isinstance(c, bool | np.bool_) for c in cells[:1])
        if is_plain and is_even:
            return True
    if only_bits and is_even and not expected.is_open:
        raise InputError(
            f"The values of {source} could be rows of bits, or items called 0 and 1. "
            f"If they are bits, give them as booleans. {_AS_BASKETS}"
        )
    return is_plain


def _matrix(rows: Sequence[Any], source: str) -> Any:
    if len(lengths := set(map(len, rows))) > 1:
        raise InputError(
            f"The values of {source} look like rows of bits, but have from {min(lengths):,} to {max(lengths):,} cells. "
            f"Nothing is padded or cut. {_AS_BASKETS}"
        )
    if (matrix := np.array(rows)).dtype.kind in "biuf":
        return matrix
    try:
        return np.array([[cell if text_of(cell) else np.nan for cell in row] for row in rows], float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The values of {source} are not all rows of bits: {error}. {_AS_BASKETS}") from error


def _fingerprints(rows: Sequence[Any], source: str, options: IngestOptions) -> BitTable:
    check_options(options, {"keys", "no_id", "symmetric"}, "fingerprints")
    width, packed = None, []
    for number, row in enumerate(rows, 1):
        if not hasattr(row, "ToBitString"):
            raise InputError(f"{source}, entry {number}: a {type(row).__name__} is not a fingerprint.")
        width = width or row.GetNumBits()
        check_columns(width, source)
        if row.GetNumBits() != width:
            raise InputError(f"{source}, entry {number}: it has {row.GetNumBits():,} bits, and the first {width:,}.")
        packed.append(np.packbits(np.frombuffer(row.ToBitString().encode(), np.uint8) & 1))
    table = matrix_table(np.array(packed), source, replace(options, packed=True, width=width))
    return replace(table, is_fingerprint=True)
