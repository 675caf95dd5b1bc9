"""The collection that an input is coded against, with the changes that the input asks for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from binsim_db.bits.arrays import TEXT
from binsim_db.core.errors import InputError, LimitError, NotFoundError
from binsim_db.core.ingest_options import COLLECTION_OPTIONS, IngestOptions
from binsim_db.core.ingest_report import IngestReport
from binsim_db.core.limits import MAX_NAME_BYTES, MAX_WIDTH
from binsim_db.core.messages import quoted
from binsim_db.core.words import fold, suggestion
from binsim_db.postgres.session import Connection
from binsim_db.store import catalog, storage
from binsim_db.store.catalog import Attribute, StoredCollection

Kind = Literal["asymmetric", "symmetric"]
FEW_NAMES = 300  # looked up one by one, rather than by reading every attribute


class Target:
    """Changes stay in memory until `save`, which a dry run and a file of queries never call."""

    def __init__(
        self,
        connection: Connection,
        stored: StoredCollection | None,
        settings: IngestOptions,
        report: IngestReport,
        *,
        for_queries: bool = False,
    ) -> None:
        self.connection = connection
        self.stored = stored
        self.settings = settings
        self.report = report
        self.for_queries = for_queries
        self.width = stored.width if stored else 0
        self.is_open = bool(stored and stored.is_open)
        self.fingerprint_order = bool(stored and stored.fingerprint_order)
        self.measure = settings.measure or (stored.measure if stored else None)
        self.reading: dict[str, Any] = dict(stored.reading) if stored else {}
        self.is_described = False  # by the input, which then makes a collection even if it is empty
        self.had_objects = bool(stored and not for_queries and not storage.is_empty(connection, stored.id))
        # New attributes that are unknown for those earlier objects that leave another one unknown.
        self.unknown_like: dict[int, int] = {}
        self._by_name: dict[str, Attribute] = {}
        self._knows_all_names = self.width == 0
        self._unsaved: list[tuple[str, bool]] = []  # a name, and whether earlier objects leave it unknown
        self._relabelled: set[str] = set()
        self._reported: set[int] = set()
        self._unsaved_fields: list[str] = []
        self._reported_fields: set[str] = set()
        self._last_number: int | None = None

    def allow_only(self, allowed: Iterable[str], what: str) -> None:
        self.settings.allow_only({*allowed, *COLLECTION_OPTIONS, "format"}, what)

    def attributes(self) -> list[Attribute]:
        if not self._knows_all_names and self.stored:
            stored = catalog.attributes(self.connection, self.stored.id)
            self._by_name = {fold(attribute.name): attribute for attribute in stored} | self._by_name
            self._knows_all_names = True
        return list(self._by_name.values())

    def name_at(self, position: int) -> str:
        return next(attribute.name for attribute in self.attributes() if attribute.position == position)

    def symmetric_attributes(self) -> list[Attribute]:
        if self._knows_all_names or (self.stored and "1" in self.stored.symmetric_mask):
            return [attribute for attribute in self.attributes() if attribute.kind == "symmetric"]
        return []

    def find(self, names: Sequence[str]) -> list[Attribute | None]:
        folded = [fold(name) for name in names]
        if not self._knows_all_names and self.stored:
            sought = [name for name in folded if name not in self._by_name and "\0" not in name]
            if len(sought) > FEW_NAMES:
                self.attributes()
            elif sought:
                found = catalog.attributes_named(self.connection, self.stored.id, sought)
                self._by_name |= {fold(attribute.name): attribute for attribute in found}
        return [self._by_name.get(name) for name in folded]

    def add(self, name: str, kind: Kind, place: str, *, unknown_before: bool) -> Attribute:
        """The attribute of a name that `find` did not know, which an earlier `add` may have made."""
        folded = fold(name)
        if folded in self._by_name:
            return self._by_name[folded]
        if not self.is_open and (self.for_queries or self.reading.get("positional")):
            hint = suggestion(name, (attribute.name for attribute in self.attributes()))
            raise NotFoundError(f"{place}: {quoted(self.report.collection)} has no attribute {quoted(name)}.{hint}")
        if len(name.encode()) > MAX_NAME_BYTES:
            raise LimitError(f"{place}: the name {quoted(name)} is longer than {MAX_NAME_BYTES:,} bytes.")
        if "\0" in name:
            raise InputError(f"{place}: a name cannot hold a zero byte.")
        check_width(self.width + 1, place)
        self._by_name[folded] = attribute = Attribute(self.width, name, kind, None, None)
        self._unsaved.append((folded, unknown_before))
        self.width += 1
        self.report.new_attributes += 1
        return attribute

    def relabel(self, attribute: Attribute, present: str | None, absent: str | None) -> Attribute:
        folded = fold(attribute.name)
        self._by_name[folded] = replace(attribute, present_label=present, absent_label=absent)
        if attribute.position < self.width - len(self._unsaved):
            self._relabelled.add(folded)
        return self._by_name[folded]

    def used(self, attributes: Iterable[Attribute]) -> None:
        """Enter attributes in the report."""
        for attribute in attributes:
            if attribute.position not in self._reported:
                self._reported.add(attribute.position)
                names = self.report.symmetric if attribute.kind == "symmetric" else self.report.asymmetric
                names.append(attribute.name)

    def use_fields(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._reported_fields:
                self._reported_fields.add(name)
                self.report.metadata.append(name)
                self._unsaved_fields.append(name)

    def use_keys(self, origin: str) -> None:
        self.report.key = self.report.key or origin

    def numbers(self, count: int) -> pa.Array:
        """Keys for objects that have none."""
        if self._last_number is None:
            if self.had_objects and not self.settings.append:
                raise InputError(
                    f"The input has no keys, and {quoted(self.report.collection)} already has objects. Give "
                    "--append to add these too, --replace-all to start again, or --id to name a key column."
                )
            self._last_number = self.reading.get("last_number", 0) if self.had_objects else 0
        keys = _numerals(self._last_number, count)
        if self.had_objects and self.stored:
            highest = storage.highest_number_if_taken(self.connection, self.stored.id, keys.to_pylist())
            if highest is not None:
                self._last_number = highest
                keys = _numerals(highest, count)
        self._last_number = self.reading["last_number"] = self._last_number + count
        return keys

    def unknown_for_earlier(self, start: int = 0) -> list[int]:
        """The unsaved attributes, from position `start` on, that earlier objects say nothing about."""
        first = self.width - len(self._unsaved)
        later = enumerate(self._unsaved[max(0, start - first) :], max(start, first))
        return [position for position, (_, unknown) in later if unknown]

    def save(self, collection_id: int, width: int) -> None:
        """Write what objects of this width need."""
        if self.stored and self.is_open != self.stored.is_open:
            catalog.update(self.connection, collection_id, is_open=self.is_open)
            self.stored = replace(self.stored, is_open=self.is_open)
        count = len(self._unsaved) - (self.width - width)
        while count > 0:
            unknown = self._unsaved[0][1]
            run = next((i for i, (_, other) in enumerate(self._unsaved[:count]) if other != unknown), count)
            attributes = [self._by_name[name] for name, _ in self._unsaved[:run]]
            catalog.add_attributes(self.connection, collection_id, attributes, unknown_for_stored=unknown)
            del self._unsaved[:run]
            count -= run
        while self._relabelled:
            catalog.set_labels(self.connection, collection_id, self._by_name[self._relabelled.pop()])
        if self._unsaved_fields:
            catalog.add_fields(self.connection, collection_id, self._unsaved_fields)
            self._unsaved_fields.clear()

    def finish(self, stored: StoredCollection) -> None:
        self.save(stored.id, self.width)
        facts = ("measure", "fingerprint_order", "reading")
        if changes := {fact: getattr(self, fact) for fact in facts if getattr(self, fact) != getattr(stored, fact)}:
            catalog.update(self.connection, stored.id, **changes)


def check_width(width: int, place: str) -> None:
    if width > MAX_WIDTH:
        raise LimitError(f"{place}: a collection may have {MAX_WIDTH:,} attributes at most.")


def _numerals(last: int, count: int) -> pa.Array:
    return pa.array(np.arange(last + 1, last + count + 1)).cast(TEXT)
