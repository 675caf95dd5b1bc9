"""CSV: the key, a column for each attribute, and one for each metadata field."""

from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import TEXT, joined, texts_of
from binsim_db.core.exact_json import json_text, json_value
from binsim_db.core.safe_text import for_spreadsheet
from binsim_db.core.words import fold
from binsim_db.export.contents import Contents, write_lines
from binsim_db.export.headers import attribute_header
from binsim_db.store.catalog import Attribute

UNKNOWN = "NA"


def write_csv(contents: Contents, stream: BinaryIO) -> None:
    attributes, fields, delimiter = contents.attributes, contents.field_headers(), contents.delimiter
    names = [*map(attribute_header, attributes), *fields.values()]
    key, taken = "key", set(map(fold, names))
    while key in taken:
        key = "object_" + key
    stream.write((delimiter.join(_cells([key, *names]).to_pylist()) + "\n").encode())
    # Three words for each attribute: absent, present and unknown.
    words = _cells(word for a in attributes for word in (*_words(a), UNKNOWN))
    firsts = 3 * np.arange(len(attributes), dtype=np.int32)
    for batch in contents.batches():
        columns = [_cells(batch.keys.to_pylist())]
        if attributes:
            present, unknown = (
                np.unpackbits(b, axis=1, count=batch.width) for b in (batch.present, batch.unknown_or_zeros())
            )
            cells = words.take((firsts + present + 2 * unknown).ravel())
            rows = pa.LargeListArray.from_arrays(np.arange(len(batch) + 1) * batch.width, cells)
            columns.append(pc.binary_join(rows, pa.scalar(delimiter, TEXT)))
        texts = batch.metadata_or_nulls().to_pylist()
        objects = [json_value(text or "{}") for text in texts] if fields else []
        columns += [_cells(values.get(field) for values in objects) for field in fields]
        write_lines(stream, *[part for column in columns for part in (delimiter, column)][1:])


def _words(attribute: Attribute) -> tuple[str, str]:
    if attribute.kind == "asymmetric" and attribute.present_label is None:
        return "0", "1"
    return attribute.label(0), attribute.label(1)


def _cells(values: Iterable[Any]) -> pa.Array:
    texts = texts_of([_text(value) for value in values])
    in_quotes = joined('"', pc.replace_substring(texts, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(texts, '[",;|\t\r\n]'), in_quotes, texts)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return for_spreadsheet(value)
    return "" if value is None else json_text(value)
