"""A key that spans several columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import encoded, joined, lengths_of
from binsim_db.core.words import fold
from binsim_db.formats.table import TextBlock
from binsim_db.ingest.sheets.sheet import Page, Sheet
from binsim_db.ingest.sheets.vocabulary import BLANK, TEXT


def with_joined_key(sheet: Sheet, parts: Sequence[int]) -> Sheet:
    """Adds a last column that has the parts between bars. A bar inside a part gets a backslash, so keys stay apart."""
    pages = sheet.pages.another(len(sheet.names) + 1)
    for page in sheet.pages:
        block = page.block
        cells = [pc.replace_substring_regex(block.column(part).fill_null(""), r"[|\\]", r"\\\0") for part in parts]
        keys = joined(*[piece for cell in cells for piece in ("|", cell)][1:])
        codes, keys = encoded(pc.if_else(pc.equal(keys, "|" * (len(parts) - 1)), "", keys))
        texts = pa.concat_arrays([block.texts, keys])
        all_codes = np.vstack([block.codes, codes + len(block.texts)]).astype(np.min_scalar_type(len(texts)))
        meanings = np.append(page.meanings, np.where(lengths_of(keys), TEXT, BLANK).astype(np.uint8))
        pages.append(Page(TextBlock(all_codes, texts, block.locations), meanings))
    name, table = "|".join(sheet.names[part] for part in parts), sheet.table
    return replace(
        sheet,
        table=replace(table, names=[*table.names, name], types=table.types and [*table.types, "text"]),
        names=[*sheet.names, name],
        numbers={**sheet.numbers, fold(name): len(sheet.names)},
        pages=pages,
        all_pages=pages,
    )
