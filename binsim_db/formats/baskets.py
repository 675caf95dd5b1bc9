"""A list of items on each line."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import TEXT, first_true, mask_of
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option
from binsim_db.formats.common.splitting import split, unclosed_quote
from binsim_db.formats.common.spool import Spool
from binsim_db.formats.files import Chunk, File
from binsim_db.formats.table import Expected, ItemBlock, ItemTable, Locations, check_options

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_COMMENTS = re.compile(r"(?:# [^\n]*\n|[ \t]*\n)*")  # Without the space, a line that starts with # holds a hashtag.


@contextmanager
def read(file: File, options: IngestOptions, expected: Expected) -> Iterator[ItemTable]:
    check_options(options, {"encoding", "delimiter", "no_header", "no_id"}, "the baskets format")
    with closing(Spool[Chunk]()) as spool, file.open_text(options.encoding) as chunks:
        marks: Counter[str] = Counter()
        for chunk in chunks:
            if chunk.first_line == 1 and (comments := _COMMENTS.match(chunk.text)):
                chunk = chunk.from_offset(comments.end())
            marks.update({mark: chunk.text.count(mark) for mark in SEPARATORS if mark in chunk.text})
            spool.append(chunk)
        # A file of single items has no mark, and must not be split at spaces if earlier files were not.
        found = max(SEPARATORS, key=marks.__getitem__) if marks else expected.basket_separator or " "
        separator = options.delimiter or found
        name = "spaces" if separator == " " else SEPARATORS.get(separator, separator)
        note = f"Items are separated by {name}; {option('delimiter')} changes that."
        blocks = (_block(chunk, separator, file.name) for chunk in spool)
        yield ItemTable(file.name, blocks, separator=separator, notes=[note])


def _block(chunk: Chunk, separator: str, source: str) -> ItemBlock:
    rows = split(chunk, separator)
    if (row := first_true(np.diff(rows.lines) > 1)) is not None or rows.is_unfinished:
        raise unclosed_quote(source, rows.lines[-1 if row is None else row])
    baskets = pa.LargeListArray.from_arrays(
        rows.starts, pa.DictionaryArray.from_arrays(rows.codes.astype(np.int32), rows.texts)
    )
    kept = np.flatnonzero(rows.filled_cells())
    baskets = baskets.take(kept) if len(kept) < len(rows) else baskets
    if mask_of(pc.match_substring(rows.texts, separator)).any():  # A line may be one quoted list.
        lists = [[item for item in basket if item.strip()] for basket in baskets.cast(pa.large_list(TEXT)).to_pylist()]
        baskets = pa.array([b[0].split(separator) if len(b) == 1 else b for b in lists], pa.large_list(TEXT))
    return ItemBlock(Locations(source, "line", rows.lines[kept]), None, baskets)
