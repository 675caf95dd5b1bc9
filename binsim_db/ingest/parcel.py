"""What every reader gives: a batch of objects, and where each stood in the input."""

from dataclasses import dataclass

import numpy as np

from binsim_db.bits.batch import Batch, Indices


@dataclass(frozen=True)
class Places:
    source: str
    unit: str  # "line", "row", ...
    numbers: Indices

    @classmethod
    def run(cls, source: str, unit: str, first: int, count: int) -> "Places":
        return cls(source, unit, np.arange(first, first + count))

    def __len__(self) -> int:
        return len(self.numbers)

    def of(self, row: int | np.integer) -> str:
        return f"{self.source}, {self.unit} {self.numbers[row]}"

    def take(self, rows: Indices | slice) -> "Places":
        return Places(self.source, self.unit, self.numbers[rows])


@dataclass(frozen=True)
class Parcel:
    batch: Batch
    places: Places
    states_absence: bool = True  # a list of items says what is present, and no more
