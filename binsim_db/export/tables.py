"""A collection as each kind of plain table."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from binsim_db.bits.arrays import encoded, row_slices, texts_of
from binsim_db.core.errors import InputError
from binsim_db.core.exact_json import json_value
from binsim_db.core.messages import option, quoted
from binsim_db.core.remembered import DescribedAttribute, Description
from binsim_db.core.words import fold
from binsim_db.export.headers import headers, inference_restores
from binsim_db.formats.common.described import as_items, unpacked
from binsim_db.formats.common.exported_csv import Columns, cell_of
from binsim_db.formats.table import BitBlock, BitTable, ItemTable, Locations, TextBlock, TextTable, rows_per_block
from binsim_db.postgres.session import Connection
from binsim_db.store import catalog, ingesting, meanings, storage

UNKNOWN_WORD = "NA"


class Snapshot:
    """A collection as the connection's transaction sees it. Its objects are read as a table's blocks are."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._name = connection, name
        self._stored = catalog.require(connection, name)
        self._attributes = tuple(catalog.attributes(connection, self._stored.id))
        traits = replace(ingesting.traits_of(self._stored), extras=meanings.read_extras(connection, self._stored.id))
        self._description = Description(traits, self._attributes)
        self.objects_read = 0

    def text_table(self) -> TextTable:
        """The key, a column for each attribute, one for each metadata field, and a description if that is needed."""
        survey, width = ingesting.survey(self._connection, self._stored), len(self._attributes)
        names = headers(self._attributes, survey.fields)
        if not inference_restores(self._description, survey):
            self._check_terms()
            names.append(Columns(self._description, [(field.name, field.is_text) for field in survey.fields]).header())
        # Each attribute has three words: for absent, for present and for unknown. The code 0 is a blank cell.
        word_codes, words = encoded(texts_of(["", *(word for a in self._attributes for word in _words(a))]))
        first_words = 1 + 3 * np.arange(width, dtype=np.int32)
        columns = {field.name: (column, field.is_text) for column, field in enumerate(survey.fields, 1 + width)}

        def part(block: BitBlock, rows: slice) -> TextBlock:
            assert block.keys is not None
            assert block.metadata is not None
            present, unknown = unpacked(block, rows, width)
            codes, cells = np.zeros((len(present), len(names)), np.int32), list[str]()
            codes[:, 0] = len(words) + np.arange(len(present))
            codes[:, 1 : 1 + width] = word_codes[first_words + present + 2 * unknown.view(np.uint8)]
            for row, text in enumerate(block.metadata[rows].to_pylist() if columns else ()):
                for name, value in json_value(text or "{}").items():
                    column, is_text = columns[name]
                    codes[row, column] = len(words) + len(present) + len(cells)
                    cells.append(cell_of(value, is_text))
            texts = pa.concat_arrays([words, block.keys[rows], texts_of(cells)])
            return TextBlock(codes.T, texts, block.locations.take(rows))

        step = rows_per_block(len(names))
        parts = (part(block, rows) for block in self._blocks() for rows in row_slices(len(block.locations), 1, step))
        return TextTable(self._name, names, parts)

    def item_table(self) -> ItemTable:
        self._check_terms()
        return ItemTable(self._name, as_items(self._blocks(), self._attributes), description=self._description.encode())

    def bit_table(self) -> BitTable:
        """It has a description unless the collection is just what bare fingerprints would make."""
        if not self._stored.width:
            raise InputError(f"{quoted(self._name)} has no attributes, so it has no fingerprints.")
        self._check_terms()
        traits = self._description.traits
        is_numbered = all(a.is_plain and a.name == str(number) for number, a in enumerate(self._attributes))
        is_bare = is_numbered and traits.fingerprint_order and not (traits.measure or traits.is_open or traits.extras)
        description = None if is_bare else Description(traits, () if is_numbered else self._attributes).encode()
        kind = traits.remembered.fingerprint_type
        return BitTable(self._name, self._blocks(), self._stored.width, fingerprint_type=kind, description=description)

    def _blocks(self) -> Iterator[BitBlock]:
        for batch in storage.read_objects(self._connection, self._stored):
            locations = Locations.consecutive(self._name, "object", self.objects_read + 1, len(batch))
            yield BitBlock(locations, batch.keys, batch.present, batch.unknown, batch.metadata_or_nulls())
            self.objects_read += len(batch)

    def _check_terms(self) -> None:
        """A described file is read as lists of items, in which no two states may have one spelling."""
        uses = Counter(term for attribute in self._attributes for term in {attribute.term(0), attribute.term(1)})
        for attribute in self._attributes:
            if attribute.kind == "symmetric" and uses[attribute.term(0)] + uses[attribute.term(1)] > 2:
                raise InputError(
                    f"A state of {quoted(attribute.name)} is spelt like another attribute, so the file could not be "
                    f"read again. First give {option('asymmetric', [attribute.name])} to `alter`."
                )


def _words(attribute: DescribedAttribute) -> tuple[str, str, str]:
    states = ("0", "1") if attribute.is_plain else (attribute.label(0), attribute.label(1))
    return *states, "" if fold(UNKNOWN_WORD) in map(fold, states) else UNKNOWN_WORD
