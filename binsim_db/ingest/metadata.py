"""Metadata as JSON text, from columns."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import joined, mask_of, texts_of
from binsim_db.core.exact_json import json_text


def json_strings(texts: pa.Array) -> pa.Array:
    """Each text as a JSON string."""
    strings = joined('"', texts, '"')
    needs_escapes = pc.match_substring_regex(texts, r'[\x00-\x1f"\\]').fill_null(False)
    if not mask_of(needs_escapes).any():
        return strings
    escaped = [json_text(text) for text in texts.filter(needs_escapes).to_pylist()]
    return pc.replace_with_mask(strings, needs_escapes, texts_of(escaped))


def json_objects(fields: Sequence[tuple[str, pa.Array]]) -> pa.Array | None:
    """One object per row from each field's JSON values, without the nulls; null if that leaves nothing."""
    if not fields:
        return None
    members = [joined(f",{json_text(name)}:", values).fill_null("") for name, values in fields]
    body = pc.utf8_slice_codeunits(joined(*members), 1)
    return pc.if_else(pc.equal(body, ""), None, joined("{", body, "}"))
