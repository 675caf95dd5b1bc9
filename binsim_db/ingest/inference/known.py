"""What inference may know of the collection. Nothing can be changed through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from binsim_db.core.remembered import Remembered, Traits
from binsim_db.store.catalog import Attribute


@dataclass(frozen=True)
class Known:
    name: str
    traits: Traits
    width: int
    find: Callable[[Sequence[str]], list[Attribute | None]]  # the attribute of each name, if there is one
    for_queries: bool = False  # The input is to be searched for, and not stored.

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

    def remembering(self, **facts: Any) -> "Known":
        return replace(self, traits=self.traits.remembering(**facts))
