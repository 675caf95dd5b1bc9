"""A list of items on each line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import TEXT, mask_of, matching, trimmed
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option
from binsim_db.formats.common.splitting import split_lines
from binsim_db.formats.common.spool import Spool
from binsim_db.formats.files import Chunk, File
from binsim_db.formats.table import Expected, ItemBlock, ItemTable, Locations, check_options

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_NAMES = SEPARATORS | {" ": "spaces"}
_COMMENTS = re.compile(r"(?:# [^\n]*\n|[ \t]*\n)*")  # Without the space, a line that starts with # holds a hashtag.


@contextmanager
def read(file: File, options: IngestOptions, expected: Expected) -> Iterator[ItemTable]:
    check_options(options, {"encoding", "delimiter", "no_header", "no_id", "id"}, "the baskets format")
    if options.id not in (None, ("1",)):
        raise InputError(f"{option('id')} can only be 1 for baskets, whose key then starts each line.")
    with closing(Spool[Chunk]()) as spool, file.open_text(options.encoding) as chunks:
        marks: Counter[str] = Counter()
        for chunk in chunks:
            if chunk.first_line == 1 and (comments := _COMMENTS.match(chunk.text)):
                chunk = chunk.from_offset(comments.end())
            marks.update({mark: chunk.text.count(mark) for mark in SEPARATORS if mark in chunk.text})
            spool.append(chunk)
        separator = options.delimiter or _separator(marks, spool, expected.basket_separator, file.name)
        name = _NAMES.get(separator, separator)
        note = f"Items are separated by {name}; {option('delimiter')} changes that."
        blocks = (_block(chunk, separator, file.name) for chunk in spool)
        if options.id:
            yield ItemTable(file.name, map(_with_keys, blocks), "the start of each line", separator, notes=[note])
        else:
            yield ItemTable(file.name, blocks, separator=separator, notes=[note])


def _with_keys(block: ItemBlock) -> ItemBlock:
    lists = block.present.cast(pa.large_list(TEXT))
    return ItemBlock(block.locations, trimmed(pc.list_element(lists, 0)), pc.list_slice(lists, 1))


def _separator(marks: Counter[str], chunks: Iterable[Chunk], earlier: str | None, source: str) -> str:
    """The mark that the file has most of, unless the lines speak as much for another."""
    if not marks:  # A file of single items has no mark, and must not be split at spaces if earlier files were not.
        return earlier or " "
    best = max(SEPARATORS, key=marks.__getitem__)
    if best == earlier or (len(marks) == 1 and not any(" " in chunk.text for chunk in chunks)):
        return best
    lines_with: Counter[str] = Counter()
    only_spaced, has_spaced_numbers = 0, False
    for chunk in chunks:
        lines = chunk.lines()
        has = {mark: matching(lines, _between_items(mark)) for mark in (*marks, " ")}
        lines_with.update({mark: int(found.sum()) for mark, found in has.items()})
        only_spaced += int((has[" "] & ~has[best]).sum())
        has_spaced_numbers |= bool(matching(lines, rf"(^|[{best}]) *\d+( +\d+)+ *([{best}]|$)").any())
    rivals = [mark for mark in marks if lines_with[mark] > lines_with[best] or (mark == earlier and lines_with[mark])]
    if has_spaced_numbers or only_spaced > lines_with[best] or (earlier == " " and only_spaced):
        rivals.append(" ")
    if rivals:
        first, second = (option("delimiter", {" ": "space", "\t": "tab"}.get(mark, mark)) for mark in (rivals[0], best))
        raise InputError(
            f"{source}: the items could be separated by {_NAMES[rivals[0]]} or by {_NAMES[best]}. "
            f"Give {first} or {second}."
        )
    return best


def _between_items(mark: str) -> str:
    return r"[^\s,;|] +[^\s,;|]" if mark == " " else rf"[^\s{mark}] *[{mark}][ {mark}]*[^\s{mark}]"


def _block(chunk: Chunk, separator: str, source: str) -> ItemBlock:
    rows = split_lines(chunk, separator, source)
    baskets = pa.LargeListArray.from_arrays(
        rows.starts, pa.DictionaryArray.from_arrays(rows.codes.astype(np.int32), rows.texts)
    )
    kept = np.flatnonzero(rows.filled_cells())
    baskets = baskets.take(kept) if len(kept) < len(rows) else baskets
    if mask_of(pc.match_substring(rows.texts, separator)).any():  # A line may be one quoted list.
        lists = [[item for item in basket if item.strip()] for basket in baskets.cast(pa.large_list(TEXT)).to_pylist()]
        baskets = pa.array([b[0].split(separator) if len(b) == 1 else b for b in lists], pa.large_list(TEXT))
    return ItemBlock(Locations(source, "line", rows.lines[kept]), None, baskets)
