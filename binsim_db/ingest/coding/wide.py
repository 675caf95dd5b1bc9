"""Codes a table with a column for each attribute."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from binsim_db.bits.arrays import row_slices
from binsim_db.core.words import NO_LABEL, YES_LABEL, fold
from binsim_db.formats.table import BitBlock
from binsim_db.ingest.coding.codebook import Codebook
from binsim_db.ingest.coding.labels import learn_labels, state_of_label, takes_yes_or_no
from binsim_db.ingest.coding.rows import CodedRows
from binsim_db.ingest.reading import AttributeColumn, CategoryColumn, Reading, WideLayout
from binsim_db.ingest.sheets.metadata import metadata_of
from binsim_db.ingest.sheets.sheet import Page, Sheet
from binsim_db.ingest.sheets.vocabulary import ABSENT, PRESENT, UNKNOWN, UNSTATED, states_of_meanings
from binsim_db.store.catalog import Attribute

States = NDArray[np.uint8]


def code_wide(sheet: Sheet, reading: Reading, layout: WideLayout, codebook: Codebook) -> Iterator[CodedRows]:
    coder = _WideCoder(sheet, layout, codebook)
    for whole in sheet.pages:
        for rows in row_slices(len(whole.block), codebook.width):
            page = Page(whole.block.take(rows), whole.meanings)
            states = coder.states(page)
            present = np.packbits(states == PRESENT, axis=1)
            unknown = np.packbits(states == UNKNOWN, axis=1) if states.max(initial=0) == UNKNOWN else None
            keys = None if reading.key_column is None else page.block.column(reading.key_column)
            metadata = metadata_of(sheet, page, reading.fields)
            yield CodedRows(BitBlock(page.block.locations, keys, present, unknown, metadata), codebook.width)


class _WideCoder:
    def __init__(self, sheet: Sheet, layout: WideLayout, codebook: Codebook) -> None:
        self._sheet, self._codebook = sheet, codebook
        self._states_of_meanings = states_of_meanings(layout.rules)
        self._yes_no: dict[int, int] = {}  # the position of each such column's attribute
        self._labelled: dict[int, Attribute] = {}
        self._categories: dict[int, dict[str, int]] = {}  # the positions of each such column's values
        self._values: dict[str, list[Attribute]] = defaultdict(list)  # those that the collection has, by `category=`
        for attribute in codebook.attributes() if any(isinstance(c, CategoryColumn) for c in layout.columns) else ():
            name = fold(attribute.name)
            for sign in re.finditer("=", name):
                self._values[name[: sign.end()]].append(attribute)
        for column in layout.columns:
            if isinstance(column, CategoryColumn):
                self._add_category(column)
            else:
                self._add_attribute(column)

    def states(self, page: Page) -> States:
        """A row for each object. Attributes that the table lacks are unknown."""
        block = page.block
        states = np.full((self._codebook.width, len(block)), UNKNOWN, np.uint8)
        states[list(self._yes_no.values())] = self._states_of_meanings[page.meanings].take(
            block.codes[list(self._yes_no)]
        )
        for number, attribute in self._labelled.items():
            states[attribute.position] = self._states_of_labels(page, number, attribute)
        for number, positions in self._categories.items():
            codes, indices = block.distinct(number)
            values = block.texts.take(codes).to_pylist()
            stated = page.meanings[codes] & UNSTATED == 0
            chosen = np.array([positions[fold(v)] if known else 0 for v, known in zip(values, stated, strict=True)])
            rows = np.flatnonzero(stated[indices])
            states[list(positions.values())] = np.where(stated[indices], ABSENT, UNKNOWN)
            states[chosen[indices[rows]], rows] = PRESENT
        return np.ascontiguousarray(states.T)

    def _add_attribute(self, column: AttributeColumn) -> None:
        codebook, source = self._codebook, self._sheet.source
        attribute = codebook.use(column.name, column.kind, source, unknown_before=True)
        if column.labels is not None:
            self._labelled[column.column] = learn_labels(codebook, attribute, column.labels, source)
            return
        if not takes_yes_or_no(attribute) and not self._sheet.states_nothing(column.column):
            codebook.relabel(attribute, YES_LABEL, NO_LABEL)
        self._yes_no[column.column] = attribute.position

    def _add_category(self, column: CategoryColumn) -> None:
        codebook, prefix, width = self._codebook, fold(column.name) + "=", self._codebook.width
        earlier = self._values[prefix]
        codebook.mark_used(earlier)
        names = (f"{column.name}={value}" for value in column.values)
        own = [codebook.use(name, "asymmetric", self._sheet.source, unknown_before=column.is_new) for name in names]
        if earlier and not column.is_new:
            codebook.unknown_with |= dict.fromkeys(range(width, codebook.width), earlier[0].position)
        self._categories[column.column] = {fold(a.name).removeprefix(prefix): a.position for a in (*earlier, *own)}

    def _states_of_labels(self, page: Page, column: int, attribute: Attribute) -> States:
        codes, indices = page.block.distinct(column)
        states = np.full(len(codes), UNKNOWN, np.uint8)
        for index in np.flatnonzero(page.meanings[codes] & UNSTATED == 0):
            location = self._sheet.cell_location(page.block, column, int(np.argmax(indices == index)))
            states[index] = state_of_label(self._codebook, attribute, page.block.texts[codes[index]].as_py(), location)
        return states[indices]
