"""Gives coded objects the ancestors of the terms that they have."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from binsim_db.bits.batch import Batch
from binsim_db.bits.packed import packed_row
from binsim_db.bits.sparse import BitRows, SparseBits, as_sparse, cheaper, stacked, without
from binsim_db.core.concepts import Concepts
from binsim_db.core.errors import InputError
from binsim_db.core.messages import quoted
from binsim_db.core.words import fold
from binsim_db.ingest.coding.codebook import Codebook
from binsim_db.ingest.coding.rows import CodedRows, InvalidRows
from binsim_db.ingest.reading import AttributeColumn, BitLayout, Reading, WideLayout

ONES_AT_ONCE = 200_000  # Each may bring dozens of ancestors.


class Ancestors:
    """It makes an attribute of every ancestor of the codebook's attributes."""

    def __init__(self, codebook: Codebook, concepts: Concepts) -> None:
        self._codebook, self._concepts = codebook, concepts
        self._above = SparseBits.zeros(0)  # for each attribute, its ancestors

    def completed(self, parts: Iterable[CodedRows | InvalidRows], source: str) -> Iterator[CodedRows | InvalidRows]:
        for rows in parts:
            if isinstance(rows, CodedRows):
                self._catch_up(source)
                width, block = self._codebook.width, rows.block
                unknown = None if block.unknown is None else stacked([block.unknown], width)
                if unknown is not None and rows.states_absence:
                    unknown = without(unknown, packed_row(self._settled_by_input(), width))
                present, unknown = self._closed(block.present, unknown, width)
                rows = replace(rows, block=replace(block, present=present, unknown=unknown), width=width)
            yield rows

    def closed(self, batch: Batch) -> Batch:
        """For objects whose attributes, and so their ancestors, are all in the codebook."""
        present, unknown = self._closed(batch.present, batch.unknown, batch.width)
        return replace(batch, present=present, unknown=unknown)

    def implied(self) -> list[int]:
        """The ancestors of the input's attributes that the input does not hold itself."""
        held = np.fromiter(self._codebook.in_input, np.int64)
        return list(np.setdiff1d(self._above[held[held < len(self._above)]].positions, held).tolist())

    def _settled_by_input(self) -> list[int]:
        """An ancestor without a column is absent unless implied, if the table holds all the attributes beneath it."""
        implied = self.implied()
        unsaid = np.setdiff1d(np.arange(len(self._above)), [*implied, *self._codebook.in_input])
        return list(np.setdiff1d(implied, self._above[unsaid].positions).astype(np.int64).tolist())

    def _catch_up(self, source: str) -> None:
        codebook = self._codebook
        while (done := len(self._above)) < codebook.width:
            new = sorted((a for a in codebook.attributes() if a.position >= done), key=lambda a: a.position)
            lists = [
                sorted(codebook.imply(name, source).position for name in self._concepts.ancestors(attribute.name))
                for attribute in new
            ]
            counts = np.concatenate([self._above.counts(), list(map(len, lists))])
            positions = np.fromiter((position for own in lists for position in own), np.int32)
            self._above = SparseBits.of_counts(counts, np.concatenate([self._above.positions, positions]))

    def _closed(self, present: BitRows, unknown: BitRows | None, width: int) -> tuple[BitRows, BitRows | None]:
        listed, parts = as_sparse(present), []
        for part in listed.parts(ONES_AT_ONCE):
            rows, positions = listed[part].cells()
            owners, ancestors = self._above[positions].cells()
            cells = np.concatenate([rows, rows[owners]]), np.concatenate([positions, ancestors])
            parts.append(cheaper(SparseBits.of_cells(*cells, part.stop - part.start), width))
        present = stacked(parts, width)
        return present, None if unknown is None else without(unknown, present)


def check_columns_differ(reading: Reading, codebook: Codebook, source: str) -> None:
    """One column may be headed by a term, and another by its title or its alternative id."""
    names: Iterable[str] = ()
    if isinstance(reading.layout, WideLayout):
        names = (column.name for column in reading.layout.columns if isinstance(column, AttributeColumn))
    elif isinstance(reading.layout, BitLayout):
        names = reading.layout.names or ()
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(fold(codebook.main_name(name, source)), name)) != name:
            raise InputError(f"{source}: the columns {quoted(other)} and {quoted(name)} name the same attribute.")
