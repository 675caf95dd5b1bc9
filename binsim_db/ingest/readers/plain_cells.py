"""Codes the cells of a large CSV as it splits them.

A yes/no table is a few words, repeated. Making a string of each cell, only to look it up, takes four times as long.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import TEXT, matching
from binsim_db.bits.compiler import inlined, kernel
from binsim_db.ingest.parcel import Places
from binsim_db.ingest.streams import Passage
from binsim_db.ingest.tables.table import Block

LINE_FEED = ord("\n")
NO_CODE = 65_535  # and so the most texts
SLOT_BITS = 17
MOST_PROBES = 100
LONGEST_NUMBERED = 7  # a text this short is the only one with its number


def plain_block(passage: Passage, delimiter: str, columns: int, source: str) -> Block | None:
    """None unless each line has just these columns, quotes only ever enclose a whole cell, and texts are few."""
    data = np.frombuffer(passage.text.encode(), np.uint8)
    rows = int(np.count_nonzero(data == LINE_FEED))
    if rows * columns > len(data):
        return None
    codes = np.empty((columns, rows), np.uint16)
    slots, numbers = np.full(1 << SLOT_BITS, NO_CODE, np.uint16), np.empty(NO_CODE, np.uint64)
    ends, letters = np.zeros(NO_CODE + 1, np.int64), np.empty(len(data), np.uint8)
    count = _code_cells(data, ord(delimiter), codes, slots, numbers, ends, letters)
    if not count:
        return None
    buffers = [None, pa.py_buffer(ends[: count + 1].copy()), pa.py_buffer(letters[: ends[count]].copy())]
    texts = pa.Array.from_buffers(TEXT, count, buffers)
    block = Block(codes, texts, Places.run(source, "line", passage.first_line, rows))
    if '"' not in passage.text:
        return block
    return block.respelt(pc.utf8_trim(texts, '"')) if matching(texts, '^(?:[^"]*|"[^"]*")$').all() else None


@kernel
def _code_cells(data: Any, delimiter: int, codes: Any, slots: Any, numbers: Any, ends: Any, letters: Any) -> int:
    """Gives the count of distinct texts, or 0 if it gave up. Text i is `letters[ends[i]:ends[i + 1]]`.

    `slots` is a hash table of codes, by each text's number: its bytes, none of them zero, as digits to base 257.
    """
    one = np.uint64(1)
    at, count = np.uint64(0), 0
    columns, rows = codes.shape
    for row in range(rows):
        for column in range(columns):
            start, number = at, np.uint64(0)
            while data[at] != delimiter and data[at] != LINE_FEED:
                number = number * np.uint64(257) + data[at]
                at += one
            if (data[at] == LINE_FEED) != (column == columns - 1):
                return 0
            is_long = at - start > LONGEST_NUMBERED
            number |= np.uint64(is_long) << np.uint64(63)
            slot = number * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - SLOT_BITS)
            code, probes = slots[slot], 0
            while code != NO_CODE and (
                numbers[code] != number or (is_long and _differs(data[start:at], letters[ends[code] : ends[code + 1]]))
            ):
                slot = (slot + one) & np.uint64((1 << SLOT_BITS) - 1)
                code, probes = slots[slot], probes + 1
            if probes > MOST_PROBES or (code == NO_CODE and count == NO_CODE):
                return 0
            if code == NO_CODE:
                code = slots[slot] = np.uint16(count)
                numbers[count], ends[count + 1] = number, ends[count] + np.int64(at - start)
                for place, letter in enumerate(data[start:at]):
                    letters[ends[count] + place] = letter
                count += 1
            codes[column, row] = code
            at += one
    return count


@inlined
def _differs(ours: Any, theirs: Any) -> bool:
    place = 0
    while place < min(len(ours), len(theirs)) and ours[place] == theirs[place]:
        place += 1
    return place < max(len(ours), len(theirs))
