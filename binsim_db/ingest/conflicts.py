"""Two versions of the same objects: how they differ, and what they are when merged."""

import json
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from binsim_db.batch import Batch, Indices, PackedBits
from binsim_db.exact_json import json_text, json_value
from binsim_db.ingest.arrays import TEXT, mask_of, texts_of


def unknown_of(batch: Batch) -> PackedBits:
    return np.zeros_like(batch.present) if batch.unknown is None else batch.unknown


def _metadata_of(batch: Batch) -> pa.Array:
    return pa.nulls(len(batch), TEXT) if batch.metadata is None else batch.metadata


def _fields(text: str | None) -> dict[str, Any]:
    return dict(json_value(text or "{}"))


def _comparable(text: str | None) -> dict[str, Any]:
    """Each number is wrapped, because Python takes 1 for true."""
    return dict(json.loads(text or "{}", parse_int=lambda n: (Decimal(n),), parse_float=lambda n: (Decimal(n),)))


def _differing_bits(old: Batch, new: Batch) -> PackedBits:
    return (old.present ^ new.present) | (unknown_of(old) ^ unknown_of(new))


def differ(old: Batch, new: Batch) -> NDArray[np.bool_]:
    """Row by row."""
    different: NDArray[np.bool_] = np.asarray(_differing_bits(old, new).any(axis=1))
    before, after = _metadata_of(old).fill_null("{}"), _metadata_of(new).fill_null("{}")
    rows = np.flatnonzero(mask_of(pc.not_equal(before, after)) & ~different)
    pairs = zip(before.take(rows).to_pylist(), after.take(rows).to_pylist(), strict=True)
    different[rows] = [_comparable(one) != _comparable(other) for one, other in pairs]
    return different


def first_difference(old: Batch, new: Batch) -> int | str:
    """Between two single objects: an attribute's position, or else a metadata field."""
    if (bits := np.unpackbits(_differing_bits(old, new)[0])).any():
        return int(bits.argmax())
    before, after = (_comparable(_metadata_of(batch)[0].as_py()) for batch in (old, new))
    return next(field for field in after | before if before.get(field, ...) != after.get(field, ...))


def merged(old: Batch, new: Batch, only_listed: PackedBits) -> Batch:
    """`old`, with whatever `new` states. Of the attributes in `only_listed`, it does not state absence."""
    silent = unknown_of(new) | (~new.present & only_listed)
    present = new.present | (old.present & silent)
    unknown = unknown_of(old) & silent
    metadata = old.metadata
    if new.metadata is not None:
        pairs = zip(_metadata_of(old).to_pylist(), new.metadata.to_pylist(), strict=True)
        metadata = texts_of([json_text(_fields(a) | _fields(b)) if a and b else a or b for a, b in pairs])
    return Batch(old.keys, old.width, present, unknown if unknown.any() else None, metadata)


def with_rows(batch: Batch, rows: Indices, values: Batch) -> Batch:
    """`batch` with some rows overwritten, in place where that can be done. `rows` ascend."""
    batch.present[rows] = values.present
    unknown = batch.unknown
    if unknown is not None or values.unknown is not None:
        unknown = unknown_of(batch)
        unknown[rows] = unknown_of(values)
    metadata = batch.metadata
    if values.metadata is not None:
        chosen = np.zeros(len(batch), np.bool_)
        chosen[rows] = True
        metadata = pc.replace_with_mask(_metadata_of(batch), pa.array(chosen), values.metadata)
    return Batch(batch.keys, batch.width, batch.present, unknown, metadata)
