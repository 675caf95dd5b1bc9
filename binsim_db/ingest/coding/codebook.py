"""The collection's attributes, with those that the input adds and the labels that it brings."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from binsim_db.core.concepts import Concepts
from binsim_db.core.errors import InputError, LimitError, NotFoundError
from binsim_db.core.limits import MAX_NAME_BYTES, MAX_WIDTH
from binsim_db.core.messages import quoted
from binsim_db.core.remembered import Kind
from binsim_db.core.words import fold, suggestion
from binsim_db.postgres.session import Connection
from binsim_db.store import catalog
from binsim_db.store.catalog import Attribute, StoredCollection

# Names are looked up one by one, until they are both many and a large share. Then it is quicker to read them all.
FEW_NAMES, LARGEST_SHARE_SOUGHT = 300, 0.25


class Codebook:
    """Changes stay in memory until `save`, which a dry run and a file of queries never call."""

    def __init__(
        self, connection: Connection, collection: str, stored: StoredCollection | None, concepts: Concepts | None
    ) -> None:
        self.collection, self.concepts = collection, concepts
        self.width = self.first_new = stored.width if stored else 0
        self.takes_new_names = True
        self.in_input: dict[int, Attribute] = {}  # the attributes that the input holds, by position
        # A category's new value is unknown for an earlier object if the category is. This maps the position of each
        # such value to that of an old value of its category.
        self.unknown_with: dict[int, int] = {}
        self._connection, self._stored = connection, stored
        self._by_name: dict[str, Attribute] = {}
        mask = stored.symmetric_mask if stored else ""
        self._symmetric = [found.start() for found in re.finditer("1", mask)]
        self._sought: set[str] = set()
        self._knows_all_names = self.width == 0
        self._unsaved: list[tuple[str, bool]] = []  # a name, and whether earlier objects leave it unknown
        self._relabelled: set[str] = set()
        if concepts:  # Then a name may stand for another, and it is simpler to know them all.
            self.attributes()

    def attributes(self) -> list[Attribute]:
        if not self._knows_all_names and self._stored:
            stored = catalog.attributes(self._connection, self._stored.id)
            self._by_name = {fold(attribute.name): attribute for attribute in stored} | self._by_name
            self._knows_all_names = True
        return list(self._by_name.values())

    def name_at(self, position: int) -> str:
        return next(attribute.name for attribute in self.attributes() if attribute.position == position)

    def symmetric_positions(self) -> list[int]:
        return list(self._symmetric)

    def fetch(self, names: Sequence[str]) -> None:
        """The database is asked about a name only once, so it pays to ask for many names together."""
        if not self._knows_all_names and self._stored:
            sought = [name for name in map(fold, names) if name not in self._sought and "\0" not in name]
            self._sought.update(sought)
            if len(sought) > FEW_NAMES and len(self._sought) > self._stored.width * LARGEST_SHARE_SOUGHT:
                self.attributes()
            elif sought:
                for attribute in catalog.attributes_named(self._connection, self._stored.id, sought):
                    self._by_name.setdefault(fold(attribute.name), attribute)

    def find(self, names: Sequence[str]) -> list[Attribute | None]:
        self.fetch(names)
        folded = map(fold, names)
        if self.concepts:
            meant = ([name] if name in self._by_name else self.concepts.meant_by(name) for name in folded)
            return [self._by_name.get(fold(each[0])) if len(each) == 1 else None for each in meant]
        return [self._by_name.get(name) for name in folded]

    def main_name(self, spelling: str, location: str) -> str:
        """The name that an alternative id or a title stands for. An attribute's own name goes before those."""
        if not self.concepts or fold(spelling) in self._by_name:
            return spelling
        return self.concepts.main_name(spelling, location)

    def imply(self, name: str, location: str) -> Attribute:
        """As `use`, for an ancestor that the input need not name."""
        return self._by_name.get(fold(name)) or self._add(name, fold(name), "asymmetric", location, False)

    def use(self, name: str, kind: Kind, location: str, *, unknown_before: bool) -> Attribute:
        """The attribute of this name, which is added if it is new, and is counted as one that the input holds."""
        name = self.main_name(name, location)
        folded = fold(name)
        found = self._by_name.get(folded) if self._knows_all_names else self.find([name])[0]
        attribute = found or self._add(name, folded, kind, location, unknown_before)
        self.in_input[attribute.position] = attribute
        return attribute

    def mark_used(self, attributes: Iterable[Attribute]) -> None:
        self.in_input.update((attribute.position, attribute) for attribute in attributes)

    def relabel(self, attribute: Attribute, present: str | None, absent: str | None) -> Attribute:
        folded = fold(attribute.name)
        self._by_name[folded] = replace(attribute, present_label=present, absent_label=absent)
        if attribute.position < self.width - len(self._unsaved):
            self._relabelled.add(folded)
        return self._by_name[folded]

    def unknown_for_earlier(self, start: int) -> list[int]:
        """The unsaved attributes, from position `start` on, that earlier objects say nothing about."""
        first = self.width - len(self._unsaved)
        later = enumerate(self._unsaved[max(0, start - first) :], max(start, first))
        return [position for position, (_, unknown) in later if unknown]

    def save(self, collection_id: int, width: int) -> None:
        """Writes the labels, and the attributes that objects of this width need."""
        count = max(0, len(self._unsaved) - (self.width - width))
        for unknown, run in groupby(self._unsaved[:count], lambda entry: entry[1]):
            attributes = [self._by_name[name] for name, _ in run]
            catalog.add_attributes(self._connection, collection_id, attributes, unknown_for_stored=unknown)
        del self._unsaved[:count]
        catalog.set_labels(self._connection, collection_id, *(self._by_name[name] for name in self._relabelled))
        self._relabelled.clear()

    def _add(self, name: str, folded: str, kind: Kind, location: str, unknown_before: bool) -> Attribute:
        if not self.takes_new_names:
            hint = suggestion(name, (attribute.name for attribute in self.attributes()))
            raise NotFoundError(f"{location}: {quoted(self.collection)} has no attribute {quoted(name)}.{hint}")
        if len(name.encode()) > MAX_NAME_BYTES:
            raise LimitError(f"{location}: the name {quoted(name)} is longer than {MAX_NAME_BYTES:,} bytes.")
        if "\0" in name:
            raise InputError(f"{location}: a name cannot hold a zero byte.")
        check_width(self.width + 1, location)
        folded = name if folded == name else folded  # Most names are then kept in memory only once.
        self._by_name[folded] = attribute = Attribute(name, kind, position=self.width)
        self._unsaved.append((folded, unknown_before))
        if kind == "symmetric":
            self._symmetric.append(self.width)
        self.width += 1
        return attribute


def check_width(width: int, location: str) -> None:
    if width > MAX_WIDTH:
        raise LimitError(f"{location}: a collection may have {MAX_WIDTH:,} attributes at most.")
