"""A list of items on each line, and a mapping of key to items."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import TEXT, lengths_of, mask_of, texts_of
from binsim_db.core.errors import InputError
from binsim_db.core.messages import quoted
from binsim_db.core.words import OUTER_SPACE
from binsim_db.ingest.item_coding import ItemCoder, Mentions
from binsim_db.ingest.parcel import Parcel, Places
from binsim_db.ingest.spool import Spool
from binsim_db.ingest.streams import File, Passage
from binsim_db.ingest.tables.table import LIST_SEPARATOR
from binsim_db.ingest.tables.values import text_of
from binsim_db.ingest.target import Target

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
OBJECTS_AT_ONCE = 50_000
_COMMENTS = re.compile(r"(?:# [^\n]*\n|[ \t]*\n)*")  # without the space, it is a hashtag


def read_baskets(file: File, target: Target) -> Iterator[Parcel]:
    coder = ItemCoder(target)
    with closing(Spool[Passage]()) as passages:
        marks: Counter[str] = Counter()
        for passage in file.passages(target.settings.encoding):
            if passage.first_line == 1 and (comments := _COMMENTS.match(passage.text)):
                passage = Passage(passage.text[comments.end() :], passage.line_at(comments.end()))
            marks.update({mark: passage.text.count(mark) for mark in SEPARATORS if mark in passage.text})
            passages.append(passage)
        separator = target.settings.delimiter or _separator(marks, target)
        target.reading["basket_separator"] = separator
        name = "spaces" if separator == " " else SEPARATORS.get(separator, separator)
        target.report.note(f"Items are separated by {name}; --delimiter changes that.")
        for passage in passages:
            lines = passage.lines()
            filled = np.flatnonzero(lengths_of(pc.utf8_trim(lines, OUTER_SPACE + separator)))
            places = Places(file.name, "line", passage.first_line + filled)
            mentions = Mentions.of_lists(_split(lines.take(filled), separator, places))
            states = coder.states(mentions, places)
            yield from coder.parcels(target.numbers(len(filled)), places, mentions.rows, states)


def _separator(marks: Counter[str], target: Target) -> str:
    """A file of single items has no mark, and must not be split where the collection's files were not."""
    if marks:
        return max(SEPARATORS, key=marks.__getitem__)
    return str(target.reading.get("basket_separator", " "))


def _split(lines: pa.Array, separator: str, places: Places) -> pa.Array:
    has_quote = mask_of(pc.match_substring(lines, '"'))
    if not has_quote.any():
        return pc.split_pattern(lines, separator)
    unquoted = [_unquoted(lines[row].as_py(), separator, places.of(row)) for row in np.flatnonzero(has_quote)]
    lines = pc.replace_substring(lines, separator, LIST_SEPARATOR)
    return pc.split_pattern(pc.replace_with_mask(lines, pa.array(has_quote), texts_of(unquoted)), LIST_SEPARATOR)


def _unquoted(line: str, separator: str, place: str) -> str:
    try:
        reader = csv.reader([line, ""], delimiter=separator, skipinitialspace=True)
        items = [item for item in next(reader) if item.strip()]
    except csv.Error as error:
        raise InputError(f"{place} cannot be read: {error}.") from error
    if reader.line_num > 1:
        raise InputError(f"{place}: a quote is opened and not closed.")
    return LIST_SEPARATOR.join(items[0].split(separator) if len(items) == 1 else items)


def read_mapping(baskets: Mapping[Any, Any], target: Target) -> Iterator[Parcel]:
    coder = ItemCoder(target)
    target.use_keys("the mapping's keys")
    entries = iter(baskets.items())
    for start in range(0, len(baskets), OBJECTS_AT_ONCE):
        some = list(islice(entries, OBJECTS_AT_ONCE))
        places = Places.run("the mapping", "entry", start + 1, len(some))
        lists = [_item_names(key, items) for key, items in some]
        mentions = Mentions.of_lists(pa.array(lists, pa.large_list(TEXT)))
        keys = texts_of([text_of(key) for key, _ in some])
        yield from coder.parcels(keys, places, mentions.rows, coder.states(mentions, places))


def _item_names(key: object, items: object) -> list[str | None]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"The items of {quoted(key)} must be a list or a set, not {type(items).__name__}.")
    names = [text_of(item) for item in items]
    # A set's order changes from run to run, and the attributes' positions should not.
    return sorted(names, key=str) if isinstance(items, set | frozenset) else names
