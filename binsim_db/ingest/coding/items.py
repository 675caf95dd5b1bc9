"""Codes objects that are given as the names of what they have."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import encoded, first_rows, first_true, packed, row_slices, texts_of, trimmed
from binsim_db.bits.batch import Indices, bytes_for
from binsim_db.core.errors import InputError
from binsim_db.core.messages import quoted
from binsim_db.core.words import NO_WORDS, YES_WORDS, fold
from binsim_db.formats.common.json_columns import json_objects
from binsim_db.formats.table import LIST_SEPARATOR, BitBlock, ItemBlock, ItemTable, Locations
from binsim_db.ingest.coding.codebook import Codebook
from binsim_db.ingest.coding.labels import is_unlabelled, state_of_label
from binsim_db.ingest.coding.rows import CodedRows
from binsim_db.ingest.reading import ItemColumnLayout, ItemListLayout, Reading
from binsim_db.ingest.sheets.lists import items_of_written_list
from binsim_db.ingest.sheets.metadata import group_by_key
from binsim_db.ingest.sheets.sheet import Page, Sheet
from binsim_db.ingest.sheets.vocabulary import UNSTATED

NO_ITEM = -1


@dataclass(frozen=True)
class Mentions:
    """Row `rows[i]` makes the statement `statements[i]`. The rows ascend.

    A statement is twice an attribute's position, plus 1 if it says that the attribute is present. Or it is NO_ITEM.
    """

    rows: Indices
    statements: Indices

    def bits(self, part: slice, state: int, width: int) -> np.ndarray:
        """For some of the rows, the attributes that they give this state."""
        start, stop = np.searchsorted(self.rows, np.array([part.start, part.stop], self.rows.dtype))
        rows, statements = self.rows[start:stop], self.statements[start:stop]
        chosen = (statements & 1 == state) & (statements != NO_ITEM)
        return packed(rows[chosen] - part.start, statements[chosen] >> 1, part.stop - part.start, width)


def code_item_table(
    table: ItemTable, reading: Reading, layout: ItemListLayout, codebook: Codebook
) -> Iterator[CodedRows]:
    described, positions = layout.described or (), set()
    for wanted, found in zip(described, codebook.find([attribute.name for attribute in described]), strict=True):
        attribute = codebook.use(wanted.name, wanted.kind, table.source, unknown_before=layout.states_absence)
        if found is None:
            codebook.relabel(attribute, wanted.present_label, wanted.absent_label)
        positions.add(attribute.position)
    lacking = [p for p in range(codebook.width) if p not in positions] if layout.states_absence else None
    coder = _ItemCoder(codebook, reading.traits.is_open, lacking)
    coder.terms = {
        a.term(state): (a.name, a.label(state)) for a in described if a.kind == "symmetric" for state in (0, 1)
    }
    for block in table.blocks:
        named = coder.mentions(block.present, block.locations, with_states=True)
        doubted = None if block.unknown is None else coder.mentions(block.unknown, block.locations, with_states=False)
        yield from coder.rows(block, named, doubted)


def code_item_column(
    sheet: Sheet, reading: Reading, layout: ItemColumnLayout, codebook: Codebook
) -> Iterator[CodedRows]:
    if not sheet.pages.rows:
        return
    coder, groups = (
        _ItemCoder(codebook, reading.traits.is_open),
        group_by_key(sheet, reading.key_column, reading.fields),
    )
    owners, statements, done = [], [], 0
    for page in sheet.pages:
        mentions = coder.mentions(_lists(page, layout), page.block.locations, with_states=True)
        owners.append(groups.owners[done + mentions.rows])
        statements.append(mentions.statements)
        done += len(page.block)
    rows = np.concatenate(owners)
    order = np.argsort(rows, kind="stable")
    metadata = json_objects([(field.name, values) for field, values in groups.values.items()])
    objects = ItemBlock(groups.locations, groups.keys, None, metadata=metadata)
    yield from coder.rows(objects, Mentions(rows[order], np.concatenate(statements)[order]), None)


def _lists(page: Page, layout: ItemColumnLayout) -> pa.Array:
    unstated = page.meanings[page.block.codes[layout.column]] & UNSTATED != 0
    cells = pc.if_else(pa.array(unstated), None, page.block.column(layout.column))
    if layout.has_written_lists:
        cells = texts_of([items_of_written_list(cell) for cell in cells.to_pylist()])
    elif layout.separator is not None:
        cells = pc.replace_substring(cells, layout.separator, LIST_SEPARATOR)
    return pc.split_pattern(cells, LIST_SEPARATOR)


class _ItemCoder:
    """An item that is not named is absent. A symmetric attribute is named as in `gender=F`, or else is unknown."""

    def __init__(self, codebook: Codebook, is_open: bool, lacking: Sequence[int] | None = None) -> None:
        """`lacking` is given if the rows state absence, and has the attributes that they know nothing about."""
        self._codebook, self._is_open, self._states_absence = codebook, is_open, lacking is not None
        self.terms: dict[str, tuple[str, str]] = {}  # the name and label in each term that an export has described
        self._unknown_unless_named = np.array([*codebook.symmetric_positions(), *(lacking or ())], np.int64)
        self._statements: dict[bool, dict[str | None, int]] = {
            key: {None: NO_ITEM, "": NO_ITEM} for key in (True, False)
        }

    def mentions(self, lists: pa.Array, locations: Locations, *, with_states: bool) -> Mentions:
        """Without states, as in a list of what is unknown, each text is just an attribute's name."""
        rows = np.repeat(np.arange(len(lists), dtype=np.int32), lists.value_lengths().fill_null(0).to_numpy())
        codes, texts = encoded(lists.flatten())
        names, statements = trimmed(texts).to_pylist(), self._statements[with_states]
        if new := [code for code, name in enumerate(names) if name not in statements]:
            first = first_rows(codes, len(names))
            new = [code for code in new if first[code] < len(codes)]
            self._codebook.find([names[code] for code in new])
            for code in new:
                statements[names[code]] = self._statement(names[code], locations.of(rows[first[code]]), with_states)
        return Mentions(rows, np.array([statements.get(name, NO_ITEM) for name in names], np.int32)[codes])

    def rows(self, block: ItemBlock, named: Mentions, doubted: Mentions | None) -> Iterator[CodedRows]:
        """The block gives all but the items."""
        width, unsaid = self._codebook.width, self._unknown_unless_named
        is_plain = not len(unsaid) and (named.statements & 1).all() and not (doubted and len(doubted.rows))
        for part in row_slices(len(block.locations), bytes_for(width)):
            locations, present, unknown = block.locations.take(part), named.bits(part, 1, width), None
            if not is_plain:
                absent = named.bits(part, 0, width)
                listed = doubted.bits(part, 1, width) if doubted else 0
                self._check_agreement(present & absent | (present | absent) & listed, locations)
                unknown = packed(np.zeros_like(unsaid), unsaid, 1, width) & ~(present | absent) | listed
            keys, metadata = (None if column is None else column[part] for column in (block.keys, block.metadata))
            coded = BitBlock(locations, keys, present, unknown, metadata, block.fields)
            yield CodedRows(coded, width, self._states_absence)

    def _statement(self, text: str, location: str, with_states: bool) -> int:
        name, label = (self.terms.get(text) or self._name_and_label(text)) if with_states else (text, None)
        attribute = self._codebook.use(name, "asymmetric", location, unknown_before=False)
        state = state_of_label(self._codebook, attribute, label, location) if with_states else 1
        return 2 * attribute.position + state

    def _name_and_label(self, text: str) -> tuple[str, str | None]:
        """In an open collection, `milk=1` is an item of its own, unless milk has labels."""
        if "=" in text and self._codebook.find([text]) == [None]:
            for cut in (index for index, character in enumerate(text) if character == "="):
                (stem,), label = self._codebook.find([text[:cut]]), text[cut + 1 :].strip()
                is_yes_or_no = not self._is_open and (fold(label) in YES_WORDS or fold(label) in NO_WORDS)
                if stem and (stem.kind == "symmetric" or not is_unlabelled(stem) or is_yes_or_no):
                    return stem.name, label
        return text, None

    def _check_agreement(self, contradicted: np.ndarray, locations: Locations) -> None:
        if (row := first_true(contradicted.any(axis=1))) is not None:
            name = self._codebook.name_at(int(np.unpackbits(contradicted[row]).argmax()))
            raise InputError(f"{locations.of(row)}: {quoted(name)} is given two different values.")
