"""Metadata as JSON text, from columns and from Python values."""

import json
import math
from collections.abc import Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.errors import LimitError
from binsim_db.ingest.arrays import joined, mask_of, texts_of
from binsim_db.limits import MAX_METADATA_DEPTH


def json_text(value: Any, depth: int = 1) -> str:
    """`depth` is 2 for a field's value, which will stand inside an object."""
    return json.dumps(_plain(value, depth), ensure_ascii=False, separators=(",", ":"))


def _plain(value: Any, depth: int) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        return value.isoformat() if isinstance(value, date | time) else str(value)
    if depth > MAX_METADATA_DEPTH:
        raise LimitError(f"Metadata may be nested {MAX_METADATA_DEPTH} levels deep at most.")
    if isinstance(value, Mapping):
        return {str(field): _plain(member, depth + 1) for field, member in value.items()}
    return [_plain(member, depth + 1) for member in value]


def json_strings(texts: pa.Array) -> pa.Array:
    """Each text as a JSON string."""
    strings = joined('"', texts, '"')
    needs_escapes = pc.match_substring_regex(texts, r'[\x00-\x1f"\\]').fill_null(False)
    if not mask_of(needs_escapes).any():
        return strings
    escaped = [json.dumps(text, ensure_ascii=False) for text in texts.filter(needs_escapes).to_pylist()]
    return pc.replace_with_mask(strings, needs_escapes, texts_of(escaped))


def json_objects(fields: Sequence[tuple[str, pa.Array]]) -> pa.Array | None:
    """One object per row from each field's JSON values, without the nulls; null if that leaves nothing."""
    if not fields:
        return None
    members = [joined(f",{json_text(name)}:", values).fill_null("") for name, values in fields]
    body = pc.utf8_slice_codeunits(joined(*members), 1)
    return pc.if_else(pc.equal(body, ""), None, joined("{", body, "}"))
