"""Two versions of the same objects: how they differ, and what they are when merged.

`binsim.put` does the same for a single object, in sql/write/writes.sql. tests/ingest/test_same_as_put.py holds the
two equal.
"""

import json
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from binsim_db.bits.arrays import mask_of, texts_of
from binsim_db.bits.batch import Batch, PackedBits
from binsim_db.bits.sparse import BitRows, as_sparse, without
from binsim_db.core.exact_json import json_text, json_value


def _wrapped(number: str) -> tuple[Decimal]:
    """Python holds 1 equal to True, and JSON does not. A number in a tuple equals only numbers."""
    return (Decimal(number),)


_FOR_COMPARING = json.JSONDecoder(parse_int=_wrapped, parse_float=_wrapped)


def _fields(text: str | None) -> dict[str, Any]:
    return dict(json_value(text or "{}"))


def _comparable(text: str | None) -> dict[str, Any]:
    return dict(_FOR_COMPARING.decode(text or "{}"))


def _differing_bits(old: Batch, new: Batch) -> BitRows:
    return (old.present ^ new.present) | (old.unknown_or_zeros() ^ new.unknown_or_zeros())


def differ(old: Batch, new: Batch) -> NDArray[np.bool_]:
    """For each row, whether its bits or its metadata differ."""
    different: NDArray[np.bool_] = np.asarray(_differing_bits(old, new).any(axis=1))
    before, after = old.metadata_or_nulls().fill_null("{}"), new.metadata_or_nulls().fill_null("{}")
    rows = np.flatnonzero(mask_of(pc.not_equal(before, after)) & ~different)
    pairs = zip(before.take(rows).to_pylist(), after.take(rows).to_pylist(), strict=True)
    different[rows] = [_comparable(one) != _comparable(other) for one, other in pairs]
    return different


def first_difference(old: Batch, new: Batch) -> int | str:
    """Between two single objects: an attribute's position, or else a metadata field."""
    if (bits := as_sparse(_differing_bits(old, new))).any():
        return int(bits.positions[0])
    before, after = (_comparable(batch.metadata_or_nulls()[0].as_py()) for batch in (old, new))
    return next(field for field in after | before if before.get(field, ...) != after.get(field, ...))


def merged(old: Batch, new: Batch, only_listed: PackedBits) -> Batch:
    """`old`, with whatever `new` states. For the attributes in `only_listed`, a 0 in `new` states nothing."""
    stated = new.possible

    def kept(bits: BitRows) -> BitRows:
        return (bits & new.unknown_or_zeros()) | without(bits & only_listed, stated)

    present, unknown = new.present | kept(old.present), kept(old.unknown_or_zeros())
    metadata = old.metadata
    if new.metadata is not None:
        pairs = zip(old.metadata_or_nulls().to_pylist(), new.metadata.to_pylist(), strict=True)
        metadata = texts_of([json_text(_fields(a) | _fields(b)) if a and b else a or b for a, b in pairs])
    return Batch(old.keys, old.width, present, unknown if unknown.any() else None, metadata)
