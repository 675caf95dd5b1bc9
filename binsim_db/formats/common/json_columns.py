"""Metadata as JSON text, from columns."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import joined, rewritten
from binsim_db.core.exact_json import json_text


def json_strings(texts: pa.Array) -> pa.Array:
    """Each text as a JSON string."""
    return joined('"', rewritten(texts, r'[\x00-\x1f"\\]', lambda text: json_text(text)[1:-1]), '"')


def json_objects(fields: Sequence[tuple[str, pa.Array]]) -> pa.Array | None:
    """One object per row from each field's JSON values, without the nulls; null if that leaves nothing."""
    if not fields:
        return None
    members = [joined(f",{json_text(name)}:", values).fill_null("") for name, values in fields]
    body = pc.utf8_slice_codeunits(joined(*members), 1)
    return pc.if_else(pc.equal(body, ""), None, joined("{", body, "}"))
