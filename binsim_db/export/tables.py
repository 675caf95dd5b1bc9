"""A collection as each kind of plain table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from binsim_db.bits.arrays import encoded, row_slices, texts_of
from binsim_db.bits.batch import Batch
from binsim_db.core.errors import InputError
from binsim_db.core.exact_json import json_text, json_value
from binsim_db.core.messages import quoted
from binsim_db.core.remembered import DescribedAttribute, Description
from binsim_db.export.headers import headers
from binsim_db.formats.table import BitBlock, BitTable, ItemBlock, ItemTable, Locations, TextBlock, TextTable
from binsim_db.postgres.session import Connection
from binsim_db.store import catalog, ingesting, storage
from binsim_db.store.catalog import Attribute

UNKNOWN_WORD = "NA"


class Snapshot:
    """A collection as the connection's transaction sees it. Its objects are read as a table's blocks are."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._name = connection, name
        self._stored = catalog.require(connection, name)
        self._attributes = catalog.attributes(connection, self._stored.id)
        self._traits = ingesting.traits_of(self._stored)
        self.objects_read = 0

    def text_table(self) -> TextTable:
        """The key, a column for each attribute, and one for each metadata field."""
        fields = ingesting.fields_in_use(self._connection, self._stored.id)
        # Each attribute has three words: for absent, for present and for unknown.
        word_codes, words = encoded(texts_of([word for a in self._attributes for word in (*_words(a), UNKNOWN_WORD)]))
        first_words = 3 * np.arange(len(self._attributes), dtype=np.int32)

        def block(batch: Batch, locations: Locations) -> TextBlock:
            present, unknown = _unpacked(batch)
            states = word_codes[first_words + present + 2 * unknown.view(np.uint8)]
            objects = [json_value(text or "{}") for text in batch.metadata_or_nulls().to_pylist()] if fields else []
            values = [texts_of([_text(metadata.get(field)) for metadata in objects]) for field in fields]
            others = TextBlock.of_columns([batch.keys, *values], locations)
            other_codes = others.codes.astype(np.int32) + len(words)
            codes = np.concatenate([other_codes[:1], states.T, other_codes[1:]])
            return TextBlock(codes, pa.concat_arrays([words, others.texts]), locations)

        return TextTable(self._name, headers(self._attributes, fields), (block(*part) for part in self._batches()))

    def item_table(self) -> ItemTable:
        """A symmetric attribute is listed with its state, as in `gender=F`."""
        attributes = self._attributes
        names = texts_of([attribute.name for attribute in attributes])
        terms = texts_of([attribute.term(state) for attribute in attributes for state in (0, 1)])
        is_symmetric = np.array([attribute.kind == "symmetric" for attribute in attributes], np.bool_)

        def block(batch: Batch, locations: Locations) -> ItemBlock:
            present, unknown = _unpacked(batch)
            listed = present | (is_symmetric & ~unknown)
            present_lists = _lists(listed, terms.take(2 * np.nonzero(listed)[1] + present[listed]))
            unknown_lists = _lists(unknown, names.take(np.nonzero(unknown)[1]))
            return ItemBlock(locations, batch.keys, present_lists, unknown_lists, batch.metadata_or_nulls())

        described = tuple(DescribedAttribute(a.name, a.kind, a.present_label, a.absent_label) for a in attributes)
        description = Description(self._traits, described).encode()
        return ItemTable(self._name, (block(*part) for part in self._batches()), description=description)

    def bit_table(self) -> BitTable:
        if not self._stored.width:
            raise InputError(f"{quoted(self._name)} has no attributes, so it has no fingerprints.")
        blocks = (BitBlock(locations, b.keys, b.present, b.unknown) for b, locations in self._batches())
        kind = self._traits.remembered.fingerprint_type
        return BitTable(self._name, blocks, self._stored.width, fingerprint_type=kind)

    def _batches(self) -> Iterator[tuple[Batch, Locations]]:
        """Each is small enough to unpack."""
        for whole in storage.read_objects(self._connection, self._stored):
            for rows in row_slices(len(whole), 4 * whole.width):
                batch = whole.take(np.arange(rows.start, rows.stop))
                yield batch, Locations.consecutive(self._name, "object", self.objects_read + 1, len(batch))
                self.objects_read += len(batch)


def _unpacked(batch: Batch) -> list[NDArray[np.bool_]]:
    """What is present, and what is unknown."""
    return [
        np.unpackbits(b, axis=1, count=batch.width).view(np.bool_) for b in (batch.present, batch.unknown_or_zeros())
    ]


def _lists(chosen: NDArray[np.bool_], values: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(np.append(0, np.cumsum(chosen.sum(axis=1))), values)


def _words(attribute: Attribute) -> tuple[str, str]:
    if attribute.kind == "asymmetric" and attribute.present_label is None:
        return "0", "1"
    return attribute.label(0), attribute.label(1)


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json_text(value)
