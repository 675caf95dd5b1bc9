"""A CSV export that inference could not restore ends in an empty column, whose header describes the collection.

Such a file is read as it was written: nothing is guessed, trimmed or respelt.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import TEXT, encoded, joined, lengths_of, rewritten, texts_of
from binsim_db.bits.sparse import SparseBits
from binsim_db.core.column_words import MISSING_WORDS, split_mark
from binsim_db.core.errors import InputError, LimitError
from binsim_db.core.exact_json import json_text, json_value
from binsim_db.core.messages import quoted
from binsim_db.core.remembered import DescribedAttribute, Description
from binsim_db.core.words import NO_WORDS, YES_WORDS, fold
from binsim_db.formats.common.described import DESCRIPTION_NAME, as_items, lists_of
from binsim_db.formats.common.json_columns import json_strings
from binsim_db.formats.table import BitBlock, ItemTable, TextBlock

PREFIX = DESCRIPTION_NAME + ":"
ABSENT, PRESENT, UNKNOWN, STRAY = range(4)
_STATES = dict.fromkeys(NO_WORDS, ABSENT) | dict.fromkeys(YES_WORDS, PRESENT)
_STATES |= dict.fromkeys(["", *MISSING_WORDS], UNKNOWN)
_HEADER = re.compile(rf'([,\t])"{PREFIX}\{{""')
_KEY_HEADER = re.compile("(object_)*key")
_MAY_BE_JSON = r'^[ \t\r\n]*([-0-9"\[{]|true|false|null|NaN|Infinity)'


@dataclass(frozen=True)
class Columns:
    """After the key come the attributes, and then the fields."""

    description: Description
    fields: Sequence[tuple[str, bool]]  # each one's name, and whether all its values are text that needs no quotes

    def header(self) -> str:
        """It leaves out the attributes of which their own headers say all."""
        attributes = self.description.attributes
        special = tuple(attribute for attribute in attributes if not attribute.is_plain)
        facts = replace(self.description, attributes=special).facts() | {"width": len(attributes)}
        return PREFIX + json.dumps(facts | {"fields": self.fields}, separators=(",", ":"))

    @classmethod
    def of(cls, headers: Sequence[str], source: str) -> Self | None:
        """None if columns have been added, removed or moved since the export."""
        text = headers[-1].removeprefix(PREFIX)
        if not headers[-1].startswith(PREFIX + '{"') or not _KEY_HEADER.fullmatch(headers[0]):
            return None
        description, facts = Description.parse(text.encode(), source), json.loads(text)
        names = [split_mark(header)[1] for header in headers[1:-1]]
        with suppress(KeyError, TypeError, ValueError, AttributeError):
            width, fields = facts["width"], [(name, bool(is_text)) for name, is_text in facts["fields"]]
            special = {attribute.name: attribute for attribute in description.attributes}
            attributes = tuple(special.pop(name, DescribedAttribute(name)) for name in names[:width])
            pairs = zip(names[width:], fields, strict=True)
            if len(attributes) == width and not special and all(a.endswith(b.lstrip(" ")) for a, (b, _) in pairs):
                return cls(replace(description, attributes=attributes), fields)
        return None

    def table(self, blocks: Iterator[TextBlock], source: str) -> ItemTable:
        attributes = self.description.attributes
        labels = [texts_of([None if a.is_unlabelled else fold(a.label(state)) for a in attributes]) for state in (0, 1)]
        names = [name for name, _ in self.fields]
        openings = texts_of([json_text(name) + ":" for name in names])

        def decoded(block: TextBlock) -> BitBlock:
            states = self._states(block, labels)
            present, unknown = (np.packbits(states == state, axis=1) for state in (PRESENT, UNKNOWN))
            return BitBlock(block.locations, block.column(0), present, unknown, self._metadata(block, openings), names)

        # A spreadsheet saves an empty row as a row of delimiters.
        filled = (
            block.take(np.flatnonzero((lengths_of(block.texts) > 0)[block.codes].any(axis=0))) for block in blocks
        )
        items = as_items(map(decoded, filter(len, filled)), attributes)
        return ItemTable(source, items, "the first column", description=self.description.encode())

    def _states(self, block: TextBlock, labels: Sequence[pa.Array]) -> Any:
        attributes = self.description.attributes
        cells = block.codes[1 : 1 + len(attributes)].T
        used = np.flatnonzero(np.bincount(cells.ravel("K")))
        by_code = np.zeros(len(block.texts), np.uint8)
        words = [fold(text) for text in block.texts.take(used).to_pylist()]
        by_code[used] = [_STATES.get(word, STRAY) for word in words]
        states = by_code[cells]
        if labels[0].null_count < len(attributes):
            states[(states != UNKNOWN) & (lengths_of(labels[0]) > 0)] = STRAY
            spellings = np.zeros(len(block.texts), np.int32)
            spellings[used], distinct = encoded(texts_of(words))
            for state, own in enumerate(labels):
                states[spellings[cells] == pc.index_in(own, distinct).fill_null(-1).to_numpy()] = state
        if states.max(initial=0) == STRAY:
            row, column = np.argwhere(states == STRAY)[0]
            attribute = attributes[column]
            raise InputError(
                f"{block.locations.of(row)}, column {quoted(attribute.name)}: {quoted(block.cell(column + 1, row))} is "
                f"neither {quoted(attribute.label(1))} nor {quoted(attribute.label(0))}. Mend it, or delete the last "
                "column to have the file read like any other table."
            )
        return states

    def _metadata(self, block: TextBlock, openings: pa.Array) -> pa.Array | None:
        """Only the filled cells are touched, as each object may have a field of its own."""
        if not self.fields:
            return None
        cells = block.codes[1 + len(self.description.attributes) : -1].T
        is_filled = (lengths_of(block.texts) > 0)[cells]
        filled = SparseBits.of_counts(is_filled.sum(axis=1), np.nonzero(is_filled)[1])
        columns, texts = filled.positions, block.texts.take(cells[is_filled])
        is_text = pa.array(np.array([is_text for _, is_text in self.fields])[columns])
        candidates = pc.if_else(pc.and_not(pc.match_substring_regex(texts, _MAY_BE_JSON), is_text), texts, None)
        values = pc.coalesce(rewritten(candidates, "", _as_json), json_strings(texts))
        members = pc.binary_join(lists_of(filled, joined(openings.take(columns), values)), pa.scalar(",", TEXT))
        return pc.if_else(pc.equal(members, ""), None, joined("{", members, "}"))


def delimiter_of(opening: str) -> str | None:
    """What stands before a description, if the text has one and its delimiters are still those that were written."""
    return found[1] if PREFIX in opening and (found := _HEADER.search(opening)) else None


def without_description(headers: Sequence[str]) -> tuple[list[str], bytes | None]:
    """For an export that is read like any other table. Its empty column then has no name, and so does not count."""
    found = next((header for header in headers if header.startswith(PREFIX + '{"')), None)
    return ["" if header == found else header for header in headers], found[len(PREFIX) :].encode() if found else None


def cell_of(value: Any, is_text: bool) -> str:
    """A value as JSON. Text needs its quotes only if it would otherwise be lost, or be taken for something else."""
    if isinstance(value, str) and (is_text or (value and "\r" not in value and _as_json(value) == json_text(value))):
        return value
    return json_text(value)


def _as_json(cell: str) -> str:
    with suppress(ValueError, ArithmeticError, RecursionError, LimitError):
        return json_text(json_value(cell), 2)
    return json_text(cell)
