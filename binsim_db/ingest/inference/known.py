"""What inference may know of the collection. Nothing can be changed through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from binsim_db.core.remembered import Remembered, Traits
from binsim_db.core.words import fold
from binsim_db.store.catalog import Attribute


@dataclass(frozen=True)
class Known:
    name: str
    traits: Traits
    width: int
    find: Callable[[Sequence[str]], list[Attribute | None]]  # the attribute of each name, if there is one
    for_queries: bool = False  # The input is to be searched for, and not stored.
    label: str | None = None  # the folded name of the one field that a query keeps

    @property
    def remembered(self) -> Remembered:
        return self.traits.remembered

    @property
    def is_unshaped(self) -> bool:
        """Whether this input decides what sort of collection it is."""
        return self.width == 0 and not self.for_queries

    @property
    def takes_new_names(self) -> bool:
        return self.traits.is_open or not (self.for_queries or self.remembered.positional)

    def labelled(self, column: str | None) -> Known:
        """For queries that have their right answers in a column, which is then not taken for their keys."""
        if column is None:
            return self
        key = self.remembered.key if fold(self.remembered.key or "") != fold(column) else None
        return replace(self, label=fold(column)).remembering(metadata=(*self.remembered.metadata, column), key=key)

    def remembering(self, **facts: Any) -> Known:
        return replace(self, traits=self.traits.remembering(**facts))
